"""A posterior over trees that stays packed in a forest, and lists its trees only when that is asked and feasible."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from math import exp, fsum, log
from typing import Any

import numpy as np

from ..account import Account
from ..distributions import Categorical, checks
from ..distributions.base import Outcome
from ..errors import PPLTypeError
from ..estimates import Diagnostics
from ..posterior import _UNSET, Posterior
from ..progress import Progress
from ..runtime import checked_seed, current, fresh_seed
from .base import MAX_LISTED, TooMany, TreeDistribution, likeliest, listing, with_rests
from .forest import Forest
from .trees import Tree, assemble

_RANKED, _DRAWN = 300, 1_000  # the trees that stand in for a posterior with too many to list


@dataclass(frozen=True)
class WordedAccount(Account):
    """An account that brings its own summary."""

    text: str = ""

    def describe(self, samples: int, diagnostics: Diagnostics) -> str:
        return self.text


def seed_for(seed: int | None) -> int:
    """In a model the seed is fixed, since the same choices must give the same run."""
    return checked_seed(seed) if seed is not None else 0 if current.get() else fresh_seed()


class OverTrees(Posterior):
    def prob(self, value: Any = _UNSET, *, where: Callable[[Any], Any] | None = None) -> float:
        """The probability of a tree, which may be given as text, or that a function of the tree is true."""
        if where is None and callable(value) and not isinstance(value, Tree):
            value, where = _UNSET, value
        if (value is _UNSET) == (where is None):
            return super().prob(value, where=where)  # which explains the mistake
        return exp(self.score(value)) if where is None else self._prob_where(where)

    def _prob_where(self, event: Callable[[Any], Any]) -> float:
        return super().prob(where=event)


class Packed(OverTrees):
    """A subclass gives `_log_posterior` and `entropy`."""

    noun = "trees"

    def __init__(self, grammar: TreeDistribution, forest: Forest, account: WordedAccount) -> None:
        self.grammar, self._forest, self.account, self._names = grammar, forest, account, None

    def _log_posterior(self, tree: Any) -> float:
        raise NotImplementedError

    # What the forest answers directly.

    def sample(self) -> Any:
        self.inform(current.get())
        return assemble(self._forest.chosen(), self.grammar._make)

    def draw(self, rng: np.random.Generator) -> Any:
        return assemble(self._forest.drawn(rng), self.grammar._make)

    def ranked(self) -> Iterator[Outcome]:
        trees = (assemble(derivation, self.grammar._make) for derivation in self._forest.ranked())
        return with_rests((tree, self._log_posterior(tree)) for tree in trees)

    def top(self, n: int = 10) -> list[tuple[Any, float]]:
        return likeliest(self.ranked(), n)

    def example(self) -> Any:
        return next(self.ranked())[0]

    def is_endless(self) -> bool:
        return self._forest.endless

    def sampled(self, samples: int = 1000, seed: int | None = None) -> Posterior:
        """Independent draws, as an ordinary posterior."""
        trees = self._draws(checks.count("sampled", "samples", samples, 1), np.random.default_rng(seed_for(seed)))
        account = Account("samples", sampled=True, chosen_by_user=True, inner_ess=self.account.inner_ess)
        return self._plain(trees, [0.0] * len(trees), replace(account, log_evidence=self.log_evidence))

    def _draws(self, count: int, rng: np.random.Generator) -> list[Any]:
        trees: list[Any] = []
        with Progress() as progress:
            while len(trees) < count:
                trees.append(self.draw(rng))
                progress.update("Sampling", len(trees) / count)
        return trees

    def _plain(self, trees: list[Any], log_weights: list[float], account: Account) -> Posterior:
        return Posterior(trees, log_weights, account, self.names)

    def summary(self) -> str:
        return self.account.describe(0, self._diagnostics)

    # What needs the trees one by one. The inherited members reach them through these three.

    @cached_property
    def _table(self) -> Categorical:
        advice = "Use top(n), or estimate from samples, as in marginal(event).prob(True) or sampled(1000).items()."
        trees, scores = zip(*listing(self.ranked(), self._count_if_few(), self.noun, advice), strict=True)
        return Categorical.from_scores(trees, scores)

    def _count_if_few(self) -> float:
        return self._forest.count(MAX_LISTED)

    @property
    def _values(self) -> list[Any]:  # type: ignore[override]
        return self._table.support()

    @property
    def _log_weights(self) -> list[float]:
        return self._table.scores()

    def bulk(self) -> Iterator[tuple[Any, float]]:
        return zip(self._values, self._log_weights, strict=True)

    @cached_property
    def _stand_in(self) -> Posterior:
        """Every tree if they can be listed; else the likeliest with their own probabilities, and draws of the rest."""
        try:
            return self._plain(self._values, self._log_weights, self.account)
        except TooMany:
            leaders = list(islice(self.ranked(), _RANKED))
        # Those that tie with the last are left to the draws, so that rounding cannot decide which are in.
        scores = {tree: score for tree, score, _ in leaders if score > leaders[-1][1] + 1e-9}
        rest = 1 - fsum(map(exp, scores.values()))
        others = [tree for tree in self._draws(_DRAWN, np.random.default_rng(0)) if tree not in scores]
        others = others if rest > 0 else []
        worth = min(_DRAWN, self.account.inner_ess or _DRAWN)
        text = f"Estimated from the {len(scores):,} likeliest {self.noun}, and {_DRAWN:,} samples for the rest."
        account = WordedAccount(self.method, cut_off=True, log_evidence=self.log_evidence, inner_ess=worth, text=text)
        return self._plain([*scores, *others], [*scores.values(), *(log(rest / len(others)) for _ in others)], account)

    def marginal(self, key_or_function: Any, *more_keys: Any) -> Posterior:
        """The posterior of a function of the tree. If the trees are too many, it is an estimate, and says so."""
        return self._stand_in.marginal(key_or_function, *more_keys)

    def given(self, event: Callable[[Any], Any]) -> Posterior:
        """The posterior once event(tree) is known. If the trees are too many, it is an estimate, and says so."""
        return self._stand_in.given(event)

    def _prob_where(self, event: Callable[[Any], Any]) -> float:
        return super()._prob_where(event) if self.exact else self._stand_in.prob(where=event)

    def expectation(self, f: Callable[[Any], Any]) -> Any:
        if self.exact:  # a bare number could not say that it was an estimate
            self.bulk()
        return super().expectation(f)

    def _not_numbers(self, *_: Any) -> Any:
        raise PPLTypeError(
            f"This summary needs numbers, but the values are {self.noun}. Use top(n), or pick out a number first, "
            "as in marginal(lambda tree: tree.size)."
        )

    mean = var = cdf = _quantile = _not_numbers  # type: ignore[assignment]

    def _identity(self) -> Hashable:
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        return dict(self.__dict__)
