"""Pictures of induction: ranked programs, a chain's visits against the truth, and the predicted curve."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, exp, inf, log10
from typing import Any

import numpy as np

from pplkit import estimates
from pplkit.errors import PPLTypeError
from pplkit.grammars import Program, ProgramGrammar, ProgramPosterior
from pplkit.grammars.answers import Curve, Visits
from pplkit.pictures.captions import INTERVAL, with_summary
from pplkit.pictures.chart import Chart, Mark, Sheet
from pplkit.pictures.choosing import sheet_for
from pplkit.pictures.diagrams import Boxes, Dots, Strokes, Texts
from pplkit.pictures.kinds import unsuitable
from pplkit.pictures.lettering import ENDING, STARTING, inches
from pplkit.pictures.marks import Band, Line
from pplkit.pictures.scales import Blank, all_whole, span_around
from pplkit.pictures.style import (
    FAINT_INK,
    INK,
    LABEL_POINTS,
    PALETTE,
    PRIOR_GREY,
    RULE,
    SMALL_POINTS,
    TICK_POINTS,
    chance,
    from_log,
    number,
    shorten,
)
from pplkit.pictures.tables import likeliest_table
from pplkit.values import all_numbers

MOST_PROGRAMS = 10
ROW = 0.29  # inches
GRID, BAND = "#ECECEC", "#C7E0EE"

Column = tuple[str, str, float, Sequence[float]]  # a heading, a colour, the longest bar's inches, and log values


def ranked_chart(programs: Sequence[Program], columns: Sequence[Column], note: str) -> Chart:
    """A row for each program. Each column's bars are to its own scale."""
    texts = [shorten(str(program), 64) for program in programs]
    left = ceil(2 * max(1.2, *(inches(text, TICK_POINTS) + 0.2 for text in texts))) / 2  # steady under a slider
    ys = (ROW * (np.arange(len(texts)) + 1.65)).tolist()
    marks: list[Mark] = [Texts([(text, 0, y) for text, y in zip(texts, ys, strict=True)], anchor=STARTING)]
    headings, facts = [("program", 0.0, ROW / 2)], texts
    for heading, colour, longest, scores in columns:
        written = list(map(from_log, scores))
        lengths = [longest * exp(score - max(scores)) if score > -inf else 0.0 for score in scores]
        rows = list(zip(written, lengths, ys, strict=True))
        marks.append(Boxes([(left, y - 0.36 * ROW, length, 0.72 * ROW) for _, length, y in rows], colour))
        marks.append(
            Texts([(text, left + length + 0.06, y) for text, length, y in rows], SMALL_POINTS, anchor=STARTING)
        )
        headings.append((heading, left, ROW / 2))
        facts = [f"{fact}, {heading} {text}" for fact, text in zip(facts, written, strict=True)]
        left += longest + 0.85
    marks += [Texts(headings, LABEL_POINTS, anchor=STARTING), Strokes([(0, ROW, left - 0.2, ROW)], RULE, 1)]
    return Chart(Blank(left - 0.2), Blank(ROW * (len(texts) + 1.2)), marks, "Ranked programs", facts, notes=[note])


def leaders(x: Any, total: float = 1.0) -> tuple[list[Program], list[float], str]:
    """The likeliest programs, their log probabilities, and a note on the rest."""
    found = x.top(MOST_PROGRAMS + 1)
    shown = [(program, p) for program, p in found[:MOST_PROGRAMS] if p > 0]
    rest = chance(max(0.0, total - sum(p for _, p in shown)), 3)
    note = f"All other programs have total probability {rest}." * (len(found) > MOST_PROGRAMS)
    return [program for program, _ in shown], np.log([p for _, p in shown]).tolist(), note


