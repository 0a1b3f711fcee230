"""`%load_ext pplkit` and `%%ppl`, in an in-process shell."""

import ast
import inspect
import linecache
import math
import traceback

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_helpers import COIN, WIDGET, heavy_given, in_process_notebook
from pytest import approx

import pplkit
from pplkit.errors import ImpossibleEvidence, PPLError


@pytest.fixture
def notebook():
    with in_process_notebook() as notebook:
        yield notebook


def test_loading_imports_the_public_names_and_leaves_the_users_own(capsys):
    with in_process_notebook(load=False) as notebook:
        notebook.run("gamma = 0.9\nfrom random import choice\nfrom pplkit import flip\n%load_ext pplkit")
        assert notebook["gamma"] == 0.9
        assert notebook["choice"].__module__ == "random"
        assert all(notebook[name] is getattr(pplkit, name) for name in set(pplkit.__all__) - {"gamma", "choice"})
        assert "your own choice, gamma alone" in capsys.readouterr().out


def test_reloading_is_silent_and_keeps_the_models(notebook, capsys):
    notebook.run(COIN)
    notebook.run("%reload_ext pplkit")
    assert capsys.readouterr().out == ""
    assert notebook.run("%ppl query weight").prob(0.75) == heavy_given(3)


@pytest.mark.parametrize(("magic", "words"), [("%%ppl", ["--as NAME", "slider("]), ("%ppl", ["retract", "--on NAME"])])
def test_help(notebook, capsys, magic, words):
    notebook.shell.display_page = True
    notebook.shell.set_hook("show_in_pager", lambda _, data, **__: print(data["text/plain"]))
    notebook.run(magic + "?")
    text = capsys.readouterr().out
    assert all(word in text for word in words)


def test_a_cell_shows_its_controls_and_its_picture_as_two_outputs(notebook):
    assert notebook.run(COIN) is None
    controls, picture = notebook.outputs
    assert set(controls) == {WIDGET, "text/plain"}
    assert controls["text/plain"].endswith("heads = 3")
    assert "image/png" in picture and "text/html" not in picture
    assert "0.964" in picture["text/plain"]  # 27 / 28
    assert notebook["belief"].prob(0.75) == heavy_given(3)
    assert notebook["belief"].names == "weight"


def test_a_cell_without_controls_shows_only_its_picture(notebook):
    notebook.run("%%ppl\nflip()")
    assert ["image/png" in output for output in notebook.outputs] == [True]


def test_the_name_and_the_picture_follow_the_slider(notebook):
    notebook.run(COIN)
    picture = notebook.outputs[1]
    before = picture["image/png"]
    notebook.controls()["heads"].value = 1
    assert notebook["belief"].prob(0.75) == heavy_given(1)
    assert picture["image/png"] != before
    assert len(notebook.outputs) == 2


def test_a_slider_does_not_take_back_a_name_that_was_reused(notebook):
    notebook.run(COIN)
    heads = notebook.controls()["heads"]
    notebook.run("%%ppl --as belief\nflip(0.125)")
    heads.value = 0
    assert notebook["belief"].prob(True) == approx(0.125)

    notebook.run(COIN)
    heads = notebook.controls()["heads"]
    notebook.run("belief = 'mine'")
    heads.value = 0
    assert notebook["belief"] == "mine"


def test_one_seed_serves_all_moves(notebook):
    notebook.run("%%ppl prior samples=50 --as x\nnormal(slider(0, 5, value=1, label='mu'), 1)")
    first, mu = list(notebook["x"].samples), notebook.controls()["mu"]
    mu.value = 3
    assert list(notebook["x"].samples) == approx([x + 2 for x in first])
    mu.value = 1
    assert list(notebook["x"].samples) == first


def test_seeds(notebook):
    def draws(line=""):
        return list(notebook.posterior("uniform(0, 1)", f"prior samples=5 {line}").samples)

    assert draws() != draws()
    assert draws("seed=0") == draws("seed=0")
    notebook.run("set_seed(1)")
    first = draws()
    notebook.run("set_seed(1)")
    assert draws() == first


def test_impossible_evidence_replaces_the_picture_until_the_slider_comes_back(notebook):
    notebook.run(COIN)
    heads, picture = notebook.controls()["heads"], notebook.outputs[1]
    heads.value = 4
    assert "image/png" not in picture
    assert "observe(Binomial(3, weight), heads)" in picture["text/plain"]
    assert notebook["belief"].prob(0.75) == heavy_given(3)
    heads.value = 2
    assert "image/png" in picture
    assert notebook["belief"].prob(0.75) == heavy_given(2)


