"""A sampler can lose part of a posterior, or lean on rough samples, and still look healthy. It must not say so."""

import math
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest
from hard_models import GROUPS, HARD, log_marginal
from known_models import ENGINES, STANDARD_ERRORS
from scipy import optimize, special, stats

from pplkit import (
    Bernoulli,
    Beta,
    Binomial,
    MultivariateNormal,
    Normal,
    PPLError,
    Uniform,
    assert_close,
    beta,
    binomial,
    choice,
    condition,
    flip,
    gamma,
    infer,
    normal,
    observe,
    observe_all,
    poisson,
    query,
    repeat,
    sample,
    uniform,
)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_bayes_factor_against_a_hypothesis_with_no_parameters(engine):
    heads = [30, 50, 62, 45, 55, 38]

    def model():
        biased = flip()
        for count in heads:
            observe(Binomial(100, uniform(0, 1) if biased else 0.5), count)
        return biased

    evidence = np.array([-6 * math.log(101), stats.binom.logpmf(heads, 100, 0.5).sum()]) + math.log(0.5)
    posterior = infer(model, engine=engine, seed=0)
    assert_close(posterior, Bernoulli(special.softmax(evidence)[0]))
    assert posterior.log_evidence == pytest.approx(special.logsumexp(evidence), abs=0.3)


def test_several_indicators_are_compared_in_every_combination():
    design = np.sin(np.outer(np.arange(12), [1, 2.3, 3.7]))
    data = design @ [1.5, 0, 0.9] + np.cos(np.arange(12) * 5)

    def model():
        used = [flip(0.4) for _ in range(3)]
        observe(
            Normal(sum(column * (normal(0, 10) if u else 0.0) for column, u in zip(design.T, used, strict=True)), 1),
            data,
        )
        return tuple(used)

    ways = list(product([False, True], repeat=3))
    fits = [log_marginal(data, design * way, 10) + stats.bernoulli(0.4).logpmf(way).sum() for way in ways]
    assert_close(infer(model, seed=0), dict(zip(ways, special.softmax(fits), strict=True)))


@pytest.mark.parametrize("engine", ENGINES)
def test_pinned_choices_that_depend_on_others_or_are_impossible(engine):
    def model():
        weight = uniform(0, 1)
        kind = choice("abc", [weight, 1 - weight, 1])
        condition(kind != "c")
        again = kind == "a" and flip(weight)
        observe(Bernoulli(weight), True)
        return kind, again

    posterior = infer(model, engine=engine, seed=0)
    assert_close(posterior, {("a", True): 1 / 4, ("a", False): 1 / 12, ("b", False): 1 / 6})
    assert posterior.log_evidence == pytest.approx(math.log(1 / 4), abs=0.1)
    with ThreadPoolExecutor(2) as pool:
        assert infer(model, engine=engine, seed=0, executor=pool).samples == posterior.samples


@pytest.mark.parametrize("engine", ENGINES)
def test_a_flip_that_only_some_runs_make_is_not_counted_twice(engine):
    def model():
        x = uniform(0, 1)
        extra = flip(0.2) if x > 0.5 else None
        observe(Bernoulli(x), True)
        return extra

    assert_close(infer(model, engine=engine, seed=0), {None: 1 / 4, True: 3 / 20, False: 12 / 20})


@pytest.mark.parametrize("method", ["smc", "mh"])
def test_samples_that_are_all_alike_say_so(method):
    model = HARD["sorted_evidence"][0] if method == "smc" else lambda: normal(0, 1) > 9
    assert "all are alike" in infer(model, method, samples=200, seed=0).summary()


def rare_beside_a_guide():
    rare = flip(1e-5)
    observe(Binomial(15, sample(Uniform(0, 1), guide=Beta(12, 2))), 14)
    observe(Normal(5 if rare else 0, 1), 4.8)
    return rare


