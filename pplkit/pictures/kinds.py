"""The views that `viz(x, kind=...)` can ask for."""

from __future__ import annotations

from typing import Any

from pplkit.errors import PPLValueError, nearest

KINDS = ("table", "trace", "autocorrelation", "panels", "overlay", "heatmap", "curve", "bars", "image")


def check_kind(kind: Any) -> None:
    if kind is not None and kind not in KINDS:
        raise PPLValueError(f"viz: there is no kind {kind!r}.{nearest(kind, KINDS)}")


def unsuitable(kind: str | None, needs: str) -> PPLValueError:
    return PPLValueError(f"viz: kind={kind!r} needs {needs}. Leave `kind` out to get a picture that suits.")
