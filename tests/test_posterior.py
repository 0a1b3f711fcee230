"""The members of a Posterior, the comparisons, and the table of runs."""

import math
import pickle
from dataclasses import dataclass
from math import inf, log, sqrt

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import pplkit as ppl
from pplkit import PPLError, choice, condition, flip, infer, normal


def loaded_die():
    side = choice({1: 1, 2: 2, 3: 3, 4: 4, 5: 10})
    condition(side < 5)
    return side


@pytest.fixture(scope="module")
def die():
    return infer(loaded_die)


@pytest.fixture(scope="module")
def wait():
    return infer(lambda: ppl.gamma(3, rate=1), "prior", samples=10_000, seed=1)


def test_probabilities(die):
    assert (die.prob(2), die.prob(5), die.score(4), die.score(5)) == approx((0.2, 0, log(0.4), -inf))
    assert die.prob(lambda x: x > 2) == die.prob(where=lambda x: x > 2) == approx(0.7)
    assert dict(die.items()) == approx({1: 0.1, 2: 0.2, 3: 0.3, 4: 0.4})
    assert die.top(2) == [(4, approx(0.4)), (3, approx(0.3))]
    assert dict(zip(die.samples, die.weights, strict=True)) == approx(dict(die.items()))
    assert die.sample() in die.support() == [1, 2, 3, 4]


def test_values_that_are_callable():
    posterior = infer(lambda: choice([min, max], [1, 3]))
    assert (posterior.prob(max), posterior.prob(where=lambda f: f(1, 2) == 1)) == approx((0.75, 0.25))


def test_summaries(die):
    assert (die.mean(), die.var(), die.std(), die.mode(), die.expectation(lambda x: x * x)) == approx((3, 1, 1, 4, 10))
    assert [die.quantile(q) for q in (0, 0.1, 0.3, 0.31, 1)] == [1, 1, 2, 3, 4]
    assert die.entropy() == approx(stats.entropy([1, 2, 3, 4]))
    assert (die.interval(0.7), die.interval(0.7, kind="hdi")) == ((2, 4), (3, 4))


def test_account_of_an_exact_answer(die):
    assert (die.method, die.exact, die.log_evidence) == ("enumerate", True, approx(log(0.5)))
    assert die.ess is die.mcse is die.rhat is die.acceptance_rate is None
    assert infer(loaded_die, engine="plain").engine == "plain"


def test_given_and_marginal(die):
    even = die.given(lambda x: x % 2 == 0)
    assert (even.prob(4), even.log_evidence, even.exact) == (approx(2 / 3), approx(log(0.3)), True)
    assert die.marginal(lambda x: x % 2).prob(0) == approx(0.6)
    with pytest.raises(ppl.ImpossibleEvidence):
        die.given(lambda x: x > 9)


@dataclass
class Pair:
    a: bool
    b: bool


@pytest.mark.parametrize(
    ("make", "key"),
    [(Pair, "b"), (lambda a, b: {"a": a, "b": b}, "b"), (lambda *x: x, 1), (lambda *x: np.array(x), 1)],
)
def test_structured_results(make, key):
    posterior = infer(lambda: make(flip(), flip(0.2)))
    assert (posterior.prob(make(True, True)), posterior.marginal(key).mean()) == approx((0.1, 0.2))
    with pytest.raises(PPLError):
        posterior.marginal("missing")


def test_sets_as_results():
    assert infer(lambda: {choice("ab"), choice("ab")}).prob({"a", "b"}) == approx(0.5)


def test_what_is_handed_out_is_a_copy():
    posterior = infer(lambda: [flip(1)])
    for value in [posterior.mode(), posterior.sample(), posterior.samples[0], posterior.items()[0][0]]:
        value.append("changed")
    assert posterior.support() == [[True]]


