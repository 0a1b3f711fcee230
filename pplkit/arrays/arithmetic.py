"""Operators and mathematical functions on whole columns, wherever NumPy provably agrees with Python.

Each fast path returns None where it cannot vouch for the answer, as for `1 / 0` or a huge integer, and the
real operation is then done value by value.
"""

from __future__ import annotations

import math
import operator as op
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..distributions.formulas import special
from .boxes import Box, readable
from .joining import form_of
from .machine import Machine
from .python import each
from .worlds import EXACT_INTS, NATIVE, NUMPY, Column, Symbolic

_COMPARISONS = {op.lt, op.le, op.gt, op.ge, op.eq, op.ne}
_DIVISIONS = {op.truediv, op.floordiv, op.mod}
_BITWISE = {op.and_, op.or_, op.xor}
_GROWING = {op.add, op.sub, op.mul}
_FAST = _COMPARISONS | _DIVISIONS | _BITWISE | _GROWING | {op.pow}

_MATH = {getattr(math, name): getattr(np, name) for name in ("exp", "expm1", "log", "log1p", "log2", "log10", "sqrt")}
_MATH |= {getattr(math, name): getattr(np, name) for name in ("sin", "cos", "tan", "tanh", "fabs", "hypot")}
_MATH |= {math.atan: np.arctan, math.atan2: np.arctan2, math.erf: lambda x: special().erf(x), math.pow: np.power}
_ROUNDINGS: dict[Any, Any] = {int: np.trunc, round: np.rint, math.floor: np.floor, math.ceil: np.ceil}
_REDUCTIONS = {np.sum, np.mean, np.max, np.min, np.prod, np.std, np.var, np.argmax, np.argmin, np.any, np.all}
_ELEMENTWISE = {np.where, np.clip}


