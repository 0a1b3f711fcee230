"""Compiles statements and whole functions.

A statement returns a signal that says how control left it. Where worlds differ on that, the signal is a column.
Each is compiled with the variables that are `live` after it, since worlds that agree on those can merge.
"""

import ast
import operator as op
import re
import sys
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

from ..scopes import bound_by, names_in, walk_scope
from ..values import ATOMS
from . import expressions as e
from . import objects, reductions
from .arithmetic import binary
from .boxes import GENERATOR, MISSING, RESULT, Box, Frame, is_box
from .containers import change, get_item, items_of, iterate, set_item
from .functions import Code, Step, load, store
from .machine import Machine
from .python import kinds_of, truth
from .worlds import Column, Decline

ONWARD, CONTINUE, BREAK, RETURN = range(4)
_WORTH_A_LOOK = 2000  # with so many worlds, try to merge whenever a variable dies

Names = set[str]


@lru_cache(maxsize=2048)
def compile_function(node: Any) -> Code:
    is_lambda = isinstance(node, ast.Lambda)
    body: Any = [ast.copy_location(ast.Return(node.body), node)] if is_lambda else [*node.body, ast.Return(None)]
    arguments, own, every = node.args, list(walk_scope(ast.Module(body, []))), list(ast.walk(node))
    positional = [arg.arg for arg in (*arguments.posonlyargs, *arguments.args)]
    keywords = {arg.arg for arg in (*arguments.args, *arguments.kwonlyargs)}
    names = bound_by([*ast.iter_child_nodes(arguments), *own]) | {e.MIDDLE}
    names -= {name for part in own if isinstance(part, ast.Nonlocal) for name in part.names}
    # A function defined here may read its variables at any later time.
    always = names_in(*(part for part in every[1:] if isinstance(part, ast.FunctionDef | ast.Lambda)))
    step = Statements(always | {RESULT, e.TAKE}).block(body, set(), set())
    beyond = (ast.Global, ast.YieldFrom, *([] if e.TAKE in names else [ast.Yield]))
    private = any(re.fullmatch("__.*(?<!__)", getattr(part, "attr", getattr(part, "id", ""))) for part in every)
    if private or arguments.kwarg or any(isinstance(part, beyond) for part in own):
        step = e.unsupported("`yield`, `global`, **keywords or private names")
    rest, free = arguments.vararg and arguments.vararg.arg, sorted(names_in(*body) - names)
    return Code(positional, keywords, rest, len({*positional, *keywords}), names, free, step)


def _needs(nodes: Sequence[Any], live: Names, jumps: Names) -> Names:
    """The variables that can still matter before some statements. `jumps` are those where a break or continue leads."""
    for node in reversed(nodes):
        match node:
            case ast.Assign(targets, value):
                parts = list(walk_scope(ast.Tuple(targets, ast.Store())))
                reads = [part for part in parts if isinstance(part, ast.Subscript | ast.Attribute)]
                live = live - bound_by(part for part in parts if not reads) | names_in(value, *reads)
            case ast.If(test, body, orelse):
                live = names_in(test) | _needs(body, live, jumps) | _needs(orelse, live, jumps)
            case ast.For() | ast.While():
                live = names_in(getattr(node, "iter", None)) | _at_turn(node, live, jumps)
            case ast.Break() | ast.Continue():
                live = jumps
            case _:
                live = names_in(node) | (set() if isinstance(node, ast.Return) else live)
    return live


def _at_turn(loop: Any, live: Names, jumps: Names) -> Names:
    head = ast.Assign([loop.target], ast.Constant(None)) if isinstance(loop, ast.For) else ast.Expr(loop.test)
    return live | _needs(loop.orelse, live, jumps) | _needs([head, *loop.body], set(), set())


