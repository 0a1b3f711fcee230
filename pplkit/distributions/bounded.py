"""Distributions over positive numbers, and over those from 0 to 1."""

from __future__ import annotations

from math import expm1, inf
from typing import Any, ClassVar

import numpy as np

from ..errors import PPLTypeError
from .checks import finite, positive
from .continuous import ALMOST_ONE, HUGE, TINY, Continuous, Normal
from .formulas import clip, exp_or_inf, lgamma, log, log_beta, special, xlog1my, xlogy


class Positive(Continuous):
    __slots__ = ()

    def _bounds(self) -> tuple[float, float]:
        return 0.0, inf

    def _inside(self, x: Any) -> Any:
        return clip(x, TINY, HUGE)

    def _covers(self, x: Any) -> bool:
        return (x >= 0) & (x < inf)


class LogNormal(Positive):
    """A positive number whose logarithm is Normal(mu, sigma).

    >>> LogNormal(0, 1).quantile(0.5)
    1.0
    """

    __slots__ = ("_logarithm", "_mu", "_sigma")
    parameters = ("mu", "sigma")
    batched = True

    def __init__(self, mu: float, sigma: float) -> None:
        self._mu, self._sigma = finite(self, "mu", mu), positive(self, "sigma", sigma)
        self._logarithm = Normal(mu, sigma)

    def draw(self, rng: np.random.Generator) -> float:
        return self.from_noise(rng.standard_normal())

    def from_noise(self, z: Any) -> Any:
        return self._inside(np.exp(clip(self._logarithm.from_noise(z), -709, 709)))

    def mean(self) -> float:
        return exp_or_inf(self._mu + self._sigma**2 / 2)

    def var(self) -> float:
        return -expm1(-(self._sigma**2)) * exp_or_inf(2 * self._mu + 2 * self._sigma**2)

    def entropy(self) -> float:
        return self._logarithm.entropy() + self._mu

    def _covers(self, x: Any) -> bool:
        return (x > 0) & (x < inf)

    def _log_density(self, x: Any) -> float:
        return self._logarithm._log_density(log(x)) - log(x)

    def _cdf(self, x: float) -> float:
        return self._logarithm._cdf(log(x))

    def _quantile(self, q: float) -> float:
        return exp_or_inf(self._logarithm.quantile(q))


class Beta(Continuous):
    """A number from 0 to 1, such as a coin's weight after a - 1 heads and b - 1 tails.

    >>> Beta(3, 1).mean()
    0.75
    """

    __slots__ = ("_a", "_b")
    parameters = ("a", "b")
    noise_cost = 200
    batched = True

    def __init__(self, a: float, b: float) -> None:
        self._a, self._b = positive(self, "a", a), positive(self, "b", b)

    def draw(self, rng: np.random.Generator) -> float:
        return self._inside(rng.beta(self._a, self._b))

    def mean(self) -> float:
        return self._a / (self._a + self._b)

    def var(self) -> float:
        return self.mean() * (1 - self.mean()) / (self._a + self._b + 1)

    def entropy(self) -> float:
        a, b, psi = self._a, self._b, special().psi
        return float(log_beta(a, b) - (a - 1) * psi(a) - (b - 1) * psi(b) + (a + b - 2) * psi(a + b))

    def _bounds(self) -> tuple[float, float]:
        return 0.0, 1.0

    def _covers(self, x: Any) -> bool:
        return (x >= 0) & (x <= 1)

    def _inside(self, x: Any) -> Any:
        return clip(x, TINY, ALMOST_ONE)

    def _log_density(self, x: Any) -> float:
        return xlogy(self._a - 1, x) + xlog1my(self._b - 1, x) - log_beta(self._a, self._b)

    def _cdf(self, x: float) -> float:
        return special().betainc(self._a, self._b, x)

    def _quantile(self, q: float) -> float:
        return special().betaincinv(self._a, self._b, q)

    def _upper_quantile(self, tail: Any) -> Any:
        return special().betainccinv(self._a, self._b, tail)


class Gamma(Positive):
    """A positive number. Textbooks differ on the second parameter, so name it: `rate`, or `scale` = 1 / rate.

    >>> Gamma(2, rate=4).mean(), Gamma(2, scale=4).mean()
    (0.5, 8.0)
    """

    __slots__ = ("_rate", "_shape")
    parameters: ClassVar[tuple[str, ...]] = ("shape", "rate")
    noise_cost = 100
    batched = True

    def __init__(self, shape: float, *unnamed: float, rate: float | None = None, scale: float | None = None) -> None:
        if unnamed or (rate is None) == (scale is None):
            second = unnamed[0] if unnamed else "..."
            raise PPLTypeError(
                "Gamma needs exactly one of rate or scale, by name, because textbooks differ: write "
                f"rate={second} for a mean of shape / rate, or scale={second} for a mean of shape * scale."
            )
        self._shape = positive(self, "shape", shape)
        self._rate = positive(self, "rate", rate) if scale is None else 1 / positive(self, "scale", scale)

    @property
    def scale(self) -> float:
        return 1 / self._rate

    def draw(self, rng: np.random.Generator) -> float:
        return self._inside(rng.standard_gamma(self._shape) / self._rate)

    def mean(self) -> float:
        return self._shape / self._rate

    def var(self) -> float:
        return self._shape / self._rate**2

    def entropy(self) -> float:
        shape = self._shape
        return float(shape - log(self._rate) + lgamma(shape) + (1 - shape) * special().psi(shape))

    def _log_density(self, x: Any) -> float:
        return self._shape * log(self._rate) + xlogy(self._shape - 1, x) - self._rate * x - lgamma(self._shape)

    def _cdf(self, x: float) -> float:
        return special().gammainc(self._shape, self._rate * x)

    def _quantile(self, q: float) -> float:
        return special().gammaincinv(self._shape, q) / self._rate

    def _upper_quantile(self, tail: Any) -> Any:
        return special().gammainccinv(self._shape, tail) / self._rate


class Exponential(Gamma):
    """The wait for an event that happens `rate` times per unit of time.

    >>> Exponential(4).mean()
    0.25
    """

    __slots__ = ()
    parameters = ("rate",)
    noise_cost = 5
    batched = True

    def __init__(self, rate: float) -> None:
        self._shape, self._rate = 1.0, positive(self, "rate", rate)

    def from_noise(self, z: Any) -> Any:
        return self._inside(-special().log_ndtr(-z) / self._rate)
