"""Random choices and evidence, in all the current worlds at once."""

from __future__ import annotations

from functools import lru_cache
from math import inf, log, log1p
from typing import Any

import numpy as np

from .. import language
from ..distributions import Bernoulli, Binomial, Categorical, Distribution, Mixture, Multinomial, checks
from ..distributions.categorical import positions_from_noise, positions_from_uniform
from ..distributions.formulas import log_add
from ..distributions.hinted import UNGUIDED, Hinted
from ..distributions.independent import Independent
from ..distributions.process_base import Process
from ..posterior import Posterior
from .arithmetic import mathematical, numbers
from .boxes import Box, Closure, columns_in, inside, realise
from .containers import is_sequence, items_of
from .decks import as_deck
from .families import built, categorical, components, distribution, entries, score, score_all
from .joining import form_of
from .machine import Machine
from .python import each, is_trusted, kinds_of, truth
from .tables import Tables
from .worlds import Column, Decline, Extinct, Worlds, group, pack

_RARE = 0.01
_TRUTHS = np.array([False, True])


class Continuous(Decline):
    """Enumeration met a continuous choice, as it would on any engine."""


class Sized:
    """A generator whose every draw has one value for each world, so that a distribution's own `draw` serves."""

    def __init__(self, rng: np.random.Generator, size: tuple[int, ...]) -> None:
        self._rng, self._size = rng, size

    def __getattr__(self, name: str) -> Any:
        return lambda *parameters, size=None: getattr(self._rng, name)(*parameters, size=self._size)


def sample(m: Machine, dist: Any) -> Any:
    dist = distribution(m, dist)
    kind = dist.kind if type(dist) is Box else type(dist)
    if not all(is_trusted(one.sample) for one in (kinds_of(dist) if kind is Column else [kind])):
        raise Decline("a distribution has its own way to sample")
    if kind is Mixture:
        return _from_mixture(m, dist)
    if kind is Independent:
        return _entry_by_entry(m, dist)
    m.before_choice()
    lists = m.exact and (kind is Bernoulli or not m.summing)
    if getattr(kind, "batched", False) and kind is not Multinomial:
        formula = built(m, dist) if type(dist) is Box else dist
        if kind is Bernoulli and (position := m.pinned(2)) is not None:
            m.weigh(formula.score_each(bool(position)) + log(2))
            return bool(position)
        if kind is Bernoulli and m.particles and not any(column.smooth for column in columns_in([dist])):
            m.met_rare |= abs(formula.rarest()) < _RARE
        return _enumerated(m, dist, formula) if lists else _drawn(m, formula)
    if type(dist) is Column and type(dist.table) is Tables:
        return _from_tables(m, dist.table, dist.read(m.worlds), alike=dist.smooth)
    dist = each(m, lambda same: same, dist) if type(dist) is Box else dist
    codes, dists = None, [dist]
    if type(dist) is Column:
        codes, rows = group([dist], m.worlds)
        dists = dist.objects(m.worlds, rows)
    if type(dist) is Categorical and type(dist._values) is range and len(dist._values) > 20_000:  # too many to list
        if not m.exact:
            return _drawn_one_by_one(m, dist)
        m.make_room(m.worlds.size * len(dist._values))
    if all(type(one) in (Categorical, Posterior) for one in dists):
        reused = any(type(one) is Posterior and one.account.has_continuous_choice for one in dists)
        return _from_tables(m, _tables_for(m, dists), codes, alike=codes is None, reused=reused)
    if all(isinstance(one, Process) for one in dists):
        return sample(m, each(m, lambda process: process.predictive(), dist))
    if type(dist) is Column:
        return m.cases(dist, lambda one: sample(m, one))
    if kind.sample is not Distribution.sample and not hasattr(kind, "score_each"):
        raise Decline(f"{kind.__name__} makes its choices one by one")
    return _enumerated(m, dist, dist) if lists else _drawn_one_by_one(m, dist)


def hinted_sample(m: Machine, dist: Any, *, guide: Any = None, proposal: Any = None) -> Any:
    if proposal is not None and type(proposal) is not Closure and not callable(proposal):
        raise Decline("a proposal is not a function")
    if guide is None:
        return sample(m, dist)
    dist, guide = distribution(m, dist), distribution(m, guide)
    examples = [realise(one, m.worlds, np.zeros(1, np.intp))[0] for one in (dist, guide)]
    Hinted(examples[0], examples[1], None)  # raises if they do not match
    if not (m.guided and m.engine.inference.chosen_by_user) or m.exact:
        return sample(m, dist)
    if not all(one.continuous for one in examples) and type(examples[0]) is not type(examples[1]):
        raise Decline("a discrete guide is of another kind than its distribution")
    m.engine.inference.guided = True
    m.before_choice()
    follows = m.engine.inference.rng.random(m.worlds.size) >= UNGUIDED
    value = m.branch(follows, lambda: sample(m, guide), lambda: sample(m, dist))
    prior, guided = (np.broadcast_to(score(m, one, value), m.worlds.size) for one in (dist, guide))
    m.add_weight(prior - np.logaddexp(log(UNGUIDED) + prior, log1p(-UNGUIDED) + guided))
    m.keep(prior > -inf)
    return value


