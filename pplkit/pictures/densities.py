"""Density curves, with spikes for any point masses among them."""

from __future__ import annotations

import numpy as np

from pplkit.pictures.captions import beyond, gist
from pplkit.pictures.chart import Chart, Mark
from pplkit.pictures.marks import Band, Bars, Line, Spike
from pplkit.pictures.ranges import shared_window, window
from pplkit.pictures.scales import Span, height_span
from pplkit.pictures.style import PRIOR_GREY, colours, legend_for, number, titled
from pplkit.pictures.variables import FEW_SPIKES, Draws, Series, name_of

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


def densities(series: Series) -> Chart:
    x, colour = number_line(series), colours(series)
    marks: list[Mark] = []
    facts, peaks = [], dict.fromkeys(series, 0.0)
    for name in sorted(series, key=lambda name: colour[name] != PRIOR_GREY):
        variable = series[name]
        if isinstance(variable, Draws) and not variable.continuous and len(variable.spikes) > FEW_SPIKES:
            places, masses = np.transpose(variable.spikes)
            step = np.median(np.diff(places))  # spread over this width, a probability compares with a density
            marks.append(Bars(places, masses / step, colour[name], 0.7 * step, write=None))
            peaks[name] = masses.max() / step
            continue
        xs, ys = variable.curve(x.low, x.high)
        if len(xs):
            # A density may be infinite at a bound, so a peak counts only as far as it has some width.
            heights = np.interp(np.linspace(*window(variable), 200), xs, ys)
            peak = min(ys.max(), 2 * np.quantile(heights, 0.98))
            # Beside spikes, the curve fills as much of the height as it has of the probability.
            peaks[name] = peak / max(1 - sum(p for _, p in variable.spikes), 1e-9)
            ys = np.minimum(ys, 1000 * peak)
            if len(series) <= 4:
                marks.append(Band(xs, np.zeros_like(ys), ys, colour[name]))
            marks.append(Line(xs, ys, colour[name]))
        marks += [Spike(place, p, colour[name]) for place, p in variable.spikes]
        facts += [titled(name, f"P({place:.6g}) = {number(p)}") for place, p in variable.spikes]
    gists = [titled(name or variable.name, gist(variable)) for name, variable in series.items()]
    notes = beyond(series, x.low, x.high)
    focus = max(peak for name, peak in peaks.items() if colour[name] != PRIOR_GREY)
    y = height_span("density", min(max(peaks.values()), TALLEST_PRIOR * focus or np.inf))
    return Chart(x, y, marks, "Density plot", facts, legend=legend_for(series), notes=notes, gists=gists)
