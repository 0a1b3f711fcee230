"""Parsing, against brute force, against NLTK and against sums worked by hand."""

import copy
import pickle
import random
from collections import Counter
from functools import cache
from itertools import product
from math import comb, exp, fsum, inf, log, log2, sqrt

import nltk
import pytest
from pytest import approx

from pplkit import (
    ImpossibleEvidence,
    PPLError,
    assert_close,
    choice,
    condition,
    flip,
    infer,
    kl,
    observe,
    observe_all,
    sample,
    set_seed,
)
from pplkit.grammars import Grammar, Tree

FORKS = """
    S -> NP VP [1.0]
    VP -> V NP [0.6] | VP PP [0.4]
    NP -> NP PP [0.3] | 'they' [0.2] | 'fish' [0.3] | 'forks' [0.2]
    PP -> P NP [1.0]
    V -> 'eat' [1.0]
    P -> 'with' [1.0]
"""
METHODS = ["auto", "enumerate", "rejection", "importance", "mh"]


def forks(times):
    return "they eat fish" + " with forks" * times


def random_rules(seed, *, wild):
    """{head: {body: weight}}, where lower case is a word. Wild rules may be empty, and may form unary cycles."""
    rng = random.Random(seed)
    rules = {}
    for rank, head in enumerate("SAB"):
        bodies = [(rng.choice("ab"),)]
        for _ in range(rng.randint(1, 3)):
            body = tuple(rng.choices("SABab", k=rng.choice([0, 1, 1, 2, 2, 3] if wild else [1, 2, 2, 3, 4])))
            if wild or len(body) > 1 or body[0] not in "SAB"[: rank + 1]:
                bodies.append(body)
        rules[head] = {body: rng.uniform(0.2, 1) for body in bodies}
    rules["S"]["A", "B"] = 0.5
    return {head: {body: w / sum(row.values()) for body, w in row.items()} for head, row in rules.items()}


def as_text(rules):
    return "\n".join(
        f"{head} -> {' '.join(s if s.isupper() else repr(s) for s in body)} [{weight:.17f}]"
        for head, row in rules.items()
        for body, weight in row.items()
    )


def every_tree(rules, most):
    """{tree: probability} for the trees with at most so many nodes."""

    @cache
    def rows(body, size):
        if not body:
            return [((), 1.0)] * (size == 0)
        if body[0].islower():
            return [((body[0], *rest), p) for rest, p in rows(body[1:], size)]
        return [
            ((tree, *rest), p * q)
            for own in range(1, size + 1)
            for tree, p in trees(body[0], own)
            for rest, q in rows(body[1:], size - own)
        ]

    @cache
    def trees(head, size):
        return [(Tree(head, row), w * p) for body, w in rules[head].items() for row, p in rows(body, size - 1)]

    return {tree: p for size in range(1, most + 1) for tree, p in trees("S", size)}


def spans_of(tree, start=0):
    found = {(tree.label, start, start + len(tree.words))} if tree.words else set()
    for child in tree.children:
        if isinstance(child, Tree):
            found |= spans_of(child, start)
        start += len(child.words) if isinstance(child, Tree) else 1
    return found


def check_against(parses, joint, *, spans=True):
    evidence = fsum(joint.values())
    truth = {tree: p / evidence for tree, p in joint.items()}
    assert parses.log_evidence == approx(log(evidence), abs=1e-9)
    assert parses.count() == len(truth)
    assert dict(parses.items()) == approx(truth)
    assert [p for _, p in parses.top(5)] == approx(sorted(truth.values(), reverse=True)[:5])
    assert all(parses.prob(str(tree)) == approx(p) for tree, p in list(truth.items())[:5])
    assert parses.entropy() == approx(-fsum(p * log(p) for p in truth.values()), abs=1e-9)
    if spans:
        expected = Counter()
        for tree, p in truth.items():
            expected.update(dict.fromkeys(spans_of(tree), p))
        assert parses.constituents() == approx(dict(expected))


