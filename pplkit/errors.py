"""The errors that pplkit raises for a user's mistakes, and tracebacks that end at the user's line."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterable
from types import FrameType, TracebackType

_PACKAGE = os.path.dirname(__file__) + os.sep
_LIBRARIES = ("IPython", "numpy", "scipy", "contextlib")
_MOST_FRAMES_SHOWN = 40

Place = tuple[FrameType, int, int]  # a frame, with the instruction and the line that it had reached


class PPLError(Exception):
    """A mistake in a model or in a call to pplkit. The message names the cause and a fix.

    >>> try:
    ...     flip(1.1)
    ... except PPLError as error:
    ...     print(error)
    Bernoulli: p must be a probability, from 0 to 1, not 1.1.
    """

    def __init__(self, message: str, *, place: Place | None = None) -> None:
        super().__init__(message)
        self.place = place  # the line at fault, if its run is over by the time the fault is known

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), self.args  # frames cannot be pickled

    def _render_traceback_(self) -> list[str]:
        from IPython.core.getipython import get_ipython

        formatter = get_ipython().InteractiveTB  # type: ignore[union-attr]
        return formatter.structured_traceback(type(self), self, user_traceback(self))


class PPLValueError(PPLError, ValueError):
    """A value is out of range."""


class PPLTypeError(PPLError, TypeError):
    """A value is of the wrong kind."""


class PPLNameError(PPLError, NameError):
    """A name is unknown or hidden."""


class PPLSyntaxError(PPLError, ValueError):
    """Text cannot be read. Not a SyntaxError, which IPython would show as a fault in the cell's Python."""


class PPLRuntimeError(PPLError, RuntimeError):
    """A model does something that inference cannot follow."""


class PPLRecursionError(PPLError, RecursionError):
    """A recursion may never end."""


class OutOfBudget(PPLRuntimeError):
    """Inference could not reach a trustworthy answer in the work that it was allowed."""


class ImpossibleEvidence(PPLValueError):
    """No run of the model satisfies the evidence.

    >>> try:
    ...     infer(lambda: condition(flip() + flip() == 3))
    ... except ImpossibleEvidence:
    ...     print("two coins cannot show three heads")
    two coins cannot show three heads
    """


def nearest(name: object, options: Iterable[str]) -> str:
    """A sentence to append to a message: the closest valid name, or all of them."""
    from difflib import get_close_matches

    options = list(options)
    close = get_close_matches(str(name).lower(), options, n=1)
    return f" Did you mean {close[0]!r}?" if close else f" Choose from {', '.join(map(repr, options))}."


def is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(_PACKAGE)


def user_place() -> Place:
    """The innermost line outside pplkit that is running now."""
    frame = sys._getframe(1)
    while is_ours(frame) and frame.f_back:
        frame = frame.f_back
    return frame, frame.f_lasti, frame.f_lineno


def warn(message: str) -> None:
    """At the user's line."""
    frame, _, line = user_place()
    warnings.warn_explicit(message, UserWarning, frame.f_code.co_filename, line)


def describe(place: Place) -> str:
    """A line's number and text, for a message."""
    import linecache

    frame, _, line = place
    text = linecache.getline(frame.f_code.co_filename, line).strip()
    return f"line {line}, `{text}`" if text else f"line {line}"


def user_traceback(error: BaseException) -> TracebackType | None:
    """The error's traceback without the engine's frames, and without the middle of a deep recursion."""
    places: list[Place] = []
    link = error.__traceback__
    while link:
        places.append((link.tb_frame, link.tb_lasti, link.tb_lineno))
        link = link.tb_next
    shown = [place for place in places if not is_ours(place[0])]
    if isinstance(error, PPLError):
        shown = [place for place in shown if place[0].f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES]
        if error.place and error.place not in shown:
            shown.append(error.place)
    elif places and is_ours(places[-1][0]) and isinstance(error, Exception):
        shown.append(places[-1])  # a fault inside pplkit must not look like the user's
    if len(shown) > _MOST_FRAMES_SHOWN:
        shown = shown[: _MOST_FRAMES_SHOWN // 2] + shown[-_MOST_FRAMES_SHOWN // 2 :]
    for place in reversed(shown):
        link = TracebackType(link, *place)
    return link
