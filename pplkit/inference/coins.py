"""Tossing flips fairly, and weighing each run to match.

A flip's noise then decides it alone, even where its probability is itself a choice.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from math import inf, log
from typing import Any

import numpy as np

from ..batches import Batch, Engine, Noise
from ..distributions import Bernoulli, Binomial
from ..distributions.base import FARTHEST_NOISE


class Fair:
    """An engine that tosses the flips at some addresses fairly. It takes runs from noise only."""

    def __init__(self, engine: Engine, addresses: set[Hashable]) -> None:
        self.engine, self.name, self.addresses = engine, engine.name, addresses
        self.coins: set[Hashable] = set()  # the addresses that turned out to be flips
        self.fits = np.zeros(0)  # the log weights of the latest runs, from their evidence alone

    def run(self, n: int, noise: Noise | None = None, *, heed: bool = True, guided: bool = False) -> Batch:
        assert noise is not None
        batch = self.engine.run(n, tosses := Tosses(noise, n, self))
        corrections = sum(tosses.corrections.values(), np.zeros(n))
        batch = batch.only(corrections[batch.rows] > -inf)
        self.fits = batch.log_weights
        return batch._replace(log_weights=batch.log_weights + corrections[batch.rows])

    def filter(self, n: int, noise: Noise | None = None) -> Batch:
        raise NotImplementedError("particles that share noise cannot share a correction")


class Tosses:
    """Some other noise, whose sign is the outcome of a flip."""

    def __init__(self, noise: Noise, size: int, fair: Fair) -> None:
        self.noise, self.excuses, self.fair = noise, noise.excuses, fair
        # One for each flip, and not a running sum, since the array engine may start a batch again in smaller parts.
        self.corrections: dict[Hashable, np.ndarray] = defaultdict(lambda: np.zeros(size))

    def take(self, address: Hashable, rows: Any, shape: Any, rarest: Any, continuous: bool, dist: Any = None) -> Any:
        z = self.noise.take(address, rows, shape, rarest, continuous, dist)
        is_coin = type(dist) is Bernoulli or (type(dist) is Binomial and np.all(dist._n == 1))
        if shape or not is_coin or address not in self.fair.addresses:
            return z
        self.fair.coins.add(address)
        outcomes = z <= 0 if type(dist) is Bernoulli else 1 * (z > 0)
        self.corrections[address][rows] = dist.score_each(outcomes) + log(2)
        return FARTHEST_NOISE * (2.0 * (z > 0) - 1)
