"""What the array engine must run, what it must leave alone, and what it makes feasible."""

import math
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from textwrap import dedent

import numpy as np
import pytest
from hard_models import HARD
from known_models import STANDARD_ERRORS
from random_programs import load
from scipy import stats

from pplkit import (
    Bernoulli,
    Beta,
    Binomial,
    Categorical,
    Normal,
    PPLError,
    assert_close,
    choice,
    flip,
    infer,
    normal,
    observe,
    poisson,
    query,
    repeat,
    sample,
    uniform,
)
from pplkit.arrays import ArrayEngine
from pplkit.inference.dispatch import Request
from pplkit.inference.driver import Inference
from pplkit.inference.noise import Coordinates
from pplkit.inference.plain import PlainEngine

# The body of a model, in which `a` is 0, 1 or 2 and `b` is a flip.
COVERED = {
    "branches": "if a == 0:\n  x = 'none'\nelif b:\n  x = 'some'\nelse:\n  x = 'few'\nreturn x",
    "and, or": "return (a and b) or flip(0.1)",
    "early return": "for i in range(5):\n  if flip(0.3):\n    return i\nreturn None",
    "while": "n = 0\nwhile n < 4 and flip():\n  n += a + 1\n  if b: continue\n  n += 1\n  if n > 2: break\nreturn n",
    "helpers": "def twice(f, x=1): return f(f(x))\nreturn twice(lambda x: x + a * flip())",
    "recursion": "return walk(a + 3)",
    "comprehensions": "return sum(x * b for x in range(a + 2) if x != 1), {k: flip() for k in 'ab'}",
    "reductions": "xs = repeat(4, flip)\nreturn sum(xs), any(xs), all(xs), max(a, sum(xs))",
    "lists": "xs = [0, 0, 0]\nxs[a] += 1\nxs.append(b)\nreturn xs, xs[a]",
    "cards": "deck = list(range(5))\ncard = choice(deck)\ndeck.remove(card)\nreturn card < choice(deck)",
    "ragged": "return [x for x in range(3) if flip()]",
    "append in a branch": "xs = []\nif b: xs.append(a)\nxs += [flip()]\nreturn xs, sum(xs), len(xs)",
    "ragged lists of lists": "xs = []\nif b: xs.append([a])\nreturn xs",
    "a kept generator": "g = (k * flip() for _ in range(2))\nk = a + 1\nreturn sum(g)",
    "unpacking": "x, y = (flip() for _ in range(2))\nu, v = map(lambda k: k + flip(), [a, b])\nreturn x, y, u, v",
    "sorting": "xs = [a, 1, b]\nxs.sort(key=lambda x: -x, reverse=True)\nreturn xs[0] + 0, sorted(xs)[1] + 0",
    "iterators among many worlds": "n = choice(range(30))\nreturn dict(zip('xy', [a, 0])), sum(map(abs, [a, b])), n",
    "an urn": "urn = [0, 1, 'x']\nfor _ in range(3): urn.append(choice(urn))\nreturn urn.count(1)",
    "an average among many worlds": "n = choice(range(30))\nreturn guess(b).expectation(lambda v: abs(v - a)) > 1, n",
    "counting": "d = {}\nfor _ in range(3):\n  k = choice('xy')\n  d[k] = d.get(k, 0) + a\nreturn d, 'x' in d",
    "dicts": "d = {'x': a, 'y': b}\nd[choice('xy')] = 7\nreturn d",
    "dataclasses": "p = Point(a, b)\np.x += 1\nreturn p, p.total(), p.gap, Pair(a, b).left",
    "tables": "return TABLE[a][int(b)], sample(DICE[b]), ARRAY[a]",
    "math": "return math.exp(a), np.log(a + 1), float((ARRAY * a).sum())",
    "mem": "f = mem(lambda k: flip(0.3))\nreturn f(a), f(0), trait(b), trait(True)",
    "queries": "observe(guess(b, 1), a)\nreturn sample(guess(a > 0))",
    "nested infer": "return infer(lambda: sum(repeat(a + 1, flip))).mean()",
    "strings": "return f'{a}-{b}'.upper() + choice('xy') * a",
    "Python's numbers": "return b + b, ~b, 2 ** (70 * a), (-a) ** 0.5, a / 2, a // 2, 10 ** 18 * 100 * a",
}
DECLINED = {
    "try": ("try:\n  return 1 / a\nexcept ZeroDivisionError:\n  return 0", "try"),
    "print": ("print(end='')\nreturn a", "print"),
    "a list in a ragged one": ("xs, ys = [], [a]\nif b: xs.append(ys)\nys.append(1)\nreturn xs", "shared"),
    "aliased lists": ("xs, ys = [1], [2]\nzs = xs if b else ys\nzs.append(a)\nreturn xs, ys", "shared"),
    "a generator read in parts": ("g = (flip() for _ in range(2))\nreturn any(g), list(g)", "used twice"),
    "is": ("xs = [a]\nreturn xs is (xs if b else [a])", "`is`"),
    "a class": ("class Box: size = a\nreturn Box.size", "classdef"),
    "in place": ("v = ARRAY * 1\nw = v\nv += a\nreturn w", "in place"),
}


