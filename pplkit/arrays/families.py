"""Making distributions whose parameters differ between worlds, and scoring values under them."""

import inspect
from collections.abc import Mapping
from functools import cache, cached_property
from math import inf
from typing import Any

import numpy as np

from ..account import Account
from ..distributions import Bernoulli, Categorical, Distribution, Mixture, as_distribution, checks, softmax
from ..distributions.base import Scalar
from ..distributions.independent import Independent
from ..errors import PPLError
from ..posterior import Posterior
from ..values import ATOMS, snapshot
from .arithmetic import numbers
from .boxes import Box, any_symbolic, columns_in, example, frozen, is_box, is_mapping, is_sequence, parts_of, tuple_of
from .containers import items_of
from .machine import Machine
from .python import each, kinds_of
from .worlds import Column, Decline, Symbolic, depth, is_smooth, read

signature = cache(inspect.signature)


class Tables:
    """Many finite distributions over the same values, as the table of a column. A real one is built on request."""

    def __init__(self, kind: Any, values: list[Any], log_weights: np.ndarray) -> None:
        if len(log_weights) > 10 * len(values):  # NumPy is slow along short rows
            log_weights = np.asfortranarray(log_weights)
        top = log_weights.max(axis=1, keepdims=True)
        if not np.isfinite(top).all():
            raise ValueError("a distribution has no possible value")
        self.totals = top + np.log(np.exp(log_weights - top).sum(axis=1, keepdims=True))
        self.kind, self.values, self.scores, self._built = kind, values, log_weights - self.totals, dict[int, Any]()

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, row: int) -> Any:
        if row not in self._built:
            self._built[row] = self._build(self.scores[row].tolist(), self.totals[row].item())
        return self._built[row]

    def _build(self, scores: list[float], total: float) -> Any:
        if self.kind is Categorical:
            return Categorical.from_scores(self.values, scores)
        return Posterior(self.values, scores, Account("enumerate", "array", log_evidence=total))

    @cached_property
    def _every_value(self) -> Categorical:
        return Categorical.of(self.values)

    def position(self, value: Any) -> int:
        """Where a value stands, or -1."""
        found = self._every_value.position(value)
        if found is None and self._build([0.0] * len(self.values), 0.0).score(value) > -inf:  # it raises for a mistake
            raise Decline("a list is scored in place of a tuple")
        return -1 if found is None else found


def tables_of(value: Any) -> Any:
    return value.table if type(value) is Column and type(value.table) is Tables else None


def construct(m: Machine, kind: Any, args: Any, keywords: dict[str, Any]) -> Any:
    """A box of parameters where arrays can stand for them; else the real distribution of each world."""
    if kind.batched and not any_symbolic([*args, *keywords.values()]):
        return kind(*args, **keywords)
    names = signature(kind).parameters
    simple = not keywords and len(args) == len(names)
    given = dict(zip(names, args, strict=True)) if simple else signature(kind).bind(*args, **keywords).arguments
    if kind is Categorical:
        return categorical(m, kind, **given)
    make = _mixture if kind is Mixture else _family if kind.batched else None
    if make and columns_in(given.values()) and (box := make(m, kind, given)) is not None:
        return box
    return each(m, lambda *real: kind(**dict(zip(given, real, strict=True))), *given.values())


def _mixture(m: Machine, kind: Any, given: dict[str, Any]) -> Box | None:
    if not is_smooth(columns_in(given.values())) or Column in map(type, items_of(m, given["dists"])):
        return None
    mixture = Box(kind, {name: tuple_of(items_of(m, value)) for name, value in given.items()})
    components(m, mixture)  # which checks the weights of every world
    return mixture if len({part.continuous for part in example(mixture, m.worlds).dists}) == 1 else None


def _family(m: Machine, kind: Any, given: dict[str, Any]) -> Box | None:
    if issubclass(kind, Scalar) and any(map(_is_vector, given.values())):
        vectors = {name: items_of(m, value) for name, value in given.items() if _is_vector(value)}
        rows = [given | dict(zip(vectors, row, strict=True)) for row in zip(*vectors.values(), strict=True)]
        if not rows or any(type(value) is Column and numbers(m, value) is None for value in given.values()):
            return None
        return Box(Independent, {"dists": Box(tuple, [construct(m, kind, (), row) for row in rows])})
    family = Box(kind, {name: frozen(Box(v.kind, v.items[:])) if is_sequence(v) else v for name, v in given.items()})
    try:
        formula(m, family)
    except (PPLError, ValueError):  # in some world, or in a form that only the real class can judge
        return None
    return family


def _is_vector(value: Any) -> bool:
    return depth(value) == 1 or checks.is_vector(value)


def formula(m: Machine, family: Any) -> Any:
    """One distribution with an array for each parameter that varies."""
    if type(family) is not Box:
        return family
    if family.note is None or family.note[0] is not m.worlds:
        arguments = dict(family.items)
        for name, value in family.items.items():
            if type(value) is Box and not columns_in([value]):
                arguments[name] = example(value, m.worlds)
            elif isinstance(value, Symbolic):
                rows = numbers(m, value)
                if rows is None or name == "cov" or (name == "n" and not issubclass(family.kind, Scalar)):
                    raise ValueError("this parameter cannot be held in an array")
                arguments[name] = checks.PerWorld(rows)
        family.note = m.worlds, family.kind(**arguments)
    return family.note[1]


