"""Frozen scipy.stats distributions, made to act as pplkit's own."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from math import inf
from typing import Any

import numpy as np

from ..errors import PPLTypeError, PPLValueError
from ..values import freeze, show
from .base import Distribution, Outcome, Scalar
from .categorical import Categorical
from .continuous import Continuous
from .discrete import Counts
from .formulas import clip, log, log_add, normal_cdf
from .vectors import Multinomial, Vector


def is_distribution(x: Any) -> bool:
    return isinstance(x, Distribution) or (hasattr(x, "rvs") and not callable(x))


def as_distribution(x: Any, caller: str = "This") -> Distribution:
    """x as a Distribution, or an error that says what was probably meant."""
    if isinstance(x, Distribution):
        return x
    if is_distribution(x):
        if hasattr(x, "ppf"):
            return ScipyCounts(x) if hasattr(x, "logpmf") else ScipyContinuous(x)
        return Multinomial(int(x.n), x.p) if type(x).__name__ == "multinomial_frozen" else ScipyVector(x)
    if isinstance(x, type) or hasattr(x, "rvs"):
        advice = "Give it its parameters, as in Normal(0, 1)."
    elif callable(x):
        advice = "To turn a model into a distribution, write infer(model); to draw from it, just call it."
    elif isinstance(x, (dict, list, tuple)):
        advice = "To make one from a table or a list of values, write Categorical(...)."
    else:
        advice = "Lower-case names such as flip and normal draw a value; their distributions are Bernoulli and Normal."
    raise PPLTypeError(f"{caller} needs a distribution first, but got {show(x)}. {advice}")


class ScipyScalar(Scalar):
    def __init__(self, frozen: Any) -> None:
        self._frozen = frozen
        low, high = frozen.support()
        if np.ndim(low):
            raise PPLTypeError(f"{self} has arrays as parameters. Make one distribution for each value instead.")
        if low != low or high != high:
            raise PPLValueError(f"A parameter of {self} is NaN or out of range; scipy's documentation gives the range.")
        self._ends = low.item(), high.item()

    def mean(self) -> float:
        return float(self._frozen.mean())

    def var(self) -> float:
        return float(self._frozen.var())

    def entropy(self) -> float:
        return float(self._frozen.entropy())

    def _bounds(self) -> tuple[float, float]:
        return self._ends

    def _covers(self, x: Any) -> bool:
        return abs(x) < inf

    def _cdf(self, x: float) -> float:
        return self._frozen.cdf(x)

    def _identity(self) -> Hashable:
        family = self._frozen.dist
        table = [getattr(family, name, None) for name in ("xk", "pk", "_histogram")]
        return type(family).__name__, freeze([self._frozen.args, self._frozen.kwds, table])

    def __repr__(self) -> str:
        arguments = [*map(show, self._frozen.args), *(f"{key}={show(v)}" for key, v in self._frozen.kwds.items())]
        return f"scipy.stats.{self._frozen.dist.name}({', '.join(arguments)})"


class ScipyContinuous(ScipyScalar, Continuous):
    batched = True

    def draw(self, rng: np.random.Generator) -> float:
        return self._inside(self._frozen.ppf(clip(rng.random(), 1e-300, 1.0)))

    def _inside(self, x: Any) -> Any:
        low, high = self._ends
        return clip(x, np.nextafter(low, high), np.nextafter(high, low))

    def _upper_quantile(self, tail: Any) -> Any:
        return self._frozen.isf(tail)

    def _log_density(self, x: Any) -> float:
        return self._frozen.logpdf(x) if type(x) is np.ndarray else float(self._frozen.logpdf(x))

    def _quantile(self, q: float) -> float:
        return self._frozen.ppf(q)


class ScipyCounts(ScipyScalar, Counts):
    def draw(self, rng: np.random.Generator) -> Any:
        return self._whole(self._frozen.rvs(random_state=rng))

    def from_noise(self, z: Any) -> Any:
        return self._whole(self._frozen.ppf(clip(normal_cdf(z), 1e-300, 1 - 1e-15)))

    def support(self) -> Any:
        values = (value for value, _, _ in self.ranked())
        return values if self.is_endless() else sorted(values)

    def is_endless(self) -> bool:
        return self._ends[1] - self._ends[0] == inf

    def ranked(self) -> Iterator[Outcome]:
        if self.is_endless():
            return super().ranked()
        low, high = self._ends
        table = getattr(self._frozen.dist, "xk", None)
        values = np.arange(low, high + 1) if table is None else table - table[0] + low
        return Categorical.from_scores(list(map(self._whole, values)), self._frozen.logpmf(values).tolist()).ranked()

    @staticmethod
    def _whole(value: Any) -> Any:
        return int(value) if value % 1 == 0 else float(value)

    def _peak(self) -> int:
        return int(self._frozen.median())

    def _log_tail(self, start: int, score: float, direction: int) -> float:
        beyond = self._frozen.sf(start) if direction > 0 else self._frozen.cdf(start - 1)
        return log_add(score, log(float(beyond)))

    def _log_density(self, x: Any) -> float:
        return float(self._frozen.logpmf(x))

    def _quantile(self, q: float) -> Any:
        return self._whole(self._frozen.ppf(q)) if 0 < q < 1 else self._ends[int(q)]


class ScipyVector(Vector):
    def __init__(self, frozen: Any) -> None:
        self._frozen = frozen

    @property
    def continuous(self) -> bool:
        return hasattr(self._frozen, "logpdf")

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return np.atleast_1d(np.squeeze(self._frozen.rvs(random_state=rng)))

    def score(self, x: Any) -> float:
        if np.isnan(x).any():
            raise PPLValueError(f"The value to score holds NaN: {show(x)}. Look for missing data.")
        try:
            score = self._frozen.logpdf(x) if self.continuous else self._frozen.logpmf(x)
        except (ValueError, np.linalg.LinAlgError):  # how scipy says that x is outside the support
            return -inf
        if np.size(score) > 1:
            raise PPLValueError(f"{self} scores one value at a time. Use observe_all(distribution, rows).")
        return np.asarray(score).item()

    def mean(self) -> np.ndarray:
        return self._frozen.mean() if callable(self._frozen.mean) else self._frozen.mean

    def var(self) -> np.ndarray:
        return self._frozen.var() if hasattr(self._frozen, "var") else np.diagonal(self._frozen.cov)

    def entropy(self) -> float:
        return float(self._frozen.entropy())

    def __repr__(self) -> str:
        return f"scipy.stats.{type(self._frozen).__name__.removesuffix('_frozen')}(...)"
