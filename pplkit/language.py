"""The words that models are written in: draws and evidence."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache
from math import inf
from typing import Any, TypeVar

import numpy as np

from . import distributions as d
from .distributions import Distribution, as_distribution, checks, is_distribution
from .distributions.hinted import Hinted
from .errors import PPLRuntimeError, PPLTypeError, PPLValueError
from .runtime import Run, choose, current
from .values import show, snapshot

T = TypeVar("T")

coin = lru_cache(maxsize=256)(d.Bernoulli)  # most flips use one of a few weights


def sample(dist: Any, *, guide: Any = None, proposal: Callable[[Any], Any] | None = None) -> Any:
    """Make one random choice from a distribution. The same as `dist.sample()`.

    Two hints can speed up a sampler, and never change its answer: `guide` is a distribution to propose values from,
    and `proposal(current_value)` gives one for Metropolis-Hastings to propose the next value from.

    >>> sample(Bernoulli(1))
    True
    """
    dist = dist if isinstance(dist, Distribution) else as_distribution(dist, "sample")
    if guide is None and proposal is None:
        return dist.sample()
    hinted, run = Hinted(dist, guide, proposal), current.get()
    if run is None or not (run.takes_hints and run.inference.chosen_by_user) or not getattr(dist, "exact", True):
        return dist.sample()
    value = choose(hinted)
    if guide is not None:
        run.inference.guided = True
        run.log_weight += hinted.log_weight(value)
        if not run.log_weight > -inf:
            run.abandon()
    return snapshot(value)


def flip(p: float = 0.5) -> bool:
    """True with probability `p`.

    >>> round(infer(lambda: flip() and flip()).prob(True), 2)
    0.25
    """
    return (coin(p) if type(p) is float else d.Bernoulli(p)).sample()


def choice(values: Iterable[T], weights: Iterable[float] | None = None) -> T:
    """One of `values`, in proportion to `weights`, which may also be given as a dict's values.

    >>> choice({"red": 0, "blue": 2})
    'blue'
    """
    return choose(d.Categorical.of(values, weights))


def binomial(n: int, p: float) -> int:
    """The number of heads in `n` flips of a coin with weight `p`.

    >>> binomial(10, 1)
    10
    """
    return d.Binomial(n, p).sample()


def poisson(rate: float) -> int:
    """A count, 0 or more, with mean `rate`.

    >>> poisson(3) >= 0
    True
    """
    return d.Poisson(rate).sample()


def geometric(p: float) -> int:
    """The number of flips, 1 or more, up to and including the first head.

    >>> geometric(1)
    1
    """
    return d.Geometric(p).sample()


def uniform(low: float, high: float) -> float:
    """A real number from `low` to `high`. For whole numbers, use `choice(range(low, high))`.

    >>> 2 <= uniform(2, 3) <= 3
    True
    """
    return d.Uniform(low, high).sample()


def normal(mu: float, sigma: float) -> float:
    """A real number from the bell curve with mean `mu` and standard deviation `sigma`.

    >>> round(normal(170, 0.001))
    170
    """
    return d.Normal(mu, sigma).sample()


def beta(a: float, b: float) -> float:
    """A number from 0 to 1, with mean a / (a + b).

    >>> 0 < beta(2, 2) < 1
    True
    """
    return d.Beta(a, b).sample()


def gamma(shape: float, *unnamed: float, rate: float | None = None, scale: float | None = None) -> float:
    """A positive number with mean shape / rate, or shape * scale. Name exactly one of the two.

    >>> gamma(2, rate=3) > 0
    True
    """
    return d.Gamma(shape, *unnamed, rate=rate, scale=scale).sample()


def exponential(rate: float) -> float:
    """A waiting time with mean 1 / rate.

    >>> exponential(2) > 0
    True
    """
    return d.Exponential(rate).sample()


def dirichlet(alphas: Iterable[float]) -> np.ndarray:
    """An array of probabilities that sum to 1.

    >>> len(dirichlet([1, 1, 1]))
    3
    """
    return d.Dirichlet(alphas).sample()


def repeat(n: int, f: Callable[[], T]) -> list[T]:
    """A list of the results of calling `f` n times.

    >>> repeat(3, lambda: flip(1))
    [True, True, True]
    """
    checks.function("repeat", f, "repeat(10, flip) or repeat(10, lambda: flip(0.6))")
    return [f() for _ in range(checks.count("repeat", "n", n))]


def condition(test: Any) -> None:
    """Drop this run unless `test` holds.

    >>> def model():
    ...     first, second = flip(), flip()
    ...     condition(first or second)
    ...     return first
    >>> round(infer(model).prob(True), 3)
    0.667
    """
    test = test if type(test) is bool else checked_test(test)
    (current.get() or _outside("condition")).factor(0.0 if test else -inf)


def factor(log_weight: float) -> None:
    """Multiply this run's weight by exp(log_weight). -inf drops the run.

    >>> def model():
    ...     heads = flip()
    ...     factor(1 if heads else 0)
    ...     return heads
    >>> round(infer(model).prob(True), 3)
    0.731
    """
    log_weight = checked_log_weight(log_weight)
    (current.get() or _outside("factor")).factor(log_weight)


def observe(dist: Any, value: Any) -> None:
    """Weigh this run by how likely `dist` is to give `value`.

    >>> def model():
    ...     weight = choice([0.25, 0.75])
    ...     observe(Bernoulli(weight), True)
    ...     return weight
    >>> round(infer(model).prob(0.75), 2)
    0.75
    """
    score = _score(dist if isinstance(dist, Distribution) else _given_first(dist, value, "observe"), value)
    (current.get() or _outside("observe")).factor(score)


def observe_all(dist: Any, values: Iterable[Any]) -> None:
    """Observe each of `values`, as independent draws from `dist`.

    >>> def model():
    ...     weight = choice([0.25, 0.75])
    ...     observe_all(Bernoulli(weight), [True, True])
    ...     return weight
    >>> round(infer(model).prob(0.75), 2)
    0.9
    """
    dist = _given_first(dist, values, "observe_all")
    values, run = dist._to_observe(values), current.get() or _outside("observe_all")
    for value in values:
        run.factor(_score(dist, value))


def checked_test(test: Any) -> bool:
    if not isinstance(test, (int, np.bool_, np.integer)):
        raise PPLTypeError(f"condition needs True or False, but got {show(test)}. {_advice_on_test(test)}")
    return bool(test)


def checked_log_weight(log_weight: Any) -> float:
    if isinstance(log_weight, (bool, np.bool_)):
        raise PPLTypeError(
            f"factor needs a log weight, but got {log_weight}. To require that something is true, use condition(test)."
        )
    log_weight = checks.number("factor", "the log weight", log_weight)
    if log_weight == inf:
        raise PPLValueError("factor: the log weight must be below +inf. To require something, use condition(test).")
    return log_weight


def _outside(name: str) -> Run:
    raise PPLRuntimeError(
        f"{name} works only during inference. Put the model in a function and call infer(model), "
        "or start the cell with %%ppl."
    )


def _given_first(dist: Any, data: Any, caller: str) -> Distribution:
    if is_distribution(data) and not is_distribution(dist):
        raise PPLTypeError(
            f"{caller} needs a distribution first, but got {show(dist)}. "
            f"Swap the arguments: {caller}(distribution, data)."
        )
    return as_distribution(dist, caller)


def _score(dist: Distribution, value: Any) -> float:
    score = dist.score(value)
    if not score < inf:
        raise PPLValueError(
            f"The density of {show(dist)} at {show(value)} is not finite. Move the value just inside the support."
        )
    if score == -inf and (run := current.get()):
        run.unseen = dist, value
    return score


def _advice_on_test(test: Any) -> str:
    if is_distribution(test) or (isinstance(test, tuple) and test and is_distribution(test[0])):
        return "To say that a distribution gave a value, write observe(distribution, value)."
    if callable(test):
        return f"Call the function: condition({getattr(test, '__name__', 'f')}())."
    if isinstance(test, float):
        return "Compare it, as in condition(x > 0); for soft evidence, use observe(Bernoulli(p), True) or factor."
    if test is None:
        return "Does the function that you called lack a `return`?"
    if isinstance(test, Iterable) and not isinstance(test, str):
        return "To require every one, write condition(all(...)), or join the tests with `and`."
    return "Compare it with something, as in condition(x == ...)."
