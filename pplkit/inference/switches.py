"""Switches: choices that affect a run's weight only in a few steps, as `binomial(1, p)` or `uniform(0, 1) < p` would.

They are found by repeating runs with other noise for one choice. Between two steps lies the band of one hypothesis.
"""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from itertools import pairwise
from math import inf, prod
from typing import NamedTuple

import numpy as np

from ..batches import Engine
from ..distributions.formulas import normal_cdf, special
from .bands import Band, Bands, bands_of
from .noise import Coordinates
from .scouts import Survey
from .stiffness import MOST_PROBED, luck, probed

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
EDGE = 6.3  # as far out as scouts go
_FAR = np.array([-EDGE, EDGE, -0.2, 0.5, -1.2, 1.6, -0.7, 1.0, 0.1, -2.2])
_PIECES, _ROUNDS = 16, 3  # each round finds a step's place so many times more closely
_UNLISTED = 0.01  # the most of the prior that may lie beyond the last step that is kept


class Switch(NamedTuple):
    address: Hashable
    bands: list[Band]


class Suspect(NamedTuple):
    address: Hashable
    column: int
    witnesses: np.ndarray  # runs in which it matters
    effect: float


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

    def stiffness(self, suspect: Suspect, bands: list[Band]) -> np.ndarray:
        """For each witness and band, a row with that of each continuous choice; NaN if the run is dropped."""
        shape = self._vary(suspect.witnesses[:, None], suspect.column, np.array([band.squeezed(0.0) for band in bands]))
        batch, found = probed(self.engine, self.noise, prod(shape), self.noise.continuous_addresses()[:MOST_PROBED])
        stiffness = np.full((prod(shape), found.shape[1]), np.nan)
        stiffness[batch.rows] = found
        return stiffness.reshape(*shape, -1)

    @cached_property
    def suspects(self) -> list[Suspect]:
        """The choices that affect the weight only in steps, the strongest first."""
        held = bands_of(self.engine)
        places = [(at, column) for (at, shape), column in self.noise.places.items() if not shape and at not in held]
        places = places[: min(_MOST_TRIED[self.engine.name], _MOST_NOISE // (3 * self.runs.size + 1))]
        if not places:
            return []
        columns, runs = np.array([column for _, column in places])[:, None], np.arange(len(self.runs))
        z = self.runs[runs, columns]
        far = np.resize(_FAR, len(runs))
        far = np.where((abs(far) < EDGE) & (far * z > 0), -far, far)  # mostly across the middle
        usual, nudged, moved = self._fits(runs, columns, np.array([z, z + _NUDGE, far]))
        smooth, jumps = _differ(usual, nudged).any(axis=1), _differ(usual, moved)
        self.dimensions = int((smooth | jumps.any(axis=1)).sum()) + len(self.noise.columns) - len(places)
        distances = _distance(usual, moved)
        effects = distances.sum(axis=1) / jumps.sum(axis=1).clip(1)
        suspects = []
        for index in np.flatnonzero(jumps.any(axis=1) & ~smooth):
            witnesses = sorted(runs[jumps[index]], key=lambda run: distances[index, run] < 1)  # clear survivors first
            suspects.append(Suspect(*places[index], np.array(witnesses[:_WITNESSES]), effects[index]))
        return sorted(suspects, key=lambda suspect: -suspect.effect)

    def switches(self, *, for_filters: bool = False) -> list[Switch]:
        """The strongest first. Filters can lose any hypothesis, by the order of the data alone."""
        effects = np.array([suspect.effect for suspect in self.suspects])
        tables = np.array([self.noise.is_table[suspect.column] for suspect in self.suspects], bool)
        chosen, among_many = np.ones_like(tables), np.zeros_like(tables)
        for alike in (tables, ~tables):
            if alike.sum() > _FEW:
                among_many |= alike
                few = _standing_out(effects[alike])  # among large effects, that may be only a stray point's cluster
                chosen[alike] = few & (effects[alike][~few].max() < _SLIGHT)
        found = []
        for index in chosen.nonzero()[0][:_FEW]:
            bands = self.bands(suspect := self.suspects[index])
            costly = among_many[index] or (len(bands) > _FEW and not for_filters)
            if bands and (not costly or np.median(np.ptp(luck(self.stiffness(suspect, bands)), axis=1)) > _LUCK):
                found.append(Switch(suspect.address, bands))
        return found

    def bands(self, suspect: Suspect, most: int = MOST_OUTCOMES) -> list[Band]:
        """Empty if the steps are too many, or move with other choices. The slivers between bands are left out."""
        column, runs = suspect.column, suspect.witnesses
        middle, tail = special().ndtri((np.arange(48) + 0.5) / 48), np.linspace(2.7, EDGE, 10)
        points = np.unique([*middle, *tail, *-tail, *self.runs[runs, column], *_FAR])[None]
        for _ in range(1 + _ROUNDS):
            fits = self._fits(runs[:, None, None], column, points)
            below, above = fits[..., :-1], fits[..., 1:]
            shared = _differ(below, above).sum(axis=0) >= min(2, len(runs))
            steps = np.column_stack([points[:, :-1][shared], points[:, 1:][shared]])
            tails = normal_cdf(-abs(steps).min(axis=1))
            order = np.argsort(-tails, kind="stable")
            if tails[order[most - 1 :]].max(initial=0) > _UNLISTED:
                steps = steps[_standing_out(_distance(below, above).sum(axis=0)[shared])]
            else:
                steps = steps[np.sort(order[: most - 1])]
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
