"""Compiles each expression, once, to a Python function that evaluates it in all the current worlds."""

from __future__ import annotations

import ast
import operator as op
from collections.abc import Callable, Sequence
from enum import Enum
from functools import cache
from typing import Any

from .. import language
from ..values import ATOMS
from . import attributes, calls, specials
from .arithmetic import binary, unary
from .boxes import METHOD, SWITCH, Box, Closure, Frame, frozen, tuple_of
from .containers import get_item, items_of
from .functions import Code, Step, invoke
from .liveness import COMPREHENSIONS, own_nodes
from .machine import Machine
from .python import as_value, each, truth
from .reductions import DICT, LIST, REDUCTIONS, Reduction
from .scopes import Scope
from .worlds import Column, Decline, Symbolic

OPERATORS: dict[type, Any] = {
    ast.Add: op.add,
    ast.Sub: op.sub,
    ast.Mult: op.mul,
    ast.Div: op.truediv,
    ast.FloorDiv: op.floordiv,
    ast.Mod: op.mod,
    ast.Pow: op.pow,
    ast.MatMult: op.matmul,
    ast.LShift: op.lshift,
    ast.RShift: op.rshift,
    ast.BitAnd: op.and_,
    ast.BitOr: op.or_,
    ast.BitXor: op.xor,
    ast.USub: op.neg,
    ast.UAdd: op.pos,
    ast.Invert: op.invert,
    ast.Lt: op.lt,
    ast.LtE: op.le,
    ast.Gt: op.gt,
    ast.GtE: op.ge,
    ast.Eq: op.eq,
    ast.NotEq: op.ne,
    ast.In: lambda a, b: a in b,
    ast.NotIn: lambda a, b: a not in b,
    ast.Is: op.is_,
    ast.IsNot: op.is_not,
}
_MOST_EAGER_FLIPS = 3
_MANY_WORLDS = 5000  # past which needless flips could crowd out an enumeration that fits


class Native(ast.expr):
    """A node that the engine itself puts in a tree: function(machine, *arguments)."""

    _fields = ("function", "arguments")

    def __init__(self, function: Any, arguments: list[Any]) -> None:
        self.function, self.arguments = function, arguments


def place_of(node: ast.expr) -> int:
    """Names a place in the source, alike in every process."""
    return hash((node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0))


def unsupported(what: str) -> Step:
    """Code that the engine does not follow matters only if it is reached."""

    def decline(*_: Any) -> Any:
        raise Decline(f"the engine does not follow {what}")

    return decline


