"""Describing a run by its setting of the switches, and its offset from that setting's peak.

In those terms the posterior is close to the prior, and a particle can change its setting and still fit.
"""

from __future__ import annotations

import numpy as np

from ..batches import Batch, Noise
from ..distributions.formulas import normal_cdf
from .noise import Coordinates
from .settings import Setting, Settings

_FLARE = 0.4  # how much heavier a bell's tails are than a normal's
_STRAY = 0.005  # the chance of any band at all, for a switch that is set by itself


class Recentred:
    """An engine whose noise is a setting and an offset. Its weights correct for both."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.name, self.rng = settings, settings.engine.name, settings.inference.rng
        self.known, self.shares = np.array(list(settings.numbers)), settings.shares()
        self.odds = [
            (1 - _STRAY) * np.bincount(column, self.shares, len(bands)) + _STRAY / len(bands)
            for column, bands in zip(self.known.T, settings.bands, strict=True)
        ]
        self.own = settings.probes.of_rows(np.arange(0))  # the model's noise
        self.own.rng = self.rng

    def run(self, n: int, noise: Noise | None = None, *, heed: bool = True, guided: bool = False) -> Batch:
        settings, rows, noise = self.settings, np.arange(n), noise or Coordinates(self.rng, n, None)
        picked, numbers, chances = self._pick(normal_cdf(noise.take("setting", rows, (), 1.0, False)))
        offsets, peaks = noise.take("offset", rows, (len(settings.smooth),), None, True), settings.peaks
        flared = np.sinh(_FLARE * offsets) / _FLARE
        points = peaks.centres[numbers] + sum(peaks.axes[numbers, j] * x[:, None] for j, x in enumerate(flared.T))
        log_ratios = (np.log(np.cosh(_FLARE * offsets)) + (offsets**2 - points**2) / 2).sum(axis=1)
        z = self.rng.standard_normal((n, len(self.own.columns)))
        z[:, settings.smooth] = points
        log_ratios += peaks.log_volumes[numbers] + settings.hold(picked, z) - np.log(chances)
        batch = settings.run(self.own, z)
        return batch._replace(log_weights=batch.log_weights + log_ratios[batch.rows])

    def filter(self, n: int, noise: Noise | None = None) -> Batch:
        raise NotImplementedError("only a whole run has a peak")

    def _pick(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Settings, their numbers, and the chance of picking each.

        Half are known ones. The rest set each switch by itself, so that every setting can be reached.
        """
        alone, u = _decoded(u, np.array([0.5, 0.5]))
        picked, chances = self.known[_decoded(u, self.shares)[0]], np.ones(len(u))
        for column, odds in zip(picked.T, self.odds, strict=True):
            own, u = _decoded(u, odds)
            column[alone > 0] = own[alone > 0]
            chances *= odds[column]
        listed: list[Setting] = list(map(tuple, picked.tolist()))
        self.settings.add(dict.fromkeys(listed, int(self.shares.argmax())))
        numbers = np.array([self.settings.numbers[setting] for setting in listed])
        return picked, numbers, (chances + np.pad(self.shares, (0, len(self.settings.numbers)))[numbers]) / 2


def _decoded(u: np.ndarray, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The outcome that each uniform number picks, and what is left of it, which is uniform again."""
    ends = chances.cumsum()
    picked = ends.searchsorted(u.clip(0, 1 - 1e-15) * ends[-1], "right")
    return picked, 1 - (ends[picked] - u) / chances[picked]
