"""What an answer is worth if its model draws from, or scores under, a posterior that was itself sampled."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping
from math import exp, inf
from typing import Any

import numpy as np

from ..distributions.formulas import log_add
from ..estimates import worth


class Reuse:
    def __init__(self) -> None:
        self.drawn: dict[int, dict[int, float]] = {}  # for each table, the log weight behind each of its samples
        self.scored: list[tuple[float, Mapping[Any, float]]] = []  # each run's log weight, and its `Run.scored`

    def note_draws(self, table: Any, positions: list[int], log_weights: list[float]) -> None:
        totals = self.drawn.setdefault(id(table), {})
        for position, log_weight in zip(positions, log_weights, strict=True):
            totals[position] = log_add(totals.get(position, -inf), log_weight)

    def worth_of_draws(self) -> float:
        """Evidence can favour a few of the samples, which are then all that the answer is worth."""
        tallies = [np.array(list(totals.values())) for totals in self.drawn.values()]
        return min((worth(np.exp(tally - tally.max())) for tally in tallies), default=inf)

    def worth_of_scores(self) -> float:
        """One over the variance of a run's log weight, less the part that all runs share, which cancels."""
        if not any(uses for _, uses in self.scored):
            return inf
        log_weights = np.array([log_weight for log_weight, _ in self.scored])
        weights = np.exp(log_weights - log_weights.max())
        usual: dict[Hashable, float] = {}
        variance = 0.0
        for share, (_, uses) in zip((weights / weights.sum()).tolist(), self.scored, strict=True):
            variance += share * _variance(uses)
            for key, count in uses.items():
                usual[key] = usual.get(key, 0.0) + share * count
        return 1 / min(max(variance - _variance(usual), 1e-12), 1)


def _variance(uses: Mapping[Any, float]) -> float:
    """Of a sum of log probabilities that were counted from samples. Each one's error counts again with each use."""
    totals = Counter[Any]()
    for (source, _, _), count in uses.items():
        totals[source] += count  # type: ignore[assignment]
    apart = sum(count**2 * exp(min(-score, 50)) / ess for ((_, ess), _, score), count in uses.items())
    return apart - sum(count**2 / ess for (_, ess), count in totals.items())
