"""Calls that are shared between worlds: nested inference, and `mem`."""

from collections.abc import Hashable
from types import FunctionType
from typing import Any

import numpy as np

from ..distributions import Categorical
from ..distributions.formulas import normalised
from ..values import freeze, holds_nan, snapshot
from . import calls
from .boxes import MISSING, SLOTS, VIEW, Box, Closure, columns_in, inside, is_box, parts_of, realise, tuple_of
from .families import Tables
from .functions import aside
from .machine import Machine, Thunk
from .python import each, recall
from .worlds import Column, Decline, Extinct, Symbolic, clock, distinct, group, identity, is_smooth, log_sums


def infer_inside(m: Machine, model: Any, request: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
    """Enumerate an inner model once, for all the distinct values of what it depends on together."""
    if request.method not in ("auto", "enumerate") or request.max_runs or request.engine == "plain":
        raise Decline("a nested inference samples, or has options")
    models = model.items if type(model) is Box else (model.table or ()) if type(model) is Column else []
    if any(is_box(one, infer_inside) or hasattr(one, "request") for one in [model, *models]):
        raise Decline("a query is used as a model")
    reached = inside(given := [model, len(args), *args, *keywords, *keywords.values()])
    if any(is_box(value, VIEW) for value in reached):
        raise Decline("a nested model is given an iterator")
    columns, enumerating = [value for value in reached if type(value) is Column], m.exact and not m.summing
    codes, rows = (group if enumerating else distinct)(columns, m.worlds)
    recurs = len(rows) <= 5000 and (enumerating or not is_smooth(columns))
    answers, key = (m.engine.answers, _signature(m, given, reached, rows)) if recurs else ({}, None)
    if key not in answers:
        if key in m.solving:
            raise Decline("a query needs its own answer")
        answers[key] = _solve(m, rows, lambda: calls.call(m, model, args, keywords), {*m.solving, key} - {None})
    m.plain_cost += m.worlds.size
    return answers[key][0] if len(answers[key]) == 1 else Column(m.worlds, codes, answers[key])


def _solve(m: Machine, rows: np.ndarray, model: Thunk, solving: set[Hashable]) -> Tables:
    own = {"exact": True, "summing": False, "heed": True, "forks": 0, "heavy": False, "draws": m.draws}
    try:
        done = aside(m, rows, model, nested_since=next(clock), solving=solving, **own)
    except Extinct:
        raise Decline("the evidence of a nested model is impossible") from None
    codes, examples = group(columns_in([done.result]), done.worlds)
    values = [snapshot(value) for value in realise(done.result, done.worlds, examples, {})]
    places: dict[Hashable, int] = {}
    merged = np.array([places.setdefault(freeze(value), len(places)) for value in values])
    if holds_nan(values) or (len(places) < len(values) and len(places) < len(set(map(repr, values)))):
        raise Decline("a nested model returns NaN, or values that are equal and yet differ")
    m.meter.reserve(32 * len(rows) * len(places))
    totals = log_sums(done.weights, merged[codes] * len(rows) + done.cases, len(places) * len(rows))
    scores, evidence = normalised(totals.reshape(len(places), -1))
    if not np.isfinite(evidence).all():
        raise Decline("the evidence of a nested model is impossible")
    return Tables(Categorical.ready(list(dict(zip(merged.tolist(), values, strict=True)).values()), scores), evidence)


def _signature(m: Machine, given: list[Any], reached: list[Any], rows: np.ndarray) -> Hashable:
    """Equal only if the values are the same in each of these rows."""
    numbers = {value: number for number, value in enumerate(reached)}

    def named(parts: Any) -> Hashable:
        return tuple([numbers[part] if isinstance(part, Symbolic) else identity(part) for part in parts])

    def described(value: Any) -> Hashable:
        if type(value) is Column:
            data, table = value.read(m.worlds)[rows], value.table
            return data.dtype, data.shape, data.tobytes(), value.numpy, named(table if type(table) is list else [table])
        if type(value) is Closure:  # the same code may see other outside variables, if a factory made it
            return value.code, value.frame.note, named(parts_of(value))
        keys = value.items if type(value.items) is dict else [type(value.items)]
        return value.kind, named(keys), named(parts_of(value))

    return named(given), *map(described, reached)


def new_mem(function: Any, path: Hashable) -> Box:
    return Box(_remember, [function, Box(SLOTS, {}), path])


def _remember(m: Machine, function: Any, table: Box, path: Hashable, args: list[Any], keywords: dict[str, Any]) -> Any:
    """Call a `mem`. Worlds that ask with different arguments go separate ways."""
    if type(function) is Closure:
        implicit = bool(function.defaults) and function.code.count != len(args)
    else:
        all_given = type(function) is FunctionType and function.__code__.co_argcount == len(args)
        implicit = bool(getattr(function, "__defaults__", None)) and not all_given
    if keywords or implicit:
        raise Decline("a mem has keywords or defaults, so calls that look different can be the same")
    if any(type(part) is Box and part.kind is not tuple for part in inside(args)):
        raise Decline("a mem is given a list or dict that the model made")

    def recalled(values: tuple[Any, ...]) -> Any:
        key = freeze(values)

        def first_time() -> Any:
            m.writable(table)  # a nested model must be declined before any evidence in the call can drop its worlds
            value = m.writable(table)[key] = m.at((path, key), lambda: calls.call(m, function, list(values), {}))
            return value

        return recall(m, table.items.get(key, MISSING), lambda value: value, first_time)

    return recalled(values) if type(values := tuple_of(args)) is tuple else m.cases(each(m, tuple, values), recalled)