def test_the_first_position_may_be_impossible(notebook):
    notebook.run(COIN)
    notebook.run(COIN.replace("value=3", "value=4"))
    assert "image/png" not in notebook.outputs[1]
    assert notebook["belief"].prob(0.75) == heavy_given(3)
    notebook.controls()["heads"].value = 0
    assert "image/png" in notebook.outputs[1]
    assert notebook["belief"].prob(0.75) == heavy_given(0)


def test_impossible_evidence_without_controls_is_an_error(notebook):
    notebook.fails("%%ppl\nx = flip()\ncondition(x + x == 3)\nx", ImpossibleEvidence, "line 3")


def test_the_students_own_error_shows_after_a_drag_and_is_raised_at_the_start(notebook):
    notebook.run("%%ppl\nn = slider(0, 2)\nflip(1 / n)")
    notebook.controls()["n"].value = 0
    assert "ZeroDivisionError" in notebook.outputs[1]["text/plain"]
    assert "line 3" in notebook.outputs[1]["text/plain"]
    notebook.fails("%%ppl\nn = slider(0, 2, value=0)\nflip(1 / n)", ZeroDivisionError, "zero")
    assert notebook.outputs == []


def test_a_cell_may_rebind_the_names_that_it_reads(notebook):
    notebook.run("data = [1, 2, 3, 4]\nn = 2")
    assert notebook.posterior("data = data[:n]\nsum = sum(data)\nn += sum\nn").prob(5) == 1
    assert notebook.posterior("beta = beta(2, 6)\nbeta", "prior samples=2000 seed=1").mean() == approx(0.25, abs=0.02)
    assert (notebook["data"], notebook["n"], notebook["beta"]) == ([1, 2, 3, 4], 2, pplkit.beta)
    assert "sum" not in notebook.shell.user_ns


def test_names_are_bound_when_the_cell_runs_and_objects_are_not_copied(notebook):
    notebook.run("data = original = [1, 2, 3]")
    notebook.run("%%ppl --as total\nn = slider(1, len(data))\n(lambda: sum(data[:n]))()")
    n = notebook.controls()["n"]
    notebook.run("data = [100, 200, 300]")
    n.value = 3
    assert notebook["total"].prob(6) == 1
    notebook.run("original[0] = 10")
    n.value = 1
    assert notebook["total"].prob(10) == 1


def test_a_query_sees_the_slider_move(notebook):
    notebook.run("%%ppl --as x\np = slider(0, 1, value=0.5)\n@query\ndef inner():\n    return flip(p)\nsample(inner())")
    notebook.controls()["p"].value = 0.25
    assert notebook["x"].prob(True) == approx(0.25)


@pytest.mark.parametrize("body", ["x = gamma(2, rate=1)\nx", "gamma = gamma(2, rate=1)\ngamma"])
def test_a_hidden_function_is_named_and_the_advice_works(notebook, body):
    notebook.run("gamma = 0.9")
    error = notebook.fails(f"%%ppl\n{body}", PPLError, r"gamma = 0\.9 hides pplkit's function gamma")
    notebook.run(str(error).rpartition("run: ")[2])
    assert notebook.posterior(body, "prior samples=2000 seed=1").mean() == approx(2, abs=0.15)


def test_a_cell_may_define_its_own_function_under_a_hidden_name(notebook):
    notebook.run("gamma = 0.9")
    assert notebook.posterior("def gamma(x):\n    return x + 1\ngamma(1)").prob(2) == 1


@pytest.mark.parametrize(
    "body",
    [
        "flip(0.25)",
        "return flip(0.25)",
        "return(flip(0.25))",
        "x = flip(0.25); x;",
        "x = flip(0.25)\r\nx  # the query\r\n\r\n# done\r\n",
        "    x = flip(0.25)\n# at the margin\n    x",
        "\tif True:\n\t\tx = flip(0.25)\n\tx",
        "if True:\n\tx = flip(0.25)\nx",
        "(flip(\n0.25\n))",
        "x = \\\nflip(0.25)\nx",
        "é = 'é'; p = slider(0, 1, value=0.25); flip(p)",
        "p = slider(\n    0, 1,  # the ends\n    value=0.25,\n) * 1\nflip(p)",
        "slider(0, 4, value=1) > choice(range(4))",
        "text = '''a\nb\n  c'''\nflip(0.25) and text == 'a\\nb\\n  c'",
        "text = f'''{1}\nb'''\nflip(0.25) and text == '1\\nb'",
        "import math\ndef f(n):\n    return flip() and (n == 0 or f(n - 1))\nf(math.floor(1.5))",
        "n = 0\ndef count():\n    nonlocal n\n    n += flip()\ncount()\ncount()\nn == 2",
        "class Coin:\n    p = 0.25\nflip(Coin.p)",
        "try:\n    x = 1 / choice([0, 1, 1, 1])\nexcept ZeroDivisionError:\n    x = None\nx is None",
        "model(0.25)",
    ],
)
def test_bodies_as_people_type_them(notebook, body):
    notebook.run("model = flip")
    assert notebook.posterior(body).prob(True) == approx(0.25)


