"""Weighs a table and its tail by the likelihood. Only this is done again when the noise changes."""

from __future__ import annotations

from functools import cached_property
from math import exp, inf, log
from typing import Any

import numpy as np

from ..distributions import formulas
from ..distributions.formulas import log_add, log_sum
from .examples import Examples
from .forest import Forest, Way, Ways
from .sums import logs
from .tail import ROUNDING, Tail


class Weighing(Forest):
    """The posterior's forest. The root's ways are the start's kinds at each size, then the tail's samples."""

    def __init__(self, tail: Tail, examples: Examples) -> None:
        super().__init__()
        self.tail, self.sums, self.examples = tail, tail.sums, examples
        self._kinds = self.sums.kinds[examples.grammar.start]
        self.outputs = np.concatenate([self.sums.outputs, tail.outputs])
        self.fits = np.zeros(len(self.outputs))  # the log likelihood of each kind, then of each sample
        self.best_fit = 0.0  # that any program could have, as far as is known
        objects = self.sums.table.values.objects
        for group in examples.groups:
            numbers, inverse = np.unique(self.outputs[:, group[0]], return_inverse=True)
            outputs = [objects[number] for number in numbers.tolist()]
            scores = np.sum([[examples.score(datum, output) for output in outputs] for datum in group], axis=0)
            self.fits += scores[inverse]
            self.best_fit += max(examples.best_score(group), float(scores.max(initial=-inf)))
        # Samples that were too large to run are taken to be like the others.
        self._log_per_sample = formulas.log(tail.mass / max(1.0, tail.counts.sum()))
        masses = logs(self.sums.masses[:, self._kinds].sum(axis=0))
        self.weights = np.concatenate([masses, logs(tail.counts) + self._log_per_sample]) + self.fits
        self.log_summed = log_sum(self.weights[: len(self._kinds)])
        self.log_total = log_add(self.log_summed, log_sum(self.weights[len(self._kinds) :]))

    def without_tail(self) -> Weighing:
        return Weighing(Tail(self.sums), self.examples)

    def share(self, log_weight: float) -> float:
        return exp(min(log_weight - self.log_total, 50.0)) if self.log_total > -inf else inf

    @property
    def summed_share(self) -> float:
        return self.share(self.log_summed)

    @property
    def error_bound(self) -> float:
        """The share that the tail would have if all of it fitted perfectly."""
        log_most = log(self.tail.mass + ROUNDING) + self.best_fit
        return exp(log_most - log_add(log_most, self.log_summed)) if log_most > -inf else 0.0

    @cached_property
    def sampling_error(self) -> float:
        """The standard error of the tail's share."""
        if not self.tail.samples or self.log_total == -inf:
            return 0.0
        counts, shares = self.tail.counts, np.exp(self.weights[len(self._kinds) :] - self.log_total)
        variance = (shares**2 / counts).sum() - shares.sum() ** 2 / max(1.0, counts.sum())
        return float(max(variance, 0.0) ** 0.5 + shares.sum() * (1 - counts.sum() / self.tail.samples))

    @property
    def lucky_sample(self) -> float:
        """The share that one more sample would have if it fitted perfectly."""
        return self.share(self._log_per_sample + self.best_fit)

    @property
    def unseen_program(self) -> float:
        """About the most that one program of the tail could have."""
        return self.share(self.best_fit + log(self.sums.frontier))

    def _by_size(self, own: np.ndarray, sampled: np.ndarray) -> np.ndarray:
        count = len(self._kinds)
        return np.concatenate([(own[:, self._kinds] + self.fits[:count]).ravel(), sampled + self.fits[count:]])

    def ways(self, item: Any, best: bool) -> Ways:
        if item != self.root:
            return self.sums.ways(item, best)
        own = logs(self.sums.bests if best else self.sums.masses)
        sampled = self.tail.mean_of(own) if best else logs(self.tail.counts) + self._log_per_sample

        def way(position: int) -> Way:
            size, place = divmod(position, max(1, len(self._kinds)))
            if position < len(own) * len(self._kinds):
                return None, [(int(self._kinds[place]), size)]
            return None, self.tail.outlines[position - len(own) * len(self._kinds)]

        return self._by_size(own, sampled), way

    def entropy(self) -> float:
        """The log evidence, minus the mean of log prior plus log likelihood."""
        shares = np.exp(self.ways(self.root, False)[0] - self.log_total)
        scores = self._by_size(self.sums.mean_scores, self.tail.mean_of(self.sums.mean_scores))
        return max(0.0, self.log_total - float(shares[shares > 0] @ scores[shares > 0]))
