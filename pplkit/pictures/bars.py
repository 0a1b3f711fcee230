"""Bar charts: of a few labels, of the likeliest among many, and along the number line."""

from __future__ import annotations

import contextlib
import heapq
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pplkit.pictures.captions import beyond, gist
from pplkit.pictures.chart import Chart
from pplkit.pictures.marks import Bars
from pplkit.pictures.ranges import Limits, shared_window, without_dust
from pplkit.pictures.scales import Names, Span, all_whole, height_span
from pplkit.pictures.style import (
    NAMED,
    PRIOR_GREY,
    chance,
    colours,
    counted,
    distinct_labels,
    legend_for,
    number,
    titled,
)
from pplkit.pictures.variables import Draws, Series, draws_in, name_of, on_a_line
from pplkit.values import freeze

MOST_NAMED_BARS = 12
MOST_BARS = 120
MOST_KEYS = 36
SIDEWAYS_FROM = 64  # characters, if every label were as long as the longest

Heights = dict[str, np.ndarray]  # for each series, the height of its bar at each place


def in_order(keys: list[Any], value_of: Callable[[Any], Any] = lambda key: key) -> list[Any]:
    """Sorted by value, or by text if the values cannot be compared."""
    keys = sorted(keys, key=lambda key: repr(value_of(key)))
    with contextlib.suppress(TypeError, ValueError):
        keys = sorted(keys, key=value_of)
    return keys


def tabulate(series: dict[str, Draws]) -> tuple[list[Any], Heights]:
    """All the values that occur, in a natural order, and each series' probability of each."""
    tables = {name: {freeze(value): p for value, p in draws.items} for name, draws in series.items()}
    values = {freeze(value): value for draws in series.values() for value, _ in draws.items}
    if all(draws.boolean for draws in series.values()):
        values = {False: False, True: True}
    keys = list(values)
    if len(keys) <= 1000 and not all(draws.in_order and not draws.numeric for draws in series.values()):
        keys = in_order(keys, values.__getitem__)
    elif len(series) > 1:  # the fullest series knows the order best
        keys = list(dict.fromkeys([*max(tables.values(), key=len), *keys]))
    return [values[key] for key in keys], {n: np.array([t.get(key, 0.0) for key in keys]) for n, t in tables.items()}


def likeliest(values: list[Any], heights: Heights, count: int) -> tuple[list[Any], Heights, str]:
    """The `count` likeliest values, their heights, and a note on the rest."""
    best = np.max(list(heights.values()), axis=0).astype(np.float32).tolist()  # rounded, so that ties keep their order
    rows = heapq.nlargest(count, range(len(values)), key=best.__getitem__)
    kept = {name: column[rows] for name, column in heights.items()}
    rest = ", ".join(titled(name, chance(1 - column.sum(), 3)) for name, column in kept.items())
    others = len(values) - len(rows)
    note = f"Not shown: {counted(others, 'other value')}, with total probability {rest}." if others else ""
    return [values[row] for row in rows], kept, note


def listing(labels: Sequence[str], heights: Heights) -> list[str]:
    return [
        titled(name, ", ".join(f"{label}: {number(height)}" for label, height in zip(labels, column, strict=True)))
        for name, column in heights.items()
    ]


def grouped(places: Any, heights: Heights, slot: float, write: Callable[[float], str], sideways: bool) -> list[Bars]:
    """Bars side by side in each slot. A lone prior stands behind a lone posterior instead."""
    colour = colours(heights)
    if len(heights) == 2 and PRIOR_GREY in colour.values() and len(places) > MOST_NAMED_BARS and not sideways:
        prior, posterior = sorted(heights, key=lambda name: colour[name] != PRIOR_GREY)
        return [
            Bars(places, heights[name], colour[name], share * slot, write=None)
            for name, share in ((prior, 0.9), (posterior, 0.5))
        ]
    width = (0.8 if len(places) < 50 else 1.0) * slot / len(heights)
    return [
        Bars(places, column, colour[name], width, (index - (len(heights) - 1) / 2) * width, write, sideways)
        for index, (name, column) in enumerate(heights.items())
    ]


