"""The default's sampling: try ever stronger samplers, until one gives an answer that can be trusted."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from math import ceil, exp, inf, log

import numpy as np

from ..arrays import Decline
from ..batches import Engine
from ..distributions.base import TooFarOut
from ..distributions.formulas import log_sum
from ..errors import OutOfBudget
from ..estimates import of_chains, worth_of_groups
from ..posterior import Posterior
from .bands import Banded, bands_of
from .driver import Inference
from .importance import Population
from .metropolis import Sampler, new_chain
from .noise import Coordinates
from .particles import several_filters
from .regions import Confined
from .swarm import ISLANDS, MOST_COORDINATES, Spent
from .tempering import Tempering

WORTH = 1000  # independent draws
SMOOTH, CHEAP = 5000, 15_000  # what to aim for instead, if it takes no more than so many steps
IMPORTANCE_STEPS = {"plain": 3_000_000, "array": 100_000}
FILTER_STEPS, TEMPERING_STEPS, CHAIN_STEPS = 1_500_000, 15_000_000, 15_000_000
CHAINS = 8  # enough that they seldom all start in the same one of several modes
AGREEMENT = 1.02  # R-hat
_FILTERS, _MOST_PARTICLES = ISLANDS, 250_000
_NEGLIGIBLE = 15  # how far below its rival's a log evidence must be, for any answer to do
_SLIGHT = 8  # and for a drift in it to be harmless
BEYOND_HOPE = 200  # in log evidence: more than vague priors can cost part of the way through tempering
MANY_TABLES = 5  # discrete choices in a model
MANY_ROUNDS = 5  # choices that come after evidence


class Search:
    """For a sampler that can reach an answer worth `wanted` independent draws. Each gives None if it cannot."""

    rival = -inf  # the log evidence of the best other hypothesis. The farther below it, the less care this one needs.
    share = 1.0  # of the usual budgets
    among = 1  # how many hypotheses are searched, at every depth together

    def __init__(self, inference: Inference, engine: Engine, wanted: int, effort: int = 1) -> None:
        """`effort` multiplies the number of particles to start with, which sharpens the evidence."""
        self.inference, self.engine, self.wanted, self.effort = inference, engine, wanted, effort
        self.confined = isinstance(engine, Confined)  # to a region, which rules out sums, filters and chains
        self.bands = bands_of(engine)
        self.aims_higher = inference.parent is None  # for a smooth picture, where that is cheap
        self.ess, self.rhat = 0.0, 1.0  # of the latest attempt
        self.floor = -inf  # the log evidence that scouts found in rare runs, which an answer must account for
        self.mixed = False  # whether many discrete choices must be sampled along with continuous ones

    def look(self) -> None:
        """Sample from the prior, and send scouts."""
        population = self.population = Population(self.inference, self.engine)
        if not self.inference.runs_left():
            raise self.failure()
        self.healthy = self._grow(population)
        scouts = self.scouts = population.survey()
        if population.missed(scouts, share=0.002):
            self.healthy, self.floor = False, log_sum(scouts.batch.log_weights + scouts.tilts) - log(scouts.noise.size)

    def is_flat(self) -> bool:
        """Whether enough runs survived, and all weigh the same. Then no peak of the weights can be hidden."""
        log_weights = np.concatenate([self.population.batch.log_weights, self.scouts.batch.log_weights])
        return self.healthy and log_weights.min() == log_weights.max()

    def answer(self) -> Posterior:
        if self.healthy:
            return self.population.posterior()
        inference, scouts = self.inference, self.scouts
        choices, rounds = self.population.batch.choices, scouts.batch.rounds
        noise, answer = scouts.noise, None
        rounds = 0 if self.confined else rounds
        self.mixed = noise.tables >= MANY_TABLES and any(noise.continuous) and not self.confined
        summed = False
        with suppress(Decline):
            if self.mixed and self.summing:
                with suppress(Spent, TooFarOut, OutOfBudget):
                    answer = self.by_tempering(self.summing, sum(noise.continuous))
                summed, self.mixed = True, False
        # A filter would lose a rare branch at once. Nor can it, or a chain, tell how many reused samples count.
        reuses = bool(inference.reliance.sampled_tables)
        if answer is None and rounds >= MANY_ROUNDS and noise.rarest > 1e-3 and not reuses:
            # Tempering moves slowly among many discrete choices, and on the plain engine.
            best_hope = noise.tables >= MANY_TABLES or self.engine.name == "plain"
            answer = self._by_filters(rounds, TEMPERING_STEPS if best_hope else FILTER_STEPS)
        if answer is None and not summed and choices <= MOST_COORDINATES:
            with suppress(Spent, TooFarOut):
                answer = self.by_tempering(self.engine, choices)
        if answer is None and (reuses or inference.pins or self.confined or self.bands):  # chains give no evidence
            raise self.failure()
        return self._by_chains() if answer is None else answer

    @cached_property
    def summing(self) -> Engine | None:
        """Where discrete choices are soon forgotten, as a mixture's are, only the continuous ones need be sampled."""
        inference, tables = self.inference, self.scouts.noise.tables
        if inference.arrays is None or self.engine.name != "array" or inference.runs_left() < 2000:
            return None
        if any(band.of_table for band in self.bands.values()):  # a sum would take in the other bands too
            return None

        def cost(engine: Engine, size: int) -> float:
            before = inference.steps
            engine.run(size, Coordinates(inference.rng, size, None))
            return inference.steps - before

        summing: Engine = inference.arrays.summing()
        summing = Banded(inference, summing, self.bands) if self.bands else summing
        with suppress(Decline):
            cost(summing, 4)  # a cheap way to be declined
            return summing if cost(summing, 500) < tables * cost(self.engine, 500) else None
        return None

    def begin(self, label: str, steps: float) -> None:
        self.inference.allow(self.share * steps * max(1, self.wanted / WORTH))
        self.inference.task = label, lambda: max(self.ess / self.wanted, self.inference.spent())

    def _grow(self, population: Population) -> bool:
        """Add runs until they are worth enough, or until it is plain that they will not be."""
        inference, start, wanted, self.ess = self.inference, self.inference.steps, self.wanted, 0.0
        self.begin("Sampling", IMPORTANCE_STEPS[self.engine.name])
        while self.ess < wanted:
            # A long model with mild evidence takes many steps, but any other method would take more.
            merely_slow = self.ess > population.tried / 50 and inference.steps - start < 30_000_000 * self.ess / wanted
            if not inference.runs_left() or (inference.falls_short(self.ess, wanted) and not merely_slow):
                return self.ess >= self.wanted
            population.add(inference.next_size(self.engine, population.tried, self.ess, wanted))
            self.ess = population.ess()
            if self.engine.name == "array" and self.aims_higher and wanted == WORTH:
                affordable = self.ess * min(CHEAP / (inference.steps - start), 40_000 / population.tried)
                wanted = SMOOTH if affordable > SMOOTH else wanted
        return True

    def _by_filters(self, rounds: int, steps: float) -> Posterior | None:
        inference, size = self.inference, max(160, self.wanted // 5)
        cost = inference.steps_per_run() * (1 if self.engine.name == "array" else min(rounds, 40) / 2)
        self.begin("Filtering", steps)
        self.ess, renewed = 0.0, False
        # Once filters nearly agree they are sure to get there, so they may overrun.
        while inference.affords(_FILTERS * size, cost / self._leeway()) and size <= _MOST_PARTICLES:
            before = inference.steps
            posterior = several_filters(inference, self.engine, _FILTERS, size)
            if posterior is not None and self.trusts(posterior, settled=False):
                return posterior
            # Small batches of arrays cost much more for each run than large ones.
            cost = (inference.steps - before) / (_FILTERS * size) / (2 if self.engine.name == "array" else 1)
            size = ceil(size * min(max(2, 1.5 * self.wanted / max(self.ess, 1)), 8))
            if self.ess > self.wanted / 2 and inference.spent() > 0.5 and not renewed:  # too near to be thrown away
                self.begin("Filtering", steps)
                renewed = True
        return None

    def _leeway(self) -> float:
        return 2 if self.ess > self.wanted / 10 and self.inference.max_runs is None else 1

    def trusts(self, posterior: Posterior, *, settled: bool = True) -> bool:
        """If a few islands hold nearly all the weight, their agreement means nothing."""
        lineages = posterior.account.lineages
        balanced = not lineages or worth_of_groups(posterior.weights, lineages[0]) >= 7
        # A filter cannot move a parameter, so its evidence can be too low by hundreds.
        if settled and self.floor - 5 < posterior.log_evidence < self.rival - _NEGLIGIBLE - (0 if balanced else 30):
            return True
        self.ess = posterior.own_ess() if balanced and posterior.log_evidence > self.floor - 5 else 0.0
        share = exp(min(posterior.log_evidence + 3 - self.rival, 0)) if settled else 1
        return self.ess >= max(self.wanted * share, min(self.wanted, 50))

    def by_tempering(self, engine: Engine, choices: float) -> Posterior:
        self.begin("Tempering", TEMPERING_STEPS if self.inference.survivors else TEMPERING_STEPS / 5)
        if self.confined and self.floor == -inf:  # particles on detours stick at a region's edge, and blur its evidence
            choices = inf
        each = self.effort * (100 if self.engine.name == "array" else 40)
        while True:
            spent = self.inference.spent()
            tempering = Tempering(self.inference, engine, each, choices, bold=self.floor > -inf)
            tempering.anneal(min(self.rival - _NEGLIGIBLE, 0) - BEYOND_HOPE)
            if tempering.heat < 1:
                return tempering.collect(1)
            if log_sum(tempering.log_evidence) > self.rival - _SLIGHT and not tempering.burn_in():
                self.ess = 0.0
                raise self.failure()
            rounds, before = ceil(1.5 * self.wanted / (ISLANDS * each)) + 1, 0.0
            while not self.trusts(posterior := tempering.collect(rounds)):
                if self.ess <= 1.3 * before or len(tempering.kept) > 100 * self.wanted:  # it takes more particles
                    break
                if self.ess > self.wanted / 2 and self.inference.spent() > 1.5:  # too near to be thrown away
                    self.begin("Tempering", TEMPERING_STEPS)
                rounds, before = len(tempering.kept) // (ISLANDS * each), self.ess
            else:
                return posterior
            if self.inference.spent() + 2 * (self.inference.spent() - spent) > 1 or each > 3000:
                raise self.failure()
            each *= 4

    def _by_chains(self) -> Posterior:
        inference = self.inference
        if self.floor > -inf:  # chains give no evidence, so nothing would show whether they found the rare runs
            raise self.failure()
        inference.task = "Looking for a start", inference.spent
        try:
            sampler = Sampler([new_chain(inference) for _ in range(CHAINS)])
        except OutOfBudget:
            if inference.runs_left():
                raise
            raise self.failure() from None  # the budget ran out, which does not make the evidence rare
        self.begin("Running chains", CHAIN_STEPS)
        sites = min(len(chain.sites) for chain in sampler.chains)
        if not inference.affords(self.wanted * sites / 3, sampler.steps_per_run()):  # a step changes about one of them
            raise self.failure()
        each, fresh, self.ess = 600, True, 0.0
        while True:
            nearly_there = self.wanted / 2 < self.ess and inference.spent() < 1.5 and inference.max_runs is None
            if not nearly_there and not inference.affords(CHAINS * each * (1 + fresh), sampler.steps_per_run()):
                raise self.failure()
            if fresh:
                sampler.forget()
                sampler.burn(inference, each)
            sampler.sample(inference, each)
            self.ess, self.rhat = _judge(sampler)
            if self.ess >= self.wanted and self.rhat <= AGREEMENT:
                return sampler.posterior(inference)
            if inference.spent() > 0.1 and 5 * self.ess < self.wanted * inference.spent():
                raise self.failure()
            # Chains that are far from agreeing have more to learn, and their samples so far are of no use.
            fresh, kept = self.rhat > 1.1, len(sampler.values[0])
            each = 2 * kept if fresh else int(kept * min(max(1.1 * self.wanted / self.ess - 1, 0.25), 2))

    def failure(self) -> OutOfBudget:
        state = f"worth {self.ess:,.0f} independent draws" if self.ess else "worth too little"
        state += f", from chains that disagree (R-hat {self.rhat:.2f})" if self.rhat > AGREEMENT else ""
        slow = f" It ran slowly, on the plain engine, because of {why}." if (why := self.inference.declined) else ""
        if self.mixed:
            slow += (
                " If you can, make each discrete choice just before the evidence that it explains, and do not keep "
                "it: such choices can be summed over in place of being sampled."
            )
        return OutOfBudget(
            f"No trustworthy answer was reached within the budget: after {self.inference.runs:,} runs the samples are "
            f"{state}, and it takes {self.wanted:,}.{slow} Try max_runs={max(10 * self.inference.runs, 10**6):_}, "
            "observe counts in place of single trials, soften any hard condition into an observe, or look at chains "
            'with viz(infer(model, "mh"), kind="trace").'
        )


def _judge(sampler: Sampler) -> tuple[float, float]:
    """Chains can agree on the result while stuck in different places, so they must agree on the fit as well."""
    result = of_chains([value for chain in sampler.values for value in chain], CHAINS)
    fit = of_chains([round(weight, 6) for chain in sampler.log_weights for weight in chain], CHAINS)
    return result.ess or 0.0, max(result.rhat or inf, 1 + ((fit.rhat or inf) - 1) / 2)