@pytest.mark.parametrize("seed", range(5))
def test_a_guide_does_not_hide_a_rare_branch(seed):
    odds = 1e-5 / (1 - 1e-5) * stats.norm.pdf(4.8, 5) / stats.norm.pdf(4.8)
    assert_close(infer(rare_beside_a_guide, seed=seed), Bernoulli(odds / (1 + odds)))
    with pytest.raises(PPLError, match="so rare"):
        infer(rare_beside_a_guide, "importance", seed=seed)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_guide_does_not_hide_a_mode_from_the_default(engine):
    def model():
        x = sample(Normal(0, 10), guide=Normal(2, 0.03))
        observe(Normal(x * x, 0.1), 4)
        return x > 0

    assert_close(infer(model, engine=engine, seed=0), Bernoulli(0.5))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_filter_that_resampled_still_looks_for_rare_branches(engine):
    def model():
        rare = flip(1e-5)
        observe(Normal(normal(0, 1), 0.3), 1)
        observe(Normal(normal(8 if rare else 0, 0.1), 1), 7)
        return rare

    with pytest.raises(PPLError, match="so rare"):
        infer(model, "smc", engine=engine, seed=0)


def test_resampling_inside_a_branch_counts_in_the_error():
    readings = np.cumsum(np.sin(np.arange(30) ** 2) * 1.4).tolist()

    def walk(step):
        x = 0
        for reading in readings:
            x = normal(x, step)
            observe(Normal(x, 1), reading)

    def model():
        slow = flip()
        if slow:
            walk(0.7)
        else:
            walk(1.0)
        return slow

    sums = np.tril(np.ones((30, 30)))
    truth = special.expit(log_marginal(readings, sums, 0.7) - log_marginal(readings, sums, 1))
    posteriors = [infer(model, "smc", seed=seed) for seed in range(20)]
    assert max(abs(posterior.mean() - truth) / posterior.mcse for posterior in posteriors) < STANDARD_ERRORS


def test_observing_from_a_sampled_posterior_counts_in_the_error():
    counts = [5, 6, 4, 7, 3, 5, 8, 2, 6, 5] * 5

    def model(samples):
        a = choice([2, 2.2])
        observe_all(query(lambda: binomial(10, beta(a, 2)), samples=samples)(), counts)
        return a > 2

    with pytest.raises(PPLError, match="too rough"):
        infer(lambda: model(1000), seed=0)
    truth = special.expit(np.subtract(*[stats.betabinom.logpmf(counts, 10, a, 2).sum() for a in (2.2, 2)]))
    posterior = infer(lambda: model(100_000), seed=0)
    assert abs(posterior.mean() - truth) < STANDARD_ERRORS * posterior.mcse < 0.3


def test_what_is_left_of_an_inner_posterior_is_worth_less():
    earlier = infer(lambda: normal(0, 1), "prior", samples=5000, seed=0)
    left = sum(x > 2 for x in earlier.samples)
    assert infer(lambda: sample(earlier)).given(lambda x: x > 2).ess == pytest.approx(left)
    assert infer(lambda: infer(lambda: normal(0, 1)).mean()).mcse is None


def test_a_score_that_all_runs_share_adds_no_error():
    inner = infer(lambda: binomial(3, beta(2, 2)), seed=0)

    def model():
        heads = flip()
        observe(Bernoulli(0.8 if heads else 0.2), True)
        observe_all(inner, [1] * 40)
        return heads

    assert infer(model).prob(True) == pytest.approx(0.8)


@pytest.mark.parametrize("engine", ENGINES)
def test_pooled_hypotheses_are_still_discrete_values(engine):
    weights = [1 / 6, 1 / 3, 2 / 3, 5 / 6]

    def model():
        weight = choice(weights)
        observe(Normal(normal(weight, 0.3), 0.4), 0.5)
        return weight

    posterior = infer(model, engine=engine, seed=0)
    assert not posterior.continuous
    assert_close(posterior, dict(zip(weights, stats.norm.pdf(weights, 0.5, 0.5), strict=True)))


@pytest.mark.parametrize("far", [70, 5000])
def test_a_decisive_comparison_is_answered(far):
    def model():
        small = flip()
        observe(Normal(normal(0 if small else far, 1), 1), far)
        return small

    posterior = infer(model, seed=0)
    assert posterior.mean() < 1e-80
    assert posterior.log_evidence == pytest.approx(math.log(0.5 * stats.norm.pdf(0, 0, 2**0.5)), abs=0.1)


