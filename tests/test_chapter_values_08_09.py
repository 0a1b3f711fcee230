"""The code of chapters 8 and 9, taken from their tagged cells, against values worked out independently."""

import json
import runpy
from itertools import permutations, product
from math import comb, cos, dist, exp, factorial, pi, sin
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from kernel_helpers import in_process_notebook
from pytest import approx
from scipy import stats

import pplkit
from pplkit import Beta, Categorical, MultivariateNormal, infer, normal, set_seed, total_variation

CHAPTERS = Path(__file__).parent.parent / "chapters"


def tagged(chapter, tag, folder, opening=""):
    """The cells are run from a file, so that the array engine can read their source."""
    cells = json.loads((CHAPTERS / chapter).read_text(encoding="utf-8"))["cells"]
    sources = ["".join(cell["source"]) for cell in cells if tag in cell["metadata"].get("tags", [])]
    path = folder / f"{tag}.py"
    path.write_text("\n".join(["from pplkit import *", opening, *sources]), encoding="utf-8")
    set_seed(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(CHAPTERS)
        return SimpleNamespace(**runpy.run_path(str(path)))


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    return tagged("08-how-inference-works.ipynb", "engine", tmp_path_factory.mktemp("08"), "import numpy as np")


@pytest.fixture(scope="module")
def vision(tmp_path_factory):
    return tagged("09-inverse-graphics.ipynb", "vision", tmp_path_factory.mktemp("09"))


@pytest.fixture(scope="module")
def figure(tmp_path_factory):
    return tagged("09-inverse-graphics.ipynb", "pose", tmp_path_factory.mktemp("09"), "import numpy as np")


@pytest.fixture(autouse=True)
def seeded():
    set_seed(1)


# 8. How inference works

JOINT = {
    n: sum(comb(n, k) / 2**n * exp(-1 - 2 * k) * (1 + 2 * k) ** 6 / factorial(6) for k in range(n + 1)) / 4
    for n in (1, 2, 3, 4)
}
INVITED = Categorical(JOINT)


def test_enumeration_by_replay_is_exact(engine):
    assert len(engine.every_run(engine.party)) == 2 + 4 + 8 + 16
    assert total_variation(engine.enumeration(engine.party), INVITED) < 1e-12
    assert total_variation(infer(lambda: engine.party(pplkit)), INVITED) < 1e-12


def test_rejection_keeps_the_evidence_and_weighting_agrees(engine):
    kept = engine.rejection(engine.party, 20_000)
    assert len(kept) / 20_000 == approx(sum(JOINT.values()), rel=0.1)
    assert total_variation(Categorical(kept), INVITED) < 0.05
    assert total_variation(engine.weighting(engine.party, 10_000), INVITED) < 0.03


def test_the_small_chain_is_in_detailed_balance(engine):
    flows = {a + b: engine.target.prob(a) * engine.transition(a, b) for a, b in permutations("ABC", 2)}
    assert flows == approx({"AB": 0.15, "BA": 0.15, "AC": 0.1, "CA": 0.1, "BC": 0.1, "CB": 0.1})


def steps_to_settle(states):
    """The step from which all three shares stay within 0.02 of the target, for a chain of 0, 1 and 2."""
    shares = np.eye(3)[states].cumsum(axis=0) / np.arange(1, len(states) + 1)[:, None]
    return np.flatnonzero(abs(shares - [0.5, 0.3, 0.2]).max(axis=1) > 0.02)[-1] + 2


def test_half_of_all_small_chains_settle_by_a_thousand_steps():
    moves = np.array([[0.5, 0.3, 0.2], [1 / 2, 1 / 6, 1 / 3], [0.5, 0.5, 0]]).cumsum(axis=1)
    chains = [np.full(600, 2)]
    for draws in np.random.default_rng(0).random((5000, 600, 1)):
        chains.append((draws > moves[chains[-1]]).sum(axis=1))
    steps = np.array([steps_to_settle(chain) for chain in np.transpose(chains[1:])])
    assert np.mean(steps <= 300) < 0.1 and np.mean(steps <= 1000) == approx(0.5, abs=0.08)
    assert np.mean(steps <= 3000) > 0.9


def test_the_small_chain_on_show_is_a_typical_one(monkeypatch):
    monkeypatch.syspath_prepend(CHAPTERS)
    cells = json.loads((CHAPTERS / "08-how-inference-works.ipynb").read_text(encoding="utf-8"))["cells"]
    sources = ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    with in_process_notebook(load=False) as notebook:
        while "visits" not in notebook.shell.user_ns:  # the chain depends on every draw before it
            notebook.run(next(sources))
        assert steps_to_settle(["ABC".index(state) for state in notebook["visits"]]) == approx(1100, abs=50)


def test_mh_over_traces_needs_its_correction(engine):
    by_length = Categorical({n: p * (n + 1) for n, p in JOINT.items()})
    assert total_variation(by_length, INVITED) > 0.08
    assert total_variation(Categorical(engine.trace_mh(engine.party, 25_000)), INVITED) < 0.035
    assert total_variation(Categorical(engine.trace_mh(engine.party, 25_000, correct=False)), by_length) < 0.035


def test_a_random_walk_finds_the_coin(engine):
    chain = engine.metropolis(Beta(15, 2).score, lambda weight: normal(weight, 0.15), 0.5, 20_000)[500:]
    assert (np.mean(chain), np.std(chain)) == approx((15 / 17, 0.075941), abs=0.006)


def test_leapfrog_follows_an_oscillator_and_hmc_finds_a_gaussian(engine):
    path, momentum = engine.leapfrog(lambda x: -(x @ x) / 2, np.array([1.0]), np.array([0.0]), 100, size=0.01)
    assert (path[-1][0], momentum[0]) == approx((cos(1), -sin(1)), abs=1e-4)
    covariance = np.array([[1, 0.9], [0.9, 1]])
    chain = engine.hmc(MultivariateNormal([0, 0], covariance).score, np.zeros(2), 500)
    assert np.cov(np.transpose(chain)) == approx(covariance, abs=0.25)


def test_the_particle_filter_tracks_the_forward_algorithm(engine):
    rain, forward = 0.5, {}
    for day, umbrella in enumerate(engine.UMBRELLAS[:10], 1):
        rain = 0.7 * rain + 0.3 * (1 - rain)
        wet, dry = rain * (0.9 if umbrella else 0.1), (1 - rain) * (0.2 if umbrella else 0.8)
        rain = forward[day] = wet / (wet + dry)
    assert engine.particle_filter(engine.weather, 10, 1500) == approx(forward, abs=0.06)
    assert infer(lambda: engine.weather(pplkit, 10)).prob(True) == approx(rain)


def test_the_topic_model_matches_the_dirichlet_integrals(engine):
    def log_sequence(counts):
        return stats.dirichlet_multinomial.logpmf(counts, [0.2] * len(counts), sum(counts)) - np.log(
            factorial(sum(counts)) / np.prod([factorial(count) for count in counts])
        )

    def evidence(last):
        tokens = [(d, word) for d, text in enumerate(engine.DOCUMENTS) for word in text.split()] + [(2, last)]
        total = 0
        for topics in product((0, 1), repeat=len(tokens)):
            by_document, by_topic = np.zeros((3, 2), int), np.zeros((2, 4), int)
            for (d, word), k in zip(tokens, topics, strict=True):
                by_document[d, k] += 1
                by_topic[k, words.index(word)] += 1
            total += exp(sum(log_sequence(row) for row in [*by_document, *by_topic] if row.any()))
        return total

    words = ["river", "fish", "money", "loan"]
    expected = Categorical({word: evidence(word) for word in words})
    assert total_variation(engine.enumeration(engine.next_word), expected) < 1e-9
    assert 1.8 < expected.prob("money") / expected.prob("river") < 2


# 9. Inverse graphics


def test_a_rendered_disc_has_its_area_and_its_centre(vision):
    light = vision.render([[10.3, 20.6, 4]])
    assert light.sum() == approx(0.5 * pi * 4**2, rel=0.01)
    assert [np.average(axis, weights=light) for axis in (vision.COLUMNS, vision.ROWS)] == approx([10.3, 20.6], abs=0.03)


def test_the_comparator_is_a_normal_likelihood(vision):
    a, b = vision.render([[10, 10, 3]]), vision.render([[11, 10, 4]])
    image = vision.photograph([[10, 10, 3]])
    log_ratio = (stats.norm.logpdf(image, a, 0.15) - stats.norm.logpdf(image, b, 0.15)).sum()
    assert vision.compare(a, image) - vision.compare(b, image) == approx(log_ratio)


DISCS = [[7.2, 24.1, 3.0], [21.7, 9.4, 4.6], [24.9, 14.8, 3.6], [9.5, 8.3, 3.9]]


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_a_scene_is_recovered_from_its_pixels(vision, count):
    image = vision.photograph(DISCS[:count])
    seen = vision.best_scene(vision.see(image), image)
    assert np.array(sorted(seen)) == approx(np.array(sorted(DISCS[:count])), abs=0.6)


def test_bones_keep_their_lengths_and_tilts_hide_their_signs(figure):
    toward, away = (figure.skeleton([(0.4 * bone, sign * 0.6) for bone in range(4)]) for sign in (1, -1))
    for joint, (parent, length) in figure.BONES.items():
        assert dist(toward[joint], toward[parent]) == approx(length)
        assert toward[joint] == approx(np.multiply(away[joint], [1, 1, -1]))


def test_the_pose_is_found_but_for_the_signs_of_its_depths(figure):
    poses = infer(figure.pose, "hmc", samples=400, burn=80).samples
    depths = np.array([[pose[j][2] - pose[parent][2] for j, (parent, _) in figure.BONES.items()] for pose in poses])
    assert np.median(abs(depths), axis=0) == approx([0.3, 0.3, 0.42, 0.42] * np.sin([0.8, 0.5, 0.7, 0.45]), abs=0.03)
    assert (depths > 0).mean(axis=0) == approx([0.5] * 4, abs=0.15)
    assert len(np.unique(depths > 0, axis=0)) == 2**4
