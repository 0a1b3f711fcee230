"""`crp_mixture`: exact against every partition, the sampler against exact, and a hand-written model against both."""

import pickle
import tracemalloc
from collections import Counter
from itertools import pairwise
from math import exp, fsum, log, nan, sqrt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import integrate, special, stats

from pplkit import (
    CRP,
    BetaBernoulli,
    Categorical,
    DirichletCategorical,
    Gamma,
    LogNormal,
    Normal,
    NormalGamma,
    NormalInverseWishart,
    Poisson,
    PPLError,
    Uniform,
    assert_close,
    crp_mixture,
    flip,
    infer,
    observe,
    sample,
    set_seed,
    total_variation,
)
from pplkit.distributions.processes import Process
from pplkit.mixtures import blocked, gibbs, split_merge
from pplkit.mixtures.concentration import Concentration
from pplkit.mixtures.problem import Problem, in_order_of_use
from pplkit.mixtures.split_merge import split_or_merge
from pplkit.progress import Progress


class GammaPoisson(Process):
    def __init__(self, shape, rate):
        self.shape, self.rate = shape, rate

    def predictive(self):
        return stats.nbinom(self.shape, self.rate / (self.rate + 1))

    def after(self, count):
        return GammaPoisson(self.shape + count, self.rate + 1)


LINE = [-2.1, -1.6, 0.2, 0.5, 3.0, 3.3]
BELL, COIN, DIE = NormalGamma(0, 0.2, 2, 1), BetaBernoulli(0.5, 0.7), DirichletCategorical({"a": 0.3, "b": 1, "c": 2})
PLANE = [[0, 0], [0.5, 0.2], [2, 2.5], [2.2, 2], [-1, 3], [1, 1]]
CASES = {
    "line": (LINE, BELL),
    "plane": (PLANE, NormalInverseWishart([1, 0], 0.3, 3.5, [[1, 0.3], [0.3, 0.6]])),
    "binary": ([True, True, False, True, False, False], COIN),
    "categories": (list("aabcab"), DIE),
    "binary rows": ([[1, 1, 0], [1, 1, 0], [0, 0, 1], [0, 1, 1], [0, 0, 1], [1, 0, 0]], COIN),
    "mixed rows": (list(zip(LINE, "aabbca", [1, 1, 0, 0, 0, 1], strict=True)), [BELL, DIE, COIN]),
    "own process": ([0, 1, 0, 7, 9], GammaPoisson(1, 0.5)),
}
every_case = pytest.mark.parametrize("case", CASES)


def partitions(size):
    if size == 0:
        return [()]
    return [(*rest, label) for rest in partitions(size - 1) for label in range(len(set(rest)) + 1)]


def log_fit(points, component):
    """By the chain rule, a point at a time."""
    if isinstance(points[0], (list, tuple)) and not isinstance(component, NormalInverseWishart):
        parts = component if isinstance(component, list) else [component] * len(points[0])
        return sum(map(log_fit, zip(*points, strict=True), parts))
    return sum(component.absorb_all(points[:index]).score(point) for index, point in enumerate(points))


def brute_force(data, alpha, component):
    """The probability of each partition, and the evidence."""
    fits, joint = {}, {}
    for labels in partitions(len(data)):
        clusters = [tuple(i for i, label in enumerate(labels) if label == own) for own in set(labels)]
        fits.update({c: log_fit([data[i] for i in c], component) for c in clusters if c not in fits})
        joint[labels] = exp(CRP(alpha).absorb_all(labels).log_evidence + sum(map(fits.get, clusters)))
    evidence = fsum(joint.values())
    return {labels: weight / evidence for labels, weight in joint.items()}, evidence


def together(table):
    return sum(p * np.equal.outer(labels, labels) for labels, p in table.items())


def variation_of_information(a, b):
    def entropy(labels):
        return stats.entropy(list(Counter(labels).values()))

    return 2 * entropy(zip(a, b, strict=True)) - entropy(a) - entropy(b)


def blobs(size, seed=0):
    rng = np.random.default_rng(seed)
    labels = in_order_of_use(rng.integers(3, size=size))
    return np.array([[0, 0], [12, 0], [5, 12]])[labels] + rng.normal(size=(size, 2)), tuple(labels.tolist())


