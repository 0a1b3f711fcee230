"""Heat maps of tables, above all an agent's P(output | input)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pplkit.errors import PPLValueError
from pplkit.pictures.bars import likeliest, listing, tabulate
from pplkit.pictures.chart import Chart
from pplkit.pictures.marks import Cells
from pplkit.pictures.scales import Names
from pplkit.pictures.style import distinct_labels, number
from pplkit.pictures.variables import Series, draws_in, name_of

MOST_COLUMNS = 60
MOST_NUMBERED = 10  # rows or columns; a larger map may have no room for its numbers
MOST_ROWS_LISTED = 60


def heatmap(x: Names, y: Names, numbers: np.ndarray, darkest: float, probabilities: bool = True) -> Chart:
    palest = 0 if probabilities else numbers.min(initial=0, where=np.isfinite(numbers))
    shades = np.nan_to_num((numbers - palest) / ((darkest - palest) or 1), posinf=1, neginf=0)
    cells = Cells(x.names, y.names, numbers, shades, probabilities)
    rows = dict(zip(y.names[:MOST_ROWS_LISTED], numbers, strict=False))
    facts = [" by ".join(filter(None, [y.label, x.label])), *listing(x.names, rows)]
    notes = [f"Shades run from {number(palest)} (palest) to {number(darkest)} (darkest)."]
    return Chart(x, y, [cells], "Heat map", facts, notes=notes if max(numbers.shape) > MOST_NUMBERED / 2 else [])


def whole_range(values: Sequence[object]) -> list[object]:
    """Integers with their gaps filled in, if there is room; other values as they are."""
    integers = [value for value in values if type(value) is int]
    if len(integers) == len(values) and max(integers) - min(integers) < MOST_COLUMNS:
        return list(range(min(integers), max(integers) + 1))
    return list(values)


def agent_tables(agents: dict[str, Series], inputs: str = "given", inputs_across: bool = False) -> list[Chart]:
    """For each agent, a row for each input. All share their columns and shades, so that they can be compared."""
    rows = {f"{index} {row}": series[row] for index, series in enumerate(agents.values()) for row in series}
    if any(variable.continuous for variable in rows.values()):
        raise PPLValueError("viz: a heat map needs discrete values, and these are continuous. Leave `kind` out.")
    values, heights = tabulate(draws_in(rows))
    note = ""
    if len(values) > MOST_COLUMNS:
        kept, heights, _ = likeliest(values, heights, MOST_COLUMNS // 3)
        labels = distinct_labels(kept)
        note = f"Only the likeliest {len(labels)} of {len(values):,} values are shown."
    elif len(filled := whole_range(values)) > len(values):
        labels = distinct_labels(filled)
        places = [filled.index(value) for value in values]
        heights = {row: np.bincount(places, column, len(filled)) for row, column in heights.items()}
    else:
        labels = distinct_labels(values)
    darkest = 1 if len(labels) <= MOST_NUMBERED else max(column.max() for column in heights.values())
    charts = []
    for index, (title, series) in enumerate(agents.items()):
        table = np.array([heights[f"{index} {row}"] for row in series])
        x, y = Names(name_of(series), tuple(labels)), Names(inputs, tuple(series))
        chart = heatmap(y, x, table.T, darkest) if inputs_across else heatmap(x, y, table, darkest)
        charts.append(replace(chart, title=title, notes=[*chart.notes, note]))
    return charts
