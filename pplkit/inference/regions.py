"""Regions: hypotheses that no band of one choice picks out, told apart by which choices their evidence holds firmly.

A run that fits a line depends on a slope, and one that fits no effect does not, however the model chose between them.
"""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from ..batches import Batch, Engine, Noise
from .bands import Banded, bands_of
from .driver import Inference
from .noise import Coordinates
from .scouts import Survey
from .stiffness import MOST_PROBED, by_scale, divide, probed

_MOST_REGIONS = 12
_MOST_RUNS = 600  # in which the choices are moved
_DROWNED = 1e16  # in a log weight, where rounding hides what most choices do
_SHOVE = 2.5  # how far a coordinate is moved, to see if it could matter
_LEAST_RUNS = {"array": 200, "plain": 20}
_LEAST_SHARE = {"array": 0.001, "plain": 0.02}  # of the prior, for a region that is only looser than the rest
_UNSORTED = 0.1  # the most of the prior that may be left in regions of several kinds

Region = dict[Hashable, tuple[float, bool]]  # for some (address, entry): a stiffness, and whether runs exceed it


class Confined:
    """An engine that drops the runs outside a region."""

    def __init__(self, inference: Inference, engine: Engine, region: Region) -> None:
        self.inference, self.engine, self.name, self.region = inference, engine, engine.name, region

    def run(self, n: int, noise: Noise | None = None, *, heed: bool = True, guided: bool = False) -> Batch:
        runs, (levels, firm) = self.inference.runs, zip(*self.region.values(), strict=True)
        batch, stiffness = probed(self.engine, noise or Coordinates(self.inference.rng, n, None), n, list(self.region))
        self.inference.runs = runs + n  # the moved copies do not count
        return batch.only(((stiffness > levels) == firm).all(axis=1))

    def filter(self, n: int, noise: Noise | None = None) -> Batch:
        raise NotImplementedError("only a whole run shows which region it is in")


def regions_of(inference: Inference, engine: Engine, scouts: Survey) -> list[tuple[Engine, int]]:
    """Engines that together make every run, each with how many choices its evidence depends on.

    There are none if all runs are of one kind, or of too many.
    """
    addresses, fits = scouts.noise.continuous_addresses()[:MOST_PROBED], scouts.batch.log_weights
    survivors = scouts.batch.rows[fits > -_DROWNED]
    size = min(len(survivors), _MOST_RUNS, max(_LEAST_RUNS[engine.name], scouts.noise.size // (1 + 2 * len(addresses))))
    if not addresses or not size:
        return []
    batch, stiffness = probed(engine, pilots := scouts.noise.of_rows(survivors[:size]), size, addresses)
    if not len(batch.rows):
        return []
    unused = stiffness == 0
    if (unused != unused[:1]).any():
        # A value that is merely clipped or drowned out is no hypothesis. It matters again when it moves far.
        again, shoved = probed(engine, pilots, size, addresses, _SHOVE)
        if len(again.rows) != len(batch.rows):
            return []
        unused &= ~((shoved > 0) & unused).any(axis=0) & (unused.sum(axis=0) >= 3)
    levels = np.array([0.0 if off.any() else divide(column) for off, column in zip(unused.T, stiffness.T, strict=True)])
    above = stiffness > levels
    levels *= (above[:, None] == above[:, :, None]).all(axis=0).sum(axis=0) > 2  # a gap in fewer may be chance
    firm = np.where(levels > 0, above, ~unused)
    tilts = scouts.tilts[fits > -_DROWNED][batch.rows]
    shares = np.exp(tilts - tilts.max())
    leaves = _sorted_out(firm, shares / shares.sum(), _LEAST_SHARE[engine.name])
    if len(leaves) < 2:
        ways = by_scale(pilots, batch.rows, stiffness) if leaves and not bands_of(engine) else []
        return [(Banded(inference, engine, way), int(stiffness.any(axis=0).sum())) for way in ways]
    regions = [{addresses[column]: (levels[column], side) for column, side in tests.items()} for tests, _ in leaves]
    dimensions = [int((~unused[rows]).sum(axis=1).max()) for _, rows in leaves]
    return [(Confined(inference, engine, region), count) for region, count in zip(regions, dimensions, strict=True)]


def _sorted_out(firm: np.ndarray, shares: np.ndarray, least: float) -> list[tuple[dict[int, bool], np.ndarray]]:
    """The leaves of a tree that splits the runs by one column at a time; none if they are of too many kinds."""

    def best_split(rows: np.ndarray) -> tuple[float, int]:
        held = shares[rows] @ firm[rows]
        lesser = np.minimum(np.maximum(held, least * firm[rows].any(axis=0)), shares[rows] @ ~firm[rows])
        return lesser.max(), int(lesser.argmax())

    leaves: list[tuple[dict[int, bool], np.ndarray]] = [({}, np.arange(len(firm)))]
    while len(leaves) < _MOST_REGIONS:
        leaves.sort(key=lambda leaf: best_split(leaf[1]))
        share, column = best_split(leaves[-1][1])
        if share < least:
            return leaves
        tests, rows = leaves.pop()
        leaves += [({**tests, column: side}, rows[firm[rows, column] == side]) for side in (False, True)]
    return leaves if sum(best_split(rows)[0] for _, rows in leaves) < _UNSORTED / 2 else []