@pytest.mark.parametrize("seed", [0, 2])
def test_a_filters_low_evidence_does_not_rule_a_hypothesis_out(seed):
    xs = np.linspace(-2, 2, 20)
    ys = 0.8 + 0.9 * xs + 0.5 * xs**2 + 1.4 * np.sin(5 * np.arange(20))
    points = list(zip(xs.tolist(), ys.tolist(), strict=True))

    def model():
        curve = flip()
        a, b, c = (normal(0, 100), normal(0, 100), normal(0, 100)) if curve else (0, 0, 0)
        for x, y in points:
            observe(Normal(normal(a + b * x + c * x * x, 0.6), 0.8), y)
        return curve

    truth = special.expit(log_marginal(ys, np.vander(xs, 3), 100) - stats.norm.logpdf(ys).sum())
    assert_close(infer(model, seed=seed), Bernoulli(truth))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("others", [lambda: choice(range(1 + binomial(3, 0.5))), lambda: [flip() for _ in range(5)]])
def test_later_choices_do_not_cost_the_first_its_care(engine, others):
    heads = [30, 50, 62, 45, 55, 38]

    def model():
        biased, _ = flip(), others()
        for count in heads:
            observe(Binomial(100, uniform(0, 1) if biased else 0.5), count)
        return biased

    truth = special.expit(-6 * math.log(101) - stats.binom.logpmf(heads, 100, 0.5).sum())
    assert_close(infer(model, engine=engine, seed=0), Bernoulli(truth))


def test_a_hypothesis_is_not_given_up_because_another_has_a_high_density():
    xs = np.linspace(-1, 1, 100)
    ys = 0.5 + 0.0007 * xs + 0.0014 * np.sin(5 * np.arange(100))

    def model():
        sloped, level = flip(), normal(0, 1)
        observe(Normal(level + (normal(0, 1) if sloped else 0.0) * xs, 0.001), ys)
        return sloped

    fits = [log_marginal(1000 * ys, design, 1000) for design in (np.vander(xs, 2), np.ones(100))]
    assert_close(infer(model, seed=0), Bernoulli(special.softmax(fits)[0]))


def test_an_answer_that_hangs_on_the_luck_of_an_inner_summary_is_refused():
    def model(tosses):
        inferred = flip()
        weight = infer(lambda: uniform(0, 1)).prob(lambda x: x > 0.5) if inferred else 0.5
        observe(Binomial(4 * tosses, weight), 3 * tosses)
        return inferred

    assert infer(lambda: model(1), seed=0).prob(True) == pytest.approx(0.5, abs=0.05)
    with pytest.raises(PPLError, match="too rough"):
        infer(lambda: model(50), seed=0)


def groups(differ):
    shared = normal(0, 10)
    for group in GROUPS:
        observe_all(Normal(normal(0, 10) if differ else shared, 1), group)
    return differ


def groups_from_a_vector(differ):
    means = sample(MultivariateNormal([0] * 5, 100 * np.eye(5)))
    for index, group in enumerate(GROUPS):
        observe_all(Normal(means[index if differ else 0], 1), group)
    return differ


def with_lapses(differ):
    groups(differ)
    for _ in range(8):
        observe(Bernoulli(0.6 if flip() else 0.4), True)
    return differ


# Each gives the two hypotheses the same prior chance.
INDICATORS = {
    "uniform": lambda: groups(uniform(0, 1) < 0.5),
    "binomial": lambda: groups(binomial(1, 0.5) == 1),
    "one of twenty": lambda: groups(choice(range(20)) < 10),
    "in a branch": lambda: groups(flip(0.2) if normal(0, 1) > 0 else flip(0.8)),
    "after a loop of flips": lambda: groups([flip() for _ in range(7)][-1]),
    "the second of many flips": lambda: with_lapses([flip(), flip()][1]),
    "one of a short list of flips": lambda: with_lapses(repeat(2, flip)[0]),
    "with its parameters in one vector": lambda: groups_from_a_vector(uniform(0, 1) < 0.5),
    "a count before many flips": lambda: with_lapses(binomial(1, 0.5) == 1),
}


@pytest.mark.parametrize("name", INDICATORS)
def test_a_vague_hypothesis_is_kept_however_it_is_picked(name):
    assert_close(infer(INDICATORS[name], seed=0), Bernoulli(HARD["groups_differ"][1]()[0]))


@pytest.mark.parametrize("seed", [2, 63])
def test_and_if_the_check_on_it_makes_one_lucky_run(seed):
    model, answer = HARD["groups_differ_by_a_count"]
    assert_close(infer(model, seed=seed), Bernoulli(answer()[0]))


