"""Sums over endlessly many derivations, found by solving the equations that the rules make. All in logs."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from graphlib import TopologicalSorter
from math import exp, expm1, inf, log, prod
from typing import Any

import numpy as np

from ..distributions.formulas import log_sum
from ..errors import PPLValueError

# The unknown on the left, a log weight, and the unknowns that it is multiplied by.
Term = tuple[Any, float, Sequence[Any]]

MAX_CLOSURE = 16_000_000  # entries in the matrix
_ROUNDING = 1e-13  # of a sum of probabilities


def likeliest(terms: Sequence[Term]) -> dict[Hashable, float]:
    """The weight of each unknown's best derivation. Those with none are left out."""
    best: dict[Hashable, float] = {}
    changed = True
    while changed:
        changed = False
        for head, weight, children in reversed(terms):  # grammars are mostly written from the top down
            score = weight + sum([best.get(child, -inf) for child in children])
            if score > best.get(head, -inf):
                best[head], changed = score, True
    return best


def totals(terms: Sequence[Term]) -> dict[Hashable, float]:
    """The weight of all of each unknown's finite derivations: the least solution. Those with none are left out.

    On the very edge of not ending, where default weights often put a grammar, a total is off by the square root of
    the error in the totals below it. A few such layers would lose every digit, so a total of 1 is found exactly.
    """
    best = likeliest(terms)
    possible = [term for term in terms if term[1] > -inf and all(child in best for child in term[2])]
    found: dict[Hashable, float] = {}
    for layer in _layers(possible):
        own: list[Term] = []
        weights: dict[Hashable, list[float]] = {}
        for head, weight, children in layer:
            weight += sum([found.get(child, 0.0) for child in children])
            own.append((head, weight, [child for child in children if child not in found]))
            weights.setdefault(head, []).append(weight)
        sums = {head: log_sum(listed) for head, listed in weights.items()}
        if max(map(abs, sums.values())) < _ROUNDING and dies_out(own, list(sums)):
            found |= dict.fromkeys(sums, 0.0)
        else:
            found |= _by_newton(own) if any(children for _, _, children in own) else sums
    return found


def _layers(terms: Sequence[Term]) -> Iterator[list[Term]]:
    """The terms of each set of unknowns that depend on one another, after those of all else that they depend on."""
    if not terms:
        return iter([])
    from scipy.sparse import coo_array, csgraph  # slow to import, and few grammars need it

    place = {head: index for index, head in enumerate(dict.fromkeys(head for head, _, _ in terms))}
    links = np.array([(place[head], place[child]) for head, _, children in terms for child in children], np.int32)
    graph = coo_array((np.ones(len(links)), tuple(links.reshape(-1, 2).T)), shape=(len(place), len(place)))
    layer_of = dict(zip(place, csgraph.connected_components(graph, connection="strong")[1].tolist(), strict=True))
    layers: dict[int, list[Term]] = {}
    order: TopologicalSorter[int] = TopologicalSorter()
    for head, weight, children in terms:
        layers.setdefault(layer_of[head], []).append((head, weight, children))
        order.add(layer_of[head], *{layer_of[child] for child in children} - {layer_of[head]})
    return map(layers.__getitem__, order.static_order())


def _by_newton(terms: Sequence[Term]) -> dict[Hashable, float]:
    best = likeliest(terms)
    place = {unknown: index for index, unknown in enumerate(best)}
    # Measured against its best derivation, no unknown is too small for a float.
    scaled = [
        (place[head], exp(weight + sum(map(best.__getitem__, children)) - best[head]), [place[c] for c in children])
        for head, weight, children in terms
    ]
    x = np.ones(len(best))
    for _ in range(200):
        residual, slopes, values = -x, np.eye(len(x)), x.tolist()
        for head, weight, children in scaled:
            term = weight * prod([values[child] for child in children])
            residual[head] += term
            for child in children:
                slopes[head, child] -= term / values[head]
        if (residual <= 4e-16 * x).all():
            break
        try:
            step = np.linalg.solve(slopes, residual / x)
        except np.linalg.LinAlgError:  # a loop that is certain, to a float's precision
            break
        x = x * (1 + step)
        if step.max() < 1e-14:
            break
    return {unknown: best[unknown] + log(x[index]) for unknown, index in place.items()}


