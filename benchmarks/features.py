"""Time each public feature at a usual size and at ten times that, and print a Markdown table.

    python benchmarks/features.py [word ...]

Words keep only the rows whose name contains one of them. Times are CPU time: the best of up to three tries, each on
fresh inputs. Cells and sliders run in an IPython shell in this process, so they include the PNG but no kernel messages;
sliders.py times those. A growth of 10 is linear. A row is marked if it grows twice as fast as its job does.
"""

import itertools
import math
import sys
import time
from functools import partial

import numpy as np
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

import pplkit as ppl
from pplkit.pictures import bundle, held

# A row is (name, what the size counts, usual size, prepare, the job's own growth). prepare(size) gives what is timed.
ROWS = []
SEEDS = itertools.count()
ATTACHMENT = """
    S -> NP VP
    VP -> 'eat' NP [0.6] | VP PP [0.4]
    NP -> NP PP [0.3] | 'they' [0.2] | 'fish' [0.3] | 'forks' [0.2]
    PP -> 'with' NP
"""


def row(name, unit, size, call, given=lambda n: n, job=10):
    """Add a row that times call(given(size)), leaving `given` off the clock."""
    ROWS.append((name, unit, size, lambda n: partial(call, given(n)), job))


def noise(*shape):
    return np.random.default_rng(next(SEEDS)).normal(size=shape)


def coin():
    weight = ppl.uniform(0, 1)
    ppl.observe(ppl.Binomial(15, weight), 14)
    return weight


