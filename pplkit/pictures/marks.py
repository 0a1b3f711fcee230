"""The things drawn inside axes. Each is written once, and serves `viz`, `ax=` and `Canvas` alike."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection, QuadMesh
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D

from pplkit.pictures import lettering
from pplkit.pictures.lettering import Lettering
from pplkit.pictures.scales import Names, Scale
from pplkit.pictures.style import INK, PALETTE, PAPER, SMALL_POINTS, TICK_POINTS, chance, number

SHADES = LinearSegmentedColormap.from_list("pplkit", ["#F3F7FB", "#8FC1E3", PALETTE[0], "#08306B"])


def ink(ax: Axes) -> Any:
    """The colour for text, which in the user's own axes follows their style."""
    return ax.xaxis.label.get_color()


def inches_per_unit(ax: Axes) -> np.ndarray:
    return np.abs(np.divide(ax.bbox.size, ax.viewLim.size)) / ax.figure.dpi


def polygons(corners: Any, colour: str, alpha: float = 1.0) -> PolyCollection:
    return PolyCollection(corners, facecolors=colour, edgecolors="none", alpha=alpha, zorder=2)


@dataclass(frozen=True)
class Bars:
    """Bars from zero, each labelled with its length if there is room."""

    places: Any
    lengths: np.ndarray
    colour: str
    width: float = 0.8
    shift: float = 0.0
    write: Callable[[float], str] | None = chance
    sideways: bool = False

    def artists(self, ax: Axes, x: Scale, y: Scale) -> Iterator[Artist]:
        centres = (y if self.sideways else x).place(self.places) + self.shift
        lengths = np.nan_to_num(self.lengths, posinf=0, neginf=0)
        across = centres[:, None] + np.array([-0.5, -0.5, 0.5, 0.5]) * self.width
        along = lengths[:, None] * np.array([0, 1, 1, 0])
        yield polygons(np.dstack([along, across] if self.sideways else [across, along]), self.colour)
        if self.write is None:
            return
        if self.sideways:
            if self.width * inches_per_unit(ax)[1] * 72 >= SMALL_POINTS:
                texts = [f" {self.write(length)}" for length in self.lengths]
                ends = np.column_stack([np.maximum(lengths, 0), centres])
                yield Lettering(texts, ends, ax.transData, SMALL_POINTS, ink(ax), lettering.STARTING)
            return
        room = 1.2 * self.width * inches_per_unit(ax)[0]
        if room < lettering.inches("0.00", SMALL_POINTS):
            return
        texts = [self.write(length) for length in self.lengths]
        points = TICK_POINTS if room > 0.6 else SMALL_POINTS
        tops = np.column_stack([centres, np.maximum(lengths, 0)])
        fitting = (i for i, text in enumerate(texts) if lettering.inches(text, points) <= room)
        shown = [i for i in fitting if ax.viewLim.contains(*tops[i])]
        cramped = (ax.viewLim.y1 - tops[:, 1]) * inches_per_unit(ax)[1] * 72 < points  # so the number goes inside
        for inside, colour, anchor in ((False, ink(ax), lettering.ABOVE), (True, PAPER, lettering.BELOW)):
            if rows := [i for i in shown if cramped[i] == inside]:
                yield Lettering([texts[i] for i in rows], tops[rows], ax.transData, points, colour, anchor)


@dataclass(frozen=True)
class Line:
    xs: Any
    ys: Any
    colour: str
    width: float = 2.2
    dots: bool = False
    alpha: float = 1.0

    def artists(self, ax: Axes, x: Scale, y: Scale) -> Iterator[Artist]:
        yield Line2D(
            x.place(self.xs),
            y.place(self.ys),
            color=self.colour,
            linewidth=self.width,
            linestyle="-",
            marker="o" if self.dots else "",
            markersize=5.5,
            alpha=self.alpha,
        )


@dataclass(frozen=True)
class Band:
    """The area between two curves."""

    xs: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    colour: str

    def artists(self, ax: Axes, x: Scale, y: Scale) -> Iterator[Artist]:
        there, back = np.column_stack([self.xs, self.lows]), np.column_stack([self.xs, self.highs])[::-1]
        yield polygons([np.vstack([there, back])], self.colour, alpha=0.22)


