"""`crp_mixture`: check the request, and choose between the exact sum and the sampler."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

from ..distributions import checks
from ..errors import PPLTypeError, PPLValueError, nearest
from ..inference.chains import plan_chains
from ..posterior import Posterior
from ..progress import Progress
from ..runtime import checked_seed, current, fresh_seed
from .chains import CHAINS, Chains, default_worth
from .clustering import Clustering
from .exact import MOST_EXACT, ExactClustering
from .problem import Problem
from .sampled import SampledClustering

# Each method's options, with the least value of each.
_OPTIONS: dict[str, dict[str, int]] = {"auto": {"max_runs": 1}, "enumerate": {}, "mh": {"burn": 0, "chains": 1}}
_OTHER_NAMES = {"exact": "enumerate", "gibbs": "mh", "mcmc": "mh"}


def crp_mixture(
    data: Any,
    alpha: Any = 1.0,
    component: Any = None,
    *,
    method: str = "auto",
    samples: int | None = None,
    seed: int | None = None,
    **options: Any,
) -> Clustering:
    """The posterior over ways to group `data` into any number of clusters.

    data: values or rows, as a list, an array, or a pandas column or frame.
    alpha: the CRP's readiness to open a cluster; a number, or a distribution to have it inferred.
    component: the process that gives one cluster's points, or a list with one for each column. Without it, a
        cluster is a bell curve whose prior is set by the data's own scale.
    method: "auto" (exact for up to 14 points, else sampled until chains agree), "enumerate" or "mh" (Gibbs sweeps
        with split-merge moves).
    samples: for "mh", the sweeps to keep over all chains; for "auto", how many independent draws they must be worth.
    options: burn and chains for "mh"; max_runs, the budget in sweeps, for "auto".

    >>> clusters = crp_mixture([1.0, 1.2, 0.9, 8.0, 8.3, 8.1])
    >>> clusters.best(), clusters.exact
    ((0, 0, 0, 1, 1, 1), True)
    """
    method, options = _checked(method, options)
    samples = None if samples is None else checks.count("crp_mixture", "samples", samples, 1)
    run = current.get()
    if seed is None:  # inside a model, a replay of the run must get the same answer
        seed = fresh_seed() if run is None else run.inference.seed
    seed = checked_seed(seed)
    problem = Problem(data, alpha, component)
    with Progress() as progress:
        answer: Clustering
        if method == "enumerate" or (method == "auto" and problem.size <= MOST_EXACT):
            answer = ExactClustering(problem, partial(progress.update, "Summing over partitions"))
        else:
            report = partial(progress.update, "Running chains")
            if method == "mh":
                plan, _ = plan_chains(method, samples or 1000, burn=0, thin=1, chains=options.get("chains"), init=None)
                burn = options.get("burn", min(max(plan.each // 4, 25), 200))  # a sweep does more than a step
                chains = Chains(problem, plan.chains, seed)
                chains.run(burn + plan.each, burn, report)
            else:
                chains = Chains(problem, CHAINS, seed)
                wanted = max(samples or default_worth(problem.size), 100)
                chains.run_until_trusted(wanted, options.get("max_runs"), report)
            answer = SampledClustering(chains, chosen_by_user=method == "mh")
    if isinstance(alpha, Posterior) and not alpha.exact:
        answer.account = replace(answer.account, inner_approximate=True, inner_ess=alpha.ess)
    problem.concentration.check_reach(*answer.count_table())
    answer.inform(run)
    return answer


def _checked(method: Any, options: dict[str, Any]) -> tuple[str, dict[str, int]]:
    name = str(method).strip().lower()
    if name not in _OPTIONS:
        raise PPLValueError(f"crp_mixture has no method {method!r}.{nearest(_OTHER_NAMES.get(name, name), _OPTIONS)}")
    for option in options.keys() - _OPTIONS[name].keys():
        for other, known in _OPTIONS.items():
            if option in known:
                raise PPLTypeError(f"crp_mixture: the option {option} is for method={other!r}, not {name!r}.")
        every = ["alpha", "component", "method", "samples", "seed", *(key for o in _OPTIONS.values() for key in o)]
        raise PPLTypeError(f"crp_mixture has no option {option!r}.{nearest(option, every)}")
    given = {key: value for key, value in options.items() if value is not None}
    return name, {key: checks.count("crp_mixture", key, value, _OPTIONS[name][key]) for key, value in given.items()}
