"""Grammars of programs."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property, partial
from math import inf
from typing import Any

from ..distributions.formulas import log_sum
from ..errors import PPLTypeError, PPLValueError
from ..stack import deep_stack
from ..values import show
from . import guards
from .base import TreeDistribution, alternatives
from .derivations import by_their_heads, heads_below
from .interpreter import Interpreter
from .readings import Reader
from .templates import filled
from .trees import Rule, Tree, assemble


class Program(Tree):
    """A tree of rules that prints as Python and can be called. It is compared by value.

    >>> double = ProgramGrammar({"E": ["E + E", "x"]}, inputs=["x"]).program("x+x")
    >>> str(double), double(4), double.size
    ('x + x', 8, 3)
    """

    __slots__ = ("_function", "_interpreter")
    _function: Callable[..., Any]  # of every variable
    _interpreter: Interpreter

    def __init__(self, *_: Any) -> None:
        raise PPLTypeError('A program comes from its grammar: write grammar.program("x + 1"), or sample(grammar).')

    def __call__(self, *inputs: Any) -> Any:
        names = self._interpreter.inputs
        if len(inputs) != len(names):
            raise PPLTypeError(f"The program takes {len(names)} inputs, {list(names)}, but got {len(inputs)}.")
        with deep_stack():
            return guards.run(self._interpreter.whole(self._function), *inputs)

    def __str__(self) -> str:
        def syntax(rule: Rule, holes: tuple[ast.expr, ...]) -> Any:
            return filled(self._interpreter.templates[rule].syntax, holes.__getitem__)

        with deep_stack():
            return ast.unparse(assemble(self.rules(), syntax))

    def __reduce__(self) -> tuple[Any, ...]:
        return assemble, (self.rules(), partial(_program, self._interpreter))


def _program(interpreter: Interpreter, rule: Rule, subtrees: tuple[Program, ...]) -> Program:
    program = Program.__new__(Program)
    program._fill(rule, subtrees)
    program._interpreter = interpreter
    program._function = interpreter.builders[rule](*[subtree._function for subtree in subtrees])
    return program


class ProgramGrammar(TreeDistribution):
    """A prior over programs: {nonterminal: {Python expression: weight}}, in which nonterminals are holes.

    The first nonterminal is the start. A rule may name the `inputs`, the `primitives`, pure built-ins, a variable
    that a rule above it binds, and `recurse`, which is the whole program.

    >>> grammar = ProgramGrammar({"E": {"succ(E)": 1, "x": 3}}, inputs=["x"], primitives={"succ": lambda n: n + 1})
    >>> grammar.program("succ(succ(x))")(5), round(grammar.prob("succ(x)"), 4)
    (7, 0.1875)
    """

    pictured_by = "programs"
    largest_max_nodes = 200

    def __init__(
        self,
        rules: Mapping[str, Any],
        inputs: Iterable[str] = (),
        primitives: Mapping[str, Any] | None = None,
        *,
        max_nodes: int | None = None,
    ) -> None:
        if not isinstance(rules, Mapping):
            raise PPLTypeError(
                f'ProgramGrammar needs a dict of rules, as in {{"EXPR": {{"EXPR + EXPR": 1, "1": 2}}}}, '
                f"not {show(rules)}."
            )
        listed = list(alternatives("ProgramGrammar", rules))
        self._interpreter = Interpreter([(head, text) for head, text, _ in listed], inputs, primitives or {})
        self._make = partial(_program, self._interpreter)  # type: ignore[method-assign]
        self._refuse_idle_loops()
        weights = [weight for _, _, weight in listed]
        super().__init__(listed[0][0], zip(self._interpreter.rules, weights, strict=True), max_nodes)

    def _refuse_idle_loops(self) -> None:
        """They would give every program endlessly many trees that print alike."""
        idle = [rule for rule in self._interpreter.templates if rule.body == rule.holes]
        for rule in idle:
            if rule.head in heads_below(rule.holes, by_their_heads(idle)):
                raise PPLValueError(
                    f"The rule `{rule}` can lead back to {rule.head} without adding anything to the program. "
                    "Leave it out: brackets are put in wherever they are needed."
                )

    @property
    def inputs(self) -> tuple[str, ...]:
        return self._interpreter.inputs

    @property
    def primitives(self) -> dict[str, Any]:
        return dict(self._interpreter.primitives)

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self._interpreter, self._scores)

    def program(self, text: str | Program) -> Program:
        """The program that this Python text spells; if the rules give it in several ways, the likeliest."""
        if isinstance(text, Program) and text._interpreter is self._interpreter:
            return text
        readings = self._reader.read(self._text(text), self.start)
        size = max(readings, key=lambda size: (size <= (self.max_nodes or inf), readings[size].best))
        return assemble(readings[size].derivation, self._make)

    def score(self, x: Any) -> float:
        """The log prior of a program. Text counts every way in which the rules give it."""
        if isinstance(x, Program):
            return self._score_tree(x)
        readings = self._reader.read(self._text(x), self.start)
        return log_sum([r.total for size, r in readings.items() if size <= (self.max_nodes or inf)]) - self._log_norm

    def _text(self, program: Any) -> str:
        if not isinstance(program, (str, Program)):
            raise PPLTypeError(
                f'{show(program)} is not a program. Give its text, as in "6 * 2". To ask about what programs '
                "return, use predict(*inputs) on the posterior."
            )
        return str(program)

    def _identity(self) -> Hashable:
        primitives = frozenset((name, id(value)) for name, value in self._interpreter.primitives.items())
        return super()._identity(), self.inputs, primitives

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(ProgramGrammar, max_nodes=self.max_nodes), (self.rules, self.inputs, self.primitives)

    def __repr__(self) -> str:
        lines = [f"inputs: {', '.join(self.inputs)}"] * bool(self.inputs)
        lines += [f"max_nodes: {self.max_nodes}"] * bool(self.max_nodes)
        for head, options in self.rules.items():
            lines.append(f"{head} -> " + " | ".join(f"{text} [{weight:.4g}]" for text, weight in options.items()))
        return "\n".join(lines)
