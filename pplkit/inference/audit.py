"""Checks that a model is what inference takes it for: a function of its random choices and of nothing else."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable, Hashable
from contextlib import suppress
from itertools import count
from math import inf, isclose
from types import FrameType
from typing import Any

import numpy as np

from .. import language
from ..distributions import Distribution
from ..errors import Place, PPLRuntimeError, is_ours
from ..runtime import Run
from ..values import ATOMS, freeze, show, snapshot
from .reach import values_reached

_DRAWS = {"sample", "flip", "choice", "binomial", "poisson", "geometric", "uniform", "normal", "beta", "gamma"}
_DRAWS |= {"exponential", "dirichlet"}


def unrepeatable() -> PPLRuntimeError:
    return PPLRuntimeError(
        "The same choices gave a different run, so the model depends on outside state, or on randomness that is not "
        "from flip or sample. Create the lists and counters that it changes inside the model, draw with pplkit's "
        "functions, and use mem in place of functools.cache."
    )


class Replay(Run):
    """Makes the same choices as an earlier run."""

    def __init__(self, original: Run) -> None:
        super().__init__(original.inference)
        self.script, self.variant = original.choices, original.variant
        self.pins = original.pins
        self.heeds_evidence, self.takes_hints = original.heeds_evidence, original.takes_hints

    def choose(self, dist: Distribution) -> Any:
        position = len(self.choices)
        if position < len(self.script):
            source, value = self.script[position]
            if type(source) is type(dist):
                carried = dist.carry(value, source)
                if _agree(dist.score(carried), source.score(value)):
                    return carried
        if self.log_weight == -inf:  # the model swallowed its rejection, and what follows does not count
            return super().choose(dist)
        self.fail(unrepeatable())


def check_repeats(run: Run, model: Callable[[], Any]) -> None:
    """Run the model again with the same choices, and require the same weight and result."""
    if run.abandoned:
        return
    again = Replay(run)
    again.execute(model)
    same = _agree(again.log_weight, run.log_weight)
    if same and run.log_weight > -inf:
        same = len(again.choices) == len(run.choices) and _outline(snapshot(again.result)) == _outline(run.result)
    if not same:
        raise unrepeatable()


def _agree(a: float, b: float) -> bool:
    return isclose(a, b, rel_tol=1e-9, abs_tol=1e-9)


def _outline(value: Any) -> Hashable:
    """A key that passes over functions and other objects that each run may make afresh."""
    if isinstance(value, float):
        return f"{value:.9e}"
    if type(value) in ATOMS:
        return value
    key = freeze(value, _outline)
    return type(value).__qualname__ if key is value else key


class RandomnessWatch:
    """Notices when the model draws from a generator that inference cannot see."""

    def __init__(self, model: Callable[[], Any]) -> None:
        reached = values_reached(model)
        _refuse_cached_draws(reached)
        private = (random.Random, np.random.Generator, np.random.RandomState)
        # Dask's own threads draw from `random` at any time, so beside them only a replay can catch a model that does.
        public = [np.random] if "distributed" in sys.modules else [random, np.random]
        self.generators = [*public, *(value for value in reached if isinstance(value, private))]
        self.generators = [g for g in self.generators if not isinstance(g, random.SystemRandom)]  # it has no state
        self.before = self._states()

    def _states(self) -> list[Any]:
        return [_state(generator) for generator in self.generators]

    def check(self, run_again: Callable[[], Any]) -> None:
        if self._states() == self.before:
            return
        raise PPLRuntimeError(
            "The model draws from `random`, NumPy or scipy directly, and inference cannot see that randomness. "
            "Use pplkit's flip, choice, uniform, normal or sample(distribution) instead, and check that no "
            "import from `random` hides them.",
            place=self._locate(run_again),
        )

    def _locate(self, run_again: Callable[[], Any]) -> Place | None:
        """Step through more runs, to find the line after which a generator has moved."""
        self.before = self._states()
        last: Place | None = None
        lines = count()

        def trace(frame: FrameType, event: str, argument: Any) -> Any:
            nonlocal last
            if is_ours(frame) or frame.f_globals.get("__name__", "").partition(".")[0] in ("random", "numpy", "scipy"):
                return None
            if self._states() != self.before or next(lines) > 50_000:
                raise _Found
            last = frame, frame.f_lasti, frame.f_lineno
            return trace

        tracer = sys.gettrace()
        sys.settrace(trace)
        try:
            for _ in range(100):  # it may be on a rare branch
                with suppress(Exception):
                    run_again()
                if self._states() != self.before:
                    return last
        except _Found:
            return last if self._states() != self.before else None
        finally:
            sys.settrace(tracer)
        return None


class _Found(BaseException):
    pass


def _state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return repr(generator.bit_generator.state)
    if hasattr(generator, "getstate"):
        return generator.getstate()
    _, words, *rest = generator.get_state()
    return words.tobytes(), rest


def _refuse_cached_draws(reached: list[Any]) -> None:
    """A cache that is already full hides its draws even from a replay."""
    for value in reached:
        function = getattr(value, "__wrapped__", None) if hasattr(type(value), "cache_clear") else None
        code = getattr(function, "__code__", None)
        for name in _DRAWS.intersection(code.co_names if code else ()):
            if getattr(function, "__globals__", {}).get(name) is getattr(language, name):
                raise PPLRuntimeError(f"{show(function)} is cached, but it calls {name}. {unrepeatable()}")
