"""Trees: one alone, or the likeliest few side by side with what sets them apart in colour."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil, inf
from typing import Any

import numpy as np

from pplkit.grammars import Grammar, Parses, Program, Tree
from pplkit.grammars.sentences import Sentences
from pplkit.pictures.bars import MOST_NAMED_BARS, named_bars
from pplkit.pictures.captions import with_summary
from pplkit.pictures.chart import Chart, Mark, Sheet
from pplkit.pictures.choosing import sheet_for
from pplkit.pictures.diagrams import Boxes, Strokes, Texts
from pplkit.pictures.kinds import unsuitable
from pplkit.pictures.lettering import inches
from pplkit.pictures.scales import Blank
from pplkit.pictures.style import (
    FAINT_INK,
    LABEL_POINTS,
    PALETTE,
    chance,
    distinct_labels,
    from_log,
    number,
    shorten,
)
from pplkit.pictures.tables import likeliest_table
from pplkit.posterior import Posterior

MOST_TREES = 3
MOST_LISTED = 6  # a list of more trees is taken as samples
# All lengths are in inches.
WIDEST, TALLEST = 10.5, 6.0
LEVEL, GAP, BETWEEN, HEADING = 0.46, 0.16, 0.45, 0.55
SMALLEST = 0.55  # of the usual size: a tree that would need less has its lower branches folded up
SHARED, DISTINCT, STEM, TROUGH = PALETTE[0], PALETTE[4], "#D2D2D2", "#E8E8E8"

Span = tuple[str, int, int]


@dataclass
class Node:
    text: str
    depth: int
    children: list[Node] = field(default_factory=list)
    span: Span | None = None  # None for a word
    width: float = 0.0
    x: float = 0.0


def laid_out(tree: Tree, deepest: float) -> list[Node]:
    """The nodes, each before its children, with x from the tree's left edge. Below `deepest`, only words are shown."""
    nodes: list[Node] = []
    pending: list[tuple[Tree | str, Node | None]] = [(tree, None)]
    words_before = 0
    while pending:
        part, parent = pending.pop()
        node = Node(
            shorten(part.label if isinstance(part, Tree) else part.strip(), 24), parent.depth + 1 if parent else 0
        )
        nodes.append(node)
        if parent:
            parent.children.append(node)
        if isinstance(part, Tree):
            words = part.words
            node.span = part.label, words_before, words_before + len(words)
            children: Sequence[Tree | str] = part.children or ["\u03b5"]
            if node.depth >= deepest and part.subtrees:
                children = [" ".join(words if len(words) < 3 else [words[0], "…", words[-1]])]
            pending += [(child, node) for child in reversed(children)]
        elif parent and parent.span:
            words_before = min(words_before + 1, parent.span[2])
    for node in reversed(nodes):
        node.width = max(inches(node.text, LABEL_POINTS) + GAP, sum(child.width for child in node.children))
    for node in nodes:  # x is the left edge for now
        left = node.x + (node.width - sum(child.width for child in node.children)) / 2
        for child in node.children:
            child.x, left = left, left + child.width
    for node in reversed(nodes):
        node.x = (node.children[0].x + node.children[-1].x) / 2 if node.children else node.x + node.width / 2
    return nodes


def fitted(tree: Tree) -> tuple[list[Node], bool]:
    """The layout with the most levels that fits a page, and whether any had to be left out."""
    for deepest in (inf, *range(int(TALLEST / SMALLEST / LEVEL) - 2, 0, -2)):
        if deepest < inf or tree.size < 400:
            nodes = laid_out(tree, deepest)
            if nodes[0].width * SMALLEST <= WIDEST and depth_of(nodes) * LEVEL * SMALLEST <= TALLEST:
                break
    return nodes, sum(node.span is not None for node in nodes) < tree.size


def depth_of(nodes: list[Node]) -> int:
    return max(node.depth for node in nodes)


def marks_of(nodes: list[Node], corner: tuple[float, float], scale: float, floor: int, shared: set[Any]) -> list[Mark]:
    """The words all stand on one line, `floor` levels down, so that they read as a sentence."""

    def at(node: Node, depth: float) -> tuple[float, float]:
        return corner[0] + scale * node.x, corner[1] + scale * LEVEL * (depth + 0.3)

    def colour(node: Node, usual: str) -> str:
        return usual if node.span in shared else DISTINCT

    inner, words = [node for node in nodes if node.span], [node for node in nodes if not node.span]
    branches, colours, stems = [], [], []
    for node in inner:
        for child in node.children:
            if child.span or len(node.children) > 1:
                branches.append((*at(node, node.depth + 0.27), *at(child, child.depth - 0.27)))
                colours.append(colour(node, FAINT_INK))
            if not child.span:
                top = child.depth - 0.27 if len(node.children) > 1 else node.depth + 0.27
                stems.append((*at(child, top), *at(child, floor - 0.27)))
    points = round(LABEL_POINTS * scale, 1)
    return [
        Strokes(stems, STEM, 1.3 * scale),
        Strokes(branches, colours, 1.4 * scale),
        Texts([(node.text, *at(node, node.depth)) for node in inner], points, [colour(node, SHARED) for node in inner]),
        Texts([(node.text, *at(node, floor)) for node in words], points),
    ]