@every_case
def test_exact_against_all_partitions(case):
    data, component = CASES[case]
    truth, evidence = brute_force(data, 0.8, component)
    exact = crp_mixture(data, 0.8, component)
    assert exact.exact and exact.method == "enumerate" and exact.ess is None
    assert exact.log_evidence == approx(log(evidence))
    assert dict(exact.items()) == approx(truth) and dict(exact.top(1000)) == approx(truth)
    assert all(p >= q - 1e-9 for (_, p), (_, q) in pairwise(exact.top(1000)))
    assert {labels: exact.prob(labels) for labels in truth} == approx(truth)
    assert exact.entropy() == approx(stats.entropy(list(truth.values())))
    assert exact.coclustering() == approx(together(truth))
    for count, p in exact.cluster_count().items():
        assert p == approx(sum(q for labels, q in truth.items() if len(set(labels)) == count))
    following = brute_force([*data, data[0]], 0.8, component)[1] / evidence
    assert exp(exact.predictive().score(data[0])) == approx(following)


@pytest.mark.parametrize("alpha", [0.2, 1, 6])
def test_best_has_the_least_expected_variation_of_information(alpha):
    truth, _ = brute_force(LINE[:5], alpha, BELL)
    best = min(truth, key=lambda a: sum(p * variation_of_information(a, b) for b, p in truth.items()))
    assert crp_mixture(LINE[:5], alpha, BELL).best() == best


def test_inherited_members_of_an_exact_answer():
    truth, _ = brute_force(LINE, 1, BELL)
    exact, pair = crp_mixture(LINE, 1, BELL), together(truth)[0, 1]
    assert exact.mode() == max(truth, key=truth.get)
    assert exact.prob("xxyyzz") == approx(truth[0, 0, 1, 1, 2, 2])
    assert exact.prob(lambda z: z[0] == z[1]) == approx(pair) == exact.expectation(lambda z: z[1] == 0)
    assert exact.given(lambda z: z[1] == 0).log_evidence == approx(exact.log_evidence + log(pair))
    assert exact.marginal(1).prob(0) == approx(pair) == exact.coclustering([1, 0])[0, 1]
    assert dict(zip(exact.samples, exact.weights, strict=True)) == approx(truth)
    assert exact.to_pandas()["probability"].sum() == approx(1)
    assert pickle.loads(pickle.dumps(exact)) == exact
    assert_close(infer(lambda: sample(exact)), truth)
    assert_close(infer(lambda: sample(exact), "prior", samples=3000, seed=0), truth)
    for summary in (exact.mean, exact.var, exact.std, exact.interval, lambda: exact.quantile(0.5)):
        with pytest.raises(PPLError, match="cluster_count"):
            summary()


def test_a_dozen_points_are_exact_without_a_list():
    exact = crp_mixture([0] * 12, 2, DirichletCategorical({0: 1}))  # the data say nothing, so this is the CRP
    assert exact.cluster_count().mean() == approx(sum(2 / (2 + seated) for seated in range(12)))
    assert exact.coclustering()[3, 11] == approx(1 / 3)
    assert exact.top(1) == [((0,) * 12, approx(2 / (12 * 13)))]
    with pytest.raises(PPLError, match="too many"):
        exact.items()


@every_case
def test_the_sampler_against_the_exact_method(case):
    data, component = CASES[case]
    exact, sampled = (crp_mixture(data, 0.8, component, method=m, samples=1600, seed=0) for m in ("enumerate", "mh"))
    assert not sampled.exact and sampled.log_evidence is None and len(sampled.samples) == 1600
    assert_close(sampled, exact)
    assert_close(sampled.cluster_count(), exact.cluster_count())
    assert sampled.coclustering() == approx(exact.coclustering(), abs=0.06)
    assert sampled.predictive().score(data[0]) == approx(exact.predictive().score(data[0]), abs=0.03)


