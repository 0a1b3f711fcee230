"""Holding a run's first few flips and tables at given outcomes, so that each hypothesis can be sampled by itself."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from math import inf, log
from typing import Any

from .distributions import Bernoulli, Categorical
from .errors import user_place
from .runtime import Run

_NOTED = 7  # tables whose place in the source is noted

Pin = tuple[int, float]  # the position of an outcome, and how many outcomes there are


class Pins:
    """As if each outcome had been picked in advance with equal chances. A run that uses one corrects its weight."""

    def __init__(self, outcomes: Sequence[Pin]) -> None:
        self.outcomes = tuple(outcomes)
        self.log_prior = -sum(log(size) for _, size in outcomes)
        self.following = 0.0  # the most outcomes that the next table had; inf if it cannot be pinned
        self.sites: list[set[Hashable]] = [set() for _ in range(_NOTED)]  # the calls that made the first tables
        self.fit = True  # until some run meets another table than was expected

    def position(self, index: int, size: float, site: Hashable) -> int | None:
        """The outcome for a run's table of this number, or None if it is free."""
        if index < _NOTED:
            self.sites[index].add(site)
        if index == len(self.outcomes):
            self.following = max(self.following, size)
        if index >= len(self.outcomes):
            return None
        position, expected = self.outcomes[index]
        self.fit &= size == expected
        return position if size == expected else None

    def leading(self) -> int:
        """How many tables come before the first that is one turn of a loop, and so no hypothesis."""
        looping = self.sites[-2] | self.sites[-1]  # a short loop, as in repeat(2, flip), may still list hypotheses
        for index, sites in enumerate(self.sites[:-2]):
            if sites & looping:  # a first table may share a helper with the loop
                return max(index, int(len(set().union(*self.sites[:3])) > 1))
        return _NOTED - 2

    def applied(self, run: Run, dist: Any) -> Any:
        """For the plain engine: a distribution of the same kind that can only give the pinned outcome."""
        if type(dist) not in (Bernoulli, Categorical):
            return dist
        values = (False, True) if type(dist) is Bernoulli else dist._values
        position = self.position(run.tables, len(values), user_place()[1:] if run.tables < _NOTED else None)
        run.tables += 1
        if position is None:
            return dist
        run.log_weight += dist.score(values[position]) + log(len(values))
        if run.log_weight == -inf:
            run.abandon()
        return Bernoulli(position) if type(dist) is Bernoulli else Categorical.of([values[position]])
