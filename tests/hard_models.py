"""Posteriors that sampling from the prior cannot reach, each with its answer from calculus or brute force."""

import math
from functools import cache
from itertools import product

import numpy as np
from scipy import special, stats

from pplkit import (
    CRP,
    Bernoulli,
    Binomial,
    Normal,
    NormalGamma,
    Poisson,
    beta,
    exponential,
    factor,
    flip,
    gamma,
    geometric,
    mem,
    normal,
    observe,
    observe_all,
    uniform,
)

HARD = {}


def hard(answer):
    """`answer` gives the posterior's mean and standard deviation."""

    def register(model):
        HARD[model.__name__] = model, cache(answer)
        return model

    return register


def moments(log_weights, means, variances=0.0):
    weights = special.softmax(log_weights)
    mean = (weights * means).sum()
    return mean, math.sqrt((weights * (variances + (means - mean) ** 2)).sum())


XS = list(range(200))
YS = [x / 2 + 1 + math.sin(3 * x) for x in XS]


def slope_by_conjugacy():
    """Given sigma, the slope and intercept are Gaussian; sigma is summed over a grid."""
    design, sigmas, rows = np.column_stack([XS, np.ones(200)]), np.linspace(0.5, 1.0, 400), []
    for sigma in sigmas:
        cov = np.linalg.inv(design.T @ design / sigma**2 + np.eye(2) / 4)
        mean = cov @ design.T @ YS / sigma**2
        fit = ((YS - design @ mean) ** 2).sum() / sigma**2 + mean @ mean / 4
        rows.append((np.linalg.slogdet(cov)[1] / 2 - 200 * math.log(sigma) - fit / 2 - sigma, mean[0], cov[0, 0]))
    return moments(*np.array(rows).T)


@hard(slope_by_conjugacy)
def regression():
    slope, intercept, sigma = normal(0, 2), normal(0, 2), exponential(1)
    for x, y in zip(XS, YS, strict=True):
        observe(Normal(slope * x + intercept, sigma), y)
    return slope


@hard(lambda: (30 * 100 / 101, 101**-0.5))
def far_tail():
    x = normal(0, 1)
    observe(Normal(x, 0.1), 30)
    return x


@hard(lambda: moments(stats.poisson.logpmf(60, n := np.arange(1, 200)) - n * math.log(2), n))
def far_count():
    n, _ = geometric(0.5), uniform(0, 1)
    observe(Poisson(n), 60)
    return n


def share_of_upper_mode():
    x = np.linspace(-2.1, 2.1, 400_001)
    return moments(stats.norm.logpdf(x, 1, 2) + stats.norm.logpdf(4, x**2, 0.01), x > 0)


@hard(share_of_upper_mode)
def two_modes():
    x, y = normal(1, 2), normal(0, 2)
    observe(Normal(x**2, 0.01), 4)
    observe(Normal(y, 0.01), 1)
    return x > 0


EFFECTS, ERRORS = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]


def spread_of_schools():
    mu, tau = np.meshgrid(np.linspace(-25, 35, 601), (np.arange(2000) + 0.5) / 20)
    fit = sum(stats.norm.logpdf(y, mu, np.hypot(tau, s)) for y, s in zip(EFFECTS, ERRORS, strict=True))
    return moments((fit + stats.norm.logpdf(mu, 0, 5) - tau / 5).ravel(), tau.ravel())


@hard(spread_of_schools)
def eight_schools():
    mu, tau = normal(0, 5), exponential(0.2)
    for effect, error in zip(EFFECTS, ERRORS, strict=True):
        observe(Normal(normal(mu, tau), error), effect)
    return tau


BAGS = [(10, 10), (0, 10), (10, 10), (9, 10), (0, 10), (1, 10), (10, 10), (1, 1)]  # black marbles, of those drawn


def share_in_last_bag():
    mean, log_strength = np.meshgrid((np.arange(400) + 0.5) / 400, np.linspace(-7, 4, 600))
    strength = np.exp(log_strength)
    a, b = mean * strength, (1 - mean) * strength
    fit = sum(stats.betabinom.logpmf(black, drawn, a, b) for black, drawn in BAGS) - strength + log_strength
    return moments(fit.ravel(), stats.beta.mean(a + 1, b).ravel(), stats.beta.var(a + 1, b).ravel())


@hard(share_in_last_bag)
def bags_of_marbles():
    mean, strength = uniform(0, 1), gamma(1, rate=1)
    share = mem(lambda bag: beta(mean * strength, (1 - mean) * strength))
    for bag, (black, drawn) in enumerate(BAGS):
        observe(Binomial(drawn, share(bag)), black)
    return share(len(BAGS) - 1)


