"""Marks for free-form diagrams, which are laid out in inches."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D

from pplkit.pictures import lettering
from pplkit.pictures.marks import ink
from pplkit.pictures.scales import Scale
from pplkit.pictures.style import PAPER, TICK_POINTS


@dataclass(frozen=True)
class Texts:
    entries: Sequence[tuple[str, float, float]]  # each text, and where it goes
    points: float = TICK_POINTS
    colour: Any = None  # one, or one for each; the axes' own ink if None
    anchor: tuple[float, float] = lettering.CENTRED

    def artists(self, ax: Axes, x: Scale, y: Scale) -> Iterator[Artist]:
        if self.entries:
            texts, places = [entry[0] for entry in self.entries], [entry[1:] for entry in self.entries]
            yield lettering.Lettering(texts, places, ax.transData, self.points, self.colour or ink(ax), self.anchor)


@dataclass(frozen=True)
class Strokes:
    ends: Sequence[tuple[float, float, float, float]]  # from (x, y) to (x, y)
    colour: Any
    width: float = 1.3

    def artists(self, ax: Axes, x: Scale, y: Scale) -> Iterator[Artist]:
        segments = list(np.reshape(self.ends, (-1, 2, 2)))
        yield LineCollection(segments, colors=self.colour, linewidths=self.width, capstyle="round", clip_on=False)


@dataclass(frozen=True)
class Boxes:
    boxes: Sequence[tuple[float, ...]]  # left, top, width, height
    colour: Any

    def artists(self, ax: Axes, x: Scale, y: Scale) -> Iterator[Artist]:
        boxes = np.reshape(self.boxes, (-1, 1, 4))
        corners = boxes[..., :2] + boxes[..., 2:] * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
        yield PolyCollection(list(corners), facecolors=self.colour, edgecolors="none", zorder=1.5)


@dataclass(frozen=True)
class Dots:
    places: Sequence[tuple[float, float]]
    colour: str
    size: float = 7.5
    alpha: float = 1.0

    def artists(self, ax: Axes, x: Scale, y: Scale) -> Iterator[Artist]:
        xs, ys = np.reshape(self.places, (-1, 2)).T
        style: dict[str, Any] = {"marker": "o", "linestyle": "", "markeredgecolor": PAPER, "markeredgewidth": 0.6}
        yield Line2D(xs, ys, color=self.colour, markersize=self.size, alpha=self.alpha, zorder=3, **style)
