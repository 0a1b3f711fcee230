"""Making objects, reading and setting their attributes, and calling their methods."""

import dataclasses
import inspect
from functools import cache, partial
from math import inf
from types import FunctionType, MemberDescriptorType, MethodDescriptorType, ModuleType
from typing import Any

import numpy as np

from ..distributions import Distribution
from ..distributions.formulas import probability_of
from ..distributions.moments import of_numbers, share
from ..posterior import Posterior
from ..values import ATOMS
from . import calls, chance, reductions
from .arithmetic import mathematical, numbers
from .boxes import VIEW, Box, Closure, columns_in, is_box, is_mapping
from .containers import change, entries
from .families import construct, score, signature, tables_of
from .library import is_inert, is_pure_method, is_trusted
from .machine import Machine
from .python import as_value, each, kinds_of, truth
from .worlds import EXACT_INTS, NATIVE, NUMPY, Column, Decline, Symbolic

_CHANGERS = {"append", "extend", "insert", "pop", "remove", "reverse", "clear", "update", "setdefault"}
_PLAIN_HOMES = ("builtins", "collections", "_collections", "enum", "types")  # of descriptors that only read
_MOST_TERMS = 2_000_000  # of an average, in all worlds together, that are held at once


def _member(kind: Any, name: str) -> Any:
    for base in kind.__mro__:
        if name in base.__dict__:
            return base.__dict__[name]


