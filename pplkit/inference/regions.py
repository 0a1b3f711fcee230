"""Hypotheses that no first flip names, found by which continuous choices the evidence depends on.

A run that fits a line depends on a slope, and one that fits no effect does not, however the model chose between them.
To see that, a run is repeated with one coordinate of its noise moved a little.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from math import log
from typing import Any, NamedTuple

import numpy as np

from ..batches import Batch, Engine, Noise
from ..distributions.formulas import log_sum
from ..estimates import worth
from .driver import Inference
from .noise import Coordinates
from .scouts import Survey

_MOST_REGIONS = 12
MOST_PROBED, _MOST_RUNS = 40, 1000  # coordinates, and the runs in which they are moved
_NUDGE, _SHOVE = 1e-6, 2.5  # how far a coordinate is moved, toward the middle of its prior
_LEAST_RUNS = {"array": 200, "plain": 20}
_MOST_NOISE = 2_000_000  # numbers held at once
_LEAST_SHARE = {"array": 0.001, "plain": 0.02}  # of the prior, for a region of its own
NEGLIGIBLE = 0.01  # of the evidence
_UNSORTED = 0.1  # the most of the prior that may be left in regions of several kinds

Region = dict[Hashable, bool]  # for some coordinates, as (address, entry), whether the weight depends on each


class Nudged:
    """So many rows of noise, and then the same again for each address, with that one moved."""

    def __init__(self, noise: Noise, size: int, addresses: Sequence[Hashable], step: float) -> None:
        self.noise, self.size, self.step = noise, size, step
        self.turns = {address: turn for turn, address in enumerate(addresses, start=1)}

    def take(self, address: Hashable, rows: Any, shape: tuple[int, ...], rarest: float | None, continuous: bool) -> Any:
        z = self.noise.take(address, rows % self.size, shape, rarest, continuous)
        turns = [self.turns.get((address, part), -1) for part in range(shape[0] if shape else 1)]
        moved = np.equal.outer(rows // self.size, turns) if shape else rows // self.size == turns[0]
        return z - self.step * moved * (2 * (z > 0) - 1)

    def excuses(self, rows: Any) -> bool:
        return self.noise.excuses(rows % self.size)


def _probed(engine: Engine, noise: Noise, size: int, addresses: Any, step: float = _NUDGE) -> tuple[Batch, np.ndarray]:
    """The runs that survive, and for each a row that says which of the addresses its weight depends on."""
    batch = engine.run(size * (1 + len(addresses)), Nudged(noise, size, addresses, step))
    fits = np.full((1 + len(addresses), size), -np.inf)
    fits.flat[batch.rows] = batch.log_weights
    rows = batch.rows[batch.rows < size]
    depends = abs(fits[1:, rows] - fits[0, rows]) > 1e-13 * (1 + abs(fits[0, rows]))
    return batch._replace(rows=rows, log_weights=fits[0, rows]), depends.T


def _placed(engine: Engine, noise: Noise, size: int, regions: list[Region]) -> tuple[Batch, list[np.ndarray]]:
    """The runs that survive, and for each region whether they are in it."""
    addresses = list(dict.fromkeys(address for region in regions for address in region))
    batch, depends = _probed(engine, noise, size, addresses)
    by_address = dict(zip(addresses, depends.T, strict=True))
    return batch, [np.all([by_address[key] == used for key, used in region.items()], axis=0) for region in regions]


class Confined:
    """An engine that drops the runs outside some regions."""

    def __init__(self, inference: Inference, engine: Engine, regions: list[Region]) -> None:
        self.inference, self.engine, self.name, self.regions = inference, engine, engine.name, regions

    def run(self, n: int, noise: Noise | None = None, *, heed: bool = True, guided: bool = False) -> Batch:
        runs = self.inference.runs
        batch, inside = _placed(self.engine, noise or Coordinates(self.inference.rng, n, None), n, self.regions)
        self.inference.runs = runs + n  # the moved copies do not count
        kept = np.any(inside, axis=0).nonzero()[0]
        own = batch._replace(results=lambda positions: batch.results(kept[positions]))
        return own._replace(rows=batch.rows[kept], log_weights=batch.log_weights[kept])

    def filter(self, n: int, noise: Noise | None = None) -> Batch:
        raise NotImplementedError("only a whole run shows which region it is in")


class Surveyed(NamedTuple):
    region: Region
    log_evidence: float  # by runs from the prior
    may_hide: bool  # a part of the posterior that they did not reach


def regions_of(engine: Engine, scouts: Survey, rng: np.random.Generator, more_runs: int) -> list[Surveyed]:
    """Regions that together hold every run; none if all runs are of one kind, or of too many.

    If the scouts leave a doubt about one, they are all judged again on `more_runs`.
    """
    addresses, survivors = scouts.noise.continuous_addresses()[:MOST_PROBED], scouts.batch.rows
    size = min(len(survivors), _MOST_RUNS, max(_LEAST_RUNS[engine.name], scouts.noise.size // (1 + len(addresses))))
    if not addresses or not size:
        return []
    batch, depends = _probed(engine, pilots := scouts.noise.of_rows(survivors[:size]), size, addresses)
    if (depends == depends[:1]).all():
        return []
    # A value that is merely clipped or drowned out is no hypothesis. It matters again when it moves far.
    again, shoved = _probed(engine, pilots, size, addresses, _SHOVE)
    if len(again.rows) != len(batch.rows):
        return []
    depends |= (shoved & ~depends).any(axis=0) | ((~depends).sum(axis=0) < 3)
    shares = np.exp(scouts.tilts[batch.rows] - scouts.tilts[batch.rows].max())
    leaves = _sorted_out(depends, shares / shares.sum(), _LEAST_SHARE[engine.name])
    if len(leaves) < 2:
        return []
    regions = [{addresses[column]: used for column, used in tests.items()} for tests, _ in leaves]
    dimensions = [int(depends[rows].sum(axis=1).max()) for _, rows in leaves]

    def judged(noise: Coordinates, tilts: np.ndarray, tried: int) -> list[Surveyed]:
        batch, inside = _placed(engine, noise, noise.size, regions)
        fits, log_weights = batch.log_weights, batch.log_weights + tilts[batch.rows]
        negligible = log_sum(log_weights) + log(NEGLIGIBLE)
        return [
            Surveyed(region, log_sum(log_weights[own]) - log(tried), _may_hide(fits[own], count, negligible))
            for region, own, count in zip(regions, inside, dimensions, strict=True)
        ]

    surveyed = judged(scouts.noise.of_rows(survivors), scouts.tilts, scouts.noise.size)
    size = min(more_runs, _MOST_NOISE // len(scouts.noise.columns))
    if size > scouts.noise.size and any(one.may_hide for one in surveyed):
        return judged(Coordinates(rng, size, None), np.zeros(size), size)
    return surveyed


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


def _sorted_out(depends: np.ndarray, shares: np.ndarray, least: float) -> list[tuple[dict[int, bool], np.ndarray]]:
    """The leaves of a tree that splits the runs by one column at a time; none if they are of too many kinds."""

    def best_split(rows: np.ndarray) -> tuple[float, int]:
        using = shares[rows] @ depends[rows]
        lesser = np.minimum(using, shares[rows].sum() - using)
        return lesser.max(), int(lesser.argmax())

    leaves: list[tuple[dict[int, bool], np.ndarray]] = [({}, np.arange(len(depends)))]
    while len(leaves) < _MOST_REGIONS:
        leaves.sort(key=lambda leaf: best_split(leaf[1]))
        share, column = best_split(leaves[-1][1])
        if share < least:
            return leaves
        tests, rows = leaves.pop()
        leaves += [({**tests, column: used}, rows[depends[rows, column] == used]) for used in (False, True)]
    return leaves if sum(best_split(rows)[0] for _, rows in leaves) < _UNSORTED / 2 else []
