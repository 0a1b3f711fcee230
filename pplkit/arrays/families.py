"""Making distributions whose parameters differ between worlds, and scoring values under them."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, cached_property
from math import inf
from typing import Any

import numpy as np

from ..account import Account
from ..distributions import Bernoulli, Categorical, Distribution, Mixture, as_distribution, checks
from ..distributions.base import Scalar
from ..distributions.categorical import as_list
from ..distributions.independent import Independent
from ..errors import PPLError
from ..posterior import Posterior
from ..values import ATOMS
from .arithmetic import numbers
from .boxes import Box, any_symbolic, columns_in, example, frozen, is_mapping, is_sequence
from .containers import items_of
from .machine import Machine
from .python import each, kinds_of, truth
from .worlds import Column, Decline, Symbolic, depth, is_smooth, read

signature = cache(inspect.signature)
_names = cache(lambda kind: tuple(signature(kind).parameters))


class Tables:
    """Many finite distributions over the same values, as the table of a column. A real one is built on request."""

    def __init__(self, joint: Categorical, evidence: np.ndarray | None = None) -> None:
        """`joint` has a column of scores for each. With their log `evidence`, they are posteriors."""
        self.joint, self.values, self.scores, self.evidence = joint, joint._values, joint.scores(), evidence
        self.kind, self._built = Categorical if evidence is None else Posterior, dict[int, Any]()

    def __len__(self) -> int:
        return self.scores.shape[1]

    def __getitem__(self, code: int) -> Any:
        if code not in self._built:
            self._built[code] = self._build(self.scores[:, code].tolist(), code)
        return self._built[code]

    def _build(self, scores: list[float], code: int) -> Any:
        if self.evidence is None:
            return Categorical.from_scores(self.values, scores)
        return Posterior(self.values, scores, Account("enumerate", "array", log_evidence=self.evidence.item(code)))

    def position(self, value: Any) -> int:
        """Where a value stands, or -1."""
        found = self.joint.position(value)
        if found is None and self._build([0.0] * len(self.values), 0).score(value) > -inf:  # it raises for a mistake
            raise Decline("a list is scored in place of a tuple")
        return -1 if found is None else found


class Part(Distribution):
    """Stands for one of the model's distributions inside a real compound one, whose methods then serve all worlds."""

    def __init__(self, m: Machine, dist: Any, index: int = 0) -> None:
        self.m, self.dist, self.index = m, distribution(m, dist)[0], index

    @cached_property
    def continuous(self) -> bool:
        dist = formula(self.m, self.dist)
        if type(dist) is not Column or tables_of(dist):
            return type(dist) is not Column and dist.continuous
        if (answers := np.unique(truth(self.m, each(self.m, lambda real: real.continuous, dist)))).size > 1:
            raise Decline("a distribution is continuous in some worlds only")
        return answers.item()

    def score(self, x: Any) -> Any:
        return score(self.m, self.dist, x)


def tables_of(value: Any) -> Any:
    return value.table if type(value) is Column and type(value.table) is Tables else None


def construct(m: Machine, kind: Any, args: Any, keywords: dict[str, Any]) -> Any:
    """A box of parameters where arrays can stand for them; else the real distribution of each world."""
    names = _names(kind)
    if (simple := not keywords and len(args) == len(names)) and kind.batched and issubclass(kind, Scalar):
        varying = [checks.PerWorld(x.read(m.worlds)) if depth(x) == 0 else x for x in args]
        if (forms := set(map(type, varying))) <= {checks.PerWorld, float} and checks.PerWorld in forms:
            try:  # the commonest case of `_family`, at half the cost
                return Box(kind, dict(zip(names, args, strict=True)), (m.worlds, kind(*varying)))
            except (PPLError, ValueError):
                pass
    if kind.batched and not any_symbolic([*args, *keywords.values()]):
        return kind(*args, **keywords)
    given = dict(zip(names, args, strict=True)) if simple else signature(kind).bind(*args, **keywords).arguments
    if kind is Categorical:
        return categorical(m, kind, *given.values())
    if columns_in(given.values()) and (box := _family(m, kind, given)) is not None:
        return box
    return each(m, lambda *real: kind(**dict(zip(given, real, strict=True))), *given.values())


