"""Compiles each expression, once, to a Python function that evaluates it in all the current worlds."""

import ast
import operator as op
import re
from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any

from .. import language
from ..scopes import names_in
from . import calls, objects, prelude, reductions, specials, statements
from .arithmetic import binary, unary
from .boxes import GENERATOR, Box, Closure, Frame, is_box, is_data, tuple_of
from .containers import get_item, items_of, iterate, iterator, set_item
from .functions import Step, is_crowded, load, once_per_case, store
from .machine import Machine
from .python import as_value, each, truth
from .worlds import NATIVE, Column, Decline, depth

MIDDLE, TAKE = "<middle>", "<take>"  # hidden variables: the b of a < b < c, and the reader of a generator
_RENAMED = {"Mult": "mul", "Div": "truediv", "MatMult": "matmul", "BitAnd": "and_", "BitOr": "or_", "BitXor": "xor"}
_RENAMED |= {"USub": "neg", "UAdd": "pos", "LtE": "le", "GtE": "ge", "NotEq": "ne", "Is": "is_", "IsNot": "is_not"}
_MEMBERSHIP = {"In": lambda a, b: a in b, "NotIn": lambda a, b: a not in b}
_CHEAP = (ast.Name, ast.Load, ast.Constant, ast.BoolOp, ast.boolop, ast.IfExp, ast.UnaryOp, ast.Not, ast.Call)
_NUMERIC = (ast.USub, ast.Compare, ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_MANY_WORLDS = 5000  # past which needless flips could crowd out an enumeration that fits


def operator_of(node: ast.AST) -> Any:
    name = type(node).__name__
    return _MEMBERSHIP.get(name) or getattr(op, _RENAMED.get(name, name.lower()))


def place_of(node: ast.expr) -> int:
    """Names a place in the source, alike in every process."""
    return hash((node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0))


def unsupported(what: str) -> Step:
    """Code that the engine does not follow matters only if it is reached."""

    def decline(*_: Any) -> Any:
        raise Decline(f"the engine does not follow {what}")

    return decline


def expression(node: Any) -> Step:
    match node:
        case ast.Constant(constant):
            return lambda m, frame: constant
        case ast.Name(name):
            return lambda m, frame: load(m, frame, name)
        case ast.NamedExpr(ast.Name(name), value):
            step = expression(value)
            return lambda m, frame: store(m, frame, name, step(m, frame))
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
            operator, a, b = operator_of(sign), expression(left), expression(right)
            apply = _identical if isinstance(sign, ast.Is | ast.IsNot) else binary
            return lambda m, frame: apply(m, operator, a(m, frame), b(m, frame))
        case ast.Compare(left, [sign, *signs], [middle, *others]):
            again: Any = middle if isinstance(middle, ast.Name | ast.Constant) else ast.Name(MIDDLE, ast.Load())
            first = ast.Compare(left, [sign], [middle if again is middle else ast.NamedExpr(again, middle)])
            return expression(ast.BoolOp(ast.And(), [first, ast.Compare(again, signs, others)]))
        case ast.UnaryOp(ast.Not(), operand):
            return _applied(lambda m, value: as_value(m, truth(m, value) ^ True), [operand])
        case ast.UnaryOp(symbol, operand):
            return _applied(unary, [ast.Constant(operator_of(symbol)), operand])
        case ast.BoolOp(word, [test, *others]):
            rest = others[0] if len(others) == 1 else ast.BoolOp(word, others)
            return _either(test, rest, None) if isinstance(word, ast.And) else _either(test, None, rest)
        case ast.IfExp(test, yes, no):
            return _either(test, yes, no)
        case ast.Subscript(value, key):
            return _applied(get_item, [value, key])
        case ast.Attribute(value, name):
            return _applied(objects.get_attribute, [value, ast.Constant(name)])
        case ast.Tuple(items):
            return _applied(lambda m, *values: tuple_of(values), items)
        case ast.List(items):
            return _applied(lambda m, *values: Box(list, list(values)), items)
        case ast.Dict(keys, items) if None not in keys:
            return _applied(_dict, [part for pair in zip(keys, items, strict=True) for part in pair])
        case ast.Set(items):
            return _real(lambda *values: set(values), items)
        case ast.Slice():
            return _real(slice, [node.lower, node.upper, node.step])
        case ast.JoinedStr(items):
            return _real(lambda *texts: "".join(texts), items)
        case ast.FormattedValue(value, conversion, spec):
            convert: Any = {ord("r"): repr, ord("s"): str, ord("a"): ascii}.get(conversion, lambda same: same)
            return _real(lambda real, spec: format(convert(real), spec or ""), [value, spec])
        case ast.Lambda(arguments) | ast.FunctionDef(_, arguments) if not _assigns(arguments):
            code, given = statements.compile_function(node), [*arguments.posonlyargs, *arguments.args]
            pairs = [*zip(given[len(given) - len(arguments.defaults) :], arguments.defaults, strict=True)]
            pairs += zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)  # type: ignore[arg-type]
            defaults = {parameter.arg: expression(default) for parameter, default in pairs if default}
            return lambda m, frame: Closure(code, frame, {name: step(m, frame) for name, step in defaults.items()})
        case ast.GeneratorExp():
            return _generator(node)
        case ast.ListComp(item, loops) | ast.SetComp(item, loops):
            return _built(list if isinstance(node, ast.ListComp) else set, item, loops, node)
        case ast.DictComp(key, value, loops):
            return _built(dict, ast.Tuple([key, value], ast.Load()), loops, node)
        case ast.Yield(value):  # only `_generator` makes one that can be reached
            return _applied(lambda m, take, item: take(item), [ast.Name(TAKE, ast.Load()), value])
        case ast.Call(_, _, keywords) if all(keyword.arg for keyword in keywords):
            return _call(node)
    return unsupported(f"this kind of {type(node).__name__} expression")


