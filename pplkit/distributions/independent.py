"""What `Normal(array, 1)` and its like stand for: one distribution for each entry."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import fsum
from typing import Any

import numpy as np

from ..errors import PPLTypeError, PPLValueError
from ..values import show
from . import checks
from .base import Compound, Distribution, Step
from .formulas import log_product


class Independent(Compound):
    """A vector whose entries are separate choices, so that inference treats it just as it would a loop."""

    __slots__ = ("_dists",)
    parameters = ("dists",)

    def __init__(self, dists: Sequence[Distribution]) -> None:
        self._dists = tuple(dists)

    @classmethod
    def across(cls, kind: Any, args: Sequence[Any], keywords: dict[str, Any]) -> Independent:
        """kind(*args, **keywords) for each entry of the arrays among them."""
        rows = cls.entries(kind, [*args, *keywords.values()])
        return cls([kind(*row[: len(args)], **dict(zip(keywords, row[len(args) :], strict=True))) for row in rows])

    @staticmethod
    def entries(kind: Any, given: Sequence[Any]) -> Iterator[tuple[Any, ...]]:
        """The parameters for each entry. Single numbers are shared."""
        sizes = sorted({len(value) for value in given if checks.is_vector(value)})
        if len(sizes) > 1 or not sizes[0]:
            raise PPLValueError(
                f"{kind.__name__}: arrays of parameters must be equally long and not empty, but have "
                f"{' and '.join(map(str, sizes))} entries."
            )
        columns = [value.tolist() if checks.is_vector(value) else [value] * sizes[0] for value in given]
        return zip(*columns, strict=True)

    @staticmethod
    def _to_observe(values: Any) -> Iterator[Any]:
        """Each is a vector. Single numbers are the entries of one."""
        listed = tuple(checks.several("observe_all", values))
        yield from listed if not listed or np.ndim(listed[0]) else (listed,)

    @property
    def continuous(self) -> bool:
        return self._dists[0].continuous

    def compose(self, draw: Step, in_case: Step, array: Step) -> Any:
        return array([draw(dist) for dist in self._dists])

    def score(self, x: Any) -> float:
        if np.shape(x) != (len(self._dists),):
            raise PPLTypeError(
                f"{show(self)} was made from an array, so it scores {len(self._dists)} values at a time, one for "
                f"each entry, but got {f'{len(x)}: ' if np.ndim(x) == 1 else ''}{show(x)}."
            )
        entries = checks.several("score", x)
        return log_product([dist.score(value) for dist, value in zip(self._dists, entries, strict=True)])

    def mean(self) -> np.ndarray:
        return np.array([dist.mean() for dist in self._dists])

    def var(self) -> np.ndarray:
        return np.array([dist.var() for dist in self._dists])

    def entropy(self) -> float:
        return fsum(dist.entropy() for dist in self._dists)

    def _quantile(self, q: float) -> np.ndarray:
        return np.array([dist.quantile(q) for dist in self._dists])

    def __repr__(self) -> str:
        return f"[{', '.join(map(repr, self._dists[:3]))}{', ...' * (len(self._dists) > 3)}]"
