"""`viz`, and the `Picture` that it returns."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pplkit.errors import PPLTypeError, PPLValueError
from pplkit.frontend import current_shell
from pplkit.pictures.chart import Sheet
from pplkit.pictures.kinds import check_kind
from pplkit.pictures.output import Bundle, html_bundle, image_bundle, pixels_of
from pplkit.pictures.scales import Scale, Span

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STILL_DPI = 192  # twice the screen's, so that a picture stays sharp on a slide

_holding: ContextVar[bool] = ContextVar("holding", default=False)


class Picture:
    """What `viz` returns. `figure` is its matplotlib figure, which is made on first use; `str` gives its numbers."""

    def __init__(self, sheet: Sheet, figure: Figure | None = None) -> None:
        self.sheet = sheet
        self.drawn_figure = figure
        self._shown_in_cell: int | None = None

    @property
    def figure(self) -> Figure:
        if self.drawn_figure is None:
            from pplkit.pictures.page import Page

            page = Page(self.sheet, STILL_DPI)
            page.fill(self.sheet)
            self.drawn_figure = page.figure
        return self.drawn_figure

    def bundle(self) -> Bundle:
        if self.sheet.html:
            return html_bundle(self.sheet)
        return image_bundle(pixels_of(self.figure), self.figure.dpi, self.sheet.text(), self.sheet.alt())

    def _ipython_display_(self) -> None:
        from IPython.display import display

        # `viz` has shown the picture already, so it must not show again just for being on the cell's last line.
        cell = _current_cell()
        if cell is None or cell != self._shown_in_cell:
            data, metadata = self.bundle()
            display(data, metadata=metadata, raw=True)
        self._shown_in_cell = cell

    def __str__(self) -> str:
        return self.sheet.text()

    def __repr__(self) -> str:
        return f"<Picture: {', '.join(chart.kind.lower() for chart in self.sheet.charts)}>"


def viz(
    x: Any,
    *,
    kind: str | None = None,
    points: Any = None,
    ax: Any = None,
    title: str | None = None,
    xlabel: str | None = None,
    ylabel: str | None = None,
    xlim: tuple[float, float] | None = None,
    ylim: tuple[float, float] | None = None,
) -> Picture:
    """Draw a distribution, a list of samples, or a dict of those or of numbers. The picture suits the shape of `x`.

        viz(posterior)
        viz({"prior": prior, "posterior": posterior})               # overlaid
        viz({side: learner(side) for side in sides})                # a table of P(output | input)
        viz({n: belief(n) for n in range(20)}, xlabel="tosses")     # a learning curve
        viz({x: fitted(x) for x in levels}, points=zip(xs, ys))     # data over a fitted curve

    `kind` asks for another view: "table", "trace", "autocorrelation", "panels", "overlay", "heatmap", "curve",
    "bars" or "image". `ax` is matplotlib axes to draw into, one for each panel. The result's `.figure` is the
    matplotlib figure.

    >>> print(viz(Bernoulli(0.25)))
    value
    False: 0.75, True: 0.25
    Bernoulli(p=0.25)
    """
    from pplkit.pictures.choosing import sheet_of

    check_kind(kind)
    xlim, ylim = _checked_limits("xlim", xlim), _checked_limits("ylim", ylim)
    if isinstance(x, Picture):
        sheet = x.sheet
    else:
        sheet = sheet_of(x, kind)
        sheet = sheet.adjusted(lambda chart: chart.limited(xlim))
    if points is not None:
        from pplkit.pictures.points import with_points

        sheet = with_points(sheet, points)
    sheet = sheet.adjusted(lambda c: replace(c, x=_adjusted(c.x, xlabel, xlim), y=_adjusted(c.y, ylabel, ylim)))
    sheet = replace(sheet, title=sheet.title if title is None else str(title))
    if ax is not None:
        from pplkit.pictures.axes import draw_into

        picture = Picture(sheet, draw_into(ax, sheet))
        picture._shown_in_cell = _current_cell()  # the figure is the user's to show
        return picture
    picture = Picture(sheet)
    if not _holding.get() and _current_cell() is not None:
        picture._ipython_display_()
    return picture


def bundle(x: Any) -> Bundle:
    """The MIME data and metadata that show `x` in a notebook."""
    return as_picture(x).bundle()


def as_picture(x: Any) -> Picture:
    with held():
        return x if isinstance(x, Picture) else viz(x)


@contextmanager
def held() -> Iterator[None]:
    """Inside this, `viz` neither draws nor shows its picture, so that a `Canvas` can."""
    token = _holding.set(True)
    try:
        yield
    finally:
        _holding.reset(token)


def _current_cell() -> int | None:
    shell = current_shell()
    return None if shell is None else shell.execution_count


def _checked_limits(option: str, limits: Any) -> tuple[float, float] | None:
    if limits is None:
        return None
    try:
        low, high = map(float, limits)
    except (TypeError, ValueError):
        raise PPLTypeError(f"viz: {option} must be two numbers, such as (0, 1), not {limits!r}.") from None
    if not -np.inf < low < high < np.inf:
        raise PPLValueError(f"viz: {option} must be two finite numbers with the lower first, not {limits!r}.")
    return low, high


def _adjusted(scale: Scale, label: str | None, limits: tuple[float, float] | None) -> Scale:
    if label is not None:
        scale = replace(scale, label=str(label))
    if limits is None or not isinstance(scale, Span):
        return scale
    low, high = limits
    return replace(scale, low=low, high=high, floor=low, ceiling=high)
