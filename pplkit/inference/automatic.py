"""The default: enumerate if that is feasible, else sample, and check the answer."""

from __future__ import annotations

from math import inf

from ..account import TOO_FEW
from ..batches import Engine
from ..comparison import total_variation
from ..errors import OutOfBudget
from ..posterior import Posterior
from ..values import freeze
from .driver import Inference, derived_seed
from .enumeration import Infeasible, enumeration
from .hypotheses import careful_answer
from .search import WORTH, Search

_USELESS = 10  # effective samples
_SECOND_OPINIONS = 2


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
    if (inference.scores_samples and (posterior.ess or inf) < _USELESS) or _hangs_on_luck(inference, posterior):
        raise OutOfBudget(
            "The model weighs its evidence by a sampled posterior, which is too rough for so much evidence, so the "
            "answer would be wrong. Give the inner model more samples, as in @query(samples=100_000), make it finite "
            "and discrete, or move the observation into it."
        )
    return posterior


def _hangs_on_luck(inference: Inference, posterior: Posterior) -> bool:
    """A model can do anything with an inner posterior's mean, so only fresh samples show how much its error matters."""
    summarises = inference.reliance.ess < inf and not inference.leans_on_samples()
    enumerated = (posterior.method, posterior.engine) == ("enumerate", "plain")
    if not summarises or not enumerated or inference.parent or posterior.continuous:
        return False
    for attempt in range(_SECOND_OPINIONS):
        twin = Inference(inference.call, derived_seed(inference.seed, attempt), inference.max_runs)
        inference.request.equip(twin)
        other = twin.solve(enumeration)
        if freeze(other.support()) != freeze(posterior.support()):  # the summaries are the result itself
            return False
        if total_variation(other, posterior) > 0.1:
            return True
    return False


def _sampled(inference: Inference, engine: Engine, wanted: int) -> Posterior:
    search = Search(inference, engine, wanted)
    search.look()
    return careful_answer(search)
