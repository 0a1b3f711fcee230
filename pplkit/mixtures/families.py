"""Components in the form that inference needs: many clusters and many points at once.

A family gives each point a row of statistics, and knows a cluster only by the sum of its points' rows. So moving a
point is one subtraction and one addition. The first statistic is always 1, and its sum is the cluster's size.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import lgamma, log, pi
from typing import Any

import numpy as np

from ..distributions.processes import BetaBernoulli, DirichletCategorical, NormalGamma, NormalInverseWishart, Process
from ..errors import PPLValueError
from ..values import show
from .columns import Columns, Constant
from .reading import Table

MOST_STATISTICS = 20_000_000  # over all points
MOST_POINTS_OF_OWN = 40  # for a process of the user's own
_WIDEST = 1e12  # a sum of squares, in the prior's units, beyond which rounding could hide a cluster's own spread

_EVERY = slice(None)

_lgamma = np.vectorize(lgamma, otypes=[float])


class Family:
    statistics: np.ndarray  # a row for each point of the data

    def log_evidence(self, totals: np.ndarray) -> np.ndarray:
        """The log probability of the points in each cluster, given a row of totals for each."""
        raise NotImplementedError

    def log_predictive(self, totals: np.ndarray, points: np.ndarray, which: Any, own: Any = None) -> np.ndarray:
        """Entry (i, k) is the score of point i in cluster which[i, k], given the other points there.

        `which` may be _EVERY cluster, for each point. `own` indexes the entries whose totals already count the point.
        """
        if which is _EVERY:
            which = np.tile(np.arange(len(totals)), (len(points), 1))
        sign = np.ones(which.shape)
        if own is not None:
            sign[own] = -1
        changed = totals[which] + sign[..., None] * points[:, None]
        evidence = self.log_evidence(changed.reshape(-1, totals.shape[1])).reshape(which.shape)
        return sign * (evidence - self.log_evidence(totals)[which])


def _dots(weights: np.ndarray, points: np.ndarray, which: Any) -> np.ndarray:
    return points @ weights.T if which is _EVERY else np.einsum("iks,is->ik", weights.take(which, axis=0), points)


class Gaussian(Family):
    """With z = (1, x), a point's statistics are the matrix z z'. A cluster's evidence depends on its size, and on the
    determinant of M, the prior's matrix plus its points'. One point more or less multiplies that by 1 ± z' M⁻¹ z.
    """

    def __init__(self, process: Any, values: Sequence[Any]) -> None:
        if isinstance(process, NormalGamma):
            prior: Any = process
            centre, df, scale = np.array([prior.mu]), 2 * prior.shape, np.array([[2 * prior.rate]])
        else:
            centre, df, scale = process.centre, process.df, process.scale
        size, kappa, root = len(centre), process.kappa, np.linalg.cholesky(scale)
        points = np.array(values, dtype=float).reshape(-1, size)
        # Measuring from the data's mean, in the prior's units, keeps the sums of squares small.
        self._origin, self._whiten = points.mean(axis=0), np.linalg.inv(root).T
        self.statistics = self.statistics_of(points)
        self._prior = kappa * self.statistics_of(centre).reshape(size + 1, -1) + np.diag([0.0] + [1.0] * size)
        if not self._matrices(self.statistics.sum(axis=0))[0, 1:, 1:].trace() < _WIDEST:
            raise PPLValueError(
                f"crp_mixture: the data are too far from the scale of {show(process)} to be added up accurately. "
                "Put the component in the data's units, or leave it out to have one chosen."
            )
        counts = np.arange(len(points) + 2)
        self._by_size = (
            _lgamma((df + counts[:, None] - np.arange(size)) / 2).sum(axis=1)
            + (df + counts - size) / 2 * np.log(kappa + counts)
            - counts * (size / 2 * log(pi) + np.log(root.diagonal()).sum())
        )
        self._by_size -= self._by_size[0] - df / 2 * log(kappa)
        self._steps, self._powers = np.diff(self._by_size), (df + counts) / 2

    def statistics_of(self, points: np.ndarray) -> np.ndarray:
        whitened = (points.reshape(-1, len(self._origin)) - self._origin) @ self._whiten
        z = np.column_stack([np.ones(len(whitened)), whitened])
        return (z[:, :, None] * z[:, None, :]).reshape(len(z), -1)

    def _matrices(self, totals: np.ndarray) -> np.ndarray:
        return totals.reshape(-1, *self._prior.shape) + self._prior

    def log_evidence(self, totals: np.ndarray) -> np.ndarray:
        sizes = totals[:, 0].astype(int)
        return self._by_size[sizes] - self._powers[sizes] * np.linalg.slogdet(self._matrices(totals))[1]

    def log_predictive(self, totals: np.ndarray, points: np.ndarray, which: Any, own: Any = None) -> np.ndarray:
        matrices, sizes = self._matrices(totals), totals[:, 0].astype(int)
        distances = _dots(np.linalg.inv(matrices).reshape(totals.shape), points, which)
        spreads = np.linalg.slogdet(matrices)[1] / 2
        growth = np.log1p(abs(distances))  # rounding can leave a distance below 0 in a cluster that was emptied
        scores = (self._steps[sizes] - spreads)[which] - self._powers[sizes + 1][which] * growth
        if own is not None:
            homes = which[own]
            others, shrinkage = sizes[homes] - 1, np.log1p(np.maximum(-distances[own], 1e-15 - 1))
            scores[own] = self._steps[others] - spreads[homes] + self._powers[others] * shrinkage
        return scores

    def drawn_densities(self, totals: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A normal from each cluster's posterior. Its row times a point's statistics is an unscaled log density.

        The precision's root is drawn by Bartlett's method, in the units in which the cluster's matrix is the identity.
        """
        roots, axes = np.linalg.cholesky(self._matrices(totals)), np.arange(len(self._origin))
        scales = np.sqrt(rng.chisquare(2 * self._powers[totals[:, :1].astype(int)] - axes))
        noise = rng.standard_normal((len(totals), len(axes), len(axes) + 1))
        noise[:, :, 1:] *= axes[:, None] < axes  # the first column places the mean
        noise[:, axes, axes + 1] = scales
        standardise = noise @ np.linalg.inv(roots)
        rows = (standardise.transpose(0, 2, 1) @ standardise).reshape(totals.shape) / -2
        rows[:, 0] += np.log(scales / roots[:, axes + 1, axes + 1]).sum(axis=1)
        return rows


class Counting(Family):
    """Columns of categories. After the 1 comes a statistic for each value of each column: 1 if the point has it."""

    def __init__(self, columns: Sequence[tuple[dict[Any, float], Sequence[Any]]]) -> None:
        # A value that is not in the data matters only through its column's total.
        seen = [{value: code for code, value in enumerate(dict.fromkeys(values))} for _, values in columns]
        starts = list(accumulate(map(len, seen), initial=1))
        points = len(columns[0][1])
        _check_room(points, starts[-1])
        self.statistics = np.zeros((points, starts[-1]))
        self.statistics[:, 0] = 1
        for (_, values), codes, start in zip(columns, seen, starts, strict=False):
            self.statistics[np.arange(points), [start + codes[value] for value in values]] = 1
        self._alphas = np.array([alphas[v] for (alphas, _), codes in zip(columns, seen, strict=True) for v in codes])
        self._log_totals = np.log([sum(alphas.values()) + np.arange(points + 1) for alphas, _ in columns]).sum(axis=0)
        self._log_rising_totals = np.append(0, np.cumsum(self._log_totals))
        kinds, self._kind = np.unique(self._alphas, return_inverse=True)
        self._log_rising = np.cumsum([np.append(0, np.log(alpha + np.arange(points))) for alpha in kinds], axis=1)

    def log_evidence(self, totals: np.ndarray) -> np.ndarray:
        counts = totals.astype(int)
        return self._log_rising[self._kind, counts[:, 1:]].sum(axis=1) - self._log_rising_totals[counts[:, 0]]

    def log_predictive(self, totals: np.ndarray, points: np.ndarray, which: Any, own: Any = None) -> np.ndarray:
        counts = totals
        if own is not None:  # a second copy of each cluster leaves the point out
            counts, which = np.vstack([totals, np.maximum(totals - 1, 0)]), which.copy()
            which[own] += len(totals)
        weights = np.column_stack([-self._log_totals[counts[:, 0].astype(int)], np.log(self._alphas + counts[:, 1:])])
        return _dots(weights, points, which)


