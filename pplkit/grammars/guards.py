"""Limits on one run of a candidate program, so that none can hang a search or fill the memory.

A program that passes a limit raises, and so counts as a mismatch like any other that raises.
"""

from __future__ import annotations

import math
import operator
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..errors import PPLNameError, PPLRuntimeError

MAX_BITS = 1_024  # in an integer
MAX_ITEMS = 10_000  # in a string or a container, with those of the containers inside it
MAX_STEPS = 10_000  # turns of loops, and calls of lambdas and of `recurse`
MAX_CALL_DEPTH = 100

_CONTAINERS = (list, tuple, set, frozenset, dict)
_SIZED = (*_CONTAINERS, str, bytes, range)


class Marker:
    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name


FAILED = Marker("FAILED")  # in place of the value of an expression that raises
UNBOUND = Marker("UNBOUND")  # in place of the value of a variable that no rule has bound


class OverLimit(PPLRuntimeError):
    """A program took too long, or made too large a value."""


class Meter(threading.local):
    steps = depth = 0
    spent = 0  # the steps of all runs together, for the budget of a search


meter = Meter()


def run(function: Callable[..., Any], *arguments: Any) -> Any:
    meter.steps = meter.depth = 0
    return function(*arguments)


def attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    """The function's result, or FAILED."""
    meter.steps = meter.depth = 0
    try:
        return function(*arguments)
    except Exception:
        return FAILED


def _over(what: str) -> OverLimit:
    return OverLimit(f"The program was stopped: it {what}. Move heavy work into a primitive, or use smaller inputs.")


def step(count: int = 1) -> None:
    meter.steps += count
    meter.spent += count
    if meter.steps > MAX_STEPS:
        raise _over(f"took over {MAX_STEPS:,} steps")


def items_in(value: Any) -> int:
    """Counted only until there are too many, since shared parts can make the true number astronomical."""
    total, pending = 0, [value]
    while pending and total <= MAX_ITEMS:
        value = pending.pop()
        total += len(value)
        if isinstance(value, _CONTAINERS) and total <= MAX_ITEMS:
            parts = value.values() if isinstance(value, dict) else value
            pending += [part for part in parts if isinstance(part, _SIZED)]
    return total


def small(value: Any) -> Any:
    kind = type(value)
    if kind is int:
        if value.bit_length() > MAX_BITS:
            raise _over(f"made a number of over {MAX_BITS:,} bits")
    elif kind is not float and isinstance(value, _SIZED):
        items = items_in(value)
        if items > MAX_ITEMS:
            raise _over(f"made a value of over {MAX_ITEMS:,} items")
        if items > 20:
            step(items // 20)
    return value


def times(a: Any, b: Any) -> Any:
    if type(a) is not type(b):
        sequence, copies = (a, b) if type(b) is int else (b, a)
        if type(copies) is int and isinstance(sequence, _SIZED) and len(sequence) * copies > MAX_ITEMS:
            raise _over(f"made a value of over {MAX_ITEMS:,} items")
    return small(a * b)


def power(base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None and isinstance(exp, int) and hasattr(base, "denominator") and (exp > 0 or base.denominator > 1):
        _require_bits((max(abs(base.numerator), base.denominator).bit_length() - 1) * abs(exp))
    return small(pow(base, exp, mod))


def shift(a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int) and a:
        _require_bits(b)
    return small(a << b)


def _require_bits(bits: int) -> None:
    if bits > MAX_BITS:
        raise _over(f"made a number of over {MAX_BITS:,} bits")


def _capped(function: Callable[..., Any], bits: Callable[..., Any]) -> Callable[..., Any]:
    """For library functions that could not even be interrupted."""

    def capped(*arguments: Any, **keywords: Any) -> Any:
        _require_bits(bits(*arguments, **keywords))
        return function(*arguments, **keywords)

    return capped


SAFER: dict[Any, Callable[..., Any]] = {
    pow: power,
    operator.pow: power,
    operator.mul: times,
    operator.lshift: shift,
    round: _capped(round, lambda number, ndigits=0: -(ndigits or 0)),
    math.factorial: _capped(math.factorial, lambda n: n),
    math.comb: _capped(math.comb, lambda n, k: min(k, n - k)),
    math.perm: _capped(math.perm, lambda n, k=None: n if k is None else k * (k <= n)),
}


def each(items: Iterable[Any]) -> Iterator[Any]:
    return map(_counted, items)


def _counted(item: Any) -> Any:
    step()
    return item


def enter() -> None:
    step()
    meter.depth += 1
    if meter.depth > MAX_CALL_DEPTH:
        raise _over(f"recursed over {MAX_CALL_DEPTH} deep")


def leave(_: None, value: Any) -> Any:
    """Written as leave(enter(), body), since a lambda can hold no statements."""
    meter.depth -= 1
    return value


def bound(value: Any, name: str) -> Any:
    if value is UNBOUND:
        raise PPLNameError(f"The program uses {name} outside any rule that binds it.")
    return value


def fail() -> None:
    raise ArithmeticError
