"""Puts one chart into matplotlib axes: first its frame, then its marks."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from pplkit.errors import PPLTypeError, PPLValueError
from pplkit.pictures.chart import Chart, Sheet
from pplkit.pictures.lettering import inches
from pplkit.pictures.scales import Blank, Names, Scale, Span
from pplkit.pictures.style import INK, LABEL_POINTS, PAPER, RULE, TICK_POINTS, shorten
from pplkit.values import show

AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
LONGEST_NAME = 44
SLANT = 35  # degrees, for names too wide for their slots


def apply_style(ax: Axes) -> None:
    """Give our own axes the kit's look, whatever the user's rcParams say."""
    ax.set_facecolor(PAPER)
    ax.grid(False)
    for side, spine in ax.spines.items():
        spine.set(visible=side in ("left", "bottom"), color=RULE, linewidth=1)
    ax.tick_params(color=RULE, labelcolor=INK, labelsize=TICK_POINTS, direction="out", top=False, right=False)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set(color=INK, size=LABEL_POINTS)
        axis.offsetText.set(color=INK, size=TICK_POINTS)
    ax.title.set(color=INK, size=LABEL_POINTS)


def tick_names(scale: Names) -> list[str]:
    return [shorten(name, LONGEST_NAME) for name in scale.names]


def widest(names: list[str]) -> float:
    return 1.05 * max(inches(name, TICK_POINTS) for name in names)  # hinting widens text a little


def fit_across(scale: Names, length: float) -> tuple[int, bool]:
    """How a horizontal axis fits its names: the step between those written, and whether they slant."""
    slot, needed = length / len(scale.names), widest(tick_names(scale)) + 0.08
    if needed <= slot:
        return 1, False
    if needed < 0.5 and slot < 0.25:
        return math.ceil(needed / slot), False
    return math.ceil(0.28 / slot), True


def fits_each(scale: Span, length: float) -> bool:
    """Whether a horizontal axis has room to write every whole number. The widest neighbours are at one end."""
    ends = math.ceil(scale.low), math.floor(scale.high) - 1
    needed = max(widest([str(n)]) + widest([str(n + 1)]) for n in ends) / 2 + 0.07
    return needed * (scale.high - scale.low) <= length


def draw_axis(axis: Axis, scale: Scale, length: float) -> tuple[float, float]:
    """Label and tick an axis that is `length` inches long, and return its limits."""
    across = axis.axis_name == "x"  # type: ignore[attr-defined]
    axis.set_label_text(shorten(scale.label, int(length * 11) + 8), **AS_TYPED)
    if isinstance(scale, Span):
        digits = len(f"{max(-scale.low, scale.high):.0f}") if scale.whole else 5
        count = length / (0.1 * digits + 0.12 if across else 0.38)
        if scale.whole and count < scale.high - scale.low:
            count = scale.high - scale.low + 1 if across and fits_each(scale, length) else min(count, length * 1.8)
        axis.set_major_locator(MaxNLocator(max(3, int(count)), steps=[1, 2, 5, 10], integer=scale.whole, min_n_ticks=1))
        return scale.low, scale.high
    if isinstance(scale, Blank):
        return (0, scale.inches) if across else (scale.inches, 0)
    count = len(scale.names)
    step, slanted = fit_across(scale, length) if across else (math.ceil(0.19 * count / length), False)
    slant: dict[str, Any] = {"rotation": SLANT, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axis.set_ticks(range(0, count, step), tick_names(scale)[::step], **slant, **AS_TYPED)
    axis.set_tick_params(length=0, pad=6)
    return (-0.5, count - 0.5) if across else (count - 0.5, -0.5)


def draw_frame(ax: Axes, chart: Chart, **legend_options: Any) -> None:
    width, height = np.divide(ax.bbox.size, ax.figure.dpi)
    ax.set_xlim(draw_axis(ax.xaxis, chart.x, width))
    ax.set_ylim(draw_axis(ax.yaxis, chart.y, height))
    if isinstance(chart.x, Blank):
        ax.set_axis_off()
    if isinstance(chart.x, Names) and isinstance(chart.y, Names):
        ax.spines[:].set_visible(False)
    if chart.legend:
        # The names go in afterwards, because matplotlib drops those that start with an underscore.
        swatches = [Patch(color=colour) for colour in chart.legend.values()]
        legend = ax.legend(swatches, ["name"] * len(swatches), frameon=False, handlelength=0.9, **legend_options)
        for text, name in zip(legend.get_texts(), chart.legend, strict=True):
            text.set(text=shorten(name, LONGEST_NAME), color=ax.xaxis.label.get_color(), **AS_TYPED)


def draw_marks(ax: Axes, chart: Chart) -> list[Artist]:
    return [ax.add_artist(artist) for mark in chart.marks for artist in mark.artists(ax, chart.x, chart.y)]


def draw_into(given: Any, sheet: Sheet) -> Figure:
    """Draw into the user's own axes, in the user's own style, and return their figure."""
    all_axes = list(np.ravel(given))
    if not all(isinstance(ax, Axes) for ax in all_axes):
        raise PPLTypeError(f"viz: ax must be matplotlib axes, as in `figure, ax = plt.subplots()`, not {show(given)}.")
    count = len(sheet.charts)
    if len(all_axes) < count:
        raise PPLValueError(
            f"viz: this picture has {count} panels, but ax holds {len(all_axes)}. Give it the axes from "
            f"plt.subplots(1, {count}), or draw one part, such as posterior.marginal(key)."
        )
    for ax, chart in zip(all_axes, sheet.charts, strict=False):
        draw_frame(ax, chart)
        draw_marks(ax, chart)
        if title := ": ".join(filter(None, [sheet.title, chart.title])):
            ax.set_title(title, **AS_TYPED)
    return all_axes[0].figure.figure  # the whole figure, if the axes are in a subfigure
