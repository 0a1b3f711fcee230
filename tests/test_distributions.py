"""Each distribution against scipy."""

import pickle
from itertools import islice
from math import exp, inf, log, nan

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import pplkit as ppl

quick = settings(derandomize=True, max_examples=40, deadline=None, database=None)
positive, real, unit = st.floats(0.05, 50), st.floats(-50, 50), st.floats(0.01, 0.99)

# A name, its constructor, scipy's twin, strategies for its parameters, and one example of them.
FAMILIES = {
    "Bernoulli": (ppl.Bernoulli, stats.bernoulli, [unit], [0.3]),
    "Binomial": (ppl.Binomial, stats.binom, [st.integers(1, 200), unit], [12, 0.3]),
    "Poisson": (ppl.Poisson, stats.poisson, [positive], [3.5]),
    "Geometric": (ppl.Geometric, stats.geom, [unit], [0.3]),
    "Uniform": (lambda a, w: ppl.Uniform(a, a + w), stats.uniform, [real, positive], [-1, 4]),
    "Normal": (ppl.Normal, stats.norm, [real, positive], [1, 2]),
    "LogNormal": (ppl.LogNormal, lambda m, s: stats.lognorm(s, scale=exp(m)), [real, unit], [1, 0.5]),
    "StudentT": (ppl.StudentT, stats.t, [st.floats(2.1, 50), real, positive], [5, 1, 2]),
    "Cauchy": (ppl.Cauchy, stats.cauchy, [real, positive], [1, 2]),
    "Laplace": (ppl.Laplace, stats.laplace, [real, positive], [1, 2]),
    "Beta": (ppl.Beta, stats.beta, [st.floats(0.5, 50)] * 2, [2, 5]),
    "Gamma rate": (lambda a, r: ppl.Gamma(a, rate=r), lambda a, r: stats.gamma(a, 0, 1 / r), [positive] * 2, [3, 2]),
    "Gamma scale": (lambda a, s: ppl.Gamma(a, scale=s), lambda a, s: stats.gamma(a, 0, s), [positive] * 2, [0.5, 2]),
    "Exponential": (ppl.Exponential, lambda r: stats.expon(scale=1 / r), [positive], [2]),
}
SCALARS = {name: (ours(*args), twin(*args)) for name, (ours, twin, _, args) in FAMILIES.items()}
SCALARS["Categorical"] = ppl.Categorical([5, 1, 2], [5, 2, 3]), stats.rv_discrete(values=([1, 2, 5], [0.2, 0.3, 0.5]))()
SCALARS["Mixture"] = ppl.Mixture([ppl.Beta(2, 1), stats.beta(1, 2)], [2, 2]), stats.uniform()
SCALARS["Mixture of counts"] = ppl.Mixture([ppl.Poisson(2), stats.poisson(2)], [1, 3]), stats.poisson(2)
COV = [[2, 0.6], [0.6, 1]]
VECTORS = {
    "Multinomial": (ppl.Multinomial(5, [0.2, 0.3, 0.5]), stats.multinomial(5, [0.2, 0.3, 0.5]), stats.binom(5, 0.2)),
    "Dirichlet": (ppl.Dirichlet([1, 2, 3]), stats.dirichlet([1, 2, 3]), stats.beta(1, 5)),
    "Normal2": (ppl.MultivariateNormal([1, 2], COV), stats.multivariate_normal([1, 2], COV), stats.norm(1, 2**0.5)),
}
EVERY = {name: row[0] for name, row in {**SCALARS, **VECTORS}.items()}


def close(value):
    return pytest.approx(value, rel=1e-6, abs=1e-8)


def is_discrete(twin):
    return hasattr(twin, "pmf")


def score(twin, x):
    return float(twin.logpmf(x) if is_discrete(twin) else twin.logpdf(x))


def check_fit(draws, twin):
    if not is_discrete(twin):
        assert stats.kstest(draws, twin.cdf).pvalue > 1e-4
        return
    edges = np.unique(twin.ppf([0.05, 0.2, 0.4, 0.6, 0.8, 0.95]))
    edges = edges[twin.cdf(edges) < 1 - 1e-9]
    counts = np.bincount(np.searchsorted(edges, draws), minlength=len(edges) + 1)
    assert stats.chisquare(counts, len(draws) * np.diff([0, *twin.cdf(edges), 1])).pvalue > 1e-4


@pytest.mark.parametrize("name", FAMILIES)
@quick
@given(data=st.data(), q=unit)
def test_formulas_for_any_parameters(name, data, q):
    ours, theirs, strategies, _ = FAMILIES[name]
    args = [data.draw(strategy) for strategy in strategies]
    dist, twin = ours(*args), theirs(*args)
    x = twin.ppf(q)
    assert (dist.score(x), dist.cdf(x)) == close((score(twin, x), twin.cdf(x)))
    if not is_discrete(twin) or min(abs(twin.cdf([x - 1, x]) - q)) > 1e-9:
        assert float(dist.quantile(q)) == close(x)
    if name != "Cauchy":
        assert (dist.mean(), dist.var()) == close((twin.mean(), twin.var()))


