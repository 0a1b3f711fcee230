"""The pieces of the default's sampler, each against mathematics. A slip in one would bias answers only slightly."""

import math

import numpy as np
import pytest
from hard_models import log_marginal
from hypothesis import given, settings
from hypothesis import strategies as st
from known_models import ENGINES, STANDARD_ERRORS
from scipy import special, stats

import pplkit as ppl
from pplkit import Binomial, Normal, beta, binomial, exponential, factor, infer, normal, observe, poisson, uniform
from pplkit.distributions.checks import PerWorld
from pplkit.inference.bands import Band
from pplkit.inference.bells import crossed_bells
from pplkit.inference.centring import Centred
from pplkit.inference.driver import Inference
from pplkit.inference.noise import Coordinates
from pplkit.inference.plain import PlainEngine
from pplkit.inference.scouts import survey
from pplkit.inference.settling import bridged, drifted
from pplkit.inference.switches import Finder

quick = settings(max_examples=60, derandomize=True, deadline=None)


@quick
@given(st.floats(-7, 7), st.sampled_from([0.01, 0.5, 3, math.inf]), st.floats(-4, 4), st.booleans())
def test_a_band_is_a_truncated_normal(low, width, z, mirrored):
    low, high = (-low - width, -low) if mirrored else (low, low + width)
    band, oracle = Band(low, high), stats.truncnorm(low, high)
    assert band.squeezed(z) == pytest.approx(oracle.ppf(special.ndtr(z)), abs=1e-7)
    inside = band.squeezed(0.0)
    assert band.mass == pytest.approx(stats.norm.pdf(inside) / oracle.pdf(inside), rel=1e-6)


@pytest.mark.parametrize(
    ("pick", "masses"),
    [
        (lambda: binomial(2, 0.3), [0.49, 0.42, 0.09]),
        (lambda: uniform(0, 1) < 1e-5, [1e-5, 1 - 1e-5]),
        (lambda: min(poisson(1), 2), [math.exp(-1), math.exp(-1), 1 - 2 * math.exp(-1)]),
        (lambda: normal(0, 1), None),
        (lambda: round(normal(0, 20)), None),
    ],
)
def test_a_switch_is_cut_where_its_outcome_changes(pick, masses):
    def model():
        observe(Normal(pick() + normal(0, 1), 1), 0.3)

    inference = Inference((model, (), {}), 0)
    engine = PlainEngine(inference)
    engine.run(50)
    found = [
        [band.mass for band in switch.bands] for switch in Finder(engine, survey(inference, engine, 2, 50)).switches()
    ]
    assert found == ([pytest.approx(masses, rel=2e-3)] if masses else [])


FAMILIES = {
    "Normal": lambda a: ppl.Normal(a, 2.0),
    "StudentT": lambda a: ppl.StudentT(3.0, a, 2.0),
    "Cauchy": lambda a: ppl.Cauchy(a, 2.0),
    "Laplace": lambda a: ppl.Laplace(a, 2.0),
    "Uniform": lambda a: ppl.Uniform(-1.0, a),
    "LogNormal": lambda a: ppl.LogNormal(a, 0.5),
    "Gamma": lambda a: ppl.Gamma(a, rate=2.0),
    "Exponential": ppl.Exponential,
    "Beta": lambda a: ppl.Beta(a, 2.0),
}


@quick
@given(st.sampled_from(list(FAMILIES)), st.floats(0.7, 5), st.floats(0.01, 3), st.sampled_from([-1, 1]), st.booleans())
def test_values_and_noise_give_each_other_with_the_right_slope(name, parameter, size, sign, as_array):
    def paired(point, *, given):
        noise = Coordinates(np.random.default_rng(0), 1, None)
        noise.take("x", 0, (), None, True)
        noise.use(np.array([[point]]))
        centred = Centred(noise, {0}, given=given)
        dist = FAMILIES[name](PerWorld(np.array([parameter])) if as_array else parameter)
        z = centred.take("x", np.array([0]) if as_array else 0, (), None, True, dist)
        return np.ravel(z)[0], centred.points()[0, 0], centred.log_slope()[0]

    z = sign * size
    _, value, log_slope = paired(z, given=False)
    assert paired(value, given=True) == pytest.approx((z, value, log_slope), abs=1e-6)
    rise = paired(z + 1e-4, given=False)[1] - paired(z - 1e-4, given=False)[1]
    assert log_slope == pytest.approx(math.log(2e-4 / rise), abs=1e-3)


