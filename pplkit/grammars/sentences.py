"""Grammars of sentences."""

from __future__ import annotations

import unicodedata
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from heapq import heappop, heappush
from math import exp, inf, log
from typing import Any

import numpy as np

from ..distributions import Categorical, Distribution, checks
from ..distributions.base import Outcome
from ..errors import ImpossibleEvidence, PPLTypeError, PPLValueError
from ..values import show
from . import notation
from .base import MAX_LISTED, TooMany, TreeDistribution, listing, with_rests
from .chart import Chart
from .normal_form import NormalForm
from .parses import Parses
from .prefixes import Prefixes, Surprisal
from .trees import Tree, Word

Sentence = str | Iterable[str]


class Grammar(TreeDistribution):
    """A probabilistic context-free grammar, in NLTK's notation or as {nonterminal: {alternative: weight}}.

    Weights are relative, and default to 1. `max_nodes` conditions on a tree's using at most so many rules.

    >>> grammar = Grammar('''
    ...     S -> 'fish' VP
    ...     VP -> 'swim' [3] | 'eat' 'fish' [1]
    ... ''')
    >>> grammar.parse("fish eat fish").mode()
    (S fish (VP eat fish))
    >>> grammar.next_word("fish")
    Categorical({'swim': 0.75, 'eat': 0.25})
    """

    pictured_by = "trees"

    def __init__(self, rules: str | Mapping[str, Any], *, max_nodes: int | None = None) -> None:
        rule_set = notation.read(rules)
        super().__init__(rule_set.start, rule_set.rules, rule_set.max_nodes if max_nodes is None else max_nodes)

    def reweighted(self, weights: Mapping[str, float]) -> Grammar:
        """The same grammar with new weights for some of its rules.

        >>> print(Grammar("S -> 'a' | 'b'").reweighted({"S -> 'b'": 3}))
        S -> 'a' [1.0] | 'b' [3.0]
        """
        if not isinstance(weights, Mapping):
            raise PPLTypeError(f'reweighted needs a dict such as {{"VP -> V NP": 0.3}}, not {show(weights)}.')
        changed = dict(self._weights)
        for text, weight in weights.items():
            rule = notation.read_rule(text)
            if rule not in changed:
                advice = notation.did_you_mean(str(rule), map(str, changed))
                raise PPLValueError(f"reweighted: the grammar has no rule {rule}.{advice or ' Print it to see them.'}")
            changed[rule] = checks.positive("reweighted", f"the weight of {rule}", weight, or_zero=True)
        twin = Grammar.__new__(Grammar)
        TreeDistribution.__init__(twin, self.start, changed.items(), self.max_nodes)
        return twin

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        """The words that the rules mention."""
        return frozenset(part.text for rule in self._weights for part in rule.body if isinstance(part, Word))

    def score(self, x: Any) -> float:
        """The log probability of a tree, which may be given as text."""
        if isinstance(x, Tree) or (isinstance(x, str) and x.lstrip().startswith("(")):
            return self._score_tree(Tree.read(x) if isinstance(x, str) else x)
        raise PPLTypeError(
            f"A grammar is a distribution over trees, and {show(x)!r} is not one. For a sentence, use "
            "grammar.sentences in its place, as in observe(grammar.sentences, sentence)."
        )

    @cached_property
    def sentences(self) -> Sentences:
        """The distribution over sentences, with the trees summed out. Observe it to learn weights."""
        return Sentences(self)

    def parse(self, sentence: Sentence) -> Parses:
        """The exact posterior over the trees of a sentence: text, which is split on white space, or a list of words."""
        chart = self._chart(self._known_words(sentence))
        if chart.log_total == -inf:
            raise self._no_parse(chart.words)
        return Parses(self, chart)

    def next_word(self, prefix: Sentence = "") -> Categorical:
        """The distribution of the word that follows `prefix`, among sentences that end. None ends the sentence."""
        words = self._known_words(prefix)
        following = self._prefixes(words).following(len(words))
        if not following:
            raise self._no_parse(words)
        return Categorical.from_scores(list(following), list(following.values()))

    def surprisal(self, sentence: Sentence) -> Surprisal:
        """(word, -log2 P(word | those before it)) for each word, and last for None, the end of the sentence.

        >>> Grammar("S -> 'a' 'b' | 'a'").surprisal("a b")
        [('a', 0.0), ('b', 1.0), (None, 0.0)]
        """
        prefixes = self._prefixes(self._known_words(sentence))
        if prefixes.chart.log_total == -inf:
            raise self._no_parse(prefixes.chart.words)
        return prefixes.surprisal()

    @cached_property
    def _form(self) -> NormalForm:
        return NormalForm(self._every)

    @cached_property
    def _sized_form(self) -> NormalForm:
        return NormalForm(self._every, self._sized) if self._sized else self._form

    def _chart(self, words: tuple[str, ...]) -> Chart:
        all_fit = self.max_nodes is None or self._form.most_nodes(len(words)) <= self.max_nodes
        return Chart(self._form if all_fit else self._sized_form, words)

    def _prefixes(self, words: tuple[str, ...]) -> Prefixes:
        return Prefixes(Chart(self._sized_form, words))

    @cached_property
    def _phrases(self) -> list[str]:
        """Words with white space in them, which splitting a text cannot give."""
        return sorted(word for word in self.vocabulary if word.split() != [word])

    def _words(self, sentence: Any) -> tuple[str, ...]:
        if isinstance(sentence, str):
            text = unicodedata.normalize("NFC", sentence).lstrip("\ufeff")
            if phrase := next((phrase for phrase in self._phrases if phrase in text), None):
                raise PPLValueError(f"The word {phrase!r} has a space in it, so give the sentence as a list of words.")
            return tuple(text.split())
        listed = list(sentence) if isinstance(sentence, Iterable) and not isinstance(sentence, (set, Mapping)) else None
        if listed is None or not all(isinstance(word, str) for word in listed):
            advice = " For a tree's sentence, use tree.words." if isinstance(sentence, Tree) else ""
            raise PPLTypeError(f"A sentence is a string or a list of strings, not {show(sentence)}.{advice}")
        words = tuple(unicodedata.normalize("NFC", str(word)) for word in listed)
        if any(len(word.split()) > 1 and word not in self.vocabulary for word in words):
            raise PPLTypeError(
                f"{show(listed)} looks like a list of sentences, not of words. Take them one at a time, or in a model "
                "use observe_all(grammar.sentences, sentences)."
            )
        return words

    def _known_words(self, sentence: Sentence) -> tuple[str, ...]:
        words = self._words(sentence)
        for word in words:
            if word not in self.vocabulary:
                close = notation.did_you_mean(word, self.vocabulary)
                advice = close or f" Its words are {show(', '.join(sorted(self.vocabulary)), 200)}."
                raise ImpossibleEvidence(f"The grammar does not have the word {word!r}.{advice}")
        return words

    def _no_parse(self, words: tuple[str, ...]) -> ImpossibleEvidence:
        prefixes = Prefixes(Chart(self._form, words))
        opening = f"The grammar cannot parse {repr(show(' '.join(words))) if words else 'an empty sentence'}"
        viable = prefixes.viable()
        if self._sized and viable == len(words) and (prefixes.chart.log_total > -inf or self._is_too_long(words)):
            return ImpossibleEvidence(f"{opening} within max_nodes={self.max_nodes}. Raise it, or leave it out.")
        likely = list(prefixes.following(viable))
        expected = ", ".join("the end" if word is None else repr(word) for word in likely[:6])
        prefix = " ".join(["..."] * (viable > 12) + list(words[:viable][-12:]))
        found = f"word {viable + 1} is {words[viable]!r}" if viable < len(words) else "the sentence ends there"
        if viable:
            where = f" It can start a sentence with {prefix!r}, but {found}."
        else:
            where = f" No sentence starts with {words[0]!r}." if words else ""
        return ImpossibleEvidence(f"{opening}.{where} It expects {expected}{', ...' * (len(likely) > 6)}.")

    def _is_too_long(self, words: tuple[str, ...]) -> bool:
        return self._prefixes(words).viable() < len(words)

    def __str__(self) -> str:
        lines = [] if self.max_nodes is None else [f"%max_nodes {self.max_nodes}"]
        for head, options in self.rules.items():
            lines.append(f"{head} -> " + " | ".join(f"{text} [{w!r}]".lstrip() for text, w in options.items()))
        return "\n".join(lines)

    __repr__ = __str__

    def __reduce__(self) -> tuple[Any, ...]:
        return Grammar, (str(self),)


