"""Drawing without replacement: a list of plain values that differ between worlds, as one matrix of codes."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from ..values import ATOMS
from .boxes import Box, Closure, is_sequence
from .machine import Machine
from .worlds import Column, group, identity, is_smooth


def as_deck(m: Machine, deck: Any) -> tuple[np.ndarray, list[Any]] | None:
    """A row of codes for each position, and their table. None unless the values are equal only where they are alike."""
    if not is_sequence(deck) or len(items := deck.items) < 4 or is_smooth(items):
        return None
    if any(type(item) in (Box, Closure) for item in items):
        return None
    m.meter.reserve(24 * len(items) * m.worlds.size)
    codes, places, moves = np.empty((len(items), m.worlds.size), np.intp), dict[Hashable, Any](), dict[int, Any]()

    def numbers(values: Any) -> np.ndarray:
        return np.array([places.setdefault(identity(value), (len(places), value))[0] for value in values])

    for row, item in zip(codes, items, strict=True):
        if type(item) is Column and type(item.table) is list:  # which most of the columns share
            if id(item.table) not in moves:
                moves[id(item.table)] = numbers(item.table)
            row[:] = moves[id(item.table)][item.read(m.worlds)]
        elif type(item) is Column:
            own, rows = group([item], m.worlds)
            row[:] = numbers(item.objects(m.worlds, rows))[own]
        else:
            row[:] = numbers([item])
    m.meter.work += 2 * codes.size
    m.plain_cost += codes.size // 10
    table = [value for _, value in places.values()]
    return (codes, table) if all(map(_is_plain, table)) and len(set(table)) == len(table) else None


def _is_plain(value: Any) -> bool:
    return all(map(_is_plain, value)) if type(value) is tuple else type(value) in ATOMS and value == value
