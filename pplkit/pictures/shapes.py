"""Chooses the charts for a distribution, or an overlay of several, from the shape of the values."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from pplkit.pictures.bars import MOST_NAMED_BARS, label_bars, number_bars
from pplkit.pictures.chart import Sheet
from pplkit.pictures.curves import curves
from pplkit.pictures.densities import densities
from pplkit.pictures.heatmaps import agent_tables
from pplkit.pictures.pairs import pair_chart
from pplkit.pictures.profiles import LONG, is_profile, profile
from pplkit.pictures.variables import Draws, Series, Variable, draws_in, is_sequence, name_of
from pplkit.values import NUMBERS, freeze, show

MOST_PANELS = 12
MOST_POSITIONS = 300


def by_shape(series: Series) -> Sheet:
    variables = list(series.values())
    first = variables[0]
    if all(variable.boolean for variable in variables):
        return Sheet([label_bars(series)])
    if all(variable.numeric for variable in variables):
        return Sheet([densities(series) if any(v.continuous for v in variables) else number_bars(series)])
    if is_profile(series):
        return profile(series)
    keys = shared_keys(series)
    if keys and isinstance(first, Draws) and not is_sequence(first.values[0]):
        return panels(series)
    if len(keys) == 2 and len(series) == 1 and (chart := pair_chart(first)):
        return Sheet([chart])
    if keys and not has_favourites(series):
        return along_positions(series) if len(keys) >= LONG and not first.part_names else panels(series)
    if not keys and any(variable.continuous for variable in variables):
        return of_mixed_shapes(draws_in(series))
    return Sheet([label_bars(series)])


def shared_keys(series: Series) -> list[object]:
    first, *others = series.values()
    return first.keys if all(set(other.keys) == set(first.keys) for other in others) else []


def part_of(series: Series, key: object) -> Series:
    return {name: variable.part(key) for name, variable in series.items()}  # type: ignore[arg-type]


def has_favourites(series: Series) -> bool:
    """Whether a list of the likeliest sequences would say much. Up to 64 equally likely ones are still listed."""
    for variable in series.values():
        if not isinstance(variable, Draws) or any(variable.part(key).continuous for key in variable.keys[:LONG]):
            return False
        if np.sort([p for _, p in variable.items])[-MOST_NAMED_BARS:].sum() < 0.18 or variable.continuous:
            return False
    return True


def leaves(series: Series, prefix: str = "") -> Iterator[Series]:
    """The innermost parts of the values. Long sequences and profiles stay whole."""
    for key in shared_keys(series):
        parts = part_of(series, key)
        parts = {name: replace(part, name=prefix + part.name) for name, part in parts.items()} if prefix else parts
        first = next(iter(parts.values()))
        positional = not isinstance(first, Draws) or is_sequence(first.values[0])
        if (
            not shared_keys(parts)
            or is_profile(parts)
            or (positional and (len(first.keys) >= LONG or has_favourites(parts)))
        ):
            yield parts
        else:
            yield from leaves(parts, "" if positional else f"{first.name}.")


def constant(series: Series) -> str | None:
    """The text of the one value that every series always has, if there is one."""
    draws = [variable for variable in series.values() if isinstance(variable, Draws)]
    if len(draws) < len(series):
        return None
    key = freeze(draws[0].values[0])
    return show(draws[0].values[0]) if all(freeze(v) == key for each in draws for v in each.values) else None


def panels(series: Series, draw: Callable[[Series], Sheet] = by_shape) -> Sheet:
    """A panel for each part that varies. The others go in the caption."""
    if not shared_keys(series):
        return draw(series)
    parts = [(part, constant(part)) for part in islice(leaves(series), 20 * MOST_PANELS)]
    varying = [part for part, text in parts if text is None]
    constants = [f"{name_of(part)} = {text}" for part, text in parts if text is not None]
    if not varying:
        return Sheet([label_bars(series)], notes=[f"Always {', '.join(constants[:MOST_PANELS])}."])
    sheets = [draw(part) for part in varying[:MOST_PANELS]]
    notes = [note for sheet in sheets for note in sheet.notes]
    if constants:
        notes.append(f"Always {', '.join(constants[: 2 * MOST_PANELS])}{', …' * (len(constants) > 2 * MOST_PANELS)}.")
    if len(varying) > MOST_PANELS:
        notes.append(f"Only the first {MOST_PANELS} parts that vary are shown. Use marginal(...) for another.")
    return Sheet([chart for sheet in sheets for chart in sheet.charts], notes=notes)


def along_positions(series: Series) -> Sheet:
    """Long sequences, position by position. A position counts only the sequences that reach it."""
    length = max(len(v.keys) or max(map(len, v.values)) for v in series.values())  # type: ignore[union-attr]
    stride = -(-length // MOST_POSITIONS)
    found = {name: dict(positions(variable, range(0, length, stride))) for name, variable in series.items()}
    notes = [f"One position in {stride} is drawn."] if stride > 1 else []
    parts = [part for curve in found.values() for part in curve.values()]
    name = name_of(series)
    if all(part.numeric for part in parts):
        return Sheet([curves(found, "position", name)], notes=notes)  # type: ignore[arg-type]
    if any(part.keys or part.continuous for part in parts):
        return panels(series) if shared_keys(series) else Sheet([label_bars(series)])
    tables = {title: {str(i): replace(p, name=name) for i, p in curve.items()} for title, curve in found.items()}
    return Sheet(agent_tables(tables, "position", inputs_across=True), notes=notes)


def positions(variable: Variable, wanted: range) -> Iterator[tuple[int, Variable]]:
    for position in wanted:
        if position < len(variable.keys):
            yield position, variable.part(position)
        elif not variable.keys and isinstance(variable, Draws):
            reaching = [len(value) > position for value in variable.values]
            if any(reaching):
                yield position, variable.where(reaching).part(position)


def of_mixed_shapes(series: dict[str, Draws]) -> Sheet:
    """Continuous values never repeat, so those of differing shapes are split into what shape, and what numbers."""

    def mapped(function: Callable[[object], object], label: str) -> Series:
        return {name: replace(v, values=[*map(function, v.values)], name=label) for name, v in series.items()}

    name = name_of(series)
    if all(is_sequence(value) for draws in series.values() for value in draws.values):
        along = along_positions(dict(series))
        return replace(along, charts=[number_bars(mapped(len, f"len({name})")), *along.charts])  # type: ignore[arg-type]
    is_number = {key: [isinstance(value, NUMBERS) for value in draws.values] for key, draws in series.items()}
    numbers: Series = {key: series[key].where(kept) for key, kept in is_number.items() if any(kept)}
    if not numbers:
        return Sheet([label_bars(dict(series))], notes=["These differ in shape. Use marginal(f) to draw one number."])
    kinds = label_bars(mapped(lambda value: "a number" if isinstance(value, NUMBERS) else value, name))
    return Sheet([kinds, *(replace(chart, title="if a number") for chart in by_shape(numbers).charts)])
