"""Reads NLTK's notation for grammars, as people type it."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

from ..errors import PPLNameError, PPLSyntaxError, PPLTypeError
from ..values import show
from .base import alternatives
from .trees import Rule, Word

_ARROW = r"(?:[-\u2013\u2014=]+>|[\u2192\u27f6\u21d2]|::=)"
_AFTER_WORD = r"(?=[\s|\[#;]|$)"
_TOKEN = re.compile(
    rf"""(?P<space>[\s\ufeff\u200b]+|\#.*)
    |(?P<arrow>{_ARROW})
    |(?P<bar>\|)
    |(?P<end>;)
    |(?P<join>\\\s*$)
    |(?P<weight>\[[^\]]*\])
    |(?P<word>'[^']*'(?!\w+')|"[^"]*"|[\u2018\u2019].*?[\u2018\u2019]{_AFTER_WORD}|[\u201c-\u201e].*?[\u201c\u201d]{_AFTER_WORD})
    |(?P<name>[\w/](?:(?!{_ARROW})[\w/^<>$\u0300-\u036f\u0900-\u0dff-])*(?:['\u2019\u2032]+(?=[\s|\[\#;]|{_ARROW}|$))?)
    |(?P<other>.)""",
    re.VERBOSE,
)
_DIRECTIVE = re.compile(r"[\s\ufeff]*%\s*(start|max_nodes)\s+(\S+)\s*(?:#.*)?")
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_WEIGHT = re.compile(rf"\[\s*\+?({_NUMBER})\s*(?:/\s*({_NUMBER})\s*)?\]")
_EMPTY = ("\u03b5", "\u03f5")  # the two epsilons


class Token(NamedTuple):
    kind: str
    text: str
    where: str


@dataclass
class RuleSet:
    start: str = ""
    max_nodes: int | None = None
    rules: list[tuple[Rule, float]] = field(default_factory=list)
    places: dict[str, str] = field(default_factory=dict)  # where each nonterminal is first used


def read(source: Any) -> RuleSet:
    """The rules in a text, or in {nonterminal: {alternative: weight}}."""
    rule_set = RuleSet()
    if isinstance(source, str):
        _add_text(source, rule_set)
    elif isinstance(source, Mapping):
        _add_table(source, rule_set)
    else:
        raise PPLTypeError(
            f"Grammar needs text such as \"S -> 'a' S | 'b'\", or a dict such as {{'S': {{\"'a' S\": 1}}}}, not "
            f"{show(source)}. For a file, pass Path(name).read_text(encoding='utf-8')."
        )
    if not rule_set.rules:
        raise PPLSyntaxError("The grammar has no rules. Write one to a line, as in S -> 'a' S | 'b'.")
    rule_set.start = rule_set.start or rule_set.rules[0][0].head
    _check_defined(rule_set)
    return rule_set


def read_rule(text: str) -> Rule:
    rule_set = RuleSet()
    _add_text(str(text), rule_set)
    if len(rule_set.rules) != 1:
        raise PPLSyntaxError(f'{text!r} must be one rule, with one alternative, as in "VP -> V NP".')
    return rule_set.rules[0][0]


def _tokens(text: str, where: str) -> list[Token]:
    found = _TOKEN.finditer(unicodedata.normalize("NFC", text))
    return [Token(match.lastgroup or "", match[0], where) for match in found if match.lastgroup != "space"]


def _statements(text: str, rule_set: RuleSet) -> Iterator[list[Token]]:
    """The tokens of each nonterminal's rule, which may run over several lines."""
    statement: list[Token] = []
    joined = False
    for number, line in enumerate(re.split(r"\r\n?|[\n\u2028\u2029]", text), 1):
        where = f"Line {number} of the grammar, `{show(line.strip(), 70)}`"
        if directive := _DIRECTIVE.fullmatch(line):
            _obey(directive[1], unicodedata.normalize("NFC", directive[2]), where, rule_set)
            continue
        for position, token in enumerate(_tokens(line, where)):
            if statement and (token.kind == "end" or (position == 0 and token.kind != "bar" and not joined)):
                yield statement
                statement = []
            joined = token.kind == "join"
            if token.kind not in ("end", "join"):
                statement.append(token)
    if statement:
        yield statement


def _obey(directive: str, value: str, where: str, rule_set: RuleSet) -> None:
    if directive == "start":
        rule_set.start, rule_set.places[value] = value, where
    elif value.isdecimal():
        rule_set.max_nodes = int(value)
    else:
        raise PPLSyntaxError(f"{where}: max_nodes must be a whole number, as in %max_nodes 30.")


def _add_text(text: str, rule_set: RuleSet) -> None:
    for tokens in _statements(text, rule_set):
        _add(tokens, rule_set)


def _add_table(table: Mapping[Any, Any], rule_set: RuleSet) -> None:
    for head, text, weight in alternatives("Grammar", table):
        where = f"The rule `{head} -> {show(text, 70)}`"
        name, body = _tokens(head, where), _tokens(text, where)
        if any(token.kind in ("bar", "weight") for token in body):
            raise PPLSyntaxError(f"{where}: in a dict, each alternative is a key of its own, with its weight as value.")
        _add([*name, Token("arrow", "->", where), *body], rule_set)
        rule_set.rules[-1] = rule_set.rules[-1][0], weight


def _add(tokens: list[Token], rule_set: RuleSet) -> None:
    if [token.kind for token in tokens[:2]] != ["name", "arrow"]:
        raise PPLSyntaxError(
            f"{tokens[0].where}: a rule starts with one nonterminal and an arrow, as in S -> NP VP. To continue the "
            "rule above, start this line with |, and take any | off the end of that one. A comment starts with #."
        )
    body: list[str | Word] = []
    weight = None
    for token in [*tokens[2:], Token("bar", "", "")]:
        if token.kind == "bar":
            rule_set.rules.append((Rule(tokens[0].text, body), 1.0 if weight is None else weight))
            body, weight = [], None
        elif weight is not None or token.kind in ("arrow", "other"):
            raise PPLSyntaxError(f"{token.where}: {_complaint(token)}")
        elif token.kind == "weight":
            weight = _weight(token)
        elif token.kind == "word":
            body += [Word(token.text[1:-1])] if len(token.text) > 2 else []
        elif token.text not in _EMPTY:
            body.append(token.text)
            rule_set.places.setdefault(token.text, token.where)


def _complaint(token: Token) -> str:
    if token.kind == "arrow":
        return "there is a second arrow. Start each rule on a line of its own."
    if token.kind != "other":
        return f"{token.text} comes after a weight. A weight ends its alternative: is a | missing?"
    if token.text in "'\"\u2018\u2019\u201c\u201d":
        return 'a quote is not closed. Put a word with an apostrophe in double quotes, as in "don\'t".'
    if token.text in "[]":
        return "a bracket is not matched. Write a weight as [0.4]."
    return f"{token.text!r} has no meaning here. Put words in quotes, weights in [ ], and | between alternatives."


def _weight(token: Token) -> float:
    match = _WEIGHT.fullmatch(token.text)
    if match and float(match[2] or 1) > 0 and float(match[1]) / float(match[2] or 1) < inf:
        return float(match[1]) / float(match[2] or 1)
    advice = " To fill in a variable, put f before the string's opening quote." if "{" in token.text else ""
    raise PPLSyntaxError(
        f"{token.where}: the weight {token.text} must be a number, 0 or more, with a point for decimals, "
        f"as in [0.4], [1e-3] or [1/3].{advice}"
    )


def _check_defined(rule_set: RuleSet) -> None:
    heads = {rule.head for rule, _ in rule_set.rules}
    for name, where in rule_set.places.items():
        if name not in heads:
            raise PPLNameError(
                f"{where}: the nonterminal {name} has no rule.{did_you_mean(name, heads)} "
                f"If it is a word, put it in quotes: '{name}'."
            )


def did_you_mean(name: str, options: Any) -> str:
    """A sentence that names the closest option, whatever its case; nothing if none is close."""
    from difflib import get_close_matches

    by_lower = {option.lower(): option for option in sorted(options)}
    close = get_close_matches(name.lower(), by_lower, n=1)
    return f" Did you mean {by_lower[close[0]]!r}?" if close else ""
