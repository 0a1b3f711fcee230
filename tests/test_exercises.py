"""`Exercise`: what passes, what does not, and what the student is told."""

import re
from fractions import Fraction
from math import inf, nan
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from kernel_helpers import COIN, in_process_notebook
from scipy import stats

from pplkit import (
    Bernoulli,
    Beta,
    Binomial,
    Categorical,
    Dirichlet,
    Exercise,
    Multinomial,
    PPLError,
    beta,
    binomial,
    choice,
    condition,
    dirichlet,
    flip,
    infer,
    normal,
    observe,
    query,
    repeat,
    set_seed,
    uniform,
)

TWO_COINS = Categorical({0: 1, 1: 2, 2: 1})


@pytest.fixture(autouse=True)
def seeded():
    set_seed(0)


@pytest.fixture
def notebook():
    with in_process_notebook() as notebook:
        yield notebook


def coin(heads):
    weight = uniform(0, 1)
    observe(Binomial(15, weight), heads)
    return weight


@pytest.mark.parametrize(
    ("expected", "right", "wrong"),
    [
        (1 / 3, [0.333, Fraction(1, 3), np.float32(1 / 3)], [0.34, nan, inf, "0.333", Bernoulli(1 / 3), [1 / 3]]),
        (4e-4, [4.02e-4], [0, 5e-4]),
        (3e-14, [3.01e-14], [0, 9e-13]),
        (0, [0.1 + 0.2 - 0.3], [1e-6]),
        (10**20 + 1, [10**20 + 1], [10**20]),
        ([1, 2], [range(1, 3), pd.Series([1, 2])], [range(2), [1, None]]),
        ({"a"}, [{"a": 1}.keys()], [{"b": 1}.keys()]),
        (Categorical([0, 1, 2]), [dict.fromkeys(range(3), 0.33)], [dict.fromkeys(range(3), 0.1)]),
        (Bernoulli(0.5), [pd.Series([True, False] * 500)], [{True: 1, False: 1}]),
        (Dirichlet([1, 2, 3]), [Dirichlet([1, 2, 3]), lambda: dirichlet([1, 2, 3])], [Dirichlet([2, 4, 6])]),
        (Multinomial(2, [0.5, 0.5]), [lambda: (n := binomial(2, 0.5), 2 - n)], [lambda: (1, 1)]),
        (
            stats.multivariate_normal([0, 0]),
            [lambda: (normal(0, 1), normal(0, 1))],
            [lambda: [normal(0, 1)] * 2, lambda: normal(0, 1)],
        ),
        (infer(lambda: (flip(), 1)), [lambda: [flip(), 1]], [lambda: [flip(), 0]]),
        (1000, [1000.0, np.int64(1000)], [1001]),
        (-inf, [-inf], [inf, -1e300]),
        (False, [False, " No ", np.False_], [True, "yes", "perhaps", 0.2]),
        ("Explaining away", ["explaining  AWAY.", "explaining\u00a0away\n"], ["explaining", "", 3]),
        ([1, "a", 0.5], [(1, "A", 0.501)], [[1, "a"], ["a", 1, 0.5], 1]),
        ({"cold", "fever"}, [["Fever", "cold"]], [{"cold"}, {"cold", "fever", "cough"}, "cold"]),
        (
            TWO_COINS,
            [lambda: flip() + flip(), Binomial(2, 0.5), stats.binom(2, 0.5), {0: 0.25, 1: 0.5, 2: 0.25}],
            [lambda: 2 * flip(), lambda: binomial(2, 0.505), lambda: "one", lambda: (0, 1), lambda: uniform(0, 2), 1],
        ),
        (stats.beta(15, 2), [lambda: coin(14), Beta(15, 2)], [lambda: coin(13), flip, lambda: "high"]),
        (Categorical([("a", 0.3), ("b", 0.1)]), [lambda: choice([["A ", 0.1 * 3], ["b", 0.1]])], [lambda: ("a", 0.3)]),
        (Categorical({"a": 1, "A": 3}), [lambda: choice("aAAA")], [lambda: "A", lambda: choice("aaaA")]),
    ],
)
def test_what_passes(expected, right, wrong):
    exercise = Exercise(expected)
    assert [exercise.check(answer).status for answer in right] == ["right"] * len(right)
    for feedback in map(exercise.check, wrong):
        assert feedback.status == "wrong" and not feedback and "could not be checked" not in repr(feedback)


@pytest.mark.parametrize("method", ["auto", "importance", "rejection", "mh"])
def test_sampling_noise_neither_fails_a_right_model_nor_saves_a_wrong_one(method):
    exercise = Exercise(Beta(15, 2))
    samples = {"importance": 8000, "rejection": 1000, "mh": 12_000}.get(method)
    for seed in range(3):
        assert exercise.check(infer(lambda: coin(14), method, samples=samples, seed=seed))
    assert not exercise.check(infer(lambda: coin(13), method, samples=samples))


def test_too_few_samples_prove_nothing():
    exercise = Exercise(Beta(15, 2))
    assert "too few" in repr(exercise.check(repeat(50, lambda: beta(15, 2))))
    assert exercise.check(repeat(1000, lambda: beta(15, 2)))


