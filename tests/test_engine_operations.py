"""Every kind of value, however it was made, in every operation that the array engine accepts.

For a long campaign, run this file as a script: python tests/test_engine_operations.py FIRST_SEED LAST_SEED
"""

import linecache
import math
import operator
import random
import re
import sys
import warnings
from collections import Counter

import numpy as np
import pytest
from test_engines_agree import SameNoise, merging_eagerly

from pplkit import infer, query
from pplkit.arrays import ArrayEngine, Decline, library
from pplkit.inference.dispatch import Request
from pplkit.inference.driver import Inference
from pplkit.inference.plain import PlainEngine

pytestmark = pytest.mark.filterwarnings("ignore")

PRELUDE = """
import cmath, collections, dataclasses, enum, fractions, functools, itertools, math, operator, statistics
import numpy as np
from collections import Counter
from decimal import Decimal
from fractions import Fraction
from pplkit import *

Pair = collections.namedtuple("Pair", "x y")
Record = dataclasses.make_dataclass("Record", ["x", "y"], order=True)
Colour, Level = enum.Enum("Colour", "RED BLUE"), enum.IntEnum("Level", "LOW HIGH")

class Thing:
    def __init__(self, x):
        self.x = x

    def __repr__(self):
        return f"Thing({self.x!r})"
"""

# N is a small whole number, and X is a float, which is continuous if the model is not enumerated.
NUMBERS = """N > 0; N; N - 1; -N; N + 2**53 - 2; N * 10**30; X; X - 1; X * 1e308; N * 1.0; (N - 1) * 0.0; -0.0
    math.inf * (X - 0.7); max(0, X - 1); (True if N else 2); (N or 0.5); (N or math.nan); np.int64(N); np.float64(X)
    np.float64(X) > 1; np.int64(N) + 2**62; np.float32(0.5) * N; X / 4; Fraction(N, 3); Decimal(N); complex(X, 1)
    Level(1 + N % 2)"""
ARRAYS = """np.array([N, 1]); np.array([X, 2.0]); np.array([X, 2.0]) > 1; np.array([[X, 1], [2, 3]]); np.array([X])
    np.array(X); np.arange(N); np.array([1.0, 2.0, 3.0]) * X; np.array(["a", "b"])[:N]; np.zeros(0) * X"""
SEQUENCES = """(N, 1); (X, N); (1,) * N; (); ([N], 2); [N, 1]; [X, 1]; [X > 1, N]; [X, 2.0]; [1] * N; []; [[N], [X]]
    [(N, 1), (2, X)]; [N, 1, 2, 0]; [N, 1.0, True, 0]; [X, 10**30]; [np.float64(X), 1]; [np.array([X, 1]), np.ones(2)]
    [X for _ in range(N)]; [[1] for _ in range(N)]; range(N); range(N, 3); Pair(N, X); Pair([N], 1); "ab"[:N]; str(N)
    ["a", "b"][N:]; "%s"; "{}"; zip([N, 1], [X, 2]); reversed([N, X]); {0: N, 1: X}.values(); {0: N}.keys()
    {0: N}.items(); enumerate([X]); map(abs, [N, X])"""
OTHERS = """None; (N or None); {0: N, 1: X}; {N: 1}; {"x": [N]}; {}; dict.fromkeys(range(N), 1); {N, 1}; frozenset([N])
    Counter([N, 1]); Record(N, X); Record([N], 1); Colour(1 + N % 2); Thing(N); (lambda x=1: x + N); abs; int
    slice(N, 2); Bernoulli(N / 4); Normal(X, 1); Binomial(N, 0.5); Categorical([0, 1], [X, 1])
    Normal(np.ones(2) * X, 1); Dirichlet([X, 1]); Mixture([Normal(X, 1), Normal(0, 1)], [1, 1])
    infer(lambda: N + flip()); infer(lambda: flip(X / (1 + X)))"""

OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "@", "<<", ">>", "&", "|", "^"]
COMPARISONS = ["<", "<=", ">", "==", "!=", "in", "not in", "is", "and", "or"]
SYNTAX = """r = -a; r = +a; r = ~a; r = not a; r = a[b]; r = a[b:]; r = a[:b]; r = a[::-1]; r = a[b:c]; r = a[b, c]
    r = a[0]; r = a[-1]; r = a[:]; r = a[:, 0]; r = a[b][c]; r = a[b] = c; r = a[0] = b; r = a[:1] = b; r = a.x = b
    r, s = a; r, *s = a; *r, s = a; (r, s), t = a; r = [*a, *b]; r = (*a,); r = {*a}; r = {a: b}; r = {a, b}; r = a.x
    r = a if b else c; r = a < b < c; r = 0 < a < 2; r = f"{a} {b!r}"; r = f"{a:.2f}"; r = a(); r = a(b); r = a(*b)
    r = [x for x in a]; r = [x for x in a if x]; r = {x: b for x in a}; r = {x for x in a}; r = [a, b][c]
    r = sum(x for x in a); r = max(x for x in a); r = min([x for x in a]); r = any(x for x in a); r = {0: a, 1: b}[c]
    r = max(a, key=b); r = min(a, b, key=abs); r = sorted(a, key=b); r = sorted(a, reverse=b); r = max(a, default=b)
    r = Counter(x=a); r = max([], default=a); r = sum(map(a, b)); r = dict(x for x in a); r = max(a, key=lambda x: -x)
    r = dict(a, x=b); r = list(zip(a, b)); r = list(enumerate(a, b)); r = list(reversed(a)); r = list(map(a, b))
    r = np.sum(a, axis=0); r = np.array(a, dtype=int); r = isinstance(a, (int, tuple)); r = choice(a); r = choice(a, b)
    r = choice([a, b]); r = sample(a); r = flip(a); r = observe(a, b); r = observe_all(a, b); r = factor(a)
    r = condition(a); r = repeat(a, b); r = softmax(a, b); r = Categorical(a, b); r = mem(lambda x: [x])(a)
    r = infer(lambda: a).support(); r = sample(infer(lambda: (a, b))); r = Normal(a, b); r = Binomial(a, b)
    r = Bernoulli(a); r = Poisson(a).score(b); r = Uniform(a, b).score(c); r = Normal(a, 1).score(b); r = a.real
    r = a.shape; r = a.T; r = a.p; r = a.mu; r = a.value; r = a.numerator; r = a.dtype
    r = pow(a, b); r = pow(a, b, 5)"""
FUNCTIONS = """abs all any bin bool chr complex dict divmod float format frozenset hex int len list max min ord
    range repr round set sorted str sum tuple type Counter Fraction Decimal kl total_variation statistics.mean
    statistics.median statistics.mode cmath.sqrt np.exp np.log np.sqrt np.abs np.sign np.floor np.add np.maximum
    np.power np.divide np.logaddexp np.logical_and np.isnan np.modf np.divmod np.matmul np.linalg.norm np.linalg.inv
    np.linalg.solve np.linalg.det itertools.product itertools.chain itertools.combinations itertools.pairwise"""
METHODS = """append extend insert pop remove reverse sort clear update setdefault copy count index get keys values items
    most_common total union issubset join split format upper all any argmax argmin astype clip cumsum dot flatten item
    max mean min prod reshape round std sum tolist var is_integer bit_length conjugate _replace _asdict sample score
    prob expectation support mode entropy"""
FAMILIES = """Bernoulli(a); Binomial(a, b); Poisson(a); Geometric(a); Uniform(a, b); Normal(a, b); Beta(a, b)
    Exponential(a); Gamma(a, rate=b); Dirichlet(a); Multinomial(a, b); Categorical(a, b); Categorical(a); softmax(a, b)
    Mixture(a, b); Binomial(2, a); Binomial(a, 0.5); Normal(a, 1); Categorical([0, 1], a); softmax({0: a, 1: b})
    LogNormal(a, b); Laplace(a, b); Cauchy(a, b); StudentT(a, b, 1); MultivariateNormal(a, np.eye(2)); CRP(a).absorb(b)
    BetaBernoulli(a, 1).absorb(b); DirichletCategorical(a); infer(lambda: a)"""
USES = "{}; {}.score(c) + 0; {}.prob(c); observe({}, c); observe_all({}, c); observe_all({}, [c, 1]); {}.mean()"
# A change afterwards shows what the result shares with the operands.
SEQUELS = """r.append(7); r[0] = 7; r[0].append(7); r.x = 7; r += r; r = r + r; a.append(7); a[0] = 7; a[0].append(7)
    a.x = 7; b.append(7); b[0] = 7; b.x = 7"""

