"""Random choices, in all the current worlds at once."""

from functools import lru_cache
from math import exp, inf, log
from typing import Any

import numpy as np

from .. import language
from ..distributions import Bernoulli, Binomial, Categorical, Distribution, Mixture, Multinomial
from ..distributions.hinted import Hinted
from ..distributions.independent import Independent
from ..distributions.process_base import Process
from ..posterior import Posterior
from .arithmetic import mathematical
from .boxes import Box, Closure, columns_in, inside, is_box, is_sequence
from .containers import get_item
from .decks import as_deck
from .families import Part, as_column, categorical, compound, construct, distribution, formula, tables_of
from .library import is_trusted
from .machine import Machine
from .python import each, kinds_of
from .worlds import Column, Decline, depth, distinct, form_of, is_smooth, pack, read

_RARE = 0.01


class Continuous(Decline):
    """Enumeration met a continuous choice, as it would on any engine."""


class Sized:
    """A generator whose every draw has one value for each world, so that a distribution's own `draw` serves."""

    def __init__(self, rng: np.random.Generator, size: tuple[int, ...]) -> None:
        self._rng, self._size = rng, size

    def __getattr__(self, name: str) -> Any:
        return lambda *parameters, size=None: getattr(self._rng, name)(*parameters, size=self._size)


def flip(m: Machine, p: Any = 0.5) -> Any:
    if type(p) is float:
        return _by_formula(m, language.coin(p), Bernoulli)
    coin = construct(m, Bernoulli, [p], {})
    return _by_formula(m, coin, Bernoulli) if is_box(coin, Bernoulli) else sample(m, coin)


def sample(m: Machine, dist: Any) -> Any:
    dist, kind = distribution(m, dist)
    kinds = kinds_of(dist)
    if not all([is_trusted(one.sample) for one in kinds]):
        raise Decline("a distribution has its own way to sample")
    if kind is Mixture or kind is Independent:
        return _composed(m, dist)
    if getattr(kind, "batched", False) and kind is not Multinomial:
        return _by_formula(m, dist, kind)
    if tables := tables_of(dist):  # only a smooth one keeps each world's own order
        positions = _positions(m, tables.joint, dist, len(tables.values) if dist.smooth else inf, not dist.smooth)
        return pack(tables.values, positions, m.worlds)
    if all(issubclass(one, Process) for one in kinds):
        return sample(m, each(m, Process._next, dist))
    if kind is Column and kinds == {Categorical}:
        return _from_each(m, dist)
    if type(dist) in (Column, Box):
        return _case_by_case(m, dist)
    if kind is Posterior or (kind is Categorical and (type(dist._values) is not range or len(dist._values) <= 20_000)):
        return _from_table(m, dist)
    if kind is not Categorical and kind.sample is not Distribution.sample and not hasattr(kind, "score_each"):
        raise Decline(f"{kind.__name__} makes its choices one by one")
    m.before_choice()
    if m.exact and (not m.summing or kind is Categorical):
        return _enumerated(m, dist)
    m.inference.reliance.continuous |= dist.continuous
    m.meter.work += 100 * m.worlds.size
    if m.noise is None:
        values = [dist.draw(m.inference.rng) for _ in range(m.worlds.size)]
    else:
        values = [dist.from_noise(z) for z in _noise(m, (), None, dist.continuous).tolist()]
    return pack(values, np.arange(len(values)), m.worlds, dist.continuous)


def hinted_sample(m: Machine, dist: Any, *, guide: Any = None, proposal: Any = None) -> Any:
    if proposal is not None and type(proposal) is not Closure and not callable(proposal):
        raise Decline("a proposal is not a function")
    if guide is None:
        return sample(m, dist)
    prior, other = Part(m, dist), Part(m, guide)
    hinted = Hinted(prior, other, None)  # raises on a misfit
    if not (m.guided and m.inference.chosen_by_user) or m.exact:
        return sample(m, dist)
    if not hinted.continuous and len(kinds_of(prior.dist) | kinds_of(other.dist)) > 1:
        raise Decline("a discrete guide is of another kind than its distribution")
    m.inference.guided = True
    m.before_choice()
    follows = hinted.follows_guide(Sized(m.inference.rng, (m.worlds.size,)))
    value = m.branch(follows, lambda: sample(m, guide), lambda: sample(m, dist))
    m.add_weight(log_weight := hinted.log_weight(value))
    m.keep(log_weight > -inf)
    return value


