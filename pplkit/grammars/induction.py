"""`induce`: the posterior over the programs that could have given some data."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from math import inf
from typing import Any

import numpy as np

from ..account import DISAGREEMENT
from ..distributions import checks
from ..errors import ImpossibleEvidence, OutOfBudget, PPLTypeError, PPLValueError, nearest
from ..inference import infer
from ..inference.chains import Plan, plan_chains
from ..language import factor
from ..runtime import current
from ..stack import deep_stack
from ..values import show
from .answers import ListedPrograms, ProgramPosterior, SummedPrograms
from .chains import no_program_found
from .examples import Examples
from .likelihoods import EXACT
from .packed import WordedAccount, seed_for
from .programs import Program, ProgramGrammar
from .search import LARGEST_MARGIN, MAX_WORK, Verdict, summed
from .tempering import run_chains
from .trees import assemble

_CHAIN_OPTIONS = {"chains": 1, "burn": 0, "thin": 1}  # with the least value of each
_OPTIONS = {"auto": {"max_runs": 1}, "enumerate": {"max_runs": 1}, "mh": _CHAIN_OPTIONS, "tempered": _CHAIN_OPTIONS}
_THROUGH_INFER = ("prior", "rejection", "importance", "smc")
_OTHER_NAMES = {"sum": "enumerate", "exact": "enumerate", "mcmc": "mh", "metropolis": "mh", "tempering": "tempered"}
_SAMPLES = 10_000
_WORTH = 400  # independent draws, below which the default does not stand by its chains


def induce(
    grammar: ProgramGrammar,
    data: Any,
    likelihood: Any = None,
    method: str = "auto",
    *,
    samples: int | None = None,
    seed: int | None = None,
    **options: Any,
) -> ProgramPosterior:
    """The posterior over a grammar's programs, given (inputs, output) pairs.

    likelihood: f(predicted, observed) -> log probability, or a list with one for each datum; exact match if left out.
    method: "auto" sums over programs bottom-up, and turns to tempering if that cannot be trusted. "enumerate" only
        sums. "mh" regenerates subtrees, and "tempered" does so at several temperatures. "prior", "rejection" and
        "importance" are those of `infer`.
    samples: how many to keep; for a sum, how many of the programs that it leaves out to try.
    options: max_runs, the budget of a sum; chains, burn and thin for "mh" and "tempered".

    >>> grammar = ProgramGrammar({"E": {"E + E": 1, "E * E": 1, "x": 3, "1": 3}}, inputs=["x"])
    >>> posterior = induce(grammar, [((2,), 4), ((3,), 9)])
    >>> posterior.mode(), posterior.predict(5).mode()
    (x * x, 25)
    """
    examples = Examples(grammar, data, likelihood)
    method = _checked_method(method)
    for group in examples.groups:
        if all(examples.likelihoods[index] == EXACT for index in group) and examples.best_score(group) == -inf:
            raise ImpossibleEvidence(
                f"The data give different outputs for the same inputs, {show(examples.inputs[group[0]])}, and no "
                "program can. Allow for noise with likelihood=noisy_match(...) or gaussian_noise(...)."
            )
    samples = None if samples is None else checks.count("induce", "samples", samples, 1)
    with deep_stack(), np.errstate(all="ignore"):
        if method in _THROUGH_INFER:
            posterior = _through_infer(examples, method, samples=samples, seed=seed, **options)
        elif method in ("mh", "tempered"):
            given: dict[str, Any] = {"burn": None, "thin": 1, "chains": None, **_checked_options(method, options)}
            plan, _ = plan_chains(method, samples or _SAMPLES, init=None, **given)
            examples.try_out()
            posterior = _by_chains(examples, method, plan, seed_for(seed))
        else:
            most_work = _checked_options(method, options).get("max_runs", MAX_WORK)
            # Like any enumeration, a sum gives the same answer each time unless it is given a seed.
            posterior = _by_sum(examples, method, samples, 0 if seed is None else seed_for(seed), most_work)
    posterior.inform(current.get())
    return posterior


def _checked_method(method: Any) -> str:
    name, known = str(method).strip().lower(), [*_OPTIONS, *_THROUGH_INFER]
    if name not in known and name != "sum":
        raise PPLValueError(f"induce has no method {method!r}.{nearest(_OTHER_NAMES.get(name, name), known)}")
    return _OTHER_NAMES.get(name, name)


def _checked_options(method: str, options: dict[str, Any]) -> dict[str, int]:
    least = _OPTIONS[method]
    for name in options.keys() - least.keys():
        advice = nearest(name, ["likelihood", "samples", "seed", *least])
        advice = " Give max_nodes to the grammar." if name == "max_nodes" else advice
        raise PPLTypeError(f"induce has no option {name!r} for method={method!r}.{advice}")
    return {name: checks.count("induce", name, n, least[name]) for name, n in options.items() if n is not None}


def _through_infer(examples: Examples, method: str, **options: Any) -> ProgramPosterior:
    grammar = examples.grammar
    examples.try_out()

    def model() -> Program:
        program = assemble(grammar._forest.chosen(), grammar._make)  # one that ends
        factor(sum(examples.scores(program)))
        return program

    found = infer(model, method, **options)
    examples.check_unchanged()
    account = found.account
    if account.log_evidence is not None:
        account = replace(account, log_evidence=account.log_evidence + grammar._forest.log_total - grammar._log_norm)
    return ListedPrograms(examples, found.samples, np.log(found.weights).tolist(), account)


def _by_chains(examples: Examples, method: str, plan: Plan, seed: int, refresh: Any = None) -> ProgramPosterior:
    programs, account = run_chains(examples, method, plan, seed, refresh)
    return ListedPrograms(examples, programs, [0.0] * len(programs), replace(account, chosen_by_user=not refresh))


def _by_sum(examples: Examples, method: str, samples: int | None, seed: int, most_work: int) -> ProgramPosterior:
    verdict = summed(examples, samples, seed, most_work)
    weighing = verdict.weighing
    if weighing.log_total == -inf and weighing.sums.complete:
        raise ImpossibleEvidence(
            "No program of this grammar fits all the data. Check the data against the rules, add rules, or allow for "
            "noise with likelihood=noisy_match(...)."
        )
    if verdict.trusted:
        return SummedPrograms(verdict)
    if method == "auto":
        return _beyond_the_sum(examples, verdict, seed, most_work)
    if weighing.log_total == -inf:
        raise no_program_found(f"within the budget of the sum (max_runs={4 * most_work:_} looks further)")
    return SummedPrograms(verdict._replace(margin=max(2 * LARGEST_MARGIN, verdict.margin + weighing.unseen_program)))


def _beyond_the_sum(examples: Examples, verdict: Verdict, seed: int, most_work: int) -> ProgramPosterior:
    """Tempered chains search the rest. Among the programs that were summed, the sum moves them about at once."""
    weighing, grammar = verdict.weighing, examples.grammar
    kind_of, summed_part = weighing.sums.table.finder(weighing.sums.steps), weighing.without_tail()

    def refresh(program: Program | None, random: Any) -> Program | None:
        derivation = (program is None or kind_of(program)) and summed_part.draw(random, summed_part.root)
        return assemble(derivation, grammar._make) if derivation else program

    each = int(2_500 * max(1, most_work / MAX_WORK) / (1 + len(examples.inputs) / 200))  # a step runs on every datum
    plan = Plan(chains=4, burn=each // 2, each=each, thin=1)
    try:
        chains = _by_chains(examples, "tempered", plan, seed, refresh)
    except ImpossibleEvidence:
        raise no_program_found(f"by the sum or by tempered chains (max_runs={4 * most_work:_} looks further)") from None
    outside = chains.prob(where=lambda program: not kind_of(program))
    if verdict.settled and outside <= LARGEST_MARGIN:
        return SummedPrograms(verdict._replace(margin=max(verdict.margin, outside), trusted=True), searched=True)
    # Chains that mostly stay where the sum puts them would agree with each other, and be no better than it.
    checked = [chains, chains.marginal(cache(chains.log_joint))]
    if outside > 0.5 and all((part.rhat or inf) <= DISAGREEMENT and (part.ess or 0) >= _WORTH for part in checked):
        text = f"The programs were too many to sum, so tempered chains were run. {chains.summary()}"
        account = WordedAccount(**vars(chains.account), text=text)
        return ListedPrograms(examples, chains._values, chains._log_weights, account)
    raise OutOfBudget(
        "No trustworthy answer was reached within the budget: the programs that were too many to sum may matter, and "
        f"tempered chains did not settle it. Their likeliest is `{chains.mode()}`. Try max_runs={4 * most_work:_}, add "
        'rules that make the likely programs shorter, or look at a rough answer with method="enumerate" or "tempered".'
    )
