"""Indexing, changing and looping over lists, tuples, dicts and arrays."""

from __future__ import annotations

import operator as op
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np

from ..values import ATOMS
from .arithmetic import binary
from .boxes import VIEW, Box, Ragged, inside, parts_of, readable, tuple_of
from .decks import Deck, as_deck
from .machine import Machine
from .python import each, truth
from .worlds import Column, Decline, Symbolic, group

_KEYLESS, _KEYED = ("append", "extend", "reverse", "clear"), ("pop", "insert", "setdefault")
_INDEXED = (list, tuple, range, str, np.ndarray)


def is_sequence(value: Any) -> bool:
    return type(value) is Box and type(value.items) is list and type(value.kind) is type


def get_item(m: Machine, container: Any, key: Any) -> Any:
    container = readable(container)
    if type(container) is Box and (container.kind is dict or is_sequence(container)):
        if not isinstance(key, Symbolic):
            item = container.items[key]
            return item if type(key) is not slice else Box(list, item) if container.kind is list else tuple_of(item)
        if any(isinstance(part, Symbolic) for part in parts_of(container)):
            names = list(container.items) if container.kind is dict else range(len(container.items))
            find = (
                dict(zip(names, range(len(names)), strict=True)).__getitem__
                if container.kind is dict
                else names.__getitem__
            )
            places = each(m, find, key)
            if type(places) is int:
                return container.items[names[places]]
            if type(places) is Column and places.table is None:
                return m.pick(places.read(m.worlds), list(parts_of(container)))
    elif type(container) is Column and container.table is None and container.data.ndim > 1:
        data = container.read(m.worlds)
        if type(key) is int or type(key) is slice:
            return container.like(m.worlds, data[:, key])
        if type(key) is Column and key.table is None and key.data.dtype == np.int64 and key.data.ndim == 1:
            return container.like(m.worlds, data[np.arange(len(data)), key.read(m.worlds)])
    elif type(container) in (list, tuple, dict) and type(key) in ATOMS:
        return container[key]
    return each(m, op.getitem, container, key, fresh=type(key) is slice)


def set_item(m: Machine, container: Any, key: Any, value: Any) -> None:
    if type(container) is not Box or container.kind not in (list, dict) or type(key) is slice:
        raise Decline("the model changes an object that it did not make as a list or dict")
    if type(container.items) is Ragged:
        return change(m, container, "__setitem__", [key, value])
    if not isinstance(key, Symbolic):
        m.writable(container)[key] = value
        return None
    if type(key) is not Column:
        key = each(m, lambda same: same, key)
    codes, rows = group([key], m.worlds)
    names = key.objects(m.worlds, rows)
    if len(rows) > 1 and container.kind is dict and not all(name in container.items for name in names):
        return change(m, container, "__setitem__", [key, value])
    items = m.writable(container)
    for code, name in enumerate(names):
        items[name] = m.select(codes == code, value, items[name]) if len(rows) > 1 else value
    return None


def change(m: Machine, container: Any, method: str, args: list[Any]) -> Any:
    """Call a method that changes a list or dict."""
    if type(container) is not Box or container.kind not in (list, dict):
        raise Decline("the model changes an object that it did not make as a list or dict")
    if method == "extend":
        if type(args[0]) is Box and args[0].kind is VIEW:  # which could read the list as it grows
            raise Decline("a list is extended by an iterator")
        args = [Box(list, items_of(m, *args))]
    elif container.kind is dict and method in ("pop", "clear"):
        container.note = object()  # for any loop over it to notice
    ragged = type(container.items) is Ragged
    if not ragged and (method in _KEYLESS or (method in _KEYED and not (args and isinstance(args[0], Symbolic)))):
        return getattr(m.writable(container), method)(*([args[0].items] if method == "extend" else args))
    drawn = method in ("remove", "pop") and len(args) == 1 and is_sequence(container)
    if drawn and (deck := as_deck(m, container.items)):
        return _take_from(m, container, deck, method, args[0])
    added = parts_of(args[0]) if method in ("extend", "update") and args and type(args[0]) is Box else args
    if any(type(part) is Box and part.kind is not tuple for part in inside([*parts_of(container), *added])):
        raise Decline(f"{method} is used on a list or dict that holds others")

    def changed(copy: Any, *values: Any) -> Any:
        getattr(copy, method)(*values)
        return copy

    before = Box(container.kind, container.items)  # each use of it makes real copies
    result = each(m, getattr(container.kind, method), before, *args) if method in ("pop", "setdefault") else None
    after = each(m, changed, before, *args, fresh=True)
    m.writable(container)
    container.items = after.items if type(after) is Box else Ragged(after)
    return result


