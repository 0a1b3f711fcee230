"""Posteriors over programs: one that is backed by a sum, and one that holds samples."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from math import inf
from typing import Any

import numpy as np

from ..account import Account
from ..errors import PPLTypeError
from ..estimates import Diagnostics
from ..posterior import Posterior
from ..runtime import current
from ..stack import deep_stack
from ..values import freeze, show, snapshot
from .base import MAX_LISTED
from .examples import Examples, key_of
from .guards import FAILED, attempt
from .packed import OverTrees, Packed, WordedAccount
from .programs import Program, ProgramGrammar
from .search import Verdict
from .trees import Pictured

_COMPARED = 200  # of the likeliest programs, and of the most visited


class Curve(Pictured):
    """What `ProgramPosterior.curve` returns."""

    pictured_by = "programs"

    def __init__(self, posterior: ProgramPosterior, xs: list[Any]) -> None:
        examples, (self.name,), self.xs = posterior._examples, posterior.grammar.inputs, xs
        self.data = [(x, output) for (x,), output in zip(examples.inputs, examples.outputs, strict=True)]
        self.predictions = [posterior.predict(x) for x in xs]
        programs: dict[Hashable, Program] = {}
        for program, _ in posterior.top(200):
            programs.setdefault(freeze(self._outputs(program)), program)
        # The likeliest curves: the best program of each, the probability of all its programs, and their outputs.
        curves = [(ys, p) for ys, p in posterior.marginal(cache(self._outputs)).top(3) if freeze(ys) in programs]
        self.likeliest = [(programs[freeze(ys)], p, ys) for ys, p in curves if p > 0.005 or p == curves[0][1]]

    def _outputs(self, program: Program) -> list[Any]:
        return [_output(program, (x,)) for x in self.xs]

    def __repr__(self) -> str:
        return f"Curve(at {len(self.xs)} values of {self.name})"


class Visits(Pictured):
    """What `ProgramPosterior.visits` returns. Its `rows` are (program, true probability, visits), likeliest first."""

    pictured_by = "programs"

    def __init__(self, truth: ProgramPosterior, visited: list[Program]) -> None:
        counts, self.steps = Counter(visited), len(visited)
        true = dict(truth.top(_COMPARED))
        true |= {program: truth.prob(program) for program, _ in counts.most_common(_COMPARED) if program not in true}
        self.rows = [(program, p, counts[program]) for program, p in true.items()]

    def __repr__(self) -> str:
        return f"Visits(in {self.steps:,} steps)"


class ProgramPosterior(OverTrees):
    """What `induce` returns: a `Posterior` over programs, which can also predict.

    >>> grammar = ProgramGrammar({"E": ["x", "x + x", "x * x"]}, inputs=["x"])
    >>> posterior = induce(grammar, [((2,), 4)])
    >>> round(posterior.prob("x * x"), 2), round(posterior.predict(3).prob(9), 2), posterior.log_likelihood("x")
    (0.5, 0.5, -inf)
    """

    pictured_by = "programs"
    grammar: Any
    _examples: Examples

    def log_likelihood(self, program: str | Program) -> float:
        """Of all the data."""
        with deep_stack():
            return float(sum(self._examples.scores(self.grammar.program(program))))

    def log_joint(self, program: str | Program) -> float:
        """The log prior plus the log likelihood: the log posterior, but for a constant."""
        prior = self.grammar.score(program)
        return prior if prior == -inf else prior + self.log_likelihood(program)

    def predict(self, *inputs: Any) -> Posterior:
        """The distribution of the programs' own outputs, without noise. Those that raise give None."""
        names = self.grammar.inputs
        if len(inputs) != len(names):
            raise PPLTypeError(f"predict needs a value for each input, {list(names)}, but got {len(inputs)}.")
        return self._predict(snapshot(inputs)).named("output")

    def _predict(self, inputs: tuple[Any, ...]) -> Posterior:
        with deep_stack():
            return self.marginal(cache(lambda program: _output(program, inputs)))

    def curve(self, xs: Sequence[float]) -> Curve:
        """The predictions along a grid of values of the one input, which `viz` draws with their uncertainty."""
        if len(self.grammar.inputs) != 1 or not hasattr(xs, "__len__") or isinstance(xs, str) or len(xs) < 2:
            raise PPLTypeError(
                f"curve needs a grammar with one input and a list of its values, as in curve(range(10)), not "
                f"{list(self.grammar.inputs)} and {show(xs)}. For other programs, use predict(*inputs)."
            )
        with deep_stack():
            return Curve(self, snapshot(list(xs)))

    def visits(self, chain: Posterior | Sequence[Program]) -> Visits:
        """How often a chain visited each program, which `viz` draws against this posterior's probabilities."""
        visited = chain.samples if isinstance(chain, Posterior) and chain.account.sampled else chain
        if not isinstance(visited, Sequence) or not visited or not all(isinstance(p, Program) for p in visited):
            raise PPLTypeError(
                'visits needs the programs that a chain visited: induce(..., method="mh"), or chain.run(steps). '
                "Call it on the true posterior, as in induce(...).visits(chain.run(1000))."
            )
        return Visits(self, list(visited))


