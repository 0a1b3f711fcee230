"""The data of an induction, with the likelihood of each datum."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import is_dataclass
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from ..distributions import checks
from ..errors import PPLError, PPLRuntimeError, PPLTypeError, PPLValueError, warn
from ..values import fields, freeze, leaves, show, snapshot
from . import guards
from .guards import FAILED
from .likelihoods import EXACT, Gaussian, Match, gaussian_noise, noisy_match
from .programs import Program, ProgramGrammar
from .trees import Rule, assemble

MAX_EXAMPLES = 2_000
_PROBES = 150  # programs that are tried out before a search


def key_of(value: Any) -> Hashable:
    """A key that is equal only for values that no program can tell apart, as it can 1 and 1.0."""
    kind: Any = type(value)
    if kind is int or kind is str:
        return value
    if kind is float:
        return value.hex(), None
    if isinstance(value, (list, tuple)):
        return kind, tuple([key_of(item) for item in value])
    if isinstance(value, dict):
        return kind, tuple([(key_of(name), key_of(item)) for name, item in value.items()])
    if isinstance(value, np.ndarray):
        return kind, value.dtype, value.shape, key_of(value.tolist())
    if is_dataclass(value):  # a program can also read the fields that equality leaves out
        return kind, key_of(fields(value))
    return kind, freeze(value, key_of)


def impure(what: str) -> PPLRuntimeError:
    return PPLRuntimeError(
        f"{what}. Every rule and primitive must give the same result each time and leave its arguments alone: "
        "write sorted(xs) and xs + [1], not xs.sort() and xs.append(1), and put any randomness in the likelihood."
    )


class Examples:
    def __init__(self, grammar: Any, data: Any, likelihood: Any) -> None:
        if not isinstance(grammar, ProgramGrammar):
            raise PPLTypeError(f"Induction needs a ProgramGrammar, not {show(grammar)}. For a sentence, use parse.")
        self.grammar = grammar
        pairs = _pairs(data)
        self.inputs = [self._arguments(snapshot(inputs)) for inputs, _ in pairs]
        self.outputs = [snapshot(output) for _, output in pairs]
        for value in [*self.inputs, *self.outputs]:
            _check_value(value)
        self.key = key_of(self.inputs)
        self.likelihoods = _likelihoods(likelihood, len(pairs))

    def _arguments(self, inputs: Any) -> tuple[Any, ...]:
        """The tuple may be left out around a single input, unless that is itself a tuple."""
        names = self.grammar.inputs
        bare = len(names) == 1 and not isinstance(inputs, tuple)
        if bare or (isinstance(inputs, (tuple, list, np.ndarray)) and len(inputs) == len(names)):
            return (inputs,) if bare else tuple(snapshot(list(inputs)))
        example = f"(({', '.join(names)}{',' * (len(names) == 1)}), output)"
        raise PPLValueError(
            f"The grammar's inputs are {list(names)}, but a datum has {show(inputs)}. Write each datum as {example}, "
            "or change the grammar's inputs=."
        )

    def score(self, index: int, predicted: Any) -> float:
        """The log likelihood of one datum, given a program's output or FAILED."""
        likelihood, observed = self.likelihoods[index], self.outputs[index]
        if isinstance(likelihood, (Match, Gaussian)):
            return likelihood(predicted, observed)
        try:
            score = likelihood(None if predicted is FAILED else snapshot(predicted), observed)
        except Exception as error:
            if predicted is FAILED or isinstance(error, OverflowError):
                return -inf
            raise
        if isinstance(score, (bool, np.bool_)):
            raise PPLTypeError(f"The likelihood must return a log probability, not {score}: 0 for yes, -inf for no.")
        if score != score and predicted != predicted:
            return -inf
        if checks.number("induce", "what the likelihood returns", score) == inf:
            raise PPLValueError("The likelihood returned +inf. It must return a log probability.")
        return float(score)

    def _score_if_predicted(self, index: int, output: Any) -> float:
        """A likelihood need not accept an observed output as a prediction: programs may give sets or chances."""
        try:
            return self.score(index, output)
        except Exception:  # a real fault shows as soon as a program is scored
            return -inf

    @cached_property
    def perfect(self) -> list[float]:
        """What each datum would score under a program that is always right. No other is expected to do better."""
        return [self._score_if_predicted(index, output) for index, output in enumerate(self.outputs)]

    @cached_property
    def groups(self) -> list[list[int]]:
        """The data that have the same inputs, and so the same prediction."""
        groups: dict[Hashable, list[int]] = {}
        for index, inputs in enumerate(self.inputs):
            groups.setdefault(key_of(inputs), []).append(index)
        return list(groups.values())

    def best_score(self, group: list[int]) -> float:
        """Of a group's data, if the prediction is the best among their commoner outputs."""
        outputs = {key_of(self.outputs[index]): self.outputs[index] for index in group}
        common = Counter(key_of(self.outputs[index]) for index in group).most_common(20)
        return max(sum(self._score_if_predicted(index, outputs[key]) for index in group) for key, _ in common)

    def predictions(self, function: Callable[..., Any]) -> list[Any]:
        """The output for each datum of a program's function."""
        whole = self.grammar._interpreter.whole(function)
        return [guards.attempt(whole, *inputs) for inputs in self.inputs]

    def scores(self, program: Program) -> list[float]:
        return list(map(self.score, range(len(self.outputs)), self.predictions(program._function)))

    def check_unchanged(self) -> None:
        if key_of(self.inputs) != self.key:
            raise impure("A program changed one of its inputs")

    def try_out(self) -> None:
        """Run some programs, to notice the faults that would otherwise pass for mismatches."""
        templates = self.grammar._interpreter.templates.values()
        if all(template.is_plain for template in templates) or not self.inputs:
            return
        random, few = np.random.default_rng(0).random, copy.copy(self)
        few.inputs = self.inputs[:: 1 + len(self.inputs) // 8]
        failures: dict[Rule, list[Program]] = {}
        working: set[Rule] = set()
        for _ in range(_PROBES):
            if derivation := self.grammar._every.draw(random, self.grammar.start, 15):
                program = assemble(derivation, self.grammar._make)
                outputs = few.predictions(program._function)
                self.check_unchanged()
                if _comparable(outputs) != _comparable(few.predictions(program._function)):
                    raise impure(f"The program `{program}` gave two different outputs for the same input")
                if any(output is not FAILED for output in outputs):
                    working.update(derivation)
                for rule in dict.fromkeys(derivation):
                    failures.setdefault(rule, []).append(program)
        for rule, programs in failures.items():
            if rule not in working and len(programs) >= 8 and self._warn_of(rule, min(programs, key=lambda p: p.size)):
                return

    def _warn_of(self, rule: Rule, program: Program) -> bool:
        if any(output is not FAILED for output in self.predictions(program._function)):
            return False
        try:
            program(*self.inputs[0])
        except PPLError:  # a variable that is not bound, or a limit: the grammar allows for those
            pass
        except (AttributeError, LookupError, NameError, TypeError) as error:  # the kinds that a slip of the pen gives
            warn(
                f"Every program that was tried with the rule `{rule}` raised, and so counts as a mismatch. "
                f"For one, `{program}` raised {type(error).__name__}: {error}"
            )
            return True
        except Exception:
            pass
        return False


def _comparable(outputs: list[Any]) -> list[Hashable]:
    """Leaves out what each run makes afresh."""
    return [repr(x) for x in leaves(outputs) if isinstance(x, (int, float, str, np.generic, guards.Marker))]


def _pairs(data: Any) -> list[Any]:
    if isinstance(data, Iterable) and not isinstance(data, str) and not hasattr(data, "columns"):
        pairs = list(data.items() if isinstance(data, Mapping) else data)
        if len(pairs) > MAX_EXAMPLES:
            raise PPLValueError(f"There are {len(pairs):,} data, and the limit is {MAX_EXAMPLES:,}. Use a sample.")
        if all(isinstance(pair, (tuple, list, np.ndarray)) and len(pair) == 2 for pair in pairs):
            return pairs
    raise PPLTypeError(
        f"The data must be a list of (inputs, output) pairs, as in [((3,), 9), ((4,), 16)], or [((), 12)] for "
        f"programs with no inputs, not {show(data)}. To pair two columns, use zip(xs, ys)."
    )


def _check_value(value: Any) -> None:
    if guards.items_in([value]) > guards.MAX_ITEMS:
        raise PPLValueError(f"A datum has over {guards.MAX_ITEMS:,} items, the limit for a program. Use smaller ones.")
    for leaf in leaves(value):
        if isinstance(leaf, Iterator) or (isinstance(leaf, float) and leaf != leaf):
            fix = "Make it a list." if isinstance(leaf, Iterator) else "Leave out the data that are missing."
            raise PPLValueError(f"A datum holds {show(leaf)}, which programs cannot be compared on. {fix}")


def _likelihoods(likelihood: Any, count: int) -> list[Any]:
    listed = list(likelihood) if isinstance(likelihood, (list, tuple)) else [likelihood] * count
    if len(listed) != count:
        raise PPLValueError(f"There are {count} data but {len(listed)} likelihoods. Give one, or one for each.")
    for function in listed:
        if function is not None and (function in (noisy_match, gaussian_noise) or not callable(function)):
            raise PPLTypeError(
                f"The likelihood must be a function of (predicted, observed), such as noisy_match(0.99, outcomes=10) "
                f"or gaussian_noise(0.5), not {show(function)}."
            )
    return [EXACT if function is None else function for function in listed]
