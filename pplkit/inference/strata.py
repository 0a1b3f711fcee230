"""Model comparison: sample each hypothesis by itself, and weigh them by their evidence.

Left together, a hypothesis with vague parameters fits badly until they are found. It dies out before that, in every
island or filter alike, and nothing shows that it is missing. The hypotheses are the outcomes of the first few discrete
choices, which can be pinned; and within each of those, any regions that differ in their parameters.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from math import inf, log

import numpy as np

from ..arrays import Decline
from ..batches import Batch, Engine
from ..distributions.base import TooFarOut
from ..distributions.formulas import log_add, log_sum
from ..errors import OutOfBudget
from ..pins import Pin, Pins
from ..posterior import Posterior
from .driver import Inference
from .regions import MOST_PROBED, NEGLIGIBLE, Confined, Surveyed, regions_of
from .search import BEYOND_HOPE, MANY_ROUNDS, MANY_TABLES, TEMPERING_STEPS, Search
from .tempering import ISLANDS, Spent, Tempering

MOST_OUTCOMES, MOST_STRATA = 12, 32  # of one choice; of all together
_MOST_EFFORT = 24  # as a multiple of one search's
_FOR_A_FILTER = 12  # continuous choices, past which tempering may fail where a filter would not
_TURNS = 100  # slices of each stratum in the pooled samples
_PILOTS = {"array": 200, "plain": 20}


class NoStrata(Exception):
    """The runs fall into no hypotheses that need sampling apart, or too few survive to tell which are impossible."""


@dataclass(eq=False)
class Stratum:
    engine: Engine
    pins: Pins | None = None  # or else its engine is confined, and any pins around it stay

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


def careful_answer(search: Search) -> Posterior:
    """The answer of a search that has looked, by hypotheses if there are any."""
    inference, scouts = search.inference, search.scouts
    if search.confined or search.is_flat():
        return search.answer()
    if scouts.noise.tables and not inference.pins and not inference.leans_on_samples():
        with suppress(NoStrata):
            return Strata(search).by_pins()
    # Many choices among the evidence take sums or filters, and a filter cannot be confined to a region.
    stepwise, coordinates = scouts.batch.rounds >= MANY_ROUNDS, len(scouts.noise.continuous_addresses())
    try:
        if stepwise and scouts.noise.discrete_per_run() >= MANY_TABLES:
            with suppress(Decline):
                if search.summing:
                    return Strata(search).by_regions(search.summing)
        elif not stepwise or coordinates <= MOST_PROBED:
            return Strata(search).by_regions(search.engine)
    except NoStrata:
        pass
    except OutOfBudget:
        may_filter = stepwise and coordinates > _FOR_A_FILTER and not inference.max_runs
        if search.healthy or inference.leans_on_samples() or not may_filter:
            raise
    return search.answer()


class Strata:
    def __init__(self, whole: Search) -> None:
        self.whole, self.inference, self.engine = whole, whole.inference, whole.engine

    def by_pins(self) -> Posterior:
        tables = self.whole.scouts.noise.tables
        if tables == 1:
            return self._answer(self._listed(1))
        if 2**tables <= MOST_STRATA:
            with suppress(NoStrata):  # a later table that varies must not cost the first its care
                return self._answer(self._listed(tables))
        self._pilot(Stratum(self.engine, first := Pins(())))
        for depth in range(first.leading(), 1, -1):
            with suppress(NoStrata):
                return self._answer(self._listed(depth))
        return self._answer(self._listed(min(1, first.leading())))

    def by_regions(self, engine: Engine) -> Posterior:
        inference, more_runs = self.inference, self.whole.population.tried if self.whole.healthy else 0
        with inference.off_the_books():
            surveyed = regions_of(engine, self.whole.scouts, inference.rng, more_runs)
            suspects, others = ([one for one in surveyed if one.may_hide == wanted] for wanted in (True, False))
            needs_proof = self.whole.healthy or inference.leans_on_samples()  # else tempering is due anyway
            if not suspects or (needs_proof and not any(self._hides(engine, one) for one in suspects)):
                raise NoStrata
        if inference.leans_on_samples():  # pooling would lose count of how many of those samples matter
            raise OutOfBudget(
                "The model compares hypotheses with different parameters, and also uses a sampled posterior. The "
                "default cannot vouch for the two together. Put the earlier evidence and the new in one model."
            )
        groups = [[one.region] for one in suspects] + [[one.region for one in others]] * bool(others)
        try:
            return self._answer([Stratum(Confined(inference, engine, group)) for group in groups])
        except OutOfBudget as error:
            raise OutOfBudget(
                "The model's runs differ in which parameters they use. If its first flip or choice picks among those "
                f"hypotheses, as in degree = choice(range(6)), each is sampled far more quickly. {error}"
            ) from None

    def _hides(self, engine: Engine, suspect: Surveyed) -> bool:
        """Whether a little tempering finds much more evidence in a region than samples from the prior did."""
        total = log_sum(self.whole.population.batch.log_weights) - log(self.whole.population.tried)
        # One lucky run can inflate its figure, but a healthy sample owes little to a region that it barely hit.
        expected = log_add(min(suspect.log_evidence + log(3), total + log(0.05)), total + log(NEGLIGIBLE))
        confined = Confined(self.inference, engine, [suspect.region])
        self.inference.allow(TEMPERING_STEPS / 4)
        try:
            tempering = Tempering(self.inference, confined, each=10, choices=inf, bold=False)
            tempering.anneal(min(expected, 0) - BEYOND_HOPE)
        except (Spent, TooFarOut):
            return True
        return tempering.heat == 1 and log_sum(tempering.log_evidence) - log(ISLANDS) > expected

    def _answer(self, strata: list[Stratum]) -> Posterior:
        if len(strata) < 2:
            raise NoStrata
        # The likeliest go first, so that the others can stop once they are seen to be negligible.
        strata.sort(key=lambda stratum: -stratum.log_prior - log_sum(self._pilot(stratum).log_weights))
        among = len(strata)
        found: dict[Stratum, Posterior] = {}
        effort = min(1, (4 if self.engine.name == "array" else 1) / len(strata))
        while True:
            before = self.inference.steps
            for stratum in strata:
                rival = max([self.whole.rival, *(_log_mass(*pair) for pair in found.items())])
                if (answer := self._search(stratum, effort, rival, among)) is not None:
                    found[stratum] = answer
                # Regions are dear, so give up as soon as the rest are seen not to fit in the budget.
                unaffordable = (self.inference.steps - before) / max(len(found), 1) * among > TEMPERING_STEPS
                if stratum.pins is None and unaffordable and len(found) < among and not self.inference.max_runs:
                    raise self.whole.failure()
            if not found:
                raise NoStrata
            pooled = self._pooled(found)
            if self.whole.trusts(pooled):
                return pooled
            if effort == _MOST_EFFORT or self.inference.steps - before > TEMPERING_STEPS:
                raise self.whole.failure()
            strata = [one for one in found if _log_mass(one, found[one]) > pooled.log_evidence - log(1000)]
            effort = min(effort * np.clip(1.5 * self.whole.wanted / max(self.whole.ess, 1), 2, 8), _MOST_EFFORT)

    def _listed(self, depth: int) -> list[Stratum]:
        """Each way that so many tables can go; none if there are too many ways."""
        strata: list[Stratum] = []
        pending: list[tuple[Pin, ...]] = [()]
        while pending:
            stratum = Stratum(self.engine, pins := Pins(pending.pop()))
            if len(pins.outcomes) < depth:
                self._pilot(stratum)
            if len(pins.outcomes) == depth or not 0 < pins.following <= MOST_OUTCOMES:
                strata.append(stratum)
            else:
                pending += [(*pins.outcomes, (position, pins.following)) for position in range(int(pins.following))]
            if len(strata) + len(pending) > MOST_STRATA:
                return []
        return strata

    def _pilot(self, stratum: Stratum) -> Batch:
        if self.inference.runs_left() < _PILOTS[self.engine.name]:
            raise NoStrata
        with stratum.entered(self.inference):
            return stratum.engine.run(_PILOTS[self.engine.name])

    def _search(self, stratum: Stratum, effort: float, rival: float, among: int) -> Posterior | None:
        """None if the stratum is impossible."""
        search = Search(self.inference, stratum.engine, max(100, int(effort * self.whole.wanted)), max(1, int(effort)))
        search.aims_higher = self.whole.aims_higher and among <= 4
        search.rival = rival - stratum.log_prior
        search.share = min(1, 2 / among) if search.confined else 1
        with stratum.entered(self.inference):
            search.look()
            if len(search.population.batch.rows) or len(search.scouts.batch.rows):
                return careful_answer(search)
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


def _log_mass(stratum: Stratum, posterior: Posterior) -> float:
    return stratum.log_prior + posterior.log_evidence
