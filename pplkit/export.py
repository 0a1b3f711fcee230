"""A posterior in the formats of pandas and ArviZ, which are optional dependencies."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import numpy as np

from .errors import PPLRuntimeError, PPLValueError
from .values import fields


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise PPLRuntimeError(f"This needs {name}. Install it with: pip install {name}") from None


def _variables(values: list[Any], names: Any) -> dict[Any, list[Any]]:
    """A named column for each part of the values, or one for the whole."""
    rows = [fields(value) or {} for value in values]
    if not rows[0] or any(row.keys() != rows[0].keys() for row in rows):
        return {names if isinstance(names, str) else "value": values}
    keys = list(rows[0])
    labels = names if isinstance(names, tuple) and len(set(names)) == len(keys) else keys
    found: dict[Any, list[Any]] = {}
    for label, key in zip(labels, keys, strict=True):
        column = [row[key] for row in rows]
        inner = _variables(column, "") if isinstance(column[0], dict) else {"": column}
        found |= {f"{label}.{part}" if part != "" else label: numbers for part, numbers in inner.items()}
    return found


def data_frame(posterior: Any) -> Any:
    if posterior.account.sampled:
        values, weights, heading = posterior.samples, posterior.weights, "weight"
    else:
        values, weights = map(list, zip(*posterior.items(), strict=True))
        heading = "probability"
    table = _variables(values, posterior.names)
    while heading in table:  # a coin's weight keeps its name
        heading = "sample_" + heading
    return _library("pandas").DataFrame({**table, heading: weights})


def inference_data(posterior: Any) -> Any:
    if not posterior.account.sampled:
        raise PPLValueError('ArviZ works on samples, but this posterior was enumerated. Use infer(model, "mh").')
    values, weights = posterior.samples, posterior.weights
    if weights.min() < weights.max():  # ArviZ has no weights, so take as many draws as they are worth
        size = max(1, int(posterior.ess))
        picks = np.searchsorted(np.cumsum(weights), (np.arange(size) + 0.5) / size)
        values = [values[index] for index in np.random.default_rng(0).permutation(picks)]  # their order is no chain
    arrays = {str(name): np.array(column) for name, column in _variables(values, posterior.names).items()}
    shaped = {name: array.reshape(posterior.chains or 1, -1, *array.shape[1:]) for name, array in arrays.items()}
    return _library("arviz").convert_to_inference_data(shaped)
