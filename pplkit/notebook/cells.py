"""Turns the body of a `%%ppl` cell into an ordinary function of no arguments.

The function is compiled from real source, line for line with the cell:

    %%ppl --as belief                       def model(data=data):  # %%ppl --as belief
    data = data[:slider(1, 9)]                  data = data[:data_control]
    ...                                         ...
    weight                                      return weight

Its globals are the notebook's names as they stood when the cell ran, and the controls' values.
"""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable, Iterable, Mapping
from types import CodeType
from typing import Any

from pplkit.errors import PPLNameError, PPLSyntaxError
from pplkit.names import expression_names
from pplkit.notebook import mistakes
from pplkit.notebook.controls import Control, menu, slider, textbox
from pplkit.notebook.source import Source, notebook_names
from pplkit.notebook.syntax import assigned_before_use, free_names, model_names_at, resolve, unused_name
from pplkit.scopes import bound_by, names_in, walk_scope


class Cell:
    """A parsed `%%ppl` cell: its controls, its variables and the notebook's names that it uses."""

    def __init__(self, line: str, body: str, shell: Any, public_names: Mapping[str, Any]) -> None:
        self._shell = shell
        self._title = f"%%ppl {line.strip()}".rstrip()
        body = body.replace("\r\n", "\n").replace("\r", "\n").rstrip() + "\n"
        self._source = Source(f"# {self._title}\n{body}", shell)
        self._statements, self._indent = _parse(body, self._source)
        tree = ast.Module(self._statements, [])

        self.variables = bound_by(walk_scope(tree))
        notebook = notebook_names(shell)
        needed = names_in(tree) - assigned_before_use(self._statements)
        self.namespace = {name: notebook[name] for name in needed if name in notebook}
        self.taken = names_in(tree) | bound_by(ast.walk(tree))
        mistakes.check_scope(self._statements, self._source)
        if hidden := mistakes.hidden_function(self._statements, self.namespace, public_names):
            raise self._source.at(*hidden)
        query = mistakes.query_of(self._statements, self._source)
        self.names = expression_names(query)
        self.is_blank = len(self._statements) == 1 and isinstance(query, ast.Constant) and query.value is ...

        self.controls: dict[str, Control] = {}
        self._slots: dict[str, str] = {}  # control -> the global through which the model reads it
        self._control_calls: dict[ast.Call, str] = {}
        self._find_controls(tree)
        self._code = self._compile("return", [])

    def model(self, values: Mapping[str, Any]) -> Callable[[], Any]:
        """The cell's model, with its controls at `values`."""
        return self._define(self._code, self.namespace, values)

    def extended(
        self, values: Mapping[str, Any], answer: str, lines: list[str], namespace: dict[str, Any]
    ) -> Callable[[], Any]:
        """A model that keeps the cell's query in the variable `answer`, then goes on with `lines`."""
        return self._define(self._compile(f"{answer} =", lines), namespace, values)

    def _define(self, code: CodeType, namespace: dict[str, Any], values: Mapping[str, Any]) -> Callable[[], Any]:
        positions = {slot: values[name] for name, slot in self._slots.items()}
        # The function lands in a dict of its own, so it cannot hide a `model` of the notebook's.
        defined: dict[str, Any] = {}
        exec(code, {"__name__": "__main__", **namespace, **positions}, defined)
        return defined["model"]

    def _compile(self, ending: str, more: Iterable[str]) -> CodeType:
        # As in a normal cell, `data = data[:n]` starts from the notebook's value.
        inherited = sorted(self.variables & self.namespace.keys())
        header = f"def model({', '.join(f'{name}={name}' for name in inherited)}):  # {self._title}"
        lines = [header, *self._body(ending), *((self._indent or "    ") + line for line in more), ""]
        return Source("\n".join(lines), self._shell, self._source.number).compile()

    def _body(self, ending: str) -> list[str]:
        """The cell's lines, indented, with names in place of the controls and `ending` before the query."""
        text = self._source.text.encode()  # the syntax tree counts columns in bytes
        starts = [0, 0, *itertools.accumulate(len(line) + 1 for line in text.split(b"\n"))]
        last = self._statements[-1]
        query = starts[last.lineno] + last.col_offset
        edits = [
            (query, query + len("return"), ending) if isinstance(last, ast.Return) else (query, query, ending + " ")
        ]
        for call, slot in self._control_calls.items():
            start, end = (
                starts[call.lineno] + call.col_offset,
                starts[call.end_lineno or 0] + (call.end_col_offset or 0),
            )
            breaks = "\n" * text.count(b"\n", start, end)
            edits.append((start, end, f"({slot}{breaks})" if breaks else slot))
        for start, end, new in sorted(edits, reverse=True):
            text = text[:start] + new.encode() + text[end:]

        as_typed = {
            number
            for node in ast.walk(ast.Module(self._statements, []))
            if isinstance(node, ast.Constant | ast.JoinedStr)  # indenting would change a string of several lines
            for number in range(node.lineno + 1, (node.end_lineno or 0) + 1)
        }
        lines = enumerate(text.decode().split("\n")[1:-1], start=2)
        return [line if self._indent or not line or number in as_typed else "    " + line for number, line in lines]

    def _find_controls(self, node: ast.AST, name: str = "", function: str = "") -> None:
        """Make a control for each call in the text.

        It is named after the nearest variable or keyword that receives it, or else the nearest function.
        """
        if isinstance(node, ast.Call) and self._makes_control(node):
            self._control_calls[node] = self._add_control(name or function, self._evaluate_control(node))
            return
        if isinstance(node, ast.Name) and isinstance(self.namespace.get(node.id), Control):
            self.controls[node.id], self._slots[node.id] = self.namespace[node.id], node.id
        match node:
            case ast.Call(func=ast.Name(id=called) | ast.Attribute(attr=called)) | ast.FunctionDef(name=called):
                function = called
        found = len(self._control_calls)
        for child, child_name in _named_children(node, name):
            self._find_controls(child, child_name, function)
        if isinstance(node, ast.JoinedStr) and len(self._control_calls) > found:
            message = "A control cannot be made inside an f-string. Assign it to a variable on the line above."
            raise self._source.at(node.lineno, PPLSyntaxError(message))

    def _makes_control(self, call: ast.Call) -> bool:
        function = resolve(call.func, self.namespace)
        if not any(function is maker for maker in (slider, menu, textbox)):
            return False
        return not names_in(call.func) & model_names_at(call, self._statements)

    def _evaluate_control(self, call: ast.Call) -> Control:
        unknown = self.variables - self.namespace.keys()
        if own := sorted(free_names(call) & (model_names_at(call, self._statements) | unknown)):
            message = (
                f"This control uses {own[0]}, which belongs to the model. Controls are made once, before the model "
                f"runs: write the value itself, or set {own[0]} in an earlier cell."
            )
            raise self._source.at(call.lineno, PPLNameError(message))
        return self._source.evaluate(call, dict(self.namespace))

    def _add_control(self, name: str, control: Control) -> str:
        kind = type(control).__name__.lower()
        outside = {key for key, value in self.namespace.items() if isinstance(value, Control)}
        name = unused_name(name or kind, self.controls.keys() | outside)
        slot = unused_name(f"{name}_control" if name.isidentifier() else "control", self.taken)
        self.taken.add(slot)
        self.controls[name], self._slots[name] = control, slot
        return slot


