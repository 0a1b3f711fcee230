"""Drawing without replacement: a list of plain values that differ between worlds, as one matrix of codes."""

from typing import Any

import numpy as np

from ..values import ATOMS
from .boxes import is_sequence
from .machine import Machine
from .worlds import Column, identity, is_smooth


def as_deck(m: Machine, deck: Any) -> tuple[np.ndarray, list[Any]] | None:
    """A row of codes for each position, and their table. None unless the values are equal only where they are alike."""
    if not is_sequence(deck) or len(items := deck.items) < 4 or is_smooth(items):
        return None
    tables = {id(item.table): item.table for item in items if type(item) is Column}
    table = next(iter(tables.values()), items)
    if type(table) is not list or not all(type(item) is Column if tables else _is_plain(item) for item in items):
        return None
    if len(tables) > 1 or not all(map(_is_plain, table)) or len(set(table)) < len(set(map(identity, table))):
        return None
    m.meter.reserve(24 * len(items) * m.worlds.size)
    m.meter.work += 2 * len(items) * m.worlds.size
    m.plain_cost += len(items) * m.worlds.size // 10
    if tables:
        return np.array([item.read(m.worlds) for item in items]), table
    places = {value: place for place, value in enumerate(dict.fromkeys(items))}
    return np.broadcast_to([[places[item]] for item in items], (len(items), m.worlds.size)), list(places)


def _is_plain(value: Any) -> bool:
    return all(map(_is_plain, value)) if type(value) is tuple else type(value) in ATOMS and value == value
