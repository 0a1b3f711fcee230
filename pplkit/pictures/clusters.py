"""A mixture's posterior: the data by cluster under the predictive density, the count, and who goes with whom."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.lines import Line2D

from pplkit.mixtures.clustering import Clustering, Clusters, Partition
from pplkit.mixtures.families import Gaussian, scores_in_each
from pplkit.mixtures.problem import Problem
from pplkit.pictures.captions import with_summary
from pplkit.pictures.chart import Chart, Sheet
from pplkit.pictures.choosing import sheet_for
from pplkit.pictures.kinds import unsuitable
from pplkit.pictures.marks import SHADES, Band, Contours, Line
from pplkit.pictures.scales import Names, Scale, Span, height_span, span_around
from pplkit.pictures.style import FAINT_INK, PALETTE, PAPER, PRIOR_GREY, distinct_labels, number
from pplkit.values import all_numbers

MARKERS = "os^Dv"  # once the colours run out, the shapes change
MOST_IN_MATRIX, MOST_NAMED = 200, 14  # points
MOST_SIZES = 12
MOST_STACKED = 40  # points; more would not fit one above another
MOST_CURVES = 400  # clusters behind a density
SWEEPS = 40
MASSES = (0.9, 0.7, 0.4)
GREYS = ("#EEEEEE", "#DDDDDD", "#C6C6C6")  # so that the clusters keep the colours


@dataclass(frozen=True)
class ClusterDots:
    """Points in their clusters' colours. With no `ys` they stand on the axis, in a lane for each cluster."""

    xs: np.ndarray
    ys: np.ndarray | None
    ranks: np.ndarray

    def artists(self, ax: Axes, x: Scale, y: Scale) -> Iterator[Artist]:
        size = float(np.clip(22 * len(self.xs) ** -0.3 * (ax.bbox.width / ax.figure.dpi / 4) ** 0.5, 1.5, 9))
        styles = self.ranks % (len(PALETTE) * len(MARKERS))
        ys = 0.05 + 0.045 * (styles % 6) if self.ys is None else self.ys
        if self.ys is None and len(self.xs) <= MOST_STACKED:
            ys, size = self._stacked(ax, size)
        for style in np.unique(styles):
            shape, colour = divmod(int(style), len(PALETTE))
            chosen = styles == style
            yield Line2D(
                self.xs[chosen],
                ys[chosen],
                transform=ax.get_xaxis_transform() if self.ys is None else ax.transData,
                linestyle="",
                marker=MARKERS[shape],
                markersize=size,
                color=PALETTE[colour],
                markeredgecolor=PAPER,
                markeredgewidth=0.07 * size * (size > 3),
                zorder=3,
            )

    def _stacked(self, ax: Axes, size: float) -> tuple[np.ndarray, float]:
        """Heights at which no dot hides another, as shares of the axes, and a size at which the dots all fit."""
        points = 72 / ax.figure.dpi
        places = ax.get_xaxis_transform().transform(np.c_[self.xs, 0 * self.xs])[:, 0] * points
        rows = np.full(len(places), -1)
        for rank in np.unique(self.ranks):
            lane = rows.max() + 1
            for point in np.flatnonzero(self.ranks == rank):
                taken = rows[abs(places - places[point]) < size]
                rows[point] = next(row for row in count(lane) if row not in taken)
        height = ax.bbox.height * points
        size = min(size, height / (rows.max() + 1.5))
        return (rows + 0.75) * size / height, size


@dataclass(frozen=True)
class Matrix:
    """Probabilities as shades, in cells that fill the axes from the top left."""

    shades: np.ndarray

    def artists(self, ax: Axes, x: Scale, y: Scale) -> Iterator[Artist]:
        edges = np.linspace(0, 1, len(self.shades) + 1)
        yield QuadMesh(
            np.dstack(np.meshgrid(edges, edges[::-1])),
            facecolors=SHADES(self.shades.ravel()),
            edgecolors=PAPER if len(self.shades) <= MOST_NAMED else "none",
            linewidths=1,
            antialiased=False,
            transform=ax.transAxes,
        )