POINTS = [10, 11, 12, -100, -150, -200, 0.001, 0.01, 0.005, 0]
# P(1 to 10 clusters), from a sum over all 115,975 partitions.
CLUSTERS = [2.110672e-6, 0.028267113, 0.211465830, 0.367487856, 0.273805047, 0.100059578, 0.017664570, 1.238958e-3]
CLUSTERS += [8.919258e-6, 1.734539e-8]


def number_of_clusters():
    return moments(np.log(CLUSTERS), np.arange(1, 11))


@hard(number_of_clusters)
def mixture_of_processes():
    restaurant, tables = CRP(1.72), {}
    for x in POINTS:
        table = restaurant.sample()
        restaurant = restaurant.absorb(table)
        tables[table] = tables.get(table, NormalGamma(0, 100, 1, 10)).absorb(x)
    factor(sum(process.log_evidence for process in tables.values()))
    return len(tables)


@hard(number_of_clusters)
def mixture_of_normals():
    restaurant = CRP(1.72)
    precision = mem(lambda table: gamma(1, rate=10))
    centre = mem(lambda table: normal(0, 1 / math.sqrt(100 * precision(table))))
    for x in POINTS:
        table = restaurant.sample()
        restaurant = restaurant.absorb(table)
        observe(Normal(centre(table), 1 / math.sqrt(precision(table))), x)
    return len(restaurant.counts)


HEIGHTS = [-3 + math.sin(5 * i) * 1.5 for i in range(20)] + [2 + math.sin(7 * i) * 1.5 for i in range(30)]


def upper_centre():
    a, b, share = np.ix_(np.linspace(-5, -1, 81), np.linspace(0.5, 3.5, 81), (np.arange(100) + 0.5) / 100)
    fit = sum(np.log(share * stats.norm.pdf(y, a) + (1 - share) * stats.norm.pdf(y, b)) for y in HEIGHTS)
    return moments((fit - (a**2 + b**2) / 50).ravel(), np.broadcast_to(b, fit.shape).ravel())


@hard(upper_centre)
def two_clusters():
    centres, share = [normal(0, 5), normal(0, 5)], beta(1, 1)
    for height in HEIGHTS:
        observe(Normal(centres[flip(share)], 1), height)
    return max(centres)


