"""One small pulse on the hanging pole. It finds wiring faults, and sizes the brake and the resets.

No learner sees any of this.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from robotrl.core.arrays import Floats
from robotrl.core.errors import RigFault
from robotrl.core.records import Tick
from robotrl.core.rig import Channel
from robotrl.core.task import Policy, Problem, Steady

_STRENGTHS = (0.3, 0.55, 1.0)  # shares of full drive, tried until the joint moves well
_PUSH_SECONDS = 0.12
_CLEAR_TRAVEL = 0.03  # share of the joint's reach that shows its response
_MOST_TRAVEL = 0.06  # the first push ends here at the latest
_WEAK_TRAVEL, _DEAD_TRAVEL = 0.01, 0.002
_FIT_SECONDS = 0.01  # faster samples are averaged down to this, so the fit takes less than a tick
_DELAYS = np.arange(0.0, 0.08, 0.006)
_DRAGS = np.array([0.1, 1, 2, 3, 4.5, 6.5, 9, 13, 18, 25, 35])
_TERMS_USED = np.array([(1, 0, 0), (1, 1, 0), (1, 0, 1), (1, 1, 1)])  # gain, dry friction, recoil
_CLEARLY_BETTER = 0.4  # a further term must cut the misfit to this share
_MOST_RECOIL = 0.55  # times 1/coupling: a pole three times as heavy as its cart


@dataclass(frozen=True, slots=True)
class Response:
    """(joint + recoil × sin θ)'' = gain × share of full drive, `delay` ago − drag × joint'."""

    gain: float
    drag: float
    delay: float
    recoil: float
    coupling: float  # rad of the pole for each unit that the joint suddenly moves
    frequency: float  # rad/s of the hanging pole