def side_by_side(trees: Sequence[Tree], probabilities: Sequence[float] | None = None) -> Chart:
    layouts, folded = zip(*map(fitted, trees), strict=True)
    titles = [shorten(str(tree), 40) if isinstance(tree, Program) else "" for tree in trees]
    floor = max(map(depth_of, layouts))
    own_width = max(1.3, *(nodes[0].width for nodes in layouts), *(inches(title, LABEL_POINTS) for title in titles))
    across = max(1, min(len(trees), int((WIDEST + BETWEEN) / (0.72 * own_width + BETWEEN))))
    across = ceil(len(trees) / ceil(len(trees) / across))
    scale = min(1.0, ((WIDEST + BETWEEN) / across - BETWEEN) / own_width, TALLEST / (floor * LEVEL))
    heading = HEADING if probabilities else 0.35 * any(titles)
    width, height = scale * own_width + BETWEEN, heading + scale * LEVEL * (floor + 0.7) + 0.15
    spans = [{node.span for node in nodes} for nodes in layouts]
    comparable = len({tree.words for tree in trees}) == 1 and not any(folded)
    shared = set.intersection(*spans) if comparable else set.union(*spans)
    marks: list[Mark] = []
    for index, nodes in enumerate(layouts):
        left, top = index % across * width, index // across * height
        middle = left + (width - BETWEEN) / 2
        marks += marks_of(nodes, (middle - scale * nodes[0].width / 2, top + heading), scale, floor, shared)
        if probabilities:
            p = probabilities[index]
            bars = [(middle - 0.6, top + 0.3, 1.2 * share, 0.09) for share in (1, p)]
            titles[index] = f"P = {chance(p, 3) if p > 0.01 else number(p)}"
            marks.append(Boxes(bars, [TROUGH, SHARED]))
        marks.append(Texts([(titles[index], middle, top + 0.13)], LABEL_POINTS))
    facts = [
        f"{title}: " * bool(probabilities) + shorten(str(tree), 400) for title, tree in zip(titles, trees, strict=True)
    ]
    notes = ["Orange marks the constituents that these trees do not all share."] * (shared != set.union(*spans))
    notes += ["The lower branches are folded up to fit. Draw a subtree to see them."] * any(folded)
    size = Blank(across * width - BETWEEN), Blank(ceil(len(trees) / across) * height - 0.15)
    return Chart(*size, marks, "Trees", facts, notes=notes)


def likeliest_trees(x: Any, noun: str) -> Sheet:
    trees, probabilities = zip(*x.top(MOST_TREES + 1), strict=True)
    shown = 1 if trees[0].size > 60 else MOST_TREES
    left = max(0.0, getattr(x, "prob_of_ending", 1) - sum(probabilities[:shown]))
    rest = f"The other {noun} have total probability {chance(left, 3)}."
    return Sheet([side_by_side(trees[:shown], probabilities[:shown])], notes=[rest] * (len(trees) > shown))


@sheet_for.register
def sheet_for_tree(tree: Tree, kind: str | None) -> Sheet:
    if kind is not None:
        raise unsuitable(kind, "a distribution, and this is one tree")
    return Sheet([side_by_side([tree])])


@sheet_for.register
def sheet_for_parses(parses: Parses, kind: str | None) -> Sheet:
    if kind is not None:
        return likeliest_table(parses, "parse", kind)
    sheet, count = likeliest_trees(parses, "parses"), parses.count(most=10**6)
    number_of = "One parse" if count == 1 else f"{count:,} parses" if count < inf else "Over a million parses"
    note = f"{number_of}. The sentence has probability {from_log(parses.log_evidence)}."
    return with_summary(Sheet(sheet.charts, notes=[" ".join([note, *sheet.notes])]), parses)


@sheet_for.register
def sheet_for_grammar(grammar: Grammar, kind: str | None) -> Sheet:
    return likeliest_trees(grammar, "trees") if kind is None else likeliest_table(grammar, "tree", kind)


@sheet_for.register
def sheet_for_sentences(sentences: Sentences, kind: str | None) -> Sheet:
    """Sentences cannot always be ranked, so those of the likeliest trees are scored."""
    if kind is not None:
        raise unsuitable(kind, "a list of samples, such as repeat(1000, grammar.sentences.sample)")
    scored = sentences.of_likeliest_trees(20 * MOST_NAMED_BARS)[:MOST_NAMED_BARS]
    values, probabilities = zip(*scored, strict=True)
    note = f"The sentences of the likeliest trees. Together they have probability {chance(sum(probabilities), 3)}."
    return Sheet(
        [named_bars("sentence", distinct_labels(values), {"": np.array(probabilities)}, ranked=True, note=note)]
    )


def sheet_for_values(x: Any, kind: str | None) -> Sheet:
    """A posterior or a list whose values are trees."""
    values = x.samples if isinstance(x, Posterior) else x
    kinds = Counter(map(type, values))
    if kind is None and isinstance(x, list) and len(x) <= MOST_LISTED and kinds[Tree] + kinds[Program] == len(x):
        return Sheet([side_by_side(x)])
    if kind is not None or kinds[Tree] < len(values):  # programs are read more easily as text
        return sheet_for(x, kind)
    posterior = x if isinstance(x, Posterior) else Posterior.from_samples(x)
    return with_summary(likeliest_trees(posterior, "trees"), posterior)
