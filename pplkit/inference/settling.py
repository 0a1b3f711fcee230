"""Reading a population of particles: whether it has settled, and the evidence once it has."""

from __future__ import annotations

from math import log

import numpy as np

from ..distributions.formulas import log_sum

_TAILS = [0.03, 0.97]


def likeness(before: np.ndarray, now: np.ndarray) -> np.ndarray:
    """For each column that varies, how much its rows remember: 1 if they have not moved, 0 if they have forgotten."""
    spreads = now.var(axis=0) + before.var(axis=0)
    return (1 - (now - before).var(axis=0)[spreads > 1e-18] / spreads[spreads > 1e-18]).clip(0)


def _with_tails(before: np.ndarray, now: np.ndarray) -> list[np.ndarray]:
    low, high = np.quantile(np.vstack([before, now]), _TAILS, axis=0)
    return [np.hstack([state, state < low, state > high]) for state in (before, now)]


def memory(before: np.ndarray, now: np.ndarray) -> float:
    """The most that the rows remember of any column, or of being in its tails, where particles stick the longest."""
    return float(likeness(*_with_tails(before, now)).max(initial=0))


def drifted(before: np.ndarray, now: np.ndarray) -> bool:
    """Whether any column's mean, or the share in either of its tails, has changed by more than chance."""
    changes = np.subtract(*_with_tails(before, now))
    scores = abs(changes.sum(axis=0)) / (np.linalg.norm(changes, axis=0) + 1e-6)
    return bool(scores.max() > 0.5 + (2 * log(2 * len(scores))) ** 0.5)


def bridged(own: np.ndarray, drawn: np.ndarray, islands: int) -> np.ndarray:
    """Each island's log evidence, by bridge sampling.

    Both arguments are logs of the unnormalised posterior over a bell: at the particles, and at draws from the bell.
    """
    estimate = float(np.median(own))
    for _ in range(30):
        toward, away = -np.logaddexp(0, estimate - drawn), -np.logaddexp(0, own - estimate)
        estimate += (step := log_sum(toward) - log_sum(away))
        if abs(step) < 1e-4:
            break
    ratios = np.exp(toward).reshape(islands, -1).sum(axis=1) + 1e-30
    ratios /= np.exp(away).reshape(islands, -1).sum(axis=1) + 1e-30
    return estimate + np.log(ratios / ratios.mean())
