"""The functions and methods that are known to have no side effects, and so may be called for real."""

from __future__ import annotations

import builtins
import collections
import itertools
import math
import operator
import statistics
from collections.abc import Hashable
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from .. import comparison, language
from ..distributions import Distribution
from .python import is_trusted


def _named(module: Any, names: str) -> set[Any]:
    return {getattr(module, name) for name in names.split() if hasattr(module, name)}


# These return a new list or dict, which the model may then change.
COPIERS = _named(builtins, "list dict sorted")
# These return an iterator that ends.
ITERATORS = _named(itertools, "product combinations combinations_with_replacement permutations pairwise chain")
ROW_READERS = {"itertuples", "iterrows", "items"}  # of pandas, likewise
# Any other NumPy function may write into an array that is given to it third or later.
TAKE_THREE_ARRAYS = {np.where, np.interp}

# These read an iterator to its end at once.
CONSUMERS = COPIERS | _named(builtins, "sum max min any all tuple set frozenset")
CONSUMERS |= {collections.Counter, math.prod, math.fsum, statistics.mean, statistics.median, language.observe_all}

_FUNCTIONS = (
    COPIERS
    | ITERATORS
    | _named(builtins, "abs all any bin bool chr complex divmod float format frozenset hex int isinstance len max min")
    | _named(builtins, "oct ord pow range repr round set slice str sum tuple type")
    | _named(operator, "add sub mul truediv floordiv mod pow neg abs not_ and_ or_ xor eq ne lt le gt ge getitem")
    | _named(np, "all allclose any append arange argmax argmin argsort array array_equal asarray average bincount clip")
    | _named(np, "concatenate count_nonzero cumprod cumsum diag diff dot eye full hstack interp isclose linspace max")
    | _named(
        np, "mean median min ones outer polyval prod quantile round sort stack std sum unique var vstack where zeros"
    )
    | _named(np, "float64 int64 ones_like zeros_like")
    | _named(np.linalg, "det inv norm solve")
    | {collections.Counter, Decimal, Fraction, comparison.kl, comparison.total_variation}
)
_MODULES = ("math", "cmath", "statistics", "scipy.special")

_IMMUTABLE = (str, bytes, int, float, complex, tuple, range, frozenset, Fraction, Decimal)
_READERS = {"count", "index", "copy", "get", "keys", "values", "items", "most_common", "total", "union", "intersection"}
_READERS |= {"difference", "symmetric_difference", "issubset", "issuperset", "isdisjoint"}
_ARRAY_READERS = {"all", "any", "argmax", "argmin", "astype", "clip", "copy", "cumsum", "dot", "flatten", "item", "max"}
_ARRAY_READERS |= {"mean", "min", "prod", "reshape", "round", "std", "sum", "tolist", "to_numpy", "var"}


def is_pure(function: Any, count: int) -> bool:
    """Whether calling it with so many positional arguments changes nothing. One more could be a ufunc's `out`."""
    if type(function) is np.ufunc:
        return count == function.nin
    if function is np.median or function is np.quantile:  # later ones can let it overwrite the first
        return count <= 3
    module = getattr(function, "__module__", None) or ""
    if module.partition("._")[0] in _MODULES:
        return not isinstance(function, type) and is_trusted(function)
    return isinstance(function, Hashable) and function in _FUNCTIONS


def is_pure_method(kind: type, name: str) -> bool:
    if name.startswith("_"):
        return False
    if issubclass(kind, Distribution):
        return name not in ("sample", "draw") and getattr(kind, name, None).__module__.startswith("pplkit.")
    if kind is np.ndarray or kind.__module__.startswith("pandas"):
        return name in _ARRAY_READERS or name in ROW_READERS or name in ("to_dict", "unique")
    if kind.__module__.startswith("scipy.stats"):
        return name in ("pdf", "pmf", "logpdf", "logpmf", "cdf", "sf", "ppf", "mean", "std", "var")
    owner = next((base for base in kind.__mro__ if name in vars(base)), None)
    if owner in (list, dict, set, collections.Counter, collections.OrderedDict):
        return name in _READERS
    return owner is not None and (owner in _IMMUTABLE or (issubclass(owner, np.generic) and name in _ARRAY_READERS))