def size_ranks(labels: Sequence[int]) -> np.ndarray:
    """Number the clusters so that the sizeable ones come first, and keep their colours as stray points come and go."""
    sizes = np.bincount(labels)
    return np.argsort(sizes < len(labels) / 25, kind="stable").argsort()[np.asarray(labels)]


def density(problem: Problem, clusters: Clusters, places: np.ndarray) -> np.ndarray:
    """The predictive density at each place. The lightest clusters are stood in for by a few, picked by weight."""
    family, shares = problem.family, clusters.next_shares
    assert isinstance(family, Gaussian)
    chosen = np.arange(len(shares))
    if len(shares) > MOST_CURVES:
        total = shares.sum()
        picks = np.searchsorted(np.cumsum(shares), (np.arange(MOST_CURVES) + 0.5) / MOST_CURVES * total)
        chosen, counts = np.unique(picks, return_counts=True)
        shares = counts / MOST_CURVES * total
    totals = np.vstack([clusters.members[chosen] @ family.statistics, np.zeros(family.statistics.shape[1])])
    batches = np.array_split(family.statistics_of(places), 1 + len(places) * len(totals) // 50_000)
    weights = np.append(shares, 1 - shares.sum())
    return np.concatenate([np.exp(scores_in_each(family, totals, batch)) @ weights for batch in batches])


def data_chart(problem: Problem, labels: Sequence[int], clusters: Clusters) -> Chart:
    table, ranks = problem.table, size_ranks(labels)
    sizes = sorted(np.bincount(labels).tolist(), reverse=True)
    listed = ", ".join(map(str, sizes[:MOST_SIZES])) + ", ..." * (len(sizes) > MOST_SIZES)
    note = f"{len(sizes)} clusters, of sizes {listed}." if len(sizes) > 1 else f"One cluster, of size {listed}."
    places = problem.columns.places
    columns = [column for where in places for column in np.atleast_1d(where) if _measures(table.part(int(column)))]
    if not columns:
        return replace(matrix_chart(problem, labels), notes=[note])
    names = table.names or (["value"] if table.width == 1 else [f"column {index}" for index in range(table.width)])
    values = [np.array(table.part(int(column)), dtype=float) for column in columns[:2]]
    spans = [_roomy(names[column], numbers) for column, numbers in zip(columns, values, strict=False)]
    smooth = isinstance(problem.family, Gaussian) and problem.family.statistics.shape[1] == (len(values) + 1) ** 2
    if len(values) == 1:
        xs = np.union1d(np.linspace(spans[0].low, spans[0].high, 240), np.quantile(values[0], np.linspace(0, 1, 40)))
        heights = density(problem, clusters, xs) if smooth else np.zeros(len(xs))
        curve: list[Any] = [Band(xs, 0 * xs, heights, PRIOR_GREY), Line(xs, heights, FAINT_INK, 1.6)] * smooth
        y = height_span("density" * smooth, heights.max())
        facts = [f"The density peaks at {number(heights.max())}."] * smooth
        note += " A dot's height only keeps clusters and dots apart." + " Grey: the density of the next point." * smooth
        return Chart(
            spans[0], y, [*curve, ClusterDots(values[0], None, ranks)], "Clustered points", facts, notes=[note]
        )
    marks: list[Any] = [ClusterDots(values[0], values[1], ranks)]
    if smooth:
        xs, ys = (np.linspace(span.low, span.high, 64) for span in spans)
        heights = density(problem, clusters, np.dstack(np.meshgrid(xs, ys)).reshape(-1, 2))
        marks.insert(0, Contours(xs, ys, heights.reshape(len(ys), -1), MASSES, GREYS))
        note += " Grey: where the next point is likeliest."
    elif len(columns) > 2:
        note += f" Only 2 of the {table.width} columns are drawn."
    return Chart(spans[0], spans[1], marks, "Clustered points", [], notes=[note])


def _measures(values: list[Any]) -> bool:
    """Whether a column is worth an axis: it holds numbers, and is neither constant nor a flag."""
    distinct = set(values)
    return all_numbers(values) and not distinct <= {0, 1} and len(distinct) > (len(values) > 1)


def _roomy(name: str, values: np.ndarray) -> Span:
    air = 0.1 * np.ptp(values)
    return span_around(name, [values.min() - air, values.max() + air])


def matrix_chart(problem: Problem, labels: Sequence[int], posterior: Clustering | None = None) -> Chart:
    """Points are sorted by cluster, so that clusters show as blocks; within one, the surest members come first."""
    ranks = size_ranks(labels)
    order = np.argsort(ranks, kind="stable")
    order = order[np.linspace(0, len(order) - 1, min(len(order), MOST_IN_MATRIX)).round().astype(int)]
    together = ranks[order, None] == ranks[order]
    shades = together * 1.0 if posterior is None else posterior.coclustering(order)
    surest = np.lexsort([-(shades * together).sum(axis=1).round(6), ranks[order]])
    order, shades = order[surest], shades[np.ix_(surest, surest)]
    x, y = Names("points, by cluster", ("",) * 4), Names("the same points", ("",) * 5)  # the slots make it square
    if problem.size <= MOST_NAMED:
        values = [problem.points[point] for point in order]
        plain = problem.table.width == 1 and len(set(map(str, values))) == len(values)
        y = Names("", tuple(distinct_labels(values if plain else order.tolist())), ranked=True)
        x = Names("the same points", x.names[: problem.size])
    facts = [f"Two points share a cluster with mean probability {number(shades.mean())}."]
    note = "Matrix: the probability that two points share a cluster, from 0 (palest) to 1 (darkest)"
    note += f", for {len(order)} of the points." if len(order) < problem.size else "."
    return Chart(x, y, [Matrix(shades)], "Co-clustering matrix", facts, notes=[note])


@sheet_for.register(Partition)
def sheet_for_partition(partition: Partition, kind: str | None) -> Sheet:
    if kind not in (None, "overlay", "heatmap"):
        raise unsuitable(kind, "a distribution, and this is one partition")
    problem, labels = partition.problem, partition.labels
    members = np.array(labels) == np.arange(max(labels) + 1)[:, None]
    shares = members.sum(axis=1) * problem.concentration.share_of_one(np.array([len(members)]))
    clusters = Clusters(members, np.ones(len(members)), shares)
    chart = matrix_chart(problem, labels) if kind == "heatmap" else data_chart(problem, labels, clusters)
    notes = [f"Log probability of this partition and the data: {partition.log_joint:.1f}."]
    return Sheet([chart], title=partition.title, notes=notes)


@sheet_for.register(Clustering)
def sheet_for_clustering(posterior: Clustering, kind: str | None) -> Sheet:
    if kind == "curve":
        raise unsuitable(kind, "a dict whose keys are numbers")
    counts = sheet_for(posterior.cluster_count(), kind if kind in ("table", "trace") else None)
    if kind in ("table", "trace"):
        return counts
    problem, best = posterior.problem, posterior.best()
    charts = {}
    if kind != "heatmap":
        charts["Best partition"] = data_chart(problem, best, posterior.clusters(SWEEPS))
    if kind in (None, "panels"):
        charts["Number of clusters"] = replace(counts.charts[0], gists=())
    if kind != "overlay":
        charts["Sharing a cluster"] = matrix_chart(problem, best, posterior)
    titled = [replace(chart, title=title * (len(charts) > 1)) for title, chart in charts.items()]
    return with_summary(Sheet(titled, adjustable=1), posterior)