@pytest.mark.parametrize("seed", range(25))
def test_random_grammars_against_nltks_list_of_parses(seed):
    rules = random_rules(seed, wild=False)
    grammar, theirs = Grammar(as_text(rules)), nltk.PCFG.fromstring(as_text(rules))
    words_known = sorted(grammar.vocabulary)
    weight = {nltk.Production(rule.lhs(), rule.rhs()): rule.prob() for rule in theirs.productions()}
    lister = nltk.ChartParser(nltk.CFG(theirs.start(), list(weight)))
    for words in [w for n in range(1, 5) for w in product(words_known, repeat=n)][::2]:
        joint = {
            Tree.read(tree.pformat(margin=10**6)): exp(sum(log(weight[rule]) for rule in tree.productions()))
            for tree in lister.parse(list(words))
        }
        if not joint:
            assert grammar.sentences.score(words) == -inf
            with pytest.raises(ImpossibleEvidence):
                grammar.parse(words)
            continue
        check_against(grammar.parse(words), joint)
        (best,) = nltk.ViterbiParser(theirs).parse(list(words))
        assert grammar.prob(grammar.parse(words).mode()) == approx(best.prob())


@pytest.mark.parametrize("seed", range(30))
def test_wild_grammars_with_max_nodes_against_brute_force(seed):
    rules = random_rules(seed, wild=True)
    grammar, trees = Grammar(as_text(rules), max_nodes=6), every_tree(rules, 6)
    total = fsum(trees.values())
    prior = {tree: p / total for tree, p in trees.items()}
    assert dict(grammar.top(len(prior) + 1)) == approx(prior)
    assert dict(infer(grammar.sample, "enumerate").items()) == approx(prior)
    assert grammar.entropy() == approx(-fsum(p * log(p) for p in prior.values()))
    for words in sorted({tree.words for tree in prior}, key=lambda words: (len(words), words))[:6]:
        check_against(grammar.parse(words), {t: p for t, p in prior.items() if t.words == words}, spans=False)
        following = Counter()
        for tree, p in prior.items():
            if tree.words[: len(words)] == words:
                following[(*tree.words, None)[len(words)]] += p
        assert_close(grammar.next_word(words), following, tol=1e-9)


def by_iteration(rules, words, power=1.0):
    """P(words) and P(a sentence starts with them), by sweeping the defining equations until they stop moving."""
    n, total = len(words), dict.fromkeys(rules, 0.0)
    inside, prefix = Counter(), Counter()

    def whole(body, i, j):
        if not body:
            return float(i == j)
        if body[0].islower():
            return whole(body[1:], i + 1, j) if i < j and words[i] == body[0] else 0.0
        return sum(inside[body[0], i, k] * whole(body[1:], k, j) for k in range(i, j + 1) if inside[body[0], i, k])

    def ends(body):
        return (total.get(body[0], 1.0) * ends(body[1:])) if body else 1.0

    def begins(body, i):
        if not body:
            return 0.0
        here = prefix[body[0], i] if body[0].isupper() else float(i == n - 1 and words[i] == body[0])
        return here * ends(body[1:]) + sum(whole(body[:1], i, k) * begins(body[1:], k) for k in range(i, n))

    for _ in range(2000):
        before = sum(total.values()) + sum(inside.values()) + sum(prefix.values())
        for head, row in rules.items():
            total[head] = sum(w * ends(body) for body, w in row.items())
            for i in range(n + 1):
                prefix[head, i] = sum(w * begins(body, i) for body, w in row.items()) if i < n else 0
                for j in range(i, n + 1):
                    inside[head, i, j] = sum(w**power * whole(body, i, j) for body, w in row.items())
        if sum(total.values()) + sum(inside.values()) + sum(prefix.values()) - before < 1e-15:
            break
    return inside["S", 0, n], prefix["S", 0], total["S"]


