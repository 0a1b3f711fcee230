"""Random small models, over all the syntax that the array engine accepts. Most run without error, but not all."""

import itertools
import linecache
import re

HEADER = """
import math
import numpy as np
from collections import Counter, namedtuple
from dataclasses import dataclass
from scipy import stats
from pplkit import *

@dataclass
class Point:
    x: int
    y: int = 1
    def total(self): return self.x + self.y
    @property
    def gap(self): return abs(self.x - self.y)

class Tally:
    step = 2
    def __init__(self, start): self.count, self.seen = start, [start]
    def add(self, amount):
        self.count += amount * self.step
        self.seen[0] = amount
        return self.count

Pair = namedtuple("Pair", "left right")
TABLE = {0: [1, 2, 3], 1: [4, 0, -1], 2: [2, 2, 7]}
ARRAY = np.array([0.5, 2.0, -1.0])
DICE = {True: Categorical({0: 1, 1: 3}), False: Categorical({1: 1, 2: 1})}
trait = mem(lambda key: choice([0, 1, 5]))

def walk(n, total=0):
    if n <= 0:
        return total
    return walk(n - 1, total + flip(0.4))

def first_head(n):
    for i in range(n):
        if flip(0.3):
            return i
    return -1

def push(items, item):
    items.append(item)
    return len(items)

@query
def guess(seen, depth=0):
    side = choice([0, 1, 2])
    observe(Bernoulli([0.2, 0.5, 0.9][side]), seen)
    if depth:
        factor(guess(flip(), depth - 1).score(side))
    return side
"""

