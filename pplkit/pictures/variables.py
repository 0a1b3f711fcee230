"""Any distribution or list of samples, in one of the two forms that charts are made from."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from pplkit import distributions, estimates
from pplkit.account import Account
from pplkit.continuity import is_continuous, point_masses
from pplkit.distributions import Categorical, Distribution, as_distribution, is_distribution
from pplkit.errors import PPLTypeError, PPLValueError
from pplkit.pictures.style import counted
from pplkit.posterior import Posterior
from pplkit.values import all_numbers, columns, fields, show

UNNAMED = "value"
MOST_OUTCOMES = 5_000  # a distribution that needs more is drawn from samples
STAND_IN_SAMPLES = 10_000
LEAST_SPIKE = 0.002
FEW_SPIKES = 4
EXACT, SAMPLED = Account("formula"), Account("samples", sampled=True, has_continuous_choice=True)


@dataclass(eq=False)
class Draws:
    """Weighted values: samples, or the outcomes of a discrete distribution."""

    values: Sequence[Any]
    weights: np.ndarray
    account: Account
    name: str = UNNAMED
    part_names: tuple[str, ...] = ()
    ess: float = math.inf
    summary: str = ""
    inferred: bool = False  # from a posterior, rather than a formula or a plain list
    in_order: bool = False  # the user chose the values' order

    @cached_property
    def continuous(self) -> bool:
        return self.account.has_continuous_choice and any(map(is_continuous, columns(self.values)))

    @cached_property
    def boolean(self) -> bool:
        return all(issubclass(kind, (bool, np.bool_)) for kind in set(map(type, self.values)))

    @cached_property
    def numeric(self) -> bool:
        try:
            return all_numbers(self.values) and self.numbers is not None
        except OverflowError:  # an integer too large for any axis
            return False

    @cached_property
    def numbers(self) -> np.ndarray:
        return np.array(self.values, dtype=float)

    @cached_property
    def items(self) -> list[tuple[Any, float]]:
        """Each value once, with its probability."""
        with np.errstate(divide="ignore"):
            return Categorical.from_scores(self.values, np.log(self.weights).tolist()).items()

    @cached_property
    def masses(self) -> tuple[np.ndarray, np.ndarray]:
        """The same for numbers, ascending, and much faster."""
        numbers, places = np.unique(self.numbers, return_inverse=True)
        return numbers, np.bincount(places, self.weights)

    @cached_property
    def spikes(self) -> list[tuple[float, float]]:
        """The numbers with a visible probability of their own."""
        numbers, masses = self.masses
        heavy = np.isfinite(numbers) & (masses >= LEAST_SPIKE)
        if self.continuous and heavy.any():
            heavy = np.isin(numbers, self._atoms_among(numbers[heavy]))
            if heavy.sum() > FEW_SPIKES:  # so many repeats come from resampling, not from point masses
                heavy &= masses >= 0.05
        return list(zip(numbers[heavy], masses[heavy], strict=True))

    def _atoms_among(self, suspects: np.ndarray) -> list[Any]:
        # point_masses takes time for each distinct value, so one None stands for each stretch of the others.
        suspected = np.isin(self.numbers, suspects)
        rows = np.flatnonzero(suspected | np.roll(suspected, 1)).tolist()
        atoms = point_masses([self.values[row] if suspected[row] else None for row in rows])
        return list(atoms - {None})

    @cached_property
    def keys(self) -> list[Any]:
        """The keys of the parts that every value has; none if the values are plain or differ in shape."""
        first = fields(self.values[0]) or {}
        if is_sequence(self.values[0]):
            alike = all(is_sequence(value) and len(value) == len(first) for value in self.values)
        else:
            alike = bool(first) and all((fields(value) or {}).keys() == first.keys() for value in self.values)
        return list(first) if alike else []

    def part(self, key: Any) -> Draws:
        if is_sequence(self.values[0]):
            values = [value[key] for value in self.values]
            name = self.part_names[key] if len(self.part_names) == len(self.keys) > 0 else f"{self.name}[{key}]"
        else:
            values = [(value if type(value) is dict else fields(value) or {})[key] for value in self.values]
            name = show(key)
        return replace(self, values=values, name=name, part_names=())

    def where(self, kept: Any) -> Draws:
        rows = np.flatnonzero(kept)
        if len(rows) == len(self.values):
            return self
        share = self.weights[rows].sum()
        values = [self.values[row] for row in rows.tolist()]
        return replace(self, values=values, weights=self.weights[rows] / share, ess=self.ess * share)

    def quantiles(self, qs: Sequence[float], with_infinities: bool = False) -> np.ndarray:
        """Among the finite numbers, as an axis needs them, unless told otherwise."""
        numbers, masses = self.masses
        kept = ~np.isnan(numbers) if with_infinities else np.isfinite(numbers)
        return estimates.weighted_quantiles(numbers[kept], masses[kept], qs) if kept.any() else np.zeros(len(qs))

    def moments(self) -> tuple[float, float]:
        with np.errstate(all="ignore"):
            mean = self.weights @ self.numbers
            return mean, np.sqrt(self.weights @ (self.numbers - mean) ** 2)

    def mass_between(self, low: float, high: float) -> float:
        return self.weights[(self.numbers >= low) & (self.numbers <= high)].sum()

    def curve(self, low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
        """The density of whatever is not a spike. It covers the samples, whatever the axis."""
        return self._curve

    @cached_property
    def _curve(self) -> tuple[np.ndarray, np.ndarray]:
        if self.smooth is None:
            return np.empty(0), np.empty(0)
        ess = np.clip(self.smooth.ess, 1, len(self.smooth.values))
        xs, ys = estimates.density(self.smooth.numbers, self.smooth.weights, ess)
        return xs, ys * self.weights[self._is_smooth].sum()

    @cached_property
    def smooth(self) -> Draws | None:
        """The continuous draws: those that are finite and belong to no spike."""
        if not self.continuous or not self._is_smooth.any():
            return None
        return self.where(self._is_smooth)

    @cached_property
    def _is_smooth(self) -> np.ndarray:
        return np.isfinite(self.numbers) & ~np.isin(self.numbers, [value for value, _ in self.spikes])


@dataclass(eq=False)
class Formula:
    """A continuous number, or a vector whose `marginals` are known, drawn exactly."""

    distribution: Distribution
    name: str = UNNAMED
    marginals: Sequence[Distribution] = ()
    summary: str = ""

    boolean = False
    spikes = ()
    part_names = ()

    @property
    def continuous(self) -> bool:
        return self.distribution.continuous

    @property
    def numeric(self) -> bool:
        return not self.marginals

    @property
    def keys(self) -> list[Any]:
        return list(range(len(self.marginals)))

    def part(self, key: int) -> Variable:
        return replace(as_variable(self.marginals[key]), name=f"{self.name}[{key}]")

    def quantiles(self, qs: Sequence[float], with_infinities: bool = False) -> np.ndarray:
        return np.array([self.distribution.quantile(q) for q in qs], dtype=float)

    def moments(self) -> tuple[float, float]:
        try:
            return self.distribution.mean(), self.distribution.std()
        except (PPLTypeError, PPLValueError):
            return math.nan, math.nan

    def mass_between(self, low: float, high: float) -> float:
        return self.distribution.cdf(high) - self.distribution.cdf(low)

    def curve(self, low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
        least, *inner, most = self.quantiles([0, 1e-4, *np.linspace(0.02, 0.98, 17), 1 - 1e-4, 1])
        # The curve runs on past the axis, which a Canvas may keep wider. Points are also put where the mass is,
        # lest a narrow peak fall between the even ones.
        wide, near = np.linspace(3 * low - 2 * high, 3 * high - 2 * low, 60), np.linspace(low, high, 160)
        inset = 1e-6 * (min(high, most) - max(low, least))
        xs = np.concatenate([wide, near, inner, np.linspace(inner[1], inner[-2], 60)])
        xs = np.unique(xs.clip(least + abs(inset), most - abs(inset)))
        return xs, np.exp(np.minimum([self.distribution.score(x) for x in xs.tolist()], 700))


Variable = Draws | Formula
Series = dict[str, Variable]  # variables drawn over one another, by their names in the legend


def is_sequence(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, (list, tuple)) and not hasattr(value, "_asdict")


def on_a_line(keys: Sequence[Any]) -> bool:
    return all_numbers(keys) and not all(isinstance(key, (bool, np.bool_)) for key in keys)


def is_variable(x: Any) -> bool:
    return is_distribution(x) or (isinstance(x, Iterable) and not isinstance(x, (str, bytes, Mapping)))


def as_variable(x: Any) -> Variable:
    if isinstance(x, Posterior):
        name, part_names = (x.names, ()) if isinstance(x.names, str) else (UNNAMED, x.names or ())
        draws = Draws(x.samples, x.weights, x.account, name, part_names, x.ess or math.inf, x.summary(), inferred=True)
        return draws.where(x.weights > 0)
    if isinstance(x, Categorical):
        return replace(_outcomes(x.items()), in_order=True)
    if not is_distribution(x):
        return _samples(x)
    distribution = as_distribution(x, "viz")
    try:
        variable = _exactly(distribution)
    except (PPLTypeError, NotImplementedError):  # it lacks quantiles, a density or a list of outcomes
        variable = None
    if variable is not None:
        return replace(variable, summary=show(distribution, 100))
    generator = np.random.default_rng(0)  # a picture must not use up the user's random numbers
    samples = _samples([distribution.draw(generator) for _ in range(STAND_IN_SAMPLES)])
    return replace(samples, summary=f"{samples.summary[:-1]} of {show(distribution, 100)}")


def _exactly(distribution: Distribution) -> Variable | None:
    if marginals := _marginals(distribution):
        return Formula(distribution, marginals=marginals)
    if distribution.continuous:
        distribution.score(distribution.quantile(0.5))
        return Formula(distribution)
    outcomes: list[tuple[Any, float]] = []
    for value, score, rest in islice(distribution.ranked(), MOST_OUTCOMES):
        if rest < math.log(1e-9) and len(outcomes) > 40:
            break
        outcomes.append((value, math.exp(score)))
    return _outcomes(outcomes) if math.fsum(p for _, p in outcomes) > 1 - 1e-4 else None


def _marginals(vector: Any) -> Sequence[Distribution]:
    if isinstance(vector, distributions.MultivariateNormal):
        return [distributions.Normal(mean, sd) for mean, sd in zip(vector.mean(), vector.std(), strict=True)]
    if isinstance(vector, distributions.Dirichlet) and len(vector.mean()) > 1:
        alphas = np.asarray(vector.alphas)  # type: ignore[attr-defined]
        total = alphas.sum()
        return [distributions.Beta(alpha, max(total - alpha, 1e-300)) for alpha in alphas]
    if isinstance(vector, distributions.Multinomial):
        return [distributions.Binomial(vector.n, p) for p in vector.ps]  # type: ignore[attr-defined]
    return ()


def _outcomes(items: Sequence[tuple[Any, float]]) -> Draws:
    values, weights = zip(*(item for item in items if item[1] > 0), strict=True)
    return Draws(values, np.array(weights) / math.fsum(weights), EXACT)


def _samples(x: Any) -> Draws:
    name = getattr(x, "name", None)  # of a pandas column
    values = x.to_dict("records") if hasattr(x, "columns") else x.tolist() if hasattr(x, "tolist") else list(x)
    if not isinstance(values, list) or not values:
        raise PPLValueError("viz: there are no samples to draw. Give a list of at least one.")
    if is_distribution(values[0]):
        raise PPLTypeError('viz: this is a list of distributions. Name them in a dict, as in viz({"a": p, "b": q}).')
    count = len(values)
    name = name if isinstance(name, str) else UNNAMED
    return Draws(values, np.full(count, 1 / count), SAMPLED, name, ess=count, summary=f"{counted(count, 'sample')}.")


def name_of(series: Mapping[str, Variable]) -> str:
    """What the axis that the series share is called."""
    names = {variable.name for variable in series.values()} - {UNNAMED}
    return names.pop() if len(names) == 1 else UNNAMED


def draws_in(series: Series) -> dict[str, Draws]:
    """The series, for a picture that needs their values one by one."""
    found = {name: variable for name, variable in series.items() if isinstance(variable, Draws)}
    if len(found) < len(series):
        raise PPLTypeError("viz: these distributions are over different kinds of value. Draw each with its own viz.")
    return found