def instantiate(m: Machine, kind: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
    if issubclass(kind, Distribution) and is_trusted(kind):
        return construct(m, kind, args, keywords)
    if (style := _style_of(kind)) == "class":
        if calls.call(m, kind.__init__, [made := Box(kind, {}), *args], keywords) is not None:
            raise TypeError("__init__ should return None")
        return made
    if style is None:
        raise Decline(f"the engine does not make objects of the class {kind.__name__}")
    bound = signature(kind).bind(*args, **keywords)
    for field in dataclasses.fields(kind) if style == "dataclass" else ():
        if field.name not in bound.arguments and field.default_factory is not dataclasses.MISSING:
            bound.arguments[field.name] = calls.call(m, field.default_factory, [], {})
    bound.apply_defaults()
    return Box(kind, bound.arguments if style == "dataclass" else list(bound.arguments.values()))


@cache
def _style_of(kind: Any) -> str | None:
    """None unless its objects are just their attributes."""
    if type(kind).__call__ is not type.__call__ or inspect.isabstract(kind) or not is_inert(kind):
        return None
    if tuple in kind.__mro__:
        generated = str(getattr(kind.__new__, "__module__", "")).startswith("namedtuple_")
        readers = {type(_member(kind, name)).__name__ for name in getattr(kind, "_fields", ())}
        return "tuple" if generated and kind.__init__ is tuple.__init__ and readers <= {"_tuplegetter"} else None
    if kind.__new__ is not object.__new__ or any(map(is_trusted, kind.__mro__[:-1])) or hasattr(kind, "__post_init__"):
        return None
    if not hasattr(kind, "__dataclass_fields__"):
        return "class" if type(kind.__init__) is FunctionType else None
    names = {field.name for field in dataclasses.fields(kind)}
    members = {type(_member(kind, name)) for name in names} - {MemberDescriptorType}
    generated = getattr(getattr(kind.__init__, "__code__", None), "co_filename", "") == "<string>"
    plain = generated and not any(hasattr(member, "__set__") for member in members)  # as a property has
    return "dataclass" if plain and names == signature(kind).parameters.keys() else None


def get_attribute(m: Machine, value: Any, name: str) -> Any:
    if isinstance(value, ModuleType | type):
        return getattr(value, name)
    kinds = kinds_of(value)
    members = [_member(kind, name) for kind in kinds]
    if type(value) is Box and type(value.items) is list and name in getattr(value.kind, "_fields", ()):
        return value.items[value.kind._fields.index(name)]
    if type(value) is Box and not is_trusted(value.kind) and type(value.items) is dict and name in value.items:
        return value.items[name]
    if any([type(member) is property and not is_trusted(member.fget) for member in members]):
        if type(value) is Column:
            return m.cases(value, lambda one: get_attribute(m, one, name))
        return calls.call(m, members[0].fget, [value], {})
    if isinstance(value, Symbolic) and all(map(callable, members)):
        return Box(call_method, [value, name])
    if type(value) is Box and type(members[0]) in ATOMS and members[0] is not None:  # a constant of its class
        return members[0]
    for member in members:
        plain = type(member).__module__ in _PLAIN_HOMES or is_trusted(getattr(member, "func", None) or type(member))
        if name == "__dict__" or (hasattr(member, "__get__") and not callable(member) and not plain):
            raise Decline(f"reading .{name} may have side effects")
    direct = not isinstance(value, Symbolic) and all(map(is_inert, kinds))
    return getattr(value, name) if direct else each(m, getattr, value, name)


def set_field(m: Machine, record: Any, name: str, value: Any) -> None:
    kind: Any = record.kind if type(record) is Box and type(record.items) is dict else dict
    guarded = hasattr(kind, "__slots__") or hasattr(_member(kind, name), "__set__")
    if is_trusted(kind) or guarded or getattr(getattr(kind, "__dataclass_params__", None), "frozen", False):
        raise Decline("the model changes an object that it did not make, or a field that is not a plain one")
    m.writable(record)[name] = value


def call_method(m: Machine, value: Any, name: str, args: list[Any], keywords: dict[str, Any]) -> Any:
    if is_box(value, list) and name == "sort" and not args:
        ordered = reductions.to_sorted(m, value, **keywords)
        m.writable(value)
        value.items = ordered.items
        return None
    if is_box(value, list, dict) and not keywords:
        if name in _CHANGERS:
            return change(m, value, name, args)
        if name == "copy" and not args and type(value.items) is not Column:
            return Box(value.kind, value.items.copy())
        if is_mapping(value) and name in ("keys", "values", "items") and not args:
            return Box(VIEW, [value], lambda view: entries(m, view.items[0], name))
        if is_mapping(value) and name == "get" and not isinstance(args[0], Symbolic):
            return value.items.get(*args)
    kinds = kinds_of(value)
    member = _member(kind := next(iter(kinds)), name) if len(kinds) == 1 else None
    if name == "sample" and all(issubclass(kind, Distribution) for kind in kinds):
        return chance.sample(m, value, *args, **keywords)
    if not all([is_pure_method(kind, name) for kind in kinds]):
        if type(value) is Column:
            return m.cases(value, lambda one: calls.call(m, get_attribute(m, one, name), args, keywords))
        if type(member) is not FunctionType:
            raise Decline(f"the method {name} may have side effects")
        return calls.call(m, member, [value, *args], keywords)
    if (result := _all_at_once(m, value, kind, name, args, keywords) if member else None) is not None:
        return result
    direct = type(member) in (MethodDescriptorType, FunctionType)
    return calls.call_pure(m, member if direct else partial(_by_name, name), [value, *args], keywords, name)


def _by_name(name: str, real: Any, /, *args: Any, **keywords: Any) -> Any:
    return getattr(real, name)(*args, **keywords)


def _all_at_once(m: Machine, value: Any, kind: Any, name: str, args: list[Any], keywords: dict[str, Any]) -> Any:
    """A library's method on whole columns; None if it should be called for real."""
    if kind is Posterior and name == "prob" and not args and keywords.keys() == {"where"}:
        return _average(m, value, True, keywords["where"])
    if keywords:
        return None
    if kind is np.ndarray:
        return mathematical(m, getattr(np, name, None), [value, *args])
    if hasattr(value, "ppf") and name in ("pdf", "logpdf", "cdf", "sf") and not np.ndim(value.support()[0]):
        return mathematical(m, getattr(value, name), args, elementwise=True)
    if kind is Posterior and (name == "expectation" or (name == "prob" and Closure in map(type, args))):
        return _average(m, value, name == "prob", *args)
    tables = tables_of(value)
    if tables and name == "mean" and not args and all(type(x) in NATIVE and abs(x) < EXACT_INTS for x in tables.values):
        means = of_numbers(np.array(tables.values, float)[:, None], np.exp(tables.scores), 1)
        return Column(m.worlds, means[value.read(m.worlds)], None, value.smooth)
    if tables and name == "prob":
        if any(_member(one, "__call__") for one in kinds_of(*args)):
            raise Decline("prob is given a function")
        return Column(m.worlds, probability_of(score(m, value, *args)), None, True)
    if issubclass(kind, Distribution) and name == "score" and columns_in([value, *args]):
        return Column(m.worlds, np.broadcast_to(score(m, value, *args), m.worlds.size), None, True)
    return None


def _average(m: Machine, posterior: Any, of_truth: bool, function: Any) -> Any:
    """Call the model's function on each value, and leave the sum to the posterior's own formula."""
    tables, draws, size = tables_of(posterior), m.draws, m.worlds.size
    if type(posterior) is Column and not tables:
        return m.cases(posterior, lambda one: _average(m, one, of_truth, function))
    if not tables and not posterior.exact:
        raise Decline("a function is averaged over samples")
    values = tables.values if tables else posterior.support()
    if size > max(1, _MOST_TERMS // len(values)):
        half = partial(_average, m, posterior, of_truth, function)
        return m.branch(np.arange(size) < size // 2, half, half)

    def number_for(value: Any) -> Any:
        term = calls.call(m, function, [value], {})
        term = as_value(m, truth(m, term)) if of_truth else term
        if m.draws != draws or callable(value) or not kinds_of(term) <= NATIVE.keys() | NUMPY:
            raise Decline("a function that is averaged draws, or gives something other than one number")
        return calls.call(m, float, [term], {})

    def scores(positions: Any) -> np.ndarray:
        return tables.scores[positions][..., posterior.read(m.worlds)] if tables else fixed[positions, None]

    fixed = np.array([] if tables else list(map(posterior.score, values)))
    terms = [m.branch(scores(at) > -inf, partial(number_for, x), lambda: 0.0) for at, x in enumerate(values)]
    matrices = numbers(m, Box(list, terms)).T, np.exp(scores(slice(None)))
    if np.isnan(mean := share(*matrices) if of_truth else of_numbers(*matrices, 1)).any():
        raise Decline("an average is NaN")
    return Column(m.worlds, mean, None, True) if tables or columns_in(terms) else mean.item(0)
