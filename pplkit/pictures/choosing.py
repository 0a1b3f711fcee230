"""From whatever `viz` was given to the sheet that shows it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import singledispatch
from importlib import import_module
from typing import Any

import numpy as np

from pplkit.errors import PPLTypeError, PPLValueError
from pplkit.pictures.bars import MOST_NAMED_BARS, aligned, bars_by_key, label_bars, number_bars, outcomes, tabulate
from pplkit.pictures.captions import with_summaries
from pplkit.pictures.chart import Sheet
from pplkit.pictures.columns import as_dict, is_keyed, named_after
from pplkit.pictures.curves import autocorrelation, curves, intervals, trace
from pplkit.pictures.heatmaps import agent_tables, heatmap
from pplkit.pictures.images import images
from pplkit.pictures.kinds import unsuitable
from pplkit.pictures.pairs import pair_chart
from pplkit.pictures.scales import Names
from pplkit.pictures.shapes import by_shape, panels, shared_keys
from pplkit.pictures.style import (
    PALETTE,
    distinct_labels,
    is_prior,
    labelled,
    number,
    titled,
)
from pplkit.pictures.tables import table, table_of
from pplkit.pictures.variables import Draws, Series, as_variable, draws_in, is_variable, on_a_line
from pplkit.posterior import Posterior
from pplkit.values import all_numbers, show

FEW_INPUTS = 8


def sheet_of(x: Any, kind: str | None) -> Sheet:
    """A class with `pictured_by = "name"` is drawn by `pplkit.pictures.name`, which loads only when it is needed.

    That module registers the class with `sheet_for`. To draw posteriors and lists of such values too, it defines
    `sheet_for_values(x, kind)`.
    """
    if kind == "image":
        return images(x)
    if is_keyed(x):
        sheet = sheet_for(as_dict(x), kind)
        return replace(sheet, charts=[named_after(x, chart) for chart in sheet.charts])
    if module := getattr(x, "pictured_by", None):
        import_module(f"pplkit.pictures.{module}")
    elif isinstance(x, Posterior | list) and (module := getattr(_example(x), "pictured_by", None)):
        return getattr(import_module(f"pplkit.pictures.{module}"), "sheet_for_values", sheet_for)(x, kind)
    return sheet_for(x, kind)


def _example(x: Posterior | list[Any]) -> Any:
    return x.example() if isinstance(x, Posterior) else x[0] if x else None


@singledispatch
def sheet_for(x: Any, kind: str | None) -> Sheet:
    """The sheet for `x`. A new type gets its own picture with `@sheet_for.register`."""
    if not is_variable(x):
        advice = "Give it a distribution, a list of samples, or a dict of those or of numbers."
        if callable(x):
            advice = "To see what a model returns, write viz(infer(model))."
        raise PPLTypeError(f"viz cannot draw {show(x)}. {advice}")
    series = {"": as_variable(x)}
    return with_summaries(of_series(series, kind), series)


@sheet_for.register(Mapping)
def sheet_for_dict(x: Mapping[Any, Any], kind: str | None) -> Sheet:
    x = {key: as_dict(value) for key, value in x.items()}
    if x and all(isinstance(inner, Mapping) for inner in x.values()):
        return of_dicts({name: entries(inner) for name, inner in labelled(x).items()}, kind)
    return of_dicts({"": entries(x)}, kind)


def entries(x: Mapping[Any, Any]) -> dict[Any, Any]:
    """A dict's values as all floats or all variables."""
    if not x:
        raise PPLValueError("viz: the dict is empty. Give it at least one distribution or number.")
    if all_numbers(list(x.values())):
        return {key: float(value) for key, value in x.items()}
    for key, value in x.items():
        if not is_variable(value):
            raise PPLTypeError(
                f"viz: the dict holds {show(value)} under {key!r}. Its values must be all distributions or lists of "
                "samples, all numbers, or all dicts of those."
            )
    return {key: as_variable(value) for key, value in x.items()}


def of_series(series: Series, kind: str | None) -> Sheet:
    first = next(iter(series.values()))
    if kind == "table":
        return table_of(series)
    if kind == "trace":
        if len(series) > 1 or not isinstance(first, Draws) or not first.account.sampled:
            raise unsuitable(kind, 'one list of samples or one sampled posterior, such as infer(model, "mh")')
        return traces(series)
    if kind == "autocorrelation":
        if not all(isinstance(v, Draws) and v.account.sampled and np.ptp(v.weights) == 0 for v in series.values()):
            raise unsuitable(kind, 'lists of samples or unweighted sampled posteriors, such as infer(model, "mh")')
        return autocorrelations(series)
    if kind == "heatmap":
        if len(first.keys) == 2 and (chart := pair_chart(first)):
            return Sheet([chart])
        raise unsuitable(kind, "a distribution over pairs, or a dict from each input to a distribution")
    if kind == "curve":
        raise unsuitable(kind, "a dict whose keys are numbers")
    if kind == "bars":
        if any(variable.continuous for variable in series.values()):
            raise unsuitable(kind, "a dict of numbers, or discrete values")
        numbers = all(variable.numeric and not variable.boolean for variable in series.values())
        return Sheet([number_bars(series) if numbers else label_bars(series)])
    if len(series) > len(PALETTE) and kind is None and all(variable.numeric for variable in series.values()):
        return Sheet([intervals(series)])
    return panels(series) if kind == "panels" else by_shape(series)


