"""Operators and mathematical functions on whole columns, wherever NumPy provably agrees with Python.

Each fast path returns None where it cannot vouch for the answer, as for `1 / 0` or a huge integer, and the
real operation is then done value by value.
"""

import math
import operator as op
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..distributions.formulas import special
from .boxes import Box, is_sequence, owned
from .machine import Machine
from .python import each
from .worlds import EXACT_INTS, NATIVE, NUMPY, Column, Symbolic, depth, form_of, is_smooth, read

_COMPARISONS = {op.lt, op.le, op.gt, op.ge, op.eq, op.ne}
_DIVISIONS = {op.truediv, op.floordiv, op.mod}
_BITWISE = {op.and_, op.or_, op.xor}
_FAST = _COMPARISONS | _DIVISIONS | _BITWISE | {op.add, op.sub, op.mul, op.pow}

_MATH = {getattr(math, name): getattr(np, name) for name in ("exp", "expm1", "log", "log1p", "log2", "log10", "sqrt")}
_MATH |= {getattr(math, name): getattr(np, name) for name in ("sin", "cos", "tan", "tanh", "fabs", "hypot")}
_MATH |= {math.atan: np.arctan, math.atan2: np.arctan2, math.erf: lambda x: special().erf(x), math.pow: np.power}
_ROUNDINGS: dict[Any, Any] = {int: np.trunc, round: np.rint, math.floor: np.floor, math.ceil: np.ceil}
_ALONG_ROWS = {np.sum, np.mean, np.max, np.min, np.prod, np.std, np.var, np.argmax, np.argmin, np.any, np.all}
_ALONG_ROWS |= {np.cumsum, np.linalg.norm}


def _operands(m: Machine, values: Sequence[Any]) -> tuple[list[Any], bool, bool] | None:
    """The values as arrays that broadcast world by world; whether any is smooth; and whether any is NumPy's."""
    arrays, smooth, numpy, shapes = [], False, False, []
    for value in values:
        if not (form := form_of(value)):
            return None
        arrays.append(read(value, m.worlds))
        smooth, numpy = smooth or (type(value) is Column and value.smooth), numpy or form[2]
        shapes.append(form[1])
    if any(shapes):
        m.meter.reserve(8 * m.worlds.size * max(map(math.prod, shapes)))
        rank = max(map(len, shapes))
        for index, (value, shape) in enumerate(zip(values, shapes, strict=True)):
            if type(value) is Column:
                arrays[index] = arrays[index].reshape(m.worlds.size, *[1] * (rank - len(shape)), *shape)
    return arrays, smooth, numpy


def numbers(m: Machine, value: Any) -> Any:
    """A number, or a list or array of them, with a row for each world if it varies; else None."""
    if type(value) is Column and type(value.table) is list and NATIVE.keys() | NUMPY >= set(map(type, value.table)):
        return np.array(value.table, float)[value.read(m.worlds)]
    if not is_sequence(value):
        return read(value, m.worlds) if form_of(value) else None
    rows = []
    for part in value.items:
        if (row := numbers(m, part)) is None:
            return None
        rows.append(row if isinstance(part, Symbolic) else np.broadcast_to(row, (m.worlds.size, *np.shape(row))))
    return np.stack(rows, axis=1, dtype=float) if len({row.shape for row in rows}) == 1 else None


def _column(m: Machine, function: Any, arrays: Sequence[Any], smooth: bool = True, numpy: bool = True) -> Column | None:
    try:
        with np.errstate(all="raise", under="ignore"):
            data = function(*arrays)
    except (FloatingPointError, TypeError, ValueError):
        return None
    m.plain_cost += m.worlds.size // 10
    fits = type(data) is np.ndarray and data.dtype.type in NUMPY
    return Column(m.worlds, data, None, smooth and data.dtype == float, numpy) if fits else None


def binary(m: Machine, operator: Any, a: Any, b: Any) -> Any:
    if type(a) in NATIVE and type(b) in NATIVE:
        return operator(a, b)
    if type(a) is Column or type(b) is Column:
        found = _fast(m, operator, a, b) if operator in _FAST else _dot(m, a, b) if operator is op.matmul else None
        if found is not None:
            return found
    elif type(a) is Box or type(b) is Box:
        (first, left), (second, right) = ((v.kind, v.items) if is_sequence(v) else (type(v), v) for v in (a, b))
        if operator is op.add and first is second and first in (list, tuple):
            return Box(first, [*left, *right])
        if operator is op.mul and {first, second} in ({list, int}, {tuple, int}):
            return Box(second if first is int else first, left * right)
    result = each(m, operator, a, b)
    return owned(result) if operator in (op.add, op.mul, op.or_) else result