def grid(n):
    def model():
        first, second = ppl.choice(range(n // 10)), ppl.choice(range(10))
        ppl.condition(first != second)
        return first + second

    return model


def regression(n):
    points = [(x, 2 * x + error) for x, error in np.random.default_rng(0).normal(size=(n, 2)).tolist()]

    def model():
        slope, offset = ppl.normal(0, 3), ppl.normal(0, 3)
        for x, y in points:
            ppl.observe(ppl.Normal(slope * x + offset, 1), y)
        return slope

    return model


def markov(n):
    def model():
        state = True
        for step in range(n):
            state = ppl.flip(0.8 if state else 0.2)
            ppl.observe(ppl.Bernoulli(0.9 if state else 0.1), step % 7 < 4)
        return state

    return model


def remembering(remember, n):
    def model():
        trait = remember(lambda person: ppl.flip())
        return sum([trait(i // 2) for i in range(n)])

    return model


def seating(n):
    def model():
        draw = ppl.dpmem(1, ppl.flip)
        return sum(ppl.repeat(n, draw))

    return model


@ppl.query
def listener(word, states, depth):
    state = ppl.choice(range(states))
    if depth:
        ppl.observe(speaker(state, states, depth), word)
    else:
        ppl.condition(state >= word)
    return state


@ppl.query
def speaker(state, states, depth):
    word = ppl.choice(range(5))
    ppl.observe(listener(word, states, depth - 1), state)
    return word


def in_one_line(n):
    xs = np.linspace(-1, 1, n)
    ys = 2 * xs + noise(n)

    def model():
        slope = ppl.normal(0, 2)
        ppl.observe(ppl.Normal(slope * xs, 1), ys)
        return slope

    return model


def two_groups(n):
    heights = (noise(n) + 6 * (np.arange(n) % 2)).tolist()

    def model():
        centres = [ppl.normal(3, 5), ppl.normal(3, 5)]
        for height in heights:
            ppl.observe(ppl.Normal(centres[ppl.flip()], 1), height)
        return max(centres)

    return model


def effect_or_none(n):
    data = (noise(n) + 0.5).tolist()

    def model():
        real = ppl.flip()
        ppl.observe_all(ppl.Normal(ppl.normal(0, 10) if real else 0, 1), data)
        return real

    return model


MODELS = {"arrays of parameters": in_one_line, "summing out": two_groups, "two hypotheses": effect_or_none}
SAMPLES = {"auto": 1000, "prior": 2000, "rejection": 2000, "importance": 10_000, "smc": 2000, "mh": 4000, "hmc": 400}


def add_inference():
    run = partial(ppl.infer, seed=0)
    for engine in ("auto", "plain"):
        row(f"enumerate, engine={engine}", "runs", 2000, partial(run, method="enumerate", engine=engine), grid)
    for name, make in MODELS.items():
        row(f"auto, {name}", "data", 20, run, make)
    for method, samples in SAMPLES.items():
        row(f"{method}, coin", "samples", samples, lambda n, method=method: run(coin, method, samples=n))
    row("importance, engine=plain", "samples", 5000, lambda n: run(coin, "importance", samples=n, engine="plain"))
    row("auto, regression", "data", 30, run, regression)
    for method, samples in {"importance": 10_000, "mh": 1000, "hmc": 200}.items():
        row(f"{method}, regression", "data", 10, partial(run, method=method, samples=samples), regression)
    for method in ("enumerate", "smc"):
        row(f"{method}, hidden Markov model", "steps", 30, partial(run, method=method), markov)
    row("mh, hidden Markov model", "steps", 10, partial(run, method="mh", samples=1000), markov)
    row("enumerate, sum of flips", "flips", 30, lambda n: run(lambda: sum(ppl.repeat(n, ppl.flip))), job=100)
    row("nested queries", "levels", 3, lambda n: listener(1, 10, n))
    row("nested queries", "states", 20, lambda n: listener(1, n, 2))
    row("mem", "calls", 30, partial(run, method="prior"), partial(remembering, ppl.mem))
    row("dpmem", "calls", 10, partial(run, method="prior", samples=500), seating)
    row("runs", "runs", 1000, lambda model: str(ppl.runs(model)), grid)
    row("draws outside inference", "draws", 10_000, lambda n: ppl.repeat(n, ppl.flip))
    row("softmax", "options", 1000, ppl.softmax, lambda n: dict(enumerate(noise(n).tolist())))


def continuous(n):
    return ppl.infer(coin, "importance", samples=n, seed=next(SEEDS))


def discrete(n):
    weights = np.exp(noise(n)).tolist()
    return ppl.infer(lambda: ppl.choice(range(n), weights))


def records(n):
    return ppl.infer(lambda: {"a": ppl.normal(0, 1), "b": ppl.normal(0, 1)}, "prior", samples=n, seed=next(SEEDS))


def chains(n):
    return ppl.infer(coin, "mh", samples=n, seed=next(SEEDS))


def add_summaries():
    for name in ("mean", "var", "std", "mode", "interval", "summary", "to_pandas"):
        row(name, "samples", 10_000, lambda p, name=name: getattr(p, name)(), continuous)
    for name in ("samples", "weights", "ess", "mcse"):
        row(name, "samples", 10_000, lambda p, name=name: getattr(p, name), continuous)
    row("quantile", "samples", 10_000, lambda p: p.quantile(0.3), continuous)
    row("interval, hdi", "samples", 10_000, lambda p: p.interval(kind="hdi"), continuous)
    row("prob of an event", "samples", 10_000, lambda p: p.prob(lambda w: w > 0.9), continuous)
    row("expectation", "samples", 10_000, lambda p: p.expectation(math.sqrt), continuous)
    row("rhat", "samples", 2000, lambda p: p.rhat, chains)
    row("mean of a dict", "samples", 2000, lambda p: p.mean(), records)
    row("marginal by key", "samples", 2000, lambda p: p.marginal("a").mean(), records)
    row("marginal by function", "samples", 2000, lambda p: p.marginal(lambda r: r["a"] + r["b"]).mean(), records)
    row("given", "samples", 2000, lambda p: p.given(lambda r: r["a"] > 0).mean(), records)
    row("assert_close, sampled", "samples", 10_000, lambda p: ppl.assert_close(p, ppl.Beta(15, 2), tol=0.1), continuous)
    for name in ("entropy", "items", "support"):
        row(name, "values", 1000, lambda p, name=name: getattr(p, name)(), discrete)
    row("top", "values", 1000, lambda p: p.top(10), discrete)
    row("prob of each value", "values", 1000, lambda p: [p.prob(x) for x in p.support()], discrete)
    for compare in (ppl.kl, ppl.total_variation, partial(ppl.assert_close, tol=1)):
        name = getattr(compare, "func", compare).__name__
        row(name, "values", 1000, lambda pair, f=compare: f(*pair), lambda n: (discrete(n), discrete(n)))


def draw(x, **options):
    with held():  # Otherwise viz would show the picture too, and so draw it twice.
        picture = ppl.viz(x, **options)
    return bundle(picture)


def add_pictures():
    def picture(name, unit, size, given, **options):
        row(f"viz, {name}", unit, size, partial(draw, **options), given)

    picture("density", "samples", 10_000, continuous)
    picture("integers", "values", 100, discrete)
    picture("labels", "values", 100, lambda n: ppl.Categorical({f"word {i}": i + 1 for i in range(n)}))
    picture("pairs", "samples", 2000, lambda n: list(map(tuple, noise(n, 2).tolist())))
    picture("fields", "samples", 2000, records)
    picture("sequences", "positions", 20, lambda n: noise(1000, n).tolist())
    picture("band", "inputs", 20, lambda n: {i: ppl.Beta(1 + i, 2) for i in range(n)})
    picture("curve", "points", 100, lambda n: dict(enumerate(noise(n).tolist())), kind="curve")
    picture("overlay", "distributions", 2, lambda n: {f"m{i}": ppl.Normal(i, 1) for i in range(n)}, kind="overlay")
    picture("heatmap", "rows", 5, lambda n: {i: ppl.Binomial(9, (i + 0.5) / n) for i in range(n)}, kind="heatmap")
    picture("panels", "samples", 2000, lambda n: list(map(tuple, noise(n, 2).tolist())), kind="panels")
    picture("table", "values", 1000, discrete, kind="table")
    picture("trace", "samples", 2000, chains, kind="trace")
    picture("autocorrelation", "samples", 2000, chains, kind="autocorrelation")
    picture("image", "rows", 50, lambda n: noise(n, 50), kind="image")
    picture("parses", "phrases", 2, lambda n: ppl.Grammar(ATTACHMENT).parse(sentence(n)))
    picture("restaurant", "customers", 20, lambda n: ppl.CRP(1).absorb_all([i % 5 for i in range(n)]))
    picture("clusters", "points", 30, clusters)


def sentence(phrases):
    return "they eat fish" + " with forks" * phrases


SUMS = ppl.ProgramGrammar({"E": {"E + E": 1, "E * E": 1, "x": 3, "1": 2}}, inputs=["x"])


def examples(n):
    """Inputs that no earlier call has had, so that induce cannot reuse a sum."""
    start = next(SEEDS)
    return [(x, x * x + 1) for x in range(start, start + n)]


def blobs(n):
    return np.random.default_rng(0).normal(size=n) + 10 * (np.arange(n) % 3)


def clusters(n):
    return ppl.crp_mixture(blobs(n), method="mh", samples=100, seed=0)


def add_structures():
    row("parse", "phrases", 5, lambda text: ppl.Grammar(ATTACHMENT).parse(text).mode(), sentence, job=1000)
    row("next_word", "phrases", 5, lambda text: ppl.Grammar(ATTACHMENT).next_word(text), sentence, job=1000)
    row("parses.top", "trees", 20, lambda n: ppl.Grammar(ATTACHMENT).parse(sentence(10)).top(n))
    row("induce", "data", 4, lambda data: ppl.induce(SUMS, data).top(5), examples)
    noisy = ppl.noisy_match(0.9, outcomes=100)
    row("induce, mh", "samples", 2000, lambda n: ppl.induce(SUMS, [(2, 5)], likelihood=noisy, method="mh", samples=n))
    row("absorb_all", "data", 1000, lambda xs: ppl.NormalGamma(0, 1, 1, 1).absorb_all(xs).log_evidence, blobs)
    row("crp_mixture, auto", "points", 10, lambda data: ppl.crp_mixture(data, seed=0).cluster_count(), blobs)
    row("crp_mixture, mh", "points", 100, clusters)
    row("crp_mixture, best", "points", 30, lambda found: found.best(), clusters)
    row("crp_mixture, coclustering", "points", 30, lambda found: found.coclustering(), clusters, job=100)


def add_notebook():
    shell = InteractiveShell.instance()
    shell.run_line_magic("load_ext", "pplkit")
    shell.user_ns.update({name: value for name, value in globals().items() if not name.startswith("_")})

    def cell(method, body, n, function=None):
        shell.user_ns.update(n=n, found=function(n) if "found" in body else None)
        return lambda: shell.run_cell_magic("ppl", f"{method} seed=0 --as answer", body)

    def moves(function, n):
        def shown(position=ppl.slider(0, 2, value=0)):
            return function(n + position)

        panel = ppl.explore(shown)
        return lambda: panel.set(position=1)

    run = partial(ppl.infer, seed=0)
    coin_body = "weight = uniform(0, 1)\nobserve(Binomial(15, weight), 14)\nweight"
    cases = [
        ("enumerate", "runs", 2000, "enumerate", "grid(n)()", lambda n: run(grid(n))),
        *(
            (
                f"{m}, coin",
                "samples",
                size,
                f"{m} samples=n",
                coin_body,
                lambda n, m=m: run(coin, m, samples=n // 4 * 4),
            )
            for m, size in SAMPLES.items()
        ),
        ("smc, hidden Markov model", "steps", 30, "smc", "markov(n)()", lambda n: run(markov(n), "smc")),
        ("nested queries", "levels", 3, "", "sample(listener(1, 10, n))", lambda n: listener(1, 10, n)),
    ]
    makers = {name: (20, "", make) for name, make in MODELS.items()}
    makers |= {"mem": (30, "prior", partial(remembering, ppl.mem)), "dpmem": (10, "prior", seating)}
    for name, (size, method, make) in makers.items():
        shell.user_ns[made := f"made_{len(cases)}"] = {n: make(n) for n in (size, 10 * size)}
        cases.append(
            (name, "data or calls", size, method, f"{made}[n]()", lambda n, m=method, f=make: run(f(n), m or "auto"))
        )
    # A cell is a model, so it meets these by drawing from them.
    structures = [
        ("parse", "phrases", 1, lambda n: ppl.Grammar(ATTACHMENT).parse(sentence(n))),
        ("induce", "data", 4, lambda n: ppl.induce(SUMS, examples(n))),
        ("crp_mixture", "points", 30, lambda n: clusters(n).cluster_count()),
    ]
    for name, unit, size, function in structures:
        cases.append((name, unit, size, "prior samples=200", "sample(found)", function))
    for name, unit, size, method, body, function in cases:
        ROWS.append((f"`%%ppl`: {name}", unit, size, partial(cell, method, body, function=function), 10))
        ROWS.append((f"slider: {name}", unit, size, partial(moves, function), 10))

    def question(n):
        cell("samples=n", coin_body, n)()
        return lambda: shell.run_line_magic("ppl", "query weight > 0.9")

    row("Exercise.check", "values", 100, lambda p: ppl.Exercise(p).check(p), discrete)
    ROWS.append(("`%ppl query`", "samples", 1000, question, 10))


def measure(prepare, size):
    """The best CPU time and the last result. Tries stop once they have taken 0.3 s, with their preparation."""
    best, began = math.inf, time.process_time()
    for _ in range(3):
        with capture_output():
            call = prepare(size)
            start = time.process_time()
            result = call()
            best = min(best, time.process_time() - start)
        if time.process_time() - began > 0.3:
            break
    return best, result


def main(words):
    for add in (add_inference, add_summaries, add_pictures, add_structures, add_notebook):
        add()
    with capture_output():  # Keep imports and fonts off the first rows' clocks.
        draw(continuous(100))
        continuous(100).to_pandas()
    print("| Feature | Usual size | Usual, ms | Ten times, ms | Growth | Notes |\n|---|---|--:|--:|--:|---|")
    for name, unit, size, prepare, job in ROWS:
        if words and not any(word in name for word in words):
            continue
        try:
            (usual, _), (large, result) = measure(prepare, size), measure(prepare, 10 * size)
        except ppl.PPLError as error:
            print(f"| {name} | {size:,} {unit} | | | | Refused: {str(error).splitlines()[0]} |", flush=True)
            continue
        growth = large / max(usual, 1e-6)
        notes = [f"**The job grows {job}x**"] if growth > 2 * job and large > 0.005 else []
        if declined := getattr(result, "declined", None):
            notes.append(f"Plain engine: {declined}")
        times = f"{1000 * usual:,.2f} | {1000 * large:,.2f} | {growth:.1f}x"
        print(f"| {name} | {size:,} {unit} | {times} | {'. '.join(notes)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
