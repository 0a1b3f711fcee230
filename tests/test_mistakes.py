"""Each mistake is named, at the student's line, with a fix that works. The cells run in IPython."""

import math
import random
import re
import sys
import warnings

import pytest
from IPython.core.interactiveshell import InteractiveShell
from known_models import ENGINES
from traitlets.config import Config

import pplkit as ppl
from pplkit import ImpossibleEvidence, PPLError

PRELUDE = "from pplkit import *\nimport functools, random\nimport numpy as np\nfrom math import inf, nan"


def model(*lines, call="infer(model)"):
    return "\n".join(["def model():", *(f"    {line}" for line in lines), call])


def line(text, kind, message, wrong, right):
    return model(f"{text}  # here", "return 1"), kind, message, wrong, right


def cell(text, kind, message, wrong, right):
    return f"{text}  # here", kind, message, wrong, right


UNSEEN, OUTSIDE = "cannot see.*flip.*sample", "same choices gave a different run.*outside state"
# The cell, the built-in class, the message, and the text to replace to follow its advice.
MISTAKES = [
    line("x = random.random()", RuntimeError, UNSEEN, "random.random()", "uniform(0, 1)"),
    line("x = np.random.rand()", RuntimeError, UNSEEN, "np.random.rand()", "uniform(0, 1)"),
    line("x = flip(0.1) and random.random()", RuntimeError, UNSEEN, "random.random()", "uniform(0, 1)"),
    ("from random import choice\n" + model("return choice('ab')  # here"), RuntimeError, UNSEEN, "random", "pplkit"),
    (model("return random.Random().random()"), RuntimeError, OUTSIDE, "random.Random().random()", "uniform(0, 1)"),
    (
        "xs = []\n" + model("pass", "xs.append(flip())", "return len(xs)"),
        RuntimeError,
        OUTSIDE,
        "pass",
        "xs = []",
    ),
    *(
        (f"f = functools.cache({f})\n" + model("return f(0.5)"), RuntimeError, OUTSIDE, "functools.cache", "mem")
        for f in ["lambda p: flip(p)", "flip", "lambda p: Bernoulli(p).sample()"]
    ),
    *(
        (
            f"import pplkit as ppl\nf = functools.cache(lambda p: {draw})\nf(0.5)\n" + model("return f(0.5)"),
            RuntimeError,
            OUTSIDE,
            "functools.cache",
            "mem",
        )
        for draw in ["flip(p)", "ppl.flip(p)"]
    ),
    line("condition(flip() + flip() == 3)", ImpossibleEvidence, r"line 2, `condition\(flip", "3", "2"),
    (
        "@query\ndef die(n):\n    condition(choice([1, 2]) == n)  # here\n" + model("return sample(die(7))"),
        ImpossibleEvidence,
        r"die\(7\)",
        "7",
        "1",
    ),
    (
        model("condition(normal(0, 1) == 0.5)  # here", call="infer(model, max_runs=3000)"),
        ImpossibleEvidence,
        "within the budget.*observe",
        "condition(normal(0, 1) == 0.5)",
        "observe(Normal(0, 1), 0.5)",
    ),
    line("condition(flip)", TypeError, r"condition\(flip\(\)\)", "flip", "flip()"),
    line("condition((flip(), flip()))", TypeError, r"all\(", "(flip(), flip())", "all((flip(), flip()))"),
    line("condition(np.array([1, 2]) > 0)", TypeError, r"all\(", "np.array([1, 2]) > 0", "all(np.array([1, 2]) > 0)"),
    line("condition(Bernoulli(0.5))", TypeError, "observe", "condition(Bernoulli(0.5)", "observe(Bernoulli(0.5), 1"),
    line("condition(0.3)", TypeError, "observe", "condition(0.3)", "observe(Bernoulli(0.3), True)"),
    line("if Bernoulli(0.5): pass", TypeError, "sample", "Bernoulli(0.5)", "sample(Bernoulli(0.5))"),
    line("observe(1, Poisson(2))", TypeError, "Swap", "1, Poisson(2)", "Poisson(2), 1"),
    line("observe_all([1], Poisson(2))", TypeError, "Swap", "[1], Poisson(2)", "Poisson(2), [1]"),
    line("x = Normal(0, 1) + 1", TypeError, "lower-case", "Normal", "normal"),
    line("factor(True)", TypeError, "condition", "factor", "condition"),
    line("factor(nan)", ValueError, "nan", "nan", "0"),
    line("factor(inf)", ValueError, "inf", "(inf)", "(0)"),
    line("observe(normal(0, 1), 1)", TypeError, "Normal", "normal", "Normal"),
    line("observe(Normal(0, 1), nan)", ValueError, "nan", "nan", "0"),
    line("observe(Bernoulli(0.5), [1, 0, 1])", TypeError, "observe_all", "observe", "observe_all"),
    line("observe(Categorical('ab'), ['a', 'b'])", TypeError, "observe_all", "observe", "observe_all"),
    line("observe(Normal(0, 1), np.zeros(3))", TypeError, "observe_all", "observe", "observe_all"),
    line("observe_all(Normal(0, 1), 3)", TypeError, "use observe", "observe_all", "observe"),
    cell("infer(flip())", TypeError, "function, not its result", "flip()", "flip"),
    cell("repeat(10, flip(0.6))", TypeError, "function, not its result", "flip", "lambda: flip"),
    cell("mem(flip())", TypeError, "function, not its result", "flip", "lambda: flip"),
    cell("infer(lambda n: flip())", TypeError, "no arguments", " n:", ":"),
    cell("flip(1.1)", ValueError, "p must.*0 to 1", "1.1", "1"),
    cell("flip(nan)", ValueError, "p must", "nan", "1"),
    cell("Normal(0, -1)", ValueError, "sigma must.*above 0", "-1", "1"),
    cell("Normal(nan, 1)", ValueError, "mu must", "nan", "0"),
    cell("Binomial(2.5, 0.5)", ValueError, "n must.*whole", "2.5", "2"),
    cell("Uniform(1, 0)", ValueError, "low.*high", "1, 0", "0, 1"),
    cell("Dirichlet([1, nan])", ValueError, "alphas", "nan", "1"),
    cell("choice('ab', [1, nan])", ValueError, "weight", "nan", "1"),
    cell("Gamma(1, 10)", TypeError, "rate=10.*scale=10", "10", "rate=10"),
    cell("Categorical([0.2, 0.8])", ValueError, "look like weights", "[0.2", "range(2), [0.2"),
    cell("Categorical(np.array([0.5, 0.5]))", ValueError, "look like weights", "Categorical", "choice"),
    cell("infer(flip, sampels=10)", TypeError, "'samples'", "sampels", "samples"),
    cell("infer(flip, method='mcmc', samples=8)", ValueError, "'mh'", "mcmc", "mh"),
    cell("infer(flip, engine='plane')", ValueError, "'plain'", "plane", "plain"),
    cell("infer(flip, 'prior', burn=10, samples=8)", TypeError, "'mh'", "prior", "mh"),
    *(
        cell(call, RuntimeError, r"infer\(model\)", call, f"infer(lambda: {call})")
        for call in ["condition(True)", "factor(0)", "observe(Normal(0, 1), 0)"]
    ),
    (
        model("return normal(0, 1)  # here", call="infer(model, 'enumerate')"),
        ValueError,
        "line 2.*importance.*mh",
        "enumerate",
        "importance",
    ),
    (
        "def e(): return ('+', e(), e()) if flip(0.6) else 'x'  # here\ninfer(e, 'prior', samples=50, seed=1)",
        RecursionError,
        "may never end",
        "0.6",
        "0.3",
    ),
    (
        "@query\ndef f(n):\n    return sample(f(n)) if n else 0  # here\nf(2)",
        RecursionError,
        r"f\(2\) -> f\(2\)",
        "(f(n))",
        "(f(n - 1))",
    ),
    (
        "inner = infer(lambda: normal(0, 1) > 9)\n" + model("observe(inner, flip())  # here"),
        RuntimeError,
        "sampled",
        "normal(0, 1) > 9",
        "flip(1e-19)",
    ),
]


