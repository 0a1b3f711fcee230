"""The array engine's one interface: run a model for many worlds, or enumerate it."""

from __future__ import annotations

import copy
import gc
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from math import inf, log
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from ..batches import LINEAGES, Batch, Noise, joined, listed
from ..distributions.formulas import log_sum
from ..runtime import Halt, Run, current
from ..source import Definition, definition
from ..values import ATOMS, holds_nan, snapshot
from . import prelude
from .boxes import QUERY, Box, Closure, Frame, columns_in, parts_of, realise, rebuilt
from .calls import call, nested
from .functions import Code
from .machine import Machine
from .specials import SPECIAL
from .statements import compile_function
from .worlds import MAX_BYTES, Column, Decline, Extinct, TooBig, Worlds, group, log_sums

WORK_PER_STEP = 150  # the meter's units in one of the plain engine's steps
_MOST_TURNS = 100_000  # calls and turns of loops in one pass
_MOST_WORK_TO_ENUMERATE = 1_500_000_000


class Enumerated(NamedTuple):
    values: list[Any]
    log_weights: list[float]
    log_left: float  # a bound on the weight of the runs that were cut off


class Tripwire(Run):
    """Stands as the current run, in case code that the engine took for pure makes a choice after all."""

    def choose(self, dist: Any) -> Any:
        raise Decline("a library call makes a random choice")

    def factor(self, log_weight: float) -> None:
        raise Decline("a library call weighs evidence")

    def note_sampled_score(self, *_: Any) -> None:
        raise Decline("the model scores a value under a sampled posterior")


@lru_cache(maxsize=512)
def _compiled(node: Definition) -> Code:
    return compile_function(node, None)