def size_span(label: str, heights: Heights, probabilities: bool) -> Span:
    """The axis along which bars grow."""
    everything = np.nan_to_num(list(heights.values()), posinf=0, neginf=0)
    tallest, lowest = max(everything.max(), 0), everything.min()
    if lowest < 0:
        return Span(label, 1.05 * lowest, tallest + 0.12 * (tallest - lowest))
    if not probabilities:
        return height_span(label, tallest)
    return height_span(label, 1 if tallest >= 0.4 or (everything.shape[1] <= 4 and tallest > 0.2) else tallest, most=1)


def named_bars(
    name: str,
    labels: list[str],
    heights: Heights,
    *,
    ranked: bool = False,
    measure: str = "probability",
    probabilities: bool = True,
    note: str = "",
) -> Chart:
    sideways = ranked or len(labels) * max(map(len, labels)) > SIDEWAYS_FROM
    roomy = sideways or len(labels) * len(heights) <= 8
    write = number if not probabilities else (lambda p: chance(p, 3)) if roomy else chance
    size = size_span(measure, heights, probabilities)
    if sideways:
        size = Span(size.label, size.low, size.high * 1.05, floor=size.floor, ceiling=size.ceiling * 1.05)
    names = Names(name, tuple(labels), ranked)
    x, y = (size, names) if sideways else (names, size)
    marks = grouped(labels, heights, 1, write, sideways)
    if list(heights) == [""] and all(label.lower() in NAMED for label in labels):
        painted = enumerate(colours(labels).items())
        marks = [replace(marks[0], places=[n], lengths=heights[""][i : i + 1], colour=c) for i, (n, c) in painted]
    facts = [name, *listing(labels, heights)]
    return Chart(x, y, marks, "Bar chart", facts, legend=legend_for(heights), notes=[note] if note else [])


def aligned(dicts: Mapping[str, Mapping[Any, float]]) -> tuple[list[Any], Heights]:
    """All the dicts' keys, and each dict's number for each: NaN where it has none."""
    keys = list(dict.fromkeys(key for inner in dicts.values() for key in inner))
    return keys, {name: np.array([inner.get(key, np.nan) for key in keys]) for name, inner in dicts.items()}


def bars_by_key(dicts: Mapping[str, Mapping[Any, float]], name: str, measure: str, probabilities: bool) -> list[Chart]:
    """A bar for each key, on the number line if the keys are numbers that fit on one."""
    keys, heights = aligned(dicts)
    placeable = on_a_line(keys) and all(abs(key) < 1e12 for key in keys)
    places = np.array(keys if placeable else [0], dtype=float)
    step = float(np.diff(np.unique(places)).min(initial=np.ptp(places) or 1))
    if not placeable or np.ptp(places) / step > max(MOST_BARS, 20 * len(keys)):
        rows, which = np.arange(len(keys))[:MOST_KEYS], "first"
        if probabilities and len(keys) > MOST_KEYS:
            rows, which = np.argsort(-np.fmax.reduce(list(heights.values())), kind="stable")[:MOST_KEYS], "likeliest"
        note = f"Only the {which} {MOST_KEYS} of {len(keys):,} entries are shown." if len(keys) > MOST_KEYS else ""
        labels, kept = distinct_labels([keys[row] for row in rows]), {n: column[rows] for n, column in heights.items()}
        return [named_bars(name, labels, kept, measure=measure, probabilities=probabilities, note=note)]
    whole = all_whole(places)
    step = 1.0 if whole and probabilities else step
    x = bar_span(name, places.min(), places.max(), step, whole)
    y = size_span(measure, heights, probabilities)
    labels = [f"{place:.10g}" for place in places[:MOST_BARS]]

    def chart(part: Heights, title: str = "") -> Chart:
        marks = grouped(places, part, step, chance if probabilities else number, sideways=False)
        facts = [titled(name, measure), *listing(labels, {n: column[:MOST_BARS] for n, column in part.items()})]
        return Chart(x, y, marks, "Bar chart", facts, title, legend_for(part))

    if len(keys) * len(heights) <= MOST_BARS:
        return [chart(heights)]
    return [chart({"": column}, title) for title, column in heights.items()]  # side by side, the bars would be hairs


def bar_span(name: str, first: float, last: float, step: float, whole: bool) -> Span:
    """The number line under bars. A lone bar gets room on each side, but never negative counts."""
    core = first - 0.6 * step, last + 0.6 * step
    floor = -0.6 if whole and first >= 0 else -math.inf
    if not whole and 0 <= first <= last <= 1:  # a grid of probabilities
        return Span(name, *core, floor=min(0, core[0]), ceiling=max(1, core[1]))
    room = 2 * step * (first == last)
    low = min(core[0], max(core[0] - room, floor))
    return Span(name, low, core[1] + 2 * room - (core[0] - low), whole, floor, core=core)


