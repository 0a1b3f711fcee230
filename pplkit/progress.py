"""A progress bar that appears only once work has lasted a second."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from .frontend import WIDGET_VIEW, close_widget, current_shell

DELAY = 1.0  # seconds
_REFRESH = 0.1
_FORMAT = "{desc} {bar} {percentage:3.0f}%"

_destination: ContextVar[Callable[[Any], None] | None] = ContextVar("pplkit_progress", default=None)


@contextmanager
def shown_by(callback: Callable[[Any], None]) -> Iterator[None]:
    """Hand a notebook's bar widget to `callback` instead of displaying it."""
    token = _destination.set(callback)
    try:
        yield
    finally:
        _destination.reset(token)


class Progress:
    """Call `update` as often as you like, and `close` at the end, or use it in a `with` block."""

    def __init__(self, delay: float | None = None) -> None:
        self._due = time.monotonic() + (DELAY if delay is None else delay)
        self._bar: Any = None

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def update(self, label: str, fraction: float) -> None:
        if self.is_due():
            self._due = time.monotonic() + _REFRESH
            if self._bar is None:
                self._bar = _new_bar()
            self._bar.desc, self._bar.n = label, min(fraction, 1.0)
            self._bar.refresh()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.n = self._bar.total  # tqdm leaves an unfinished notebook bar on show, in red
            self._bar.close()
            if hasattr(self._bar, "container"):
                close_widget(self._bar.container)

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _new_bar() -> Any:
    if not hasattr(current_shell(), "kernel"):
        from tqdm import tqdm

        return tqdm(total=1.0, leave=False, bar_format=_FORMAT, disable=None)  # None: only on a terminal

    from tqdm.notebook import tqdm as notebook_tqdm

    bar = notebook_tqdm(total=1.0, leave=False, bar_format=_FORMAT.replace("{bar}", "<bar/>"), display=False)
    bar.displayed = True
    (_destination.get() or _display_without_text)(bar.container)
    return bar


def _display_without_text(widget: Any) -> None:
    """With no text/plain, nbval passes whether or not the machine was slow enough to show the bar."""
    from IPython.display import display

    view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
    display({WIDGET_VIEW: view}, raw=True)