def _parse(body: str, source: Source) -> tuple[list[ast.stmt], str]:
    """The body's statements, numbered as in the cell, and the indentation that they share."""
    first = next((line for line in body.split("\n") if line.strip() and not line.lstrip().startswith("#")), "")
    indent = first[: len(first) - len(first.lstrip(" \t"))]
    try:
        statements = ast.parse(("if True:\n" if indent else "\n") + body).body
    except SyntaxError as error:
        raise source.unreadable(error) from None
    if not indent:
        return statements, ""
    block, *outside = statements
    assert isinstance(block, ast.If)
    if stray := block.orelse or outside:
        message = "This line is indented less than the first. Start them in the same column."
        raise source.at(stray[0].lineno, PPLSyntaxError(message))
    return block.body, indent


def _named_children(node: ast.AST, name: str) -> Iterable[tuple[ast.AST, str]]:
    """Each child of `node`, with the name that a control found there would take."""
    match node:
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=parts)) if len(targets) == len(parts):
            named = {part: ast.unparse(target) for target, part in zip(targets, parts, strict=True)}
            return [*((target, "") for target in targets), *named.items()]
        case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target) | ast.AugAssign(target) | ast.NamedExpr(target):
            name = ast.unparse(target)
        case ast.keyword(arg=str(keyword)):
            name = keyword
        case ast.Dict():
            return [
                (child, str(key.value) if isinstance(key, ast.Constant) else name)
                for key, value in zip(node.keys, node.values, strict=True)
                for child in (key, value)
                if child
            ]
        case ast.arguments():
            parameters = [*node.posonlyargs, *node.args][::-1][: len(node.defaults)][::-1] + node.kwonlyargs
            defaults = zip(node.defaults + node.kw_defaults, parameters, strict=True)
            return [(default, parameter.arg) for default, parameter in defaults if default]
    return [(child, name) for child in ast.iter_child_nodes(node)]
