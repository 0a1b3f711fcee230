"""Reading and setting attributes, and calling methods."""

from __future__ import annotations

import functools
import inspect
import math
import operator as op
from collections import abc
from types import FunctionType, MethodDescriptorType, ModuleType
from typing import Any

import numpy as np

from ..distributions import Distribution
from ..distributions.formulas import tidied
from ..posterior import Posterior
from ..values import ATOMS
from . import calls, chance, containers, families
from .arithmetic import binary, elementwise, mathematical, numbers
from .boxes import METHOD, VIEW, Box, Closure, Ragged, columns_in
from .containers import change
from .families import is_family
from .library import is_pure_method
from .machine import Machine
from .python import as_value, each, is_inert, is_trusted, kinds_of, truth
from .tables import Tables
from .worlds import NATIVE, NUMPY, Column, Decline, Symbolic

_CHANGERS = {"append", "extend", "insert", "pop", "remove", "reverse", "sort", "clear", "update", "setdefault"}


def own_attributes(value: Any) -> Any:
    if type(value) is not Box:
        return {} if type(value) is Column else getattr(value, "__dict__", {})
    if hasattr(value.kind, "_fields") and type(value.items) is list:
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
        return calls.call(m, members[0].fget, [value], {})
    if isinstance(value, Symbolic) and any(map(callable, members)):
        return Box(METHOD, [value, name])
    if type(value) is Box and type(members[0]) in ATOMS and members[0] is not None:  # a constant of its class
        return members[0]
    if any(hasattr(member, "__get__") and not callable(member) and not _is_builtin(member) for member in members):
        raise Decline(f"reading .{name} may have side effects")
    return each(m, getattr, value, name)


def set_field(m: Machine, record: Any, name: str, value: Any) -> None:
    kind = record.kind if type(record) is Box and type(record.items) is dict else dict
    frozen = getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
    guarded = hasattr(kind, "__slots__") or hasattr(getattr(kind, name, None), "__set__")
    if is_trusted(kind) or frozen or isinstance(kind, str) or guarded:
        raise Decline("the model changes an object that it did not make, or a field that is not a plain one")
    m.writable(record)[name] = value


def _is_builtin(descriptor: Any) -> bool:
    return type(descriptor).__module__ in ("builtins", "collections", "_collections", "enum", "types") or is_trusted(
        getattr(descriptor, "func", None) or type(descriptor)
    )


def call_method(m: Machine, value: Any, name: str, args: list[Any], keywords: dict[str, Any], bound: Any = None) -> Any:
    if isinstance(value, ModuleType | type):
        return calls.call(m, getattr(value, name), args, keywords)
    if not bound and name in own_attributes(value):
        return calls.call(m, own_attributes(value)[name], args, keywords)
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
        return calls.call_pure(m, direct if type(direct) is MethodDescriptorType else method, [value, *args], keywords)
    if type(value) is Column:
        return m.cases(value, lambda one: call_method(m, one, name, args, keywords))
    member = getattr(bound, "__func__", None) or inspect.getattr_static(kinds.pop(), name, None)
    if type(member) is FunctionType:
        return calls.call(m, member, [value, *args], keywords)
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
        term = calls.call(m, function, [value], {})
        term = as_value(m, truth(m, term)) if of_truth else term
        if m.draws != draws or not kinds_of(term) <= NATIVE.keys() | NUMPY.keys():
            raise Decline("a function that is averaged draws, or gives something other than one number")
        return calls.call(m, float, [term], {})

    for position, value in enumerate(values):
        if callable(value):
            raise Decline("a posterior's values are functions")
        score = Column(m.worlds, tables.scores[posterior.read(m.worlds), position], None, True) if tables else 0.0
        share = Column(m.worlds, np.exp(score.data), None, True) if type(score) is Column else posterior.prob(value)
        possible = truth(m, binary(m, op.gt, score, -math.inf))
        term = m.branch(possible, functools.partial(number_for, value), lambda: 0.0)
        total = binary(m, op.add, total, binary(m, op.mul, share, term))
    if np.isnan(numbers(m, total)).any():
        raise Decline("an average is NaN")
    return total.like(m.worlds, tidied(total.read(m.worlds))) if type(total) is Column else tidied(total)


def _scores(m: Machine, dist: Any, name: str, value: Any) -> Any:
    if not columns_in([dist, value]) or (name == "prob" and not (type(dist) is Column and type(dist.table) is Tables)):
        return None
    if type(value) is Closure or any(issubclass(kind, abc.Callable) for kind in kinds_of(value)):  # type: ignore[arg-type]
        raise Decline("prob is given a function")
    scores = families.score(m, dist, value)
    if type(scores) is float:
        return tidied(math.exp(scores)) if name == "prob" else scores
    return Column(m.worlds, tidied(np.exp(scores)) if name == "prob" else scores, None, True)
