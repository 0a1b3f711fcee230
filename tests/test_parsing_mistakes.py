"""Sentences that cannot be parsed, sentences as people give them, and the limits."""

from math import inf

import pytest
from test_parsing import FORKS

from pplkit import ImpossibleEvidence, PPLError
from pplkit.grammars import Grammar


@pytest.mark.parametrize(
    ("sentence", "message"),
    [
        ("they eat Fish", "word 'Fish'. Did you mean 'fish'"),
        ("they eat fish.", "word 'fish.'. Did you mean 'fish'"),
        ("they eat with forks", "start a sentence with 'they eat', but word 3 is 'with'. It expects 'fish'"),
        ("they eat fish with", "'they eat fish with', but the sentence ends there"),
        ("eat", "No sentence starts with 'eat'"),
        ("", "an empty sentence. It expects"),
    ],
)
def test_no_parse_is_explained(sentence, message):
    assert Grammar(FORKS).sentences.score(sentence) == -inf
    for ask in Grammar(FORKS).parse, Grammar(FORKS).surprisal:
        with pytest.raises(ImpossibleEvidence, match=message):
            ask(sentence)


def test_sentences_as_people_give_them():
    grammar = Grammar("S -> 'caf\u00e9' 'au' 'lait'")
    for sentence in "  cafe\u0301\tau\u00a0lait\r\n", ["caf\u00e9", "au", "lait"], iter(["caf\u00e9", "au", "lait"]):
        assert grammar.sentences.prob(sentence) == 1
    with pytest.raises(PPLError, match="observe_all"):
        grammar.sentences.score(["au lait", "au lait"])
    with pytest.raises(PPLError, match="a string or a list of strings"):
        grammar.parse([1, 2])
    city = Grammar("S -> 'New York' 'sleeps'")
    assert city.sentences.prob(city.sentences.sample()) == 1
    with pytest.raises(PPLError, match="list of words"):
        city.sentences.score("New York sleeps")


def test_limits_are_refused_at_once():
    with pytest.raises(PPLError, match="1,001 words, and the limit for this grammar is 1,000"):
        Grammar("S -> S S | 'a'").parse(["a"] * 1001)
    wide = Grammar({"S": [f"'a' 'w{n}' S" for n in range(2000)] + ["'a'"]})
    with pytest.raises(PPLError, match=r"limit for this grammar is \d\d\. .*smaller grammar"):
        wide.parse(["a"] * 200)
    with pytest.raises(PPLError, match="2,001 nonterminals"):
        Grammar({f"N{n}": [f"'a' N{(n + 1) % 2001}", "'a'"] for n in range(2001)})
    with pytest.raises(PPLError, match="max_nodes can be at most 1,000"):
        Grammar("S -> 'a'", max_nodes=10**6)
    with pytest.raises(PPLError, match="too close to sum"):
        Grammar("S -> S | 'a' [1e-30]").parse("a")
