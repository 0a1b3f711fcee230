"""Making distributions whose parameters differ between worlds, and scoring values under them."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from functools import cache, partial
from math import inf
from typing import Any

import numpy as np

from ..distributions import Categorical, Distribution, Mixture, as_distribution, checks, softmax
from ..distributions.base import Scalar
from ..distributions.checks import PerWorld
from ..distributions.independent import Independent
from ..errors import PPLError
from ..values import ATOMS, snapshot
from .arithmetic import numbers
from .boxes import Box, columns_in, frozen, inside, parts_of, realise
from .containers import is_sequence, items_of
from .machine import Machine
from .python import each, kinds_of
from .tables import Tables, normalised
from .worlds import Column, Decline, Symbolic


@cache
def _signature(kind: Any) -> inspect.Signature:
    return inspect.signature(kind)


def named(kind: Any, args: list[Any], keywords: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a call, by their parameters' names."""
    names = _signature(kind).parameters
    if not keywords and len(args) == len(names) and issubclass(kind, Distribution):
        return dict(zip(names, args, strict=True))
    return dict(_signature(kind).bind(*args, **keywords).arguments)


def real(m: Machine, make: Any, arguments: dict[str, Any]) -> Any:
    """The real distribution of each world."""
    return each(m, lambda *values: make(**dict(zip(arguments, values, strict=True))), *arguments.values())