def _assigns(node: ast.AST) -> bool:
    return ast.NamedExpr in map(type, ast.walk(node))


def several(nodes: Sequence[Any]) -> Step:
    """A list of values, with any * spread out."""
    starred = [isinstance(node, ast.Starred) for node in nodes]
    steps = [expression(n.value if star else n or ast.Constant(None)) for n, star in zip(nodes, starred, strict=True)]
    if not any(starred):
        return lambda m, frame: [step(m, frame) for step in steps]

    def spread(m: Machine, frame: Frame) -> list[Any]:
        parts = zip(steps, starred, strict=True)
        return [item for step, star in parts for item in (items_of(m, step(m, frame)) if star else [step(m, frame)])]

    return spread


def _applied(function: Callable[..., Any], nodes: Sequence[Any]) -> Step:
    parts = several(nodes)
    return lambda m, frame: function(m, *parts(m, frame))


def _real(function: Callable[..., Any], nodes: Sequence[Any]) -> Step:
    return _applied(lambda m, *values: each(m, function, *values), nodes)


def _dict(m: Machine, *flat: Any) -> Box:
    table = Box(dict, {})
    for key, value in zip(flat[::2], flat[1::2], strict=True):
        set_item(m, table, key, value)
    return table


def _identical(m: Machine, operator: Any, a: Any, b: Any) -> Any:
    """The engine copies values freely, so `is` keeps its meaning only for those that exist once."""
    for one, other in ((a, b), (b, a)):
        if one is None or type(one) is bool or isinstance(one, Enum | type):
            varies = type(other) is Column or (type(other) is Box and not is_data(other))
            return each(m, operator, one, other) if varies else operator(one, other)
    raise Decline("`is` compares values other than None, True and False")


def _either(test: ast.expr, *options: ast.expr | None) -> Step:
    """The first option if the test is true, else the second. None stands for the test's own value."""
    first, cheap = expression(test), harmless([option for option in options if option])
    yes, no = (option and expression(option) for option in options)

    def choose(m: Machine, frame: Frame) -> Any:
        value = first(m, frame)
        sides = (lambda: yes(m, frame) if yes else value), (lambda: no(m, frame) if no else value)
        if type(value) is Column and cheap(m, frame):
            a, b = sides[0](), sides[1]()
            return m.select(truth(m, value), a, b)
        return m.branch(truth(m, value), *sides)

    return choose


