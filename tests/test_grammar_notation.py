"""Reading and printing grammars, trees and programs."""

import ast
import copy
import pickle
import re
import threading
from math import log
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from pplkit import PPLError, sample, set_seed
from pplkit.grammars import Grammar, ProgramGrammar, Tree

CLEAN = "S -> NP 'va' [0.001] | NP [2]\nNP -> 'Ren\u00e9e' | \"l'eau\"\n"
QUICK = settings(derandomize=True, max_examples=60, deadline=None, database=None)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "; "),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "\u00a0"),
        "\ufeff\n\n# a comment, with ' and ->\n" + CLEAN.replace("\n", "  # more\n\n"),
        *(CLEAN.replace(" -> ", arrow) for arrow in ["->", " \u2192 ", " --> ", " ::= ", " \u2013> ", " => "]),
        CLEAN.replace("'va'", "\u2018va\u2019").replace('"l\'eau"', "\u201cl'eau\u201d"),
        CLEAN.replace("\u00e9", "e\u0301"),
        *(CLEAN.replace("[0.001]", weight) for weight in ["[1e-3]", "[ .001 ]", "[1/1000]", "[1E-03]"]),
        CLEAN.replace(" | ", "\n    | "),
        CLEAN.replace(" | ", " | \\\n  "),
        CLEAN.replace("| NP [2]", "\nS -> NP\nS -> NP"),
        "%start S\n" + "\n".join(reversed(CLEAN.splitlines())),
    ],
)
def test_text_as_people_type_it(text):
    grammar = Grammar(text)
    assert grammar.start == "S"
    assert grammar.rules == {"S": {"NP 'va'": 0.001, "NP": 2}, "NP": {"'Ren\u00e9e'": 1, '"l\'eau"': 1}}


def test_python_data_give_the_same_grammar():
    data = {"S": {"NP 'va'": 0.001, "NP": 2}, "NP": ["'Ren\u00e9e'", '"l\'eau"']}
    assert Grammar(data) == Grammar(CLEAN) == Grammar(Grammar(CLEAN).rules) == pickle.loads(pickle.dumps(Grammar(data)))
    assert Grammar(CLEAN).reweighted({"S->NP": 0.003}).sentences.prob("l'eau") == approx(0.75 / 2)
    assert Grammar(CLEAN).reweighted({"S -> NP": 0}).sentences.prob("l'eau") == 0


@pytest.mark.parametrize(
    "text", ["E -> 'a' E |", "E -> | 'a' E", "E -> 'a' E | ''", "E -> 'a' E | \u03b5", "E -> 'a' E\nE ->"]
)
def test_empty_alternatives(text):
    assert Grammar(text).rules == {"E": {"'a' E": 1, "": 1}}


def test_linguists_nonterminals():
    grammar = Grammar("S/NP -> N' PRP$ NP-SBJ\nN' -> '#'\nPRP$ -> '|' ';'\nNP-SBJ -> '[' '->'")
    assert str(grammar.parse("# | ; [ ->").mode()) == "(S/NP (N' #) (PRP$ | ;) (NP-SBJ [ ->))"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("S -> 'a'\nS -> 'b' [0,4]", r"Line 2.*\[0,4\].*point for decimals"),
        ("S -> 'a' [-1]", "0 or more"),
        ("S -> 'a' [1/0]", "must be a number"),
        ("S -> 'a' [{w}]", "put f before"),
        ("S -> 'a' [0.5", "bracket"),
        ("S -> 'a' (0.5)", "weights in"),
        ("S -> 'a' [1] 'b' [1]", r"is a \| missing"),
        ("S -> NP 'a'\nNp -> 'b'", "Line 1.*nonterminal NP has no rule. Did you mean 'Np'"),
        ("S -> the", "put it in quotes: 'the'"),
        ("S -> 'a", "quote is not closed"),
        ("S -> 'don't'", "double quotes"),
        ("S -> 'a' |\n 'b'", r"Line 2.*start this line with \|"),
        ("S -> A A -> 'a'", "second arrow"),
        ("S: 'a'", "an arrow"),
        ("# nothing", "no rules"),
        ("S -> 'a' [0]", "above 0"),
        ("S -> 'a' S", "No derivation from S can end"),
        ({"S": {"'a'": -1}}, "weight of S -> 'a'"),
        ({"S": {"'a' | 'b'": 1}}, "a key of its own"),
        ({"S": {("A", "B"): 1}}, "as one string"),
        ({"S": []}, "no alternatives"),
        (["S -> 'a'"], "needs text"),
    ],
)
def test_mistakes_in_a_grammar(source, message):
    with pytest.raises(PPLError, match=message):
        Grammar(source)


def test_an_unreachable_nonterminal_gets_a_warning():
    with pytest.warns(UserWarning, match="from the start, NP, to S"):
        Grammar("NP -> 'a'\nS -> NP NP")


WORDS = st.text("ab '\"#|;[]()\\\u00e9<$", min_size=1, max_size=4)
WEIGHTS = st.floats(1e-300, 1e300)


