"""Rules and trees, which sentence grammars and program grammars share."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar

from ..errors import PPLSyntaxError, PPLTypeError
from ..values import show

T = TypeVar("T")

_TOKEN = re.compile(r'[()]|"(?:[^"\\]|\\.)*"(?![^\s()])|[^\s()]+')


class Word(NamedTuple):
    """The part of a rule that is not expanded further: a word, or a piece of a program's text."""

    text: str

    def __str__(self) -> str:
        quotes = next((pair for pair in ("''", '""') if pair[0] not in self.text), "\u201c\u201d")
        return quotes[0] + self.text + quotes[1]


class Rule:
    """One way to expand the nonterminal `head`. The nonterminals in its `body` are its `holes`."""

    __slots__ = ("_hash", "body", "head", "holes")

    def __init__(self, head: str, body: Iterable[str | Word]) -> None:
        self.head, self.body = head, tuple(body)
        self.holes = tuple([part for part in self.body if isinstance(part, str)])
        self._hash = hash((head, self.body))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rule) and self.head == other.head and self.body == other.body

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.head, self.body)  # a string's hash differs between processes

    def alternative(self) -> str:
        """The body, as the user writes it."""
        return " ".join(map(str, self.body))

    def __repr__(self) -> str:
        return f"{self.head} -> {self.alternative()}".rstrip()


class Pictured:
    """Shows itself in a notebook as the picture that the module `pplkit.pictures.<pictured_by>` draws."""

    __slots__ = ()
    pictured_by: ClassVar[str]

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> Any:
        from ..pictures import bundle

        return bundle(self)


class Tree(Pictured):
    """An immutable tree: a label, and children that are words or trees. Nothing here recurses, so it may be deep.

    >>> tree = Tree("S", [Tree("NP", ["they"]), Tree("VP", ["eat"])])
    >>> str(tree), tree.words, tree.size
    ('(S (NP they) (VP eat))', ('they', 'eat'), 3)
    """

    __slots__ = ("_hash", "_rule", "_size", "_subtrees")
    pictured_by = "trees"

    def __init__(self, label: str, children: Iterable[Tree | str] = ()) -> None:
        listed = list(children) if isinstance(children, Iterable) and not isinstance(children, str) else [children]
        if not isinstance(label, str) or not all(isinstance(child, (Tree, str)) for child in listed):
            raise PPLTypeError(
                f'A Tree needs a label and a list of words or trees, as in Tree("NP", ["the", noun]), '
                f"not {show(label)} and {show(listed)}."
            )
        body = [child.label if isinstance(child, Tree) else Word(str(child)) for child in listed]
        self._fill(Rule(label, body), tuple(child for child in listed if isinstance(child, Tree)))

    def _fill(self, rule: Rule, subtrees: tuple[Any, ...]) -> None:
        size, code = 1, rule._hash
        for subtree in subtrees:
            size += subtree._size
            code = hash((code, subtree._hash))
        self._rule, self._subtrees = rule, subtrees
        self._size: int = size
        self._hash: int = code

    @staticmethod
    def of(rule: Rule, subtrees: tuple[Tree, ...]) -> Tree:
        """The tree that starts with this rule, and has these subtrees in its holes."""
        tree = Tree.__new__(Tree)
        tree._fill(rule, subtrees)
        return tree

    @staticmethod
    def read(text: str) -> Tree:
        """The tree that prints as `text`.

        >>> Tree.read("(S (NP they) (VP eat))").words
        ('they', 'eat')
        """
        open_nodes: list[list[Any]] = [[]]
        for token in _TOKEN.findall(unicodedata.normalize("NFC", text)):
            if token == "(":
                open_nodes.append([])
            elif token != ")":
                open_nodes[-1].append(_unquoted(token))
            elif len(open_nodes) > 1 and open_nodes[-1] and isinstance(open_nodes[-1][0], str):
                label, *children = open_nodes.pop()
                open_nodes[-1].append(Tree(label, children))
            else:
                break
        else:
            if len(open_nodes) == 1 and len(open_nodes[0]) == 1 and isinstance(open_nodes[0][0], Tree):
                return open_nodes[0][0]
        raise PPLSyntaxError(
            f"{show(text)!r} is not a tree. Write each node as a label and its children in one pair of brackets, "
            'as in "(S (NP they) (VP eat))".'
        )

    @property
    def rule(self) -> Rule:
        """The rule at the root."""
        return self._rule

    @property
    def label(self) -> str:
        return self._rule.head

    @property
    def subtrees(self) -> tuple[Any, ...]:
        """The children that are not words."""
        return self._subtrees

    @property
    def children(self) -> tuple[Tree | str, ...]:
        subtrees = iter(self._subtrees)
        return tuple([part.text if isinstance(part, Word) else next(subtrees) for part in self._rule.body])

    @property
    def size(self) -> int:
        """The number of rule uses."""
        return self._size

    @property
    def words(self) -> tuple[str, ...]:
        return tuple([part for part in self._parts() if isinstance(part, str)])

    def nodes(self) -> Iterator[Any]:
        """This tree and every tree inside it, each before its children."""
        pending = [self]
        while pending:
            tree = pending.pop()
            yield tree
            pending += tree._subtrees[::-1]

    def rules(self) -> list[Rule]:
        """The derivation: the rule at each of `nodes()`."""
        return [tree._rule for tree in self.nodes()]

    def _parts(self) -> Iterator[Tree | str | None]:
        """Trees and words in reading order, with None where a tree ends."""
        pending: list[Tree | str | None] = [self]
        while pending:
            part = pending.pop()
            yield part
            if isinstance(part, Tree):
                pending += (None, *part.children[::-1])

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Tree) or self._hash != other._hash:
            return False
        if self._size < 50:  # quicker, but it recurses
            return (self._rule, self._subtrees) == (other._rule, other._subtrees)
        return self is other or self.rules() == other.rules()

    def __reduce__(self) -> tuple[Any, ...]:
        return assemble, (self.rules(), Tree.of)

    def __str__(self) -> str:
        pieces = [
            ")" if part is None else f" ({_quoted(part.label)}" if isinstance(part, Tree) else f" {_quoted(part)}"
            for part in self._parts()
        ]
        return "".join(pieces)[1:]

    def __repr__(self) -> str:
        return str(self)


def assemble(derivation: Sequence[Rule], make: Callable[[Rule, tuple[Any, ...]], T]) -> T:
    """Build a tree, or anything else that is made from its leaves up, out of its rules in reading order."""
    made: list[T] = []
    for rule in reversed(derivation):
        count = len(rule.holes)
        made[len(made) - count :] = [make(rule, tuple(made[: -count - 1 : -1]))]
    return made[0]


def _quoted(text: str) -> str:
    return text if re.fullmatch(r'[^\s()"]+', text) else json.dumps(text, ensure_ascii=False)


def _unquoted(token: str) -> str:
    try:
        return json.loads(token) if token[0] == '"' else token
    except ValueError:
        return token