@pytest.fixture(scope="module")
def shell():
    main = sys.modules["__main__"]
    InteractiveShell.clear_instance()
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}), colors="nocolor")
    shell._showtraceback = lambda kind, error, lines: setattr(shell, "shown", "\n".join(lines))
    yield shell
    InteractiveShell.clear_instance()
    sys.modules["__main__"] = main


def run(shell, source):
    shell.run_cell(PRELUDE).raise_error()
    ppl.set_seed(1)
    random.seed(1)
    result = shell.run_cell(source + "\nNone", store_history=True)
    assert result.error_before_exec is None
    return result.error_in_exec


@pytest.mark.parametrize(("source", "kind", "message", "wrong", "right"), MISTAKES, ids=[row[0] for row in MISTAKES])
def test_mistake(shell, monkeypatch, source, kind, message, wrong, right):
    monkeypatch.delitem(sys.modules, "distributed", raising=False)  # beside Dask, `random` is not watched
    error = run(shell, source)
    assert isinstance(error, PPLError)
    assert isinstance(error, kind)
    assert re.search(message, str(error), re.DOTALL), str(error)
    last = re.findall(r"^-*> *\d+ (.*)", re.sub(r"\x1b\[[\d;]*m", "", shell.shown), re.MULTILINE)[-1]
    assert last.strip() in source
    assert "# here" in last or "# here" not in source
    assert run(shell, source.replace(wrong, right)) is None


