"""Estimates from samples: how much they are worth, whether chains agree, and their density."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, pi
from typing import Any

import numpy as np

from .distributions.formulas import special
from .values import all_numbers, columns, freeze, leaves

_LABELS_WATCHED = 8
_TOO_FEW_FOR_A_SPREAD = 10
_PARABOLA = 2.4  # how much wider a parabola's window can be than an average's
_GRID = 512


@dataclass(frozen=True)
class Diagnostics:
    """Each is for the result's worst component."""

    ess: float | None = None
    mcse: float | None = None
    rhat: float | None = None
    mcse_of: str = ""  # in words, unless it is of a probability


def components(values: Sequence[Any]) -> list[np.ndarray]:
    """The series of numbers that stand for the values: each number in them, and whether each common label is there."""
    series = []
    for column in columns(values):
        if all_numbers(column):
            series.append(np.array(column, dtype=float))
            continue
        keys = [freeze(value) for value in column]
        common = Counter(keys).most_common(_LABELS_WATCHED)
        series += [np.array([key == label for key in keys], dtype=float) for label, _ in common]
        # Values that vary in shape may never repeat, so their size and their total are watched as well.
        parts = [leaves(value) for value in column]
        series.append(np.array([len(part) for part in parts], dtype=float))
        series.append(np.array([sum(x for x in part if isinstance(x, float)) for part in parts], dtype=float))
    return [numbers for numbers in series if numbers.min() < numbers.max()]


def worth(weights: np.ndarray) -> float:
    """How many equally weighted draws these independent weighted ones are worth (Kish's formula)."""
    return float(weights.sum() ** 2 / (weights @ weights))


def worth_of_groups(weights: np.ndarray, groups: np.ndarray) -> float:
    return worth(np.bincount(groups, weights))


def of_independent(values: Sequence[Any], weights: np.ndarray) -> Diagnostics:
    series = components(values)
    with np.errstate(all="ignore"):  # infinite values have an infinite error
        errors = [np.linalg.norm(weights * (x - weights @ x)) for x in series]
        if worth(weights) < _TOO_FEW_FOR_A_SPREAD:  # one heavy sample agrees with itself, which proves nothing
            errors = list(np.maximum(errors, [x.std() / worth(weights) ** 0.5 for x in series]))
    return _with_worst(errors, series, round(worth(weights), 6))


def of_families(values: Sequence[Any], weights: np.ndarray, lineages: Sequence[np.ndarray]) -> Diagnostics:
    """For samples that are independent only between families, as particles with different ancestors are.

    The families are those of the oldest generation that still has enough of them to measure a spread.
    """
    families = next((groups for groups in lineages if worth_of_groups(weights, groups) >= 7), lineages[-1])
    count = worth_of_groups(weights, families)
    # What varies only among samples of next to no weight has a spread of rounding errors, or of 0 / 0.
    series = [x for x in components(values) if np.ptp(x[weights > 1e-12 * weights.max()]) != 0]
    if count < 2 or (not series and families is not lineages[0]):  # the result may be one ancestor's alone
        series = components(values)
        return _with_worst([x.std() for x in series], series, worth_of_groups(weights, lineages[0]))
    sizes, errors = [worth(weights)], []
    for x in series:
        with np.errstate(all="ignore"):
            deviations = x - weights @ x
            spread = weights @ deviations**2
            size = spread * (1 - 1 / count) / (np.bincount(families, weights * deviations) ** 2).sum()
            size /= 1 + (2 / (count - 1)) ** 0.5  # a spread from so few is rough, and "auto" stops on a low one
        distinct, copies = np.unique(x, return_inverse=True)
        if (distinct[:3] % 1 * 1e6 % 1 > 1e-4).all() and len(lineages) > 1:  # continuous, so equal ones are copies
            size = min(size, worth_of_groups(weights, copies))
        sizes.append(min(sizes[0], size) if size == size else count)
        errors.append((spread / sizes[-1]) ** 0.5)
    return _with_worst(errors, series, float(min(sizes)))


