"""A distribution given as a table of values and weights."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from math import exp, fsum, inf
from typing import Any

import numpy as np

from ..errors import ImpossibleEvidence, PPLTypeError, PPLValueError
from ..values import ATOMS, fields, freeze, show, snapshot
from . import checks
from .base import Distribution, Outcome
from .formulas import log, log_add, log_sum, normal_cdf
from .moments import moment, require_numbers

RARE = 0.01  # of an equal share


class Categorical(Distribution):
    """One of `values`, in proportion to `weights`. Equal values merge, and those of weight 0 are left out.

    >>> die = Categorical({"green": 1, "blue": 3})
    >>> die.support(), round(die.prob("blue"), 2)
    (['green', 'blue'], 0.75)
    """

    __slots__ = ("_cumulative", "_identities", "_key", "_positions", "_rarity", "_scores", "_values")
    _values: Sequence[Any]
    _scores: list[float] | None  # log probabilities; None when all are equal
    _positions: dict[Hashable, int] | None  # this and the rest are worked out on first use
    _cumulative: list[float] | None
    _identities: dict[int, int] | None
    _rarity: tuple[float, list[float], list[float]] | None
    _key: Hashable

    def __init__(self, values: Iterable[Any], weights: Iterable[float] | None = None) -> None:
        weighted = weights is not None or isinstance(values, Mapping)
        self._read(values, weights)
        if type(self._values) is list and not ATOMS.issuperset(map(type, self._values)):
            self._values = snapshot(self._values)
        if not weighted and not isinstance(values, range):
            listed = list(values) if isinstance(values, (list, tuple, np.ndarray)) else self._values
            if len(listed) > 1 and all(isinstance(p, float) and p >= 0 for p in listed) and abs(sum(listed) - 1) < 1e-6:
                raise PPLValueError(
                    f"Categorical: {show(listed)} look like weights, not values. Give the values first, as in "
                    f"Categorical(range({len(listed)}), weights). If they are the values, use weights=[1, 1, ...]."
                )

    @classmethod
    def of(cls, values: Iterable[Any], weights: Iterable[float] | None = None) -> Categorical:
        """The same, for values that are surely values, even if they sum to 1."""
        self = cls.__new__(cls)
        self._read(values, weights)
        return self

    @classmethod
    def from_scores(cls, values: Sequence[Any], log_weights: Iterable[float]) -> Categorical:
        """The same from log weights, which keeps values too improbable for a float."""
        self = cls.__new__(cls)
        self._merge(values, log_weights)
        return self

    def _read(self, values: Any, weights: Any) -> None:
        if type(values) is not list and type(values) is not range:
            values, weights = _as_list(values, weights)
        if not values:
            raise PPLValueError("Categorical: there must be at least one value to choose from.")
        if weights is not None:
            weights = _listed("weights", weights)
            if len(weights) != len(values):
                raise PPLValueError(f"Categorical: there are {len(values)} values but {len(weights)} weights.")
            self._merge(values, [log(checks.positive(self, "a weight", w, or_zero=True)) for w in weights])
        elif type(values) is range or _are_plainly_distinct(values):
            self._values = values[:]
            self._scores = self._positions = self._cumulative = self._rarity = self._identities = self._key = None
        else:
            self._merge(values, [0.0] * len(values))

    def _merge(self, values: Sequence[Any], log_weights: Iterable[float]) -> None:
        positions: dict[Hashable, int] = {}
        kept: list[Any] = []
        scores: list[float] = []
        for value, score in zip(values, log_weights, strict=True):
            if score > -inf:
                position = positions.setdefault(value if type(value) in ATOMS else freeze(value), len(kept))
                if position < len(kept):
                    scores[position] = log_add(scores[position], score)
                else:
                    kept.append(_plain(value) if isinstance(value, (float, np.generic)) else value)
                    scores.append(score)
        if not kept:
            raise PPLValueError("Categorical: at least one weight must be above 0.")
        total = log_sum(scores)
        self._values, self._scores, self._positions = kept, [score - total for score in scores], positions
        self._cumulative = self._rarity = self._identities = self._key = None

    def position(self, value: Any) -> int | None:
        """Where the value stands in the support, if it does."""
        if type(self._values) is range and type(value) is int:
            return self._values.index(value) if value in self._values else None
        if type(value) not in ATOMS and type(self._values) is list:
            # A model may have changed the list that it chose, so the very same object counts first.
            if self._identities is None:
                self._identities = {id(own): position for position, own in enumerate(self._values)}
            if id(value) in self._identities:
                return self._identities[id(value)]
        if self._positions is None:
            self._positions = {own if type(own) in ATOMS else freeze(own): at for at, own in enumerate(self._values)}
        return self._positions.get(value if type(value) in ATOMS else freeze(value))

    def sample(self) -> Any:
        return snapshot(super().sample())

    def example(self) -> Any:
        return self._values[0]

    def scores(self) -> list[float]:
        """The log probability of each value in the support."""
        return self._scores or [-log(len(self._values))] * len(self._values)

    def draw(self, rng: np.random.Generator) -> Any:
        if self._scores is None:
            return self._values[int(rng.random() * len(self._values))]
        if self._cumulative is None:
            self._cumulative = list(accumulate(map(exp, self._scores)))
        return self._values[bisect_right(self._cumulative, rng.random() * self._cumulative[-1])]

    def rarest(self) -> float:
        return 1.0 if self._scores is None else self._by_rarity()[0]

    def _by_rarity(self) -> tuple[float, list[float], list[float]]:
        """The least probability, and running totals over the rare values and over the others."""
        if self._rarity is None:
            probabilities = list(map(exp, self.scores()))
            least, limit = min(probabilities), RARE / len(probabilities)
            rare = list(accumulate([p * (p < limit) for p in probabilities])) if least < limit else [0.0]
            self._rarity = least, rare, list(accumulate([p * (p >= limit) for p in probabilities]))
        return self._rarity

    def from_noise(self, z: Any) -> Any:
        """`positions_from_noise`, for one z at a time."""
        u = normal_cdf(z)
        if self._scores is None:
            return self._values[min(int(u * len(self._values)), len(self._values) - 1)]
        _, rare, common = self._by_rarity()
        totals, u = (rare, z * 2**20 % 1) if u < rare[-1] else (common, (u - rare[-1]) / (1 - rare[-1]))
        return self._values[bisect_right(totals, min(u, 1 - 1e-15) * totals[-1])]

    def score(self, x: Any) -> float:
        position = self.position(x)
        if position is None:
            return self._score_of_stranger(x)
        return -log(len(self._values)) if self._scores is None else self._scores[position]

    def _score_of_stranger(self, x: Any) -> float:
        if isinstance(x, (float, np.floating)):
            checks.number(self, "the value to score", x)
        elif isinstance(x, (list, tuple, np.ndarray)):
            if all(fields(value) is None for value in self._values) and all(self.position(v) is not None for v in x):
                raise PPLTypeError(
                    f"{show(self)} scores one value at a time, but got {show(x)}. "
                    "Use observe_all(distribution, values) to observe each of them."
                )
        elif isinstance(x, str) and hasattr(self._values[0], "pictured_by"):  # trees and programs, which print as text
            for value in self._values:
                if "".join(str(value).split()) == "".join(x.split()):
                    return self.score(value)
            raise PPLTypeError(
                f"None of the values is written {x!r}; they look like {show(self._values[0])}. Give the value itself, "
                "such as grammar.program(text), or an event, as in prob(where=lambda tree: ...)."
            )
        elif isinstance(x, Distribution) and not isinstance(self._values[0], Distribution):
            x._needs_a_draw()
        return -inf

    def support(self) -> list[Any]:
        return snapshot(list(self._values))

    def items(self) -> list[tuple[Any, float]]:
        """Every (value, probability) pair."""
        return list(zip(self._values, map(exp, self.scores()), strict=True))

    def mean(self) -> Any:
        return moment(self._values, np.exp(self.scores()), 1)

    def var(self) -> Any:
        return moment(self._values, np.exp(self.scores()), 2)

    def cdf(self, x: float) -> float:
        x = checks.number("cdf", "x", x)
        return min(1.0, fsum(p for value, p in self._sorted_numbers() if value <= x))

    def _quantile(self, q: float) -> Any:
        values, probabilities = zip(*self._sorted_numbers(), strict=True)
        cumulative = list(accumulate(probabilities))
        return values[-1] if q == 1 else values[bisect_left(cumulative, q * cumulative[-1] * (1 - 1e-12))]

    def _sorted_numbers(self) -> list[tuple[Any, float]]:
        require_numbers(self._values)
        return sorted(self.items())

    def ranked(self) -> Iterator[Outcome]:
        size = len(self._values)
        if self._scores is None:
            return ((value, -log(size), log(1 - done / size)) for done, value in enumerate(self._values))
        order = sorted(range(size), key=self._scores.__getitem__, reverse=True)
        scores = [self._scores[position] for position in order]
        rests = list(accumulate(reversed(scores), log_add))
        return zip([self._values[position] for position in order], scores, reversed(rests), strict=True)

    def carry(self, value: Any, source: Categorical) -> Any:
        # By position, as the values may be functions or objects that each run makes afresh.
        position = source.position(value)
        return self._values[position] if position is not None and position < len(self._values) else NOTHING

    def nudge(self, value: Any, scale: float, rng: np.random.Generator) -> Any:
        size = len(self._values)
        return self._values[((self.position(value) or 0) + 1 + int(rng.random() * (size - 1))) % size]

    def _identity(self) -> Hashable:
        if self._key is None:
            self._key = frozenset(zip(map(freeze, self._values), [round(s, 12) for s in self.scores()], strict=True))
        return self._key

    def __repr__(self) -> str:
        rows = [f"{value!r}: {p:.6g}" for value, p in self.items()[:20]]
        return "Categorical({" + ", ".join(rows) + (", ..." if len(self._values) > 20 else "") + "})"


_HASHED = ATOMS | {tuple}
NOTHING = object()  # in no distribution's support


def positions_from_uniform(probabilities: np.ndarray, u: np.ndarray) -> np.ndarray:
    """A position for each u from 0 to 1, by its own row of weights or by the only row."""
    if len(probabilities) == 1 and probabilities.size > 8 and probabilities.min() == probabilities.max():
        return (np.minimum(u, 1 - 1e-15) * probabilities.size).astype(np.intp)
    cumulative = probabilities.cumsum(axis=1)
    u = np.minimum(u, 1 - 1e-15) * cumulative[:, -1]
    return cumulative[0].searchsorted(u, "right") if len(cumulative) == 1 else (cumulative <= u[:, None]).sum(axis=1)


def positions_from_noise(probabilities: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The rare values share the far lower tail of z, where scouts look. Its low digits pick among them."""
    rare = np.where(probabilities < RARE / probabilities.shape[1], probabilities, 0.0)
    share, u = rare.sum(axis=1), normal_cdf(z)
    positions = positions_from_uniform(probabilities - rare, np.maximum(u - share, 0) / (1 - share))
    return np.where(u < share, positions_from_uniform(rare, z * 2**20 % 1), positions) if share.any() else positions


