"""Runs chains over programs, each alone or as the coldest of a ladder of heated ones that swap their programs."""

from __future__ import annotations

import random
from collections.abc import Callable
from itertools import pairwise
from math import exp, inf
from statistics import median
from typing import Any

from ..account import Account
from ..inference.chains import Plan
from ..progress import Progress
from .chains import Fit, ProgramChain, fitter, no_program_found
from .examples import Examples
from .programs import Program

_MOST_RUNGS = 8


class Ladder:
    """A hot chain roams between good programs, and swaps hand what it finds down to the cold one."""

    def __init__(self, examples: Examples, fit: Callable[[Program], Fit], rng: random.Random, heats: list[float]):
        self.rungs = [ProgramChain.sharing(examples, fit, rng, temperature) for temperature in heats]
        self.cold, self._fit, self._random = self.rungs[0], fit, rng.random

    def step(self) -> None:
        for rung in self.rungs:
            rung.step()
        for colder, hotter in pairwise(self.rungs):
            low, high = self._fit(colder.program), self._fit(hotter.program)
            now = low.at(colder.temperature) + high.at(hotter.temperature)
            swapped = high.at(colder.temperature) + low.at(hotter.temperature)
            if now == -inf or self._random() < exp(min(0.0, swapped - now)):
                colder.program, hotter.program = hotter.program, colder.program


def _temperatures(examples: Examples, fit: Callable[[Program], Fit], rng: random.Random) -> list[float]:
    """From 1 up to where a program from the prior fits about as well as a perfect one."""
    fits = [fit(ProgramChain.sharing(examples, fit, rng, 1).program).softened for _ in range(100)]
    hottest = min(max(4.0, max(sum(examples.perfect), *fits) - median(fits)), 1e6)
    count = next((count for count in range(3, _MOST_RUNGS) if hottest ** (1 / (count - 1)) < 1.8), _MOST_RUNGS)
    return [hottest ** (rung / (count - 1)) for rung in range(count)]


def run_chains(
    examples: Examples, method: str, plan: Plan, seed: int, refresh: Any = None
) -> tuple[list[Program], Account]:
    """`refresh(program, random)` is a further move that leaves the posterior as it is; from None it gives a start."""
    rng, fit = random.Random(seed), fitter(examples)
    heats = _temperatures(examples, fit, rng) if method == "tempered" else [1.0]
    count, burn, each = plan.chains, plan.burn, plan.each * plan.thin
    visited, accepted = [], 0
    with Progress() as progress:
        for number in range(count):
            ladder = Ladder(examples, fit, rng, heats)
            if method == "mh":
                ladder.cold.reach_possible(progress)
            if refresh:
                ladder.cold.program = refresh(None, rng.random) or ladder.cold.program
            for step in range(-burn, each):
                if step == 0:
                    if ladder.cold.log_likelihood == -inf:
                        raise no_program_found(f"in a chain's {burn:,} steps of burn-in (raise burn= to look longer)")
                    accepted -= ladder.cold.accepted
                ladder.step()
                if refresh and step % 10 == 0:
                    ladder.cold.program = refresh(ladder.cold.program, rng.random)
                if step >= 0 and (step + 1) % plan.thin == 0:
                    visited.append(ladder.cold.program)
                progress.update("Running chains", (number + (step + burn) / (each + burn)) / count)
            accepted += ladder.cold.accepted
    examples.check_unchanged()
    return visited, Account(method, sampled=True, chains=count, acceptance_rate=accepted / (each * count))