def _take_from(m: Machine, container: Box, deck: Deck, method: str, which: Any) -> Any:
    if method == "pop":
        found = each(m, lambda index: range(len(container.items))[op.index(index)], which)
        positions = np.broadcast_to(found.read(m.worlds) if type(found) is Column else found, m.worlds.size)
    else:
        found = each(m, deck.table.index, which)
        matches = deck.codes == (found.read(m.worlds)[:, None] if type(found) is Column else found)
        if not matches.any(axis=1).all():
            raise ValueError("the value is not in the list")
        positions = matches.argmax(axis=1)
    m.writable(container)[:] = deck.without(m, positions)
    return deck.at(m, positions) if method == "pop" else None


class Items:
    """How a loop reads a value: whether there is an item at a position, and what it is."""

    def __init__(self, has: Callable[[int], Any], get: Callable[[int], Any], holds: Any) -> None:
        self.has, self.get = has, get  # `has` gives a bool, or an array of them
        self.holds = holds  # every value that they read, which must survive a merge of worlds


def iterate(m: Machine, value: Any) -> Items:
    if type(value) is Box and type(value.items) is Ragged:
        before, items = value.items, iterate(m, value.items.column)

        def has(i: int) -> Any:
            if value.items is not before:
                raise Decline("a list of random length is changed during a loop over it")
            return items.has(i)

        return Items(has, items.get, items.holds)
    if is_sequence(value):
        return Items(lambda i: i < len(value.items), lambda i: value.items[i], value)
    if type(value) is Box and value.kind is dict:
        return dict_items(m, value, "keys")
    if type(value) is Box and value.kind is VIEW:
        return value.note(value)
    if type(value) is Column:
        if value.table is None and value.data.ndim > 1:
            return Items(lambda i: i < value.data.shape[1], lambda i: get_item(m, value, i), value)
        listed = each(m, _indexed, value)
        length = each(m, len, listed)
        return Items(lambda i: truth(m, binary(m, op.lt, i, length)), lambda i: get_item(m, listed, i), listed)
    listed = value if type(value) in _INDEXED else each(m, _indexed, value)
    return Items(lambda i: i < len(listed), listed.__getitem__, None)


def _indexed(value: Any) -> Any:
    return value if type(value) in _INDEXED else tuple(value)


def items_of(m: Machine, value: Any) -> list[Any]:
    """The items of something that has the same number of them in every world."""
    if is_sequence(value):
        return list(value.items)
    if type(value) is tuple:
        return list(value)
    return list(walk(m, value))


def walk(m: Machine, value: Any) -> Iterator[Any]:
    """The same, but each is made only when it is asked for."""
    items = iterate(m, value)
    for position in count():
        more = items.has(position)
        if type(more) is not bool and more.any() != more.all():
            raise Decline("a sequence has a different length in different worlds")
        if not (more if type(more) is bool else more.all()):
            return
        yield items.get(position)


def dict_items(m: Machine, table: Box, what: str) -> Items:
    keys, note = list(table.items), table.note

    def has(i: int) -> bool:
        if len(table.items) != len(keys) or table.note is not note:
            raise Decline("a dict's keys change during a loop over it")
        return i < len(keys)

    def get(i: int) -> Any:
        key = keys[i]
        return key if what == "keys" else table.items[key] if what == "values" else tuple_of([key, table.items[key]])

    return Items(has, get, table)


def iterator(items: Items) -> Box:
    """An iterator, as from zip or map. Python's can be resumed part way; these can be read once only."""

    def open_once(view: Box) -> Items:
        if items.holds is SPENT:
            raise Decline("an iterator is used twice")
        opened = Items(items.has, items.get, view)
        items.holds = SPENT
        return opened

    return Box(VIEW, [items.holds], open_once)


SPENT = object()


def zipped(m: Machine, *sources: Any, strict: bool = False) -> Box:
    parts = [iterate(m, source) for source in sources]
    lazy = any(type(source) is Box and source.kind is VIEW for source in sources)

    def has(i: int) -> Any:
        answers = [part.has(i) for part in parts]
        more: Any = bool(parts)
        for answer in answers:
            more = more & answer
        if (strict or lazy) and any(np.any(answer != more) for answer in answers):
            raise Decline("zip is given sequences of different lengths")  # Python would raise, or read one too many
        return more

    return iterator(
        Items(has, lambda i: tuple_of([part.get(i) for part in parts]), Box(tuple, [p.holds for p in parts]))
    )


def enumerated(m: Machine, iterable: Any, start: Any = 0) -> Box:
    items, first = iterate(m, iterable), op.index(start)
    return iterator(Items(items.has, lambda i: tuple_of([first + i, items.get(i)]), items.holds))


def backward(m: Machine, sequence: Any) -> Box:
    if not is_sequence(sequence):
        return iterator(iterate(m, each(m, lambda real: tuple(reversed(real)), sequence)))
    last = len(sequence.items) - 1
    return iterator(Items(lambda i: 0 <= last - i < len(sequence.items), lambda i: sequence.items[last - i], sequence))


def length(m: Machine, value: Any) -> Any:
    value = readable(value)
    if is_sequence(value) or (type(value) is Box and value.kind is dict):
        return len(value.items)
    if type(value) is Column and value.table is None and value.data.ndim > 1:
        return value.data.shape[1]
    return each(m, len, value)
