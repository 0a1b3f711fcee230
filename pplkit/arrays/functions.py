"""Calling a function that the engine has compiled."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..distributions.formulas import log_sum
from .boxes import MEM, Box, Closure, Frame, holds_out_of_sight, inside, rebuilt
from .joining import RESULT
from .machine import ENDLESS, FEW, Journal, Machine
from .worlds import Column, Extinct, Worlds, clock, group

Step = Callable[[Machine, Frame], Any]  # a compiled expression or statement


@dataclass(eq=False)
class Code:
    positional: list[str]
    keywords: set[str]  # the parameters that may be given by name
    rest: str | None  # *args
    count: int  # of all named parameters
    free: set[tuple[int, str]]  # the enclosing functions' variables that it uses, by how many frames out they are
    body: Step


def _bind(function: Closure, args: list[Any], keywords: dict[str, Any]) -> dict[str, Any]:
    code = function.code
    variables = dict(zip(code.positional, args, strict=False))
    if keywords or len(args) != code.count or code.count != len(code.positional):
        surplus = len(args) > len(code.positional) and not code.rest
        if surplus or not keywords.keys() <= code.keywords - variables.keys():
            raise TypeError("the arguments do not fit the function")
        variables = {**function.defaults, **variables, **keywords}
        if len(variables) != code.count:
            raise TypeError("an argument is missing")
    if code.rest:
        variables[code.rest] = Box(tuple, args[len(code.positional) :])
    return variables


def invoke(m: Machine, function: Closure, args: list[Any], keywords: dict[str, Any]) -> Any:
    if m.exact:
        if m.forks > ENDLESS:
            m.thin_out()
        if m.worlds.size > FEW // 2 and function.code not in m.engine.inline and not m.summing:
            return _once_per_case(m, function, args, keywords)
    return run(m, function, args, keywords)


def run(m: Machine, function: Closure, args: list[Any], keywords: dict[str, Any]) -> Any:
    m.turn()
    if m.exact:  # merging must know which older boxes the call changes
        m.journals.append(Journal())
    frame = Frame(dict, _bind(function, args, keywords))
    frame.parent, frame.function, frame.base = function.frame, function.frame.function, m.worlds
    frame.journal, frame.merge_at = len(m.journals) - 1, max(FEW, 1.5 * m.worlds.size)
    function.code.body(m, frame)
    if m.exact:
        if m.worlds.size > frame.base.size and m.worlds.size > FEW // 4:
            m.merge(frame, (RESULT,))
        m.commit()
    return frame.items[RESULT]


class Aside:
    """Sets the current worlds aside, to work on one world for each distinct case of some values."""

    def __init__(self, m: Machine, columns: list[Column]) -> None:
        self.m, self.worlds = m, m.worlds
        if (m.summing or not m.exact) and any(column.smooth for column in columns):
            self.codes = self.rows = np.arange(m.worlds.size)
        else:
            self.codes, self.rows = group(columns, m.worlds)

    def __enter__(self) -> Aside:
        m = self.m
        self._saved = m.weight, m.exact, m.summing, m.heed, m.nesting, m.forks, m.log_reach, m.fresh_evidence
        self._depth = len(m.journals)
        m.log_reach += log_sum(m.weights()) if m.exact else 0.0
        self.since = next(clock)
        self.base = m.worlds = Worlds(m.worlds, self.rows)
        m.weight = 0.0
        m.journals.append(Journal())
        return self

    def __exit__(self, *error: object) -> None:
        m = self.m
        self.end, self.weights = m.worlds, m.weights() if error[0] is None else np.empty(0)
        m.weight, m.exact, m.summing, m.heed, m.nesting, m.forks, m.log_reach, m.fresh_evidence = self._saved
        m.worlds, self.changed = self.worlds, False
        while len(m.journals) > self._depth:
            self.changed = bool(m.undo())


def _once_per_case(m: Machine, function: Closure, args: list[Any], keywords: dict[str, Any]) -> Any:
    """Work a call out once for each distinct set of arguments, so that recursion gains as loops do."""
    reached = inside([function, *args, *keywords.values()])
    if any(type(value) is Box and value.kind is MEM for value in reached) or m.mems:
        return run(m, function, args, keywords)
    aside = Aside(m, [value for value in reached if type(value) is Column])
    if 2 * len(aside.rows) > m.worlds.size:
        return run(m, function, args, keywords)
    turns = m.turns
    with aside:
        result = run(m, function, args, keywords)
    if m.turns == turns + 1:  # it has no loop or call of its own, so there is too little to save
        m.engine.inline.add(function.code)
    if aside.changed or any(holds_out_of_sight(part, aside.since) for part in inside([result])):
        m.engine.inline.add(function.code)  # its effects reach beyond its result
        return run(m, function, args, keywords)

    # Pair each world with every outcome of its case.
    cases = aside.end.rows_in(aside.base)
    counts = np.bincount(cases, minlength=len(aside.rows))
    repeats = counts[aside.codes]
    if not (size := int(repeats.sum())):
        raise Extinct
    m.make_room(size)
    starts = (counts.cumsum() - counts)[aside.codes] - (repeats.cumsum() - repeats)
    outcomes = np.argsort(cases, kind="stable")[starts.repeat(repeats) + np.arange(size)]
    m.worlds = Worlds(m.worlds, np.arange(m.worlds.size).repeat(repeats))
    m.worlds.single = False
    m.add_weight(aside.weights[outcomes])
    return rebuilt(result, aside.since, lambda column: column.like(m.worlds, column.read(aside.end)[outcomes]), {})