def harmless(nodes: list[ast.expr]) -> Callable[[Machine, Frame], bool]:
    """Tells whether expressions can neither fail nor have an effect: numbers, constants and a few plain flips.

    Those are cheaper to evaluate in every world than to branch for, and need not be evaluated if unused.
    """
    parts = [part for node in nodes for part in ast.walk(node)]
    flips = [part for part in parts if isinstance(part, ast.Call)]
    numeric = all(type(part.value) in NATIVE for part in parts if isinstance(part, ast.Constant))
    simple = len(flips) <= 3 and all(isinstance(part, _CHEAP + _NUMERIC * numeric) for part in parts)
    if not simple or not all(re.fullmatch(r"flip\((0\.\d+)?\)", ast.unparse(call)) for call in flips):
        return lambda m, frame: False
    names = {part.id for part in parts if isinstance(part, ast.Name) and all(part is not call.func for call in flips)}
    if not flips and not names:
        return lambda m, frame: True

    def check(m: Machine, frame: Frame) -> bool:
        if flips and (m.inference.pins or (m.exact and m.worlds.size > _MANY_WORLDS)):
            return False
        known = not flips or ("flip" not in frame.home("flip").names and _finds_flip(frame.note))
        return known and all([type(x) in NATIVE or (depth(x) == 0 and not x.numpy) for x in frame.values(names)])

    return check


def _finds_flip(function: Any) -> bool:
    return function.__globals__.get("flip") is language.flip and "flip" not in function.__code__.co_freevars


def _generator(node: Any, *, for_list: bool = False) -> Step:
    """A function with the loops that it stands for, and the first iterator, which Python opens at once."""
    if _assigns(node):
        return unsupported(":= in a comprehension")
    body: list[Any] = [ast.If(ast.Yield(node.elt), [ast.Return(None)], [])]
    for loop in reversed(node.generators):
        for test in reversed(loop.ifs):
            body = [ast.If(test, body, [])]
        source = ast.Name("<source>", ast.Load()) if loop is node.generators[0] else loop.iter
        body = [ast.For(loop.target, source, body, [])]
    parameters = ast.arguments([], [ast.arg("<source>"), ast.arg(TAKE)], None, [], [], None, [])
    code = statements.compile_function(ast.FunctionDef("<generator>", parameters, body, []))
    first = _applied(lambda m, source: iterator(iterate(m, source), source), [node.generators[0].iter])
    return lambda m, frame: Box(GENERATOR, [Closure(code, frame, {}), first(m, frame)], for_list)


def _built(kind: Any, item: ast.expr, loops: list[ast.comprehension], place: ast.expr) -> Step:
    return _call(ast.copy_location(ast.Call(ast.Constant(kind), [ast.GeneratorExp(item, loops)], []), place))


def _fused(node: ast.Call) -> Step | None:
    """For sum(...) or the like around a list comprehension or a repeat, the two as one loop."""
    inner: Any = node.args[0] if len(node.args) == 1 and not node.keywords else None
    if getattr(node.func, "id", None) not in ("sum", "any", "all", "max", "min"):
        return None
    if isinstance(inner, ast.ListComp):
        return _generator(inner, for_list=True)
    if isinstance(inner, ast.Call) and not inner.keywords and ast.unparse(inner.func).endswith("repeat"):
        return _applied(_repeated, [inner.func, *inner.args])
    return None


def _repeated(m: Machine, function: Any, *args: Any) -> Any:
    if function is not language.repeat:
        return calls.call(m, function, list(args), {})
    return Box(GENERATOR, specials.repeat(m, *args, _as=prelude.calls).items, True)


def _call(node: ast.Call) -> Step:
    if node.keywords and [type(arg) for arg in node.args] == [ast.Starred]:
        return unsupported("a lone * before keywords")  # which Python spreads out after them
    target, fused, site = expression(node.func), _fused(node), place_of(node)
    args = several(node.args) if fused is None else lambda m, frame: [fused(m, frame)]
    keywords = {keyword.arg or "": expression(keyword.value) for keyword in node.keywords}

    def call(m: Machine, frame: Frame) -> Any:
        function, path = target(m, frame), m.path
        m.path = path, site
        values = args(m, frame)
        if fused and function not in reductions.FOLDS and is_box(values[0], GENERATOR) and values[0].note:
            values = [reductions.to_list(m, *values)]
        named = {name: step(m, frame) for name, step in keywords.items()} if keywords else keywords
        m.site = site
        result = calls.call(m, function, values, named)
        m.path = path
        return result

    if not fused and ast.GeneratorExp not in map(type, node.args):
        return call
    names = sorted(names_in(node))
    return lambda m, frame: (
        once_per_case(m, node, frame.values(names), lambda: call(m, frame)) if is_crowded(m, node) else call(m, frame)
    )