def _listed(name: str, items: Any) -> list[Any]:
    if not isinstance(items, Iterable):
        raise PPLTypeError(f"Categorical: {name} must be a list, as in choice(['a', 'b'], [1, 3]), not {show(items)}.")
    return list(items)


def _as_list(values: Any, weights: Any) -> tuple[list[Any], Any]:
    if isinstance(values, Mapping):
        if weights is not None:
            raise PPLTypeError("Categorical: a dict already holds the weights; leave out `weights`, or give a list.")
        return list(values), values.values()
    if isinstance(values, (set, frozenset)):
        if weights is not None:
            raise PPLTypeError("Categorical: a set has no order to match the weights to; use a list or a dict.")
        return sorted(values, key=repr), None  # a set's own order differs between processes
    return _listed("values", values), weights


def _are_plainly_distinct(values: list[Any]) -> bool:
    kinds = set(map(type, values))
    try:
        distinct = kinds <= _HASHED and len(set(values)) == len(values)
    except TypeError:  # a tuple holds a list
        return False
    return distinct and (float not in kinds or all(v == v for v in values))


def _plain(value: Any) -> Any:
    if value != value:
        raise PPLValueError("One of the values is NaN, which equals nothing. Look for missing data, or for 0 * inf.")
    return value.item() if isinstance(value, np.generic) else value


def softmax(utilities: Mapping[Any, float], alpha: float = 1) -> Categorical:
    """The choice of an agent that prefers high utility: P(option) is proportional to exp(alpha * utility).

    An option of utility -inf is never chosen, even at alpha 0. At alpha inf, only the best are.

    >>> round(softmax({"walk": 1, "bus": 0}).prob("walk"), 3)
    0.731
    """
    if not isinstance(utilities, Mapping):
        raise PPLTypeError(f"softmax needs a dict of options and their utilities, not {show(utilities)}.")
    alpha = checks.number("softmax", "alpha", alpha)
    possible = {
        option: checks.finite("softmax", f"the utility of {option!r}", utility)
        for option, utility in utilities.items()
        if utility != -inf
    }
    if not possible:
        raise ImpossibleEvidence("softmax: no option is possible. At least one needs a utility above -inf.")
    best = max(possible.values()) if alpha >= 0 else min(possible.values())
    return Categorical.from_scores(
        snapshot(list(possible)), [0.0 if u == best else alpha * (u - best) for u in possible.values()]
    )
