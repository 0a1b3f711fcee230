"""Tempered SMC: bring the evidence in by degrees, and let the particles move and settle after each.

The particles live on islands that never trade them. How far the islands disagree measures the error.
"""

from __future__ import annotations

from math import log
from typing import Any

import numpy as np

from ..batches import Batch, Engine, resample
from ..distributions.base import FARTHEST_NOISE
from ..distributions.formulas import log_sum
from ..estimates import worth
from ..posterior import Posterior
from .driver import Inference
from .moves import Moves
from .noise import Coordinates
from .regions import Confined

ISLANDS = 20
MOST_COORDINATES = 400


class Spent(Exception):
    """The budget ended, or the model has too many choices."""


class Tempering:
    def __init__(self, inference: Inference, engine: Engine, each: int, choices: float, *, bold: bool) -> None:
        self.inference, self.engine, self.each = inference, engine, each
        self.noise = Coordinates(inference.rng, ISLANDS * each, choices, bold=bold)
        self.moves = Moves(inference.rng, ISLANDS)
        self.heat = 0.0  # the power to which the evidence is raised
        self.values: list[Any] | None = None  # each particle's result, once it matters
        self.kept: list[Any] = []
        self._start()

    def _start(self) -> None:
        """Find runs that satisfy the hard conditions, and deal them out."""
        size, tried, before = ISLANDS * self.each, 0, self.inference.spent()
        found: list[np.ndarray] = []
        fits: list[np.ndarray] = []
        while (survivors := sum(map(len, fits))) < size:
            if self.inference.spent() > before + (0.3 if survivors else 0.1):
                break
            count = self.inference.next_size(self.engine, tried, survivors, size) if tried else size
            batch = self._evaluate(np.empty((min(count, 2_000_000 // (1 + len(self.noise.columns))), 0)))
            found.append(self.noise.matrix()[batch.rows])
            fits.append(batch.log_weights)
            tried += self.noise.size
        if survivors < 5 * ISLANDS:
            raise Spent
        self.noise.choices = None  # later coordinates come from the prior, so that they leave the evidence alone
        usable = min(survivors // ISLANDS, self.each)
        rows = (np.arange(ISLANDS)[:, None] * usable + np.arange(self.each) % usable).ravel()
        self.z, self.fit = np.concatenate([self._padded(part) for part in found])[rows], np.concatenate(fits)[rows]
        if isinstance(self.engine, Confined):  # runs outside it have made coordinates that would only slow the moves
            self.noise.forget_unread(self._evaluate(self.z).rows)
            self.z = self.noise.matrix()
        self.detour = self.noise.log_ratios(self.z)
        self.log_evidence = np.full(ISLANDS, log(survivors / tried))
        if usable < self.each:
            self._settle()

    def _padded(self, matrix: np.ndarray) -> np.ndarray:
        self.noise.use(matrix)
        return self.noise.matrix()

    def _evaluate(self, z: np.ndarray) -> Batch:
        if self.inference.spent() >= 1 + self.heat or len(z) > self.inference.runs_left():
            raise Spent
        self.noise.use(z)
        batch = self.engine.run(len(z), self.noise)
        if len(self.noise.columns) > MOST_COORDINATES:
            raise Spent
        return batch

    def anneal(self, least_evidence: float) -> None:
        """From the prior with its detours, to the posterior, unless the log evidence is sure to end too low."""
        while self.heat < 1 and self.log_evidence.max() + (1 - self.heat) * max(self.fit.max(), 0) >= least_evidence:
            gains = (self.fit - self.detour).reshape(ISLANDS, -1)
            step = _next_step(gains.ravel(), 1 - self.heat)
            self.heat = 1.0 if step == 1 - self.heat else self.heat + step
            self.log_evidence += [log_sum(step * row) - log(self.each) for row in gains]
            rows = np.concatenate([resample(step * row, self.each, self.inference.rng) for row in gains])
            rows += np.arange(ISLANDS).repeat(self.each) * self.each
            self.z, self.fit, self.detour = self.z[rows], self.fit[rows], self.detour[rows]
            self._settle()
        self.values = self.inference.tallying_afresh(lambda: self._evaluate(self.z)).results(np.arange(len(self.z)))

    def _settle(self) -> None:
        """Move the particles until they have mostly forgotten where they were, or forget no further."""
        before, memories = np.column_stack([self.z, self.fit]), [1.0] * 4
        for _ in range(min(12 + self.z.shape[1] // 3, 60) if self.z.shape[1] else 0):
            self._move()
            now = np.column_stack([self.z[:, : before.shape[1] - 1], self.fit])
            spreads = now.var(axis=0) + before.var(axis=0)
            likeness = 1 - (now - before).var(axis=0)[spreads > 1e-18] / spreads[spreads > 1e-18]
            memories.append(float(np.mean(likeness.clip(0) ** 4) ** 0.25) if len(likeness) else 0.0)
            stalled = len(memories) > 10 and memories[-5] - memories[-1] < 0.01
            if memories[-1] < (0.05 if len(memories) < 8 else 0.4) or stalled:
                break

    def _move(self) -> None:
        proposed, log_ratios = self.moves.propose(self.z)
        if abs(proposed).max() > FARTHEST_NOISE:  # a stray leap must not pass for a posterior that is out of reach
            strays = ((abs(proposed) > FARTHEST_NOISE) & (abs(self.z).max(axis=0) < 25)).any(axis=1)
            proposed[strays], log_ratios[strays] = self.z[strays], -np.inf
        batch = self._evaluate(proposed)
        if len(self.noise.columns) > self.z.shape[1]:  # a choice that no particle had made before
            proposed = self.noise.matrix()
            self.z = np.hstack([self.z, proposed[:, self.z.shape[1] :]])
        rows, detour = batch.rows, self.noise.log_ratios(proposed[batch.rows])
        gain = self.heat * (batch.log_weights - self.fit[rows]) + (1 - self.heat) * (detour - self.detour[rows])
        gain += (log_ratios + 0.5 * (self.z**2 - proposed**2).sum(axis=1))[rows]
        won = (-self.inference.rng.standard_exponential(len(rows)) < gain).nonzero()[0]
        accepted = np.zeros(len(self.z), bool)
        accepted[rows[won]] = True
        self.moves.learn(self.z, proposed, accepted)
        self.z[accepted], self.fit[accepted], self.detour[accepted] = (
            proposed[accepted],
            batch.log_weights[won],
            detour[won],
        )
        self.inference.steps += self.z.size / 10
        if self.values is not None:
            for row, value in zip(rows[won].tolist(), batch.results(won), strict=True):
                self.values[row] = value

    def collect(self, rounds: int) -> Posterior:
        """Keep the particles' results so many more times, moving them in between."""
        for _ in range(rounds):
            if self.kept:
                self._settle()
            self.kept += self.values or []
        islands = np.arange(len(self.kept)) // self.each % ISLANDS
        facts = {"sampled": True, "lineages": [islands], "log_evidence": log_sum(self.log_evidence) - log(ISLANDS)}
        return self.inference.posterior(self.kept, self.log_evidence[islands], "smc", self.engine.name, **facts)


def _next_step(gains: np.ndarray, most: float) -> float:
    """The largest rise in heat after which the particles are still worth half their number."""
    gains = np.maximum(gains - gains.max(), -1e300)
    if worth(np.exp(most * gains)) >= len(gains) / 2:
        return most
    low, high = -700.0, log(most)
    for _ in range(16):
        middle = (low + high) / 2
        low, high = (middle, high) if worth(np.exp(np.exp(middle) * gains)) >= len(gains) / 2 else (low, middle)
    return float(np.exp(low))
