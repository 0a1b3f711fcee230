"""What every process shares."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from ..errors import PPLTypeError
from ..values import freeze, show
from . import checks
from .base import Distribution, Outcome
from .foreign import as_distribution

P = TypeVar("P", bound="Process")


class Process(Distribution):
    """An immutable distribution over a next value, which depends on the values absorbed so far.

    A new kind needs two methods: `predictive()`, the distribution of the next value, and `after(x)`, a new process
    that has also seen x.

    >>> class Urn(Process):
    ...     def __init__(self, balls):
    ...         self.balls = balls
    ...     def predictive(self):
    ...         return Categorical(self.balls)
    ...     def after(self, ball):
    ...         return Urn([*self.balls, ball])
    >>> urn = Urn(["red", "blue"]).absorb_all(["red", "red"])
    >>> round(urn.prob("red"), 2), round(urn.log_evidence, 3)
    (0.75, -1.099)
    """

    _log_evidence = 0.0

    def predictive(self) -> Distribution:
        """The distribution of the next value."""
        raise PPLTypeError(f"{type(self).__name__} needs a method predictive(self): the next value's distribution.")

    def after(self, x: Any) -> Process:
        """A new process that has also seen x. Models call `absorb`, which keeps the evidence as well."""
        raise PPLTypeError(f"{type(self).__name__} needs a method after(self, x): a new process that has seen x.")

    @property
    def log_evidence(self) -> float:
        """The log probability of all that has been absorbed."""
        return self._log_evidence

    def absorb(self: P, x: Any) -> P:
        """The process after seeing x. This one stays as it is."""
        log_evidence = self.log_evidence + self.score(x)
        later: Any = self.after(x)
        if later is self or not isinstance(later, Process):
            got = "itself" if later is self else show(later)
            raise PPLTypeError(
                f"{type(self).__name__}.after must return a new process and leave this one as it is, but it returned "
                f"{got}. End it with: return {type(self).__name__}(...)."
            )
        later = copy.copy(later)  # `after` may hand out a process that is in use elsewhere
        vars(later)["_log_evidence"] = log_evidence  # works on a frozen dataclass too
        return later

    def absorb_all(self: P, xs: Iterable[Any]) -> P:
        """The process after seeing each of xs in turn."""
        for x in checks.several("absorb_all", xs):
            self = self.absorb(x)
        return self

    @staticmethod
    def _to_observe(values: Any) -> Iterable[Any]:
        raise PPLTypeError(
            "observe_all would score every value as if it came first, but a process learns from each. Write "
            "factor(process.absorb_all(values).log_evidence), or observe_all(process.predictive(), values)."
        )

    # Everything else is the predictive distribution's, so inference meets only kinds that it already knows.

    def _next(self) -> Distribution:
        dist = self.predictive()
        return dist if isinstance(dist, Distribution) else as_distribution(dist, f"{type(self).__name__}.predictive")

    def sample(self) -> Any:
        return self._next().sample()

    def draw(self, rng: np.random.Generator) -> Any:
        return self._next().draw(rng)

    def score(self, x: Any) -> float:
        return self._next().score(x)

    @property
    def continuous(self) -> bool:
        return self._next().continuous

    def support(self) -> Any:
        return self._next().support()

    def ranked(self) -> Iterator[Outcome]:
        return self._next().ranked()

    def is_endless(self) -> bool:
        return self._next().is_endless()

    def mean(self) -> Any:
        return self._next().mean()

    def var(self) -> Any:
        return self._next().var()

    def cdf(self, x: float) -> float:
        return self._next().cdf(x)

    def quantile(self, q: float) -> Any:
        return self._next().quantile(q)

    def entropy(self) -> float:
        return self._next().entropy()

    def _state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.parameters or vars(self) if name != "_log_evidence"}

    def _identity(self) -> Hashable:
        return freeze(self._state()), round(self.log_evidence, 10)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={show(part)}' for name, part in self._state().items())})"


class Formula(Process):
    """One of pplkit's own processes, whose `after` knows the evidence in closed form. That keeps `absorb` cheap."""

    def absorb(self: P, x: Any) -> P:
        return self.after(x)  # type: ignore[return-value]

    def _twin(self: P) -> P:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin
