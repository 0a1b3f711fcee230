"""Indicators: switches that each bring in a parameter, and that have too many settings to sample one by one."""

from __future__ import annotations

from math import inf, prod
from typing import NamedTuple

import numpy as np

from .bands import Band
from .coins import Fair
from .noise import Coordinates
from .search import MANY_ROUNDS, Search
from .stiffness import MOST_PROBED, luck
from .switches import Finder, Suspect, Switch

_FEW_SETTINGS = 8
_MOST_AMONG_EVIDENCE = 20  # switches, past which a filter is quicker
_OTHERS = 2  # switches that may bring in no parameter
MILD = 0.1  # times the usual noise of a parameter, for trial runs and starts
_VAGUE = 1  # in logs, the luck that a parameter needs to fit


class Indicators(NamedTuple):
    engine: Fair
    noise: Coordinates
    switches: list[Switch]  # all that the model has, each with its loosest band first


def indicators_of(search: Search, finder: Finder) -> Indicators | None:
    coordinates = len(finder.noise.continuous_addresses())
    if not 2 <= coordinates <= MOST_PROBED:
        return None
    with search.inference.off_the_books():
        suspects = finder.suspects
        few_flips = 2 ** len(suspects) <= _FEW_SETTINGS and all(finder.noise.is_table[one.column] for one in suspects)
        for_filters = search.scouts.batch.rounds >= MANY_ROUNDS and len(suspects) > _MOST_AMONG_EVIDENCE
        if few_flips or for_filters or len(suspects) > 3 * coordinates:
            return None
        parameters = np.array(finder.noise.continuous)
        parameters[[suspect.column for suspect in suspects]] = False
        finder = Finder(fair := Fair(search.engine, {suspect.address for suspect in suspects}), search.scouts)
        # With so many terms on, ordinary values could saturate the evidence, as in a logistic regression.
        finder.runs[:, parameters[: finder.runs.shape[1]]] *= MILD
        switches, others, vaguest = [], 0, 0.0
        for suspect in finder.suspects:
            bands = (
                [Band(-inf, 0), Band(0, inf)] if suspect.address in fair.coins else finder.bands(suspect, MOST_PROBED)
            )
            if not bands:
                return None
            order, brings_one, most_luck = _compared(finder, suspect, bands)
            others, vaguest = others + (not brings_one), max(vaguest, most_luck)
            if others > min(_OTHERS, len(finder.suspects) // 3):
                return None
            switches.append(Switch(suspect.address, [bands[index] for index in order]))
    many = prod(len(switch.bands) for switch in switches) > _FEW_SETTINGS
    all_found = fair.coins <= {switch.address for switch in switches}
    needed = vaguest > _VAGUE or not search.healthy
    return Indicators(fair, finder.noise, switches) if many and all_found and needed else None


def _compared(finder: Finder, suspect: Suspect, bands: list[Band]) -> tuple[np.ndarray, bool, float]:
    """The bands from the loosest, whether every other one brings in a parameter, and the most luck that it needs."""
    stiffness = finder.stiffness(suspect, bands)
    stiffness = stiffness[~np.isnan(stiffness).any(axis=(1, 2))]
    loads = luck(stiffness) + np.count_nonzero(stiffness, axis=2)
    loads = loads[np.ptp(loads, axis=1) > 1e-3]
    order = loads.sum(axis=0).argsort(kind="stable")
    # It must do so in every run. A point's cluster does only while no other point shares it.
    brings_one = len(loads) > 0 and bool((loads[:, order[1]] - loads[:, order[0]] > _VAGUE / 2).all())
    return order, brings_one, np.ptp(luck(stiffness), axis=1).max(initial=0)
