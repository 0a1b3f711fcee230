"""One inference: it executes an algorithm's runs, keeps to a budget, and builds the posterior."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from functools import cached_property
from math import inf
from typing import Any, TypeVar

import numpy as np

from ..account import Account
from ..arrays import ArrayEngine, Decline
from ..batches import Engine
from ..distributions import Categorical
from ..errors import ImpossibleEvidence, OutOfBudget, PPLTypeError, PPLValueError, describe, user_traceback
from ..memory import check_sharing
from ..pins import Pins
from ..posterior import Posterior
from ..progress import Progress
from ..runtime import Reliance, Run, checked_seed, current, fresh_seed
from ..stack import deep_stack
from ..values import holds_nan, quoted, show, snapshot
from .audit import RandomnessWatch, check_repeats
from .budget import STEPS_PER_RUN, Budget
from .parallel import InParts
from .plain import PlainEngine
from .reuse import Reuse

T = TypeVar("T")
Call = tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]  # a model with its arguments

_DISCRETE = frozenset({bool, int, str, type(None)})
_NEVER_EQUAL = (
    "A continuous value never equals a given number: use observe(distribution, value) in place of "
    "condition(draw == value)."
)


class Inference(Budget):
    chosen_by_user = False
    warned = guided = at_the_posterior = False
    title: Callable[[], str] | None = None  # names a query's call in messages
    arrays: ArrayEngine | None = None
    declined: str | None = None  # why the array engine did
    fraction = 0.0  # of a task that is not counted in runs
    request: Any = None
    pins: Pins | None = None
    scores_samples = False  # whether a run's weight came from a sampled posterior's probabilities
    executor: Any = None
    _calls = _variant = 0
    _watch: RandomnessWatch | None = None

    def __init__(self, call: Call, seed: int | None = None, max_runs: int | None = None) -> None:
        function, args, keywords = self.call = call
        self.model = (lambda: function(*args, **keywords)) if args or keywords else function
        self.max_runs = max_runs
        self.parent = current.get()
        self.root: Inference = self.parent.inference.root if self.parent else self
        self.reliance = Reliance()
        self.rejections: Counter[Hashable] = Counter()
        self._reuse = Reuse()
        self._rejected: dict[Hashable, Any] = {}  # the latest run that each line rejected
        self.task: tuple[str, Callable[[], float]] = ("Working", self.spent)  # for the progress bar
        if seed is not None:
            self.seed = checked_seed(seed)
        elif self.parent is None:
            self.seed = fresh_seed()
        else:
            self.parent.nested += 1
            self.seed = derived_seed(self.parent.inference.seed, self.parent.variant, self.parent.nested)
        if self.parent is None:
            self.shared: dict[Hashable, Any] = {}  # lasts as long as the outermost inference
            self._progress = Progress()

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def seeded(self, seed: int, work: Callable[..., T], *args: Any) -> T:
        """work(self, *args), with randomness that depends on nothing that came before."""
        usual = self.rng, self._variant
        self.rng, self._variant = np.random.default_rng(seed), seed
        try:
            return work(self, *args)
        finally:
            self.rng, self._variant = usual

    def solve(self, algorithm: Callable[[Inference], T]) -> T:
        if self.parent is not None:
            try:
                return algorithm(self)
            finally:  # even a failure, which the model may catch, can tell of an enclosing run's `mem`
                self.parent.inference.steps += self.steps
                report(self.reliance, self.parent)
        try:
            with deep_stack(), self._progress:
                try:
                    answer = algorithm(self)
                except (ImpossibleEvidence, OutOfBudget):
                    self._check_randomness()
                    raise
                self._check_randomness()
                return answer
        except (Exception, KeyboardInterrupt) as error:
            error.__traceback__ = user_traceback(error)
            raise

    def on_best_engine(self, algorithm: Callable[[Engine], T]) -> T:
        self._reuse = Reuse()  # of an enumeration that was given up
        if self.arrays is not None:
            try:
                self.declined = None
                return algorithm(InParts(self, self.arrays))
            except Decline as decline:
                self.note_decline(decline)
        return algorithm(InParts(self, PlainEngine(self)))

    def note_decline(self, decline: Decline) -> None:
        self.declined = f"line {decline.line}: {decline}" if decline.line else str(decline)
        self.start_afresh()

    def start_afresh(self) -> None:
        self.runs = self.survivors = 0
        self._steps_before = self.steps
        self.rejections.clear()
        self._reuse = Reuse()

    def hide_progress(self) -> None:
        self._progress = Progress(delay=inf)

    def show_progress(self) -> None:
        if self.root._progress.is_due():
            label, fraction = self.root.task
            self.root._progress.update(label, fraction())

    def count_runs(self, runs: int, survivors: int) -> None:
        """For an engine that does not go through `execute`."""
        self.runs += runs
        self.survivors += survivors
        self.show_progress()

    def _check_randomness(self) -> None:
        if self._watch:
            self._watch.check(lambda: Run(self).execute(self.model))

    def execute(self, run: Run) -> bool:
        """Run the model once, and say whether the run survived its evidence."""
        self.runs += 1
        run.pins = self.pins
        if self._watch is None and self.parent is None:
            self._watch = RandomnessWatch(self.call[0])
        try:
            run.execute(self.model)
        finally:
            self.steps += len(run.choices) + run.factors + STEPS_PER_RUN
        survived = run.log_weight > -inf
        if survived:
            self.survivors += 1
            if type(run.result) not in _DISCRETE:
                self._keep_result(run)
        elif run.rejected_at:
            line = run.rejected_at[0].f_code, run.rejected_at[2]
            self.rejections[line] += 1
            self._rejected[line] = run
        if self.parent is None:
            self._calls += 1
            early = self.survivors <= 64 and self.steps - self._steps_before < 10_000
            if self._calls == 1 or (survived and (early or not self.survivors & (self.survivors - 1))):
                self._audit(run)  # the first few, then ever more rarely
        self.show_progress()
        return survived

    def leans_on_samples(self) -> bool:
        return self.scores_samples or bool(self.reliance.sampled_tables)

    def tally_reuse(self, run: Run, log_weight: float) -> None:
        if self.reliance.approximate:
            self._reuse.scored.append((log_weight, run.scored or {}))
            self.scores_samples |= bool(run.scored)
        for dist, value in run.choices if self.reliance.sampled_tables else ():
            if id(dist) in self.reliance.sampled_tables:
                self.tally(dist, [dist.position(value)], [log_weight])

    def tally(self, samples: Any, positions: list[int], log_weights: list[float]) -> None:
        self.reliance.sampled_tables[id(samples)] = samples
        self._reuse.note_draws(samples, positions, log_weights)

    @contextmanager
    def off_the_books(self) -> Iterator[None]:
        """For a check that leaves no trace on the answer, on its random numbers, or on the user's budget."""
        usual = self.runs, self.survivors, self.max_runs, self._stage, self._reuse, self.steps, self.rng
        self.max_runs, self._reuse, self.rng = None, Reuse(), np.random.default_rng(derived_seed(self.seed, -1))
        try:
            yield
        finally:
            self.runs, self.survivors, self.max_runs, self._stage, self._reuse, self.steps, self.rng = usual

    def tallying_afresh(self, evaluate: Callable[[], T]) -> T:
        """For runs from noise that already stand for the posterior, each as much as any other."""
        self._reuse, self.at_the_posterior = Reuse(), True
        try:
            return evaluate()
        finally:
            self.at_the_posterior = False

    def _inner_ess(self, method: str) -> float | None:
        least = self.reliance.ess
        if least < inf and method != "prior":
            few_tables = len(self.reliance.sampled_tables) < 10  # else they were made afresh for each run
            least = min(least, self._reuse.worth_of_scores(), self._reuse.worth_of_draws() if few_tables else inf)
        return least if least < inf else None

    def forward(self, run: Run) -> bool:
        """The same, for a run that is independent of all the others."""
        run.variant = self._variant = self._variant + 1
        survived = self.execute(run)
        if survived:
            self.tally_reuse(run, run.log_weight)
        return survived

    def _keep_result(self, run: Run) -> None:
        result = run.result = snapshot(run.result)
        if isinstance(result, Iterator):
            raise PPLTypeError("The model returned an iterator, whose draws are not yet made. Wrap it in list(...).")
        if holds_nan(result):
            raise PPLValueError("The model returned NaN. Look for missing data, for 0 * inf, or for an empty mean.")
        if not self.reliance.continuous:
            self.reliance.continuous = any(dist.continuous for dist, _ in run.choices)

    def _audit(self, run: Run) -> None:
        steps = self.steps
        if self._calls == 1:
            self._check_randomness()
        try:
            # Hidden randomness often repeats itself by chance, so a cheap first run is tried several times.
            for _ in range(6 if self._calls == 1 and len(run.choices) + run.factors < 200 else 1):
                check_repeats(run, self.model)
        except Exception:
            self._check_randomness()  # the more telling message, if it applies
            raise
        self.steps = steps

    def posterior(self, values: Sequence[Any], log_weights: Any, method: str, engine: str, **facts: Any) -> Posterior:
        reliance = self.reliance
        account = Account(
            method,
            engine,
            declined=self.declined if engine == "plain" else None,
            chosen_by_user=self.chosen_by_user,
            has_continuous_choice=reliance.continuous,
            inner_approximate=reliance.approximate,
            inner_ess=self._inner_ess(method),
            returned_nothing=all(value is None for value in values),
            **facts,
        )
        return Posterior(values, log_weights, account, self.call[0])

    def impossible(self, *, proven: bool) -> ImpossibleEvidence:
        """The error for an inference in which no run survived."""
        runs, self.survivors = self.runs, 0
        for _ in range(0 if self.rejections else 20):  # the array engine and other processes do not note the lines
            self.forward(Run(self))
        self.runs = runs
        where = f" in {self.title()}" if self.title else ""
        worst = [(self._rejected[line], count) for line, count in self.rejections.most_common(3)]
        total = self.rejections.total()
        culprits = "; ".join(f"{describe(run.rejected_at)} rejected {count / total:.0%}" for run, count in worst)
        first = worst[0][0] if worst else Run(self)
        check = "Check the data against the model, or allow for noise."
        if proven:
            message = f"The evidence{where} is impossible: no run of the model satisfies it ({culprits}). {check}"
        else:
            only_observations = worst and all(run.unseen for run, _ in worst)
            message = (
                f"No run that satisfies the evidence{where} was found within the budget of {self.runs:,} runs "
                f"({culprits}). It is impossible, or too rare to hit by chance. "
                f"{check if only_observations else _NEVER_EQUAL} For evidence that is only rare, raise max_runs."
            )
        # A value out of reach comes first if its line rejected the most runs; otherwise it may be no fault at all.
        unseen = _on_unseen(next((run.unseen for run, _ in worst if run.unseen), None))
        message = f"{unseen} {message}" if first.unseen else f"{message} {unseen}"
        return ImpossibleEvidence(message.strip(), place=first.rejected_at)


def _on_unseen(unseen: tuple[Any, Any] | None) -> str:
    """A misspelt label is the commonest cause."""
    if unseen is None:
        return ""
    dist, value = unseen
    text = f"One run observed {quoted(value)}, which {show(dist, 100)} cannot give."
    listed = dist.support() if isinstance(dist, Categorical | Posterior) and isinstance(value, str) else []
    labels = {label.lower(): label for label in listed if isinstance(label, str)}
    close = get_close_matches(str(value).strip().lower(), labels, n=1)
    return f"{text} Did you mean {labels[close[0]]!r}?" if close else text


def derived_seed(*numbers: int) -> int:
    return hash(numbers) % 2**63  # a tuple of integers hashes alike in every process


def report(reliance: Reliance, run: Run) -> None:
    """Pass on to a run what an inference nested in it leaned on."""
    outer = run.inference.reliance
    if reliance.owners:
        outer.owners |= reliance.owners - {run}
    if reliance.mems:
        outer.mems |= reliance.mems
        run.memory.setdefault("drew when nested", set()).update(reliance.mems)
        check_sharing(run)