def _fast(m: Machine, operator: Any, a: Any, b: Any) -> Column | None:
    found = _operands(m, (a, b)) or _operands(m, (_as_floats(m, a, operator, b), _as_floats(m, b, operator, a)))
    if found is None or (operator is op.pow and not found[1]):  # NumPy's last digit may differ
        return None
    (x, y), smooth, numpy = found
    if operator in _COMPARISONS and not numpy:
        return Column(m.worlds, operator(x, y))
    if operator in _DIVISIONS and not numpy and not (y.all() if type(y) is np.ndarray else y):
        return None
    if numpy or operator in _BITWISE or (kind := np.result_type(x, y)) == np.float64:
        return _column(m, operator, (x, y), smooth, numpy)
    if operator is op.mul and abs(np.multiply(x, y, dtype=float)).max() >= EXACT_INTS:
        return None
    data = operator(np.asarray(x, np.int64), y)
    return Column(m.worlds, data) if kind == np.bool_ or np.maximum.reduce(abs(data)) < EXACT_INTS else None


def _as_floats(m: Machine, value: Any, operator: Any, other: Any) -> Any:
    """A mix of ints and floats, as from `max(0, x)`, acts as floats beside a float or in a comparison."""
    mixed = type(value) is Column and type(value.table) is list and NATIVE.keys() >= set(map(type, value.table))
    if mixed and (form := form_of(other)) and not form[2] and (form[0] is np.float64 or operator in _COMPARISONS):
        floats = numbers(m, value)
        return Column(m.worlds, floats, None, value.smooth) if abs(floats).max() < EXACT_INTS else value
    return value


def _dot(m: Machine, a: Any, b: Any) -> Column | None:
    left, right = (form[1] if (form := form_of(value)) else () for value in (a, b))
    if not (0 < len(left) < 3 and 0 < len(right) < 3 and left[-1] == right[0] and is_smooth([a, b])):
        return None
    m.meter.reserve(8 * m.worlds.size * math.prod(left[:-1] + right[1:]))
    i, k = "i" * (len(left) - 1), "k" * (len(right) - 1)
    return _column(m, np.einsum, [f"...{i}j,...j{k}->...{i}{k}", read(a, m.worlds), read(b, m.worlds)])


def unary(m: Machine, operator: Any, value: Any) -> Any:
    fits = depth(value) is not None and (value.numpy or value.data.dtype != bool)
    if fits and (result := _column(m, operator, [value.read(m.worlds)], value.smooth, value.numpy)) is not None:
        return result
    return operator(value) if type(value) in NATIVE else each(m, operator, value)


def mathematical(m: Machine, function: Any, args: Sequence[Any], *, elementwise: bool = False) -> Column | None:
    """A function of `math`, NumPy or the built-ins, on whole columns."""
    if function is np.dot and len(args) == 2:
        return _dot(m, *args)
    whole_array = len(args) == 1 and (function in _ALONG_ROWS or function is np.array or function is np.asarray)
    if whole_array and is_sequence(args[0]) and is_smooth(part for part in args[0].items if depth(part) is not None):
        args = [None if (rows := numbers(m, args[0])) is None else Column(m.worlds, rows, None, True, True)]
    if Column not in map(type, args) or not (found := _operands(m, args)):
        return None
    arrays, smooth, numpy = found
    x, scalar = arrays[0], all(np.ndim(array) <= 1 for array in arrays)
    if len(args) == 1 and scalar and function is float:
        return Column(m.worlds, x.astype(float), None, smooth)
    if len(args) == 1 and scalar and function in _ROUNDINGS and (x.dtype != bool or not numpy or function is int):
        whole = _ROUNDINGS[function](x.astype(float))
        return Column(m.worlds, whole.astype(np.int64)) if abs(whole).max() < EXACT_INTS else None
    if not smooth:  # a discrete result must be Python's own to the last digit
        return None
    if whole_array and not scalar:
        along = function in _ALONG_ROWS
        return _column(m, lambda rows: function(rows, axis=1), [x.reshape(len(x), -1)]) if along else args[0]
    if function in _MATH and scalar and len(args) == getattr(_MATH[function], "nin", 1):
        return _column(m, _MATH[function], arrays, numpy=False) if all(np.isfinite(a).all() for a in arrays) else None
    elementwise |= type(function) is np.ufunc and not function.signature
    elementwise |= len(args) == 3 and (function is np.clip or (function is np.where and not scalar))
    return _column(m, function, arrays) if elementwise else None
