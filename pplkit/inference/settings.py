"""The settings of a model's switches that are worth sampling, each with the peak of its posterior."""

from __future__ import annotations

from itertools import product
from math import inf, prod
from typing import Any

import numpy as np

from ..batches import Batch
from .coins import Fair
from .driver import Inference
from .indicators import MILD
from .noise import HOPELESS, Coordinates
from .peaks import Peaks, climb
from .stiffness import MOST_PROBED
from .swarm import Spent
from .switches import EDGE, Repeats, Switch

_BEAM = 2  # settings with each number of indicators on, whose neighbours are always tried
_UNEXPLORED = 0.02  # of the evidence found, in settings whose neighbours are not
_MOST_EXPLORED, _MOST_SETTINGS = 100, 10_000
_AT_ONCE = 200  # settings
_LEAST_ROWS, _MOST_ROWS = {"array": 200, "plain": 1}, 20_000  # in a batch. The array engine would decline fewer.
_STARTS, _TRIALS, _ALL_CHECKED = 8, 200, 48
_EXTRA_CARE = {"array": 32, "plain": 4}  # times as many starts, for the best setting
_APART = 3  # widths of a bell, for two peaks

Setting = tuple[int, ...]  # the number of a band for each switch, where 0 is the loosest


class Unsuited(Exception):
    """The settings leave open some discrete choice that matters, or they are too many or too large."""


class Probes(Repeats):
    """Noise for runs of the search's own making."""

    def excuses(self, rows: Any) -> bool:
        return True


