"""Legal Python that each of the array engine's shortcuts could get wrong. Calling the model defines the answer."""

# ruff: noqa: B007, C408, C417, E712, F821, F841, RUF017

import abc
import functools
import itertools
import math
from collections import Counter, namedtuple
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pplkit import (
    Bernoulli,
    Binomial,
    Categorical,
    Mixture,
    MultivariateNormal,
    Normal,
    Poisson,
    PPLError,
    Process,
    assert_close,
    binomial,
    choice,
    condition,
    dirichlet,
    factor,
    flip,
    gamma,
    infer,
    mem,
    normal,
    observe,
    query,
    repeat,
    sample,
    softmax,
)

EXACT, SAMPLED = [], []


def exact(model):
    EXACT.append(model)
    return model


def sampled(method):
    return lambda model: SAMPLED.append((model, method)) or model


# None in some worlds, and an object in others.


class Pet:
    def __init__(self, name):
        self.name = name

    def act(self):
        return "stay"


@exact
def none_or_object():
    pet = Pet("Rex") if flip(0.3) else None
    return pet is None


@exact
def none_or_list():
    best, xs = None, []
    if flip():
        xs.append(1)
        best = xs
    return best is None


@exact
def none_or_function():
    return choice([None, lambda x: x]) is None


# Attributes that only some worlds set.


class Patient:
    sick = False

    def __init__(self):
        if flip(0.3):
            self.sick = True


@dataclass
class Hero:
    hp: int = 10


@exact
def class_default():
    return Patient().sick


@exact
def dataclass_default():
    hero = Hero(3)
    if flip():
        hero.note = "x"
    return hero.hp


@exact
def method_overridden_on_object():
    pet = Pet("Rex")
    if flip():
        pet.act = lambda: "go"
    return pet.act()


# Generators and maps are lazy.


@exact
def extend_without_repeats():
    seen = []
    seen.extend(x for x in "aab" if x not in seen)
    return seen


@exact
def extend_a_walk():
    path = [0]
    path.extend(path[-1] + choice([-1, 1]) for _ in range(3))
    return path[-1]


@exact
def extend_by_map():
    path = [0]
    path += map(lambda step: path[-1] + step, [flip(), flip()])
    return path[-1]


@exact
def chain_is_lazy():
    k = 1
    items = itertools.chain(k * i for i in [1, 2])
    k = choice([2, 3])
    return list(items)


@exact
def generator_before_other_arguments():
    xs = [1, 2]
    return sum((x for x in xs), xs.pop())


# A nested posterior's last digits must not decide a result.


@exact
def tie_in_expected_utility():
    n = choice(range(2, 12))
    utility = {"safe": (n - 1) / 2, "risky": infer(lambda: choice(range(n))).expectation(lambda k: k * 1.0)}
    return n, max(utility, key=utility.get)


@exact
def probability_above_one():
    n = choice(range(2, 12))
    return n, infer(lambda: choice(range(n))).prob(lambda k: k >= 0) > 1


@exact
def certainty():
    n = choice(range(2, 12))
    return n, infer(lambda: choice(range(n))).prob(lambda k: k >= 0) == 1


# A fault of the engine's own must not be excused as a freak run's.


@sampled("auto")
def engine_error_is_excused():
    mu = normal(0, 1)
    observe(Normal(mu, 0.2), 6)
    if mu > 5:
        settings = dict(m=mu, s=1)
    return mu


@sampled("auto")
def engine_error_spoils_sampling():
    mu = normal(0, 1)
    observe(Normal(mu, 0.2), 6)
    if mu > 5:
        faults = {part: 1 for part in "abc" if flip()}
    return mu


# A choice makes NumPy's numbers Python's, so that True + True is 2.


@sampled("prior")
def choice_from_array():
    k = choice(np.arange(3), dirichlet([1, 1, 1]))
    return (k > 0) + (k > 1)


@sampled("prior")
def softmax_over_array():
    x = normal(0, 1)
    k = sample(softmax({a: a * x for a in np.arange(3)}))
    return (k > 0) + (k > 1)