FORMS = {
    "number": """
        {n} + {n}; {n} - {n}; {n} * {n}; {n} // {n}; {n} % 3; {n} / {n}; -{n}; +{b}; ~{b}; {n} ** 2; 2 ** {i}; {b} + {b}
        {n} ** 0.5; {n} * 2 ** 62; {i} << {i}; {i} & {i}; {i} | {b}; {n} * 0.1; abs({n})
        min({n}, {n}); max({n}, {n}, {n})
        {n} if {b} else {n}; {n} and {n}; {n} or {n}; {b} and {n}; int({n}); float({n}); round({n}); round({n} / 3, 2)
        math.floor({n}); math.exp({i}); math.log({n}); math.sqrt(abs({n})); np.exp({i}); np.abs({n}); ARRAY[{i}]
        (np.float64({n}) > 0) + {b}; (ARRAY * {n}).sum(); np.sum({l}); np.mean([{n}, {n}]); (ARRAY + {n})[{i}]
        ARRAY @ (ARRAY * {n}); np.maximum({n}, 0); np.array([{n}, {n}, 1])[{i}]; divmod({i}, 2)[1]
        sum({l}); len({l}); max({l}); min({l}, key=lambda v: -v); {l}[0]; {l}[-1]; {l}[{i}]
        TABLE[{i}][{i}]; {l}.count(1)
        sum(v * {n} for v in {l}); sum([v for v in {l} if v > {i}]); sum(repeat({i}, flip)); sum(0.1 * v for v in {l})
        max(v + {n} for v in range({i} + 1)); min([v for v in {l} if v != {i}]); sum(map(abs, {l})); len(set({l}))
        d["a"]; d[{s}]; d.get({s}, 7); d.get("z", {n}); sum(d.values()); p.x; p.total(); p.gap; Pair({n}, {n}).right
        walk({i}); first_head({i}); push(xs, {n}); xs.pop(); helper({n}); helper({n}, k={n})
        (lambda v, *w: v + w[0])({n}, {n})
        guess({b}).expectation(lambda v: v * x); guess({b}).prob(lambda v: v > y); guess(True).expectation(abs)
        tally.add({n}); tally.seen[0]; Tally({n}).add(1); (tally if {b} else Tally(1)).count
        noted({i}); noted({b}); trait({s}); guess({b}).mean(); sample(guess({b}, 1)); guess({b}).prob({i}); len({s})
        guess({b}).prob(where=lambda v: v == y); guess({b}).expectation(lambda v: v); max(0, {n}) * 0.5
        infer(lambda: x > choice([0, 1])).prob(True); sample(infer(lambda: sum(repeat(2, flip)) + x)); (w := {n}) + w
        choice([helper, abs, lambda v: v + y])({n}); (helper if {b} else abs)({n}); Counter({l})[1]; DICE[{b}].sample()
        Binomial(2, {p}).score({i}); Bernoulli({p}).mean(); sample(softmax({{0: {n}, 1: {n}}})); choice([{n}, {n}])
    """,
    "bool": """
        {n} < {n}; {n} == {n}; {n} != {n}; {n} >= {i}; {i} < {n} <= {n}; not {n}; not {l}
        {b} and {b}; {b} or {b}; {b} ^ {b}
        0 < {n} < 2; (1 if {b} else -1) > 0; (p if {b} else None) is None; flip(np.array([{p}, 0.5]))[1]
        {b} and flip(0.3); {b} or flip(); {n} in {l}; {s} not in d; {s} == {s}; {b} is True; ({n} or None) is None
        any({l}); all({l}); any(flip({p}) for _ in range(2)); all(v > {n} for v in {l}); any(repeat({i}, flip))
        any([{b}, {b}]); bool({n})
        {l} == {l}; ({n}, {n}) < ({n}, {n}); isinstance({n}, int); flip({p}); any(map(lambda v: flip(0.2), {l}))
    """,
    "list": """
        [{n}, {n}, {n}]; {l} + [{n}]; [{n}] * 3; {l}[1:]; {l}[::-1]; {l}[:{i}]; list({l}); sorted({l}); repeat(2, flip)
        [v + {n} for v in {l}]; [v for v in {l} if v > {n}]; repeat({i}, lambda: {n}); list(range({i} + 1)); TABLE[{i}]
        [v * u for v, u in zip({l}, {l})]; [j + v for j, v in enumerate({l})]; list(reversed({l})); [*{l}, {n}]
        sorted({l}, key=lambda v: -v); {l} if {b} else {l}; [v for _, v in d.items()]; xs.copy(); choice([xs, ys])
        [a + c for a in range(2) for c in {l}]; list({{v: {n} for v in "ab"}}.values())
    """,
    "index": "choice([0, 1, 2]); int({b}); {i} % 2; binomial(2, {p}); choice({{0: {p}, 2: 0.5}}); 1 if {b} else 2",
    "probability": "0.7 if {b} else 0.2; choice([0.1, 0.6]); ({i} + 1) / 4; [0.0, 0.5, 1.0][{i}]",
    "string": 'choice("ab"); "a" if {b} else "b"; "ab"[{b}]; f"{{{i}}}"; {s}.lower(); "".join({s} for _ in range(1))',
}
LEAVES = {
    "number": "x; y; z; x; y; 0; 1; 3; -2; 0.5; True; choice([0, 1, 2]); flip(); choice([1.5, 2, False])",
    "bool": "b; b; True; False; flip(); flip(0.3)",
    "list": "xs; xs; ys; [1, 0, 2]",
    "index": "0; 1; 2; i; i",
    "probability": "0.5; 0.25",
    "string": '"a"; "b"; s',
}
CONTINUOUS = {
    "number": """
        normal({n}, 1); uniform(-1, 2); exponential(2); beta(2, 1 + {i}); gamma(1 + {i}, rate=2); poisson(1 + {i})
        geometric(0.4); dirichlet([1, 2, 1 + {i}])[{i}]; math.tanh(normal(0, 1))
        sample(Laplace({n}, 1)); np.log(uniform(1, 2))
        sample(MultivariateNormal([{n}, 0], [[1, 0.5], [0.5, 2]]))[1]
        sample(Mixture([Normal({n}, 1), Uniform(0, 1)], [1, 2]))
        stats.norm.cdf(normal(0, 1), {n}, 2)
        Normal({n}, 2).score(uniform(0, 1)); choice([0, 1, 2], dirichlet([1, 1, 1])); max(0, normal(0, 1))
    """,
    "probability": "uniform(0, 1); beta(2, 2)",
}
STATEMENTS = """
    x = {n}; y = {n}; z = {n}; x += {n}; y *= {n}; b = {b}; i = {i}; s = {s}; x, y = {n}, {n}; x = y = {n}; z: int = {n}
    xs = {l}; ys = {l}; ys = xs; xs.append({n}); xs[{i}] = {n}; ys[0] += {n}; xs += [{n}]; xs.extend({l}); xs.reverse()
    xs.sort(); xs.remove({i}); xs.insert({i}, {n}); x, *ys = {l}; d[{s}] = {n}; d["a"] += {n}; d.setdefault("c", {n})
    p.x = {n}; p = Point({n}, y={n}); bump(); condition({b} or flip(0.8)); factor(-abs({i}))
    observe(Bernoulli({p}), {b})
    observe(Normal({i}, 1), {i}); observe_all(Poisson({i} + 1), [0, 2]); observe(DICE[{b}], 1); observe(guess({b}), {i})
    observe(Normal(ARRAY * {i}, 1), [0, {i}, 1])
    d[{i}] = {n}; xs.pop({i}); xs = [{i}, {i}, 1, 2, 0]; xs.remove(choice(xs)); ys.clear()
    d.update({{{s}: 1}}); z = len(d)
    assert {b} or x != 3; pass; late = {n}; x = late
"""
# The engines may list these choices' values in different orders, so the same noise need not pick the same one.
UNORDERED = re.compile(r"choice\((\[?(xs|{n})|{{0)|sample\((infer|guess)|DICE.*sample")
RESULTS = "x; (x, y); (z, b, s); xs; (xs, ys); d; p; {n}; {l}; {{'x': x, 'both': (i, ys)}}"
KINDS = {"n": "number", "b": "bool", "l": "list", "i": "index", "p": "probability", "s": "string"}