def _case_by_case(m: Machine, dist: Any) -> Any:
    return m.cases(each(m, lambda same: same, dist), lambda one: sample(m, one))


def _composed(m: Machine, dist: Any) -> Any:
    def draw(part: Any) -> Any:
        if type(part) is Part:
            return m.at((m.path, part.index), lambda: sample(m, part.dist))
        weights = dist.items["weights"] if type(dist) is Box else None
        return sample(m, as_column(m, part, smooth=is_smooth(columns_in([weights]))))

    def array(items: list[Any]) -> Any:
        stacked = mathematical(m, np.array, [values := Box(list, items)])
        return each(m, np.array, values) if stacked is None else stacked

    return compound(m, dist).compose(draw, m.cases, array)


def _noise(m: Machine, shape: tuple[int, ...], rarest: float | None, continuous: bool, dist: Any = None) -> np.ndarray:
    assert m.noise is not None
    rows, earlier = m.origins(), m.addressed.setdefault(m.path, [])
    if not m.generations:  # after resampling, one row stands for many runs
        if earlier and np.isin(rows, np.concatenate(earlier)).any():  # as when a property that draws is read twice
            raise Decline("two choices of one run would share their noise")
        earlier.append(rows)
    return m.noise.take(m.path, rows, shape, rarest, continuous, dist)


def _by_formula(m: Machine, family: Any, kind: Any) -> Any:
    m.before_choice()
    dist = formula(m, family)
    if kind is Bernoulli and (position := m.pinned(2, lambda at: dist.score_each(bool(at)))) is not None:
        return bool(position)
    if kind is Bernoulli and m.particles and not is_smooth(columns_in([family])):
        m.met_rare |= abs(dist.rarest()) < _RARE
    if m.exact and kind is Bernoulli:
        if family is dist and not 0 < dist.p < 1:
            return dist.p == 1
        outcomes = _branch_out(m, _coin_scores(dist.p) if family is dist else _both_scores(dist))
        return Column(m.worlds, outcomes.astype(bool))
    if m.exact and not m.summing:
        if family is dist or dist.continuous:
            return _enumerated(m, dist)
        if kind is not Binomial:
            return _case_by_case(m, family)
        m.meter.reserve(32 * m.worlds.size * (count := np.max(dist._bounds()[1]) + 1))
        outcomes = _branch_out(m, dist.score_each(np.arange(count)[:, None]).T)
        return Column(m.worlds, outcomes)
    shape = dist.noise_shape
    m.meter.reserve(8 * m.worlds.size * (shape[0] if shape else 1))
    if m.noise is None:
        data = dist.draw(Sized(m.inference.rng, (m.worlds.size, *shape)))
    else:
        data = dist.from_noise(_noise(m, shape, dist.rarest(), dist.continuous, dist))
    m.inference.reliance.continuous |= dist.continuous
    m.meter.work += data.size * (1 if m.noise is None else 1 + dist.noise_cost) + 1000
    return Column(m.worlds, data, None, dist.continuous, bool(shape))


def _from_table(m: Machine, dist: Any) -> Any:
    table = dist._table if type(dist) is Posterior else dist
    if table is not dist:
        if m.nested_since and not dist.exact:
            raise Decline("a nested model draws from a posterior that is not exact")
        dist.inform(m.engine.tripwire)
    positions = _positions(m, table, None, len(table._values), True)
    if table is not dist and dist.account.has_continuous_choice:
        m.reused.append(Column(m.worlds, positions, table._values))
    return pack(table._values, positions, m.worlds)


def _from_each(m: Machine, column: Column) -> Any:
    """Each world has a Categorical of its own, and draws a position in that."""
    codes, rows = distinct([column], m.worlds)
    dists = column.objects(m.worlds, rows)
    sizes = [len(dist._values) for dist in dists]
    m.meter.reserve(32 * len(dists) * max(sizes))
    scores = np.full((max(sizes), len(dists)), -inf)
    for own, dist, size in zip(scores.T, dists, sizes, strict=True):
        own[:size] = dist._scores or -log(size)
    joint, which = Categorical.ready(range(len(scores)), scores), Column(m.worlds, codes)
    positions = _positions(m, joint, which, sizes[0] if min(sizes) == max(sizes) else inf, True)
    return each(m, lambda dist, position: dist._values[position], column, Column(m.worlds, positions))


