"""Indexing, changing and looping over lists, tuples, dicts and arrays."""

import operator as op
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from ..values import ATOMS
from .boxes import VIEW, Box, any_symbolic, frozen, is_box, is_mapping, is_sequence, owned, parts_of, tuple_of
from .decks import as_deck
from .machine import Machine
from .python import each, kinds_of
from .worlds import Column, Decline, Symbolic, depth, group, pack, read

# How a loop reads a value: whether there is an item at a position (a bool, or an array of them), and what it is.
Reader = tuple[Callable[[int], Any], Callable[[int], Any]]

_INDEXED = (list, tuple, range, str, np.ndarray)


def get_item(m: Machine, container: Any, key: Any) -> Any:
    if is_sequence(container) or is_mapping(container):
        if not isinstance(key, Symbolic):
            item = container.items[key]
            return item if type(key) is not slice else Box(list, item) if container.kind is list else tuple_of(item)
        if any_symbolic(parts := list(parts_of(container))):
            places: Any = range(len(parts))
            places = dict(zip(container.items, places, strict=True)) if container.kind is dict else places
            if type(place := each(m, places.__getitem__, key)) is int:
                return parts[place]
            if depth(place) == 0:
                return m.pick(place.read(m.worlds), parts)
    elif depth(container):
        if type(key) is int or type(key) is slice:
            return container.like(m.worlds, container.read(m.worlds)[:, key])
        if depth(key) == 0 and key.data.dtype == np.int64:
            return container.like(m.worlds, container.read(m.worlds)[np.arange(m.worlds.size), key.read(m.worlds)])
    elif type(container) in (list, tuple, dict) and type(key) in ATOMS:
        return container[key]
    item = each(m, op.getitem, container, key)
    return owned(item) if type(key) is slice else item


def set_item(m: Machine, container: Any, key: Any, value: Any) -> None:
    if slice in kinds_of(key):
        raise Decline("the model assigns to a slice")
    if is_box(container, list, dict) and type(container.items) is not Column:
        key = each(m, lambda same: same, key) if type(key) is Box else key
        if type(key) is not Column:
            if container.kind is dict and key not in container.items:
                container.note = object()  # for any loop over it to notice
            m.writable(container)[key] = value
            return
        codes, rows = group([key], m.worlds)
        names = key.objects(m.worlds, rows)
        if container.kind is list or all(name in container.items for name in names):
            items = m.writable(container)
            for code, name in enumerate(names):
                items[name] = m.select(len(rows) == 1 or codes == code, value, items[name])
            return
    change(m, container, "__setitem__", [key, value])


def change(m: Machine, container: Any, method: str, args: list[Any]) -> Any:
    """Call a method that changes a list or dict."""
    if not is_box(container, list, dict):
        raise Decline("the model changes an object that it did not make as a list or dict")
    if method == "extend":
        if is_box(args[0], VIEW):  # which could read the list as it grows
            raise Decline("a list is extended by an iterator")
        args = [Box(list, items_of(m, *args))]
    container.note = object()
    by_key = method in ("pop", "insert", "setdefault") and not any_symbolic(args[:1])
    if type(container.items) is not Column and (by_key or method in ("append", "extend", "reverse", "clear")):
        return getattr(m.writable(container), method)(*([args[0].items] if method == "extend" else args))
    if method in ("remove", "pop") and len(args) == 1 and (deck := as_deck(m, container)):
        codes, table = deck
        if method == "pop":
            positions = read(each(m, lambda index: range(len(codes))[op.index(index)], *args), m.worlds)
        elif (matches := codes == read(each(m, table.index, *args), m.worlds)).any(axis=0).all():
            positions = matches.argmax(axis=0)
        else:
            raise ValueError("the value is not in the list")
        rest = np.where(np.arange(len(codes) - 1)[:, None] < positions, codes[:-1], codes[1:])
        m.writable(container)[:] = [Column(m.worlds, row, table) for row in rest]
        return pack(table, codes[positions, np.arange(m.worlds.size)], m.worlds) if method == "pop" else None

    def changed(real: Any, *values: Any) -> Any:
        getattr(copy := real.copy(), method)(*values)
        return copy

    before, result = Box(container.kind, container.items), None
    if method in ("pop", "setdefault"):
        result = each(m, lambda real, *values: getattr(real.copy(), method)(*values), before, *args)
    after = owned(each(m, changed, before, *args))
    m.writable(container)
    container.items = after.items
    return result


