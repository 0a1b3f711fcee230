"""Finding the same choice again in another run, even when the runs differ in shape."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from ..runtime import Run


class Addressed(Run):
    def __init__(self, inference: Any) -> None:
        super().__init__(inference)
        self._paths: dict[FrameType | None, int] = {}
        self._visits: dict[int, int] = {}

    def execute(self, model: Callable[[], Any]) -> None:
        self._paths[sys._getframe()] = 0
        try:
            super().execute(model)
        finally:
            self._paths.clear()

    def address(self, frame: FrameType, apart: bool = False) -> int:
        """Name a choice by the calls that led to it, each with a count of its turn in any loop.

        A frame's path is worked out once, so that deep recursion costs no more than a loop.
        Choices that are `apart` count their turns separately from the others on their line.
        """
        paths, unnamed = self._paths, []
        while frame not in paths and frame.f_back:
            unnamed.append(frame)
            frame = frame.f_back
        path = paths.get(frame, 0)
        for callee in reversed(unnamed):
            path = paths[callee] = self._turn(path, frame)
            frame = callee
        return self._turn(path + apart, frame)

    def _turn(self, path: int, frame: FrameType) -> int:
        line = hash((path, frame.f_lineno or 0))
        turn = self._visits[line] = self._visits.get(line, 0) + 1
        return hash((line, turn))
