"""The pictures of chapters 8 and 9 that `viz` has no name for. There is no inference here."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Circle, FancyArrowPatch

from pplkit.pictures import Picture
from pplkit.pictures.chart import Chart, Mark, Sheet
from pplkit.pictures.diagrams import Dots, Texts
from pplkit.pictures.images import image_chart
from pplkit.pictures.marks import Line
from pplkit.pictures.scales import Blank, Scale, Span
from pplkit.pictures.style import INK, PALETTE, PAPER, PRIOR_GREY

BLUE, ORANGE, VERMILION = PALETTE[0], PALETTE[1], PALETTE[4]
IMAGE_INCHES = 2.1
MOST_SCENES = 40

Scene = Sequence[Sequence[float]]  # each disc's x, y and radius
Joints = Mapping[str, Sequence[float]]


@dataclass(frozen=True)
class Rings:
    circles: Scene
    colour: str
    width: float = 2.0
    alpha: float = 1.0
    filled: bool = False

    def artists(self, ax: Axes, x: Scale, y: Scale) -> Iterator[Artist]:
        for across, down, radius in self.circles:
            yield Circle((across, down), radius, color=self.colour, fill=self.filled, lw=self.width, alpha=self.alpha)


@dataclass(frozen=True)
class Arrow:
    start: Any
    end: Any
    width: float
    colour: str

    def artists(self, ax: Axes, x: Scale, y: Scale) -> Iterator[Artist]:
        style = f"simple,tail_width={self.width},head_width={self.width + 7},head_length=9"
        yield FancyArrowPatch(self.start, self.end, arrowstyle=style, color=self.colour, linewidth=0)


def chain_diagram(target: Any, transition: Callable[[Any, Any], float]) -> Picture:
    """A chain over three states: its chances of moving, and beside them the flows when it is at its target."""
    corners = np.array([[1.7, 0.48], [0.45, 2.55], [2.95, 2.55]])
    places = dict(zip(target.support(), corners, strict=True))
    moves = {pair: transition(*pair) for pair in permutations(places, 2)}
    flows = {(a, b): target.prob(a) * chance for (a, b), chance in moves.items()}
    charts = []
    for title, numbers, colour in (
        ("chance of moving, T(a → b)", moves, PRIOR_GREY),
        ("flow, π(a) T(a → b)", flows, ORANGE),
    ):
        marks: list[Mark] = [Rings([(*place, 0.4) for place in places.values()], BLUE, 0, filled=True)]
        names = [(f"π = {target.prob(state):.2g}", x, y + 0.1) for state, (x, y) in places.items()]
        names += [(str(state), x, y - 0.12) for state, (x, y) in places.items()]
        labels = []
        for (a, b), number in numbers.items():
            along = (places[b] - places[a]) / np.linalg.norm(places[b] - places[a])
            aside = np.array([-along[1], along[0]])
            ends = places[a] + 0.43 * along + 0.1 * aside, places[b] - 0.43 * along + 0.1 * aside
            marks.append(Arrow(*ends, 6 * number / max(numbers.values()), colour))
            x, y = (places[a] + places[b]) / 2 + (0.26 + 0.12 * abs(aside[0])) * aside
            labels.append((f"{number:.2f}", x, y))
        marks += [Texts(names, colour=PAPER), Texts(labels)]
        facts = [", ".join(f"{a} to {b}: {number:.2f}" for (a, b), number in numbers.items())]
        charts.append(Chart(Blank(3.4), Blank(3.05), marks, "State diagram", facts, title))
    return Picture(Sheet(charts))


def paths_on_ridge(paths: Mapping[str, Sequence[Any]], correlation: float) -> Picture:
    """Each path over the contours of two standard normals with this correlation."""
    turn = np.linspace(0, 2 * np.pi, 120)
    long, short = np.sqrt((1 + correlation) / 2) * np.cos(turn), np.sqrt((1 - correlation) / 2) * np.sin(turn)
    charts = []
    for (title, path), colour in zip(paths.items(), (ORANGE, BLUE), strict=True):
        xs, ys = np.transpose(path)
        marks: list[Mark] = [Line(size * (long + short), size * (long - short), PRIOR_GREY, 1.0) for size in (1, 2, 3)]
        marks += [Line(xs, ys, colour, 1.6), Dots([(xs[-1], ys[-1])], colour, 6), Dots([(xs[0], ys[0])], INK, 5)]
        facts = [f"from ({xs[0]:.1f}, {ys[0]:.1f}) to ({xs[-1]:.1f}, {ys[-1]:.1f})"]
        charts.append(Chart(Span("x", -3.2, 3.2), Span("y", -3.2, 3.2), marks, "Path", facts, title))
    return Picture(Sheet(charts, notes=["Each path starts at the black dot. Grey curves are contours of the density."]))


def outlines(panels: Mapping[str, tuple[np.ndarray, Sequence[Scene]]]) -> Picture:
    """For each title, an image and some scenes, whose discs are outlined over it. Of many, an even selection is."""
    charts = []
    for title, (image, scenes) in panels.items():
        chart, pixel = image_chart(image, -0.3, 0.95, IMAGE_INCHES, title), IMAGE_INCHES / len(image)
        shown = scenes[:: -(-len(scenes) // MOST_SCENES) or 1]
        circles = [((x + 0.5) * pixel, (y + 0.5) * pixel, radius * pixel) for scene in shown for x, y, radius in scene]
        rings = Rings(circles, VERMILION) if len(shown) == 1 else Rings(circles, VERMILION, 1.0, 0.7)
        facts = [f"disc at ({x:.1f}, {y:.1f}), radius {radius:.1f}" for scene in shown[:1] for x, y, radius in scene]
        charts.append(replace(chart, marks=[*chart.marks, rings], facts=[*chart.facts, *facts]))
    return Picture(Sheet(charts))


def stick_figures(panels: Mapping[str, tuple[float, Sequence[Joints]]], bones: Mapping[str, Any]) -> Picture:
    """For each title, an angle in degrees and some poses, seen by a camera that has walked so far around them."""
    fixed = {"neck": (0, 1.45, 0), "shoulder": (0, 1.4, 0), "hip": (0, 0.85, 0), "hand": (-0.3, 0.92, 0)}
    fixed |= {"foot": (-0.14, 0.02, 0)}
    body = ("neck", "hip"), ("shoulder", "hand"), ("hip", "foot")
    charts = []
    for title, (degrees, poses) in panels.items():
        camera = 1.35 * np.array([[np.cos(np.radians(degrees)), 0], [0, -1], [np.sin(np.radians(degrees)), 0]])
        origin = np.array([1.2, 2.55])
        shown = poses[:: -(-len(poses) // MOST_SCENES)]
        width, alpha = (4.0, 1.0) if len(shown) == 1 else (2.0, 0.4)
        marks: list[Mark] = []
        for a, b in body:
            xs, ys = (np.array([fixed[a], fixed[b]]) @ camera + origin).T
            marks.append(Line(xs, ys, PRIOR_GREY, 4.0))
        marks.append(Rings([(*(np.array([0, 1.57, 0]) @ camera + origin), 0.16)], PRIOR_GREY, 0, filled=True))
        for pose in shown:
            for index, (joint, (parent, _)) in enumerate(bones.items()):
                xs, ys = (np.array([pose[parent], pose[joint]]) @ camera + origin).T
                marks.append(Line(xs, ys, BLUE if index < len(bones) / 2 else ORANGE, width, alpha=alpha))
        spreads = {joint: np.std([np.dot(pose[joint], camera[:, 0]) / 1.35 for pose in poses]) for joint in bones}
        facts = ["sideways spread: " + ", ".join(f"{joint} {spread:.2f}" for joint, spread in spreads.items())]
        charts.append(Chart(Blank(2.4), Blank(2.6), marks, "Stick figure", facts, title))
    return Picture(Sheet(charts))
