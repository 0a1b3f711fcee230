"""Blocked Gibbs passes: draw each cluster's weight and bell curve, then let every point pick a cluster at once.

Where large clusters overlap, their border drifts only a little in each sweep. A pass moves it too, for a
fraction of the cost, but cannot open or close a cluster. Put the points in a random order, and call the first of each
cluster its founder. Given the founders, the CRP's weights are Dirichlet, and any other point may join any cluster whose
founder comes before it.
"""

from __future__ import annotations

import numpy as np

from .families import Gaussian
from .problem import Problem

_LEAST_POINTS = 200  # with fewer, sweeps alone are quick enough
_MOST_PAIRS = 1_000_000  # of a point and a cluster


def move_borders(problem: Problem, labels: np.ndarray, passes: int, rng: np.random.Generator) -> np.ndarray:
    """The next labels, with no cluster renamed: the same ones if the problem does not suit these passes."""
    family, clusters = problem.family, np.arange(labels.max() + 1)[:, None]
    fits = problem.size >= _LEAST_POINTS and 1 < len(clusters) <= _MOST_PAIRS / problem.size
    if not (fits and isinstance(family, Gaussian)):
        return labels
    order = rng.permutation(problem.size)
    points, current = family.statistics[order], labels[order]
    founders = (current == clusters).argmax(axis=1)
    barred = np.where(np.arange(problem.size) < founders[:, None], -np.inf, 0.0)
    barred[:, founders] = np.where(clusters == clusters.T, 0.0, -np.inf)
    for _ in range(passes):
        totals = (current == clusters).astype(float) @ points
        densities = family.drawn_densities(totals, rng)
        densities[:, 0] += np.log(rng.standard_gamma(totals[:, 0]))  # Dirichlet weights, but for a common factor
        scores = densities @ points.T + barred
        cumulative = np.exp(scores - scores.max(axis=0)).cumsum(axis=0)
        current = (cumulative <= rng.random(problem.size) * cumulative[-1]).sum(axis=0)
    return current[order.argsort()]
