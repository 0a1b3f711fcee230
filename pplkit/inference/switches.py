"""Switches: choices that affect a run's weight only in a few steps, as `binomial(1, p)` or `uniform(0, 1) < p` would.

They are found by repeating runs with other noise for one choice. Between two steps lies the band of one hypothesis.
"""

from __future__ import annotations

from collections.abc import Hashable
from itertools import pairwise
from math import inf
from typing import NamedTuple

import numpy as np

from ..batches import Engine
from ..distributions.formulas import normal_cdf, special
from .bands import Band, Bands, bands_of
from .noise import Coordinates
from .scouts import Survey
from .stiffness import MOST_PROBED, probed

MOST_OUTCOMES = 12  # of one choice
_FEW = 5  # more switches alike than this explain the data point by point, and are no hypotheses
_STANDS_OUT = 10  # times the effect of all the rest
_SLIGHT = 20  # an effect on the log weight
_LUCK = 2  # in logs: how much rarer a good fit must be in one band, for a costly split
_RUNS = {"array": 40, "plain": 10}  # in which every choice is tried
_WITNESSES = 4  # runs in which a switch's steps are looked for
_MOST_TRIED = {"array": 300, "plain": 40}  # choices
_MOST_NOISE = 3_000_000  # numbers held at once
_NUDGE = 1e-6
_FAR = np.array([-6.3, 6.3, -0.2, 0.5, -1.2, 1.6, -0.7, 1.0, 0.1, -2.2])  # as far out as scouts go
_PIECES, _ROUNDS = 16, 3  # each round finds a step's place so many times more closely
_UNLISTED = 0.01  # the most of the prior that may lie beyond the last step that is kept


class Switch(NamedTuple):
    address: Hashable
    bands: list[Band]


class Repeats(Coordinates):
    """Runs that differ in one coordinate only, even if they make a choice that no scout did."""

    def _draw(self, detour: object) -> np.ndarray:
        return np.full(self.size, self.rng.standard_normal())


