"""From whatever the user calls data to a checked table, with a component that fits it."""

from __future__ import annotations

from collections.abc import Mapping, Set
from dataclasses import dataclass
from math import inf, isfinite
from typing import Any

import numpy as np

from ..distributions.processes import BetaBernoulli, NormalGamma, NormalInverseWishart, Process
from ..errors import PPLError, PPLTypeError, PPLValueError
from ..values import show
from .columns import Columns, Constant, Where, pick, width_of

MOST_POINTS = 50_000
MOST_DIMENSIONS = 30  # of one multivariate normal

# The default component expects a cluster to have a share of the data's covariance, within these bounds. A few points
# could not overrule a large share. Many can, and then a large one keeps chance clumps from counting as clusters.
LEAST_SHARE, MOST_SHARE, SHARE_PER_POINT = 0.1, 0.5, 0.001
# Its prior mean counts for this many points, which lets a cluster's centre lie anywhere among the data.
KAPPA = 0.05


@dataclass(frozen=True)
class Table:
    rows: list[list[Any]]
    names: tuple[str, ...] | None  # of the columns, if they came with any
    index: Any = None  # pandas' labels for the rows

    @property
    def width(self) -> int:
        return len(self.rows[0])

    def part(self, where: Where) -> list[Any]:
        return [pick(row, where) for row in self.rows]

    def place(self, row: int, column: int | None = None) -> str:
        text = f"row {row}"
        if self.index is not None and self.index[row] != row:
            text += f" (labelled {show(self.index[row])})"
        if column is not None and (self.names or self.width > 1):
            text += f", column {self.names[column]!r}" if self.names else f", column {column}"
        return text


def read_table(data: Any) -> Table:
    if not hasattr(data, "__iter__") or isinstance(data, (str, bytes, Mapping, Set)) or getattr(data, "ndim", 1) == 0:
        raise PPLTypeError(
            f"crp_mixture needs a list of values or of rows, an array, or a pandas column or frame, not {show(data)}."
        )
    names = index = None
    if hasattr(data, "iloc"):
        headings = data.columns if data.ndim == 2 else [] if data.name is None else [data.name]
        names, index, data = tuple(map(str, headings)) or None, data.index, data.to_numpy(dtype=object)
    items = data if hasattr(data, "__len__") else list(data)
    if len(items) > MOST_POINTS:
        raise PPLValueError(f"crp_mixture takes up to {MOST_POINTS:,} points, not {len(items):,}. Cluster a sample.")
    table = Table([_cells(item) for item in (items.tolist() if isinstance(items, np.ndarray) else items)], names, index)
    if not any(table.rows):
        raise PPLValueError("crp_mixture: the data are empty. Give at least one point.")
    for number, row in enumerate(table.rows):
        if len(row) != table.width:
            raise PPLValueError(
                f"crp_mixture: {table.place(number)} has length {len(row)}, but row 0 has length {table.width}. "
                "Every row needs one value for each column."
            )
        for column, cell in enumerate(row):
            if fault := _fault(cell):
                raise PPLValueError(f"crp_mixture: {table.place(number, column)} is {show(cell)}. {fault}")
    return table


def _cells(item: Any) -> list[Any]:
    row = item if isinstance(item, (list, tuple, range)) or getattr(item, "ndim", False) else [item]
    return [cell.item() if isinstance(cell, np.generic) else cell for cell in row]


def _fault(cell: Any) -> str:
    if cell is None or type(cell).__name__ in ("NAType", "NaTType") or (isinstance(cell, float) and not isfinite(cell)):
        return "Drop the rows with missing or infinite values, or fill them in."
    if isinstance(cell, (list, dict, set, np.ndarray)):
        return "Each point must be one value, or one flat row of values."
    return ""


def fit_component(table: Table, component: Any) -> Columns:
    """The component as a process for each column or group of columns, every one of which can absorb its data."""
    if component is None:
        return _default(table)
    columns = component if isinstance(component, Columns) else _placed(component, table.width)
    if (described := width_of(columns.places)) != table.width:
        raise PPLValueError(
            f"crp_mixture: the component describes {described} columns, but the data have {table.width}."
        )
    for where, part in zip(columns.places, columns.parts, strict=True):
        _check_part(table, where, part)
    return columns