PREAMBLE = """\
def model():
    x, y, z, b, i, s = 1, choice([0, 2]), 0.5, flip(0.4), 1, "a"
    xs, ys, d, p = [y, 1, 0], [3, 1, 2], {"a": 1, "b": y}, Point(y)
    tally = Tally(y)
    noted = mem(lambda key: key + flip())
    def helper(v, k=2):
        return v * k if v > z else v - flip()
    def bump():
        nonlocal z
        z += 1
"""


def _options(text):
    return [form.strip() for line in text.strip().splitlines() for form in line.split(";")]


class Writer:
    def __init__(self, random, continuous):
        self.random, self.continuous = random, continuous

    def fill(self, form, depth):
        if "{n}" in form:  # which may append to the very list that it loops over, and so never end
            form = form.replace(" in {l}", " in list({l})") if "for " in form else form
        writer = self

        class Holes(dict):
            def __missing__(self, letter):
                return f"({writer.expression(KINDS[letter], depth)})"

        return form.format_map(Holes())

    def expression(self, kind, depth):
        if self.continuous and kind in CONTINUOUS and depth >= 0 and self.random.random() < 0.25:
            return self.fill(self.random.choice(_options(CONTINUOUS[kind])), depth - 1)
        if depth <= 0 or self.random.random() < 0.35:
            return self.random.choice(_options(LEAVES[kind]))
        forms = [form for form in _options(FORMS[kind]) if not (self.continuous and UNORDERED.search(form))]
        return self.fill(self.random.choice(forms), depth - 1)

    def block(self, depth, in_loop=False):
        return [line for _ in range(self.random.randint(1, 2)) for line in self.statement(depth, in_loop)]

    def statement(self, depth, in_loop):
        def under(head, loop=in_loop, last=()):
            return [self.fill(head, 1), *("    " + line for line in [*self.block(depth - 1, loop), *last])]

        roll = self.random.random() if depth else 1
        if roll < 0.2:
            jump = self.random.choice([[], [], [self.fill("return {n}", 1)], *[["break"], ["continue"]] * 2 * in_loop])
            return under("if {b}:", last=jump) + self.random.choice([[], under("else:"), under("elif {b}:")])
        if roll < 0.33:
            head = self.random.choice(["for i in range(2):", "for _ in range({i}):", "for y in list({l})[:2]:"])
            return under(head, True) + (under("else:") if roll < 0.22 else [])
        if roll < 0.38:
            turns = f"turns{depth}"
            return [f"{turns} = 0", *under(f"while ({turns} := {turns} + 1) < 3 and {{b}}:", True)]
        forms = [form for form in _options(STATEMENTS) if not (self.continuous and UNORDERED.search(form))]
        return [self.fill(self.random.choice(forms), 2)]


_serials = itertools.count()


def random_program(random, continuous=False):
    """The text of a model, and the model."""
    writer = Writer(random, continuous)
    body = [line for _ in range(random.randint(1, 3)) for line in writer.statement(2, False)]
    body.append("return " + writer.fill(random.choice(_options(RESULTS)), 2))
    text = PREAMBLE + "".join(f"    {line}\n" for line in body)
    return text, load(text)


def load(text):
    name, source, namespace = f"<random program {next(_serials)}>", HEADER + text, {"__name__": __name__}
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    exec(compile(source, name, "exec"), namespace)
    return namespace["model"]
