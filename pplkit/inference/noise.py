"""Runs as points in a space of standard normal noise, with a coordinate for each choice.

There every prior looks alike and has no bounds, and a run that lacks a choice simply ignores its coordinate.
The noise can also be drawn with detours into the tails, so that rare branches are visited on purpose.
"""

from __future__ import annotations

from collections.abc import Hashable
from math import log, prod
from typing import Any, NamedTuple

import numpy as np

from ..distributions.formulas import normal_cdf, special

_DETOURS = 1.2  # among the continuous choices of an average run
_DEEPEST_TAIL = 1e-10  # for a choice that does not say how rare its outcomes are
FREAKISH = 4.2  # standard deviations
HOPELESS = 1e100  # log weights below minus this count as equal, lest their squares overflow
_MOST_COLUMNS = 2000
BOLD_RATE, BOLD_CHOICES = 0.95, 12  # for runs that try several rare outcomes together
COMMON = 0.2  # a table with no outcome rarer than this needs no detours


class Detour(NamedTuple):
    """How often a coordinate is drawn with its tail probability spread evenly on a log scale, and down to what.

    Beyond that it follows the prior. A cliff there would stop a sampler that needs to go farther.
    """

    rate: float
    least: float = 1.0
    side: int = 0  # the tail: -1 lower, 1 upper, 0 either

    def draw(self, rates: Any, size: int, rng: np.random.Generator) -> np.ndarray:
        z = rng.standard_normal(size)
        if self.rate:
            rows = (rng.random(size) < rates).nonzero()[0]
            depths = rng.random(len(rows)) * (1 - log(self.least)) + 1e-12
            tails = np.where(depths < -log(self.least), np.exp(-depths), self.least * (1 - log(self.least) - depths))
            z[rows] = (
                -special().ndtri(tails) * self.side if self.side else special().ndtri(tails / 2) * np.sign(z[rows])
            )
        return z

    def log_ratio(self, rate: float, z: np.ndarray) -> Any:
        """How many times likelier z is with detours at this rate than without."""
        if not self.rate:
            return np.zeros(len(z))
        tails = normal_cdf(-self.side * z) if self.side else 2 * normal_cdf(-abs(z))
        return np.log(1 - rate + rate / (np.maximum(tails, self.least) * (1 - log(self.least))))


