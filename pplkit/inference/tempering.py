"""Tempered SMC: bring the evidence in by degrees, and let the particles move and settle after each.

The particles live on islands that never trade them. How far the islands disagree measures the error.
"""

from __future__ import annotations

from math import log
from typing import Any

import numpy as np

from ..batches import Engine, resample
from ..distributions.formulas import log_sum
from ..estimates import worth
from ..posterior import Posterior
from .driver import Inference
from .noise import Coordinates
from .regions import Confined
from .settling import drifted, memory
from .swarm import ISLANDS, Spent, Swarm

_PATIENCE = 8  # turns of settling, for particles that may be in separate modes
_MIXED = 0.25  # the most that particles may remember


class Tempering(Swarm):
    def __init__(self, inference: Inference, engine: Engine, each: int, choices: float, *, bold: bool) -> None:
        super().__init__(inference, engine, Coordinates(inference.rng, ISLANDS * each, choices, bold=bold))
        self.each = each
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
            batch = self.evaluate(np.empty((min(count, 2_000_000 // (1 + len(self.noise.columns))), 0)))
            found.append(self.noise.matrix()[batch.rows])
            fits.append(batch.log_weights)
            tried += self.noise.size
        if survivors < 5 * ISLANDS:
            raise Spent
        self.noise.choices = None  # later coordinates come from the prior, so that they leave the evidence alone
        usable = min(survivors // ISLANDS, self.each)
        rows = (np.arange(ISLANDS)[:, None] * usable + np.arange(self.each) % usable).ravel()
        z = np.concatenate([self._padded(part) for part in found])[rows]
        if isinstance(self.engine, Confined):  # runs outside it have made coordinates that would only slow the moves
            self.noise.forget_unread(self.evaluate(z).rows)
            z = self.noise.matrix()
        self.place(z, np.concatenate(fits)[rows])
        self.log_evidence = np.full(ISLANDS, log(survivors / tried))
        if usable < self.each:
            self.settle()

    def _padded(self, matrix: np.ndarray) -> np.ndarray:
        self.noise.use(matrix)
        return self.noise.matrix()

    def anneal(self, least_evidence: float) -> None:
        """From the prior with its detours, to the posterior, unless the log evidence is sure to end too low."""
        while self.heat < 1 and self.log_evidence.max() + (1 - self.heat) * max(self.fit.max(), 0) >= least_evidence:
            gains = (self.fit - self.detour).reshape(ISLANDS, -1)
            step = _next_step(gains.ravel(), 1 - self.heat)
            self.heat = 1.0 if step == 1 - self.heat else self.heat + step
            self.log_evidence += [log_sum(step * row) - log(self.each) for row in gains]
            rows = np.concatenate([resample(step * row, self.each, self.inference.rng) for row in gains])
            self.keep(rows + np.arange(ISLANDS).repeat(self.each) * self.each)
            self.settle()

    def burn_in(self) -> bool:
        """Move on until the particles no longer drift, and say whether the budget allowed that.

        All islands can lag alike, so their agreement is no proof.
        """
        least = 2 + 3 * self.bends()  # the tails of a curved posterior fill too slowly for a drift to show
        while True:
            before = self.state()
            for turn in range(1, max(least, _PATIENCE) + 1):
                self.settle()
                now = self.state()[:, : before.shape[1]]
                if (mixed := memory(before, now) < _MIXED) and turn >= least:
                    break
            if not drifted(before, now):
                break
            if self.inference.spent() > 0.8:
                return False
            least = 2 * turn
        if mixed:  # so it no longer matters how each island got here
            self.log_evidence = min([self.log_evidence, *self.bridges()], key=np.var)
        return True

    def collect(self, rounds: int) -> Posterior:
        """Keep the particles' results so many more times, moving them in between."""
        for _ in range(rounds):
            if self.values is None:
                batch = self.inference.tallying_afresh(lambda: self.evaluate(self.z))
                self.values = batch.results(np.arange(len(self.z)))
            else:
                self.settle()
            self.kept += self.values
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
