"""Distributions over real numbers."""

from __future__ import annotations

import copy
import sys
from math import inf, nextafter, pi
from typing import Any

import numpy as np

from ..errors import PPLValueError
from .base import Scalar, tail_of
from .checks import finite, positive
from .formulas import anywhere, clip, log, log1p, log_beta, normal_cdf, special, where

_LOG_ROOT_TWO_PI = 0.5 * log(2 * pi)

# A draw that rounds to the edge of its support would have an infinite score, so it is moved just inside.
TINY = sys.float_info.min
HUGE = sys.float_info.max
ALMOST_ONE = nextafter(1.0, 0.0)


class Continuous(Scalar):
    __slots__ = ()
    continuous = True

    def support(self) -> tuple[float, float]:
        return self._bounds()

    def quantile(self, q: float) -> float:
        return float(super().quantile(q))

    def nudge(self, value: float, scale: float, rng: np.random.Generator) -> float:
        return value + scale * rng.standard_normal()

    def from_noise(self, z: Any) -> Any:
        if type(z) is float:
            return self._inside((self._upper_quantile if z > 0 else self._quantile)(tail_of(z)))
        tail, upper, values = tail_of(z), z > 0, np.empty(len(z))
        values[upper] = self._for_rows(upper)._upper_quantile(tail[upper])
        values[~upper] = self._for_rows(~upper)._quantile(tail[~upper])
        return self._inside(values)

    def to_noise(self, x: Any) -> Any:
        """The inverse of `from_noise`. It may lose its digits far into the upper tail."""
        return special().ndtri(self._cdf(x))

    def _for_rows(self, rows: np.ndarray) -> Any:
        twin = copy.copy(self)
        for name in ("_" + name for name in self.parameters):
            if type(getattr(self, name)) is np.ndarray:
                setattr(twin, name, getattr(self, name)[rows])
        return twin

    def _upper_quantile(self, tail: Any) -> Any:
        """The value with this much probability above it. This default is for symmetric distributions."""
        return 2 * self._quantile(0.5) - self._quantile(tail)

    def _inside(self, x: Any) -> Any:
        return clip(x, -HUGE, HUGE)

    def _covers(self, x: Any) -> bool:
        return abs(x) < inf


def _open_ended(q: Any, quantile: Any) -> Any:
    return where(q == 0, -inf, where(q == 1, inf, quantile))


class Uniform(Continuous):
    """Every number from `low` to `high` is as likely as any other.

    >>> Uniform(0, 10).mean()
    5.0
    """

    __slots__ = ("_high", "_low")
    parameters = ("low", "high")
    batched = True

    def __init__(self, low: float, high: float) -> None:
        self._low, self._high = finite(self, "low", low), finite(self, "high", high)
        if anywhere(self._low >= self._high):
            raise PPLValueError(f"Uniform: low must be less than high, but they are {low} and {high}.")

    def draw(self, rng: np.random.Generator) -> float:
        return self._quantile(rng.random())

    def from_noise(self, z: Any) -> Any:
        return self._quantile(clip(normal_cdf(z), TINY, ALMOST_ONE))

    def mean(self) -> float:
        return (self._low + self._high) / 2

    def var(self) -> float:
        return (self._high - self._low) ** 2 / 12

    def entropy(self) -> float:
        return log(self._high - self._low)

    def _bounds(self) -> tuple[float, float]:
        return self._low, self._high

    def _covers(self, x: Any) -> bool:
        return (self._low <= x) & (x <= self._high)

    def _log_density(self, x: Any) -> float:
        return -log(self._high - self._low)

    def _cdf(self, x: float) -> float:
        return (x - self._low) / (self._high - self._low)

    def _quantile(self, q: float) -> float:
        return self._low + q * (self._high - self._low)


class Normal(Continuous):
    """The bell curve with mean `mu` and standard deviation `sigma`.

    >>> round(Normal(0, 1).quantile(0.975), 2)
    1.96
    """

    __slots__ = ("_mu", "_sigma")
    parameters = ("mu", "sigma")
    batched = True

    def __init__(self, mu: float, sigma: float) -> None:
        self._mu, self._sigma = finite(self, "mu", mu), positive(self, "sigma", sigma)

    def draw(self, rng: np.random.Generator) -> float:
        return self._mu + self._sigma * rng.standard_normal()

    def from_noise(self, z: Any) -> Any:
        return self._mu + self._sigma * z

    def to_noise(self, x: Any) -> Any:
        return (x - self._mu) / self._sigma

    def mean(self) -> float:
        return self._mu

    def var(self) -> float:
        return self._sigma**2

    def entropy(self) -> float:
        return log(self._sigma) + _LOG_ROOT_TWO_PI + 0.5

    def _log_density(self, x: Any) -> float:
        z = (x - self._mu) / self._sigma
        return -0.5 * z * z - log(self._sigma) - _LOG_ROOT_TWO_PI

    def _cdf(self, x: float) -> float:
        return special().ndtr((x - self._mu) / self._sigma)

    def _quantile(self, q: float) -> float:
        return self._mu + self._sigma * special().ndtri(q)


