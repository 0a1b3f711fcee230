"""What a call means, for each kind of thing that can be called."""

import functools
from itertools import chain, pairwise
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ..source import definition
from . import nesting, objects, prelude, reductions, statements
from .arithmetic import mathematical
from .boxes import SWITCH, Box, Closure, Frame, frozen, owned, tuple_of
from .containers import iterate, iterator
from .functions import invoke, run
from .library import CONSUMERS, ITERATORS, ROW_READERS, is_pure, is_trusted
from .machine import Machine
from .python import each, kinds_of
from .worlds import Column, Decline


def call(m: Machine, function: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
    kind = type(function)
    if kind is Closure:
        return invoke(m, function, args, keywords)
    if kind is FunctionType and function in m.engine.closures:
        return invoke(m, m.engine.closures[function], args, keywords)
    if kind in (FunctionType, BuiltinMethodType, type) and (special := m.engine.special.get(function)):
        return special(m, *args, **keywords)
    if kind is Box and type(function.kind) is FunctionType:
        return function.kind(m, *function.items, args, keywords)
    if kind is Box and function.kind is SWITCH:
        return m.cases(function.items[0], lambda index: call(m, function.items[1 + index], args, keywords))
    if kind is Column:
        return m.cases(function, lambda one: call(m, one, args, keywords))
    if kind is MethodType and not is_trusted(function.__func__):
        return call(m, function.__func__, [function.__self__, *args], keywords)
    if kind in (MethodType, BuiltinMethodType) and not isinstance(function.__self__, ModuleType | type | None):
        name = "sample" if function.__name__ == "choose" else function.__name__
        return objects.call_method(m, function.__self__, name, args, keywords)
    if kind is functools.partial:
        return call(m, function.func, [*function.args, *args], function.keywords | keywords)
    if is_pure(function, len(args)) or (is_trusted(kind) and hasattr(function, "rvs")):
        return call_pure(m, function, args, keywords)
    if kind is FunctionType:
        return call(m, adopted(m, function), args, keywords)
    if isinstance(function, type):
        return objects.instantiate(m, function, args, keywords)
    raise Decline(f"{getattr(function, '__name__', 'a function')} may have side effects")


def adopted(m: Machine, function: Any) -> Any:
    """The engine's own form of a function from outside the model."""
    if function in m.engine.closures:
        return m.engine.closures[function]
    if not is_trusted(function) or function.__module__ == prelude.__name__:
        if (node := definition(function)) is None:
            raise Decline(f"the source of {function.__name__} cannot be found")
        code = statements.compile_function(node)
        defaults = dict(zip(code.positional[::-1], (function.__defaults__ or ())[::-1], strict=False))
        closure = Closure(code, Frame({}, (), None, function), defaults | (function.__kwdefaults__ or {}))
        closure.born = -1  # older than any branch
        return m.engine.closures.setdefault(function, closure)
    if hasattr(function, "request"):
        return Box(nesting.infer_inside, [function.__wrapped__, function.request])
    if not hasattr(function, "memory"):
        raise Decline(f"{function.__name__} is not among the functions that the engine knows")
    if function.memory.owner is not None or m.nested_since or m.inference.parent is not None:
        raise Decline("a mem is shared with a run outside this model")
    if function not in m.mems:
        m.mems[function] = memory = nesting.new_mem(function.__wrapped__, id(function))
        memory.born = memory.items[1].born = -1
    return m.mems[function]


def interpret(m: Machine, function: Any, *args: Any) -> Any:
    """Call a function of the prelude."""
    line, result = m.line, run(m, adopted(m, function), list(args), {})
    m.line = line
    return result


def call_pure(m: Machine, function: Any, args: Any, keywords: dict[str, Any], name: str = "") -> Any:
    """Call a library's function, or its method of this name, for real."""
    if not keywords and (result := mathematical(m, function, args)) is not None:
        return result
    values, count = [*args, *keywords.values()], len(args)
    if count > (reads := int(name == "join")) and (reads or function in CONSUMERS):
        values[reads] = reductions.as_data(m, values[reads])
    # Most of NumPy may write into an array that is given to it third or later.
    writes = function not in (np.where, np.interp) and any(np.ndarray in kinds_of(value) for value in values[2:count])
    calls_back = any(callable(value) and not isinstance(value, type) and not hasattr(value, "rvs") for value in values)
    if writes or calls_back or keywords.keys() & {"out", "inplace", "overwrite_input"}:
        raise Decline("a library function is given a function to call, or an array to change")
    iterates = function in ITERATORS or (name in ROW_READERS and type(args[0]).__module__.startswith("pandas"))

    def apply(*real: Any) -> Any:
        result = function(*real[:count], **dict(zip(keywords, real[count:], strict=True)))
        return tuple(result) if iterates else result

    result = each(m, apply if keywords or iterates else function, *values)
    if iterates:
        if function in (chain, pairwise):  # which would read their lists only later
            frozen(tuple_of(values))
        return iterator(iterate(m, result), result)
    return owned(result) if function in (list, dict, sorted) or name == "copy" else result
