"""What a panel looks like: its widgets in one output, and its picture in another.

They are separate because a notebook opened without its kernel shows no widget, nor anything in the same output.
"""

from __future__ import annotations

import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import ipywidgets
from IPython.display import DisplayHandle, display

from pplkit import progress
from pplkit.frontend import WIDGET_VIEW, close_widget
from pplkit.notebook.controls import Control
from pplkit.notebook.messages import AMBER, box, error_message
from pplkit.pictures import Canvas
from pplkit.pictures.output import as_typed

SLOW = 0.25  # seconds; past this a slider waits for its release


class Screen:
    """Calls `on_drag(name, value)` when the reader changes a control."""

    def __init__(self, controls: dict[str, Control], on_drag: Callable[[str, Any], None]) -> None:
        self._controls = controls
        self._on_drag = on_drag
        self._canvas = Canvas()
        self._picture: DisplayHandle | None = None
        self._slow = False
        self._moving = False
        self._widgets: dict[str, Any] = {}
        self._box: Any = None
        if controls:
            self._status = ipywidgets.HTML()
            self._side = ipywidgets.VBox([self._status], layout={"margin": "0 0 0 12px", "flex": "1 1 120px"})
            self._box = ipywidgets.HBox([ipywidgets.VBox(self._rows()), self._side], layout={"flex_flow": "row wrap"})

    def show(self, result: Any) -> None:
        self._publish(*self._canvas.render(result))
        if (pyplot := sys.modules.get("matplotlib.pyplot")) and isinstance(result, pyplot.Figure):
            pyplot.close(result)  # or pyplot would show it a second time

    def explain(self, error: BaseException) -> None:
        """Show why there is no picture, in its place."""
        text = error_message(error)
        self._publish({"text/plain": text, "text/html": _alert(text)}, {})

    def move(self, values: dict[str, Any]) -> None:
        """Put the widgets at `values`, without calling back."""
        self._moving = True
        try:
            for name, value in values.items():
                self._widgets[name].value = self._controls[name].to_widget(value)
        finally:
            self._moving = False

    def pace(self, seconds: float) -> None:
        """Follow a drag if the model keeps up with it, and otherwise wait for the release."""
        self._slow = seconds > SLOW
        for widget in self._widgets.values():
            if hasattr(widget, "readout"):
                widget.continuous_update = not self._slow

    @contextmanager
    def working(self) -> Iterator[None]:
        """Show progress and warnings beside the controls, since a callback has no output of its own."""
        if not self._box:
            yield
            return
        if self._slow:
            self._status.value = "<i>Working…</i>"
        with warnings.catch_warnings(record=True) as caught, progress.shown_by(self._show_bar):
            try:
                yield
            finally:
                self._side.children = [self._status]
                texts = dict.fromkeys(str(warning.message) for warning in caught)
                self._status.value = "".join(_alert(text) for text in texts)

    def close(self) -> None:
        self._canvas.close()
        if self._box:
            close_widget(self._box)

    def _rows(self) -> list[Any]:
        labels = {name: name if c.label is None else str(c.label) for name, c in self._controls.items()}
        width = f"{max(map(len, labels.values())) + 1}ch"
        rows = []
        for name, label in labels.items():
            # A widget's own label is read as LaTeX, and by ipywidgets 7 as HTML too.
            plain = not re.search(r"[<&$\\]", label)
            layout = {"width": f"calc({width} + 348px)" if plain else "340px"}
            widget = self._controls[name].widget(
                description=label if plain else "", style={"description_width": width}, layout=layout
            )
            widget.observe(partial(self._changed, name), "value")
            self._widgets[name] = widget
            if not plain:
                text = f'<div style="text-align: right">{as_typed(label)}</div>'
                widget = ipywidgets.HBox(
                    [ipywidgets.HTML(text, layout={"width": width, "margin": "2px 6px 2px 2px"}), widget]
                )
            rows.append(widget)
        return rows

    def _changed(self, name: str, change: Any) -> None:
        if not self._moving:
            self._on_drag(name, self._controls[name].from_widget(change.new))

    def _show_bar(self, bar: Any) -> None:
        self._side.children = [bar]

    def _publish(self, data: dict[str, Any], metadata: dict[str, Any]) -> None:
        if self._picture:
            self._picture.update(data, metadata=metadata, raw=True)
            return
        if self._box:
            # The widget's own text would carry its pace, which differs from one machine to the next.
            starts = (f"{name} = {c.to_widget(c.value)!r}" for name, c in self._controls.items())
            view = {"version_major": 2, "version_minor": 0, "model_id": self._box.model_id}
            display(
                {"text/plain": f"Controls (run the cell to use them): {', '.join(starts)}", WIDGET_VIEW: view},
                raw=True,
            )
        self._picture = display(data, metadata=metadata, raw=True, display_id=True)


def _alert(text: str) -> str:
    return box(as_typed(text), AMBER, "alert")