@sheet_for.register
def sheet_for_posterior(posterior: ProgramPosterior, kind: str | None) -> Sheet:
    if kind == "trace" and posterior.account.sampled:
        return sheet_for(posterior.marginal(posterior.log_joint).named("log prior + log likelihood"), kind)
    if kind is not None:
        return likeliest_table(posterior, "program", kind)
    programs, scores, note = leaders(posterior)
    columns = [
        ("prior", PRIOR_GREY, 0.8, list(map(posterior.grammar.score, programs))),
        ("likelihood", PALETTE[1], 0.8, list(map(posterior.log_likelihood, programs))),
        ("posterior", PALETTE[0], 1.9, scores),
    ]
    return with_summary(Sheet([ranked_chart(programs, columns, note)]), posterior)


@sheet_for.register
def sheet_for_grammar(grammar: ProgramGrammar, kind: str | None) -> Sheet:
    if kind is not None:
        return likeliest_table(grammar, "program", kind)
    programs, scores, note = leaders(grammar, grammar.prob_of_ending)
    lost = f"Derivations that never end take {chance(1 - grammar.prob_of_ending, 3)}." * (
        grammar.prob_of_ending < 1 - 1e-9
    )
    return Sheet([ranked_chart(programs, [("prior", PALETTE[0], 3.6, scores)], note)], notes=[lost])


@sheet_for.register
def sheet_for_visits(visits: Visits, kind: str | None) -> Sheet:
    """Both axes are logarithmic, with a strip at the bottom for the programs that were never visited."""
    if kind is not None:
        raise unsuitable(kind, "a distribution, and these are a chain's visits")
    left, width, height, strip = 0.85, 5.2, 3.0, 0.38
    top = max(1, ceil(log10(visits.steps)))
    lowest = -top - 1

    def at(p: float, count: float) -> tuple[float, float]:
        x = left + width * (1 - max(log10(max(p, 1e-300)), lowest) / lowest)
        return x, 0.3 + (height * (1 - log10(count) / top) if count else height + strip)

    ticks, decades = [10**power for power in range(top + 1)], [10.0**power for power in range(lowest, 1)]
    right, base = at(1, 0)
    grid = [(*at(0, count), *at(1, count)) for count in [0, *ticks]] + [(*at(p, ticks[-1]), *at(p, 0)) for p in decades]
    counts = [(f"{count:,}" if count else "never", left - 0.1, at(0, count)[1]) for count in [0, *ticks]]
    rows = [row for row in visits.rows if row[1] >= decades[0]]
    named = visits.rows[:6]
    marks: list[Mark] = [
        Strokes(grid, GRID, 1),
        Strokes([(*at(1 / visits.steps, 1), *at(1, visits.steps))], FAINT_INK, 1.3),
        Dots([at(p, count) for _, p, count in rows if count], PALETTE[0], alpha=0.75),
        Dots([at(p, count) for _, p, count in rows if not count], PALETTE[4], alpha=0.75),
        Texts(counts, anchor=ENDING),
        Texts([(f"{p:g}" if p > 1e-4 else f"1e{round(log10(p))}", at(p, 0)[0], base + 0.22) for p in decades]),
        Texts([("true probability", left + width / 2, base + 0.52), ("visits", left - 0.35, 0.05)], LABEL_POINTS),
        *callouts([(shorten(str(program), 24), *at(p, count)) for program, p, count in named], right + 0.15, base),
    ]
    facts = [f"{program}: true probability {number(p)}, {count:,} visits" for program, p, count in named]
    missed = sum(p for _, p, count in visits.rows if not count)
    notes = [
        f"A dot for each program; a chain that mixed would put them on the line. In {visits.steps:,} steps, "
        f"programs with at least {missed:.0%} of the posterior were never visited."
    ]
    notes += ["Programs too improbable for the axis are left out."] * (len(rows) < len(visits.rows))
    room = 0.25 + max(0.9, *(inches(shorten(str(program), 24), TICK_POINTS) for program, _, _ in named))
    return Sheet([Chart(Blank(right + room), Blank(base + 0.68), marks, "Scatter plot", facts, notes=notes)])


