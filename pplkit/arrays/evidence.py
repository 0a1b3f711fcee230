"""Conditions, factors and observations, in all the current worlds at once."""

from typing import Any

import numpy as np

from .. import language
from ..distributions.base import Distribution, Scalar
from .arithmetic import numbers
from .boxes import Box, columns_in, example, is_sequence
from .containers import items_of
from .families import distribution, formula, score
from .machine import Machine
from .python import each, kinds_of, truth
from .worlds import depth


def condition(m: Machine, test: Any) -> None:
    kept = truth(m, test if depth(test) == 0 and test.data.dtype != float else each(m, language.checked_test, test))
    m.plain_cost += m.worlds.size // 2
    if m.heed and kept is not True:
        m.require(kept)


def factor(m: Machine, log_weight: Any) -> None:
    checked = depth(log_weight) == 0 and log_weight.data.dtype != bool
    m.weigh(numbers(m, log_weight if checked else each(m, language.checked_log_weight, log_weight)))


def observe(m: Machine, dist: Any, value: Any) -> None:
    m.weigh(score(m, dist, value))


def observe_all(m: Machine, dist: Any, values: Any) -> None:
    dist, kind = distribution(m, dist)
    if type(dist) is Box and issubclass(kind, Scalar) and (total := _score_all(m, dist, values)) is not None:
        return m.weigh(total)
    (listing,) = {one._to_observe for one in kinds_of(dist)}
    if listing is not Distribution._to_observe or not is_sequence(values):
        values = each(m, lambda real: tuple(listing(real)), values)
    for value in items_of(m, values):
        observe(m, dist, value)


def _score_all(m: Machine, family: Any, values: Any) -> Any:
    """The total score of fixed numbers under a formula, a block at a time; None for anything else."""
    if not (type(values) in (list, tuple, np.ndarray) or is_sequence(values)) or columns_in([values]):
        return None
    data = np.asarray(example(values, m.worlds))
    if data.ndim != 1 or data.dtype.kind not in "bif" or np.isnan(data).any():
        return None
    points, counts = (part[:, None] for part in np.unique(data.astype(float), return_counts=True))
    m.meter.work += 2 * len(points) * m.worlds.size
    m.plain_cost += len(data) * m.worlds.size
    size, score_each = max(1, 50_000 // m.worlds.size), formula(m, family).score_each
    blocks = (counts[at : at + size] * score_each(points[at : at + size]) for at in range(0, len(points), size))
    return sum(block.sum(axis=0) for block in blocks)
