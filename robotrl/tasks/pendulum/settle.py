"""The policy behind driven resets: it centres the joint and takes the swing out of the pole."""

import math

import numpy as np

from robotrl.core.arrays import Floats
from robotrl.core.task import Policy, Problem
from robotrl.tasks.pendulum.pulse import Response

_CENTRING = 2.0  # 1/s
_DAMPING_RATIO = 0.35
_MOST_DRIVE = 0.8
_MOST_FRICTION = 0.5


class Settle(Policy):
    """A speed servo. Moving the joint at a speed in step with sin θ drains the pole's energy at any angle."""

    def __init__(self, problem: Problem, response: Response, calm_pole: bool) -> None:
        self._period, self._full_drive = problem.period, problem.actuators[0].high
        self._response = response
        lag = response.delay + problem.period + 0.01
        self._agility = min(0.45 / lag, 16.0)
        self._lead = lag + 0.7 / (self._agility + response.drag)
        self._top_speed = min(
            0.25 * problem.scales[0] * response.frequency,
            0.6 * response.gain / math.hypot(response.drag, response.frequency),
        )
        self._sway = 2 * _DAMPING_RATIO * response.frequency / response.coupling if calm_pole else 0.0
        self._friction = 0.0
        self._action = np.zeros(1)

    def act(self, state: Floats) -> Floats:
        position, velocity, angle, spin = state.tolist()
        response, top = self._response, self._top_speed
        sway = self._sway * math.sin(angle + spin * self._lead)
        wanted = min(max(min(max(sway, -top), top) - _CENTRING * position, -top), top)
        # Dead band and dry friction are found as it goes: whatever keeps the joint short of its speed.
        direction = min(max(wanted / (0.02 * top), -1.0), 1.0)
        error = wanted - velocity
        friction = self._friction + 3 * self._period * direction * self._agility * error / response.gain
        self._friction = friction = min(max(friction, 0.0), _MOST_FRICTION)
        share = (self._agility * error + response.drag * wanted) / response.gain + friction * direction
        self._action[0] = min(max(share, -_MOST_DRIVE), _MOST_DRIVE) * self._full_drive
        return self._action