def test_continuous_summaries(wait):
    truth = stats.gamma(3)
    assert wait.quantile(0.5) == approx(truth.median(), abs=0.08)
    assert wait.entropy() == approx(truth.entropy(), abs=0.05)
    assert wait.mode() == approx(2, abs=0.3)
    assert truth.cdf(wait.interval(0.9)) == approx([0.05, 0.95], abs=0.01)
    low, high = wait.interval(0.9, "hdi")
    assert truth.cdf(high) - truth.cdf(low) == approx(0.9, abs=0.015)
    assert truth.pdf(low) == approx(truth.pdf(high), abs=0.04)
    assert (wait.ess, wait.mcse) == approx((10_000, sqrt(3) / 100), rel=0.05)
    for ask in (wait.prob, wait.score):
        with pytest.raises(PPLError, match="continuous"):
            ask(2.0)


def test_a_point_of_continuous_samples_has_no_probability_after_rounding_to_float32():
    posterior = infer(lambda: np.float32(normal(0, 1)), "prior", seed=1)
    with pytest.raises(PPLError, match="continuous"):
        posterior.prob(0.5)


def test_error_bound():
    posterior = infer(lambda: ppl.geometric(0.5) % 2)
    assert not posterior.exact
    assert abs(posterior.prob(1) - 2 / 3) <= posterior.error_bound < 1e-6
    assert infer(lambda: ppl.factor(1) or ppl.geometric(0.5)).error_bound is None


def test_sampler_diagnostics():
    assert infer(loaded_die, "rejection", seed=1).acceptance_rate == approx(0.5, abs=0.04)
    chain = infer(loaded_die, "mh", samples=2000, seed=1)
    assert chain.rhat == approx(1, abs=0.05)
    assert 0 < chain.acceptance_rate < 1
    assert chain.ess < 2000
    assert chain.log_evidence is None


def test_a_certain_event_does_not_shrink_a_chains_error():
    chain = infer(loaded_die, "mh", samples=2000, seed=1)
    assert chain.given(lambda x: x > 0).mcse == approx(chain.mcse, rel=0.25)


def test_mcse_is_honest():
    answers = [infer(lambda: normal(0, 1), "mh", samples=400, chains=2, seed=seed) for seed in range(30)]
    assert 0.6 < np.std([answer.mean() / answer.mcse for answer in answers]) < 1.5


@pytest.mark.parametrize("method", ["enumerate", "importance", "mh"])
def test_pickling(method):
    posterior = infer(lambda: flip(0.3), method, samples=40, seed=1)
    assert pickle.loads(pickle.dumps(posterior)).items() == posterior.items()


def test_kl_and_total_variation(die):
    fair = ppl.Categorical([1, 2, 3, 4])
    assert ppl.kl(die, fair) == approx(stats.entropy([1, 2, 3, 4], [1] * 4))
    assert ppl.total_variation(die, fair) == approx(0.2)
    assert ppl.kl(ppl.Poisson(2), stats.poisson(30)) == approx(2 * log(2 / 30) + 28)
    assert (ppl.kl(fair, ppl.Categorical([1])), ppl.total_variation(fair, ppl.Categorical("a"))) == (inf, approx(1))
    with pytest.raises(PPLError):
        ppl.kl(ppl.Normal(0, 1), ppl.Normal(0, 2))


def test_kl_of_an_endless_distribution_from_a_finite_one_is_infinite():
    assert ppl.kl(ppl.Poisson(2), ppl.Binomial(100, 0.02)) == inf


def test_assert_close(die, wait):
    ppl.assert_close(infer(loaded_die, "rejection", seed=1), die)
    ppl.assert_close(wait, stats.gamma(3))
    ppl.assert_close(ppl.Bernoulli(0.5), ppl.Bernoulli(0.52), tol=0.03)
    with pytest.raises(AssertionError, match=r"P\(True\) is 0.5 .* 0.52"):
        ppl.assert_close(ppl.Bernoulli(0.5), ppl.Bernoulli(0.52), tol=0.01)
    with pytest.raises(AssertionError):
        ppl.assert_close(wait, stats.gamma(3.2))