class Statements:
    def __init__(self, always: Names) -> None:
        self.always = always

    def block(self, nodes: Sequence[Any], live: Names, jumps: Names) -> Step:
        steps, live = list[Any](), live | self.always
        at_end = live | jumps
        for node in reversed(nodes):
            before = _needs([node], live, jumps) | self.always
            steps.append((getattr(node, "lineno", 0), self._statement(node, live, jumps), live, not before <= live))
            live = before
        steps.reverse()

        def run(m: Machine, frame: Frame, start: int = 0) -> Any:
            for index in range(start, len(steps)):
                line, step, live, frees = steps[index]
                m.line = line or m.line
                if type(signal := step(m, frame)) is Column:
                    onward = signal.read(m.worlds) == ONWARD
                    return m.branch(onward, partial(run, m, frame, index + 1), lambda: signal, frame, at_end)
                if signal:
                    return signal
                if m.exact and m.worlds.size > (min(frame.merge_at, _WORTH_A_LOOK) if frees else frame.merge_at):
                    m.merge(frame, live)
            return ONWARD

        return run

    def _statement(self, node: Any, live: Names, jumps: Names) -> Step:
        match node:
            case ast.Assign(targets, value):
                step = e.expression(value)
                if all(isinstance(target, ast.Name) and target.id not in live for target in targets):
                    cheap, names = e.harmless([value]), names_in(*targets)
                    return _assigning(targets, lambda m, f: MISSING if names <= f.names and cheap(m, f) else step(m, f))
                return _assigning(targets, step)
            case ast.Expr(value):
                return _assigning([], e.expression(value))
            case ast.AnnAssign(target, _, value):
                return _assigning([target] if value else [], e.expression(value or ast.Constant(None)))
            case ast.AugAssign(target, sign, value):
                return partial(_update, *_place(target), e.operator_of(sign), e.expression(value))
            case ast.Return(value):
                result = e.expression(value or ast.Constant(None))
                return lambda m, frame: _returning(m, frame, result(m, frame))
            case ast.If(test, body, orelse):
                first, kept = e.expression(test), live | jumps
                yes, no = self.block(body, live, jumps), self.block(orelse, live, jumps)
                return lambda m, f: m.branch(truth(m, first(m, f)), lambda: yes(m, f), lambda: no(m, f), f, kept)
            case ast.For() | ast.While():
                return self._loop(node, live, jumps)
            case ast.Break() | ast.Continue() | ast.Pass() | ast.Nonlocal():
                signal = {ast.Break: BREAK, ast.Continue: CONTINUE}.get(type(node), ONWARD)
                return lambda m, frame: signal
            case ast.Assert(test):
                return self._statement(ast.If(test, [], [ast.Raise(None, None)]), live, jumps)
            case ast.Raise():
                return _fail
            case ast.FunctionDef():
                function: Any = node
                for decorator in reversed(node.decorator_list):
                    function = ast.copy_location(ast.Call(decorator, [function], []), decorator)
                notes = [node.returns, *(arg.annotation for arg in ast.walk(node.args) if isinstance(arg, ast.arg))]
                parts = e.several([function, *(ast.Name(name) for name in names_in(*notes))])  # which must be defined
                return _assigning([ast.Name(node.name)], lambda m, frame: parts(m, frame)[0])
            case ast.Import(aliases) | ast.ImportFrom(_, aliases):
                names_given = ast.Tuple([ast.Name(bound_by([alias]).pop()) for alias in aliases])
                return _assigning([names_given], lambda m, frame: tuple(_imported(node, alias) for alias in aliases))
        return e.unsupported(f"`{type(node).__name__.lower()}` statements")

    def _loop(self, node: Any, live: Names, jumps: Names) -> Step:
        hidden, is_for = f"<loop {id(node)}>", isinstance(node, ast.For)  # that variable holds what it runs over
        at_turn = _at_turn(node, live, jumps) | {hidden}
        body, orelse = self.block(node.body, at_turn, at_turn), self.block(node.orelse, live, jumps)
        head, kept = e.expression(node.iter if is_for else node.test), live | jumps
        assign, site = is_for and _target(node.target), e.place_of(node.target if is_for else node.test)

        def go_on(m: Machine, frame: Frame, reader: Any, path: Any, turn: int, tested: bool) -> Any:
            """Worlds that leave the loop wait at a fork, while the others go on inside it."""
            while True:
                m.turn()
                m.path = path, site, turn
                if not is_for:
                    m.thin_out()
                more = tested or (reader[0](turn) if is_for else truth(m, head(m, frame)))
                if more is not True and (more is False or not more.all()):
                    rest = partial(go_on, m, frame, reader, path, turn, True)
                    return m.branch(more, rest, partial(orelse, m, frame), frame, kept)
                if assign:
                    assign(m, frame, reader[1](turn))
                signal, turn, tested = body(m, frame), turn + 1, False
                if type(signal) is Column and not (staying := signal.read(m.worlds) <= CONTINUE).all():
                    rest = partial(go_on, m, frame, reader, path, turn, False)
                    return m.branch(staying, rest, partial(_leaving, m, signal), frame, kept)
                if type(signal) is int and signal > CONTINUE:
                    return RETURN if signal == RETURN else ONWARD
                if m.exact and m.worlds.size > frame.merge_at:
                    m.merge(frame, at_turn)

        def loop(m: Machine, frame: Frame) -> Any:
            path, reader = m.path, None
            if is_for:
                m.writable(frame)[hidden] = source = head(m, frame)
                reader = iterate(m, source)
            signal = go_on(m, frame, reader, path, 0, False)
            m.path = path
            return signal

        return loop


