"""Particles that move together by Metropolis-Hastings steps, under evidence raised to some power."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf, log, pi
from typing import Any, NamedTuple

import numpy as np

from ..batches import Batch, Engine, Noise
from .bells import crossed_bells
from .centring import Centred
from .driver import Inference
from .moves import Moves
from .noise import HOPELESS, Coordinates
from .settling import bridged, likeness

ISLANDS = 20
MOST_COORDINATES = 400
_NEAR = 8  # standard deviations of the prior that a leap may reach from anywhere


class Spent(Exception):
    """The budget ended, or the model has too many choices."""


class Trial(NamedTuple):
    batch: Batch
    z: np.ndarray
    log_slope: np.ndarray  # as in `Centred`; -inf for a point that could not be tried


class Swarm:
    heat = 0.0  # the power to which the evidence is raised. The detours fade as it rises.
    values: list[Any] | None = None  # each particle's result, once it matters

    def __init__(self, inference: Inference, engine: Engine, noise: Coordinates) -> None:
        self.inference, self.engine, self.noise = inference, engine, noise
        self.moves = {centred: Moves(inference.rng, ISLANDS) for centred in (False, True)}

    def place(self, z: np.ndarray, fit: np.ndarray) -> None:
        """Start from this noise, with these log weights."""
        self.dependent, continuous = set[int](), set(np.flatnonzero(self.noise.continuous).tolist())
        if continuous and z.shape[1] > 1:
            batch, centred = self._evaluate_centred(z[:: max(1, len(z) // 200)], continuous, given=False)
            self.dependent = centred.dependent(batch.rows)
        self.z, self.fit, self.detour = z, fit, self.noise.log_ratios(z)

    def keep(self, rows: np.ndarray) -> None:
        self.z, self.fit, self.detour = self.z[rows], self.fit[rows], self.detour[rows]

    def state(self) -> np.ndarray:
        return np.column_stack([self.fit.clip(-HOPELESS), self.z])

    def bends(self) -> int:
        """How many pivots its bell needs, in whichever description of the runs is the straighter."""
        return min((len(moves.bells[0].pivots) for moves in self.moves.values() if moves.bells), default=0)

    def evaluate(self, z: np.ndarray) -> Batch:
        self.noise.use(z)
        return self._run(self.noise)

    def _evaluate_centred(self, points: np.ndarray, columns: set[int], *, given: bool) -> tuple[Batch, Centred]:
        self.noise.use(points.copy())
        return self._run(centred := Centred(self.noise, columns, given=given)), centred

    def _run(self, noise: Noise) -> Batch:
        if self.inference.spent() >= 1 + self.heat or self.noise.size > self.inference.runs_left():
            raise Spent
        batch = self.engine.run(self.noise.size, noise)
        if len(self.noise.columns) > MOST_COORDINATES:
            raise Spent
        return batch

    def _descriptions(self) -> Iterator[tuple[bool, np.ndarray, np.ndarray]]:
        """The particles by their values, if that makes a difference, and then by their noise; each with its slope."""
        if self.dependent:
            centred = self._evaluate_centred(self.z, self.dependent, given=False)[1]
            yield True, centred.points()[:, : self.z.shape[1]], centred.log_slope()
        if self.z.size:
            yield False, self.z, np.zeros(len(self.z))

    def _try(self, start: np.ndarray, proposed: np.ndarray, *, centred: bool) -> Trial:
        far = ~(abs(proposed) <= np.maximum(1.25 * abs(start).max(axis=0) + 1, _NEAR))
        far[:, list(self.dependent) if centred else []] = False
        strays = far.any(axis=1)  # the model need not be asked about absurd values
        proposed[strays], log_slope = start[strays], np.where(strays, -inf, 0.0)
        if not centred:
            return Trial(self.evaluate(proposed), self.noise.matrix(), log_slope)
        batch, paired = self._evaluate_centred(proposed, self.dependent, given=True)
        return Trial(batch, self.noise.matrix(), log_slope + paired.log_slope())

    def settle(self) -> None:
        """Move the particles until they have mostly forgotten where they were, or forget no further."""
        for centred, points, log_slope in self._descriptions():
            before, memories = self.state(), [1.0] * 4
            self.moves[centred].age = 0
            for _ in range(min(12 + self.z.shape[1] // 3, 60)):
                points = self._move(points, log_slope, centred=centred)
                alike = likeness(before, self.state()[:, : before.shape[1]])
                memories.append(float(np.mean(alike**4) ** 0.25) if len(alike) else 0.0)
                stalled = len(memories) > 10 and memories[-5] - memories[-1] < 0.01
                if memories[-1] < (0.05 if len(memories) < 8 else 0.4) or stalled:
                    break

    def _move(self, points: np.ndarray, log_slope: np.ndarray, *, centred: bool) -> np.ndarray:
        """One step for each particle. It updates `log_slope`, and returns the new points."""
        proposed, log_ratios = self.moves[centred].propose(points)
        batch, z, new_slope = self._try(points, proposed, centred=centred)
        log_ratios += new_slope - np.where(log_slope > -inf, log_slope, inf)
        if (new := z[:, points.shape[1] :]).size:  # choices that no particle had made before
            self.z, points, proposed = (np.hstack([part, new]) for part in (self.z, points, proposed))
        rows, detour = batch.rows, self.noise.log_ratios(z[batch.rows])
        gain = self.heat * (batch.log_weights - self.fit[rows]) + (1 - self.heat) * (detour - self.detour[rows])
        gain += (log_ratios + _log_prior(z) - _log_prior(self.z))[rows]
        won = (-self.inference.rng.standard_exponential(len(rows)) < gain).nonzero()[0]
        accepted = np.zeros(len(z), bool)
        accepted[rows[won]] = True
        self.moves[centred].learn(points, proposed, accepted)
        self.z[accepted], self.fit[accepted], self.detour[accepted] = z[accepted], batch.log_weights[won], detour[won]
        log_slope[accepted] = new_slope[accepted]
        self.inference.steps += z.size / 10
        if self.values is not None:
            for row, value in zip(rows[won].tolist(), batch.results(won), strict=True):
                self.values[row] = value
        return np.where(accepted[:, None], proposed, points) if centred else self.z

    def bridges(self) -> Iterator[np.ndarray]:
        """At full heat: each island's log evidence, by comparing its particles with fresh draws from a bell."""
        for centred, points, log_slope in self._descriptions():
            halves = zip(crossed_bells(points), np.split(points, 2), strict=True)
            steps = [bell.step(half, 1, self.inference.rng) for bell, half in halves]
            drawn, bell_at_drawn, bell_at_own = map(np.concatenate, zip(*steps, strict=True))
            batch, z, new_slope = self._try(points, drawn, centred=centred)
            at_own = self.fit + log_slope + _log_prior(self.z) - bell_at_own
            at_drawn = batch.by_row(len(z)) + new_slope + _log_prior(z[:, : points.shape[1]]) - bell_at_drawn
            if np.isfinite(at_own).all() and np.isfinite(at_drawn).any():
                yield bridged(at_own, at_drawn, ISLANDS)


def _log_prior(z: np.ndarray) -> np.ndarray:
    return -0.5 * ((z**2).sum(axis=1) + z.shape[1] * log(2 * pi))