@pytest.mark.parametrize(("move", "at_once"), [(gibbs.sweep, 0), (split_or_merge, 0), (split_or_merge, 1)])
def test_each_move_alone_leaves_the_posterior_as_it_is(monkeypatch, move, at_once):
    if at_once:
        monkeypatch.setattr(split_merge, "_FEW", 0)
        monkeypatch.setattr(split_merge, "_SHARE_AT_ONCE", 1)
    truth, _ = brute_force(LINE[:5], 1.5, BELL)
    problem, rng = Problem(LINE[:5], 1.5, BELL), np.random.default_rng(0)
    starts = np.array(list(truth))[rng.choice(len(truth), 6000, p=list(truth.values()))]
    ends = [tuple(move(problem, start, rng).tolist()) for start in starts]
    assert (np.array(ends) != starts).any(axis=1).mean() > 0.2
    counts = Counter(ends)
    assert stats.chisquare([counts[labels] for labels in truth], 6000 * np.array(list(truth.values()))).pvalue > 0.001


@pytest.mark.parametrize("case", ["line", "plane"])
def test_blocked_passes_leave_the_posterior_as_it_is(monkeypatch, case):
    monkeypatch.setattr(blocked, "_LEAST_POINTS", 0)
    data, component = CASES[case][0][:5], CASES[case][1]
    truth, _ = brute_force(data, 0.7, component)
    problem, rng = Problem(data, 0.7, component), np.random.default_rng(0)
    starts = np.array(list(truth))[rng.choice(len(truth), 5000, p=list(truth.values()))]
    ends = [tuple(in_order_of_use(blocked.move_borders(problem, start, 6, rng)).tolist()) for start in starts]
    assert (np.array(ends) != starts).any(axis=1).mean() > 0.2
    counts = Counter(ends)
    assert stats.chisquare([counts[labels] for labels in truth], 5000 * np.array(list(truth.values()))).pvalue > 0.001


def test_drawn_densities_average_to_the_predictive():
    data, component = CASES["plane"]
    family, rng = Problem(data, 1, component).family, np.random.default_rng(0)
    totals = np.tile(family.statistics[:2].sum(axis=0), (200_000, 1))
    means = np.exp(family.drawn_densities(totals, rng) @ family.statistics.T).mean(axis=0)
    expected = np.exp([component.absorb_all(data[:2]).score(point) for point in data])
    assert means / expected == approx(2 * np.pi * np.linalg.det(component.scale) ** 0.5, rel=0.05)


def test_splits_and_merges_of_many_points_keep_the_prior():
    """The data say nothing, so from a draw of the CRP a split is as likely as a merge."""
    problem, rng = Problem([0] * 100, 0.5, DirichletCategorical({0: 1})), np.random.default_rng(0)
    opening, changes = 0.5 / (0.5 + np.arange(100)), []
    for _ in range(1500):
        labels = np.zeros(100, dtype=int)
        for seated in range(1, 100):
            labels[seated] = labels.max() + 1 if rng.random() < opening[seated] else labels[rng.integers(seated)]
        changes.append(split_or_merge(problem, labels, rng).max() - labels.max())
    splits, merges = changes.count(1), changes.count(-1)
    assert splits > 100 and stats.binomtest(splits, splits + merges).pvalue > 0.001


@pytest.mark.parametrize("kappa", [1e-12, 1e-20])
def test_the_sampler_with_narrow_clusters_under_a_very_broad_prior(kappa):
    component, gap = NormalGamma(0, kappa, 500, 500), sqrt(-2 * log(kappa))  # where a pair may or may not be apart
    data = [-1e5, -1e5 + gap, 1e5, 1e5 + gap]
    truth, _ = brute_force(data, 1, component)
    assert 0.05 < truth[0, 1, 2, 3] < 0.5
    assert_close(crp_mixture(data, 1, component, method="mh", samples=2000, seed=0), truth)


def test_a_sweep_is_the_one_at_a_time_sweep(monkeypatch):
    monkeypatch.setattr(gibbs, "_gumbel", lambda rng, rows, columns: np.zeros((rows, columns)))  # each picks its best
    rng = np.random.default_rng(0)
    data, start = rng.normal(0, 3, size=150), in_order_of_use(rng.integers(4, size=150))
    labels = start.copy()
    for index, point in enumerate(data):
        labels[index] = -1
        weights = {labels.max() + 1: log(40) + BELL.score(point)}
        for label in set(labels) - {-1}:
            weights[label] = log((labels == label).sum()) + BELL.absorb_all(data[labels == label]).score(point)
        labels[index] = max(weights, key=weights.get)
    assert gibbs.sweep(Problem(data, 40, BELL), start, rng).tolist() == in_order_of_use(labels).tolist()


