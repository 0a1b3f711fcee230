"""Samples of the programs that a table leaves out. Their total prior is known; only their fit is estimated."""

from __future__ import annotations

import random
from collections import Counter
from functools import cache
from typing import Any

import numpy as np

from ..progress import Progress
from .forest import Forest, Ways
from .guards import meter
from .sums import Sums, logs
from .trees import Rule

ROUNDING = 1e-10  # a smaller share of the prior cannot be told from the error of the sums
MAX_PARTS = 400  # a sample with more rules above its kinds is not run
_STEPS_EACH = 200  # if samples loop or recurse for longer than this on average, fewer are taken


class _Outlines(Forest):
    """Programs outside the table, each down to where its subtrees are in it. Those are left as (kind, size).

    A program is outside if its root's level is past the table's, where a subtree that is itself outside counts as
    one level past. An item is (nonterminal, level, size), or (holes, the least that their levels add up to, size).
    """

    def __init__(self, sums: Sums) -> None:
        super().__init__()
        self.sums, self.table, self.past = sums, sums.table, sums.level + 1
        self.by_level = {head: self._by_level(head) for head in sums.kinds}
        self.at_least = cache(self._at_least)

    def _by_level(self, head: str) -> np.ndarray:
        """The mass of a nonterminal's programs, by size and level."""
        grammar, ends = self.sums.grammar, self.table.shelves[head].ends[: self.past]
        parts = np.split(self.sums.masses[:, self.sums.kinds[head]], ends[:-1], axis=1)
        inside = np.column_stack([part.sum(axis=1) for part in parts])
        every = np.exp(grammar._sized.masses((head,)) if grammar._sized else [grammar._every.ending[head]])
        outside = every - inside.sum(axis=1)
        return np.column_stack([inside, np.where(outside > ROUNDING * every, outside, 0)])

    def _at_least(self, holes: tuple[str, ...]) -> np.ndarray:
        """The mass of a row of holes, by total size and by the least that their levels add up to."""
        masses = np.zeros((len(self.sums.masses), self.past + 1))
        if not holes:
            masses[0, 0] = 1
            return masses
        levels = np.arange(self.past + 1)
        first, rest = self.by_level[holes[0]], self.at_least(holes[1:])[:, np.maximum(levels[:, None] - levels, 0)]
        for size in range(len(masses)):
            masses[size:] += rest[: len(masses) - size] @ first[size]
        return masses

    def ways(self, item: Any, best: bool) -> Ways:
        if item == self.root:
            start = self.sums.grammar.start
            return logs(self.by_level[start][:, -1]), lambda size: (None, [(start, self.past, size)])
        what, level, size = item
        if isinstance(what, tuple):
            return self._first_hole(what, level, size)
        if level < self.past:
            ends = self.table.shelves[what].ends
            kinds = self.sums.kinds[what][ends[level - 1] : ends[level]]
            return logs(self.sums.masses[size, kinds]), lambda position: ((int(kinds[position]), size), ())
        below, pairs = size - self.sums.bounded, zip(self.table.rules, self.table.costs, strict=True)
        rules = [(rule, max(0, self.past - cost)) for rule, cost in pairs if rule.head == what]
        masses = [self.at_least(rule.holes)[below, least] for rule, least in rules]
        scores = logs(masses) + [self.sums.grammar._scores[rule] for rule, _ in rules]
        ways = [(rule, [(rule.holes, least, below)] if rule.holes else []) for rule, least in rules]
        return scores, ways.__getitem__

    def _first_hole(self, holes: tuple[str, ...], least: int, size: int) -> Ways:
        rest = self.at_least(holes[1:])[size::-1, np.maximum(least - np.arange(self.past + 1), 0)]

        def way(position: int) -> Any:
            own, level = divmod(position, self.past + 1)
            later = [(holes[1:], max(0, least - level), size - own)] if holes[1:] else []
            return None, [(holes[0], level, own), *later]

        return logs(self.by_level[holes[0]][: size + 1] * rest).ravel(), way


class Tail:
    def __init__(self, sums: Sums, samples: int = 0, seed: int = 0, progress: Progress | None = None) -> None:
        self.sums, self.mass, self.samples = sums, 0.0, 0
        counts: Counter[tuple[Any, ...]] = Counter()
        outputs = []
        if not sums.complete:
            forest, draw, allowed = _Outlines(sums), random.Random(seed).random, meter.spent + _STEPS_EACH * samples
            self.mass = float(forest.by_level[sums.grammar.start][:, -1].sum())
            while self.mass and self.samples < samples and meter.spent < allowed:
                self.samples += 1
                if outline := tuple(forest.draw(draw, forest.root, MAX_PARTS) or ()):
                    if outline not in counts:
                        outputs.append(sums.table.outputs_of(self._function(outline)))
                    counts[outline] += 1
                if progress:
                    progress.update("Sampling larger programs", self.samples / samples)
        self.outlines, self.counts = list(counts), np.array(list(counts.values()), dtype=float)
        self.outputs = np.array(outputs, dtype=np.int32).reshape(len(counts), sums.outputs.shape[1])

    def _function(self, outline: tuple[Any, ...]) -> Any:
        builders, made = self.sums.grammar._interpreter.builders, list[Any]()
        for part in reversed(outline):
            is_rule = isinstance(part, Rule)
            made.append(
                builders[part](*[made.pop() for _ in part.holes]) if is_rule else self.sums.table.function(part[0])
            )
        return made[0]

    def mean_of(self, by_kind: np.ndarray) -> np.ndarray:
        """Each outline's log prior, given that of its kinds."""
        scores = self.sums.grammar._scores
        return np.array(
            [sum(scores[p] if isinstance(p, Rule) else by_kind[p[1], p[0]] for p in parts) for parts in self.outlines]
        )