class Coordinates:
    """A matrix of noise with a row for each run. It gains a column whenever a run makes a new choice."""

    def __init__(self, rng: np.random.Generator, size: int, choices: float | None, *, bold: bool = False) -> None:
        """`choices` is the usual number in a run, over which to spread the detours; None for no detours."""
        self.rng, self.choices, self.bold = rng, choices, bold
        self.columns: list[np.ndarray] = []
        self.detours: list[Detour] = []
        self.continuous: list[bool] = []
        self.is_table: list[bool] = []
        self.places: dict[tuple[Hashable, tuple[int, ...]], int] = {}
        self.tables, self.rarest = 0, 1.0  # choices among listed outcomes, and the least probability of any
        self.use(np.empty((size, 0)))

    def use(self, matrix: np.ndarray) -> None:
        """Take these rows, with fresh noise in any columns that they lack."""
        self.size, self.columns = len(matrix), list(np.ascontiguousarray(matrix.T))
        self.columns += [self._draw(detour) for detour in self.detours[len(self.columns) :]]
        self._reads: list[tuple[int, Any]] = []

    def matrix(self) -> np.ndarray:
        return np.array(self.columns).T.reshape(self.size, len(self.columns))

    def of_rows(self, rows: np.ndarray, kind: type[Coordinates] | None = None) -> Coordinates:
        """A copy of some rows, which leaves these and their generator as they are."""
        twin = (kind or Coordinates)(np.random.default_rng(0), 0, None)
        twin.is_table = list(self.is_table)
        twin.places, twin.detours, twin.continuous = dict(self.places), list(self.detours), list(self.continuous)
        twin.use(self.matrix()[rows])
        return twin

    def forget_unread(self, rows: np.ndarray) -> None:
        """Drop the coordinates that none of these runs read. One that is met later is drawn afresh."""
        wanted = np.isin(np.arange(self.size), rows)
        kept = sorted({column for column, readers in self._reads if wanted[readers].any()})
        numbers = {old: new for new, old in enumerate(kept)}
        self.places = {place: numbers[start] for place, start in self.places.items() if start in numbers}
        self.detours, self.continuous = [self.detours[old] for old in kept], [self.continuous[old] for old in kept]
        self.is_table = [self.is_table[old] for old in kept]
        self.use(self.matrix()[:, kept])

    def continuous_addresses(self) -> list[Hashable]:
        """As (address, entry)."""
        places = [place for place, column in self.places.items() if self.continuous[column]]
        return list(dict.fromkeys((address, entry) for address, shape in places for entry in range(prod(shape))))

    def discrete_per_run(self) -> float:
        return sum(np.size(rows) for column, rows in self._reads if not self.continuous[column]) / self.size

    def take(self, address: Hashable, rows: Any, shape: Any, rarest: Any, continuous: bool, dist: Any = None) -> Any:
        start = self.places.get((address, shape))
        if start is None and len(self.columns) >= _MOST_COLUMNS:  # the rest of a very long run is left to chance
            return self.rng.standard_normal(np.shape(rows) + shape if shape or type(rows) is not int else None)
        if start is None:
            start = self.places[address, shape] = len(self.columns)
            for _ in range(prod(shape)):
                self.continuous.append(continuous)
                self.is_table.append(rarest is not None)
                self.detours.append(self._detour(rarest))
                self.columns.append(self._draw(self.detours[-1]))
        if shape:
            self._reads += [(column, rows) for column in range(start, start + shape[0])]
            return np.array([column[rows] for column in self.columns[start : start + shape[0]]]).T
        self._reads.append((start, rows))
        return self.columns[start].item(rows) if type(rows) is int else self.columns[start][rows]

    def excuses(self, rows: Any) -> bool:
        # A model need not cope with values that it would never draw, as in flip(normal(0.5, 0.05)).
        farthest = np.zeros(self.size)
        for column, readers in reversed(self._reads):
            if type(rows) is int and readers != rows:
                break
            farthest[readers] = np.maximum(farthest[readers], abs(self.columns[column][readers]))
        return bool(np.all(farthest[rows] > FREAKISH))

    def log_ratios(self, matrix: np.ndarray) -> np.ndarray:
        """How many times likelier each whole row is with detours than without."""
        pairs = zip(self.detours, matrix.T, strict=True)
        return sum((detour.log_ratio(detour.rate, z) for detour, z in pairs if detour.rate), np.zeros(len(matrix)))

    def _detour(self, rarest: float | None) -> Detour:
        # Detours get rarer as choices are added, so that they cannot keep a recursion going for ever.
        if rarest is not None:
            self.tables += 1
            self.rarest = min(self.rarest, abs(rarest))
        if self.choices is None or abs(rarest or 0) > COMMON:
            return Detour(0.0)
        if rarest is None:
            return Detour(min(0.4, _DETOURS / max(self.choices, len(self.columns), 1)), _DEEPEST_TAIL)
        rare = sum(1 for detour in self.detours if detour.side)
        rate = max(0.5 / (rare + 1) ** 1.5, 0.5 / max(self.choices, len(self.columns) + 1))
        rate = BOLD_RATE if self.bold and rare < BOLD_CHOICES else rate
        return Detour(rate, max(abs(rarest), 1e-290) / 2, 1 if rarest < 0 else -1)

    def _draw(self, detour: Detour) -> np.ndarray:
        return detour.draw(detour.rate, self.size, self.rng)


class Scouts(Coordinates):
    """Noise for runs that look for rare branches. Every other one also tries several rare outcomes together."""

    def _bold_rate(self, column: int) -> float:
        detour = self.detours[column]
        bold = detour.side and sum(1 for earlier in self.detours[: min(column, 200)] if earlier.side) < BOLD_CHOICES
        return BOLD_RATE if bold and column < 200 else detour.rate

    def _draw(self, detour: Detour) -> np.ndarray:
        rates = np.where(self._is_bold, self._bold_rate(len(self.columns)), detour.rate)
        return detour.draw(rates, self.size, self.rng)

    def use(self, matrix: np.ndarray) -> None:
        self._is_bold = self.rng.random(len(matrix)) < 0.5
        super().use(matrix)

    def tilts(self) -> np.ndarray:
        """The log weight that corrects each run for its detours. Only the coordinates that it read count."""
        read = np.zeros((len(self.columns), self.size), bool)
        for column, rows in self._reads:
            read[column, rows] = True
        usual, bold = np.zeros((2, self.size))
        for column, (detour, z) in enumerate(zip(self.detours, self.columns, strict=True)):
            if detour.rate:
                usual += read[column] * detour.log_ratio(detour.rate, z)
                bold += read[column] * detour.log_ratio(self._bold_rate(column), z)
        return log(2) - np.logaddexp(usual, bold)
