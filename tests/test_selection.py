"""Many indicators, each with a vague parameter. Answers are sums over every setting, of closed forms or quadrature."""

from itertools import product

import numpy as np
import pytest
from hard_models import log_marginal
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

from pplkit import (
    Bernoulli,
    Multinomial,
    Normal,
    PPLError,
    assert_close,
    beta,
    binomial,
    choice,
    condition,
    flip,
    geometric,
    infer,
    normal,
    observe,
    poisson,
    sample,
    uniform,
)
from pplkit.batches import listed
from pplkit.inference.coins import Fair
from pplkit.inference.noise import Coordinates
from pplkit.inference.peaks import climb

POINTS, SLAB = 24, 10


def predictors(count, partners=2):
    """The last partner is nearly the sum of the others."""
    columns = np.random.default_rng(count).standard_normal((count, POINTS))
    columns[partners - 1] = columns[: partners - 1].sum(axis=0) + 0.1 * columns[partners - 1]
    return columns


def law(columns, data, log_prior):
    """Every setting, and the log of its prior times its evidence."""
    ways = np.array(list(product([0, 1], repeat=len(columns))))
    return ways, np.array([log_marginal(data, columns.T * way, SLAB) + log_prior(way) for way in ways])


def over(counts, log_weights):
    return dict(zip(counts.tolist(), special.softmax(log_weights), strict=True))


def independent(p):
    return lambda way: np.log(np.where(way, p, 1 - p)).sum()


def balanced(columns, log_prior, partners=2, beside=0.0):
    """Data for which it is as likely as not that all the partners are in, and their log evidence."""
    rest = beside + np.random.default_rng(0).standard_normal(POINTS)
    effect = columns[partners - 1] - columns[: partners - 1].sum(axis=0)

    def surplus(size):
        ways, fits = law(columns, rest + size * effect, log_prior)
        return special.softmax(fits) @ ways[:, :partners].all(axis=1) - 0.5

    data = rest + optimize.brentq(surplus, 0, 30, xtol=1e-3) * effect
    return data, special.logsumexp(law(columns, data, log_prior)[1])


def regression(columns, data, indicators, partners=2):
    def model():
        used, mean = indicators(len(columns)), 0 * data
        for on, column in zip(used, columns, strict=True):
            if on:
                mean = mean + normal(0, SLAB) * column
        observe(Normal(mean, 1), data)
        return all(used[:partners])

    return model


def flips(count):
    return [flip(0.2) for _ in range(count)]


def at_one_rate(count, draw=flip):
    rate = beta(1, 3)
    return [draw(rate) for _ in range(count)]


def beta_binomial(way):
    return special.betaln(1 + way.sum(), 3 + len(way) - way.sum()) - special.betaln(1, 3)


INDICATORS = {
    "flips": (flips, independent(0.2)),
    "flips that leave out": (lambda count: [not flip(0.8) for _ in range(count)], independent(0.2)),
    "rare flips": (lambda count: [flip(0.001) for _ in range(count)], independent(0.001)),
    "thresholds": (lambda count: [uniform(0, 1) < 0.2 for _ in range(count)], independent(0.2)),
    "choices": (lambda count: [choice(range(5)) == 4 for _ in range(count)], independent(0.2)),
    "flips at an unknown rate": (at_one_rate, beta_binomial),
    "counts at an unknown rate": (lambda count: at_one_rate(count, lambda rate: binomial(1, rate)), beta_binomial),
}


@pytest.mark.parametrize(("name", "engine"), [*product(INDICATORS, ["auto"]), ("flips at an unknown rate", "plain")])
def test_two_predictors_that_help_only_together(name, engine):
    (indicators, log_prior), columns = INDICATORS[name], predictors(7)
    data, evidence = balanced(columns, log_prior, beside=2 * columns[4])
    posterior = infer(regression(columns, data, indicators), engine=engine, seed=0)
    assert_close(posterior, Bernoulli(0.5))
    assert posterior.log_evidence == pytest.approx(evidence, abs=0.06)


