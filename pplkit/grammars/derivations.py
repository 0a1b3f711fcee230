"""The derivations of a set of weighted rules: all that end, or all up to a size."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from math import exp, inf, log
from typing import Any

import numpy as np

from . import equations
from .forest import Forest, Ways, listed
from .trees import Rule


def reachable(starts: Iterable[Any], following: Callable[[Any], Iterable[Any]]) -> list[Any]:
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for item in found:
        fresh = [other for other in dict.fromkeys(following(item)) if other not in seen]
        seen.update(fresh)
        found += fresh
    return found


def by_their_heads(rules: Iterable[Rule]) -> dict[str, list[Rule]]:
    by_head: dict[str, list[Rule]] = {}
    for rule in rules:
        by_head.setdefault(rule.head, []).append(rule)
    return by_head


def heads_below(heads: Iterable[str], by_head: Mapping[str, list[Rule]]) -> list[str]:
    """These nonterminals, and all that their derivations can use."""
    return reachable(heads, lambda head: [hole for rule in by_head.get(head, ()) for hole in rule.holes])


class Derivations(Forest):
    """An item is a nonterminal. Only the rules that have some weight, and that the start can reach, are kept."""

    def __init__(self, start: str, scores: Mapping[Rule, float]) -> None:
        super().__init__()
        self.root = self.start = start
        by_head = by_their_heads(rule for rule, score in scores.items() if score > -inf)
        self.by_head = {head: by_head[head] for head in heads_below([start], by_head)}
        self.scores = {rule: scores[rule] for rules in self.by_head.values() for rule in rules}
        self.terms = [(rule.head, score, rule.holes) for rule, score in self.scores.items()]
        self.best = equations.likeliest(self.terms)

    @cached_property
    def ending(self) -> dict[Hashable, float]:
        """The log probability that a derivation from each nonterminal ends."""
        heads = list(self.by_head)
        if len(self.best) == len(heads) and equations.dies_out(self.terms, heads):  # as in most grammars
            return dict.fromkeys(heads, 0.0)
        return dict.fromkeys(heads, -inf) | {h: min(0.0, x) for h, x in equations.totals(self.terms).items()}

    @property
    def log_total(self) -> float:
        return self.ending[self.start]

    def ways(self, item: str, best: bool) -> Ways:
        below = self.best if best else self.ending
        rules = self.by_head[item]
        return listed([(self.scores[r] + sum([below.get(h, -inf) for h in r.holes]), r, r.holes) for r in rules])

    def names(self, item: str, options: Any) -> Sequence[Rule]:
        return [options.way(index)[0] for index in range(len(options.scores))]

    def entropy(self) -> float:
        surprise: dict[Hashable, float] = dict.fromkeys(self.by_head, 0.0)
        for head, score, _ in self.terms:
            surprise[head] -= exp(score) * score
        return equations.accumulated(self.terms, surprise)[self.start]

    def advice(self) -> str:
        """Names the rules that make a tree grow fastest."""
        growth = {}
        for rule, score in self.scores.items():
            if rule.holes:
                growth[rule] = (rule.head not in self.best, rule.head in rule.holes, score + log(len(rule.holes)))
        worst = sorted(growth, key=growth.__getitem__, reverse=True)
        named = [rule for rule in worst[:40] if rule.head in heads_below(rule.holes, self.by_head)][:4] or worst[:4]
        return (
            f"Give less weight to {'; '.join(map(str, named))}, or condition on the size by giving the grammar "
            "max_nodes=, as in max_nodes=30."
        )


class SizedDerivations(Forest):
    """An item is a row of holes and the number of nodes that they have between them."""

    def __init__(self, every: Derivations, max_nodes: int) -> None:
        super().__init__()
        self.every, self.max_nodes = every, max_nodes
        rows: list[tuple[str, ...]] = [(), *((head,) for head in every.by_head)]
        rows += [rule.holes[skip:] for rule in every.scores for skip in range(len(rule.holes))]
        self._rows = {row: index for index, row in enumerate(dict.fromkeys(rows))}
        self._sums = self._by_size(np.logaddexp)
        self.log_total = float(np.logaddexp.reduce(self.masses((every.start,))))

    def _by_size(self, add: np.ufunc) -> np.ndarray:
        rows, rules = self._rows, self.every.scores
        splits = [(index, rows[row[:1]], rows[row[1:]]) for row, index in rows.items() if len(row) > 1]
        longer, firsts, rests = np.array(splits, dtype=int).reshape(-1, 3).T
        heads = equations.Groups(np.array([rows[rule.head,] for rule in rules]))
        bodies, scores = np.array([rows[rule.holes] for rule in rules]), np.array(list(rules.values()))
        table = np.full((len(rows), self.max_nodes + 1), -inf)
        table[0, 0] = 0.0
        for size in range(1, self.max_nodes + 1):
            heads.add_into(table[:, size], scores + table[bodies, size - 1], add)
            table[longer, size] = add.reduce(table[firsts, : size + 1] + table[rests, size::-1], axis=1)
        return table

    @cached_property
    def _bests(self) -> np.ndarray:
        return self._by_size(np.maximum)

    def masses(self, holes: tuple[str, ...], best: bool = False) -> np.ndarray:
        """The log probability that the holes are filled with 0, 1, 2, ... nodes in all."""
        return (self._bests if best else self._sums)[self._rows[holes]]

    def ways(self, item: Any, best: bool) -> Ways:
        if item == self.root:
            start = (self.every.start,)
            return self.masses(start, best), lambda size: (None, [(start, size)])
        holes, size = item
        if len(holes) > 1:
            first, rest = holes[:1], holes[1:]
            scores = self.masses(first, best)[: size + 1] + self.masses(rest, best)[size::-1]
            return scores, lambda own: (None, [(first, own), (rest, size - own)])
        rules, weight = self.every.by_head[holes[0]], self.every.scores
        return listed(
            [
                (weight[r] + self.masses(r.holes, best)[size - 1], r, [(r.holes, size - 1)] if r.holes else [])
                for r in rules
            ]
        )

    def entropy(self) -> float:
        """The entropy of each item's own choice, times how often the item is used."""
        uses: dict[Hashable, float] = {self.root: 1.0}
        # An item leads only to smaller ones, or to shorter rows of the same size.
        items = [(row, size) for size in range(self.max_nodes, 0, -1) for row in self._rows if row]
        total = 0.0
        for item in [self.root, *items]:
            if item in uses:
                scores, way = self.ways(item, False)
                shares = np.asarray(scores) - np.logaddexp.reduce(scores)
                for position in np.flatnonzero(shares > -inf).tolist():
                    flow = uses[item] * exp(shares[position])
                    total -= flow * float(shares[position])
                    for child in way(position)[1]:
                        uses[child] = uses.get(child, 0.0) + flow
        return total
