"""What a call means, for each kind of thing that can be called."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import math
import operator as op
from types import BuiltinMethodType, FunctionType, MethodDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from ..distributions import Distribution
from ..distributions.formulas import tidied
from ..posterior import Posterior
from ..values import ATOMS
from . import chance, containers, families
from .arithmetic import binary, elementwise, mathematical
from .boxes import MEM, METHOD, QUERY, SWITCH, TABLE, VIEW, Box, Closure, Ragged, columns_in
from .containers import change, items_of, iterate, iterator
from .families import is_family
from .functions import invoke
from .library import CONSUMERS, COPIERS, ITERATORS, ROW_READERS, TAKE_THREE_ARRAYS, is_pure, is_pure_method
from .machine import Machine
from .nesting import infer_inside, remember
from .python import as_value, each, is_inert, is_trusted, kinds_of, truth
from .tables import Tables
from .worlds import NATIVE, NUMPY, Column, Decline, Symbolic

_CHANGERS = {"append", "extend", "insert", "pop", "remove", "reverse", "sort", "clear", "update", "setdefault"}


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
        return call_method(m, function.__self__, function.__name__, args, keywords, bound=function)
    if kind is functools.partial:
        return call(m, function.func, [*function.args, *args], function.keywords | keywords)
    if isinstance(function, type) and not is_pure(function, len(args)):
        return _instantiate(m, function, args, keywords)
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
        return call_method(m, box.items[0], box.items[1], args, keywords)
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
    return type(function) is not FunctionType or function.__code__.co_argcount == count or not function.__defaults__


def nested(m: Machine, model: Any, request: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
    if request.method not in ("auto", "enumerate") or request.max_runs or request.engine == "plain":
        raise Decline("a nested inference samples, or has options")
    if hasattr(model, "request") or (type(model) is Box and model.kind is QUERY):
        raise Decline("a query is used as a model")
    depends_on = [model, len(args), *args, *keywords, *keywords.values()]
    return infer_inside(m, lambda: call(m, model, args, keywords), depends_on)


def _instantiate(m: Machine, kind: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
    if issubclass(kind, Distribution) and is_trusted(kind):
        return families.construct(m, kind, args, keywords)
    if issubclass(kind, tuple) and is_inert(kind) and _is_plain_named_tuple(kind):
        bound = inspect.signature(kind).bind(*args, **keywords)
        bound.apply_defaults()
        return Box(kind, list(bound.arguments.values()))
    if _is_plain_class(kind):
        made = Box(kind, {})
        if call(m, kind.__init__, [made, *args], keywords) is not None:
            raise TypeError("__init__ should return None")
        return made
    if not _is_plain_dataclass(kind):
        raise Decline(f"the engine does not make objects of the class {kind.__name__}")
    given = families.named(kind, args, keywords)
    fields = {}
    for field in dataclasses.fields(kind):
        if field.name in given or field.default_factory is dataclasses.MISSING:
            fields[field.name] = given.get(field.name, field.default)
        else:
            fields[field.name] = call(m, field.default_factory, [], {})
    return Box(kind, fields)


def _is_plain_named_tuple(kind: Any) -> bool:
    return str(getattr(kind.__new__, "__module__", "")).startswith("namedtuple_") and kind.__init__ is tuple.__init__


def _is_plain_class(kind: Any) -> bool:
    """One of the user's whose objects are just their attributes."""
    bases = kind.__mro__[:-1]
    special = any(
        is_trusted(base) or {"__slots__", "__new__", "__dataclass_fields__"} & vars(base).keys() for base in bases
    )
    return not special and type(kind.__init__) is FunctionType and type(kind) is type and is_inert(kind)


@functools.cache
def _is_plain_dataclass(kind: Any) -> bool:
    if (
        not hasattr(kind, "__dataclass_fields__")
        or hasattr(kind, "__post_init__")
        or kind.__new__ is not object.__new__
    ):
        return False
    generated = getattr(getattr(kind.__init__, "__code__", None), "co_filename", "") == "<string>"
    names = [field.name for field in dataclasses.fields(kind)]
    return generated and is_inert(kind) and sorted(names) == sorted(inspect.signature(kind).parameters)


