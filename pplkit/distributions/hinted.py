"""A distribution with hints for the samplers, as in sample(dist, guide=q) and sample(dist, proposal=f)."""

from __future__ import annotations

from collections.abc import Callable
from math import inf, log, log1p
from typing import Any

import numpy as np

from ..errors import PPLTypeError
from ..values import show
from . import checks
from .base import Distribution
from .categorical import NOTHING, Categorical
from .discrete import Bernoulli, Counts
from .foreign import as_distribution
from .formulas import log_add

# Some draws come from the prior all the same, so that a guide that misses part of it costs only time.
UNGUIDED = 0.05


class Hinted(Distribution):
    """What a sampler draws from in place of `prior`. The run's weight makes up the difference."""

    def __init__(self, prior: Distribution, guide: Any, proposal: Callable[[Any], Any] | None) -> None:
        self.prior, self.proposal = prior, proposal
        self.guide: Any = None if guide is None else self._matching(guide, "guide")
        if proposal is not None:
            checks.function("sample's proposal", proposal, "proposal=lambda x: Normal(x, 0.1)")

    def _matching(self, dist: Any, role: str) -> Distribution:
        dist = as_distribution(dist, f"sample's {role}")
        if dist.continuous != self.prior.continuous:
            kind = "continuous" if self.prior.continuous else "discrete"
            raise PPLTypeError(f"{show(self.prior)} is {kind}, so its {role} must be too, but that is {show(dist)}.")
        return dist

    @property
    def continuous(self) -> bool:
        return self.prior.continuous

    def _own(self, value: Any) -> Any:
        """The value as the prior itself would have given it: True for 1, say."""
        if self.prior.score(value) == -inf:
            return value
        if isinstance(self.prior, Categorical):
            return self.prior.carry(value, self.prior)
        if isinstance(self.prior, Bernoulli):
            return bool(value)
        return int(value) if isinstance(self.prior, Counts) and value % 1 == 0 else value

    def follows_guide(self, rng: Any) -> Any:
        return self.guide is not None and rng.random() >= UNGUIDED

    def draw(self, rng: np.random.Generator) -> Any:
        return self._own(self.guide.draw(rng)) if self.follows_guide(rng) else self.prior.draw(rng)

    def score(self, x: Any) -> float:
        return self._mixed(self.prior.score(x), x)

    def log_weight(self, x: Any) -> Any:
        """What makes up for drawing x from here. It is not above -inf if the prior cannot give x."""
        return (score := self.prior.score(x)) - self._mixed(score, x)

    def _mixed(self, score: Any, x: Any) -> Any:
        return score if self.guide is None else log_add(log(UNGUIDED) + score, log1p(-UNGUIDED) + self.guide.score(x))

    def carry(self, value: Any, source: Hinted) -> Any:
        if type(source.prior) is not type(self.prior):
            return NOTHING
        return value if source.prior.score(value) == -inf else self.prior.carry(value, source.prior)

    def nudge(self, value: Any, scale: float, rng: np.random.Generator) -> Any:
        return self.prior.nudge(value, scale, rng)

    def propose(self, value: Any, rng: np.random.Generator) -> tuple[Any, float]:
        """A value by the user's proposal, and the log of how much likelier the way back is than the way there."""
        assert self.proposal is not None
        forward = self._matching(self.proposal(value), "proposal")
        new = self._own(forward.draw(rng))
        if self.prior.score(new) == -inf:  # the proposal need not be defined there
            return new, -inf
        return new, self._matching(self.proposal(new), "proposal").score(value) - forward.score(new)