@sampled("prior")
def choice_of_entries():
    w = dirichlet([1, 1])
    p = choice([w[0], w[1]])
    return (p > 0.3) + (p > 0.6)


# Decorators and overridden methods must run.


def noisy(f):
    @functools.wraps(f)  # which copies .memory and .request
    def wrapper(x):
        return f(x) if flip(0.8) else not f(x)

    return wrapper


@noisy
@mem
def trait(x):
    return flip()


@exact
def decorated_mem():
    return trait(1) == trait(1)


class Shifted(Binomial):
    def sample(self):
        return 1 + super().sample()


class Named(Process):
    def predictive(self):
        return Bernoulli(0.5)

    def sample(self):
        return "heads" if super().sample() else "tails"


SHIFTED, NAMED = Shifted(2, 0.5), Named()


@exact
def subclass_with_own_sample():
    return sample(SHIFTED)


@exact
def process_with_own_sample():
    return sample(NAMED)


class Pair(namedtuple("Pair", "low high")):
    def __new__(cls, low, high):
        return super().__new__(cls, min(low, high), max(low, high))


@exact
def named_tuple_with_new():
    return Pair(choice([1, 3]), 2).low


# Nested calls that look alike.


@query
def least(table):
    return min(min(table))


@exact
def keys_whose_ids_are_reused():
    out = []
    for i in range(10):
        out.append(sample(least({frozenset([i]): 1})))
    return out


@exact
def views_look_alike():
    d = {"a": 1}

    def pick(view):
        return sample(infer(lambda: choice(list(view))))

    return pick(d.keys()), pick(d.values())


@exact
def keyword_looks_positional():
    @query
    def q(a=0, b=0):
        return a

    return sample(q("a", 1)), sample(q(a=1))


@dataclass
class Tag:
    x: int
    note: str = field(compare=False)


@exact
def equal_results_of_other_cases():
    s = choice("ab")
    return sample(infer(lambda: Tag(1, s))).note == s


# A dict's keys change during a loop over it.


@exact
def renaming_keys():
    d = {"a": flip(), "b": 2}
    for k in d:
        d[k + "x"] = d.pop(k)
    return d


# A long loop that makes no choices is not endless.


@exact
def finite_loop_is_cut():
    n, t = binomial(100, 0.1), 0
    while t < n:
        t += 1
    factor(200 if t >= 70 else 0)
    return t >= 70


@exact
def error_beyond_the_cut():
    n, t = binomial(100, 0.1), 0
    while t < n:
        t += 1
    return list(range(100))[t] > 10


# Aliases.

DEFAULTS = {"n": 1}


@exact
def dict_with_keyword():
    history = []
    state = dict(DEFAULTS, history=history)
    history.append(1)
    return state["history"]


@exact
def max_of_ragged():
    a = [1]
    if flip():
        a.append(2)
    longest = max(a, [], key=len)
    a.append(3)
    return len(longest)


@exact
def closure_made_in_one_branch():
    c = flip()
    if c:
        xs = []

        def add(x, into=xs):
            into.append(x)

    if c:
        add(1)
        return len(xs)
    return -1


@exact
def iterator_from_once_per_case():
    def make(n):
        for _ in range(2):
            flip()
        xs = [1]
        return xs, enumerate(xs)

    xs, items = make(choice(range(30)) % 2)
    xs.append(2)
    return len(list(items))


@sampled("prior")
def covariance_changed_later():
    cov = [[1, 0], [0, 1]]
    d = MultivariateNormal([normal(0, 0.01), 0], cov)
    cov[0][0] = 100
    return abs(sample(d)[0]) > 3 if flip() else False


@exact
def max_of_list_changed_later():
    a = [0]

    def item(i):
        a[0] = 5 * (i == 2)
        return a if i == 0 else [3]

    return max([item(i) for i in range(3)])


# Errors.


@query
def coin():
    return flip()


@dataclass(kw_only=True)
class ByName:
    a: int


@dataclass(slots=True)
class Slotted:
    a: int


@exact
def infer_of_a_query():
    return sample(infer(coin)) == True


@exact
def undefined_annotation():
    def f(xs: List[int]):
        return xs

    return f(flip())