class Sentences(Distribution):
    """A grammar's sentences. Each is a string, or a tuple of words if any word has a space in it."""

    pictured_by = "trees"

    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        self._score_words = lru_cache(maxsize=10_000)(self._work_out)

    def _sentence(self, tree: Tree) -> Any:
        return tree.words if self._grammar._phrases else " ".join(tree.words)

    def sample(self) -> Any:
        return self._sentence(self._grammar.sample())

    def draw(self, rng: np.random.Generator) -> Any:
        return self._sentence(self._grammar.draw(rng))

    def score(self, x: Any) -> float:
        """The log probability of a sentence, summed over its parses; -inf if it has none."""
        return self._score_words(self._grammar._words(x))

    def _work_out(self, words: tuple[str, ...]) -> float:
        if not self._grammar.vocabulary.issuperset(words):
            return -inf
        return min(0.0, self._grammar._chart(words).log_total - self._grammar._log_norm)

    def of_likeliest_trees(self, trees: int) -> list[tuple[Any, float]]:
        """The (sentence, probability) pairs that so many of the likeliest trees give, the likeliest first."""
        sentences = sorted({self._sentence(tree) for tree, _ in self._grammar.top(trees)})
        return sorted(((sentence, self.prob(sentence)) for sentence in sentences), key=lambda pair: -round(pair[1], 12))

    def ranked(self) -> Iterator[Outcome]:
        return with_rests(self._in_order(), self._grammar.prob_of_ending)

    def _in_order(self) -> Iterator[tuple[Any, float]]:
        """Meet sentences by their best trees, and give each out once all those not yet met could not outweigh it."""
        unmet, met = self._grammar.prob_of_ending, set()
        waiting: list[tuple[float, Any]] = []
        fruitless = 0  # nodes read since a sentence was last given out
        for tree, _, _ in self._grammar.ranked():
            fruitless += tree.size
            if fruitless > 50_000 and self._grammar._forest.count(MAX_LISTED) == inf:
                raise TooMany("The sentences are too many to put in order. Use sample() or score(sentence).")
            if (sentence := self._sentence(tree)) not in met:
                met.add(sentence)
                heappush(waiting, (-self.score(sentence), sentence))
                unmet -= exp(self.score(sentence))
            while waiting and -waiting[0][0] >= log(max(unmet - 1e-13, 1e-300)):
                cost, sentence = heappop(waiting)
                fruitless = 0
                yield sentence, -cost
            if unmet < 1e-13 and fruitless > 1_000 and self.is_endless():
                break  # endlessly many trees, of sentences that have all been met
        yield from ((sentence, -cost) for cost, sentence in sorted(waiting))

    def is_endless(self) -> bool:
        return self._grammar.is_endless()

    def bulk(self) -> Iterator[tuple[Any, float]]:
        self._grammar._check_ends()
        count = self._grammar._forest.count(MAX_LISTED)
        return iter(listing(self.ranked(), count, "trees behind the sentences", "Use sample() or score(sentence)."))

    def support(self) -> Any:
        """The sentences, the likeliest first: a list, or an iterator if their trees are too many for one."""
        sentences = (sentence for sentence, _, _ in self.ranked())
        return sentences if self._grammar._forest.count(MAX_LISTED) == inf else list(sentences)

    def _identity(self) -> Hashable:
        return self._grammar

    def __reduce__(self) -> tuple[Any, ...]:
        return Sentences, (self._grammar,)

    def __repr__(self) -> str:
        return f"Sentences(of a grammar with {len(self._grammar._weights):,} rules)"