@dataclass(frozen=True)
class Spike:
    """A point mass among densities. It has no height on their scale, so the full height stands for probability 1."""

    place: float
    probability: float
    colour: str

    def artists(self, ax: Axes, x: Scale, y: Scale) -> Iterator[Artist]:
        top, transform = 0.88 * self.probability, ax.get_xaxis_transform()
        yield Line2D(
            [self.place] * 2, [0, top], color=self.colour, linewidth=2.5, marker="o", markevery=[1], transform=transform
        )
        low, high = ax.get_xlim()
        if low <= self.place <= high:
            on_left = self.place > low + 0.8 * (high - low)
            text, anchor = f"  P = {chance(self.probability, 3)}  ", lettering.ENDING if on_left else lettering.STARTING
            yield Lettering([text], [self.place, max(top, 0.04)], transform, SMALL_POINTS, ink(ax), anchor)


@dataclass(frozen=True)
class Cells:
    """A heat map between two `Names` axes, with each cell's number if there is room."""

    columns: Sequence[str]
    rows: Sequence[str]
    numbers: np.ndarray
    shades: np.ndarray  # from 0 (palest) to 1
    probabilities: bool = True

    def artists(self, ax: Axes, x: Scale, y: Scale) -> Iterator[Artist]:
        assert isinstance(x, Names) and isinstance(y, Names)
        columns, rows = np.meshgrid(x.place(self.columns), y.place(self.rows))
        shades = np.zeros((len(y.names), len(x.names)))
        shades[rows, columns] = self.shades
        corners = np.dstack(np.meshgrid(np.arange(len(x.names) + 1), np.arange(len(y.names) + 1))) - 0.5
        width, height = inches_per_unit(ax)
        roomy = width > 0.36 and height > 0.2
        yield QuadMesh(
            corners,
            facecolors=SHADES(shades.ravel()),
            edgecolors=PAPER if roomy else "none",
            linewidths=1.5,
            antialiased=False,
        )
        if roomy:
            decimals = 3 if width > 0.6 else 2
            texts = [chance(n, decimals) if self.probabilities else number(n) for n in self.numbers.ravel()]
            places = np.column_stack([columns.ravel(), rows.ravel()])
            inks = [PAPER if shade > 0.55 else INK for shade in self.shades.ravel()]
            points = TICK_POINTS if width > 0.55 else SMALL_POINTS - 1
            yield Lettering(texts, places, ax.transData, points, inks, lettering.CENTRED)


@dataclass(frozen=True)
class Tiles:
    """A heat map between two numeric axes: a tile of one size, centred on each place."""

    places: np.ndarray
    size: tuple[float, float]
    shades: np.ndarray  # from 0 (palest) to 1

    def artists(self, ax: Axes, x: Scale, y: Scale) -> Iterator[Artist]:
        corners = self.places[:, None] + np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]]) * self.size / 2
        colours = SHADES(0.05 + 0.95 * self.shades)  # even the palest differs from an impossible pair
        yield PolyCollection(corners, facecolors=colours, edgecolors="none", antialiased=False)


@dataclass(frozen=True)
class Contours:
    """The densest regions of a grid of heights, one holding each share in `masses`. The smaller ones are darker."""

    xs: np.ndarray
    ys: np.ndarray
    heights: np.ndarray
    masses: Sequence[float]
    colours: Sequence[str] = ()  # the kit's blues, if none are given

    def artists(self, ax: Axes, x: Scale, y: Scale) -> Iterator[Artist]:
        falling = np.sort(self.heights, axis=None)[::-1]
        levels = np.unique(falling[np.searchsorted(np.cumsum(falling), np.multiply(self.masses, falling.sum()))])
        colours = self.colours or SHADES(np.linspace(0.15, 0.8, len(levels)))
        regions = ax.contourf(self.xs, self.ys, self.heights, [*levels, np.inf], colors=colours, antialiased=True)
        regions.remove()  # contours cannot be made without being added
        yield regions
