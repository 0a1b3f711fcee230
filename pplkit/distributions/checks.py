"""Checks on parameters. Each returns the value as a plain Python number, or says what is wrong with it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from math import inf
from typing import Any

import numpy as np

from ..errors import PPLTypeError, PPLValueError
from ..values import quoted, show

ROUNDING = 1e-9  # how far arithmetic may carry a probability, or a sum of them, past its bound


class PerWorld:
    """A parameter with one value for each of the array engine's worlds. A user's own array is a mistake instead."""

    def __init__(self, rows: np.ndarray) -> None:
        self.rows: Any = rows

    def __iter__(self) -> Iterator[PerWorld]:
        """The entries of a list of weights."""
        if self.rows.ndim != 2:
            raise PPLTypeError("Weights must be a list of numbers.")
        return map(PerWorld, np.ascontiguousarray(self.rows.T))

    def checked(self, check: Any, *arguments: Any, **options: Any) -> Any:
        """Every check is of a range, so the two extremes speak for the rest."""
        if self.rows.ndim != 1:
            raise PPLTypeError("A parameter must be one number.")
        for extreme in (np.minimum.reduce(self.rows).item(), np.maximum.reduce(self.rows).item()):
            check(*arguments, extreme, **options)
        return self.rows.astype(float, copy=False)


def _refusal(owner: object, name: str, wanted: str, value: Any) -> str:
    who = owner if isinstance(owner, str) else type(owner).__name__
    return f"{who}: {name} must be {wanted}, not {quoted(value)}."


def is_vector(value: Any) -> bool:
    """A flat array or a pandas column. A list is too often a slip, such as weights given to `flip`."""
    return getattr(value, "ndim", 0) == 1


def number(owner: object, name: str, value: Any) -> float:
    """Any real number, infinite ones included."""
    if isinstance(value, (str, bytes, complex)) or not hasattr(value, "__float__") or np.ndim(value):
        if type(value) is PerWorld:
            return value.checked(number, owner, name)
        advice = ""
        if hasattr(value, "sample") and hasattr(value, "score"):
            advice = " To use a value drawn from it, write sample(...)."
        elif callable(value):
            advice = " Call the function to get its result."
        elif np.ndim(value) and hasattr(owner, "score_each") and name in getattr(owner, "parameters", ()):
            advice = " For one distribution for each of several numbers, give a flat np.array([...])."
        raise PPLTypeError(_refusal(owner, name, "one number", value) + advice)
    if value != value:
        raise PPLValueError(
            _refusal(owner, name, "a number", value)
            + " Look for missing data, or for 0 * inf (softmax allows for that)."
        )
    return float(value)


def finite(owner: object, name: str, value: Any) -> float:
    if type(value) is PerWorld:
        quickly = value.rows.ndim == 1 and value.rows.dtype == float and abs(np.add.reduce(value.rows)) < inf
        return value.rows if quickly else value.checked(finite, owner, name)
    real = value if type(value) is float else float(value) if type(value) is int else number(owner, name, value)
    if -inf < real < inf:
        return real
    raise PPLValueError(_refusal(owner, name, "a finite number", value))


def utility(owner: object, name: str, value: Any) -> float:
    """A finite number, or -inf."""
    if type(value) is PerWorld:
        return value.checked(utility, owner, name)
    return finite(owner, name, value) if value != -inf else -inf


def positive(owner: object, name: str, value: Any, *, or_zero: bool = False) -> float:
    if type(value) is PerWorld:
        return value.checked(positive, owner, name, or_zero=or_zero)
    real = value if type(value) is float else float(value) if type(value) is int else number(owner, name, value)
    if 0.0 < real < inf or (or_zero and real == 0):
        return real
    raise PPLValueError(_refusal(owner, name, "finite and 0 or more" if or_zero else "finite and above 0", value))


def probability(owner: object, name: str, value: Any) -> float:
    if type(value) is PerWorld:
        inside = value.rows.ndim == 1 and np.minimum.reduce(value.rows) >= 0 and np.maximum.reduce(value.rows) <= 1
        return value.rows.astype(float, copy=False) if inside else value.checked(probability, owner, name).clip(0, 1)
    real = value if type(value) is float else number(owner, name, value)
    if 0.0 <= real <= 1.0:
        return real
    if -ROUNDING < real < 1 + ROUNDING:
        return float(real > 0.5)
    raise PPLValueError(_refusal(owner, name, "a probability, from 0 to 1", value))


def count(owner: object, name: str, value: Any, least: int = 0) -> int:
    if type(value) is PerWorld:
        if not (value.rows % 1).any():
            return value.checked(count, owner, name, least=least).astype(int)
    elif (type(value) is int or number(owner, name, value).is_integer()) and value >= least:
        return int(value)
    raise PPLValueError(_refusal(owner, name, f"a whole number, {least} or more", value))


def array(owner: object, name: str, value: Any, dimensions: int = 1) -> np.ndarray:
    """A read-only array of finite floats."""
    wanted = "a list of finite numbers" if dimensions == 1 else "a table of finite numbers"
    if type(value) is PerWorld:
        value, dimensions = value.rows, dimensions + 1
    try:
        numbers = np.array(value, dtype=float)
    except (TypeError, ValueError):
        raise PPLTypeError(_refusal(owner, name, wanted, value)) from None
    if numbers.ndim != dimensions or not numbers.size or not np.isfinite(numbers).all():
        raise PPLValueError(_refusal(owner, name, wanted, value))
    numbers.flags.writeable = False
    return numbers


def function(owner: str, value: Any, example: str) -> None:
    if not callable(value):
        raise PPLTypeError(
            f"{owner} needs a function, but got {show(value)}. Pass the function, not its result: {example}."
        )


def several(owner: str, values: Any) -> Iterable[Any]:
    """The values in a list, an array or a pandas column, or the rows of a table."""
    if hasattr(values, "columns"):  # a data frame would give its column names
        values = np.asarray(values)
    if not isinstance(values, Iterable) or isinstance(values, Mapping) or getattr(values, "ndim", 1) == 0:
        one = owner.removesuffix("_all")
        raise PPLTypeError(f"{owner} needs a list of values, but got {show(values)}. For one value, use {one}.")
    return values.tolist() if isinstance(values, np.ndarray) else values