def with_inner_error(found: Diagnostics, values: Sequence[Any], weights: np.ndarray, inner_ess: float) -> Diagnostics:
    """An answer that rests on other samples shares their error, however many of its own it has."""
    series = components(values)
    with np.errstate(all="ignore"):
        errors = [((found.mcse or 0) ** 2 + weights @ (x - weights @ x) ** 2 / inner_ess) ** 0.5 for x in series]
    both = _with_worst(errors, series, min(inner_ess, found.ess or inf), found.rhat)
    return both if both.mcse else replace(found, ess=both.ess, mcse=found.mcse or None)  # one value shows no error


def of_chains(values: Sequence[Any], chains: int) -> Diagnostics:
    """For equally long chains, laid end to end."""
    series = [numbers.reshape(chains, -1) for numbers in components(values)]
    if len(values) < 4 * chains:
        return Diagnostics(float(chains))
    if not series:
        return Diagnostics(float(len(values)), 0.0, 1.0)
    ranked = [_normal_scores(_halves(x)) for x in series]
    folded = [_normal_scores(abs(_halves(x) - np.median(_halves(x)))) for x in series if np.isfinite(x).all()]
    with np.errstate(all="ignore"):
        errors = [x.std(ddof=1) / _chain_ess(_halves(x)) ** 0.5 for x in series]
    return _with_worst(errors, series, min(map(_chain_ess, ranked)), max(map(_rhat, ranked + folded)))


def _with_worst(errors: Sequence[Any], series: list[np.ndarray], ess: float, rhat: float | None = None) -> Diagnostics:
    """Diagnostics with the largest of the series' errors, and what that is the error of."""
    sizes = [float(error) if error == error else inf for error in errors]
    if not sizes:
        return Diagnostics(ess, 0.0, rhat)
    worst = series[int(np.argmax(sizes))]
    is_probability = ((worst == 0) | (worst == 1)).all()
    return Diagnostics(ess, max(sizes), rhat, "" if is_probability else "the mean" if len(series) == 1 else "a mean")


def _halves(chains: np.ndarray) -> np.ndarray:
    """A chain that drifts has halves that disagree."""
    half = chains.shape[1] // 2
    return np.vstack([chains[:, :half], chains[:, -half:]])


