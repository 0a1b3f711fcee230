"""Reading Python as students type it: which names it binds and uses, and errors that point at their line."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Container, Mapping
from types import ModuleType
from typing import Any

from pplkit.errors import PPLSyntaxError
from pplkit.scopes import DEFINITIONS, bound_by, names_in, walk_scope


def free_names(expression: ast.AST) -> set[str]:
    """The names that an expression needs from outside itself."""
    return names_in(expression) - bound_by(ast.walk(expression))


def assigned_before_use(statements: list[ast.stmt]) -> set[str]:
    """The names that the statements are sure to set before they read them, so that any earlier value is unused."""
    assigned: set[str] = set()
    read: set[str] = set()
    for statement in statements:
        if isinstance(statement, ast.Assign):
            names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
            read |= {name.id for name in names if isinstance(name.ctx, ast.Load)}
            assigned |= bound_by(node for target in statement.targets for node in walk_scope(target)) - read
        read |= names_in(statement)
    return assigned


def model_names_at(node: ast.AST, statements: list[ast.stmt]) -> set[str]:
    """The names that the model may have bound by the time it reaches `node`."""
    place = next(i for i, statement in enumerate(statements) if node in ast.walk(statement))
    statement = statements[place]
    # A function's body can run after any later line.
    earlier = statements if isinstance(statement, DEFINITIONS) else statements[:place]
    # In `beta = beta(2, 2)` the name on the right is still the notebook's.
    pending = statement.value if isinstance(statement, ast.Assign | ast.AnnAssign) else statement
    return bound_by(walk_scope(ast.Module(earlier, []))) | bound_by(ast.walk(pending or statement))


def resolve(node: ast.expr, namespace: Mapping[str, Any]) -> Any:
    """What a name such as `slider` or `ppl.slider` stands for, or None."""
    if isinstance(node, ast.Attribute) and isinstance(owner := resolve(node.value, namespace), ModuleType):
        return getattr(owner, node.attr, None)
    return namespace.get(node.id) if isinstance(node, ast.Name) else None


def unused_name(name: str, taken: Container[str]) -> str:
    candidates = itertools.chain([name], (f"{name}_{n}" for n in itertools.count(2)))
    return next(candidate for candidate in candidates if candidate not in taken)


def explain(error: SyntaxError) -> str:
    """Python's complaint, or a better one for the slips that come of pasting and of mixing up the magics."""
    line = error.text or ""
    if "invalid character" in error.msg and any(quote in line for quote in "\u2018\u2019\u201c\u201d"):
        return "Python cannot read curly quotes. Retype them as straight ones: \" or '."
    if "U+00A0" in error.msg:
        return "This line has a non-breaking space, as pasted text often does. Retype its spaces."
    if line.lstrip().startswith(("%", "!")):
        return "A model is plain Python. Move this line to a cell of its own."
    return f"Python cannot read this: {error.msg.rstrip('.?')}."


def parse_expression(text: str, example: str) -> ast.expr:
    """One expression from a magic's line, which may end in a semicolon or a comment."""
    try:
        statements = ast.parse(text.strip()).body
    except SyntaxError as error:
        raise PPLSyntaxError(f"{explain(error)} In `{text.strip()}`, write something like: {example}") from None
    match statements:
        case [ast.Expr(value=expression)]:
            return expression
        case [ast.Assign()]:
            raise PPLSyntaxError(f"`{text.strip()}` is an assignment. To compare two values, write == in place of =.")
    raise PPLSyntaxError(f"This needs one Python expression, as in: {example}")