def test_a_hand_written_mixture_agrees_with_both():
    def model():
        restaurant, dishes = CRP(1), {}
        for point in LINE:
            table = sample(restaurant)
            observe(dishes.get(table, BELL), point)
            restaurant, dishes[table] = restaurant.absorb(table), dishes.get(table, BELL).absorb(point)
        return tuple(restaurant.seating)

    by_hand = infer(model)
    assert total_variation(by_hand, crp_mixture(LINE, 1, BELL)) < 1e-9
    assert_close(by_hand, crp_mixture(LINE, 1, BELL, method="mh", seed=0))


@pytest.mark.parametrize(
    ("prior", "density"), [(Uniform(0, 20), stats.uniform(0, 20)), (Gamma(2, rate=1), stats.gamma(2))]
)
def test_an_unknown_alpha_against_integration(prior, density):
    data = LINE[::2]

    def integral(f, upper=60, data=data):
        def weighted(alpha):
            return f(alpha) * density.pdf(alpha) * brute_force(data, alpha, BELL)[1]

        return integrate.quad(weighted, 0, min(upper, density.support()[1]), epsabs=1e-13)[0]

    evidence, exact = integral(lambda alpha: 1), crp_mixture(data, prior, BELL)
    alpha = exact.alpha()
    assert exact.log_evidence == approx(log(evidence))
    assert alpha.mean() == approx(integral(lambda alpha: alpha) / evidence)
    assert alpha.cdf(3) == approx(integral(lambda alpha: 1, 3) / evidence, abs=1e-4)
    assert exp(alpha.score(3)) == approx(density.pdf(3) * brute_force(data, 3, BELL)[1] / evidence)
    assert np.diff([alpha.cdf(end) for end in alpha.interval(0.9, "hdi")]) == approx(0.9, abs=1e-3)
    assert exp(exact.predictive().score(1)) == approx(integral(lambda alpha: 1, data=[*data, 1]) / evidence)
    sampled = crp_mixture(data, prior, BELL, method="mh", seed=0)
    assert_close(sampled, exact)
    assert sampled.alpha().mean() == approx(alpha.mean(), rel=0.05)


def far_apart(clusters, alpha):
    """Pairs of points that can only be so many clusters."""
    tight = NormalGamma(0, 1e-30, 1e3, 10)
    return crp_mixture(np.arange(clusters).repeat(2) * 100, alpha, tight, method="mh", samples=2, burn=8, seed=0)


@pytest.mark.parametrize(
    ("prior", "density"),
    [(Gamma(0.001, rate=0.001), stats.gamma(0.001, scale=1000)), (LogNormal(0, 10), stats.lognorm(10))],
)
def test_a_vague_prior_for_alpha_against_integration(prior, density):
    clusters, grid = far_apart(30, prior), np.linspace(0.01, 500, 200_000)
    assert clusters.cluster_count().prob(30) == 1
    weights = special.softmax(density.logpdf(grid) + 30 * np.log(grid) + special.betaln(grid, 60))
    assert clusters.alpha().mean() == approx(weights @ grid, rel=1e-4)
    for x in 15, 20, 30:
        assert clusters.alpha().cdf(x) == approx(weights[grid <= x].sum(), abs=5e-4)


def test_an_alpha_that_cannot_be_integrated_is_refused():
    with pytest.raises(PPLError, match="too vague"):
        far_apart(100, LogNormal(0, 40))
    for rate in 20, 21, 22, 80:  # the least likely value listed may be at either end
        with pytest.raises(PPLError, match="rules out"):
            Concentration(Poisson(rate), 600).check_reach(np.array([600]), np.array([1.0]))


def test_a_discrete_or_fixed_alpha():
    low, high = (brute_force(LINE, alpha, BELL)[1] for alpha in (1, 5))
    assert crp_mixture(LINE, Categorical([1, 5]), BELL).alpha().prob(5) == approx(high / (low + high))
    assert crp_mixture(LINE, 2).alpha().items() == [(2, 1)]
    for method in ("enumerate", "mh"):
        assert crp_mixture(LINE, 0, method=method, samples=40, seed=0).cluster_count().prob(1) == approx(1)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.permutations(range(6)), st.floats(-1e4, 1e4), st.floats(1e-3, 1e6), st.sampled_from([LINE, PLANE]))