class Expressions:
    def __init__(self, scope: Scope, function: Callable[[Any, Scope], Code]) -> None:
        self.scope, self._function = scope, function

    def __call__(self, node: ast.expr) -> Step:
        compile_node = getattr(self, "_" + type(node).__name__.lower(), None)
        return compile_node(node) if compile_node else unsupported(f"{type(node).__name__} expressions")

    def _constant(self, node: ast.Constant) -> Step:
        value = node.value
        return lambda m, frame: value

    def _name(self, node: ast.Name) -> Step:
        return self.scope.load(node.id)

    def _native(self, node: Native) -> Step:
        function, arguments = node.function, self.several(node.arguments)
        return lambda m, frame: function(m, *arguments(m, frame))

    def _namedexpr(self, node: ast.NamedExpr) -> Step:
        value, store = self(node.value), self.scope.store(node.target.id)

        def assign(m: Machine, frame: Frame) -> Any:
            store(m, frame, result := value(m, frame))
            return result

        return assign

    def several(self, nodes: Sequence[ast.expr]) -> Step:
        """A list of values, with any * spread out."""
        if not any(isinstance(node, ast.Starred) for node in nodes):
            steps = [self(node) for node in nodes]
            return lambda m, frame: [step(m, frame) for step in steps]
        parts = [(self(n.value), True) if isinstance(n, ast.Starred) else (self(n), False) for n in nodes]
        return lambda m, frame: [
            item for step, starred in parts for item in (items_of(m, step(m, frame)) if starred else [step(m, frame)])
        ]

    # Structures.

    def _tuple(self, node: ast.Tuple) -> Step:
        items = self.several(node.elts)
        return lambda m, frame: tuple_of(items(m, frame))

    def _list(self, node: ast.List) -> Step:
        items = self.several(node.elts)
        return lambda m, frame: Box(list, items(m, frame))

    def _set(self, node: ast.Set) -> Step:
        items = self.several(node.elts)
        return lambda m, frame: each(m, lambda *values: set(values), *items(m, frame))

    def _dict(self, node: ast.Dict) -> Step:
        if None in node.keys:
            return unsupported("** in a dict")
        parts = self.several([part for pair in zip(node.keys, node.values, strict=True) for part in pair if part])

        def make(m: Machine, frame: Frame) -> Any:
            flat = parts(m, frame)
            if any([isinstance(key, Symbolic) for key in flat[::2]]):
                return each(m, lambda *real: dict(zip(real[::2], real[1::2], strict=True)), *flat)
            return Box(dict, dict(zip(flat[::2], flat[1::2], strict=True)))

        return make

    def _slice(self, node: ast.Slice) -> Step:
        parts = self.several([part or ast.Constant(None) for part in (node.lower, node.upper, node.step)])
        return lambda m, frame: each(m, slice, *parts(m, frame))

    def _subscript(self, node: ast.Subscript) -> Step:
        container, key = self(node.value), self(node.slice)
        return lambda m, frame: get_item(m, container(m, frame), key(m, frame))

    def _attribute(self, node: ast.Attribute) -> Step:
        value, name = self(node.value), node.attr
        return lambda m, frame: attributes.get_attribute(m, value(m, frame), name)

    def _joinedstr(self, node: ast.JoinedStr) -> Step:
        parts = self.several(node.values)
        return lambda m, frame: each(m, lambda *texts: "".join(texts), *parts(m, frame))

    def _formattedvalue(self, node: ast.FormattedValue) -> Step:
        convert: Any = {ord("r"): repr, ord("s"): str, ord("a"): ascii}.get(node.conversion, lambda same: same)
        parts = self.several([node.value, node.format_spec or ast.Constant("")])
        return lambda m, frame: each(m, lambda value, spec: format(convert(value), spec), *parts(m, frame))

    # Operators.

    def _binop(self, node: ast.BinOp) -> Step:
        operator, left, right = OPERATORS[type(node.op)], self(node.left), self(node.right)
        return lambda m, frame: binary(m, operator, left(m, frame), right(m, frame))

    def _unaryop(self, node: ast.UnaryOp) -> Step:
        operand = self(node.operand)
        if isinstance(node.op, ast.Not):
            return lambda m, frame: as_value(m, truth(m, operand(m, frame)) ^ True)
        operator = OPERATORS[type(node.op)]
        return lambda m, frame: unary(m, operator, operand(m, frame))

    def _compare(self, node: ast.Compare) -> Step:
        first, rest = self(node.left), [self(right) for right in node.comparators]
        operators = [OPERATORS[type(operator)] for operator in node.ops]
        bound = node.comparators[1] if len(rest) == 2 and isinstance(node.ops[1], ast.Lt | ast.LtE) else None
        fixed_bound = isinstance(bound, ast.Constant) and type(bound.value) in (int, float)

        def compare(m: Machine, frame: Frame, left: Any, index: int) -> Any:
            right, operator = rest[index](m, frame), operators[index]
            result = (_identical if operator in (op.is_, op.is_not) else binary)(m, operator, left, right)
            if index + 1 == len(rest):
                return result
            if fixed_bound and type(right) is Column and _is_scalar(right):  # as in 0 < x < 8, which cannot fail
                return m.select(truth(m, result), compare(m, frame, right, 1), result)
            return m.branch(truth(m, result), lambda: compare(m, frame, right, index + 1), lambda: result)

        return lambda m, frame: compare(m, frame, first(m, frame), 0)

    def _boolop(self, node: ast.BoolOp) -> Step:
        others = node.values[1] if len(node.values) == 2 else ast.BoolOp(node.op, node.values[1:])
        first, rest, harmless, is_and = (
            self(node.values[0]),
            self(others),
            self.harmless(others),
            type(node.op) is ast.And,
        )

        def combine(m: Machine, frame: Frame) -> Any:
            left = first(m, frame)
            if type(left) is Column and harmless(m, frame):
                right = rest(m, frame)
                return m.select(truth(m, left), right, left) if is_and else m.select(truth(m, left), left, right)
            sides = (lambda: rest(m, frame)), (lambda: left)
            return m.branch(truth(m, left), *(sides if is_and else sides[::-1]))

        return combine

    def _ifexp(self, node: ast.IfExp) -> Step:
        test, yes, no = self(node.test), self(node.body), self(node.orelse)
        harmless = self.harmless(node.body, node.orelse)

        def choose(m: Machine, frame: Frame) -> Any:
            value = test(m, frame)
            if type(value) is Column and harmless(m, frame):
                options = yes(m, frame), no(m, frame)
                return m.select(truth(m, value), *options)
            return m.branch(truth(m, value), lambda: yes(m, frame), lambda: no(m, frame))

        return choose

    def harmless(self, *nodes: ast.expr) -> Callable[[Machine, Frame], bool]:
        """Tells whether expressions can neither fail nor have an effect: names, constants and plain flips.

        Those are cheaper to evaluate in every world than to branch for, and need not be evaluated if unused.
        """
        names: list[ast.Name] = []
        flips: list[ast.Name] = []
        if not all(_gather(node, names, flips) for node in nodes) or len(flips) > _MOST_EAGER_FLIPS:
            return lambda m, frame: False
        values, functions = [self(name) for name in names], [self(name) for name in {n.id: n for n in flips}.values()]

        def check(m: Machine, frame: Frame) -> bool:
            if flips and (m.engine.inference.pins or (m.exact and m.worlds.size > _MANY_WORLDS)):
                return False
            try:
                for function in functions:
                    if function(m, frame) is not language.flip:
                        return False
                return all([_is_scalar(value(m, frame)) for value in values])
            except (KeyError, ValueError, Decline):  # not set, at least in some worlds
                return False

        return check

    # Functions.

    def _lambda(self, node: ast.Lambda | ast.FunctionDef) -> Step:
        if node.args.kwarg:
            return unsupported("**keywords")
        if any(isinstance(part, ast.NamedExpr) for part in ast.walk(node.args)):
            return unsupported(":= in a default")
        code, arguments = self._function(node, self.scope), node.args
        named = [*arguments.posonlyargs, *arguments.args]
        pairs = [*zip(named[len(named) - len(arguments.defaults) :], arguments.defaults, strict=True)]
        pairs += zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)  # type: ignore[arg-type]
        defaults = {parameter.arg: self(default) for parameter, default in pairs if default}
        return lambda m, frame: Closure(code, frame, {name: step(m, frame) for name, step in defaults.items()})

    def _listcomp(self, node: ast.ListComp) -> Step:
        return self._fold(node, LIST)

    def _setcomp(self, node: ast.SetComp) -> Step:
        items = self._fold(node, LIST)
        return lambda m, frame: each(m, set, items(m, frame))

    def _dictcomp(self, node: ast.DictComp) -> Step:
        return self._fold(node, DICT)

    def _fold(self, node: Any, reduction: Reduction) -> Step:
        """A comprehension, as the function with loops that it stands for."""
        if any(isinstance(part, ast.NamedExpr) for part in ast.walk(node)):
            return unsupported(":= in a comprehension")
        item = ast.Tuple([node.key, node.value], ast.Load()) if isinstance(node, ast.DictComp) else node.elt
        if isinstance(node, ast.ListComp) and reduction is not LIST:  # Python would look at the items only later
            item = Native(lambda m, value: frozen(value), [item])
        value = ast.Name("<value>", ast.Load())
        into: list[ast.expr] = [ast.Name("<value>", ast.Store())]
        body: list[Any] = [ast.Assign(into, Native(reduction.step, [value, item]))]
        if reduction.stop_at is not None and isinstance(node, ast.GeneratorExp):
            done = value if reduction.stop_at else ast.UnaryOp(ast.Not(), value)
            body.append(ast.If(done, [ast.Return(ast.Constant(reduction.stop_at))], []))
        for loop in reversed(node.generators):
            for test in reversed(loop.ifs):
                body = [ast.If(test, body, [])]
            source = ast.Name("<source>", ast.Load()) if loop is node.generators[0] else loop.iter
            body = [ast.For(loop.target, source, body, [])]
        body = [ast.Assign(into, Native(reduction.start, [])), *body, ast.Return(Native(reduction.finish, [value]))]
        parameters = ast.arguments([], [ast.arg("<source>")], None, [], [], None, [])
        code = self._function(ast.FunctionDef("<comprehension>", parameters, body, []), self.scope)
        first = self(node.generators[0].iter)
        return lambda m, frame: invoke(m, Closure(code, frame, {}), [first(m, frame)], {})

    def _call(self, node: ast.Call) -> Step:
        if any(keyword.arg is None for keyword in node.keywords):
            return unsupported("** in a call")
        method = node.func.attr if isinstance(node.func, ast.Attribute) else None
        target = self(node.func.value if isinstance(node.func, ast.Attribute) else node.func)
        lazy = [index for index, arg in enumerate(node.args) if isinstance(arg, ast.GeneratorExp)]
        late = [0] if len(node.args) == 1 and isinstance(node.args[0], ast.Starred) else lazy  # read by the call itself
        later = own_nodes([*node.args[late[0] + 1 :], *node.keywords]) if late else ()
        if any(isinstance(part, (ast.Call, ast.NamedExpr, *COMPREHENSIONS)) for part in later):
            return unsupported("a generator or * followed by a call")
        args = self.several(
            [ast.ListComp(a.elt, a.generators) if isinstance(a, ast.GeneratorExp) else a for a in node.args]
        )
        keywords = {keyword.arg or "": self(keyword.value) for keyword in node.keywords}
        interleaved = lazy and (len(node.args) > 1 or "key" in keywords)  # Python would use each item before the next
        fused, site = None if method else self._fusion(node), place_of(node)

        def call(m: Machine, frame: Frame) -> Any:
            function, path = target(m, frame), m.path
            m.step_into(site, path)
            if fused and type(function) is type(sum) and function in REDUCTIONS:
                result = fused(m, frame, function)
            else:
                if lazy and not specials.reads_all(function, method, lazy, len(node.args)):
                    raise Decline("a generator is kept for later")
                own = type(function) is Box and method in attributes.own_attributes(function)
                function = attributes.own_attributes(function)[method] if own else function  # before the arguments run
                values = m.changing_nothing(lambda: args(m, frame)) if interleaved else args(m, frame)
                named = {name: step(m, frame) for name, step in keywords.items()}
                m.site = site
                if method and not own:
                    result = attributes.call_method(m, function, method, values, named)
                else:
                    result = calls.call(m, function, values, named)
            m.path = path
            return result

        return call

    def _fusion(self, node: ast.Call) -> Callable[[Machine, Frame, Any], Any] | None:
        """For sum(...) or the like around a comprehension or a repeat, the two as one loop."""
        inner = node.args[0] if len(node.args) == 1 and not node.keywords else None
        if isinstance(inner, ast.GeneratorExp | ast.ListComp):
            fold = cache(lambda function: self._fold(inner, REDUCTIONS[function]))
            return lambda m, frame, function: fold(function)(m, frame)
        if not isinstance(inner, ast.Call) or inner.keywords or not _may_be_repeat(inner.func):
            return None
        maybe_repeat, args, whole = self(inner.func), self.several(inner.args), self(inner)

        def reduced(m: Machine, frame: Frame, function: Any) -> Any:
            if maybe_repeat(m, frame) is language.repeat:
                return specials.repeat(m, *args(m, frame), _reduction=function)
            return calls.call(m, function, [whole(m, frame)], {})

        return reduced