def test_samples_that_also_fit_a_mistake_do_not_pass():
    exercise = Exercise(Bernoulli(0.5), mistakes={"Nearly.": Bernoulli(0.52)})
    assert "Take more" in repr(exercise.check([True] * 510 + [False] * 490))
    assert exercise.check([True, False] * 20_000)


def test_a_function_of_arguments_may_be_a_model_or_return_distributions():
    def at_least(n):
        side = choice(range(1, 7))
        condition(side >= n)
        return side

    exercise = Exercise({n: Categorical(range(n, 7)) for n in (1, 5)})
    assert all(map(exercise.check, [at_least, query(at_least), lambda n: stats.randint(n, 7)]))
    feedback = exercise.check(lambda n: at_least(1))
    assert "1 of 2" in repr(feedback) and "given 5" in repr(feedback)
    assert "yours: 1: 0.167" in str(feedback.picture) and "expected: 1: 0," in str(feedback.picture)


def test_the_hint_fits_the_mistake_and_the_answer_stays_hidden():
    exercise = Exercise({"a": 0.154, "b": 2}, hint="General.", mistakes={"Base rate.": {"a": 0.9}}, tol={"a": 0.01})
    assert exercise.check({"a": 0.9, "b": 2}).hint == "Base rate."
    feedback = exercise.check({"a": 0.5, "b": 2})
    assert feedback.hint == "General." and "a: 0.5 is too high" in repr(feedback) and "154" not in repr(feedback)
    assert exercise.check({" A": 0.16, "b": 2})
    assert "as a fraction" in repr(Exercise(0.4).check("40%"))
    assert "Did you mean 'a'" in repr(exercise.check({"aa": 0.154}))


def test_a_part_may_be_left_for_later():
    exercise = Exercise({"a": 1, "b": 2})
    for answer in {"a": 1, "b": ...}, {"a": 1}:
        feedback = exercise.check(answer)
        assert not feedback and repr(feedback) == "Right so far. Still to do: b."
    assert exercise.check({"a": 3, "b": ...}).status == "wrong"


def empty():
    """Only a docstring."""


def left_by_nbgrader(*arguments):
    raise NotImplementedError


@pytest.mark.parametrize("answer", [..., None, empty, query(empty), lambda: ..., left_by_nbgrader, infer(lambda: ...)])
def test_placeholders_are_unattempted(answer):
    for exercise in Exercise(TWO_COINS), Exercise({3: 1}), Exercise(1, view=lambda function: function() + 1):
        assert repr(exercise.check(answer)) == "Not attempted yet."


@pytest.mark.parametrize(
    ("expected", "answer"),
    [({"a"}, {...}), ([[1, 2]], [[..., ...]]), (TWO_COINS, {0: ..., 1: ...}), (TWO_COINS, lambda: (flip(), ...))],
)
def test_a_template_with_gaps_is_unattempted(expected, answer):
    assert Exercise(expected).check(answer).status == "unattempted"


def test_a_constant_function_is_an_attempt():
    assert Exercise({1: 0, 2: 0}).check(lambda n: 0)


def test_a_students_error_is_reported_with_its_line():
    def divides():
        return 1 / flip()

    def forgets():
        flip()

    exercise = Exercise(TWO_COINS)
    assert re.search(r"ZeroDivisionError.*\nAt line \d+: return 1 / flip\(\)", repr(exercise.check(divides)))
    assert "returns nothing" in repr(exercise.check(forgets))
    assert "calls coin(), but your function takes (heads)" in repr(exercise.check(coin))


@pytest.mark.parametrize(
    ("expected", "options", "message"),
    [
        (flip, {}, "give its distribution"),
        (None, {}, "cannot be an expected answer"),
        (nan, {}, "cannot be an expected answer"),
        ({}, {}, "not empty"),
        ({"a": {"b": 1}}, {}, "Categorical"),
        (1, {"tol": -1}, "tol"),
        ({"a": 1}, {"tol": {"b": 1}}, "keys among 'a'"),
        (1, {"view": 3}, "view"),
        (1, {"mistakes": {2: "Too many."}}, "each hint to its wrong answer"),
        ({"a": 1}, {"mistakes": {"Too many.": 2}}, "keys among 'a'"),
        (0.5, {"mistakes": {"Close.": 0.501}}, "would pass"),
    ],
)
def test_an_instructors_mistake_is_named(expected, options, message):
    with pytest.raises(PPLError, match=message):
        Exercise(expected, **options)


def test_each_check_shows_once_and_a_wrong_posterior_is_drawn(notebook):
    notebook.run(COIN)
    notebook.run(
        "Exercise(Categorical({0.25: 1, 0.75: 27})).check(belief)\nExercise(Categorical([0.25])).check(belief)"
    )
    right, wrong, picture = notebook.outputs
    assert right["text/plain"] == "✓ Right." and "Not yet" in wrong["text/html"]
    assert "image/png" in picture and "yours" in picture["text/plain"]


def test_text_stays_text(notebook):
    notebook.run("Exercise('a', hint='<i>$x$').check('<script>')")
    (html,) = [output["text/html"] for output in notebook.outputs]
    assert "&lt;script&gt;" in html and "<i>" not in html and "$x$" not in html


def test_the_instructors_page_runs():
    page = (Path(__file__).parent.parent / "docs" / "teaching.md").read_text("utf-8")
    blocks = re.findall(r"```python\n(.*?)```", page, re.S)
    assert blocks
    exec("\n".join(blocks), {})
