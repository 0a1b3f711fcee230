"""Builds programs bottom-up, and merges those that give the same outputs on the data.

A *kind* is a nonterminal with a row of outputs, one for each of its contexts. A *step* says that a rule, with these
kinds in its holes, gives that kind. A program is in the table if every node of it is a step, so a finite table holds
endlessly many programs: once x + 0 is known to be of x's kind, (x + 0) + 0 comes free.

Steps are tried level by level. A step's level is its rule's cost plus the levels at which its kinds were first found.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache, reduce
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from ..progress import Progress
from .contexts import UNKNOWN, Contexts, Values
from .examples import Examples
from .guards import attempt, meter
from .trees import Rule, Tree

_BLOCK = 20_000  # values worked out between looks at the budget and the progress bar
_OPAQUE_WORK = 3  # a whole expression's run, or a new kind that merges with nothing, beside one rule's


class _OverBudget(Exception):
    pass


class _Effort:
    """The work on a table so far, with the loops and calls of the programs that it ran."""

    def __init__(self, work: float, budget: float, progress: Progress) -> None:
        self.total, self._budget, self._progress, self._spent = work, budget, progress, meter.spent

    def add(self, work: float) -> None:
        self.total += work + meter.spent - self._spent
        self._spent = meter.spent
        self._progress.update("Summing programs", self.total / self._budget)
        if self.total > 2 * self._budget:
            raise _OverBudget


class Batch(NamedTuple):
    """One rule's steps at one level."""

    holes: list[np.ndarray]  # the kind in each hole
    rows: np.ndarray
    outputs: np.ndarray | None  # for each datum, if the rule is one of the start's


class Shelf:
    """The kinds of one nonterminal, in order of level. A row that starts below 0 is unknown, and like no other."""

    def __init__(self, width: int) -> None:
        self.kinds = np.zeros(0, dtype=np.int64)
        self.rows = np.zeros((0, width), dtype=np.int32)
        self.ends = [0]  # how many kinds have each level or less
        self.by_row: dict[bytes, int] = {}


