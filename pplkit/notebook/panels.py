"""A panel ties controls to a function, and keeps the function's picture current."""

from __future__ import annotations

import inspect
import sys
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from pplkit.errors import ImpossibleEvidence, OutOfBudget, PPLNameError, PPLTypeError, nearest, user_traceback
from pplkit.frontend import current_shell
from pplkit.notebook.controls import Control
from pplkit.notebook.reruns import Reruns
from pplkit.runtime import fresh_seed, seeded

if TYPE_CHECKING:
    from pplkit.notebook.screens import Screen

_IMPORT_SECONDS = 1.0
_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class Panel:
    """Controls and the picture that depends on them.

    `values` holds the controls' positions and `result` the function's latest result. Where the function fails,
    `error` holds the reason and `result` stays as it was.
    """

    def __init__(self, function: Callable[[dict[str, Any]], Any], controls: dict[str, Control]) -> None:
        self.controls = controls
        self.result: Any = None
        self.error: BaseException | None = None
        self._values = {name: control.value for name, control in controls.items()}
        self._function = function
        self._screen: Screen | None = None
        self._seconds = 0.0
        self._turn = threading.RLock()  # some kernels deliver drags on a thread of their own

        self._compute()
        self._raise_mistake()
        if shell := current_shell():
            from pplkit.notebook.screens import Screen

            self._screen = Screen(controls, self._dragged)
            Reruns.of(shell).on_rerun(self.close)
        self._show()
        self._raise_mistake()  # the result may not be drawable

    @property
    def values(self) -> dict[str, Any]:
        return dict(self._values)

    def set(self, /, **values: Any) -> None:
        """Move controls as if they were dragged, and return once the picture is redrawn."""
        for name in values:
            if name not in self.controls:
                advice = nearest(name, self.controls) if self.controls else f" Add a parameter {name}=slider(...)."
                raise PPLNameError(f"This panel has no control called {name!r}.{advice}")
        values = {name: self.controls[name].checked(value) for name, value in values.items()}
        if self._screen:
            self._screen.move(values)
        self._update(values)
        self._raise_mistake()

    def close(self) -> None:
        """Release the widgets and the figure. Running the panel's cell again does this."""
        with self._turn:
            if self._screen:
                self._screen.close()
            self._screen = None

    def __repr__(self) -> str:
        positions = (f"{name}={self.controls[name].to_widget(value)!r}" for name, value in self._values.items())
        return f"Panel({', '.join(positions)})"

    def _dragged(self, name: str, value: Any) -> None:
        self._update({name: value})

    def _update(self, values: dict[str, Any]) -> None:
        with self._turn:
            self._values.update(values)
            with self._screen.working() if self._screen else nullcontext():
                self._compute()
                self._show()

    def _compute(self) -> None:
        started, modules = time.perf_counter(), len(sys.modules)
        try:
            self.result, self.error = self._function(self.values), None
        except (Exception, KeyboardInterrupt) as error:  # nobody would see it if a widget's callback raised
            self.error = error
        # A first run that had to import a library is slower than the moves will be.
        self._seconds = time.perf_counter() - started - (_IMPORT_SECONDS if len(sys.modules) > modules else 0)

    def _show(self) -> None:
        if self._screen:
            self._screen.pace(self._seconds)
            if self.error is None:
                try:
                    self._screen.show(self.result)
                except Exception as error:
                    self.error = error
            if self.error is not None:
                self._screen.explain(self.error)
        elif self._impossible_position():
            print(f"{self!r}: {self.error}", file=sys.stderr)

    def _impossible_position(self) -> bool:
        return isinstance(self.error, ImpossibleEvidence | OutOfBudget) and bool(self.controls)

    def _raise_mistake(self) -> None:
        """A slider may visit evidence that is impossible or too rare. Any other error is a mistake in the code."""
        if self.error is not None and not self._impossible_position():
            raise self.error


def explore(function: Callable[..., Any]) -> Panel:
    """Show a function's picture, with a control for each parameter whose default is one.

    The function returns anything that `viz` can draw. One seed serves all moves, so the same position gives the same
    picture. Outside a notebook nothing is drawn, and `set` and `result` still work.

    >>> @explore
    ... def panel(coins=slider(1, 10, value=2)):
    ...     return infer(lambda: sum(repeat(coins, flip)))
    >>> panel.set(coins=4)  # as if dragged
    >>> panel.result.mode()
    2
    """
    from pplkit.pictures import held

    if not callable(function):
        raise PPLTypeError(f"@explore goes above a function, but got {function!r}. Pass the function, not its result.")
    signature = inspect.signature(function)
    for name, parameter in signature.parameters.items():
        if parameter.default is parameter.empty and parameter.kind not in _VARIADIC:
            raise PPLTypeError(f"@explore has no value for {name}. Give it a control, such as {name}=slider(0, 10).")
    controls = {name: p.default for name, p in signature.parameters.items() if isinstance(p.default, Control)}
    seed = fresh_seed()

    def call(values: dict[str, Any]) -> Any:
        arguments = signature.bind()
        arguments.apply_defaults()
        arguments.arguments.update(values)
        with held(), seeded(seed):
            result = function(*arguments.args, **arguments.kwargs)
        if result is None:
            raise PPLTypeError("This @explore function returned nothing. End it with `return` and the thing to draw.")
        return result

    try:
        return Panel(call, controls)
    except Exception as error:
        error.__traceback__ = user_traceback(error)
        raise  # a bare raise does not add this frame again
