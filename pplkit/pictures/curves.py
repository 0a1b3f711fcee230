"""Charts in which something is followed along an axis: learning curves, sequences and chains."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pplkit.estimates import autocovariances
from pplkit.pictures.bars import listing
from pplkit.pictures.captions import INTERVAL, gist
from pplkit.pictures.chart import Chart, Mark
from pplkit.pictures.marks import Band, Line
from pplkit.pictures.scales import Names, Scale, Span, all_whole, span_around
from pplkit.pictures.style import (
    PALETTE,
    RULE,
    colours,
    counted,
    distinct_labels,
    legend_for,
    number,
    titled,
)
from pplkit.pictures.variables import UNNAMED, Draws, Series, Variable, name_of
from pplkit.values import freeze, show

MOST_DOTS = 30
MOST_LISTED = 40
MOST_TRACE_POINTS = 2_000
FEWEST_LAGS, MOST_LAGS = 20, 200
FORGOTTEN = 0.05  # an autocorrelation

Curve = Mapping[float, float | Variable]


def centre_and_band(point: float | Variable) -> tuple[float, float, float]:
    if isinstance(point, (int, float)):
        return point, point, point
    mean = point.moments()[0]
    if point.boolean:
        return mean, mean, mean
    low, median, high = point.quantiles([INTERVAL[0], 0.5, INTERVAL[1]])
    return mean if np.isfinite(mean) else median, low, high


def curves(named: Mapping[str, Curve], xlabel: str = "", ylabel: str = "") -> Chart:
    """Lines through numbers, or through the means of distributions with a band around them."""
    colour = colours(named)
    marks: list[Mark] = []
    facts, heights, notes, lost = [], [], [], 0
    for name, curve in named.items():
        keys = sorted(curve)
        xs = np.array(keys, dtype=float)
        centres, lows, highs = np.array([centre_and_band(curve[key]) for key in keys], dtype=float).T
        listed = np.unique(np.linspace(0, len(xs) - 1, MOST_LISTED).round().astype(int))
        columns = {name: centres}
        if (lows < highs).any():
            marks.insert(0, Band(xs, lows, highs, colour[name]))
            notes = ["Lines show the mean, and bands hold 95% of the probability."]
            columns |= {titled(name, "2.5%"): lows, titled(name, "97.5%"): highs}
        marks.append(Line(xs, centres, colour[name], dots=len(xs) <= MOST_DOTS))
        facts += listing([f"{x:.6g}" for x in xs[listed]], {key: column[listed] for key, column in columns.items()})
        heights += [centres, lows, highs]
        lost += int((~np.isfinite(centres)).sum())
    if lost:
        notes.append(f"Not shown: {counted(lost, 'value')}, missing or infinite.")
    variables = [point for curve in named.values() for point in curve.values() if not isinstance(point, (int, float))]
    if variables and not ylabel:
        ylabel = name_of({str(index): variable for index, variable in enumerate(variables)})
    if variables and all(variable.boolean for variable in variables):
        ylabel = f"P({'True' if ylabel == UNNAMED else ylabel})"
    all_xs = np.array([x for curve in named.values() for x in curve], dtype=float)
    x = span_around(xlabel, all_xs, whole=all_whole(all_xs))
    y = span_around(ylabel, np.concatenate(heights))
    if y.low >= -0.04 and y.high <= 1.04 and y.high - y.low > 0.3:  # these look like probabilities
        y = Span(ylabel, -0.04, 1.04, floor=-0.04, ceiling=1.04)
    return Chart(x, y, marks, "Line chart", facts, legend=legend_for(named), notes=notes)


def intervals(series: Series) -> Chart:
    """A row for each of more distributions than could be told apart in an overlay."""
    rows = {name: centre_and_band(variable) for name, variable in series.items()}
    marks: list[Mark] = [Line([low, high], [name, name], PALETTE[0]) for name, (_, low, high) in rows.items()]
    marks.append(Line([centre for centre, _, _ in rows.values()], list(rows), PALETTE[0], width=0, dots=True))
    facts = [titled(name, gist(variable)) for name, variable in series.items()]
    x, y = span_around(name_of(series), list(rows.values())), Names("", tuple(rows))
    notes = ["Dots show the mean, and lines hold 95% of the probability."]
    return Chart(x, y, marks, "Interval plot", facts, notes=notes)


def trace(draws: Draws) -> Chart:
    """The draws in the order made, a line for each chain."""
    y: Scale
    if draws.numeric and not draws.boolean:
        heights: Sequence[str] | np.ndarray = draws.numbers
        y = span_around(draws.name, heights, whole=all_whole(draws.numbers))
    else:
        values = [value for value, _ in draws.items]
        labels = dict(zip(map(freeze, values), distinct_labels(values), strict=True))
        heights = [labels[freeze(value)] for value in draws.values]
        y = Names(draws.name, tuple(sorted(labels.values(), reverse=True)))
    count = draws.account.chains or 1
    chains = {f"chain {index}" * (count > 1): row for index, row in enumerate(np.reshape(heights, (count, -1)), 1)}
    length = len(draws.values) // count
    steps = np.arange(0, length, -(-length // MOST_TRACE_POINTS))
    colour = colours(chains)
    width, alpha = (1.5 if length <= 200 else 0.7), (0.75 if count > 1 else 1.0)
    marks = [Line(steps + 1, chain[steps], colour[name], width, length == 1, alpha) for name, chain in chains.items()]
    facts = [draws.name]
    for name, chain in chains.items():
        moves = f"{(chain[1:] != chain[:-1]).sum():,} moves in {length:,} steps"
        facts.append(titled(name, f"{moves}, mean {number(chain.mean())}" if isinstance(y, Span) else moves))
    notes = [f"One step in {steps[1]} is drawn."] if len(steps) < length else []
    if np.ptp(draws.weights) > 0:
        notes.append("The samples' weights are not shown, so this is not the posterior.")
    x = replace(span_around("step", [1, length], whole=True), floor=0)
    legend = legend_for(chains) if count <= len(PALETTE) else {}
    return Chart(x, y, marks, "Trace plot", facts, legend=legend, notes=notes)


def autocorrelation(series: Mapping[str, Draws]) -> Chart:
    """How much draws resemble those so many steps later: a line for each chain, or for each of several series."""
    lines, notes = {}, []
    for name, draws in series.items():
        if draws.numeric and np.isfinite(draws.numbers).all():
            numbers = draws.numbers
        else:
            commonest = max(draws.items, key=lambda item: item[1])[0]
            key = freeze(commonest)
            numbers = np.array([freeze(value) == key for value in draws.values], dtype=float)
            notes.append(titled(name, f"This follows whether the value is {show(commonest)}."))
        chains = numbers.reshape(draws.account.chains or 1, -1)
        rows = np.ones(chains.shape)  # a chain that never moves never forgets
        moving = np.ptp(chains, axis=1) > 0
        covariances = autocovariances(chains[moving] / (abs(chains).max() or 1))
        rows[moving] = covariances / covariances[:, :1]
        if len(series) > 1 or len(rows) == 1:
            lines[name] = rows.mean(axis=0)
        else:
            lines |= {f"chain {index}": row for index, row in enumerate(rows, 1)}
    memory = max(int(np.append(line < FORGOTTEN, True).argmax()) for line in lines.values())
    last = min(max(memory * 3 // 2, FEWEST_LAGS), MOST_LAGS, max(map(len, lines.values())) - 1)
    lines, colour = {name: line[: last + 1] for name, line in lines.items()}, colours(lines)
    marks = [Line([0, last], [0, 0], RULE, 1.0)]
    marks += [Line(np.arange(len(line)), line, colour[name], 1.8, last == 0) for name, line in lines.items()]
    facts = [name_of(series)]
    for name, line in lines.items():
        shown = [f"lag {lag}: {round(line[lag], 2) + 0.0:.2f}" for lag in (1, 2, 5, 10, 20, 50) if lag < len(line)]
        facts.append(titled(name, ", ".join(shown)))
    x = replace(span_around("lag", [0, last], whole=True), floor=0)
    y = Span("autocorrelation", min(-0.1, *(line.min() - 0.04 for line in lines.values())), 1.04, ceiling=1.04)
    title = "" if facts[0] == UNNAMED else facts.pop(0)
    legend = legend_for(lines) if len(lines) <= len(PALETTE) else {}
    return Chart(x, y, marks, "Autocorrelation plot", facts, title, legend, notes)
