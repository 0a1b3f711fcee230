"""Every speed target beside its peer, with both answers checked: python benchmarks/peers.py [NAME...]

First: pip install -r benchmarks/requirements.txt, and npm install in benchmarks/. memo needs Python 3.12 or later; if
it lives in another environment, set MEMO_PYTHON to that interpreter. A NAME picks the rows whose names start with it.

Times are CPU time with one BLAS thread, the median of warm repeats, and include reading the answer. No result is kept
from one call to the next. "First" is the first call of a newly defined model, once everything is imported.

For "equal error", each side's root-mean-square error is measured over 12 runs. The peer's time is then multiplied by
(its error / ours) squared, since Monte Carlo error falls as the root of the time spent.

The exit status is 1 if an answer is wrong or a target is missed.
"""

from __future__ import annotations

import importlib.util
import json
import os
import resource
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from models import harness
from models.harness import Case, Timing, milliseconds, significant, time_ours

HERE = Path(__file__).parent
EXACT = 1e-7
NOT_NOTICEABLY_SLOWER = 0.8
PRAGMATIC_MEAN = 10.073067272
SLOPE_MEAN, SLOPE_SD = 0.504542, 0.031796
CLUSTER_COUNTS = {
    1: 2.110672e-6, 2: 0.028267113, 3: 0.211465830, 4: 0.367487856, 5: 0.273805047,
    6: 0.100059578, 7: 0.017664570, 8: 1.238958e-3, 9: 8.919258e-6, 10: 1.734539e-8,
}  # fmt: skip

case = partial(Case, "targets")
PRAGMATICS = case("pragmatics", "direct")
MIXTURE = case("mixture", "auto", values=list(CLUSTER_COUNTS), webppl=harness.mh(20_000))


class WrongAnswer(Exception):
    pass


class Skipped(Exception):
    pass


@dataclass
class Result:
    ours: Timing
    peer: str
    peer_seconds: float
    note: str = ""


@cache
def webppl() -> harness.WebPPL:
    return harness.WebPPL("targets")


def checked(who: str, timing: Timing, truth: float | list[float], tolerance: float = EXACT) -> Timing:
    if not abs(timing.answer - truth).max() <= tolerance:
        raise WrongAnswer(f"{who} gave {timing.answer}, not {truth}")
    return timing


def per(units: int, timing: Timing) -> Timing:
    return replace(timing, times=[time / units for time in timing.times], first=timing.first and timing.first / units)


def against_webppl(model: Case, truth: float | list[float], tolerance: float = EXACT) -> Result:
    ours = checked("pplkit", time_ours(model), truth, tolerance)
    return Result(ours, "WebPPL", checked("WebPPL", webppl().time(model), truth, tolerance).seconds)


def sum_of_flips(style: str) -> Result:
    return against_webppl(case(f"sum_by_{style}", "enumerate", values=[7, 14]), [6435 / 2**15, 15 / 2**15])


def nested_coin() -> Result:
    our_samples, peer_samples = 1000, 3
    model = case("nested_coin", "importance", our_samples, webppl={"method": "SMC", "particles": peer_samples})
    ours = checked("pplkit", time_ours(model), 15 / 17, 0.01)
    peer = per(peer_samples, webppl().time(model))
    return Result(per(our_samples, ours), "WebPPL", peer.seconds, f"{our_samples:,} samples against {peer_samples}")


def long_hmm() -> Result:
    if not importlib.util.find_spec("flippy"):
        raise Skipped("flippy-lang is not installed")
    from models.flippy_hmm import last_state

    truth = 0.186284202823
    ours = checked("pplkit", time_ours(case("long_hmm", "enumerate")), truth)
    last_state(16)
    peer = harness.repeated(lambda: harness.cpu_time(lambda: last_state(1000)), 3)
    return Result(ours, "FlipPy", checked("FlipPy", peer, truth).seconds)


@cache
def memo() -> Timing:
    python = os.environ.get("MEMO_PYTHON") or (importlib.util.find_spec("memo") and sys.executable)
    if not python:
        raise Skipped("set MEMO_PYTHON to a Python 3.12 or later that has memo-lang")
    printed = subprocess.check_output(
        [python, harness.MODELS / "pragmatics.memo"], env=os.environ | {"JAX_PLATFORMS": "cpu"}
    )
    times, answers = zip(*json.loads(printed), strict=True)
    return checked("memo", Timing(times[1:], answers, first=times[0]), PRAGMATIC_MEAN, 1e-4)  # it has 32-bit floats


