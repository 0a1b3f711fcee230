"""Work in parts that each have their own seed, so that it makes no difference where or when a part is done."""

from __future__ import annotations

import io
import linecache
import pickle
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from types import CodeType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..batches import Batch, Engine, Noise, joined, listed
from ..errors import PPLRuntimeError, PPLTypeError
from .plain import PlainEngine

if TYPE_CHECKING:
    from .driver import Inference

_PART = {"plain": 500, "array": 32_768}  # runs


class InParts:
    """An engine whose large batches are made in parts."""

    def __init__(self, inference: Inference, engine: Engine) -> None:
        self.inference, self.engine, self.name, self.filter = inference, engine, engine.name, engine.filter

    def run(self, n: int, noise: Noise | None = None, **options: bool) -> Batch:
        size = _PART[self.name]
        if noise is not None or n <= size:
            return self.engine.run(n, noise, **options)
        starts = range(0, n, size)
        batches = spread(self.inference, _run_part, [(self.name, min(size, n - start), options) for start in starts])
        return joined([batch._replace(rows=batch.rows + start) for start, batch in zip(starts, batches, strict=True)])


def engine_named(inference: Inference, name: str) -> Engine:
    return inference.arrays if inference.arrays is not None and name == "array" else PlainEngine(inference)


def _run_part(inference: Inference, name: str, size: int, options: dict[str, Any]) -> Batch:
    return engine_named(inference, name).run(size, **options)


class Report(NamedTuple):
    """What comes back from a worker."""

    answer: Any
    failure: str = ""
    counts: tuple[int, int, float] = (0, 0, 0.0)  # runs, survivors, steps
    flags: tuple[bool, bool, bool, float] = (False, False, False, 0.0)


def spread(inference: Inference, work: Callable[..., Any], jobs: Sequence[tuple[Any, ...]]) -> list[Any]:
    """work(inference, *job) for each job: by the inference's executor if it has one, and otherwise here."""
    seeds = inference.rng.integers(2**62, size=len(jobs)).tolist()
    # Queries' answers are not shared with workers, which would change the counts that "auto" steers by. Nor are pins.
    if inference.executor is None or inference.pins or ("open" in inference.shared and not inference.chosen_by_user):
        return [inference.seeded(seed, work, *job) for seed, job in zip(seeds, jobs, strict=True)]
    setting = inference.call, inference.seed, inference.request, work
    futures: list[Any] = []
    try:
        for seed, job in zip(seeds, jobs, strict=True):
            futures.append(_lost_if_broken(inference.executor.submit, _work_on, _packed((setting, seed, job))))
        label = inference.task[0]
        inference.task = label, lambda: sum(future.done() for future in futures) / len(futures)
        answers = []
        for future, seed, job in zip(futures, seeds, jobs, strict=True):
            while not future.done():
                wait([future], timeout=0.1)
                inference.show_progress()
            report = pickle.loads(_lost_if_broken(future.result))
            answers.append(_redone(inference, report, seed, work, job) if report.failure else _taken(inference, report))
        return answers
    finally:
        for future in futures:
            future.cancel()


def _lost_if_broken(step: Callable[..., Any], *args: Any) -> Any:
    try:
        return step(*args)
    except Exception as error:  # the model's own errors come back in a report, so this is the executor's
        raise PPLRuntimeError(
            f"A worker died or could not be reached ({type(error).__name__}: {error}). It may have run out of memory, "
            "or lack pplkit. Start a new executor, or leave it out: the answer is the same."
        ) from None


def _taken(inference: Inference, report: Report) -> Any:
    (runs, survivors, steps), (guided, continuous, approximate, ess) = report.counts, report.flags
    inference.count_runs(runs, survivors)
    inference.steps += steps
    inference.guided |= guided
    reliance = inference.reliance
    reliance.continuous |= continuous
    reliance.approximate |= approximate
    reliance.ess = min(reliance.ess, ess)
    return report.answer


def _redone(inference: Inference, report: Report, seed: int, work: Callable[..., Any], job: tuple[Any, ...]) -> Any:
    """The same seed meets the same error here, where its traceback can show the user's line."""
    answer = inference.seeded(seed, work, *job)
    if report.failure != _DO_IT_HERE:
        raise PPLRuntimeError(
            f"The model runs here, but failed in a worker, which may lack a module:\n{report.failure}"
        )
    return answer


_DO_IT_HERE = "do it here"


def _packed(job: Any) -> bytes:
    """With the source of its functions, which a notebook's cells do not leave in any file."""
    import cloudpickle

    sources: dict[str, list[str]] = {}

    class Pickler(cloudpickle.CloudPickler):
        def persistent_id(self, value: Any) -> None:
            if isinstance(value, CodeType) and value.co_filename not in sources:
                sources[value.co_filename] = linecache.getlines(value.co_filename)

    stream = io.BytesIO()
    try:
        Pickler(stream).dump(job)
    except (pickle.PicklingError, TypeError) as error:
        raise PPLTypeError(
            f"The model cannot be sent to a worker: {error}. Keep open files, widgets and connections out of it, "
            "or leave out executor."
        ) from None
    return pickle.dumps((sources, stream.getvalue()))


def _work_on(packed: bytes) -> bytes:
    import cloudpickle

    from ..arrays import Decline
    from .driver import Inference

    try:
        sources, job = pickle.loads(packed)
        for name, lines in sources.items():
            linecache.cache[name] = sum(map(len, lines)), None, lines, name
        (call, root_seed, request, work), seed, arguments = pickle.loads(job)
        inference = Inference(call, root_seed, request.max_runs)
        request.equip(inference)
        inference.hide_progress()
        answer = inference.solve(lambda _: _portable(inference.seeded(seed, work, *arguments)))
        reliance = inference.reliance
        if inference.leans_on_samples():  # how much of them the evidence leaves must be tallied in one place
            return cloudpickle.dumps(Report(None, _DO_IT_HERE))
        flags = inference.guided, reliance.continuous, reliance.approximate, reliance.ess
        return cloudpickle.dumps(Report(answer, "", (inference.runs, inference.survivors, inference.steps), flags))
    except Exception as error:
        return cloudpickle.dumps(Report(None, _DO_IT_HERE if isinstance(error, Decline) else traceback.format_exc(-2)))


def _portable(answer: Any) -> Any:
    if not isinstance(answer, Batch):
        return answer
    made = listed(answer.rows, answer.log_weights, answer.results(np.arange(len(answer.rows))))
    return answer._replace(results=made.results)
