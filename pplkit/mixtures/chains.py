"""Several chains of sweeps from very different starts, run until they agree."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from math import inf

import numpy as np

from .. import estimates
from ..account import DISAGREEMENT
from ..errors import OutOfBudget, PPLValueError
from .blocked import move_borders
from .families import scores_in_each
from .gibbs import sweep
from .problem import Problem, in_order_of_use
from .split_merge import split_or_merge

CHAINS = 4
MOST_LABELS = 300_000_000  # kept over all sweeps
_STARTS = (1, 20, 4, 10)  # clusters
_MOST_PROPOSALS = 12  # to split or merge, in one sweep
_MOST_PASSES = 16  # of blocked Gibbs, before one sweep
_PROBES = 4

Report = Callable[[float], None]


class Chain:
    def __init__(self, problem: Problem, clusters: int, rng: np.random.Generator, probes: np.ndarray) -> None:
        self.problem, self.rng, self.probes = problem, rng, probes
        self.history: list[np.ndarray] = []  # the start, then the labels after each sweep
        self.watched: list[tuple[float, ...]] = []
        self.proposals = self.proposed = self.accepted = 0
        self.passes = 1
        statistics = problem.family.statistics
        founders = statistics[rng.permutation(problem.size)[:clusters]]
        batches = np.array_split(statistics, 1 + statistics.size // 100_000)
        # Rounded, so that every machine breaks ties alike.
        nearest = [scores_in_each(problem.family, founders, batch).round(9).argmax(axis=1) for batch in batches]
        self._record(in_order_of_use(np.concatenate(nearest)))

    def step(self, *, tune: bool) -> None:
        """Tuning stops with burn-in: a chain that kept adapting would not have the posterior as its limit."""
        problem, labels = self.problem, self.history[-1].astype(int)
        if tune or not self.proposals:  # enough pairs that about one shares a cluster, and so proposes a split
            self.proposals = min(round(problem.size**2 / np.square(np.bincount(labels)).sum()), _MOST_PROPOSALS)
        moved = move_borders(problem, labels, self.passes, self.rng)
        if tune:  # passes pay only where many points lie on a border
            self.passes = min(1 + int(200 * np.mean(moved != labels)), _MOST_PASSES)
        labels = sweep(problem, moved, self.rng)
        for _ in range(self.proposals if problem.size > 1 else 0):
            before, labels = labels, split_or_merge(problem, labels, self.rng)
            self.proposed += 1
            self.accepted += labels is not before
        self._record(labels)

    def _record(self, labels: np.ndarray) -> None:
        """Labels mean nothing across chains, so watch their number, the fit, and the company that some points keep."""
        sizes = np.bincount(labels)
        company = np.bincount(labels, np.sin(np.arange(len(labels)) + 1.0))[labels[self.probes]]
        self.history.append(labels.astype(np.min_scalar_type(len(sizes))))
        self.watched.append((len(sizes), round(self.problem.log_joint(labels), 6), int(sizes @ sizes), *company))


class Chains:
    def __init__(self, problem: Problem, number: int, seed: int) -> None:
        rng = np.random.default_rng(seed)
        probes = rng.permutation(problem.size)[:_PROBES]
        self.problem, self.burn = problem, 0
        self.all = [Chain(problem, _STARTS[index % 4], own, probes) for index, own in enumerate(rng.spawn(number))]

    @property
    def length(self) -> int:
        """The sweeps that each chain has made."""
        return len(self.all[0].history) - 1

    @property
    def longest(self) -> int:
        return MOST_LABELS // (max(self.problem.size, 300) * len(self.all))

    def run(self, length: int, burn: int, report: Report) -> None:
        """Lengthen each chain, and count its first `burn` sweeps as burn-in."""
        if length > self.longest:
            raise PPLValueError(
                f"crp_mixture keeps every sweep, and for {self.problem.size:,} points has room for "
                f"{self.longest * len(self.all):,}, burn-in included. Ask for fewer samples."
            )
        self.burn = burn
        while self.length < length:
            tune = self.length < burn
            for chain in self.all:
                chain.step(tune=tune)
                report((len(chain.history) - 1) / length)

    def kept(self) -> list[np.ndarray]:
        return [labels for chain in self.all for labels in chain.history[self.burn + 1 :]]

    def diagnose(self) -> estimates.Diagnostics:
        """The effective size and R-hat are the worst of all that is watched; the error is that of the mean count."""
        watched = [row for chain in self.all for row in chain.watched[self.burn + 1 :]]
        counts = estimates.of_chains([row[0] for row in watched], len(self.all))
        return replace(
            estimates.of_chains(watched, len(self.all)), mcse=counts.mcse, mcse_of="the mean number of clusters"
        )

    def run_until_trusted(self, wanted: int, max_sweeps: int | None, report: Report) -> None:
        budget = min((max_sweeps or 100 * max(wanted, 200)) // len(self.all), self.longest)
        length, burn, ess, rhat = min(40 + wanted // 2, budget), 40, 0.0, inf
        while length > max(self.length, burn + 10):
            expected = max(1, wanted / ess * self.length / length) if ess else 2  # keeps the bar from filling early
            self.run(length, burn, lambda done, expected=expected: report(done / expected))  # type: ignore[misc]
            found = self.diagnose()
            ess, rhat = found.ess or 0.0, found.rhat or inf
            if ess >= wanted and rhat <= DISAGREEMENT:
                return
            if length > budget / 4 and 10 * ess < wanted * length / budget:
                break
            if rhat > 1.2:  # the chains have yet to forget their starts
                burn = length // 2
            length = min(burn + int((length - burn) * np.clip(1.05 * wanted / max(ess, 1), 1.2, 2)), budget)
        sweeps = self.length * len(self.all)
        state = f"worth {ess:,.0f} independent draws, with R-hat {rhat:.2f}" if ess else "too few"
        raise OutOfBudget(
            f"crp_mixture reached no trustworthy answer: after {sweeps:,} sweeps the samples are {state}. It takes "
            f"{wanted:,}, from chains that agree. Try max_runs={max(5 * sweeps, 10_000):_}, or a broader component, "
            'or look at the chains with viz(crp_mixture(data, method="mh").cluster_count(), kind="trace").'
        )


def default_worth(points: int) -> int:
    """A sweep costs more as the data grow, while each one says more about them, so fewer are asked for."""
    return int(np.clip(50_000 // points, 100, 1000))
