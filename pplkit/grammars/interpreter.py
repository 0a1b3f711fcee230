"""What the rules of a program grammar mean: the names that they may use, and a function for each rule."""

from __future__ import annotations

import ast
import builtins
import inspect
import keyword
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ..errors import PPLNameError, PPLTypeError, PPLValueError
from ..values import show
from . import guards
from .derivations import by_their_heads, heads_below
from .notation import did_you_mean
from .templates import Template
from .trees import Rule

RECURSE = "recurse"  # in a rule, the whole program

_PURE = """abs all any bin bool chr complex dict divmod enumerate filter float frozenset hex int isinstance len list map
max min oct ord pow range repr reversed round set slice sorted str sum tuple zip"""
_BUILT_IN = {name: getattr(builtins, name) for name in _PURE.split()}
_IN_COMPILED_RULES = {"_guards": guards, "_FAILED": guards.FAILED, "__builtins__": {}}


class Interpreter:
    def __init__(self, texts: Sequence[tuple[str, str]], inputs: Any, primitives: Any) -> None:
        self.inputs, self.primitives = _checked_inputs(inputs), _checked_primitives(primitives)
        heads = dict.fromkeys(head for head, _ in texts)
        _check_names([*heads, *self.inputs, *self.primitives])
        templates = [Template(head, text, heads) for head, text in texts]
        self.texts, self.rules = texts, [template.rule for template in templates]
        self.templates: dict[Rule, Template] = {template.rule: template for template in templates}
        self.by_head = by_their_heads(self.templates)
        known = _BUILT_IN | self.primitives
        self._namespace = {name: _safer(value) for name, value in known.items()} | _IN_COMPILED_RULES
        used = {name for template in templates for name in template.uses}
        self.recurses = RECURSE in used and RECURSE not in known and RECURSE not in self.inputs
        given = [*self.inputs, *[RECURSE] * self.recurses]
        bound = sorted({name for template in templates for name in template.binds} & used - set(given))
        self.variables = (*given, *bound)
        self.defaults = tuple(self._namespace.get(name, guards.UNBOUND) for name in bound)
        self.unsure = [name for name in bound if name not in known]
        for template in self.templates.values():
            self._check_uses(template, {*known, *given})
        self.builders = {
            rule: self.compiled(template.builder_source(self.variables, self.unsure))
            for rule, template in self.templates.items()
        }

    def compiled(self, source: str) -> Callable[..., Any]:
        return eval(compile(source, "<program>", "eval"), self._namespace)

    def whole(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """A program's function of every variable, as a function of its inputs alone."""
        if not self.recurses:
            return (lambda *inputs: function(*inputs, *self.defaults)) if self.defaults else function

        def recurse(*inputs: Any) -> Any:
            return guards.leave(guards.enter(), function(*inputs, recurse, *self.defaults))  # type: ignore[func-returns-value]

        return recurse

    def _check_uses(self, template: Template, known: set[str]) -> None:
        for name in sorted(template.uses - known):
            if template.rule.head not in self._where_bound(name):
                advice = did_you_mean(name, {*known, *self.by_head, *self.variables} - {name})
                raise PPLNameError(
                    f"The rule `{template.rule}` uses {name}, which is not a nonterminal, an input, a primitive or a "
                    f"variable that a rule above it binds.{advice} If it is yours, list it in inputs= or primitives=; "
                    f"if it is text, put it in quotes."
                )
        for call in ast.walk(template.syntax):
            if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and call.func.id not in template.binds:
                self._check_call(template.rule, call.func.id, call)

    def _where_bound(self, name: str) -> list[str]:
        scopes = [pair for t in self.templates.values() for pair in zip(t.rule.holes, t.scopes, strict=True)]
        starts = [hole for hole, scope in scopes if name in scope.names]
        return heads_below(starts, self.by_head)

    def _check_call(self, rule: Rule, name: str, call: ast.Call) -> None:
        if any(isinstance(part, ast.Starred) for part in call.args) or any(not part.arg for part in call.keywords):
            return
        if name == RECURSE and self.recurses and len(call.args) != len(self.inputs):
            raise PPLTypeError(f"The rule `{rule}` must give recurse one value for each input: {list(self.inputs)}.")
        if name in self.primitives and name not in self.variables:
            try:
                inspect.signature(self.primitives[name]).bind(*call.args, **{str(k.arg): k for k in call.keywords})
            except ValueError:  # written in C, with no signature
                pass
            except TypeError as error:
                raise PPLTypeError(f"The rule `{rule}` cannot call {name} so: {error}. Make the two agree.") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return Interpreter, (self.texts, self.inputs, self.primitives)


def _safer(value: Any) -> Any:
    return next((safer for risky, safer in guards.SAFER.items() if value is risky), value)


def _checked_inputs(inputs: Any) -> tuple[str, ...]:
    if isinstance(inputs, str):
        return tuple(inputs.replace(",", " ").split())
    if not isinstance(inputs, Iterable) or isinstance(inputs, (set, frozenset)):
        raise PPLTypeError(f'inputs must be a list of names, as in inputs=["x", "y"], not {show(inputs)}.')
    return tuple(inputs)


def _checked_primitives(primitives: Any) -> dict[str, Any]:
    if isinstance(primitives, (list, tuple)) and all(hasattr(function, "__name__") for function in primitives):
        return {function.__name__: function for function in primitives}
    if not isinstance(primitives, Mapping):
        raise PPLTypeError(f'primitives must be a dict, as in {{"succ": lambda n: n + 1}}, not {show(primitives)}.')
    return dict(primitives)


def _check_names(names: list[Any]) -> None:
    for name in names:
        if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name) or name.startswith("_"):
            raise PPLValueError(
                f"{name!r} cannot name a nonterminal, an input or a primitive. Use a Python name that starts with a "
                "letter, such as EXPR or x."
            )
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise PPLValueError(f"{twice} names two of the nonterminals, inputs and primitives. Rename one.")
