"""pplkit: probabilistic programming in plain Python, for teaching."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .comparison import assert_close, kl, total_variation
from .distributions import (
    Bernoulli,
    Beta,
    Binomial,
    Categorical,
    Cauchy,
    Dirichlet,
    Distribution,
    Exponential,
    Gamma,
    Geometric,
    Laplace,
    LogNormal,
    Mixture,
    Multinomial,
    MultivariateNormal,
    Normal,
    Poisson,
    StudentT,
    Uniform,
    softmax,
)
from .distributions.processes import (
    CRP,
    BetaBernoulli,
    DirichletCategorical,
    NormalGamma,
    NormalInverseWishart,
    Process,
)
from .errors import ImpossibleEvidence, PPLError
from .language import (
    beta,
    binomial,
    choice,
    condition,
    dirichlet,
    exponential,
    factor,
    flip,
    gamma,
    geometric,
    normal,
    observe,
    observe_all,
    poisson,
    repeat,
    sample,
    uniform,
)
from .memory import dpmem, mem
from .posterior import Posterior
from .runtime import set_seed

if TYPE_CHECKING:
    from .grammars import Grammar, ProgramChain, ProgramGrammar, Tree, gaussian_noise, induce, noisy_match
    from .inference import infer, query, runs
    from .mixtures import crp_mixture
    from .notebook import Exercise, explore, menu, slider, textbox
    from .pictures import viz

__version__ = "0.2.0"

# These layers load on first use, which keeps `import pplkit` quick.
_LAZY = {
    "inference": ["infer", "query", "runs"],
    "mixtures": ["crp_mixture"],
    "grammars": ["Grammar", "ProgramChain", "ProgramGrammar", "Tree", "gaussian_noise", "induce", "noisy_match"],
    "pictures": ["viz"],
    "notebook": ["Exercise", "explore", "menu", "slider", "textbox"],
}

__all__ = [
    "CRP",
    "Bernoulli",
    "Beta",
    "BetaBernoulli",
    "Binomial",
    "Categorical",
    "Cauchy",
    "Dirichlet",
    "DirichletCategorical",
    "Distribution",
    "Exercise",
    "Exponential",
    "Gamma",
    "Geometric",
    "Grammar",
    "ImpossibleEvidence",
    "Laplace",
    "LogNormal",
    "Mixture",
    "Multinomial",
    "MultivariateNormal",
    "Normal",
    "NormalGamma",
    "NormalInverseWishart",
    "PPLError",
    "Poisson",
    "Posterior",
    "Process",
    "ProgramChain",
    "ProgramGrammar",
    "StudentT",
    "Tree",
    "Uniform",
    "assert_close",
    "beta",
    "binomial",
    "choice",
    "condition",
    "crp_mixture",
    "dirichlet",
    "dpmem",
    "explore",
    "exponential",
    "factor",
    "flip",
    "gamma",
    "gaussian_noise",
    "geometric",
    "induce",
    "infer",
    "kl",
    "mem",
    "menu",
    "noisy_match",
    "normal",
    "observe",
    "observe_all",
    "poisson",
    "query",
    "repeat",
    "runs",
    "sample",
    "set_seed",
    "slider",
    "softmax",
    "textbox",
    "total_variation",
    "uniform",
    "viz",
]


def __getattr__(name: str) -> Any:
    for layer, names in _LAZY.items():
        if name in names:
            globals()[name] = getattr(import_module(f".{layer}", __name__), name)
            return globals()[name]
    raise AttributeError(f"module 'pplkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def load_ipython_extension(shell: Any) -> None:
    from .notebook import load

    load(shell, {name: globals().get(name) or __getattr__(name) for name in __all__})