def model_of(body):
    lines = ["a, b = choice([0, 1, 2]), flip(0.4)", *body.split("\n")]
    return load("def model():\n" + "".join(f"    {line}\n" for line in lines))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", COVERED)
def test_what_students_write_runs_as_arrays(name):
    model = model_of(COVERED[name])
    expected = infer(model, engine="plain")
    for posterior in infer(model), infer(model, "importance", seed=1):
        assert posterior.engine == "array", posterior.declined
        assert_close(posterior, expected)


@pytest.mark.parametrize("name", DECLINED)
def test_the_rest_goes_to_the_plain_engine_with_a_reason(name):
    body, reason = DECLINED[name]
    posterior = infer(model_of(body))
    assert posterior.engine == "plain"
    assert reason in posterior.declined and posterior.declined.startswith("line ")
    assert posterior == infer(model_of(body), engine="plain")


def test_it_declines_before_any_side_effect(capsys):
    @dataclass
    class Noisy:
        def __add__(self, other):
            print("added")
            return other

    log, counts, source, noisy = [], defaultdict(int), iter([1, 2, 3]), Noisy()
    for model in lambda: log.append(flip()), lambda: counts[flip()], lambda: sum(source), lambda: noisy + flip():
        inference = equipped(model)
        with pytest.raises(Exception, match=r"side effects|changes"):
            inference.arrays.run(10)
    assert (log, counts, next(source), capsys.readouterr().out) == ([], {}, 1, "")


def equipped(model):
    inference = Inference((model, (), {}))
    Request("prior").equip(inference)
    return inference


NOISY = {
    "mem under map": "f = mem(lambda k: normal(k, 1))\nif b: f(0)\nreturn sum([normal(x, 1) for x in map(f, [0, 1])])",
    "mixture under map": "d = Mixture([Normal(0, 1), Normal(3, 1)], [1, 1])\nx, y = map(sample, [d, d])\nreturn x + y",
    "tables that differ": "p = uniform(0, 1)\nreturn choice([0, 1, 2] if b else [5, 1], [p] * (2 + b)) + p",
    "loops": "t = 0.0\nwhile flip(): t += sum(normal(i, 1) for i in range(2) if flip())\nreturn t",
    "keys": "return max([0, 1, 2], key=lambda k: normal(k, 1)) + sorted([0, 1], key=lambda k: normal(k, 1))[0]",
}


@pytest.mark.parametrize("name", NOISY)
def test_a_run_depends_on_its_own_noise_alone(name):
    """Tempering moves a particle among ever different companions."""
    arrays, noise = equipped(model_of(NOISY[name])).arrays, Coordinates(np.random.default_rng(0), 40, None)
    together, matrix = arrays.run(40, noise).results(np.arange(40)), noise.matrix()
    for row, result in enumerate(together):
        noise.use(matrix[row : row + 1])
        assert arrays.run(1, noise).results(np.arange(1)) == [pytest.approx(result)]


def test_a_nested_model_that_declines_gives_its_own_reason_at_once():
    endless = query(lambda: poisson(2) % 2)
    assert "endless" in infer(lambda: sample(endless()) + normal(0, 1), samples=100, seed=0).declined