@pytest.mark.parametrize(
    ("body", "line", "message"),
    [
        ("x = flip()\nobserve(Bernoulli(0.5), x)", 3, "last line .* is the query"),
        ("x = flip()\ncondition(x)", 3, "last line .* is the query"),
        ("x = flip()\nprint(x)", 3, "last line .* is the query"),
        ("x = flip()", 2, "is the query.*says just: x"),
        ("def f():\n    return flip()", 2, r"calls it: f\("),
        ("if flip():\n    1\nelse:\n    2", 2, "is the query"),
        ("# nothing yet", 1, "no code"),
        ("if flip():\n    return 1\n2", 3, "Only the last line"),
        ("n = 0\ndef f():\n    global n\nn", 4, "nonlocal n"),
        ("from math import *\npi", 2, "earlier cell"),
        ("yield 1\n1", 2, "cannot yield"),
        ("x = 1\nbreak\nx", 3, "outside loop"),
        ("x = 1\nchoice([\u201ca\u201d, \u201cb\u201d])", 3, "curly quotes"),
        ("x =\u00a0flip()\nx", 2, "non-breaking space"),
        ("x = flip(\nx", 2, "never closed"),
        ("  x = flip()\nx", 3, "indented less"),
        ("x = flip()\n%ppl query x", 3, "cell of its own"),
        ("x = 1\ny = flip(1.1)\ny", 3, "1.1"),
        ("x = 1\ny = slider(5, 1)\ny", 3, "low < high"),
        ("n = choice([1, 2])\nk = slider(0, n)\nk", 3, "uses n, which belongs to the model"),
        ("xs = [slider(0, top) for top in (1, 2)]\nxs", 2, "uses top, which belongs to the model"),
        ("k = slider(0, later)\nlater = 3\nk", 2, "uses later, which belongs to the model"),
        ("f'{slider(0, 2)}'", 2, "f-string"),
    ],
)
def test_mistakes_are_named_at_the_students_line(notebook, body, line, message):
    notebook.run("n = top = 5")
    error = notebook.fails(f"%%ppl\n{body}", PPLError, message)
    *_, (frame, number) = traceback.walk_tb(pplkit.errors.user_traceback(error))
    assert number == line
    assert "%%ppl" in linecache.getline(frame.f_code.co_filename, 1)
    assert "run_cell_magic" not in notebook.traceback


@pytest.mark.parametrize(
    "line",
    [
        "%%ppl prior samples=20 --as x",
        "%%ppl   PRIOR   samples = 2 * n   --as   x  ",
        "%%ppl\tprior\tsamples=20\t--as\tx\r",
        "%%ppl --as=x prior, samples=20;",
        "%%ppl 'prior' samples=max(n, 20, key=abs) engine=plain \u2014as x  # samples=3",
        "%%ppl samples=len({'a b', 'c=#'}) * n method=Prior engine='plain' --as x",
        "%%ppl method=chosen samples=20 if n == 10 else 1 --as x",
        "# A comment\n\n  # and another\n%%ppl prior samples=20 --as x",
    ],
)
def test_first_lines_as_people_type_them(notebook, line):
    notebook.run("n, prior, plain, chosen = 10, Beta(1, 1), 3, 'prior'")
    notebook.run(f"{line}\nuniform(0, 1)")
    assert (notebook["x"].method, len(notebook["x"].samples)) == ("prior", 20)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%%ppl mcmc", "'mh'"),
        ("%%ppl mh sampels=10", "samples"),
        ("%%ppl mh 100", "option=value"),
        ("%%ppl mh --samples 100", "option=value"),
        ("%%ppl as belief", "--as NAME"),
        ("%%ppl samples=10 -as belief", "--as NAME"),
        ("%%ppl --as", "name of a variable"),
        ("%%ppl --as 2nd", "name of a variable"),
        ("%%ppl samples=", "one Python expression"),
        ("%%ppl samples=10,000", "without commas"),
        ("%%ppl samples=many", "uses many"),
        ("%%ppl mh method=prior", "twice"),
        ("%%ppl model=flip", "cell's body"),
        ("%%ppl engine=\u201cplain\u201d", "curly quotes"),
        ("x = 1\n%%ppl", "first line"),
    ],
)
def test_mistakes_in_the_first_line(notebook, line, message):
    notebook.fails(f"{line}\nflip()", PPLError, message)


