"""A `CRP` as a restaurant: its tables, the customers round them, and where the next one may sit."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from pplkit.distributions.processes import CRP
from pplkit.pictures.chart import Chart, Sheet
from pplkit.pictures.choosing import sheet_for
from pplkit.pictures.diagrams import Texts
from pplkit.pictures.lettering import CENTRED, Lettering, inches
from pplkit.pictures.marks import ink
from pplkit.pictures.scales import Blank, Scale
from pplkit.pictures.style import (
    FAINT_INK,
    PALETTE,
    PAPER,
    SMALL_POINTS,
    chance,
    counted,
    distinct_labels,
    number,
    shorten,
)

ACROSS, MOST_TABLES = 6, 23  # with the new table, four full rows
MOST_SEATED = 60  # customers drawn at one table
MOST_NUMBERED, HIGHEST_NUMBER = 40, 999  # beyond these, a seat has no room for its customer's number

# In inches.
CELL_WIDTH, CELL_HEIGHT = 1.25, 1.62
TABLE, SEAT, REACH = 0.27, 0.098, 0.61  # the radii of a table, of the largest seat, and of a table with its seats

_CIRCLE = np.column_stack([np.cos(np.linspace(0, 2 * np.pi, 32)), np.sin(np.linspace(0, 2 * np.pi, 32))])


@dataclass(frozen=True)
class Seated:
    name: str
    customers: Sequence[int]  # by order of arrival, from 1; none at the new table
    chance_of_next: float

    @property
    def numbered(self) -> bool:
        return len(self.customers) <= MOST_NUMBERED and max(self.customers, default=0) <= HIGHEST_NUMBER


@dataclass(frozen=True)
class Tables:
    tables: Sequence[Seated]

    def artists(self, ax: Axes, x: Scale, y: Scale) -> Iterator[Artist]:
        rows, columns = np.divmod(np.arange(len(self.tables)), ACROSS)
        centres = np.column_stack([(columns + 0.5) * CELL_WIDTH, rows * CELL_HEIGHT + 0.62])
        tints = [PALETTE[index % len(PALETTE)] for index in range(len(self.tables) - 1)]
        outlines = centres[:, None] + TABLE * _CIRCLE
        yield PolyCollection(outlines[:-1], facecolors=[tint + "26" for tint in tints], edgecolors=tints)
        yield PolyCollection(outlines[-1:], facecolors="none", edgecolors=FAINT_INK, linestyles="--")
        discs, fills = [], []
        numbers: dict[float, list[tuple[str, float, float]]] = defaultdict(list)  # by their type size
        for table, centre, tint in zip(self.tables, centres, tints, strict=False):
            offsets, radius = _seats(min(len(table.customers), MOST_SEATED))
            discs += list((centre + offsets)[:, None] + radius * _CIRCLE)
            fills += [tint] * len(offsets)
            if table.numbered:
                for customer, (across, down) in zip(table.customers, centre + offsets, strict=True):
                    points = min(8, radius * (90 if customer < 100 else 66))
                    numbers[round(points, 1)].append((str(customer), across, down))
        yield PolyCollection(discs, facecolors=fills, edgecolors="none", zorder=3)
        for points, entries in numbers.items():
            yield from Texts(entries, points, PAPER).artists(ax, x, y)
        sizes = [f"{len(table.customers):,} seated" if table.customers else "empty" for table in self.tables]
        chances = [f"next: {chance(table.chance_of_next)}" for table in self.tables]
        for texts, drop in (([_fitted(table.name) for table in self.tables], 0), (sizes, 0.7), (chances, 0.87)):
            yield Lettering(texts, np.add(centres, (0, drop)), ax.transData, SMALL_POINTS, ink(ax), CENTRED)


@cache
def _seats(count: int) -> tuple[np.ndarray, float]:
    """The offset of each seat from its table's centre, and a seat's radius: the largest at which all of them fit."""
    for radius in np.arange(SEAT, 0.03, -0.001):
        rings = np.arange(TABLE + 0.03 + radius, REACH - radius, 2.05 * radius)  # each one's distance from the centre
        room = (np.pi / np.arcsin(radius / rings)).astype(int)
        if room.sum() >= count:
            break
    offsets = []
    for distance, seated in zip(rings, np.diff(np.minimum(room.cumsum(), count), prepend=0), strict=True):
        angles = np.linspace(0, 2 * np.pi, seated, endpoint=False)
        offsets.append(distance * np.column_stack([np.sin(angles), -np.cos(angles)]))
    return np.concatenate(offsets), float(radius)


def _fitted(name: str) -> str:
    shorter = (shorten(name, limit) for limit in range(10, 3, -1))
    return next((text for text in shorter if inches(text, SMALL_POINTS) <= 2.1 * TABLE), shorten(name, 4))


@sheet_for.register(CRP)
def sheet_for_restaurant(restaurant: CRP, kind: str | None) -> Sheet:
    if kind is not None:
        return sheet_for(restaurant.predictive(), kind)
    arrivals: dict[Any, list[int]] = {}
    for customer, table in enumerate(restaurant.seating, 1):
        arrivals.setdefault(table, []).append(customer)
    shown = list(arrivals)[:MOST_TABLES]
    tables = [Seated(n, arrivals[t], restaurant.prob(t)) for n, t in zip(distinct_labels(shown), shown, strict=True)]
    facts = [", ".join(f"{table.name}: {len(table.customers)}" for table in tables)]
    tables.append(Seated("new", [], restaurant.prob(restaurant.new_table)))
    customers = sum(map(len, arrivals.values()))
    notes = [
        f"{counted(customers, 'customer')} at {counted(len(arrivals), 'table')}, with alpha = "
        f"{number(restaurant.alpha)}. The next opens a new table with probability "
        f"{chance(tables[-1].chance_of_next, 3)}."
    ]
    if len(arrivals) > MOST_TABLES:
        notes.append(f"Only the first {MOST_TABLES} tables are shown.")
    if not all(table.numbered for table in tables):
        notes.append("Seats are numbered only where there is room.")
    if any(len(table.customers) > MOST_SEATED for table in tables):
        notes.append(f"At most {MOST_SEATED} customers are drawn at a table.")
    height = math.ceil(len(tables) / ACROSS) * CELL_HEIGHT
    return Sheet([Chart(Blank(ACROSS * CELL_WIDTH), Blank(height), [Tables(tables)], "Restaurant", facts, notes=notes)])