@pytest.mark.parametrize("name", SCALARS)
def test_members(name):
    dist, twin = SCALARS[name]
    for x in [-inf, -2, 0.25, 1, 2, 2.5, 5, 40]:
        assert (dist.score(x), dist.cdf(x)) == close((score(twin, x), twin.cdf(x)))
        if is_discrete(twin):
            assert dist.prob(x) == close(twin.pmf(x))
    assert (dist.score(inf), dist.cdf(inf)) == close((-inf, 1))
    for q in [0.001, 0.26, 0.77, 0.999]:
        assert float(dist.quantile(q)) == close(twin.ppf(q))
    assert (float(dist.quantile(0)), float(dist.quantile(1))) == close(twin.support())
    assert dist.entropy() == close(float(twin.entropy()))
    if name != "Cauchy":
        assert (dist.mean(), dist.var(), dist.std()) == close((twin.mean(), twin.var(), twin.std()))
    if is_discrete(twin):
        assert sum(twin.pmf(x) for x in islice(dist.support(), 100)) == close(1)
    else:
        assert dist.support() == close(twin.support())
        with pytest.raises(ppl.PPLError):
            dist.prob(0.5)
    with pytest.raises(ppl.PPLError):
        dist.score(nan)


@pytest.mark.parametrize("name", SCALARS)
def test_draws(name):
    dist, twin = SCALARS[name]
    ppl.set_seed(1)
    draws = ppl.repeat(3000, dist.sample)
    assert set(map(type, draws)) == {bool if name == "Bernoulli" else int if is_discrete(twin) else float}
    check_fit(draws, twin)


@pytest.mark.parametrize("name", VECTORS)
def test_vectors(name):
    dist, twin, first = VECTORS[name]
    ppl.set_seed(1)
    for source in (dist, twin):
        draws = [ppl.sample(source) for _ in range(1500)]
        assert type(draws[0]) is np.ndarray
        check_fit(np.array(draws)[:, 0], first)
    assert [dist.score(x) for x in draws[:20]] == close([score(twin, x) for x in draws[:20]])
    assert (dist.mean()[0], dist.var()[0], dist.std()[0]) == close((first.mean(), first.var(), first.std()))
    assert dist.entropy() == close(float(twin.entropy()))


@pytest.mark.parametrize("name", EVERY)
def test_immutable_hashable_and_picklable(name):
    dist = EVERY[name]
    twin = pickle.loads(pickle.dumps(dist))
    x = dist.sample()
    assert (twin, hash(twin), twin.score(x)) == (dist, hash(dist), dist.score(x))
    for attribute in ["p", "mu", "rate", "anything"]:
        with pytest.raises(AttributeError):
            setattr(dist, attribute, 0.5)


def test_parameters_are_copied():
    alphas, values, nested = np.array([1.0, 3.0]), ["a", "b"], [[1], [2]]
    dirichlet, die, lists = ppl.Dirichlet(alphas), ppl.Categorical(values), ppl.Categorical(nested)
    alphas[0], values[0] = 9, "z"
    assert dirichlet.mean() == close([0.25, 0.75])
    assert die.support() == ["a", "b"]
    nested[0].append(9)
    assert [lists.prob(value) for value in lists.support()] == close([0.5, 0.5])


@pytest.mark.parametrize(
    ("dist", "value"),
    [
        (ppl.Bernoulli(0), False),
        (ppl.Bernoulli(1), True),
        (ppl.Binomial(0, 0.5), 0),
        (ppl.Binomial(4, 0), 0),
        (ppl.Binomial(4, 1), 4),
        (ppl.Poisson(0), 0),
        (ppl.Geometric(1), 1),
        (ppl.Categorical([3]), 3),
    ],
    ids=repr,
)
def test_point_masses(dist, value):
    assert list(dist.support()) == [dist.sample()] == [dist.quantile(0.5)] == [value]
    assert (dist.score(value), dist.score(value + 1), dist.var(), dist.entropy()) == close((0, -inf, 0, 0))
    assert ppl.infer(dist.sample).items() == [(value, 1.0)]


def test_edges():
    assert (ppl.Beta(1, 3).score(0), ppl.Beta(2, 2).score(1), ppl.Exponential(2).score(0)) == close(
        (log(3), -inf, log(2))
    )
    assert ppl.Binomial(10**6, 0.5).score(500_000) == close(stats.binom.logpmf(500_000, 10**6, 0.5))
    assert ppl.Multinomial(2, [0.5, 0.5, 0]).score([1, 0, 1]) == ppl.Dirichlet([1, 1]).score([0.5, 0.6]) == -inf
    assert ppl.StudentT(2).var() == inf
    with pytest.raises(ppl.PPLError):
        ppl.Cauchy(0, 1).mean()


def test_numpy_parameters_give_python_draws():
    half, three = np.float64(0.5), np.int64(3)
    assert type(ppl.flip(half)) is bool
    assert {type(x) for x in [ppl.binomial(three, half), ppl.poisson(half), ppl.choice(np.arange(3))]} == {int}
    assert {type(x) for x in [ppl.normal(half, three), ppl.uniform(half, three), ppl.choice(np.ones(2))]} == {float}


@pytest.mark.parametrize(
    "twin", [stats.nbinom(3, 0.4), stats.skellam(2, 3), stats.betabinom(6, 0.5, 0.5), stats.randint(-2, 3)]
)
def test_scipy_counts_can_be_enumerated(twin):
    posterior = ppl.infer(lambda: ppl.sample(twin), "enumerate")
    assert [posterior.prob(k) for k in range(-3, 7)] == close(list(twin.pmf(range(-3, 7))))


@quick
@given(st.lists(st.tuples(st.integers(0, 4), positive), min_size=1, max_size=8))
def test_categorical_adds_the_weights_of_equal_values(pairs):
    values, weights = zip(*pairs, strict=True)
    dist = ppl.Categorical(values, weights)
    assert [dist.prob(k) for k in range(5)] == close(list(np.bincount(values, weights, 5) / sum(weights)))


def test_summaries_too_large_for_a_float_are_infinite():
    vague = ppl.LogNormal(0, 100)
    assert vague.mean() == vague.var() == vague.quantile(1 - 1e-15) == float("inf")
