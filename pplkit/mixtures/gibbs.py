"""A collapsed Gibbs sweep: each point in turn leaves its cluster and picks one again, given all the others.

Done a point at a time, that is far too slow in Python. But once a point's random numbers are fixed, its choice
seldom depends on the small changes made just before its turn. So guess the choices of a whole window of points, work
out what each point would see if the guesses before it were right, and let them all choose. Everything up to the first
choice that differs from its guess is what the one-at-a-time sweep would have done, and the other choices are the next
guesses. Nothing is approximated.
"""

from __future__ import annotations

import numpy as np

from .families import totals_by_label
from .problem import Problem, in_order_of_use

_SPARE = 2  # empty slots added at a time, for new clusters
_WINDOW = 3000  # pairs of a point and a slot


def sweep(problem: Problem, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    statistics, labels, guesses = problem.family.statistics, labels.copy(), labels.copy()
    totals = totals_by_label(statistics, labels)
    noise = np.empty((0, len(totals)))
    start, reach = 0, problem.size  # the window shrinks while guesses keep failing
    while start < problem.size:
        if totals[:, 0].all():
            totals = np.vstack([totals, np.zeros((_SPARE, totals.shape[1]))])
            noise = np.hstack([noise, _gumbel(rng, len(noise), _SPARE)])
        end = min(start + max(8, min(reach, _WINDOW // len(totals))), problem.size)
        noise = np.vstack([noise, _gumbel(rng, max(0, end - start - len(noise)), len(totals))])
        span = slice(start, end)
        points, old, guessed = statistics[span], labels[span], guesses[span]
        versions, seen = _foresee(totals, points, old, guessed)
        chosen, had_room = _choose(problem, versions, seen, span, old, noise[: len(old)])
        # A point that saw no empty slot could not open a cluster, so it must wait for more slots.
        stops = np.flatnonzero((chosen != guessed) | ~had_room)
        settled = int(stops[0] + had_room[stops[0]]) if len(stops) else len(old)
        last = settled - 1
        totals = versions[seen[last]]
        totals[old[last]] -= points[last]
        totals[chosen[last]] += points[last]
        guesses[span], labels[start : start + settled] = chosen, chosen[:settled]
        start, noise, reach = start + settled, noise[settled:], reach * 3 // 4 + 4 * settled
    return in_order_of_use(labels)


def _gumbel(rng: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    """Adding this noise to log weights, and taking the largest, picks in proportion to the weights."""
    return -np.log(rng.standard_exponential((rows, columns)))


def _foresee(totals: np.ndarray, points: np.ndarray, old: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every version of every slot's totals as the points move in turn, and which of them each point sees."""
    moves = old != new
    movers = np.flatnonzero(moves)
    if not len(movers):
        return totals, np.broadcast_to(np.arange(len(totals)), (len(points), len(totals)))
    turns = np.arange(1, len(movers) + 1)
    changes = np.zeros((len(movers) + 1, *totals.shape))
    changes[0], changes[turns, old[movers]], changes[turns, new[movers]] = totals, -points[movers], points[movers]
    changed = changes[:, :, 0] != 0
    changed[0] = True
    latest = np.maximum.accumulate(changed * (changed.cumsum().reshape(changed.shape) - 1), axis=0)
    return changes.cumsum(axis=0)[changed], latest[moves.cumsum() - moves]


def _choose(
    problem: Problem, versions: np.ndarray, seen: np.ndarray, span: slice, old: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The slot that each point picks, and whether an empty one was on offer."""
    rows, sizes = np.arange(len(old)), versions[:, 0]
    own = rows, old
    others = sizes[seen]
    others[own] -= 1
    empty = others == 0
    # A point that is alone stands for a new cluster where it is, which spares it a needless move.
    fresh = rows, np.where(empty[own], old, empty.argmax(axis=1))
    log_weights = np.log(others, out=np.full(others.shape, -np.inf), where=~empty)
    log_weights += problem.family.log_predictive(versions, problem.family.statistics[span], seen, own)
    # An emptied slot's totals hold rounding errors, which could swamp a broad prior, so they are not used.
    occupied = seen.shape[1] - empty.sum(axis=1)
    log_weights[fresh] = problem.concentration.log_opening[occupied] + problem.scores_alone[span]
    return (log_weights + noise).argmax(axis=1), empty[fresh]