def _family(m: Machine, kind: Any, given: dict[str, Any]) -> Box | None:
    if kind is Mixture and is_smooth(columns_in(given.values())):
        given = {name: Box(tuple, items_of(m, value)) for name, value in given.items()}
        parts = [Part(m, dist) for dist in given["dists"].items]
        if any(type(part.dist) is Column for part in parts) or len({part.continuous for part in parts}) > 1:
            return None  # whether it is continuous could differ between worlds
    elif not kind.batched:
        return None
    elif issubclass(kind, Scalar) and any(map(_is_vector, given.values())):
        if any(type(value) is Column and numbers(m, value) is None for value in given.values()):
            return None
        arrays = [np.array(items_of(m, value), object) if depth(value) == 1 else value for value in given.values()]
        rows = [dict(zip(given, row, strict=True)) for row in Independent.entries(kind, arrays)]
        return Box(Independent, {"dists": Box(tuple, [construct(m, kind, (), row) for row in rows])})
    family = Box(kind, {name: frozen(Box(v.kind, v.items[:])) if is_sequence(v) else v for name, v in given.items()})
    with suppress(PPLError, ValueError):  # in some world, or in a form that only the real class can judge
        formula(m, family)
        return family
    return None


def _is_vector(value: Any) -> bool:
    return depth(value) == 1 or checks.is_vector(value)


def _per_world(m: Machine, value: Any) -> Any:
    """The real value, but for the numbers in it that vary."""
    if type(value) is not Column and not columns_in([value]):
        return example(value, m.worlds)
    if is_mapping(value):
        return {key: _per_world(m, part) for key, part in value.items.items()}
    if (rows := numbers(m, value)) is None:
        raise ValueError("this parameter cannot be held in an array")
    return checks.PerWorld(rows)


def formula(m: Machine, family: Any) -> Any:
    """One distribution with an array for each parameter that varies."""
    if type(family) is not Box:
        return family
    if family.note is None or family.note[0] is not m.worlds:
        arguments = dict(family.items)
        for name, value in family.items.items():
            if name == "dists":
                arguments[name] = [Part(m, part, index) for index, part in enumerate(items_of(m, value))]
            elif isinstance(value, Symbolic):
                arguments[name] = _per_world(m, value)
        family.note = m.worlds, family.kind(**arguments)
    return family.note[1]


def compound(m: Machine, dist: Any) -> Any:
    """The same for a compound distribution, which needs a `Part` for each of its own even if none varies."""
    given = dist if type(dist) is Box else Box(type(dist), {name: getattr(dist, name) for name in dist.parameters})
    return formula(m, given)


def categorical(m: Machine, make: Any, first: Any, second: Any = None) -> Any:
    """make(values, weights), or softmax(utilities, alpha). Over fixed values it is one matrix for all worlds."""
    if is_smooth(columns_in([first, second])) and (is_mapping(first) or not columns_in([first])):
        with suppress(PPLError, ValueError):
            mapping = is_mapping(first) or isinstance(first, Mapping)
            given = _per_world(m, first) if mapping else each(m, lambda values: as_list(values, [])[0], first)
            m.meter.reserve(32 * m.worlds.size * len(given))
            return as_column(m, make(given, _per_world(m, second)), smooth=True)
    return each(m, make, first, second)


def as_column(m: Machine, joint: Categorical, *, smooth: bool) -> Any:
    if type(joint._scores) is not np.ndarray:
        return joint
    m.meter.work += 4 * joint._scores.size
    return Column(m.worlds, np.arange(m.worlds.size), Tables(joint), smooth)


def distribution(m: Machine, value: Any) -> tuple[Any, Any]:
    """The value as a distribution; and its class, or Column."""
    if type(value) is Box and getattr(value.kind, "batched", False) is True and issubclass(value.kind, Scalar):
        return value, value.kind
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
        return np.where(positions >= 0, tables.scores[positions, dist.read(m.worlds)], -inf)
    if kind is Independent or (kind is Mixture and is_smooth(columns_in([dist, value]))):
        listed = kind is Independent and (is_sequence(value) or depth(value))
        with suppress(PPLError):  # which need not hold in every world
            return compound(m, dist).score(items_of(m, value) if listed else value)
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
