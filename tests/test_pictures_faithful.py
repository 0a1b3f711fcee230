"""Data that a picture could misrepresent without any error. Expected numbers come from the mathematics."""

from math import inf, nan, pi, sqrt

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from test_pictures import bars, only_axes, written

from pplkit import Categorical, Cauchy, Grammar, Mixture, Normal, Poisson, infer, normal, observe, viz
from pplkit.account import Account
from pplkit.pictures import Canvas, page
from pplkit.posterior import Posterior

pytestmark = pytest.mark.filterwarnings("error")

GRID = np.linspace(0, 1, 41).tolist()
SUMS = Categorical([a + b for a in GRID for b in GRID])  # rounding spells some sums in several ways
TRIANGLE = (41 - abs(np.arange(81) - 40)) / 41**2


def heights(picture):
    return np.array(list(bars(only_axes(picture)).values()))


def last_axes(monkeypatch, *pictures):
    """The axes as a slider leaves them, with the marks that it drew."""
    drawn = []
    fill = page.Page.fill
    monkeypatch.setattr(page.Page, "fill", lambda self, sheet: drawn.append((self, fill(self, sheet))) or drawn[-1][1])
    canvas = Canvas()
    for picture in pictures:
        canvas.render(picture)
    return drawn[-1][0].figure.axes[0], drawn[-1][1]


@pytest.mark.parametrize("values", [range(0, 1000, 10), range(1, 1680, 7), [n / 10 for n in range(240)]])
def test_equally_likely_values_get_equal_bars(values):
    found = heights(viz(Categorical(values)))
    assert found == approx(np.full(len(found), 1 / len(found)))


def test_bars_that_touch_own_up_to_the_gaps_between_their_values():
    assert "they are 10 apart" in str(viz(Categorical(range(0, 1000, 10))))


def test_a_random_walk_over_the_even_numbers_is_one_hill():
    walk = Categorical({2 * k - 2000: stats.binom.pmf(k, 2000, 0.5) for k in range(850, 1151)})
    assert np.count_nonzero(np.diff(np.diff(heights(viz(walk))) > 0)) == 1


def test_sums_that_differ_only_by_rounding_share_a_bar():
    assert heights(viz(SUMS, xlim=(0, 2))) == approx(TRIANGLE)


@pytest.mark.parametrize(
    ("discrete", "expected"), [(SUMS, TRIANGLE * 40), (Categorical(range(1000)), np.full(1000, 0.001))]
)
def test_discrete_numbers_over_a_density_keep_all_their_mass(discrete, expected):
    (chart,) = viz({"discrete": discrete, "smooth": Normal(1, 1)}).sheet.charts
    assert chart.marks[0].lengths == approx(expected)


def test_narrow_modes_far_apart_fit_on_the_axis():
    (chart,) = viz(Mixture([Normal(0, 0.01), Normal(100, 0.01)], [1, 1])).sheet.charts
    assert 1 < chart.y.high / (0.5 / (0.01 * sqrt(2 * pi))) < 1.2


def test_the_mass_beyond_the_axis_is_that_beyond_the_users_limits():
    assert "beyond" not in str(viz(Cauchy(0, 1), xlim=(-100, 100)))  # 0.6%
    assert "66% of the probability lies beyond" in str(viz(Normal(0, 1), xlim=(0, 1)))
    assert f"{stats.poisson.sf(4, 3):.0%} of the probability" in str(viz(Poisson(3), xlim=(-0.5, 4.5)))
    assert "100% of the probability" in str(viz(Poisson(3), xlim=(-9, -1)))


def test_wider_limits_bring_the_rest_of_a_vague_prior_into_view():
    picture = viz({"prior": Categorical(range(100)), "posterior": Categorical([2, 3])}, xlim=(-1, 100))
    assert picture.sheet.charts[0].marks[0].lengths == approx(np.full(100, 0.01))
    assert "beyond" not in str(picture)


def test_infinite_and_missing_numbers_are_called_what_they_are():
    scores = {"a": {"x": -1, "y": -inf}, "b": {"x": -2, "y": inf}, "c": {"x": -3, "y": 999.7}}
    assert {"-inf", "inf", "1000"} <= set(written(viz(scores).figure))
    assert "Not shown: 2 values" in str(viz({0: -inf, 1: -2, 2: nan, 3: -1}))
    draws = np.random.default_rng(0).uniform(size=300).tolist()
    assert "25% of the values are missing" in (text := str(viz(draws + [nan] * 100))) and "beyond" not in text
    assert "median inf" in str(viz(draws + [inf] * 400))


def test_a_trace_of_weighted_samples_says_that_it_ignores_the_weights():
    def model():
        x = normal(0, 1)
        observe(Normal(x, 1), 2)
        return x

    assert "weights" in str(viz(infer(model, "importance", samples=200, seed=0), kind="trace"))
    assert "weights" not in str(viz(infer(model, "mh", samples=200, seed=0), kind="trace"))


def test_divergent_paths_are_a_warning():
    draws = np.random.default_rng(0).normal(size=1000).tolist()
    posterior = Posterior(draws, [0.0] * 1000, Account("hmc", sampled=True, divergences=100))
    assert "diverged" in viz(posterior).sheet.warnings[0]


def test_no_two_curves_share_a_colour():
    (chart,) = viz({f"slope {slope}": {0: 0, 1: slope} for slope in range(12)}).sheet.charts
    assert len(set(chart.legend.values())) == 12


def test_words_follow_the_new_sentence_under_a_control(monkeypatch):
    grammar = Grammar("S -> 'a' 'b' | 'b' 'a'")
    ax, _ = last_axes(monkeypatch, grammar.surprisal("a b"), grammar.surprisal("b a"))
    assert [label.get_text() for label in ax.get_xticklabels()] == ["b", "a", "(end)"]


def test_pixels_stay_square_under_a_control(monkeypatch):
    _, (image, *_) = last_axes(monkeypatch, viz(np.eye(8), kind="image"), viz(np.eye(8)[:6], kind="image"))
    left, right, bottom, top = image.get_extent()
    assert (bottom - top) / (right - left) == approx(6 / 8)