def test_order_origin_and_units_do_not_matter(order, shift, unit, data):
    changed = np.array(data)[order] * (unit if data is LINE else [unit, -3]) + shift
    expected = crp_mixture(data).coclustering()[np.ix_(order, order)]
    assert crp_mixture(changed).coclustering() == approx(expected, abs=1e-6)


def test_the_default_finds_blobs_and_checks_its_chains():
    data, labels = blobs(120)
    clusters = crp_mixture(data, seed=0)
    assert clusters.best() == labels and clusters.rhat <= 1.05 and clusters.ess >= 100 and clusters.chains == 4
    assert len({len(set(clusters.sweep(0, chain).labels)) for chain in range(4)}) > 2
    assert clusters.sweep(clusters.sweeps, 3).labels == clusters.samples[-1]
    assert clusters.partition(clusters.mode()).log_joint >= clusters.partition(clusters.samples[0]).log_joint
    assert not infer(lambda: sample(clusters.predictive())[0] > 0, "prior", samples=10).exact
    with pytest.raises(PPLError, match="max_runs"):
        crp_mixture(data, max_runs=220, seed=0)


def test_the_default_splits_large_groups_that_lie_close():
    centres, groups = np.random.RandomState(31).uniform(-10, 10, (10, 2)), np.arange(1000) % 10
    data = centres[groups] + np.random.default_rng(0).normal(0, 0.7, (1000, 2))
    best = crp_mixture(data, max_runs=4000, seed=0).best()
    found = [Counter(best[group::10]).most_common(1)[0][0] for group in range(10)]
    apart = np.linalg.norm(centres[:, None] - centres, axis=2) > 4
    assert not np.equal.outer(found, found)[apart].any()


def test_the_default_sees_clusters_that_a_strong_correlation_hides():
    data, labels = blobs(300)
    assert crp_mixture(data @ [[1, 1], [30, 32]], method="mh", samples=200, seed=0).best() == labels


def test_partitions_that_never_repeat_are_not_counted():
    clusters = crp_mixture(np.linspace(0, 1, 60), 10, method="mh", samples=40, seed=0)
    assert clusters.summary().startswith(("Rough", "Do not trust"))
    for question in (clusters.top, clusters.entropy, lambda: clusters.prob(clusters.samples[0])):
        with pytest.raises(PPLError, match="only once"):
            question()


def test_memory_is_not_quadratic():
    data, labels = blobs(6000)
    tracemalloc.start()
    best = crp_mixture(data, method="mh", samples=4, chains=1, burn=25, seed=0).best()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000**2 and np.mean(np.equal(best, labels)) > 0.99


def test_every_container_and_the_same_seed_give_the_same_result():
    def sweeps(data):
        set_seed(1)
        return crp_mixture(data, method="mh", samples=8, burn=0).samples

    columns = [tuple(LINE), iter(LINE), np.array(LINE), pd.Series(LINE, list("uvwxyz")), pd.DataFrame({"x": LINE})]
    assert all(sweeps(data) == sweeps(LINE) for data in columns)
    tables = [np.array(PLANE), list(np.array(PLANE)), pd.DataFrame(PLANE), pd.DataFrame(PLANE).convert_dtypes()]
    assert all(sweeps(data) == sweeps(PLANE) for data in tables)


def test_inside_a_model():
    def model():
        clusters = crp_mixture(LINE, 1 if flip() else 3, BELL, method="mh", samples=40)
        return sample(clusters.cluster_count())

    assert not infer(model).exact


@pytest.mark.parametrize("method", ["auto", "mh"])
def test_one_point_duplicates_and_a_constant_column(method):
    def fit(data):
        return crp_mixture(data, method=method, samples=200, seed=0)

    assert fit([3]).items() == fit([[3, 4]]).items() == [((0,), 1)]
    assert fit([5] * 6).best() == (0,) * 6
    assert fit([0.1] * 4 + [9] * 4).best() == (0,) * 4 + (1,) * 4
    padded = fit([[0.1, x] for x in LINE])
    assert padded.coclustering() == approx(fit(LINE).coclustering())
    assert padded.predictive().sample()[0] == 0.1