class ArrayEngine:
    """Each method gives what the plain engine would, or raises Decline having changed nothing."""

    name = "array"
    _summing = False

    def __init__(self, inference: Any, infer: Any, query: Any, request: Callable[..., Any]) -> None:
        """`infer`, `query` and `request` come from the layer above, so that nested calls can be recognised."""
        self.inference, self.tripwire = inference, Tripwire(inference)
        self.max_worlds = inference.max_runs
        self.special = SPECIAL | {
            infer: lambda m, model, method="auto", **options: nested(m, model, request(method, **options), [], {}),
            query: lambda m, model, /: Box(QUERY, [model, request("auto")]),
        }
        self.paths: dict[Hashable, int] = {}
        self.answers: dict[Hashable, Any] = {}  # of nested inferences
        self.tables: dict[Hashable, Any] = {}
        self.mem_numbers: dict[Any, int] = {}
        self.inline: set[Code] = set()  # functions that are not worked out once for each case
        self._closures: dict[FunctionType, Closure] = {}
        self._most_with_noise = 65_536  # worlds in a pass; fewer once they have not fitted in memory

    def closure_of(self, function: FunctionType) -> Closure:
        if function not in self._closures:
            node = definition(function)
            if node is None:
                raise Decline(f"the source of {function.__name__} cannot be found")
            code, outside = _compiled(node), Frame(dict, {})
            outside.function = function
            defaults = dict(zip(code.positional[::-1], (function.__defaults__ or ())[::-1], strict=False))
            self._closures[function] = Closure(code, outside, defaults | (function.__kwdefaults__ or {}))
        return self._closures[function]

    def prelude(self, m: Machine, name: str, *args: Any) -> Any:
        line = m.line
        result = call(m, self.closure_of(getattr(prelude, name)), list(args), {})
        m.line = line
        return result

    def review(self, m: Machine) -> None:
        """Called now and then during a pass."""
        work = m.root.meter.work
        if m.turns > _MOST_TURNS and not m.exact:
            raise Decline("the model takes too many steps")
        if m.exact and not m.nesting and (work > _MOST_WORK_TO_ENUMERATE or m.turns > _MOST_TURNS):
            raise TooBig("there is too much to enumerate")
        if not m.exact and (work + 500 * m.turns) / WORK_PER_STEP > 2000 + 2 * m.plain_cost:
            raise Decline("the worlds go so many separate ways that calling the model is quicker")
        self.inference.show_progress()

    @contextmanager
    def _guarded(self, m: Machine) -> Iterator[None]:
        token, collecting = current.set(self.tripwire), m.exact and not m.summing and gc.isenabled()
        if collecting:  # it would scan each world's objects again and again; the meter collects when memory is short
            gc.disable()
        try:
            with np.errstate(all="ignore"):
                yield
        except Decline as declined:
            declined.line = declined.line or m.line
            raise
        except (Exception, Halt) as error:  # the plain engine will meet it too, and report it properly
            decline = Decline(f"the model raised {type(error).__name__}: {error}")
            decline.line = m.line
            raise decline from error
        finally:
            current.reset(token)
            if collecting:
                gc.enable()

    def _pass(self, m: Machine) -> tuple[bool, Any]:
        """Whether any world survived, and the result."""
        function, args, keywords = self.inference.call
        try:
            with self._guarded(m):
                try:
                    return True, call(m, function, list(args), keywords)
                except Extinct:
                    return False, None
                except Exception as error:
                    if m.forks or m.worlds is not m.root:
                        raise
                    m.excuse(error)
                    return False, None
        finally:
            self.inference.steps += (m.root.meter.work + 500 * m.turns) / WORK_PER_STEP

    def run(self, n: int, noise: Noise | None = None, *, heed: bool = True, guided: bool = False) -> Batch:
        batches, done, most = [], 0, self._most_with_noise if noise else n
        while done < n:
            m = Machine(self, size := min(n - done, most))
            m.noise, m.heed, m.guided, m.offset = noise, heed, guided, done
            m.exact = m.summing = self._summing
            try:
                batch = self._batch(m)
            except TooBig:
                if size < 16:
                    raise
                most = self._most_with_noise = size // 6
                continue
            finally:
                meter = m.root.meter
                m.__dict__.clear()
                if meter.bytes > MAX_BYTES / 10:  # its frames and functions refer to one another
                    gc.collect()
            batches.append(batch._replace(rows=batch.rows + done) if done else batch)
            done += size
        return joined(batches)

    def summing(self) -> ArrayEngine:
        """The same, but `run` sums over every flip and table, so a run's weight depends on its other choices only."""
        twin = copy.copy(self)
        twin._summing = True
        return twin

    def filter(self, n: int) -> Batch:
        m = Machine(self, n)
        m.particles, m.guided = n, True
        return self._batch(m)

    def _batch(self, m: Machine) -> Batch:
        survived, result = self._pass(m)
        if survived and m.summing:
            m.keep_one_for_each_run()
        self.inference.count_runs(m.root.size, m.worlds.size if survived else 0)
        if not survived:
            return listed([], [], [])._replace(choices=m.choices / m.root.size, rounds=m.rounds)
        with self._guarded(m):
            rows = m.worlds.rows_in(m.root)
            if (rows[1:] < rows[:-1]).any():  # a branch that lost worlds has left them sorted by its test
                m.worlds = Worlds(m.worlds, rows.argsort(kind="stable"))
            rows, log_weights = m.worlds.rows_in(m.root), m.weights()
            if not m.particles and (m.noise is None or self.inference.at_the_posterior):
                self._tally_reuse(m, log_weights if m.noise is None else np.zeros(len(rows)))
            lineages = [m.worlds.rows_in(generation) for generation in m.generations[-LINEAGES:]]
            results = _results(result, m.worlds)
        lineages = [rows, *lineages] if m.generations else []
        return Batch(rows, log_weights, results, m.choices / m.root.size, m.rounds, lineages, m.met_rare)

    def _tally_reuse(self, m: Machine, log_weights: np.ndarray) -> None:
        for column in m.reused if m.weighs_reused else ():
            codes, rows = group([column], m.worlds)
            totals = log_sums(log_weights, codes, len(rows))
            self.inference.tally(column.table, column.read(m.worlds)[rows].tolist(), totals.tolist())

    def enumerate(self, tolerance: float) -> Enumerated:
        tail = log(tolerance) - 8
        for _ in range(4):
            m = Machine(self, 1)
            m.exact, m.tail = True, tail
            self.inference.task = "Enumerating", lambda meter=m.root.meter: meter.work / _MOST_WORK_TO_ENUMERATE
            self.inference.show_progress()
            survived, result = self._pass(m)
            if not survived or (m.heavy and m.log_lost > -inf):
                raise Decline("no run survived, or what was cut off cannot be bounded")
            with self._guarded(m):
                codes, rows = group(columns_in([result]), m.worlds)
                log_weights = log_sums(m.weights(), codes, len(rows))
                values = _results(result, m.worlds)(rows)
            excess = m.log_lost - log_sum(log_weights) - log(tolerance)
            if excess <= 0:
                with self._guarded(m):
                    self._tally_reuse(m, m.weights())
                return Enumerated(values, log_weights.tolist(), m.log_lost)
            tail -= excess + 4
        raise Decline("an endless model converges too slowly")


def _results(result: Any, worlds: Worlds) -> Callable[[np.ndarray], list[Any]]:
    """Keeps the result's own columns only, so that the rest of the pass can be freed."""
    kept = Worlds(None, np.arange(worlds.size))
    result = rebuilt(result, -2, lambda column: column.like(kept, column.read(worlds)), {})
    columns = columns_in([result])
    if any(np.isnan(c.data).any() for c in columns if c.data.dtype == float):
        raise Decline("the model returns NaN")

    def results(positions: np.ndarray) -> list[Any]:
        if type(result) is Column and result.table is None:
            return result.data[positions].tolist() if result.data.ndim == 1 else list(result.data[positions])
        if not len(positions):
            return []
        some = Worlds(kept, positions)
        everything = np.arange(some.size)
        codes, rows = (everything, everything) if any(c.smooth for c in columns) else group(columns, some)
        values = realise(result, some, rows)
        if not _is_flat(result):
            values = [snapshot(value) for value in values]
            if holds_nan(values):
                raise Decline("the model returns NaN")
        return values if codes is rows else list(map(values.__getitem__, codes.tolist()))

    return results


def _is_flat(result: Any) -> bool:
    """Whether each real result is new, and made of arrays and Python's own numbers."""
    if type(result) is Box:
        return all(map(_is_flat, parts_of(result)))
    return (
        (result.table is None and (result.data.ndim > 1 or not result.numpy))
        if type(result) is Column
        else type(result) in ATOMS and result == result
    )