def test_and_if_it_is_unlikely_beforehand():
    odds = HARD["groups_differ"][1]()[0] / (1 - HARD["groups_differ"][1]()[0]) * 0.03 / 0.97
    assert_close(infer(lambda: groups(uniform(0, 1) < 0.03), seed=0), Bernoulli(odds / (1 + odds)))


def test_and_it_is_refused_beside_a_sampled_posterior():
    earlier = infer(lambda: normal(0, 1), seed=0)
    with pytest.raises(PPLError, match="also uses a sampled posterior"):
        infer(lambda: (sample(earlier), groups(flip())), seed=0)


@pytest.mark.parametrize("engine", ENGINES)
def test_and_if_its_parameters_are_drawn_whether_or_not_they_are_used(engine):
    doses, responses = [-1, 0, 1, 2], [-2.2, 0.6, 2.9, 4.9]

    def model():
        intercept, slope, related = normal(0, 300), normal(0, 300), uniform(0, 1) < 0.3
        for dose, response in zip(doses, responses, strict=True):
            observe(Normal(related * (intercept + slope * dose), 1), response)
        return related

    fits = np.log([0.3, 0.7]) + np.array(
        [log_marginal(responses, np.vander(doses, 2), 300), stats.norm.logpdf(responses).sum()]
    )
    posterior = infer(model, engine=engine, seed=0, samples=200)
    assert posterior.log_evidence == pytest.approx(special.logsumexp(fits), abs=0.4)
    assert_close(posterior, Bernoulli(special.softmax(fits)[0]))


def test_regions_that_hide_nothing_leave_the_samples_from_the_prior_alone():
    def model():
        x = max(0, normal(1, 1))
        observe(Normal(x, 0.5), 1.5)
        return x == 0

    at_zero = stats.norm.cdf(-1) * stats.norm.pdf(1.5, 0, 0.5)
    above = stats.norm.pdf(1.5, 1, 1.25**0.5) * stats.norm.sf(0, 1.4, 0.2**0.5)
    posterior = infer(model, seed=0)
    assert posterior.method == "importance"
    assert_close(posterior, Bernoulli(at_zero / (at_zero + above)))


def test_a_switch_is_held_in_filters_too():
    times = np.arange(1, 31)
    readings = 0.4 * times + np.sin(5 * times)

    def model():
        drifts, x = uniform(0, 1) < 0.5, 0.0
        drift = normal(0, 1) if drifts else 0.0
        for reading in readings.tolist():
            x = normal(x + drift, 1)
            observe(Normal(x, 0.5), reading)
        return drifts

    still = np.minimum.outer(times, times) + 0.25 * np.eye(30)
    fits = [stats.multivariate_normal(cov=cov).logpdf(readings) for cov in (still + np.outer(times, times), still)]
    assert_close(infer(model, seed=0), Bernoulli(special.softmax(fits)[0]))


def observed_sign():
    x = normal(0, 1)
    observe(Normal(x, 1), 0)
    return x > 0


def after_lapses():
    for _ in range(8):
        observe(Bernoulli(0.6 if flip() else 0.4), True)
    return flip(0.003)


# Each with its prior chance.
PICKS = {
    "binomial": (lambda: binomial(1, 0.5) == 1, 0.5),
    "one of thirty": (lambda: choice(range(30)) == 7, 1 / 30),
    "one in a million": (lambda: uniform(0, 1) < 1e-6, 1e-6),
    "two conditions": (lambda: uniform(0, 1) < 0.5 and poisson(1) > 0, 0.5 * (1 - math.exp(-1))),
    "a drawn threshold": (lambda: uniform(0, 1) < beta(2, 2), 0.5),
    "a threshold on a parameter": (observed_sign, 0.5),
    "a rare flip after many": (after_lapses, 0.003),
}


@pytest.mark.parametrize("name", PICKS)
def test_a_hypothesis_with_the_same_parameters_and_wider_priors_is_kept(name):
    pick, prior = PICKS[name]
    design = np.eye(5).repeat(10, 0)

    def log_odds(scale):
        data = scale * np.ravel(GROUPS)
        return special.logit(prior) + log_marginal(data, design, 10) - log_marginal(data, design, 0.05)

    scale = optimize.brentq(log_odds, 0, 2)  # of the data, so that the two are equally likely

    def model():
        wide = pick()
        for group in GROUPS:
            observe_all(Normal(normal(0, 10 if wide else 0.05), 1), [scale * reading for reading in group])
        return wide

    assert_close(infer(model, seed=0), Bernoulli(0.5))


