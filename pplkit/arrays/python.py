"""Right by construction: do the real Python operation, once for each distinct combination of its arguments."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np

from ..values import ATOMS
from .boxes import Box, Ragged, inside, parts_of, realise
from .machine import Machine
from .tables import Tables
from .worlds import OVERHEAD, Column, Decline, Symbolic, group, identity, pack

_TRUSTED = {"builtins", "cmath", "collections", "decimal", "enum", "fractions", "math", "numbers", "statistics"}
_TRUSTED |= {"numpy", "pandas", "pplkit", "scipy"}
_HARMLESS = {"__init__", "__post_init__", "__new__", "__repr__", "__str__", "__getnewargs__", "__init_subclass__"}
_FIRST_ROW = np.zeros(1, np.intp)


def is_trusted(thing: Any) -> bool:
    """A function goes by where it was defined, since a decorator may give it another's name and module."""
    home = thing.__globals__.get("__name__") if type(thing) is FunctionType else getattr(thing, "__module__", None)
    return (home or "").partition(".")[0] in _TRUSTED


def is_inert(kind: Any) -> bool:
    return kind in ATOMS or _is_inert(kind)


@cache
def _is_inert(kind: Any) -> bool:
    """Whether an operator on such an object runs none of the user's code, and changes nothing."""
    if issubclass(kind, Iterator) or hasattr(kind, "default_factory"):
        return False
    return not any(
        name.startswith("__") and name not in _HARMLESS and not method.__code__.co_filename.startswith("<string>")
        for base in kind.__mro__
        if not is_trusted(base)
        for name, method in vars(base).items()
        if isinstance(method, FunctionType) and not is_trusted(method) and method.__module__ != "dataclasses"
    )


def kinds_of(value: Any) -> set[Any]:
    """The classes that a value has in one world or another."""
    if type(value) is Box:
        if isinstance(value.kind, str):
            raise Decline("a function or an iterator of the model's is used as data")
        return {value.kind}
    if type(value) is not Column:
        return {type(value)}
    if value.table is None:
        return {np.ndarray if value.data.ndim > 1 else type(value.data[0] if value.numpy else value.data[0].item())}
    return {type(value.table[0])} if type(value.table) is Tables else set(map(type, value.table))


def each(m: Machine, function: Callable[..., Any], *args: Any, fresh: bool = False) -> Any:
    """function(*args) in every world. With `fresh`, a list or dict that it returns is the model's own to change."""
    reached = inside(args)
    if not reached and not fresh and m.noise is None and ATOMS.issuperset(map(type, args)):
        return function(*args)
    columns = [value for value in reached if type(value) is Column]
    smooth = any([column.smooth for column in columns])
    if not columns:
        codes = rows = _FIRST_ROW
    elif smooth:
        codes = rows = np.arange(m.worlds.size)
    else:
        codes, rows = group(columns, m.worlds)
    arguments = [realise(arg, m.worlds, rows) for arg in args]
    for values in arguments:
        if not all(map(is_inert, set(map(type, values)))):
            raise Decline(f"an operation on a {type(values[0]).__name__} may have side effects")
    m.worlds.meter.work += OVERHEAD + 60 * len(rows)
    m.plain_cost += m.worlds.size // 10
    copies = [values for arg, values in zip(args, arguments, strict=True) if type(arg) is Box]
    references = _references(copies)
    try:
        results = m.worlds.meter.listed(map(function, *arguments), len(rows)) if args else [function()]
    except Exception as error:
        if m.noise is None or isinstance(error, Decline):
            raise
        _drop_failures(m, function, arguments, codes, error)
        return each(m, function, *args, fresh=fresh)
    if len(columns) < len(reached) and not ATOMS.issuperset(kinds := set(map(type, results))):
        let_go = _references(copies) == references
        for box in reached:  # the result may be a copy of it, or hold one
            if type(box) is Box:
                absorbed = fresh or (kinds.isdisjoint((list, tuple, dict, box.kind)) and all(map(is_trusted, kinds)))
                on_top = any(box is arg for arg in args) and _only_on_top(box, reached)
                box.frozen |= not (let_go and absorbed and on_top)
    if fresh and type(results[0]) in (list, dict):
        return spread(m, results, codes, smooth)
    return pack(results, codes, m.worlds, smooth)


def _references(copies: list[list[Any]]) -> list[int]:
    """It grows if a call keeps one of them, however deep in its result."""
    return [sum(map(sys.getrefcount, values)) for values in copies]


def _only_on_top(box: Box, reached: list[Any]) -> bool:
    return not any(part is box for other in reached if type(other) is Box for part in parts_of(other))


def _drop_failures(m: Machine, function: Any, arguments: list[list[Any]], codes: np.ndarray, error: Exception) -> None:
    def fails(*values: Any) -> bool:
        try:
            function(*values)
        except Exception:
            return True
        return False

    failed = np.broadcast_to(np.array(list(map(fails, *arguments)) or [True])[codes], m.worlds.size)
    m.excuse(error, failed.nonzero()[0])
    m.keep(~failed)


def spread(m: Machine, results: list[Any], codes: np.ndarray, smooth: bool) -> Any:
    """Lists or dicts as one box of columns, if they are all of one shape."""
    first = results[0]
    if len(results) == 1:
        return Box(type(first), first)
    shape = len if type(first) is list else lambda table: list(map(identity, table))
    if len(first) > 200 or any(type(other) is not type(first) or shape(other) != shape(first) for other in results):
        return pack(results, codes, m.worlds, smooth)
    names = range(len(first)) if type(first) is list else first
    parts = [pack([result[name] for result in results], codes, m.worlds, smooth) for name in names]
    return Box(type(first), parts if type(first) is list else dict(zip(names, parts, strict=True)))


def truth(m: Machine, value: Any) -> Any:
    """A bool, or an array of them."""
    if type(value) is Column:
        if value.table is None and value.data.ndim == 1:
            return value.read(m.worlds).astype(bool, copy=False)
    elif type(value) in ATOMS:
        return bool(value)
    elif type(value) is Box and value.kind in (list, tuple, dict) and type(value.items) is not Ragged:
        return len(value.items) > 0
    result = each(m, bool, value)
    return result.read(m.worlds) if isinstance(result, Symbolic) else result  # type: ignore[attr-defined]


def as_value(m: Machine, test: Any) -> Any:
    return test if type(test) is bool else Column(m.worlds, test)
