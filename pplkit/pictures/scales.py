"""What an axis measures, and when it may stay as it was in the previous picture."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

LEAST_FILL = 0.2  # a steady axis zooms in once the data cover less of it than this
HEADROOM = 0.3  # an axis that has to move takes this much extra, so that it moves seldom
FEW_INTEGERS = 25  # a steady axis with no more than these neither zooms in nor takes headroom


@dataclass(frozen=True)
class Span:
    """A numeric axis. It never grows past `floor` or `ceiling`."""

    label: str
    low: float
    high: float
    whole: bool = False
    floor: float = -math.inf
    ceiling: float = math.inf
    core: tuple[float, float] | None = field(default=None, compare=False)  # what must show, if the rest is padding

    def place(self, values: Any) -> np.ndarray:
        return np.asarray(values, dtype=float)

    def steady(self, previous: Scale) -> Span:
        if not isinstance(previous, Span) or (previous.label, previous.whole) != (self.label, self.whole):
            return self
        if self.floor == self.low and self.ceiling == self.high:
            return self
        width = self.high - self.low
        low, high = self.core or (self.low, self.high)
        low, high = min(low, previous.low), max(high, previous.high)
        if self.whole and self.core and high - low <= FEW_INTEGERS:
            return previous if (low, high) == (previous.low, previous.high) else replace(self, low=low, high=high)
        if width < LEAST_FILL * (high - low):
            low, high = self.low, self.high
        elif (low, high) == (previous.low, previous.high):
            return previous
        extra = HEADROOM * width
        if low != previous.low:
            low = max(low - extra, min(self.floor, low))
        if high != previous.high:
            high = min(high + extra, max(self.ceiling, high))
        return replace(self, low=low, high=high)


@dataclass(frozen=True)
class Names:
    """An axis with one slot for each name. A `ranked` one is reordered whenever its data are."""

    label: str
    names: tuple[str, ...]
    ranked: bool = False

    def place(self, names: Sequence[str]) -> np.ndarray:
        slots = {name: slot for slot, name in enumerate(self.names)}
        return np.array([slots[name] for name in names], dtype=int)

    def steady(self, previous: Scale) -> Names:
        if self.ranked or not isinstance(previous, Names) or previous.ranked or previous.label != self.label:
            return self
        # A value whose probability has dropped to zero keeps its slot.
        fits = set(self.names) <= set(previous.names) and len(self.names) >= LEAST_FILL * len(previous.names)
        return previous if fits else self


@dataclass(frozen=True)
class Blank:
    """No axis: marks are placed in inches, from the top left corner."""

    inches: float
    label: str = ""

    def place(self, values: Any) -> np.ndarray:
        return np.asarray(values, dtype=float)

    def steady(self, previous: Scale) -> Blank:
        return previous if isinstance(previous, Blank) and 0 <= previous.inches - self.inches < 1 else self


Scale = Span | Names | Blank


def all_whole(numbers: np.ndarray) -> bool:
    return bool((numbers == numbers.round()).all())


def height_span(label: str, tallest: float, most: float = math.inf) -> Span:
    """An axis from zero, with room for a number above the tallest mark."""
    return Span(label, 0, 1.12 * (tallest or 1), floor=0, ceiling=1.12 * most)


def span_around(label: str, values: Any, whole: bool = False) -> Span:
    """An axis that holds all the finite values, with a little air at each end."""
    values = np.asarray(values, dtype=float)
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 1.0)
    air = 0.04 * (high - low) or 0.5 * abs(high) or 1.0
    return Span(label, low - air, high + air, whole)
