"""One partition to stand for a posterior: the one with the least expected variation of information (VI) from it.

n times the VI between two partitions of n points is the sum of x log x over the sizes of the clusters of each, less
twice its sum over the sizes of their overlaps. So all that matters about the posterior is each cluster's probability.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from .problem import in_order_of_use
from .subsets import Subsets


def _xlogx(sizes: np.ndarray) -> np.ndarray:
    return sizes * np.log(np.maximum(sizes, 1))


def best_of_all(members: np.ndarray, probabilities: np.ndarray) -> tuple[int, ...]:
    """Exact, given the probability of every subset but the empty one: the loss is a sum over the summary's clusters."""
    points = members.shape[1]
    # One point at a time, turn "the true cluster is s" into "the true cluster shares c points with s".
    shared = np.zeros((points + 1, 1 << points))
    shared[0, 1:] = probabilities
    for point in range(points):
        without, having = np.moveaxis(shared.reshape(points + 1, -1, 2, 1 << point), 2, 0)
        shared = np.stack([without + having, without + np.roll(having, 1, axis=0)], axis=2)
    sizes = np.append(0, members.sum(axis=1))
    gains = 2 * _xlogx(np.arange(points + 1)) @ shared.reshape(points + 1, -1) - _xlogx(sizes)
    return next(Subsets(gains, np.zeros(points + 1)).ranked())[0]


def best_by_search(members: np.ndarray, probabilities: np.ndarray, starts: Iterable[np.ndarray]) -> tuple[int, ...]:
    """Improve the best few of `starts`, by moving points and merging clusters, for as long as the loss falls."""
    masks = members.astype(np.float32)

    def overlaps(labels: np.ndarray) -> np.ndarray:
        return (masks @ (labels[:, None] == np.arange(labels.max() + 1)).astype(np.float32)).astype(float)

    def loss(labels: np.ndarray) -> float:
        return float(_xlogx(np.bincount(labels)).sum() - 2 * probabilities @ _xlogx(overlaps(labels)).sum(axis=1))

    def neighbours(labels: np.ndarray) -> Iterable[np.ndarray]:
        sizes, shared = np.append(np.bincount(labels), 0), np.pad(overlaps(labels), ((0, 0), (0, 1)))

        def marginal(step: int) -> np.ndarray:
            fit = probabilities[:, None] * (_xlogx(shared + step) - _xlogx(shared))
            return step * (_xlogx(sizes + step) - _xlogx(sizes) - 2 * masks.T @ fit.astype(np.float32))

        rows, costs = np.arange(len(labels)), marginal(+1)
        staying = costs[rows, labels] = marginal(-1)[rows, labels]
        moved = costs.argmin(axis=1)
        yield moved
        yield np.where(rows == np.argmax(staying - costs.min(axis=1)), moved, labels)  # moves made together can clash
        unions = [probabilities @ _xlogx(shared[:, :-1] + column[:, None]) for column in shared.T[:-1]]
        apart = _xlogx(sizes[:-1]) - 2 * probabilities @ _xlogx(shared[:, :-1])
        merging = _xlogx(sizes[:-1, None] + sizes[:-1]) - 2 * np.array(unions) - apart - apart[:, None]
        np.fill_diagonal(merging, np.inf)
        kept, lost = divmod(int(merging.argmin()), len(merging))
        yield np.where(labels == lost, kept, labels)

    def improved(labels: np.ndarray) -> np.ndarray:
        while True:
            better = min(map(in_order_of_use, neighbours(labels)), key=loss)
            if loss(better) > loss(labels) - 1e-9:
                return labels
            labels = better

    candidates = sorted((start.astype(int) for start in starts), key=loss)[:3]
    return tuple(min(map(improved, candidates), key=loss).tolist())
