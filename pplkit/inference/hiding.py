"""Whether samples from the prior look healthy only because they never met one hypothesis at its best."""

from __future__ import annotations

from math import inf, log

import numpy as np

from ..batches import Engine
from ..distributions.base import TooFarOut
from ..distributions.formulas import log_add, log_sum
from ..estimates import worth
from .importance import Population
from .noise import HOPELESS
from .search import BEYOND_HOPE, TEMPERING_STEPS
from .swarm import ISLANDS, Spent
from .tempering import Tempering

_NEGLIGIBLE = 0.01  # of the evidence
_TOO_FEW = 100  # effective samples
_LEAST_RUNS, _MOST_RUNS = {"array": 200, "plain": 20}, 20_000


def hides(whole: Population, engine: Engine, dimensions: int, among: int) -> bool:
    """Whether samples or a little tempering find much more in the runs of `engine` than the whole population did."""
    inference, total = whole.inference, log_sum(whole.batch.log_weights) - log(whole.tried)
    for share in (0.1, 1):
        size = int(np.clip(share * whole.tried / among, _LEAST_RUNS[engine.name], _MOST_RUNS))
        fits = engine.run(size).log_weights.clip(-HOPELESS) - log(size)
        # What the whole population is really worth, if it had met these runs as often as it should.
        squares = log_sum(2 * fits) + log(size) - getattr(engine, "log_mass", 0.0)
        if 2 * total + log(whole.tried) - squares < log(_TOO_FEW):
            return True
        if not _may_hide(fits, dimensions, total + log(_NEGLIGIBLE)):
            return False
    # One lucky run can inflate its figure, but a healthy sample owes little to a region that it barely hit.
    expected = log_add(min(log_sum(fits) + log(3), total + log(0.05)), total + log(_NEGLIGIBLE))
    inference.allow(TEMPERING_STEPS / 4)
    try:
        tempering = Tempering(inference, engine, each=10, choices=inf, bold=False)
        tempering.anneal(min(expected, 0) - BEYOND_HOPE)
    except (Spent, TooFarOut):
        return True
    return tempering.heat == 1 and log_sum(tempering.log_evidence) - log(ISLANDS) > expected


def _may_hide(fits: np.ndarray, dimensions: int, negligible: float) -> bool:
    """Whether a run that fits better than any of these could count for something.

    Near a peak, the kth best of many runs falls short of it by about k ** (2 / dimensions). So, in all but about
    one case in a thousand, the best falls short by less than `dimensions` times its lead over the tenth.
    """
    if len(fits) < 10:
        return dimensions > 0
    if worth(np.exp(fits - fits.max())) > 5:
        return False
    tenth, best = np.sort(fits)[[-10, -1]]
    return bool(best + dimensions * (best - tenth) > negligible)