def _positions(m: Machine, table: Categorical, which: Column | None, size: float, fixed: bool) -> np.ndarray:
    """An outcome for each world; `which` may give each a column of scores. `size` is inf if it cannot be pinned."""
    m.before_choice()
    codes, count = None if which is None else which.read(m.worlds), len(table._values)
    if (position := m.pinned(size, lambda at: table.scores()[at if codes is None else (at, codes)])) is not None:
        return np.full(m.worlds.size, position)
    m.meter.reserve(0 if codes is None else (4 if m.exact else 32) * m.worlds.size * count)
    if m.exact:
        return _branch_out(m, np.asarray(table.scores()).T, codes)
    # Unlike the plain engine, this counts each value of a long, even table as rare.
    rarest = 1.0 if not (m.particles or m.noise) else exp(-log(count)) if table._scores is None else table.rarest()
    m.met_rare |= bool(m.particles) and fixed and rarest < _RARE
    m.meter.work += count * (1 if codes is None else len(codes)) + 3 * (m.worlds.size + 1000)
    if m.noise is None:
        return table.position_at(m.inference.rng.random(m.worlds.size), codes)
    return table.position_from_noise(_noise(m, (), rarest, False), codes)


def _both_scores(coin: Bernoulli) -> np.ndarray:
    return np.array([coin.score_each(False), coin.score_each(True)]).T


_coin_scores = lru_cache(maxsize=256)(lambda p: _both_scores(Bernoulli(p)))


@lru_cache(maxsize=64)
def _grid(size: int, options: int) -> tuple[np.ndarray, np.ndarray]:
    return np.divmod(np.arange(size * options), options)


def _branch_out(m: Machine, scores: np.ndarray, which: np.ndarray | None = None) -> np.ndarray:
    """Give each world a child for each possible outcome, and return the outcome of each child.

    `scores` is one row for all worlds, a row for each, or a row for each number in `which`.
    """
    if scores.ndim == 1 or (which is None and np.minimum.reduce(scores, None) > -inf):
        m.make_room(size := m.worlds.size * scores.shape[-1])
        rows, positions = (_grid if size < 1000 else _grid.__wrapped__)(m.worlds.size, scores.shape[-1])
        m.multiply(rows, scores[positions] if scores.ndim == 1 else scores.ravel())
    else:
        possible = scores > -inf if which is None else (scores > -inf)[which]
        m.make_room(int(np.count_nonzero(possible)))
        rows, positions = possible.nonzero()
        m.multiply(rows, scores[rows if which is None else which[rows], positions])
    return positions


def _enumerated(m: Machine, dist: Any) -> Any:
    if dist.continuous:
        raise (Decline if m.nested_since else Continuous)("a continuous choice cannot be enumerated")
    if dist.is_endless() and m.nested_since:
        raise Decline("a nested model has endless runs")
    m.make_room(m.worlds.size * len(getattr(dist, "_values", ())))
    values, scores = [], []
    for value, log_probability in dist.down_to(m.tail, m.lose):
        values.append(value)
        scores.append(log_probability)
        m.make_room(m.worlds.size * len(values))
    positions = _branch_out(m, np.array(scores))
    return pack(values, positions, m.worlds)


def choice(m: Machine, values: Any, weights: Any = None) -> Any:
    reached = inside([values]) if is_sequence(values) else []
    if weights is None and len(reached) > 1 and (deck := as_deck(m, values)):
        (codes, table), worlds = deck, m.worlds
        positions = sample(m, Categorical.of(range(len(codes))))
        return pack(table, codes[read(positions, m.worlds), m.worlds.rows_in(worlds)], m.worlds)
    if is_smooth(reached) or Closure in map(type, reached):
        # Equal values merge into the first of them, which makes no difference if they are of one type.
        forms = set(map(form_of, options := values.items[:]))
        coded = any(type(x) is Column and (x.table is not None or (x.numpy and not depth(x))) for x in options)
        if len(forms) == 1 and not coded:  # a real choice would make NumPy's numbers Python's
            index = sample(m, categorical(m, Categorical.of, range(len(options)), weights))
            return get_item(m, Box(list, options), index)
    return sample(m, categorical(m, Categorical.of, values, weights))