def test_a_long_hidden_markov_model_is_exact():
    def hmm():
        state = flip()
        for t in range(1000):
            state = flip(0.7 if state else 0.3)
            observe(Bernoulli(0.9 if state else 0.2), t % 3 != 0)
        return state

    belief, log_evidence = np.array([0.5, 0.5]), 0.0
    for t in range(1000):
        belief = belief @ [[0.7, 0.3], [0.3, 0.7]] * stats.bernoulli.pmf(t % 3 != 0, [0.2, 0.9])
        log_evidence, belief = log_evidence + math.log(belief.sum()), belief / belief.sum()
    posterior = infer(hmm)
    assert posterior.exact
    assert (posterior.prob(True), posterior.log_evidence) == pytest.approx((belief[1], log_evidence), rel=1e-10)


def heads(n):
    return flip() + heads(n - 1) if n else 0


def heads_so_far(n, total):
    return heads_so_far(n - 1, total + flip()) if n else total


@pytest.mark.parametrize(
    "model",
    [
        lambda: sum(repeat(60, flip)),
        lambda: sum(flip() for _ in range(60)),
        lambda: sum([flip() for _ in range(60)]),
        lambda: heads(60),
        lambda: heads_so_far(60, 0),
    ],
)
def test_worlds_merge_in_loops_and_recursions(model):
    posterior = infer(model)
    assert posterior.exact
    assert [posterior.prob(k) for k in range(61)] == pytest.approx(stats.binom.pmf(range(61), 60, 0.5), rel=1e-9)


def test_other_reductions_merge_too():
    posterior = infer(lambda: (any(repeat(40, lambda: flip(0.01))), max(repeat(30, lambda: choice(range(6))))))
    assert posterior.prob((False, 4)) == pytest.approx(0.99**40 * ((5 / 6) ** 30 - (4 / 6) ** 30))


def test_a_world_that_falls_far_behind_can_catch_up():
    def model():
        weight = choice([0.01, 0.99])
        for t in range(800):
            observe(Bernoulli(weight), t < 400 or (flip(0.5) and False))
        return weight

    assert infer(model).prob(0.01) == pytest.approx(0.5)


def test_an_inference_nested_in_a_continuous_model():
    def coin():
        weight = uniform(0, 1)
        observe(infer(lambda: sum(repeat(15, lambda: flip(weight)))), 14)
        return weight

    posterior = infer(coin, seed=1)
    assert posterior.engine == "array"
    assert_close(posterior, Beta(15, 2))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory in Linux's units")
@pytest.mark.parametrize(
    "call",
    [
        "infer(lambda: repeat(40, flip), 'enumerate')",
        "infer(lambda: [choice(range(1000)) for _ in range(3)], 'enumerate')",
        "infer(lambda: float(np.mean(normal(0, 1) * np.ones(20_000))), 'prior', samples=20_000)",
        "infer(lambda: max(repeat(3000, lambda: normal(0, 1))), 'prior', samples=30_000)",
        "infer(lambda: len(set(range(200)) | {200 + i for i in range(19) if flip()}))",
        "infer(lambda: ''.join(choice(['a' * 100, 'b' * 100]) for _ in range(19)).count('ab'))",
        "infer(lambda: len((list(range(150)) + [i for i in range(19) if flip()])[::-1]))",
    ],
)
def test_memory_stays_bounded(call, tmp_path):
    script = tmp_path / "big.py"
    script.write_text(
        dedent(f"""
            import contextlib, pathlib, numpy as np
            from pplkit import *
            with contextlib.suppress(PPLError):
                {call}
            print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
        """)
    )
    assert int(subprocess.check_output([sys.executable, script])) < 500 * 1024


@pytest.mark.parametrize("name", HARD)
def test_the_default_gets_hard_posteriors_right(name):
    model, answer = HARD[name]
    mean, sd = answer()
    posterior = infer(model, seed=1)
    assert posterior.exact or posterior.ess >= 1000
    assert posterior.mean() == pytest.approx(mean, abs=1e-6 if posterior.exact else STANDARD_ERRORS * sd / 1000**0.5)
    assert posterior.std() == pytest.approx(sd, rel=0.12)


def test_filters_that_nearly_agree_are_given_another_try():
    model, answer = HARD["mixture_of_normals"]
    mean, sd = answer()
    assert infer(model, seed=34).mean() == pytest.approx(mean, abs=STANDARD_ERRORS * sd / 1000**0.5)