def _leaving(m: Machine, signal: Column) -> Any:
    returning = signal.read(m.worlds) == RETURN
    return RETURN if returning.all() else Column(m.worlds, returning * RETURN) if returning.any() else ONWARD


def _returning(m: Machine, frame: Frame, value: Any) -> int:
    m.writable(frame)[RESULT] = value
    return RETURN


def _fail(*_: Any) -> Any:
    raise AssertionError("the model raises an error")


def _imported(node: Any, alias: ast.alias) -> Any:
    """Only a module that is already loaded, since a first import has effects."""
    if isinstance(node, ast.ImportFrom):
        return getattr(sys.modules["." * node.level + (node.module or "")], alias.name)
    return sys.modules[alias.name] and sys.modules[alias.name if alias.asname else alias.name.partition(".")[0]]


def _assigning(targets: list[Any], value: Step) -> Step:
    stores = [_target(target) for target in targets]

    def assign(m: Machine, frame: Frame) -> int:
        result = value(m, frame)
        for one in stores:
            one(m, frame, result)
        return ONWARD

    return assign


def _target(node: Any) -> Callable[[Machine, Frame, Any], Any]:
    if isinstance(node, ast.Name):
        return lambda m, frame, value: store(m, frame, node.id, value)
    if not isinstance(node, ast.Tuple | ast.List):
        _, write, place = _place(node)
        return lambda m, frame, value: write(m, *place(m, frame), value)
    stores = [_target(part.value if isinstance(part, ast.Starred) else part) for part in node.elts]
    star = next((index for index, part in enumerate(node.elts) if isinstance(part, ast.Starred)), None)

    def unpack(m: Machine, frame: Frame, value: Any) -> None:
        items = items_of(m, reductions.to_list(m, value) if is_box(value, GENERATOR) else value)
        if star is not None and (end := len(items) - len(stores) + star + 1) >= star:
            items[star:end] = [Box(list, items[star:end])]
        for one, item in zip(stores, items, strict=True):
            one(m, frame, item)

    return unpack


def _place(node: Any) -> tuple[Any, Any, Step]:
    """How to read and write a target, and the two values that say where."""
    if isinstance(node, ast.Name):
        return load, store, lambda m, frame: (frame, node.id)
    if isinstance(node, ast.Subscript):
        return get_item, set_item, e.several([node.value, node.slice])
    return objects.get_attribute, objects.set_field, e.several([node.value, ast.Constant(node.attr)])


def _update(read: Any, write: Any, place: Step, operator: Any, value: Step, m: Machine, frame: Frame) -> int:
    where = place(m, frame)
    old, operand = read(m, *where), value(m, frame)
    if is_box(old, list) and operator is op.add and not any(hasattr(kind, "__radd__") for kind in kinds_of(operand)):
        change(m, old, "extend", [operand])
    elif type(old) in ATOMS or not any(hasattr(kind, f"__i{operator.__name__.strip('_')}__") for kind in kinds_of(old)):
        old = binary(m, operator, old, operand)
    else:
        raise Decline("an array, a set or an outside list is changed in place")
    write(m, *where, old)
    return ONWARD
