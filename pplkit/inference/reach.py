"""The outside variables that a function can see: those it closes over, and the globals it names."""

from __future__ import annotations

import dis
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

Slot = tuple[dict[str, Any], str]  # a namespace and a name in it


@lru_cache(maxsize=1024)
def global_names(code: CodeType) -> tuple[str, ...]:
    """The globals that the code, or any function inside it, reads and does not itself assign."""
    steps = list(dis.get_instructions(code))
    read = [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]
    read += [name for inner in code.co_consts if isinstance(inner, CodeType) for name in global_names(inner)]
    assigned = {step.argval for step in steps if step.opname == "STORE_GLOBAL"}
    return tuple(name for name in dict.fromkeys(read) if name not in assigned)


def closed_over(function: FunctionType) -> list[Any]:
    values = []
    for cell in function.__closure__ or ():
        try:
            values.append(cell.cell_contents)
        except ValueError:  # not assigned yet
            values.append(None)
    return values


def is_pplkits(function: FunctionType) -> bool:
    """By where it was defined, since `functools.wraps` copies a function's module and attributes."""
    return function.__globals__.get("__name__", "").partition(".")[0] == "pplkit"


def functions_reached(start: Any) -> Iterator[FunctionType]:
    """The function and the helpers that it can call, leaving out those of other modules."""
    seen, pending, home = set(), [start], None
    while pending:
        function = pending.pop()
        if not isinstance(function, FunctionType) or function in seen:
            continue
        seen.add(function)
        if hasattr(function, "__wrapped__"):
            pending.append(function.__wrapped__)
        if is_pplkits(function):
            pending += closed_over(function)
        elif hasattr(function, "__wrapped__") and function.__globals__ is not getattr(pending[-1], "__globals__", None):
            continue  # a library's decorator
        elif home is None or function.__globals__ is home:
            home = function.__globals__
            yield function
            pending += closed_over(function) + [home.get(name) for name in global_names(function.__code__)]


def global_slots(function: Any) -> list[Slot]:
    return [(f.__globals__, name) for f in functions_reached(function) for name in global_names(f.__code__)]


def values_reached(function: Any) -> list[Any]:
    closures = [value for helper in functions_reached(function) for value in closed_over(helper)]
    return closures + [namespace.get(name) for namespace, name in global_slots(function)]
