"""What a sampling algorithm asks of an engine: run this model n times."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from math import log
from typing import Any, NamedTuple, Protocol

import numpy as np

from .distributions.formulas import log_sum
from .estimates import worth

LINEAGES = 40  # how many of the latest generations a particle filter reports, besides the first


class Batch(NamedTuple):
    """The runs that survived their evidence."""

    rows: np.ndarray  # which of the n runs each one is, or descends from, in ascending order
    log_weights: np.ndarray
    results: Callable[[np.ndarray], list[Any]]  # at some positions; built on request, since many are never needed
    choices: float = 0.0  # in an average run
    rounds: int = 0  # how often a choice came after fresh evidence
    lineages: Sequence[np.ndarray] = ()  # after resampling: each one's ancestor in each generation, oldest first
    may_be_rare: bool = True  # for a filter: False if no flip or table had a fixed, rare outcome

    def by_row(self, shape: int | tuple[int, ...]) -> np.ndarray:
        """The log weight of each of the n runs, which is -inf for those that were dropped."""
        log_weights = np.full(shape, -np.inf)
        log_weights.flat[self.rows] = self.log_weights
        return log_weights

    def only(self, wanted: np.ndarray) -> Batch:
        """The runs that a mask picks."""
        kept = wanted.nonzero()[0]
        own = self._replace(results=lambda positions: self.results(kept[positions]))
        return own._replace(rows=self.rows[kept], log_weights=self.log_weights[kept])


def listed(rows: Any, log_weights: Any, values: list[Any]) -> Batch:
    """A batch whose results are already made."""

    def results(positions: np.ndarray) -> list[Any]:
        return list(map(values.__getitem__, positions.tolist()))

    return Batch(np.array(rows, np.intp), np.array(log_weights, float), results)


def joined(batches: Sequence[Batch]) -> Batch:
    """Several batches as one. Their rows must already be numbered apart."""
    if len(batches) == 1:
        return batches[0]
    ends = np.cumsum([len(batch.rows) for batch in batches])

    def results(positions: np.ndarray) -> list[Any]:
        """The positions must be in order."""
        parts = zip(batches, ends, np.split(positions, positions.searchsorted(ends[:-1])), strict=True)
        return [value for batch, end, own in parts for value in batch.results(own - end + len(batch.rows))]

    rows, log_weights = (np.concatenate([batch[field] for batch in batches]) for field in (0, 1))
    return Batch(rows, log_weights, results, max(b.choices for b in batches), max(b.rounds for b in batches))


class Noise(Protocol):
    """Decides the choices of a batch in place of the generator. See `Distribution.from_noise`."""

    def take(self, address: Hashable, rows: Any, shape: Any, rarest: Any, continuous: bool, dist: Any = None) -> Any:
        """A z for one row, or for each of an array of rows. `rarest` is as in `Distribution.rarest`.

        Where the rows share one `dist`, or one with an array for each parameter, that is given too.
        """

    def excuses(self, rows: Any) -> bool:
        """Whether these runs are such freaks that an error in them should only drop them."""


class Engine(Protocol):
    name: str

    def run(self, n: int, noise: Noise | None = None, *, heed: bool = True, guided: bool = False) -> Batch:
        """n independent runs. Without `heed`, evidence is ignored; with `guided`, guides are followed."""

    def filter(self, n: int, noise: Noise | None = None) -> Batch:
        """n particles, resampled as evidence arrives. Their weights sum to n times an estimate of the evidence.

        With `noise`, guides are ignored, and each new choice asks for its z with the row of its particle's first
        ancestor. So rows may repeat.
        """


def resample(log_weights: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """n ancestors, in order, each as near to its fair share as whole numbers allow (systematic resampling)."""
    cumulative = np.exp(log_weights - log_weights.max()).cumsum()
    return cumulative.searchsorted((np.arange(n) + rng.random()) * (cumulative[-1] * (1 - 1e-15) / n), "right")


def next_generation(log_weights: np.ndarray, n: int, rng: np.random.Generator) -> tuple[np.ndarray, float] | None:
    """A filter's n new particles, as their ancestors and the log weight of each. None while the old are worth half."""
    if worth(np.exp(log_weights - log_weights.max())) >= n / 2:
        return None
    return resample(log_weights, n, rng), log_sum(log_weights) - log(n)
