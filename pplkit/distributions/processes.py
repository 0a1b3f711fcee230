"""The Chinese restaurant process, and four conjugate priors that can describe what is served at a table."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache
from math import fsum, inf, lgamma, pi
from typing import Any

import numpy as np

from ..errors import PPLTypeError, PPLValueError
from ..values import show
from . import checks
from .categorical import Categorical
from .continuous import StudentT
from .discrete import Bernoulli
from .formulas import log
from .multivariate_t import MultivariateStudentT, point
from .process_base import Formula, Process

__all__ = ["CRP", "BetaBernoulli", "DirichletCategorical", "NormalGamma", "NormalInverseWishart", "Process"]


class CRP(Formula):
    """The table of the next customer: an occupied one in proportion to its customers, a new one to `alpha`.

    Any label can be absorbed or scored, and one not seen before is a new table. A new table is drawn as the
    smallest unused of 0, 1, 2, ...

    >>> restaurant = CRP(1).absorb_all(["window", "window", "bar"])
    >>> restaurant.counts, restaurant.support()
    ({'window': 2, 'bar': 1}, ['window', 'bar', 0])
    >>> round(restaurant.prob("window"), 2), round(restaurant.log_evidence, 3)
    (0.5, -1.792)
    """

    alpha: float
    parameters = ("alpha",)
    pictured_by = "restaurant"

    def __init__(self, alpha: float) -> None:
        self._alpha = checks.positive(self, "alpha", alpha, or_zero=True)
        self._counts: dict[Any, int] = {}
        self._customers = 0
        self._history: Any = None  # (the earlier history, the latest table), so that absorbing copies none of it

    @property
    def counts(self) -> dict[Any, int]:
        """The number of customers at each table, in order of opening."""
        return dict(self._counts)

    @property
    def seating(self) -> list[Any]:
        """Each customer's table, in order of arrival."""
        tables, history = [], self._history
        while history:
            history, table = history
            tables.append(table)
        return tables[::-1]

    @property
    def new_table(self) -> int:
        """The label that a new table would be drawn with."""
        return _first_unused(self._counts)

    def predictive(self) -> Categorical:
        counts = self._counts
        return _next_table(self._alpha, tuple(counts.values()), *counts)

    def score(self, x: Any) -> float:
        return self._log_share(self._counts.get(x if type(x) is int else _label(self, x), 0))

    def _log_share(self, count: int) -> float:
        return log((count or self._alpha) / (self._customers + self._alpha)) if self._customers else 0.0

    def after(self, x: Any) -> CRP:
        table = x if type(x) is int else _label(self, x)
        later, count = self._twin(), self._counts.get(table, 0)
        later._counts = {**self._counts, table: count + 1}
        later._customers += 1
        later._history = self._history, table
        later._log_evidence += self._log_share(count)
        return later

    def _state(self) -> dict[str, Any]:
        return {"alpha": self._alpha, "counts": self._counts}

    def __reduce__(self) -> tuple[Any, ...]:
        return _seated, (type(self), self._alpha, self.seating)  # a long history nests too deeply to be pickled


def _seated(kind: type[CRP], alpha: float, seating: list[Any]) -> CRP:
    return kind(alpha).absorb_all(seating)


def _first_unused(tables: Any) -> int:
    return next(label for label in range(len(tables) + 1) if label not in tables)


@lru_cache(maxsize=1024, typed=True)  # the runs of a mixture meet the same few seatings again and again
def _next_table(alpha: float, counts: tuple[int, ...], *tables: Any) -> Categorical:
    log_weights = [*map(log, counts), log(alpha) if counts else 0.0]
    return Categorical.from_scores([*tables, _first_unused(set(tables))], log_weights)


def _label(owner: Process, x: Any) -> Any:
    try:
        hash(x)
    except TypeError:
        raise PPLTypeError(
            f"{type(owner).__name__} takes one label at a time, such as a number, a string or a tuple, but got "
            f"{show(x)}. For a list of them, use absorb_all(values), and then factor(process.log_evidence)."
        ) from None
    if isinstance(x, (float, np.floating)):
        checks.number(owner, "a label", x)
    elif hasattr(x, "sample") and hasattr(x, "score"):
        raise PPLTypeError(f"{show(x)} is a distribution, not a label. To draw one, write sample(...) around it.")
    return x.item() if isinstance(x, np.generic) else x


