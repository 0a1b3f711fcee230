"""The plain engine, for the samplers that work on batches: it simply calls the model again and again."""

from __future__ import annotations

import sys
from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np

from ..batches import LINEAGES, Batch, Noise, listed, next_generation
from ..distributions import Distribution
from ..distributions.base import TooFarOut
from ..runtime import Run
from .addresses import Addressed
from .audit import Replay

if TYPE_CHECKING:
    from .driver import Inference

_CHECKPOINTS = 40  # a filter replays each particle at every one, so their number must not grow with the model


class Heedless(Run):
    heeds_evidence = False


class Guided(Run):
    takes_hints = True


class Noisy(Addressed):
    """Takes its choices from one row of noise."""

    def __init__(self, inference: Inference, noise: Noise, row: int) -> None:
        super().__init__(inference)
        self.noise, self.row = noise, row
        self.rounds = self._factors_seen = 0

    def choose(self, dist: Distribution) -> Any:
        if self.factors > self._factors_seen:
            self.rounds, self._factors_seen = self.rounds + 1, self.factors
        # In `normal(0, 1) if flip() else 0`, a flip must keep its noise whether or not earlier ones were true.
        return self.from_noise(dist, self.address(sys._getframe(3), apart=dist.continuous))

    def from_noise(self, dist: Distribution, address: int) -> Any:
        z = self.noise.take(address, self.row, dist.noise_shape, dist.rarest(), dist.continuous, dist)
        return dist.from_noise(z)


class Particle(Replay):
    """Repeats the choices made so far, then goes on until so much more evidence has arrived."""

    paused_at = -inf  # its log weight, if it was stopped

    def __init__(self, earlier: Run, stop: float) -> None:
        super().__init__(earlier)
        self.stop = stop

    def choose(self, dist: Distribution) -> Any:
        if len(self.choices) < len(self.script):
            source, value = self.script[len(self.choices)]
            return dist.carry(value, source) if type(source) is type(dist) else super().choose(dist)
        if self.factors >= self.stop and self.log_weight > -inf:
            self.paused_at = self.log_weight
            self.abandon()
        return self.fresh(dist)

    def fresh(self, dist: Distribution) -> Any:
        return dist.draw(self.inference.rng)


class NoisyParticle(Particle, Noisy):
    """Takes its new choices from the noise of its first ancestor."""

    def __init__(self, earlier: Run, stop: float, noise: Noise, row: int) -> None:
        Noisy.__init__(self, earlier.inference, noise, row)
        self.script, self.stop = earlier.choices, stop

    def choose(self, dist: Distribution) -> Any:
        # Of a repeated choice too, since that counts the turns of loops.
        self.here = self.address(sys._getframe(3), apart=dist.continuous)
        return super().choose(dist)

    def fresh(self, dist: Distribution) -> Any:
        return self.from_noise(dist, self.here)


class PlainEngine:
    name = "plain"

    def __init__(self, inference: Inference) -> None:
        self.inference = inference

    def run(self, n: int, noise: Noise | None = None, *, heed: bool = True, guided: bool = False) -> Batch:
        inference, kind = self.inference, Guided if guided else Run if heed else Heedless
        rows, log_weights, values, choices, rounds = [], [], [], 0, 0
        for row in range(n):
            run: Any = kind(inference) if noise is None else Noisy(inference, noise, row)
            if inference.forward(run) if noise is None else self.survives(run):
                rows.append(row)
                log_weights.append(run.log_weight)
                values.append(run.result)
            choices, rounds = choices + len(run.choices), max(rounds, getattr(run, "rounds", 0))
        return listed(rows, log_weights, values)._replace(choices=choices / n, rounds=rounds)

    def survives(self, run: Noisy) -> bool:
        try:
            with np.errstate(all="ignore"):
                survived = self.inference.execute(run)
            if self.inference.at_the_posterior:
                self.inference.tally_reuse(run, 0.0)
            return survived
        except Exception as error:
            if isinstance(error, TooFarOut) or not run.noise.excuses(run.row):
                raise
            return False
        finally:
            self.inference.steps += 3 * len(run.choices)  # finding an address costs more than a draw

    def advanced(self, old: Run, stop: float, noise: Noise | None, row: int) -> Particle:
        if noise is None:
            self.inference.execute(plain := Particle(old, stop))
            return plain
        if not self.survives(new := NoisyParticle(old, stop, noise, row)):
            new.log_weight = -inf  # even if it ended in an error that was excused
        return new

    def filter(self, n: int, noise: Noise | None = None) -> Batch:
        inference = self.inference
        pilots = [Run(inference) for _ in range(3)]
        for pilot in pilots:
            inference.execute(pilot)
        length = max(1, *(pilot.factors for pilot in pilots))
        particles: list[Any] = [Guided(inference)] * n
        log_weights, stop, checkpoints = np.zeros(n), 0.0, 0
        lineages = [np.arange(n)]
        while True:
            checkpoints += 1
            stop += max(length / _CHECKPOINTS, 2 ** (checkpoints // _CHECKPOINTS))
            inference.fraction = (stop / length) ** 2
            for index, old in enumerate(particles):
                if log_weights[index] > -inf and (checkpoints == 1 or old.abandoned):
                    new = particles[index] = self.advanced(old, stop, noise, int(lineages[0][index]))
                    log_weights[index] += max(new.log_weight, new.paused_at) - getattr(old, "paused_at", 0.0)
            alive = (log_weights > -inf).nonzero()[0]
            if not any(particles[index].abandoned for index in alive):
                break
            if generation := next_generation(log_weights, n, inference.rng):
                ancestors, log_weights[:] = generation
                particles = [particles[index] for index in ancestors]
                lineages = [lineage[ancestors] for lineage in [lineages[0], *lineages[1:][-LINEAGES:]]] + [ancestors]
        batch = listed(lineages[0][alive], log_weights[alive], [particles[index].result for index in alive])
        batch = batch._replace(choices=max(len(pilot.choices) for pilot in pilots))
        return batch._replace(lineages=[lineage[alive] for lineage in lineages] if len(lineages) > 1 else ())
