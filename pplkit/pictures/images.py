"""Two-dimensional arrays as grey images, with square pixels and the first row at the top."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.image import AxesImage

from pplkit.errors import PPLTypeError, PPLValueError
from pplkit.pictures.chart import Chart, Sheet
from pplkit.pictures.scales import Blank, Scale
from pplkit.pictures.style import PALETTE, labelled, number
from pplkit.values import show

MOST_IMAGES = 12
THINNEST = 0.2  # inches; the pixels of a very long, thin array are stretched to keep it visible


@dataclass(frozen=True)
class Pixels:
    """An image in the top left corner of two `Blank` axes. Cells that are not finite are coloured."""

    values: np.ndarray
    black: float
    white: float
    width: float  # inches
    height: float

    def artists(self, ax: Axes, x: Scale, y: Scale) -> Iterator[Artist]:
        image = AxesImage(
            ax,
            cmap="gray",
            norm=Normalize(self.black, self.white),
            origin="upper",
            extent=(0, self.width, self.height, 0),
        )
        image.set_interpolation("nearest" if max(self.values.shape) <= 200 else "antialiased")
        image.set_cmap(image.get_cmap().with_extremes(bad=PALETTE[3]))
        image.set_data(self.values)
        yield image


def image_chart(values: np.ndarray, black: float, white: float, inches: float, title: str = "") -> Chart:
    """`inches` is the length of the longer side."""
    height, width = (max(inches * side / max(values.shape), THINNEST) for side in values.shape)
    finite = values[np.isfinite(values)]
    facts = [f"{values.shape[0]} by {values.shape[1]} pixels"]
    if finite.size:
        facts.append(f"from {number(finite.min())} to {number(finite.max())}, mean {number(finite.mean())}")
    notes = ["Pink pixels are NaN or infinite."] if finite.size < values.size else []
    pixels = Pixels(values, black, white, width, height)
    return Chart(Blank(width), Blank(height), [pixels], "Image", facts, title, notes=notes)


def images(x: Any) -> Sheet:
    """One array, or a dict of them side by side. They share their shades, so that they can be compared."""
    named = labelled(x) if isinstance(x, Mapping) else {"": x}
    if not 0 < len(named) <= MOST_IMAGES:
        raise PPLValueError(f"viz: kind='image' draws from 1 to {MOST_IMAGES} arrays, and this dict has {len(named)}.")
    arrays = {name: _as_array(value) for name, value in named.items()}
    finite = np.concatenate([values[np.isfinite(values)] for values in arrays.values()])
    black, white = (finite.min(), finite.max()) if finite.size else (0.0, 1.0)
    if black == white:
        black, white = min(black, 0.0), max(white, 1.0)
    inches = 3.0 if len(arrays) == 1 else 2.2
    charts = [image_chart(values, black, white, inches, name) for name, values in arrays.items()]
    return Sheet(charts, notes=[f"Shades run from {number(black)} (black) to {number(white)} (white)."])


def _as_array(x: Any) -> np.ndarray:
    try:
        values = np.asarray(x)
    except ValueError:  # rows of different lengths
        values = np.empty(0)
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf":
        found = f"one of shape {values.shape}" if values.ndim != 2 and values.ndim and values.size else show(x)
        raise PPLTypeError(
            f"viz: kind='image' needs a two-dimensional array of numbers, or a dict of them, not {found}."
        )
    return values.astype(float)
