"""Importance sampling: draw from the prior, and weigh each run by its evidence."""

from __future__ import annotations

from math import exp, inf, log

import numpy as np

from ..batches import Batch, Engine, joined
from ..distributions.formulas import log_sum
from ..errors import OutOfBudget
from ..estimates import worth
from ..posterior import Posterior
from .driver import Inference
from .scouts import Survey, survey

LUCKY = 5  # heaviest samples, which a bound on the evidence leaves out


class Population:
    """Weighted runs from the prior."""

    def __init__(self, inference: Inference, engine: Engine) -> None:
        self.inference, self.engine = inference, engine
        self.tried = 0
        self._batches: list[Batch] = []

    def add(self, size: int) -> None:
        self._batches.append(self.engine.run(size, guided=True))
        self.tried += size
        self.batch = joined(self._batches)

    def ess(self) -> float:
        log_weights = self.batch.log_weights
        return worth(np.exp(log_weights - log_weights.max())) if len(log_weights) else 0.0

    def survey(self) -> Survey:
        return survey(self.inference, self.engine, self.batch.choices, self.tried)

    def missed(self, scouts: Survey, share: float) -> bool:
        """Whether scouts found more than this share of the posterior in rare runs that fit better than any here."""
        log_weights, fits = self.batch.log_weights, scouts.batch.log_weights
        if len(log_weights) > 100 and self.ess() < LUCKY:  # to hit a rare branch once or twice is not to measure it
            log_weights = np.sort(log_weights)[:-LUCKY]
        best, total = log_weights.max(initial=-inf), log_sum(log_weights)
        beyond = (scouts.tilts < -log(max(20, 3 * self.tried / scouts.noise.size) / 2)) & (fits > best + 1e-6)
        found = log_sum((fits + scouts.tilts)[beyond]) - log(scouts.noise.size)
        if self.inference.guided:  # it may reach rare runs too, and its weights do not show which, so compare totals
            if self.falls_below(scouts, 1.1 + 8 / max(self.ess(), 1) ** 0.5):
                return True
            share += 3
        # Even a healthy sample misses about as much as its heaviest run holds.
        return found > (total - log(self.tried) + log(share + 8 * exp(best - total)) if total > -inf else -inf)

    def falls_below(self, scouts: Survey, ratio: float) -> bool:
        """Whether the scouts' own estimate of the evidence is surely more than so many times this one."""
        log_weights = scouts.batch.log_weights + scouts.tilts
        if not len(log_weights):
            return False
        doubt = max(1 - 4 / worth(np.exp(log_weights - log_weights.max())) ** 0.5, 1e-3)
        least = log_sum(log_weights) + log(doubt / scouts.noise.size)
        return least > log_sum(self.batch.log_weights) + log(ratio / self.tried)

    def posterior(self) -> Posterior:
        log_weights = self.batch.log_weights
        values = self.batch.results(np.arange(len(log_weights)))
        facts = {"sampled": True, "log_evidence": log_sum(log_weights) - log(self.tried)}
        return self.inference.posterior(values, log_weights, "importance", self.engine.name, **facts)


def importance(inference: Inference, engine: Engine, samples: int = 10_000) -> Posterior:
    inference.require(samples)
    inference.task = "Sampling", lambda: inference.runs / samples
    population = Population(inference, engine)
    population.add(samples)
    if not inference.survivors:
        raise inference.impossible(proven=False)
    check_reach(population, f"the {samples:,} samples hardly reached them, so importance sampling")
    return population.posterior()


def check_reach(population: Population, consequence: str) -> None:
    scouts = population.survey()
    # After resampling, the weights no longer show how well each run fits, and their total is rough.
    if population.falls_below(scouts, 20) if population.batch.lineages else population.missed(scouts, share=0.03):
        raise OutOfBudget(
            f"The evidence points to runs so rare under the prior that {consequence} would be wrong here. "
            'Use method="auto", which visits rare runs on purpose.'
        )
