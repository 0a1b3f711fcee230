"""Many finite distributions over the same values, as one matrix."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from ..distributions import Categorical
from .worlds import EXACT_INTS, Decline, identity


class Tables(Sequence[Any]):
    """The table of a column of distributions. The real one for a row is built only if something asks for it."""

    def __init__(self, values: list[Any], scores: np.ndarray, build: Callable[..., Any] | None = None) -> None:
        self.values, self.scores = values, scores  # a row of log probabilities for each distribution
        self._build = build or (lambda values, scores, row: Categorical.from_scores(values, scores))
        self._built: dict[int, Any] = {}

    @classmethod
    def of(cls, dists: Sequence[Categorical]) -> Tables:
        if len(dists) == 1:
            return cls(list(dists[0]._values), np.array([dists[0].scores()]))
        places: dict[Hashable, tuple[int, Any]] = {}
        rows = [[places.setdefault(identity(v), (len(places), v))[0] for v in dist._values] for dist in dists]
        if len(dists) * len(places) > 5_000_000:
            raise Decline("there are too many different distributions")
        scores = np.full((len(dists), len(places)), -inf)
        for row, (positions, dist) in enumerate(zip(rows, dists, strict=True)):
            scores[row, positions] = dist.scores()
        return cls([value for _, value in places.values()], scores)

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, row: Any) -> Any:
        if row not in self._built:
            self._built[row] = self._build(self.values, self.scores[row].tolist(), row)
        return self._built[row]

    @cached_property
    def probabilities(self) -> np.ndarray:
        return np.exp(self.scores)

    @cached_property
    def numeric(self) -> bool:
        return all(type(value) in (bool, int, float) and abs(value) < EXACT_INTS for value in self.values)

    @cached_property
    def rarest(self) -> float:
        return float(self.probabilities.min(where=self.scores > -inf, initial=1.0))

    @cached_property
    def _every_value(self) -> Categorical:
        return Categorical.of(self.values)

    def position(self, value: Any) -> int:
        """Where a value stands, or -1."""
        found = self._every_value.position(value)
        if found is not None:
            return found
        if self._build(self.values, [0.0] * len(self.values), 0).score(value) > -inf:  # this raises for a mistake
            raise Decline("a list is scored in place of a tuple")
        return -1


def normalised(log_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row as log probabilities, and the log of what it summed to."""
    if len(log_weights) > 10 * log_weights.shape[1]:  # NumPy is slow along short rows
        log_weights = np.asfortranarray(log_weights)
    top = log_weights.max(axis=1, keepdims=True)
    if not np.isfinite(top).all():
        raise ValueError("a distribution has no possible value")
    totals = top + np.log(np.exp(log_weights - top).sum(axis=1, keepdims=True))
    return log_weights - totals, totals[:, 0]