def call_pure(m: Machine, function: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
    if not keywords and (result := mathematical(m, function, args)) is not None:
        return result
    values = [_as_data(m, value) for value in (*args, *keywords.values())]
    arrays_last = function not in TAKE_THREE_ARRAYS and any(
        np.ndarray in kinds_of(value) for value in values[2 : len(args)]
    )
    calls_back = any(callable(value) and not isinstance(value, type) and not hasattr(value, "rvs") for value in values)
    if "out" in keywords or arrays_last or calls_back:
        raise Decline("a library function is given a function to call, or an array to change")
    lazy = [type(value) is Box and value.kind is VIEW for value in (*args, *keywords.values())]
    if any(lazy) and function not in CONSUMERS and getattr(function, "__name__", "") != "join":
        raise Decline("an iterator is used as data")

    of_table = bool(args) and type(args[0]).__module__.startswith("pandas")
    iterates = function in ITERATORS or (of_table and getattr(function, "__name__", "") in ROW_READERS)

    def apply(*real: Any) -> Any:
        result = function(*real[: len(args)], **dict(zip(keywords, real[len(args) :], strict=True)))
        return tuple(result) if iterates else result

    copies = function in COPIERS or getattr(function, "__name__", "") == "copy"
    fresh = copies and not (function is dict and keywords)  # which holds its arguments, and not just their items
    result = each(m, apply if keywords or iterates else function, *values, fresh=fresh)
    return iterator(iterate(m, result)) if iterates else result


def _as_data(m: Machine, value: Any) -> Any:
    return Box(list, items_of(m, value)) if type(value) is Box and value.kind is VIEW else value


def own_attributes(value: Any) -> Any:
    if type(value) is not Box:
        return {} if type(value) is Column else getattr(value, "__dict__", {})
    if hasattr(value.kind, "_fields"):
        return dict(zip(value.kind._fields, value.items, strict=True))
    return {} if value.kind in (list, tuple, dict) or type(value.kind) is str or is_family(value) else value.items


def get_attribute(m: Machine, value: Any, name: str) -> Any:
    if isinstance(value, ModuleType | type):
        return getattr(value, name)
    if name in (own := own_attributes(value)) and (
        type(value) is Box or (not hasattr(type(value), name) and is_inert(type(value)))
    ):
        return own[name]
    members = [inspect.getattr_static(kind, name, None) for kind in kinds_of(value)]
    if any(type(member) is property and not is_trusted(member.fget) for member in members):
        if type(value) is Column:
            return m.cases(value, lambda one: get_attribute(m, one, name))
        return call(m, members[0].fget, [value], {})
    if isinstance(value, Symbolic) and any(map(callable, members)):
        return Box(METHOD, [value, name])
    if type(value) is Box and type(members[0]) in ATOMS and members[0] is not None:  # a constant of its class
        return members[0]
    if any(hasattr(member, "__get__") and not callable(member) and not _is_builtin(member) for member in members):
        raise Decline(f"reading .{name} may have side effects")
    return each(m, getattr, value, name)


def _is_builtin(descriptor: Any) -> bool:
    return type(descriptor).__module__ in ("builtins", "collections", "_collections", "enum", "types") or is_trusted(
        getattr(descriptor, "func", None) or type(descriptor)
    )


def call_method(m: Machine, value: Any, name: str, args: list[Any], keywords: dict[str, Any], bound: Any = None) -> Any:
    if isinstance(value, ModuleType | type):
        return call(m, getattr(value, name), args, keywords)
    if not bound and name in own_attributes(value):
        return call(m, own_attributes(value)[name], args, keywords)
    kinds = kinds_of(value)
    if kinds == {Posterior} and name == "prob" and not args and keywords.keys() == {"where"}:
        return _average(m, value, keywords["where"], True)
    if all(issubclass(kind, Distribution) and is_trusted(getattr(kind, name, None)) for kind in kinds) and not keywords:
        if name == "sample":
            return chance.sample(m, value, *args)
        if name == "mean" and not args and type(value) is Column and getattr(value.table, "numeric", False):
            means = tidied(value.table.probabilities @ value.table.values)
            return Column(m.worlds, means[value.read(m.worlds)], None, value.smooth)
        averages = name == "expectation" or (name == "prob" and len(args) == 1 and type(args[0]) is Closure)
        if averages and kinds == {Posterior} and len(args) == 1:
            return _average(m, value, args[0], name == "prob")
        if name in ("score", "prob") and len(args) == 1 and (scores := _scores(m, value, name, args[0])) is not None:
            return scores
    if type(value) is Box and value.kind in (list, dict) and not keywords:
        if name in _CHANGERS:
            return change(m, value, name, args)
        if type(value.items) is Ragged and name != "copy":
            value.frozen |= name in ("keys", "values", "items")  # a real view would follow later changes
            return call_method(m, value.items.column, name, args, keywords)
        if name == "copy" and not args:
            return Box(value.kind, value.items.copy())
        if value.kind is dict and name in ("keys", "values", "items") and not args:
            return Box(VIEW, [value], lambda view: containers.dict_items(m, view.items[0], name))
        if value.kind is dict and name == "get" and not isinstance(args[0], Symbolic):
            return value.items.get(*args)
    of_scipy = hasattr(type(value), "ppf") and name in ("pdf", "logpdf", "cdf", "sf") and not keywords
    if (
        of_scipy
        and not np.ndim(value.support()[0])
        and (result := elementwise(m, getattr(value, name), args)) is not None
    ):
        return result
    of_array = kinds == {np.ndarray} and not keywords and is_pure_method(np.ndarray, name)
    if of_array and (result := mathematical(m, getattr(np, name, None), [value, *args])) is not None:
        return result
    if all(is_pure_method(kind, name) for kind in kinds):

        def method(real: Any, *given: Any, **named: Any) -> Any:
            return getattr(real, name)(*given, **named)

        method.__name__ = name
        direct = inspect.getattr_static(next(iter(kinds)), name, None) if len(kinds) == 1 else None
        return call_pure(m, direct if type(direct) is MethodDescriptorType else method, [value, *args], keywords)
    if type(value) is Column:
        return m.cases(value, lambda one: call_method(m, one, name, args, keywords))
    member = getattr(bound, "__func__", None) or inspect.getattr_static(kinds.pop(), name, None)
    if type(member) is FunctionType:
        return call(m, member, [value, *args], keywords)
    raise Decline(f"the method {name} may have side effects")


def _average(m: Machine, posterior: Any, function: Any, of_truth: bool) -> Any:
    """posterior.expectation(function), by calling it on each value in the worlds where that is possible."""
    tables = posterior.table if type(posterior) is Column else None
    if type(tables) is not Tables and type(posterior) is Column:
        return m.cases(posterior, lambda one: _average(m, one, function, of_truth))
    if tables is None and not posterior.exact:
        raise Decline("a function is averaged over samples")
    values, total, draws = tables.values if tables else posterior.support(), 0.0, m.draws

    def number_for(value: Any) -> Any:
        term = call(m, function, [value], {})
        term = as_value(m, truth(m, term)) if of_truth else term
        if m.draws != draws or not kinds_of(term) <= NATIVE.keys() | NUMPY.keys():
            raise Decline("a function that is averaged draws, or gives something other than one number")
        return call(m, float, [term], {})

    for position, value in enumerate(values):
        if callable(value):
            raise Decline("a posterior's values are functions")
        score = Column(m.worlds, tables.scores[posterior.read(m.worlds), position], None, True) if tables else 0.0
        share = Column(m.worlds, np.exp(score.data), None, True) if type(score) is Column else posterior.prob(value)
        possible = truth(m, binary(m, op.gt, score, -math.inf))
        term = m.branch(possible, functools.partial(number_for, value), lambda: 0.0)
        total = binary(m, op.add, total, binary(m, op.mul, share, term))
    return total.like(m.worlds, tidied(total.read(m.worlds))) if type(total) is Column else tidied(total)


def _scores(m: Machine, dist: Any, name: str, value: Any) -> Any:
    if not columns_in([dist, value]) or (name == "prob" and not (type(dist) is Column and type(dist.table) is Tables)):
        return None
    if type(value) is Closure or callable(value):
        raise Decline("prob is given a function")
    scores = families.score(m, dist, value)
    if type(scores) is float:
        return tidied(math.exp(scores)) if name == "prob" else scores
    return Column(m.worlds, tidied(np.exp(scores)) if name == "prob" else scores, None, True)


def new_mem(m: Machine, f: Any) -> Box:
    return Box(MEM, [f, Box(TABLE, {})], m.path)
