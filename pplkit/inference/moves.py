"""Metropolis-Hastings proposals for a whole population of particles, shaped by the population itself."""

from __future__ import annotations

from typing import Any

import numpy as np

from .bells import Bell, crossed_bells

_REFIT = 8  # moves from one fit of the bells to the next
_AIM = 0.3  # the acceptance rate to tune each step toward


class Moves:
    """Each particle tries one of four kinds of move. The kinds that carry particles farthest are tried most."""

    def __init__(self, rng: np.random.Generator, islands: int) -> None:
        self.rng, self.islands = rng, islands
        self.steps = np.array([1.0, 0.7, 0.2, 0.2])
        self.reach = np.array([4.0, 1.0, 1.0, 1.0])
        self.bells: list[Bell] = []
        self.age = 0  # of the bells, in moves

    def propose(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """New points, and for each the log of how much likelier the way back is than the way there."""
        kinds: Any = self._within_a_bell, self._along_a_difference, self._redrawing_some, self._shifting_some
        shares = np.cumsum(0.05 + 0.8 * self.reach / self.reach.sum())
        self._kinds = shares[:-1].searchsorted(self.rng.random(len(z)))
        proposed, log_ratios = np.empty_like(z), np.empty(len(z))
        for index, kind in enumerate(kinds):
            rows = (self._kinds == index).nonzero()[0]
            proposed[rows], log_ratios[rows] = kind(z, rows, self.steps[index])
        return proposed, log_ratios

    def learn(self, z: np.ndarray, proposed: np.ndarray, accepted: np.ndarray) -> None:
        tries = np.bincount(self._kinds, minlength=4) + 1e-9
        jumps = np.minimum((proposed - z) ** 2 / (z.var(axis=0) + 1e-300), 4).mean(axis=1)
        self.reach = 0.5 * self.reach + np.bincount(self._kinds, accepted * jumps, 4) / tries + 1e-12
        rates = np.bincount(self._kinds, accepted, 4) / tries
        self.steps = (self.steps * np.exp(2 * (rates - _AIM))).clip(1e-3, 1)

    def _within_a_bell(self, z: np.ndarray, rows: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
        if self.age % _REFIT == 0 or len(self.bells[0].centre) != z.shape[1]:
            self.bells = crossed_bells(z)
        self.age += 1
        halves = rows[rows < len(z) // 2], rows[rows >= len(z) // 2]
        steps = [bell.step(z[own], step, self.rng) for own, bell in zip(halves, self.bells, strict=True)]
        proposed, there, back = map(np.concatenate, zip(*steps, strict=True))
        return proposed, back - there

    def _differences(self, z: np.ndarray, rows: np.ndarray, scale: float) -> np.ndarray:
        """Between two others of the same island. Taken whole, one can carry a particle to another mode."""
        size = len(z) // self.islands
        first, second = rows - rows % size + (rows + self.rng.integers(1, size, (2, len(rows)))) % size
        lengths = np.where(self.rng.random(len(rows)) < 0.3, 1.0, scale * self.rng.standard_normal(len(rows)))
        return lengths[:, None] * (z[first] - z[second])

    def _some(self, z: np.ndarray, rows: np.ndarray, share: float) -> np.ndarray:
        chosen = self.rng.random((len(rows), z.shape[1])) < share
        chosen[np.arange(len(rows)), self.rng.integers(z.shape[1], size=len(rows))] = True
        return chosen

    def _along_a_difference(self, z: np.ndarray, rows: np.ndarray, step: float) -> tuple[np.ndarray, float]:
        return z[rows] + self._differences(z, rows, step), 0.0

    def _redrawing_some(self, z: np.ndarray, rows: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
        proposed = np.where(self._some(z, rows, step), self.rng.standard_normal((len(rows), z.shape[1])), z[rows])
        return proposed, 0.5 * (proposed**2 - z[rows] ** 2).sum(axis=1)

    def _shifting_some(self, z: np.ndarray, rows: np.ndarray, step: float) -> tuple[np.ndarray, float]:
        lengths = 10 ** (-2 * self.rng.random((len(rows), 1)) ** 3)  # now and then a very short one
        return z[rows] + self._some(z, rows, step) * lengths * self._differences(z, rows, 1.0), 0.0
