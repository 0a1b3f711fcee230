"""A mixture to be solved: the data, the component and alpha, checked and ready for arithmetic."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..distributions import Distribution
from ..distributions.processes import Process
from .concentration import Concentration
from .families import family_of, totals_by_label
from .reading import fit_component, read_table


class Problem:
    def __init__(self, data: Any, alpha: Any, component: Any) -> None:
        self.table = read_table(data)
        self.size = len(self.table.rows)
        self.columns = fit_component(self.table, component)
        self.family = family_of(self.columns, self.table)
        self.concentration = Concentration(alpha, self.size)
        self._log_seatings = np.append([0, 0], np.cumsum(np.log(np.arange(1, self.size))))  # (size - 1)!
        self.scores_alone = self.family.log_evidence(self.family.statistics)  # of each point, in a new cluster
        single = len(self.columns.parts) == 1
        self.component: Process = self.columns.parts[0] if single else self.columns
        self.points = self.table.part(self.columns.places[0]) if single else self.table.rows

    def cluster_scores(self, totals: np.ndarray) -> np.ndarray:
        """Each cluster's factor in the probability of a partition and the data. The only other factor is V(k)."""
        return self._log_seatings[totals[:, 0].astype(int)] + self.family.log_evidence(totals)

    def log_joint(self, labels: np.ndarray) -> float:
        totals = totals_by_label(self.family.statistics, labels)
        return float(self.cluster_scores(totals).sum() + self.concentration.log_v[len(totals)])

    def next_in(self, members: np.ndarray) -> Distribution:
        """The distribution of the next point of the cluster that has these points, given as a mask."""
        return self.component.absorb_all([self.points[index] for index in np.flatnonzero(members)]).predictive()


def in_order_of_use(labels: Any) -> np.ndarray:
    """The same partition, with its labels renamed 0, 1, 2, ... as they first appear."""
    _, first, codes = np.unique(labels, return_index=True, return_inverse=True)
    return first.argsort().argsort()[codes]