class BetaBernoulli(Formula):
    """The next flip of a coin whose weight is drawn from Beta(a, b). Heads add 1 to `a`, and tails to `b`.

    >>> coin = BetaBernoulli(1, 1).absorb_all([True, True, False])
    >>> coin, round(coin.prob(True), 2)
    (BetaBernoulli(a=3.0, b=2.0), 0.6)
    """

    parameters = ("a", "b")

    def __init__(self, a: float, b: float) -> None:
        self._a, self._b = checks.positive(self, "a", a), checks.positive(self, "b", b)

    def predictive(self) -> Bernoulli:
        return Bernoulli(self._a / (self._a + self._b))

    def after(self, x: Any) -> BetaBernoulli:
        if type(x) is not bool and _label(self, x) not in (0, 1):
            raise PPLValueError(
                f"BetaBernoulli absorbs True or False (or 1 or 0), not {x!r}. For other values, "
                "use DirichletCategorical({value: alpha})."
            )
        later = self._twin()
        later._a, later._b = (self._a + 1, self._b) if x else (self._a, self._b + 1)
        later._log_evidence += log(self._a if x else self._b) - log(self._a + self._b)
        return later


class DirichletCategorical(Formula):
    """The next roll of a die whose weights are drawn from a Dirichlet. Each value absorbed adds 1 to its alpha.

    >>> die = DirichletCategorical({"red": 1, "blue": 1}).absorb_all(["red", "red"])
    >>> round(die.prob("red"), 2)
    0.75
    """

    def __init__(self, alphas: Mapping[Any, float]) -> None:
        if not isinstance(alphas, Mapping) or not alphas:
            raise PPLTypeError(
                'DirichletCategorical needs a dict of each value and its alpha, as in {"red": 1, "blue": 1}, '
                f"not {show(alphas)}."
            )
        self._alphas = {
            _label(self, value): checks.positive(self, f"the alpha of {value!r}", alpha)
            for value, alpha in alphas.items()
        }
        self._total = fsum(self._alphas.values())

    @property
    def alphas(self) -> dict[Any, float]:
        """Each value's alpha, with the number of times that it has been absorbed added."""
        return dict(self._alphas)

    def predictive(self) -> Categorical:
        return Categorical.from_scores(list(self._alphas), map(log, self._alphas.values()))

    def score(self, x: Any) -> float:
        return log(self._alphas.get(_label(self, x), 0)) - log(self._total)

    def after(self, x: Any) -> DirichletCategorical:
        score = self.score(x)
        if score == -inf:
            raise PPLValueError(
                f"DirichletCategorical cannot absorb {x!r}: its values are {show(list(self._alphas))}. "
                "Give every possible value an alpha."
            )
        later = self._twin()
        later._alphas = {**self._alphas, x: self._alphas[x] + 1}
        later._total += 1
        later._log_evidence += score
        return later

    def _state(self) -> dict[str, Any]:
        return {"alphas": self._alphas}


class NormalGamma(Formula):
    """The next number from a bell curve of unknown mean and precision (1 / variance).

    The precision is drawn from Gamma(shape, rate=rate), and the mean from Normal(mu, 1 / sqrt(kappa * precision)).

    >>> heights = NormalGamma(170, 1, 2, 50).absorb_all([180, 184, 178])
    >>> heights.mean(), heights.kappa
    (178.0, 4.0)
    """

    parameters = ("mu", "kappa", "shape", "rate")

    def __init__(self, mu: float, kappa: float, shape: float, rate: float) -> None:
        self._mu, self._kappa = checks.finite(self, "mu", mu), checks.positive(self, "kappa", kappa)
        self._shape, self._rate = checks.positive(self, "shape", shape), checks.positive(self, "rate", rate)
        self._prior, self._absorbed = (self._kappa, self._shape, self._rate), 0

    def predictive(self) -> StudentT:
        return StudentT(2 * self._shape, self._mu, (self._rate / self._shape * (1 + 1 / self._kappa)) ** 0.5)

    def after(self, x: Any) -> NormalGamma:
        if isinstance(x, (list, tuple)) or getattr(x, "ndim", False):
            raise PPLTypeError(f"NormalGamma absorbs one number, not {show(x)}. For a list, use absorb_all(values).")
        gap = checks.finite(self, "each value", x) - self._mu
        later = self._twin()
        later._absorbed += 1
        later._kappa += 1
        later._shape += 0.5
        later._mu += gap / later._kappa
        later._rate += gap * gap * self._kappa / (2 * later._kappa)
        return later

    @property
    def log_evidence(self) -> float:
        def log_normaliser(kappa: float, shape: float, rate: float) -> float:
            return lgamma(shape) - shape * log(rate) - log(kappa) / 2

        now = log_normaliser(self._kappa, self._shape, self._rate)
        return now - log_normaliser(*self._prior) - self._absorbed / 2 * log(2 * pi)


