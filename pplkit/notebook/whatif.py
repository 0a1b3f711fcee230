"""What-if questions: evidence and variables added to a cell's model after the fact."""

from __future__ import annotations

import ast
import itertools
import keyword
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pplkit.errors import PPLNameError, PPLSyntaxError, PPLValueError, nearest
from pplkit.notebook.cells import Cell
from pplkit.notebook.mistakes import hidden_function
from pplkit.notebook.syntax import free_names, parse_expression, unused_name
from pplkit.scopes import names_in


@dataclass(frozen=True, eq=False)
class Step:
    """One `%ppl` line."""

    text: str  # as it is listed
    expression: str  # as it is run
    mentions: set[str]  # every name and part of an expression in it
    uses: dict[str, Any]  # the notebook's names, bound when the line ran
    serial: int


class WhatIf:
    """The `%ppl` lines in force for one cell's model."""

    def __init__(self, cell: Cell, public_names: Mapping[str, Any]) -> None:
        self._cell = cell
        self._public_names = public_names
        self._serials = itertools.count()
        self.lets: dict[str, Step] = {}
        # By the notebook cell that added it. A rerun keeps its place, since one condition may guard the next.
        self.evidence: dict[str, list[Step]] = {}

    def in_force(self) -> list[Step]:
        return [step for steps in self.evidence.values() for step in steps]

    def listing(self) -> str:
        evidence = "; ".join(step.text for step in self.in_force()) or "none from %ppl"
        return f"Evidence in force: {evidence}" + (f"   (defined by let: {', '.join(self.lets)})" if self.lets else "")

    def read_evidence(self, verb: str, text: str, notebook: Mapping[str, Any]) -> Step:
        pair = verb.startswith("observe")
        example = f"%ppl {verb} " + {"condition": "x > 0", "factor": "-2 * cost"}.get(verb, "Normal(mu, 1), seen")
        expression = parse_expression(text, example)
        arguments = expression.elts if isinstance(expression, ast.Tuple) else [expression]
        function = verb
        if verb == "observe" and len(arguments) == 1:
            function = "condition"
        elif len(arguments) != (2 if pair else 1):
            takes = "a distribution and what was seen" if pair else "one expression (join tests with `and`)"
            raise PPLSyntaxError(f"%ppl {verb} takes {takes}, as in: {example}")
        listed = ", ".join(map(ast.unparse, arguments))
        # The model may well have a variable called `condition`.
        alias = unused_name(function, self._cell.variables | self.lets.keys() | names_in(expression))
        call = ast.Call(ast.Name(alias, ast.Load()), arguments, [])
        return self.read(f"{verb} {listed}", call, {**notebook, alias: self._public_names[function]})

    def read_let(self, text: str, notebook: Mapping[str, Any]) -> tuple[str, Step]:
        example = "%ppl let same = left == right"
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (equals and name.isidentifier()) or keyword.iskeyword(name) or value.startswith("="):
            raise PPLSyntaxError(f"%ppl let needs a name, = and an expression, as in: {example}")
        expression = parse_expression(value, example)
        if name in self._cell.variables or name in self._namespace():
            raise PPLNameError(f"The model already uses the name {name}. Give the new variable another.")
        return name, self.read(f"let {name} = {ast.unparse(expression)}", expression, notebook, defines=name)

    def read(self, text: str, expression: ast.expr, notebook: Mapping[str, Any], defines: str = "") -> Step:
        """Check the names in `expression`, and bind those that are the notebook's."""
        variables = self._cell.variables | self.lets.keys() - {defines}
        mentions = {ast.unparse(node) for node in ast.walk(expression) if isinstance(node, ast.expr)}
        if unknown := sorted(free_names(expression) - variables - notebook.keys()):
            advice = nearest(unknown[0], sorted(variables)) if variables else " Define it with %ppl let."
            raise PPLNameError(f"Neither the model nor the notebook has a variable {unknown[0]}.{advice}")
        outside = {name: notebook[name] for name in names_in(expression) - variables if name in notebook}
        if hidden := hidden_function([ast.Expr(expression)], outside, self._public_names):
            _, error = hidden
            raise error

        # One name may have meant different things on different lines, so each meaning gets a name of its own.
        known, uses = self._namespace(), {}
        for name, value in outside.items():
            if name == defines or known.get(name, value) is not value:
                name = _rename(expression, name, self._cell.taken | known.keys() | variables | {defines})
            uses[name] = value
        return Step(text, ast.unparse(expression), mentions, uses, next(self._serials))

    def withdraw(self, cell: str) -> None:
        """Drop the evidence that one notebook cell added."""
        self.evidence.get(cell, []).clear()

    def retract(self, text: str) -> None:
        """Drop the latest evidence that contains the name or expression `text`."""
        wanted = ast.unparse(parse_expression(text, "%ppl retract clash"))
        found = [step for step in self.in_force() if wanted in step.mentions]
        if not found:
            raise PPLValueError(
                f"No %ppl evidence mentions {wanted}. (To drop evidence written in the %%ppl cell, edit that cell.)\n"
                + self.listing()
            )
        latest = max(found, key=lambda step: step.serial)
        self.evidence = {cell: [s for s in steps if s is not latest] for cell, steps in self.evidence.items()}

    def model(self, values: Mapping[str, Any], query: Step | None) -> Callable[[], Any]:
        """The cell's model with everything in force. It returns `query`, or else what the cell asks."""
        lines: list[str] = []
        defined: set[str] = set()

        def define(names: Iterable[str], within: tuple[str, ...] = ()) -> None:
            for name in names:
                if name in within:
                    raise PPLValueError(f"{' and '.join(within)} are defined by each other. Give one a new name.")
                if name not in defined:
                    define(self._lets_in(self.lets[name], but=name), (*within, name))
                    defined.add(name)
                    lines.append(f"{name} = {self.lets[name].expression}  # %ppl let")

        # Variables come as late as they can, so that `condition n > 0` protects `let share = 1 / n`.
        for step in self.in_force():
            define(self._lets_in(step))
            lines.append(f"{step.expression}  # %ppl")
        define(self.lets)
        namespace = self._namespace() | (query.uses if query else {})
        answer = unused_name("answer", self._cell.taken | namespace.keys() | defined)
        lines.append(f"return {query.expression if query else answer}  # %ppl query")
        return self._cell.extended(values, answer, lines, namespace)

    def _lets_in(self, step: Step, but: str = "") -> list[str]:
        return [name for name in self.lets if name in step.mentions and name != but]

    def _namespace(self) -> dict[str, Any]:
        steps = [*self.lets.values(), *self.in_force()]
        return self._cell.namespace | {name: value for step in steps for name, value in step.uses.items()}


def _rename(expression: ast.expr, name: str, taken: set[str]) -> str:
    new = unused_name(name, taken | names_in(expression))
    for node in ast.walk(expression):
        if isinstance(node, ast.Name) and node.id == name:
            node.id = new
        elif isinstance(node, ast.arg) and node.arg == name:
            node.arg = new
    return new