def funnel(rng, size):
    """Points from a curved funnel, whose density is `log_funnel`."""
    a, b, c = rng.standard_normal((3, size))
    return np.column_stack([a, a**2 + 0.3 * b, np.exp(0.7 * a) * c])


def log_funnel(points):
    a, b, c = points.T
    return stats.norm.logpdf(a) + stats.norm.logpdf(b, a**2, 0.3) + stats.norm.logpdf(c, 0, np.exp(0.7 * a))


@pytest.mark.parametrize("length", [0.4, 1])
def test_steps_within_a_bell_keep_a_curved_posterior_as_it_is(length):
    rng = np.random.default_rng(0)
    bell, points, accepted = crossed_bells(funnel(rng, 2000))[0], funnel(rng, 20_000), []
    for _ in range(10):
        proposed, there, back = bell.step(points, length, rng)
        accepted = np.log(rng.random(len(points))) < log_funnel(proposed) - there - log_funnel(points) + back
        points[accepted] = proposed[accepted]
    assert accepted.mean() > 0.6
    a, b, c = points.T
    assert min(stats.kstest(x, "norm").pvalue for x in (a, (b - a**2) / 0.3, c / np.exp(0.7 * a))) > 1e-3


def test_a_bridge_finds_a_known_normalising_constant():
    rng = np.random.default_rng(0)
    bell, points = crossed_bells(funnel(rng, 2000))[0], funnel(rng, 4000)
    drawn, there, back = bell.step(points, 1, rng)
    islands = bridged(log_funnel(points) - 50 - back, log_funnel(drawn) - 50 - there, 20)
    assert abs(islands.mean() + 50) < STANDARD_ERRORS * islands.std() / 20**0.5 < 0.05


def test_drift_is_told_from_chance():
    before, now = np.random.default_rng(0).standard_normal((2, 2000, 5))
    assert not drifted(before, now)
    assert drifted(before, now + np.array([0, 0, 0.2, 0, 0]))
    assert drifted(before.clip(-1.8, 1.8), now)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_evidence_of_a_hierarchy_with_sharp_data(engine):
    readings = [2.1, 3.4, 1.2]

    def model():
        centre = normal(0, 10)
        for mean, reading in zip([normal(centre, 1) for _ in readings], readings, strict=True):
            observe(Normal(mean, 0.01), reading)
        return centre

    scale = math.hypot(1, 0.01)
    truth = log_marginal(np.divide(readings, scale), np.ones(3), 10 / scale) - 3 * math.log(scale)
    assert infer(model, engine=engine, seed=0, samples=200).log_evidence == pytest.approx(truth, abs=0.1)


def test_a_hierarchy_of_rates_with_many_trials():
    hits = [610, 720, 480, 655, 560]

    def model():
        strength = exponential(0.02)
        for rate, count in zip([beta(0.6 * strength, 0.4 * strength) for _ in hits], hits, strict=True):
            observe(Binomial(1000, rate), count)
        return strength

    grid = np.arange(0.25, 800, 0.5)
    fits = stats.betabinom.logpmf(hits, 1000, 0.6 * grid[:, None], 0.4 * grid[:, None]).sum(axis=1) - 0.02 * grid
    posterior = infer(model, seed=0)
    assert posterior.mean() == pytest.approx(special.softmax(fits) @ grid, abs=STANDARD_ERRORS * posterior.mcse)
    assert posterior.log_evidence == pytest.approx(special.logsumexp(fits, b=0.01), abs=0.1)


@pytest.mark.parametrize("options", [{"method": "hmc", "samples": 400, "burn": 80}, {}])
def test_the_last_digits_in_which_processors_differ_do_not_change_a_seeded_answer(options):
    def answer(blur):
        def model():
            turn, length = uniform(-1, 3), uniform(0, 1.5)
            factor(-(((length * math.sin(turn) - 0.4) / 0.01) ** 2) * blur)
            factor(-(((length * math.cos(turn) - 0.3) / 0.02) ** 2) * blur)
            return turn

        return infer(model, seed=0, **options).samples

    assert answer(1 + 4e-16) == pytest.approx(answer(1.0), abs=1e-9)