def _output(program: Program, inputs: tuple[Any, ...]) -> Any:
    return _tidied(attempt(program._interpreter.whole(program._function), *snapshot(inputs)))


def _tidied(output: Any) -> Any:
    """Outputs that differ only by rounding are one prediction."""
    if output is FAILED or (isinstance(output, (float, complex)) and output != output):
        return None
    if isinstance(output, float):
        return int(rounded) if (rounded := float(f"{output:.12g}")).is_integer() and abs(rounded) < 1e12 else rounded
    return type(output)(map(_tidied, output)) if type(output) in (list, tuple) else output


class ListedPrograms(ProgramPosterior):
    def __init__(self, examples: Examples, programs: Sequence[Program], log_weights: Any, account: Account) -> None:
        self._examples, self.grammar = examples, examples.grammar
        super().__init__(programs, log_weights, account, "program")

    def score(self, x: Any) -> float:
        if isinstance(x, Program):
            return super().score(x)
        program = self.grammar.program(x)
        if self.grammar.score(x) <= self.grammar.score(program) + 1e-12:
            return super().score(program)
        return self._by_text.score(str(program))  # the rules give this text in several ways

    @cached_property
    def _by_text(self) -> Posterior:
        return self.marginal(str)

    def given(self, event: Callable[[Any], Any]) -> Posterior:
        kept = super().given(event)
        return ListedPrograms(self._examples, kept._values, kept._log_weights, kept.account)


class SummedPrograms(ProgramPosterior, Packed):
    noun = "programs"
    grammar: ProgramGrammar

    def __init__(self, verdict: Verdict, searched: bool = False) -> None:
        self._weighing = weighing = verdict.weighing
        self._examples, self._verdict = weighing.examples, verdict
        account = WordedAccount("sum", log_evidence=weighing.log_total - weighing.examples.grammar._log_norm)
        text = "Exact, by summing over every program."
        if not weighing.sums.complete:
            worth = 4 / max(verdict.margin, 1e-9) ** 2
            account = replace(account, cut_off=True, error_bound=weighing.error_bound, inner_ess=worth)
            text = (
                f"About {min(self.exact_share, 0.999):.1%} of the answer is summed exactly; the rest lies on larger "
                f"programs. Each probability is right to about {100 * max(verdict.margin, 0.001):.2g}% of its size"
                f"{', unless a far larger program fits better: tempered chains found none' * searched}."
            )
            if not verdict.trusted:
                text = "Rough: the sum was cut off while larger programs could still change the answer."
        Packed.__init__(self, weighing.examples.grammar, weighing, replace(account, text=text))
        self._names = "program"

    @property
    def exact_share(self) -> float:
        """An estimate of how much of the posterior lies on the programs that were summed exactly."""
        most = max(0.0, 1 - self._verdict.margin / 2)  # the samples may have seen none of the rest
        return min(self._weighing.summed_share, most)

    @cached_property
    def _diagnostics(self) -> Diagnostics:
        return Diagnostics() if self.exact else Diagnostics(self.account.inner_ess, self._verdict.margin / 2)

    def _log_posterior(self, tree: Any) -> float:
        return min(0.0, self.log_joint(tree) - self.log_evidence)

    def score(self, x: Any) -> float:
        self.inform(current.get())
        return self._log_posterior(x)

    def entropy(self) -> float:
        return self._weighing.entropy()

    def _count_if_few(self) -> float:
        return self._forest.count(MAX_LISTED) if self.exact else inf

    def _plain(self, trees: list[Any], log_weights: list[float], account: Account) -> Posterior:
        return ListedPrograms(self._examples, trees, log_weights, account)

    def _predict(self, inputs: tuple[Any, ...]) -> Posterior:
        """For a datum's own inputs the sum already holds the answer."""
        keys = list(map(key_of, self._examples.inputs))
        if key_of(inputs) not in keys:
            return super()._predict(inputs)
        weighing = self._weighing
        numbers, inverse = np.unique(weighing.outputs[:, keys.index(key_of(inputs))], return_inverse=True)
        weights = np.full(len(numbers), -inf)
        np.logaddexp.at(weights, inverse, weighing.weights)
        outputs = [snapshot(_tidied(weighing.sums.table.values.objects[number])) for number in numbers.tolist()]
        return Posterior(outputs, weights.tolist(), self.account)

    def _identity(self) -> Hashable:
        examples = self._examples
        return self.grammar, examples.key, key_of(examples.outputs), tuple(examples.likelihoods), self.log_evidence

    def __reduce__(self) -> tuple[Any, ...]:
        raise PPLTypeError("A summed posterior cannot be saved or copied. Save its top(n) or sampled(n), or its data.")