class Table:
    def __init__(self, examples: Examples, costs: Mapping[Rule, int], last_level: int) -> None:
        self.examples, self._interpreter = examples, examples.grammar._interpreter
        self.rules, self.costs, self._last_level = list(costs), list(costs.values()), last_level
        self.values = Values()
        self.contexts = contexts = Contexts(examples, self.values)
        self._known = {head: contexts.are_known(head) for head in contexts.columns}
        self.shelves = {head: Shelf(len(c) if self._known[head] else 1) for head, c in contexts.columns.items()}
        self._objects = {head: list(map(contexts.objects, c)) for head, c in contexts.columns.items()}
        self.level, self.work = 0, 0.0
        self.level_ends = [0]  # how many steps have each level or less
        self.outputs = np.zeros((0, len(examples.inputs)), dtype=np.int32)  # of the start's kinds, by datum
        self._slowness = 1.0  # the last level's work, over what was expected of it
        # One column for each step: its rule, its kind, then its holes' kinds. Kind 0 pads the rules with fewer holes.
        self.steps = np.zeros((2 + max(1, *(len(rule.holes) for rule in self.rules)), 0), dtype=np.int64)
        self._origins = [-1]  # the step that found each kind
        self.function = cache(self._function)
        self._shortcut = cache(self._shortcut_for)

    @property
    def kind_count(self) -> int:
        return len(self._origins)

    def is_complete(self) -> bool:
        """Whether every step that there can be has been taken."""
        deepest = {head: shelf.ends.index(shelf.ends[-1]) for head, shelf in self.shelves.items()}
        possible = [
            cost + sum(deepest[hole] for hole in rule.holes)
            for rule, cost in zip(self.rules, self.costs, strict=True)
            if all(deepest[hole] for hole in rule.holes)
        ]
        return self.level >= max(possible)

    def grow(self, budget: float, progress: Progress) -> None:
        """Add whole levels, for as long as the work stays within the budget."""
        while self.level < self._last_level and not self.is_complete():
            counts = [self._count(index) for index in range(len(self.rules))]
            expected = sum(count * self._work_per_step(index) for index, count in enumerate(counts) if count)
            if self.work + expected * self._slowness > budget:
                break
            effort = _Effort(self.work, budget, progress)
            try:
                self._add_level({index: self._apply(index, effort) for index, count in enumerate(counts) if count})
            except _OverBudget:
                break
            self._slowness = max(1.0, (effort.total - self.work) / max(expected, 100))
            self.work = effort.total
        self.examples.check_unchanged()
        self.values.check_unchanged()

    def close(self) -> None:
        """Release what only further growth would need."""
        self._last_level = self.level
        for shelf in self.shelves.values():
            shelf.by_row.clear()

    def _count(self, index: int) -> float:
        """How many steps a rule has at the next level."""
        room = self.level + 1 - self.costs[index]
        per_level = [np.diff(self.shelves[hole].ends[: room + 1], prepend=0.0) for hole in self.rules[index].holes]
        counts = reduce(np.convolve, per_level, np.ones(1)) if room >= 0 else ()
        return float(counts[room]) if 0 <= room < len(counts) else 0.0

    def _work_per_step(self, index: int) -> float:
        head = self.rules[index].head
        if not self._known[head]:
            return _OPAQUE_WORK * (len(self.examples.inputs) + 1 if head == self.examples.grammar.start else 1)
        width = self.shelves[head].rows.shape[1]
        return 1 + (width - 1) / 6 if self._shortcut(index) else _OPAQUE_WORK * width

    def _combinations(self, index: int) -> list[np.ndarray]:
        """For each hole, the place on its shelf of its kind in each of the rule's steps at the next level."""
        holes = self.rules[index].holes
        room, places = np.array([self.level + 1 - self.costs[index]]), list[np.ndarray]()
        for number, hole in enumerate(holes):
            ends = np.array(self.shelves[hole].ends)
            later = [np.diff(self.shelves[other].ends, prepend=0.0) for other in holes[number + 1 :]]
            fillable = np.flatnonzero(reduce(np.convolve, later, np.ones(1)))  # the later holes' possible totals
            levels = room[:, None] - fillable
            sources, _ = np.nonzero(valid := (levels > 0) & (levels < len(ends)))
            levels = levels[valid]
            sizes = ends[levels] - ends[levels - 1]
            sources = np.repeat(sources, sizes)
            own = np.arange(len(sources)) + np.repeat(ends[levels] - sizes.cumsum(), sizes)
            room, places = room[sources] - np.repeat(levels, sizes), [*(p[sources] for p in places), own]
        return places

    def _apply(self, index: int, effort: _Effort) -> Batch:
        rule, places = self.rules[index], self._combinations(index)
        holes = [self.shelves[hole].kinds[own] for hole, own in zip(rule.holes, places, strict=True)]
        width = self.shelves[rule.head].rows.shape[1]
        rows = np.full((len(places[0]) if places else 1, width), UNKNOWN, dtype=np.int32)

        def function(step: int) -> Callable[..., Any]:
            return self._interpreter.builders[rule](*[self.function(int(kinds[step])) for kinds in holes])

        if self._known[rule.head]:
            for step in self._fill_from_values(index, places, rows, effort):
                run = function(step)
                rows[step] = [self.values.number(attempt(run, *objects)) for objects in self._objects[rule.head]]
                effort.add(_OPAQUE_WORK * width)
        else:
            effort.add(_OPAQUE_WORK * len(rows))
        if rule.head != self.examples.grammar.start:
            return Batch(holes, rows, None)
        outputs = rows[:, self.contexts.of_data if self._known[rule.head] else [0] * len(self.examples.inputs)]
        for step in np.flatnonzero((outputs < 0).any(axis=1)).tolist():
            outputs[step] = self.outputs_of(function(step))
            effort.add(_OPAQUE_WORK * outputs.shape[1])
        return Batch(holes, rows, outputs)

    def outputs_of(self, function: Callable[..., Any]) -> list[int]:
        return [self.values.keep(output) for output in self.examples.predictions(function)]

    def _fill_from_values(self, index: int, places: list[np.ndarray], rows: np.ndarray, effort: _Effort) -> list[int]:
        """Fill the rows that follow from the holes' rows, and list the steps that must be run instead."""
        rule, work = self.rules[index], self._work_per_step(index)
        holes = [(self.shelves[hole].rows, own) for hole, own in zip(rule.holes, places, strict=True)]
        quick = np.full(len(rows), self._shortcut(index) is not None)
        for known, own in holes:
            quick &= known[own, 0] >= 0
        # A rule that calls or loops may be slow, so the budget is looked at more often.
        size = max(1, _BLOCK // (1 if self._interpreter.templates[rule].is_plain else 20) // int(work))
        steps = np.flatnonzero(quick)
        for block in (steps[first : first + size] for first in range(0, len(steps), size)):
            rows[block] = self._from_values(index, [known[own[block]] for known, own in holes])
            effort.add(len(block) * work)
        return np.flatnonzero(~quick).tolist()

    def _shortcut_for(self, index: int) -> tuple[Callable[..., Any], list[np.ndarray], list[np.ndarray]] | None:
        """A rule's function of values, the numbers of its variables by context, and its holes' columns."""
        rule, interpreter = self.rules[index], self._interpreter
        projections = self.contexts.projections(rule) if rule.holes else None
        if projections is None:
            return None
        template, contexts = interpreter.templates[rule], np.array(list(self.contexts.columns[rule.head]))
        used = {name: contexts[:, at] for at, name in enumerate(interpreter.variables) if name in template.uses}
        function = interpreter.compiled(template.step_source(list(used), interpreter.unsure))
        return function, list(used.values()), projections

    def _from_values(self, index: int, holes: list[np.ndarray]) -> np.ndarray:
        """Apply the rule once to each distinct combination of values."""
        shortcut = self._shortcut(index)
        assert shortcut is not None
        function, variables, projections = shortcut
        holes = [rows[:, columns] for rows, columns in zip(holes, projections, strict=True)]
        arguments = [array.ravel() for array in np.broadcast_arrays(*variables, *holes)]
        codes = np.zeros(len(arguments[0]), dtype=np.int64)
        for position, numbers in enumerate(arguments):
            if position > 1:  # renumbered, so that they cannot overflow
                codes = np.unique(codes, return_inverse=True)[1]
            codes = codes * len(self.values.objects) + numbers
        _, firsts, inverse = np.unique(codes, return_index=True, return_inverse=True)
        objects = [map(self.values.objects.__getitem__, numbers[firsts].tolist()) for numbers in arguments]
        results = np.fromiter(map(self.values.number, map(attempt, repeat(function), *objects)), np.int32)
        return results[inverse].reshape(holes[0].shape)

    def _function(self, kind: int) -> Callable[..., Any]:
        """The first expression of a kind, which can stand for any other."""
        index, _, *holes = self.steps[:, self._origins[kind]].tolist()
        return self._interpreter.builders[self.rules[index]](*[self.function(hole) for hole in holes if hole])

    def _add_level(self, found: dict[int, Batch]) -> None:
        blocks, total = [self.steps], self.steps.shape[1]
        for index, (kinds, rows, outputs) in found.items():
            shelf = self.shelves[self.rules[index].head]
            unknown = np.flatnonzero(rows.min(axis=1) < 0)
            rows[unknown, 0] = -1 - total - unknown
            keys = rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel().tolist()
            step_of = dict(zip(keys, range(len(keys)), strict=True))
            new = [step for key, step in step_of.items() if key not in shelf.by_row]
            numbers = range(self.kind_count, self.kind_count + len(new))
            shelf.by_row.update(zip(map(keys.__getitem__, new), numbers, strict=True))
            shelf.kinds = np.concatenate([shelf.kinds, np.arange(numbers.start, numbers.stop)])
            shelf.rows = np.concatenate([shelf.rows, rows[new]])
            if outputs is not None:
                self.outputs = np.concatenate([self.outputs, outputs[new]])
            self._origins += [total + step for step in new]
            block = np.zeros((len(self.steps), len(keys)), dtype=np.int64)
            block[0], block[1] = index, list(map(shelf.by_row.__getitem__, keys))
            block[2 : 2 + len(kinds)] = kinds or 0
            blocks.append(block)
            total += len(keys)
        self.steps = np.concatenate(blocks, axis=1)
        self.level += 1
        self.level_ends.append(total)
        for shelf in self.shelves.values():
            shelf.ends.append(len(shelf.kinds))

    def finder(self, steps: np.ndarray) -> Callable[[Tree], int | None]:
        """A function that gives a program's kind, or None if these steps do not make it."""
        numbers = {rule: index for index, rule in enumerate(self.rules)}
        keys = np.ascontiguousarray(np.delete(steps, 1, axis=0).T).view(f"V{8 * (len(steps) - 1)}").ravel()
        order = np.argsort(keys)
        keys = keys[order]

        @cache
        def kind_of(tree: Tree) -> int | None:
            holes = [kind_of(subtree) for subtree in tree.subtrees]
            if None in holes:
                return None
            key = np.array([numbers[tree.rule], *holes, *[0] * (len(steps) - 2 - len(holes))]).view(keys.dtype)[0]
            at = int(np.searchsorted(keys, key))
            return int(steps[1, order[at]]) if at < len(keys) and keys[at] == key else None

        return kind_of
