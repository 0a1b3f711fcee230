"""Scouts: runs that take rare branches on purpose.

Samples from the prior can all miss a rare branch that the evidence favours, and still look perfectly healthy.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..batches import Batch, Engine
from .driver import Inference
from .noise import Scouts

_LEAST_STEPS, _MOST_STEPS = {"array": 5_000, "plain": 20_000}, 100_000  # for one survey
_MOST_NOISE = 3_000_000  # numbers held at once


class Survey(NamedTuple):
    batch: Batch  # its log weights are those of the evidence alone
    tilts: np.ndarray  # what to add to them, to correct for the detours
    noise: Scouts


def survey(inference: Inference, engine: Engine, choices: float, tried: int) -> Survey:
    """A modest number of scouts, as a check on `tried` ordinary runs. It does not count against the budget."""
    steps = min(max(inference.steps / 4, _LEAST_STEPS[engine.name]), _MOST_STEPS)
    wanted = 3000 + 100 * choices if engine.name == "array" else min(600 + 60 * choices, max(tried, 50))
    size = min(wanted, steps / inference.steps_per_run())
    size *= 8 if inference.guided else 1  # a guided sample is checked against their own estimate of the evidence
    size = max(20, min(size, _MOST_NOISE / min(choices + 1, 2000)))
    noise, runs = Scouts(inference.rng, int(size), choices), inference.runs
    batch = engine.run(noise.size, noise)
    inference.runs = runs
    return Survey(batch, noise.tilts()[batch.rows], noise)
