"""Particle filters: many runs advance together, and the likelier ones multiply as the evidence arrives."""

from __future__ import annotations

from math import log

import numpy as np

from ..batches import Batch, Engine, joined, listed, resample
from ..distributions.formulas import log_sum
from ..posterior import Posterior
from .driver import Inference
from .importance import Population, check_reach

_KEPT = 3000  # from each of several filters


def smc(inference: Inference, engine: Engine, samples: int = 2000) -> Posterior:
    inference.require(samples)
    inference.task = "Filtering", lambda: inference.fraction
    batch = engine.filter(samples)
    if not len(batch.rows):
        raise inference.impossible(proven=False)
    # Resampling cannot bring back a branch that no particle took.
    population = Population(inference, engine)
    population.batch, population.tried = batch, samples
    if not batch.lineages or batch.may_be_rare:
        check_reach(population, f"the {samples:,} particles hardly reached them, so the filter")
    return _posterior(inference, engine, batch, samples)


def several_filters(inference: Inference, engine: Engine, filters: int, size: int) -> Posterior | None:
    """Independent filters, pooled. How far they disagree is an honest measure of the error."""
    batches = [_thinned(engine.filter(size), inference) for _ in range(filters)]
    islands = np.repeat(np.arange(filters), [len(batch.rows) for batch in batches])
    if not len(islands):
        return None
    return _posterior(inference, engine, joined(batches)._replace(lineages=[islands]), filters * size)


def _thinned(batch: Batch, inference: Inference) -> Batch:
    """It can take a great many particles to get through, but few are needed to show where they arrived."""
    if len(batch.rows) <= _KEPT:
        return batch
    kept = resample(batch.log_weights, _KEPT, inference.rng)
    return listed(batch.rows[kept], np.full(_KEPT, log_sum(batch.log_weights) - log(_KEPT)), batch.results(kept))


def _posterior(inference: Inference, engine: Engine, batch: Batch, particles: int) -> Posterior:
    values = batch.results(np.arange(len(batch.rows)))
    facts = {"sampled": True, "lineages": batch.lineages, "log_evidence": log_sum(batch.log_weights) - log(particles)}
    return inference.posterior(values, batch.log_weights, "smc", engine.name, **facts)
