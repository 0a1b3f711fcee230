"""Calling a function that the engine has compiled, and its variables."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..distributions.formulas import log_sum
from .boxes import MISSING, PARTIAL, RESULT, SLOTS, VIEW, Box, Closure, Frame, inside, is_box, rebuilt, tuple_of
from .machine import FEW, Machine, Thunk
from .python import certain
from .worlds import Column, Decline, Extinct, Worlds, clock, group

_CROWD = 24  # worlds past which a call is worked out once for each case

Step = Callable[[Machine, Frame], Any]  # a compiled expression or statement


@dataclass(eq=False)
class Code:
    positional: list[str]
    keywords: set[str]  # the parameters that may be given by name
    rest: str | None  # *args
    count: int  # of all named parameters
    names: set[str]  # of its own variables
    free: list[str]  # the other names that it mentions
    body: Step


def load(m: Machine, frame: Frame, name: str) -> Any:
    while name not in frame.names:
        if frame.parent is None:
            function = frame.note
            if name in function.__code__.co_freevars:
                return function.__closure__[function.__code__.co_freevars.index(name)].cell_contents
            return function.__globals__[name] if name in function.__globals__ else function.__builtins__[name]
        frame = frame.parent
    value = frame.items.get(name, MISSING)
    return certain(m, value) if value is MISSING or (type(value) is Box and value.kind is PARTIAL) else value


def store(m: Machine, frame: Frame, name: str, value: Any) -> Any:
    if name not in frame.names and name not in (frame := frame.home(name)).names:
        raise Decline(f"the model changes {name}, which is outside it")
    m.writable(frame)[name] = value
    return value


def invoke(m: Machine, function: Closure, args: list[Any], keywords: dict[str, Any]) -> Any:
    m.thin_out()
    if is_crowded(m, function.code):
        work = partial(run, m, function, args, keywords)
        return once_per_case(m, function.code, [function, *args, *keywords.values()], work)
    return run(m, function, args, keywords)


def run(m: Machine, function: Closure, args: list[Any], keywords: dict[str, Any]) -> Any:
    m.turn()
    code = function.code
    variables = dict(zip(code.positional, args, strict=False))
    if keywords or not len(args) == code.count == len(code.positional):
        misfit = len(args) > len(code.positional) and not code.rest
        misfit |= not keywords.keys() <= code.keywords - variables.keys()
        if len(variables := function.defaults | variables | keywords) != code.count or misfit:
            raise TypeError("the arguments do not fit the function")
    if code.rest:
        variables[code.rest] = tuple_of(args[len(code.positional) :])
    if m.exact:  # merging must know which older boxes the call changes
        m.journals.append((next(clock), {}))
    frame = Frame(variables, code.names, function.frame, function.frame.note)
    frame.base, frame.journal, frame.merge_at = m.worlds, len(m.journals) - 1, max(FEW, 1.5 * m.worlds.size)
    code.body(m, frame)
    if m.exact:
        if m.worlds.size > max(frame.base.size, FEW):
            m.merge(frame, (RESULT,))
        if changes := m.undo():
            m.redo(changes)
    return frame.items[RESULT]


class Aside(NamedTuple):
    result: Any
    worlds: Worlds  # that it ended in
    cases: np.ndarray  # from which each of those descends
    weights: np.ndarray
    changed: bool  # whether it changed an older box, which has been put back


def aside(m: Machine, rows: np.ndarray, work: Thunk, **settings: Any) -> Aside:
    """Set the current worlds aside, to work on some of them, one for each case, with other settings."""
    may_be_cut = m.exact and not m.nested_since and "nested_since" not in settings
    base, reach = Worlds(m.worlds, rows), m.log_reach + (log_sum(m.weights()) if may_be_cut else 0.0)
    settings |= {"worlds": base, "unalike": base, "weight": 0.0, "log_reach": reach, "fresh_evidence": m.fresh_evidence}
    usual = {name: getattr(m, name) for name in settings}
    m.journals.append((next(clock), {}))
    try:
        for name, value in settings.items():
            setattr(m, name, value)
        return Aside(work(), m.worlds, m.worlds.rows_in(base), m.weights(), bool(m.undo()))
    finally:
        for name, value in usual.items():
            setattr(m, name, value)


def is_crowded(m: Machine, code: Hashable) -> bool:
    many = m.exact and m.worlds.size > _CROWD and (m.worlds is not m.unalike or not m.nested_since)
    return many and not m.summing and not m.mems and code not in m.engine.inline


def once_per_case(m: Machine, code: Hashable, depends_on: list[Any], work: Thunk) -> Any:
    """Work a call out once for each distinct set of arguments, so that recursion gains as loops do."""
    reached, since, turns = inside(depends_on), next(clock), m.turns
    codes, rows = group([value for value in reached if type(value) is Column], m.worlds)
    if 2 * len(rows) > m.worlds.size or any(is_box(value, SLOTS, VIEW) for value in reached):
        return work()
    done = aside(m, rows, work)
    hidden = [part for part in inside([done.result]) if type(part) is Closure or is_box(part, VIEW)]
    overreaches = done.changed or any(part.born > since for part in hidden)  # `rebuilt` cannot move those
    if overreaches or m.turns <= turns + 1:  # with no loop or call of its own, there is too little to save
        m.engine.inline.add(code)
    if overreaches:
        return work()

    # Pair each world with every outcome of its case.
    counts = np.bincount(done.cases, minlength=len(rows))
    repeats = counts[codes]
    if not (size := int(repeats.sum())):
        raise Extinct
    m.make_room(size)
    starts = (counts.cumsum() - counts)[codes] - (repeats.cumsum() - repeats)
    outcomes = np.argsort(done.cases, kind="stable")[starts.repeat(repeats) + np.arange(size)]
    m.multiply(np.arange(m.worlds.size).repeat(repeats), done.weights[outcomes])
    return rebuilt(done.result, since, done.worlds, outcomes, m.worlds, {})
