"""Worlds, and columns that hold one value for each of them.

Whatever changes the set of worlds (a branch, an enumerated choice, a condition, resampling) is one operation:
take these rows of the parent. A column stays in the set that it was made in, and is gathered when it is read.
"""

from __future__ import annotations

import gc
import marshal
import sys
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import count
from types import MethodType
from typing import Any

import numpy as np

from ..distributions import Distribution
from ..values import ATOMS

MAX_BYTES = 150 * 2**20  # in columns; NumPy's temporaries come on top
EXACT_INTS = 2**53  # below this, Python's integers, NumPy's and floats all agree
OVERHEAD = 1000  # what one operation costs, in rows
MANY = 1000  # objects that are worth weighing
NATIVE = {bool: np.bool_, int: np.int64, float: np.float64}
NUMPY = set(NATIVE.values())
FIRST_ROW = np.zeros(1, np.intp)

clock = count()  # tells which of two things was made first


class Decline(Exception):
    """The array engine cannot vouch for this model, so the plain engine must run it."""

    line: int | None = None


class TooBig(Decline):
    """There are too many worlds."""


class TooMany(TooBig):
    """There are more worlds to enumerate than the plain engine could visit either."""


class Extinct(Exception):
    """The last of the current worlds was dropped."""


class Symbolic:
    """A value of the engine's own. No real Python object that the model can reach holds one."""

    __slots__ = ("born",)
    born: int

    def __bool__(self) -> bool:
        raise Decline("a random value reached code that the engine does not follow")


class Meter:
    bytes = work = 0

    def add(self, size: int, rows: int) -> None:
        self.bytes += size
        self.work += rows + OVERHEAD
        if self.bytes > MAX_BYTES:
            self.reserve(0)

    def reserve(self, size: int) -> None:
        """Check before making something large."""
        if self.bytes + size > MAX_BYTES:
            gc.collect()
            if self.bytes + size > MAX_BYTES:
                raise TooBig("there are too many worlds to hold in memory")