def length(m: Machine, value: Any, /) -> Any:
    if is_sequence(value) or is_mapping(value):
        return len(value.items)
    return value.data.shape[1] if depth(value) else each(m, len, value)


def iterate(m: Machine, value: Any) -> Reader:
    if is_box(value, VIEW):
        return value.note(value)
    if is_box(value, dict):
        return entries(m, value, "keys")
    if is_sequence(value) or is_box(value, list):  # which may change during the loop
        return lambda i: i < read(length(m, value), m.worlds), lambda i: get_item(m, value, i)
    if type(value) not in _INDEXED and not depth(value):
        value = each(m, lambda real: real if type(real) in _INDEXED else tuple(real), value)
    size = length(m, value)
    if type(value) is not Column:
        return lambda i: i < size, value.__getitem__
    return lambda i: i < read(size, m.worlds), lambda i: get_item(m, value, i)


def items_of(m: Machine, value: Any) -> list[Any]:
    """The items of something that has the same number of them in every world."""
    if is_sequence(value) or type(value) is tuple:
        return list(value if type(value) is tuple else value.items)
    (has, get), items = iterate(m, value), list[Any]()
    while (more := has(len(items))) is True or (more is not False and more.any()):
        if more is not True and not more.all():
            raise Decline("a sequence has a different length in different worlds")
        items.append(get(len(items)))
    return items


def entries(m: Machine, table: Box, what: str) -> Reader:
    (has_key, key), note = iterate(m, tuple(table.items) if is_mapping(table) else table.items), table.note

    def has(i: int) -> Any:
        if table.note is not note:
            raise Decline("a dict's keys change during a loop over it")
        return has_key(i)

    if what == "values":
        return has, lambda i: table.items[key(i)]
    return has, key if what == "keys" else lambda i: tuple_of([key(i), table.items[key(i)]])


def iterator(reader: Reader, *sources: Any) -> Box:
    """An iterator, as from zip or map. Python's can be resumed part way; these can be opened once only."""
    unopened = [reader]

    def open_once(view: Box) -> Reader:
        if not unopened:
            raise Decline("an iterator is used twice")
        return unopened.pop()

    return Box(VIEW, list(sources), open_once)


def zipped(m: Machine, /, *sources: Any, strict: Any = False) -> Box:
    tests, getters = zip(*[iterate(m, source) for source in sources], strict=True)
    must_agree = strict or any(is_box(source, VIEW) for source in sources)  # else Python raises, or reads one too many

    def has(i: int) -> Any:
        more = reduce(op.and_, answers := [test(i) for test in tests])
        if must_agree and any(answer is not more and np.any(answer != more) for answer in answers):
            raise Decline("zip is given sequences of different lengths")
        return more

    return iterator((has, lambda i: tuple_of([get(i) for get in getters])), *sources)


def enumerated(m: Machine, iterable: Any, start: Any = 0) -> Box:
    (has, get), first = iterate(m, iterable), op.index(start)
    return iterator((has, lambda i: tuple_of([first + i, get(i)])), iterable)


def backward(m: Machine, sequence: Any, /) -> Box:
    if not is_sequence(sequence):
        return iterator(iterate(m, each(m, lambda real: tuple(reversed(real)), frozen(sequence))), sequence)
    last = len(sequence.items) - 1
    return iterator((lambda i: 0 <= last - i < len(sequence.items), lambda i: sequence.items[last - i]), sequence)