def against_memo(*, warm: bool) -> Result:
    seconds = memo().seconds if warm else memo().first
    return Result(checked("pplkit", time_ours(PRAGMATICS), PRAGMATIC_MEAN), "memo", seconds)


def slope_error(answer: list[float]) -> float:
    return abs(answer[0] - SLOPE_MEAN) / SLOPE_SD


def count_error(answer: list[float]) -> float:
    return sum(abs(got - truth) for got, truth in zip(answer, CLUSTER_COUNTS.values(), strict=True)) / 2


def at_equal_error(model: Case, error, unit: str, tolerance: float) -> Result:
    ours, peer = time_ours(model, harness.SEEDS_FOR_AN_ERROR), webppl().time(model, harness.SEEDS_FOR_AN_ERROR)
    errors = []
    for who, timing in ("pplkit", ours), ("WebPPL", peer):
        if not error(timing.answer) <= tolerance:
            raise WrongAnswer(f"{who} is off by {error(timing.answer):.3f} {unit}, on average")
        errors.append((sum(error(answer) ** 2 for answer in timing.answers) / len(timing.answers)) ** 0.5)
    our_error, peer_error = errors
    note = f"{ours.posterior.method}: {our_error:.3f} {unit}; WebPPL {peer_error:.3f} in {milliseconds(peer.seconds)}"
    return Result(ours, "WebPPL MH", harness.time_to_equal_error(peer, peer_error, our_error), note)


def mixture_by_hand() -> Result:
    """No chain is ever exact. One that runs far longer and is still off gives the least that the ratio can be."""
    ours = checked("pplkit", time_ours(MIXTURE), list(CLUSTER_COUNTS.values()))
    peer = webppl().time(replace(MIXTURE, webppl=harness.mh(20 * MIXTURE.webppl["samples"])))
    error = (sum(count_error(answer) ** 2 for answer in peer.answers) / len(peer.answers)) ** 0.5
    return Result(ours, "WebPPL MH", peer.seconds, f"at least: ours is exact, and WebPPL is still off by {error:.3f}")


def ready_made_mixture() -> Result:
    truth = list(CLUSTER_COUNTS.values())
    ours = checked("pplkit", time_ours(case("ready_made_mixture", "direct", values=MIXTURE.values)), truth)
    return Result(ours, "WebPPL MH", checked("WebPPL", webppl().time(MIXTURE), truth, 0.2).seconds, "ours is exact")


def import_time(module: str) -> Timing:
    def children_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    def once() -> tuple[float, list[float]]:
        before = children_seconds()
        subprocess.run([sys.executable, "-c", f"import {module}"], check=True)
        return children_seconds() - before, []

    return harness.repeated(once, 9)


def imports() -> Result:
    return Result(import_time("pplkit"), "`import numpy`", import_time("numpy").seconds, "each in a new interpreter")


def plain_choice() -> Result:
    samples = 500
    model = case("hundred_choices", "rejection", samples)
    ours = checked("pplkit", time_ours(model, engine="plain"), 50, 0.5)
    peer = checked("WebPPL", webppl().time(model), 50, 0.5)
    return Result(per(100 * samples, ours), "WebPPL", per(100 * samples, peer).seconds)


def against_plain(name: str, truth: float) -> Result:
    model = case(name, "auto")
    plain = checked("the plain engine", time_ours(model, engine="plain"), truth)
    ours = checked("pplkit", time_ours(model), truth)
    return Result(ours, "plain engine", plain.seconds, f"plain's first call {milliseconds(plain.first)}")


