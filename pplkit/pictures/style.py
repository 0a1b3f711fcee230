"""The one look that all pictures share: colours, type sizes, and how numbers and labels are written."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from pplkit.values import show

# Okabe and Ito's colour-blind-safe palette, without its faint yellow.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#222222")
PRIOR_GREY = "#A8A8A8"
# For series named after a colour: its shade, and a second one in case two series are.
NAMED = {
    "red": ("#D1352B", "#F2A19B"),
    "green": (PALETTE[2], "#8FD9BF"),
    "blue": (PALETTE[0], PALETTE[5]),
    "orange": (PALETTE[1], "#9C6200"),
    "yellow": ("#E8D52B", "#9E9000"),
    "purple": ("#7B4FA3", "#C3A6DE"),
    "pink": (PALETTE[3], "#EFC2DB"),
    "brown": ("#85552B", "#C9A27E"),
    "black": (PALETTE[6], "#555555"),
    "white": ("#E4E4E4", "#F0F0F0"),
    "grey": ("#808080", "#C4C4C4"),
}
NAMED["gray"] = NAMED["grey"]
INK = "#222222"
FAINT_INK = "#5F5F5F"
WARNING_INK = "#B03A00"
RULE = "#B5B5B5"
PAPER = "#FFFFFF"  # opaque, so that a picture stays legible in a dark theme

TITLE_POINTS = 13
LABEL_POINTS = 12
TICK_POINTS = 11
SMALL_POINTS = 9.5


def words_in(name: str) -> list[str]:
    return re.findall("[a-z]+", name.lower())


def is_prior(name: str) -> bool:
    words = words_in(name)
    return "prior" in words and "posterior" not in words


def colours(names: Iterable[str]) -> dict[str, str]:
    """A colour for each name. The prior is grey, unless several are being compared, and "red" is red."""
    names = list(names)
    priors = [name for name in names if is_prior(name)]
    fixed = {priors[0]: PRIOR_GREY} if len(priors) == 1 and len(names) > 1 else {}
    mentions = {name: {NAMED[word] for word in words_in(name) if word in NAMED} for name in names if name not in fixed}
    for shades in set().union(*mentions.values()):
        namesakes = [name for name, mentioned in mentions.items() if mentioned == {shades}]
        if len(namesakes) <= len(shades):  # among more, the colour is the topic and not what tells them apart
            fixed |= zip(namesakes, shades, strict=False)
    free = [colour for colour in PALETTE if colour not in fixed.values()]
    others = [name for name in names if name not in fixed]
    if len(others) > len(free):  # a ramp, so that no two share a colour
        free = [to_hex(shade) for shade in colormaps["viridis"](np.linspace(0, 0.9, len(others)))]
    chosen = fixed | dict(zip(others, free, strict=False))
    return {name: chosen[name] for name in names}


def legend_for(names: Collection[str]) -> dict[str, str]:
    return colours(names) if list(names) != [""] else {}


def number(x: float, spread: float = 0.0) -> str:
    """Three significant digits, or as many decimals as give `spread` two."""
    x = float(f"{x:.10g}")  # so that rounding noise cannot tip 0.03125 either way
    if 0 < spread < math.inf and math.isfinite(x):
        decimals = 2 - math.floor(math.log10(spread) + 1e-9)
        return f"{round(x, decimals) + 0.0:.10g}"
    return f"{x:.0f}" if 999.5 <= abs(x) < 1e9 else f"{x + 0.0:.3g}"


def chance(p: float, decimals: int = 2) -> str:
    """A probability, never rounded to an impossibility or a certainty that it is not."""
    p = float(f"{p:.10g}")
    if p in (0, 1):
        return f"{p:.0f}"
    step = 10.0**-decimals
    if p <= step / 2:
        return f"<{step:.{decimals}f}"
    return f">{1 - step:.{decimals}f}" if p >= 1 - step / 2 else f"{p:.{decimals}f}"


def shorten(text: str, limit: int) -> str:
    """One line of at most `limit` characters. Both ends stay, as long labels often differ only at one."""
    text = text.replace("\n", "\\n").replace("\t", "\\t").replace("\r", "\\r")
    tail = limit // 3
    return text if len(text) <= limit else f"{text[: limit - tail - 1]}…{text[-tail:]}"


def distinct_labels(values: Sequence[Any]) -> list[str]:
    """A label for each value, no two the same: 1 and "1" must not share a bar."""
    labels = [show(value) for value in values]
    uses = Counter(labels)
    labels = [repr(value) if uses[text] > 1 else text for value, text in zip(values, labels, strict=True)]
    if len(set(labels)) < len(labels):
        labels = [f"{text} #{index}" for index, text in enumerate(labels, 1)]
    return labels


def labelled(x: Mapping[Any, Any]) -> dict[str, Any]:
    return dict(zip(distinct_labels(list(x)), x.values(), strict=True))


def titled(name: str, text: str) -> str:
    return f"{name}: {text}" if name else text


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def from_log(score: float) -> str:
    """A probability from its log, even if it is too small for a float."""
    if score == -math.inf or -600 < score < 600:
        return number(math.exp(score))
    power = math.floor(score / math.log(10))
    return f"{math.exp(score - power * math.log(10)):.3g}e{power}"