def _from_mixture(m: Machine, mixture: Any) -> Any:
    pick, parts = components(m, mixture)
    index, path = sample(m, pick), m.path

    def component(index: int) -> Any:
        m.step_into(("component", index), path)
        return sample(m, parts[index])

    return m.cases(index, component) if type(index) is Column else component(index)


def _entry_by_entry(m: Machine, independent: Any) -> Any:
    values, path = [], m.path
    for index, dist in enumerate(entries(m, independent)):
        m.step_into(("entry", index), path)
        values.append(sample(m, dist))
    stacked = mathematical(m, np.array, [Box(list, values)])
    return each(m, np.array, Box(list, values)) if stacked is None else stacked


def _noise(m: Machine, shape: tuple[int, ...], rarest: float | None, continuous: bool) -> np.ndarray:
    assert m.noise is not None
    rows, earlier = m.origins(), m.addressed.setdefault(m.path, [])
    if earlier and np.isin(rows, np.concatenate(earlier)).any():  # as when a property that draws is read twice
        raise Decline("two choices of one run would share their noise")
    earlier.append(rows)
    return m.noise.take(m.path, rows, shape, rarest, continuous)


def _drawn(m: Machine, dist: Any) -> Column:
    shape = dist.noise_shape
    m.worlds.meter.reserve(8 * m.worlds.size * (shape[0] if shape else 1))
    if m.noise is not None:
        data = dist.from_noise(_noise(m, shape, dist.rarest(), dist.continuous))
        m.worlds.meter.work += dist.noise_cost * data.size
    else:
        data = dist.draw(Sized(m.engine.inference.rng, (m.worlds.size, *shape)))
    m.engine.inference.reliance.continuous |= dist.continuous
    m.worlds.meter.work += data.size + 1000
    return Column(m.worlds, data, None, dist.continuous, bool(shape))


def _drawn_one_by_one(m: Machine, dist: Any) -> Any:
    if m.noise is not None:
        values = [dist.from_noise(z) for z in _noise(m, (), None, dist.continuous).tolist()]
    else:
        values = [dist.draw(m.engine.inference.rng) for _ in range(m.worlds.size)]
    m.engine.inference.reliance.continuous |= dist.continuous
    m.worlds.meter.work += 100 * len(values)
    return pack(values, np.arange(len(values)), m.worlds, dist.continuous)


def _tables_for(m: Machine, dists: list[Any]) -> Tables:
    key = tuple(map(id, dists))
    if key not in m.engine.tables:
        if len(m.engine.tables) > 200:
            m.engine.tables.clear()
        for dist in dists:
            if type(dist) is Posterior:
                if m.nesting and not dist.exact:
                    raise Decline("a nested model draws from a posterior that is not exact")
                dist.inform(m.engine.tripwire)
        tables = Tables.of([dist._table if type(dist) is Posterior else dist for dist in dists])
        m.engine.tables[key] = tables, dists  # which keeps their ids from being reused
    return m.engine.tables[key][0]


def _from_tables(m: Machine, tables: Tables, which: np.ndarray | None, *, alike: bool, reused: bool = False) -> Any:
    """`alike` means that the values are in the order of each world's own distribution."""
    if (position := m.pinned(len(tables.values) if alike else inf)) is not None:
        m.weigh(tables.scores[0 if which is None else which, position] + log(len(tables.values)))
        return tables.values[position]
    if m.particles and (which is None or not alike):
        m.met_rare |= tables.rarest < _RARE
    if m.exact:
        positions = _branch_out(m, tables.scores[0] if which is None else tables.scores, which)
    else:
        m.worlds.meter.reserve(0 if which is None else 32 * m.worlds.size * len(tables.values))
        rows = tables.probabilities if which is None else tables.probabilities[which]
        m.worlds.meter.work += rows.size + 3 * (m.worlds.size + 1000)
        if m.noise is None:
            positions = positions_from_uniform(rows, m.engine.inference.rng.random(m.worlds.size))
        else:
            positions = positions_from_noise(rows, _noise(m, (), tables.rarest, False))
    if reused:
        m.reused.append(Column(m.worlds, positions, tables.values))
    return pack(tables.values, positions, m.worlds)


@lru_cache(maxsize=64)
def _grid(size: int, options: int) -> tuple[np.ndarray, np.ndarray]:
    return np.divmod(np.arange(size * options), options)


