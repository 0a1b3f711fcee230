"""The functions of pplkit and of Python that the engine carries out itself."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import distributions as d
from .. import language, memory
from ..distributions import checks
from . import calls, chance, containers, evidence, families, nesting, prelude, reductions
from .arithmetic import unary
from .boxes import Box, Closure, any_symbolic
from .machine import Machine
from .python import as_value, each, truth
from .worlds import Column, Decline

_DRAWN = ("Binomial", "Poisson", "Geometric", "Uniform", "Normal", "Beta", "Gamma", "Exponential", "Dirichlet")


def _drawing(kind: Any) -> Callable[..., Any]:
    return lambda m, *args, **keywords: chance.sample(m, families.construct(m, kind, args, keywords))


def _making(kind: Any) -> Callable[..., Any]:
    return lambda m, /, *args, **keywords: families.construct(m, kind, args, keywords)


def _mem(m: Machine, f: Any) -> Box:
    if type(f) is not Closure:
        checks.function("mem", f, "")
    return nesting.new_mem(f, m.path)


def repeat(m: Machine, n: Any, f: Any, *, _as: Any = prelude.repeat) -> Any:
    count = n if type(n) is int and n >= 0 else each(m, lambda n: checks.count("repeat", "n", n), n)
    if type(f) is not Closure and not callable(f) and not (type(f) in (Box, Column) and np.all(truth(m, count))):
        raise Decline("repeat may not have been given a function")
    return calls.interpret(m, _as, count, f)


def _map(m: Machine, function: Any, /, *sources: Any) -> Box:
    (has, get), path = containers.iterate(m, containers.zipped(m, *sources)), m.path

    def item(i: int) -> Any:
        return m.at((path, i), lambda: calls.call(m, function, containers.items_of(m, get(i)), {}))

    return containers.iterator((has, item), function, *sources)


def _partial(m: Machine, function: Any, /, *args: Any, **keywords: Any) -> Any:
    if any_symbolic([function, *args, *keywords.values()]):
        raise Decline("functools.partial is given a value of the model's")
    return functools.partial(function, *args, **keywords)


SPECIAL: dict[Any, Callable[..., Any]] = reductions.FOLDS | {
    **{getattr(language, name.lower()): _drawing(getattr(d, name)) for name in _DRAWN},
    **{getattr(d, name): _making(getattr(d, name)) for name in ("Bernoulli", *_DRAWN)},
    language.flip: chance.flip,
    language.sample: chance.hinted_sample,
    language.choice: chance.choice,
    language.condition: evidence.condition,
    language.factor: evidence.factor,
    language.observe: evidence.observe,
    language.observe_all: lambda m, dist, values: evidence.observe_all(m, dist, reductions.as_data(m, values)),
    language.repeat: repeat,
    memory.mem: _mem,
    d.softmax: lambda m, utilities, alpha=1: families.categorical(m, d.softmax, utilities, alpha),
    len: containers.length,
    zip: containers.zipped,
    enumerate: containers.enumerated,
    reversed: containers.backward,
    map: _map,
    list: reductions.to_list,
    tuple: reductions.to_tuple,
    dict: reductions.to_dict,
    sorted: reductions.to_sorted,
    abs: lambda m, x, /: unary(m, abs, x),
    bool: lambda m, x=False, /: as_value(m, truth(m, x)),
    functools.partial: _partial,
}
