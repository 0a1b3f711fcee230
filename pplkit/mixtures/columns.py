"""Rows whose columns are independent within a cluster, each with a process of its own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from math import fsum, prod
from typing import Any

import numpy as np

from ..distributions import Categorical, Distribution, checks
from ..distributions.base import Outcome
from ..distributions.process_base import Process
from ..errors import PPLValueError
from ..values import show

Where = int | tuple[int, ...]  # one column, for a process over single values; or several, for one over points

MOST_LISTED = 100_000


def pick(row: Any, where: Where) -> Any:
    return row[where] if isinstance(where, int) else [row[column] for column in where]


def width_of(places: Sequence[Where]) -> int:
    return sum(1 if isinstance(where, int) else len(where) for where in places)


class Columns(Process):
    def __init__(self, places: Sequence[Where], parts: Sequence[Process]) -> None:
        self.places, self.parts = tuple(places), tuple(parts)

    def predictive(self) -> Row:
        return Row(self.places, self.parts)

    def after(self, x: Any) -> Columns:
        return self.absorb_all([x])

    def absorb_all(self, xs: Any) -> Columns:
        rows = list(checks.several("absorb_all", xs))
        pairs = zip(self.places, self.parts, strict=True)
        return Columns(self.places, [part.absorb_all([pick(row, where) for row in rows]) for where, part in pairs])

    @property
    def log_evidence(self) -> float:
        return fsum(part.log_evidence for part in self.parts)


class Row(Distribution):
    """A tuple whose parts are drawn independently."""

    parameters = ("places", "parts")

    def __init__(self, places: Sequence[Where], parts: Sequence[Distribution]) -> None:
        self._places, self._parts = tuple(places), tuple(parts)
        self._width = width_of(places)

    def _assemble(self, values: Sequence[Any]) -> tuple[Any, ...]:
        cells = {}
        for where, value in zip(self._places, values, strict=True):
            cells.update({where: value} if isinstance(where, int) else dict(zip(where, value.tolist(), strict=True)))
        return tuple(cells[column] for column in range(self._width))

    @property
    def continuous(self) -> bool:
        return any(part.continuous for part in self._parts)

    def sample(self) -> Any:
        return self._assemble([part.sample() for part in self._parts])

    def draw(self, rng: np.random.Generator) -> Any:
        return self._assemble([part.draw(rng) for part in self._parts])

    def score(self, x: Any) -> float:
        if not hasattr(x, "__len__") or len(x) != self._width:
            raise PPLValueError(f"The data have {self._width} columns, so a value to score must too, not {show(x)}.")
        return sum(part.score(pick(list(x), where)) for where, part in zip(self._places, self._parts, strict=True))

    def support(self) -> list[Any]:
        if self.continuous or self.is_endless() or prod(len(part.support()) for part in self._parts) > MOST_LISTED:
            raise PPLValueError("There are too many possible rows to list. Score or sample them instead.")
        return [self._assemble(values) for values in product(*(part.support() for part in self._parts))]

    def is_endless(self) -> bool:
        return any(part.is_endless() for part in self._parts)

    def ranked(self) -> Iterator[Outcome]:
        rows = self.support()
        return Categorical.from_scores(rows, map(self.score, rows)).ranked()

    def mean(self) -> np.ndarray:
        return np.array(self._assemble([part.mean() for part in self._parts]))

    def var(self) -> np.ndarray:
        return np.array(self._assemble([part.var() for part in self._parts]))


class Constant(Process):
    """A column that never varies. It gives every cluster the same factor, so it cannot sway the partition."""

    def __init__(self, value: float) -> None:
        self.value = value

    def predictive(self) -> Distribution:
        return Categorical([self.value], [1])

    def after(self, x: Any) -> Constant:
        return Constant(self.value)

    def absorb_all(self, xs: Any) -> Constant:
        return self
