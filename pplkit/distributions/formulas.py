"""Arithmetic that takes either plain floats or arrays, so that one formula serves both engines at full speed."""

from __future__ import annotations

import math
from collections.abc import Collection
from math import exp, fsum, inf
from typing import Any

import numpy as np
from numpy import ndarray


def special() -> Any:
    """scipy.special, which takes longer to import than all of pplkit."""
    import scipy.special

    return scipy.special


def log(x: Any) -> Any:
    return np.log(x) if type(x) is ndarray else math.log(x) if x > 0 else -inf


def exp_or_inf(x: float) -> float:
    return exp(x) if x < 709.78 else inf


def log1p(x: Any) -> Any:
    return np.log1p(x) if type(x) is ndarray else math.log1p(x) if x > -1 else -inf


def lgamma(x: Any) -> Any:
    if type(x) is not ndarray:
        return math.lgamma(x)
    if x.size < 40 and x.min() > 0:  # not worth importing scipy for
        return np.array(list(map(math.lgamma, x.ravel().tolist()))).reshape(x.shape)
    return special().gammaln(x)


def xlogy(x: Any, y: Any) -> Any:
    """x log y, with 0 log 0 = 0."""
    return _times(x, log(y))


def xlog1my(x: Any, y: Any) -> Any:
    """x log(1 - y), with 0 log 0 = 0."""
    return _times(x, log1p(-y))


def _times(x: Any, logarithm: Any) -> Any:
    return np.where(x, x * logarithm, 0.0) if type(x) is ndarray else x * logarithm if x else 0.0


def where(test: Any, yes: Any, no: Any) -> Any:
    return np.where(test, yes, no) if type(test) is ndarray else yes if test else no


def clip(x: Any, low: float, high: float) -> Any:
    return x.clip(low, high) if type(x) is ndarray else float(min(max(x, low), high))


def tidied(x: Any) -> Any:
    """Without the stray last digits that logarithms leave, so that a model can ask if a probability is 1 or 0.5."""
    short = np.round(x, 9) if type(x) is ndarray else round(x, 9)
    return where(abs(x - short) <= 1e-14 * abs(x), short, x)


def anywhere(test: Any) -> bool:
    return test if type(test) is bool else bool(test.any())


def normal_cdf(z: Any) -> Any:
    return special().ndtr(z) if type(z) is ndarray else 0.5 * math.erfc(-z / math.sqrt(2))


def log_beta(a: Any, b: Any) -> Any:
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def log_add(a: float, b: float) -> float:
    high, low = (a, b) if a > b else (b, a)
    return high if low == -inf else high + math.log1p(exp(low - high))


def log_sum(logs: Collection[float] | ndarray) -> float:
    if isinstance(logs, ndarray):
        high = float(logs.max(initial=-inf))
        return high if high == -inf else high + math.log(np.exp(logs - high).sum())
    high = max(logs, default=-inf)
    return high if high == -inf else high + math.log(fsum([exp(value - high) for value in logs]))