@pytest.mark.parametrize("seed", range(20))
def test_wild_grammars_against_their_equations(seed):
    rules = random_rules(seed, wild=True)
    grammar = Grammar(as_text(rules))
    words = min((tree.words for tree in every_tree(rules, 5)), key=lambda words: (abs(len(words) - 2), words))
    evidence, prefix, total = by_iteration(rules, words)
    parses = grammar.parse(words)
    assert exp(parses.log_evidence) == approx(evidence, rel=1e-7)
    assert grammar.prob_of_ending == approx(total, rel=1e-6)
    assert grammar.next_word(words).prob(None) == approx(evidence / prefix, rel=1e-6)
    assert sum(bits for _, bits in grammar.surprisal(words)) == approx(-log2(evidence / total), abs=1e-6)
    # The mean of log P(tree) is the slope of the log evidence as every weight is raised to a power.
    low, high = (log(by_iteration(rules, words, 1 + step)[0]) for step in (-1e-4, 1e-4))
    assert parses.entropy() == approx(log(evidence) - (high - low) / 2e-4, abs=1e-4)
    small = [p / evidence for tree, p in every_tree(rules, 7).items() if tree.words == words]
    assert parses.top(1)[0][1] == approx(max(small))
    drawn = [spans_of(tree) for tree in parses.sampled(600, seed=seed).samples]
    for span, p in parses.constituents().items():
        assert sum(span in spans for spans in drawn) / 600 == approx(p, abs=4.5 * sqrt(p * (1 - p) / 600) + 0.004)


def test_a_unary_cycle():
    grammar = Grammar("S -> 'a' | T \n T -> 'b' | S")
    assert [grammar.sentences.prob(word) for word in "ab"] == approx([2 / 3, 1 / 3])
    parses = grammar.parse("a")
    assert grammar.prob(parses.mode()) == approx(0.5)
    assert [p for _, p in parses.top(3)] == approx([3 / 4, 3 / 16, 3 / 64])
    assert parses.count() == inf and parses.is_endless()
    assert parses.constituents() == approx({("S", 0, 1): 1, ("T", 0, 1): 1 / 4})
    assert parses.entropy() == approx(-log(3 / 4) - log(1 / 4) / 3)  # a geometric distribution's
    assert parses.expectation(lambda tree: tree.size) == approx(1 + 2 / 3)
    assert dict(grammar.sentences.bulk()) == approx({"a": log(2 / 3), "b": log(1 / 3)})
    assert infer(lambda: sample(parses).size).prob(1) == approx(3 / 4)


def test_an_empty_alternative():
    grammar = Grammar("E -> 'a' E |")
    assert [grammar.sentences.prob(text) for text in ("", "a a")] == approx([0.5, 0.125])
    assert str(grammar.parse("a").mode()) == "(E a (E))"
    assert str(grammar.parse("").mode()) == "(E)"
    assert [grammar.entropy(), grammar.sentences.entropy()] == approx([2 * log(2)] * 2)


def test_trees_use_the_users_own_rules():
    grammar = Grammar("S -> S 'and' S 'too' | 'if' S 'then' S 'else' S | 'x'")
    assert str(grammar.parse("if x and x too then x else x").mode()) == (
        "(S if (S (S x) and (S x) too) then (S x) else (S x))"
    )


