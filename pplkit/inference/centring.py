"""A second way to describe a run: by the values of the choices that depend on others, in place of their noise.

If groups are drawn by `normal(mean, spread)`, a move of the spread's noise alone drags every group with it, and sharp
evidence forbids that. Among values, the groups stay put.
"""

from __future__ import annotations

from collections.abc import Hashable
from math import inf
from typing import Any

import numpy as np

from ..distributions import Beta, Dirichlet, Normal
from ..distributions.bounded import Positive
from ..distributions.continuous import Continuous
from ..distributions.formulas import special
from .noise import Coordinates

# Past these, rounding spoils the way from a value back to its noise.
_FARTHEST_NOISE, _FARTHEST_NORMAL, _FARTHEST_LOG = 7, 30, 30


class Centred:
    """Noise for one batch of runs, which pairs each z in some columns with its value, on a scale without bounds.

    It works the values out from the noise; or with `given`, the noise from the values that stand in its place.
    """

    def __init__(self, noise: Coordinates, columns: set[int], *, given: bool) -> None:
        self.noise, self.given, self.excuses = noise, given, noise.excuses
        self.values = {column: noise.columns[column].copy() for column in columns}
        self.log_slopes = {column: np.zeros(noise.size) for column in columns}  # of the noise against the value
        self.unread = {column: np.ones(noise.size, bool) for column in columns}

    def take(self, address: Hashable, rows: Any, shape: Any, rarest: Any, continuous: bool, dist: Any = None) -> Any:
        z = self.noise.take(address, rows, shape, rarest, continuous)
        start = self.noise.places.get((address, shape), -1)
        if start in self.values and isinstance(dist, Continuous) and dist.batched:
            return self._paired(start, rows, dist, z)
        if type(dist) is Dirichlet:
            for entry, gamma in enumerate(dist.gammas()):
                if start + entry in self.values:
                    z[..., entry] = self._paired(start + entry, rows, gamma, z[..., entry])
        return z

    def _paired(self, column: int, rows: Any, dist: Any, z: Any) -> Any:
        cast: Any = float if type(rows) is int else np.asarray
        ends = 2 if type(dist) is Beta else isinstance(dist, Positive)  # of its support that are finite
        if self.given:
            value = self.values[column][rows]
            x = cast(special().expit(value) if ends == 2 else np.exp(value) if ends else value)
            z = dist.to_noise(x)
        else:
            x = dist.from_noise(cast(z))
            value = special().logit(x) if ends == 2 else np.log(x) if ends else x
        log_stretch = np.log(x) + np.log1p(-x) if ends == 2 else ends * value
        sound = abs(z) < (_FARTHEST_NORMAL if type(dist) is Normal else _FARTHEST_NOISE)
        sound &= ends * abs(value) < 2 * _FARTHEST_LOG
        if self.given:
            z = cast(np.where(sound, z, 0.0))
        self.values[column][rows], self.noise.columns[column][rows], self.unread[column][rows] = value, z, False
        self.log_slopes[column][rows] = np.where(sound, dist.score_each(x) + log_stretch + z * z / 2, -inf)
        if type(rows) is not int:  # where flips are summed over, the worlds of one run may disagree
            clash = (self.values[column][rows] != value) | (self.noise.columns[column][rows] != z)
            self.log_slopes[column][rows[clash]] = -inf
        return z

    def points(self) -> np.ndarray:
        """Each run by its values. A choice that it did not make keeps its noise."""
        points = self.noise.matrix()
        for column, values in self.values.items():
            points[:, column] = values
        return points

    def log_slope(self) -> Any:
        """What to add to a run's log density among noise, for that among values; -inf if it cannot be told."""
        made = [~unread for unread in self.unread.values()]
        return sum(self.log_slopes.values()) + np.log(2 * np.pi) / 2 * sum(made)

    def dependent(self, rows: np.ndarray) -> set[int]:
        """The columns that all these runs read, and whose values are not decided by their own noise."""

        def is_dependent(column: int) -> bool:
            sound = rows[self.log_slopes[column][rows] > -inf]
            values = self.values[column][sound[self.noise.columns[column][sound].argsort()]]
            return not self.unread[column][rows].any() and (np.diff(values) < -1e-6).sum() > len(rows) / 10

        return set(filter(is_dependent, self.values))
