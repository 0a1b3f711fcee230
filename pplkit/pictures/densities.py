"""Density curves, with spikes for any point masses among them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from pplkit.estimates import weighted_quantiles
from pplkit.pictures.captions import beyond, gist
from pplkit.pictures.chart import Chart, Mark
from pplkit.pictures.marks import Band, Bars, Line, Spike
from pplkit.pictures.ranges import Limits, shared_window, window, without_dust
from pplkit.pictures.scales import Span, height_span
from pplkit.pictures.style import PRIOR_GREY, colours, legend_for, number, titled
from pplkit.pictures.variables import FEW_SPIKES, Draws, Series, Variable, name_of

TALLEST_PRIOR = 2.5  # times the other curves' height; a sharper prior runs off the top, lest it flatten them


def number_line(series: Series) -> Span:
    """The axis for continuous values. Those that look like probabilities get all of 0 to 1, unless they are small."""
    low, high = shared_window(series)
    ends = np.array([variable.quantiles([0, 1]) for variable in series.values()])
    floor, ceiling = (0 if ends.min() >= 0 else -np.inf), (1 if 0 <= ends.min() <= ends.max() <= 1 else np.inf)
    if ceiling == 1 and high - low > 0.25 and high > 0.5:
        low, high = 0, 1
    elif floor == 0 and low < 0.25 * high:
        low = 0
    if high - low <= 1e-12 * abs(high):
        low, high = low - max(0.5, 1e-9 * abs(low)), high + max(0.5, 1e-9 * abs(high))
    spikes = [
        place for variable in series.values() for place, p in variable.spikes if p >= 0.02 or low <= place <= high
    ]
    low, high = min([low, *spikes]), max([high, *spikes])
    air = 0.02 * (high - low)  # a spike must not hide in the frame
    low, high = min([low, *(place - air for place in spikes)]), max([high, *(place + air for place in spikes)])
    return Span(name_of(series), low, high, floor=floor, ceiling=ceiling)


def bars_as_density(variable: Variable, colour: str) -> Bars | None:
    """Discrete numbers too many for spikes. Spread over the gap between them, a probability compares with a density."""
    if not isinstance(variable, Draws) or variable.continuous:
        return None
    places, masses = (column[np.isfinite(variable.masses[0])] for column in variable.masses)
    if len(places) <= FEW_SPIKES or sum(p for _, p in variable.spikes[:FEW_SPIKES]) > 0.99:
        return None
    starts = np.flatnonzero(without_dust(places))
    places, masses = places[starts], np.add.reduceat(masses, starts)
    step = np.median(np.diff(places))
    width = step * (0.7 if len(variable.spikes) > FEW_SPIKES else 1.0)  # hairs with gaps between them would shimmer
    return Bars(places, masses / step, colour, width, write=None)


def peak_of(xs: np.ndarray, ys: np.ndarray, ends: Limits) -> float:
    """A density may be infinite at a bound, so a peak counts only as far as it has width, or most of the mass."""
    wide = np.quantile(np.interp(np.linspace(*ends, 200), xs, ys), 0.98)
    steps = np.minimum(ys[:-1], ys[1:])
    heavy = weighted_quantiles(steps, steps * np.diff(xs), [0.25])[0] if len(steps) else 0
    return min(ys.max(), 2 * max(wide, heavy))


def densities(series: Series, limits: Limits | None = None) -> Chart:
    x, colour = number_line(series), colours(series)
    low, high = limits or (x.low, x.high)
    marks: list[Mark] = []
    facts, peaks = [], dict.fromkeys(series, 0.0)
    for name in sorted(series, key=lambda name: colour[name] != PRIOR_GREY):
        variable = series[name]
        if bars := bars_as_density(variable, colour[name]):
            marks.append(bars)
            peaks[name] = bars.lengths.max()
            continue
        xs, ys = variable.curve(low, high)
        if len(xs):
            peak = peak_of(xs, ys, window(variable))
            # Beside spikes, the curve fills as much of the height as it has of the probability.
            peaks[name] = peak / max(1 - sum(p for _, p in variable.spikes), 1e-9)
            ys = np.minimum(ys, 1000 * peak)
            if len(series) <= 4:
                marks.append(Band(xs, np.zeros_like(ys), ys, colour[name]))
            marks.append(Line(xs, ys, colour[name]))
        marks += [Spike(place, p, colour[name]) for place, p in variable.spikes]
        facts += [titled(name, f"P({place:.6g}) = {number(p)}") for place, p in variable.spikes]
    gists = [titled(name or variable.name, gist(variable)) for name, variable in series.items()]
    focus = max(peak for name, peak in peaks.items() if colour[name] != PRIOR_GREY)
    y = height_span("density", min(max(peaks.values()), TALLEST_PRIOR * focus or np.inf))
    chart = Chart(x, y, marks, "Density plot", facts, legend=legend_for(series), gists=gists)
    return replace(chart, range_notes=beyond(series, low, high), between=partial(densities, series))