def test_billions_of_parses():
    parses = Grammar("S -> S S | 'a'").parse(["a"] * 25)
    catalan = comb(48, 24) // 25
    assert parses.count() == catalan > 10**12
    assert parses.log_evidence == approx(log(catalan) - 49 * log(2))
    assert parses.entropy() == approx(log(catalan))
    assert len({tree for tree, _ in parses.top(50)}) == 50
    assert parses.prob(parses.sample()) == parses.top(1)[0][1] == approx(1 / catalan)
    pair = (comb(46, 23) // 24) / catalan  # two words that are a constituent act as one
    assert parses.constituents()["S", 3, 5] == approx(pair)
    estimate = parses.marginal(lambda tree: ("S", 3, 5) in spans_of(tree))
    assert not estimate.exact and "Estimated" in estimate.summary()
    assert_close(estimate, {True: pair, False: 1 - pair})
    for listing in parses.items, parses.support, parses.to_pandas, lambda: parses.prob(lambda tree: True):
        with pytest.raises(PPLError, match=r"too many.*top\(n\)"):
            listing()


def test_300_words_do_not_underflow():
    parses = Grammar("S -> 'a' S [0.001] | 'b' [0.999]").parse("a " * 299 + "b")
    assert parses.log_evidence == approx(299 * log(0.001) + log(0.999))
    tree = parses.mode()
    assert tree == Tree.read(str(tree)) == pickle.loads(pickle.dumps(tree)) and len(tree.words) == 300


def test_an_improbable_symbol_survives_beside_a_probable_one():
    grammar = Grammar("S -> A 'x' | B 'y' \n A -> 'a' A [99] | 'a' [1] \n B -> 'a' B [1e-9] | 'a'")
    assert grammar.sentences.score("a " * 100 + "y") == approx(log(0.5) + 99 * log(1e-9), rel=1e-8)
    assert grammar.next_word("a " * 100).score("y") == approx(99 * (log(1e-9) - log(0.99)), rel=1e-8)


def test_the_chart_and_constituents():
    parses = Grammar(FORKS).parse(forks(1))
    assert parses.chart()["VP", 1, 5] == approx(0.4 * 0.18 * 0.2 + 0.6 * 0.3 * 0.3 * 0.2)
    assert parses.chart()["S", 0, 3] == approx(0.036) and parses.constituents()["S", 0, 3] == 0
    assert parses.constituents()["NP", 2, 5] == approx(3 / 7)
    with pytest.raises(PPLError, match="not a span"):
        parses.constituents()["NP", 2, 6]


def test_next_word_under_left_recursion():
    grammar = Grammar(FORKS)
    assert_close(grammar.next_word(), {"they": 2 / 7, "fish": 3 / 7, "forks": 2 / 7}, tol=1e-12)
    assert_close(grammar.next_word("they eat fish"), {None: 0.6 * 0.7, "with": 1 - 0.6 * 0.7}, tol=1e-12)


def test_derivations_that_may_never_end():
    grammar = Grammar("S -> S S [3] | 'a' [1]")
    assert grammar.prob_of_ending == approx(1 / 3)
    assert grammar.sentences.prob("a a") == approx(0.75 * 0.25**2)  # nothing is renormalised
    assert grammar.next_word("a").prob(None) == approx(0.25 / (1 / 3))
    for attempt in grammar.sample, lambda: infer(grammar.sample):
        with pytest.raises(PPLError, match=r"may never end.*66\.7%.*S -> S S.*max_nodes"):
            attempt()
    bounded = Grammar(str(grammar), max_nodes=3)
    assert_close(infer(lambda: sample(bounded).size), {1: 0.25, 3: 0.75 * 0.25**2}, tol=1e-12)
    with pytest.raises(ImpossibleEvidence, match="max_nodes=3"):
        bounded.parse("a a a")
    assert Grammar(str(grammar), max_nodes=1000).sentences.prob("a a") == approx(3 * 0.75 * 0.25**2)


def test_grammars_on_the_edge_of_not_ending():
    grammar = Grammar("S -> S S | A \n A -> A A | 'a'")
    assert grammar.prob_of_ending == 1 and grammar.entropy() == inf
    assert grammar.next_word("a").prob(None) == approx(0.25)


@pytest.mark.parametrize("layers", [1, 2, 4, 8])
def test_many_layers_on_the_edge_of_not_ending(layers):
    """A branching process with one child on average dies out for certain, and X -> X X [2] | 'x' half the time."""
    edge = "".join(f"A{n} -> A{n} A{n} | A{n + 1}; " for n in range(layers)) + f"A{layers} -> "
    assert Grammar(f"S -> A0 'a'; {edge}").sentences.prob("a") == approx(1)
    grammar = Grammar(f"S -> 'a' A0 | 'b' X; X -> X X [2] | 'x'; {edge} 'a'")
    assert grammar.prob_of_ending == approx(0.75) and grammar.next_word().prob("a") == approx(2 / 3)
    assert Grammar(f"S -> S S [2] | A0; {edge} 'a'").prob_of_ending == approx(0.5)
    assert Grammar(f"{edge} X; X -> X X [2] | 'x'").prob_of_ending == approx(1 - 0.5**0.5**layers)


def test_entropy_is_infinite_only_if_a_parse_can_be_on_the_edge():
    grammar = Grammar("S -> E 'a' | A 'b'; E -> F | G; F -> ; G -> ; A -> A A |")
    assert grammar.parse("a").entropy() == approx(log(2)) and grammar.parse("b").entropy() == inf


@pytest.mark.parametrize("method", METHODS)
def test_in_a_model_under_every_method(method):
    options = (
        {"seed": 1} if method in ("auto", "enumerate") else {"seed": 1, "samples": 12_000 if method == "mh" else 2000}
    )
    small = Grammar("S -> X Y; X -> 'a' [.4] | 'a' 'b' [.6]; Y -> 'c' [.2] | 'b' 'c' [.8]")
    parses = Grammar(FORKS).parse(forks(1))

    def by_conditioning():
        tree = sample(small)
        condition(tree.words == ("a", "b", "c"))
        return tree

    def observing_a_parse():
        weight = choice([0.2, 0.6])
        grammar = Grammar(FORKS).reweighted({"VP -> V NP": 1 - weight, "VP -> VP PP": weight})
        observe(grammar.parse(forks(1)), parses.mode())
        return weight

    def learning():
        weight = choice([0.2, 0.6])
        observe_all(Grammar({"S": {"'a' S": weight, "'b'": 1 - weight}}).sentences, ["a b", ["b"]])
        return weight

    assert_close(infer(by_conditioning, method, **options), small.parse("a b c"))
    assert_close(infer(lambda: sample(parses) == parses.mode(), method, **options), {True: 4 / 7, False: 3 / 7})
    options |= {"samples": 200} if "samples" in options else {}
    assert_close(infer(observing_a_parse, method, **options), {0.2: 0.2 / 0.5, 0.6: 0.6 / 0.9})
    assert_close(infer(learning, method, **options), {0.2: 0.2 * 0.8**2, 0.6: 0.6 * 0.4**2})


def test_mh_over_a_recursive_grammars_choices():
    grammar = Grammar("S -> S S [0.3] | 'a' [0.4] | 'b' [0.3]")

    def model():
        words = sample(grammar.sentences).split()
        condition(len(words) <= 3)
        return len(words)

    assert_close(infer(model, "mh", seed=0, samples=6000), {1: 0.7, 2: 0.3 * 0.7**2, 3: 2 * 0.3**2 * 0.7**3})


def test_every_member_of_a_posterior():
    parses = Grammar(FORKS).parse(forks(1))
    verb, noun = (tree for tree, _ in parses.top(2))
    assert parses.exact and parses.method == "chart" and parses.summary() == "Exact, by chart parsing."
    assert {parses.ess, parses.mcse, parses.rhat, parses.error_bound, parses.acceptance_rate, parses.chains} == {None}
    assert parses.samples == parses.support() == [verb, noun] and list(parses.weights) == approx([4 / 7, 3 / 7])
    assert parses.prob(where=lambda tree: tree == noun) == parses.prob(lambda tree: tree == noun) == approx(3 / 7)
    assert parses.given(lambda tree: tree == noun).log_evidence == approx(log(0.00504 * 3 / 7))
    assert parses.marginal("size").mean() == 9 and parses.marginal("size").exact
    assert kl(parses, {verb: 0.5, noun: 0.5}) == approx(4 / 7 * log(8 / 7) + 3 / 7 * log(6 / 7))
    assert list(parses.to_pandas()["probability"]) == approx([4 / 7, 3 / 7])
    assert parses == pickle.loads(pickle.dumps(parses)) == copy.deepcopy(parses) != Grammar(FORKS).parse(forks(2))
    assert parses.named("tree").names == "tree" and "0.5714" in repr(parses)
    assert parses.prob(Grammar(FORKS).parse(forks(0)).mode()) == 0
    set_seed(0)
    assert_close(parses.sampled(2000), {verb: 4 / 7, noun: 3 / 7})
    for summary in parses.mean, parses.var, parses.std, parses.interval, lambda: parses.quantile(0.5):
        with pytest.raises(PPLError, match="needs numbers"):
            summary()
    with pytest.raises(PPLError, match=r"grammar\.sentences"):
        infer(lambda: observe(Grammar(FORKS), "they eat fish") or flip())


def test_a_marginal_of_several_parts():
    assert Grammar("S -> S S | 'a'").parse("a a a").marginal("label", "size").items() == [(("S", 5), approx(1))]