def _differ(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Whether log weights differ by more than rounding."""
    return ~np.isclose(first, second, rtol=1e-13, atol=1e-13)


def _distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between log weights; 0 unless both runs survived."""
    return abs(np.subtract(first, second, out=np.zeros(first.shape), where=np.minimum(first, second) > -inf))


def _standing_out(effects: np.ndarray) -> np.ndarray:
    """Which of many effects are among one or two that dwarf the rest."""
    top = np.sort(effects)[::-1][:3]
    return effects >= top[:-1][top[:-1] > _STANDS_OUT * top[1:]].min(initial=inf)


class Finder:
    def __init__(self, engine: Engine, scouts: Survey) -> None:
        self.engine, survivors = engine, scouts.batch.rows
        self.noise = scouts.noise.of_rows(np.resize(survivors, _RUNS[engine.name]), Repeats)
        self.runs = self.noise.matrix()
        self.dimensions = 0  # how many choices may affect the weight

    def _vary(self, runs: np.ndarray, columns: np.ndarray | int, z: np.ndarray) -> tuple[int, ...]:
        """Make the noise that of some runs, with z in a column. Returns the shape to which the three broadcast."""
        runs, columns, z = np.broadcast_arrays(runs, columns, z)
        matrix = self.runs[runs.ravel()]
        matrix[np.arange(z.size), columns.ravel()] = z.ravel()
        self.noise.use(matrix)
        return z.shape

    def _fits(self, runs: np.ndarray, columns: np.ndarray | int, z: np.ndarray) -> np.ndarray:
        shape = self._vary(runs, columns, z)
        return self.engine.run(self.noise.size, self.noise).by_row(shape)

    def _changes_stiffness(self, column: int, runs: np.ndarray, bands: list[Band]) -> bool:
        """Whether the other choices need much more luck to fit in one band than in another."""
        luck = np.zeros(self._vary(runs[:, None], column, np.array([band.squeezed(0.0) for band in bands])))
        batch, stiffness = probed(self.engine, self.noise, luck.size, self.noise.continuous_addresses()[:MOST_PROBED])
        luck.flat[batch.rows] = np.log1p(stiffness).sum(axis=1) / 2
        return bool(np.median(np.ptp(luck, axis=1)) > _LUCK)

    def switches(self, *, for_filters: bool = False) -> list[Switch]:
        """The strongest first. Filters can lose any hypothesis, by the order of the data alone."""
        held = bands_of(self.engine)
        places = [(at, column) for (at, shape), column in self.noise.places.items() if not shape and at not in held]
        places = places[: min(_MOST_TRIED[self.engine.name], _MOST_NOISE // (3 * self.runs.size + 1))]
        if not places:
            return []
        columns, runs = np.array([column for _, column in places])[:, None], np.arange(len(self.runs))
        z = self.runs[runs, columns]
        far = np.broadcast_to(np.resize(_FAR, len(runs)), z.shape)
        usual, nudged, moved = self._fits(runs, columns, np.array([z, z + _NUDGE, far]))
        smooth, jumps = _differ(usual, nudged).any(axis=1), _differ(usual, moved)
        self.dimensions = int((smooth | jumps.any(axis=1)).sum()) + len(self.noise.columns) - len(places)
        effects = _distance(usual, moved).sum(axis=1) / jumps.sum(axis=1).clip(1)
        stepwise, tables = np.array(jumps.any(axis=1) & ~smooth), np.array(self.noise.is_table)[columns.ravel()]
        among_many = np.zeros_like(stepwise)
        for alike in (stepwise & tables, stepwise & ~tables):
            if alike.sum() > _FEW:
                among_many |= alike
                few = _standing_out(effects[alike])  # among large effects, that may be only a stray point's cluster
                stepwise[alike] = few & (effects[alike][~few].max() < _SLIGHT)
        found = []
        for index in sorted(stepwise.nonzero()[0], key=lambda index: -effects[index])[:_FEW]:
            (address, column), witnesses = places[index], runs[jumps[index]][:_WITNESSES]
            bands = self._bands(column, witnesses, z[index, witnesses])
            costly = among_many[index] or (len(bands) > _FEW and not for_filters)
            if bands and (not costly or self._changes_stiffness(column, witnesses, bands)):
                found.append(Switch(address, bands))
        return found

    def _bands(self, column: int, runs: np.ndarray, own: np.ndarray) -> list[Band]:
        """Empty if the steps are too many, or move with other choices. The slivers between bands are left out."""
        middle, tail = special().ndtri((np.arange(48) + 0.5) / 48), np.linspace(2.7, 6.3, 10)
        points = np.unique([*middle, *tail, *-tail, *own, *_FAR])[None]
        for _ in range(1 + _ROUNDS):
            fits = self._fits(runs[:, None, None], column, points)
            below, above = fits[..., :-1], fits[..., 1:]
            shared = _differ(below, above).sum(axis=0) >= min(2, len(runs))
            steps = np.column_stack([points[:, :-1][shared], points[:, 1:][shared]])
            tails = normal_cdf(-abs(steps).min(axis=1))
            order = np.argsort(-tails, kind="stable")
            if tails[order[MOST_OUTCOMES - 1 :]].max(initial=0) > _UNLISTED:
                steps = steps[_standing_out(_distance(below, above).sum(axis=0)[shared])]
            else:
                steps = steps[np.sort(order[: MOST_OUTCOMES - 1])]
            if not len(steps):
                return []
            points = np.linspace(steps[:, 0], steps[:, 1], _PIECES + 1, axis=1)
        ends = [(-inf, -inf), *steps.tolist(), (inf, inf)]
        return [Band(low, high, self.noise.is_table[column]) for (_, low), (high, _) in pairwise(ends) if low < high]


def combinations(switches: list[Switch], most: int) -> list[Bands]:
    """Each way that the switches can go, for as many of them as fit."""
    ways: list[Bands] = [{}]
    for switch in switches:
        if len(ways) * len(switch.bands) <= most:
            ways = [way | {switch.address: band} for way in ways for band in switch.bands]
    return ways
