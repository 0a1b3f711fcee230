"""Ten models that the engines were not built around, against WebPPL: python benchmarks/fresh.py [ROUND] [--check]

Each has a twin with the same method and number of samples. Where ours is the default method, the twin uses MH, and its
time is scaled to our error, taken as the spread of each side's answers. Timing and set-up are as in peers.py.

--check only compares the answers, on the plain engine, so that a round can be mended without being seen.
The exit status is 1 if any answers disagree.
"""

from __future__ import annotations

import argparse
import importlib
import statistics

from models import harness
from models.harness import Case, Timing, milliseconds, significant

STANDARD_ERRORS = 5


def spread(timing: Timing) -> float:
    return max(statistics.stdev(column) for column in zip(*timing.answers, strict=True))


def agreement(ours: Timing, peer: Timing) -> str:
    standard_error = sum(spread(side) ** 2 / len(side.answers) for side in (ours, peer)) ** 0.5
    agree = abs(ours.answer - peer.answer).max() <= STANDARD_ERRORS * standard_error + 1e-7
    return "yes" if agree else f"NO: {ours.answer} against {peer.answer}"


def measure(case: Case, webppl: harness.WebPPL, **options: str) -> tuple[Timing, Timing]:
    repeats = harness.SEEDS_FOR_AN_ERROR if case.method == "auto" else harness.REPEATS
    return harness.time_ours(case, repeats, **options), webppl.time(case, repeats)


def check(cases: list[Case], webppl: harness.WebPPL) -> list[str]:
    harness.print_header("Model", "Agree")
    verdicts = []
    for case in cases:
        verdicts.append(agreement(*measure(case, webppl, engine="plain")))
        harness.print_row(case.name, verdicts[-1])
    return verdicts


def race(cases: list[Case], webppl: harness.WebPPL) -> list[str]:
    harness.print_header("Model", "Method", "Ours", "First call", "Plain", "WebPPL", "Ratio", "Agree", "Declined")
    verdicts, ratios = [], []
    for case in cases:
        ours, peer = measure(case, webppl)
        method, peer_seconds = ours.posterior.method, peer.seconds
        if case.method == "auto":
            method = f"default ({method}), equal error"
            peer_seconds = harness.time_to_equal_error(peer, spread(peer), spread(ours))
        plain = harness.time_ours(case, engine="plain").seconds if case.method == "enumerate" else None
        verdicts.append(agreement(ours, peer))
        ratios.append(peer_seconds / ours.seconds)
        harness.print_row(
            case.name,
            method,
            *map(milliseconds, (ours.seconds, ours.first, plain, peer_seconds)),
            f"{significant(ratios[-1])}x",
            verdicts[-1],
            ours.posterior.declined or "",
        )
    print(f"\nGeometric mean {significant(statistics.geometric_mean(ratios))}x; worst {significant(min(ratios))}x")
    return verdicts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("round", nargs="?", type=int, choices=[1, 2, 3], default=1)
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--only", nargs="+", metavar="MODEL", help="run just these models")
    arguments = parser.parse_args()
    file = f"round{arguments.round}"
    cases = importlib.import_module(f"models.{file}").CASES
    if arguments.only:
        cases = [case for case in cases if case.name in arguments.only]
        if len(cases) < len(set(arguments.only)):
            parser.error(f"--only takes the names of models in models/{file}.py")
    harness.import_everything()
    verdicts = (check if arguments.check else race)(cases, harness.WebPPL(file))
    if set(verdicts) != {"yes"}:
        raise SystemExit("Some answers disagree.")


if __name__ == "__main__":
    main()
