"""Decides how far to sum, and keeps recent sums so that a change of likelihood or of outputs costs little."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from math import hypot, inf, log
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from ..progress import Progress
from ..values import ATOMS, leaves
from .examples import Examples
from .sums import Sums
from .table import Table
from .tail import Tail
from .weighing import Weighing

MAX_WORK = 1_000_000  # about one unit for each rule that is applied to values
LARGEST_MARGIN = 0.15
ALWAYS_EXACT = 100_000  # a grammar with no more programs than this is summed in full
_SMALL_MARGIN = 0.04
_FIRST_WORK = 10_000
_MOST_LEVELS = 600  # bits: any deeper, and a product of masses could underflow
_SEARCHES_KEPT, _STEPS_KEPT = 24, 500_000  # besides the latest


class Verdict(NamedTuple):
    weighing: Weighing
    margin: float = 0.0  # of the evidence, relative, and so of every program's probability
    settled: bool = True  # whether the margin is small enough, if the tail holds no surprise
    trusted: bool = True


class Search:
    """Ever larger sums for one grammar and one list of inputs. They do not depend on the outputs or the likelihood."""

    def __init__(self, examples: Examples, samples: int | None, seed: int, most_work: int) -> None:
        examples.try_out()
        self.examples, self._samples, self._seed = examples, samples, seed
        grammar = examples.grammar
        scores, self._max_nodes = grammar._every.scores, grammar.max_nodes
        self._by_bits = Table(examples, {rule: max(1, round(-s / log(2))) for rule, s in scores.items()}, _MOST_LEVELS)
        self._by_size = Table(examples, dict.fromkeys(scores, 1), self._max_nodes) if self._max_nodes else None
        self._is_small = grammar._forest.count(ALWAYS_EXACT) < inf
        self._budgets = [most_work]
        while self._budgets[0] > 2 * _FIRST_WORK:
            self._budgets.insert(0, self._budgets[0] // 3)
        self._tails: list[Tail] = []

    @property
    def steps(self) -> int:
        return sum(table.steps.shape[1] for table in self._tables)

    @property
    def _tables(self) -> list[Table]:
        return [table for table in (self._by_bits, self._by_size) if table]

    def stages(self, progress: Progress) -> Iterator[tuple[Tail, float]]:
        """Each sum, with the margin that is asked of it."""
        for stage, budget in enumerate(self._budgets):
            is_last = budget == self._budgets[-1]
            if stage == len(self._tails):
                self._tails.append(self._next(budget, progress))
                for table in self._tables * is_last:
                    table.close()
            yield self._tails[stage], LARGEST_MARGIN if is_last else min(_SMALL_MARGIN, 0.01 * (stage + 1))

    def _next(self, budget: float, progress: Progress) -> Tail:
        samples = self._samples or int(max(500, budget / 100) / (1 + len(self.examples.inputs) / 20))
        if self._is_small:
            budget = max(budget, 30 * ALWAYS_EXACT * (1 + len(self.examples.inputs)))
        elif self._max_nodes:  # every step then has a mass for each size
            budget = min(budget, 4_000_000 / self._max_nodes)
        if self._by_size:
            self._by_size.grow(budget, progress)
            if self._by_size.is_complete() or self._by_size.level == self._max_nodes:
                sums = Sums(self._by_size, self._by_size.level)
                sums.complete = True
                return Tail(sums)
        self._by_bits.grow(budget, progress)
        if self._tails and self._tails[-1].sums.level == self._by_bits.level:
            return self._tails[-1]
        return Tail(Sums(self._by_bits, self._by_bits.level), samples, self._seed, progress)


def _judged(weighing: Weighing, tolerance: float) -> Verdict:
    if weighing.sums.complete:
        return Verdict(weighing)
    if weighing.log_total == -inf:
        return Verdict(weighing, inf, settled=False, trusted=False)
    # Samples from the prior can vouch for the tail if a lucky one would not have changed much.
    by_samples = 2 * hypot(weighing.sampling_error, weighing.lucky_sample) if weighing.tail.samples else inf
    sure = Verdict(weighing, min(by_samples, weighing.error_bound))
    if sure.margin <= min(tolerance, _SMALL_MARGIN):
        return sure
    trend = _by_trend(weighing, tolerance)
    return sure if sure.margin <= tolerance and not (trend.trusted and trend.margin < sure.margin) else trend


def _by_trend(weighing: Weighing, tolerance: float) -> Verdict:
    """What the last levels added shows what the next will, unless one program there could outweigh the rest."""
    sampled, earlier = 1 - weighing.summed_share, Weighing(Tail(weighing.sums.earlier), weighing.examples)
    missed = max(0.0, weighing.summed_share - weighing.share(earlier.log_summed))
    margin = 2 * (weighing.sampling_error + missed)
    if 0 < sampled < min(2 * weighing.sampling_error, 0.5):  # a few lucky samples, which would only add noise
        weighing, margin = weighing.without_tail(), max(2 * missed / (1 - sampled), sampled)
    trusted = margin + weighing.unseen_program <= tolerance
    return Verdict(weighing, margin + trusted * weighing.unseen_program, margin <= tolerance, trusted)


_recent: dict[Hashable, Search] = {}


def summed(examples: Examples, samples: int | None, seed: int, most_work: int) -> Verdict:
    """The first sum that is good enough, or else the last. The longer it has taken, the less is asked."""
    key = examples.grammar, examples.key, samples, seed, most_work
    # It is out of the cache while in use, so that an interrupt cannot leave a half-built one there.
    search = _recent.pop(key, None)
    while len(_recent) >= _SEARCHES_KEPT or sum(old.steps for old in _recent.values()) > _STEPS_KEPT:
        del _recent[next(iter(_recent))]
    search = search or Search(examples, samples, seed, most_work)
    with Progress() as progress:
        for tail, tolerance in search.stages(progress):
            verdict = _judged(Weighing(tail, examples), tolerance)
            if verdict.trusted:
                break
    if all(map(_cannot_change, [*examples.grammar.primitives.values(), *leaves(examples.inputs)])):
        _recent[key] = search
    return verdict


def _cannot_change(value: Any) -> bool:
    """A function that reads a global or a closure's variable may mean something else next time."""
    if isinstance(value, FunctionType):
        read = [value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__]
        defaults = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
        return not (value.__closure__ or read or any(type(default) not in ATOMS for default in defaults))
    if isinstance(value, BuiltinFunctionType):
        return isinstance(value.__self__, ModuleType)
    return type(value) in ATOMS


def _names(code: CodeType) -> list[str]:
    return [
        *code.co_names,
        *(name for inner in code.co_consts if isinstance(inner, CodeType) for name in _names(inner)),
    ]
