"""Distributions over vectors, whose draws are NumPy arrays."""

from __future__ import annotations

from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import permutations
from math import comb, exp, fsum, inf, pi
from typing import Any

import numpy as np

from ..errors import PPLValueError
from ..values import show
from . import checks
from .base import Distribution, Outcome
from .bounded import Gamma
from .continuous import TINY
from .discrete import Binomial
from .formulas import lgamma, log, special, xlogy


class Vector(Distribution):
    __slots__ = ()

    def sample(self) -> np.ndarray:
        return super().sample().copy()  # the model may change its copy; the run's record must stay

    def score(self, x: Any) -> float:
        if np.ndim(x) == 2:
            raise PPLValueError(
                f"{show(self)} scores one vector at a time. Use observe_all(distribution, rows) to observe each row."
            )
        x = checks.array(self, "the value to score", x)
        with np.errstate(all="ignore"):
            return float(self.score_each(x)) if len(x) == len(self.mean()) else -inf

    def score_each(self, x: np.ndarray) -> Any:
        """`score`, where x or the parameters may have a row for each of many worlds."""
        raise NotImplementedError


def _shifted(value: np.ndarray, amount: float, rng: np.random.Generator) -> np.ndarray:
    """Move an amount from one entry to another, which keeps the total."""
    giver, taker = rng.permutation(len(value))[[0, -1]]
    value = value.copy()
    value[giver] -= amount
    value[taker] += amount
    return value


class Multinomial(Vector):
    """How many of `n` draws land in each category, whose probabilities are `ps`.

    >>> round(Multinomial(2, [0.5, 0.5]).prob([1, 1]), 2)
    0.5
    """

    __slots__ = ("_n", "_ps")
    parameters = ("n", "ps")
    batched = True

    def __init__(self, n: int, ps: Any) -> None:
        self._n, ps = checks.count(self, "n", n), checks.array(self, "ps", ps)
        total = ps.sum(axis=-1, keepdims=True)
        if ps.min() < 0 or abs(total - 1).max() > 1e-6:
            raise PPLValueError(f"Multinomial: ps must be probabilities, 0 or more, that sum to 1, not {show(ps)}.")
        self._ps = ps / total
        self._ps.flags.writeable = False

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return rng.multinomial(self._n, self._ps)

    def support(self) -> list[np.ndarray]:
        return [value for value, _, _ in self.ranked()]

    def ranked(self) -> Iterator[Outcome]:
        """Spread out from the peak, one moved count at a time: every other outcome has a likelier neighbour."""
        possible = np.flatnonzero(self._ps)
        left = comb(self._n + len(possible) - 1, self._n)
        peak = np.floor(self.mean()).astype(int)
        while peak.sum() < self._n:
            peak[np.argmax(self._ps / (peak + 1))] += 1
        frontier, seen = [(-self.score(peak), tuple(peak))], {tuple(peak)}
        while frontier:
            cost, counts = heappop(frontier)
            yield np.array(counts), -cost, min(0.0, log(left) - cost)
            left -= 1
            for giver, taker in permutations(possible, 2):
                moved = tuple(count - (i == giver) + (i == taker) for i, count in enumerate(counts))
                if counts[giver] and moved not in seen:
                    seen.add(moved)
                    heappush(frontier, (-self.score(moved), moved))

    def nudge(self, value: np.ndarray, scale: float, rng: np.random.Generator) -> np.ndarray:
        return _shifted(value, 1 + int(abs(scale * rng.standard_normal())), rng)

    def mean(self) -> np.ndarray:
        return np.expand_dims(self._n, -1) * self._ps

    def var(self) -> np.ndarray:
        return self.mean() * (1 - self._ps)

    def entropy(self) -> float:
        margins = [Binomial(self._n, p) for p in self._ps]
        factorials = fsum(exp(margin.score(k)) * lgamma(k + 1) for margin in margins for k in margin.support())
        return factorials - lgamma(self._n + 1) - self._n * fsum(xlogy(p, p) for p in self._ps)

    def score_each(self, x: np.ndarray) -> Any:
        covered = (x.sum(axis=-1) == self._n) & ((x >= 0) & (x % 1 == 0)).all(axis=-1)
        return np.where(covered, lgamma(self._n + 1) + (xlogy(x, self._ps) - lgamma(x + 1)).sum(axis=-1), -inf)


def _shares(logs: np.ndarray) -> np.ndarray:
    weights = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return np.maximum(weights / weights.sum(axis=-1, keepdims=True), TINY)