@QUICK
@given(st.dictionaries(WORDS, WEIGHTS, min_size=1, max_size=4), st.floats(1e-6, 1), st.none() | st.integers(2, 9))
def test_grammars_and_trees_round_trip(words, weight, max_nodes):
    rules = {"S": {"W S": weight, "": 1}, "W": {f"\u201c{word}\u201d": w for word, w in words.items()}}
    grammar = Grammar(rules, max_nodes=max_nodes)
    again = Grammar(str(grammar))
    assert again == grammar and again.vocabulary == set(words) and list(again.rules["W"].values()) == [*words.values()]
    tree = Tree("S", [Tree("W", words), Tree("S")])
    assert Tree.read(str(tree)) == tree and tree.words == tuple(words)


@pytest.mark.parametrize("text", ["", "a", "(S a", "(S a))", "(S a) (S b)", "(())"])
def test_text_that_is_not_a_tree(text):
    with pytest.raises(PPLError, match="not a tree"):
        Tree.read(text)


def test_programs_print_as_the_python_that_they_mean():
    rules = ["E - E", "E ** 2", "-E", "E / E", "E if E < E else E", "E and E", "E or E", "not E", "abs(E)", "[E, E][0]"]
    rules += ["(lambda y: E + y)(E)", "sum(E * v for v in (1, 2))"]
    grammar = ProgramGrammar({"E": {**dict.fromkeys(rules, 1), "x": 7, "0": 3, "2.5": 4}}, ["x"], max_nodes=12)
    assert ProgramGrammar(grammar.rules, ["x"], max_nodes=12) == grammar == pickle.loads(pickle.dumps(grammar))
    set_seed(0)
    for program in (sample(grammar) for _ in range(300)):
        assert grammar.program(str(program)) == program == pickle.loads(pickle.dumps(program))
        assert ast.unparse(ast.parse(str(program))) == str(program)
        try:
            expected = eval(str(program), {"x": 3})
        except ArithmeticError as error:
            with pytest.raises(type(error)):
                program(3)
        else:
            assert program(3) == expected


def test_grammars_leave_alone_what_a_traceback_hangs_on_shared_syntax_nodes(monkeypatch):
    for node in ast.walk(ast.parse("x - 1", mode="eval")):
        monkeypatch.setattr(node, "parent", threading.Lock(), raising=False)  # a lock cannot be copied
    grammar = ProgramGrammar({"E": {"E - E": 1, "x": 2, "1": 2}}, ["x"])
    program = grammar.program("x - 1")
    assert program(3) == copy.deepcopy(program)(3) == pickle.loads(pickle.dumps(program))(3) == 2
    assert copy.deepcopy(grammar) == grammar


def test_program_text_as_people_type_it():
    grammar = ProgramGrammar({"E": ["E * E", "E and E", "-E", 1, 2, "'a'"]})
    assert {str(grammar.program(text)) for text in ["2*-1", " (2) * (-1)\r\n", "2 \u00d7 \u22121"]} == {"2 * -1"}
    assert grammar.program("1 and 2 and \u201ca\u201d") == grammar.program("(1 and 2) and 'a'")
    for text, message in ("2 * 3", "no rule for E gives `3`"), ("1.0", "`1.0`"), ("2 +", "not a Python expression"):
        with pytest.raises(PPLError, match=message):
            grammar.program(text)


def test_text_counts_every_derivation():
    grammar = ProgramGrammar({"E": {"-E": 1, "-1": 2, "1": 1}})
    assert grammar.score("-1") == approx(log(2 / 4 + 1 / 16))
    assert grammar.score(grammar.program("-1")) == approx(log(2 / 4))


@pytest.mark.parametrize(
    ("rules", "options", "message"),
    [
        ({"E": ["suc(E)", "1"]}, {"primitives": {"succ": abs}}, "uses suc.*Did you mean 'succ'"),
        ({"E": ["x"]}, {}, "list it in inputs="),
        ({"EXPR": ["EXP + 1", "1"]}, {}, "Did you mean 'EXPR'"),
        ({"E": ["open('f')"]}, {}, "uses open"),
        ({"E": ["all(T for v in [1])", "U"], "T": ["v"], "U": ["v > 1"]}, {}, "`U -> v > 1` uses v"),
        ({"E": ["f(E, E)", "1"]}, {"primitives": {"f": lambda n: n}}, "cannot call f"),
        ({"E": ["recurse()", "x"]}, {"inputs": ["x"]}, "one value for each input"),
        ({"E": ["E OP E", "1"], "OP": ["+"]}, {}, "each operator a rule of its own"),
        ({"E": ["(E)", "1"]}, {}, "brackets are put in"),
        ({"E": ["(y := 1)"]}, {}, "lambda y"),
        ({"E": ["lambda E: 1"]}, {}, "binds a nonterminal"),
        ({"E": ["E + E"]}, {}, "No derivation"),
        ({"E": ["1"]}, {"inputs": ["E"]}, "Rename one"),
        ({"<E>": ["1"]}, {}, "Use a Python name"),
        ({"E": ["F + F"], "F": ["1"]}, {"max_nodes": 2}, "more than 2 nodes"),
        ("E -> 1", {}, "needs a dict"),
    ],
)
def test_mistakes_in_a_program_grammar(rules, options, message):
    with pytest.raises(PPLError, match=message):
        ProgramGrammar(rules, **options)


def test_the_manuals_examples_run():
    manual = (Path(__file__).parent.parent / "docs" / "grammars.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    assert len(examples) == 4
    exec("\n".join(examples), {})
