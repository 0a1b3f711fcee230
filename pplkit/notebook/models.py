"""The life of a `%%ppl` cell after it has run: its panel, its name and its what-if questions."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from pplkit.errors import ImpossibleEvidence, OutOfBudget, PPLNameError, PPLSyntaxError, PPLValueError, nearest
from pplkit.inference import infer
from pplkit.names import Names, expression_names
from pplkit.notebook.arguments import Settings
from pplkit.notebook.cells import Cell
from pplkit.notebook.controls import Control
from pplkit.notebook.mistakes import EVIDENCE
from pplkit.notebook.panels import Panel
from pplkit.notebook.reruns import Reruns
from pplkit.notebook.source import notebook_names
from pplkit.notebook.syntax import parse_expression, unused_name
from pplkit.notebook.whatif import WhatIf
from pplkit.posterior import Posterior
from pplkit.runtime import fresh_seed

VERBS = (*EVIDENCE, "let", "query", "retract", "reset")

_TRIAL_RUNS = 10


class BlankModel:
    """A cell that says only `...`: an exercise that has not been attempted. It shows nothing and answers nothing."""

    def __init__(self, name: str | None, shell: Any) -> None:
        self.name = name
        if name:
            shell.push({name: infer(lambda: ..., seed=0)})

    def ask(self, verb: str, text: str) -> None:
        print("The %%ppl cell has no model yet.")


class LiveModel:
    def __init__(self, cell: Cell, settings: Settings, shell: Any, public_names: Mapping[str, Any]) -> None:
        self.name = settings.name  # None once a later cell has taken it
        self._cell = cell
        self._shell = shell
        self._options = dict(settings.options)
        if self._options.get("seed") is None:
            self._options["seed"] = fresh_seed()
        self._option_controls = {
            option: unused_name(option, cell.controls)
            for option, value in self._options.items()
            if isinstance(value, Control)
        }
        self._bound = shell.user_ns.get(self.name)
        self._what_if = WhatIf(cell, public_names)
        controls = cell.controls | {name: self._options[option] for option, name in self._option_controls.items()}
        self.panel = Panel(self._answer, controls)

    def ask(self, verb: str, text: str) -> Posterior | None:
        """Carry out one `%ppl` line."""
        if verb == "query":
            return self._query(text)
        if verb in EVIDENCE:
            self._add_evidence(verb, text)
        elif verb == "let":
            self._let(text)
        elif verb == "retract":
            self._what_if.retract(text)
        elif verb == "reset":
            if text.strip(" \t;"):
                raise PPLSyntaxError(f"%ppl reset drops all the evidence. To drop one piece: %ppl retract {text}")
            self._what_if.evidence.clear()
        elif verb or text:
            raise PPLNameError(f"%ppl has no verb {verb or text!r}.{nearest(verb, VERBS)} (A model starts with %%ppl.)")
        print(self._what_if.listing())
        return None

    def _answer(self, values: dict[str, Any]) -> Posterior:
        posterior = self._infer(self._cell.model(values), values, self._cell.names)
        # If the user has since put something else in the name, it is theirs.
        if self.name and self._shell.user_ns.get(self.name, self._bound) is self._bound:
            self._shell.push({self.name: posterior})
            self._bound = posterior
        return posterior

    def _infer(self, model: Callable[[], Any], values: dict[str, Any], names: Names) -> Posterior:
        return infer(model, **self._options_at(values)).named(names)

    def _options_at(self, values: dict[str, Any]) -> dict[str, Any]:
        return self._options | {option: values[name] for option, name in self._option_controls.items()}

    def _query(self, text: str) -> Posterior:
        step, names = None, self._cell.names
        if text.strip(" \t;"):
            expression = parse_expression(text, "%ppl query (left, right)")
            names = expression_names(expression)
            step = self._what_if.read(text, expression, notebook_names(self._shell))
        values = self.panel.values
        return self._infer(self._what_if.model(values, step), values, names)

    def _add_evidence(self, verb: str, text: str) -> None:
        if self._options_at(self.panel.values).get("method") == "prior":
            raise PPLValueError("This model's cell says %%ppl prior, which ignores evidence. Remove the word prior.")
        step = self._what_if.read_evidence(verb, text, notebook_names(self._shell))
        reruns = Reruns.of(self._shell)
        self._what_if.evidence.setdefault(reruns.cell, []).append(step)
        try:
            self._try_out()
        except BaseException:
            self._what_if.evidence[reruns.cell].pop()
            raise
        reruns.on_rerun(partial(self._what_if.withdraw, reruns.cell))

    def _let(self, text: str) -> None:
        name, step = self._what_if.read_let(text, notebook_names(self._shell))
        before = self._what_if.lets
        self._what_if.lets = before | {name: step}
        try:
            self._try_out()
        except BaseException:
            self._what_if.lets = before
            raise

    def _try_out(self) -> None:
        """Run the model a few times, so that a faulty line fails now and does not spoil every later question."""
        with suppress(ImpossibleEvidence, OutOfBudget), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            infer(self._what_if.model(self.panel.values, None), "importance", samples=_TRIAL_RUNS, seed=0)
