"""The state of one pass through a model: the current worlds and their weights, and how they split and merge."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from math import inf, log
from typing import Any

import numpy as np

from ..batches import Noise, resample
from ..distributions.base import TooFarOut
from ..distributions.formulas import log_add, log_sum
from ..errors import PPLError
from ..estimates import worth
from .boxes import Box, Frame, columns_in, parts_of
from .joining import Changes, Joiner, Side, form_of
from .worlds import Column, Decline, Extinct, Symbolic, TooMany, Worlds, clock, group, log_sums, pack

MAX_WORLDS = 600_000  # under enumeration
MOST_TO_SUM = 100  # worlds for each run
FEW = 48  # worlds that are cheaper to carry along than to merge
ENDLESS = 50  # nested branches that are taken as a sign of an endless loop or recursion
_MAX_CUTS, _MAX_FORKS = 20, 1500

Thunk = Callable[[], Any]


class Journal:
    """What the boxes older than a branch or a call held before it first changed them."""

    __slots__ = ("before", "since")

    def __init__(self) -> None:
        self.since = next(clock)
        self.before: Changes = {}


class Machine:
    exact = False  # whether choices are enumerated, or else sampled
    summing = False  # whether, even so, all but flips and tables take their values from the noise
    heed = True
    guided = False
    noise: Noise | None = None
    particles = 0  # how many to resample to; 0 for none
    nesting = 0  # how many inferences deep
    nested_since = -2  # by the clock, when the innermost of those began
    forks = draws = choices = rounds = cuts = turns = tables = 0
    plain_cost = 0  # about how many steps the plain engine would have taken
    offset = 0  # of these worlds among the rows of the noise
    fresh_evidence = weighs_reused = False
    path = 0  # names the calls and turns of loops that led here
    line = site = 0  # of the statement, and of the latest call
    tail = -inf  # under enumeration, endless branches are cut off below this log mass
    log_lost = -inf
    log_reach = 0.0  # a bound on the weight that a call under way has set aside
    met_rare = False  # in a filter, whether a flip or table had a rare outcome
    heavy = False  # whether any evidence had a weight above 1

    def __init__(self, engine: Any, size: int) -> None:
        self.engine = engine
        self.root = self.worlds = Worlds(None, np.arange(size))
        self.weight: Any = 0.0  # in logs
        self.journals = [Journal()]
        self.generations: list[Worlds] = []
        self.addressed: dict[int, list[np.ndarray]] = {}  # the rows that have drawn at each path
        self.reused: list[Column] = []  # which sample each draw from a sampled posterior took
        self.mems: dict[Any, Box] = {}

    def turn(self) -> None:
        """Count a call or a turn of a loop."""
        self.turns += 1
        self.plain_cost += self.worlds.size // 20
        if not self.turns % 32:
            self.engine.review(self)

    def origins(self) -> np.ndarray:
        return self.worlds.rows_in(self.root) + self.offset

    def step_into(self, label: Hashable, path: int) -> None:
        if self.noise is not None:
            paths = self.engine.paths
            self.path = paths.setdefault((path, label), len(paths) + 1)

    # Weights.

    def weights(self) -> np.ndarray:
        return self.weight.read(self.worlds) if type(self.weight) is Column else np.full(self.worlds.size, self.weight)

    def add_weight(self, amount: Any) -> None:
        total = (self.weight.read(self.worlds) if type(self.weight) is Column else self.weight) + amount
        self.weight = Column(self.worlds, total, None, True) if type(total) is np.ndarray else float(total)

    def weigh(self, scores: Any) -> None:
        """Take in evidence: a log weight for each world, or one for all."""
        is_array = type(scores) is np.ndarray
        high = np.maximum.reduce(scores) if is_array else scores
        if not high < inf:
            raise ValueError("a weight is not finite")
        self.plain_cost += self.worlds.size
        if self.heed:
            self.heavy |= high > 0
            self.meet_evidence()
            if high == -inf:
                raise Extinct
            self.add_weight(scores)
            if is_array and np.minimum.reduce(scores) == -inf:
                self.keep(scores > -inf)

    def meet_evidence(self) -> None:
        self.fresh_evidence, self.weighs_reused = True, bool(self.reused)

    def keep(self, kept: np.ndarray) -> None:
        rows = kept.nonzero()[0]
        if not len(rows):
            raise Extinct
        if len(rows) < self.worlds.size:
            self.worlds = Worlds(self.worlds, rows)

    def make_room(self, size: int) -> None:
        """Call before an enumerated choice makes so many worlds."""
        if self.summing:
            if size > MOST_TO_SUM * self.root.size:
                raise Decline("there are too many worlds to sum over")
        elif size > (self.engine.max_worlds or MAX_WORLDS) and not self.nesting:
            raise TooMany("there are too many worlds to enumerate")
        self.worlds.meter.reserve(32 * size)

    def before_choice(self) -> None:
        """Resampling waits for the next choice, since before that it could only add noise."""
        self.plain_cost += self.worlds.size
        self.choices += 0 if self.exact else self.worlds.size
        self.draws += 1
        if self.fresh_evidence and not self.exact:
            self.fresh_evidence, self.rounds = False, self.rounds + 1
            if self.particles:
                self._resample(self.worlds.size if self.forks else self.particles)

    def pinned(self, size: float) -> int | None:
        """Count a flip or a table, and give its pinned outcome if it has one. In a branch, worlds would count apart."""
        if self.nesting:
            return None
        pins, self.tables = self.engine.inference.pins, self.tables + 1
        return pins and pins.position(self.tables - 1, inf if self.forks else size, self.site)

    def _resample(self, size: int) -> None:
        weights = self.weights()
        if worth(np.exp(weights - np.maximum.reduce(weights))) < size / 2:
            if not self.forks or not self.generations:  # a branch's worlds cannot be traced once it is joined
                self.generations.append(self.root if self.forks else self.worlds)
            self.worlds = Worlds(self.worlds, resample(weights, size, self.engine.inference.rng))
            self.weight = log_sum(weights) - log(size)

    def excuse(self, error: Exception, rows: np.ndarray | None = None) -> None:
        """Return if an error in these worlds should only drop them; else raise it."""
        # Any other kind may be the engine's own. Only a real Python operation gives `rows`.
        kinds = (PPLError, ArithmeticError, AssertionError, *([] if rows is None else [ValueError, LookupError]))
        if self.noise is None or self.nesting or not isinstance(error, kinds) or isinstance(error, TooFarOut):
            raise error
        origins = self.origins()
        if not self.noise.excuses(origins if rows is None else origins[rows]):
            raise error

    # Changes to boxes.

    def writable(self, box: Box) -> Any:
        """The box's items, ready to be changed."""
        if box.born < self.nested_since:
            raise Decline("a nested model changes a list, dict or mem of the model around it")
        if box.frozen:
            raise Decline("a list, dict or record is changed after it was shared between worlds")
        journal = self.journals[-1]
        if box.born < journal.since and id(box) not in journal.before:
            journal.before[id(box)] = box, box.items
            box.items = box.items.copy()
        return box.items

    def undo(self) -> Changes:
        """Close the last journal, put back what it noted, and return what was there instead."""
        changes = {}
        for key, (box, items) in self.journals.pop().before.items():
            changes[key] = box, box.items
            box.items = items
        return changes

    def commit(self) -> None:
        """Close the last journal, and let its changes stand."""
        closed = self.journals.pop()
        for key, (box, items) in closed.before.items():
            if box.born < self.journals[-1].since:
                self.journals[-1].before.setdefault(key, (box, items))

    def changing_nothing(self, thunk: Thunk) -> Any:
        self.journals.append(Journal())
        value = thunk()
        if self.journals.pop().before:
            raise Decline("a generator changes what its reader may look at")
        return value

    def _install(self, box: Box, items: Any) -> None:
        if box.born < self.journals[-1].since:
            self.journals[-1].before.setdefault(id(box), (box, box.items))
        box.items = items

    # Branching.

    def branch(self, test: Any, yes: Thunk, no: Thunk, frame: Frame | None = None, live: Any = None) -> Any:
        """`yes() if test else no()`, where test is a bool or an array of them."""
        if type(test) is not bool:
            rows = test.nonzero()[0]
            if 0 < len(rows) < len(test):
                return self.fork([(rows, yes), ((~test).nonzero()[0], no)], frame, live)
            test = len(rows) > 0
        return yes() if test else no()

    def fork(
        self, parts: Iterable[tuple[np.ndarray, Thunk]], frame: Frame | None = None, live: Container[str] | None = None
    ) -> Any:
        """Run each part in its own rows, then join them all. Of `frame`, only the `live` variables are kept."""
        base, weight, path, since = self.worlds, self.weight, self.path, next(clock)
        sides, values, weights, whole, fresh = [], [], [], True, self.fresh_evidence
        for rows, thunk in parts:
            self.worlds = start = Worlds(base, rows)
            self.weight, self.path, forks, depth = weight, path, self.forks, len(self.journals)
            self.forks += 1
            self.journals.append(Journal())
            try:
                value = thunk()
            except Exception as error:
                if type(error) is not Extinct:
                    if self.worlds is not start:  # other rows of this side may be innocent
                        raise
                    self.excuse(error)
                while len(self.journals) > depth:
                    self.undo()
                whole = False
            else:
                whole = whole and self.worlds is start
                sides.append(Side(self.worlds, rows, self.undo()))
                values.append(value)
                weights.append(self.weight)
            self.forks, fresh = forks, fresh or self.fresh_evidence
        self.path, self.fresh_evidence = path, fresh or (not whole and self.heed)
        if not sides:
            raise Extinct
        if len(sides) == 1:
            self.worlds, self.weight = sides[0].worlds, weights[0]
            for box, items in sides[0].changes.values():
                self._install(box, items)
            return values[0]
        self.worlds = base
        if not whole:
            sides = self._line_up(sides)
        joiner = Joiner(self.worlds, sides, since)
        changed = {key: box for side in sides for key, (box, _) in side.changes.items()}
        contents = [(box, joiner.contents(box, live if box is frame else None)) for box in changed.values()]
        self.weight, value = joiner.value(weights), joiner.value(values)
        for box, items in contents:
            self._install(box, items)
        return value

    def _line_up(self, sides: list[Side]) -> list[Side]:
        """Sides that gained or lost worlds go end to end in a new set."""
        if self.exact:
            self.make_room(sum(side.worlds.size for side in sides))
        self.worlds = Worlds(self.worlds, np.concatenate([side.worlds.rows_in(self.worlds) for side in sides]))
        self.worlds.single &= all(side.worlds.single for side in sides)
        placed, start = [], 0
        for worlds, _, changes in sides:
            placed.append(Side(worlds, slice(start, start := start + worlds.size), changes))
        return placed

    def cases(self, value: Column, handle: Callable[[Any], Any]) -> Any:
        """handle(x) for each distinct x in a column, in the worlds that have it."""
        codes, rows = group([value], self.worlds)
        if len(rows) > 400:
            raise Decline("a value with very many cases decides what to do next")
        parts = zip(split(codes, len(rows)), value.objects(self.worlds, rows), strict=True)
        return self.fork([(part, lambda x=x: handle(x)) for part, x in parts])

    def select(self, test: Any, yes: Any, no: Any) -> Any:
        """The same as a branch between two values that are already worked out."""
        if type(test) is bool or yes is no:
            return yes if test is not False else no
        form = form_of(yes)
        if not form or form[1] or form != form_of(no):
            return self.pick(test.astype(np.intp), [no, yes])
        a, b = (value.read(self.worlds) if type(value) is Column else value for value in (yes, no))
        smooth = (type(yes) is Column and yes.smooth) or (type(no) is Column and no.smooth)
        return Column(self.worlds, np.where(test, a, b), None, smooth, form[2])

    def pick(self, codes: np.ndarray, options: Sequence[Any]) -> Any:
        """options[code], in each world."""
        if not any(isinstance(option, Symbolic) for option in options):
            return pack(options, codes, self.worlds)
        chosen = [(rows, option) for rows, option in zip(split(codes, len(options)), options, strict=True) if len(rows)]
        sides = [Side(Worlds(self.worlds, rows), rows, {}) for rows, _ in chosen]
        return Joiner(self.worlds, sides, next(clock)).value([option for _, option in chosen])

    # Under enumeration.

    def merge(self, frame: Frame, live: Iterable[str]) -> None:
        """Make one world of those that entered this call together, and agree on all that can still matter."""
        if self.worlds.single:
            return
        values = [frame.items.get(name) for name in live]
        for journal in self.journals[frame.journal :]:
            values += [part for box, _ in journal.before.values() if box.born < frame.born for part in parts_of(box)]
        columns = [
            c for c in columns_in([*values, *self.reused, *self.mems.values()]) if c.worlds.born > frame.base.born
        ]
        codes, rows = group([c for c in columns if not c.worlds.single], self.worlds, within=frame.base)
        if len(rows) < self.worlds.size:
            weights = log_sums(self.weights(), codes, len(rows))
            self.worlds = Worlds(self.worlds, rows)
            self.weight = Column(self.worlds, weights, None, True)
            self.worlds.single = self.summing and np.bincount(self.worlds.rows_in(self.root)).max() == 1
        frame.merge_at = max(FEW, 1.5 * len(rows))

    def keep_one_for_each_run(self) -> None:
        """It is picked by weight, and takes the weight of them all."""
        weights, (codes, rows) = self.weights(), group([], self.worlds, within=self.root)
        order = np.lexsort((weights + self.engine.inference.rng.gumbel(size=len(weights)), codes))
        self.worlds = Worlds(self.worlds, order[np.bincount(codes).cumsum() - 1])
        self.weight = Column(self.worlds, log_sums(weights, codes, len(rows)), None, True)

    def thin_out(self) -> None:
        """Deep in a loop or recursion that may never end, drop the worlds once they weigh next to nothing."""
        mass = self.log_reach + log_sum(self.weights())
        if (
            self.summing
            or self.forks > _MAX_FORKS
            or self.cuts > _MAX_CUTS
            or (self.nesting and self.forks > 3 * ENDLESS)
        ):
            raise Decline("a loop or recursion may never end")
        if mass < self.tail and not self.nesting and self.draws > ENDLESS:  # without choices, it is merely long
            self.log_lost, self.cuts = log_add(self.log_lost, mass), self.cuts + 1
            raise Extinct


def split(codes: np.ndarray, groups: int) -> list[np.ndarray]:
    """The rows that have each code."""
    if groups <= 6:
        return [(codes == code).nonzero()[0] for code in range(groups)]
    order = np.argsort(codes.astype(np.int16) if groups < 2**15 else codes, kind="stable")
    return np.split(order, np.bincount(codes, minlength=groups).cumsum()[:-1])
