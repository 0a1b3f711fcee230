"""The `%%ppl` and `%ppl` magics. Their docstrings are what `%%ppl?` and `%ppl?` show."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from IPython.core.magic import no_var_expand

from pplkit.errors import PPLNameError, PPLSyntaxError, nearest, user_traceback
from pplkit.notebook.arguments import read_settings, take_flag
from pplkit.notebook.cells import Cell
from pplkit.notebook.models import BlankModel, LiveModel
from pplkit.notebook.reruns import Reruns

Model = LiveModel | BlankModel


class Magics:
    def __init__(self, shell: Any, public_names: Mapping[str, Any]) -> None:
        self.shell = shell
        self.public_names = public_names
        self.latest: Model | None = None
        self.named: dict[str, Model] = {}

    @no_var_expand
    def run_model(self, line: str, body: str) -> None:
        """Run the cell as a probabilistic model, and show the posterior of its last line.

        %%ppl [method] [option=value ...] [--as NAME]

            %%ppl --as belief
            heads = slider(0, 15, value=14)         # a control
            weight = uniform(0, 1)                  # a random choice
            observe(Binomial(15, weight), heads)    # evidence
            weight                                  # the query

        The body is plain Python. It sees the notebook's names as they stand when
        the cell runs, and its own variables stay inside the model.

        method          auto (the default), enumerate, prior, rejection, importance, mh
        option=value    any option of infer(), such as samples=2000 or seed=1.
                        A value is a Python expression, or a control.
        --as NAME       keep the posterior in NAME, and keep it current as controls move

        Choices:   flip, choice, uniform, normal, beta, ..., sample(dist)
        Evidence:  condition(test), observe(dist, value), observe_all, factor
        Controls:  slider(low, high, value=, step=, log=), menu(options, value=),
                   textbox(value); each takes label=

        For what-if questions about the model, see %ppl?
        """
        self.latest = None  # if this cell fails, questions must not go quietly to an older model
        with _students_traceback(self.shell):
            model = self._model_of(line, body)
        self.latest = model
        if model.name:
            if model.name in self.named:
                self.named[model.name].name = None
            self.named[model.name] = model
        Reruns.of(self.shell).on_rerun(lambda: self._forget(model))

    @no_var_expand
    def what_if(self, line: str) -> Any:
        """Ask what-if questions of the latest %%ppl model, or with --on NAME of the one bound by --as.

        %ppl condition not clash                 add evidence
        %ppl observe Binomial(15, weight), 14    add an observation (also: observe_all, factor)
        %ppl let same = left == right            add a variable, which may draw
        %ppl query (left, middle)                the Posterior of any expression
        %ppl query                               the Posterior of the cell's own query
        %ppl retract clash                       drop the latest evidence that mentions clash
        %ppl reset                               drop all %ppl evidence
        %ppl                                     list what is in force

        Questions use the controls' current values, and leave the cell's picture and
        name alone. Evidence written in the cell always stays, and so do variables
        from let. Rerunning a %ppl cell replaces the evidence that it added; rerunning
        the model's cell clears everything.

        To keep an answer: answer = %ppl query weight
        To write a model, see %%ppl?
        """
        with _students_traceback(self.shell):
            line, name = take_flag(line, "on")
            verb, text = re.split(r"(?!\w)", line.strip(), maxsplit=1)
            return self._model_called(name).ask(verb.lower(), text.strip())

    @no_var_expand
    def misplaced(self, line: str) -> None:
        """IPython comes here when %%ppl is not at the top of its cell."""
        raise PPLSyntaxError("%%ppl must be the first line of its cell. Move the code above it to an earlier cell.")

    def _model_of(self, line: str, body: str) -> Model:
        settings = read_settings(line, self.shell)
        cell = Cell(line, body, self.shell, self.public_names)
        if cell.is_blank:
            return BlankModel(settings.name, self.shell)
        return LiveModel(cell, settings, self.shell, self.public_names)

    def _model_called(self, name: str | None) -> Model:
        if name is None:
            if self.latest is None:
                raise PPLNameError("%ppl has no model to ask. First run a %%ppl cell (two % signs) that succeeds.")
            return self.latest
        if name not in self.named:
            advice = nearest(name, self.named) if self.named else f" Start its cell with %%ppl --as {name}."
            raise PPLNameError(f"No %%ppl model is called {name!r}.{advice}")
        return self.named[name]

    def _forget(self, model: Model) -> None:
        if self.latest is model:
            self.latest = None
        if model.name:
            del self.named[model.name]


@contextmanager
def _students_traceback(shell: Any) -> Iterator[None]:
    """Show an error from the model's line down, without the call that IPython rewrites a magic into."""
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        kind, raised, link = type(error), error, user_traceback(error)
        while link and link.tb_frame.f_globals.get("__name__") == "contextlib":
            link = link.tb_next
        render = shell.InteractiveTB.structured_traceback
        vars(error)["_render_traceback_"] = lambda: render(kind, raised, link, tb_offset=0)
        raise


def lift_magic_above_comments(lines: list[str]) -> list[str]:
    """IPython sees a cell magic only on the first line, but people put comments above it."""
    for number, line in enumerate(lines):
        if match := re.match(r"\s*%%ppl(?:\s+|$)", line):
            return [f"%%ppl {line[match.end() :].rstrip()}\n", *lines[:number], *lines[number + 1 :]]
        if line.strip() and not line.lstrip().startswith("#"):
            break
    return lines