def _branch_out(m: Machine, scores: np.ndarray, which: np.ndarray | None = None) -> np.ndarray:
    """Give each world a child for each possible outcome, and return the outcome of each child.

    `scores` is one row for all worlds, a row for each, or a row for each number in `which`.
    """
    size, options = m.worlds.size, scores.shape[-1]
    if scores.ndim == 1:
        m.make_room(size * options)
        rows, positions = _grid(size, options) if size * options < 1000 else _grid.__wrapped__(size, options)
        added = scores[positions]
    else:
        m.worlds.meter.reserve(size * options)
        possible = scores > -inf if which is None else (scores > -inf)[which]
        m.make_room(int(np.count_nonzero(possible)))
        rows, positions = possible.nonzero()
        added = scores[rows if which is None else which[rows], positions]
    m.worlds = Worlds(m.worlds, rows)
    m.worlds.single = False
    m.add_weight(added)
    return positions


def _enumerated(m: Machine, dist: Any, formula: Any) -> Any:
    if formula.continuous:
        raise (Decline if m.nesting else Continuous)("a continuous choice cannot be enumerated")
    if type(dist) is Bernoulli:
        p = formula.p
        outcomes = _branch_out(m, np.array([log1p(-p), log(p)])) if 0 < p < 1 else None
        return p == 1 if outcomes is None else Column(m.worlds, outcomes.astype(bool))
    if type(dist) is Box and dist.kind in (Bernoulli, Binomial):
        counts = _TRUTHS if dist.kind is Bernoulli else np.arange(np.max(formula.n) + 1)
        m.worlds.meter.reserve(32 * m.worlds.size * len(counts))
        outcomes = _branch_out(m, formula.score_each(counts[:, None]).T)
        return Column(m.worlds, counts[outcomes])
    if type(dist) is Box:
        dist = each(m, lambda same: same, dist)
        return m.cases(dist, lambda one: sample(m, one)) if type(dist) is Column else sample(m, dist)
    values, scores = [], []
    for value, log_probability, rest in dist.ranked():
        if dist.is_endless() and rest < m.tail:
            if m.nesting:
                raise Decline("a nested model has endless runs")
            m.log_lost = log_add(m.log_lost, rest)
            break
        values.append(value)
        scores.append(log_probability)
        m.make_room(m.worlds.size * len(values))
    positions = _branch_out(m, np.array(scores))
    return pack(values, positions, m.worlds)


def choice(m: Machine, values: Any, weights: Any = None) -> Any:
    worlds = m.worlds
    reached = inside([values])
    if weights is None and len(reached) > 1 and is_sequence(values) and (deck := as_deck(m, values.items)):
        positions = sample(m, Categorical.of(range(len(values.items))))
        if type(positions) is int:
            return values.items[positions]
        return deck._replace(codes=deck.codes[m.worlds.rows_in(worlds)]).at(m, positions.read(m.worlds))
    if is_sequence(values) and any(type(part) is Closure or getattr(part, "smooth", False) for part in reached):
        # Equal values merge into the first of them, which makes no difference if they are of one type.
        options = list(values.items)
        if len({form_of(option) for option in options}) == 1 and not any(_is_coded(option) for option in options):
            index = sample(m, categorical(m, Categorical.of, {"values": range(len(options)), "weights": weights}))
            return m.pick(index.read(m.worlds), options) if type(index) is Column else options[index]
    return sample(m, categorical(m, Categorical.of, {"values": values, "weights": weights}))


def _is_coded(value: Any) -> bool:
    """Or NumPy's own number, which a real choice would make Python's."""
    return type(value) is Column and (value.table is not None or (value.numpy and value.data.ndim == 1))


def condition(m: Machine, test: Any) -> None:
    if not (type(test) is Column and test.table is None and test.data.ndim == 1 and test.data.dtype != float):
        test = each(m, language.checked_test, test)
    kept = truth(m, test)
    m.plain_cost += m.worlds.size // 2
    if m.heed and kept is not True:
        m.meet_evidence()
        if kept is False:
            raise Extinct
        m.keep(kept)


def factor(m: Machine, log_weight: Any) -> None:
    form = form_of(log_weight)
    if not (type(log_weight) is Column and form and form[0] is not np.bool_ and not form[1]):
        log_weight = each(m, language.checked_log_weight, log_weight)
    m.weigh(numbers(m, log_weight))


def observe(m: Machine, dist: Any, value: Any) -> None:
    m.weigh(score(m, distribution(m, dist), value))


def observe_all(m: Machine, dist: Any, values: Any) -> None:
    dist = distribution(m, dist)
    if type(dist) is not Box and type(getattr(dist, "table", None)) is not Tables:
        dist = each(m, language.checked_for_many, dist)
    if kinds_of(dist) == {Independent}:
        values = each(m, Independent.rows, values)
    total = score_all(m, dist, values)
    if total is not None:
        return m.weigh(total)
    if not is_sequence(values):
        values = each(m, lambda real: tuple(checks.several("observe_all", real)), values)
    for value in items_of(m, values):
        observe(m, dist, value)
    return None
