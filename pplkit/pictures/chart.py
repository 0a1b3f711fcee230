"""A picture as plain data: a `Sheet` of `Chart`s, each of which is two axes and some marks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Protocol

from pplkit.pictures.scales import Scale

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

MOST_GISTS = 3


class Mark(Protocol):
    def artists(self, ax: Axes, x: Scale, y: Scale) -> Iterable[Artist]:
        """New artists that show this mark. They are not yet added to `ax`, which must be left as it is."""


@dataclass(frozen=True)
class Chart:
    x: Scale
    y: Scale
    marks: Sequence[Mark]
    kind: str  # for the alt text, such as "Bar chart"
    facts: Sequence[str]  # the rounded numbers, a line each, for those who cannot see the picture
    title: str = ""
    legend: dict[str, str] = field(default_factory=dict)  # name -> colour
    notes: Sequence[str] = ()  # for the caption
    gists: Sequence[str] = ()  # facts that also go in the caption, if they are few
    range_notes: Sequence[str] = ()  # notes that depend on the ends of the x axis
    between: Callable[[tuple[float, float]], Chart] | None = None  # makes the chart again for other ends

    def limited(self, limits: tuple[float, float] | None) -> Chart:
        """The chart with the marks and notes that belong between the user's limits on the x axis."""
        if limits is None or self.between is None:
            return self
        anew = self.between(limits)
        return replace(self, y=anew.y, marks=anew.marks, facts=anew.facts, range_notes=anew.range_notes)

    def frame(self) -> tuple[object, ...]:
        """Everything that is drawn behind the marks: while it stays equal, only they need redrawing."""
        return self.x, self.y, tuple(self.legend.items()), bool(self.title)

    def steady(self, previous: Chart) -> Chart:
        return replace(self, x=self.x.steady(previous.x), y=self.y.steady(previous.y))


@dataclass(frozen=True)
class Sheet:
    charts: Sequence[Chart]
    title: str = ""
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()  # notes that must catch the eye
    html: str = ""  # shown in a notebook in place of the image
    adjustable: int | None = None  # how many of the charts take the user's axis labels and limits, if not all

    def adjusted(self, change: Callable[[Chart], Chart]) -> Sheet:
        changed = [change(chart) for chart in self.charts[: self.adjustable]]
        return replace(self, charts=[*changed, *self.charts[len(changed) :]])

    def caption(self) -> list[str]:
        gists = [gist for chart in self.charts for gist in chart.gists]
        return (gists if len(gists) <= MOST_GISTS else []) + self._all_notes()

    def text(self) -> str:
        lines = [self.title, *(line for chart in self.charts for line in (chart.title, *chart.gists, *chart.facts))]
        return "\n".join(line for line in [*lines, *self._all_notes()] if line)

    def alt(self) -> str:
        kinds = ", ".join(dict.fromkeys(chart.kind for chart in self.charts))
        return f"{kinds}. " + self.text().replace("\n", "; ")[:500]

    def _all_notes(self) -> list[str]:
        notes = [note for chart in self.charts for note in (*chart.notes, *chart.range_notes)]
        return [note for note in dict.fromkeys([*notes, *self.notes, *self.warnings]) if note]
