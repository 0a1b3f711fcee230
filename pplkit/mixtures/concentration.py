"""The CRP's alpha, integrated out.

A partition of n points into k clusters has the prior V(k) times the product of (size - 1)!, where V(k) is the mean of
alpha^k / (alpha (alpha + 1) ... (alpha + n - 1)). So the data inform alpha only through k, and a fixed alpha and an
unknown one differ only in the table of V.
"""

from __future__ import annotations

from itertools import islice
from math import inf, log
from typing import Any

import numpy as np

from ..account import Account
from ..distributions import Categorical, Distribution, as_distribution, checks, is_distribution
from ..errors import PPLValueError
from ..posterior import Posterior
from ..values import all_numbers, show

_LOG_ODDS = np.linspace(-36, 36, 1801)  # of the quantiles that stand for a continuous prior
_MOST_VALUES = 20_000  # of a discrete prior
_TINY, _HUGE = 1e-300, 1e300


def log_sum_exp(logs: np.ndarray, axis: int = -1) -> np.ndarray:
    peak = np.maximum(logs.max(axis=axis, keepdims=True), -_HUGE)
    with np.errstate(divide="ignore"):
        return np.log(np.exp(logs - peak).sum(axis=axis)) + peak.squeeze(axis)


class Concentration:
    def __init__(self, alpha: Any, points: int) -> None:
        self.points = points
        if is_distribution(alpha):
            self.prior = as_distribution(alpha, "crp_mixture")
        else:
            self.prior = Categorical([checks.positive("crp_mixture", "alpha", alpha, or_zero=True)], [1])
        # A sampled posterior is a list of values, whatever it stands for.
        self.smooth = self.prior.continuous and not isinstance(self.prior, Posterior)
        self.values, self._log_prior = self.grid(_LOG_ODDS) if self.smooth else self._listed()
        self._log_rising = np.array([self.log_rising(value) for value in self.values])
        batches = np.array_split(np.arange(points + 2), 1 + points * len(self.values) // 1_000_000)
        self.log_v = np.concatenate([log_sum_exp(self._log_joint(counts)) for counts in batches])
        self.log_v[0] = self.log_v[1]  # the first customer opens a table for certain
        self.log_opening = np.diff(self.log_v)  # the weight of a new table, by the number that are open

    def _listed(self) -> tuple[np.ndarray, np.ndarray]:
        values, scores = zip(*islice(self.prior.bulk(), _MOST_VALUES + 1), strict=True)
        if len(values) > _MOST_VALUES:
            raise PPLValueError(f"crp_mixture: alpha's prior has over {_MOST_VALUES:,} values. Use a Gamma instead.")
        if not all_numbers(values) or min(values) < 0:
            raise self._not_positive()
        return np.array(values), np.array(scores)

    def grid(self, log_odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Quantiles that crowd toward both ends, so the trapezoid rule reaches far into the prior's tails."""
        if np.ndim(self.prior.draw(np.random.default_rng(0))) or self.prior.quantile(0) < 0:
            raise self._not_positive()
        log_masses = -np.logaddexp(0, log_odds) - np.logaddexp(0, -log_odds)
        values = [self.prior.quantile(q) for q in 1 / (1 + np.exp(-log_odds))]
        return np.minimum(values, _HUGE), log_masses - log_sum_exp(log_masses)

    def _not_positive(self) -> PPLValueError:
        return PPLValueError(
            "crp_mixture: alpha's prior must be over numbers that are never negative, such as Gamma(1, rate=1) or "
            f"Uniform(0, 20), not {show(self.prior)}."
        )

    def log_rising(self, alpha: float) -> float:
        """The log of (alpha + 1) ... (alpha + n - 1). A difference of two lgammas would fail for a huge alpha."""
        return float(np.log(alpha + np.arange(1, self.points)).sum())

    def _log_joint(self, counts: np.ndarray) -> np.ndarray:
        return np.outer(counts - 1, np.log(np.maximum(self.values, _TINY))) + (self._log_prior - self._log_rising)

    def given(self, counts: np.ndarray) -> np.ndarray:
        """For each number of clusters, the posterior probability of each of `values`."""
        return np.exp(self._log_joint(counts) - self.log_v[counts, None])

    def share_of_one(self, counts: np.ndarray) -> np.ndarray:
        """For each number of clusters, the probability that the next point follows any one given point."""
        return self.given(counts) @ (1 / (self.points + self.values))

    def check_reach(self, counts: np.ndarray, probabilities: np.ndarray) -> None:
        """The data must not pull alpha past the values that were integrated, or pin it down between two of them."""
        given = self.given(counts)
        ends = [self.values.argmin(), len(self.values) - 1 - self.values[::-1].argmax()]
        cut_off = [end for end in ends if self._log_prior[end] < -30 and (self.smooth or self.prior.is_endless())]
        if probabilities @ given[:, cut_off].sum(axis=1) > 1e-5:
            raise PPLValueError(
                f"crp_mixture: the data favour an alpha that {show(self.prior)} all but rules out. Widen that prior."
            )
        if self.smooth and probabilities @ ((given[:, 1:] + given[:, :-1]).max(axis=1) > 0.95) > 0.01:
            raise PPLValueError(
                f"crp_mixture: {show(self.prior)} is too vague to integrate where the data put alpha. Use a narrower "
                "prior, such as LogNormal(0, 3)."
            )

    def posterior(self, counts: np.ndarray, probabilities: np.ndarray, account: Account) -> Distribution:
        masses = probabilities @ self.given(counts)
        if self.smooth:
            return AlphaPosterior(self, counts, probabilities, masses)
        with np.errstate(divide="ignore"):
            return Posterior(self.values.tolist(), np.log(masses).tolist(), account, "alpha")


class AlphaPosterior(Distribution):
    """A continuous prior for alpha, reweighted by how well each value explains the number of clusters."""

    continuous = True

    def __init__(self, source: Concentration, counts: np.ndarray, probabilities: np.ndarray, masses: np.ndarray):
        self._source, self._counts = source, counts
        self._log_weights = np.log(probabilities) - source.log_v[counts]
        self._values, self._masses = (source.values, masses) if masses.max() < 0.05 else self._closer(masses)
        self._cumulative = np.cumsum(self._masses) - self._masses / 2

    def _closer(self, masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A few values are enough to integrate a narrow peak, but not to read its quantiles from."""
        held = np.flatnonzero(masses > 1e-14)
        low, high = _LOG_ODDS.take([held[0] - 1, held[-1] + 1], mode="clip")
        values, log_prior = self._source.grid(np.linspace(low, high, len(_LOG_ODDS)))
        log_masses = log_prior + [self._log_fit(value) for value in values.tolist()]
        return values, np.exp(log_masses - log_sum_exp(log_masses))

    def _log_fit(self, alpha: float) -> float:
        """The log of the posterior's density over the prior's."""
        fit = log_sum_exp(self._log_weights + (self._counts - 1) * log(max(alpha, _TINY)))
        return float(fit) - self._source.log_rising(alpha)

    def score(self, x: Any) -> float:
        prior = self._source.prior.score(x)
        return prior if prior == -inf else prior + self._log_fit(x)

    def draw(self, rng: np.random.Generator) -> float:
        return self._quantile(rng.random())

    def nudge(self, value: float, scale: float, rng: np.random.Generator) -> float:
        return value + scale * rng.standard_normal()

    def support(self) -> Any:
        return self._source.prior.support()

    def mean(self) -> float:
        return float(self._masses @ self._values)

    def var(self) -> float:
        return float(np.square(self._masses**0.5 * (self._values - self.mean())).sum())  # safe from overflow

    def cdf(self, x: float) -> float:
        return float(np.interp(checks.number("cdf", "x", x), self._values, self._cumulative, 0, 1))

    def _quantile(self, q: float) -> float:
        return self._source.prior.quantile(q) if q in (0, 1) else float(np.interp(q, self._cumulative, self._values))

    def entropy(self) -> float:
        pairs = zip(self._values.tolist(), self._masses.tolist(), strict=True)
        return -sum(mass * self.score(max(value, _TINY)) for value, mass in pairs if mass > 1e-14)

    def mode(self) -> float:
        """The peak of the density."""
        grid = self._values
        for _ in range(4):  # each pass looks more closely at the best point of the last
            best = int(np.argmax([self.score(value) for value in grid.tolist()]))
            peak, grid = grid[best], np.linspace(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)], 41)
        return float(peak)

    def interval(self, mass: float = 0.95, kind: str = "equal") -> tuple[float, float]:
        """A range that holds `mass`: with equal tails, or the narrowest one if `kind` is "hdi"."""
        evenly = np.interp(np.linspace(0, 1, 20_001), self._cumulative, self._values)
        return Posterior.from_samples(evenly).interval(mass, kind)

    def __repr__(self) -> str:
        return f"Posterior(mean {self.mean():.4g}, sd {self.std():.3g})"