def test_three_that_do_while_samples_from_the_prior_look_healthy():
    columns = predictors(8, partners=3)
    data, _ = balanced(columns, independent(0.2), partners=3)
    model = regression(columns, data, flips, partners=3)
    assert_close(posterior := infer(model, seed=0, samples=20_000), Bernoulli(0.5))
    assert posterior.ess >= 20_000


def test_a_flip_and_its_parameter_may_share_a_line_on_the_plain_engine():
    columns = predictors(6, partners=3)
    data, _ = balanced(columns, independent(0.2), partners=3)

    def model():
        sizes = [normal(0, SLAB) if flip(0.2) else 0.0 for _ in columns]
        observe(Normal(np.array(sizes) @ columns, 1), data)
        return all(sizes[:3])

    assert_close(infer(model, engine="plain", seed=0), Bernoulli(0.5))


def test_an_indicator_that_is_never_on_counts_once():
    columns = predictors(7)
    data, evidence = balanced(columns[:6], independent(0.2))
    posterior = infer(regression(columns, data, lambda count: [flip(p) for p in [0.2] * 6 + [0]]), seed=0)
    assert_close(posterior, Bernoulli(0.5))
    assert posterior.log_evidence == pytest.approx(evidence, abs=0.06)


def test_partners_are_not_lost_where_a_setting_has_two_peaks():
    columns = predictors(7, partners=3)
    data, _ = balanced(columns, independent(0.2), partners=3)
    data = data + 3 * (columns[2] - columns[0] - columns[1])
    ways, fits = law(columns, data, independent(0.2))
    assert special.softmax(fits) @ ways[:, :3].all(axis=1) > 0.99

    def model():
        observe(Normal(normal(0, 1) ** 2, 0.3), 1)
        return regression(columns, data, flips, partners=3)()

    with pytest.raises(PPLError, match="help only together"):
        infer(model, seed=0)


@pytest.mark.parametrize("budget", [3000, 3500, 8000])
def test_a_budget_that_is_too_small_is_named_as_the_cause(budget):
    columns = predictors(7)
    with pytest.raises(PPLError, match="No trustworthy answer was reached within the budget"):
        infer(regression(columns, 2 * columns[4], flips), seed=0, max_runs=budget)


def test_a_polynomial_whose_degree_is_a_count():
    xs = np.linspace(-1, 1, 15)
    data = 2 - 4 * xs + 5 * xs**3 + np.sin(5 * np.arange(15))

    def model():
        terms = geometric(0.5)
        observe(Normal(sum(normal(0, SLAB) * xs**power for power in range(terms)), 1), data)
        return terms

    counts = np.arange(1, 40)
    fits = [log_marginal(data, np.vander(xs, count), SLAB) + stats.geom.logpmf(count, 0.5) for count in counts]
    assert_close(infer(model, seed=0), over(counts, fits))