@pytest.mark.parametrize("name", ["far_tail", "two_modes", "eight_schools", "rare_and_narrow"])
def test_and_so_does_the_plain_engine(name):
    model, answer = HARD[name]
    mean, sd = answer()
    assert infer(model, seed=1, engine="plain").mean() == pytest.approx(mean, abs=STANDARD_ERRORS * sd / 1000**0.5)


@pytest.mark.parametrize("name", ["two_modes", "eight_schools", "bags_of_marbles"])
def test_the_reported_error_is_honest(name):
    """An honest error holds the truth for 68% of seeds. Outside 13 to 27 of 30 happens once in 400 times."""
    model, answer = HARD[name]
    posteriors = [infer(model, seed=seed) for seed in range(30)]
    assert 13 <= sum(abs(posterior.mean() - answer()[0]) <= posterior.mcse for posterior in posteriors) <= 27


@pytest.mark.parametrize("engine", ["auto", "plain"])
def test_a_particle_filter_tracks_a_random_walk(engine):
    model, answer = HARD["random_walk"]
    posterior = infer(model, "smc", samples=4000 if engine == "auto" else 300, seed=1, engine=engine)
    assert posterior.mean() == pytest.approx(answer()[0], abs=STANDARD_ERRORS * answer()[1] / posterior.ess**0.5)
    assert posterior.log_evidence == pytest.approx(-148.497054, abs=0.5 if engine == "auto" else 4)


@pytest.mark.parametrize("engine", ["auto", "plain"])
def test_evidence_that_favours_few_of_a_posteriors_samples_is_refused(engine):
    def coin():
        weight = uniform(0, 1)
        observe(Binomial(15, weight), 14)
        return weight

    belief = infer(coin, "rejection", samples=1000, seed=1)

    def more_tosses(heads):
        weight = sample(belief)
        observe(Binomial(100, weight), heads)
        return weight

    def with_a_narrow_unknown(heads):  # which takes tempering
        observe(Normal(normal(0, 1), 0.0001), 1)
        return more_tosses(heads) + normal(0, 0.001)

    updated = infer(lambda: more_tosses(90), engine=engine)
    assert updated.mean() == pytest.approx(105 / 117, abs=0.01)
    assert updated.engine == ("array" if engine == "auto" else "plain")
    likelihoods = stats.binom.pmf(90, 100, belief.samples)
    assert updated.ess == pytest.approx(likelihoods.sum() ** 2 / (likelihoods**2).sum())
    # With no evidence, none of the samples is favoured.
    assert infer(lambda: repeat(40, partial(flip, sample(belief))), engine=engine, seed=1).ess > 300
    tempered = infer(lambda: with_a_narrow_unknown(90), samples=100, engine=engine, seed=1)
    assert tempered.method == "smc" and tempered.mean() == pytest.approx(105 / 117, abs=0.01)
    for model in partial(more_tosses, 0), partial(with_a_narrow_unknown, 62):
        with pytest.raises(PPLError, match="favours only about"):
            infer(model, samples=100, engine=engine, seed=1)


def test_a_data_frame_can_be_looped_over():
    trials = pytest.importorskip("pandas").DataFrame({"heads": [True, True, False]})

    def coin():
        weight = choice([0.25, 0.75])
        for row in trials.itertuples():
            observe(Bernoulli(weight), row.heads)
        return weight

    posterior = infer(coin)
    assert (posterior.engine, posterior.prob(0.75)) == ("array", pytest.approx(0.75))


class HeldNoise:
    """Fresh noise at every call, except that each row keeps its own z at the `held` addresses."""

    def __init__(self, held=(), z=None):
        self.held, self.z, self.seen, self.rng = held, z, [], np.random.default_rng(0)

    def take(self, address, rows, shape, rarest, continuous, dist=None):
        self.seen.append(address)
        return self.z[rows] if address in self.held else self.rng.standard_normal(np.shape(rows) + shape)[()]

    def excuses(self, rows):
        return False


