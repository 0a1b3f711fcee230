"""The posterior of a mixture as the sweeps of some chains."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from ..account import Account
from ..errors import PPLValueError
from ..estimates import Diagnostics
from ..posterior import Posterior
from .chains import Chains
from .clustering import Clustering, Clusters, Partition, checked_position
from .summaries import best_by_search

_MOST_CELLS = 30_000_000  # in the masks of the clusters that a summary is made from


class Tuples(Sequence[tuple[int, ...]]):
    """Arrays of labels, read as tuples, which take eight times the room."""

    def __init__(self, arrays: list[np.ndarray]) -> None:
        self.arrays = arrays

    def __len__(self) -> int:
        return len(self.arrays)

    def __getitem__(self, index: Any) -> Any:
        return Tuples(self.arrays[index]) if isinstance(index, slice) else tuple(self.arrays[index].tolist())


class SampledClustering(Clustering):
    def __init__(self, chains: Chains, chosen_by_user: bool) -> None:
        proposed = sum(chain.proposed for chain in chains.all)
        accepted = sum(chain.accepted for chain in chains.all) / proposed if proposed else None
        account = Account(
            "mh", sampled=True, chains=len(chains.all), acceptance_rate=accepted, chosen_by_user=chosen_by_user
        )
        super().__init__(chains.problem, account)
        self._chains, self._kept = chains, chains.kept()
        self._values, self._log_weights = Tuples(self._kept), [0.0] * len(self._kept)
        self._counts = np.array([int(labels.max()) + 1 for labels in self._kept])

    @cached_property
    def _own_diagnostics(self) -> Diagnostics:
        return self._chains.diagnose()

    def summary(self) -> str:
        return super().summary().replace("Metropolis-Hastings samples", "Gibbs sweeps with split-merge moves")

    def cluster_count(self) -> Posterior:
        return self._count

    @cached_property
    def _count(self) -> Posterior:
        return self._inheriting_doubts(Posterior(self._counts.tolist(), self._log_weights, self.account, "clusters"))

    def marginal(self, key_or_function: Any, *more_keys: Any) -> Posterior:
        return self._inheriting_doubts(super().marginal(key_or_function, *more_keys))

    def _inheriting_doubts(self, part: Posterior) -> Posterior:
        """Chains can agree on one feature of their partitions while they are stuck in different ones."""
        part.account = replace(part.account, inner_ess=self.ess)
        return part

    def _spaced(self, sweeps: int) -> np.ndarray:
        return np.unique(np.linspace(0, len(self._kept) - 1, min(sweeps, len(self._kept))).round().astype(int))

    def clusters(self, sweeps: int) -> Clusters:
        chosen = self._spaced(min(sweeps, max(4, int(_MOST_CELLS / (self.problem.size * self._counts.mean())))))
        counts = self._counts[chosen]
        members = np.vstack([self._kept[index] == np.arange(self._counts[index])[:, None] for index in chosen])
        distinct, which_count = np.unique(counts, return_inverse=True)
        shares = self.problem.concentration.share_of_one(distinct)[which_count].repeat(counts) * members.sum(axis=1)
        packed = np.packbits(members, axis=1)
        _, first, same = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
        return Clusters(members[first], np.bincount(same) / len(chosen), np.bincount(same, shares) / len(chosen))

    @cached_property
    def _best(self) -> tuple[int, ...]:
        members, probabilities, _ = self.clusters(max(200, 50_000 // self.problem.size))
        return best_by_search(members, probabilities, [self._kept[index] for index in self._spaced(24)])

    @property
    def sweeps(self) -> int:
        return self._chains.length

    def sweep(self, number: int, chain: int = 0) -> Partition:
        history = self._chains.all[checked_position("sweep", "chain", chain, len(self._chains.all))].history
        number = checked_position("sweep", "sweep", number, len(history))
        return Partition(self.problem, tuple(history[number].tolist()), f"Sweep {number}")

    # Many points have so many partitions that none comes up twice, and then counting them says nothing.

    @cached_property
    def _visits(self) -> Counter[bytes]:
        return Counter(key for key, _ in groupby(labels.tobytes() for labels in self._kept))

    @cached_property
    def _unseen_share(self) -> float:
        """Good and Turing's estimate of the probability of all the partitions that never came up."""
        once = sum(visits == 1 for visits in self._visits.values())
        return once / len(self._kept)

    def _require_repeats(self, question: str, labels: Sequence[int] | None = None) -> None:
        if labels is None:
            reliable = self._unseen_share < 0.05
        else:
            key = np.array(labels, dtype=np.min_scalar_type(max(labels) + 1)).tobytes()
            reliable = self._unseen_share < 0.5 or self._visits[key] > 1
        if not reliable:
            raise PPLValueError(
                f"Too many of these partitions came up only once to tell {question}. Use best(), cluster_count(), "
                "coclustering(), or an event, as in prob(where=lambda labels: labels[0] == labels[1])."
            )

    def score(self, x: Any) -> float:
        labels = self._canonical(x)
        self._require_repeats("the probability of this one", labels)
        return super().score(labels)

    def top(self, n: int = 10) -> list[tuple[Any, float]]:
        best = super().top(n)
        if best:
            self._require_repeats("which are likeliest", best[0][0])
        return best

    def mode(self) -> tuple[int, ...]:
        """The likeliest of the partitions that came up, by its exact weight rather than by how often it did."""
        burn = self._chains.burn + 1
        fits = [row[1] for chain in self._chains.all for row in chain.watched[burn:]]
        return self._values[int(np.argmax(fits))]

    def entropy(self) -> float:
        self._require_repeats("their entropy")
        return super().entropy()
