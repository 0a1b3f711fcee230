"""`sum`, `any`, `max`, `list` and the like, one item at a time, so that worlds can merge along the way.

A generator is not asked for its items. It runs its loops as any function does, and hands each item to its reader.
"""

import operator as op
import sys
from collections.abc import Callable
from functools import partial, reduce
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from . import calls, prelude
from .arithmetic import binary
from .boxes import GENERATOR, MISSING, SLOTS, VIEW, Box, columns_in, frozen, is_box, is_mapping, is_sequence, tuple_of
from .containers import change, get_item, items_of, set_item
from .functions import run
from .machine import Machine
from .python import as_value, certain, each, recall, truth
from .worlds import depth, form_of, is_smooth


def _feed(m: Machine, items: Any, take: Callable[[Any], Any]) -> None:
    """take(item) for each item, until that is true."""
    generator = items if is_box(items, GENERATOR) else calls.interpret(m, prelude.each_of, items)

    def take_all(item: Any) -> None:  # Python would make the whole of a list before it looked at any item
        take(frozen(item))

    run(m, generator.items[0], [generator.items[1], take_all if generator.note else take], {})


def _fold(m: Machine, items: Any, step: Any, start: Any = MISSING, stop: Any = None, prepare: Any = None) -> Any:
    """As functools.reduce. It ends early where the value is `stop`."""
    if is_sequence(items) and not prepare:
        return reduce(step, items.items) if start is MISSING else reduce(step, items.items, start)
    state = Box(SLOTS, {} if start is MISSING else {0: start})

    def take(item: Any) -> Any:
        item = prepare(item) if prepare else item
        value = m.writable(state)[0] = recall(m, state.items.get(0, MISSING), lambda old: step(old, item), lambda: item)
        return stop is not None and as_value(m, truth(m, value) == stop)

    _feed(m, items, take)
    return certain(m, state.items.get(0, MISSING))


def _is_spread(items: Any) -> bool:
    """Whether taking its items in turn is better than a real call."""
    return is_box(items, GENERATOR, VIEW) or bool(depth(items) or (is_sequence(items) and columns_in([items])))


def as_data(m: Machine, items: Any) -> Any:
    """For a real call, which might use each item of an iterator before the next is made."""
    return _collected(m, items, frozen) if is_box(items, GENERATOR, VIEW) else items


def _collected(m: Machine, items: Any, prepare: Any = lambda item: item) -> Box:
    made = Box(list, [])
    _feed(m, items, lambda item: change(m, made, "append", [prepare(item)]))
    return made


def to_list(m: Machine, items: Any = (), /) -> Any:
    if is_sequence(items) or depth(items):
        return Box(list, items_of(m, items))
    return _collected(m, items) if is_box(items, GENERATOR, VIEW) else calls.call_pure(m, list, [items], {})


def to_tuple(m: Machine, items: Any = (), /) -> Any:
    items = to_list(m, items) if _is_spread(items) else items
    return tuple_of(items.items) if is_sequence(items) else each(m, tuple, items)


def to_dict(m: Machine, pairs: Any = (), /, **more: Any) -> Any:
    made = Box(dict, pairs.items.copy() if is_mapping(pairs) else {})
    if _is_spread(pairs) or is_sequence(pairs):
        _feed(m, pairs, lambda pair: set_item(m, made, *items_of(m, pair)))
    elif not is_mapping(pairs):
        made = calls.call_pure(m, dict, [pairs], {})
    for name, value in more.items():
        set_item(m, made, name, value)
    return made


def to_sorted(m: Machine, items: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    if key is None:
        return calls.call_pure(m, sorted, [items], {"reverse": reverse})
    keys = _collected(m, items := to_list(m, items), lambda item: calls.call(m, key, [item], {}))
    order = each(m, lambda real, down: sorted(range(len(real)), key=real.__getitem__, reverse=down), keys, reverse)
    return _collected(m, order, lambda place: get_item(m, items, place))


def _extreme(builtin: Any, better: Any, m: Machine, *args: Any, key: Any = None, **others: Any) -> Any:
    items = args[0] if len(args) == 1 else tuple_of(args)
    if others or (key is None and not _is_spread(items)):
        return calls.call_pure(m, builtin, args, others | ({} if key is None else {"key": key}))

    def step(best: Any, item: Any) -> Any:
        ranks = (item, best) if key is None else (get_item(m, item, 0), get_item(m, best, 0))
        return m.select(truth(m, binary(m, better, *ranks)), item, best)

    if key is None:
        return _fold(m, items, step)
    return get_item(m, _fold(m, items, step, prepare=lambda item: tuple_of([calls.call(m, key, [item], {}), item])), 1)


def _logical(builtin: Any, combine: Any, m: Machine, items: Any, /) -> Any:
    if not _is_spread(items):
        return each(m, builtin, items)
    return _fold(m, items, lambda a, b: as_value(m, combine(truth(m, a), truth(m, b))), builtin(()), not builtin(()))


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


def _sum(m: Machine, items: Any, /, *start: Any, **named: Any) -> Any:
    def settled(total: Any) -> Any:
        return total if form_of(total) else each(m, _rounded, total)

    def add(total: Any, item: Any) -> Any:
        whole = all((form := form_of(value)) and form[0] is not np.float64 for value in (total, item))
        if whole or is_smooth([total, item]):
            return binary(m, op.add, settled(total), item)
        return each(m, _add_exactly, total, item)

    if start or named or not _is_spread(items):
        return calls.call_pure(m, sum, [items, *start], named)
    return settled(_fold(m, items, add if sys.version_info >= (3, 12) else partial(binary, m, op.add), 0))


FOLDS: dict[Any, Callable[..., Any]] = {
    sum: _sum,
    any: partial(_logical, any, op.or_),
    all: partial(_logical, all, op.and_),
    max: partial(_extreme, max, op.gt),
    min: partial(_extreme, min, op.lt),
}
