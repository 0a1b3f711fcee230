"""Variable selection: many indicators, each of which brings in a vague parameter.

Particles seldom hit on a new parameter's value, and never on two that help only together. So each promising setting of
the indicators gets a bell around its peak, and the samplers start from the bells.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from math import inf, log

import numpy as np

from ..distributions.base import TooFarOut
from ..distributions.formulas import log_sum
from ..errors import OutOfBudget
from ..posterior import Posterior
from .importance import LUCKY, Population
from .indicators import Indicators
from .recentring import Recentred
from .search import SMOOTH, TEMPERING_STEPS, Search
from .settings import Settings, Unsuited
from .swarm import Spent

_SIZE = {"array": SMOOTH, "plain": 2000}  # of a batch
_EVEN = 10  # times the mean weight. With a heavier sample than that, the bells may miss a tail.
_SHORTFALL = 0.4  # in log evidence


def by_selection(search: Search, indicators: Indicators, otherwise: Callable[[], Posterior]) -> Posterior:
    """Where bells do not serve, the other answer must account for the evidence that they found."""
    inference, size, least = search.inference, _SIZE[search.engine.name], -inf
    search.begin("Comparing", TEMPERING_STEPS)
    with suppress(Unsuited, Spent, TooFarOut, OutOfBudget):
        recentred = Recentred(settings := Settings(inference, *indicators))
        population = Population(inference, recentred)
        population.add(size)
        log_weights = population.batch.log_weights
        total, least = log_sum(log_weights), log_sum(np.sort(log_weights)[:-LUCKY]) - log(size)
        # What samples from the prior are really worth, if they had met the peaks as often as they should.
        log_worth = log(search.population.tried / size) + 2 * total - log_sum(log_weights + indicators.engine.fits)
        if not (search.healthy and log_worth > log(search.wanted / 4)) and settings.are_single_hills():
            if log_weights.max(initial=-inf) >= total + log(_EVEN / size):
                return search.by_tempering(recentred, inf)
            while population.ess() < search.wanted:
                population.add(size)
            return population.posterior()
    answer = otherwise()
    if (-inf if answer.account.log_evidence is None else answer.log_evidence) < least - _SHORTFALL:
        raise OutOfBudget(
            "No trustworthy answer was reached: the samples miss runs that fit well, as when some terms help only "
            "together. Make the priors of those terms narrower, or let one flip bring them in at once."
        )
    return answer