def operands(m: Machine, values: Sequence[Any]) -> tuple[list[Any], bool, bool] | None:
    """The values as arrays that broadcast world by world; whether any is smooth; and whether any is NumPy's."""
    arrays, smooth, numpy, depth = [], False, False, 0
    for value in values:
        kind = type(value)
        if kind is Column and value.table is None:
            arrays.append(value.read(m.worlds))
            smooth, numpy, depth = smooth or value.smooth, numpy or value.numpy, max(depth, value.data.ndim - 1)
        elif (kind is float and value == value) or kind is bool or (kind is int and abs(value) < EXACT_INTS):
            arrays.append(value)
        elif kind in NUMPY or (kind is np.ndarray and value.dtype.type in NUMPY):
            arrays.append(value)
            numpy, depth = True, max(depth, value.ndim)
        else:
            return None
    if depth:
        sizes = [np.size(a) // (m.worlds.size if type(v) is Column else 1) for a, v in zip(arrays, values, strict=True)]
        m.worlds.meter.reserve(8 * m.worlds.size * max(sizes))
        arrays = [
            a.reshape(len(a), *[1] * (depth + 1 - a.ndim), *a.shape[1:]) if type(v) is Column else a
            for a, v in zip(arrays, values, strict=True)
        ]
    return arrays, smooth, numpy


def numbers(m: Machine, value: Any) -> Any:
    """A number, or a list or array of them, as floats with a row for each world if it varies; else None."""
    if type(value) is Box and value.kind in (list, tuple):
        parts = [numbers(m, part) for part in value.items]
        if not parts or any(part is None for part in parts):
            return None
        varying = [isinstance(part, Symbolic) for part in value.items]
        rows = [
            p if v else np.broadcast_to(p, (m.worlds.size, *np.shape(p))) for p, v in zip(parts, varying, strict=True)
        ]
        return np.stack(rows, axis=1, dtype=float) if len({row.shape for row in rows}) == 1 else None
    if type(value) is not Column:
        return value if form_of(value) else None
    if value.table is None:
        return value.read(m.worlds)
    if type(value.table) is list and NATIVE.keys() | NUMPY.keys() >= set(map(type, value.table)):
        return np.array(value.table, float)[value.read(m.worlds)]
    return None


def _column(m: Machine, compute: Callable[[], Any], smooth: bool, numpy: bool) -> Column | None:
    try:
        with np.errstate(all="raise", under="ignore"):
            data = compute()
    except (FloatingPointError, TypeError, ValueError):
        return None
    if type(data) is not np.ndarray or data.dtype.type not in NUMPY:
        return None
    m.plain_cost += m.worlds.size // 10
    return Column(m.worlds, data, None, smooth and data.dtype == float, numpy)


def binary(m: Machine, operator: Any, a: Any, b: Any) -> Any:
    if type(a) in NATIVE and type(b) in NATIVE:
        return operator(a, b)
    a, b = readable(a), readable(b)
    if type(a) is Column or type(b) is Column:
        result = (
            _fast_binary(m, operator, a, b) if operator in _FAST else _dot(m, a, b) if operator is op.matmul else None
        )
        if result is not None:
            return result
    elif type(a) is Box or type(b) is Box:
        kinds = [value.kind if type(value) is Box else type(value) for value in (a, b)]
        items = [value.items if type(value) is Box else value for value in (a, b)]
        if operator is op.add and kinds[0] is kinds[1] and kinds[0] in (list, tuple):
            return Box(kinds[0], [*items[0], *items[1]])
        if operator is op.mul and kinds in ([list, int], [tuple, int], [int, list], [int, tuple]):
            return Box(kinds[kinds[0] is int], items[0] * items[1])
    return each(m, operator, a, b, fresh=operator in (op.add, op.mul, op.or_))


def _fast_binary(m: Machine, operator: Any, a: Any, b: Any) -> Column | None:
    if type(a) is Column and type(a.table) is list:
        a = _as_floats(m, a, operator, b)
    if type(b) is Column and type(b.table) is list:
        b = _as_floats(m, b, operator, a)
    found = operands(m, (a, b))
    if found is None:
        return None
    (x, y), smooth, numpy = found
    if operator in _COMPARISONS and not numpy:
        return Column(m.worlds, operator(x, y))
    if operator is op.pow and not smooth:  # NumPy's last digit may differ
        return None
    if numpy or operator in _BITWISE:
        return _column(m, lambda: operator(x, y), smooth, numpy)
    if operator in _DIVISIONS and not (y.all() if type(y) is np.ndarray else y):
        return None
    if _is_float(x) or _is_float(y):
        return _column(m, lambda: operator(x, y), smooth, False)
    if operator is op.mul and abs(np.multiply(x, y, dtype=float)).max() >= EXACT_INTS:
        return None
    small = np.result_type(x, y) == np.bool_
    data = operator(x.astype(np.int64, copy=False) if type(x) is np.ndarray else np.int64(x), y)
    return Column(m.worlds, data) if small or operator not in _GROWING or abs(data).max() < EXACT_INTS else None


def _is_float(x: Any) -> bool:
    return type(x) is float or (type(x) is np.ndarray and x.dtype == float)


def _as_floats(m: Machine, column: Column, operator: Any, other: Any) -> Column:
    """A mix of ints and floats, as from `max(0, x)`, acts as floats beside a float or in a comparison."""
    form = form_of(other)
    if form and not form[2] and (form[0] is np.float64 or operator in _COMPARISONS):
        floats = numbers(m, column) if NATIVE.keys() >= set(map(type, column.table)) else None
        if floats is not None and abs(floats).max() < EXACT_INTS:
            return Column(m.worlds, floats, None, column.smooth)
    return column


def _dot(m: Machine, a: Any, b: Any) -> Column | None:
    forms = form_of(a), form_of(b)
    if not (forms[0] and forms[1] and any(type(v) is Column and v.smooth for v in (a, b))):
        return None
    left, right = ({1: "j", 2: letters}.get(len(f[1])) for f, letters in zip(forms, ("ij", "jk"), strict=True))  # type: ignore[index]
    if not left or not right or forms[0][1][-1] != forms[1][1][0]:
        return None
    x, y = (v.read(m.worlds) if type(v) is Column else v for v in (a, b))
    m.worlds.meter.reserve(8 * m.worlds.size * math.prod(forms[0][1][:-1] + forms[1][1][1:]))
    rule = f"...{left},...{right}->...{(left + right).replace('j', '')}"
    return _column(m, lambda: np.einsum(rule, x, y), True, True)


def unary(m: Machine, operator: Any, value: Any) -> Any:
    if type(value) in NATIVE:
        return operator(value)
    if type(value) is Column and value.table is None and (value.numpy or value.data.dtype != bool):
        result = _column(m, lambda: operator(value.read(m.worlds)), value.smooth, value.numpy)
        if result is not None:
            return result
    return each(m, operator, value)


def mathematical(m: Machine, function: Any, args: Sequence[Any]) -> Column | None:
    """A function of `math`, NumPy or the built-ins, on whole columns."""
    if function is np.dot and len(args) == 2:
        return _dot(m, *args)
    if len(args) == 1 and type(args[0]) is Box and (function in _REDUCTIONS or function in (np.array, np.asarray)):
        if not any(type(part) is Column and part.smooth and part.table is None for part in args[0].items) or args[
            0
        ].kind not in (list, tuple):
            return None
        stacked = numbers(m, args[0])
        args = [None if stacked is None else Column(m.worlds, stacked, None, True, True)]
    found = operands(m, args) if any(type(arg) is Column for arg in args) else None
    if found is None:
        return None
    arrays, smooth, numpy = found
    x, scalar = arrays[0], all(np.ndim(array) <= 1 for array in arrays)
    if len(args) == 1 and function in (np.array, np.asarray) and not scalar:
        return args[0]
    if len(args) == 1 and scalar and (function in _ROUNDINGS or function is float):
        if function is float:
            return Column(m.worlds, x.astype(float), None, smooth)
        whole = x.dtype != bool or not numpy or function is int
        fits = whole and abs(x.astype(float)).max() < EXACT_INTS
        return Column(m.worlds, _ROUNDINGS[function](x.astype(float)).astype(np.int64)) if fits else None
    if not smooth:  # a discrete result must be Python's own to the last digit
        return None
    if function in _MATH and scalar and len(args) == getattr(_MATH[function], "nin", 1):
        finite = all(np.isfinite(array).all() for array in arrays)
        return _column(m, lambda: _MATH[function](*arrays), True, False) if finite else None
    if (type(function) is np.ufunc and function.nin == len(args) and not function.signature) or (
        function in _ELEMENTWISE and len(args) == 3 and (function is np.clip or not scalar)
    ):
        return _column(m, lambda: function(*arrays), True, True)
    if len(args) == 1 and not scalar:
        flat = x.reshape(len(x), -1)
        if function in _REDUCTIONS or function in (np.cumsum, np.linalg.norm):
            return _column(m, lambda: function(flat, axis=1), True, True)
    return None


def elementwise(m: Machine, function: Any, args: Sequence[Any]) -> Column | None:
    """A function that treats an array as so many separate numbers."""
    found = operands(m, args)
    return _column(m, lambda: function(*found[0]), True, True) if found and found[1] else None
