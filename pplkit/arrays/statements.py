"""Compiles statements and whole functions.

A statement returns a signal that says how control left it. Where worlds differ on that, the signal is a column.
"""

from __future__ import annotations

import ast
import operator as op
import re
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ..source import Definition
from ..values import ATOMS
from . import attributes, calls
from .arithmetic import binary
from .boxes import Box, Frame
from .containers import change, get_item, items_of, iterate, set_item
from .expressions import OPERATORS, Expressions, place_of, unsupported
from .functions import Code, Step
from .joining import RESULT
from .liveness import Liveness, local_names, loop_name, mentioned, own_nodes
from .machine import ENDLESS, Machine
from .python import kinds_of, truth
from .scopes import Scope, Store
from .worlds import Column, Decline

ONWARD, CONTINUE, BREAK, RETURN = range(4)
_WORTH_A_LOOK = 2000  # with so many worlds, try to merge whenever a variable dies


def compile_function(node: Definition, parent: Scope | None) -> Code:
    body = [ast.Return(node.body)] if isinstance(node, ast.Lambda) else [*node.body, ast.Return(None)]
    arguments = node.args
    positional = [arg.arg for arg in (*arguments.posonlyargs, *arguments.args)]
    keywords = {arg.arg for arg in (*arguments.args, *arguments.kwonlyargs)}
    rest = arguments.vararg.arg if arguments.vararg else None
    own = list(own_nodes(body))
    declared = {name for part in own if isinstance(part, ast.Global) for name in part.names}
    scope = Scope(local_names(body) | {*positional, *keywords, rest or ""}, parent, declared)
    step = Statements(scope, Liveness(body)).block(body)
    if arguments.kwarg or any(isinstance(part, ast.Yield | ast.YieldFrom | ast.Await) for part in own):
        step = unsupported("generators, or **keywords")
    if any(re.fullmatch("__.*(?<!__)", part.attr) for part in ast.walk(node) if isinstance(part, ast.Attribute)):
        step = unsupported("private attributes")  # which Python renames
    return Code(positional, keywords, rest, len({*positional, *keywords}), scope.free, step)


