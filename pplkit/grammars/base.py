"""What both kinds of grammar are: an immutable distribution over trees."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from math import exp, fsum, inf, log
from typing import Any

import numpy as np

from ..distributions import Distribution, checks, formulas
from ..distributions.base import Outcome
from ..distributions.formulas import log_sum
from ..errors import PPLRecursionError, PPLTypeError, PPLValueError, warn
from ..progress import Progress
from ..values import show
from .derivations import Derivations, SizedDerivations, by_their_heads, heads_below
from .trees import Rule, Tree, assemble

MAX_RULES = 100_000
MAX_NONTERMINALS = 2_000
MAX_LISTED = 20_000  # trees
_TRIED_IF_ENDLESS = 400
_NODES_PAST_THE_END = 200
_MAX_SIZE_WORK = 300_000_000


class TreeDistribution(Distribution):
    """Expand the start, then each nonterminal in turn, by a rule chosen in proportion to its weight."""

    largest_max_nodes = 1_000

    def __init__(self, start: str, weighted: Iterable[tuple[Rule, float]], max_nodes: int | None) -> None:
        self._weights: dict[Rule, float] = {}
        for rule, weight in weighted:
            self._weights[rule] = self._weights.get(rule, 0.0) + weight
        self._scores = self._normalised(start)
        self._every = Derivations(start, self._scores)
        if start not in self._every.best:
            stuck = ", ".join(head for head in self._every.by_head if head not in self._every.best)
            raise PPLValueError(
                f"No derivation from {start} can end: every rule for {show(stuck)} leads back among these. "
                "Add a rule with no nonterminal in it, with a weight above 0."
            )
        self._max_nodes = None if max_nodes is None else checks.count(self, "max_nodes", max_nodes, 1)
        self._sized = None if self._max_nodes is None else self._limited(self._max_nodes)
        self._forest = self._sized or self._every
        self._log_norm = self._sized.log_total if self._sized else 0.0

    def _normalised(self, start: str) -> dict[Rule, float]:
        by_head = by_their_heads(self._weights)
        if len(self._weights) > MAX_RULES or len(by_head) > MAX_NONTERMINALS:
            raise PPLValueError(
                f"The grammar has {len(self._weights):,} rules and {len(by_head):,} nonterminals, and the limits are "
                f"{MAX_RULES:,} and {MAX_NONTERMINALS:,}. Leave out the rarest."
            )
        used = set(heads_below([start], by_head))
        if unused := [head for head in by_head if head not in used]:
            warn(f"No rule leads from the start, {start}, to {show(', '.join(unused))}. Is the start the first rule?")
        scores = {}
        for head, rules in by_head.items():
            logs = [formulas.log(self._weights[rule]) for rule in rules]
            total = log_sum(logs)
            if not -inf < total < inf:
                raise PPLValueError(f"At least one rule for {head} must have a weight above 0, and all must be finite.")
            scores.update({rule: score - total for rule, score in zip(rules, logs, strict=True)})
        return scores

    def _limited(self, max_nodes: int) -> SizedDerivations:
        splits = sum(max(0, len(holes) - 1) for holes in {rule.holes for rule in self._every.scores})
        largest = min(self.largest_max_nodes, int((_MAX_SIZE_WORK / (splits + 1)) ** 0.5))
        if max_nodes > largest:
            raise PPLValueError(f"max_nodes can be at most {largest:,} for this grammar. Lower it, or leave it out.")
        sized = SizedDerivations(self._every, max_nodes)
        if sized.log_total == -inf:
            raise PPLValueError(f"Every tree of this grammar has more than {max_nodes} nodes. Raise max_nodes.")
        return sized

    @property
    def start(self) -> str:
        """The nonterminal at the root of every tree."""
        return self._every.start

    @property
    def max_nodes(self) -> int | None:
        return self._max_nodes

    @property
    def rules(self) -> dict[str, dict[str, float]]:
        """A copy of the rules, in the form that the constructor takes: {nonterminal: {alternative: weight}}."""
        table: dict[str, dict[str, float]] = {self.start: {}}
        for rule, weight in self._weights.items():
            table.setdefault(rule.head, {})[rule.alternative()] = weight
        return table

    @property
    def prob_of_ending(self) -> float:
        """The probability that a derivation ends. The trees' probabilities add up to this."""
        return exp(self._forest.log_total - self._log_norm)

    def _make(self, rule: Rule, subtrees: tuple[Any, ...]) -> Any:
        return Tree.of(rule, subtrees)

    def _check_ends(self) -> None:
        if self.prob_of_ending < 1 - 1e-9:
            raise PPLRecursionError(
                f"A derivation in this grammar may never end: {100 * (1 - self.prob_of_ending):.3g}% of them do not. "
                + self._every.advice()
            )

    def sample(self) -> Any:
        """A random tree. In a model, each rule that it uses is a choice of its own."""
        self._check_ends()
        return assemble(self._forest.chosen(), self._make)

    def draw(self, rng: np.random.Generator) -> Any:
        self._check_ends()
        return assemble(self._forest.drawn(rng), self._make)

    def _score_tree(self, tree: Tree) -> float:
        if tree.label != self.start or tree.size > (self._max_nodes or inf):
            return -inf
        return fsum([self._scores.get(rule, -inf) for rule in tree.rules()]) - self._log_norm

    def ranked(self) -> Iterator[Outcome]:
        trees = (assemble(derivation, self._make) for derivation in self._forest.ranked())
        return with_rests(((tree, self._score_tree(tree)) for tree in trees), self.prob_of_ending)

    def top(self, n: int = 10) -> list[tuple[Any, float]]:
        """The n likeliest (tree, probability) pairs, the largest first."""
        return likeliest(self.ranked(), n)

    def is_endless(self) -> bool:
        return self._sized is None and self._every.endless

    def bulk(self) -> Iterator[tuple[Any, float]]:
        self._check_ends()
        return iter(listing(self.ranked(), self._forest.count(MAX_LISTED), "trees", "Use top(n) or sample()."))

    def support(self) -> Any:
        """The trees, the likeliest first: a list, or an iterator if they are too many for one."""
        trees = (tree for tree, _, _ in self.ranked())
        return trees if self._forest.count(MAX_LISTED) == inf else list(trees)

    def entropy(self) -> float:
        self._check_ends()
        return self._forest.entropy()

    def _identity(self) -> Hashable:
        return self.start, frozenset(self._weights.items()), self._max_nodes