def construct(m: Machine, kind: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
    if not any([isinstance(value, Symbolic) for value in (*args, *keywords.values())]):
        return (
            each(m, lambda *values: kind(*values, **keywords), *args) if not kind.batched else kind(*args, **keywords)
        )
    arguments = named(kind, args, keywords)
    if kind.batched and issubclass(kind, Scalar) and any(map(_is_vector, arguments.values())):
        return _across(m, kind, arguments)
    if kind is Categorical:
        return categorical(m, Categorical, arguments)
    if kind is Mixture:
        return _mixture(m, arguments["dists"], arguments["weights"])
    if not kind.batched or not (Column in map(type, args) or columns_in(arguments.values())):
        return real(m, kind, arguments)
    frozen(arguments.get("cov"))  # the only parameter too deep for the copy below
    family = Box(kind, {n: Box(v.kind, list(v.items)) if is_sequence(v) else v for n, v in arguments.items()})
    try:
        built(m, family)
    except (PPLError, ValueError):  # in some world, or in a form that only the real class can judge
        return real(m, kind, arguments)
    return family


def _is_vector(value: Any) -> bool:
    return value.table is None and value.data.ndim == 2 if type(value) is Column else checks.is_vector(value)


def _across(m: Machine, kind: Any, arguments: dict[str, Any]) -> Any:
    if any(type(value) is Column and numbers(m, value) is None for value in arguments.values()):  # it may hold vectors
        return real(m, kind, arguments)
    vectors = {name: items_of(m, value) for name, value in arguments.items() if _is_vector(value)}
    rows = [arguments | dict(zip(vectors, row, strict=True)) for row in zip(*vectors.values(), strict=True)]
    if not rows:
        raise ValueError("an array of parameters is empty")
    return Box(Independent, {"dists": Box(tuple, [construct(m, kind, [], row) for row in rows])})


def entries(m: Machine, independent: Any) -> list[Any]:
    return items_of(m, independent.items["dists"] if type(independent) is Box else independent.dists)


def built(m: Machine, family: Box) -> Any:
    """One distribution with an array for each parameter that varies."""
    if family.note is None or family.note[0] is not m.worlds:
        arguments = {}
        for name, value in family.items.items():
            if type(value) is Box and not columns_in([value]):
                value = realise(value, m.worlds, np.zeros(1, np.intp))[0]
            elif isinstance(value, Symbolic):
                rows = numbers(m, value)
                if rows is None or name == "cov" or (name == "n" and not issubclass(family.kind, Scalar)):
                    raise ValueError("this parameter cannot be held in an array")
                value = PerWorld(rows)
            arguments[name] = value
        family.note = m.worlds, family.kind(**arguments)
    return family.note[1]


def is_family(value: Any) -> bool:
    return type(value) is Box and type(value.kind) is type and issubclass(value.kind, Distribution)


def categorical(m: Machine, make: Any, arguments: dict[str, Any]) -> Any:
    """A Categorical over fixed values is one matrix, even with other weights in every world."""
    values: Any = arguments["values"]
    weights = arguments.get("weights")
    if type(values) is Box and values.kind is dict and weights is None:
        weights, values = Box(list, list(values.items.values())), list(values.items)
    varying = columns_in([weights])
    if any(column.smooth for column in varying) and not columns_in([values]) and not _is_table(values):
        listed, rows = each(m, tuple, values), numbers(m, weights)
        fitting = rows is not None and rows.shape[1:] == (len(listed),) and _are_weights(rows)
        if fitting and len(Categorical.of(listed).support()) == len(listed):
            return _column_of(m, snapshot(list(listed)) if make is Categorical else list(listed), np.log(rows))
    return real(m, make, arguments)


def _is_table(values: Any) -> bool:
    return isinstance(values, Mapping | set | frozenset) or (type(values) is Box and values.kind is dict)


def _are_weights(rows: np.ndarray) -> bool:
    return bool(rows.min() >= 0 and rows.max() < inf and (rows @ np.ones(rows.shape[1])).all())


def _column_of(m: Machine, values: Sequence[Any], log_weights: np.ndarray) -> Column:
    m.worlds.meter.reserve(4 * log_weights.nbytes)
    m.worlds.meter.work += 4 * log_weights.size
    values = Categorical.from_scores(values, [0.0] * len(values))._values  # which makes NumPy's numbers Python's
    return Column(m.worlds, np.arange(m.worlds.size), Tables(list(values), normalised(log_weights)[0]), True)


def soft_maximum(m: Machine, utilities: Any, alpha: Any = 1) -> Any:
    if type(utilities) is Box and utilities.kind is dict and any(c.smooth for c in columns_in([utilities, alpha])):
        rows, rate = numbers(m, Box(list, list(parts_of(utilities)))), numbers(m, alpha)
        fitting = rows is not None and rate is not None and rows.ndim == 2 and np.ndim(rate) == (type(alpha) is Column)
        if fitting and np.isfinite(rate).all() and rows.max() < inf and (rows > -inf).any(axis=1).all():
            scaled = np.where(rows > -inf, rows * np.reshape(rate, (-1, 1)), -inf)
            return _column_of(m, snapshot(list(utilities.items)), scaled)
    return each(m, softmax, utilities, alpha)


def _mixture(m: Machine, dists: Any, weights: Any) -> Any:
    if not any(column.smooth for column in columns_in([dists, weights])):
        return each(m, Mixture, dists, weights)
    parts = [distribution(m, part) for part in items_of(m, dists)]
    if len(set(map(partial(_is_continuous, m), parts))) > 1:
        raise Decline("a mixture blends probabilities with densities")
    weights = Box(list, items_of(m, weights))
    categorical(m, Categorical.of, {"values": range(len(parts)), "weights": weights})
    return Box(Mixture, {"dists": Box(tuple, parts), "weights": weights})


def _is_continuous(m: Machine, dist: Any) -> bool:
    return realise(dist, m.worlds, np.zeros(1, np.intp))[0].continuous if is_family(dist) else dist.continuous


def components(m: Machine, mixture: Any) -> tuple[Any, list[Any]]:
    """The distribution that picks a component, and the components."""
    dists, weights = mixture.items.values() if type(mixture) is Box else (mixture.dists, mixture.weights)
    parts = items_of(m, dists)
    return categorical(m, Categorical.of, {"values": range(len(parts)), "weights": weights}), parts


def distribution(m: Machine, value: Any) -> Any:
    if isinstance(value, Distribution) or is_family(value):
        return value
    if type(value) is Column and all(issubclass(kind, Distribution) for kind in kinds_of(value)):
        return value
    return each(m, as_distribution, value)


def score(m: Machine, dist: Any, value: Any) -> Any:
    """A float, or an array with one for each world."""
    scores = _fast_score(m, dist, value)
    if scores is None:
        scores = each(m, lambda dist, value: as_distribution(dist).score(value), dist, value)
        return numbers(m, scores) if type(scores) is Column else float(scores)
    m.worlds.meter.work += 3 * (m.worlds.size + 1000)
    return scores if np.ndim(scores) else float(scores)


def _fast_score(m: Machine, dist: Any, value: Any) -> Any:
    if type(dist) is Column:
        if type(dist.table) is not Tables:
            return None
        if not ATOMS.issuperset(kinds_of(value)) and len(set(map(type, dist.table.values))) > 1:
            return None  # what a list or tuple means then depends on the values that a row has
        positions = each(m, dist.table.position, value)
        positions = positions.read(m.worlds) if type(positions) is Column else positions
        return np.where(positions >= 0, dist.table.scores[dist.read(m.worlds), positions], -inf)
    kind = dist.kind if is_family(dist) else type(dist)
    if kind is Independent and (_is_vector(value) or is_sequence(value) or type(value) in (list, tuple)):
        return sum(score(m, *pair) for pair in zip(entries(m, dist), items_of(m, value), strict=True))
    if kind is Mixture and any(column.smooth for column in columns_in([dist, value])):
        pick, parts = components(m, dist)
        if type(dist) is Mixture:
            dist.score(dist.draw(np.random.default_rng(0)))  # raises if it cannot be scored
        terms = [score(m, pick, index) + score(m, part, value) for index, part in enumerate(parts)]
        return np.logaddexp.reduce(np.broadcast_arrays(*terms), axis=0)
    if not getattr(kind, "batched", False) or not (type(dist) is Box or type(value) is Column):
        return None
    dist, varies = built(m, dist) if type(dist) is Box else dist, isinstance(value, Symbolic)
    x = numbers(m, value if varies or isinstance(dist, Scalar) else np.asarray(value))
    shape = () if isinstance(dist, Scalar) else dist.mean().shape[-1:]
    if x is None or np.shape(x)[varies:] != shape or not _is_clean(x, shape):
        return None
    if isinstance(x, np.ndarray):
        return dist.score_each(
            x if x.dtype == bool and not shape and kind.__name__ == "Bernoulli" else x.astype(float, copy=False)
        )
    return dist.score_each(x.item() if isinstance(x, np.generic) else x)


def _is_clean(x: Any, shape: tuple[int, ...]) -> bool:
    if not isinstance(x, np.ndarray):
        return x == x
    return x.dtype != float or bool(np.isfinite(x).all() if shape else not np.isnan(x).any())


def score_all(m: Machine, dist: Any, values: Any) -> Any:
    """The total score of fixed numbers under a formula, a block at a time; None for anything else."""
    if not is_family(dist) or not issubclass(dist.kind, Scalar) or any(type(v) is Column for v in inside([values])):
        return None
    if type(values) not in (list, tuple, np.ndarray) and not is_sequence(values):
        return None
    data = np.asarray(realise(values, m.worlds, np.zeros(1, np.intp))[0])
    if data.ndim != 1 or data.dtype.kind not in "bif" or np.isnan(data).any():
        return None
    distinct, counts = np.unique(data.astype(float), return_counts=True)
    total, block = np.zeros(m.worlds.size), max(1, 50_000 // m.worlds.size)
    for start in range(0, len(distinct), block):
        scores = built(m, dist).score_each(distinct[start : start + block, None])
        total += (counts[start : start + block, None] * scores).sum(axis=0)
    m.worlds.meter.work += 2 * len(distinct) * m.worlds.size
    m.plain_cost += len(data) * m.worlds.size
    return total
