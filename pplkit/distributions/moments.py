"""The mean and the variance of weighted values, part by part if the values have parts."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from math import fsum, inf
from typing import Any

import numpy as np

from ..errors import PPLTypeError
from ..values import all_numbers, fields, show
from .formulas import clip, tidied, where


def require_numbers(values: Sequence[Any]) -> None:
    if not all_numbers(values) and not all(hasattr(v, "__float__") and not getattr(v, "ndim", 0) for v in values):
        example = next(value for value in values if not all_numbers([value]))
        raise PPLTypeError(
            f"This summary needs numbers, but the values include {show(example)}. Use prob(value) or top(n), "
            "or pick out a number first with marginal(key_or_function)."
        )


def moment(values: Sequence[Any], probabilities: np.ndarray, order: int) -> Any:
    """The mean (order 1) or the variance (order 2)."""
    parts = fields(values[0])
    if parts is None:
        require_numbers(values)
        return of_numbers(np.array(values, float)[probabilities > 0], probabilities[probabilities > 0], order)
    rows = [fields(value) or {} for value in values]
    if any(row.keys() != parts.keys() for row in rows):
        raise PPLTypeError("The values differ in shape. Pick out one number first, with marginal(key_or_function).")
    moments = {name: moment([row[name] for row in rows], probabilities, order) for name in parts}
    return np.array(list(moments.values())) if isinstance(values[0], (tuple, list, np.ndarray)) else moments


def of_numbers(numbers: np.ndarray, probabilities: np.ndarray, order: int) -> Any:
    """The same for the possible values as an array; or for matrices with a column for each world."""
    first = numbers if numbers.ndim == 1 else np.take_along_axis(numbers, (probabilities > 0).argmax(axis=0)[None], 0)
    origin = where(abs(first[0]) < inf, first[0], 0.0)  # makes a point mass come out exactly
    with np.errstate(all="ignore"):
        mean = origin + _weighted(probabilities, numbers - origin)
        found = mean if order == 1 else _weighted(probabilities, (numbers - mean) ** 2)
        return tidied(found if found.ndim else float(found))


def share(truths: Any, probabilities: Any) -> Any:
    """The probability of the values for which an event is true. These too may be matrices."""
    matrix = type(truths) is np.ndarray
    return clip(tidied(_weighted(probabilities, truths) if matrix else fsum(compress(probabilities, truths))), 0, 1)


def _weighted(probabilities: np.ndarray, numbers: np.ndarray) -> Any:
    return probabilities @ numbers if numbers.ndim == 1 else (probabilities * numbers).sum(axis=0)
