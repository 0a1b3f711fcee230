"""Puts a student's answer in the same form as the expected one, and says how the two differ."""

from __future__ import annotations

import dis
import inspect
import unicodedata
from collections.abc import Callable, Hashable, Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from numbers import Integral, Real
from typing import Any

import numpy as np

from pplkit.comparison import NotClose, assert_close
from pplkit.distributions import Categorical, Distribution, Multinomial, as_distribution, is_distribution
from pplkit.errors import PPLError, PPLTypeError
from pplkit.inference import infer
from pplkit.names import result_names
from pplkit.posterior import Posterior
from pplkit.values import freeze, show

FEWEST_SAMPLES = 500  # with fewer, Monte Carlo error is wide enough to hide a wrong model
STAND_IN_SAMPLES = 20_000
NUMBER_TOLERANCE = 0.01  # relative
PROBABILITY_TOLERANCE = 0.001

_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_IDLE_INSTRUCTIONS = {"RESUME", "NOP", "LOAD_CONST", "RETURN_CONST", "RETURN_VALUE"}


@dataclass(frozen=True)
class Fault:
    """One way in which an answer is not the expected one."""

    message: str
    overlay: dict[str, Distribution] | None = None


def as_expected(value: Any) -> Any:
    """An instructor's value in the form that `fault_in` takes, or an error if it cannot be an answer."""
    value = _plain(value)
    if is_distribution(value):
        return as_distribution(value, "Exercise")
    if isinstance(value, list | tuple):
        return [as_expected(item) for item in value]
    if isinstance(value, str | set | frozenset) or (isinstance(value, Real) and value == value):
        return value
    advice = "Give a number, text, True or False, a distribution, or a list, set or dict of those."
    if callable(value):
        advice = "For a model, give its distribution. For a function, give a dict from its arguments to its results."
    elif isinstance(value, Mapping):
        advice = "A dict of parts must be flat and not empty. For a table of probabilities, write Categorical({...})."
    raise PPLTypeError(f"Exercise: {show(value)} cannot be an expected answer. {advice}")


def is_blank(answer: Any) -> bool:
    """Whether this is still a placeholder: `...`, a function with an empty body, or a posterior of `...`."""
    if isinstance(answer, Posterior):
        return _has_gap(answer.example())
    if callable(answer) and inspect.isfunction(function := inspect.unwrap(answer)):
        steps = dis.get_instructions(function)
        return all(s.opname in _IDLE_INSTRUCTIONS and (s.opname == "RESUME" or s.argval in (None, ...)) for s in steps)
    return answer is None or _has_gap(answer)


def _has_gap(value: Any) -> bool:
    return any(map(_has_gap, value)) if isinstance(value, list | tuple | Set) else value is ...


def tidy(value: Any) -> Hashable:
    """A key that ignores case, spacing, a final full stop, floating-point dust, and list against tuple."""
    value = _plain(value)
    if isinstance(value, str):
        return "".join(unicodedata.normalize("NFKC", value).casefold().split()).removesuffix(".")
    if isinstance(value, float):
        return float(f"{value:.10g}")
    return tuple(map(tidy, value)) if isinstance(value, list | tuple) else freeze(value, tidy)


def arguments_in(key: Any) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)


def result_of(function: Callable[..., Any], arguments: tuple[Any, ...], expected: Any) -> Any:
    """What the function returns. Where a distribution is wanted and it returns none, it is a model, and is inferred."""
    if inspect.isfunction(function):
        try:
            inspect.signature(function).bind(*arguments)
        except TypeError:
            call = f"{function.__name__}({', '.join(map(show, arguments))})"
            takes = inspect.signature(function)
            raise PPLTypeError(f"The check calls {call}, but your function takes {takes}. Make them match.") from None
    if not isinstance(expected, Distribution):
        result = function(*arguments)
    else:
        result = None
        with suppress(PPLError):  # evidence cannot be stated outside inference
            result = function(*arguments)
        if not is_distribution(result):
            result = infer((lambda: function(*arguments)) if arguments else function).named(result_names(function))
    if result is None or (isinstance(result, Posterior) and result.example() is None and len(result.items()) == 1):
        raise PPLTypeError("Your function returns nothing. End it with `return` and its result.")
    return result


def worked_out(answer: Any, expected: Any) -> Any:
    """The answer with any inference done, so that it can be compared more than once."""
    if is_blank(answer) or (isinstance(answer, Mapping) and _has_gap(list(answer.values()))):
        return ...
    answer = _plain(answer)
    if not isinstance(expected, Distribution):
        return answer
    if callable(answer):
        return worked_out(result_of(answer, (), expected), expected)
    if isinstance(answer, Mapping):
        table, total = Categorical(answer), float(sum(answer.values()))
        # Categorical would do the normalising that a student forgot. Rounding each to two places is allowed for.
        if abs(total - 1) > min(0.005 * len(answer), 0.05) + 1e-9:
            return Fault(f"Your probabilities add up to {show(total)}, not 1.")
        return table
    if isinstance(answer, list):
        return Posterior.from_samples(answer)
    return as_distribution(answer) if is_distribution(answer) else answer


def _respelt(answer: Any, expected: Distribution) -> Any:
    """The answer with its values written as the expected ones are: their case and spacing, and list or tuple."""
    listed = isinstance(expected, Categorical | Multinomial) or type(expected) is Posterior
    if not listed or not isinstance(answer, Posterior | Categorical) or answer.continuous or expected.continuous:
        return answer
    wanted = [value for value, _ in expected.bulk()]
    spellings = {tidy(value): value for value in wanted}
    if len(spellings) < len(wanted):  # case or spacing is what tells these values apart
        return answer
    values = answer.support()
    respelt = [spellings.get(tidy(value), value) for value in values]
    if freeze(values) == freeze(respelt):
        return answer
    if isinstance(answer, Posterior):
        return answer.marginal(lambda value: spellings.get(tidy(value), value)).named(answer.names)
    return Categorical(respelt, [answer.prob(value) for value in values])


def _plain(value: Any) -> Any:
    """Python's own list or number, for NumPy's, a pandas column or a range."""
    return list(value) if isinstance(value, range) else value.tolist() if hasattr(value, "tolist") else value


def fault_in(answer: Any, expected: Any, tol: float | None) -> Fault | None:
    """The first fault of a worked-out answer, in words that do not give the expected one away."""
    return next(_faults(answer, expected, tol), None)


def _faults(answer: Any, expected: Any, tol: float | None) -> Iterator[Fault]:
    if isinstance(answer, Fault):  # found while it was worked out
        yield answer
    elif isinstance(expected, Distribution):
        yield from _distribution_faults(answer, expected, PROBABILITY_TOLERANCE if tol is None else tol)
    elif isinstance(expected, bool):
        said = _TRUTHS.get(str(tidy(answer))) if isinstance(answer, str) else answer
        if not isinstance(said, Integral):
            yield _wrong_kind("True or False", answer)
        elif said != expected:
            yield Fault(f"It is not {show(answer)}.")
    elif isinstance(expected, Real):
        yield from _number_faults(answer, expected, tol)
    elif isinstance(expected, str):
        if tidy(str(answer)) != tidy(expected):
            yield Fault(f"It is not {show(answer)!r}.") if isinstance(answer, str) else _wrong_kind("text", answer)
    elif isinstance(expected, list):
        if not isinstance(answer, list | tuple) or len(answer) != len(expected):
            yield _wrong_kind(f"a list of {len(expected)}", answer)
            return
        for place, (item, wanted) in enumerate(zip(answer, expected, strict=True), start=1):
            for fault in _faults(item if is_blank(item) else worked_out(item, wanted), wanted, tol):
                yield Fault(f"Item {place}: {fault.message}", fault.overlay)
    elif not isinstance(answer, Set | list | tuple):
        yield _wrong_kind("a set", answer)
    elif extra := [item for item in answer if tidy(item) not in set(map(tidy, expected))]:
        yield Fault(f"{min(map(show, extra))} does not belong.")
    elif set(map(tidy, answer)) != set(map(tidy, expected)):
        yield Fault("Something is missing.")


def _number_faults(answer: Any, expected: Any, tol: float | None) -> Iterator[Fault]:
    if not isinstance(answer, Real) or answer != answer:
        yield _wrong_kind("a number", answer)
        return
    if tol is None:
        tol = 0 if isinstance(expected, Integral) else NUMBER_TOLERANCE * abs(expected)
    # Floating-point dust is forgiven, but a fixed amount of it would swallow a tiny probability.
    dust = 0 if isinstance(answer, Integral) and isinstance(expected, Integral) else 1e-12 * (abs(expected) or 1)
    if answer != expected and (abs(expected) == inf or abs(answer - expected) > tol * (1 + 1e-9) + dust):
        yield Fault(f"{show(answer)} is too {'high' if answer > expected else 'low'}.")


def _distribution_faults(answer: Any, expected: Distribution, tol: float) -> Iterator[Fault]:
    if not isinstance(answer, Distribution):
        yield _wrong_kind("a model or a distribution", answer)
        return
    answer = _respelt(answer, expected)
    overlay = {"yours": answer, "expected": expected}
    if (worth := getattr(answer, "ess", None) or inf) < FEWEST_SAMPLES:
        yield Fault(
            f"Your answer is worth only {worth:.0f} independent samples, too few to tell right from wrong. "
            f"It needs {FEWEST_SAMPLES}: take more, or leave the method to infer.",
            overlay,
        )
        return
    if isinstance(answer, Posterior) and not isinstance(expected, Posterior):
        examples = expected.support() if isinstance(expected, Categorical) else [expected.draw(np.random.default_rng())]
        if _kind(answer.example()) not in map(_kind, examples):
            yield Fault(f"Your model returns values such as {show(answer.example())}, not {_kind(examples[0])}.")
            return
    try:
        assert_close(_comparable(answer), _comparable(expected), tol)
    except NotClose:
        yield Fault("Your distribution differs from the expected one.", overlay)


def _comparable(distribution: Distribution) -> Distribution:
    """A formula for continuous vectors has no cdf to compare, so samples stand in for it."""
    if isinstance(distribution, Posterior) or not distribution.continuous:
        return distribution
    generator = np.random.default_rng(0)
    if not np.ndim(distribution.draw(generator)):
        return distribution
    return Posterior.from_samples(distribution.draw(generator) for _ in range(STAND_IN_SAMPLES))


def _kind(value: Any) -> str:
    if isinstance(value, tuple | list | np.ndarray):
        return "a tuple"
    return "a number or a truth value" if isinstance(value, Real) else "text" if isinstance(value, str) else "an object"


def _wrong_kind(wanted: str, answer: Any) -> Fault:
    advice = ""
    if isinstance(answer, Distribution) and wanted == "a number":
        advice = " Ask the distribution a question, such as prob(value) or mean()."
    elif isinstance(answer, str):
        advice = " Write a percentage as a fraction, such as 0.25." if "%" in answer else " Leave out the quotes."
    elif wanted == "a model or a distribution":
        advice = " Pass the function itself, without calling it, or its posterior."
    given = f"the function {show(answer)}" if inspect.isfunction(answer) else show(answer)
    return Fault(f"This asks for {wanted}, and you gave {given}.{advice}")