class Statements:
    def __init__(self, scope: Scope, liveness: Liveness) -> None:
        self.scope, self.liveness = scope, liveness
        self.expression = Expressions(scope, compile_function)

    def block(self, nodes: Sequence[ast.stmt]) -> Step:
        nodes = _without_dead_code(nodes)
        steps = [self._statement(node) for node in nodes]
        lines = [getattr(node, "lineno", 0) for node in nodes]
        lives = [self.liveness.after[node] for node in nodes]
        frees = [not self.liveness.before[node] <= self.liveness.after[node] for node in nodes]
        at_end = self.liveness.at_exits[nodes[-1]] if nodes else frozenset()

        def run(m: Machine, frame: Frame, start: int = 0) -> Any:
            for index in range(start, len(steps)):
                m.line = lines[index] or m.line
                signal = steps[index](m, frame)
                if type(signal) is Column:
                    onward = signal.read(m.worlds) == ONWARD
                    return m.branch(onward, partial(run, m, frame, index + 1), lambda: signal, frame, at_end)  # noqa: B023
                if signal:
                    return signal
                if m.exact and m.worlds.size > (min(frame.merge_at, _WORTH_A_LOOK) if frees[index] else frame.merge_at):
                    m.merge(frame, lives[index])
            return ONWARD

        return run

    def _statement(self, node: ast.stmt) -> Step:
        compile_node = getattr(self, "_" + type(node).__name__.lower(), None)
        return compile_node(node) if compile_node else unsupported(f"`{type(node).__name__.lower()}` statements")

    def _pass(self, node: ast.stmt) -> Step:
        return lambda m, frame: ONWARD

    _global = _nonlocal = _pass

    def _break(self, node: ast.Break) -> Step:
        return lambda m, frame: BREAK

    def _continue(self, node: ast.Continue) -> Step:
        return lambda m, frame: CONTINUE

    def _expr(self, node: ast.Expr) -> Step:
        return self._assigning([], self.expression(node.value))

    def _return(self, node: ast.Return) -> Step:
        value = self.expression(node.value or ast.Constant(None))

        def give(m: Machine, frame: Frame) -> int:
            result = value(m, frame)
            m.writable(frame)[RESULT] = result
            return RETURN

        return give

    def _raise(self, node: ast.Raise) -> Step:
        return _fail

    def _assert(self, node: ast.Assert) -> Step:
        test = self.expression(node.test)
        return lambda m, frame: m.branch(truth(m, test(m, frame)), lambda: ONWARD, _fail)

    def _import(self, node: ast.Import | ast.ImportFrom) -> Step:
        def find(alias: ast.alias) -> Step:
            if isinstance(node, ast.Import):
                name = alias.name if alias.asname else alias.name.partition(".")[0]
                return lambda m, frame: sys.modules[alias.name] and sys.modules[name]  # a first import has effects
            return lambda m, frame: getattr(sys.modules["." * node.level + (node.module or "")], alias.name)

        steps = [self._assigning([self.scope.store(a.asname or a.name.partition(".")[0])], find(a)) for a in node.names]
        return lambda m, frame: sum(step(m, frame) for step in steps)

    _importfrom = _import

    # Assignment.

    def _assigning(self, stores: list[Store], value: Step) -> Step:
        def assign(m: Machine, frame: Frame) -> int:
            result = value(m, frame)
            for store in stores:
                store(m, frame, result)
            return ONWARD

        return assign

    def _assign(self, node: ast.Assign) -> Step:
        assign = self._assigning([self._target(target) for target in node.targets], self.expression(node.value))
        unused = self.scope.names - self.liveness.after[node]
        if all(isinstance(target, ast.Name) and target.id in unused for target in node.targets):
            harmless = self.expression.harmless(node.value)
            return lambda m, frame: ONWARD if harmless(m, frame) else assign(m, frame)
        return assign

    def _annassign(self, node: ast.AnnAssign) -> Step:
        return (
            self._assigning([self._target(node.target)], self.expression(node.value))
            if node.value
            else self._pass(node)
        )

    def _functiondef(self, node: ast.FunctionDef) -> Step:
        decorators, function = self.expression.several(node.decorator_list), self.expression._lambda(node)
        notes = [node.returns, *(arg.annotation for arg in ast.walk(node.args) if isinstance(arg, ast.arg))]
        named = [self.scope.load(name) for note in notes for name in mentioned(note)]

        def define(m: Machine, frame: Frame) -> Any:
            for load in named:  # which fails as Python would, if one is not defined
                load(m, frame)
            wrappers, value, path = decorators(m, frame), function(m, frame), m.path
            for wrapper, place in zip(reversed(wrappers), node.decorator_list, strict=True):
                m.step_into(place_of(place), path)
                value = calls.call(m, wrapper, [value], {})
            m.path = path
            return value

        return self._assigning([self.scope.store(node.name)], define)

    def _target(self, node: ast.expr) -> Store:
        if isinstance(node, ast.Name):
            return self.scope.store(node.id)
        if isinstance(node, ast.Subscript | ast.Attribute):
            place = self._place(node)
            return lambda m, frame, value: place(m, frame)[1](value)
        assert isinstance(node, ast.Tuple | ast.List)
        stores = [self._target(part.value if isinstance(part, ast.Starred) else part) for part in node.elts]
        star = next((index for index, part in enumerate(node.elts) if isinstance(part, ast.Starred)), None)

        def unpack(m: Machine, frame: Frame, value: Any) -> None:
            items = items_of(m, value)
            if star is not None and (end := len(items) - len(stores) + star + 1) >= star:
                items[star:end] = [Box(list, items[star:end])]
            for store, item in zip(stores, items, strict=True):
                store(m, frame, item)

        return unpack

    def _place(self, node: ast.expr) -> Callable[[Machine, Frame], tuple[Callable[[], Any], Callable[[Any], None]]]:
        """A way to read and a way to write a target, whose parts are evaluated once."""
        if isinstance(node, ast.Name):
            load, store = self.scope.load(node.id), self.scope.store(node.id)
            return lambda m, frame: (partial(load, m, frame), partial(store, m, frame))
        assert isinstance(node, ast.Subscript | ast.Attribute)
        is_item = isinstance(node, ast.Subscript)
        parts = self.expression.several(
            [node.value, node.slice if isinstance(node, ast.Subscript) else ast.Constant(node.attr)]
        )
        read, write = (get_item, set_item) if is_item else (attributes.get_attribute, attributes.set_field)

        def place(m: Machine, frame: Frame) -> tuple[Callable[[], Any], Callable[[Any], None]]:
            container, key = parts(m, frame)
            return partial(read, m, container, key), partial(write, m, container, key)

        return place

    def _augassign(self, node: ast.AugAssign) -> Step:
        place, value, operator = self._place(node.target), self.expression(node.value), OPERATORS[type(node.op)]

        def update(m: Machine, frame: Frame) -> int:
            read, write = place(m, frame)
            old, operand = read(), value(m, frame)
            if type(old) is Box and old.kind is list and operator is op.add:
                if any(hasattr(kind, "__radd__") for kind in kinds_of(operand)):  # which would go first
                    raise Decline("an array is added to a list in place")
                change(m, old, "extend", [operand])
                write(old)
            elif type(old) in ATOMS or not any(
                hasattr(kind, f"__i{operator.__name__.strip('_')}__") for kind in kinds_of(old)
            ):
                write(binary(m, operator, old, operand))
            else:
                raise Decline("an array, a set or an outside list is changed in place")
            return ONWARD

        return update

    # Control.

    def _if(self, node: ast.If) -> Step:
        test, yes, no = self.expression(node.test), self.block(node.body), self.block(node.orelse)
        live = self.liveness.at_exits[node]
        return lambda m, frame: m.branch(
            truth(m, test(m, frame)), lambda: yes(m, frame), lambda: no(m, frame), frame, live
        )

    def _while(self, node: ast.While) -> Step:
        test, body, loop = self.expression(node.test), self.block(node.body), self._loop(node)

        def has_more(m: Machine, frame: Frame, turn: int) -> Any:
            if m.exact and m.forks > ENDLESS:
                m.thin_out()
            return truth(m, test(m, frame))

        return lambda m, frame: loop(m, frame, partial(has_more, m, frame), lambda turn: body(m, frame))

    def _for(self, node: ast.For) -> Step:
        source, store, body = self.expression(node.iter), self._target(node.target), self.block(node.body)
        loop, hidden = self._loop(node), loop_name(node)

        def run(m: Machine, frame: Frame) -> Any:
            items = iterate(m, source(m, frame))
            m.writable(frame)[hidden] = items.holds

            def take_turn(turn: int) -> Any:
                store(m, frame, items.get(turn))
                return body(m, frame)

            return loop(m, frame, items.has, take_turn)

        return run

    def _loop(self, node: ast.For | ast.While) -> Callable[..., Any]:
        orelse, live, at_turn = self.block(node.orelse), self.liveness.at_exits[node], self.liveness.at_turn[node]
        site = place_of(node.target if isinstance(node, ast.For) else node.test)

        def go_on(m: Machine, frame: Frame, has_more: Any, take_turn: Any, path: int, turn: int, tested: bool) -> Any:
            """Worlds that leave the loop wait at a fork, while the others go on inside it."""
            rest = partial(go_on, m, frame, has_more, take_turn, path)
            while True:
                m.turn()
                m.step_into((site, turn), path)
                more = tested or has_more(turn)
                if more is not True and (more is False or not more.all()):
                    return m.branch(more, partial(rest, turn, True), partial(orelse, m, frame), frame, live)
                signal, turn, tested = take_turn(turn), turn + 1, False
                if type(signal) is Column and not (staying := signal.read(m.worlds) <= CONTINUE).all():
                    return m.branch(staying, partial(rest, turn, False), partial(_leaving, m, signal), frame, live)
                if type(signal) is int and signal > CONTINUE:
                    return RETURN if signal == RETURN else ONWARD
                if m.exact and m.worlds.size > frame.merge_at:
                    m.merge(frame, at_turn)

        def loop(m: Machine, frame: Frame, has_more: Callable[[int], Any], take_turn: Callable[[int], Any]) -> Any:
            path = m.path
            signal = go_on(m, frame, has_more, take_turn, path, 0, False)
            m.path = path
            return signal

        return loop


def _leaving(m: Machine, signal: Column) -> Any:
    returning = signal.read(m.worlds) == RETURN
    return RETURN if returning.all() else Column(m.worlds, returning * RETURN) if returning.any() else ONWARD


def _without_dead_code(nodes: Sequence[ast.stmt]) -> Sequence[ast.stmt]:
    end = next((i for i, node in enumerate(nodes) if isinstance(node, ast.Return | ast.Break | ast.Continue)), None)
    return nodes if end is None else nodes[: end + 1]


def _fail(*_: Any) -> Any:
    raise AssertionError("the model raises an error")