@exact
def keyword_only_field():
    return ByName(flip()).a


@exact
def misspelt_slot():
    record = Slotted(flip())
    record.b = 1
    return record.a


@exact
def map_of_nothing():
    return list(map(str))


# Names, order of evaluation, and outputs given by position.


class Base:
    def __init__(self):
        self.__n = 1

    def get(self):
        return self.__n


class Derived(Base):
    def put(self, n):
        self.__n = n


@exact
def private_names():
    thing = Derived()
    thing.put(5)
    return thing.get()


@exact
def evidence_in_outer_mem():
    def slow(k):
        condition(flip(0.3))
        return True

    known = mem(slow)

    def inner():
        if flip():
            condition(not known(0))

    return sample(infer(inner))


class Counting:
    def __init__(self):
        self.reads = 0

    @property
    def table(self):
        self.reads += 1
        return {"a": 1}


@exact
def property_read_twice():
    thing = Counting()
    sum(thing.table.values())
    return thing.reads


@exact
def method_found_late():
    pet = Pet(lambda _: 1)

    def swap():
        pet.name = lambda _: 2

    return pet.name(swap())


@exact
def positional_out():
    a = np.array([1.0, 5.0])
    a.clip(0, choice([2, 3]), a)
    return a.tolist()


@exact
def equal_tuple_keys():
    return str({(1,): 0} if flip() else {(True,): 0})


VECTOR = stats.norm([0.0], 1)


@sampled("prior")
def scipy_with_array_parameters():
    return len(VECTOR.pdf(normal(0, 1)).shape)


# `list += array` is NumPy's addition.


@exact
def list_plus_array():
    position = [0, 0]
    position += np.array([choice([-1, 1]), 1])
    return [int(x) for x in position]


# The model's own functions as keys, which hide the values that they capture.


@exact
def function_keys_nested():
    skill = choice([0.1, 0.9])

    def bold():
        return flip(skill)

    def safe():
        return flip()

    policy = choice(dict.fromkeys((bold, safe), 1))
    return skill, sample(infer(policy))


@exact
def function_keys_once_per_case():
    t = choice(range(30))
    rule = choice(dict.fromkeys([lambda x: x > t, lambda x: x < t], 1))
    return sum(rule(x) for x in range(30))


# A dataclass that is a process.


@dataclass(frozen=True)
class Coin(Process):
    heads: int = 1
    tails: int = 1

    def predictive(self):
        return Bernoulli(self.heads / (self.heads + self.tails))

    def after(self, x):
        return Coin(self.heads + x, self.tails + (not x))


@exact
def dataclass_process():
    return sample(Coin(9, 1).predictive())


# A random event of a random posterior.


def even(x):
    return x % 2 == 0


def big(x):
    return x > 2


MEANING = {"even": even, "big": big}


@query
def belief(n):
    return choice(range(n))


@exact
def prob_of_a_random_predicate():
    return belief(choice([4, 6])).prob(MEANING[choice(["even", "big"])])


# Two arrays of parameters, one of them in a table.

TRIALS = pd.DataFrame({"dose": [0.0, 1.0], "n": [1, 2]})


@exact
def series_beside_a_vector():
    slope = choice([0.25, 0.5])
    return int(binomial(TRIALS.n, 0.25 + slope * TRIALS.dose).sum())


@exact
def vectors_of_unequal_length():
    return int(binomial(np.array([1, 1]), np.ones(choice([1, 2])) / 2).sum())


# A part that has the name of a tuple's method.


@query
def tosses(n):
    count, other = binomial(n, 0.5), flip()
    return count, other


@exact
def marginal_named_count():
    return tosses(choice([1, 2])).marginal("count").prob(1)


# A draw makes NumPy's numbers Python's, inside a tuple too.

MOVES = [tuple(row) for row in np.array([[1, 1], [0, 1]])]


@exact
def numpy_inside_options():
    dx, dy = sample(softmax(dict.fromkeys(MOVES, 1)))
    return (dx > 0) + (dy > 0)


@sampled("prior")
def numpy_inside_smooth_options():
    dx, dy = sample(Categorical(MOVES, dirichlet([1, 1])))
    return (dx > 0) + (dy > 0)


