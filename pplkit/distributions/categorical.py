"""A distribution given as a table of values and weights."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from math import exp, fsum, inf, ulp
from typing import Any

import numpy as np
from numpy import ndarray

from ..errors import ImpossibleEvidence, PPLTypeError, PPLValueError
from ..values import ATOMS, fields, freeze, show, snapshot
from . import checks
from .base import Distribution, Outcome
from .formulas import anywhere, clip, exps, highest, locate, log, log_add, normal_cdf, normalised, where
from .moments import moment, require_numbers

RARE = 0.01  # of an equal share
_BELOW_ONE = 1 - 1e-15


class Categorical(Distribution):
    """One of `values`, in proportion to `weights`. Equal values merge, and those of weight 0 are left out.

    >>> die = Categorical({"green": 1, "blue": 3})
    >>> die.support(), round(die.prob("blue"), 2)
    (['green', 'blue'], 0.75)
    """

    __slots__ = ("_cumulative", "_identities", "_key", "_positions", "_rarity", "_scores", "_values")
    _values: Sequence[Any]
    _scores: Any  # log probabilities; None when all are equal; a matrix if they differ between worlds
    _positions: dict[Hashable, int] | None  # this and the rest are worked out on first use
    _cumulative: list[Any] | None
    _identities: dict[int, int] | None
    _rarity: tuple[float, list[Any], list[Any]] | None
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

    @classmethod
    def ready(cls, values: Sequence[Any], scores: Any) -> Categorical:
        """The same, from distinct values and log probabilities that need no more work."""
        self = cls.__new__(cls)
        self._values, self._scores = values, scores
        self._positions = self._cumulative = self._rarity = self._identities = self._key = None
        return self

    def _read(self, values: Any, weights: Any) -> None:
        if type(values) is not list and type(values) is not range:
            values, weights = as_list(values, weights)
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
            if type(score) is ndarray or score > -inf:
                position = positions.setdefault(value if type(value) in ATOMS else freeze(value), len(kept))
                if position < len(kept):
                    scores[position] = log_add(scores[position], score)
                else:
                    kept.append(_plain(value) if isinstance(value, (float, np.generic)) else value)
                    scores.append(score)
        self._values, self._positions, (self._scores, total) = kept, positions, normalised(scores)
        if anywhere(total == -inf):
            raise PPLValueError("Categorical: at least one weight must be above 0.")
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

    def scores(self) -> Any:
        """The log probability of each value in the support."""
        return [-log(len(self._values))] * len(self._values) if self._scores is None else self._scores

    def draw(self, rng: np.random.Generator) -> Any:
        return self._values[self.position_at(rng.random())]

    def position_at(self, u: Any, which: Any = ...) -> Any:
        """The position that a uniform draw stands for, or one for each of an array of draws. See `locate`."""
        if self._scores is None:
            place = u * len(self._values)
            return int(place) if type(u) is float else place.astype(np.intp)
        if self._cumulative is None:
            self._cumulative = list(accumulate(exps(self._scores)))
        return locate(self._cumulative, u, which)

    def rarest(self) -> float:
        return 1.0 if self._scores is None else self._by_rarity()[0]

    def _by_rarity(self) -> tuple[float, list[Any], list[Any]]:
        """The least probability, and running totals over the rare values and over the others."""
        if self._rarity is None:
            scores, probabilities, limit = self._scores, exps(self._scores), RARE / len(self._values)
            least = exp(min(scores) if type(scores) is list else scores.min(where=scores > -inf, initial=0.0))
            rare = list(accumulate([p * (p < limit) for p in probabilities])) if least < limit else [0.0]
            self._rarity = least, rare, list(accumulate([p * (p >= limit) for p in probabilities]))
        return self._rarity

    def from_noise(self, z: Any) -> Any:
        return self._values[self.position_from_noise(z)]

    def position_from_noise(self, z: Any, which: Any = ...) -> Any:
        """The rare values share the far lower tail of z, where scouts look. Its low digits pick among them."""
        u = normal_cdf(z)
        if self._scores is None:
            return self.position_at(clip(u, 0, _BELOW_ONE))
        _, rare, common = self._by_rarity()
        share = rare[-1][which] if type(rare[-1]) is ndarray else rare[-1]
        position = locate(common, clip((u - share) / (1 - share), 0, _BELOW_ONE), which)
        return where(u < share, locate(rare, z * 2**20 % 1, which), position) if anywhere(u < share) else position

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


def _listed(name: str, items: Any) -> list[Any]:
    if type(items) is not list and not isinstance(items, Iterable):
        raise PPLTypeError(f"Categorical: {name} must be a list, as in choice(['a', 'b'], [1, 3]), not {show(items)}.")
    return list(items)


def as_list(values: Any, weights: Any) -> tuple[list[Any], Any]:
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
    if type(utilities) is not dict and not isinstance(utilities, Mapping):
        raise PPLTypeError(f"softmax needs a dict of options and their utilities, not {show(utilities)}.")
    alpha = alpha if type(alpha) is float and alpha == alpha else checks.number("softmax", "alpha", alpha)
    sign, gains = where(alpha < 0, -1.0, 1.0), []
    for option, utility in utilities.items():
        if type(utility) is not float or not utility < inf:
            utility = checks.utility("softmax", f"the utility of {option!r}", utility)
        gains.append(where(utility > -inf, sign * utility, -inf))
    if anywhere((best := highest(gains)) == -inf):
        raise ImpossibleEvidence("softmax: no option is possible. At least one needs a utility above -inf.")
    rate = clip(abs(alpha), ulp(0.0), inf)  # above 0, so that -inf stays so
    scores = [where(gain == best, 0.0, rate * (gain - best)) for gain in gains]
    return Categorical.from_scores(snapshot(list(utilities)), scores)
