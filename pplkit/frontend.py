"""What several layers need to know of the notebook, without loading IPython or ipywidgets for a script."""

from __future__ import annotations

import sys
from typing import Any

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"  # the MIME type of a widget in an output


def current_shell() -> Any:
    """The running IPython shell, or None."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def close_widget(widget: Any) -> None:
    """A widget's own `close` leaves its children, layout and style open."""
    for part in [*getattr(widget, "children", ()), getattr(widget, "layout", None), getattr(widget, "style", None)]:
        if part is not None:
            close_widget(part)
    widget.close()
