"""The array engine is only an optimisation: on any program it must give what the plain engine gives.

For a long campaign, run this file as a script: python tests/test_engines_agree.py FIRST_SEED LAST_SEED
"""

import dataclasses
import math
import random
import sys
import warnings
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_programs import random_program
from scipy.special import logsumexp

from pplkit import Bernoulli, Categorical, infer, query
from pplkit.arrays import ArrayEngine, Decline, functions, machine
from pplkit.inference.dispatch import Request
from pplkit.inference.driver import Inference
from pplkit.inference.enumeration import Infeasible
from pplkit.inference.plain import PlainEngine
from pplkit.runtime import Run
from pplkit.values import snapshot

pytestmark = pytest.mark.filterwarnings("ignore")


def typed(value):
    """A value with its types spelt out, since 1, 1.0 and True are equal."""
    if dataclasses.is_dataclass(value):
        return type(value).__name__, typed(vars(value))
    if isinstance(value, dict):
        return "dict", tuple((typed(key), typed(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return type(value).__name__, tuple(map(typed, value))
    return type(value).__name__, value


def close(a, b):
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(close, a, b))
    if type(a) is type(b) and (isinstance(a, float | complex) or (type(a) is int and abs(a) > 2**53)):
        return a == b or abs(a - b) <= 1e-8 * max(1, abs(a))
    return a == b


def outcome(model, engine):
    try:
        return infer(model, "enumerate", engine=engine, max_runs=3000 if engine == "plain" else None)
    except Exception as error:
        return error


@contextmanager
def merging_eagerly(eager):
    """Small programs seldom have enough worlds to be worth merging, which would leave that untested."""
    with pytest.MonkeyPatch.context() as patch:
        for module in (functions, machine) if eager else ():
            patch.setattr(module, "FEW", 0)
        yield


def compare_enumerations(seed):
    """Returns the engine that answered, or why there was nothing to compare."""
    text, model = random_program(random.Random(seed))
    plain = outcome(model, "plain")
    if isinstance(plain, Infeasible):
        return "too large"
    with merging_eagerly(seed % 2):
        fast = outcome(model, "auto")
    if isinstance(plain, Exception):
        assert (type(fast), str(fast)) == (type(plain), str(plain)), text
        return "error"
    assert not isinstance(fast, Exception), text
    if fast.engine == "plain":
        return "plain"
    assert fast.log_evidence == pytest.approx(plain.log_evidence, abs=1e-9), text
    assert rounded_table(fast) == pytest.approx(rounded_table(plain), abs=1e-9), text
    return "array"


def rounded_table(posterior):
    """Scores can differ in their last digit between the engines, and they may be part of a result."""

    def rounded(value):
        if isinstance(value, tuple) and value[:1] == ("dict",):  # a posterior merges dicts whatever their order
            return frozenset(map(rounded, value[1]))
        if isinstance(value, tuple):
            return tuple(map(rounded, value[1:] if value and isinstance(value[0], str) else value))
        return float(f"{value:.9g}") if isinstance(value, float) else value

    table = Counter()
    for value, probability in posterior.items():
        table[rounded(typed(value))] += probability
    return dict(table)


class SameNoise:
    """Gives each run one z for all choices of a kind, so that two engines make the very same runs."""

    def __init__(self, seed, size):
        self.z = np.random.default_rng(seed).standard_normal((5, size))

    def take(self, address, rows, shape, rarest, continuous, dist=None):
        z = self.z[2 : 2 + shape[0], rows].T if shape else self.z[int(rarest is None), rows]
        return z if np.ndim(z) else float(z)

    def excuses(self, rows):
        return False


def compare_runs(seed, size=40):
    text, model = random_program(random.Random(seed), continuous=True)

    def run(make_engine):
        inference = Inference((model, (), {}), seed=0)
        batch = inference.solve(lambda _: make_engine(inference).run(size, SameNoise(seed, size)))
        assert (np.diff(batch.rows) > 0).all(), text
        results = batch.results(np.arange(len(batch.rows)))
        return dict(
            zip(batch.rows.tolist(), zip(batch.log_weights.tolist(), map(typed, results), strict=True), strict=True)
        )

    try:
        fast = run(lambda inference: ArrayEngine(inference, infer, query, Request))
    except Decline:
        return "plain"
    plain = run(PlainEngine)  # so if the plain engine raises, the array engine must have declined
    assert fast.keys() == plain.keys(), text
    for row, (weight, result) in plain.items():
        assert math.isclose(fast[row][0], weight, abs_tol=1e-8), text
        assert close(fast[row][1], result), f"{text}\n{fast[row][1]}\n{result}"
    return "array"


class Scripted(Run):
    """Takes the listed outcomes of its flips and tables, then the first of each, and the rest from noise."""

    def __init__(self, inference, script, noise, row):
        super().__init__(inference)
        self.script, self.noise, self.row, self.sizes, self.log_prior = script, noise, row, [], 0.0

    def choose(self, dist):
        if type(dist) not in (Bernoulli, Categorical):
            return dist.from_noise(self.noise.take(None, self.row, dist.noise_shape, dist.rarest(), dist.continuous))
        outcomes = list(dist.ranked())
        value, score, _ = outcomes[self.script[len(self.sizes)] if len(self.sizes) < len(self.script) else 0]
        self.sizes.append(len(outcomes))
        self.log_prior += score
        return value


def every_way(model, noise, row):
    """The log weight and result of each way that one row of noise can go; None if there are too many."""
    inference, scripts, ways = Inference((model, (), {}), seed=0), [()], []
    for _ in range(400):
        run = Scripted(inference, script := scripts.pop(), noise, row)
        run.execute(model)
        ways += [(run.log_prior + run.log_weight, typed(snapshot(run.result)))] * (run.log_weight > -math.inf)
        for depth in range(len(script), len(run.sizes)):
            scripts += [(*script, *[0] * (depth - len(script)), other) for other in range(1, run.sizes[depth])]
        if not scripts:
            return ways
    return None


def compare_sums(seed, size=4):
    text, model = random_program(random.Random(seed), continuous=True)
    inference, noise = Inference((model, (), {}), seed=0), SameNoise(seed, size)
    try:
        with merging_eagerly(seed % 2):
            batch = ArrayEngine(inference, infer, query, Request).summing().run(size, noise)
            results = batch.results(np.arange(len(batch.rows)))
    except Decline:
        return "plain"
    fast = dict(zip(batch.rows.tolist(), zip(batch.log_weights, map(typed, results), strict=True), strict=True))
    for row in range(size):
        if (ways := every_way(model, noise, row)) is None:
            return "too large"
        assert bool(ways) == (row in fast), text
        if ways:
            assert math.isclose(fast[row][0], logsumexp([weight for weight, _ in ways]), abs_tol=1e-8), text
            assert any(close(fast[row][1], result) for _, result in ways), text
    return "array"


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(0, 10**9))
def test_summing_over_flips_and_tables_gives_the_total_of_their_runs(seed):
    assert compare_sums(seed) in ("array", "plain", "too large")


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.integers(0, 10**9))
def test_enumeration_gives_the_same_posterior_or_error(seed):
    assert compare_enumerations(seed) in ("array", "plain", "error", "too large")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(0, 10**9))
def test_the_same_noise_gives_the_same_runs_and_types(seed):
    assert compare_runs(seed) in ("array", "plain")


def test_the_comparison_is_not_vacuous():
    engines = Counter(compare_enumerations(seed) for seed in range(60))
    assert engines["array"] > 2 * engines["plain"] > -1 and engines["error"] > 0
    assert Counter(compare_sums(seed) for seed in range(30))["array"] > 10


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tally = Counter()
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        for compare in (compare_enumerations, compare_runs, compare_sums):
            try:
                tally[compare.__name__, compare(seed)] += 1
            except Exception as error:
                tally[compare.__name__, "DIFFERENT"] += 1
                print(f"{compare.__name__}({seed}): {type(error).__name__}", str(error).partition("z += 1")[2] or error)
    print(dict(tally))