REPORTS = [(t // 12 % 2 == 0) != (t % 11 == 5) for t in range(60)]


def last_state_by_forward_sums():
    stay, right = np.ix_((np.arange(400) + 0.5) / 400, 0.5 + (np.arange(200) + 0.5) / 400)
    on = off = np.full((400, 200), 0.5)
    for report in REPORTS:
        on, off = stay * on + (1 - stay) * off, stay * off + (1 - stay) * on
        on, off = on * (right if report else 1 - right), off * (1 - right if report else right)
    return moments(np.log([on, off]).ravel(), np.array([stay + 0 * on, -stay + 0 * on]).ravel())


@hard(last_state_by_forward_sums)
def hmm_with_unknown_rates():
    stay, right, state = uniform(0, 1), uniform(0.5, 1), flip()
    for report in REPORTS:
        state = state if flip(stay) else not state
        observe(Bernoulli(right if state else 1 - right), report)
    return stay if state else -stay


def log_marginal(data, design, prior_sd):
    """The exact evidence for a linear model with noise of sd 1."""
    design = np.reshape(design, (len(data), -1))
    return stats.multivariate_normal(cov=prior_sd**2 * design @ design.T + np.eye(len(data))).logpdf(data)


def first_of_two(log_first, log_second):
    return moments(np.array([log_first, log_second]), np.array([1, 0]))


GROUPS = [[0.85 * mean + 1.4 * math.sin(7 * i + mean) for i in range(10)] for mean in (0, 1.1, 2, 0.2, 1.8)]
POOLED = np.ravel(GROUPS)


@hard(lambda: first_of_two(log_marginal(POOLED, np.eye(5).repeat(10, 0), 10), log_marginal(POOLED, np.ones(50), 10)))
def groups_differ():
    shared = normal(0, 10)
    differ = flip()
    for group in GROUPS:
        observe_all(Normal(normal(0, 10) if differ else shared, 1), group)
    return differ


@hard(HARD["groups_differ"][1])
def groups_differ_by_a_count():
    shared, differ = normal(0, 10), geometric(0.5) > 1
    for group in GROUPS:
        observe_all(Normal(normal(0, 10) if differ else shared, 1), group)
    return differ


def log_marginal_of_groups(spread):
    """Each group is Normal(0, spread)."""
    return log_marginal(POOLED, np.eye(5).repeat(10, 0), spread)


@hard(lambda: first_of_two(log_marginal_of_groups(10), log_marginal_of_groups(0.35)))
def groups_wide_or_narrow():
    wide = uniform(0, 1) < 0.5
    for group in GROUPS:
        observe_all(Normal(normal(0, 10 if wide else 0.35), 1), group)
    return wide


CLASSES = [[3 + 3 * math.sin(4 * j) + 1.4 * math.sin(7 * i + j) for i in range(20)] for j in range(8)]


def spread_of_classes():
    spreads, means = (np.arange(600) + 0.5) / 30, np.mean(CLASSES, axis=1)
    fits = [stats.multivariate_normal(cov=100 + (s**2 + 1 / 20) * np.eye(8)).logpdf(means) for s in spreads]
    return moments(fits - spreads, spreads)


@hard(spread_of_classes)
def hierarchy():
    centre, spread = normal(0, 10), exponential(1)
    for mean, scores in zip([normal(centre, spread) for _ in CLASSES], CLASSES, strict=True):
        observe_all(Normal(mean, 1), scores)
    return spread


@hard(spread_of_classes)
def hierarchy_by_hand():
    centre, spread = normal(0, 10), exponential(1)
    for mean, scores in zip([centre + spread * normal(0, 1) for _ in CLASSES], CLASSES, strict=True):
        observe_all(Normal(mean, 1), scores)
    return spread


FEW_XS, FEW_YS = [-2, -1, 0, 1, 2], [-1.1, 0.6, 0.9, 2.4, 2.9]


def noise_of_few_points():
    sigmas, design = (np.arange(1500) + 0.5) / 100, np.vander(FEW_XS, 2)
    fits = [log_marginal(FEW_YS / sigma, design, 100 / sigma) - 5 * math.log(sigma) for sigma in sigmas]
    return moments(fits - sigmas, sigmas)


@hard(noise_of_few_points)
def few_points():
    slope, intercept, sigma = normal(0, 100), normal(0, 100), exponential(1)
    for x, y in zip(FEW_XS, FEW_YS, strict=True):
        observe(Normal(slope * x + intercept, sigma), y)
    return sigma


DOSES = np.linspace(-2, 2, 20).tolist()
RESPONSES = [0.58 + 0.54 * dose + 1.4 * math.sin(5 * i) for i, dose in enumerate(DOSES)]


@hard(lambda: first_of_two(log_marginal(RESPONSES, np.vander(DOSES, 2), 30), stats.norm.logpdf(RESPONSES).sum()))
def line_or_nothing():
    related = flip()
    intercept, slope = (normal(0, 30), normal(0, 30)) if related else (0, 0)
    for dose, response in zip(DOSES, RESPONSES, strict=True):
        observe(Normal(intercept + slope * dose, 1), response)
    return related


PREDICTORS = np.sin(np.outer(np.arange(1, 8), np.arange(24) ** 2))
PREDICTORS[1] = PREDICTORS[0] + 0.1 * PREDICTORS[1]  # so these two help only together
OUTCOMES = 9 * (PREDICTORS[1] - PREDICTORS[0]) + 2 * PREDICTORS[4] + 1.4 * np.sin(5 * np.arange(24))


def terms_used(noises, log_priors):
    ways = np.array(list(product([0, 1], repeat=7)))
    fits = []
    for way in ways:
        variances, axes = np.linalg.eigh(100 * (PREDICTORS.T * way) @ PREDICTORS)
        spreads = np.sqrt(variances + np.square(noises)[:, None])
        fits.append(stats.norm.logpdf(OUTCOMES @ axes, 0, spreads).sum(axis=1) + stats.bernoulli.logpmf(way, 0.3).sum())
    return moments(np.add(fits, log_priors), ways.sum(axis=1, keepdims=True))


@hard(lambda: terms_used([1], 0))
def selection(noise=1):
    used = [flip(0.3) for _ in PREDICTORS]
    observe(Normal(np.array([on * normal(0, 10) for on in used]) @ PREDICTORS, noise), OUTCOMES)
    return sum(used)


@hard(lambda: terms_used(noises := np.arange(0.3, 6, 0.02), -noises))
def selection_with_unknown_noise():
    return selection(exponential(1))


SORTED = [0.0] * 25 + [1.0] * 27


@hard(lambda: first_of_two(*(stats.norm.logpdf(SORTED, mean, 0.5**0.5).sum() for mean in (1, 0))))
def sorted_evidence():
    high = flip()
    for reading in SORTED:
        observe(Normal(normal(1 if high else 0, 0.5), 0.5), reading)
    return high


@hard(lambda: (2.170433, 0.786151))  # by the Kalman filter
def random_walk():
    x = 0
    for t in range(100):
        x = normal(x, 1)
        observe(Normal(x, 1), 3 * math.sin(t / 5))
    return x


@hard(lambda: moments(np.log([1 - 1e-5, 1e-5]) + stats.norm.logpdf(5, [0, 5]), np.array([0, 1])))
def rare_and_narrow():
    rare, x, y = flip(1e-5), normal(0, 1), normal(0, 1)
    observe(Normal(5 if rare else 0, 1), 5)
    observe(Normal(x, 0.01), 1)
    observe(Normal(y, 0.01), 0)
    return rare