class Settings:
    def __init__(self, inference: Inference, engine: Fair, noise: Coordinates, switches: list[Switch]) -> None:
        self.inference, self.engine, self.probes = inference, engine, noise.of_rows(np.arange(0), Probes)
        self.bands = [switch.bands for switch in switches]
        self.columns = [noise.places[switch.address, ()] for switch in switches]
        empty, full = (0,) * len(switches), tuple(len(bands) - 1 for bands in self.bands)
        trials = inference.rng.integers(np.add(full, 1), size=(_TRIALS, len(full)))
        trials[: _TRIALS // 4] = full
        self.hold(trials, z := inference.rng.standard_normal((_TRIALS, len(noise.columns))))
        self._fits(z)  # they may make choices that no scout did
        self.width = len(self.probes.columns)
        self.smooth = np.setdiff1d(np.flatnonzero(self.probes.continuous), self.columns)
        points = MILD * inference.rng.standard_normal((_TRIALS, len(self.smooth)))
        if len(self.smooth) > MOST_PROBED or not self._decide(trials, points, EDGE):
            raise Unsuited
        self.numbers = {empty: 0, full: 1}
        self._starts = np.vstack([np.zeros(len(self.smooth)), points[:_STARTS]])
        self.peaks = self._climb([empty, full], np.array([self._starts] * 2))
        self._explore()

    def shares(self) -> np.ndarray:
        """Of the evidence found, roughly, for each setting in the order of their numbers."""
        shares = np.exp(self._log_masses() - self._log_masses().max())
        return shares / shares.sum()

    def _log_masses(self) -> np.ndarray:
        return self.peaks.heights.clip(-HOPELESS) + self.peaks.log_volumes

    def hold(self, settings: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Squeeze the switches' noise into their bands, in place. Returns the log of the bands' share of the prior."""
        log_shares = np.zeros(len(z))
        for column, bands, chosen in zip(self.columns, self.bands, settings.T, strict=True):
            for number, band in enumerate(bands):
                z[chosen == number, column] = band.squeezed(z[chosen == number, column])
            log_shares += np.log([band.mass for band in bands])[chosen]
        return log_shares

    def add(self, nearby: dict[Setting, int]) -> None:
        """Find the peaks of new settings, each from that of a known one, or else from the middle of the prior."""
        new = [setting for setting in nearby if setting not in self.numbers]
        if len(self.numbers) + len(new) > _MOST_SETTINGS:
            raise Unsuited
        for start in range(0, len(new), _AT_ONCE):
            some = new[start : start + _AT_ONCE]
            starts = self.peaks.centres[[nearby[setting] for setting in some]]
            peaks = self._climb(some, np.hstack([starts[:, None], np.array([self._starts] * len(some))]))
            self.peaks = Peaks(*map(np.concatenate, zip(self.peaks, peaks, strict=True)))
            self.numbers |= {setting: number for number, setting in enumerate(some, start=len(self.numbers))}

    def run(self, noise: Coordinates, z: np.ndarray) -> Batch:
        if self.inference.spent() >= 2 or len(z) > self.inference.runs_left():
            raise Spent
        noise.use(z)
        return self.engine.run(len(z), noise)

    def _fits(self, z: np.ndarray) -> np.ndarray:
        size = max(len(z), _LEAST_ROWS[self.engine.name])
        return self.run(self.probes, np.resize(z, (size, z.shape[1]))).by_row(size)[: len(z)]

    def _decide(self, settings: np.ndarray, points: np.ndarray, edge: float) -> bool:
        """Whether a setting and a point fix the weight, whatever the rest of the noise is within an edge."""
        fits = []
        for spread in 1, 3:
            z = self.inference.rng.normal(0, spread, (len(points), self.width)).clip(-EDGE, EDGE)
            self.hold(settings, z)
            z = z.clip(-edge, edge)
            z[:, self.smooth] = points
            fits.append(self._fits(z))
        return np.allclose(fits[0], fits[1], rtol=1e-9)

    def _climb(self, settings: list[Setting], starts: np.ndarray) -> Peaks:
        log_shares = self.hold(np.array(settings), held := np.zeros((len(settings), self.width)))

        def fits(which: np.ndarray, points: np.ndarray) -> np.ndarray:
            log_weights = log_shares[which]
            for start in range(0, len(which), _MOST_ROWS):
                z = held[which[part := slice(start, start + _MOST_ROWS)]]
                z[:, self.smooth] = points[part]
                log_weights[part] += self._fits(z)
            return log_weights

        return climb(fits, starts)

    def are_single_hills(self) -> bool:
        """Whether climbs from anywhere end alike. A setting where no start survived may be possible elsewhere."""
        best = list(self.numbers)[self.shares().argmax()]
        # The best may lie in a last band, which holds all that is past the edge.
        decided = self._decide(np.array([best] * _TRIALS), self.peaks.centres[[self.numbers[best]] * _TRIALS], inf)
        self.add(dict.fromkeys(checked := self._spread_out(), self.numbers[best]))
        if not decided or self.peaks.heights.min() == -inf:
            return False
        for group in [best] * _EXTRA_CARE[self.engine.name], checked:
            numbers = np.repeat([self.numbers[setting] for setting in group], _STARTS)
            starts = self.inference.rng.standard_normal((len(numbers), 1, len(self.smooth)))
            others = self._climb([setting for setting in group for _ in range(_STARTS)], starts)
            offsets = np.linalg.solve(
                self.peaks.axes[numbers], (others.centres - self.peaks.centres[numbers])[..., None]
            )
            apart = np.linalg.norm(offsets, axis=(1, 2)) > _APART
            rivals = others.reached | (others.heights > self.peaks.heights[numbers])
            if not self.peaks.reached[numbers].all() or (apart & rivals).any():
                return False
        return True

    def _spread_out(self) -> list[Setting]:
        """All the settings if they are few, or else some that between them use every band."""
        sizes = [len(bands) for bands in self.bands]
        if prod(sizes) <= _ALL_CHECKED:
            return list(product(*map(range, sizes)))
        in_step = np.minimum.outer(np.arange(max(sizes)), np.subtract(sizes, 1))
        at_random = self.inference.rng.integers(sizes, size=(_STARTS, len(sizes)))
        return list(dict.fromkeys(map(tuple, np.vstack([in_step, at_random]).tolist())))

    def _explore(self) -> None:
        """Try the neighbours of the likeliest settings, and of the best of each size, which keep partners together."""
        explored: set[int] = set()
        while True:
            settings = list(self.numbers)
            order = np.argsort(-self._log_masses().round(2), kind="stable")
            sizes, left = np.count_nonzero(settings, axis=1)[order], self.shares()[order][::-1].cumsum()[::-1]
            leaders = [order[left > _UNEXPLORED][:_MOST_EXPLORED], *(order[sizes == n][:_BEAM] for n in set(sizes))]
            if not (due := sorted(set(np.concatenate(leaders).tolist()) - explored)):
                return
            explored.update(due)
            changes = [(at, band) for at, bands in enumerate(self.bands) for band in range(len(bands))]
            self.add({(*settings[n][:at], band, *settings[n][at + 1 :]): n for n in due for at, band in changes})
