"""A shape fitted to particles, from which to propose their moves.

A straight bell would keep them to the part of a curved posterior that they already fill. So a few coordinates, the
pivots, may bend the others and set their widths, as a model's noise level or spread does.
"""

from __future__ import annotations

from itertools import combinations_with_replacement
from math import comb, lgamma, log, pi
from typing import Any

import numpy as np

_MOST_PIVOTS = 3
_WORTH_BENDING = 0.03  # in squared correlations, beyond chance
_REACH = 5  # standard deviations of a pivot, past which the shape stays as it is
_ENOUGH = 1001  # points to fit
_BITS = 19  # of a coordinate's spread that a fit sees
_TAPER = 12  # the most that a width may change, in logs


class Whitening:
    def __init__(self, points: np.ndarray) -> None:
        """The points must be centred."""
        spreads = np.sqrt((points**2).mean(axis=0)) + 1e-300
        variances, axes = np.linalg.eigh((standard := points / spreads).T @ standard / len(points))
        axes *= np.where(np.sqrt(np.arange(2, 2 + len(axes))) @ axes < 0, -1, 1)  # any one sign, on every machine
        widths = np.sqrt(variances.clip(1e-12 if len(points) > 20 * points.shape[1] else 0.05))
        self.inward, self.outward = axes / widths / spreads[:, None], (axes * widths).T * spreads
        self.log_volume = np.log(widths).sum() + np.log(spreads).sum()