# An attribute with a function as its default.


@dataclass
class Agent:
    policy: object = even


AGENTS = [Agent(), Agent(None)]


@exact
def callable_default_is_none():
    return choice(AGENTS).policy is None


# A generator's reader sees each item before the next is made.


@exact
def key_reads_what_the_generator_changes():
    here = [0]

    def step():
        here[0] += choice([-1, 1])
        return here[0]

    return max((step() for _ in range(3)), key=lambda x: abs(x - here[0]))


@exact
def sum_of_a_growing_list():
    path = []

    def step():
        path.append(flip())
        return path

    return len(sum((step() for _ in range(3)), []))


# Odd objects.

NODE = dataclass(eq=False)(type("Node", (), {"__annotations__": {"name": str}}))
NODES = Categorical([NODE("a"), NODE("b")])


@exact
def copies_of_identity_records():
    return sample(NODES) == sample(NODES)


@exact
def expectation_of_nan():
    alpha = choice([0, 1])
    return belief(3).expectation(lambda k: alpha * (-math.inf if k else 0.0)) > -5


@exact
def pandas_in_place():
    series = TRIALS.n * 1.0
    series.clip(0, choice([0.5, 1.5]), inplace=True)
    return float(series.sum())


class Die:
    def roll(self, n=2):
        return choice(range(n))


DIE = Die()


@exact
def mem_of_method_with_default():
    roll = mem(DIE.roll)
    return roll() == roll(2)


class Tree:
    _fields = ("left",)

    def __init__(self, left):
        self.left = left


@exact
def class_with_fields():
    return Tree(flip()).left


class Log(Process):
    def __init__(self, seen=()):
        self.seen = seen

    def predictive(self):
        return Categorical([[1], [2]])

    def after(self, x):
        return Log((*self.seen, x))


LOG = Log()


@exact
def process_holds_a_list():
    hand = [1]
    log = LOG.absorb(hand)
    hand.append(2)
    return len(log.seen[0])


@exact
def infer_of_a_random_query():
    return sample(infer(choice([coin, flip]))) == True


@exact
def sum_with_key():
    return sum([flip()], key=None)


def mixture_of_mixed_vectors():
    v = np.array([1.0, 2.0]) * gamma(2, rate=1)
    observe(Mixture([Normal(v, 1), Poisson(v)], [1, 1]), [1, 2])
    return float(v[0])


# Containers find a NaN by identity.


@exact
def count_of_missing():
    answers = [math.nan if flip() else 1.0 for _ in range(2)]
    return answers.count(math.nan)


@exact
def set_of_missing():
    return len({np.nan if flip() else 1.0 for _ in range(2)})


# Classes that intercept a field, or the making of an object.


@dataclass
class Clipped:
    p: float

    @property
    def p(self):
        return self._p

    @p.setter
    def p(self, value):
        self._p = min(value, 1)


@exact
def dataclass_with_setter():
    return Clipped(choice([1, 2])).p


class Moved(namedtuple("Point", "x y")):
    @property
    def x(self):
        return self[0] + 10


@exact
def named_tuple_with_property():
    return Moved(choice([1, 2]), 0).x


@dataclass
class Player(abc.ABC):
    bold: bool

    @abc.abstractmethod
    def act(self): ...


@exact
def abstract_dataclass():
    return Player(flip()).bold


class Doubling(type):
    def __call__(cls, x):
        return super().__call__(2 * x)


@dataclass
class Doubled(metaclass=Doubling):
    x: int


@exact
def dataclass_with_metaclass():
    return Doubled(choice([1, 2])).x


# Lists and tuples under nested posteriors of several types.


@exact
def observed_list_in_one_case():
    n = choice([0, 1])
    observe(infer(lambda: repeat(2, flip) if n else flip()), [True, True])
    return n


@exact
def tuple_or_list():
    n = choice([0, 1])
    return infer(lambda: (1, flip()) if n else [1, flip()]).prob((1, True))


# max, sum and dict take their items in turn.