def test_a_comment_above_the_magic_keeps_the_line_numbers(notebook):
    notebook.fails("# Two coins\n%%ppl\nx = flip()\ncondition(x == 2)\nx", ImpossibleEvidence, "line 4")


def test_an_option_may_be_a_control(notebook):
    notebook.run("%%ppl prior samples=slider(10, 1000, log=True) --as x\nflip()")
    assert len(notebook["x"].samples) == 100
    notebook.controls()["samples"].value = 31.6
    assert len(notebook["x"].samples) == 32


def test_there_is_one_control_for_each_place_and_it_is_named_after_its_variable(notebook):
    notebook.run("import pplkit as ppl\nouter = slider(0, 8)")
    notebook.run(
        "%%ppl --as x\n"
        "a, b = slider(0, 2), ppl.menu([10, 20])\n"
        "many = [slider(0, 2) for _ in range(3)]\n"
        "table = {'red': slider(0, 2), 'blue': slider(0, 2, label='How blue')}\n"
        "d = Normal(mu=slider(0, 2), sigma=1)\n"
        "def f(depth=slider(0, 2)): return depth\n"
        "pair = slider(0, 2) + slider(0, 4)\n"
        "a + b + sum(many) + sum(table.values()) + d.mean() + f() + pair + outer + len(textbox('ab'))"
    )
    controls = notebook.controls()
    assert list(controls) == ["a", "b", "many", "red", "How blue", "mu", "depth", "pair", "pair_2", "outer", "len"]
    assert notebook["x"].prob(1 + 10 + 3 + 2 + 1 + 1 + 3 + 4 + 2) == 1
    controls["many"].value, controls["b"].value, controls["len"].value = 2, "20", ""
    assert notebook["x"].prob(1 + 20 + 6 + 2 + 1 + 1 + 3 + 4) == 1


@pytest.mark.parametrize(
    ("body", "names"),
    [
        ("flip(menu([0.1, 0.5]))", ["flip"]),
        ("flip(p=menu([0.1, 0.5]))", ["p"]),
        ("x = flip(menu([0.1, 0.5]))\nx += slider(0, 2)\nx", ["x", "x_2"]),
        ("observe(Binomial(slider(4, 8), 0.5), slider(0, 4))\n1", ["Binomial", "observe"]),
        ("def depth():\n    return slider(0, 2)\ndepth()", ["depth"]),
        ("menu([1, 2])", ["menu"]),
    ],
)
def test_a_control_with_no_variable_is_named_after_the_function_that_gets_it(notebook, body, names):
    notebook.posterior(body)
    assert list(notebook.controls()) == names


def test_a_control_left_in_the_notebook_shows_only_if_the_cell_reads_it(notebook):
    notebook.run("k = slider(0, 4)")
    assert notebook.posterior("k = slider(0, 10)\nk").prob(5) == 1
    assert list(notebook.controls()) == ["k"]
    assert notebook.posterior("k = k + 1\nk").prob(3) == 1
    assert notebook.posterior("if flip():\n    k = 0\nk").prob(2) == approx(0.5)


def test_evidence_can_be_added_when_the_method_is_a_menu(notebook):
    notebook.run("%%ppl method=menu(['enumerate', 'prior'])\nn = flip() + flip()\nn")
    method = notebook.controls()["method"]
    assert notebook.run("%ppl condition n > 0\n%ppl query n").prob(2) == approx(1 / 3)
    method.value = "prior"
    notebook.fails("%ppl condition n > 1", PPLError, "ignores evidence")


@pytest.mark.parametrize("body", ["...", "# Your model\n...  # here\n"])
def test_a_blank_cell_is_quiet_and_its_check_says_unattempted(notebook, body):
    notebook.run(COIN)
    heads = notebook.controls()["heads"]
    notebook.run(f"%%ppl --as belief\n{body}")
    assert notebook.outputs == []
    heads.value = 0
    notebook.run("%ppl condition weight > 0.5\nanswer = %ppl --on belief query weight")
    for name in "belief", "answer":
        assert notebook.run(f"Exercise(Bernoulli(0.5)).check({name})").status == "unattempted"


def test_a_function_of_the_users_called_menu_is_not_a_control(notebook):
    assert notebook.posterior("def menu(day):\n    return 'soup'\nmenu(1)").prob("soup") == 1
    assert len(notebook.outputs) == 1


