"""Pictures along a sentence: the chart of its spans, and the surprisal of its words."""

from __future__ import annotations

from collections import Counter

import numpy as np

from pplkit.grammars.parses import Spans
from pplkit.grammars.prefixes import Surprisal
from pplkit.pictures.chart import Chart, Mark, Sheet
from pplkit.pictures.choosing import sheet_for
from pplkit.pictures.diagrams import Boxes, Texts
from pplkit.pictures.kinds import unsuitable
from pplkit.pictures.lettering import inches
from pplkit.pictures.marks import SHADES, Bars
from pplkit.pictures.scales import Blank, Names, height_span
from pplkit.pictures.style import (
    INK,
    LABEL_POINTS,
    PALETTE,
    PAPER,
    chance,
    number,
    shorten,
)

WIDEST = 10.5  # inches
MOST_IN_A_CELL = 3
MOST_FACTS = 60
EMPTY_CELL = "#F5F5F5"
END = "(end)"


@sheet_for.register
def sheet_for_spans(spans: Spans, kind: str | None) -> Sheet:
    """A pyramid with the words along its base. Each cell stands centred over the words that it covers."""
    if kind is not None:
        raise unsuitable(kind, "a distribution, and this is a chart")
    length = max(1, len(spans.words))
    cells: dict[tuple[int, int], list[tuple[float, str]]] = {}
    for (label, start, end), p in sorted(spans.items(), key=lambda pair: (-float(f"{pair[1]:.9e}"), pair[0])):
        written = number(p) if spans.inside else chance(p)
        cells.setdefault((start, end), []).append((p, f"{shorten(label, 12)} {written}"))
    shown = {span: entries[:MOST_IN_A_CELL] for span, entries in cells.items()}
    texts = [text for entries in shown.values() for _, text in entries]
    needed = 0.16 + max([0.75, *(inches(text, 10.5) for text in {*texts, *(shorten(w, 14) for w in spans.words)})])
    scale = min(1.0, WIDEST / (length * needed))
    legible, line = scale > 0.55, 0.19 * scale
    width = needed * scale
    height = line * max([1.3, *map(len, shown.values())]) + 0.14 * scale if legible else width / 2

    def corner(start: int, end: int) -> tuple[float, float]:
        return (start + end - 1) / 2 * width, (length - end + start) * height

    def shade(p: float) -> float:
        return 0.22 if spans.inside else 0.08 + 0.62 * p

    every = [(start, end) for end in range(length + 1) for start in range(end)]
    inset = 0.05 * scale * legible
    boxes = [(*np.add(corner(*span), inset / 2), width - inset, height - inset) for span in every]
    marks: list[Mark] = [Boxes(boxes, [SHADES(shade(cells[s][0][0])) if s in cells else EMPTY_CELL for s in every])]
    if legible:
        entries, inks = [], []
        for span, lines in shown.items():
            x, y = np.add(corner(*span), (width / 2, height / 2))
            entries += [(text, x, y + line * (row - (len(lines) - 1) / 2)) for row, (_, text) in enumerate(lines)]
            inks += [PAPER if shade(lines[0][0]) > 0.52 else INK] * len(lines)
        words = [(shorten(word, 14), (at + 0.5) * width, length * height + 0.18) for at, word in enumerate(spans.words)]
        marks += [Texts(entries, round(10.5 * scale, 1), inks), Texts(words, round(LABEL_POINTS * scale, 1))]
    meaning = "P(these words | nonterminal)" if spans.inside else "P(this constituent | sentence)"
    notes = [f"Each cell is centred over the words that it covers, and gives {meaning}."]
    if not legible:
        notes.append("The sentence is too long to label, so each cell is only shaded. Index the chart for its numbers.")
    elif shown != cells:
        notes.append(f"Only the likeliest {MOST_IN_A_CELL} in each cell are shown.")
    order = sorted(shown, key=lambda span: (span[0] - span[1], span[0]))[:MOST_FACTS]
    facts = [
        f"{shorten(' '.join(spans.words[a:b]), 60)}: {', '.join(text for _, text in shown[a, b])}" for a, b in order
    ]
    return Sheet(
        [Chart(Blank(length * width), Blank(length * height + 0.35), marks, "Parse chart", facts, notes=notes)]
    )


@sheet_for.register
def sheet_for_surprisal(surprisal: Surprisal, kind: str | None) -> Sheet:
    if kind is not None:
        raise unsuitable(kind, "a distribution, and these are a sentence's surprisals")
    words = [END if word is None else word for word, _ in surprisal]
    bits, seen = np.array([bits for _, bits in surprisal]), Counter[str]()
    slots = []
    for word in words:  # a word that recurs needs a slot each time, so it gets an invisible difference
        slots.append(word + "".join("\u200b\u2060"[int(digit)] for digit in f"{seen[word]:b}" * bool(seen[word])))
        seen[word] += 1
    facts = [", ".join(f"{word}: {height:.2f}" for word, height in zip(words, bits, strict=True))]
    bars = Bars(slots, bits, PALETTE[0], write="{:.1f}".format)
    scales = Names("word", tuple(slots), ranked=True), height_span("surprisal (bits)", bits.max())
    return Sheet([Chart(*scales, [bars], "Bar chart", facts, gists=[f"{bits.sum():.1f} bits in all."])])