class Dirichlet(Vector):
    """A vector of probabilities that sum to 1, leaning toward the categories with larger `alphas`.

    >>> Dirichlet([1, 3]).mean().tolist()
    [0.25, 0.75]
    """

    __slots__ = ("_alphas",)
    parameters = ("alphas",)
    noise_cost = 100
    continuous = batched = True

    def __init__(self, alphas: Any) -> None:
        self._alphas = checks.array(self, "alphas", alphas)
        checks.positive(self, "each of alphas", self._alphas.min())

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        # In logs, by way of Gamma(alpha + 1), since with small alphas every Gamma(alpha) draw can round to 0.
        logs = np.log(rng.standard_gamma(self._alphas + 1))
        logs += np.log1p(-rng.random(size=logs.shape)) / self._alphas
        return _shares(logs)

    @property
    def noise_shape(self) -> tuple[int, ...]:
        return self._alphas.shape[-1:]

    def from_noise(self, z: Any) -> Any:
        alphas, z = np.broadcast_arrays(self._alphas, z)
        gammas = Gamma(checks.PerWorld(alphas.ravel()), rate=1).from_noise(z.ravel()).reshape(z.shape)  # type: ignore[arg-type]
        vanishing = (special().log_ndtr(z) + lgamma(alphas + 1)) / alphas  # the log quantile, near 0
        return _shares(np.where(gammas > 1e-100, np.log(gammas), vanishing))

    def gammas(self) -> list[Gamma]:
        """What `from_noise` reads each entry of z as, before it scales them to sum to 1."""
        shapes: list[Any] = [checks.PerWorld(alpha) if alpha.ndim else alpha for alpha in self._alphas.T]
        return [Gamma(shape, rate=1) for shape in shapes]

    def nudge(self, value: np.ndarray, scale: float, rng: np.random.Generator) -> np.ndarray:
        return _shifted(value, scale * rng.standard_normal(), rng)

    def mean(self) -> np.ndarray:
        return self._alphas / self._alphas.sum(axis=-1, keepdims=True)

    def var(self) -> np.ndarray:
        return self.mean() * (1 - self.mean()) / (self._alphas.sum() + 1)

    def entropy(self) -> float:
        alphas, psi = self._alphas, special().psi
        return float(self._log_normaliser() - (alphas - 1) @ (psi(alphas) - psi(alphas.sum())))

    def _log_normaliser(self) -> Any:
        return lgamma(self._alphas).sum(axis=-1) - lgamma(self._alphas.sum(axis=-1))

    def score_each(self, x: np.ndarray) -> Any:
        covered = (x.min(axis=-1) >= 0) & (abs(x.sum(axis=-1) - 1) <= 1e-6)
        return np.where(covered, xlogy(self._alphas - 1, x).sum(axis=-1) - self._log_normaliser(), -inf)


class MultivariateNormal(Vector):
    """A bell curve in several dimensions, with the covariance matrix `cov`.

    >>> MultivariateNormal([0, 0], [[4, 1], [1, 9]]).std().tolist()
    [2.0, 3.0]
    """

    __slots__ = ("_centre", "_cov", "_root")
    parameters = ("centre", "cov")  # `mean` is the method
    continuous = batched = True

    def __init__(self, mean: Any, cov: Any) -> None:
        self._centre, self._cov = checks.array(self, "mean", mean), checks.array(self, "cov", cov, dimensions=2)
        size = self._centre.shape[-1]
        if self._cov.shape != (size, size) or abs(self._cov - self._cov.T).max() > 1e-8 * abs(self._cov).max():
            raise PPLValueError(f"MultivariateNormal: cov must be a symmetric {size} x {size} table, not {show(cov)}.")
        try:
            self._root = np.linalg.cholesky(self._cov)
        except np.linalg.LinAlgError:
            raise PPLValueError(
                "MultivariateNormal: cov must be positive definite, with every variance above 0 and every "
                f"correlation strictly between -1 and 1, not {show(cov)}."
            ) from None

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return self.from_noise(rng.standard_normal(size=self.noise_shape))

    @property
    def noise_shape(self) -> tuple[int, ...]:
        return self._centre.shape[-1:]

    def from_noise(self, z: Any) -> Any:
        return self._centre + z @ self._root.T

    def nudge(self, value: np.ndarray, scale: float, rng: np.random.Generator) -> np.ndarray:
        return value + scale * (self._root @ rng.standard_normal(len(self._centre)))

    def mean(self) -> np.ndarray:
        return self._centre

    def var(self) -> np.ndarray:
        return self._cov.diagonal()

    def entropy(self) -> float:
        return len(self._centre) / 2 - self.score(self._centre)

    def score_each(self, x: np.ndarray) -> Any:
        z = np.linalg.solve(self._root, (x - self._centre).T)
        return -0.5 * ((z * z).sum(axis=0) + len(z) * log(2 * pi)) - log(self._root.diagonal()).sum()

    def __repr__(self) -> str:
        return f"MultivariateNormal(mean={show(self._centre)}, cov={show(self._cov)})"
