"""An array of parameters stands for one distribution for each entry, just as a loop over them would."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import pplkit as ppl
from pplkit import Bernoulli, Binomial, Gamma, Normal, Poisson, PPLError, infer, observe, observe_all

ENGINES = pytest.mark.parametrize("engine", ["auto", "plain"])
X, Y = np.array([0.0, 1, 2, 3]), np.array([0.4, 0.9, 2.3, 2.8])
PS = np.array([0.1, 0.5, 0.8])


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.floats(-5, 5), st.floats(0.1, 5), st.integers(0, 6)), min_size=1, max_size=6))
def test_scores_and_summaries_agree_with_scipy(rows):
    mu, scale, k = map(np.array, zip(*rows, strict=True))
    for ours, theirs, x in [
        (Normal(mu, scale), stats.norm(mu, scale), k),
        (Normal(1, sigma=scale), stats.norm(1, scale), mu),
        (Gamma(2, scale=scale), stats.gamma(2, scale=scale), k + 0.5),
        (Poisson(scale), stats.poisson(scale), k),
        (Binomial(k + 1, 0.3), stats.binom(k + 1, 0.3), k),
    ]:
        assert ours.score(x) == pytest.approx((theirs.logpdf if ours.continuous else theirs.logpmf)(x).sum())
        assert ours.mean() == pytest.approx(theirs.mean()) and ours.std() == pytest.approx(theirs.std())
        assert ours.quantile(0.31) == pytest.approx(theirs.ppf(0.31))
        assert ours.entropy() == pytest.approx(theirs.entropy().sum())
        assert ours == copy.copy(ours) == pickle.loads(pickle.dumps(ours))


@ENGINES
@pytest.mark.parametrize("how", [observe, observe_all])
def test_a_regression_in_one_line(engine, how):
    def model():
        slope = ppl.normal(0, 1)
        how(Normal(slope * X, 1), Y)
        return slope

    posterior, precision = infer(model, engine=engine, seed=0), 1 + X @ X
    ppl.assert_close(posterior, Normal(X @ Y / precision, precision**-0.5))
    assert posterior.engine == ("array" if engine == "auto" else "plain")


@ENGINES
def test_as_many_entries_as_worlds_are_not_taken_for_one_each(engine):
    def model():
        sigma = ppl.choice([0.5, 1, 2, 4])
        observe(Normal(X, sigma), Y)
        return sigma

    expected = {sigma: stats.norm(X, sigma).pdf(Y).prod() for sigma in (0.5, 1, 2, 4)}
    ppl.assert_close(infer(model, engine=engine), expected)


@ENGINES
def test_draws_are_enumerated_entry_by_entry(engine):
    def model():
        heads = ppl.flip(PS * ppl.choice([1, 0.5]))
        assert heads.dtype == bool
        ppl.condition(heads.any())
        return heads.tolist() == [False, True, True]

    wanted = sum((1 - p[0]) * p[1] * p[2] for p in (PS, PS / 2))
    evidence = sum(1 - (1 - p).prod() for p in (PS, PS / 2))
    assert infer(model, engine=engine).prob(True) == pytest.approx(wanted / evidence)


@ENGINES
@pytest.mark.parametrize("method", ["auto", "smc", "mh", "hmc"])
def test_a_vector_of_hidden_values(engine, method):
    def model():
        hidden = ppl.normal(X[:2], 1)
        observe(Normal(hidden, 1), Y[:2])
        return hidden[1] - hidden[0]

    posterior = infer(model, method, samples=1000, engine=engine, seed=0)
    ppl.assert_close(posterior, Normal((X[1] + Y[1] - X[0] - Y[0]) / 2, 1))


@ENGINES
def test_rows_and_pandas_columns(engine):
    pd = pytest.importorskip("pandas")
    table = pd.DataFrame({"p": PS, "seen": [0, 1, 1]}, index=[2, 0, 1])
    ps, seen = table.p, table.seen

    def model():
        share = ppl.choice([1, 0.5])
        observe(Binomial(1, ps), seen)
        observe_all(Bernoulli(share * PS), seen)
        observe_all(Bernoulli(share * PS), [[0, 1, 1], [1, 1, 0]])
        return share

    rows = np.array([[0, 1, 1], [0, 1, 1], [1, 1, 0]])
    weights = {share: 0.9 * 0.5 * 0.8 * stats.bernoulli(share * PS).pmf(rows).prod() for share in (1, 0.5)}
    posterior = infer(model, engine=engine)
    ppl.assert_close(posterior, weights)
    assert posterior.log_evidence == pytest.approx(np.log(sum(weights.values()) / 2))


@ENGINES
@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda a: observe(Normal(a * X, 1), Y[:3]), "4 values at a time.* got 3"),
        (lambda a: observe(Normal(a * X, 1), 0.5), "4 values at a time"),
        (lambda a: observe(Normal(a * X, 1), {0: 1, 1: 1, 2: 1, 3: 1}), "4 values at a time"),
        (lambda a: observe(Normal(a * X, PS), Y), "3 and 4 entries"),
        (lambda a: observe(Normal(a * X[:0], 1), []), "not empty"),
        (lambda a: observe(Normal(a * X, 1), [1, 2, np.nan, 4]), "missing data"),
        (lambda a: observe(Bernoulli(a * PS), [1, 1, 1]), "from 0 to 1, not 1.6"),
        (lambda a: ppl.flip([0.2, 0.8]), r"np\.array"),
        (lambda a: ppl.normal(a * np.eye(2), 1), "flat"),
    ],
)
def test_mistakes_are_named(engine, mistake, message):
    with pytest.raises(PPLError, match=message):
        infer(lambda: mistake(ppl.choice([1, 2])), engine=engine)
