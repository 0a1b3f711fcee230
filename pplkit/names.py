"""What a model calls its result, read from its source, to label a picture or to pick out a part."""

from __future__ import annotations

import ast
from collections.abc import Callable
from types import FunctionType
from typing import Any

from .errors import PPLValueError, nearest
from .source import definition
from .values import fields, show

Names = str | tuple[str, ...] | None

_LONGEST = 40


def expression_names(expression: ast.expr) -> Names:
    """The text of an expression, or of each part of a tuple or list; None if it is too long for a label."""
    if isinstance(expression, (ast.Tuple, ast.List)) and not any(isinstance(e, ast.Starred) for e in expression.elts):
        return tuple(text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…" for text in _texts(expression.elts))
    (text,) = _texts([expression])
    return text if len(text) <= _LONGEST and not isinstance(expression, (ast.Dict, ast.Constant)) else None


def _texts(expressions: list[ast.expr]) -> list[str]:
    return [ast.unparse(expression) for expression in expressions]


def result_names(function: Any, depth: int = 3) -> Names:
    """The names in a function's one return expression. `lambda: coin(14)` takes those of `coin`."""
    function = getattr(function, "func", function)  # a functools.partial
    function = getattr(function, "__wrapped__", function)
    node = definition(function) if isinstance(function, FunctionType) else None
    if node is None or function.__module__ == "pplkit.language":
        return None
    found = [node.body] if isinstance(node, ast.Lambda) else _returned(node)
    if len({ast.dump(expression) for expression in found}) != 1:
        return None
    expression = found[0]
    if depth and isinstance(expression, ast.Call) and isinstance(expression.func, ast.Name):
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        name = expression.func.id
        called = cells[name].cell_contents if name in cells else function.__globals__.get(name)
        if getattr(called, "__globals__", None) is function.__globals__:
            return result_names(called, depth - 1) or expression_names(expression)
    return expression_names(expression)


def _returned(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.Return):
        return [node.value] if node.value else []
    children = [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.FunctionDef | ast.expr)]
    return [expression for child in children for expression in _returned(child)]


def part_of(whole: Names, key: Any) -> tuple[Callable[[Any], Any], Names]:
    """A function that picks a part of a result by its key, position or name; and what to call that part."""
    names = whole if isinstance(whole, tuple) else ()
    label = key if isinstance(key, str) else f"{whole if isinstance(whole, str) else 'value'}[{key}]"
    if key in names:
        key = names.index(key)
    elif isinstance(key, int) and -len(names) <= key < len(names):
        label = names[key]

    def part(value: Any) -> Any:
        try:
            by_name = isinstance(key, str) and not isinstance(value, dict) and type(value) not in (tuple, list)
            return getattr(value, key) if by_name else value[key]
        except (LookupError, AttributeError, TypeError):
            known = [str(name) for name in names or fields(value) or ()]
            advice = nearest(key, known) if known else " Give a function of the value instead."
            raise PPLValueError(f"marginal: {show(value)} has no part {key!r}.{advice}") from None

    return part, label