def callouts(points: list[tuple[str, float, float]], margin: float, bottom: float) -> list[Mark]:
    """Labels in the margin, moved apart, each with a line to its point."""
    points = sorted(points, key=lambda point: (point[2], point[1]))
    ys: list[float] = []
    for index, (_, _, y) in enumerate(points):
        ys.append(min(max(y, ys[-1] + 0.21 if ys else 0), bottom - 0.21 * (len(points) - 1 - index)))
    return [
        Strokes([(x, y, margin - 0.05, to) for (_, x, y), to in zip(points, ys, strict=True)], RULE, 0.7),
        Texts([(text, margin, to) for (text, _, _), to in zip(points, ys, strict=True)], anchor=STARTING),
    ]


@sheet_for.register
def sheet_for_curve(curve: Curve, kind: str | None) -> Sheet:
    if kind not in (None, "curve"):
        raise unsuitable(kind, "a distribution, and this is a curve")
    if not all_numbers(curve.xs):
        raise PPLTypeError("A curve can be drawn only along numbers. Draw predict(x) for one input at a time.")
    order = np.argsort(curve.xs)
    xs = np.array(curve.xs, dtype=float)[order]
    low, high, drawn = np.array([spread(prediction.items()) for prediction in curve.predictions])[order].T
    if not drawn.any():
        raise PPLTypeError("A curve needs programs whose outputs are numbers. Draw predict(x) for one input instead.")
    data = [(float(x), float(y)) for x, y in curve.data if all_numbers([x, y])]
    lines = {
        f"{shorten(str(program), 22)}  ({chance(p if curve.predictions[0].exact else min(p, 0.999))})": np.array(
            [y if is_drawable(y) else np.nan for y in ys], float
        )[order]
        for program, p, ys in curve.likeliest
    }
    colours = dict(zip(lines, PALETTE, strict=False))
    stretches = np.split(np.arange(len(xs)), np.flatnonzero(drawn == 0))
    marks: list[Mark] = [Band(xs[at], low[at], high[at], PALETTE[0]) for s in stretches if len(at := s[drawn[s] > 0])]
    marks += [*(Line(xs, lines[name], colours[name]) for name in reversed(lines)), Dots(data, INK, 9)]
    heights = [*low, *high, *(y for _, y in data), *next(iter(lines.values()))]
    x = span_around(curve.name, [*xs, *(x for x, _ in data)], whole=all_whole(xs))
    step = ceil(len(xs) / 12)
    facts = [
        *lines,
        *(f"{curve.name} = {number(a)}: {number(b)} to {number(c)}" for a, b, c in np.c_[xs, low, high][::step]),
    ]
    notes = ["Dots are the data, and lines the likeliest curves, each named by its likeliest program."]
    # A prediction at a datum's own input comes straight from the sum, so the roughest speaks for the curve.
    roughest = min(curve.predictions, key=lambda prediction: prediction.ess or inf)
    if drawn.min() < 0.99:
        notes.append(f"The band leaves out programs that raise or give no number: up to {1 - drawn.min():.0%}.")
    legend = colours | {"95% of predictions": BAND}
    chart = Chart(x, span_around("output", heights), marks, "Curve with a band", facts, legend=legend, notes=notes)
    return with_summary(Sheet([chart]), roughest)


def is_drawable(value: Any) -> bool:
    return isinstance(value, (int, float)) and abs(value) < 1e100


def spread(outcomes: list[tuple[Any, float]]) -> tuple[float, float, float]:
    """The 95% interval of the outputs that are numbers, and their share."""
    values, weights = np.array([pair for pair in outcomes if is_drawable(pair[0])], dtype=float).reshape(-1, 2).T
    low, high = estimates.weighted_quantiles(values, weights, INTERVAL) if len(values) else (np.nan, np.nan)
    return low, high, weights.sum()
