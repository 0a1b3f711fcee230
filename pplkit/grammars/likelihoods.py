"""How well a program's output explains an observed one. A likelihood is f(predicted, observed) -> log probability."""

from __future__ import annotations

from cmath import isclose
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf, log, pi
from numbers import Number, Real
from typing import Any

import numpy as np

from ..distributions import checks, formulas
from ..errors import PPLTypeError
from ..values import show

Likelihood = Callable[[Any, Any], float]

TOLERANCE = 1e-9


def _plain(value: Any) -> Any:
    """NumPy's arrays and numbers as Python's."""
    return value.tolist() if isinstance(value, (np.ndarray, np.generic)) else value


def matches(predicted: Any, observed: Any) -> bool:
    """Equality that forgives the rounding of floats, also inside lists, tuples and dicts."""
    if type(predicted) is type(observed) and type(observed) in (int, bool, str):
        return bool(predicted == observed)
    predicted, observed = _plain(predicted), _plain(observed)
    if isinstance(predicted, (int, float, Number)) and isinstance(observed, (int, float, Number)):
        if isinstance(predicted, int) and isinstance(observed, int):
            return predicted == observed
        try:  # nothing but 0 is within a relative distance of 0
            return isclose(predicted, observed, rel_tol=TOLERANCE, abs_tol=0 if observed else 1e-12)  # type: ignore[arg-type]
        except OverflowError:
            return False
    if any(isinstance(predicted, kind) and isinstance(observed, kind) for kind in (list, tuple)):
        return len(predicted) == len(observed) and all(map(matches, predicted, observed))
    if isinstance(predicted, Mapping) and isinstance(observed, Mapping):
        return predicted.keys() == observed.keys() and all(matches(predicted[key], observed[key]) for key in observed)
    return bool(predicted == observed)


@dataclass(frozen=True)
class Match:
    hit: float
    miss: float

    def __call__(self, predicted: Any, observed: Any) -> float:
        return self.hit if matches(predicted, observed) else self.miss


@dataclass(frozen=True)
class Gaussian:
    sigma: float

    def __call__(self, predicted: Any, observed: Any) -> float:
        if type(predicted) is not float or type(observed) is not float:
            predicted, observed = _plain(predicted), _plain(observed)
        if not isinstance(observed, (int, float, Real)):
            raise PPLTypeError(f"gaussian_noise needs outputs that are numbers, not {show(observed)}. Use noisy_match.")
        if not isinstance(predicted, (int, float, Real)):
            return -inf
        try:
            error = (float(predicted) - float(observed)) / self.sigma
        except OverflowError:
            return -inf
        return -0.5 * error * error - log(self.sigma * (2 * pi) ** 0.5) if error == error else -inf


EXACT = Match(0.0, -inf)


def noisy_match(alpha: float, outcomes: int) -> Likelihood:
    """With probability `alpha` the output is the program's; otherwise it is any one of so many `outcomes`.

    >>> likelihood = noisy_match(0.9, outcomes=10)
    >>> round(likelihood(12, 12), 3), round(likelihood(11, 12), 3)
    (-0.094, -4.605)
    """
    alpha = checks.probability("noisy_match", "alpha", alpha)
    noise = (1 - alpha) / checks.count("noisy_match", "outcomes", outcomes, 1)
    return Match(log(alpha + noise), formulas.log(noise))


def gaussian_noise(sigma: float) -> Likelihood:
    """The output is the program's plus Normal(0, sigma) noise. A program that gives no real number is ruled out.

    >>> round(gaussian_noise(1)(3, 3), 3)
    -0.919
    """
    return Gaussian(checks.positive("gaussian_noise", "sigma", sigma))
