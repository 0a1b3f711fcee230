"""A Metropolis-Hastings move that splits one cluster or merges two, which single points would take ages to do.

Pick two points. If they share a cluster, propose to split it: each starts a side, and the rest pick a side. Otherwise
propose the reverse. There are two ways to pick sides, and each succeeds where the other seldom does.
"""

from __future__ import annotations

from functools import cached_property
from itertools import pairwise

import numpy as np

from .families import Family, scores_in_each
from .problem import Problem, in_order_of_use

_GROWTH = 0.6  # a batch, as a share of the points already placed
_FEW = 40  # so many points are always placed in turn
_SHARE_AT_ONCE = 0.35  # of the proposals about more
_REFITS = 3


def split_or_merge(problem: Problem, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The next labels: the same array if the move is rejected."""
    first, step = int(rng.integers(problem.size)), int(rng.integers(1, problem.size))
    second = (first + step) % problem.size
    involved = (labels == labels[first]) | (labels == labels[second])
    involved[[first, second]] = False
    members = np.concatenate([(first, second), rng.permutation(involved.nonzero()[0])])
    points, clusters = problem.family.statistics[members], int(labels.max()) + 1
    threshold = -rng.standard_exponential()  # the log of a uniform draw
    # A split and its reverse involve the same points, so they are equally likely to get either kind.
    at_once = len(members) > _FEW and rng.random() < _SHARE_AT_ONCE
    proposal = (_AtOnce if at_once else _InTurn)(problem.family, points)

    def gain_of_split(sides: np.ndarray, merged_clusters: int) -> float:
        halves = np.array([~sides, sides]) @ points
        left, right, whole = problem.cluster_scores(np.array([*halves, halves[0] + halves[1]]))
        return left + right - whole + problem.concentration.log_opening[merged_clusters]

    if labels[first] == labels[second]:
        sides = proposal.draw(rng.logistic(size=len(members) - 2))
        accepted, target = gain_of_split(sides, clusters) - _log_chance(proposal, sides) > threshold, clusters
    else:
        sides = labels[members] == labels[second]
        needed = threshold + gain_of_split(sides, clusters - 1)  # above 0 for most pairs, which saves the work
        accepted, target = needed < 0 and _log_chance(proposal, sides) > needed, labels[first]
    if not accepted:
        return labels
    labels = labels.copy()
    labels[members[sides]] = target
    return in_order_of_use(labels)


class _InTurn:
    """Each point picks a side by how well it fits those placed so far, which suits clusters that overlap.

    This is Dahl's sequential allocation, in growing batches, so that a cluster of any size takes few steps.
    """

    def __init__(self, family: Family, points: np.ndarray) -> None:
        self._family, self._points = family, points
        self._edges = [2]  # of the batches
        while (placed := self._edges[-1]) < len(points):
            self._edges.append(min(placed + int(_GROWTH * placed), len(points)))

    def draw(self, noise: np.ndarray) -> np.ndarray:
        """Whether each point is on the second one's side, given logistic noise for all but those two."""
        sides, totals = np.arange(len(self._points)) == 1, self._points[:2].copy()
        for start, end in pairwise(self._edges):
            batch = self._points[start:end]
            chosen = sides[start:end] = noise[start - 2 : end - 2] < _log_odds(self._family, totals, batch)
            totals += np.array([~chosen, chosen]) @ batch
        return sides

    def log_odds(self, sides: np.ndarray) -> np.ndarray:
        """Those that `draw` would meet on its way to these sides. As they are known, one step scores every batch."""
        points, starts = self._points, [0, *self._edges[:-1]]
        rights = np.add.reduceat(points * sides[:, None], starts)
        lefts = np.add.reduceat(points, starts) - rights
        totals = np.concatenate([lefts.cumsum(axis=0), rights.cumsum(axis=0)])
        seen = np.arange(len(starts) - 1).repeat(np.diff(self._edges))[:, None] + (0, len(starts))
        left, right = (self._family.log_predictive(totals, points[2:], seen) + np.log(totals[:, 0])[seen]).T
        return right - left


class _AtOnce:
    """Two sides are fitted as by k-means, and then all the points pick together, as after Jain and Neal's launch.

    This finds the gap between two large groups, which the early mistakes of `_InTurn` would hide.
    """

    def __init__(self, family: Family, points: np.ndarray) -> None:
        self._family, self._starts, self._rest = family, points[:2], points[2:]

    @cached_property
    def _fitted(self) -> np.ndarray:
        log_odds = _log_odds(self._family, self._starts, self._rest)
        for _ in range(_REFITS):
            sides = log_odds > 1e-9  # rounding must not break ties
            totals = self._starts + np.array([~sides, sides]) @ self._rest
            log_odds = _log_odds(self._family, totals, self._rest)
        return log_odds

    def draw(self, noise: np.ndarray) -> np.ndarray:
        return np.concatenate([(False, True), noise < self._fitted])

    def log_odds(self, sides: np.ndarray) -> np.ndarray:
        return self._fitted


def _log_odds(family: Family, totals: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Of each point's joining the second of two clusters."""
    left, right = (scores_in_each(family, totals, points) + np.log(totals[:, 0])).T
    return right - left


def _log_chance(proposal: _InTurn | _AtOnce, sides: np.ndarray) -> float:
    """Of proposing these sides."""
    if len(sides) == 2:
        return 0.0
    log_odds = proposal.log_odds(sides)
    return -float(np.logaddexp(0, np.where(sides[2:], -log_odds, log_odds)).sum())