def categorical(m: Machine, make: Any, values: Any, weights: Any = None) -> Any:
    """A Categorical over fixed values is one matrix, even with other weights in every world."""
    if is_mapping(values) and weights is None:
        weights, values = Box(list, list(values.items.values())), list(values.items)
    unordered = isinstance(values, Mapping | set | frozenset) or is_box(values, dict)
    if is_smooth(columns_in([weights])) and not columns_in([values]) and not unordered:
        listed, rows = each(m, tuple, values), numbers(m, weights)
        fitting = rows is not None and rows.shape[1:] == (len(listed),) and rows.min() >= 0 and rows.max() < inf
        if fitting and (rows @ np.ones(len(listed))).all() and len(Categorical.of(listed).support()) == len(listed):
            return _column_of(m, snapshot(listed) if make is Categorical else listed, np.log(rows))
    return each(m, make, values, weights)


def soft_maximum(m: Machine, utilities: Any, alpha: Any = 1) -> Any:
    if is_mapping(utilities) and is_smooth(columns_in([utilities, alpha])):
        rows, rate = numbers(m, Box(list, list(parts_of(utilities)))), numbers(m, alpha)
        fitting = rows is not None and rate is not None and rows.ndim == 2 and np.ndim(rate) == (type(alpha) is Column)
        if fitting and np.isfinite(rate).all() and rows.max() < inf and (rows > -inf).any(axis=1).all():
            scaled = np.where(rows > -inf, rows * np.reshape(rate, (-1, 1)), -inf)
            return _column_of(m, snapshot(list(utilities.items)), scaled)
    return each(m, softmax, utilities, alpha)


def _column_of(m: Machine, values: Any, log_weights: np.ndarray) -> Column:
    m.meter.reserve(4 * log_weights.nbytes)
    m.meter.work += 4 * log_weights.size
    values = Categorical.from_scores(values, [0.0] * len(values))._values  # which makes NumPy's numbers Python's
    return Column(m.worlds, np.arange(m.worlds.size), Tables(Categorical, list(values), log_weights), True)


def components(m: Machine, dist: Any) -> tuple[list[Any], Any]:
    """The parts of a Mixture or an Independent; and for the first, the distribution that picks one."""
    given = dist.items if type(dist) is Box else {name: getattr(dist, name) for name in dist.parameters}
    parts = items_of(m, given["dists"])
    return parts, categorical(m, Categorical.of, range(len(parts)), given["weights"]) if "weights" in given else None


def distribution(m: Machine, value: Any) -> tuple[Any, Any]:
    """The value as a distribution; and its class, or Column."""
    if not isinstance(value, Distribution) and not all(issubclass(kind, Distribution) for kind in kinds_of(value)):
        value = each(m, as_distribution, value)
    return value, value.kind if type(value) is Box else type(value)


def score(m: Machine, dist: Any, value: Any) -> Any:
    """A float, or an array with one for each world."""
    dist, kind = distribution(m, dist)
    if (scores := _fast_score(m, dist, kind, value)) is None:
        scores = numbers(m, each(m, lambda dist, value: float(dist.score(value)), dist, value))
    m.meter.work += 3 * (m.worlds.size + 1000)
    return scores if np.ndim(scores) else float(scores)


def _fast_score(m: Machine, dist: Any, kind: Any, value: Any) -> Any:
    if (tables := tables_of(dist)) is not None:
        if not ATOMS.issuperset(kinds_of(value)) and len(set(map(type, tables.values))) > 1:
            return None  # what a list or tuple means then depends on the values that a row has
        positions = read(each(m, tables.position, value), m.worlds)
        return np.where(positions >= 0, tables.scores[dist.read(m.worlds), positions], -inf)
    if kind is Independent and (_is_vector(value) or is_sequence(value) or type(value) in (list, tuple)):
        return sum(score(m, *pair) for pair in zip(components(m, dist)[0], items_of(m, value), strict=True))
    if kind is Mixture and is_smooth(columns_in([dist, value])):
        example(dist, m.worlds).score(example(value, m.worlds))  # raises if it cannot be scored
        parts, pick = components(m, dist)
        terms = [score(m, pick, index) + score(m, part, value) for index, part in enumerate(parts)]
        return np.logaddexp.reduce(np.broadcast_arrays(*terms), axis=0)
    if not getattr(kind, "batched", False) or not (type(dist) is Box or type(value) is Column):
        return None
    dist, varies, scalar = formula(m, dist), isinstance(value, Symbolic), issubclass(kind, Scalar)
    x = numbers(m, value if varies or scalar else np.asarray(value))
    if x is None or np.shape(x)[varies:] != (() if scalar else dist.mean().shape[-1:]):
        return None
    if type(x) is not np.ndarray:
        return dist.score_each(x.item() if isinstance(x, np.generic) else x)
    if x.dtype == float and (np.isnan(x).any() if scalar else not np.isfinite(x).all()):
        return None
    return dist.score_each(x if x.dtype == bool and kind is Bernoulli else x.astype(float, copy=False))


def score_all(m: Machine, family: Any, values: Any) -> Any:
    """The total score of fixed numbers under a formula, a block at a time; None for anything else."""
    if not (type(values) in (list, tuple, np.ndarray) or is_sequence(values)) or columns_in([values]):
        return None
    data = np.asarray(example(values, m.worlds))
    if data.ndim != 1 or data.dtype.kind not in "bif" or np.isnan(data).any():
        return None
    points, counts = (part[:, None] for part in np.unique(data.astype(float), return_counts=True))
    m.meter.work += 2 * len(points) * m.worlds.size
    m.plain_cost += len(data) * m.worlds.size
    size, score_each = max(1, 50_000 // m.worlds.size), formula(m, family).score_each
    blocks = (counts[at : at + size] * score_each(points[at : at + size]) for at in range(0, len(points), size))
    return sum(block.sum(axis=0) for block in blocks)
