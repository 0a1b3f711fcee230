"""What can come next: the probability of each beginning of a sentence, summed over all the ways to go on."""

from __future__ import annotations

from math import inf, log

import numpy as np

from ..distributions.formulas import log_sum
from ..progress import Progress
from .chart import Chart
from .equations import Groups
from .trees import Pictured


class Surprisal(Pictured, list[tuple[str | None, float]]):
    """A (word, bits) pair for each word of a sentence, and last for None, its end."""

    pictured_by = "spans"


class Prefixes:
    def __init__(self, chart: Chart) -> None:
        self.chart = chart
        form, length = chart.form, len(chart.words)
        # The weight of all the contexts in which each symbol is the next thing to start at each position.
        self.expected = np.full((len(form.symbols), length + 1), -inf)
        self.expected[form.starts, 0] = 0.0
        by_right = Groups(form.rights)
        with Progress() as progress:
            for position in range(length + 1):
                column, starts = self.expected[:, position : position + 1], np.arange(position)
                if position:
                    finished = chart.inside[:, position - starts, starts]
                    begun = np.logaddexp.reduce(self.expected[form.heads, :position] + finished[form.lefts], axis=1)
                    by_right.add_into(column, (form.weights + begun)[:, None], np.logaddexp)
                form.left_corners.descend(column)
                progress.update("Predicting", (position / (length + 1)) ** 2)

    def log_weight(self, position: int, word: str | None) -> float:
        """Of the sentences that have the chart's words up to `position`, and then this word."""
        if word is None:
            return self.chart.log_sentence(position)
        symbols = self.chart.form.lexicon.get(word, {})
        return log_sum([float(self.expected[symbol, position]) + weight for symbol, (weight, _) in symbols.items()])

    def following(self, position: int) -> dict[str | None, float]:
        """The log weight of each word that is possible at a position, the likeliest first."""
        weights = {word: self.log_weight(position, word) for word in [*self.chart.form.lexicon, None]}
        possible = [pair for pair in weights.items() if pair[1] > -inf]
        return dict(sorted(possible, key=lambda pair: -round(pair[1], 9)))

    def viable(self) -> int:
        """How many of the words some sentence starts with."""
        words = self.chart.words
        return next((at for at, word in enumerate(words) if self.log_weight(at, word) == -inf), len(words))

    def surprisal(self) -> Surprisal:
        form, words = self.chart.form, [*self.chart.words, None]
        weights = [log_sum(form.ending[form.starts].tolist())]
        weights += [self.log_weight(position, word) for position, word in enumerate(words)]
        return Surprisal((word, max(0.0, (weights[at] - weights[at + 1]) / log(2))) for at, word in enumerate(words))
