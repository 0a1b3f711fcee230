"""The pictures of restaurants and partitions show the right numbers."""

from math import exp

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pytest import approx
from scipy.spatial.distance import pdist

from pplkit import CRP, BetaBernoulli, Categorical, NormalGamma, crp_mixture, viz
from pplkit.pictures import Canvas
from pplkit.pictures.clusters import ClusterDots
from pplkit.pictures.marks import Contours

INTERLEAVED = [0.0, 10.0, 0.1, 10.1, 0.2, 10.2]


def texts(picture):
    return [text for artist in picture.figure.axes[0].collections for text in getattr(artist, "texts", [])]


def test_the_restaurant_shows_tables_customers_and_chances():
    picture = viz(CRP(1).absorb_all(["$x$", "<b>", "$x$"]))
    assert {"$x$", "<b>", "new", "1", "2", "3", "2 seated", "next: 0.50", "next: 0.25"} <= set(texts(picture))
    assert "$x$: 2, <b>: 1" in str(picture) and "3 customers at 2 tables" in str(picture)


@pytest.mark.parametrize("sizes", [[14], [13, 36, 24], [30, 30, 30, 12]])
def test_customers_are_numbered_on_seats_that_do_not_overlap(sizes):
    picture = viz(CRP(1).absorb_all(np.repeat(list("abcd")[: len(sizes)], sizes).tolist()))
    assert {str(customer + 1) for customer in range(sum(sizes))} <= set(texts(picture))
    seats = [path.get_extents() for path in picture.figure.axes[0].collections[2].get_paths()]
    assert len(seats) == sum(sizes)
    assert pdist([seat.get_points().mean(axis=0) for seat in seats]).min() >= min(seat.width for seat in seats)


def test_an_empty_and_a_crowded_restaurant():
    assert "next: 1" in texts(viz(CRP(1)))
    crowded = viz(CRP(1).absorb_all([0] * 500 + list(range(100))))
    assert "501 seated" in texts(crowded) and "first 23 tables" in str(crowded)
    assert "numbered only where there is room" in str(crowded)


def test_the_matrix_is_ordered_into_blocks():
    (chart,) = viz(crp_mixture(INTERLEAVED), kind="heatmap").sheet.charts
    assert (chart.marks[0].shades > 0.5).tolist() == (np.kron(np.eye(2), np.ones((3, 3))) > 0).tolist()
    assert set(chart.y.names[:3]) == {"0.0", "0.1", "0.2"}


def test_the_curve_is_the_predictive_density():
    clusters = crp_mixture(INTERLEAVED)
    _, curve, dots = viz(clusters, kind="overlay").sheet.charts[0].marks
    assert curve.ys[::20] == approx([exp(clusters.predictive().score(x)) for x in curve.xs[::20]])
    assert dots.ranks.tolist() == [0, 1, 0, 1, 0, 1]


def test_two_dimensions_take_the_columns_names():
    clusters = crp_mixture(pd.DataFrame({"$a$": INTERLEAVED, "b": [1, 5, 2, 6, 1, 4]}))
    chart = viz(clusters).sheet.charts[0]
    regions, dots = chart.marks
    assert (chart.x.label, chart.y.label, type(regions), type(dots)) == ("$a$", "b", Contours, ClusterDots)
    assert regions.heights[10, 40] == approx(exp(clusters.predictive().score([regions.xs[40], regions.ys[10]])))


@pytest.mark.parametrize(
    ("data", "component"),
    [
        ([3], None),
        ([4, 4, 4], None),
        ([[1, x] for x in INTERLEAVED], None),
        (np.random.default_rng(0).normal(size=(20, 3)), None),
        ([[0, 1], [1, 1], [0, 0]], BetaBernoulli(1, 1)),
        ([[0.5, 1], [1.5, 1], [9, 0]], [NormalGamma(0, 1, 1, 1), BetaBernoulli(1, 1)]),
    ],
)
def test_awkward_data_are_drawn_and_replayed(data, component):
    clusters, canvas = crp_mixture(data, component=component, method="mh", samples=20, seed=0), Canvas()
    for shown in (clusters, clusters.sweep(0), clusters.sweep(1), viz(clusters, kind="trace")):
        assert "image/png" in canvas.render(shown)[0]
    assert "Rough" in str(viz(clusters)) or "Do not trust" in str(viz(clusters))


def test_axis_labels_and_limits_are_for_the_points_and_not_for_their_summaries():
    clustering = crp_mixture([[0, 0.1], [0.2, 0], [5, 5.5], [5.2, 5]])
    usual, named = viz(clustering), viz(clustering, xlabel="length", ylabel="width", xlim=(-20, 20))
    points, *summaries = named.figure.axes
    assert (points.get_xlabel(), points.get_ylabel(), points.get_xlim()) == ("length", "width", (-20, 20))
    for before, after in zip(usual.figure.axes[1:], summaries, strict=True):
        assert (after.get_xlabel(), after.get_xlim()) == (before.get_xlabel(), before.get_xlim())


@pytest.mark.parametrize(("first", "last", "step"), [(1, 10, 1), (4, 12, 1), (1, 30, 10)])
def test_a_panel_ticks_each_whole_number_if_they_fit(first, last, step):
    ax = Figure((2.6, 1.8)).add_axes((0, 0, 1, 1))
    viz(Categorical(range(first, last + 1)), ax=ax)
    assert set(np.diff(ax.get_xticks())) == {step}


@pytest.mark.parametrize("kind", [None, "overlay"])
@pytest.mark.parametrize("data", [[10, 11, 12, -100, -150, -200, 0.001, 0.01, 0.005, 0], [0.0] * 39 + [50.0]])
def test_no_point_of_small_data_is_hidden(data, kind):
    picture = viz(crp_mixture(data, method="mh", samples=40, seed=1), kind=kind)
    ax = picture.figure.axes[0]
    dots = [line for line in ax.lines if line.get_linestyle() == "None"]
    assert sorted(x for line in dots for x in line.get_xdata()) == sorted(data)
    centres = np.vstack([line.get_transform().transform(line.get_xydata()) for line in dots])
    assert pdist(centres).min() >= 0.999 * dots[0].get_markersize() * ax.figure.dpi / 72
    assert all(ax.bbox.contains(*centre) for centre in centres)
    assert "height only" in str(picture)
