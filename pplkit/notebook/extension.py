"""What `%load_ext pplkit` does."""

from __future__ import annotations

import sys
from traceback import walk_tb
from typing import Any

from pplkit.errors import is_ours, user_traceback
from pplkit.notebook.mistakes import explain_hidden_call, way_back


def load(shell: Any, public_names: dict[str, Any]) -> None:
    """Register the magics, and import those of `public_names` that the user has not taken. Safe to repeat."""
    from pplkit.notebook.magics import Magics, lift_magic_above_comments

    if lift_magic_above_comments not in shell.input_transformers_cleanup:  # a reload keeps the models on screen
        magics = Magics(shell, public_names)
        shell.register_magic_function(magics.run_model, "cell", "ppl")
        shell.register_magic_function(magics.what_if, "line", "ppl")
        shell.register_magic_function(magics.misplaced, "line", "%ppl")
        shell.input_transformers_cleanup.append(lift_magic_above_comments)
        _tidy_tracebacks(shell)

    kept = sorted(name for name, value in public_names.items() if shell.user_ns.get(name, value) is not value)
    shell.push({name: value for name, value in public_names.items() if name not in shell.user_ns}, interactive=False)
    if kept:
        print(f"pplkit left your own {', '.join(kept)} alone. {way_back(*kept)}")


def _tidy_tracebacks(shell: Any) -> None:
    """Leave pplkit's frames out of what the shell shows, whichever of its functions called the user's code."""
    show = shell.showtraceback  # wrapped, since `set_custom_exc` would displace another extension's handler

    def show_tidied(exc_tuple: Any = None, *args: Any, **options: Any) -> None:
        kind, error, link = exc_tuple or sys.exc_info()
        if error is not None:
            explain_hidden_call(error)
            if any(is_ours(frame) for frame, _ in walk_tb(link)):
                exc_tuple = kind, error, user_traceback(error)
        show(exc_tuple, *args, **options)

    shell.showtraceback = show_tidied