class Bell:
    """It has the heavy tails of Student's t, or the posterior's own would be slow to fill."""

    def __init__(self, points: np.ndarray, pivots: list[int]) -> None:
        self.centre, self.pivots = points.mean(axis=0), pivots
        self.rest = [column for column in range(points.shape[1]) if column not in pivots]
        head, rest = (points[:, part] - self.centre[part] for part in (pivots, self.rest))
        self.head = Whitening(head)
        terms = _terms(head @ self.head.inward)
        squares = terms[:, : comb(len(pivots) + 2, 2)]
        self.body = Whitening(residuals := rest - terms @ _least_squares(terms, rest))
        along, residuals = rest @ self.body.inward, residuals @ self.body.inward
        self.bends, self.tapers = np.zeros((1, len(self.rest))), np.zeros((1, len(self.rest)))
        for _ in range(2 if pivots else 0):  # where an axis is narrow, its bend must be the more exact
            self.tapers = _least_squares(squares, np.log(abs(residuals) + 1e-6))
            narrowness = np.exp(-(squares @ self.tapers).clip(-_TAPER, _TAPER))
            self.bends = np.column_stack(
                [_least_squares(terms * w[:, None], y * w) for y, w in zip(along.T, narrowness.T, strict=True)]
            )
            residuals = along - terms @ self.bends
            self.tapers[0] += np.log((residuals * narrowness).std(axis=0).clip(1e-3))

    def step(self, points: np.ndarray, length: float, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """New points by a step that keeps the bell as it is, and the log density at them and at the old ones.

        A step of length 1 is a fresh draw.
        """
        (old, volume), size = self.standardised(points), points.shape[1]
        freedom = 3 + size
        if length == 1:
            widths = np.sqrt(freedom / rng.chisquare(freedom, len(old)))
        else:
            widths = np.sqrt((freedom + (old**2).sum(axis=1)) / rng.chisquare(freedom + size, len(old)))
        new = (1 - length**2) ** 0.5 * old + length * widths[:, None] * rng.standard_normal(old.shape)
        head, body = np.split(new, [len(self.pivots)], axis=1)
        middles, log_widths, new_volume = self._section(head)
        proposed = np.empty(points.shape)
        proposed[:, self.pivots] = head @ self.head.outward
        proposed[:, self.rest] = (middles + np.exp(log_widths) * body) @ self.body.outward
        peak = lgamma((freedom + size) / 2) - lgamma(freedom / 2) - size / 2 * log(freedom * pi)
        there, back = (peak - (freedom + size) / 2 * np.log1p((x**2).sum(axis=1) / freedom) for x in (new, old))
        return proposed + self.centre, there - new_volume, back - volume

    def standardised(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Coordinates in which the bell is round, and the log of its volume at each point."""
        points = points - self.centre
        middles, log_widths, volume = self._section(head := points[:, self.pivots] @ self.head.inward)
        return np.hstack([head, (points[:, self.rest] @ self.body.inward - middles) / np.exp(log_widths)]), volume

    def _section(self, head: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        terms = _terms(head)
        log_widths = (terms[:, : len(self.tapers)] @ self.tapers).clip(-_TAPER, _TAPER)
        return terms @ self.bends, log_widths, log_widths.sum(axis=1) + self.head.log_volume + self.body.log_volume


def _pivots_of(points: np.ndarray) -> list[int]:
    """Add them one by one, for as long as each makes the bell fit more tightly than chance would."""
    bell = Bell(points, [])
    standard, volume = bell.standardised(points)
    most = min(_MOST_PIVOTS, points.shape[1] - 1)
    while len(bell.pivots) < most and (pivot := _suspect(points, standard, bell)) >= 0:
        bent = Bell(points, [*bell.pivots, pivot])
        standard, smaller = bent.standardised(points)
        if np.mean(volume - smaller) < _WORTH_BENDING + (bent.bends.size - bell.bends.size) / len(points):
            break
        bell, volume = bent, smaller
    return bell.pivots


def _suspect(points: np.ndarray, standard: np.ndarray, bell: Bell) -> int:
    """A coordinate that explains what is left of curves and uneven widths; -1 if none does."""
    head, body = np.split(standard, [len(bell.pivots)], axis=1)
    own = (points - bell.centre)[:, bell.rest]
    own = _unit(own - head @ (head.T @ own) / len(own)).clip(-3, 3)
    others = 1 - (own.T @ _unit(body) / len(own)) ** 2  # a coordinate's own skew is no sign
    pairs = [(own, abs(body)), *((own * factor, body) for factor in [own, *head.T[:, :, None]])]
    scores: Any = sum(((_unit(a).T @ _unit(b) / len(a)) ** 2 * others).sum(axis=1) for a, b in pairs)
    good = scores > max(_WORTH_BENDING + 3 * len(pairs) * len(bell.rest) / len(points), np.max(scores) / 3)
    return bell.rest[good.argmax()] if good.any() else -1  # causes are drawn before their effects


def crossed_bells(points: np.ndarray) -> list[Bell]:
    """One for each half of the points, fitted to the other, so that no particle shapes its own proposal."""
    # A fit would magnify the last digits in which processors differ, until a seed gave other samples elsewhere.
    grain = np.ldexp(1.0, np.frexp(points.std(axis=0))[1] - _BITS)
    points = (points / grain).round() * grain
    pivots = _pivots_of(points[:: 1 + len(points) // _ENOUGH])
    stride = 1 + len(points) // 2 // (_ENOUGH + 50 * points.shape[1])
    return [Bell(half[::stride], pivots) for half in np.split(points, 2)[::-1]]


def _terms(head: np.ndarray) -> np.ndarray:
    """1, then the products of one, two and three pivots."""
    head = head.clip(-_REACH, _REACH).T
    products: dict[tuple[int, ...], np.ndarray] = {(): np.ones(head.shape[1])}
    for degree in (1, 2, 3):
        for factors in combinations_with_replacement(range(len(head)), degree):
            products[factors] = products[factors[:-1]] * head[factors[-1]]
    return np.array(list(products.values())).T


def _least_squares(terms: np.ndarray, targets: np.ndarray) -> np.ndarray:
    squares = terms.T @ terms
    return np.linalg.solve(squares + np.diag(1e-9 * squares.diagonal() + 1e-30), terms.T @ targets)


def _unit(columns: np.ndarray) -> np.ndarray:
    return (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-300)
