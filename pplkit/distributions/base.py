"""What every distribution shares."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from math import exp, fsum, inf
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np

from ..errors import PPLTypeError, PPLValueError
from ..runtime import choose
from ..values import freeze, show
from . import checks
from .formulas import anywhere, normal_cdf, probability_of

# A value, its log probability, and a bound on the log mass of this value and all that follow it.
Outcome = tuple[Any, float, float]
Step = Callable[..., Any]

# Beyond this many standard deviations, a normal tail is too small for a float.
FARTHEST_NOISE = 37.0


class TooFarOut(PPLValueError):
    """`from_noise` cannot reach so far into the tail."""


def tail_of(z: Any) -> Any:
    """The normal probability beyond z, on its own side. Unlike 1 - cdf, it stays precise far out."""
    if anywhere(abs(z) > FARTHEST_NOISE):
        raise TooFarOut("The evidence points extremely far into the tail of a prior. Make that prior wider.")
    return normal_cdf(-abs(z))


class Distribution:
    """An immutable probability distribution. A new kind needs `draw` and `score`, and `ranked` to be enumerated.

    >>> isinstance(Normal(0, 1), Distribution)
    True
    """

    __slots__ = ()
    parameters: ClassVar[tuple[str, ...]] = ()  # each is stored as `_name`, and is read-only as `name`
    batched: ClassVar[bool] = False  # whether its formulas also take an array for each parameter
    noise_shape: Any = ()  # of the z in `from_noise`
    noise_cost: ClassVar[int] = 5  # roughly how many additions that takes

    def __init_subclass__(cls) -> None:
        cls.batched = cls.__dict__.get("batched", False)  # a subclass may have formulas of its own
        for name in cls.__dict__.get("parameters", ()):
            setattr(cls, name, property(attrgetter("_" + name)))

    @property
    def continuous(self) -> bool:
        """Whether `score` is a log density rather than a log probability."""
        return False

    sample = choose

    def score(self, x: Any) -> float:
        """The log probability, or log density, of x; -inf outside the support."""
        raise NotImplementedError

    def prob(self, x: Any) -> float:
        """The probability of x."""
        if self.continuous:
            raise PPLValueError(
                f"{self} is continuous, so any one value has probability 0. "
                "Use score(x) for the log density, or cdf(x) for the probability of x or less."
            )
        return probability_of(self.score(x))

    def support(self) -> Any:
        """The possible values; for a continuous distribution, the lowest and the highest."""
        raise self._lacks("support()")

    def mean(self) -> Any:
        raise self._lacks("mean()")

    def var(self) -> Any:
        raise self._lacks("var()")

    def std(self) -> Any:
        variance = self.var()
        return {key: part**0.5 for key, part in variance.items()} if isinstance(variance, dict) else variance**0.5

    def quantile(self, q: float) -> Any:
        """The least value with probability q or more at or below it."""
        return self._quantile(checks.probability("quantile", "q", q))

    def cdf(self, x: float) -> float:
        """The probability of x or less."""
        raise self._lacks("cdf()")

    def entropy(self) -> float:
        """In nats."""
        return 0.0 - fsum(exp(score) * score for _, score in self.bulk())

    def bulk(self) -> Iterator[tuple[Any, float]]:
        """(value, score) pairs, the likeliest first, without an endless tail too light to change any sum."""
        return self.down_to(-40, lambda rest: None)

    # What inference asks of a distribution.

    def draw(self, rng: np.random.Generator) -> Any:
        """A value from `rng`, unseen by inference. Models call `sample` instead."""
        raise NotImplementedError

    def ranked(self) -> Iterator[Outcome]:
        """Every outcome of a discrete distribution, the most probable first."""
        raise self._lacks("list of outcomes")

    def down_to(self, tail: float, lose: Callable[[float], None]) -> Iterator[tuple[Any, float]]:
        """(value, score) pairs as `ranked`. An endless rest is given to `lose` once its log mass is below `tail`."""
        endless = self.is_endless()
        for value, score, rest in self.ranked():
            if endless and rest < tail:
                return lose(rest)
            yield value, score

    def is_endless(self) -> bool:
        """Whether `ranked` goes on for ever."""
        return False

    def carry(self, value: Any, source: Any) -> Any:
        """The value here that stands for `value` in `source`, the same choice in another run."""
        return value

    def nudge(self, value: Any, scale: float, rng: np.random.Generator) -> Any:
        """A value near `value`, by a symmetric step. It may lie outside the support."""
        return value

    def rarest(self) -> float | None:
        """For a table of outcomes, the least probability above 0; negative if that outcome needs a high z."""
        return None

    def from_noise(self, z: Any) -> Any:
        """The value that a standard normal z stands for, so that z at random gives this distribution.

        Samplers that adapt work on z, where every prior looks alike. They do best if nearby z give nearby values,
        and rare values need a large z. This default does neither, but is always right.
        """
        return self.draw(np.random.default_rng(abs(hash(float(z)))))

    @staticmethod
    def _to_observe(values: Any) -> Iterable[Any]:
        """What `observe_all` scores, one by one."""
        yield from checks.several("observe_all", values)

    def _quantile(self, q: float) -> Any:
        raise self._lacks("quantile()")

    def _lacks(self, what: str) -> PPLTypeError:
        return PPLTypeError(f"{show(self)} has no {what}.")

    def _identity(self) -> Hashable:
        return tuple(freeze(getattr(self, name)) for name in self.parameters) or id(self)

    def __eq__(self, other: Any) -> bool:
        return self is other or (type(self) is type(other) and self._identity() == other._identity())

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={show(getattr(self, name))}' for name in self.parameters)})"

    def _needs_a_draw(self, *_: object) -> Any:
        raise PPLTypeError(
            f"{show(self)} is a distribution, not a value drawn from it. To draw one, write sample(...) around it, "
            "or use the lower-case name, such as flip(0.5) or normal(0, 1)."
        )

    __bool__ = __lt__ = __le__ = __gt__ = __ge__ = __neg__ = __pow__ = _needs_a_draw
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _needs_a_draw


class Compound(Distribution):
    """Made of other distributions, `dists`. Each draw from one of those is a choice of its own."""

    __slots__ = ()

    def sample(self) -> Any:
        return self.compose(lambda dist: dist.sample(), _in_case, np.array)

    def draw(self, rng: np.random.Generator) -> Any:
        return self.compose(lambda dist: dist.draw(rng), _in_case, np.array)

    def compose(self, draw: Step, in_case: Step, array: Step) -> Any:
        """A value, from steps that the array engine has its own way to take. `in_case(x, f)` stands for f(x)."""
        raise NotImplementedError


def _in_case(value: Any, then: Step) -> Any:
    return then(value)


class Scalar(Distribution):
    """A distribution over single numbers, given by a formula."""

    __slots__ = ()

    def __new__(cls, *args: Any, **keywords: Any) -> Any:
        for value in (*args, *keywords.values()) if keywords else args:
            if type(value) is not float and type(value) is not int and checks.is_vector(value) and cls.batched:
                from .independent import Independent  # which is built on this module

                return Independent.across(cls, args, keywords)
        return object.__new__(cls)

    def score(self, x: Any) -> float:
        if type(x) is not int and (type(x) is not float or x != x):
            if isinstance(x, (list, tuple, range, set)) or np.ndim(x):
                raise PPLTypeError(
                    f"{self} scores one number at a time, but got {show(x)}. "
                    "Use observe_all(distribution, values) to observe each of them."
                )
            x = checks.number(self, "the value to score", x)
        return self._log_density(x) if self._covers(x) else -inf

    def cdf(self, x: float) -> float:
        x = checks.number("cdf", "x", x)
        low, high = self._bounds()
        return 0.0 if x < low or x == -inf else 1.0 if x >= high else float(self._cdf(x))

    def score_each(self, x: Any) -> Any:
        """`score`, where x or the parameters are arrays."""
        covered = self._covers(x)
        if covered is False:
            return np.array(-inf)
        scores = self._log_density(x)
        return scores if covered is True else np.where(covered, scores, -inf)

    def _bounds(self) -> tuple[float, float]:
        return -inf, inf

    def _covers(self, x: Any) -> bool:
        raise NotImplementedError

    def _log_density(self, x: Any) -> float:
        raise NotImplementedError

    def _cdf(self, x: float) -> float:
        raise NotImplementedError
