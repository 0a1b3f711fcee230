"""`Exercise`: a question that checks its own answer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from pplkit.distributions import checks
from pplkit.errors import PPLTypeError, PPLValueError, nearest
from pplkit.frontend import current_shell
from pplkit.notebook.feedback import Feedback
from pplkit.notebook.marking import Fault, arguments_in, as_expected, fault_in, is_blank, result_of, tidy, worked_out
from pplkit.notebook.messages import error_message
from pplkit.values import show

_WHOLE = object()  # the one part of an answer that has no parts
_MOST_FAULTS_SHOWN = 3


class Exercise:
    """An expected answer, with hints. `check(answer)` tells a student how theirs compares.

    expected: a number, text, True or False, a list or set of those, or a distribution, which a model function can
        answer too. A dict has several parts: its answer is a dict with the same keys, or a function of each key.
    hint: shown for a wrong answer.
    mistakes: {hint: wrong answer}. The hint of the first that fits is shown instead.
    tol: how far off a number, or a distribution's probability beyond Monte Carlo error, may be; or a dict of those
        by part. By default a float may be off by 1% of itself, a probability by 0.001, and an integer not at all.
    view: a function that picks out of the answer what is to be compared.

    >>> both = Exercise(Bernoulli(1 / 3), mistakes={"Where is the evidence?": Bernoulli(1 / 4)})
    >>> both.check(lambda: flip() and flip())
    ✗ Not yet. Your distribution differs from the expected one.
    Hint: Where is the evidence?
    >>> both.check(infer(lambda: flip() + flip()).given(lambda n: n > 0).marginal(lambda n: n == 2))
    ✓ Right.
    >>> both.check(...)
    Not attempted yet.
    """

    def __init__(
        self,
        expected: Any,
        *,
        hint: str = "",
        mistakes: Mapping[str, Any] | None = None,
        tol: float | Mapping[Any, float] | None = None,
        view: Callable[[Any], Any] | None = None,
    ) -> None:
        self._parts = _parts_of(expected)
        if view is not None:
            checks.function("Exercise(view=...)", view, "view=lambda posterior: posterior.mean()")
        self._view = view
        self._hint = str(hint)
        tols = tol if isinstance(tol, Mapping) else {} if tol is None else dict.fromkeys(self._parts, tol)
        self._check_keys("tol", tols)
        self._tols = {key: checks.positive("Exercise", "tol", value, or_zero=True) for key, value in tols.items()}

        mistakes = {} if mistakes is None else mistakes
        if not isinstance(mistakes, Mapping) or not all(isinstance(text, str) for text in mistakes):
            raise PPLTypeError('Exercise: mistakes maps each hint to its wrong answer, as in {"Normalise.": 0.009}.')
        self.mistakes = {text: _parts_of(wrong) for text, wrong in mistakes.items()}
        for text, wrong in self.mistakes.items():
            self._check_keys(f"the mistake {show(text)!r}", wrong)
            if self._fits(wrong, {key: self._parts[key] for key in wrong}):
                raise PPLValueError(f"Exercise: the mistake {show(text)!r} would pass. Correct it, or lower tol.")

    def check(self, answer: Any) -> Feedback:
        """Show feedback on an answer, and return it. A wrong answer raises nothing, and `...` is no answer yet."""
        try:
            feedback = self._feedback(self._answers_by_part(answer))
        except NotImplementedError:  # nbgrader's placeholder
            feedback = self._feedback({})
        except Exception as error:
            feedback = Feedback("wrong", [f"Your answer could not be checked.\n{error_message(error)}"], self._hint)
        if current_shell():
            feedback._ipython_display_()
        return feedback

    def __repr__(self) -> str:
        return "<Exercise: pass your answer to its check(...)>"

    def _check_keys(self, what: str, parts: Mapping[Any, Any]) -> None:
        if parts.keys() - self._parts.keys():
            keys = ", ".join(map(repr, self._parts))
            advice = "The expected answer is no dict, so this cannot be one." if _WHOLE in self._parts else ""
            raise PPLValueError(f"Exercise: {what} does not fit. {advice or f'Use a dict with keys among {keys}.'}")

    def _answers_by_part(self, answer: Any) -> dict[Any, Any]:
        """The parts that have been attempted, worked out."""
        if self._view and not is_blank(answer):
            answer = self._view(answer)
        if is_blank(answer):
            return {}
        if _WHOLE in self._parts:
            given = {_WHOLE: answer}
        elif isinstance(answer, Mapping):
            given = {self._key_like(key): value for key, value in answer.items()}
        elif callable(answer):
            given = {key: result_of(answer, arguments_in(key), part) for key, part in self._parts.items()}
        else:
            keys = show(list(self._parts), 200)
            raise PPLTypeError(f"Give a dict with the keys {keys}, or a function of each, not {show(answer)}.")
        found = {key: worked_out(given[key], part) for key, part in self._parts.items() if key in given}
        return {key: value for key, value in found.items() if value is not ...}

    def _key_like(self, typed: Any) -> Any:
        for key in sorted(self._parts, key=lambda key: key != typed):
            if tidy(key) == tidy(typed):
                return key
        raise PPLValueError(f"There is no part {typed!r}.{nearest(typed, map(str, self._parts))}")

    def _faults(self, answers: Mapping[Any, Any], wanted: Mapping[Any, Any]) -> dict[Any, Fault]:
        faults = {key: fault_in(answers[key], wanted[key], self._tols.get(key)) for key in wanted if key in answers}
        return {key: fault for key, fault in faults.items() if fault}

    def _fits(self, answers: Mapping[Any, Any], wanted: Mapping[Any, Any]) -> bool:
        return wanted.keys() <= answers.keys() and not self._faults(answers, wanted)

    def _feedback(self, answers: dict[Any, Any]) -> Feedback:
        if not answers:
            return Feedback("unattempted", ["Not attempted yet."])
        faults = self._faults(answers, self._parts)
        hint = next((text for text, wrong in self.mistakes.items() if self._fits(answers, wrong)), None)
        if faults:
            lines = [_labelled(key, fault.message) for key, fault in faults.items()][:_MOST_FAULTS_SHOWN]
            if len(self._parts) > 1:
                lines.insert(0, f"Parts that are right: {len(answers) - len(faults)} of {len(self._parts)}.")
            drawn = next((key for key, fault in faults.items() if fault.overlay), next(iter(faults)))
            title = None if drawn is _WHOLE else _name(drawn)
            return Feedback("wrong", lines, hint or self._hint, faults[drawn].overlay, title)
        if hint is not None and any(getattr(answer, "ess", None) for answer in answers.values()):
            return Feedback("wrong", ["These samples fit a common mistake as well as the right answer. Take more."])
        if left := [_name(key) for key in self._parts if key not in answers]:
            return Feedback("unattempted", [f"Right so far. Still to do: {'; '.join(left)}."])
        return Feedback("right", [])


def _parts_of(expected: Any) -> dict[Any, Any]:
    parts = expected if isinstance(expected, Mapping) and expected else {_WHOLE: expected}
    return {key: as_expected(value) for key, value in parts.items()}


def _name(key: Any) -> str:
    return key if isinstance(key, str) else "given " + ", ".join(show(part, 120) for part in arguments_in(key))


def _labelled(key: Any, message: str) -> str:
    return message if key is _WHOLE else f"• {_name(key)}: {message}"
