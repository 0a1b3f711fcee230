"""Finding the hypotheses that a model compares, so that each can be sampled by itself.

Left together, one with vague parameters fits badly until they are found. It dies out before that, in every island or
filter alike, and nothing shows that it is missing. Three ways to hold a hypothesis are tried in turn, each within the
last: pins on the first flips, bands of a switch, and regions. Each is more general than the one before, and slower.
"""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from math import inf, log

from ..arrays import Decline
from ..batches import Engine
from ..errors import OutOfBudget
from ..pins import Pin, Pins
from ..posterior import Posterior
from .bands import Banded
from .hiding import hides
from .indicators import indicators_of
from .regions import regions_of
from .search import MANY_ROUNDS, MANY_TABLES, Search
from .selection import by_selection
from .stiffness import MOST_PROBED
from .strata import NoStrata, Strata, Stratum
from .switches import MOST_OUTCOMES, Finder, combinations

MOST_STRATA = 32
_FOR_A_FILTER = 12  # continuous choices, past which tempering may fail where a filter would not
_COMMON = 0.05  # of the prior
_ADVICE = (
    "The model's runs fall into hypotheses that must be sampled apart. That is quickest if they are few, and its first "
    "flip or choice picks among them, as in degree = choice(range(6)). "
)


def careful_answer(search: Search) -> Posterior:
    """The answer of a search that has looked, by hypotheses if there are any."""
    if search.confined or search.among > MOST_STRATA or search.is_flat():
        return search.answer()
    hypotheses = Hypotheses(search)
    may_select = search.among == 1 and len(search.scouts.batch.rows) and not search.inference.leans_on_samples()
    if may_select and (indicators := indicators_of(search, hypotheses.finder)):
        return by_selection(search, indicators, lambda: _by_strata(search, hypotheses))
    return _by_strata(search, hypotheses)


def _by_strata(search: Search, hypotheses: Hypotheses) -> Posterior:
    inference, scouts = search.inference, search.scouts
    if scouts.noise.tables and not inference.pins and not search.bands and not inference.leans_on_samples():
        with suppress(NoStrata):
            return hypotheses.by_pins()
    with suppress(NoStrata):
        return hypotheses.by_switches()
    # Many choices among the evidence take sums or filters, and a filter cannot be confined to a region.
    stepwise, coordinates = scouts.batch.rounds >= MANY_ROUNDS, len(scouts.noise.continuous_addresses())
    try:
        if stepwise and scouts.noise.discrete_per_run() >= MANY_TABLES:
            with suppress(Decline, NoStrata):
                if search.summing:
                    return hypotheses.by_regions(search.summing)
            if search.healthy and coordinates <= MOST_PROBED:  # a sum blurs hypotheses that its flips pick
                return hypotheses.by_regions(search.engine)
        elif not stepwise or coordinates <= MOST_PROBED:
            return hypotheses.by_regions(search.engine)
    except NoStrata:
        pass
    except OutOfBudget:
        may_filter = stepwise and coordinates > _FOR_A_FILTER and not inference.max_runs
        if search.healthy or inference.leans_on_samples() or not may_filter:
            raise
    return search.answer()


class Hypotheses:
    def __init__(self, whole: Search) -> None:
        self.whole, self.inference, self.engine = whole, whole.inference, whole.engine
        self.strata = Strata(whole, careful_answer)

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.engine, self.whole.scouts)

    def by_pins(self) -> Posterior:
        tables = self.whole.scouts.noise.tables
        if tables == 1:
            return self.strata.answer(self._listed(1))
        if 2**tables <= MOST_STRATA:
            with suppress(NoStrata):  # a later table that varies must not cost the first its care
                return self.strata.answer(self._listed(tables))
        self.strata.pilot(Stratum(self.engine, first := Pins(())))
        for depth in range(first.leading(), 1, -1):
            with suppress(NoStrata):
                return self.strata.answer(self._listed(depth))
        return self.strata.answer(self._listed(min(1, first.leading())))

    def by_switches(self) -> Posterior:
        inference, whole = self.inference, self.whole
        # With a sampled posterior, bands could only lead to a refusal. The regions' check tells better if one is due.
        if not len(whole.scouts.batch.rows) or (inference.leans_on_samples() and not whole.healthy):
            raise NoStrata
        with inference.off_the_books():
            switches = self.finder.switches(for_filters=whole.scouts.batch.rounds >= MANY_ROUNDS)
        ways = combinations(switches, max(MOST_STRATA // whole.among, 2))
        if self.finder.dimensions < 2:
            raise NoStrata
        return self._if_needed([(Banded(inference, self.engine, way), self.finder.dimensions) for way in ways])

    def by_regions(self, engine: Engine) -> Posterior:
        with self.inference.off_the_books():
            regions = regions_of(self.inference, engine, self.whole.scouts)
        # Tempering follows a scale across its range by itself, unless the firm end is rare.
        if regions and not self.whole.healthy and getattr(regions[-1][0], "log_mass", -inf) > log(_COMMON):
            raise NoStrata
        return self._if_needed(regions)

    def _if_needed(self, hypotheses: list[tuple[Engine, int]]) -> Posterior:
        """Each comes with how many choices its evidence depends on."""
        if len(hypotheses) < 2:
            raise NoStrata
        leans = self.inference.leans_on_samples()
        if self.whole.healthy or leans:  # else tempering or filters are due anyway
            with self.inference.off_the_books():
                if not any(hides(self.whole.population, *pair, len(hypotheses)) for pair in hypotheses):
                    raise NoStrata
        if leans:  # pooling would lose count of how many of those samples matter
            raise OutOfBudget(
                "The model compares hypotheses with different parameters, and also uses a sampled posterior. The "
                "default cannot vouch for the two together. Put the earlier evidence and the new in one model."
            )
        try:
            return self.strata.answer([Stratum(engine) for engine, _ in hypotheses])
        except OutOfBudget as error:
            raise OutOfBudget(_ADVICE + str(error).removeprefix(_ADVICE)) from None

    def _listed(self, depth: int) -> list[Stratum]:
        """Each way that so many tables can go; none if there are too many ways."""
        strata: list[Stratum] = []
        pending: list[tuple[Pin, ...]] = [()]
        while pending:
            stratum = Stratum(self.engine, pins := Pins(pending.pop()))
            if len(pins.outcomes) < depth:
                self.strata.pilot(stratum)
            if len(pins.outcomes) == depth or not 0 < pins.following <= MOST_OUTCOMES:
                strata.append(stratum)
            else:
                pending += [(*pins.outcomes, (position, pins.following)) for position in range(int(pins.following))]
            if len(strata) + len(pending) > MOST_STRATA:
                return []
        return strata