SETTINGS = [
    *["{}"] * 3,
    "r = None\n    if flip(): {}",
    "if flip(): {0}\n    else: {0}",
    "for _ in range(choice([1, 2])): {}",
    "def helper():\n        for _ in range(1 + flip()): {}\n        return r\n    flip(0.25); r = helper()",
]

HUGE = re.compile(r"\d\*\*\d|1e308")
GROWS = re.compile(r"\*\*|<<|pow|factor|comb|perm|round|repeat|nomial|range|np\.(diff|zeros|ones|eye|full|lin|bin)")
UNSHOWN = re.compile(r"\(lambda|Thing|zip|reversed|map|enumerate|\{.*\}\.")  # the array engine declines their repr


def entries(text):
    return [entry.strip() for entry in re.split("[;\n]", text)]


def accepted(module, prefix):
    return sorted(prefix + name for name, f in vars(module).items() if name[0] != "_" and library.is_pure(f, 0))


def load(text, name, namespace):
    linecache.cache[name] = len(text), None, (text + "\n").splitlines(keepends=True), name
    exec(compile(text, name, "exec"), namespace)
    return namespace


KINDS = [entries(text) for text in (NUMBERS, NUMBERS, ARRAYS, SEQUENCES, SEQUENCES, OTHERS)]
CALLABLES = [FUNCTIONS.split(), accepted(math, "math."), accepted(np, "np."), accepted(operator, "operator.")]
SHARED = load(PRELUDE, "<prelude>", {"__name__": "operations"})


def operation(rng):
    arguments = rng.choice(["a", "a", "a, b", "a, b", "a, b, c"])
    steps = [
        f"r = a {rng.choice(OPERATORS + COMPARISONS)} b",
        f"r = a; {rng.choice(['r', 'r[0]'])} {rng.choice(OPERATORS)}= b",
        "r = " + rng.choice(entries(USES)).format(rng.choice(entries(FAMILIES))),
        *rng.sample(entries(SYNTAX), 3),
        *[f"r = {rng.choice(names)}({arguments})" for names in (CALLABLES[0], rng.choice(CALLABLES))],
        *[f"r = a.{name}({rng.choice(['', 'b', 'b', 'b, c'])})" for name in rng.sample(METHODS.split(), 2)],
    ]
    return rng.choice(steps)


def filled(kind, n, x):
    return re.sub(r"\bX\b", x, re.sub(r"\bN\b", n, kind))


def works(kinds, step):
    """Whether the step can be done on one example of each operand."""
    try:
        exec("".join(f"{name} = {filled(kind, '1', '0.5')}\n" for name, kind in kinds.items()) + step, dict(SHARED))
    except Exception as error:
        return "only during inference" in str(error)
    return True


def any_kind(rng, step):
    kind = rng.choice(rng.choice(KINDS))
    return any_kind(rng, step) if HUGE.search(kind) and GROWS.search(step) else kind


def operand(rng, name, kind, other, continuous):
    """The lines that make it outside the model, and those inside."""
    n, x = f"n{name}", f"x{name}"
    draws = [f"{n} = choice({rng.sample(range(3), 3)})"]
    draws += [f"{x} = abs(normal(0, {rng.choice([0.3, 1, 2])}))" if continuous else f"{x} = {n} * 0.375 + 0.25"]
    fixed, varying, other = filled(kind, "2", "0.75"), filled(kind, n, x), filled(other, "1", "0.5")
    outside = [f"OUT{name} = {fixed}", f"ALT{name} = {other}"]
    ways = [
        ([], [f"{name} = {fixed}"]),
        (outside, [f"{name} = OUT{name}"]),
        (outside, [f"{name} = OUT{name} if flip() else ALT{name}"]),
        ([], [*draws, f"{name} = {varying} if {n} else {other}"]),
        *[([], [*draws, f"{name} = {varying}"])] * 3,
    ]
    if kind.startswith(("[", "{0: N, 1: X}")) and kind.endswith(("]", "}")):  # of random size
        ways += [([], [*draws, f"{name} = {varying}", f"if {n} == 2: {name}.{rng.choice(['pop(0)', 'clear()'])}"])] * 2
    return rng.choice(ways)