def _normal_scores(chains: np.ndarray) -> np.ndarray:
    """Replace values by the normal quantiles of their ranks, so that heavy tails cannot hide a fault."""
    _, positions, counts = np.unique(chains.ravel(), return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - (counts - 1) / 2
    return special().ndtri((ranks - 3 / 8) / (chains.size + 1 / 4))[positions].reshape(chains.shape)


def _variances(chains: np.ndarray) -> tuple[float, float]:
    """The variance within chains, and the estimate of the whole variance that also counts their disagreement."""
    within = chains.var(axis=1, ddof=1).mean()
    return float(within), float(chains.var(axis=1).mean() + chains.mean(axis=1).var(ddof=1))


def _rhat(chains: np.ndarray) -> float:
    within, whole = _variances(chains)
    return 1.0 if whole < 1e-20 else (whole / within) ** 0.5 if within > 1e-20 else inf


def autocovariances(chains: np.ndarray) -> np.ndarray:
    """Of each chain, at every lag."""
    length = chains.shape[1]
    spectrum = np.fft.rfft(chains - chains.mean(axis=1, keepdims=True), 1 << (2 * length).bit_length())
    return np.fft.irfft(abs(spectrum) ** 2)[:, :length] / length


def _chain_ess(chains: np.ndarray) -> float:
    """Sum the autocorrelations in pairs, for as long as the pairs stay positive and keep falling (Geyer's rule)."""
    length = chains.shape[1]
    within, whole = _variances(chains)
    if not whole > 0:
        return float(chains.size)
    correlations = 1 - (within - autocovariances(chains).mean(axis=0)) / whole
    correlations[0] = 1
    pairs = correlations[: max(length - 1, 2) // 2 * 2].reshape(-1, 2).sum(axis=1)
    last = int(np.append(pairs[:-1] <= 0, True).argmax())
    time = 2 * np.minimum.accumulate(pairs[:last]).sum() - 1
    time += correlations[2 * last] if correlations[2 * last] > 0 or pairs[last] >= 0 else 0
    return float(chains.size / max(time, 1 / np.log10(chains.size)))


def weighted_quantiles(values: np.ndarray, weights: np.ndarray, qs: Sequence[float]) -> np.ndarray:
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    return values[order][np.searchsorted(cumulative, np.multiply(qs, cumulative[-1])).clip(max=len(values) - 1)]


def narrowest(values: np.ndarray, probabilities: np.ndarray, mass: float) -> tuple[int, int]:
    """The first and last of the ascending values in the shortest range that holds `mass`; of equals, the fullest."""
    cumulative = np.append(0, probabilities.cumsum())
    ends = np.searchsorted(cumulative[1:], cumulative[:-1] + mass * cumulative[-1] - 1e-12)
    starts = np.flatnonzero(ends < len(values))
    ends = np.maximum(ends[starts], starts)
    best = np.lexsort((cumulative[starts] - cumulative[ends + 1], values[ends] - values[starts]))[0]
    return int(starts[best]), int(ends[best])


def density(values: Any, weights: Any, ess: float, smoothing: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """A kernel density estimate on a grid. It never reaches beyond the samples, so it keeps within any bounds."""
    values, weights = np.asarray(values, dtype=float), np.asarray(weights, dtype=float) / np.sum(weights)
    least, low, high, most = weighted_quantiles(values, weights, [1e-5, 0.025, 0.975, 1 - 1e-5])
    reach = (high - low) or (most - least)
    least, most = max(least, low - reach), min(most, high + reach)  # heavy tails must not use up the grid
    if not most - least > 1e-12 * abs(most):
        margin = 1e-9 * abs(most) or 1e-9
        least, most = least - margin, most + margin
    masses, edges = np.histogram(values, _GRID, (least, most), weights=weights)
    step = edges[1] - edges[0]
    inner = masses.copy()  # the outermost samples set the range, and would curl its ends upward
    inner[[0, -1]] -= np.minimum(masses[[0, -1]], 1 / max(len(values), 50))
    heights = _smooth(inner, smoothing * _bandwidth(masses / masses.sum(), ess))
    heights *= masses.sum() / (heights.sum() * step)
    return np.linspace(least, most, _GRID), heights


def _bandwidth(masses: np.ndarray, ess: float) -> float:
    """In grid steps. Start as if for a bell curve, then narrow to suit the curvature that the data show."""
    from scipy.ndimage import gaussian_filter1d

    steps = np.arange(len(masses))
    width = max(1.0, 1.06 * (masses @ (steps - masses @ steps) ** 2) ** 0.5 * ess**-0.2)
    for _ in range(6):
        curvature = np.diff(gaussian_filter1d(masses, 0.8 * width * ess**0.06), 2)
        width = max(1.0, min(width, (2 * pi**0.5 * ess * (curvature @ curvature) + 1e-300) ** -0.2))
    return width


def _smooth(masses: np.ndarray, width: float) -> np.ndarray:
    """Fit a parabola around each point. Unlike an average, that neither flattens a peak nor sags at a bound."""
    offsets = np.arange(1 - len(masses), len(masses)) / (_PARABOLA * width)
    kernels = np.exp(-0.5 * offsets**2) * np.vander(offsets, 5, increasing=True).T
    sums = np.array([np.convolve(masses, kernel, "valid") for kernel in kernels[:3]]).T
    running = np.pad(kernels.cumsum(axis=1), ((0, 0), (1, 0)))
    moments = (running[:, len(masses) :] - running[:, : len(masses)]).T
    return np.linalg.solve(moments[:, np.add.outer(range(3), range(3))], sums[..., None])[:, 0, 0].clip(min=0)


def densest(points: np.ndarray, exact: np.ndarray, weights: np.ndarray, ess: float) -> int:
    """The row of `points` with the most weight near it. Columns marked `exact` count only where they are equal."""
    centred = points - weights @ points
    spreads = np.sqrt(weights @ centred**2) * ess ** (-1 / (points.shape[1] + 6))
    scaled = centred / np.where(exact | (spreads == 0), 1e-9, spreads)
    candidates = np.unique(np.searchsorted(np.cumsum(weights), np.linspace(0.001, 0.999, 500)))
    heights = [weights @ np.exp(-0.5 * ((scaled - scaled[row]) ** 2).sum(axis=1)) for row in candidates]
    return int(candidates[np.argmax(heights)])
