"""What models return, taken by value: keys to compare it, copies to keep it, and its parts."""

from __future__ import annotations

import copy
import dataclasses
from collections import deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from enum import Enum
from typing import Any

import numpy as np

from .stack import deep_stack

ATOMS = frozenset({bool, int, float, str, bytes, complex, type(None)})
NUMBERS = (int, float, np.integer, np.floating, np.bool_)


def _is_record(value: object) -> bool:
    return hasattr(type(value), "__dataclass_fields__")


def freeze(value: Any, part: Callable[[Any], Hashable] | None = None) -> Hashable:
    """A hashable key that is equal for equal values. `part` makes the keys of a container's contents."""
    try:
        return _frozen(value, part)
    except RecursionError:  # a deep result, read after its inference
        with deep_stack():
            return _frozen(value, part)


def snapshot(value: Any) -> Any:
    """A copy that later changes to `value` cannot reach. Objects that are equal only to themselves are kept."""
    try:
        return value if type(value) in ATOMS else _copied(value)
    except RecursionError:
        with deep_stack():
            return _copied(value)


def _frozen(value: Any, part: Callable[[Any], Hashable] | None = None) -> Hashable:
    kind = type(value)
    if kind in ATOMS:
        return value
    part = part or _frozen
    if isinstance(value, tuple):
        return tuple([part(item) for item in value])
    if isinstance(value, (list, deque)):
        return list, tuple([part(item) for item in value])
    if isinstance(value, (np.ndarray, np.generic)):
        return part(value.tolist())
    if isinstance(value, Mapping):
        return dict, frozenset([(part(key), part(item)) for key, item in value.items()])
    if isinstance(value, (set, frozenset)):
        return frozenset([part(item) for item in value])
    # A class statement inside a model makes a new class in every run, so classes go by name.
    if _is_record(value):
        compared = [field.name for field in dataclasses.fields(value) if field.compare]
        return kind.__qualname__, kind.__module__, type, tuple([part(getattr(value, name)) for name in compared])
    if isinstance(value, Enum) and not isinstance(value, (int, str)):
        return kind.__qualname__, kind.__module__, type, value.name
    if isinstance(value, Hashable):
        return value
    return kind.__qualname__, type, part(value.to_dict() if hasattr(value, "to_dict") else value.__reduce_ex__(2)[2])


def _copied(value: Any) -> Any:
    kind = type(value)
    if kind in ATOMS:
        return value
    if kind is list or kind is tuple:
        return kind([_copied(item) for item in value])
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make([_copied(item) for item in value])
    if isinstance(value, dict):
        twin = copy.copy(value)
        for key, item in value.items():
            twin[key] = _copied(item)
        return twin
    if _is_record(value) and kind.__eq__ is not object.__eq__:
        twin = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(twin, field.name, _copied(getattr(value, field.name)))
        return twin
    if isinstance(value, set) or (kind is np.ndarray and value.dtype != object):
        return value.copy()
    return value if isinstance(value, Hashable) else copy.deepcopy(value)


def fields(value: Any) -> dict[Any, Any] | None:
    """One level of a structured value, by name or by position; None for a plain value."""
    if type(value) in ATOMS:
        return None
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict()
    if isinstance(value, (tuple, list)):
        return dict(enumerate(value))
    if isinstance(value, np.ndarray) and value.ndim:
        return dict(enumerate(value.tolist()))
    if isinstance(value, Mapping):
        return dict(value)
    if _is_record(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def columns(values: Sequence[Any]) -> list[Sequence[Any]]:
    """Split values of one shape into a column for each innermost part. Values of differing shapes stay whole."""
    first = fields(values[0])
    if not first:
        return [values]
    rows = [fields(value) or {} for value in values]
    if any(row.keys() != first.keys() for row in rows):
        return [values]
    return [column for name in first for column in columns([row[name] for row in rows])]


def leaves(value: Any) -> list[Any]:
    """The plain values inside a structured one, in order."""
    found, pending = [], [value]
    while pending:
        value = pending.pop()
        parts = fields(value)
        if parts is None:
            found.append(value)
        else:
            pending.extend(reversed(parts.values()))
    return found


def holds_nan(value: Any) -> bool:
    if isinstance(value, float):
        return value != value
    if isinstance(value, np.ndarray):
        return value.dtype.kind == "f" and bool(np.isnan(value).any())
    for part in value if type(value) is tuple or type(value) is list else (fields(value) or {}).values():
        if part != part if type(part) in ATOMS else holds_nan(part):
            return True
    return False


def all_numbers(values: Sequence[Any]) -> bool:
    return all(issubclass(kind, NUMBERS) for kind in set(map(type, values)))


def show(value: Any, width: int = 60) -> str:
    """Short text for a value: a label as it was typed, a float rounded."""
    text = value if isinstance(value, str) and value else _rounded(value)
    return text if len(text) <= width else text[: width - 1] + "…"


def quoted(value: Any) -> str:
    """The same, but a label is in quotes, for use inside a sentence or a call."""
    return repr(value) if isinstance(value, str) else show(value)


def _rounded(value: Any) -> str:
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if isinstance(value, float):
        return repr(float(f"{value:.6g}"))
    if type(value) is list:
        return f"[{', '.join(map(_rounded, value))}]"
    if type(value) is tuple:
        return f"({', '.join(map(_rounded, value))}{',' * (len(value) == 1)})"
    if type(value) is dict:
        return "{" + ", ".join(f"{_rounded(key)}: {_rounded(item)}" for key, item in value.items()) + "}"
    if isinstance(value, (set, frozenset)) and value:
        return "{" + ", ".join(sorted(map(_rounded, value))) + "}"  # a set's own order differs between processes
    if callable(value) and hasattr(value, "__name__"):
        return value.__name__
    return repr(value) if isinstance(value, str) or _is_record(value) else str(value)
