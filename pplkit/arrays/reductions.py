"""`sum`, `any`, `max` and the like, one item at a time, so that worlds can merge along the way."""

from __future__ import annotations

import operator as op
import sys
from collections.abc import Callable, Iterable
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from .arithmetic import binary
from .boxes import Box, tuple_of
from .containers import get_item
from .joining import form_of
from .machine import Machine
from .python import as_value, each, truth
from .worlds import Column, Decline, Symbolic


class Reduction(NamedTuple):
    start: Callable[[Machine], Any]
    step: Callable[[Machine, Any, Any], Any]  # from the value so far and an item
    finish: Callable[[Machine, Any], Any] = lambda m, value: value
    stop_at: bool | None = None  # over a generator, it goes no further once its value is this


class _Total(NamedTuple):
    """From Python 3.12, `sum` carries the rounding error of floats along, and a discrete sum must match it."""

    value: Any
    error: float | None  # None once an item was neither an int nor a float


def _add_exactly(total: Any, item: Any) -> Any:
    value, error = total if type(total) is _Total else (total, 0.0)
    if error is None or type(item) not in (int, bool, float):
        return _Total(_rounded(total) + item, None)
    new = value + item
    if type(value) is float and type(item) is float:
        error += (value - new) + item if abs(value) >= abs(item) else (item - new) + value
    return _Total(new, error) if error else new


def _rounded(total: Any) -> Any:
    if type(total) is not _Total:
        return total
    return total.value + total.error if total.error and isfinite(total.error) else total.value


def _add(m: Machine, total: Any, item: Any) -> Any:
    if sys.version_info >= (3, 12):
        forms = form_of(total), form_of(item)
        if getattr(item, "smooth", False) or getattr(total, "smooth", False):
            total = total if forms[0] else each(m, _rounded, total)
        elif not all(form and form[0] is not np.float64 for form in forms):
            return each(m, _add_exactly, total, item)
    return binary(m, op.add, total, item)


def _finish_sum(m: Machine, total: Any) -> Any:
    return total if form_of(total) else each(m, _rounded, total)


def _append(m: Machine, items: Any, item: Any) -> Any:
    if type(items) is not Box:  # its length differs between worlds
        return each(m, lambda items, item: [*items, item], items, item)
    if items.frozen or (m.forks and items.born < m.journals[-1].since):
        items = Box(list, list(items.items))  # a branch gets its own, so that the sides may differ in length
    m.writable(items).append(item)
    return items


def _insert(m: Machine, table: Box, pair: Any) -> Box:
    key, value = get_item(m, pair, 0), get_item(m, pair, 1)
    if isinstance(key, Symbolic):
        raise Decline("a dict has different keys in different worlds")
    m.writable(table)[key] = value
    return table


def _extreme(better: Any) -> Reduction:
    def step(m: Machine, best: Any, item: Any) -> Any:
        """The best so far is () until there is one, and then (key, item)."""
        if type(best) is tuple and not best:
            return item
        if type(best) is Column and not _all_pairs(best):
            return each(m, lambda best, item: item if not best or better(item[0], best[0]) else best, best, item)
        wins = truth(m, binary(m, better, get_item(m, item, 0), get_item(m, best, 0)))
        return m.select(wins, item, best)

    return Reduction(lambda m: (), step, lambda m, best: get_item(m, best, 1))


def _all_pairs(best: Column) -> bool:
    return all(best.table)


def _logical(combine: Any, start: bool) -> Reduction:
    def step(m: Machine, value: Any, item: Any) -> Any:
        return as_value(m, combine(truth(m, value), truth(m, item)))

    return Reduction(lambda m: start, step, stop_at=not start)


BY_KEY = {max: _extreme(op.gt), min: _extreme(op.lt)}  # their items are (key, item) pairs


def _unkeyed(reduction: Reduction) -> Reduction:
    return reduction._replace(step=lambda m, best, item: reduction.step(m, best, tuple_of([item, item])))


REDUCTIONS: dict[Any, Reduction] = {
    sum: Reduction(lambda m: 0, _add, _finish_sum),
    any: _logical(op.or_, False),
    all: _logical(op.and_, True),
    max: _unkeyed(BY_KEY[max]),
    min: _unkeyed(BY_KEY[min]),
}
LIST = Reduction(lambda m: Box(list, []), _append)
DICT = Reduction(lambda m: Box(dict, {}), _insert)


def reduce(m: Machine, reduction: Reduction, items: Iterable[Any]) -> Any:
    value = reduction.start(m)
    for item in items:
        value = reduction.step(m, value, item)
    return reduction.finish(m, value)
