"""Data, drawn as points over a curve."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pplkit.errors import PPLTypeError, PPLValueError
from pplkit.pictures.chart import Sheet
from pplkit.pictures.columns import as_dict
from pplkit.pictures.curves import MOST_LISTED
from pplkit.pictures.diagrams import Dots
from pplkit.pictures.scales import Span, all_whole, span_around
from pplkit.pictures.style import INK, number
from pplkit.values import show

MANY = 60  # more points than this are small and faint, so that the curve shows through


def with_points(sheet: Sheet, points: Any) -> Sheet:
    pairs = pairs_in(points)
    chart, *others = sheet.charts
    if others or not isinstance(chart.x, Span) or not isinstance(chart.y, Span):
        raise PPLValueError("viz: points need one picture with numbers on both axes, such as that of {x: curve(x)}.")
    finite = pairs[np.isfinite(pairs).all(axis=1)]
    dots = Dots(finite.tolist(), INK, *((7.5, 1.0) if len(finite) <= MANY else (4.5, 0.4)))
    listed = ", ".join(f"({x:.6g}, {number(y)})" for x, y in finite[:MOST_LISTED])
    lost = len(pairs) - len(finite)
    chart = replace(
        chart,
        x=widened(chart.x, finite[:, 0]),
        y=widened(chart.y, finite[:, 1]),
        marks=[*chart.marks, dots],
        facts=[*chart.facts, f"points: {listed}{', …' * (len(finite) > MOST_LISTED)}"],
        notes=[*chart.notes, f"Not shown: {lost:,} of the points, missing or infinite." if lost else ""],
    )
    return replace(sheet, charts=[chart])


def pairs_in(points: Any) -> np.ndarray:
    points = as_dict(points)
    try:
        rows = points.items() if isinstance(points, Mapping) else points
        pairs = np.array(rows if hasattr(rows, "shape") else list(rows), dtype=float)
        if pairs.shape[1:] == (2,) or not pairs.size:
            return pairs.reshape(-1, 2)
    except (TypeError, ValueError):
        pass
    raise PPLTypeError(
        f"viz: points must be a dict {{x: y}} or pairs of numbers, as from zip(xs, ys), not {show(points)}."
    )


def widened(span: Span, values: np.ndarray) -> Span:
    if not len(values):
        return span
    around = span_around("", [*values, (span.low + span.high) / 2])
    whole = span.whole and all_whole(values)
    return replace(span, low=min(span.low, around.low), high=max(span.high, around.high), whole=whole, core=None)
