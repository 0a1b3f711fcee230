"""What is said under a picture: a number's gist, what was left out, and how far to trust a posterior."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from pplkit.account import WARNINGS
from pplkit.pictures.chart import Sheet
from pplkit.pictures.style import number, titled
from pplkit.pictures.variables import Draws, Series, Variable
from pplkit.posterior import Posterior

INTERVAL = (0.025, 0.975)
MOST_SUMMARIES = 3


def beyond(series: Series, low: float, high: float) -> list[str]:
    """Notes that own up to the mass that a picture leaves out."""
    notes = []
    for name, variable in series.items():
        missing = variable.weights[np.isnan(variable.numbers)].sum() if isinstance(variable, Draws) else 0
        if (outside := 1 - missing - variable.mass_between(low, high)) >= 0.01:
            notes.append(f"{name or variable.name}: {outside:.0%} of the probability lies beyond the axis.")
        if missing >= 0.01:
            notes.append(f"{name or variable.name}: {missing:.0%} of the values are missing (NaN).")
    return notes


def statistics(variable: Variable) -> dict[str, str]:
    mean, sd = variable.moments()
    low, median, high = variable.quantiles([INTERVAL[0], 0.5, INTERVAL[1]], with_infinities=True).tolist()
    spread = (high - low) or sd
    found = {"mean": number(mean, spread if low <= mean <= high else 0), "sd": number(sd), "2.5%": number(low, spread)}
    return found | {"median": number(median, spread), "97.5%": number(high, spread)}


def gist(variable: Variable) -> str:
    found = statistics(variable)
    finite = all(map(math.isfinite, variable.moments()))
    centre = f"mean {found['mean']}, sd {found['sd']}" if finite else f"median {found['median']}"
    return f"{centre}, 95% between {found['2.5%']} and {found['97.5%']}"


def is_warning(summary: str) -> bool:
    return summary.startswith(WARNINGS)


def with_summary(sheet: Sheet, x: Any) -> Sheet:
    """If `x` is a posterior, add how it was obtained."""
    return _with_lines(sheet, {"": x.summary()}) if isinstance(x, Posterior) else sheet


def with_summaries(sheet: Sheet, series: Series) -> Sheet:
    """Add how each variable was obtained; of many, only the one that deserves least trust."""
    if len({variable.summary for variable in series.values()}) == 1:
        told = {"": next(iter(series.values()))}
    else:
        told = {name: v for name, v in series.items() if isinstance(v, Draws) and (v.inferred or v.account.sampled)}
    if len(told) > MOST_SUMMARIES:
        worst = max(told, key=lambda name: _doubt(told[name]))
        told = {f"Least precise is {worst}": told[worst]}
    return _with_lines(sheet, {name: variable.summary for name, variable in told.items()})


def _with_lines(sheet: Sheet, summaries: dict[str, str]) -> Sheet:
    notes = [titled(name, summary) for name, summary in summaries.items() if not is_warning(summary)]
    warnings = [titled(name, summary) for name, summary in summaries.items() if is_warning(summary)]
    return replace(sheet, notes=[*sheet.notes, *notes], warnings=warnings)


def _doubt(variable: Variable) -> tuple[bool, bool, float]:
    """A key that ranks the less trustworthy higher."""
    assert isinstance(variable, Draws)
    return is_warning(variable.summary), not variable.account.exact, -variable.ess
