"""Putting the sides of a branch back together, so that cost follows the program's length and not its paths."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import numpy as np

from .boxes import PARTIAL, RESULT, SLOTS, SWITCH, Box, Closure, columns_in, inside, is_box, is_data, owned, realise
from .worlds import Column, Decline, Symbolic, Worlds, distinct, form_of, identity, is_smooth, pack, read


@dataclass(eq=False, slots=True)
class Side:
    worlds: Worlds
    place: Any  # its rows in the joined worlds
    changes: dict[Box, Any]  # the items that it left in the boxes that are older than the branch


BySide = dict[Side, Any]  # a side that is left out will never look at the joined value


class Joiner:
    def __init__(self, worlds: Worlds, sides: list[Side], since: int) -> None:
        self.worlds, self.sides, self.since = worlds, sides, since
        self._pairings: dict[tuple[Any, ...], Box] = {}
        self._twins: dict[Box, Box] = {}

    def contents(self, box: Box, live: Container[str] | None) -> Any:
        """What a box that some sides changed now holds."""
        versions = {side: side.changes.get(box, box.items) for side in self.sides}
        if box.kind is SLOTS:
            names = dict.fromkeys(name for items in versions.values() for name in items if live is None or name in live)
            return {name: self._slot(name, {s: v[name] for s, v in versions.items() if name in v}) for name in names}
        return self._items(box.kind, versions)

    def value(self, values: BySide) -> Any:
        first, *others = listed = list(values.values())
        if all([value is first for value in others]) and not (isinstance(first, Symbolic) and first.born > self.since):
            return first
        structures: list[Any] = [value for value in listed if type(value) in (Box, Closure)]
        if not structures:
            return self._leaves(values)
        if not all(map(is_data, structures)):
            if any(type(part) is Box and part.born > self.since and _keeps_state(part) for part in inside(listed)):
                raise Decline("a function that keeps state differs between worlds")
            which = self._leaves({side: index for index, side in enumerate(values)})
            return Box(SWITCH, [which, *listed]) if others else first
        boxes = {side: Box(tuple, list(value)) if type(value) is tuple else value for side, value in values.items()}
        if all(is_box(box, structures[0].kind) for box in boxes.values()):
            versions = {side: side.changes.get(box, box.items) for side, box in boxes.items()}
            if structures[0].kind in (list, dict) or _alike(versions):
                return self._twin(tuple(boxes.values()), versions)
        return self._leaves(values)

    def _items(self, kind: Any, versions: BySide) -> Any:
        if not _alike(versions):
            if kind not in (list, dict):
                raise Decline("an object has different attributes in different worlds")
            return owned(self._leaves({side: Box(kind, items) for side, items in versions.items()})).items
        first = next(iter(versions.values()))
        names = first if type(first) is dict else range(len(first))
        joined = [self.value({side: items[name] for side, items in versions.items()}) for name in names]
        return dict(zip(names, joined, strict=True)) if type(first) is dict else joined

    def _slot(self, name: Any, values: BySide) -> Any:
        everywhere = len(values) == len(self.sides) and not any([is_box(value, PARTIAL) for value in values.values()])
        if everywhere or name is RESULT:  # no world reads that unset
            return self.value(values)
        pairs = {side: value.items if is_box(value, PARTIAL) else (True, value) for side, value in values.items()}
        known = self.value({side: side in pairs and pairs[side][0] for side in self.sides})
        return Box(PARTIAL, [known, self.value({side: value for side, (_, value) in pairs.items()})])

    def _twin(self, sources: tuple[Box, ...], versions: BySide) -> Box:
        """It may change only if it fully replaces its sources: they are new, and in no other pairing."""
        if (pairing := (*sources, *versions)) not in self._pairings:
            twin = self._pairings[pairing] = Box(sources[0].kind, self._items(sources[0].kind, versions))
            for source in sources:
                if source.born < self.since or source.frozen:
                    source.frozen = twin.frozen = True
                if (other := self._twins.setdefault(source, twin)) is not twin:
                    other.frozen = twin.frozen = True
        return self._pairings[pairing]

    def _leaves(self, values: BySide) -> Any:
        forms, smooth = set(map(form_of, values.values())), is_smooth(columns_in(values.values()))
        if len(forms) == 1 and (form := forms.pop()):
            data = self._laid_out({side: read(value, side.worlds) for side, value in values.items()}, *form[:2])
            return Column(self.worlds, data, None, smooth, form[2])
        codes, table = {}, list[Any]()
        for side, value in values.items():
            own, rows = distinct(columns_in([value]), side.worlds)
            codes[side], copied = own + len(table), dict[Box, Any]()
            table += realise(value, side.worlds, rows, copied)
            for box in copied:  # with any twin that it has, or will have
                box.frozen = self._twins.setdefault(box, box).frozen = True
                if box in side.changes:
                    raise Decline("a list or dict is changed in the branch that puts it among others")
        return pack(table, self._laid_out(codes, np.intp, ()), self.worlds, smooth)

    def _laid_out(self, parts: BySide, dtype: Any, shape: tuple[int, ...]) -> np.ndarray:
        data = np.empty((self.worlds.size, *shape), dtype)
        for side, part in parts.items():
            data[side.place] = part
        for other in self.sides:
            if other not in parts:  # any valid value will do
                data[other.place] = data[side.place][0]
        return data


def _keeps_state(box: Box) -> bool:
    return box.kind not in (tuple, SWITCH) and (is_data(box) or type(box.kind) is str)


def _alike(versions: BySide) -> bool:
    if Column in map(type, versions.values()):
        return False
    return len({tuple(map(identity, v)) if type(v) is dict else len(v) for v in versions.values()}) == 1
