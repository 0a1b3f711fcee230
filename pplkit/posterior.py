"""The answer of an inference: a distribution over a model's results."""

from __future__ import annotations

import copy
import heapq
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from math import exp, inf, log
from operator import itemgetter
from typing import Any

import numpy as np

from . import estimates
from .account import Account
from .continuity import codes, is_continuous, point_masses
from .distributions import Categorical, Distribution, checks
from .distributions.base import Outcome
from .distributions.formulas import log_sum, probability_of
from .distributions.moments import moment, share
from .errors import ImpossibleEvidence, PPLRuntimeError, PPLTypeError, PPLValueError, nearest, warn
from .names import Names, part_of, result_names
from .runtime import Run, current
from .stack import deep_stack
from .values import ATOMS, all_numbers, columns, fields, freeze, quoted, show, snapshot

_UNSET: Any = object()


def _from_account(name: str, meaning: str) -> Any:
    return property(lambda self: getattr(self.account, name), doc=meaning)


class Posterior(Distribution):
    """What `infer` returns. It is a distribution, so it can be sampled, scored, observed, drawn and nested.

    >>> heads = infer(lambda: flip() + flip())
    >>> heads.mode(), round(heads.prob(2), 2), round(heads.prob(lambda n: n > 0), 2)
    (1, 0.25, 0.75)
    """

    def __init__(self, values: Sequence[Any], log_weights: Any, account: Account, names: Any = None):
        """`values` must be snapshots. `names` may be the model, whose source is then read when they are needed."""
        self.account, self._names = account, names
        self._values, self._log_weights = values, log_weights
        if not account.sampled:
            self._values, self._log_weights = self._table.support(), self._table.scores()

    @classmethod
    def from_samples(cls, values: Iterable[Any]) -> Posterior:
        """Independent, equally weighted draws from anywhere."""
        kept = [snapshot(value) for value in values]
        if not kept:
            raise PPLValueError("There are no samples. Give at least one.")
        return cls(kept, [0.0] * len(kept), Account("samples", sampled=True, has_continuous_choice=True))

    method = _from_account("method", "The algorithm that gave the answer.")
    engine = _from_account("engine", "The engine that ran the model.")
    exact = _from_account("exact", "False if anything was cut off or sampled, at any depth.")
    declined = _from_account("declined", "Why the array engine left the model to the plain one, if it did.")
    log_evidence = _from_account("log_evidence", "log P(evidence), or None where the method gives none.")
    error_bound = _from_account("error_bound", "The most that a cut-off enumeration's probabilities can be off by.")
    acceptance_rate = _from_account("acceptance_rate", "The share of runs or proposals that were accepted.")
    divergences = _from_account("divergences", "For HMC, how many paths flew off after burn-in.")
    chains = _from_account("chains", "The number of chains; `samples` holds them one after another.")

    @property
    def ess(self) -> float | None:
        """How many independent draws the answer is worth."""
        return self._diagnostics.ess

    @property
    def mcse(self) -> float | None:
        """The standard error, due to sampling, of the mean or of a probability."""
        return self._diagnostics.mcse

    @property
    def rhat(self) -> float | None:
        """Near 1 when the chains agree."""
        return self._diagnostics.rhat

    @property
    def samples(self) -> list[Any]:
        """The draws in the order made; for an enumeration, each value once."""
        return list(self._values) if ATOMS.issuperset(map(type, self._values)) else snapshot(list(self._values))

    @cached_property
    def weights(self) -> np.ndarray:
        """The weight of each of `samples`. They sum to 1."""
        weights = np.exp(np.subtract(self._log_weights, np.max(self._log_weights)))
        return checks.array(self, "weights", weights / weights.sum())

    @cached_property
    def names(self) -> Names:
        """What the model calls its result, or each part of it."""
        return result_names(self._names) if callable(self._names) else self._names

    def named(self, names: Names) -> Posterior:
        """The same posterior, with these names on its pictures."""
        twin = copy.copy(self)
        twin.__dict__["names"] = names
        return twin

    def example(self) -> Any:
        """Any one of the values, found quickly, to see what kind they are."""
        return snapshot(self._values[0])

    def summary(self) -> str:
        """One line on how the answer was obtained and how far to trust it."""
        return self.account.describe(len(self._values), self._diagnostics)

    @cached_property
    def _table(self) -> Categorical:
        listed = self._log_weights.tolist() if isinstance(self._log_weights, np.ndarray) else self._log_weights
        with deep_stack():  # to compare deep values
            return Categorical.from_scores(self._values, listed)

    @cached_property
    def _own_diagnostics(self) -> estimates.Diagnostics:
        if self.chains:
            return estimates.of_chains(self._values, self.chains)
        if self.account.lineages:
            return estimates.of_families(self._values, self.weights, self.account.lineages)
        return estimates.of_independent(self._values, self.weights) if self.account.sampled else estimates.Diagnostics()

    @cached_property
    def _diagnostics(self) -> estimates.Diagnostics:
        found, inner = self._own_diagnostics, self.account.inner_ess
        return found if inner is None else estimates.with_inner_error(found, self._values, self.weights, inner)

    def own_ess(self) -> float:
        """`ess`, leaving out the error of any posterior that the model used."""
        return self._own_diagnostics.ess or inf

    @cached_property
    def _numbers(self) -> np.ndarray | None:
        """Sampled floats as an array, which is far quicker to search than their table."""
        if self.account.sampled and len(self._values) > 100 and set(map(type, self._values)) == {float}:
            numbers = np.array(self._values)
            return numbers if np.isfinite(numbers).all() else None
        return None

    # Continuous values never repeat, so samples of them say nothing about any one point.

    @cached_property
    def continuous(self) -> bool:
        """Whether any part of the result varies continuously."""
        return self.account.has_continuous_choice and any(map(is_continuous, columns(self._values)))

    @cached_property
    def _recurring(self) -> set[Hashable]:
        return point_masses(self._values)

    def atoms(self) -> list[tuple[Any, float]]:
        """The (value, probability) pairs of values with a probability of their own, even among continuous ones."""
        return [pair for pair in self.items() if not self.continuous or freeze(pair[0]) in self._recurring]

    def _smoothed(self, smoothing: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        return estimates.density(self._values, self.weights, self.ess or len(self._values), smoothing)

    # As a distribution.

    def sample(self) -> Any:
        run = current.get()
        self.inform(run)
        if run is not None and self.account.has_continuous_choice and self.ess:
            run.inference.reliance.sampled_tables[id(self._table)] = self._table
        return self._table.sample()

    def draw(self, rng: np.random.Generator) -> Any:
        return snapshot(self._table.draw(rng))

    def ranked(self) -> Iterator[Outcome]:
        return ((snapshot(value), score, rest) for value, score, rest in self._table.ranked())

    def inform(self, run: Run | None) -> None:
        """An answer that rests on this posterior is no more exact than it is."""
        if run is not None and not self.account.exact:
            reliance = run.inference.reliance
            reliance.approximate = True
            reliance.continuous |= self.account.has_continuous_choice
            reliance.ess = min(reliance.ess, self.ess or inf)

    def score(self, x: Any) -> float:
        if isinstance(x, (tuple, list)) and self._table.position(x) is None:
            twin = list(x) if isinstance(x, tuple) else tuple(x)
            x = x if any(isinstance(value, type(x)) for value in self._values) else twin
        score = self._table.score(x)
        if self.account.exact:
            return score
        if self.continuous and freeze(x) not in self._recurring:
            raise PPLValueError(
                f"These are samples of a continuous value, so {show(x)} has no probability of its own. Ask about a "
                "range, as in prob(lambda x: x > 0.5); in a model, draw x and then observe(Normal(x, noise), value)."
            )
        run = current.get()
        self.inform(run)
        if score == -inf and run is not None:
            self._report_unseen(x, run)
        elif run is not None and self.ess:
            run.note_sampled_score((self._stamp, self.ess), freeze(x), score)
        return score

    @cached_property
    def _stamp(self) -> object:
        """Stands for these samples, without keeping them alive."""
        return object()

    def _report_unseen(self, x: Any, run: Run) -> None:
        how = "was sampled" if self.account.sampled or self.account.inner_ess else "was cut off"
        message = (
            f"The inner posterior {how} and never saw {show(x)}, so it cannot tell impossible from rare. Make the "
            "inner model finite and discrete, take more samples, or move the observation into the inner model."
        )
        if not (self.account.sampled and self.account.chosen_by_user):
            run.fail(PPLRuntimeError(message))
        if not run.inference.root.warned:
            run.inference.root.warned = True
            warn(message + " It counts as impossible.")

    def prob(self, value: Any = _UNSET, *, where: Callable[[Any], Any] | None = None) -> float:
        """The probability of a value, or that a function of the value is true."""
        if (value is _UNSET) == (where is None):
            raise PPLTypeError("prob needs a value, as in prob(True), or an event, as in prob(where=lambda x: x > 0).")
        if where is None and callable(value) and not any(map(callable, self._values)):
            where = value
        if where is None:
            return probability_of(self.score(value))
        checks.function("prob(where=...)", where, "prob(where=lambda x: x > 0)")
        return share([where(value) for value in self.support()], [p for _, p in self._items])

    def support(self) -> list[Any]:
        return [value for value, _ in self.items()]

    def items(self) -> list[tuple[Any, float]]:
        """Every (value, probability) pair, in the values' own order where they have one."""
        return [(snapshot(value), p) for value, p in self._items]

    @cached_property
    def _items(self) -> list[tuple[Any, float]]:
        try:
            return sorted(self._table.items(), key=itemgetter(0))
        except (TypeError, ValueError, RecursionError):
            return self._table.items()

    def top(self, n: int = 10) -> list[tuple[Any, float]]:
        """The n likeliest (value, probability) pairs, the largest first."""
        # Rounding lets equal probabilities keep the values' order.
        best = heapq.nlargest(checks.count("top", "n", n), self._items, key=lambda pair: float(f"{pair[1]:.11e}"))
        return [(snapshot(value), p) for value, p in best]

    # Summaries.

    def mean(self) -> Any:
        return moment(self._values, self.weights, 1) if self.account.sampled else self._table.mean()

    def var(self) -> Any:
        return moment(self._values, self.weights, 2) if self.account.sampled else self._table.var()

    def cdf(self, x: float) -> float:
        if self._numbers is None:
            return self._table.cdf(x)
        return min(1.0, float(self.weights @ (self._numbers <= checks.number("cdf", "x", x))))

    def _quantile(self, q: float) -> Any:
        if parts := fields(self._values[0]):  # part by part, as for the mean
            found = {key: self.marginal(key).quantile(q) for key in parts}
            return np.array(list(found.values())) if isinstance(self._values[0], (tuple, list, np.ndarray)) else found
        if self._numbers is None or q in (0, 1):
            return self._table.quantile(q)
        return float(estimates.weighted_quantiles(self._numbers, self.weights, [q * (1 - 1e-12)])[0])

    def expectation(self, f: Callable[[Any], Any]) -> Any:
        """The mean of f(value)."""
        checks.function("expectation", f, "expectation(lambda x: x ** 2)")
        return self.marginal(f).mean()

    def mode(self) -> Any:
        """The likeliest value; for continuous values, the peak of a density estimate."""
        if not self.continuous:
            return self.top(1)[0][0]
        parts = columns(self._values)
        if fields(self._values[0]) is None and all_numbers(self._values):
            value, p = max(self.atoms(), key=lambda pair: pair[1], default=(None, 0.0))
            grid, heights = self._smoothed(1.2)  # a peak needs more smoothing than a picture
            return value if p > 0.01 else float(grid[heights.argmax()])
        exact = np.array([not is_continuous(part) for part in parts])
        if not all(all_numbers(part) for part, is_exact in zip(parts, exact, strict=True) if not is_exact):
            raise PPLTypeError("The values differ in shape. Pick out a number first, with marginal(key_or_function).")
        points = np.array([codes(part) if e else part for part, e in zip(parts, exact, strict=True)], dtype=float).T
        return snapshot(self._values[estimates.densest(points, exact, self.weights, self.ess or len(points))])

    def entropy(self) -> float:
        """In nats; for one continuous number, that of a density estimate."""
        if not self.continuous:
            return self._table.entropy()
        if not all_numbers(self._values):
            raise PPLTypeError("entropy needs discrete values or one number. Use marginal(key_or_function) first.")
        _, heights = self._smoothed()
        return float(-(heights @ np.log(heights.clip(min=1e-300))) / heights.sum())

    def interval(self, mass: float = 0.95, kind: str = "equal") -> tuple[Any, Any]:
        """A range that holds `mass`: with equal tails, or the narrowest one if `kind` is "hdi"."""
        mass = checks.probability("interval", "mass", mass)
        if str(kind).strip().lower() not in ("equal", "hdi"):
            raise PPLValueError(f"interval: there is no kind {kind!r}.{nearest(kind, ['equal', 'hdi'])}")
        equal = self.quantile((1 - mass) / 2), self.quantile((1 + mass) / 2)
        if kind.strip().lower() == "equal":
            return equal
        if not all_numbers(self._values):
            raise PPLTypeError('interval(kind="hdi") is for one number. Pick it out first, with marginal(key).')
        _, rows, places = np.unique(np.array(self._values, float), return_index=True, return_inverse=True)
        values = [self._values[row] for row in rows.tolist()]
        start, end = estimates.narrowest(np.array(values, float), np.bincount(places, self.weights), mass)
        return values[start], values[end]

    # New posteriors from this one.

    def marginal(self, key_or_function: Any, *more_keys: Any) -> Posterior:
        """The posterior of a function of the result, or of some of its parts by their keys, positions or names."""
        if more_keys:
            parts, labels = zip(*(part_of(self.names, key) for key in (key_or_function, *more_keys)), strict=True)
            return self.marginal(lambda value: tuple(part(value) for part in parts)).named(labels)
        part: Callable[[Any], Any] = key_or_function
        names = key_or_function
        if not callable(key_or_function):
            part, names = part_of(self.names, key_or_function)
        values = [snapshot(part(value)) for value in self.samples]
        return Posterior(values, self._log_weights, self.account, names)

    def given(self, event: Callable[[Any], Any]) -> Posterior:
        """The posterior after also learning that event(value) is true."""
        checks.function("given", event, "given(lambda x: x > 0)")
        kept = [index for index, value in enumerate(self.samples) if event(value)]
        if not kept:
            advice = "" if self.exact else " It may only be rare: put it in the model as a condition."
            raise ImpossibleEvidence(f"given: the event is true of none of this posterior's values.{advice}")
        log_weights = [self._log_weights[index] for index in kept]
        log_share = log_sum(log_weights) - log_sum(self._log_weights)
        account = replace(self.account, chains=None, chain_states=None)
        if account.log_evidence is not None:
            account = replace(account, log_evidence=account.log_evidence + log_share)
        if account.inner_ess:
            account = replace(account, inner_ess=max(1.0, account.inner_ess * exp(log_share)))
        if account.error_bound:
            account = replace(account, error_bound=exp(min(0.0, log(account.error_bound) - log_share)))
        # What is left of the chains is no longer a chain, but long stretches of them are still nearly independent.
        stretches = [np.arange(len(self._values)) * 5 * self.chains // len(self._values)] if self.chains else []
        account = replace(account, lineages=[groups[kept] for groups in stretches or account.lineages])
        return Posterior([self._values[index] for index in kept], log_weights, account, self.names)

    # For other libraries, and for display.

    def to_pandas(self) -> Any:
        """A data frame with a column for each part of the result, and one of probabilities or of weights."""
        from .export import data_frame

        return data_frame(self)

    def to_arviz(self) -> Any:
        """The chains, or equally weighted draws, as ArviZ's data."""
        from .export import inference_data

        return inference_data(self)

    def _identity(self) -> Hashable:
        return self._table._identity()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_names": self.names}  # a model may not be picklable

    def __repr__(self) -> str:
        if self.continuous and all_numbers(self._values):
            return f"Posterior(mean {self.mean():.4g}, sd {self.std():.3g})"
        if self.continuous:
            return f"Posterior({len(self._values):,} samples such as {show(self._values[0])})"
        rows = [f"{quoted(value)}: {p:.4g}" for value, p in self.top(11)]
        return "Posterior({" + ", ".join(rows[:10]) + (", ..." if len(rows) > 10 else "") + "})"

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> Any:
        from .pictures import bundle

        return bundle(self)
