"""`infer`: check the request, and hand the model to an algorithm."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

from ..arrays import ArrayEngine
from ..distributions import checks
from ..errors import PPLTypeError, PPLValueError, nearest, user_traceback
from ..posterior import Posterior
from .automatic import automatic
from .driver import Inference
from .enumeration import enumeration
from .forward import prior
from .hamiltonian import hamiltonian
from .importance import importance
from .metropolis import metropolis
from .particles import smc
from .rejection import rejection

# An algorithm takes an Inference, an engine if either will do, and then its options by name.
METHODS: dict[str, Callable[..., Posterior]] = {
    "auto": automatic,
    "enumerate": enumeration,
    "prior": prior,
    "rejection": rejection,
    "importance": importance,
    "mh": metropolis,
    "smc": smc,
    "hmc": hamiltonian,
}
ENGINES = ("auto", "plain")

_OTHER_NAMES = {"mcmc": "mh", "metropolis": "mh", "forward": "prior", "exact": "enumerate", "likelihood": "importance"}
_LEAST = {"samples": 1, "max_runs": 1, "burn": 0, "thin": 1, "chains": 1}


class Request:
    """A method and its options, checked."""

    def __init__(self, method: str = "auto", engine: str = "auto", seed: int | None = None, **options: Any) -> None:
        self.method, self.seed = _known("method", method, METHODS), seed
        self.engine = _known("engine", engine, ENGINES)
        self.options: dict[str, Any] = {}
        for name, value in options.items():
            # A limit on samples does no harm to a method that needs none.
            if name not in ("max_runs", "executor") and (name, self.method) != ("samples", "enumerate"):
                self._check_applies(name)
            if value is not None and name in _LEAST:
                self.options[name] = checks.count("infer", name, value, _LEAST[name])
            elif value is not None:
                self.options[name] = checks.finite("infer", name, value) if name == "max_score" else value
        self.max_runs = self.options.pop("max_runs", None)
        self.executor = self.options.pop("executor", None)
        if self.executor is not None and (isinstance(self.executor, type) or not hasattr(self.executor, "submit")):
            raise PPLTypeError(f"executor must be an Executor, such as ProcessPoolExecutor(), not {self.executor!r}.")
        if self.method == "enumerate":
            self.options.pop("samples", None)

    def _check_applies(self, option: str) -> None:
        if option not in _options_of(self.method):
            takers = [repr(method) for method in METHODS if option in _options_of(method)]
            if takers:
                raise PPLTypeError(f"The option {option} is for method={' or '.join(takers)}, not {self.method!r}.")
            every = {
                "seed",
                "engine",
                "max_runs",
                "executor",
                *(name for method in METHODS for name in _options_of(method)),
            }
            raise PPLTypeError(f"There is no option {option!r}.{nearest(option, sorted(every))}")

    def answer(self, inference: Inference) -> Posterior:
        self.equip(inference)
        inference.executor = None if inference.parent else self.executor
        posterior = inference.solve(self._run)
        posterior.inform(inference.parent)
        return posterior

    def equip(self, inference: Inference) -> None:
        inference.chosen_by_user, inference.request = self.method != "auto", self
        if self.engine != "plain":
            inference.arrays = ArrayEngine(inference, infer, self._query(), Request)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "executor": None}  # it stays behind when a model goes to another process

    def _run(self, inference: Inference) -> Posterior:
        algorithm = partial(METHODS[self.method], inference, **self.options)
        return inference.on_best_engine(algorithm) if "engine" in _parameters(self.method) else algorithm()

    @staticmethod
    def _query() -> Any:
        from .queries import query  # which imports this module

        return query


def _parameters(method: str) -> tuple[str, ...]:
    code = METHODS[method].__code__
    return code.co_varnames[1 : code.co_argcount]


def _options_of(method: str) -> list[str]:
    return [name for name in _parameters(method) if name != "engine"]


def _known(what: str, name: Any, options: Any) -> str:
    clean = str(name).strip().lower()
    if clean not in options:
        advice = " To set the number of samples, write samples=..." if isinstance(name, int) else ""
        raise PPLValueError(f"There is no {what} {name!r}.{advice or nearest(_OTHER_NAMES.get(clean, clean), options)}")
    return clean


def check_model(caller: str, model: Any) -> None:
    checks.function(caller, model, f"{caller}(model), or {caller}(lambda: model(14)) to give it arguments")
    if isinstance(model, FunctionType):
        code = model.__code__
        if needed := code.co_varnames[: code.co_argcount - len(model.__defaults__ or ())]:
            name, listed = model.__name__, ", ".join(needed)
            raise PPLTypeError(f"A model takes no arguments, but {name} needs {listed}. Use lambda: {name}({listed}).")
        if code.co_flags & 0x2A0:  # a generator or a coroutine, whose body would never run
            raise PPLTypeError(f"A model must return its result, but {model.__name__} uses yield or async.")
        if hasattr(model, "request"):
            raise PPLTypeError(f"{model.__name__} is a @query, which does its own inference. Just call it.")


def infer(
    model: Callable[[], Any],
    method: str = "auto",
    *,
    samples: int | None = None,
    seed: int | None = None,
    engine: str = "auto",
    **options: Any,
) -> Posterior:
    """The distribution of what `model` returns, given its evidence.

    method: "auto" (exact if feasible, else sampled and checked), "enumerate", "prior", "rejection",
        "importance", "mh", "smc" or "hmc".
    engine: "plain" calls the model once for each run; "auto" first tries to run many at once, as arrays.
    samples: how many to keep; for "importance", how many to try; for "auto", how many they must be worth.
    options: max_runs and executor for any method; max_score for "rejection"; burn, thin, chains and init for chains.

    >>> def coin():
    ...     weight = uniform(0, 1)
    ...     observe(Binomial(15, weight), 14)
    ...     return weight
    >>> round(infer(coin).mean(), 1)
    0.9
    """
    check_model("infer", model)
    request = Request(method, engine, seed, samples=samples, **options)
    try:
        return request.answer(Inference((model, (), {}), seed, request.max_runs))
    except Exception as error:
        error.__traceback__ = user_traceback(error)
        raise  # a bare raise does not add this frame again