def alternatives(owner: str, table: Mapping[Any, Any]) -> Iterator[tuple[str, str, float]]:
    """(nonterminal, alternative, weight) for each rule of a grammar that is given as Python data."""
    if not table:
        raise PPLValueError(f"{owner}: there are no rules. Give at least one.")
    for head, options in table.items():
        if isinstance(options, (set, frozenset)):
            options = sorted(options, key=str)
        listed = options if isinstance(options, (list, tuple, range)) else [options]
        pairs = list(options.items()) if isinstance(options, Mapping) else [(option, 1) for option in listed]
        if not pairs:
            raise PPLValueError(f"{owner}: {head} has no alternatives. Give it at least one.")
        for text, weight in pairs:
            if not isinstance(head, str) or not isinstance(text, (str, int, float)):
                raise PPLTypeError(
                    f"{owner}: write the rules as {{nonterminal: {{alternative: weight}}}}, with each nonterminal and "
                    f"alternative as one string, not {head!r} and {show(text)}."
                )
            yield head, str(text), checks.positive(owner, f"the weight of {head} -> {text}", weight, or_zero=True)


def likeliest(ranked: Iterator[Outcome], n: Any) -> list[tuple[Any, float]]:
    """The first n. Ties go by their text, not by rounding, as far as a short look past the nth can tell."""
    n = checks.count("top", "n", n)
    if n > MAX_LISTED:
        raise PPLValueError(f"top: n can be at most {MAX_LISTED:,}. To read on past that, loop over ranked().")
    ties: list[list[tuple[Any, float]]] = []
    beyond = 0
    with Progress() as progress:
        for done, (tree, score, _) in enumerate(ranked):
            is_tied = bool(ties) and abs(ties[-1][0][1] - score) < 1e-9
            beyond += tree.size * (done >= n)
            if done >= n and (not is_tied or beyond > _NODES_PAST_THE_END):
                break
            if not is_tied:
                ties.append([])
            ties[-1].append((tree, score))
            progress.update("Ranking", done / n)
    ordered = [sorted(tied, key=lambda pair: str(pair[0])) if len(tied) > 1 else tied for tied in ties]
    return [(tree, exp(tied[0][1])) for tied in ordered for tree, _ in tied][:n]


def with_rests(scored: Iterable[tuple[Any, float]], left: float = 1.0) -> Iterator[Outcome]:
    """Add to each (value, score) a bound on the mass of that value and all that follow."""
    for value, score in scored:
        yield value, score, min(0.0, log(max(left, 0.0) + 1e-13))  # the margin is for rounding in `left`
        left -= exp(score)


def listing(ranked: Iterator[Outcome], count: float, what: str, advice: str) -> list[tuple[Any, float]]:
    """Every (value, score) pair if there are few enough, or else all that matter if those are few."""
    if count <= MAX_LISTED:
        return [(value, score) for value, score, _ in ranked]
    found: list[tuple[Any, float]] = []
    for value, score, rest in ranked:
        if rest < log(1e-12):
            return found
        if len(found) >= _TRIED_IF_ENDLESS or rest > score + log(_TRIED_IF_ENDLESS / 10):
            raise TooMany(f"There are over {MAX_LISTED:,} {what}, too many to go through one by one. {advice}")
        found.append((value, score))
    return found


class TooMany(PPLValueError):
    """The trees cannot be listed."""