@exact
def key_changes_later_items():
    table = {"a": choice([1, 3]), "b": 2}

    def key(value):
        table["b"] = 9
        return value

    return max(table.values(), key=key)


@exact
def sum_of_a_map_of_one_list():
    path = []

    def step(x):
        path.append(x)
        return path

    return sum(map(step, [flip(), 2]), [])


@exact
def dict_of_one_reused_pair():
    pair = [0, 0]

    def fill(key):
        pair[0], pair[1] = key, flip()
        return pair

    return dict(fill(key) for key in "ab")


# A result may keep its argument.


@dataclass(unsafe_hash=True)
class Cell:
    x: int


@exact
def record_in_a_set():
    cell = Cell(choice([1, 2]))
    seen = {cell}
    cell.x = 5
    return [one.x for one in seen]


@exact
def dict_in_an_array():
    cell = {"x": choice([1, 2])}
    grid = np.full(2, cell)
    cell["x"] = 5
    return grid[0]["x"]


@exact
def list_in_a_counter():
    xs = [flip()]
    counter = Counter(a=xs)
    xs.append(1)
    return counter["a"]


# Equal tables in another order.


@exact
def query_of_reordered_tables():
    @query
    def first(dist):
        return dist.support()[0]

    return first(Categorical([1, 2])).mode(), first(Categorical([2, 1])).mode()


# An iterator that is not read.


@exact
def view_as_default():
    table = {"a": flip()}
    keys = max([], default=table.keys())
    table["b"] = 1
    return len(keys)


@exact
def generator_as_start():
    return sum([[flip()]], (x for x in [1]))


# A lone *items is unpacked after the keywords.


@exact
def star_before_keyword():
    xs = [1, flip(), 3]
    return (lambda *items, last: len(items))(*xs, last=xs.pop())


# NumPy calls that write.


@exact
def median_overwrites():
    a = np.array([3.0, choice([1.0, 2.0]), 0.0])
    np.median(a, overwrite_input=True)
    return a.tolist()


@exact
def scalar_method_writes():
    out = np.array(0.0)
    np.float64(choice([1, 2])).conjugate(out)
    return float(out)


# Small corners.


@exact
def walrus_in_a_default():
    y = choice([1, 2])

    def outer():
        def inner(x=(y := 7)):
            return x

    outer()
    return y


@exact
def complex_negative_zero():
    return repr([complex(1, 0.0), complex(1, -0.0)][choice([0, 1])])


@exact
def pop_of_a_slice():
    deck = [0, 1, 2, 3]
    deck.pop(slice(choice([0, 1]), 1))
    return deck


# What the reader of an iterator, or a join of three sides, could miss.


@exact
def extend_by_two_lists():
    xs = []
    xs.extend([flip()], [2])
    return xs


@exact
def chain_of_a_growing_list():
    first, later, seen = [1], [], []
    for x in itertools.chain(first, later):
        seen.append(x)
        if x == 1 and flip():
            later.append(2)
    return seen


@exact
def pairwise_of_a_changing_list():
    xs = [0, 0, 0]
    for i, (a, b) in enumerate(itertools.pairwise(xs)):
        if i == 0:
            xs[2] = 1 + flip()
    return b


@exact
def one_pairing_for_other_sides():
    a, b = [1], [2]

    def first():
        nonlocal x
        x = a

    def second():
        nonlocal x, y
        x, y = b, a

    def third():
        nonlocal y
        y = b

    k = choice([0, 1, 2])
    [first, second, third][k]()
    return (x[0] if k < 2 else None, y[0] if k > 0 else None)
    x = y = None


@exact
def dict_of_a_record():
    cell = Cell(0)
    fields = cell.__dict__
    cell.x = 1 + flip()
    return fields["x"]


def my_repeat(n):
    return (flip() for _ in range(n))


@exact
def own_repeat_and_own_sum():
    sum = len
    return sum(my_repeat(2))


@exact
def zip_of_a_scalar_array():
    pairs = zip([], np.array(3), strict=False)
    return flip()


__secret = 4


class Keeper:
    def __init__(self):
        self.value = __secret


@exact
def private_global():
    return Keeper().value, flip()


