"""Metropolis-Hastings over programs: pick a node, grow its subtree afresh, and keep the result or not."""

from __future__ import annotations

import random
from collections.abc import Callable
from functools import lru_cache
from math import exp, inf, log
from typing import Any, NamedTuple

from ..distributions import checks
from ..errors import ImpossibleEvidence, PPLValueError
from ..progress import Progress
from ..stack import deep_stack
from .examples import Examples
from .packed import seed_for
from .programs import Program, ProgramGrammar
from .trees import assemble

MAX_NODES = 500  # a chain never moves to a larger program
MAX_STEPS_TO_START = 50_000
_FITS_KEPT = 2_000  # the rest are large and seldom seen again, and would only keep the garbage collector busy
_IMPOSSIBLE = -12.0  # what a datum that rules a program out costs it, in a heated chain


class Step(NamedTuple):
    """One move of a chain, made or not."""

    before: Program
    cut: Program  # the subtree that was picked
    grown: Program | None  # what was grown in its place; None if that made the program too large
    proposal: Program | None
    chance: float  # of accepting the proposal
    accepted: bool

    def __repr__(self) -> str:
        if self.proposal is None:
            return f"{self.before}: what grew in place of {self.cut} was too large, rejected"
        outcome = "accepted" if self.accepted else "rejected"
        change = f"regrow {self.cut} as {self.grown}, giving {self.proposal}"
        return f"{self.before}: {change}; chance {self.chance:.3g}, {outcome}"


class Fit(NamedTuple):
    program: Program  # one copy to stand for all that are equal, so that a long chain holds few
    true: float  # the log likelihood
    softened: float  # the same, but never -inf, so that a heated chain can cross impossible ground

    def at(self, temperature: float) -> float:
        return self.true if temperature == 1 else self.softened / temperature


def fitter(examples: Examples) -> Callable[[Program], Fit]:
    @lru_cache(maxsize=_FITS_KEPT)
    def fit(program: Program) -> Fit:
        scores = examples.scores(program)
        true = sum(scores)
        if true > -inf:
            return Fit(program, true, true)
        floors = [_IMPOSSIBLE + (best if best > -inf else 0) for best in examples.perfect]
        softened = sum(score if score > -inf else floor for score, floor in zip(scores, floors, strict=True))
        return Fit(program, true, softened)

    return fit


class ProgramChain:
    """One chain of subtree regeneration, to step through by hand. `induce(..., method="mh")` runs several.

    A `temperature` other than 1 divides the log likelihood by it, and lets the chain cross programs that the data rule
    out.

    >>> grammar = ProgramGrammar({"E": {"E + E": 1, "1": 2, "2": 2}})
    >>> chain = ProgramChain(grammar, [((), 3)], start="1 + 2", seed=0)
    >>> step = chain.step()
    >>> str(step.before), chain.program()
    ('1 + 2', 3)
    """

    program: Program

    def __init__(
        self,
        grammar: ProgramGrammar,
        data: Any,
        likelihood: Any = None,
        *,
        start: str | Program | None = None,
        temperature: float = 1.0,
        seed: int | None = None,
    ) -> None:
        examples = Examples(grammar, data, likelihood)
        examples.try_out()
        temperature = checks.positive(self, "temperature", temperature)
        self._begin(examples, fitter(examples), random.Random(seed_for(seed)), temperature)
        if start is not None:
            self.program = grammar.program(start)
            if self.log_prior == -inf or self.program.size > MAX_NODES:
                raise PPLValueError(f"The chain cannot start at `{start}`, which is too large or has prior 0.")

    @classmethod
    def sharing(cls, examples: Examples, fit: Any, rng: random.Random, temperature: float) -> ProgramChain:
        """A chain that shares its data, and what is known of programs' fits, with others."""
        chain = cls.__new__(cls)
        chain._begin(examples, fit, rng, temperature)
        return chain

    def _begin(self, examples: Examples, fit: Callable[[Program], Fit], rng: random.Random, temperature: float) -> None:
        self._examples, self._fit, self._random, self.temperature = examples, fit, rng.random, temperature
        self.grammar = grammar = examples.grammar
        self._most = grammar.max_nodes or MAX_NODES
        self.steps = self.accepted = 0
        draws = (grammar._forest.draw(self._random, grammar._forest.root, self._most) for _ in range(1_000))
        derivation = next(filter(None, draws), None)
        if derivation is None:
            raise PPLValueError(f"A chain needs programs of at most {MAX_NODES} nodes. {grammar._every.advice()}")
        self.program = assemble(derivation, grammar._make)

    @property
    def log_prior(self) -> float:
        return self.grammar.score(self.program)

    @property
    def log_likelihood(self) -> float:
        return self._fit(self.program).true

    @property
    def acceptance_rate(self) -> float | None:
        return self.accepted / self.steps if self.steps else None

    def step(self) -> Step:
        """Propose one change, accept it or not, and say what happened."""
        before, grammar = self.program, self.grammar
        cut, path = _descend(before, int(self._random() * before.size))
        derivation = grammar._every.draw(self._random, cut.label, self._most - before.size + cut.size)
        self.steps += 1
        if derivation is None:
            return Step(before, cut, None, None, 0.0, False)
        grown = proposal = assemble(derivation, grammar._make)
        for parent, hole in reversed(path):
            proposal = grammar._make(parent.rule, (*parent.subtrees[:hole], proposal, *parent.subtrees[hole + 1 :]))
        # The subtree comes from the prior, so the priors cancel. What is left is the fit, and the odds of the pick.
        fit = self._fit(proposal)
        old, new = self._fit(before).at(self.temperature), fit.at(self.temperature)
        chance = 1.0 if old == -inf else exp(min(0.0, new - old + log(before.size / proposal.size)))
        if accepted := self._random() < chance:
            self.program = fit.program
            self.accepted += 1
        return Step(before, cut, grown, proposal, chance, accepted)

    def run(self, steps: int) -> list[Program]:
        """Take so many steps, and return the program after each."""
        steps, visited = checks.count("run", "steps", steps), list[Program]()
        with deep_stack(), Progress() as progress:
            for done in range(steps):
                self.step()
                visited.append(self.program)
                progress.update("Running the chain", done / steps)
        self._examples.check_unchanged()
        return visited

    def reach_possible(self, progress: Progress) -> None:
        """Walk, drawn towards programs that fit more of the data, until the data do not rule this one out."""
        wanted = self.temperature
        for done in range(MAX_STEPS_TO_START):
            if self.log_likelihood > -inf:
                self.temperature, self.steps, self.accepted = wanted, 0, 0
                return
            self.temperature = 3.0 * 2 ** (done // 200 % 4)
            self.step()
            progress.update("Looking for a start", done / MAX_STEPS_TO_START)
        raise no_program_found(f"in {MAX_STEPS_TO_START:,} steps")

    def __repr__(self) -> str:
        return f"ProgramChain(at {self.program}, after {self.steps:,} steps)"


def no_program_found(where: str) -> ImpossibleEvidence:
    return ImpossibleEvidence(
        f"No program that fits all the data was found {where}. There is none, or it is too improbable to find. "
        "Check the data against the rules, add rules that make it shorter, or allow for noise with "
        "likelihood=noisy_match(...)."
    )


def _descend(program: Program, number: int) -> tuple[Program, list[tuple[Program, int]]]:
    """The node at this place in reading order, and each of its ancestors with the hole that leads to it."""
    path = []
    while number:
        number -= 1
        for hole, subtree in enumerate(program.subtrees):
            if number < subtree.size:
                path.append((program, hole))
                program = subtree
                break
            number -= subtree.size
    return program, path