def _may_be_repeat(node: ast.expr) -> bool:
    """It will be evaluated twice, so it must be a bare name, or the like of `ppl.repeat`."""
    return isinstance(node.value if isinstance(node, ast.Attribute) and node.attr == "repeat" else node, ast.Name)


def _gather(node: ast.expr, names: list[ast.Name], flips: list[ast.Name]) -> bool:
    match node:
        case ast.Name():
            names.append(node)
        case ast.Call(func=ast.Name() as function, args=[] | [ast.Constant(value=float())] as args, keywords=[]):
            flips.append(function)
            return all(0 <= arg.value <= 1 for arg in args)  # type: ignore[attr-defined]
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float())):
            pass
        case ast.BoolOp() | ast.IfExp() | ast.UnaryOp(op=ast.Not()):
            return all(_gather(part, names, flips) for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
        case _:
            return isinstance(node, ast.Constant)
    return True


def _is_scalar(value: Any) -> bool:
    return (value.table is None and value.data.ndim == 1) if type(value) is Column else type(value) in ATOMS


def _identical(m: Machine, operator: Any, a: Any, b: Any) -> Any:
    """The engine copies values freely, so `is` keeps its meaning only for those that exist once."""
    for one, other in ((a, b), (b, a)):
        if one is None or type(one) is bool or isinstance(one, Enum | type):
            settled = type(other) is Closure or (type(other) is Box and other.kind not in (SWITCH, METHOD))
            return operator(one, other) if settled or not isinstance(other, Symbolic) else each(m, operator, one, other)
    raise Decline("`is` compares values other than None, True and False")
