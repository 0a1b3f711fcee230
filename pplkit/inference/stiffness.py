"""How firmly the evidence holds each continuous choice, measured by moving its noise a little each way.

Each choice that is held firmly makes a run less likely to fit by luck, and so more likely to be lost.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from math import inf, log
from typing import Any

import numpy as np

from ..batches import Batch, Engine, Noise
from .bands import Band, Bands
from .noise import HOPELESS, Coordinates

MOST_PROBED = 40  # choices
_NUDGE = 1e-3
_FAINT = 1e-9  # the stiffness of a choice that matters, but not measurably
_GAP, _NEIGHBOURS = log(30), 3
_HELD = 0.1  # the stiffness from which a choice is no longer free
_SCALED = 2.5  # choices that a scale must set free or hold fast, on average
_EXPLAINED = 0.6  # of the variance in their number


class Nudged:
    """So many rows of noise, and then the same twice more for each address, with that one moved each way."""

    def __init__(self, noise: Noise, size: int, addresses: Sequence[Hashable], step: float) -> None:
        self.noise, self.size, self.step = noise, size, step
        self.turns = {address: turn for turn, address in enumerate(addresses, start=1)}

    def take(self, address: Hashable, rows: Any, shape: Any, rarest: Any, continuous: bool, dist: Any = None) -> Any:
        z = self.noise.take(address, rows % self.size, shape, rarest, continuous)
        turns = [self.turns.get((address, part), -1) for part in range(shape[0] if shape else 1)]
        turn, upward = divmod(rows // self.size + 1, 2)
        step = self.step * (2 * upward - 1)
        return z + ((np.equal.outer(turns, turn) * step).T if shape else (turn == turns[0]) * step)

    def excuses(self, rows: Any) -> bool:
        """A moved copy is no run of the model's own making."""
        own = np.extract(rows < self.size, rows)
        return not len(own) or self.noise.excuses(rows if type(rows) is int else own)


def probed(engine: Engine, noise: Noise, size: int, addresses: Any, step: float = _NUDGE) -> tuple[Batch, np.ndarray]:
    """The runs that survive, and for each a row with the stiffness at each (address, entry).

    That is the curvature of the log weight: 1 where it equals the prior's, and 0 only if the choice has no effect.
    """
    batch = engine.run(size * (1 + 2 * len(addresses)), Nudged(noise, size, addresses, step))
    rows, fits = batch.rows[batch.rows < size], batch.by_row((1 + 2 * len(addresses), size)).clip(-HOPELESS)
    changes, rounding = fits[1:, rows] - fits[0, rows], 1e-13 * (1 + abs(fits[0, rows]))
    down, up = changes[::2], changes[1::2]
    stiffness = ((abs(down + up) - rounding) / step**2).clip(_FAINT) * (abs(down) + abs(up) > rounding)
    return batch._replace(rows=rows, log_weights=batch.log_weights[: len(rows)]), stiffness.T


def luck(stiffness: np.ndarray) -> np.ndarray:
    """For each row, the log of how much luck its choices need to fit."""
    return np.nansum(np.log1p(stiffness), axis=-1) / 2


def divide(stiffness: np.ndarray) -> float:
    """A level in a clear gap between the loose runs and the firm ones, for one choice; 0 if there is no such gap."""
    levels, k = np.sort(np.log1p(stiffness)), _NEIGHBOURS
    if len(levels) < 2 * k + 2:
        return 0.0
    below, above = levels[k : -k - 1], levels[k + 1 : -k]
    crowding = np.maximum(below - levels[: -2 * k - 1], levels[2 * k + 1 :] - above)
    gaps = (above - below) * (above - below > np.maximum(_GAP, 5 * crowding))
    return float(np.expm1((below + above)[gaps.argmax()] / 2)) if gaps.any() else 0.0


def by_scale(noise: Coordinates, rows: np.ndarray, stiffness: np.ndarray) -> list[Bands]:
    """The loose band and the firm one, of a choice that can set several others free, as the spread of groups does."""
    places = [(address, column) for (address, shape), column in noise.places.items() if not shape]
    held, size = (stiffness > _HELD).sum(axis=1), len(rows)
    if np.ptp(held) < _SCALED or not places:
        return []
    z = noise.matrix()[rows][:, [column for _, column in places]]
    below = np.arange(1, size)[:, None]
    sums = (held - held.mean())[z.argsort(axis=0)].cumsum(axis=0)[:-1]
    differences = sums * size / (below * (size - below))
    explained = sums * differences * (abs(differences) >= _SCALED) / (size * held.var())
    if explained.max() < _EXPLAINED:
        return []
    split, best = np.unravel_index(explained.argmax(), explained.shape)
    (address, column), cut = places[best], float(np.sort(z[:, best])[split : split + 2].mean())
    ways: list[Bands] = [{address: Band(*ends, noise.is_table[column])} for ends in ((-inf, cut), (cut, inf))]
    return ways if differences[split, best] < 0 else ways[::-1]
