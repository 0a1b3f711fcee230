"""The current run: the one seam between models and inference.

A model is a plain function. Whenever it makes a random choice or meets evidence, it tells the current `Run`.
An algorithm is a kind of `Run` that answers in its own way, and a loop that executes many of them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from math import inf
from typing import Any, NoReturn, Protocol

import numpy as np

from .errors import Place, PPLRecursionError, PPLRuntimeError, PPLValueError, user_place

MAX_CHOICES = 500_000  # in one run
MAX_FACTORS = 5_000_000

current: ContextVar[Run | None] = ContextVar("pplkit_run", default=None)


class Drawable(Protocol):
    def draw(self, rng: np.random.Generator) -> Any: ...


class Halt(BaseException):
    """Unwinds the model when its run is over. Not an Exception, so that `except Exception` lets it by."""


@dataclass
class Reliance:
    """What the runs of one inference leaned on, and so what its answer inherits."""

    approximate: bool = False  # a posterior that was sampled or cut off
    ess: float = inf  # the fewest effective samples behind any of those
    continuous: bool = False  # a continuous choice, in a run or behind such a posterior
    sampled_tables: dict[int, Any] = field(default_factory=dict)  # by id: those of the samples that were drawn from
    owners: set[Run] = field(default_factory=set)  # enclosing runs whose `mem` was read
    mems: set[Any] = field(default_factory=set)  # each `mem` from outside all models that drew


class Run:
    """One execution of a model. This base draws each choice from its prior and adds up the evidence."""

    # Defaults live on the class, which keeps a new run cheap.
    heeds_evidence = True
    takes_hints = False  # guide= and proposal=, which can always be ignored
    log_weight = 0.0
    scored: Any = None  # how often each value was scored under each sampled posterior
    factors = 0
    result: Any = None
    finished = abandoned = False
    error: Exception | None = None
    rejected_at: Place | None = None
    unseen: tuple[Any, Any] | None = None  # a distribution, and an observed value that it cannot give
    variant = 0  # runs with the same variant give the same seeds to the inferences nested in them
    nested = tables = 0
    pins: Any = None  # see pins.py

    def __init__(self, inference: Any) -> None:
        self.inference = inference
        self.choices: list[tuple[Any, Any]] = []  # (distribution, value), in order
        self.memory: dict[Any, Any] = {}  # whatever must last for this run and no longer

    def choose(self, dist: Any) -> Any:
        return dist.draw(self.inference.rng)

    def factor(self, log_weight: float) -> None:
        self.factors += 1
        if self.heeds_evidence:
            self.log_weight += log_weight
            if self.log_weight == -inf:
                self.reject()
        if self.factors > MAX_FACTORS:
            self.fail(_endless(f"{MAX_FACTORS:,} observations"))

    def note_sampled_score(self, source: Hashable, value: Hashable, log_probability: float) -> None:
        self.scored = self.scored or Counter()
        self.scored[source, value, log_probability] += 1

    def reject(self) -> NoReturn:
        self.log_weight = -inf  # stays so, even if a bare `except:` swallows the Halt
        if not self.inference.survivors:
            self.rejected_at = self.rejected_at or user_place()
        raise Halt(self)

    def abandon(self) -> NoReturn:
        """Drop the run for the algorithm's own reasons, which have nothing to do with the evidence."""
        self.log_weight, self.abandoned = -inf, True
        raise Halt(self)

    def fail(self, error: Any) -> NoReturn:
        """End the whole inference with an error that the model cannot catch."""
        error.place = error.place or user_place()
        self.error = error
        raise Halt(self)

    def execute(self, model: Callable[[], Any]) -> None:
        token = current.set(self)
        try:
            self.result = model()
        except Halt as halt:
            if halt.args[0] is not self:  # an enclosing run was rejected, inside its own `mem`
                raise
        except Exception as error:
            if type(error) is RecursionError:
                self.error = PPLRecursionError(_DEEP).with_traceback(error.__traceback__)
            elif self.log_weight > -inf and not self.error:  # else the model ran on past a swallowed Halt
                raise
        finally:
            self.finished = True
            current.reset(token)
        if self.error:
            raise self.error


_DEEP = (
    "The recursion may never end: one run went deeper than pplkit allows. Make the case that stops likelier "
    "(a call should make fewer than one further call on average), or pass a depth and stop at a limit."
)


def _endless(what: str) -> PPLRuntimeError:
    return PPLRuntimeError(
        f"This run may never end: it has made over {what}. Check that each loop and recursion can stop, "
        "or give it a largest number of steps."
    )


def choose(dist: Drawable) -> Any:
    """Make one random choice, which the current run decides if there is one."""
    run = current.get()
    if run is None:
        return dist.draw(_stream())
    if run.pins:
        dist = run.pins.applied(run, dist)
    value = run.choose(dist)
    run.choices.append((dist, value))
    if len(run.choices) > MAX_CHOICES:
        run.fail(_endless(f"{MAX_CHOICES:,} random choices"))
    return value


@cache
def _stream() -> np.random.Generator:
    """The generator behind draws outside inference, and behind each inference's seed."""
    return np.random.default_rng()


def set_seed(n: int) -> None:
    """Seed everything that pplkit draws from now on.

    >>> set_seed(1); first = uniform(0, 1)
    >>> set_seed(1); uniform(0, 1) == first
    True
    """
    _stream().bit_generator.state = np.random.PCG64(checked_seed(n)).state


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Draw from `seed` for a while, so that dragging a slider changes nothing that later cells draw."""
    state = _stream().bit_generator.state
    set_seed(seed)
    try:
        yield
    finally:
        _stream().bit_generator.state = state


def checked_seed(seed: Any) -> int:
    if not isinstance(seed, (int, np.integer)) or seed < 0:
        raise PPLValueError(f"A seed must be a whole number, 0 or more, not {seed!r}.")
    return int(seed)


def fresh_seed() -> int:
    return _stream().bit_generator.random_raw()
