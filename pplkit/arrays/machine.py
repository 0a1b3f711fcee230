"""The state of one pass through a model: the current worlds and their weights, and how they split and merge."""

from collections.abc import Callable, Collection, Container, Hashable, Iterable, Sequence
from math import inf, log
from typing import Any

import numpy as np

from ..batches import Noise, next_generation
from ..distributions.base import TooFarOut
from ..distributions.formulas import log_add, log_sum
from ..errors import PPLError
from .boxes import Box, Frame, any_symbolic, columns_in, parts_of
from .joining import Joiner, Side
from .worlds import Column, Decline, Extinct, TooBig, TooMany, Worlds, clock, form_of, group, log_sums, pack, read

MAX_WORLDS = 600_000  # under enumeration
MAX_WORK = 1_500_000_000  # likewise, in the meter's units
FEW = 96  # worlds that are cheaper to carry along than to merge
ENDLESS = 50  # nested branches that are taken as a sign of an endless loop or recursion
_MOST_TO_SUM = 100  # worlds for each run
_MAX_CUTS, _MAX_FORKS, _MAX_TURNS = 20, 1500, 100_000

Thunk = Callable[[], Any]


class Machine:
    exact = False  # whether choices are enumerated, or else sampled
    summing = False  # whether, even so, all but flips and tables take their values from the noise
    heed, guided = True, False
    noise: Noise | None = None
    unalike: Worlds | None = None  # a set that holds one world for each case
    particles = 0  # how many to resample to; 0 for none
    nested_since = 0  # by the clock, when the innermost nested inference began; 0 outside any
    solving: Collection[Hashable] = ()  # the signatures of those under way
    forks = draws = choices = rounds = cuts = turns = tables = 0
    plain_cost = 0  # about how many steps the plain engine would have taken
    offset = 0  # of these worlds among the rows of the noise
    fresh_evidence = weighs_reused = False
    path: Hashable = None  # the calls and turns of loops that led here, as (earlier path, latest step)
    line = site = 0  # of the statement, and of the latest call
    tail = log_lost = -inf  # under enumeration, endless branches are cut off below this log mass; and what they had
    log_reach = 0.0  # a bound on the weight that a call under way has set aside
    met_rare = False  # in a filter, whether a flip or table had a rare outcome
    heavy = False  # whether any evidence had a weight above 1

    def __init__(self, engine: Any, size: int) -> None:
        self.engine, self.inference = engine, engine.inference
        self.root = self.worlds = Worlds(None, np.arange(size))
        self.meter = self.root.meter
        self.weight: Any = 0.0  # in logs
        # When each branch or call under way began, and what older boxes held before it first changed them.
        self.journals: list[tuple[int, dict[Box, Any]]] = [(next(clock), {})]
        self.generations: list[Worlds] = []
        self.addressed: dict[Hashable, list[np.ndarray]] = {}  # the rows that have drawn at each path
        self.reused: list[Column] = []  # which sample each draw from a sampled posterior took
        self.mems: dict[Any, Box] = {}

    def steps(self) -> float:
        """The cost so far, in the plain engine's steps."""
        return (self.meter.work + 500 * self.turns) / 150

    def turn(self) -> None:
        """Count a call or a turn of a loop."""
        self.turns += 1
        self.plain_cost += self.worlds.size // 20
        if not self.turns % 32:
            if self.exact and not self.nested_since and (self.meter.work > MAX_WORK or self.turns > _MAX_TURNS):
                raise TooBig("there is too much to enumerate")
            if not self.exact and (self.turns > _MAX_TURNS or self.steps() > 2000 + 2 * self.plain_cost):
                raise Decline("the worlds take so many steps, or separate ways, that calling the model is quicker")
            self.inference.show_progress()

    def at(self, path: Hashable, thunk: Thunk) -> Any:
        """Its choices take the same noise whichever way led here."""
        usual, self.path = self.path, path
        value, self.path = thunk(), usual
        return value

    def origins(self) -> np.ndarray:
        return self.worlds.rows_in(self.root) + self.offset

    # Weights.

    def weights(self) -> np.ndarray:
        return self.weight.read(self.worlds) if type(self.weight) is Column else np.full(self.worlds.size, self.weight)

    def add_weight(self, amount: Any) -> None:
        total = read(self.weight, self.worlds) + amount
        self.weight = Column(self.worlds, total, None, True) if type(total) is np.ndarray else float(total)

    def weigh(self, scores: Any) -> None:
        """Take in evidence: a log weight for each world, or one for all."""
        high = np.maximum.reduce(scores) if type(scores) is np.ndarray else scores
        if not high < inf:
            unfit = np.logical_not(np.broadcast_to(scores < inf, self.worlds.size))
            self.excuse(ValueError("a weight is not finite"), unfit.nonzero()[0])
            return self.weigh(np.where(unfit, -inf, scores))
        self.plain_cost += self.worlds.size
        if self.heed:
            self.heavy |= high > 0
            self.add_weight(scores)
            self.require(scores > -inf)

    def require(self, test: Any) -> None:
        self.fresh_evidence, self.weighs_reused = True, bool(self.reused)
        self.keep(test)

    def keep(self, test: Any) -> None:
        kept = np.count_nonzero(test)
        if not kept:
            raise Extinct
        if type(test) is np.ndarray and kept < self.worlds.size:
            self.worlds = Worlds(self.worlds, test.nonzero()[0])

    def multiply(self, rows: np.ndarray, scores: np.ndarray) -> None:
        """Give each world a child for each of its outcomes."""
        self.worlds = Worlds(self.worlds, rows)
        self.worlds.single = False
        self.add_weight(scores)

    def make_room(self, size: int) -> None:
        """Call before an enumerated choice makes so many worlds."""
        if self.summing and size > _MOST_TO_SUM * self.root.size:
            raise Decline("there are too many worlds to sum over")
        if size > (self.inference.max_runs or MAX_WORLDS) and not self.summing and not self.nested_since:
            raise TooMany("there are too many worlds to enumerate")
        self.meter.reserve(32 * size)

    def before_choice(self) -> None:
        """Resampling waits for the next choice, since before that it could only add noise."""
        self.plain_cost += self.worlds.size
        self.choices += 0 if self.exact else self.worlds.size
        self.draws += 1
        if self.fresh_evidence and not self.exact:
            self.fresh_evidence, self.rounds = False, self.rounds + 1
            size = self.worlds.size if self.forks else self.particles
            if self.particles and (generation := next_generation(self.weights(), size, self.inference.rng)):
                if not self.forks or not self.generations:  # a branch's worlds cannot be traced once it is joined
                    self.generations.append(self.root if self.forks else self.worlds)
                self.worlds, self.weight = Worlds(self.worlds, generation[0]), generation[1]

    def pinned(self, size: float, score: Callable[[int], Any]) -> int | None:
        """Count a flip or a table. If its outcome is pinned, weigh that by its score and return it."""
        if not self.inference.pins or self.nested_since:
            return None
        self.tables += 1
        size = inf if self.forks else size  # in a branch, worlds would count apart
        if (position := self.inference.pins.position(self.tables - 1, size, self.site)) is not None:
            self.weigh(score(position) + log(size))
        return position

    def excuse(self, error: Exception, rows: Any = None) -> None:
        """Return if an error in these worlds should only drop them; else raise it."""
        # Any other kind may be the engine's own. Only a real Python operation gives `rows`.
        kinds = (PPLError, ArithmeticError, AssertionError, *([] if rows is None else [ValueError, LookupError]))
        if self.noise is None or self.nested_since or not isinstance(error, kinds) or isinstance(error, TooFarOut):
            raise error
        if not self.noise.excuses(self.origins() if rows is None else self.origins()[rows]):
            raise error

    # Changes to boxes.

    def writable(self, box: Box) -> Any:
        """The box's items, ready to be changed."""
        if box.born < self.nested_since and self.nested_since:
            raise Decline("a nested model changes a list, dict or mem of the model around it")
        if box.frozen:
            raise Decline("a list, dict or record is changed after it was shared between worlds")
        since, before = self.journals[-1]
        if box.born < since and box not in before:
            before[box] = box.items
            box.items = box.items if type(box.items) is Column else box.items.copy()
        return box.items

    def undo(self) -> dict[Box, Any]:
        """Close the last journal, put back what it noted, and return what was there instead."""
        changes = self.journals.pop()[1]
        for box in changes:
            box.items, changes[box] = changes[box], box.items
        return changes

    def redo(self, changes: dict[Box, Any]) -> None:
        since, before = self.journals[-1]
        for box, items in changes.items():
            if box.born < since:
                before.setdefault(box, box.items)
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

    def fork(self, parts: Iterable[tuple[np.ndarray, Thunk]], frame: Frame | None = None, live: Any = None) -> Any:
        """Run each part in its own rows, then join them all. Of `frame`, only the `live` variables are kept."""
        base, weight, path, forks, since = self.worlds, self.weight, self.path, self.forks, next(clock)
        values, weights, whole, fresh, depth = {}, {}, True, self.fresh_evidence, len(self.journals)
        for rows, thunk in parts:
            self.worlds = start = Worlds(base, rows)
            self.weight, self.path, self.forks = weight, path, forks + 1
            self.journals.append((next(clock), {}))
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
                side, whole = Side(self.worlds, rows, self.undo()), whole and self.worlds is start
                values[side], weights[side] = value, self.weight
            fresh = fresh or self.fresh_evidence
        self.path, self.forks, self.fresh_evidence = path, forks, fresh or (not whole and self.heed)
        if not values:
            raise Extinct
        if len(sides := list(values)) == 1:
            self.worlds, self.weight = side.worlds, weights[side]
            self.redo(side.changes)
            return values[side]
        self.worlds = base if whole else self._lined_up(base, sides)
        joiner = Joiner(self.worlds, sides, since)
        changed = dict.fromkeys(box for side in sides for box in side.changes)
        contents = {box: joiner.contents(box, live if box is frame else None) for box in changed}
        self.weight, value = joiner.value(weights), joiner.value(values)
        self.redo(contents)
        return value

    def _lined_up(self, base: Worlds, sides: list[Side]) -> Worlds:
        """Sides that gained or lost worlds go end to end in a new set."""
        end = 0
        for side in sides:
            side.place = slice(end, end := end + side.worlds.size)
        if self.exact:
            self.make_room(end)
        worlds = Worlds(base, np.concatenate([side.worlds.rows_in(base) for side in sides]))
        worlds.single &= all(side.worlds.single for side in sides)
        return worlds

    def cases(self, value: Any, handle: Callable[[Any], Any]) -> Any:
        """handle(x) for each distinct x in a column, in the worlds that have it."""
        if type(value) is not Column:
            return handle(value)
        codes, rows = group([value], self.worlds)
        if len(rows) > 400:
            raise Decline("a value with very many cases decides what to do next")
        parts = zip(_split(codes, len(rows)), value.objects(self.worlds, rows), strict=True)
        return self.fork([(part, lambda x=x: handle(x)) for part, x in parts])

    def select(self, test: Any, yes: Any, no: Any) -> Any:
        """The same as a branch between two values that are already worked out."""
        if type(test) is bool or yes is no:
            return yes if test is not False else no
        if type(yes) is float and type(no) is float and yes == yes and no == no:
            return Column(self.worlds, np.array((no, yes)).take(test.view(np.int8)))
        if not (form := form_of(yes)) or form[1] or form != form_of(no):
            return self.pick(test.astype(np.intp), [no, yes])
        smooth = (type(yes) is Column and yes.smooth) or (type(no) is Column and no.smooth)
        return Column(self.worlds, np.where(test, read(yes, self.worlds), read(no, self.worlds)), None, smooth, form[2])

    def pick(self, codes: np.ndarray, options: Sequence[Any]) -> Any:
        """options[code], in each world."""
        if not any_symbolic(options):
            return pack(options, codes, self.worlds)
        parts = zip(_split(codes, len(options)), options, strict=True)
        values = {Side(Worlds(self.worlds, rows), rows, {}): option for rows, option in parts if len(rows)}
        return Joiner(self.worlds, list(values), next(clock)).value(values)

    # Under enumeration.

    def merge(self, frame: Frame, live: Container[str]) -> None:
        """Make one world of those that entered this call together, and agree on all that can still matter."""
        if self.worlds.single:
            return
        values = [value for name, value in frame.items.items() if name in live]
        for _, before in self.journals[frame.journal :]:
            values += [part for box in before if box.born < frame.born for part in parts_of(box)]
        columns = columns_in([*values, *self.reused, *self.mems.values()])
        columns = [column for column in columns if column.born > frame.base.born and not column.worlds.single]
        codes, rows = group(columns, self.worlds, within=frame.base)
        if len(rows) < self.worlds.size:
            self.gather(codes, rows)
            self.worlds.single = self.summing and np.bincount(self.worlds.rows_in(self.root)).max() == 1
        frame.merge_at = max(FEW, 1.5 * len(rows))

    def gather(self, codes: np.ndarray, rows: np.ndarray) -> None:
        """One row stands for each group, and takes the weight of it all."""
        weights = log_sums(self.weights(), codes, len(rows))
        self.worlds = Worlds(self.worlds, rows)
        self.weight = Column(self.worlds, weights, None, True)

    def thin_out(self) -> None:
        """Deep in a loop or recursion that may never end, drop the worlds once they weigh next to nothing."""
        if not self.exact or self.forks <= ENDLESS:
            return
        if self.summing or self.cuts > _MAX_CUTS or self.forks > (3 * ENDLESS if self.nested_since else _MAX_FORKS):
            raise Decline("a loop or recursion may never end")
        mass = self.log_reach + log_sum(self.weights())
        if mass < self.tail and not self.nested_since and self.draws > ENDLESS:  # without choices, it is merely long
            self.cuts += 1
            self.lose(mass)
            raise Extinct

    def lose(self, log_mass: float) -> None:
        self.log_lost = log_add(self.log_lost, log_mass)


def _split(codes: np.ndarray, groups: int) -> list[np.ndarray]:
    """The rows that have each code."""
    order = np.argsort(codes.astype(np.int16) if groups < 2**15 else codes, kind="stable")
    return np.split(order, np.bincount(codes, minlength=groups).cumsum()[:-1])
