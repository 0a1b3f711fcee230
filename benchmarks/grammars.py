"""Time parsing and induction beside their peers, and check every answer: python benchmarks/grammars.py

Times are CPU time, the best of several tries. Each try starts from the grammar's text, with nothing cached. The exit
status is 1 if a target is missed.
"""

from __future__ import annotations

import inspect
import random
import time
import tracemalloc
from collections.abc import Callable
from math import comb, exp, isclose, log, log2
from typing import Any

import nltk

from pplkit import Grammar, ProgramGrammar, induce, noisy_match
from pplkit.grammars import search

FORKS = """
    S -> NP VP [1.0]
    VP -> V NP [0.6] | VP PP [0.4]
    NP -> NP PP [0.3] | 'they' [0.2] | 'fish' [0.3] | 'forks' [0.2]
    PP -> P NP [1.0]
    V -> 'eat' [1.0]
    P -> 'with' [1.0]
"""
NUMERALS = {str(n): 10 / (n + 1) ** 2 for n in range(10)}
ARITHMETIC = {"EXPR": {"EXPR + EXPR": 1, "EXPR * EXPR": 1, "EXPR / EXPR": 1, "-EXPR": 1, **NUMERALS}}
PRIOR_OF_12 = 2.6227e-4  # from every tree of up to 12 nodes, and 1.5e9 samples of the larger ones

missed: list[str] = []


def timed(work: Callable[[], Any], tries: int = 5) -> tuple[float, Any]:
    best = float("inf")
    for _ in range(tries):
        started = time.process_time()
        result = work()
        best = min(best, time.process_time() - started)
    return best, result


