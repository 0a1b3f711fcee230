"""One rule of a program grammar: a Python expression with holes, read, checked and compiled."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from ..errors import PPLSyntaxError
from ..values import show
from .trees import Rule, Word

_HOLE = re.compile(r"_hole(\d+)_")
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp)
_GUARDED = {ast.Mult: "times", ast.Pow: "power", ast.LShift: "shift"}
_AS_TYPED = str.maketrans("\u2018\u2019\u201c\u201d\u2212\u00d7\u00f7\u00a0", "''\"\"-*/ ")
MAX_TEXT = 5_000  # characters


class ProgramRule(Rule):
    __slots__ = ()

    def alternative(self) -> str:
        return "".join(part.text if isinstance(part, Word) else part for part in self.body)


class Scope(NamedTuple):
    """What lies between the top of a rule and one of its holes."""

    names: dict[str, str]  # each variable that the rule binds there, and what the compiled code calls it
    loops: tuple[ast.comprehension, ...] | None  # None under a lambda, whose arguments could be anything


def expression(text: str, what: str) -> ast.expr:
    """Typographic quotes and signs are tried only if the text is not Python as it stands."""
    if len(text) > MAX_TEXT:
        raise PPLSyntaxError(f"{what} is too long: the limit is {MAX_TEXT:,} characters.")
    for spelling in text, text.translate(_AS_TYPED):
        try:
            return ast.parse(spelling.strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            reason = getattr(error, "msg", "it is nested too deeply")
    raise PPLSyntaxError(
        f"{what} is not a Python expression ({reason}). Write one such as 'EXPR + 1' or 'f(x)'. A nonterminal can "
        "stand for a whole expression only, so give each operator a rule of its own."
    )


def hole_number(node: Any) -> int | None:
    match = _HOLE.fullmatch(node.id) if isinstance(node, ast.Name) else None
    return int(match[1]) if match else None


def filled(node: Any, fill: Callable[[int], Any]) -> Any:
    """A copy of a syntax tree with something else in each hole.

    It copies fields only. All trees share their operator nodes, on which IPython's tracebacks hang a whole file's tree.
    """
    if isinstance(node, list):
        return [filled(part, fill) for part in node]
    if not isinstance(node, ast.AST):
        return node
    if (number := hole_number(node)) is not None:
        return fill(number)
    return type(node)(**{name: filled(part, fill) for name, part in ast.iter_fields(node)})


class Template:
    def __init__(self, head: str, text: str, nonterminals: Collection[str]) -> None:
        what = f"The rule `{head} -> {show(text)}`"
        self.syntax = expression(text, what)
        nodes = list(ast.walk(self.syntax))
        if any(isinstance(node, (ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await)) for node in nodes):
            raise PPLSyntaxError(f"{what} uses :=, yield or await. To name a value, write (lambda y: ...)(value).")
        names = [node for node in nodes if isinstance(node, ast.Name) and node.id in nonterminals]
        arguments = [node.arg for node in nodes if isinstance(node, ast.arg)]
        if any(isinstance(name.ctx, ast.Store) for name in names) or any(name in nonterminals for name in arguments):
            raise PPLSyntaxError(f"{what} binds a nonterminal as a variable. Bind a name of its own, such as v.")
        names.sort(key=lambda name: (name.lineno, name.col_offset))
        holes = [name.id for name in names]
        for number, name in enumerate(names):
            name.id = f"_hole{number}_"
        pieces = enumerate(_HOLE.split(ast.unparse(self.syntax)))
        self.rule = ProgramRule(head, [holes[int(part)] if at % 2 else Word(part) for at, part in pieces if part])
        self.is_plain = not any(isinstance(node, (ast.Call, ast.Attribute, ast.Subscript)) for node in nodes)
        rewriter = _Rewriter()
        self._guarded = rewriter.visit(filled(self.syntax, lambda number: ast.Name(f"_hole{number}_")))
        self.uses, self.binds = rewriter.uses, rewriter.binds
        self.scopes = [rewriter.scopes[number] for number in range(len(holes))]

    def _source(self, node: ast.AST, fill: Callable[[int], str], unsure: Collection[str]) -> str:
        """`unsure` are the variables that may not be bound when the rule runs."""
        node = filled(node, lambda number: ast.Name(fill(number)))
        for name in ast.walk(node):
            if isinstance(name, ast.Name) and name.id.startswith("_free_"):
                plain = name.id.removeprefix("_free_")
                name.id = f"_guards.bound({plain}, {plain!r})" if plain in unsure else plain
        return ast.unparse(node)

    def builder_source(self, variables: Sequence[str], unsure: Collection[str]) -> str:
        """A function from the holes' functions to the rule's. Each takes the value of every variable."""
        holes = ", ".join(f"_hole{number}_" for number in range(len(self.scopes)))
        body = self._source(self._guarded, lambda n: f"_hole{n}_({_passed(variables, self.scopes[n])})", unsure)
        return f"lambda {holes}: lambda {', '.join(variables)}: ({body})"

    def step_source(self, variables: Sequence[str], unsure: Collection[str]) -> str:
        """A function of these variables and of the holes' values. A hole that failed matters only if it is reached."""
        holes = [f"_hole{number}_" for number in range(len(self.scopes))]
        body = self._source(
            self._guarded, lambda n: f"(_guards.fail() if {holes[n]} is _FAILED else {holes[n]})", unsure
        )
        return f"lambda {', '.join([*variables, *holes])}: ({body})"

    def bindings_source(self, hole: int, variables: Sequence[str], unsure: Collection[str]) -> str | None:
        """A function that lists the variables' values each time that a hole can be reached, if that can be known."""
        scope = self.scopes[hole]
        if scope.loops is None or any(hole_number(n) is not None for loop in scope.loops for n in ast.walk(loop.iter)):
            return None
        loops = [f"for {ast.unparse(loop.target)} in {self._source(loop.iter, str, unsure)}" for loop in scope.loops]
        return f"lambda {', '.join(variables)}: [[{_passed(variables, scope)}] {' '.join(loops)}]"


