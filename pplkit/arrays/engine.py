"""The array engine's one interface: run a model for many worlds, or enumerate it."""

from __future__ import annotations

import copy
import gc
from collections.abc import Callable, Hashable
from math import inf, log
from typing import Any

import numpy as np

from ..batches import LINEAGES, Batch, Noise, joined, listed
from ..distributions.formulas import log_sum
from ..runtime import Halt, Run, current
from ..values import ATOMS, holds_nan, snapshot
from .boxes import Box, columns_in, inside, parts_of, realise, rebuilt
from .calls import call
from .machine import MAX_WORK, Machine
from .nesting import infer_inside
from .specials import SPECIAL
from .worlds import MAX_BYTES, Decline, Extinct, Symbolic, TooBig, Worlds, depth, distinct, group, log_sums


class Tripwire(Run):
    """Stands as the current run, in case code that the engine took for pure makes a choice after all."""

    def _trip(self, *_: Any) -> Any:
        raise Decline("a library call makes a choice, weighs evidence, or scores a value under a sampled posterior")

    choose = factor = note_sampled_score = _trip  # type: ignore[assignment]


class ArrayEngine:
    """Each method gives what the plain engine would, or raises Decline having changed nothing."""

    name = "array"
    _summing = False
    _most_with_noise = 65_536  # worlds in a pass; fewer once they have not fitted in memory

    def __init__(self, inference: Any, infer: Any, query: Any, request: Callable[..., Any]) -> None:
        """`infer`, `query` and `request` come from the layer above, so that nested calls can be recognised."""
        self.inference, self.tripwire = inference, Tripwire(inference)
        self.special = dict(SPECIAL)
        self.special[infer] = lambda m, model, method="auto", **kw: infer_inside(
            m, model, request(method, **kw), [], {}
        )
        self.special[query] = lambda m, model, /: Box(infer_inside, [model, request()])
        self.answers: dict[Hashable, Any] = {}  # of nested inferences
        self.closures: dict[Any, Any] = {}  # for the functions from outside the model
        self.inline: set[Hashable] = set()  # code that is not worked out once for each case

    def run(self, n: int, noise: Noise | None = None, *, heed: bool = True, guided: bool = False) -> Batch:
        batches, done, most = [], 0, self._most_with_noise if noise else n
        while done < n:
            m = Machine(self, size := min(n - done, most))
            m.noise, m.heed, m.guided, m.offset = noise, heed, guided, done
            m.exact = m.summing = self._summing
            try:
                batch = self._pass(m, self._batch)
                batches.append(batch._replace(rows=batch.rows + done))
                done += size
            except TooBig:
                if size < 16:
                    raise
                most = self._most_with_noise = size // 6
            meter = m.meter
            m.__dict__.clear()
            if meter.bytes > MAX_BYTES / 10:  # its frames and functions refer to one another
                gc.collect()
        return joined(batches)

    def summing(self) -> ArrayEngine:
        """The same, but `run` sums over every flip and table, so a run's weight depends on its other choices only."""
        twin = copy.copy(self)
        twin._summing = True
        return twin

    def filter(self, n: int, noise: Noise | None = None) -> Batch:
        m = Machine(self, n)
        m.particles, m.noise, m.guided = n, noise, noise is None
        return self._pass(m, self._batch)

    def enumerate(self, tolerance: float) -> tuple[list[Any], list[float], float]:
        """The results, their log weights, and a bound on the log weight of the runs that were cut off."""

        def table(m: Machine, survived: bool, result: Any) -> Any:
            if not survived or (m.heavy and m.log_lost > -inf):
                raise Decline("no run survived, or what was cut off cannot be bounded")
            codes, rows = group(columns_in([result]), m.worlds)
            log_weights = log_sums(m.weights(), codes, len(rows))
            if (excess := m.log_lost - log_sum(log_weights) - log(tolerance)) <= 0:
                self._tally_reuse(m, m.weights())
            return _results(result, m.worlds)(rows), log_weights.tolist(), excess

        tail = log(tolerance) - 8
        for _ in range(4):
            m = Machine(self, 1)
            m.exact, m.tail = True, tail
            self.inference.task = "Enumerating", lambda meter=m.meter: meter.work / MAX_WORK
            self.inference.show_progress()
            values, log_weights, excess = self._pass(m, table)
            if excess <= 0:
                return values, log_weights, m.log_lost
            tail -= excess + 4
        raise Decline("an endless model converges too slowly")

    def _pass(self, m: Machine, finish: Callable[[Machine, bool, Any], Any]) -> Any:
        """Call the model, then finish(m, whether any world survived, the result)."""
        function, args, keywords = self.inference.call
        token, collecting = current.set(self.tripwire), m.exact and not m.summing and gc.isenabled()
        if collecting:  # it would scan each world's objects again and again; the meter collects when memory is short
            gc.disable()
        try:
            with np.errstate(all="ignore"):
                try:
                    result = call(m, function, list(args), keywords)
                except Exception as error:
                    if type(error) is not Extinct:
                        if m.forks or m.worlds is not m.root:
                            raise
                        m.excuse(error)
                    return finish(m, False, None)
                return finish(m, True, result)
        except Decline as decline:
            decline.line = m.line
            raise
        except (Exception, Halt) as error:  # the plain engine will meet it too, and report it properly
            failure = Decline(f"the model raised {type(error).__name__}: {error}")
            failure.line = m.line
            raise failure from error
        finally:
            self.inference.steps += m.steps()
            current.reset(token)
            if collecting:
                gc.enable()

    def _batch(self, m: Machine, survived: bool, result: Any) -> Batch:
        if survived and m.summing:  # one world of each run is picked by weight, and takes the weight of them all
            codes, _ = group([], m.worlds, within=m.root)
            order = np.lexsort((m.weights() + self.inference.rng.gumbel(size=len(codes)), codes))
            m.gather(codes, order[np.bincount(codes).cumsum() - 1])
        self.inference.count_runs(m.root.size, m.worlds.size if survived else 0)
        if not survived:
            return listed([], [], [])._replace(choices=m.choices / m.root.size, rounds=m.rounds)
        rows = m.worlds.rows_in(m.root)
        if (rows[1:] < rows[:-1]).any():  # a branch that lost worlds has left them sorted by its test
            m.worlds = Worlds(m.worlds, rows.argsort(kind="stable"))
        rows, log_weights = m.worlds.rows_in(m.root), m.weights()
        if not m.particles and (m.noise is None or self.inference.at_the_posterior):
            self._tally_reuse(m, log_weights if m.noise is None else np.zeros(len(rows)))
        lineages = [rows, *map(m.worlds.rows_in, m.generations[-LINEAGES:])] if m.generations else []
        results = _results(result, m.worlds)
        return Batch(rows, log_weights, results, m.choices / m.root.size, m.rounds, lineages, m.met_rare)

    def _tally_reuse(self, m: Machine, log_weights: np.ndarray) -> None:
        for column in m.reused if m.weighs_reused else ():
            codes, rows = group([column], m.worlds)
            totals = log_sums(log_weights, codes, len(rows))
            self.inference.tally(column.table, column.read(m.worlds)[rows].tolist(), totals.tolist())


def _results(result: Any, worlds: Worlds) -> Callable[[np.ndarray], list[Any]]:
    """Keeps the result's own columns only, so that the rest of the pass can be freed."""
    kept = Worlds(None, np.arange(worlds.size))
    result = rebuilt(result, -2, worlds, slice(None), kept, {})
    columns = columns_in([result])
    if any(np.isnan(column.data).any() for column in columns if column.data.dtype == float):
        raise Decline("the model returns NaN")
    leaves = [result, *(part for box in inside([result]) if type(box) is Box for part in parts_of(box))]
    flat = all(isinstance(leaf, Symbolic) or (type(leaf) in ATOMS and leaf == leaf) for leaf in leaves)
    flat &= all(depth(column) or (depth(column) == 0 and not column.numpy) for column in columns)

    def results(positions: np.ndarray) -> list[Any]:
        if depth(result) == 0 or not len(positions):
            return result.data[positions].tolist() if len(positions) else []
        some = Worlds(kept, positions)
        codes, rows = distinct(columns, some)
        values = realise(result, some, rows, {})
        if not flat and holds_nan(values := [snapshot(value) for value in values]):
            raise Decline("the model returns NaN")
        return list(map(values.__getitem__, codes.tolist()))

    return results
