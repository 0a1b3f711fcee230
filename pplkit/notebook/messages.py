"""Messages that show among a cell's outputs: an error in a few words, and the box around it."""

from __future__ import annotations

import traceback

from pplkit.errors import PPLError, user_traceback
from pplkit.notebook.mistakes import explain_hidden_call

# The tints are translucent and the text keeps its colour, so that a box suits light and dark themes alike.
GREEN = "border-left: 4px solid #009e73; background: rgba(0, 158, 115, 0.12)"
AMBER = "border-left: 4px solid #e69f00; background: rgba(230, 159, 0, 0.12)"
FAINT = "opacity: 0.7"


def box(html: str, look: str, role: str) -> str:
    return (
        f'<div role="{role}" style="box-sizing: border-box; max-width: 640px; margin: 4px 0; padding: 6px 12px; '
        f'line-height: 1.5; white-space: pre-wrap; {look}">{html}</div>'
    )


def error_message(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted. Move a control to try again."
    if isinstance(error, PPLError):
        return str(error)
    explain_hidden_call(error)
    where = [f"\nAt line {f.lineno}: {f.line}" for f in traceback.extract_tb(user_traceback(error))[-1:]]
    return "".join([f"{type(error).__name__}: {error}", *where])
