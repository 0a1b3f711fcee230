"""The table view: HTML in a notebook, and the same rows on a figure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pplkit.pictures import lettering
from pplkit.pictures.bars import likeliest, tabulate
from pplkit.pictures.captions import statistics, with_summary
from pplkit.pictures.chart import Chart, Mark, Sheet
from pplkit.pictures.diagrams import Texts
from pplkit.pictures.kinds import unsuitable
from pplkit.pictures.marks import Line
from pplkit.pictures.output import as_typed
from pplkit.pictures.scales import Blank
from pplkit.pictures.shapes import constant, leaves, shared_keys
from pplkit.pictures.style import (
    RULE,
    TICK_POINTS,
    distinct_labels,
    number,
    titled,
)
from pplkit.pictures.variables import Draws, Series, draws_in, name_of
from pplkit.values import fields, show

MOST_ROWS = 30
MOST_PARTS = 8
ROW_INCHES = 0.27

Rows = list[list[str]]  # the first is the header


def table_of(series: Series) -> Sheet:
    """Discrete values, the likeliest first; for continuous ones, a summary of each number."""
    if all(isinstance(variable, Draws) and not variable.continuous for variable in series.values()):
        rows, note = probability_rows(draws_in(series))
        return table(rows, len(rows[0]) - len(series), [note])
    rows = [["", "mean", "sd", "2.5%", "median", "97.5%"]]
    notes = []
    for part in numbers_in(series):
        for name, variable in part.items():
            label = titled(name, variable.name)
            if variable.numeric:
                rows.append([label, *statistics(variable).values()])
            elif (text := constant({name: variable})) is not None:
                notes.append(f"Always {label} = {text}.")
            else:
                notes.append(f"{label} is not a number: give it a table of its own with marginal(...).")
    if len(rows) > MOST_ROWS + 1:
        notes.append(f"Only the first {MOST_ROWS} rows are shown.")
    return table(rows[: MOST_ROWS + 1], 1, notes[:MOST_PARTS])


def numbers_in(series: Series) -> list[Series]:
    found = []
    for part in leaves(series) if shared_keys(series) else [series]:
        found += numbers_in(part) if shared_keys(part) else [part]
        if len(found) > MOST_ROWS:
            break
    return found


def probability_rows(series: dict[str, Draws]) -> tuple[Rows, str]:
    values, heights, note = likeliest(*tabulate(series), MOST_ROWS)
    first, keys = next(iter(series.values())), shared_keys(dict(series))
    if 0 < len(keys) <= MOST_PARTS:
        header = [first.part(key).name for key in keys]
        cells = [[show((fields(value) or {})[key]) for key in keys] for value in values]
    else:
        header, cells = [name_of(series)], [[label] for label in distinct_labels(values)]
    rows = [[*row, *(number(column[index]) for column in heights.values())] for index, row in enumerate(cells)]
    return [[*header, *(name or "probability" for name in heights)], *rows], note


def table(rows: Rows, label_columns: int, notes: Sequence[str] = ()) -> Sheet:
    """The first `label_columns` columns hold text, and the others numbers."""
    columns = list(zip(*rows, strict=True))
    edges = np.cumsum([0, *(0.3 + max(lettering.inches(c, TICK_POINTS) for c in column) for column in columns)])
    ys = ROW_INCHES * (np.arange(len(rows)) + 0.5)
    marks: list[Mark] = [Line([0, edges[-1]], [ROW_INCHES] * 2, RULE, width=1)]
    for index, column in enumerate(columns):
        is_label = index < label_columns
        x, anchor = (edges[index] + 0.1, lettering.STARTING) if is_label else (edges[index + 1] - 0.1, lettering.ENDING)
        marks.append(Texts([(cell, x, y) for cell, y in zip(column, ys, strict=True)], anchor=anchor))
    widths = [max(map(len, column)) for column in columns]
    facts = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
    chart = Chart(Blank(edges[-1]), Blank(ROW_INCHES * len(rows)), marks, "Table", facts, notes=notes)
    return Sheet([chart], html=as_html(rows, label_columns))


def as_html(rows: Rows, label_columns: int) -> str:
    def line(row: list[str], tag: str) -> str:
        sides = ["left"] * label_columns + ["right"] * len(row)
        cells = (
            f'<{tag} style="text-align: {s}">{as_typed(cell)}</{tag}>' for cell, s in zip(row, sides, strict=False)
        )
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(line(row, "td") for row in rows[1:])
    return f"<table><thead>{line(rows[0], 'th')}</thead><tbody>{body}</tbody></table>"


def likeliest_table(x: Any, heading: str, kind: str) -> Sheet:
    if kind != "table":
        raise unsuitable(kind, "other values, or samples of these")
    rows = [[str(tree), number(p)] for tree, p in x.top(MOST_ROWS)]
    note = f"The likeliest {MOST_ROWS} are shown." * (len(rows) == MOST_ROWS)
    return with_summary(table([[heading, "probability"], *rows], 1, [note]), x)
