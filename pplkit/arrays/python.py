"""Right by construction: do the real Python operation, once for each distinct combination of its arguments."""

import sys
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np

from ..values import ATOMS
from .boxes import MISSING, PARTIAL, Box, columns_in, frozen, is_box, is_data, realise
from .library import is_inert
from .machine import Machine
from .worlds import MANY, OVERHEAD, Column, Decline, Symbolic, depth, distinct, is_smooth, pack, read, room_for


def each(m: Machine, function: Callable[..., Any], *args: Any) -> Any:
    """function(*args) in every world."""
    if not args or (m.noise is None and ATOMS.issuperset(map(type, args))):
        return function(*args)
    columns, copies = columns_in(args), dict[Box, list[Any]]()
    codes, rows = distinct(columns, m.worlds)
    arguments = [realise(arg, m.worlds, rows, copies) for arg in args]
    for values in arguments:
        if not all(map(is_inert, set(map(type, values)))):
            raise Decline(f"an operation on a {type(values[0]).__name__} may have side effects")
    m.meter.work += OVERHEAD + 60 * len(rows)
    m.plain_cost += m.worlds.size // 10
    references = {box: sum(map(sys.getrefcount, values)) for box, values in copies.items()}
    try:
        results = list(islice(pending := map(function, *arguments), MANY))
        m.meter.reserve(room_for(results, len(rows)) if len(rows) > MANY else 0)
        results += pending
    except Exception as error:
        if m.noise is None or isinstance(error, Decline):
            raise
        failed = np.array([_fails(function, values) for values in zip(*arguments, strict=True)])[codes]
        m.excuse(error, failed.nonzero()[0])
        m.keep(~failed)
        return each(m, function, *args)
    for box, values in copies.items():  # the count grows if a result keeps a copy, however deep inside
        if sum(map(sys.getrefcount, values)) != references[box]:
            frozen(box)
    return pack(results, codes, m.worlds, is_smooth(columns))


def _fails(function: Callable[..., Any], values: Any) -> bool:
    try:
        function(*values)
    except Exception:
        return True
    return False


def kinds_of(value: Any) -> set[Any]:
    """The classes that a value has in one world or another."""
    if not isinstance(value, Symbolic) or is_data(value):
        return {value.kind if type(value) is Box else type(value)}
    if type(value) is not Column:
        raise Decline("a function or an iterator of the model's is used as data")
    if value.table is None:
        return {np.ndarray if depth(value) else type(value.data[0] if value.numpy else value.data[0].item())}
    return {value.table.kind} if hasattr(value.table, "kind") else set(map(type, value.table))


def truth(m: Machine, value: Any) -> Any:
    """A bool, or an array of them."""
    if type(value) in ATOMS:
        return bool(value)
    if depth(value) == 0:
        return value.read(m.worlds).astype(bool, copy=False)
    if is_box(value, list, tuple, dict) and type(value.items) is not Column:
        return len(value.items) > 0
    return read(each(m, bool, value), m.worlds)


def as_value(m: Machine, test: Any) -> Any:
    return test if type(test) is bool else Column(m.worlds, test)


def recall(m: Machine, slot: Any, if_set: Callable[[Any], Any], otherwise: Callable[[], Any]) -> Any:
    """if_set(value) in the worlds where a slot has one."""
    if is_box(slot, PARTIAL):
        return m.branch(truth(m, slot.items[0]), lambda: if_set(slot.items[1]), otherwise)
    return otherwise() if slot is MISSING else if_set(slot)


def certain(m: Machine, slot: Any) -> Any:
    if slot is MISSING or (is_box(slot, PARTIAL) and not np.all(truth(m, slot.items[0]))):
        raise Decline("a value may be used before it is set")
    return slot.items[1] if is_box(slot, PARTIAL) else slot
