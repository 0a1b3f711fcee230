"""Hamiltonian Monte Carlo: give the continuous choices a push, and let them roll along the log posterior.

It works on the noise behind the choices, which has no bounds. Slopes are central differences, and those of several
chains come from one batch of runs. Discrete choices get Metropolis-Hastings steps in between.

A path magnifies the last digits in which processors differ. So all that steers it is rounded, which leaves the chains
exact, and lets a seed give the same samples elsewhere.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from math import ceil, exp, inf, pi
from typing import Any, NamedTuple

import numpy as np

from ..batches import Engine
from ..errors import PPLValueError
from ..posterior import Posterior
from .chains import MAX_STEPS_TO_START, Plan, no_start, plan_chains, unfit_init
from .driver import Inference
from .noise import Coordinates
from .parallel import engine_named, spread

TOGETHER = 4  # chains that share their batches and their tuning
MOST_COORDINATES = 300
_AIM = 0.8  # the acceptance rate that the step is tuned toward
_MOST_LEAPS = 40
_DIVERGENT = 1000.0  # an error in the energy
_FARTHEST = 30.0  # standard deviations of the prior
_WINDOWS = (0.2, 0.35, 0.55, 0.85)  # the shares of burn-in after which the posterior's shape is measured again


class State(NamedTuple):
    """A row for each chain."""

    z: np.ndarray
    height: np.ndarray  # the log posterior
    slope: np.ndarray  # its gradient, 0 for discrete choices
    curvature: np.ndarray  # 0 once it is no longer read
    results: Callable[[], list[Any]]  # few are ever needed


class Team:
    """A few chains that move in step."""

    def __init__(self, inference: Inference, engine: Engine, chains: int) -> None:
        self.noise = Coordinates(inference.rng, 0, None)
        self.paths: dict[Any, int] = getattr(engine, "paths", {})  # the array engine's names for the choices
        self.shape = np.eye(0)  # a square root of the posterior's covariance, for the continuous coordinates
        self._known_stencil: Any = (None,)
        self.step, self.engine_name = 0.5, engine.name
        self.z = self._starts(inference, engine, chains)
        self.forget()

    def forget(self) -> None:
        self.values: list[list[Any]] = []
        self.accepted = self.tried = self.divergences = 0

    def _starts(self, inference: Inference, engine: Engine, chains: int) -> np.ndarray:
        inference.allow(MAX_STEPS_TO_START)
        self.noise.choices = 3  # a few detours, lest every chain miss a rare branch
        found: list[np.ndarray] = []
        while len(found) < chains:
            if inference.spent() >= 1:
                raise no_start(inference)
            self.noise.use(np.empty((2000 if engine.name == "array" else 100, 0)))
            batch = engine.run(self.noise.size, self.noise)
            self._check_size()
            if len(batch.rows):
                z = self.noise.matrix()[batch.rows]
                fits = batch.log_weights - self.noise.log_ratios(z) + inference.rng.gumbel(size=len(z))
                found.append(z[fits.argmax()])
        self.noise.choices = None
        width = len(self.noise.columns)
        return np.array([np.append(z, inference.rng.standard_normal(width - len(z))) for z in found])

    def _check_size(self) -> None:
        if len(self.noise.columns) > MOST_COORDINATES:
            raise PPLValueError(
                f'HMC takes models of up to {MOST_COORDINATES} different choices. Use method="auto", "smc" or "mh".'
            )

    def _stencil(self, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The continuous coordinates, a small step along each, and those steps as rows after a row of none."""
        if self._known_stencil[0] is not self.shape or self._known_stencil[3].shape[1] != width:
            moving = np.flatnonzero(self.noise.continuous)
            if len(moving) > len(self.shape):
                known, self.shape = self.shape, np.eye(len(moving))
                self.shape[: len(known), : len(known)] = known
            widths, stencil = 1e-3 * np.linalg.norm(self.shape, axis=1), np.zeros((1 + 2 * len(moving), width))
            stencil[1 + np.arange(2 * len(moving)), np.tile(moving, 2)] = np.concatenate([widths, -widths])
            self._known_stencil = self.shape, moving, widths, stencil
        return self._known_stencil[1:]

    def _measure(self, engine: Engine, z: np.ndarray) -> State:
        """The log posterior at each row of z, and a little to either side along each continuous coordinate."""
        moving, widths, stencil = self._stencil(z.shape[1])
        points = (z[:, None] + stencil).reshape(len(z) * len(stencil), z.shape[1])
        self.noise.use(points)
        batch = engine.run(len(points), self.noise)
        if len(self.noise.columns) > z.shape[1]:  # a new choice: each chain keeps the noise that its own row drew
            self._check_size()
            return self._measure(engine, self.noise.matrix()[:: len(stencil)])
        heights = (batch.by_row(len(points)) - _half_squares(points)).reshape(len(z), -1)
        centre, up, down = heights[:, :1], heights[:, 1 : 1 + len(moving)], heights[:, 1 + len(moving) :]
        slope = _finite((up - down).round(6) / (2 * widths))
        curvature = _finite((2 * centre - up - down).round(8) / widths**2) if self._reads_curvature else 0 * slope

        def results() -> list[Any]:
            order = (batch.rows % len(stencil) == 0).nonzero()[0]
            found = dict(zip((batch.rows[order] // len(stencil)).tolist(), batch.results(order), strict=True))
            return [found.get(chain) for chain in range(len(z))]

        return State(z, centre[:, 0], slope, curvature, results)

    def _accept(self, engine: Engine, old: State, new: State, log_ratios: np.ndarray, rng: Any) -> State:
        taken = -rng.standard_exponential(len(old.z)) < log_ratios
        if new.z.shape[1] > old.z.shape[1]:
            old = self._measure(engine, np.hstack([old.z, new.z[:, old.z.shape[1] :]]))
        count = int(np.count_nonzero(taken))
        self.accepted, self.tried = self.accepted + count, self.tried + len(taken)
        if count == len(taken):
            return new
        z, height, slope, curvature = (np.where(taken, a.T, b.T).T for a, b in zip(new[:4], old[:4], strict=True))
        results = [a if take else b for take, a, b in zip(taken, new.results(), old.results(), strict=True)]
        return State(z, height, slope, curvature, lambda: results)

    def _roll(self, engine: Engine, start: State, rng: np.random.Generator) -> tuple[State, np.ndarray]:
        """One path by leapfrog steps. Returns the chains' next state, and their log odds of accepting it."""
        shape, moving = self.shape, np.flatnonzero(self.noise.continuous)
        momentum = rng.standard_normal((len(start.z), len(moving)))
        energy, reach = _half_squares(momentum) - start.height, np.maximum(1.1 * abs(start.z).max(axis=1), _FARTHEST)
        step, state = self.step * rng.uniform(0.8, 1.2), start
        flying = np.zeros(len(start.z), bool)
        for _ in range(min(ceil(rng.uniform(0.6, 1.3) * pi / 2 / self.step), _MOST_LEAPS)):
            momentum = momentum + step / 2 * state.slope[:, : len(moving)] @ shape
            z = state.z.copy()
            z[:, moving] += step * momentum @ shape.T
            flying |= ~(abs(z).max(axis=1) < reach)
            if np.count_nonzero(flying):  # the model need not be asked about absurd values
                z[flying, : start.z.shape[1]] = start.z[flying]
            state = self._measure(engine, z)
            momentum = momentum + step / 2 * state.slope[:, : len(moving)] @ shape
            error = _half_squares(momentum) - _height_among(state, start) - energy
            flying |= (error > _DIVERGENT) & (state.height > -inf)
            if np.count_nonzero(flying) == len(flying):
                break
        self.divergences += int(np.count_nonzero(flying))
        log_ratios = np.where(flying | np.isnan(error), -inf, -error)
        return self._accept(engine, start, state, log_ratios, rng), log_ratios

    def _jump(self, engine: Engine, start: State, rng: np.random.Generator) -> State:
        """Redraw one discrete coordinate or a few, with detours to the rare outcomes; or take a short step."""
        discrete = np.flatnonzero(np.logical_not(self.noise.continuous))
        chosen = rng.random((len(start.z), len(discrete))) < rng.choice([0, 0, 0.3, 1], (len(start.z), 1))
        chosen[np.arange(len(start.z)), rng.integers(len(discrete), size=len(start.z))] = True
        z, back, stepping = start.z.copy(), np.zeros(len(start.z)), rng.random() < 0.2
        for column, rows in zip(discrete, chosen.T, strict=True):
            old, detour = start.z[rows, column], self.noise.detours[column]
            new = z[rows, column] = (
                old + 0.3 * rng.standard_normal(len(old)) if stepping else detour.draw(0.5, len(old), rng)
            )
            if not stepping:
                back[rows] += 0.5 * (new**2 - old**2) + detour.log_ratio(0.5, old) - detour.log_ratio(0.5, new)
        state = self._measure(engine, z)
        return self._accept(engine, start, state, _height_among(state, start) - start.height + back, rng)

    def advance(self, inference: Inference, engine: Engine, plan: Plan) -> None:
        rng = self.noise.rng = inference.rng
        self._reads_curvature = True
        state, seen, tunings = self._measure(engine, self.z), [], 0
        if not (state.height > -inf).all():
            raise unfit_init()
        windows = {int(share * plan.burn) for share in _WINDOWS}
        for turn in range(plan.burn + plan.each * plan.thin):
            inference.fraction += 1
            self._reads_curvature = turn < _WINDOWS[0] * plan.burn
            if self._reads_curvature:  # until there are samples to measure, go by the curvature
                self.shape = np.diag(np.median(abs(state.curvature), axis=0).clip(1) ** -0.5)
            if turn == plan.burn:
                self.forget()
            for _ in range(min(5 * self.noise.continuous.count(False), 8)):
                state = self._jump(engine, state, rng)
            if any(self.noise.continuous):
                state, log_ratios = self._roll(engine, state, rng)
                if turn < plan.burn:
                    tunings, chance = tunings + 1, round(float(np.exp(log_ratios.clip(max=0)).mean()), 3)
                    self.step = min(max(self.step * exp(2 * (chance - _AIM) / (tunings + 2) ** 0.6), 1e-4), 1.2)
                    seen.append(state.z[:, np.flatnonzero(self.noise.continuous)])
                    if turn in windows:
                        self._reshape(seen[len(seen) // 3 :])
                        tunings = 0
            if turn >= plan.burn and (turn - plan.burn + 1) % plan.thin == 0:
                self.values.append(state.results())
        self.z = state.z
        self.noise.use(np.empty((0, 0)))

    def _reshape(self, seen: list[np.ndarray]) -> None:
        recent = np.array([z for z in seen if z.shape == seen[-1].shape])
        deviations = (recent - recent.mean(axis=0)).reshape(-1, recent.shape[2])  # each from its own chain's mean
        count, size = deviations.shape
        if size == len(self.shape) and count >= 20:
            # Measured in the present shape, and drawn toward it as far as the samples are too few.
            white = np.linalg.solve(self.shape, deviations.T)
            covariance = white @ white.T / count
            doubt = size / (count + size)
            covariance = (1 - doubt) * covariance + doubt * np.diag(covariance.diagonal() + 0.01)
            self.shape = self.shape @ np.linalg.cholesky(covariance).round(5)


def _half_squares(rows: np.ndarray) -> np.ndarray:
    return 0.5 * np.add.reduce(rows * rows, 1)


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, 0.0)


def _height_among(state: State, start: State) -> np.ndarray:
    """Coordinates that are new since the start were there all along, unread, so their prior does not count."""
    width = start.z.shape[1]
    return state.height + _half_squares(state.z[:, width:]) if state.z.shape[1] > width else state.height


def _run_team(inference: Inference, name: str, earlier: Team | None, chains: int, plan: Plan) -> Team:
    engine = engine_named(inference, name)
    if name == "array":
        engine.paths = dict(earlier.paths) if earlier else {}  # type: ignore[attr-defined]
    team = copy.deepcopy(earlier) if earlier else Team(inference, engine, chains)
    team.paths = getattr(engine, "paths", {})
    if earlier:  # the same seed must not replay the earlier samples' randomness
        inference.rng = np.random.default_rng([inference.rng.integers(2**63), team.noise.rng.integers(2**63)])
    with np.errstate(all="ignore"):  # a path may pass where the posterior is 0
        team.advance(inference, engine, plan)
    return team


def hamiltonian(
    inference: Inference,
    engine: Engine,
    samples: int = 2000,
    burn: int | None = None,
    thin: int = 1,
    chains: int | None = None,
    init: Posterior | None = None,
) -> Posterior:
    plan, earlier = plan_chains("hmc", samples, 150 if burn is None and init is None else burn, thin, chains, init)
    sizes = [min(TOGETHER, plan.chains - start) for start in range(0, plan.chains, TOGETHER)]
    name = earlier[0].engine_name if earlier else engine.name
    if name != engine.name and inference.arrays is None:
        raise unfit_init()
    inference.require(plan.chains * (plan.burn + plan.each * thin))
    inference.fraction = 0
    inference.task = "Running chains", lambda: inference.fraction / len(sizes) / (plan.burn + plan.each * thin)
    jobs = [(name, team, size, plan) for team, size in zip(earlier or [None] * len(sizes), sizes, strict=True)]
    teams = spread(inference, _run_team, jobs)
    values = [value for team in teams for chain in zip(*team.values, strict=True) for value in chain]
    for team in teams:
        team.values = []
    tried = sum(team.tried for team in teams)
    return inference.posterior(
        values,
        np.zeros(len(values)),
        "hmc",
        name,
        sampled=True,
        chains=plan.chains,
        chain_states=teams,
        acceptance_rate=sum(team.accepted for team in teams) / tried if tried else 1.0,
        divergences=sum(team.divergences for team in teams),
    )