class StudentT(Continuous):
    """A bell curve with heavy tails, the heavier the fewer the degrees of freedom `df`.

    >>> StudentT(4).var()
    2.0
    """

    __slots__ = ("_df", "_mu", "_sigma")
    parameters = ("df", "mu", "sigma")
    batched = True

    def __init__(self, df: float, mu: float = 0, sigma: float = 1) -> None:
        self._df = positive(self, "df", df)
        self._mu, self._sigma = finite(self, "mu", mu), positive(self, "sigma", sigma)

    def draw(self, rng: np.random.Generator) -> float:
        return self._mu + self._sigma * rng.standard_t(self._df)

    def mean(self) -> float:
        if self._df <= 1:
            raise self._lacks("mean, as its tails are too heavy; quantile(0.5) gives its centre")
        return self._mu

    def var(self) -> float:
        if self._df <= 1:
            raise self._lacks("variance, as its tails are too heavy")
        return self._sigma**2 * self._df / (self._df - 2) if self._df > 2 else inf

    def entropy(self) -> float:
        half = self._df / 2
        return float((half + 0.5) * (special().psi(half + 0.5) - special().psi(half)) - self._log_density(self._mu))

    def _log_density(self, x: Any) -> float:
        z, df = (x - self._mu) / self._sigma, self._df
        return -(df + 1) / 2 * log1p(z * z / df) - log_beta(df / 2, 0.5) - log(self._sigma * df**0.5)

    def _cdf(self, x: float) -> float:
        return special().stdtr(self._df, (x - self._mu) / self._sigma)

    def _quantile(self, q: float) -> float:
        return self._mu + self._sigma * _open_ended(q, special().stdtrit(self._df, q))


class Cauchy(Continuous):
    """A peak at `loc` with tails so heavy that there is no mean.

    >>> Cauchy(0, 1).cdf(1)
    0.75
    """

    __slots__ = ("_loc", "_scale")
    parameters = ("loc", "scale")
    batched = True

    def __init__(self, loc: float, scale: float) -> None:
        self._loc, self._scale = finite(self, "loc", loc), positive(self, "scale", scale)

    def draw(self, rng: np.random.Generator) -> float:
        return self._loc + self._scale * rng.standard_cauchy()

    def entropy(self) -> float:
        return log(4 * pi * self._scale)

    def _log_density(self, x: Any) -> float:
        z = (x - self._loc) / self._scale
        return -log(pi * self._scale * (1 + z * z))

    def _cdf(self, x: float) -> float:
        return 0.5 + np.arctan((x - self._loc) / self._scale) / pi

    def _quantile(self, q: float) -> float:
        return self._loc + self._scale * _open_ended(q, -np.cos(pi * q) / (np.sin(pi * q) + TINY))


class Laplace(Continuous):
    """A sharp peak at `loc` that falls away exponentially on both sides.

    >>> Laplace(0, 3).var()
    18.0
    """

    __slots__ = ("_loc", "_scale")
    parameters = ("loc", "scale")
    batched = True

    def __init__(self, loc: float, scale: float) -> None:
        self._loc, self._scale = finite(self, "loc", loc), positive(self, "scale", scale)

    def draw(self, rng: np.random.Generator) -> float:
        return rng.laplace(self._loc, self._scale)

    def mean(self) -> float:
        return self._loc

    def var(self) -> float:
        return 2 * self._scale**2

    def entropy(self) -> float:
        return 1 + log(2 * self._scale)

    def _log_density(self, x: Any) -> float:
        return -abs(x - self._loc) / self._scale - log(2 * self._scale)

    def _cdf(self, x: float) -> float:
        tail = np.exp(-abs(x - self._loc) / self._scale) / 2
        return where(x < self._loc, tail, 1 - tail)

    def _quantile(self, q: float) -> float:
        return self._loc + self._scale * where(q < 0.5, log(2 * q), -log(2 - 2 * q))