@pytest.mark.parametrize("name", ["array", "plain"])
def test_a_filter_takes_noise_by_address_and_first_ancestor(name):
    def model():
        xs = [0.0]
        for y in [1.0, 2.0, 1.5]:
            xs.append(normal(xs[-1], 1))
            observe(Normal(xs[-1], 0.5), y)
        return normal(0, 1), xs[3] - xs[2]

    inference, first, n = Inference((model, (), {}), seed=0), HeldNoise(), 2000
    engine = ArrayEngine(inference, infer, query, Request) if name == "array" else PlainEngine(inference)
    engine.run(1, first)
    z = np.random.default_rng(1).standard_normal(n)
    batch = engine.filter(n, noise := HeldNoise(first.seen[2:], z))
    assert set(noise.seen) == set(first.seen)
    assert len(set(batch.rows)) < n / 2
    assert np.allclose(batch.results(np.arange(n)), z[batch.rows, None])

    batch = engine.filter(n, HeldNoise())
    walk = np.minimum.outer([1, 2, 3], [1, 2, 3]) + 0.25 * np.eye(3)
    evidence = stats.multivariate_normal(cov=walk).pdf([1.0, 2.0, 1.5])
    assert np.exp(batch.log_weights).sum() / n == pytest.approx(evidence, rel=0.2)


# Evidence about two numbers x and y, and its likelihood.
VARYING = {
    "mixture": (
        "observe(Mixture([Normal(y, 1), Uniform(0, 2)], [x, 1 - x]), 1)",
        lambda x, y: x * stats.norm.pdf(1, y) + (1 - x) / 2,
    ),
    "mixture of tables": (
        "observe(Mixture([Categorical('abcd'), Categorical('ab')], [x, 1 - x]), 'a')",
        lambda x, y: x / 4 + (1 - x) / 2,
    ),
    "merged weights": ("observe(Categorical('aba', [x, y, 1]), 'a')", lambda x, y: (x + 1) / (x + y + 1)),
    "softmax": (
        "observe(softmax({0: x, 1: 1, 2: 2.0 if x > 0.5 else -math.inf}, y - 0.5), 0)",
        lambda x, y: 1 / (1 + np.exp((y - 0.5) * (1 - x)) + (x > 0.5) * np.exp((y - 0.5) * (2 - x))),
    ),
    "softmax at 0": ("observe(softmax({0: x, 1: y if x > 0.5 else -math.inf}, 0), 0)", lambda x, y: 1 - (x > 0.5) / 2),
    "multinomial": (
        "n = 2 + (y > 0.5)\nobserve(Multinomial(n, [x, 1 - x]), [1, n - 1])",
        lambda x, y: stats.binom.pmf(1, 2 + (y > 0.5), x),
    ),
    "event": (
        "factor(np.log(infer(lambda: binomial(3, x)).prob(lambda k: k > 3 * y)))",
        lambda x, y: stats.binom.sf(3 * y, 3, x),
    ),
    "expectation": (
        "factor(np.log(infer(lambda: binomial(3, x)).expectation(lambda k: (k + y) / 4)))",
        lambda x, y: (3 * x + y) / 4,
    ),
}


@pytest.mark.parametrize("name", VARYING)
def test_a_distributions_own_formulas_serve_many_worlds(name):
    evidence, likelihood = VARYING[name]
    model = model_of(f"x, y = uniform(0, 1), uniform(0, 1)\n{evidence}\nreturn x, y")
    batch = equipped(model).arrays.run(500)
    x, y = np.transpose(batch.results(np.arange(500)))
    assert np.exp(batch.log_weights) == pytest.approx(likelihood(x, y), rel=1e-9)


def test_a_table_gives_the_same_values_for_one_z_and_for_many():
    z = np.concatenate([np.random.default_rng(0).standard_normal(500), np.linspace(-9, 9, 501) + 1e-3])
    tables = [Categorical(range(4), weights) for weights in ([1, 2, 3, 4], [1, 1e-4, 2, 3e-4], None)]
    joint = Categorical.ready(range(4), np.array([table.scores() for table in tables]).T)
    for code, table in enumerate(tables):
        singly = [table.from_noise(one) for one in z.tolist()]
        assert table.position_from_noise(z).tolist() == singly
        assert joint.position_from_noise(z, np.full(len(z), code)).tolist() == singly
        assert set(singly) == {0, 1, 2, 3}