def _passed(variables: Sequence[str], scope: Scope) -> str:
    return ", ".join(scope.names.get(name, name) for name in variables)


def _guard(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(f"_guards.{name}"), list(arguments), [])


class _Rewriter(ast.NodeTransformer):
    """Puts guards around whatever can loop or grow, and notes which names are bound where."""

    def __init__(self) -> None:
        self.scope = Scope({}, ())
        self.uses: set[str] = set()
        self.binds: set[str] = set()
        self.scopes: dict[int, Scope] = {}
        self._loops = 0

    def visit(self, node: Any) -> Any:
        if isinstance(node, _COMPREHENSIONS):
            return _guard("small", self._comprehension(node))
        if isinstance(node, (ast.Name, ast.Lambda)):
            return self._name(node) if isinstance(node, ast.Name) else self._lambda(node)
        node = self.generic_visit(node)
        if isinstance(node, ast.BinOp) and type(node.op) in _GUARDED:
            return _guard(_GUARDED[type(node.op)], node.left, node.right)
        grows = isinstance(node, (ast.Call, ast.List, ast.Set, ast.Dict)) or (
            isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Add, ast.Mod, ast.BitOr))
        )
        # A tuple of slices is not an expression on its own.
        is_tuple = isinstance(node, ast.Tuple) and not any(isinstance(part, ast.Slice) for part in node.elts)
        return _guard("small", node) if grows or is_tuple else node

    def _name(self, node: ast.Name) -> ast.Name:
        if (number := hole_number(node)) is not None:
            self.scopes[number] = self.scope
            return node
        if node.id not in self.scope.names:
            self.uses.add(node.id)
        return ast.Name(self.scope.names.get(node.id, f"_free_{node.id}"))

    def _lambda(self, node: ast.Lambda) -> ast.Lambda:
        outer = self.scope
        names = [part.arg for part in ast.iter_child_nodes(node.args) if isinstance(part, ast.arg)]
        node.args = self.generic_visit(node.args)  # type: ignore[assignment]
        self.binds.update(names)
        self.scope = Scope(outer.names | {name: name for name in names}, None)
        node.body = _guard("leave", _guard("enter"), self.visit(node.body))
        self.scope = outer
        return node

    def _comprehension(self, node: Any) -> Any:
        outer = self.scope
        for loop in node.generators:
            loop.iter = _guard("each", self.visit(loop.iter))
            # With new names, a hole before a later loop is not handed that loop's variable before it has a value.
            self._loops += 1
            names = dict(self.scope.names)
            for target in ast.walk(loop.target):
                if isinstance(target, ast.Name):
                    self.binds.add(target.id)
                    names[target.id] = f"_loop{self._loops}_{target.id}"
                    target.id = names[target.id]
            self.scope = Scope(names, None if self.scope.loops is None else (*self.scope.loops, loop))
            loop.ifs = [self.visit(test) for test in loop.ifs]
        for part in ("key", "value") if isinstance(node, ast.DictComp) else ("elt",):
            setattr(node, part, self.visit(getattr(node, part)))
        self.scope = outer
        return node