def traces(series: Series) -> Sheet:
    if shared_keys(series):
        return panels(series, traces)
    return Sheet([trace(draws) for draws in draws_in(series).values()])


def autocorrelations(series: Series) -> Sheet:
    return panels(series, autocorrelations) if shared_keys(series) else Sheet([autocorrelation(draws_in(series))])


def of_dicts(dicts: dict[str, dict[Any, Any]], kind: str | None) -> Sheet:
    """One dict, under the name "", or several to be compared."""
    values = [value for inner in dicts.values() for value in inner.values()]
    keys = [key for inner in dicts.values() for key in inner]
    along_a_line = on_a_line(keys)
    if kind == "curve" and not along_a_line:
        raise unsuitable(kind, "a dict whose keys are numbers")
    if all_numbers(values):
        return Sheet([curves(dicts)]) if along_a_line and kind in (None, "curve") else of_numbers(dicts, kind)
    if any(isinstance(value, float) for value in values):
        if along_a_line and all(isinstance(value, float) or value.numeric for value in values):
            kind = "curve"
        else:
            raise PPLTypeError("viz: some of these dicts hold numbers and some distributions. Draw them separately.")
    named = {name: labelled(inner) for name, inner in dicts.items()}
    if kind == "curve" or (kind is None and along_a_line and reads_as_curves(named)):
        sheet = Sheet([curves({n: c for name, inner in dicts.items() for n, c in lines(name, inner).items()})])
    elif kind == "heatmap" or (kind is None and reads_as_agents(named)):
        sheet = Sheet(agent_tables(named))
    elif list(named) == [""] or kind == "table":
        sheet = of_series(flattened(named), kind)
    else:
        sheets = {title: of_series(series, kind) for title, series in named.items()}
        charts = [replace(chart, title=title) for title, each in sheets.items() for chart in each.charts]
        sheet = Sheet(charts, notes=[note for each in sheets.values() for note in each.notes])
    return with_summaries(sheet, {name: v for name, v in flattened(named).items() if not isinstance(v, float)})


def flattened(named: dict[str, Series]) -> Series:
    return {titled(title, name): variable for title, series in named.items() for name, variable in series.items()}


def lines(name: str, curve: dict[Any, Any]) -> dict[str, Any]:
    """The curve itself, or for distributions over labels, a curve of each label's probability."""
    if all(isinstance(point, float) or point.numeric for point in curve.values()):
        return {name: curve}
    values, heights = tabulate(draws_in(curve))
    if len(values) > len(PALETTE):
        raise unsuitable("curve", f"distributions over numbers, or over at most {len(PALETTE)} labels")
    labels = enumerate(distinct_labels(values))
    return {titled(name, f"P({label})"): {x: float(ps[i]) for x, ps in heights.items()} for i, label in labels}


def reads_as_curves(named: dict[str, Series]) -> bool:
    """Whether a mean and a band say enough. A few distributions over a few states are better shown in full."""
    variables = flattened(named)
    if not all(variable.numeric for variable in variables.values()):
        return False
    if any(v.continuous or v.boolean for v in variables.values()) or max(map(len, named.values())) > FEW_INPUTS:
        return True
    return len(outcomes(draws_in(variables).values())[0]) > MOST_NAMED_BARS


def reads_as_agents(named: dict[str, Series]) -> bool:
    """Whether a heat map beats an overlay, as it does for many inputs, or for several tables."""
    variables = [variable for series in named.values() for variable in series.values()]
    if any(v.continuous for v in variables) or any(is_prior(name) for series in named.values() for name in series):
        return False
    if all(variable.numeric and not variable.boolean for variable in variables):
        return len(variables) > 4 * len(named)
    return (len(named) > 1 or len(variables) > 2) and not any(isinstance(key, str) for key in variables[0].keys)


def of_numbers(dicts: dict[str, dict[Any, float]], kind: str | None) -> Sheet:
    keys, heights = aligned(dicts)
    labels, numbers = distinct_labels(keys), np.array(list(heights.values()))
    if kind == "table":
        rows = [[label, *map(number, column)] for label, column in zip(labels, numbers.T, strict=True)]
        return table([["", *(name or "value" for name in dicts)], *rows], 1)
    if kind not in (None, "heatmap", "overlay", "bars"):
        raise unsuitable(kind, "distributions, and this dict holds plain numbers")
    if kind == "heatmap" or (kind is None and len(dicts) > 2):
        x, y = Names("", tuple(labels)), Names("", tuple(dicts))
        darkest = np.where(np.isfinite(numbers), numbers, 0).max()
        return Sheet([heatmap(x, y, numbers, darkest, probabilities=False)])
    return Sheet(bars_by_key(dicts, "", "", probabilities=False))
