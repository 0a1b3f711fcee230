"""Structures that are the same in every world, though what they hold may differ: lists, records, functions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ..distributions import Distribution
from .worlds import Column, Decline, Symbolic, Worlds, clock


class Box(Symbolic):
    """A structure made by the model. `kind` is the real class that it stands for, or a name for one of the engine's.

    Once a box has been copied into a value that should be the same object, it is `frozen`: a change to it
    would not reach the copy, so the engine declines to make one.
    """

    __slots__ = ("born", "frozen", "items", "kind", "note")

    def __init__(self, kind: Any, items: Any, note: Any = None) -> None:
        self.kind, self.items, self.note = kind, items, note
        self.born, self.frozen = next(clock), False


class Frame(Box):
    """The variables of one call. Names that are not the model's own are looked up through `function`."""

    __slots__ = ("base", "function", "journal", "merge_at", "parent")
    base: Worlds
    function: Any
    journal: int
    merge_at: float
    parent: Frame | None


class Closure(Symbolic):
    """A function defined inside the model."""

    __slots__ = ("born", "code", "defaults", "frame")

    def __init__(self, code: Any, frame: Frame, defaults: dict[str, Any]) -> None:
        self.code, self.frame, self.defaults, self.born = code, frame, defaults, next(clock)

    def captured(self) -> Iterator[Any]:
        yield from self.defaults.values()
        for hops, name in self.code.free:
            frame: Any = self.frame
            for _ in range(hops):
                frame = frame.parent
            yield frame.items.get(name)


class Unusable(Symbolic):
    """Stands where worlds could not be joined. The model may never look at it; if it does, the engine declines."""

    __slots__ = ("reason",)

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def _decline(self, *_: Any) -> Any:
        raise Decline(self.reason)

    __getattr__ = __getitem__ = __iter__ = __len__ = __contains__ = __bool__ = _decline


class Ragged(Unusable):
    """The items of a list or dict whose size or keys differ between worlds: a column of real ones, never changed.

    Code that does not know of this declines when it looks inside.
    """

    __slots__ = ("column",)

    def __init__(self, column: Any) -> None:
        super().__init__("a list or dict has a different size in different worlds")
        self.column = column

    def copy(self) -> Ragged:
        return self


def readable(value: Any) -> Any:
    return value.items.column if type(value) is Box and type(value.items) is Ragged else value


# The engine's own kinds of box.
PARTIAL = "partial"  # [known, value]: a variable or memory that is set in some worlds only
SWITCH = "switch"  # [which, *functions]: a function that differs between worlds
METHOD = "method"  # [object, name]
MEM = "mem"  # [function, table]
TABLE = "table"  # what a mem remembers
QUERY = "query"  # [function, request]
VIEW = "view"  # [*sources], with how to read them in `note`: zip, enumerate, map, a dict's items

MISSING: Any = object()


def parts_of(value: Any) -> Iterable[Any]:
    if isinstance(value, Closure):
        return value.captured()
    if isinstance(value, Unusable):
        return ()
    if type(value.items) is Ragged:
        return [value.items.column]
    return value.items.values() if type(value.items) is dict else () if type(value.items) is Unusable else value.items


def inside(values: Iterable[Any]) -> list[Any]:
    """Every column, box and function within reach of the values, once each."""
    found: dict[int, Any] = {}
    pending = [value for value in values if isinstance(value, Symbolic)]
    while pending:
        value = pending.pop()
        if id(value) not in found:
            found[id(value)] = value
            if type(value) is not Column:
                pending += [part for part in parts_of(value) if isinstance(part, Symbolic)]
    return list(found.values())


def columns_in(values: Iterable[Any]) -> list[Column]:
    return [value for value in inside(values) if type(value) is Column]


def frozen(value: Any) -> Any:
    for part in inside([value]):
        if type(part) is Box:
            part.frozen = True
    return value


def realise(value: Any, worlds: Worlds, rows: np.ndarray) -> list[Any]:
    """The real Python object that the value is in each of some rows."""
    if not isinstance(value, Symbolic):
        return [value] * len(rows)
    if type(value) is Column:
        return value.objects(worlds, rows)
    if type(value) is not Box or isinstance(value.kind, str):
        raise Decline(getattr(value, "reason", "a function or an iterator of the model's is used as data"))
    if type(value.items) is Ragged:
        return worlds.meter.listed(map(value.kind.copy, realise(value.items.column, worlds, rows)), len(rows))
    names = list(value.items)
    parts = [realise(part, worlds, rows) for part in parts_of(value)]
    worlds.meter.work += 10 * len(rows) * len(parts)
    worlds.meter.reserve(len(rows) * (60 + 40 * len(parts)))
    return list(map(_builder(value, names), zip(*parts, strict=True) if parts else [()] * len(rows)))


def _builder(box: Box, names: list[Any]) -> Callable[[tuple[Any, ...]], Any]:
    kind = box.kind
    if kind is list or kind is tuple:
        return kind
    if kind is dict:
        return lambda parts: dict(zip(names, parts, strict=True))
    if issubclass(kind, Distribution):
        return lambda parts: kind(**dict(zip(names, parts, strict=True)))
    if issubclass(kind, tuple):
        return kind._make
    if not getattr(getattr(kind, "__dataclass_params__", None), "eq", False):  # a copy would not be equal to it
        raise Decline(f"an object of the class {kind.__name__} is used as data")

    def record(parts: tuple[Any, ...]) -> Any:
        made = object.__new__(kind)
        for name, part in zip(names, parts, strict=True):
            object.__setattr__(made, name, part)
        return made

    return record


def rebuilt(value: Any, since: int, move: Callable[[Column], Column], seen: dict[int, Any]) -> Any:
    """The value, with each column that was made after `since` moved to other worlds."""
    if type(value) is Column:
        return move(value) if value.worlds.born > since else value
    if type(value) is not Box or value.born < since or type(value.items) is Unusable:
        return value
    if id(value) not in seen:
        parts = [rebuilt(part, since, move, seen) for part in parts_of(value)]
        items = dict(zip(value.items, parts, strict=True)) if type(value.items) is dict else parts
        twin = Box(value.kind, Ragged(parts[0]) if type(value.items) is Ragged else items, value.note)
        seen[id(value)] = twin
        twin.frozen = value.frozen
    return seen[id(value)]


def holds_out_of_sight(value: Any, since: int) -> bool:
    """Whether it is a new function or iterator, whose own references `rebuilt` cannot move."""
    return value.born > since if type(value) is Closure or (type(value) is Box and value.kind is VIEW) else False


def tuple_of(items: list[Any]) -> Any:
    return Box(tuple, items) if any(isinstance(item, Symbolic) for item in items) else tuple(items)