# Each row's name, title, least ratio of the peer's time to ours, and measurement.
ROWS = [
    (
        "coin",
        "Coin, 14 of 15: rejection, 5,000 kept",
        10,
        partial(against_webppl, case("coin", "rejection", 5000), 15 / 17, 0.003),
    ),
    (
        "medical-enumerate",
        "Medical network: enumerate",
        2,
        partial(against_webppl, case("medical", "enumerate"), 0.459530651),
    ),
    (
        "medical-rejection",
        "Medical network: rejection, 5,000 kept",
        4,
        partial(against_webppl, case("medical", "rejection", 5000), 0.459530651, 0.015),
    ),
    *(
        (f"sum-{style}", f"Sum of 15 flips, by {style}: enumerate", 50, partial(sum_of_flips, style))
        for style in ("repeat", "loop", "recursion")
    ),
    ("nested", "Coin with that sum inferred inside: per outer sample", 1000, nested_coin),
    (
        "hmm-16",
        "HMM, 16 steps: enumerate",
        100,
        partial(against_webppl, case("short_hmm", "enumerate"), 0.186284202708),
    ),
    ("hmm-1000", "HMM, 1,000 steps: enumerate", 30, long_hmm),
    (
        "walk",
        "Random walk, 100 steps: SMC, 1,000 particles",
        20,
        partial(against_webppl, case("random_walk", "smc", 1000), 2.170433, 0.07),
    ),
    (
        "tug",
        "Tug of war with `mem`: rejection, 5,000 kept",
        10,
        partial(against_webppl, case("tug_of_war", "rejection", 5000), 1.148, 0.025),
    ),
    ("speaker", "Speaker and listener, 30 x 30, depth 5", 4, partial(against_webppl, PRAGMATICS, PRAGMATIC_MEAN)),
    ("speaker-memo-first", "The same, against memo's first answer", 20, partial(against_memo, warm=False)),
    ("speaker-memo-warm", "The same, against memo once compiled", None, partial(against_memo, warm=True)),
    (
        "regression",
        "Regression, default method: time to equal error",
        20,
        partial(at_equal_error, case("regression", "auto", webppl=harness.mh(20_000)), slope_error, "sd", 0.4),
    ),
    (
        "crp-by-hand",
        "Hand-written CRP mixture, default method: time to equal total variation",
        2,
        mixture_by_hand,
    ),
    (
        "crp-rough",
        "The same, against WebPPL's rough answer",
        None,
        partial(at_equal_error, MIXTURE, count_error, "TV", 0.2),
    ),
    (
        "crp-smc",
        'The same by `"smc"`, 1,000 particles',
        None,
        partial(at_equal_error, replace(MIXTURE, method="smc", samples=1000), count_error, "TV", 0.2),
    ),
    ("crp-ready-made", "`crp_mixture`, the same 10 points", 10, ready_made_mixture),
    ("import", "`import pplkit`", 1 / 1.5, imports),
    ("plain", "Plain engine: per choice", None, plain_choice),
    ("tiny", "A tiny model", NOT_NOTICEABLY_SLOWER, partial(against_plain, "tiny", 2 / 3)),
    ("fallback", "A model with `try`", NOT_NOTICEABLY_SLOWER, partial(against_plain, "with_try", 10 / 36)),
]

# These have benchmarks of their own, which check their answers and print their ratios.
OTHER_BENCHMARKS = {
    "grammars": "import grammars as g; g.forks(19); g.induction(); raise SystemExit(bool(g.missed))",
    "sliders": "import sliders; sliders.main()",
}


def print_result(title: str, target: float | None, result: Result) -> bool:
    ours, ratio = result.ours, result.peer_seconds / result.ours.seconds
    met = target is None or ratio >= target
    harness.print_row(
        title,
        milliseconds(ours.seconds),
        milliseconds(ours.first),
        f"{result.peer} {milliseconds(result.peer_seconds)}",
        f"{significant(ratio)}x",
        f"{significant(target)}x" if target else "",
        ("yes" if met else "NO") if target else "",
        getattr(ours.posterior, "engine", ""),
        result.note,
    )
    return met


def main(wanted: tuple[str, ...]) -> None:
    names = [*(name for name, *_ in ROWS), *OTHER_BENCHMARKS]
    if not all(any(name.startswith(start) for name in names) for start in wanted):
        raise SystemExit(f"The names are: {', '.join(names)}")
    harness.import_everything()
    harness.print_header("Workload", "Ours", "First call", "Peer", "Ratio", "Target", "Met", "Engine", "Note")
    failed = []
    for name, title, target, measure in ROWS:
        if name.startswith(wanted):
            try:
                if not print_result(title, target, measure()):
                    failed.append(name)
            except Skipped as reason:
                harness.print_row(title, *[""] * 7, f"skipped: {reason}")
            except (WrongAnswer, harness.pplkit.PPLError) as error:
                harness.print_row(title, *[""] * 5, "NO", "", repr(error))
                failed.append(name)
    for name, code in OTHER_BENCHMARKS.items():
        if name.startswith(wanted):
            print(f"\nFrom {name}.py:\n\n```", flush=True)
            if subprocess.run([sys.executable, "-c", code], cwd=HERE).returncode:
                failed.append(name)
            print("```")
    if failed:
        raise SystemExit(f"Missed or wrong: {', '.join(failed)}")


if __name__ == "__main__":
    main(tuple(sys.argv[1:]) or ("",))
