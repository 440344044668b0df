"""What stands between any policy and the motor."""

import dataclasses
import math

import numpy as np

from robotrl.core.arrays import Floats
from robotrl.core.rig import Channel
from robotrl.core.task import Brake
from robotrl.kernels import MATRIX, VECTOR, kernel, subkernel

PASSED, BRAKED, NOT_FINITE = range(3)
_LOW, _HIGH, _HOLDS = range(3)
_REACH, _GAIN, _DRAG, _DELAY, _RECOIL, _TRUST, _PERIOD = range(7)
_SHORTEST_STEP = 0.015  # s; looking less far ahead would make the brake chatter on encoder noise


class Limiter:
    """Clips to the channels' limits, stops NaN, and brakes a joint that could no longer stop in time."""

    def __init__(self, actuators: tuple[Channel, ...]) -> None:
        # Without a usable action a motor gets no drive, and a servo stays where it is.
        self._bounds = np.array(
            [(each.low, each.high, each.unit in ("rad", "m")) for each in actuators], float
        )
        self._brake = np.empty(0)
        self.command = np.clip(0.0, self._bounds[:, _LOW], self._bounds[:, _HIGH])

    def fit(self, brake: Brake | None, period: float) -> None:
        if brake is not None:
            self._brake = np.array([*dataclasses.astuple(brake), max(period, _SHORTEST_STEP)])

    def limit(self, state: Floats, action: Floats) -> int:
        """Sets `command`, and says what it had to do."""
        return _limit(state, action, self._bounds, self._brake, self.command)


@subkernel
def _drift(brake: Floats, position: float, velocity: float, share: float, dt: float) -> tuple[float, float]:
    top_speed = share * (1.0 if share > 0 else brake[_TRUST]) * brake[_GAIN] / brake[_DRAG]
    fade = math.expm1(-brake[_DRAG] * dt)
    surplus = velocity - top_speed
    return position + top_speed * dt - surplus * fade / brake[_DRAG], velocity + surplus * fade


@subkernel
def _stopping_point(brake: Floats, position: float, velocity: float, share: float) -> float:
    """Where the joint comes to rest if it gets `share` for one more period, then full braking."""
    position, velocity = _drift(brake, position, velocity, share, brake[_PERIOD])
    speed = max(velocity, 0.0)
    return float(position + speed**2 / (2 * brake[_TRUST] * brake[_GAIN] + brake[_DRAG] * speed))


@subkernel
def _most_outward(brake: Floats, position: float, velocity: float, previous: float, wanted: float) -> float:
    """The share of drive nearest to `wanted` that lets the joint stop short of the positive end."""
    # The measured velocity is half a period old, and the previous command is still on its way.
    velocity = max(velocity, _drift(brake, position, velocity, previous, brake[_PERIOD] / 2)[1])
    position, velocity = _drift(brake, position, velocity, previous, brake[_DELAY])
    # A joint that is already too far out is eased back, not thrown.
    reach = max(brake[_REACH], position - 0.4 * (position - brake[_REACH]))
    if _stopping_point(brake, position, velocity, wanted) <= reach:
        return wanted
    safe, unsafe = -1.0, wanted
    for _ in range(8):
        middle = (safe + unsafe) / 2
        if _stopping_point(brake, position, velocity, middle) <= reach:
            safe = middle
        else:
            unsafe = middle
    return safe


@kernel(VECTOR, VECTOR, MATRIX, VECTOR, VECTOR)
def _limit(state: Floats, action: Floats, bounds: Floats, brake: Floats, command: Floats) -> int:
    verdict = PASSED if len(action) == len(command) else NOT_FINITE
    for value in action:
        if not math.isfinite(value):
            verdict = NOT_FINITE
    full_drive = bounds[0, _HIGH]
    previous = command[0] / full_drive
    for each in range(len(command)):
        wanted = action[each] if verdict == PASSED else command[each] * bounds[each, _HOLDS]
        command[each] = min(max(wanted, bounds[each, _LOW]), bounds[each, _HIGH])
    if len(brake) > 0:
        # The centre of mass answers to the motor alone, whatever the pole does.
        position = state[0] + brake[_RECOIL] * math.sin(state[2])
        earlier = state[2] - state[3] * brake[_PERIOD]  # velocities are means over the last period
        velocity = state[1] + brake[_RECOIL] * (math.sin(state[2]) - math.sin(earlier)) / brake[_PERIOD]
        for side in (-1.0, 1.0):
            wanted = side * command[0] / full_drive
            allowed = _most_outward(brake, side * position, side * velocity, side * previous, wanted)
            if allowed < wanted:
                command[0] = side * allowed * full_drive
                verdict = max(verdict, BRAKED)
    return verdict
