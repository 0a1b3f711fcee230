"""A weighted blend of distributions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from heapq import heappop, heappush
from math import exp, fsum, inf
from typing import Any

from ..errors import PPLTypeError, PPLValueError
from ..values import freeze
from .base import Compound, Distribution, Outcome, Step
from .categorical import Categorical
from .foreign import as_distribution
from .formulas import log_sum


class Mixture(Compound):
    """Pick one of `dists` in proportion to `weights`, then draw from it.

    >>> Mixture([Normal(0, 1), Normal(8, 1)], [3, 1]).mean()
    2.0
    """

    __slots__ = ("_dists", "_pick")
    parameters = ("dists", "weights")

    def __init__(self, dists: Iterable[Any], weights: Iterable[float]) -> None:
        if not isinstance(dists, Iterable):
            raise PPLTypeError("Mixture needs a list of distributions, then a list of their weights.")
        self._dists = tuple(as_distribution(dist, "Mixture") for dist in dists)
        try:
            self._pick = Categorical.of(range(len(self._dists)), weights)
        except (PPLValueError, PPLTypeError) as error:
            raise type(error)(str(error).replace("Categorical", "Mixture").replace("values", "dists")) from None

    @property
    def _weights(self) -> tuple[float, ...]:
        return tuple(self._pick.prob(index) for index in range(len(self._dists)))

    @property
    def continuous(self) -> bool:
        return any(dist.continuous for dist, _ in self._parts())

    def _parts(self) -> list[tuple[Distribution, float]]:
        """Each component that can be picked, with its log probability."""
        return list(zip(map(self._dists.__getitem__, self._pick._values), self._pick.scores(), strict=True))

    def compose(self, draw: Step, in_case: Step, array: Step) -> Any:
        return in_case(draw(self._pick), lambda index: draw(self._dists[index]))

    def score(self, x: Any) -> float:
        if len({dist.continuous for dist, _ in self._parts()}) > 1:
            raise PPLTypeError(
                "This Mixture blends probabilities with densities, which cannot be added, so it can be sampled but "
                "not scored. Make every component continuous: a narrow Normal can stand for a single value."
            )
        return log_sum([share + dist.score(x) for dist, share in self._parts()])

    def support(self) -> Any:
        if self.continuous:
            return self.quantile(0), self.quantile(1)
        values = (value for value, _, _ in self.ranked())
        return values if self.is_endless() else list(values)

    def is_endless(self) -> bool:
        return any(dist.is_endless() for dist, _ in self._parts())

    def ranked(self) -> Iterator[Outcome]:
        """Read the components in turn, and give out a value once no unread one can be likelier."""
        streams = [(dist.ranked(), share) for dist, share in self._parts()]
        seen: set[Any] = set()
        waiting: list[tuple[float, int, Any]] = []
        while True:
            heads = [(outcome, share) for stream, share in streams if (outcome := next(stream, None))]
            for (value, _, _), _ in heads:
                if freeze(value) not in seen:
                    seen.add(freeze(value))
                    heappush(waiting, (-self.score(value), len(seen), value))
            best_unread = log_sum([share + score for (_, score, _), share in heads])
            all_unread = log_sum([share + rest for (_, _, rest), share in heads])
            while waiting and -waiting[0][0] >= best_unread:
                rest = log_sum([all_unread, *(-cost for cost, _, _ in waiting)])
                cost, _, value = heappop(waiting)
                yield value, -cost, min(rest, 0.0)
            if not heads:
                return

    def mean(self) -> Any:
        return sum(exp(share) * dist.mean() for dist, share in self._parts())

    def var(self) -> Any:
        mean = self.mean()
        return sum(exp(share) * (dist.var() + (dist.mean() - mean) ** 2) for dist, share in self._parts())

    def cdf(self, x: float) -> float:
        return min(1.0, fsum(exp(share) * dist.cdf(x) for dist, share in self._parts()))

    def entropy(self) -> float:
        if not self.continuous:
            return super().entropy()
        from scipy.integrate import quad

        def surprise_under(dist: Distribution) -> float:
            return quad(lambda q: -self.score(dist.quantile(q)), 0, 1, limit=200)[0]

        return fsum(exp(share) * surprise_under(dist) for dist, share in self._parts())

    def _quantile(self, q: float) -> Any:
        ends = [dist.quantile(q) for dist, _ in self._parts()]
        low, high = min(ends), max(ends)
        if q == 1:
            return high
        if q == 0 or self.cdf(low) >= q:
            return low
        while low < (middle := (low + high) / 2) < high < inf:
            low, high = (middle, high) if self.cdf(middle) < q * (1 - 1e-15) else (low, middle)
        return int(high) if all(isinstance(end, int) for end in ends) and high % 1 == 0 else high
