"""Which stretch of the number line a picture shows."""

from __future__ import annotations

import math

import numpy as np

from pplkit.pictures.style import is_prior
from pplkit.pictures.variables import Draws, Series, Variable

Limits = tuple[float, float]


def window(variable: Variable) -> Limits:
    """Where the mass is. Tails are followed only so far, as a heavy one would squash all the rest."""
    if isinstance(variable, Draws) and variable.smooth is not None:
        variable = variable.smooth  # a heavy spike says nothing about the width of the rest
    least, first, low, high, last, most = variable.quantiles([0, 0.0005, 0.05, 0.95, 0.9995, 1])
    reach = (high - low) or (last - first)
    first, last = max(first, low - reach), min(last, high + reach)
    near = 0.25 * (last - first)  # an end of the support is worth showing if it is this close
    return (least if first - least <= near else first), (most if most - last <= near else last)


def shared_window(series: Series) -> Limits:
    """A window on all the series, except that a vague prior may not squeeze the others into a line."""
    windows = {name: window(variable) for name, variable in series.items()}
    starts, ends = zip(*windows.values(), strict=True)
    focus = [ends for name, ends in windows.items() if not is_prior(name)] or list(windows.values())
    low, high = min(start for start, _ in focus), max(end for _, end in focus)
    reach = 5 * (high - low) or math.inf
    return max(min(starts), low - reach), min(max(ends), high + reach)


def without_dust(numbers: np.ndarray) -> np.ndarray:
    """Which of the ascending numbers differ from the one before by more than rounding, as 0.1 + 0.2 and 0.3 do not."""
    return np.diff(numbers, prepend=-np.inf) > 1e-9 * (numbers[-1] - numbers[0])
