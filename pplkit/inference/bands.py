"""Keeping some choices within a band of their noise, so that what they decide stays decided."""

from __future__ import annotations

from collections.abc import Hashable
from math import log
from typing import Any, NamedTuple

import numpy as np

from ..batches import Batch, Engine, Noise
from ..distributions.formulas import normal_cdf, special
from .driver import Inference
from .noise import FREAKISH


class Band(NamedTuple):
    low: float
    high: float
    of_table: bool = False

    @property
    def mass(self) -> float:
        low, high = (-self.high, -self.low) if self.low > 0 else self[:2]  # the lower tail keeps its digits
        return float(normal_cdf(high) - normal_cdf(low))

    def squeezed(self, z: Any) -> Any:
        """The point that stands in this band where z does in the whole prior."""
        below, above = (normal_cdf(end) + self.mass * normal_cdf(x) for end, x in ((self.low, z), (-self.high, -z)))
        inside = special().ndtri(np.minimum(below, above).clip(1e-305)) * np.where(below < above, 1, -1)
        return inside if np.ndim(z) else float(inside)


Bands = dict[Hashable, Band]  # by address


class Squeezed:
    """Some other noise, or else fresh draws, with the bands applied."""

    def __init__(self, noise: Noise | None, bands: Bands, size: int, rng: np.random.Generator) -> None:
        self.noise, self.bands, self.rng = noise, bands, rng
        self._freaks = np.zeros(size, bool)

    def take(self, address: Hashable, rows: Any, shape: Any, rarest: Any, continuous: bool, dist: Any = None) -> Any:
        band = None if shape else self.bands.get(address)
        if self.noise is None:
            z = self.rng.standard_normal(np.shape(rows) + shape or None)
        elif band:  # within which no outcome of a table is rare
            z = self.noise.take(address, rows, shape, 1.0 if band.of_table else rarest, continuous)
        else:
            return self.noise.take(address, rows, shape, rarest, continuous, dist)
        if band:
            self._freaks[rows] |= abs(z := band.squeezed(z)) > FREAKISH
        return z

    def excuses(self, rows: Any) -> bool:
        freaks = self._freaks[rows]
        return bool(freaks.all() or (self.noise and self.noise.excuses(rows[~freaks] if freaks.ndim else rows)))


class Banded:
    """An engine whose runs all lie within some bands. Their weights allow for the bands' share of the prior."""

    def __init__(self, inference: Inference, engine: Engine, bands: Bands) -> None:
        self.inference, self.name = inference, engine.name
        self.engine: Engine = engine.engine if isinstance(engine, Banded) else engine
        self.bands: Bands = bands_of(engine) | bands
        self.log_mass = sum(log(band.mass) for band in self.bands.values())

    def run(self, n: int, noise: Noise | None = None, *, heed: bool = True, guided: bool = False) -> Batch:
        return self._weighed(self.engine.run(n, Squeezed(noise, self.bands, n, self.inference.rng)))

    def filter(self, n: int, noise: Noise | None = None) -> Batch:
        return self._weighed(self.engine.filter(n, Squeezed(noise, self.bands, n, self.inference.rng)))

    def _weighed(self, batch: Batch) -> Batch:
        return batch._replace(log_weights=batch.log_weights + self.log_mass)


def bands_of(engine: Engine) -> Bands:
    return engine.bands if isinstance(engine, Banded) else {}
