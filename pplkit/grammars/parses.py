"""The parses of a sentence, as an exact posterior that is read off the chart."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from ..errors import PPLValueError
from .base import TreeDistribution
from .chart import Chart
from .outside import Outside
from .packed import Packed, WordedAccount
from .trees import Pictured, Tree


class Spans(Pictured, dict[tuple[str, int, int], float]):
    """A probability for each (nonterminal, start, end), which covers words[start:end]. Any other span has 0."""

    pictured_by = "spans"
    words: tuple[str, ...] = ()
    inside = False  # whether these are P(words | nonterminal) rather than P(constituent | sentence)

    def __missing__(self, span: Any) -> float:
        match span:
            case (str(), int(start), int(end)) if 0 <= start < end <= len(self.words):
                return 0.0
        raise PPLValueError(
            f"{span!r} is not a span of these {len(self.words)} words. Give a nonterminal, a start and an end, as "
            'in ["NP", 0, 2] for the first two.'
        )


class Parses(Packed):
    """What `Grammar.parse` returns: a `Posterior` over trees, exact however many there are.

    >>> parses = Grammar("S -> S S | 'a'").parse("a a a")
    >>> parses.count(), round(parses.prob("(S (S a) (S (S a) (S a)))"), 2), round(parses.constituents()["S", 0, 2], 2)
    (2, 0.5, 0.5)
    """

    noun = "parses"
    pictured_by = "trees"

    def __init__(self, grammar: TreeDistribution, chart: Chart) -> None:
        evidence = chart.log_total - grammar._log_norm
        super().__init__(grammar, chart, WordedAccount("chart", log_evidence=evidence, text="Exact, by chart parsing."))
        self._chart, self.words = chart, chart.words

    def _log_posterior(self, tree: Tree) -> float:
        return min(0.0, self.grammar._score_tree(tree) - self.log_evidence)

    def score(self, x: Any) -> float:
        tree = Tree.read(x) if isinstance(x, str) else x
        return self._log_posterior(tree) if self.grammar.score(tree) > -inf and tree.words == self.words else -inf

    def count(self, most: float = inf) -> float:
        """The number of parses, as an integer; inf if they are endless, or to save time if more than `most`."""
        return self._chart.count(most)

    @cached_property
    def _outside(self) -> Outside:
        return Outside(self._chart)

    def entropy(self) -> float:
        return self._outside.entropy()

    def constituents(self) -> Spans:
        """The probability that the parse has each nonterminal over each span of one or more words."""
        form, uses = self._chart.form, self._outside.uses
        closure = form.solved(np.logaddexp)[1]
        visits = np.ones(len(uses))  # to a cell, on average, by a parse that gets there
        for parent, child, weight in zip(closure.parents, closure.children, closure.weights[:, 0], strict=True):
            if parent == child:
                visits[parent] += np.exp(weight)
            elif parent in form.labels and form.labels[parent] == form.labels.get(child):
                raise PPLValueError(
                    f"constituents() cannot combine max_nodes with rules by which {form.labels[parent]} derives just "
                    "itself. Leave out max_nodes, or estimate them from sampled(1000)."
                )
        return self._spans(uses / visits[:, None, None], inside=False)

    def chart(self) -> Spans:
        """The inside probabilities: that each nonterminal derives each span, whether or not a parse uses that."""
        return self._spans(np.exp(self._chart.inside), inside=True)

    def _spans(self, table: np.ndarray, inside: bool) -> Spans:
        spans = Spans()
        spans.words, spans.inside = self.words, inside
        for symbol, label in self._chart.form.labels.items():
            widths, starts = np.nonzero(table[symbol, 1:])
            for start, width in zip(starts.tolist(), (widths + 1).tolist(), strict=True):
                span = label, start, start + width
                spans[span] = min(1.0, spans.get(span, 0.0) + float(table[symbol, width, start]))
        return spans

    def _identity(self) -> Hashable:
        return self.grammar, self.words

    def __reduce__(self) -> tuple[Any, ...]:
        return self.grammar.parse, (self.words,), {"_names": self.names}  # type: ignore[attr-defined]