def room_for(some: Sequence[Any], count: int) -> int:
    """For `count` objects like these. It is two thirds of their size, since they need no temporaries."""
    parts = [part for value in some[:: len(some) // 8] for part in (value, *gc.get_referents(value)[:20])]
    parts += [inner for part in parts if type(part) is dict for inner in part.values()]
    uses = Counter(map(id, parts))
    return sum(sys.getsizeof(part) for part in parts if uses[id(part)] == 1) * count // 12


class Worlds:
    __slots__ = ("_known", "born", "meter", "parent", "rows", "single", "size")

    def __init__(self, parent: Worlds | None, rows: np.ndarray) -> None:
        self.parent, self.rows, self.size, self.born = parent, rows, len(rows), next(clock)
        self.meter: Meter = parent.meter if parent else Meter()
        self.single: bool = parent.single if parent else True  # no two come from one run, as enumerated ones do
        self._known = {parent: rows}
        self.meter.add(8 * self.size, self.size)

    def rows_in(self, ancestor: Worlds) -> np.ndarray:
        """The row of `ancestor` from which each of these worlds descends."""
        if ancestor not in self._known:
            if ancestor is self:
                return np.arange(self.size)
            step: Any = self.parent
            rows = self.rows
            while step and ancestor not in step._known and step.born > ancestor.born:
                step, rows = step.parent, step.rows[rows]
            if not step or ancestor not in step._known:
                raise Decline("a value was carried out of the branch that made it")
            self._known[ancestor] = step._known[ancestor][rows]
            self.meter.add(8 * self.size, self.size)
        return self._known[ancestor]

    def __del__(self) -> None:
        self.meter.bytes -= 8 * self.size * len(self._known)


class Column(Symbolic):
    """One value for each world.

    With a `table`, `data` holds codes into it, and the values are whatever Python objects it lists. Without one,
    `data` holds bools, ints or floats, which stand for Python's own unless `numpy` is set; a row may then be an array.
    `smooth` marks continuous values: they never repeat, and their last digit is of no account.
    """

    __slots__ = ("_held", "data", "numpy", "smooth", "table", "worlds")

    def __init__(
        self, worlds: Worlds, data: np.ndarray, table: Any = None, smooth: bool = False, numpy: bool = False
    ) -> None:
        self.worlds, self.data, self.table, self.smooth, self.numpy = worlds, data, table, smooth, numpy
        self.born, self._held = worlds.born, data.nbytes
        if type(table) is list and len(table) > MANY:
            self._held += room_for(table, len(table))
        worlds.meter.add(self._held, data.size)

    def read(self, worlds: Worlds) -> np.ndarray:
        return self.data if worlds is self.worlds else self.data[worlds.rows_in(self.worlds)]

    def like(self, worlds: Worlds, data: np.ndarray) -> Column:
        return Column(worlds, data, self.table, self.smooth, self.numpy)

    def objects(self, worlds: Worlds, rows: np.ndarray) -> list[Any]:
        """The real Python values in some rows."""
        data = self.read(worlds)[rows]
        if self.table is not None:
            return list(map(self.table.__getitem__, data.tolist()))
        return list(data) if self.numpy else data.tolist()

    def __del__(self) -> None:
        self.worlds.meter.bytes -= self._held


def read(value: Any, worlds: Worlds) -> Any:
    return value.read(worlds) if type(value) is Column else value


def depth(value: Any) -> int | None:
    """For a column of numbers 0, of vectors 1, and so on; None for anything else."""
    return value.data.ndim - 1 if type(value) is Column and value.table is None else None


def is_smooth(values: Any) -> bool:
    return any([type(value) is Column and value.smooth for value in values])


def form_of(value: Any) -> tuple[Any, tuple[int, ...], bool] | None:
    """The dtype, shape and flavour with which a value goes into an array, if it can without changing its meaning."""
    kind = type(value)
    if kind is Column:
        return None if value.table is not None else (value.data.dtype.type, value.data.shape[1:], value.numpy)
    if kind in NATIVE:  # a list finds a NaN only if it is the very same object
        return (NATIVE[kind], (), False) if (abs(value) < EXACT_INTS if kind is int else value == value) else None
    if (kind in NUMPY and value == value) or (kind is np.ndarray and value.ndim and value.dtype.type in NUMPY):
        return value.dtype.type, value.shape, True
    return None


def pack(values: Sequence[Any], codes: np.ndarray, worlds: Worlds, smooth: bool = False) -> Any:
    """The column in which each world has values[its code]; or the value itself, if there is only one."""
    first, kinds = values[0], set(map(type, values))
    if len(values) == 1:
        return first
    form = form_of(first) if len(kinds) == 1 else None
    if form and form[1] and len(set(map(form_of, values))) == 1:
        worlds.meter.reserve(len(codes) * first.nbytes)
        return Column(worlds, np.array(values)[codes], None, smooth and first.dtype == float, True)
    if form and not form[1] and (int not in kinds or max(map(abs, values)) < EXACT_INTS):
        data = np.array(values, form[0])
        if not np.isnan(data).any():
            return Column(worlds, data[codes], None, smooth and data.dtype == float, form[2])
    worlds.meter.work += 30 * len(values)
    if smooth or (len(values) > MANY and _seldom_repeat(values)):
        return Column(worlds, codes, values, smooth)
    objects, places = dict(zip(map(id, values), values, strict=True)), dict[Hashable, tuple[int, Any]]()
    numbers = {key: places.setdefault(identity(value), (len(places), value))[0] for key, value in objects.items()}
    if len(places) < len(values):
        codes = np.array(list(map(numbers.__getitem__, map(id, values))))[codes]
    return first if len(places) == 1 else Column(worlds, codes, [value for _, value in places.values()])


def _seldom_repeat(values: Sequence[Any]) -> bool:
    """Comparing them all is dear, and only saves later work. So many would show it if a few per cent repeated."""
    some = np.random.default_rng(0).choice(len(values), int(10 * len(values) ** 0.5), replace=False).tolist()
    return len({identity(values[position]) for position in some}) == len(some)


def identity(value: Any) -> Hashable:
    """Equal only for values that no model could tell apart, except by `is`."""
    kind: Any = type(value)
    if kind in ATOMS or kind in NUMPY:
        return kind, value if value and kind is not complex else repr(value)  # 0.0 and -0.0 are equal, yet differ
    if kind is tuple or ((kind is list or kind is dict) and len(value) <= 64):
        try:  # far quicker than a walk. It would take NumPy's values for bytes, hence the way back.
            if marshal.loads(encoded := marshal.dumps(value, 2)) == value:
                return encoded
        except ValueError:
            pass
        return kind, *map(identity, value), *map(identity, value.values() if kind is dict else ())
    if isinstance(value, Distribution) and value.batched and value.parameters:
        return kind, *(identity(getattr(value, name)) for name in value.parameters)
    return MethodType(id, value)  # compares as id(value) would, but keeps that id from being reused


def distinct(columns: Sequence[Column], worlds: Worlds) -> tuple[np.ndarray, np.ndarray]:
    """As `group`, without the search for repeats among continuous values."""
    return (np.arange(worlds.size),) * 2 if is_smooth(columns) else group(columns, worlds)


def group(columns: Sequence[Column], worlds: Worlds, within: Worlds | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct combinations of values and of the row in `within`: each row's number, and a row of each."""
    size = worlds.size
    key, span = (worlds.rows_in(within), within.size) if within and within.size > 1 else (None, 1)
    for column in columns:
        data = column.read(worlds)
        for part in (data,) if data.ndim == 1 else data.reshape(size, -1).T:
            digits, radix = _digits(part, column.table)
            if key is not None and span * radix > 2**60:
                key, span = _renumber(key, span)
            key, span = digits if key is None else key * radix + digits, span * radix
    if key is None:
        return np.zeros(size, np.intp), FIRST_ROW
    codes, groups = _renumber(key, span)
    rows = np.empty(groups, np.intp)
    rows[codes] = np.arange(size)
    worlds.meter.work += (2 + len(columns)) * (size + OVERHEAD)
    return codes, rows


def _digits(data: np.ndarray, table: Any) -> tuple[np.ndarray, int]:
    if table is not None or data.dtype == bool:
        return data.astype(np.intp, copy=False), 2 if table is None else len(table)
    if data.dtype == float:
        return _renumber(np.ascontiguousarray(data).view(np.int64), 2**64)
    low = int(np.minimum.reduce(data))
    radix = int(np.maximum.reduce(data)) - low + 1
    return (data - low, radix) if radix < 2**30 else _renumber(data, radix)


def _renumber(key: np.ndarray, span: int) -> tuple[np.ndarray, int]:
    if span > 8 * len(key) + 2000:
        present, codes = np.unique(key, return_inverse=True)
        return codes, len(present)
    present, numbers = np.bincount(key).nonzero()[0], np.empty(span, np.intp)
    numbers[present] = np.arange(len(present))
    return numbers[key], len(present)


def log_sums(log_weights: np.ndarray, codes: np.ndarray, groups: int) -> np.ndarray:
    """The log of each group's total weight, however far apart the groups are."""
    top: Any = np.maximum.reduce(log_weights)
    if top - np.minimum.reduce(log_weights) > 600:
        top = np.full(groups, -np.inf)
        np.maximum.at(top, codes, log_weights)
    return np.log(np.bincount(codes, np.exp(log_weights - (top[codes] if top.ndim else top)), groups)) + top
