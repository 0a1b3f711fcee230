"""Calls that are shared between worlds: nested inference, and `mem`."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from ..account import Account
from ..posterior import Posterior
from ..values import freeze, holds_nan, snapshot
from .boxes import MISSING, PARTIAL, VIEW, Box, Closure, columns_in, inside, parts_of, realise
from .functions import Aside
from .machine import Machine
from .python import each, truth
from .tables import Tables, normalised
from .worlds import Column, Decline, Extinct, Symbolic, Worlds, group, identity, log_sums

_UNDER_WAY: Any = object()


def infer_inside(m: Machine, model: Callable[[], Any], depends_on: list[Any]) -> Any:
    """Enumerate an inner model once, for all the distinct values of what it depends on together."""
    columns = columns_in(depends_on)
    aside = Aside(m, columns)
    key = None if len(aside.rows) > 5000 else _signature(depends_on, m.worlds, aside.rows, {})
    tables, _ = m.engine.answers.get(key, (None, None))
    if tables is _UNDER_WAY:
        raise Decline("a query needs its own answer")
    if tables is None:
        if key is not None:
            m.engine.answers[key] = _UNDER_WAY, None
        try:
            tables = _solve(m, model, aside)
        finally:
            m.engine.answers.pop(key, None)
        if key is not None and ((m.exact and not m.summing) or not any(column.smooth for column in columns)):
            m.engine.answers[key] = tables, _shared_parts(depends_on)
    m.plain_cost += m.worlds.size
    return tables[0] if len(tables) == 1 else Column(m.worlds, aside.codes, tables)


def _solve(m: Machine, model: Callable[[], Any], aside: Aside) -> Tables:
    with aside:
        m.exact, m.summing, m.heed, m.nesting, m.forks = True, False, True, m.nesting + 1, 0
        outer, m.nested_since = (m.heavy, m.draws, m.nested_since), aside.since
        try:
            result = model()
        except Extinct:
            raise Decline("the evidence of a nested model is impossible") from None
        m.heavy, m.draws, m.nested_since = outer
        codes, rows = group(columns_in([result]), m.worlds)
        values = [snapshot(value) for value in realise(result, m.worlds, rows)]
    places: dict[Hashable, int] = {}
    merged = np.array([places.setdefault(freeze(value), len(places)) for value in values])
    if holds_nan(values) or (len(places) < len(values) and len(places) < len(set(map(repr, values)))):
        raise Decline("a nested model returns NaN, or values that are equal and yet differ")
    cases, options = len(aside.rows), len(places)
    m.worlds.meter.reserve(32 * cases * options)
    cells = aside.end.rows_in(aside.base) * options + merged[codes]
    scores, evidence = normalised(log_sums(aside.weights, cells, cases * options).reshape(cases, options))

    def posterior(values: list[Any], scores: list[float], row: int) -> Posterior:
        return Posterior(values, scores, Account("enumerate", "array", log_evidence=float(evidence[row])))

    return Tables(list(dict(zip(merged.tolist(), values, strict=True)).values()), scores, posterior)


def _signature(values: Any, worlds: Worlds, rows: np.ndarray, seen: dict[int, int]) -> Hashable:
    """Equal only if the values are the same in each of these rows."""
    parts: list[Hashable] = []
    for value in values:
        if not isinstance(value, Symbolic):
            parts.append(identity(value))
        elif id(value) in seen:
            parts.append(seen[id(value)])
        else:
            seen[id(value)] = len(seen)
            if isinstance(value, Column):
                data = value.read(worlds)[rows]
                table = tuple(map(identity, value.table)) if type(value.table) is list else id(value.table)
                parts.append((data.dtype, data.shape, data.tobytes(), table, value.numpy))
            else:
                parts.append((_head(value), _signature(parts_of(value), worlds, rows, seen)))
    return tuple(parts)


def _head(value: Any) -> Hashable:
    if type(value) is Closure:  # the same code may see other outside variables, if a factory made it
        return value.code, value.frame.function
    if value.kind is VIEW:
        raise Decline("a nested model is given an iterator")
    return value.kind, *(map(identity, value.items) if type(value.items) is dict else [type(value.items)])


def _shared_parts(values: list[Any]) -> list[Any]:
    """Whatever a signature knows by its id, which must not be reused while the signature is kept."""
    boxes = [value for value in inside(values) if type(value) is not Column]
    parts = [*values, *(part for box in boxes for part in parts_of(box))]
    parts += [key for box in boxes if type(box) is Box and type(box.items) is dict for key in box.items]
    return [part.table if type(part) is Column else part for part in parts if type(part) not in (Box, Closure)]


def remember(m: Machine, memory: Box, args: list[Any], work_out: Callable[[list[Any]], Any]) -> Any:
    """Call a `mem`. Worlds that ask with different arguments go separate ways."""
    if any(isinstance(arg, Symbolic) for arg in args):
        for arg in args:
            if type(arg) is not Column and any(type(part) is Box and part.kind is not tuple for part in inside([arg])):
                raise Decline("a mem is given a list or dict that the model made")
        cases = each(m, lambda *values: values, *args)
        if type(cases) is Column:
            return m.cases(cases, lambda values: remember(m, memory, list(values), work_out))
        args = list(cases)
    key, table = freeze(tuple(args)), memory.items[1]

    def first_time() -> Any:
        m.writable(table)  # a nested model must be declined before any evidence in the call can drop its worlds
        path = m.path
        m.step_into(key, memory.note)  # its choices are the same ones, whoever asks first
        value = m.writable(table)[key] = work_out(args)
        m.path = path
        return value

    known = table.items.get(key, MISSING)
    if known is MISSING:
        return first_time()
    if type(known) is Box and known.kind is PARTIAL:
        return m.branch(truth(m, known.items[0]), lambda: known.items[1], first_time)
    return known
