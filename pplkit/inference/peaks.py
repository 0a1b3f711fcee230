"""The peaks of many posteriors over noise, found together by Newton's method, each with a bell around it."""

from __future__ import annotations

from collections.abc import Callable
from math import inf
from typing import NamedTuple

import numpy as np

from .noise import HOPELESS

_NUDGE = 3e-5
_LENGTHS = np.array([1, 2, 0.5, 0.2, 0.05, 0.01, 1e-3, 1e-4])  # of a step, to try
_LONGEST = 2  # standard deviations of the prior, along any coordinate
_CLOSE = 0.01  # in log height
_FLATTEST = 0.2  # the least curvature, where the prior's is 1
_MOST_TURNS = 60

Fits = Callable[[np.ndarray, np.ndarray], np.ndarray]  # log weights, given which posterior and a point, for many


class Peaks(NamedTuple):
    centres: np.ndarray
    heights: np.ndarray  # the log weight, less the prior's cost; -inf if no start survived
    axes: np.ndarray  # for each, a matrix from round noise to offsets
    log_volumes: np.ndarray
    reached: np.ndarray  # False where the climb met an edge or a saddle, or did not end


def climb(fits: Fits, starts: np.ndarray) -> Peaks:
    """Each posterior has a row of starts, and takes the best."""
    count, _, size = starts.shape
    centres, heights = _best(fits, np.arange(count), starts)
    peaks = Peaks(centres, heights, np.tile(np.eye(size), (count, 1, 1)), np.zeros(count), np.zeros(count, bool))
    climbing = (heights > -inf).nonzero()[0]
    for _ in range(_MOST_TURNS):
        if not len(climbing):
            break
        slopes, curvatures = _derivatives(fits, climbing, centres[climbing])
        smooth = (abs(curvatures) < HOPELESS).all(axis=(1, 2))
        climbing, slopes = climbing[smooth], slopes[smooth]
        firmness, directions = np.linalg.eigh(curvatures[smooth])
        widths = abs(firmness).clip(_FLATTEST) ** -0.5
        # The symmetric root is the same whichever way a processor turns axes of equal width.
        axes = peaks.axes[climbing] = directions * widths[:, None] @ directions.transpose(0, 2, 1)
        peaks.log_volumes[climbing] = np.log(widths).sum(axis=1)
        steps = (axes @ (axes @ slopes[..., None]))[..., 0]
        promised = (steps * slopes).sum(axis=1) / 2
        steps /= (abs(steps).max(axis=1, keepdims=True) / _LONGEST).clip(1)
        there, higher = _best(fits, climbing, centres[climbing, None] + _LENGTHS[:, None] * steps[:, None])
        gains = higher - heights[climbing]
        centres[climbing[gains > 0]], heights[climbing[gains > 0]] = there[gains > 0], higher[gains > 0]
        done = (gains < 1e-6) | (np.maximum(gains, promised) < _CLOSE)
        peaks.reached[climbing] = done & (firmness.min(axis=1) > -_FLATTEST)
        climbing = climbing[~done]
    return peaks


def _best(fits: Fits, which: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The highest point of each row, and its height."""
    count, tries, size = points.shape
    heights = fits(which.repeat(tries), points.reshape(-1, size)).reshape(count, tries) - (points**2).sum(axis=2) / 2
    return points[np.arange(count), heights.argmax(axis=1)], heights.max(axis=1)


@np.errstate(invalid="ignore", over="ignore")
def _derivatives(fits: Fits, which: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slopes and downward curvatures of the height, by differences. Only coordinates that matter are paired."""
    count, size = points.shape
    nudges = _NUDGE * np.eye(size)
    star = points[:, None] + np.vstack([np.zeros(size), nudges, -nudges])
    around = fits(which.repeat(1 + 2 * size), star.reshape(-1, size)).reshape(count, -1)
    up, down = np.split(around[:, 1:] - around[:, :1], 2, axis=1)
    matters = (up != 0) | (down != 0)
    own, i, j = np.triu(matters[:, :, None] & matters[:, None], 1).nonzero()
    bends = (up + down)[:, None] * np.eye(size)
    both = fits(which[own], points[own] + nudges[i] + nudges[j]) - around[own, 0]
    bends[own, i, j] = bends[own, j, i] = both - up[own, i] - up[own, j]
    return (up - down) / (2 * _NUDGE) - points, np.eye(size) - bends / _NUDGE**2
