"""Pictures as MIME bundles, the form in which a notebook takes them."""

from __future__ import annotations

import base64
import io
import re
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from pplkit.pictures.chart import Sheet

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SCREEN_DPI = 96

Bundle = tuple[dict[str, Any], dict[str, Any]]


def pixels_of(figure: Figure) -> np.ndarray:
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    own_canvas = figure.canvas
    agg = FigureCanvasAgg(figure)
    try:
        agg.draw()
    finally:
        figure.set_canvas(own_canvas)  # it may be a window of the user's
    return np.asarray(agg.buffer_rgba())


def image_bundle(pixels: np.ndarray, dpi: float, text: str, alt: str, compression: int = 6) -> Bundle:
    """No HTML goes with the image: JupyterLab would show only that, and nbval would compare it."""
    from PIL import Image

    png = io.BytesIO()
    Image.fromarray(pixels).save(png, "png", compress_level=compression)
    height, width = (round(size * SCREEN_DPI / dpi) for size in pixels.shape[:2])
    data = {"image/png": base64.b64encode(png.getvalue()).decode(), "text/plain": text}
    return data, {"image/png": {"width": width, "height": height, "alt": alt}}


def html_bundle(sheet: Sheet) -> Bundle:
    title = f"<p><b>{as_typed(sheet.title)}</b></p>" if sheet.title else ""
    caption = "".join(f"<div><small>{as_typed(note)}</small></div>" for note in sheet.caption())
    html = f'<div class="tex2jax_ignore mathjax_ignore">{title}{sheet.html}{caption}</div>'
    return {"text/html": html, "text/plain": sheet.text()}, {}


def as_typed(text: str) -> str:
    """HTML for `text`. MathJax pairs up dollar signs only within one element."""
    return re.sub(r"[$\\]", r"<span>\g<0></span>", escape(text))
