"""The functions, methods and objects that are known to have no side effects, and so may be used for real."""

import builtins
import collections
import itertools
import math
import operator as op
import statistics
from collections.abc import Hashable, Iterator
from decimal import Decimal
from fractions import Fraction
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np

from .. import comparison
from ..distributions import Distribution


def _named(module: Any, *names: str) -> set[Any]:
    return {getattr(module, name) for name in " ".join(names).split() if hasattr(module, name)}


# These return an iterator that ends.
ITERATORS = _named(itertools, "product combinations combinations_with_replacement permutations pairwise chain")
ROW_READERS = {"itertuples", "iterrows", "items"}  # of pandas, likewise
# These read an iterator to its end at once.
CONSUMERS = _named(builtins, "list dict sorted sum max min tuple set frozenset")
CONSUMERS |= {collections.Counter, math.prod, math.fsum, statistics.mean, statistics.median}

_FUNCTIONS = CONSUMERS | ITERATORS | {Decimal, Fraction, comparison.kl, comparison.total_variation}
_FUNCTIONS |= _named(builtins, "abs all any bin bool chr complex divmod float format hex int isinstance len oct ord")
_FUNCTIONS |= _named(builtins, "pow range repr round slice str type") | _named(np.linalg, "det inv norm solve")
_FUNCTIONS |= _named(op, "add sub mul truediv floordiv mod pow neg abs not_ and_ or_ xor eq ne lt le gt ge getitem")
_FUNCTIONS |= _named(
    np,
    "all allclose any append arange argmax argmin argsort array array_equal asarray average bincount clip concatenate",
    "count_nonzero cumprod cumsum diag diff dot eye float64 full hstack int64 interp isclose linspace max mean median",
    "min ones ones_like outer polyval prod quantile round sort stack std sum unique var vstack where zeros zeros_like",
)
_MODULES = ("math", "cmath", "statistics", "scipy.special")
_IMMUTABLE = (str, bytes, int, float, complex, tuple, range, frozenset, Fraction, Decimal)
_READERS = {"count", "index", "copy", "get", "keys", "values", "items", "most_common", "total", "union", "intersection"}
_READERS |= {"difference", "symmetric_difference", "issubset", "issuperset", "isdisjoint"}
_ARRAY_READERS = {"all", "any", "argmax", "argmin", "astype", "clip", "copy", "cumsum", "dot", "flatten", "item", "max"}
_ARRAY_READERS |= {"mean", "min", "prod", "reshape", "round", "std", "sum", "tolist", "to_numpy", "var"}
_TRUSTED = {"builtins", "cmath", "collections", "decimal", "enum", "fractions", "math", "numbers", "statistics"}
_TRUSTED |= {"numpy", "pandas", "pplkit", "scipy"}
_HARMLESS = {"__init__", "__post_init__", "__new__", "__repr__", "__str__", "__getnewargs__", "__init_subclass__"}


def is_trusted(thing: Any) -> bool:
    """A function goes by where it was defined, since a decorator may give it another's name and module."""
    home = thing.__globals__.get("__name__") if type(thing) is FunctionType else getattr(thing, "__module__", None)
    return (home or "").partition(".")[0] in _TRUSTED


@cache
def is_inert(kind: Any) -> bool:
    """Whether an operator on such an object runs none of the user's code, and changes nothing."""
    return not (issubclass(kind, Iterator) or hasattr(kind, "default_factory")) and not any(
        name.startswith("__") and name not in _HARMLESS and not method.__code__.co_filename.startswith("<string>")
        for base in kind.__mro__
        if not is_trusted(base)
        for name, method in vars(base).items()
        if isinstance(method, FunctionType) and not is_trusted(method) and method.__module__ != "dataclasses"
    )


def is_pure(function: Any, count: int) -> bool:
    """Whether calling it with so many positional arguments changes nothing. One more could be a ufunc's `out`."""
    if type(function) is np.ufunc:
        return count == function.nin
    if function is np.median or function is np.quantile:  # later ones can let it overwrite the first
        return count <= 3
    if (getattr(function, "__module__", None) or "").partition("._")[0] in _MODULES:
        return not isinstance(function, type) and is_trusted(function)
    return isinstance(function, Hashable) and function in _FUNCTIONS


@cache
def is_pure_method(kind: type, name: str) -> bool:
    owner = next((base for base in kind.__mro__ if name in vars(base)), None)
    if owner is None or name.startswith("_"):
        return False
    if issubclass(kind, Distribution):
        return name not in ("sample", "draw") and is_trusted(getattr(kind, name))
    if kind is np.ndarray or kind.__module__.startswith("pandas"):
        return name in _ARRAY_READERS or name in ROW_READERS or name in ("to_dict", "unique")
    if kind.__module__.startswith("scipy.stats"):
        return name in ("pdf", "pmf", "logpdf", "logpmf", "cdf", "sf", "ppf", "mean", "std", "var")
    if owner in (list, dict, set, collections.Counter, collections.OrderedDict):
        return name in _READERS
    return owner in _IMMUTABLE or (issubclass(owner, np.generic) and name in _ARRAY_READERS)
