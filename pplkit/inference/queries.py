"""`@query`: a model with arguments, as a function that returns its posterior."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable
from functools import wraps
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..distributions import Categorical, Distribution, checks
from ..errors import PPLRecursionError
from ..posterior import Posterior
from ..runtime import Reliance, Run, current
from ..values import ATOMS, freeze, quoted, show
from .dispatch import Request
from .driver import Inference, derived_seed, report
from .reach import closed_over, global_slots, is_pplkits


class Answer(NamedTuple):
    posterior: Posterior
    reliance: Reliance
    held: list[Any]  # keeps alive the globals whose identities are in the key


def query(model: Any = None, method: str = "auto", **options: Any) -> Any:
    """Turn a model with arguments into a function that returns its posterior. Options are those of `infer`.

    Queries may call themselves and each other. Each distinct call is worked out once, and nothing is kept
    after the outermost one returns.

    >>> @query
    ... def die_given_at_least(n):
    ...     side = choice(range(1, 7))
    ...     condition(side >= n)
    ...     return side
    >>> die_given_at_least(5).mean()
    5.5
    """
    if model is None or isinstance(model, str):
        Request(model or method, **options)  # so that a mistake shows on this line
        return lambda function: query(function, model or method, **options)
    checks.function("query", model, "write @query above the model's def")
    request = Request(method, **options)

    @wraps(model)
    def ask(*args: Any, **keywords: Any) -> Posterior:
        return _ask(model, request, args, keywords)

    ask.request = request  # type: ignore[attr-defined]
    return ask


def _ask(model: Callable[..., Any], request: Request, args: tuple[Any, ...], keywords: dict[str, Any]) -> Posterior:
    run = current.get()
    if run is None:
        return _work_out(model, request, args, keywords, None).posterior
    key, held = _key(run.inference.root, model, request, args, keywords)
    answer = _recall(run, key)
    if answer is None:
        posterior, reliance, _ = _work_out(model, request, args, keywords, key)
        if _note_scribbles(run.inference.root, held):
            key, held = _key(run.inference.root, model, request, args, keywords)
        # An answer that read an enclosing run's `mem` holds for the innermost such run only.
        home = next((outer.memory for outer in _enclosing(run) if outer in reliance.owners), run.inference.root.shared)
        home[key] = Answer(posterior, reliance, held)
        return posterior
    report(answer.reliance, run)
    answer.posterior.inform(run)
    return answer.posterior


def _enclosing(run: Run | None) -> Any:
    while run is not None:
        yield run
        run = run.inference.parent


def _recall(run: Run, key: Hashable) -> Answer | None:
    return run.inference.root.shared.get(key) or next(
        (outer.memory[key] for outer in _enclosing(run) if outer.memory and key in outer.memory), None
    )


def _work_out(
    model: Callable[..., Any], request: Request, args: tuple[Any, ...], keywords: dict[str, Any], key: Hashable
) -> Answer:
    def title() -> str:
        listed = [*map(quoted, args), *(f"{name}={quoted(value)}" for name, value in keywords.items())]
        return f"{show(model)}({', '.join(listed)})"

    run, seed = current.get(), request.seed
    if run is not None and seed is None:  # the same seed, whichever run happens to ask first
        seed = derived_seed(run.inference.root.seed, len(run.inference.root.shared.get("open", ())))
    inference = Inference((model, args, keywords), seed, request.max_runs)
    inference.title = title
    key = key or _key(inference.root, model, request, args, keywords)[0]
    unfinished = inference.root.shared.setdefault("open", {})
    if key in unfinished:
        cycle = [name() for name in list(unfinished.values())[list(unfinished).index(key) :]]
        raise PPLRecursionError(
            f"This query needs its own answer, in a cycle: {' -> '.join([*cycle, title()])}. "
            "Pass a depth that falls with each call, and stop at 0."
        )
    unfinished[key] = title
    try:
        return Answer(request.answer(inference), inference.reliance, [])
    finally:
        del unfinished[key]


def _key(
    root: Inference, model: Any, request: Request, args: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[Hashable, list[Any]]:
    """Arguments and closed-over variables count by value; globals, which can be large, by what they hold."""
    code = getattr(model, "__code__", model)
    if code not in root.shared:
        root.shared[code] = global_slots(model)
    values = [namespace.get(name) for namespace, name in root.shared[code]]
    held = [(value, () if ("scribbled", id(value)) in root.shared else _holdings(value)) for value in values]
    if isinstance(model, FunctionType) and (keywords or len(args) < model.__code__.co_argcount):
        import inspect

        bound = inspect.signature(model).bind(*args, **keywords)
        bound.apply_defaults()
        args, keywords = bound.args, bound.kwargs
    seen: dict[int, int] = {}
    parts = _exact(model, seen), _exact(args, seen), _exact(keywords, seen) if keywords else None
    return (parts, _settings(request), tuple([(id(value), *map(id, parts)) for value, parts in held])), held


def _holdings(value: Any) -> Any:
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, (list, set)):
        return list(value)
    return () if callable(value) or isinstance(value, (ModuleType, Distribution)) else list(_state(value).values())


def _state(value: Any) -> dict[str, Any]:
    """An object's attributes."""
    slots = [name for base in type(value).__mro__ for name in getattr(base, "__slots__", ()) if name[:2] != "__"]
    return {name: getattr(value, name, None) for name in slots} | getattr(value, "__dict__", {})


