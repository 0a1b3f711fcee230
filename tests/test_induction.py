"""Induction, against a brute force that writes out every program as text and hands it to Python."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from math import exp, fsum, inf, log, prod, sqrt

import numpy as np
import pytest
from pytest import approx
from scipy.stats import norm

from pplkit import Posterior, PPLError, assert_close, choice, flip, infer, observe, sample
from pplkit.grammars import ProgramChain, ProgramGrammar, gaussian_noise, induce, noisy_match


def every_program(rules, most):
    """{text: prior} for the programs with at most so many nodes. Each hole is in brackets."""
    hole = re.compile(rf"\b({'|'.join(rules)})\b")

    @cache
    def programs(head, size):
        found = []
        for text, weight in rules[head].items():
            holes = hole.findall(text)
            for sizes in product(range(1, size), repeat=len(holes)):
                if sum(sizes) == size - 1:
                    for parts in product(*map(programs, holes, sizes)):
                        whole = hole.sub("({})", text).format(*(part for part, _ in parts))
                        found.append((whole, weight / sum(rules[head].values()) * prod(p for _, p in parts)))
        return found

    return {text: p for size in range(1, most + 1) for text, p in programs(next(iter(rules)), size)}


def output(text, names):
    try:
        return eval(text, dict(names))
    except Exception:
        return None


class Task:
    def __init__(self, rules, name, data, unseen, most, *, primitives=None, bounded=True):
        self.rules, self.name, self.data, self.unseen, self.most = rules, name, data, unseen, most
        self.primitives, self.bounded = primitives or {}, bounded
        self.grammar = ProgramGrammar(rules, [name], primitives, max_nodes=most if bounded else None)

    def run(self, text, x):
        return output(text, {**self.primitives, self.name: x})

    @cache  # noqa: B019
    def truth(self):
        prior = every_program(self.rules, self.most)
        fit = {text: prod(0.8 * (self.run(text, x) == y) + 0.05 for x, y in self.data) for text in prior}
        evidence = fsum(prior[text] * fit[text] for text in prior)
        return {text: prior[text] * fit[text] / evidence for text in prior}, evidence / fsum(prior.values())

    def induce(self, *method, **options):
        return induce(self.grammar, self.data, noisy_match(0.8, outcomes=4), *method, **options)


RED, BLUE, BIG = {"red": True, "size": 1}, {"red": False, "size": 1}, {"red": True, "size": 3}
TASKS = {
    "functions": Task({"E": {"E + E": 1, "E / E": 1, "-E": 1, "x": 3, "1": 2}}, "x", [(1, 2), (0, 1)], 3, 6),
    "finite": Task(
        {"E": {"T * T": 1, "T if T else T": 1, "T": 2}, "T": {"x": 3, "2": 1, "1 / x": 1, "x - 2": 0.01}},
        "x", [(2, 4), (0, 0)], 4, 4, bounded=False,
    ),
    "short circuits": Task(
        {"B": {"B and B": 1, "B or B": 1, "x == 0": 2, "1 / x > 0": 2}}, "x", [(0, True), (-1, False)], 2, 5,
    ),
    "quantifiers": Task(
        {
            "B": {"all(T for v in xs)": 2, "any(T for v in xs)": 2, "not B": 1},
            "T": {"v['red']": 2, "v['size'] > N": 2, "T and T": 1, "any(U for w in xs)": 1},
            "U": {"w['size'] > v['size']": 1, "w['red'] == v['red']": 1},
            "N": {"1": 1, "len(xs)": 1},
        },
        "xs", [([RED, BIG], True), ([RED, BLUE], False), ([], False)], [BIG], 6,
    ),
    "variables that may be unbound": Task(
        {"B": {"all(B for v in xs)": 2, "any(B for w in xs if B)": 1, "v > w": 1, "v > 1": 2, "len(xs) > 1": 1}},
        "xs", [([2, 3], True), ([1, 2], False)], [5], 5,
    ),
    "lists": Task(
        {"L": {"xs": 3, "rev(L)": 1, "L[1:]": 1, "L + L": 1, "[I for v in L]": 1}, "I": {"v": 1, "v * len(L)": 1}},
        "xs", [([1, 2], [4, 2]), ([3], [3])], [1, 0, 2], 6, primitives={"rev": lambda xs: xs[::-1]},
    ),
    "iterators and lambdas": Task(
        {
            "N": {"sum(S)": 2, "max(S) + N": 1},
            "S": {"xs": 2, "reversed(xs)": 1, "map(F, S)": 1},
            "F": {"lambda y: I": 1},
            "I": {"y": 1, "y + I": 1, "N": 0.2},
        },
        "xs", [([1, 2], 6)], [4], 8,
    ),
    "strings": Task(
        {"S": {"s": 3, "S + S": 1, "S.upper()": 1, "first(S)": 1, "'!'": 1, "str(V)": 1},
         "V": {"1": 1, "1.0": 1, "True": 1}},
        "s", [("ab", "A1.0"), ("", "1.0")], "xy", 6, primitives={"first": lambda s: s[0]},
    ),
}  # fmt: skip


@pytest.mark.parametrize("method", ["auto", "enumerate"])
@pytest.mark.parametrize("name", TASKS)
def test_the_sum_is_exact_on_finite_grammars(name, method):
    task = TASKS[name]
    (truth, evidence), posterior = task.truth(), task.induce(method)
    assert posterior.exact and posterior.exact_share == approx(1) and posterior.error_bound is None
    assert posterior.log_evidence == approx(log(evidence))
    assert dict(posterior.items()) == approx({task.grammar.program(text): p for text, p in truth.items()})
    assert [p for _, p in posterior.top(15)] == approx(sorted(truth.values(), reverse=True)[:15])
    assert posterior.entropy() == approx(-fsum(p * log(p) for p in truth.values()))
    for x in task.data[0][0], task.unseen:
        expected = Counter()
        for text, p in truth.items():
            value = task.run(text, x)
            expected[repr(round(value, 9) + 0.0 if isinstance(value, (int, float)) else value)] += p
        found = posterior.predict(x).marginal(lambda y: repr(round(y, 9) + 0.0 if isinstance(y, (int, float)) else y))
        assert_close(found, expected, tol=1e-9)


@pytest.mark.parametrize("method", ["mh", "tempered", "rejection", "importance", "prior"])
@pytest.mark.parametrize("name", ["functions", "finite", "quantifiers", "lists"])
def test_samplers_on_finite_grammars(name, method):
    task = TASKS[name]
    prior = {task.grammar.program(text): p for text, p in every_program(task.rules, task.most).items()}
    truth = {task.grammar.program(text): p for text, p in task.truth()[0].items()}
    posterior = task.induce(method, samples={"mh": 30_000, "rejection": 300}.get(method, 3000), seed=0)
    assert posterior.method == method and not posterior.exact
    if method != "importance":
        assert_close(posterior, prior if method == "prior" else truth)
        return
    # The draws must come from the prior, and each must weigh exactly its likelihood.
    assert_close(Posterior.from_samples(posterior.samples), prior)
    fits = np.array([truth[program] / prior[program] for program in posterior.samples])
    assert posterior.weights == approx(fits / fits.sum())
    assert posterior.log_evidence == approx(log(task.truth()[1]), abs=4.5 / sqrt(posterior.ess))


def test_chains_of_unbounded_size():
    """Sums of n ones have prior Catalan(n - 1) p^(n - 1) q^n. At p = 0.6, a third of all derivations never end."""
    grammar = ProgramGrammar({"E": {"E + E": 0.6, "1": 0.4}})
    truth = {n: math.comb(2 * n - 2, n - 1) / n * 0.6 ** (n - 1) * 0.4**n * norm.pdf(3, n) for n in range(1, 15)}
    for method in "auto", "mh", "tempered", "importance":
        posterior = induce(grammar, [((), 3)], gaussian_noise(1), method, samples=4000, seed=0)
        assert_close(posterior.predict(), truth, tol=1e-4)
        if posterior.log_evidence is not None:
            assert posterior.log_evidence == approx(log(fsum(truth.values())), abs=1e-4 if method == "auto" else 0.1)


def test_endlessly_many_programs_are_summed_exactly_if_their_outputs_are_few():
    posterior = induce(ProgramGrammar({"B": {"not B": 1, "x": 1}}, ["x"]), [(True, True)])
    assert posterior.exact and posterior.is_endless() and posterior.log_evidence == approx(log(2 / 3))
    assert posterior.prob("not not x") == approx(3 / 16)
    assert posterior.entropy() == approx(-log(3 / 4) - log(1 / 4) / 3)
    # This one only just ends. If t is P(true), then t = t^2 / 2 + 1 / 4.
    edge = induce(ProgramGrammar({"B": {"B and B": 2, "True": 1, "False": 1}}), [((), True)])
    assert edge.exact and exp(edge.log_evidence) == approx(1 - sqrt(0.5))


@pytest.mark.parametrize("max_nodes", [None, 25])
def test_the_tail_is_estimated_without_bias(max_nodes):
    """With a tiny budget much is left to the samples. The oracle sums the same grammar by size, modulo 3."""
    rules = {"E": {"E + E": 2, "E * E": 2, "2": 2, "7": 2, "11": 2}}
    by_size = [np.zeros(3), np.array([0, 0.2, 0.4])]
    for size in range(2, (max_nodes or 400) + 1):
        pairs = sum((np.outer(by_size[k], by_size[size - 1 - k]) for k in range(1, size - 1)), np.zeros((3, 3)))
        by_size.append(np.zeros(3))
        for a, b in product(range(3), repeat=2):
            np.add.at(by_size[-1], [(a + b) % 3, a * b % 3], 0.2 * pairs[a, b])
    truth = sum(by_size)[0] / sum(by_size).sum()

    def likelihood(predicted, observed):
        return 0 if predicted % 3 == observed else -inf

    grammar = ProgramGrammar(rules, max_nodes=max_nodes)
    posterior = induce(grammar, [((), 0)], likelihood, "enumerate", max_runs=300, samples=20_000, seed=1)
    assert 0.3 < posterior.exact_share < 0.9 and posterior.mcse < 0.01 and not posterior.exact
    assert posterior.log_evidence == approx(log(truth), abs=4 * posterior.mcse)
    assert posterior.error_bound > 1 - posterior.exact_share
    drawn = posterior.sampled(2000, seed=0)
    assert all(program() % 3 == 0 and program.size <= (max_nodes or inf) for program in drawn.samples)
    assert_close(
        drawn.marginal(lambda p: p.size == 3),
        {True: (share := by_size[3][0] / sum(by_size)[0]), False: 1 - share},
        0.02,
    )


POLYNOMIALS = ProgramGrammar({"E": {"E + E": 1, "E * E": 1, "E - E": 1, "x": 4, "1": 2, "2": 1}}, ["x"])


def test_a_function_of_x():
    posterior = induce(POLYNOMIALS, {0: 1, 2: 5, 3: 10})
    assert {str(program) for program, _ in posterior.top(2)} == {"x * x + 1", "1 + x * x"}
    assert posterior.prob("x * x + 1") / posterior.prob("(x * x + 1) * 1") == approx(1 / (0.1 * 0.2))
    assert posterior.predict(10).prob(101) > 0.98 and posterior.prob("x") == 0
    assert re.match(r"About 9\d\.\d% of the answer is summed exactly", posterior.summary())


def test_tempering_finds_what_the_sum_cannot_reach():
    grammar = ProgramGrammar({"L": {"L + [D]": 3, "[]": 1}, "D": list(range(4))})
    data = [((), [3, 1, 0, 2, 2, 1, 3, 0])]

    def by_digit(predicted, observed):
        return -5.0 * (sum(a != b for a, b in zip(predicted, observed, strict=False)) + abs(len(predicted) - 8))

    assert induce(grammar, data, by_digit, "tempered", samples=2000, seed=0).mode()() == data[0][1]
    assert induce(grammar, data, by_digit, "enumerate", max_runs=2000).summary().startswith("Rough")


def test_the_default_does_not_pass_off_a_sum_that_missed_the_answer():
    """Within this budget the best programs fit one datum at most. The true one fits all five."""
    data = [(x, x**3 - 2 * x + 1) for x in (2, 3, 0, 5, 7)]
    with pytest.raises(PPLError, match=r"No trustworthy answer.*max_runs=2_000"):
        induce(POLYNOMIALS, data, noisy_match(0.99, 100), max_runs=500)
    assert induce(POLYNOMIALS, data, noisy_match(0.99, 100)).predict(10).prob(981) > 0.99


def test_long_chains_of_one_rule():
    grammar = ProgramGrammar({"E": {"E + 1": 1, "0": 1}})
    for number in 2, 90:
        assert induce(grammar, [((), number)]).log_evidence == approx((number + 1) * log(0.5))


def test_the_default_falls_back_on_tempering():
    """The budget covers numbers below 64, and the data are about 150."""
    grammar = ProgramGrammar({"E": {"2 * E": 4, "2 * E + 1": 4, "1": 2}})
    truth = {n: 0.4 ** (n.bit_length() - 1) * norm.pdf(150, n, 30) for n in range(1, 512)}
    posterior = induce(grammar, [((), 150)], gaussian_noise(30), max_runs=70)
    assert posterior.method == "tempered" and "too many to sum" in posterior.summary()
    assert_close(posterior.predict(), truth)


def test_stepping_a_chain():
    grammar = ProgramGrammar({"E": {"E + E": 1, "1": 2, "2": 2}})
    chain = ProgramChain(grammar, [((), 3)], noisy_match(0.5, outcomes=2), start="1 + 2", seed=0)
    assert (chain.log_prior, chain.log_likelihood) == approx((log(0.2 * 0.4**2), log(0.75)))
    steps = [chain.step() for _ in range(300)]
    for step, following in zip(steps, [*(step.before for step in steps[1:]), chain.program], strict=True):
        fit = (0.25 + 0.5 * (step.proposal() == 3)) / (0.25 + 0.5 * (step.before() == 3))
        assert step.chance == approx(min(1, fit * step.before.size / step.proposal.size))
        assert step.proposal.size == step.before.size - step.cut.size + step.grown.size
        assert following == (step.proposal if step.accepted else step.before)
    assert chain.acceptance_rate == sum(step.accepted for step in steps) / 300
    assert len({tuple(ProgramChain(grammar, [], seed=5).run(50)) for _ in range(2)}) == 1


@pytest.mark.parametrize("method", ["auto", "enumerate", "rejection", "importance", "mh"])
def test_in_a_model_under_every_method(method):
    task = TASKS["finite"]
    options = {"seed": 0} if method in ("auto", "enumerate") else {"seed": 0, "samples": 1500}
    (truth, _), posterior = task.truth(), task.induce()
    assert_close(infer(posterior.sample, method, **options), {task.grammar.program(t): p for t, p in truth.items()})

    def observing():
        text = choice(["(x) * (x)", "(x) * (2)"])
        observe(posterior, text)
        return text

    assert_close(infer(observing, method, **options), {text: truth[text] for text in ["(x) * (x)", "(x) * (2)"]})
    fits = fsum(p for text, p in every_program(task.rules, 4).items() if task.run(text, 2) == 4)
    assert_close(infer(lambda: sample(task.grammar)(2) == 4, method, **options), {True: fits, False: 1 - fits})


def test_an_answer_that_rests_on_an_estimated_sum_is_not_exact():
    posterior = induce(POLYNOMIALS, [(2, 4)])
    assert not infer(lambda: observe(posterior, "x * x" if flip() else "x + x")).exact
    assert infer(lambda: sample(posterior)(2), seed=0).prob(4) == approx(1)
    assert infer(lambda: induce(POLYNOMIALS, [(2, 4)], method="mh", samples=40).mode()(2)).mode() == 4
    assert posterior.given(lambda program: program.size == 3).prob("x * x") == approx(
        16 / (2 * 16 + 4 * 4 + 2), abs=1e-3
    )
    for member in posterior.items, posterior.mean, posterior.to_pandas, lambda: posterior.prob(4):
        with pytest.raises(PPLError):
            member()


def test_text_with_several_derivations_under_every_kind_of_answer():
    grammar = ProgramGrammar({"E": {"-T": 1, "-1": 1, "T": 2}, "T": ["1", "2"]})
    assert induce(grammar, []).prob("-1") == approx(3 / 8)
    assert induce(grammar, [], method="prior", samples=4000, seed=0).prob("-1") == approx(3 / 8, abs=0.03)


def test_likelihoods():
    grammar = ProgramGrammar({"E": ["(1 / 10 + 2 / 10) * 40", "1 / 0", "12.001", "[12]"]})
    assert induce(grammar, [((), 12)]).predict().items() == [(12, 1)]
    noisy = induce(grammar, [((), 12)], noisy_match(0.9, outcomes=10))
    assert noisy.log_likelihood("1 / 0") == approx(log(0.01)) and noisy.predict().prob(None) == approx(0.01 / 0.94)
    each = induce(grammar, [((), 12), ((), 13)], [noisy_match(0.9, 10), gaussian_noise(2)])
    assert each.log_likelihood("12.001") == approx(log(0.01) + norm.logpdf(13, 12.001, 2))
    assert each.log_likelihood("1 / 0") == each.log_likelihood("[12]") == -inf
    own = induce(grammar, [((), 12)], lambda predicted, observed: -1.0 if predicted is None else -2.0)
    assert own.prob("1 / 0") == approx(1 / (1 + 3 / math.e))
    assert induce(ProgramGrammar({"E": ["None", "1 / 0"]}), [((), None)]).prob("None") == 1
    assert induce(ProgramGrammar({"E": ["10 ** 15", "10 ** 15 + 1"]}), [((), 10**15)]).prob("10 ** 15") == 1


@pytest.mark.parametrize("method", ["auto", "mh", "tempered", "importance"])
def test_predictions_need_not_be_like_the_observations(method):
    def by_size(concept, number):
        return -log(len(concept)) if number in concept else -inf

    def by_chance(p, heads):
        return heads * np.log(p) + (1 - heads) * np.log(1 - p)

    multiples, coins = ProgramGrammar({"S": ["range(0, 20, N)"], "N": [2, 4, 5]}), ProgramGrammar({"P": [0.2, 0.6]})
    concept = induce(multiples, [((), 4), ((), 8)], by_size, method, samples=2000, seed=0)
    assert_close(concept.marginal(str), {"range(0, 20, 2)": 0.2, "range(0, 20, 4)": 0.8})
    coin = induce(coins, [((), 1), ((), 0)], by_chance, method, samples=2000, seed=0)
    assert_close(coin.marginal(str), {"0.2": 0.4, "0.6": 0.6})


def test_numpys_values_count_as_pythons():
    def posterior(rules, datum, likelihood=None):
        grammar = ProgramGrammar({"E": rules}, ["x"], {"where": np.where, "total": np.sum})
        return induce(grammar, [datum], likelihood).prob(rules[0])

    assert posterior(["where(x > 0, x, 0)", "x"], (1.0, 1.1), gaussian_noise(1)) == approx(0.5)
    assert posterior(["where(True, x + 0.2, 0)", "x + 0.2"], (0.1, 0.3)) == approx(0.5)
    assert posterior(["total(x)", "total(x) + 1"], ([10**10, 1], 10**10 + 1)) == 1
    assert posterior(["x << 1", "x + x"], (np.array([1, 2]), [2, 4])) == approx(0.5)


def test_inputs_that_are_equal_but_can_be_told_apart():
    @dataclass
    class Card:
        rank: int
        suit: str = field(compare=False)

    grammar = ProgramGrammar({"B": ["x.suit == 'hearts'", "x.rank > 1"]}, ["x"])
    assert induce(grammar, [(Card(2, "hearts"), True), (Card(2, "clubs"), False)]).prob("x.suit == 'hearts'") == 1
    data = [(np.array([200], np.uint8), [144]), (np.array([200]), [400])]
    assert induce(ProgramGrammar({"E": ["x + x", "x"]}, ["x"]), data).prob("x + x") == 1


def test_a_long_chain_keeps_each_program_about_once():
    grammar = ProgramGrammar({"E": {"E + E": 1, "1": 2, "2": 2}})
    visited = ProgramChain(grammar, [((), 3)], start="1 + 2", seed=0).run(5000)
    assert len(set(visited)) == 4  # 1 + 2, 2 + 1, and two groupings of 1 + 1 + 1
    assert len(set(map(id, visited))) <= 5  # the start may be a copy
