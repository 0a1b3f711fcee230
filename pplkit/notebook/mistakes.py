"""Mistakes that show in a `%%ppl` cell's text before anything runs, and names that hide pplkit's in any cell."""

from __future__ import annotations

import ast
import linecache
import re
import reprlib
from collections.abc import Mapping
from traceback import walk_tb
from typing import Any

import pplkit
from pplkit.errors import PPLSyntaxError, PPLTypeError
from pplkit.notebook.source import Source
from pplkit.notebook.syntax import model_names_at
from pplkit.scopes import walk_scope

EVIDENCE = ("condition", "observe", "observe_all", "factor")


def query_of(statements: list[ast.stmt], source: Source) -> ast.expr:
    """The expression on the cell's last line."""
    advice = "End the cell with the value that you want to know about"
    match statements[-1] if statements else None:
        case ast.Expr(value=query) | ast.Return(value=ast.expr() as query):
            called = ast.unparse(query.func).rpartition(".")[2] if isinstance(query, ast.Call) else None
            if called not in (*EVIDENCE, "print", "display", "viz"):
                return query
            problem = f"{called}(...) has no value to ask about"
        case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target) | ast.AugAssign(target=target):
            problem, advice = "this is an assignment", f"Add a line that says just: {ast.unparse(target)}"
        case ast.FunctionDef(name=name):
            problem, advice = "this is a definition", f"Add a line that calls it: {name}(...)"
        case None:
            problem = "this cell has no code"
        case _:
            problem, advice = "this is not an expression", f"{advice}, not indented"
    message = f"The last line of a %%ppl cell is the query, but {problem}. {advice}"
    raise source.at(statements[-1].lineno if statements else 1, PPLSyntaxError(message))


def check_scope(statements: list[ast.stmt], source: Source) -> None:
    """Refuse what would quietly mean something else once the cell is the body of a function."""
    tree = ast.Module(statements, [])
    for node in walk_scope(tree):
        if isinstance(node, ast.Return) and node is not statements[-1]:
            message = (
                "Only the last line of a %%ppl cell may be a return. Assign the result to a variable and end the cell "
                "with it, or move these lines into a function."
            )
            raise source.at(node.lineno, PPLSyntaxError(message))
        if isinstance(node, ast.Yield | ast.YieldFrom):
            raise source.at(node.lineno, PPLSyntaxError("A %%ppl cell cannot yield. End it with a list of the values."))
    for node in ast.walk(tree):
        if isinstance(node, ast.Global):
            message = (
                f"A model's variables are its own, so `global {node.names[0]}` cannot work. To change one from inside "
                f"a function, write `nonlocal {node.names[0]}`. To keep the posterior, use %%ppl --as NAME."
            )
            raise source.at(node.lineno, PPLSyntaxError(message))
        if isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
            raise source.at(
                node.lineno, PPLSyntaxError("A model cannot `import *`. Move this line to an earlier cell.")
            )


def hidden_function(
    statements: list[ast.stmt], namespace: Mapping[str, Any], public_names: Mapping[str, Any]
) -> tuple[int, PPLTypeError] | None:
    """The first call of a pplkit function whose name the notebook has given to something else, with its line."""
    for node in ast.walk(ast.Module(statements, [])):
        match node:
            case ast.Call(func=ast.Name(id=name)) if name in public_names and not callable(namespace.get(name, len)):
                if name not in model_names_at(node, statements):
                    return node.lineno, PPLTypeError(_hides(name, namespace[name]))
    return None


def explain_hidden_call(error: BaseException) -> None:
    """If the error came of calling a variable that hides a pplkit function, add that to its message."""
    if type(error) is not TypeError or not error.__traceback__:
        return
    *_, (frame, line) = walk_tb(error.__traceback__)
    own = {} if frame.f_locals is frame.f_globals else frame.f_locals  # an import would not bring these back
    for name in re.findall(r"(?<![\w.])(\w+)\s*\(", linecache.getline(frame.f_code.co_filename, line)):
        value = frame.f_globals.get(name, len)
        blamed = re.fullmatch(rf"'([\w.]+\.)?{re.escape(type(value).__name__)}' object is not callable", str(error))
        if blamed and name in pplkit.__all__ and name not in own:
            error.args = (f"{error}. {_hides(name, value)}",)  # not a note, which older IPythons do not show


def way_back(*names: str) -> str:
    return f"To use pplkit's instead, rename yours and run: from pplkit import {', '.join(names)}"


def _hides(name: str, value: Any) -> str:
    return f"The notebook's variable {name} = {reprlib.repr(value)} hides pplkit's function {name}(). {way_back(name)}"