def test_a_batch_that_is_started_again_counts_each_flip_once():
    class StartsAgain:
        name = "array"

        def run(self, n, noise):
            for rows in np.arange(n), np.arange(n // 2), np.arange(n // 2, n):
                noise.take("coin", rows, (), 0.1, False, Bernoulli(0.1))
            return listed(range(n), np.zeros(n), [None] * n)

    noise = Coordinates(np.random.default_rng(0), 10, None)
    weights = np.exp(Fair(StartsAgain(), {"coin"}).run(10, noise).log_weights)
    assert weights == pytest.approx(np.where(noise.columns[0] > 0, 0.9, 0.1) / 0.5)


def count_with_total(total):
    def model():
        count = poisson(3)
        observe(Normal(sum(normal(10, 2) for _ in range(count)), 0.2), total)
        return count

    return model


def test_a_count_far_into_its_tail():
    counts = np.arange(1, 60)
    fits = stats.poisson.logpmf(counts, 3) + stats.norm.logpdf(150, 10 * counts, np.sqrt(4 * counts + 0.04))
    assert_close(infer(count_with_total(150), seed=0), over(counts, fits))


def test_a_count_past_the_last_band_is_not_held_there():
    with pytest.raises(PPLError, match="No trustworthy answer"):
        infer(count_with_total(300), seed=0, max_runs=60_000)


def test_a_loop_of_flips_that_need_never_end():
    def model():
        terms, total = 1, normal(0, 5)
        while flip():
            terms, total = terms + 1, total + normal(0, 5)
        observe(Normal(total, 0.5), 12)
        return terms

    counts = np.arange(1, 80)
    fits = stats.geom.logpmf(counts, 0.5) + stats.norm.logpdf(12, 0, np.sqrt(25 * counts + 0.25))
    assert_close(infer(model, seed=0), over(counts, fits))


def test_a_discrete_choice_that_is_no_switch_keeps_its_evidence():
    def model():
        for _ in range(4):
            observe(Normal(flip() * normal(0, 3), 1), 3)
        observe(Normal(count := sample(Multinomial(6, [0.5, 0.5]))[0], 0.5), 5.5)
        return count

    fits = stats.binom.logpmf(range(7), 6, 0.5) + stats.norm.logpdf(5.5, range(7), 0.5)
    assert_close(infer(model, seed=0, samples=100), dict(enumerate(special.softmax(fits))))


def past_a_threshold():
    condition((size := normal(0, 3)) > 5.5)
    return size


# Each with the density that it gives to a reading of 6.
AWKWARD = {
    "impossible near the prior's middle": (past_a_threshold, lambda b: (b > 5.5) * stats.norm.pdf(6, b)),
    "level at the prior's middle": (lambda: normal(0, 3) ** 2, lambda b: stats.norm.pdf(6, b * b)),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_a_setting_that_looks_poor_from_its_start_is_kept(name):
    effect, density = AWKWARD[name]

    def model():
        for _ in range(3):
            observe(Normal(flip() * normal(0, 10), 0.05), 3)
        kind = choice(range(3))
        observe(Normal(effect() if kind == 1 else normal(0, 100) + normal(0, 100) if kind == 2 else 0, 1), 6)
        return kind

    grid = np.arange(-15, 15, 0.001)
    fits = stats.norm.pdf(6), 0.001 * stats.norm.pdf(grid, 0, 3) @ density(grid), stats.norm.pdf(6, 0, 20_001**0.5)
    assert_close(infer(model, seed=0, samples=200), over(np.arange(3), np.log(fits)))


@settings(max_examples=6, derandomize=True, deadline=None, database=None)
@given(st.integers(4, 7), st.floats(0.05, 0.9), st.integers(0, 1000))
def test_any_small_regression_has_the_right_count_and_evidence(count, p, seed):
    rng = np.random.default_rng(seed)
    columns = rng.standard_normal((count, POINTS)) + rng.exponential(2) * rng.standard_normal(POINTS)
    data = (rng.standard_normal(count) * (rng.random(count) < 0.5)) @ columns + rng.standard_normal(POINTS)

    def model():
        used = [flip(p) for _ in range(count)]
        observe(Normal(np.array([on * normal(0, SLAB) for on in used]) @ columns, 1), data)
        return sum(used)

    ways, fits = law(columns, data, independent(p))
    posterior = infer(model, seed=seed)
    assert_close(posterior, dict(enumerate(np.bincount(ways.sum(axis=1), special.softmax(fits)))))
    assert posterior.log_evidence == pytest.approx(special.logsumexp(fits), abs=0.1)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.integers(1, 5), st.floats(0, 3), st.integers(0, 1000))
def test_a_climb_finds_the_mean_and_covariance_of_a_linear_model(size, log_scale, seed):
    rng = np.random.default_rng(seed)
    designs = 10**log_scale * rng.standard_normal((3, 6, size))
    data = designs @ rng.standard_normal(size)

    def fits(which, points):
        return -(((designs[which] @ points[..., None])[..., 0] - data[which]) ** 2).sum(axis=1) / 2

    peaks = climb(fits, np.zeros((3, 1, size)))
    for design, observed, centre, axes in zip(designs, data, peaks.centres, peaks.axes, strict=True):
        precision = np.eye(size) + design.T @ design
        assert np.linalg.solve(axes, centre - np.linalg.solve(precision, design.T @ observed)) == pytest.approx(
            0, abs=0.01
        )
        assert axes @ precision @ axes == pytest.approx(np.eye(size), abs=0.01)
    assert peaks.reached.all()
