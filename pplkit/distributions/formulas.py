"""Arithmetic that takes either plain floats or arrays, so that one formula serves both engines at full speed."""

from __future__ import annotations

import math
import sys
from bisect import bisect_right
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


def exps(logs: Any) -> Any:
    """Of a list of floats, or of a matrix."""
    return np.exp(logs) if type(logs) is ndarray else list(map(exp, logs))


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


def probability_of(score: Any) -> Any:
    return tidied(np.exp(score) if type(score) is ndarray else exp(score))


def anywhere(test: Any) -> bool:
    return test if type(test) is bool else bool(test.any())


def normal_cdf(z: Any) -> Any:
    return special().ndtr(z) if type(z) is ndarray else 0.5 * math.erfc(-z / math.sqrt(2))


def log_beta(a: Any, b: Any) -> Any:
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def log_add(a: Any, b: Any) -> Any:
    if type(a) is ndarray or type(b) is ndarray:
        return np.logaddexp(a, b)
    high, low = (a, b) if a > b else (b, a)
    return high if low == -inf else high + math.log1p(exp(low - high))


# These work across several terms, each a float or an array with an entry for each world. A matrix has a row for each.


def _stacked(terms: Any) -> Any:
    """As a matrix, if any is an array."""
    return np.array(np.broadcast_arrays(*terms)) if type(terms) is list and ndarray in map(type, terms) else terms


def highest(terms: Any) -> Any:
    return terms.max(axis=0) if type(terms := _stacked(terms)) is ndarray else max(terms, default=-inf)


def log_product(logs: list[Any]) -> Any:
    return sum(logs) if ndarray in map(type, logs) else -inf if -inf in logs else fsum(logs)


def log_sum(logs: Collection[Any] | ndarray) -> Any:
    if not isinstance(logs := _stacked(logs), ndarray):
        high = max(logs, default=-inf)
        return high if high == -inf else high + math.log(fsum([exp(value - high) for value in logs]))
    if logs.ndim == 1:
        high = float(logs.max(initial=-inf))
        return high if high == -inf else high + math.log(np.exp(logs - high).sum())
    high = np.maximum(logs.max(axis=0), -sys.float_info.max)  # so that a world with no weight gives -inf, not NaN
    return high + np.log(np.exp(logs - high).sum(axis=0))


def normalised(log_weights: Any) -> tuple[Any, Any]:
    """Log probabilities in proportion to the weights, and the log of their total."""
    total = log_sum(log_weights)
    return _stacked(log_weights) - total if type(total) is ndarray else [own - total for own in log_weights], total


def locate(totals: list[Any], u: Any, which: Any = ...) -> Any:
    """Among running totals of weights, the position that holds the fraction u of the way through them.

    If the totals are arrays, `which` says the entry to read for each u.
    """
    if type(u) is not ndarray:
        return bisect_right(totals, u * totals[-1])
    if type(totals[-1]) is not ndarray:
        return np.searchsorted(totals, u * totals[-1], "right")
    return (np.array(totals)[:, which] <= u * totals[-1][which]).sum(axis=0)