def label_bars(series: Series) -> Chart:
    draws = draws_in(series)
    values, heights = tabulate(draws)
    first = next(iter(draws.values()))
    name = f"({', '.join(first.part_names)})" if first.part_names else name_of(series)
    ranked = len(values) > MOST_NAMED_BARS or isinstance(values[0], (tuple, list, dict, np.ndarray))
    if ranked:
        values, heights, note = likeliest(values, heights, MOST_NAMED_BARS if len(values) > 16 else 16)
        return named_bars(name, distinct_labels(values), heights, ranked=True, note=note)
    return named_bars(name, distinct_labels(values), heights)


def outcomes(draws: Iterable[Draws]) -> tuple[np.ndarray, np.ndarray, bool]:
    """The numbers that occur, the finite ones among them, and whether those are all whole."""
    numbers = np.unique(np.concatenate([variable.masses[0] for variable in draws]))
    finite = numbers[np.isfinite(numbers)]
    return numbers, finite, all_whole(finite)


def bins(series: Series, limits: Limits | None = None) -> tuple[Span, np.ndarray, float, list[str]]:
    """For discrete numbers: their axis, the places of their bars, the bars' width, and notes on what that hides."""
    draws = draws_in(series)
    _, finite, whole = outcomes(draws.values())
    low, high = finite[0], finite[-1]
    if high - low > 20 or not whole:
        low, high = shared_window(series)
        for values, masses in (variable.masses for variable in draws.values()):
            tall = values[np.isfinite(values) & (masses >= max(0.02, masses.max() / 10))]
            low, high = tall.min(initial=low), tall.max(initial=high)
    if limits and ((finite >= limits[0]) & (finite <= limits[1])).any():
        low, high = limits
    notes = beyond(series, *limits or (low, high))
    inside = finite[(finite >= low) & (finite <= high)]
    inside = inside[without_dust(inside)]
    low, high = inside[0], inside[-1]
    step = 1.0 if whole or len(inside) < 2 else np.diff(inside).min()
    if whole and high - low > MOST_BARS:
        # Pools must hold equally many possible values, or a smooth hill over the even numbers would be a comb.
        step = float(math.gcd(*map(int, np.diff(inside))))
    if round((high - low) / step) > MOST_BARS:
        pooled = math.ceil((high - low) / step / (MOST_BARS / 2))
        low, step = low + (pooled - 1) / 2 * step, pooled * step
        notes.append(f"Each bar pools a range of width {number(step)}.")
        inside = low + step * np.arange(math.ceil((high - low) / step + 0.5))
    elif whole and step > 1:
        notes.append(f"Each bar is one value, and they are {step:,.0f} apart.")
    return bar_span(name_of(series), inside[0], inside[-1], step, whole), inside, step, notes


def edges_of(places: np.ndarray, step: float) -> np.ndarray:
    return np.append(places, places[-1] + step) - step / 2


def number_bars(series: Series, limits: Limits | None = None) -> Chart:
    """Bars at their places on the number line, so that gaps show."""
    draws = draws_in(series)
    numbers, finite, whole = outcomes(draws.values())
    if len(numbers) <= MOST_NAMED_BARS and (
        len(finite) < len(numbers) or not whole or np.ptp(finite) > MOST_BARS or abs(finite).max() > 1e12
    ):
        return label_bars(series)
    x, places, step, notes = bins(series, limits)
    edges = edges_of(places, step)
    heights = {name: np.histogram(v.masses[0], edges, weights=v.masses[1])[0] for name, v in draws.items()}

    def write(p: float) -> str:
        return chance(p, 3 if places[-1] - places[0] < 10 * step and len(heights) == 1 else 2).replace("<0.01", "")

    y = height_span("probability", max(column.max() for column in heights.values()), most=1)
    gists = [titled(name or v.name, gist(v)) for name, v in draws.items() if len(numbers) > 8]
    facts = [x.label, *listing([f"{place:.10g}" for place in places], heights)]
    marks = grouped(places, heights, step, write, sideways=False)
    chart = Chart(x, y, marks, "Bar chart", facts, legend=legend_for(series), gists=gists)
    return replace(chart, range_notes=notes, between=partial(number_bars, series))