def test_and_so_is_the_rare_end_of_a_scale():
    def model():
        power = normal(-4, 1)
        for group in GROUPS:
            observe_all(Normal(normal(0.3, 10**power), 1), [reading * 0.8 for reading in group])
        return power > -1

    powers, data = (np.arange(600) + 0.5) / 50 - 10, 0.8 * np.ravel(GROUPS) - 0.3
    fits = [log_marginal(data, np.eye(5).repeat(10, 0), 10**power) for power in powers]
    truth = special.softmax(fits + stats.norm.logpdf(powers, -4, 1))[powers > -1].sum()
    assert 0.05 < truth < 0.95
    assert_close(infer(model, seed=0), Bernoulli(truth))


def test_a_filter_keeps_a_counted_hypothesis_that_only_late_data_favour():
    readings = [0.0] * 25 + [1.0] * 26

    def model():
        high = binomial(1, 0.5)
        for reading in readings:
            observe(Normal(normal(high, 0.5), 0.5), reading)
        return high == 1

    assert_close(infer(model, seed=0), Bernoulli(special.expit(1)))


@pytest.mark.parametrize("engine", ENGINES)
def test_looking_for_hypotheses_does_not_make_a_sound_model_fail(engine):
    def model():
        biased = uniform(0, 1) < 0.5
        observe(Binomial(20, normal(0.5, 0.1) if biased else 0.5), 14)
        return biased

    weights = np.linspace(0, 1, 2001)
    ratio = stats.norm.pdf(weights, 0.5, 0.1) @ stats.binom.pmf(14, 20, weights) / 2000 / stats.binom.pmf(14, 20, 0.5)
    assert_close(infer(model, engine=engine, seed=0), Bernoulli(ratio / (1 + ratio)))


def test_a_count_beside_a_sampled_posterior_is_no_reason_to_refuse():
    earlier = infer(lambda: normal(0, 1), seed=0)

    def model():
        shift, count = sample(earlier), binomial(3, 0.5)
        observe(Normal(shift + count, 0.5), 2.0)
        observe(Normal(normal(0, 10), 0.01), 3.0)
        return count

    counts = np.arange(4)
    truth = stats.binom.pmf(counts, 3, 0.5) * stats.norm.pdf(2, counts, 1.25**0.5)
    assert_close(infer(model, seed=0), dict(enumerate(truth)))


@pytest.mark.filterwarnings("error")
def test_a_prior_that_spans_all_floats_gives_no_warning():
    readings = [1.2, -0.5, 2.0, 0.3, -1.7, 0.9]

    def model():
        unknown, variance = binomial(1, 0.5), gamma(0.001, rate=0.001)
        observe_all(Normal(0, math.sqrt(variance) if unknown else 0.6), readings)
        return unknown == 1

    logs = np.arange(-8, 12, 0.01)
    fits = stats.norm.logpdf(readings, 0, np.exp(logs / 2)[:, None]).sum(axis=1)
    vague = special.logsumexp(fits + stats.gamma.logpdf(np.exp(logs), 0.001, scale=1000) + logs, b=0.01)
    assert_close(infer(model, seed=0), Bernoulli(special.expit(vague - stats.norm.logpdf(readings, 0, 0.6).sum())))


def test_a_stray_points_flip_is_summed_out_with_the_rest():
    readings = [5 + math.sin(7 * i) for i in range(60)] + [40, -30]

    def model():
        centre = normal(5, 1)
        for reading in readings:
            observe(Normal(centre, 20 if flip(0.1) else 1), reading)
        return centre

    grid = np.linspace(4, 6, 401)
    fits = sum(np.log(0.1 * stats.norm.pdf(x, grid, 20) + 0.9 * stats.norm.pdf(x, grid)) for x in readings)
    posterior, truth = infer(model, seed=0), special.softmax(fits + stats.norm.logpdf(grid, 5)) @ grid
    assert posterior.mean() == pytest.approx(truth, abs=STANDARD_ERRORS * posterior.mcse)