def test_a_constant_column_beside_only_flags():
    flags = CASES["binary"][0]
    truth, _ = brute_force(flags, 1, BetaBernoulli(1, 1))
    assert dict(crp_mixture([[flag, 3.0] for flag in flags]).items()) == approx(truth)


def test_a_chosen_component_can_be_given_back():
    rows = [[x, x > 0, 7, y] for x, (_, y) in zip(LINE, PLANE, strict=True)]
    chosen = crp_mixture(rows)
    assert crp_mixture(rows, component=chosen.component) == chosen
    with pytest.raises(PPLError, match="4 columns, but the data have 2"):
        crp_mixture(PLANE, component=chosen.component)


def test_a_marginal_of_several_labels():
    truth, _ = brute_force(LINE, 1, BELL)
    sampled = crp_mixture(LINE, 1, BELL, method="mh", seed=0).marginal(1, 2)
    assert_close(sampled, Categorical([labels[1:3] for labels in truth], list(truth.values())))


SLOW_WORK = pytest.mark.parametrize(
    ("points", "method", "label"),
    [(8, "auto", "Summing over partitions"), (8, "mh", "Running chains"), (16, "auto", "Running chains")],
)


@SLOW_WORK
def test_progress_is_shown(monkeypatch, points, method, label):
    shown = []
    monkeypatch.setattr(Progress, "update", lambda _, *update: shown.append(update))
    crp_mixture(blobs(points)[0], method=method, samples=100, seed=0)
    labels, fractions = zip(*shown, strict=True)
    assert set(labels) == {label} and 0 < fractions[0] < 0.1 and 0.4 < max(fractions) <= 1


@SLOW_WORK
def test_an_interrupt_closes_the_bar_and_leaves_nothing_behind(monkeypatch, points, method, label):
    def fit():
        return crp_mixture(blobs(points)[0], method=method, samples=100, seed=0).coclustering()

    def interrupt(_, shown, fraction):
        if fraction > 0.2:
            events.append(shown)
            raise KeyboardInterrupt

    before, events = fit(), []
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Progress, "update", interrupt)
        patch.setattr(Progress, "close", lambda _: events.append("closed"))
        fit()
    assert events == [label, "closed"] and (fit() == before).all()


@pytest.mark.parametrize(
    ("data", "options", "advice"),
    [
        ([], {}, "empty"),
        (pd.DataFrame({"x": []}), {}, "empty"),
        (5, {}, "needs a list"),
        ([1, nan], {}, "row 1 is nan"),
        (np.ma.masked_equal([1, 2], 2), {}, "row 1 is None"),
        (pd.DataFrame({"x": [1, 2], "y": [pd.NA, 3]}, ["a", "b"]), {}, r"row 0 \(labelled a\), column 'y'"),
        ([[1, 2], [3, "4"]], {}, "row 1, column 1 is '4', which is not a number"),
        ([[1, 2], [3]], {}, "row 1 has length 1"),
        (np.zeros((2, 2, 2)), {}, "flat row"),
        ([0, 1, 2], {"component": COIN}, "row 2"),
        (["a", "z"], {"component": DIE}, "row 1"),
        (LINE, {"component": Normal(0, 1)}, "must be a process"),
        (LINE, {"component": CASES["plane"][1]}, "2 columns, but the data have 1"),
        ([0, 1e9], {"component": BELL}, "units"),
        (LINE, {"alpha": -1}, "alpha"),
        (LINE, {"alpha": Normal(1, 1)}, "never negative"),
        (LINE, {"method": "gibbs"}, "'mh'"),
        (LINE, {"sampels": 3}, "'samples'"),
        (LINE, {"burn": 3}, "method='mh'"),
        (LINE, {"method": "mh", "samples": 10**8}, "fewer samples"),
        (range(15), {"method": "enumerate"}, "up to 14"),
        (range(10**6), {}, "up to 50,000"),
        (np.eye(31), {}, "30 dimensions"),
        (range(41), {"component": GammaPoisson(1, 1)}, "up to 40"),
    ],
)
def test_mistakes_are_named(data, options, advice):
    with pytest.raises(PPLError, match=advice):
        crp_mixture(data, **options)
