"""Budgets count runs and steps rather than seconds, so that a seed gives the same answer at any speed."""

from __future__ import annotations

from math import inf

from ..batches import Engine
from ..errors import OutOfBudget

STEPS_PER_RUN = 5  # what starting a run costs, in choices or observations


class Budget:
    runs = survivors = 0
    steps = 0.0
    max_runs: int | None = None
    _stage: tuple[float, float] = (0, inf)
    _steps_before = 0.0  # spent on an attempt that was given up

    def allow(self, steps: float) -> None:
        """Start a stage with this budget, unless the user has set one, in runs, for the whole inference."""
        self._stage = (self.steps, steps) if self.max_runs is None else (self.runs, self.runs_left())

    def spent(self) -> float:
        """The share of this stage's budget that is used."""
        before, allowed = self._stage
        return ((self.steps if self.max_runs is None else self.runs) - before) / allowed if allowed else 1.0

    def falls_short(self, found: float, wanted: float) -> bool:
        """Whether the stage's budget is used, or would be even if luck improved."""
        return self.spent() >= 1 or found + 3 * found**0.5 + 3 < wanted * self.spent()

    def runs_left(self) -> float:
        """Of the user's own budget."""
        return inf if self.max_runs is None else max(0, self.max_runs - self.runs)

    def steps_per_run(self) -> float:
        return (self.steps - self._steps_before + 1) / max(self.runs, 1)

    def affords(self, runs: float, steps_each: float) -> bool:
        return self.spent() + runs * (steps_each if self.max_runs is None else 1) / max(self._stage[1], 1) <= 1

    def next_size(self, engine: Engine, tried: int, found: float, wanted: float) -> int:
        """How many runs to try next: what seems to be needed, but not so many that a hopeless search drags on."""
        first, growth = (min(wanted, 4000), 10 if found < 10 else 100) if engine.name == "array" else (2, 0.5)
        needed = tried * (
            (1.01 + (2 / max(found, 16) ** 0.5 if engine.name == "array" else 0)) * wanted / max(found, 1) - 1
        )
        size = min(max(needed, tried / 30), growth * tried + first, 2_000_000) if tried else first
        return max(1, int(min(size + 1, self.runs_left())))

    def require(self, runs: int) -> None:
        if self.max_runs is not None and runs > self.max_runs:
            raise OutOfBudget(f"This needs {runs:,} runs, but max_runs is {self.max_runs:,}. Raise it, or take fewer.")