def send_pulse(problem: Problem, state: Floats) -> Generator[Policy, Tick, Response]:
    """Pushes towards the centre, back twice as long, and forth again, which leaves the joint near rest."""
    joint, full_drive, reach = problem.state[0], problem.actuators[0].high, problem.scales[0]
    drive = Steady(np.zeros(1))
    push_ticks = max(1, round(_PUSH_SECONDS / problem.period))
    rows: list[tuple[float, float, float, float]] = []

    def hold(share: float, ticks: int, travel: float = math.inf) -> Generator[Policy, Tick, int]:
        drive.action[0] = share * full_drive
        start = state[0]
        for done in range(1, ticks + 1):
            tick = yield drive
            if not rows or tick.sample.time - rows[-1][0] > 0.99 * _FIT_SECONDS:
                rows.append((tick.sample.time, tick.applied[0] / full_drive, state[0], math.sin(-state[2])))
            if abs(state[0] - start) > travel:
                return done
        return ticks

    for strength in _STRENGTHS:
        share = -math.copysign(strength, state[0])
        first = len(rows)
        ticks = yield from hold(share, push_ticks, _MOST_TRAVEL * reach)
        yield from hold(-share, 2 * ticks)
        yield from hold(share, ticks)
        yield from hold(0.0, push_ticks // 2)
        positions = [row[2] for row in rows[first:]]
        if max(positions) - min(positions) > _CLEAR_TRAVEL * reach:
            break
    times, _, travel, swing = np.array(rows).T
    _check_motion(joint, np.ptp(travel) / reach, np.ptp(swing), problem.state[2].resolution)
    coupling, stiffness = _fit_pole(times, travel, swing)
    frequency = math.sqrt(min(max(stiffness, 4.0), 400.0))
    most_recoil = 0.0 if is_stepper(problem) else _MOST_RECOIL / max(abs(coupling), 1e-9)
    # Only half a free swing of the pole shows how it throws the joint about.
    coast = math.pi / frequency if most_recoil else 0.0
    yield from hold(0.0, 1 + round(coast / problem.period), 4 * _MOST_TRAVEL * reach)
    rows_of_pulse = np.array(rows[first:]) * (1, 1, 1, math.copysign(1, coupling))
    gain, drag, delay, recoil = yield from _fit_drive(rows_of_pulse, most_recoil, drive)
    _check_signs(joint, gain, coupling)
    return Response(gain, drag, delay, recoil, coupling, frequency)


def is_stepper(problem: Problem) -> bool:
    return problem.actuators[0].unit.endswith("/s^2")


def _integral(times: Floats, values: Floats) -> Floats:
    """By trapezoids, from 0."""
    areas = np.diff(times) * (values[1:] + values[:-1]) / 2
    return np.concatenate(([0.0], np.cumsum(areas)))


def _step_responses(times: Floats, at: Floats, inputs: Floats) -> Floats:
    """Where a stepwise acceleration takes a joint by the times `at`, for each drag."""
    jumps = np.diff(inputs, prepend=0.0)
    steps = np.flatnonzero(jumps)
    age = np.maximum(at[..., None] - times[steps], 0.0)
    drags = _DRAGS.reshape(-1, *[1] * age.ndim)
    responses: Floats = (age + np.expm1(-drags * age) / drags) / drags @ jumps[steps]
    return responses


def _fit_drive(
    rows: Floats, most_recoil: float, idle: Policy
) -> Generator[Policy, Tick, tuple[float, float, float, float]]:
    """Fits the positions themselves, so that the encoder's noise is never differentiated.

    For each drag and delay they are linear in the gain, the dry friction and the recoil. It lets a tick
    pass between its stages, so that none is late.
    """
    times, shares, positions, swing = rows.T
    some = slice(None, None, 1 + len(times) // 24)
    moved, swung, at = positions[some] - positions[0], swing[some] - swing[0], times[some]
    speeds = np.diff(positions) / np.diff(times)
    sliding = np.sign(speeds) * (np.abs(speeds) > 0.05 * np.abs(speeds).max())
    terms = np.empty((len(_DRAGS), len(_DELAYS), 3, len(at)))
    terms[:, :, 0] = _step_responses(times, at - _DELAYS[:, None], shares)
    yield idle
    terms[:, :, 1] = -_step_responses(times, at, sliding)[:, None]
    # Drag soon undoes what the pole does to the joint.
    age = at[:, None] - (at[1:] + at[:-1]) / 2
    terms[:, :, 2] = (np.exp(-_DRAGS[:, None, None] * np.abs(age)) * (age > 0) @ np.diff(swung))[:, None]
    gram, overlap = terms @ terms.mT, (terms @ moved)[..., None]
    best, least = (0.0, 0.0, 0.0, 0.0), math.inf
    for used in _TERMS_USED:
        yield idle
        # A term that is not used gets such a penalty that it fits to nothing.
        fits = np.linalg.solve(gram + np.diag(np.where(used, 1e-20, 1e30)), overlap)
        gain, friction, recoil = np.moveaxis(fits[..., 0] * used, -1, 0)
        possible = (
            (friction >= 0) & (friction <= np.abs(gain * shares[0])) & (recoil >= 0) & (recoil <= most_recoil)
        )
        misfit = np.where(possible, moved @ moved - (fits * overlap).sum(axis=(-2, -1)), math.inf)
        drag, delay = cell = np.unravel_index(np.argmin(misfit), misfit.shape)
        if misfit[cell] < _CLEARLY_BETTER * least:
            best = gain[cell].item(), _DRAGS[drag].item(), _DELAYS[delay].item(), recoil[cell].item()
            least = misfit[cell]
    return best


def _fit_pole(times: Floats, positions: Floats, swing: Floats) -> tuple[float, float]:
    terms = np.array(
        [positions, -_integral(times, _integral(times, swing)), np.ones_like(times), times - times[0]]
    )
    coupling, stiffness = np.linalg.solve(terms @ terms.T + 1e-18 * np.eye(4), terms @ swing)[:2]
    return float(coupling), float(stiffness)


def _check_motion(joint: Channel, travel: float, swing: float, pole_count: float) -> None:
    part = joint.name.partition(".")[0]
    pole_moved = swing > max(0.02, 2 * pole_count)
    if travel < _DEAD_TRAVEL and pole_moved:
        raise RigFault(
            f"The test pulse swung the pole, but {joint.name} did not change: the {part}'s encoder is dead. "
            "Check its wires and its supply."
        )
    if travel < _DEAD_TRAVEL:
        raise RigFault(
            f"The test pulse moved nothing, even at full drive: the motor is dead or unpowered, or the {part} "
            "is jammed. Check the motor's supply, its wires and the emergency stop."
        )
    if travel < _WEAK_TRAVEL:
        raise RigFault(
            f"At full drive the {part} moved only {travel:.1%} of its reach: the motor is too weak for its load. "
            "Check the supply voltage and the friction, or fit a stronger motor."
        )
    if swing < 1e-3:
        raise RigFault(
            f"The test pulse moved the {part}, but pole.angle did not change: the pivot is locked or the "
            "pole's encoder is dead. Free the pivot, and check the encoder's wires."
        )


def _check_signs(joint: Channel, gain: float, coupling: float) -> None:
    if gain < 0 and coupling > 0:
        raise RigFault("The motor is wired backwards: the test pulse went the wrong way. Swap its two wires.")
    if gain < 0:
        raise RigFault(f"The encoder of {joint.name} counts backwards. Swap its A and B wires.")
    if coupling < 0:
        raise RigFault(
            f"The encoder of pole.angle counts backwards: it must rise as the upright pole leans the way that "
            f"{joint.name} rises. Swap its A and B wires."
        )