def _placed(component: Any, width: int) -> Columns:
    parts = list(component) if isinstance(component, (list, tuple)) else [component]
    for part in parts:
        if not isinstance(part, Process):
            raise PPLTypeError(
                "crp_mixture: component must be a process, such as NormalGamma(0, 1, 1, 1) or BetaBernoulli(1, 1), "
                f"or a list with one for each column, not {show(part)}."
            )
    if isinstance(component, Process) and _dimensions(component) is None:
        parts *= width
    places: list[Where] = []
    used = 0
    for part in parts:
        size = _dimensions(part)
        places.append(used if size is None else tuple(range(used, used + size)))
        used += size or 1
    return Columns(places, parts)


def _dimensions(part: Process) -> int | None:
    return len(part.centre) if isinstance(part, NormalInverseWishart) else None  # type: ignore[attr-defined]


def _check_part(table: Table, where: Where, part: Process) -> None:
    if isinstance(part, (NormalGamma, NormalInverseWishart)):
        _numbers(table, (where,) if isinstance(where, int) else where)
        return
    assert isinstance(where, int)
    first_rows = {cell: row for row, cell in reversed(list(enumerate(table.part(where))))}
    for cell, row in sorted(first_rows.items(), key=lambda pair: pair[1]):
        try:
            possible = part.absorb(cell).log_evidence > -inf
        except PPLError as error:
            raise type(error)(f"crp_mixture: at {table.place(row, where)}, {error}") from None
        if not possible:
            raise PPLValueError(f"crp_mixture: {table.place(row, where)} is {cell!r}, which {show(part)} cannot give.")


def _numbers(table: Table, columns: tuple[int, ...]) -> np.ndarray:
    if len(columns) > MOST_DIMENSIONS:
        raise PPLValueError(
            f"crp_mixture fits clusters in up to {MOST_DIMENSIONS} dimensions, not {len(columns)}. Reduce the data "
            "first, or treat the columns as independent with component=NormalGamma(...) or BetaBernoulli(...)."
        )
    for number, row in enumerate(table.rows):
        for column in columns:
            if not hasattr(row[column], "__float__"):
                raise PPLTypeError(
                    f"crp_mixture: {table.place(number, column)} is {row[column]!r}, which is not a number. Convert "
                    "or drop it; or, if the values are categories, give component=DirichletCategorical({value: 1, "
                    "...}), or a list with a component for each column."
                )
            if not abs(row[column]) < 1e150:
                raise PPLValueError(f"crp_mixture: {table.place(number, column)} is too large to square. Rescale it.")
    return np.array(table.part(columns), dtype=float)


def _default(table: Table) -> Columns:
    """It is built from the data's own mean and covariance, so shifting a column or changing its units does nothing."""
    flags = [column for column in range(table.width) if all(type(row[column]) is bool for row in table.rows)]
    parts: dict[Where, Process] = dict.fromkeys(flags, BetaBernoulli(1, 1))
    numeric = [column for column in range(table.width) if column not in flags]
    values = {column: _numbers(table, (column,))[:, 0] for column in numeric}
    varying = [column for column in numeric if np.ptp(values[column]) > 1e-14 * abs(values[column]).max()]
    modelled = tuple(varying if varying or flags else numeric)  # with nothing else, there is only the unit to go by
    if modelled:
        points = _numbers(table, modelled)
        share = np.clip(SHARE_PER_POINT * len(points), LEAST_SHARE, MOST_SHARE)
        scale = share * (_covariance(points) if varying else np.eye(len(modelled)))
        if len(modelled) == 1:
            parts[modelled[0]] = NormalGamma(points.mean(), KAPPA, 1.5, scale.item() / 2)
        else:
            parts[modelled] = NormalInverseWishart(points.mean(axis=0), KAPPA, len(modelled) + 2, scale)
    parts.update({column: Constant(table.rows[0][column]) for column in numeric if column not in modelled})
    return Columns(list(parts), list(parts.values()))


def _covariance(points: np.ndarray) -> np.ndarray:
    """Shrunk toward its diagonal, the more the fewer the points, which also keeps it positive definite."""
    whole = np.atleast_2d(np.cov(points.T, bias=True))
    shrinkage = min(1.0, points.shape[1] / len(points)) ** 2
    return (1 - shrinkage) * whole + shrinkage * np.diag(whole.diagonal())
