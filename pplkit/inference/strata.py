"""Model comparison: sample each outcome of the first few discrete choices by itself, and weigh them by their evidence.

Left together, a hypothesis with vague parameters fits badly until they are found. It dies out before that, in every
island or filter alike, and nothing shows that it is missing.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import inf, log

import numpy as np

from ..batches import Batch
from ..distributions.formulas import log_sum
from ..errors import OutOfBudget
from ..pins import Pin, Pins
from ..posterior import Posterior
from .driver import Inference
from .search import TEMPERING_STEPS, Search
from .tempering import ISLANDS

MOST_OUTCOMES, MOST_STRATA = 12, 32  # of one choice; of all together
_NEGLIGIBLE = 15  # how far a stratum's log evidence must be below the best, to need no care
_TURNS = 100  # slices of each stratum in the pooled samples
_PILOTS = {"array": 200, "plain": 20}


class Unpinnable(Exception):
    """The runs do not all begin with the same tables, or too few of them survive to tell which are impossible."""


@contextmanager
def pinned(inference: Inference, pins: Pins) -> Iterator[None]:
    inference.pins = pins
    try:
        yield
    finally:
        inference.pins = None
    if not pins.fit:
        raise Unpinnable


class Strata:
    def __init__(self, whole: Search) -> None:
        self.whole, self.inference, self.engine = whole, whole.inference, whole.engine

    def answer(self) -> Posterior:
        tables = self.whole.scouts.noise.tables
        if tables == 1:
            return self._answer(self._listed(1))
        if 2**tables <= MOST_STRATA:
            with suppress(Unpinnable):  # a later table that varies must not cost the first its care
                return self._answer(self._listed(tables))
        self._pilot(first := Pins(()))
        if len(first.sites) == 1:  # it is one turn of a loop, and no hypothesis
            raise Unpinnable
        return self._answer(self._listed(1))

    def _answer(self, strata: list[Pins]) -> Posterior:
        if len(strata) < 2:
            raise Unpinnable
        # The likeliest go first, so that the others can stop once they are seen to be negligible.
        strata.sort(key=lambda pins: -pins.log_prior - log_sum(self._pilot(pins).log_weights))
        smooth = len(strata) <= 4
        found: dict[Pins, Posterior] = {}
        effort = min(1, (4 if self.engine.name == "array" else 1) / len(strata))
        while True:
            before = self.inference.steps
            for pins in strata:
                best = max([-inf, *(_log_mass(*pair) for pair in found.items())])
                if (answer := self._search(pins, effort, best - _NEGLIGIBLE, smooth=smooth)) is not None:
                    found[pins] = answer
            if not found:
                raise Unpinnable
            pooled = self._pooled(found)
            if self.whole.trusts(pooled):
                return pooled
            if effort > 10 or self.inference.steps - before > TEMPERING_STEPS:
                raise self.whole.failure()
            strata = [pins for pins in found if _log_mass(pins, found[pins]) > pooled.log_evidence - log(1000)]
            effort *= 4

    def _listed(self, depth: int) -> list[Pins]:
        """Each way that so many tables can go; none if there are too many ways."""
        strata: list[Pins] = []
        pending: list[tuple[Pin, ...]] = [()]
        while pending:
            pins = Pins(pending.pop())
            if len(pins.outcomes) < depth:
                self._pilot(pins)
            if not 0 < pins.following <= MOST_OUTCOMES:
                strata.append(pins)
            else:
                pending += [(*pins.outcomes, (position, pins.following)) for position in range(int(pins.following))]
            if len(strata) + len(pending) > MOST_STRATA:
                return []
        return strata

    def _pilot(self, pins: Pins) -> Batch:
        if self.inference.runs_left() < _PILOTS[self.engine.name]:
            raise Unpinnable
        with pinned(self.inference, pins):
            return self.engine.run(_PILOTS[self.engine.name])

    def _search(self, pins: Pins, effort: float, negligible: float, *, smooth: bool) -> Posterior | None:
        """None if the stratum is impossible."""
        search = Search(self.inference, self.engine, max(100, int(effort * self.whole.wanted)), max(1, int(effort)))
        search.aims_higher &= smooth
        search.negligible = negligible - pins.log_prior
        try:
            with pinned(self.inference, pins):
                search.look()
                if len(search.population.batch.rows) or len(search.scouts.batch.rows):
                    return search.answer()
        except OutOfBudget:
            if pins.fit:
                raise
            raise Unpinnable from None
        whole = self.whole.population
        if len(whole.batch.rows) / whole.tried * search.population.tried < 1000:  # else it would be under 0.3% of them
            raise Unpinnable
        return None

    def _pooled(self, found: dict[Pins, Posterior]) -> Posterior:
        """Each island takes its like from every stratum, so their disagreement shows the error of the shares too."""
        values = [value for part in found.values() for value in part._values]
        with np.errstate(divide="ignore"):
            log_weights = np.concatenate([np.log(part.weights) + _log_mass(pins, part) for pins, part in found.items()])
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


def _log_mass(pins: Pins, posterior: Posterior) -> float:
    return pins.log_prior + posterior.log_evidence