@pytest.mark.parametrize("engine", ENGINES)
def test_the_users_own_errors_pass_through(engine):
    with pytest.raises(KeyError) as caught:
        ppl.infer(lambda: {True: 1}[ppl.flip()], engine=engine)
    assert type(caught.value) is KeyError
    assert caught.traceback[-1].name == "<lambda>"


def test_an_unseen_value_of_a_chosen_sampler_warns_once():
    inner = ppl.infer(lambda: 0, "prior", samples=10)
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        ppl.infer(lambda: ppl.observe(inner, ppl.choice(range(4))))
    assert len(seen) == 1
    assert "sampled" in str(seen[0].message)
    assert seen[0].filename == __file__


def test_a_private_generator_on_one_branch_is_named():
    with pytest.raises(PPLError, match="randomness"):
        ppl.infer(lambda: ppl.choice(range(7)) == 6 and random.Random().random())


def test_a_result_that_draws_after_its_run_is_refused():
    with pytest.raises(PPLError):
        ppl.infer(lambda: (ppl.flip() for _ in range(2)))


@pytest.mark.parametrize("engine", ["auto", "plain"])
def test_observe_all_refuses_a_process_and_its_advice_works(engine):
    coin = ppl.BetaBernoulli(1, 1)
    with pytest.raises(ppl.PPLError, match="absorb_all"):
        ppl.infer(lambda: ppl.observe_all(coin, [True, True]), engine=engine)
    learned = ppl.infer(lambda: ppl.factor(coin.absorb_all([True, True]).log_evidence), engine=engine)
    assert learned.log_evidence == pytest.approx(math.log(1 / 3))


@pytest.mark.parametrize("typed", ["Red", " red", "redd"])
@pytest.mark.parametrize("engine", ["auto", "plain"])
def test_a_misspelt_observation_is_shown_beside_the_nearest_label(typed, engine):
    def model():
        share = ppl.choice([1, 2])
        ppl.observe_all(ppl.Categorical({"red": share, "blue": 1}), ["blue", typed])
        return share

    with pytest.raises(ImpossibleEvidence, match=f"observed '{typed}', which Categorical.*Did you mean 'red'"):
        ppl.infer(model, engine=engine)


@pytest.mark.skipif(sys.version_info < (3, 11), reason="a bare raise restores the whole traceback")
@pytest.mark.parametrize("caller", [ppl.infer, ppl.explore])
def test_a_scripts_traceback_has_only_its_own_frames(caller):
    with pytest.raises(ZeroDivisionError) as caught:
        caller(lambda: 1 / 0)
    assert [str(entry.path) for entry in caught.traceback] == [__file__] * 2


@pytest.mark.parametrize("method", ["auto", "enumerate", "prior", "rejection", "importance", "mh", "smc"])
@pytest.mark.parametrize("engine", ENGINES)
def test_a_model_without_a_return_gets_a_hint_and_no_error(method, engine):
    def forgetful():
        ppl.condition(ppl.flip())

    assert re.search("Every run returned None.*`return`", str(ppl.viz(ppl.infer(forgetful, method, engine=engine))))


def test_a_model_that_only_sometimes_returns_none_gets_no_hint():
    sometimes = ppl.infer(lambda: ppl.choice([None, 1]))
    assert "None" not in sometimes.summary() + sometimes.given(lambda x: x is None).summary()


@pytest.mark.parametrize("weight", [lambda: ppl.uniform(0, 1), lambda: ppl.choice([0.2, 0.8])])
@pytest.mark.parametrize("engine", ENGINES)
def test_a_value_outside_the_support_is_named_first(weight, engine):
    with pytest.raises(ImpossibleEvidence, match=r"^One run observed 15, which Binomial\(n=14") as caught:
        ppl.infer(lambda: ppl.observe(ppl.Binomial(14, weight()), 15), engine=engine, max_runs=500)
    assert "condition(" not in str(caught.value)


def test_an_observation_that_rejects_few_runs_does_not_take_the_blame():
    def model():
        x = ppl.uniform(0, 1)
        ppl.observe(ppl.Uniform(0, x), 0.2)
        ppl.condition(x == 0.5)

    with pytest.raises(ImpossibleEvidence, match=r"^No run.*condition\(draw == value\).*observed 0\.2"):
        ppl.infer(model, "importance", samples=500, engine="plain", seed=1)