def test_assert_close_sees_a_wrong_dependence_between_parts():
    together = infer(lambda: (normal(0, 1),) * 2, "prior", seed=1)
    apart = infer(lambda: (normal(0, 1), normal(0, 1)), "prior", seed=2)
    with pytest.raises(AssertionError):
        ppl.assert_close(together, apart)


def test_runs():
    def model():
        ill = flip(0.1)
        condition(ill or flip(0.5))
        ppl.observe(ppl.Bernoulli(0.9 if ill else 0.2), True)
        return ill

    table = ppl.runs(model)
    assert [row.choices for row in table] == [(True,), (False, True), (False, False)]
    assert [row.prior for row in table] == approx([0.1, 0.45, 0.45])
    assert [row.weight for row in table] == approx([0.9, 0.2, 0])
    assert [row.result for row in table] == [True, False, None]
    assert "<b>" not in ppl.runs(lambda: choice(["<b>"]))._repr_html_()


def test_to_pandas():
    pytest.importorskip("pandas")
    frame = infer(lambda: {"a": flip(0.25), "b": 1}).to_pandas()
    assert list(frame) == ["a", "b", "probability"]
    assert frame[frame.a].probability.sum() == approx(0.25)


def test_to_arviz():
    arviz = pytest.importorskip("arviz")
    posterior = infer(lambda: {"x": normal(0, 1)}, "mh", samples=2000, chains=4, seed=1)
    data = posterior.to_arviz()
    assert data.posterior["x"].shape == (4, 500)
    assert posterior.ess == approx(float(arviz.ess(data)["x"]), rel=0.1)
    assert posterior.rhat == approx(float(arviz.rhat(data)["x"]), abs=0.005)


def test_several_parts_and_their_intervals():
    posterior = ppl.infer(lambda: {"die": ppl.choice(range(1, 5)), "coin": ppl.flip(), "spare": {"x": 0}})
    assert posterior.marginal("coin", "die").prob((True, 3)) == pytest.approx(1 / 8)
    assert posterior.quantile(0.6) == {"die": 3, "coin": True, "spare": {"x": 0}}
    assert list(posterior.to_pandas()) == ["die", "coin", "spare.x", "probability"]


def test_a_value_that_a_chain_comes_back_to_is_no_point_mass():
    assert ppl.infer(lambda: ppl.choice([-1, 1]) * ppl.normal(5, 0.1), "mh", samples=400, seed=0).atoms() == []


def test_one_heavy_sample_does_not_claim_a_small_error():
    def model():
        x = ppl.uniform(0, 1)
        ppl.observe(ppl.Normal(x, 1e-4), 0.5)
        return x

    posterior = ppl.infer(model, "importance", samples=20, seed=0)
    assert abs(posterior.mean() - 0.5) < posterior.mcse


def test_a_chain_survives_an_absurd_proposal():
    def model():
        slope = ppl.sample(ppl.Gamma(2, rate=1), proposal=lambda slope: ppl.Cauchy(slope, 30))
        return math.exp(slope) > 0

    assert ppl.infer(model, "mh", samples=2000, seed=0).support() == [True]


@pytest.mark.parametrize("method", ["importance", "mh", "smc"])
@pytest.mark.parametrize(
    ("model", "ending"),
    [
        (lambda: choice(range(16)), " in the mean."),
        (lambda: (flip(), normal(0, 50)), " in a mean."),
        (lambda: (flip(), normal(0, 0.001)), "."),
        (lambda: choice("abc"), "."),
        (flip, "."),
    ],
)
def test_the_summary_says_when_its_error_is_that_of_a_mean(model, ending, method):
    posterior = infer(model, method, samples=400, seed=1)
    assert posterior.summary().endswith(f"±{posterior.mcse:.2g}{ending}")


def test_an_error_inherited_from_samples_is_also_that_of_a_mean():
    inner = infer(lambda: choice(range(16)), "prior", samples=400, seed=1)
    assert infer(lambda: inner.sample(), "prior", samples=400, seed=1).summary().endswith(" in the mean.")