class Absorbing(Family):
    """Any process at all. The totals just say which points a cluster has, and the process absorbs them."""

    def __init__(self, process: Process, values: Sequence[Any]) -> None:
        if len(values) > MOST_POINTS_OF_OWN:
            raise PPLValueError(
                f"crp_mixture takes up to {MOST_POINTS_OF_OWN} points with a {type(process).__name__} as component, "
                f"not {len(values):,}. For more, use NormalGamma, NormalInverseWishart, BetaBernoulli or "
                "DirichletCategorical."
            )
        forward, backward = process.absorb_all(values), process.absorb_all(values[::-1])
        if not np.isclose(forward.log_evidence, backward.log_evidence, rtol=1e-7):
            raise PPLValueError(
                f"crp_mixture: the evidence of {show(process)} depends on the order of its values, and a cluster has "
                "no order. Use an exchangeable process, whose `after` only counts or adds up what it has seen."
            )
        self._process, self._values = process, values
        self._known: dict[int, float] = {}
        self.statistics = np.column_stack([np.ones(len(values)), 2.0 ** np.arange(len(values))])  # a bit each

    def log_evidence(self, totals: np.ndarray) -> np.ndarray:
        if len(self._known) > 1_000_000:
            self._known.clear()
        clusters = totals[:, 1].astype(np.int64).tolist()
        for cluster in set(clusters).difference(self._known):
            members = [value for bit, value in enumerate(self._values) if cluster >> bit & 1]
            self._known[cluster] = self._process.absorb_all(members).log_evidence - self._process.log_evidence
        # Kept finite, so that the sampler can subtract two of them, and so leave a start that is impossible.
        return np.maximum([self._known[cluster] for cluster in clusters], -1e9)


class Independent(Family):
    """Several families side by side, each with its own columns of the data."""

    def __init__(self, parts: Sequence[Family]) -> None:
        edges = accumulate((part.statistics.shape[1] for part in parts), initial=0)
        self._parts = [(part, slice(*span)) for part, span in zip(parts, pairwise(edges), strict=True)]
        self.statistics = np.hstack([part.statistics for part in parts])

    def log_evidence(self, totals: np.ndarray) -> np.ndarray:
        return np.sum([part.log_evidence(totals[:, span]) for part, span in self._parts], axis=0)

    def log_predictive(self, totals: np.ndarray, points: np.ndarray, which: Any, own: Any = None) -> np.ndarray:
        scores = [part.log_predictive(totals[:, span], points[:, span], which, own) for part, span in self._parts]
        return np.sum(scores, axis=0)


def _check_room(points: int, statistics: int) -> None:
    if points * statistics > MOST_STATISTICS:
        raise PPLValueError(
            f"crp_mixture would keep {statistics:,} numbers for each of {points:,} points, and has room for "
            f"{MOST_STATISTICS:,} in all. Use fewer points, columns or categories."
        )


def family_of(component: Columns, table: Table) -> Family:
    """Only the built-in classes themselves get a formula: a subclass may have changed what they mean."""
    pairs: list[tuple[Any, Any]] = list(zip(component.places, component.parts, strict=True))
    _check_room(len(table.rows), sum((np.size(where) + 1) ** 2 for where, _ in pairs))
    families: list[Family] = []
    categories = []
    for where, part in pairs:
        kind, values = type(part), table.part(where)
        if kind in (NormalGamma, NormalInverseWishart):
            families.append(Gaussian(part, values))
        elif kind in (BetaBernoulli, DirichletCategorical):
            categories.append(({True: part.a, False: part.b} if kind is BetaBernoulli else part.alphas, values))
        elif kind is not Constant:
            families.append(Absorbing(part, values))
    if categories:
        families.append(Counting(categories))
    return families[0] if len(families) == 1 else Independent(families)


def totals_by_label(statistics: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A row for each of the labels 0, 1, ..., all of which must be in use."""
    sizes = np.bincount(labels)
    return np.add.reduceat(statistics[np.argsort(labels, kind="stable")], np.cumsum(sizes) - sizes)


def scores_in_each(family: Family, totals: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The score of each point in each cluster, none of which has it yet."""
    return family.log_predictive(totals, points, _EVERY)
