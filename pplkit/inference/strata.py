"""Model comparison: sample each hypothesis by itself, and weigh them by their evidence."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import exp

import numpy as np

from ..batches import Batch, Engine
from ..distributions.formulas import log_sum
from ..errors import OutOfBudget
from ..pins import Pins
from ..posterior import Posterior
from .driver import Inference
from .search import TEMPERING_STEPS, Search
from .swarm import ISLANDS

_MOST_EFFORT = 64
_BUDGET = 2 * TEMPERING_STEPS  # for one turn through the strata
_TURNS = 100  # slices of each stratum in the pooled samples
_PILOTS = {"array": 200, "plain": 20}


class NoStrata(Exception):
    """The runs fall into no hypotheses that need sampling apart, or too few survive to tell which are impossible."""


@dataclass(eq=False)
class Stratum:
    engine: Engine
    pins: Pins | None = None  # or else its engine is confined, and any pins around it stay
    effort = 1.0  # as a multiple of one search's

    @property
    def log_prior(self) -> float:
        return self.pins.log_prior if self.pins else 0.0

    @contextmanager
    def entered(self, inference: Inference) -> Iterator[None]:
        around, inference.pins = inference.pins, self.pins or inference.pins
        try:
            yield
        except OutOfBudget:
            if not self.pins or self.pins.fit:
                raise
        finally:
            inference.pins = around
        if self.pins and not self.pins.fit:
            raise NoStrata


class Strata:
    def __init__(self, whole: Search, solve: Callable[[Search], Posterior]) -> None:
        self.whole, self.inference, self.engine, self.solve = whole, whole.inference, whole.engine, solve

    def answer(self, strata: list[Stratum]) -> Posterior:
        if len(strata) < 2:
            raise NoStrata
        # The likeliest go first, so that the others can stop once they are seen to be negligible.
        strata.sort(key=lambda stratum: -stratum.log_prior - log_sum(self.pilot(stratum).log_weights))
        among = len(strata)
        found: dict[Stratum, Posterior] = {}
        for stratum in strata:
            stratum.effort = min(1, (4 if self.engine.name == "array" else 1) / among)
        while True:
            before = self.inference.steps
            for done, stratum in enumerate(strata, start=1):
                rival = max([self.whole.rival, *(_log_mass(*pair) for pair in found.items())])
                if (answer := self._search(stratum, rival, among)) is not None:
                    found[stratum] = answer
                # Give up as soon as the rest are seen not to fit in the budget.
                unaffordable = (self.inference.steps - before) / done * len(strata) > _BUDGET
                if stratum.pins is None and unaffordable and done < len(strata) and not self.inference.max_runs:
                    self.whole.ess = 0.0
                    raise self.whole.failure()
            if not found:
                raise NoStrata
            pooled = self._pooled(found)
            if self.whole.trusts(pooled):
                return pooled
            doubts = {one: _doubt(part, _log_mass(one, part) - pooled.log_evidence) for one, part in found.items()}
            strata = [one for one in found if doubts[one] > max(doubts.values()) / 10 and one.effort < _MOST_EFFORT]
            if not strata or self.inference.steps - before > _BUDGET:
                raise self.whole.failure()
            for stratum in strata:
                more = np.clip(1.5 * self.whole.wanted / max(self.whole.ess, 1), 2, 8)
                stratum.effort = min(stratum.effort * more, _MOST_EFFORT)

    def pilot(self, stratum: Stratum) -> Batch:
        if self.inference.runs_left() < _PILOTS[self.engine.name]:
            raise NoStrata
        with stratum.entered(self.inference):
            return stratum.engine.run(_PILOTS[self.engine.name])

    def _search(self, stratum: Stratum, rival: float, among: int) -> Posterior | None:
        """None if the stratum is impossible."""
        effort = stratum.effort
        search = Search(self.inference, stratum.engine, max(100, int(effort * self.whole.wanted)), max(1, int(effort)))
        search.aims_higher = self.whole.aims_higher and among <= 4
        search.among = self.whole.among * among
        search.rival = rival - stratum.log_prior
        search.share = min(1, 2 / among) if search.confined else 1
        with stratum.entered(self.inference):
            search.look()
            if len(search.population.batch.rows) or len(search.scouts.batch.rows):
                return self.solve(search)
        whole = self.whole.population
        if len(whole.batch.rows) / whole.tried * search.population.tried < 1000:  # else it would be under 0.3% of them
            raise NoStrata
        return None

    def _pooled(self, found: dict[Stratum, Posterior]) -> Posterior:
        """Each island takes its like from every stratum, so their disagreement shows the error of the shares too."""
        values = [value for part in found.values() for value in part._values]
        with np.errstate(divide="ignore"):
            log_weights = np.concatenate([np.log(part.weights) + _log_mass(one, part) for one, part in found.items()])
        # A value counts as discrete if it recurs far apart, so deal the strata in turn, each in its own order.
        turns = [np.arange(len(part.weights)) * _TURNS // len(part.weights) for part in found.values()]
        order = np.concatenate(turns).argsort(kind="stable")
        values, log_weights = [values[index] for index in order], log_weights[order]
        facts = {"sampled": True, "log_evidence": log_sum(log_weights)}
        if not any(part.account.lineages for part in found.values()):
            return self.inference.posterior(values, log_weights, "importance", self.engine.name, **facts)
        lineages = [np.concatenate([self._islands(part) for part in found.values()])[order]]
        return self.inference.posterior(values, log_weights, "smc", self.engine.name, lineages=lineages, **facts)

    def _islands(self, part: Posterior) -> np.ndarray:
        lineages = part.account.lineages
        return lineages[0] if lineages else self.inference.rng.integers(ISLANDS, size=len(part.weights))


def _doubt(part: Posterior, log_share: float) -> float:
    """The variance that a stratum brings to the pooled answer, by its samples and by its evidence."""
    islands = part.account.lineages
    of_evidence = np.bincount(islands[0], part.weights, ISLANDS).var() * ISLANDS if islands else 0
    return exp(2 * log_share) * (1 / part.own_ess() + of_evidence)


def _log_mass(stratum: Stratum, posterior: Posterior) -> float:
    return stratum.log_prior + posterior.log_evidence
