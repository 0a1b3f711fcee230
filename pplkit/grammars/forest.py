"""A weighted set of derivations, packed so that it can be sampled, ranked and counted without being listed.

A grammar, the parses of a sentence and the programs that fit some data are all forests. Each says only in which
ways an item can be expanded.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, cached_property
from heapq import heappop, heappush
from itertools import count
from math import inf, prod
from typing import Any, NamedTuple

import numpy as np

from ..distributions import Categorical
from ..errors import PPLRecursionError
from ..progress import Progress
from ..stack import deep_stack

MAX_NODES = 100_000  # in a tree that is drawn at random
MAX_DEPTH = 5_000

Way = tuple[Any, Sequence[Hashable]]  # the rule that it adds to the derivation, if any, and the items left to expand
Ways = tuple[Any, Callable[[int], Way]]  # the log weight of each way with all below it, and the way at each position


class _Options(NamedTuple):
    scores: np.ndarray  # of the ways that are possible
    cumulative: list[float]
    way: Callable[[int], Way]


class Forest:
    root: Hashable = "root"

    def __init__(self) -> None:
        self._options: dict[Hashable, _Options] = {}
        self._menus: dict[Hashable, Categorical] = {}
        self._orders: dict[Hashable, tuple[np.ndarray, Callable[[int], Way]]] = {}

    def ways(self, item: Any, best: bool) -> Ways:
        """A way's weight counts all the derivations below it, or if `best` only the likeliest."""
        raise NotImplementedError

    def names(self, item: Any, options: _Options) -> Sequence[Any]:
        """What a model's run records as its choice among the options."""
        return range(len(options.scores))

    def advice(self) -> str:
        """How to make the trees smaller."""
        return "Give the grammar max_nodes=, or give its recursive rules less weight."

    def _too_large(self) -> PPLRecursionError:
        return PPLRecursionError(f"A tree grew past {MAX_NODES:,} nodes or {MAX_DEPTH:,} levels. {self.advice()}")

    def options(self, item: Hashable) -> _Options:
        if item not in self._options:
            scores, way = self.ways(item, False)
            scores = np.asarray(scores)
            possible = (scores > -inf).nonzero()[0]
            scores = scores[possible]
            cumulative = np.exp(scores - scores.max(initial=-inf)).cumsum().tolist()
            self._options[item] = _Options(scores, cumulative, cache(lambda index: way(int(possible[index]))))
        return self._options[item]

    def draw(self, random: Callable[[], float], item: Hashable, most: int = MAX_NODES) -> list[Any] | None:
        """A random derivation from `item`, or None if it has more than `most` rules."""
        derivation: list[Any] = []
        pending, known = [item], self._options
        while pending:
            item = pending.pop()
            _, cumulative, way = known.get(item) or self.options(item)
            if not cumulative or len(derivation) > most:
                return None
            rule, children = way(bisect_right(cumulative, random() * cumulative[-1], hi=len(cumulative) - 1))
            if rule is not None:
                derivation.append(rule)
            pending += children[::-1]
        return derivation if len(derivation) <= most else None

    def drawn(self, rng: np.random.Generator) -> list[Any]:
        derivation = self.draw(rng.random, self.root)
        if derivation is None:
            raise self._too_large()
        return derivation

    def chosen(self) -> list[Any]:
        """A random derivation, by one choice at a time that inference can see."""
        derivation: list[Any] = []
        with deep_stack():
            self._choose(self.root, derivation, 0)
        return derivation

    def _choose(self, item: Hashable, derivation: list[Any], depth: int) -> None:
        """This recurses so that MH, which finds a choice again by its call path, keeps subtrees apart."""
        if depth > MAX_DEPTH or len(derivation) > MAX_NODES:
            raise self._too_large()
        options, index = self.options(item), 0
        if len(options.scores) > 1:
            if item not in self._menus:
                self._menus[item] = Categorical.from_scores(self.names(item, options), options.scores.tolist())
            index = self._menus[item].position(self._menus[item].sample()) or 0
        rule, children = options.way(index)
        if rule is not None:
            derivation.append(rule)
        for child in children:
            self._choose(child, derivation, depth + 1)

    def _order(self, item: Hashable) -> tuple[np.ndarray, Callable[[int], Way]]:
        """How far each way falls short of the best, from the least, and the way at each rank."""
        if item not in self._orders:
            scores, way = self.ways(item, True)
            costs = -np.asarray(scores)
            order = costs.argsort(kind="stable")[: np.count_nonzero(costs < inf)]
            self._orders[item] = costs[order] - costs[order[0]], cache(lambda rank: way(int(order[rank])))
        return self._orders[item]

    def ranked(self) -> Iterator[list[Any]]:
        """Every derivation, the likeliest first.

        Each is an earlier one up to some item, then that item's next way, then the best ways to the end. Both the
        rules so far and the items to come are linked lists, so that a waiting derivation costs one entry.
        """
        ties = count()
        waiting: list[tuple[float, int, float, int, Any, Any]] = [(0.0, next(ties), 0.0, 0, None, (self.root, None))]
        while waiting:
            _, _, loss, rank, done, pending = heappop(waiting)
            while pending:
                item, later = pending
                losses, way = self._order(item)
                if rank + 1 < len(losses):
                    heappush(waiting, (loss + float(losses[rank + 1]), next(ties), loss, rank + 1, done, pending))
                rule, children = way(rank)
                loss, rank, pending = loss + float(losses[rank]), 0, later
                done = done if rule is None else (rule, done)
                for child in reversed(children):
                    pending = child, pending
            derivation = []
            while done:
                rule, done = done
                derivation.append(rule)
            yield derivation[::-1]

    def count(self, most: float = inf) -> float:
        """The number of derivations, as an exact integer; inf if they are endless, or more than `most`."""
        counts: dict[Hashable, int] = {}
        path = {self.root: self._counting(self.root, counts)}
        with Progress() as progress:
            while path:
                item = next(reversed(path))
                needed = next(path[item], None)
                if needed in path or counts.get(item, 0) > most:
                    return inf
                if needed is None:
                    del path[item]
                    progress.update("Counting", len(counts) / (len(counts) + 100 * len(path) + 1))
                else:
                    path[needed] = self._counting(needed, counts)
        return counts[self.root]

    def _counting(self, item: Hashable, counts: dict[Hashable, int]) -> Iterator[Hashable]:
        """Count one item's derivations, pausing to name each item that must be counted first."""
        scores, way = self.ways(item, False)
        total = 0
        for position in np.flatnonzero(np.asarray(scores) > -inf).tolist():
            children = way(position)[1]
            yield from (child for child in children if child not in counts)
            total += prod([counts[child] for child in children])
        counts[item] = total

    @cached_property
    def endless(self) -> bool:
        return self.count() == inf


def listed(ways: Sequence[tuple[float, Any, Sequence[Hashable]]]) -> Ways:
    """Ways that are few enough to be written out, each as (log weight, rule, items)."""
    return [way[0] for way in ways], lambda position: ways[position][1:]