def test_the_model_is_a_function_whose_source_can_be_recovered(notebook, monkeypatch):
    models = []
    monkeypatch.setattr("pplkit.notebook.models.infer", lambda m, *_, **__: models.append(m) or pplkit.infer(m))
    notebook.run(COIN)
    notebook.run("%ppl let toss = flip(weight)\n%ppl condition toss\n%ppl query weight")
    for model, expected in [(models[0], heavy_given(3)), (models[-1], approx(81 / 82))]:
        rebuilt = dict(model.__globals__)
        exec(compile(ast.parse(inspect.getsource(model)), "rebuilt", "exec"), rebuilt)
        assert pplkit.infer(rebuilt[model.__name__]).prob(0.75) == expected


def test_text_is_shown_as_typed(notebook):
    notebook.run("%%ppl\nk = slider(0, 1, label='<b>$x_1$ & _y')\ncondition(k == len('<i>$a$'))\nk")
    escaped = "&lt;b&gt;<span>$</span>x_1<span>$</span> &amp; _y"
    assert any(escaped in str(getattr(widget, "value", "")) for widget in notebook.widgets())
    assert notebook.controls() == {}
    assert "&lt;i&gt;<span>$</span>a" in notebook.outputs[1]["text/html"]


def test_layout_never_changes_the_meaning(notebook):
    @settings(max_examples=25, derandomize=True, deadline=None, database=None)
    @given(
        weights=st.lists(st.integers(1, 9), min_size=1, max_size=3),
        indent=st.sampled_from(["", " ", "    ", "\t"]),
        ending=st.sampled_from(["\n", "\r\n", ";\n", "  # é \u201cnote\u201d\n", "\n\n"]),
        last=st.sampled_from(["{}", "return {}", "({})"]),
    )
    def check(weights, indent, ending, last):
        lines = [f"x{i} = flip(slider(0, 10, value={weight}) / 10)" for i, weight in enumerate(weights)]
        lines.append(last.format(" and ".join(f"x{i}" for i in range(len(weights)))))
        posterior = notebook.posterior("".join(indent + line + ending for line in lines))
        assert posterior.prob(True) == approx(math.prod(weight / 10 for weight in weights))

    check()


@pytest.mark.parametrize(
    "call",
    [
        "infer(typo)",
        "query(typo)()",
        "explore(typo)",
        "explore(lambda n=slider(0, 1, value=0): typo() if n else Bernoulli(1)).set(n=1)",
        "repeat(2, typo)",
        "mem(typo)()",
        "infer(flip).marginal(lambda _: typo())",
    ],
)
def test_a_typo_shows_only_the_students_frames(notebook, call):
    notebook.fails(f"def typo():\n    return flpi()\n{call}", NameError, "flpi")
    marked = [row.split()[1] for row in notebook.traceback.splitlines() if "--> " in row]
    assert (marked[0], marked[-1]) == ("3", "2")
    assert "pplkit" not in notebook.traceback


def test_a_fault_inside_pplkit_keeps_its_frame(notebook, monkeypatch):
    monkeypatch.setattr("pplkit.language.coin", None)
    notebook.fails("flip(0.5)", TypeError, "not callable")
    assert "language.py" in notebook.traceback


@pytest.mark.parametrize("value", ["[1, 2]", "__import__('numpy').ones(2)"])
@pytest.mark.parametrize("call", ["infer(model)", "model()", "sample(Bernoulli(1))", "%%ppl\nmodel()"])
def test_calling_a_hidden_function_from_any_cell_gives_the_way_back(notebook, value, call):
    notebook.run(f"sample = {value}\ndef model():\n    return sample(Bernoulli(1))")
    error = notebook.fails(call, TypeError, "object is not callable")
    assert notebook.traceback.count("from pplkit import sample") == 1
    notebook.run(str(error).rpartition("run: ")[2])
    notebook.run(call)


def test_a_drag_that_meets_a_hidden_function_gives_the_way_back(notebook):
    notebook.run("@explore\ndef panel(n=slider(1, 3)):\n    return infer(lambda: sample(Binomial(n, 0.5)))")
    control, picture = notebook.controls()["n"], notebook.outputs[-1]
    notebook.run("sample = [1, 2]")
    control.value = 3
    assert picture["text/plain"].count("from pplkit import sample") == 1


@pytest.mark.parametrize("cell", ["data = [1]\ndata()", "(lambda sample: sample())([3])", "n = 1\nn() + sample()"])
def test_other_calls_of_a_variable_get_no_such_advice(notebook, cell):
    notebook.run("sample = [1, 2]")
    notebook.fails(cell, TypeError, "object is not callable$")
