"""The functions of pplkit and of Python that the engine carries out itself."""

from __future__ import annotations

import functools
import operator as op
from collections.abc import Callable, Hashable
from types import ModuleType
from typing import Any

import numpy as np

from .. import distributions as d
from .. import language, memory
from ..distributions import checks
from . import chance, containers, families
from .arithmetic import binary, unary
from .boxes import VIEW, Box, Closure, columns_in, readable, tuple_of
from .calls import call, call_pure, new_mem
from .containers import Items, get_item, items_of, iterate, iterator, walk
from .library import CONSUMERS
from .machine import Machine
from .python import as_value, each, truth
from .reductions import BY_KEY, REDUCTIONS, reduce
from .worlds import Column, Decline, Symbolic


def _drawing(kind: Any) -> Callable[..., Any]:
    return lambda m, *args, **keywords: chance.sample(m, families.construct(m, kind, list(args), keywords))


def flip(m: Machine, p: Any = 0.5) -> Any:
    return chance.sample(m, language.coin(p) if type(p) is float else families.construct(m, d.Bernoulli, [p], {}))


def _mem(m: Machine, f: Any) -> Box:
    if type(f) is not Closure:
        checks.function("mem", f, "")
    return new_mem(m, f)


def _reducing(builtin: Any) -> Callable[..., Any]:
    def reducing(m: Machine, *args: Any, **keywords: Any) -> Any:
        key, several = keywords.get("key"), builtin in BY_KEY and len(args) > 1
        args = args if several else (readable(args[0]), *args[1:])
        lazy = type(args[0]) is Box and args[0].kind is VIEW
        if keywords.keys() - {"key"} or (len(args) > 1 and not several) or (keywords and builtin not in BY_KEY):
            return call_pure(m, builtin, list(args), keywords)
        if lazy and builtin in (any, all):
            return m.engine.prelude(m, f"{builtin.__name__}_of", args[0])
        ragged = type(args[0]) is Column and args[0].table is not None and not several
        if key is None and not lazy and (ragged or not any(map(_is_structured, args))):
            return call_pure(m, builtin, list(args), {})
        items, path = walk(m, tuple_of(list(args)) if several else args[0]), m.path
        if key is None:
            return reduce(m, REDUCTIONS[builtin], items)
        pairs = (tuple_of([_call_at(m, ("key", i), path, key, [item]), item]) for i, item in enumerate(items))
        return reduce(m, BY_KEY[builtin], pairs)

    return reducing


def _is_structured(value: Any) -> bool:
    return isinstance(value, Symbolic) and bool(columns_in([value]))


def _call_at(m: Machine, label: Hashable, path: int, function: Any, args: list[Any]) -> Any:
    outer = m.path
    m.step_into(label, path)
    value = call(m, function, args, {})
    m.path = outer
    return value


def _map(m: Machine, function: Any, source: Any, /, *others: Any) -> Box:
    items, path = iterate(m, containers.zipped(m, source, *others)), m.path

    def get(i: int) -> Any:
        return _call_at(m, ("map", i), path, function, items_of(m, items.get(i)))

    return iterator(Items(items.has, get, Box(tuple, [function, items.holds])))


def _sorted(m: Machine, iterable: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    if key is None:
        return call_pure(m, sorted, [iterable], {"reverse": reverse})
    items = Box(list, items_of(m, iterable))
    keys = Box(list, items_of(m, _map(m, key, items)))
    order = each(
        m, lambda keys, r: sorted(range(len(keys)), key=keys.__getitem__, reverse=r), keys, reverse, fresh=True
    )
    return Box(list, [get_item(m, items, place) for place in order.items])


def _sequence(kind: Any) -> Callable[..., Any]:
    def make(m: Machine, *args: Any) -> Any:
        if len(args) != 1 or type(readable(args[0])) is not Box:
            return call_pure(m, kind, list(args), {})
        return Box(list, items_of(m, args[0])) if kind is list else tuple_of(items_of(m, args[0]))

    return make


def _dict(m: Machine, /, *args: Any, **keywords: Any) -> Any:
    if not args or (type(args[0]) is Box and args[0].kind is dict):
        return Box(dict, dict(*[source.items for source in args], **keywords))
    if type(args[0]) is Box and len(args) == 1 and not keywords:
        given = items_of(m, args[0])
        if any(type(pair) is Box and pair.kind in (list, dict) for pair in given):  # a generator may have changed it
            raise Decline("dict is given pairs that are not tuples")
        pairs = [items_of(m, pair) for pair in given]
        if not any(isinstance(pair[0], Symbolic) for pair in pairs):
            return Box(dict, dict(pairs))
        args = (Box(list, [tuple_of(pair) for pair in pairs]),)
    return call_pure(m, dict, list(args), keywords)


def _partial(m: Machine, function: Any, /, *args: Any, **keywords: Any) -> Any:
    if any(isinstance(value, Symbolic) for value in (function, *args, *keywords.values())):
        raise Decline("functools.partial is given a value of the model's")
    return functools.partial(function, *args, **keywords)


def repeat(m: Machine, n: Any, f: Any, *, _reduction: Any = None) -> Any:
    if type(f) not in (Closure, Box, Column):
        checks.function("repeat", f, "")
    count = n if type(n) is int and n >= 0 else each(m, lambda n: checks.count("repeat", "n", n), n)
    if type(f) is not Closure and not callable(f) and np.any(truth(m, binary(m, op.eq, count, 0))):
        raise Decline("repeat may not have been given a function")
    return (
        m.engine.prelude(m, "reduced", count, f, _reduction) if _reduction else m.engine.prelude(m, "repeat", count, f)
    )


SPECIAL: dict[Any, Callable[..., Any]] = {
    language.flip: flip,
    language.sample: chance.hinted_sample,
    language.choice: chance.choice,
    language.condition: chance.condition,
    language.factor: chance.factor,
    language.observe: chance.observe,
    language.observe_all: chance.observe_all,
    language.repeat: repeat,
    memory.mem: _mem,
    d.softmax: families.soft_maximum,
    **{
        getattr(language, name.lower()): _drawing(getattr(d, name))
        for name in (
            "Binomial",
            "Poisson",
            "Geometric",
            "Uniform",
            "Normal",
            "Beta",
            "Gamma",
            "Exponential",
            "Dirichlet",
        )
    },
    **{builtin: _reducing(builtin) for builtin in REDUCTIONS},
    len: containers.length,
    zip: containers.zipped,
    enumerate: containers.enumerated,
    reversed: containers.backward,
    map: _map,
    sorted: _sorted,
    list: _sequence(list),
    tuple: _sequence(tuple),
    dict: _dict,
    abs: lambda m, x, /: unary(m, abs, x),
    bool: lambda m, x=False, /: as_value(m, truth(m, x)),
    functools.partial: _partial,
}


def reads_all(target: Any, method: str | None, positions: list[int], count: int) -> bool:
    """Whether a call reads the generators at these positions to their ends at once, so that lists may stand in."""
    if method and not isinstance(target, ModuleType):
        return method == "join" and type(target) is str
    function = getattr(target, method) if method else target
    if positions != [int(function is language.observe_all)] or (count > 1 and (function is max or function is min)):
        return False
    return callable(function) and isinstance(function, Hashable) and function in CONSUMERS - {any, all}
