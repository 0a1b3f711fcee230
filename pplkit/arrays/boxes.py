"""Structures that the model makes, whose parts may differ between worlds: lists, records, frames, functions."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..distributions import Distribution
from .worlds import FIRST_ROW, Column, Decline, Symbolic, Worlds, clock

# A box's kind is the class that it stands for, or one of these, or a function(m, *items, args, keywords) to call.
PARTIAL = "partial"  # [known, value]: a slot that is set in some worlds only
SLOTS = "slots"  # a dict that may have such slots, as a frame and a mem do
SWITCH = "switch"  # [which, *functions]: a function that differs between worlds
VIEW = "view"  # [*sources], with how to open it in `note`: zip, enumerate, map, a dict's items
GENERATOR = "generator"  # [function, source]; its `note` is true if it stands in for a list

RESULT = "<result>"  # the slot where a frame keeps what it will return
MISSING: Any = object()


class Box(Symbolic):
    """Its `items` are a list or dict; or, if their number differs between worlds, a column of real ones.

    Once a box has been copied into a value that should be the same object, it is `frozen`: a change to it
    would not reach the copy, so the engine declines to make one.
    """

    __slots__ = ("frozen", "items", "kind", "note")

    def __init__(self, kind: Any, items: Any, note: Any = None) -> None:
        self.kind, self.items, self.note, self.born, self.frozen = kind, items, note, next(clock), False


class Frame(Box):
    """The variables of one call. The outermost has none, and its `note` is the real function that it stands for."""

    __slots__ = ("base", "journal", "merge_at", "names", "parent")
    base: Worlds
    journal: int
    merge_at: float

    def __init__(self, variables: dict[str, Any], names: Any, parent: Any, function: Any) -> None:
        Box.__init__(self, SLOTS, variables, function)
        self.names, self.parent = names, parent

    def home(self, name: str) -> Frame:
        frame = self
        while name not in frame.names and frame.parent is not None:
            frame = frame.parent
        return frame

    def values(self, names: Iterable[str]) -> list[Any]:
        return [self.home(name).items.get(name) for name in names]


class Closure(Symbolic):
    """A function that the engine has compiled."""

    __slots__ = ("code", "defaults", "frame")

    def __init__(self, code: Any, frame: Frame, defaults: dict[str, Any]) -> None:
        self.code, self.frame, self.defaults, self.born = code, frame, defaults, next(clock)


def is_box(value: Any, *kinds: Any) -> bool:
    return type(value) is Box and value.kind in kinds


def is_data(value: Any) -> bool:
    return type(value) is Box and isinstance(value.kind, type)


def is_sequence(value: Any) -> bool:
    """Whether it is a list or tuple of the model's, with one length in all worlds."""
    return type(value) is Box and type(value.items) is list and type(value.kind) is type


def is_mapping(value: Any) -> bool:
    return type(value) is Box and value.kind is dict and type(value.items) is dict


def any_symbolic(values: Iterable[Any]) -> bool:
    return any([isinstance(value, Symbolic) for value in values])


def tuple_of(items: Any) -> Any:
    return Box(tuple, list(items)) if any_symbolic(items) else tuple(items)


def owned(value: Any) -> Any:
    """A real list or dict that has just been made, as one that the model may change."""
    if type(value) is Column and type(value.table) is list and set(map(type, value.table)) in ({list}, {dict}):
        return Box(type(value.table[0]), value)
    return Box(type(value), value.copy()) if type(value) in (list, dict) else value


def parts_of(value: Any) -> Any:
    if type(value) is Closure:
        return [*value.defaults.values(), *value.frame.values(value.code.free)]
    items = value.items
    return items if type(items) is list else items.values() if type(items) is dict else [items]


def inside(values: Iterable[Any]) -> list[Any]:
    """Every column, box and function within reach of the values, once each."""
    found: dict[Any, None] = {}
    pending = list(values)
    while pending:
        if isinstance(value := pending.pop(), Symbolic) and value not in found:
            found[value] = None
            if type(value) is not Column:
                pending += parts_of(value)
    return list(found)


def columns_in(values: Iterable[Any]) -> list[Column]:
    return [value for value in inside(values) if type(value) is Column]


def frozen(value: Any) -> Any:
    for part in inside([value]):
        if is_data(part):
            part.frozen = True
    return value


def realise(value: Any, worlds: Worlds, rows: np.ndarray, made: dict[Box, list[Any]]) -> list[Any]:
    """The real Python object that the value is in each of some rows. `made` gathers those that stand for boxes."""
    if not isinstance(value, Symbolic):
        return [value] * len(rows)
    if type(value) is Column:
        return value.objects(worlds, rows)
    if type(value) is not Box or not is_data(value):
        raise Decline("a function or an iterator of the model's is used as data")
    if value not in made:
        parts = [realise(part, worlds, rows, made) for part in parts_of(value)]
        worlds.meter.work += 10 * len(rows) * len(parts)
        worlds.meter.reserve(len(rows) * (60 + 40 * len(parts)))
        contents = zip(*parts, strict=True) if parts else [()] * len(rows)
        made[value] = parts[0] if type(value.items) is Column else list(map(_builder(value), contents))
    return made[value]


def example(value: Any, worlds: Worlds) -> Any:
    return realise(value, worlds, FIRST_ROW, {})[0]


def _builder(box: Box) -> Callable[[Any], Any]:
    kind, names = box.kind, box.items
    if type(names) is list:
        return getattr(kind, "_make", kind)
    if kind is dict or issubclass(kind, Distribution):
        make = dict if kind is dict else lambda pairs: kind(**dict(pairs))
        return lambda parts: make(zip(names, parts, strict=True))
    if not getattr(getattr(kind, "__dataclass_params__", None), "eq", False):  # a copy would not be equal to it
        raise Decline(f"an object of the class {kind.__name__} is used as data")

    def record(parts: Any) -> Any:
        made = object.__new__(kind)
        for name, part in zip(names, parts, strict=True):
            object.__setattr__(made, name, part)
        return made

    return record


def rebuilt(value: Any, since: int, source: Worlds, rows: Any, worlds: Worlds, seen: dict[Box, Box]) -> Any:
    """The value, with what was made after `since` moved from some rows of `source` to other worlds."""
    if type(value) not in (Box, Column) or value.born < since:
        return value
    if type(value) is Column:
        return value.like(worlds, value.read(source)[rows])
    if value not in seen:
        parts = [rebuilt(part, since, source, rows, worlds, seen) for part in parts_of(value)]
        items = dict(zip(value.items, parts, strict=True)) if type(value.items) is dict else parts
        seen[value] = Box(value.kind, parts[0] if type(value.items) is Column else items, value.note)
        seen[value].frozen = value.frozen
    return seen[value]
