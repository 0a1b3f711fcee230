"""How two values vary together."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pplkit.pictures.bars import bins, edges_of, tabulate
from pplkit.pictures.captions import beyond, gist
from pplkit.pictures.chart import Chart
from pplkit.pictures.curves import intervals
from pplkit.pictures.densities import densities, number_line
from pplkit.pictures.heatmaps import MOST_COLUMNS, heatmap, whole_range
from pplkit.pictures.marks import Contours, Tiles
from pplkit.pictures.scales import Names
from pplkit.pictures.style import (
    PALETTE,
    chance,
    distinct_labels,
    number,
    titled,
)
from pplkit.pictures.variables import Draws, Formula, Series, Variable
from pplkit.values import freeze

GRID = 96
MASSES = (0.95, 0.8, 0.5)
MOST_GROUPS = 30
MOST_LISTED = 12


def pair_chart(pair: Variable) -> Chart | None:
    """The picture of a pair, if its parts are plain enough to have one."""
    first, second = (pair.part(key) for key in pair.keys)
    if first.keys or second.keys:
        return None
    if isinstance(pair, Formula):
        # The parts of a Dirichlet or a Multinomial pair fix each other, and so cover no area.
        return contours(pair, first, second) if first.quantiles([0])[0] == -np.inf else None
    assert isinstance(first, Draws) and isinstance(second, Draws)
    levels = [np.inf if part.continuous else len(part.items) for part in (first, second)]
    if max(levels) <= MOST_COLUMNS:
        return joint_table(first, second)
    if min(levels) == 1:
        return None
    for labels, numbers, count in ((first, second, levels[0]), (second, first, levels[1])):
        if count <= MOST_GROUPS and numbers.numeric and numbers.continuous:
            return groups(labels, numbers)
    if not (first.numeric and second.numeric):
        return None
    return contours(pair, first, second) if first.continuous or second.continuous else tiles(first, second)


def slots(draws: Draws) -> tuple[list[str], np.ndarray]:
    """The label of each distinct value, and the number of each draw's label."""
    values = whole_range(tabulate({"": draws})[0])
    places = {freeze(value): place for place, value in enumerate(values)}
    return distinct_labels(values), np.array([places[freeze(value)] for value in draws.values])


def joint_table(first: Draws, second: Draws) -> Chart:
    (rows, in_row), (columns, in_column) = slots(first), slots(second)
    table = np.zeros((len(rows), len(columns)))
    np.add.at(table, (in_row, in_column), first.weights)
    return heatmap(Names(second.name, tuple(columns)), Names(first.name, tuple(rows)), table, table.max())


def tiles(first: Draws, second: Draws) -> Chart:
    """Discrete numbers too many for a table. They are not smoothed, so an impossible pair stays blank."""
    (x, xs, width, x_notes), (y, ys, height, y_notes) = bins({"": first}), bins({"": second})
    edges = edges_of(xs, width), edges_of(ys, height)
    table = np.histogram2d(first.numbers, second.numbers, edges, weights=first.weights)[0]
    columns, rows = np.nonzero(table)
    places, masses = np.column_stack([xs[columns], ys[rows]]), table[columns, rows]
    top = np.argsort(-masses.astype(np.float32), kind="stable")[:MOST_LISTED]
    facts = [", ".join(f"({places[i, 0]:.10g}, {places[i, 1]:.10g}): {number(masses[i])}" for i in top)]
    darkest = masses.max(initial=0)
    notes = [
        note.replace("Each bar", f"{p.name}: each tile")
        for p, each in ((first, x_notes), (second, y_notes))
        for note in each
    ]
    notes.append(f"The darkest tile has probability {number(darkest)}, and blank ones have none.")
    gists = [titled(part.name, gist(part)) for part in (first, second)]
    return Chart(x, y, [Tiles(places, (width, height), masses / darkest)], "Heat map", facts, notes=notes, gists=gists)


def groups(labels: Draws, numbers: Draws) -> Chart:
    """The distribution of the number given each label. The labels' own probabilities go in the caption."""
    names, places = slots(labels)
    shares = np.bincount(places, labels.weights)
    seen = np.flatnonzero(shares > 1e-6)
    series: Series = {f"{labels.name} = {names[place]}": numbers.where(places == place) for place in seen}
    chart = densities(series) if len(series) <= len(PALETTE) else intervals(series)
    listed = ", ".join(f"{names[place]}: {chance(shares[place], 3)}" for place in seen)
    note = f"Each is conditional on {labels.name}, whose probabilities are {listed}."
    return replace(chart, notes=[note, *chart.notes])


def contours(pair: Variable, first: Variable, second: Variable) -> Chart:
    x, y = number_line({"": first}), number_line({"": second})
    points = GRID if isinstance(pair, Draws) else GRID // 2
    xs, ys = np.linspace(x.low, x.high, points), np.linspace(y.low, y.high, points)
    gists = [titled(part.name, gist(part)) for part in (first, second)]
    if isinstance(pair, Formula):
        heights = np.exp([[pair.distribution.score([a, b]) for a in xs] for b in ys])
    else:
        assert isinstance(first, Draws) and isinstance(second, Draws)
        heights = smoothed(first, second, xs, ys)
    notes = [*beyond({"": first}, x.low, x.high), *beyond({"": second}, y.low, y.high)]
    notes.append("From dark to pale, the regions hold 50%, 80% and 95% of the probability.")
    return Chart(x, y, [Contours(xs, ys, heights, MASSES)], "Contour plot", [], notes=notes, gists=gists)


def smoothed(first: Draws, second: Draws, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """A kernel density estimate on the grid. The kernel leans as the draws do, so a narrow ridge stays narrow."""
    ranges = (ys[0], ys[-1]), (xs[0], xs[-1])
    masses = np.histogram2d(second.numbers, first.numbers, GRID, ranges, weights=first.weights)[0] + 1e-300
    spread = np.cov(np.indices(masses.shape).reshape(2, -1), aweights=masses.ravel(), ddof=0)
    ess = np.clip(first.ess, 1, len(first.values))
    precision = np.linalg.inv(0.8 * spread * ess ** (-1 / 3) + 0.5 * np.eye(2))  # near Scott's rule
    size = (2 * GRID, 2 * GRID)  # padded, as a Fourier transform wraps around
    offsets = np.stack(np.meshgrid(*[np.fft.fftfreq(2 * GRID, 1 / (2 * GRID))] * 2, indexing="ij"), axis=-1)
    kernel = np.fft.rfft2(np.exp(-0.5 * ((offsets @ precision) * offsets).sum(axis=-1)))
    # Dividing by the share of the kernel that lies on the grid keeps the estimate from sagging at a bound.
    total, share = (np.fft.irfft2(np.fft.rfft2(a, size) * kernel)[:GRID, :GRID] for a in (masses, np.ones_like(masses)))
    return (total / share).clip(min=0)
