"""The default: enumerate if that is feasible, else sample, and check the answer."""

from __future__ import annotations

from contextlib import suppress
from math import inf

from ..account import TOO_FEW
from ..batches import Engine
from ..errors import OutOfBudget
from ..posterior import Posterior
from .driver import Inference
from .enumeration import Infeasible, enumeration
from .search import WORTH, Search
from .strata import Strata, Unpinnable

_USELESS = 10  # effective samples


def automatic(inference: Inference, samples: int = WORTH) -> Posterior:
    posterior, reliance = None, inference.reliance
    try:
        posterior = enumeration(inference, or_sample=True)
    except Infeasible as error:
        if error.inference is not inference:  # it came from an inference nested in the model
            raise
    if posterior is None:
        posterior = inference.on_best_engine(lambda engine: _sampled(inference, engine, max(samples, 100)))
    if reliance.sampled_tables and (posterior.ess or inf) < min(TOO_FEW, reliance.ess / 10):
        raise OutOfBudget(
            f"The model draws from a sampled posterior, but its evidence favours only about {posterior.ess:.0f} of "
            "those samples, so the answer would be wrong. Put the earlier evidence and the new in one model."
        )
    if inference.scores_samples and (posterior.ess or inf) < _USELESS:
        raise OutOfBudget(
            "The model observes from a sampled posterior, whose probabilities are too rough for so much evidence, so "
            "the answer would be wrong. Give the inner model more samples, as in @query(samples=100_000), make it "
            "finite and discrete, or move the observation into it."
        )
    return posterior


def _sampled(inference: Inference, engine: Engine, wanted: int) -> Posterior:
    search = Search(inference, engine, wanted)
    search.look()
    if search.scouts.noise.tables and not search.is_flat() and not inference.leans_on_samples():
        with suppress(Unpinnable):
            return Strata(search).answer()
    return search.answer()