def _note_scribbles(root: Inference, held: list[Any]) -> bool:
    """A global that the query itself changes, such as a count of its calls, cannot be part of its key."""
    changed = [value for value, parts in held if list(map(id, parts)) != list(map(id, _holdings(value)))]
    root.shared.update({("scribbled", id(value)): value for value in changed})
    return bool(changed)


def _settings(request: Request) -> Hashable:
    return request.method, request.seed, request.max_runs, *request.options.items()


def _exact(value: Any, seen: dict[int, int]) -> Any:
    """A key by value and by type, so that 1, 1.0 and True differ, which sees into functions and plain objects."""
    kind: Any = type(value)
    if kind in ATOMS:
        return kind, value
    if kind is tuple or kind is list or kind is set or kind is frozenset:
        kinds = tuple(map(type, value))
        if ATOMS.issuperset(kinds):
            return kind, kinds, tuple(value)
    if isinstance(value, Categorical):  # equal ones may list their values in another order
        return value, _exact(value._values, seen)
    if isinstance(value, Distribution):
        return value, type(value.example()) if isinstance(value, Posterior) else None
    if isinstance(value, np.ndarray) and value.dtype != object:
        return kind, value.dtype, value.shape, value.tobytes()
    if isinstance(value, (type, ModuleType)):
        return value
    if id(value) in seen:  # a function that names itself, or a list that holds itself
        return seen[id(value)]
    seen[id(value)] = len(seen)
    try:
        return kind.__qualname__, _contents(value, lambda part: _exact(part, seen))
    finally:
        del seen[id(value)]


def _contents(value: Any, exact: Callable[[Any], Hashable]) -> Hashable:
    if isinstance(value, FunctionType):
        if is_pplkits(value) and hasattr(value, "request"):
            return _settings(value.request), exact(value.__wrapped__)  # type: ignore[attr-defined]
        if is_pplkits(value):  # a `mem` is its own memory
            return value
        return (
            value.__code__,
            id(value.__globals__),
            exact(closed_over(value)),
            exact((value.__defaults__, value.__kwdefaults__)),
        )
    if isinstance(value, MethodType):
        return exact(value.__func__), exact(value.__self__)
    if isinstance(value, dict):
        return exact(list(value)), exact(list(value.values()))
    if dataclasses.is_dataclass(value):
        return exact(_state(value))
    key = freeze(value, exact)
    return (value, exact(_state(value))) if key is value else key