def megabytes(work: Callable[[], Any]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def report(name: str, seconds: float, note: str = "", *, met: bool = True) -> None:
    print(f"{name:58} {1000 * seconds:9.1f} ms  {note}{'' if met else '  MISSED'}", flush=True)
    missed.extend([] if met else [name])


def best_parse(text: str, words: list[str]) -> tuple[float, float]:
    """The log probabilities of the best parse and of the sentence."""
    grammar = Grammar(text)
    parses = grammar.parse(words)
    return grammar.score(parses.mode()), parses.log_evidence


def by_nltk(text: str, words: list[str]) -> tuple[float, float]:
    """The time leaves out reading the grammar, which ours includes."""
    # Recent versions give up after a few seconds unless told not to.
    patience = {"max_time": None} if "max_time" in inspect.signature(nltk.ViterbiParser).parameters else {}
    parser = nltk.ViterbiParser(nltk.PCFG.fromstring(text), **patience)
    seconds, trees = timed(lambda: list(parser.parse(words)), 5 if len(text) < 1000 else 1)
    return seconds, log(trees[0].prob())


def log_forks(phrases: int) -> float:
    """If j of k phrases attach to the verb, there are (j + 1) / (k + 1) C(2k - j, k) parses, all equally likely."""
    k = phrases
    ways = sum((j + 1) * comb(2 * k - j, k) // (k + 1) * 4**j * 3 ** (k - j) for j in range(k + 1))
    return log(0.036) + k * log(0.02) + log(ways)


def forks(phrases: int) -> None:
    words = ("they eat fish" + " with forks" * phrases).split()
    seconds, (best, evidence) = timed(lambda: best_parse(FORKS, words), 20 if phrases < 50 else 2)
    assert isclose(evidence, log_forks(phrases)) and isclose(best, log(0.036) + phrases * log(0.08))
    name = f"Best parse and sentence probability, {len(words)} words"
    if phrases < 50:
        peer, theirs = by_nltk(FORKS, words)
        assert isclose(best, theirs)
        report(name, seconds, f"{peer / seconds:.1f}x NLTK's {1000 * peer:.0f} ms (target 4x)", met=peer > 4 * seconds)
    else:
        peak = megabytes(lambda: best_parse(FORKS, words))
        report(name, seconds, f"{peak:.0f} MB (target under 500)", met=peak < 500)


def random_grammar(nonterminals: int, rules: int) -> tuple[str, list[str]]:
    """Binary rules over a vocabulary of 500 words, and a sentence of 25."""
    rng, lines, vocabulary = random.Random(0), [], set()
    for head in range(nonterminals):
        each = rules // nonterminals
        words = rng.sample(range(500), each // 2)
        pairs = [divmod(pair, nonterminals) for pair in rng.sample(range(nonterminals**2), each - len(words))]
        bodies = [*(f"N{left} N{right}" for left, right in pairs), *(f"'w{word}'" for word in words)]
        weights = [rng.uniform(0.5, 1) for _ in bodies]
        lines += [f"N{head} -> {body} [{w / sum(weights):.17f}]" for body, w in zip(bodies, weights, strict=True)]
        vocabulary.update(words)
    return "\n".join(lines), [f"w{word}" for word in rng.choices(sorted(vocabulary), k=25)]


def large_grammar(nonterminals: int, rules: int, *, with_peer: bool) -> None:
    text, words = random_grammar(nonterminals, rules)
    seconds, (best, evidence) = timed(lambda: best_parse(text, words), 2)
    grammar = Grammar(text)
    # The chain rule, by way of prefix probabilities, must give the same sentence probability.
    assert isclose(sum(bits for _, bits in grammar.surprisal(words)), log2(grammar.prob_of_ending) - evidence / log(2))
    note = f"{megabytes(lambda: best_parse(text, words)):.0f} MB"
    if with_peer:
        peer, theirs = by_nltk(text, words)
        assert isclose(best, theirs)
        note += f", {peer / seconds:.0f}x NLTK's {peer:.1f} s"
    report(f"The same, {rules:,} rules on 25 words", seconds, note)


def true_probability(program: Any, alpha: float) -> float:
    total = sum(ARITHMETIC["EXPR"].values())
    prior = exp(sum(log(ARITHMETIC["EXPR"][rule.alternative()] / total) for rule in program.rules()))
    noise = (1 - alpha) / 100
    try:
        fits = eval(str(program)) == 12
    except ZeroDivisionError:
        fits = False
    return prior * (alpha * fits + noise) / (alpha * PRIOR_OF_12 + noise)


def twelve(alpha: float = 0.999, *, afresh: bool = True, **options: Any) -> Any:
    if afresh:
        search._recent.clear()
    posterior = induce(ProgramGrammar(ARITHMETIC), [((), 12)], noisy_match(alpha, outcomes=100), **options)
    return posterior, posterior.top(20)


def worst_error(posterior: Any, programs: list[Any], alpha: float = 0.999) -> float:
    return max(abs(posterior.prob(program) / true_probability(program, alpha) - 1) for program in programs)


def induction() -> None:
    seconds, (posterior, best) = timed(twelve)
    programs = [program for program, _ in best]
    peer, (chains, _) = timed(lambda: twelve(method="mh", samples=100_000, burn=0, seed=0), 2)
    error = max(worst_error(twelve(seed=seed)[0], programs) for seed in range(20))
    note = f"{peer / seconds:.0f}x (target 20x); worst error {error:.2%} over 20 seeds (target 1%)"
    report("induce for 12: the best 20 programs", seconds, note, met=peer > 20 * seconds and error < 0.01)
    assert worst_error(posterior, programs) < 0.01
    report("The same by 100,000 MH steps", peer, f"worst error {worst_error(chains, programs):.0%}")
    twelve()
    again, (moved, best) = timed(lambda: twelve(0.9, afresh=False))
    assert worst_error(moved, [program for program, _ in best], 0.9) < 0.01
    report(
        "The same after a move of the noise slider", again, f"{seconds / again:.0f}x the first", met=again < seconds / 2
    )


def functions(examples: int) -> None:
    def work() -> Any:
        search._recent.clear()
        grammar = ProgramGrammar({"E": {"E + E": 1, "E * E": 1, "E - E": 1, "x": 4, "1": 2, "2": 1}}, ["x"])
        return induce(grammar, [(x, x * x + x + 2) for x in range(examples)])

    seconds, posterior = timed(work, 2)
    assert posterior.predict(100).mode() == 10_102
    report(f"induce x * x + x + 2 from {examples} examples", seconds, f"{posterior.exact_share:.1%} summed exactly")


def main() -> None:
    for phrases in 19, 149, 204:
        forks(phrases)
    large_grammar(20, 2_000, with_peer=True)
    large_grammar(100, 20_000, with_peer=False)
    induction()
    for examples in 5, 50:
        functions(examples)
    if missed:
        raise SystemExit(f"Missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
