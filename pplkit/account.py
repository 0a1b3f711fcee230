"""How a posterior was obtained, and how far to trust it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, log10
from typing import Any

from .estimates import Diagnostics

TOO_FEW = 100  # effective samples
DISAGREEMENT = 1.05  # R-hat
DISTRUST, ROUGH = WARNINGS = "Do not trust this", "Rough"  # how a summary begins, if it is one

_METHODS = {
    "prior": "forward samples, which ignore any evidence",
    "rejection": "samples by rejection",
    "importance": "importance samples",
    "hmc": "Hamiltonian Monte Carlo samples",
    "tempered": "samples from tempered chains",
    "smc": "particles",
    "mh": "Metropolis-Hastings samples",
}
_NO_RESULT = " Every run returned None: to ask about a value, `return` it from the model."


@dataclass(frozen=True)
class Account:
    method: str
    engine: str = "plain"
    sampled: bool = False
    cut_off: bool = False
    log_evidence: float | None = None
    error_bound: float | None = None
    acceptance_rate: float | None = None
    divergences: int | None = None
    chains: int | None = None
    lineages: Sequence[Any] = ()  # for particles: the ancestor of each in some generations, oldest first
    declined: str | None = None  # why the array engine did not run the model
    chain_states: Any = None  # what `init=` continues from
    chosen_by_user: bool = False  # rather than by "auto"
    has_continuous_choice: bool = False
    inner_approximate: bool = False  # it rests on a posterior that was itself sampled or cut off
    inner_ess: float | None = None
    returned_nothing: bool = False  # no error, since a model may be run for its evidence alone

    @property
    def exact(self) -> bool:
        return not (self.sampled or self.cut_off or self.inner_approximate)

    def describe(self, samples: int, diagnostics: Diagnostics) -> str:
        return self._describe_method(samples, diagnostics) + _NO_RESULT * self.returned_nothing

    def _describe_method(self, samples: int, diagnostics: Diagnostics) -> str:
        if self.exact:
            return "Exact, by enumeration." if self.method == "enumerate" else f"Exact, by {self.method}."
        text = self._describe_samples(samples, diagnostics) if self.sampled else self._describe_enumeration()
        if diagnostics.rhat is not None and diagnostics.rhat > DISAGREEMENT:
            return f"{DISTRUST}: the chains disagree. {text}"
        if (self.divergences or 0) > samples / 100:
            return f"{DISTRUST}: many paths diverged, so part of the posterior may be missed. {text}"
        if diagnostics.ess is not None and diagnostics.ess < TOO_FEW:
            return f"{ROUGH}: too few effective samples. {text}"
        return text

    def _describe_samples(self, samples: int, diagnostics: Diagnostics) -> str:
        weighted = self.method != "importance" or round(diagnostics.ess or 0) != samples
        text = f"{samples:,} {_METHODS.get(self.method, 'samples') if weighted else 'samples'}"
        if diagnostics.ess is not None and round(diagnostics.ess) != samples:
            text += f", worth {diagnostics.ess:,.0f} independent ones"
        if diagnostics.rhat is not None:
            text += f"; R-hat {diagnostics.rhat:.2f}"
        if self.divergences:
            text += f"; {self.divergences:,} divergent"
        if diagnostics.mcse:
            text += f"; Monte Carlo error ±{diagnostics.mcse:.2g}"
            text += f" in {diagnostics.mcse_of}" if diagnostics.mcse_of else ""
        elif self.chosen_by_user and self.method in ("mh", "hmc", "smc"):
            text += "; all are alike, so check by the default method that no other value was missed"
        return text + "."

    def _describe_enumeration(self) -> str:
        text = "Enumerated, likeliest first" if self.cut_off else "Enumerated"
        if self.inner_ess is not None:
            return f"{text}, over an inner posterior worth {self.inner_ess:,.0f} independent samples."
        if self.inner_approximate:
            return f"{text}, over an inner posterior whose far tail was cut off."
        if self.error_bound is None:
            return f"{text}; the rest is negligible unless its weights are far above any seen."
        return f"{text}; no probability is off by more than 1e{ceil(log10(max(self.error_bound, 1e-15)))}."