@exact
def generator_reads_a_variable_that_looks_dead():
    k = 1
    items = (k * flip() for _ in range(2))
    k = 3
    return sum(items)


@exact
def mean_beside_an_infinite_one():
    closed = flip(0.2)
    return infer(lambda: math.inf if closed else choice([5, 15])).mean() < 20


@exact
def mean_beside_a_huge_one():
    closed = flip(0.8)
    belief = infer(lambda: choice([0.1, 0.2]) if closed else -1e15)
    return belief.mean() == 0.15, belief.expectation(lambda x: x) == 0.15


def outcome(model, engine):
    try:
        return infer(model, "enumerate", engine=engine)
    except Exception as error:
        return error


@pytest.mark.parametrize("model", EXACT)
def test_both_engines_give_one_answer_or_one_error(model):
    plain, fast = outcome(model, "plain"), outcome(model, "auto")
    if isinstance(plain, Exception):
        assert (type(fast), str(fast)) == (type(plain), str(plain))
    else:
        assert_close(fast, plain, tol=1e-9)
        assert (fast.exact, fast.log_evidence) == (plain.exact, pytest.approx(plain.log_evidence))


@pytest.mark.parametrize(("model", "method"), SAMPLED)
def test_both_engines_sample_one_distribution(model, method):
    assert_close(infer(model, method, seed=0), infer(model, method, seed=1, engine="plain"))


@pytest.mark.parametrize("engine", ["auto", "plain"])
def test_a_model_can_compare_a_nested_answer_with_a_round_number(engine):
    assert all(sure for _, sure in infer(certainty, engine=engine).support())
    assert {action for _, action in infer(tie_in_expected_utility, engine=engine).support()} == {"safe"}


def test_objects_that_equal_only_themselves_are_drawn_as_they_are():
    assert infer(copies_of_identity_records, engine="plain").prob(True) == 0.5


def test_a_mixture_of_vectors_cannot_blend_counts_with_densities():
    with pytest.raises(PPLError, match="blends"):
        infer(mixture_of_mixed_vectors, "importance", samples=50)


def test_a_guide_must_fit_a_mixture_in_every_run():
    def model():
        x, counted = normal(0, 1), flip(0.1)
        return sample(Mixture([Normal(x, 1), Poisson(1)], [not counted, counted]), guide=Normal(x, 2))

    with pytest.raises(PPLError, match="is discrete, so its guide"):
        infer(model, "importance", samples=1000, seed=0)


def test_a_long_average_fits_in_memory_among_many_worlds():
    def model():
        n, target = choice([100, 200]), choice(range(50_000))
        return belief(n).expectation(lambda k: k + target) > 25_000

    posterior = infer(model)
    assert (posterior.engine, posterior.exact) == ("array", True)
    assert posterior.prob(True) == pytest.approx((25_049 + 25_099) / 100_000)


def test_rejection_does_not_favour_the_first_branch():
    def model():
        rain = flip()
        if rain:
            condition(flip(0.2))
        else:
            condition(flip(0.2))
        return rain

    posteriors = [infer(model, "rejection", samples=100, seed=seed) for seed in range(50)]
    assert {posterior.engine for posterior in posteriors} == {"array"}
    assert np.mean([posterior.mean() for posterior in posteriors]) == pytest.approx(0.5, abs=4 * 0.5 / 5000**0.5)
    assert np.mean([posterior.acceptance_rate for posterior in posteriors]) == pytest.approx(0.2, abs=0.012)


def test_tempering_keeps_track_of_runs_through_a_branch_with_a_condition():
    def model():
        x, y, z = normal(0, 1), normal(0, 1), normal(0, 1)
        if z > 0:
            condition(x > 0)
        observe(Normal(x, 0.01), 1)
        observe(Normal(y, 0.01), 1)
        return z > 0

    assert_close(infer(model, seed=0), Bernoulli(0.5))


def test_a_choice_from_a_vast_range_does_not_list_it():
    posterior = infer(lambda: choice(range(10**12)) < 25 * 10**10, seed=0)
    assert posterior.engine == "array"
    assert_close(posterior, Bernoulli(0.25))