def _offspring(terms: Sequence[Term], unknowns: Sequence[Hashable]) -> np.ndarray:
    """How many of each unknown one step makes from each, on average, if the weights are probabilities."""
    place = {unknown: index for index, unknown in enumerate(unknowns)}
    means = np.zeros((len(place), len(place)))
    for head, weight, children in terms:
        for child in children:
            means[place[head], place[child]] += exp(weight)
    return means


def dies_out(terms: Sequence[Term], unknowns: Sequence[Hashable], growth: float = 1 + 1e-9) -> bool:
    """Whether in the long run each generation of a derivation is, on average, under `growth` times the last."""
    means = _offspring(terms, unknowns)
    try:
        sizes = np.linalg.solve(growth * np.eye(len(means)) - means, np.ones(len(means)))
    except np.linalg.LinAlgError:
        return False
    # The solution may be ruined by rounding, but any positive vector that grows so little bounds the eigenvalues.
    return bool(((sizes > 0) & (sizes < inf)).all() and (means @ sizes <= (growth + 1e-12) * sizes).all())


def accumulated(terms: Sequence[Term], gains: dict[Hashable, float]) -> dict[Hashable, float]:
    """The expected total over a derivation, if each use of an unknown gains so much; inf if the size has no mean."""
    found: dict[Hashable, float] = {}
    for layer in _layers(terms):
        own: list[Term] = []
        gained = {head: gains[head] for head, _, _ in layer}
        for head, weight, children in layer:
            gained[head] += exp(weight) * sum([found.get(child, 0.0) for child in children])
            own.append((head, weight, [child for child in children if child not in found]))
        heads = list(gained)
        if all(gain < inf for gain in gained.values()) and dies_out(own, heads, 1 - 1e-7):
            means = np.linalg.solve(np.eye(len(heads)) - _offspring(own, heads), list(gained.values()))
            found |= dict(zip(heads, means.tolist(), strict=True))
        else:
            found |= dict.fromkeys(heads, inf)
    return found


class Groups:
    """Adds rows of numbers into the rows that `targets` name, several to each. Much quicker than `ufunc.at`."""

    def __init__(self, targets: np.ndarray) -> None:
        self.order = np.argsort(targets, kind="stable")
        self.targets, self.starts = np.unique(targets[self.order], return_index=True)

    def add_into(self, table: np.ndarray, rows: np.ndarray, add: np.ufunc) -> None:
        if len(self.order):
            table[self.targets] = add(table[self.targets], add.reduceat(rows[self.order], self.starts))


class Closure:
    """The weight of every path of one or more steps from a parent to a child, loops included (Kleene's method)."""

    def __init__(self, parents: np.ndarray, children: np.ndarray, weights: np.ndarray, add: np.ufunc) -> None:
        self.add, real = add, weights > -inf
        tops, rows = np.unique(parents[real], return_inverse=True)
        bottoms, columns = np.unique(children[real], return_inverse=True)
        if len(tops) * len(bottoms) > MAX_CLOSURE:
            raise PPLValueError(
                f"The grammar is too large: {len(tops):,} of its symbols can begin with {len(bottoms):,} others, and "
                f"the limit is {MAX_CLOSURE:,} such pairs. Use fewer nonterminals and long rules, or lower max_nodes."
            )
        paths = np.full((len(tops), len(bottoms)), -inf)
        add.at(paths, (rows, columns), weights[real])
        for _, row, column in zip(*np.intersect1d(tops, bottoms, return_indices=True), strict=True):
            if paths[row, column] > -1e-9:
                raise PPLValueError(
                    "The grammar has a loop of rules, such as A -> A or A -> A B, whose probability is within 1e-9 "
                    "of 1, which is too close to sum. Give the rules that leave the loop more weight."
                )
            laps = 0.0 if add is np.maximum else -log(-expm1(paths[row, column]))
            above, below = np.flatnonzero(paths[:, column] > -inf), np.flatnonzero(paths[row] > -inf)
            block = np.ix_(above, below)
            paths[block] = add(paths[block], paths[above, column, None] + laps + paths[row, below])
        rows, columns = np.nonzero(paths > -inf)
        self.parents, self.children, self.weights = tops[rows], bottoms[columns], paths[rows, columns, None]
        self._by_parent, self._by_child = Groups(self.parents), Groups(self.children)

    def climb(self, table: np.ndarray) -> None:
        """Give each parent's row what its children's rows hold."""
        self._by_parent.add_into(table, self.weights + table[self.children], self.add)

    def descend(self, table: np.ndarray) -> None:
        """Give each child's row what its parents' rows hold."""
        self._by_child.add_into(table, self.weights + table[self.parents], self.add)
