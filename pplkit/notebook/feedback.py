"""What a student is told about an answer, and how it looks in a notebook."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from pplkit.errors import PPLError
from pplkit.frontend import current_shell
from pplkit.notebook.messages import AMBER, FAINT, GREEN, box
from pplkit.pictures import Picture, held, viz
from pplkit.pictures.output import as_typed

Status = Literal["right", "wrong", "unattempted"]

_LOOKS = {"right": ("✓ Right.", GREEN), "wrong": ("✗ Not yet.", AMBER), "unattempted": ("", FAINT)}


@dataclass(repr=False)
class Feedback:
    """What `Exercise.check` returns. It is true only if the answer is right.

    >>> feedback = Exercise(0.25, hint="List the four runs.").check(1 / 3)
    >>> bool(feedback), feedback.status, feedback.hint
    (False, 'wrong', 'List the four runs.')
    """

    status: Status
    lines: list[str]
    hint: str = ""
    overlay: dict[str, Any] | None = None
    title: str | None = None
    _shown_in_cell: int | None = field(default=None, init=False, compare=False)

    def __bool__(self) -> bool:
        return self.status == "right"

    def __repr__(self) -> str:
        return f"{_LOOKS[self.status][0]} {self._text()}".strip()

    @property
    def picture(self) -> Picture | None:
        """The student's distribution drawn against the expected one, where they can share a picture."""
        if self.overlay:
            with held(), suppress(PPLError):
                return viz(self.overlay, title=self.title)
        return None

    def _text(self) -> str:
        return "\n".join([*self.lines, *([f"Hint: {self.hint}"] if self.hint else [])])

    def _ipython_display_(self) -> None:
        from IPython.display import display

        # `check` has shown it already, so it must not show again just for being on the cell's last line.
        cell = current_shell().execution_count
        if cell != self._shown_in_cell:
            heading, look = _LOOKS[self.status]
            body = (f"<b>{heading}</b> " if heading else "") + as_typed(self._text())
            display({"text/plain": repr(self), "text/html": box(body, look, "status")}, raw=True)
            if picture := self.picture:
                display(picture)
        self._shown_in_cell = cell
