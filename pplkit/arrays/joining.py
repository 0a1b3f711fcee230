"""Putting the sides of a branch back together, so that cost follows the program's length and not its paths."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import Any, NamedTuple

import numpy as np

from .boxes import (
    MISSING,
    PARTIAL,
    SWITCH,
    TABLE,
    Box,
    Closure,
    Frame,
    Ragged,
    Unusable,
    columns_in,
    holds_out_of_sight,
    inside,
    parts_of,
    readable,
    realise,
    rebuilt,
)
from .worlds import EXACT_INTS, NATIVE, NUMPY, Column, Decline, Symbolic, TooBig, Worlds, group, identity, pack

RESULT = "<result>"  # where a frame keeps what it will return

Changes = dict[int, tuple[Box, Any]]  # by a box's id: the box, and some contents of it


class Side(NamedTuple):
    worlds: Worlds
    place: Any  # its rows in the joined worlds
    changes: Changes  # what it left in the boxes that are older than the branch


class Joiner:
    def __init__(self, worlds: Worlds, sides: Sequence[Side], since: int) -> None:
        self.worlds, self.sides, self.since = worlds, sides, since
        self._pairings: dict[tuple[int, ...], Box] = {}
        self._twins: dict[int, Box] = {}
        self._held: list[list[Box]] = []  # so that the ids in those two are not reused

    def contents(self, box: Box, live: Container[str] | None) -> Any:
        """What a box that some sides changed now holds."""
        versions = [self._items(box, side) for side in self.sides]
        if type(box) is Frame or box.kind is TABLE:
            names = dict.fromkeys(name for items in versions for name in items if live is None or name in live)
            return {name: self._slot(name, [items.get(name, MISSING) for items in versions]) for name in names}
        if _alike(versions):
            return self._each(versions)
        if box.kind not in (list, dict):
            return Unusable("an object has different attributes in different worlds")
        wholes = [Box(box.kind, items) for items in versions]
        if any(type(part) is Box and part.kind is not tuple for whole in wholes for part in inside(parts_of(whole))):
            return Unusable("a list or dict that holds others has a different size in different worlds")
        joined = self.value([readable(whole) for whole in wholes])
        return joined if type(joined) is Unusable else joined.items if type(joined) is Box else Ragged(joined)

    def value(self, values: list[Any]) -> Any:
        first = values[0]
        if all([value is first for value in values]):
            return first
        if not any([isinstance(value, Symbolic) and type(value) is not Column for value in values]):
            return self._leaves(values)
        try:
            return self._structures(values)
        except TooBig:
            raise
        except Decline as decline:
            return Unusable(str(decline))

    def _items(self, box: Box, side: Side) -> Any:
        return side.changes[id(box)][1] if id(box) in side.changes else box.items

    def _each(self, versions: list[Any]) -> Any:
        if type(versions[0]) is dict:
            return {name: self.value([items[name] for items in versions]) for name in versions[0]}
        return [self.value(list(values)) for values in zip(*versions, strict=True)]

    def _slot(self, name: Any, values: list[Any]) -> Any:
        partial = [type(value) is Box and value.kind is PARTIAL for value in values]
        if all([value is values[0] for value in values]) or not (any(partial) or any([v is MISSING for v in values])):
            return self.value(values)
        known = [v.items[0] if p else v is not MISSING for v, p in zip(values, partial, strict=True)]
        values = [v.items[1] if p else v for v, p in zip(values, partial, strict=True)]
        source, example = next((s, v) for s, v in zip(self.sides, values, strict=True) if v is not MISSING)
        values = [
            self._stand_in(example, source, s) if v is MISSING else v for s, v in zip(self.sides, values, strict=True)
        ]
        joined = self.value(values)
        return joined if name is RESULT else Box(PARTIAL, [self.value(known), joined])  # no world reads RESULT unset

    def _stand_in(self, example: Any, source: Side, side: Side) -> Any:
        """A value of the same shape for a side that has none, which will never be read."""
        for holder in inside([example]):
            if holds_out_of_sight(holder, self.since):
                self._freeze([part for part in inside([holder]) if type(part) is Box and part.born > self.since])
        first_row = np.zeros(side.worlds.size, np.intp)
        return rebuilt(example, self.since, lambda c: c.like(side.worlds, c.read(source.worlds)[first_row]), {})

    def _structures(self, values: list[Any]) -> Any:
        values = [Box(tuple, list(value)) if type(value) is tuple else value for value in values]
        for value in values:
            if type(value) is Unusable:
                return value
        if any(type(value) is Closure or (type(value) is Box and type(value.kind) is str) for value in values):
            return self._switch(values)
        if all(type(value) is Box and value.kind is values[0].kind for value in values):
            versions = [self._items(value, side) for value, side in zip(values, self.sides, strict=True)]
            if _alike(versions):
                return self._merged(values, versions)
        return self._leaves([self._whole(value, side) for value, side in zip(values, self.sides, strict=True)])

    def _merged(self, sources: list[Box], versions: list[Any]) -> Box:
        pairing = tuple(map(id, sources))
        if pairing not in self._pairings:
            twin = self._pairings[pairing] = Box(sources[0].kind, self._each(versions))
            for source in sources:
                # The twin may change only if it fully replaces its sources: they are new, and in no other pairing.
                if source.born < self.since or source.frozen:
                    source.frozen = twin.frozen = True
                other = self._twins.setdefault(id(source), twin)
                if other is not twin:
                    other.frozen = twin.frozen = True
            self._held.append(sources)
        return self._pairings[pairing]

    def _switch(self, functions: list[Any]) -> Box:
        for part in inside(functions):
            if type(part) is Box and part.born > self.since and part.kind not in (tuple, SWITCH):
                raise Decline("a function that keeps state differs between worlds")
        return Box(SWITCH, [self._leaves(list(range(len(functions)))), *functions])

    def _whole(self, value: Any, side: Side) -> Any:
        """A structure as a column of real objects, for when its shape differs between the sides."""
        if type(value) is not Box:
            return value
        boxes = [part for part in inside([value]) if type(part) is Box]
        if any(id(box) in side.changes for box in boxes):
            raise Decline("a list or dict has a different size in different worlds")
        self._freeze(boxes)
        columns = columns_in([value])
        codes, rows = group(columns, side.worlds)
        return pack(realise(value, side.worlds, rows), codes, side.worlds, any(c.smooth for c in columns))

    def _freeze(self, boxes: list[Box]) -> None:
        """With any twins that they have, or will have."""
        for box in boxes:
            box.frozen = self._twins.setdefault(id(box), box).frozen = True

    def _leaves(self, values: list[Any]) -> Any:
        forms = {form_of(value) for value in values}
        smooth = any([type(value) is Column and value.smooth for value in values])
        if len(forms) == 1 and (form := forms.pop()):
            dtype, shape, numpy = form
            data = np.empty((self.worlds.size, *shape), dtype)
            for value, side in zip(values, self.sides, strict=True):
                data[side.place] = value.read(side.worlds) if type(value) is Column else value
            return Column(self.worlds, data, None, smooth, numpy)
        codes = np.empty(self.worlds.size, np.intp)
        table: list[Any] = []
        for value, side in zip(values, self.sides, strict=True):
            if type(value) is Column and value.smooth and value.table is None:
                own = rows = np.arange(side.worlds.size)
            else:
                own, rows = group([value] if type(value) is Column else [], side.worlds)
            codes[side.place] = own + len(table)
            table += realise(value, side.worlds, rows)
        return pack(table, codes, self.worlds, smooth)


def form_of(value: Any) -> tuple[Any, tuple[int, ...], bool] | None:
    """The dtype, shape and flavour with which a value goes into an array, if it can without changing its meaning."""
    kind = type(value)
    if kind is Column:
        return None if value.table is not None else (value.data.dtype.type, value.data.shape[1:], value.numpy)
    if kind in NATIVE:
        fits = abs(value) < EXACT_INTS if kind is int else value == value
        return (np.dtype(NATIVE[kind]).type, (), False) if fits else None
    if (kind in NUMPY and value == value) or (kind is np.ndarray and value.ndim and value.dtype.type in NUMPY):
        return value.dtype.type, value.shape, True
    return None


def _alike(versions: list[Any]) -> bool:
    if any(isinstance(items, Unusable) for items in versions):
        return False
    shapes = [list(map(identity, items)) if type(items) is dict else len(items) for items in versions]
    return all(shape == shapes[0] for shape in shapes)