class NormalInverseWishart(Formula):
    """The next point from a multivariate normal of unknown mean and covariance.

    The covariance is drawn from scipy's invwishart(df, scale), and the mean from
    MultivariateNormal(mean, covariance / kappa).

    >>> blob = NormalInverseWishart([0, 0], 1, 4, [[1, 0], [0, 1]]).absorb([2, 4])
    >>> blob.mean().tolist(), blob.df
    ([1.0, 2.0], 5.0)
    """

    parameters = ("centre", "kappa", "df", "scale")  # `mean` is the method

    def __init__(self, mean: Any, kappa: float, df: float, scale: Any) -> None:
        self._centre, self._scale = checks.array(self, "mean", mean), checks.array(self, "scale", scale, dimensions=2)
        self._kappa, self._df = checks.positive(self, "kappa", kappa), checks.finite(self, "df", df)
        size = len(self._centre)
        if self._df <= size - 1:
            raise PPLValueError(f"NormalInverseWishart: in {size} dimensions df must be above {size - 1}, not {df}.")
        if self._scale.shape != (size, size) or not _is_covariance(self._scale):
            raise PPLValueError(
                f"NormalInverseWishart: scale must be a symmetric, positive definite {size} x {size} table, "
                f"such as numpy.eye({size}), not {show(scale)}."
            )
        self._prior, self._absorbed = (self._kappa, self._df, self._scale), 0

    def predictive(self) -> MultivariateStudentT:
        df = self._df - len(self._centre) + 1
        return MultivariateStudentT(df, self._centre, self._scale * ((1 + 1 / self._kappa) / df))

    def after(self, x: Any) -> NormalInverseWishart:
        return self._after_batch(1, point(self, x, len(self._centre)), 0.0)

    def absorb_all(self, xs: Iterable[Any]) -> NormalInverseWishart:
        rows = list(checks.several("absorb_all", xs))
        if not rows:
            return self
        points = checks.array(self, "the points to absorb", rows, dimensions=2)
        mean = point(self, points[0], len(self._centre)) + (points - points[0]).mean(axis=0)
        return self._after_batch(len(points), mean, (points - mean).T @ (points - mean))

    def _after_batch(self, count: int, mean: np.ndarray, scatter: Any) -> NormalInverseWishart:
        gap, later = mean - self._centre, self._twin()
        later._absorbed += count
        later._kappa += count
        later._df += count
        later._centre = self._centre + gap * (count / later._kappa)
        later._scale = self._scale + scatter + np.outer(gap, gap) * (count * self._kappa / later._kappa)
        later._centre.flags.writeable = later._scale.flags.writeable = False
        return later

    @property
    def log_evidence(self) -> float:
        size = len(self._centre)

        def log_normaliser(kappa: float, df: float, scale: np.ndarray) -> float:
            log_gamma = fsum(lgamma((df - axis) / 2) for axis in range(size))
            return log_gamma - df / 2 * float(np.linalg.slogdet(scale)[1]) - size / 2 * log(kappa)

        now = log_normaliser(self._kappa, self._df, self._scale)
        return now - log_normaliser(*self._prior) - self._absorbed * size / 2 * log(pi)

    def __repr__(self) -> str:
        return super().__repr__().replace("centre=", "mean=", 1)


def _is_covariance(table: np.ndarray) -> bool:
    try:
        np.linalg.cholesky(table)
    except np.linalg.LinAlgError:
        return False
    return bool(abs(table - table.T).max() <= 1e-8 * abs(table).max())
