"""A `CRP` as a restaurant: its tables, the customers round them, and where the next one may sit."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from pplkit.distributions.processes import CRP
from pplkit.pictures.chart import Chart, Sheet
from pplkit.pictures.choosing import sheet_for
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
RING = 12  # seats next to a table, which have room for their customers' numbers

# In inches.
CELL_WIDTH, CELL_HEIGHT = 1.25, 1.62
TABLE, SEAT, CROWDED_SEAT = 0.27, 0.098, 0.062

_CIRCLE = np.column_stack([np.cos(np.linspace(0, 2 * np.pi, 32)), np.sin(np.linspace(0, 2 * np.pi, 32))])


@dataclass(frozen=True)
class Seated:
    name: str
    customers: Sequence[int]  # by order of arrival, from 1; none at the new table
    chance_of_next: float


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
        numbered: dict[str, np.ndarray] = {}
        for table, centre, tint in zip(self.tables, centres, tints, strict=False):
            offsets, radius = _seats(min(len(table.customers), MOST_SEATED))
            discs += list((centre + offsets)[:, None] + radius * _CIRCLE)
            fills += [tint] * len(offsets)
            if len(offsets) <= RING and table.customers[-1] < 100:
                numbered.update(zip(map(str, table.customers), centre + offsets, strict=True))
        yield PolyCollection(discs, facecolors=fills, edgecolors="none", zorder=3)
        yield Lettering(list(numbered), list(numbered.values()), ax.transData, 8, PAPER, CENTRED)
        sizes = [f"{len(table.customers):,} seated" if table.customers else "empty" for table in self.tables]
        chances = [f"next: {chance(table.chance_of_next)}" for table in self.tables]
        for texts, drop in (([_fitted(table.name) for table in self.tables], 0), (sizes, 0.67), (chances, 0.85)):
            yield Lettering(texts, np.add(centres, (0, drop)), ax.transData, SMALL_POINTS, ink(ax), CENTRED)


def _seats(count: int) -> tuple[np.ndarray, float]:
    """The offset of each seat from its table's centre, and a seat's radius. A crowd sits in two rings of dots."""
    rings = 1 if count <= 2 * RING else 2
    per_ring = max(RING, math.ceil(count / rings))
    radius = min(SEAT * RING / per_ring, SEAT if rings == 1 else CROWDED_SEAT)
    ring, place = np.divmod(np.arange(count), per_ring)
    angles = 2 * np.pi * (place + ring / 2) / min(count, per_ring)
    distances = TABLE + 0.03 + radius * (1 + 2.1 * ring)
    return distances[:, None] * np.column_stack([np.sin(angles), -np.cos(angles)]), radius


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
    if any(len(table.customers) > MOST_SEATED for table in tables):
        notes.append(f"At most {MOST_SEATED} customers are drawn at a table.")
    height = math.ceil(len(tables) / ACROSS) * CELL_HEIGHT
    return Sheet([Chart(Blank(ACROSS * CELL_WIDTH), Blank(height), [Tables(tables)], "Restaurant", facts, notes=notes)])
