"""What a call means, for each kind of thing that can be called."""

from __future__ import annotations

import functools
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from . import attributes, records
from .arithmetic import mathematical
from .boxes import MEM, METHOD, QUERY, SWITCH, TABLE, VIEW, Box, Closure, frozen
from .containers import iterate, iterator, walk
from .functions import invoke
from .library import CONSUMERS, COPIERS, ITERATORS, ROW_READERS, TAKE_THREE_ARRAYS, is_pure
from .machine import Machine
from .nesting import infer_inside, remember
from .python import each, is_trusted, kinds_of
from .worlds import Column, Decline


def call(m: Machine, function: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
    kind = type(function)
    if kind is Closure:
        return invoke(m, function, args, keywords)
    if kind is Box:
        return _call_box(m, function, args, keywords)
    if kind is Column:
        return m.cases(function, lambda one: call(m, one, args, keywords))
    if kind in (FunctionType, BuiltinMethodType, type) and (special := m.engine.special.get(function)):
        return special(m, *args, **keywords)
    if kind is FunctionType and not is_pure(function, len(args)):
        return call(m, _adopt(m, function), args, keywords)
    if kind in (MethodType, BuiltinMethodType) and not isinstance(function.__self__, ModuleType | type | None):
        return attributes.call_method(m, function.__self__, function.__name__, args, keywords, bound=function)
    if kind is functools.partial:
        return call(m, function.func, [*function.args, *args], function.keywords | keywords)
    if isinstance(function, type) and not is_pure(function, len(args)):
        return records.instantiate(m, function, args, keywords)
    if is_pure(function, len(args)) or (is_trusted(kind) and hasattr(function, "rvs")):
        return call_pure(m, function, args, keywords)
    raise Decline(f"{getattr(function, '__name__', 'a function')} may have side effects")


def _adopt(m: Machine, function: Any) -> Any:
    """The engine's own form of a function from outside the model."""
    if not is_trusted(function):
        return m.engine.closure_of(function)
    if hasattr(function, "request"):
        return Box(QUERY, [function.__wrapped__, function.request])
    if hasattr(function, "memory"):
        if function.memory.owner is not None or m.nesting or m.engine.inference.parent is not None:
            raise Decline("a mem is shared with a run outside this model")
        if function not in m.mems:
            path = m.path
            m.step_into(m.engine.mem_numbers.setdefault(function, len(m.engine.mem_numbers)), -1)
            m.mems[function] = new_mem(m, function.__wrapped__)
            m.mems[function].born = m.mems[function].items[1].born = -1  # older than any branch
            m.path = path
        return m.mems[function]
    raise Decline(f"{function.__name__} is not among the functions that the engine knows")


def _call_box(m: Machine, box: Box, args: list[Any], keywords: dict[str, Any]) -> Any:
    if box.kind is METHOD:
        return attributes.call_method(m, box.items[0], box.items[1], args, keywords)
    if box.kind is SWITCH:
        which, *functions = box.items
        return m.cases(which, lambda index: call(m, functions[index], args, keywords))
    function = box.items[0] if box.kind in (MEM, QUERY) else None
    if box.kind is MEM and not keywords and _takes_exactly(m, function, len(args)):
        return remember(m, box, args, lambda values: call(m, function, values, {}))
    if box.kind is QUERY:
        return nested(m, function, box.items[1], args, keywords)
    raise Decline("this call is not understood")


def _takes_exactly(m: Machine, function: Any, count: int) -> bool:
    """With defaults, calls that look different can be the same."""
    if type(function) is Closure:
        return not function.defaults or function.code.count == count == len(function.code.positional)
    if type(function) is FunctionType and function.__code__.co_argcount == count:
        return True
    return not getattr(function, "__defaults__", None)


def nested(m: Machine, model: Any, request: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
    if request.method not in ("auto", "enumerate") or request.max_runs or request.engine == "plain":
        raise Decline("a nested inference samples, or has options")
    switches = type(model) is Box and model.kind is SWITCH
    models = model.items if switches else (model.table or ()) if type(model) is Column else [model]
    if any(one.kind is QUERY if type(one) is Box else hasattr(one, "request") for one in models):
        raise Decline("a query is used as a model")
    depends_on = [model, len(args), *args, *keywords, *keywords.values()]
    return infer_inside(m, lambda: call(m, model, args, keywords), depends_on)


def call_pure(m: Machine, function: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
    if not keywords and (result := mathematical(m, function, args)) is not None:
        return result
    values = [_as_data(m, value) for value in (*args, *keywords.values())]
    arrays_last = function not in TAKE_THREE_ARRAYS and any(
        np.ndarray in kinds_of(value) for value in values[2 : len(args)]
    )
    calls_back = any(callable(value) and not isinstance(value, type) and not hasattr(value, "rvs") for value in values)
    if keywords.keys() & {"out", "inplace", "overwrite_input"} or arrays_last or calls_back:
        raise Decline("a library function is given a function to call, or an array to change")
    lazy = [type(value) is Box and value.kind is VIEW for value in (*args, *keywords.values())]
    read = 1 if getattr(function, "__name__", "") == "join" else 0 if args and function in CONSUMERS else None
    if any(is_lazy and position != read for position, is_lazy in enumerate(lazy)):
        raise Decline("an iterator is used as data")

    of_table = bool(args) and type(args[0]).__module__.startswith("pandas")
    iterates = function in ITERATORS or (of_table and getattr(function, "__name__", "") in ROW_READERS)

    def apply(*real: Any) -> Any:
        result = function(*real[: len(args)], **dict(zip(keywords, real[len(args) :], strict=True)))
        return tuple(result) if iterates else result

    fresh = function in COPIERS or getattr(function, "__name__", "") == "copy"
    result = each(m, apply if keywords or iterates else function, *values, fresh=fresh)
    return iterator(iterate(m, result)) if iterates else result


def _as_data(m: Machine, value: Any) -> Any:
    if type(value) is Box and value.kind is VIEW:  # Python may use each item before the next is made
        return Box(list, [frozen(item) for item in walk(m, value)])
    return value


def new_mem(m: Machine, f: Any) -> Box:
    return Box(MEM, [f, Box(TABLE, {})], m.path)