def program(rng, continuous):
    """Most combinations are errors, so most programs look for operands that work."""
    step = operation(rng)
    for _ in range(1 if rng.random() < 0.2 else 40):
        kinds = {name: any_kind(rng, step) for name in sorted(set(re.findall(r"\b[abc]\b", step)))}
        if works(kinds, step):
            break
    if rng.random() < 0.4:
        longer = [f"{step}; {sequel}" for sequel in rng.sample(entries(SEQUELS), 6)]
        step = next((one for one in longer if not HUGE.search(str(kinds)) and works(kinds, one)), step)
    others = {name: kind if rng.random() < 0.7 else any_kind(rng, step) for name, kind in kinds.items()}
    made = [operand(rng, name, kinds[name], others[name], continuous) for name in kinds]
    shown = [f"repr({name})" for name in kinds if not UNSHOWN.match(kinds[name])]
    lines = [line for _, inside in made for line in inside]
    lines += ["b = a"] * ("b" in kinds and rng.random() < 0.05)
    first, _, sequel = step.partition("; ")
    lines += [rng.choice(SETTINGS).format(first), sequel, f"return type(r).__name__, repr(r), {', '.join(shown)}"]
    return "\n".join([*(line for outside, _ in made for line in outside), "\n    ".join(["def model():", *lines])])


def rounded(result):
    """Without addresses, the last digits of floats, or the order of a set."""
    text = re.sub(r"0x[0-9a-f]{8,}", "", " | ".join(result))
    text = re.sub(r"\d+\.\d{7,}(e[-+]\d+)?", lambda found: repr(float(f"{float(found[0]):.6g}")), text)
    return "".join(sorted(text)) if result[0].endswith("set") else text


def answer(text, engine, continuous, size=12):
    """The weight of each result, from a fresh copy of whatever is outside the model."""
    model, table = load(text, "<operation>", dict(SHARED))["model"], Counter()
    inference = Inference((model, (), {}), seed=0)
    made = ArrayEngine(inference, infer, query, Request) if engine == "array" else PlainEngine(inference)
    if continuous:
        batch = inference.solve(lambda _: made.run(size, SameNoise(1, size)))
        results = map(rounded, batch.results(np.arange(len(batch.rows))))
        runs = zip(batch.rows.tolist(), results, batch.log_weights.tolist(), strict=True)
        return {(row, result): log_weight for row, result, log_weight in runs if log_weight > -math.inf}
    if engine == "array":
        values, log_weights, _ = inference.solve(lambda _: made.enumerate(1e-9))
        pairs = zip(values, np.exp(log_weights), strict=True)
    else:
        posterior = infer(model, "enumerate", engine="plain")
        pairs = [(value, p * np.exp(posterior.log_evidence)) for value, p in posterior.items()]
    for value, weight in pairs:
        table[rounded(value)] += float(weight)
    return dict(table)


def compare(seed):
    """Returns the engine that answered."""
    continuous = bool(seed % 2)
    text = program(random.Random(seed), continuous)
    try:
        with merging_eagerly(seed % 4 == 0):
            fast = answer(text, "array", continuous)
    except Decline:
        return "plain"
    try:
        plain = answer(text, "plain", continuous)
    except Exception as error:
        pytest.fail(f"{text}\nOnly the plain engine raises {error!r}")
    if not (continuous and re.search(r"r = (choice|sample|a.sample)", text)):  # tables may use noise in any order
        assert fast == pytest.approx(plain, rel=1e-8, abs=1e-8), f"{text}\n{unlike(fast, plain)}\n{unlike(plain, fast)}"
    return "array"


def unlike(table, other):
    return sorted(table.items() - other.items())[:2]


def test_both_engines_agree_on_a_sample_of_operations():
    assert Counter(map(compare, range(1000)))["array"] > 250


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tally = Counter()
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        try:
            tally[compare(seed)] += 1
        except (AssertionError, pytest.fail.Exception) as error:
            tally["DIFFERENT"] += 1
            print(f"compare({seed}):\n{error}")
    print(dict(tally))
