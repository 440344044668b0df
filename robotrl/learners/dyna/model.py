"""The learned model: one vector of coefficients, the motion they imply, and an observer built on that.

With q the driven joint, θ the pole (0 upright) and e the command less its dead band, a delay ago:

    θ'' = gravity sinθ − coupling cosθ q'' + swirl sinθ cosθ q'² − pivot_drag θ' + torque e
    q'' = gain e − drag q' − friction sign(q') − recoil / coupling × (the pole's pull on the joint)

A pole with a motor of its own has only `torque`, and a joint that never moves.
"""

import math

import numpy as np

from robotrl.core.arrays import Floats
from robotrl.kernels import FLOAT, VECTOR, kernel, subkernel

# The order is part of the stored format.
GAIN, DRAG, FRICTION, DEAD_BAND, DELAY, TOP_SPEED, RECOIL = range(7)
GRAVITY, COUPLING, SWIRL, PIVOT_DRAG, TORQUE, TOP_SPIN = range(7, 13)
COEFFICIENTS = 13

UNLIMITED = 1e6  # a speed limit that is never met; stored arrays hold no infinity
LONGEST_DELAY = 0.15  # s
LONGEST_STEP = 0.0126  # s of one integration step, when following the rig

# The joint's position and speed, then the pole's angle and spin.
State = tuple[float, float, float, float]
# How much of an error in the joint's position goes to each of its two estimates, then the same for the pole.
Trust = tuple[float, float, float, float]


def blank_model() -> Floats:
    """Everything keeps its speed, whatever the command."""
    model = np.zeros(COEFFICIENTS)
    model[[TOP_SPEED, TOP_SPIN]] = UNLIMITED
    return model


def natural_frequency(model: Floats) -> float:
    """rad/s of the hanging pole with the joint held, which is also how fast the upright one falls."""
    return math.sqrt(model[GRAVITY])


def authority(model: Floats) -> float:
    """What full drive does to the upright pole, as a share of what gravity does to the level one."""
    push = max(abs(model[GAIN]) - model[FRICTION], 0.0) * model[COUPLING] / (1 - model[RECOIL])
    return float((abs(push) + abs(model[TORQUE])) / model[GRAVITY])


def observer_trust(bandwidth: float, period: float) -> tuple[float, float]:
    """The gains that make an error in a position and its speed fade at this rate, without overshoot."""
    fade = math.exp(-bandwidth * period)
    return 1 - fade**2, (1 - fade) ** 2 / period


def command_history(period: float) -> Floats:
    """Room for every command that may still be on its way, the newest first."""
    return np.zeros(math.ceil(LONGEST_DELAY / period) + 2)


@subkernel
def clip(value: float, most: float) -> float:
    return most if value > most else -most if value < -most else value


@subkernel
def wrap(angle: float) -> float:
    return float(angle - math.tau * np.rint(angle / math.tau))


@subkernel
def step(model: Floats, state: State, share: float, dt: float) -> State:
    """A midpoint step. Drag is implicit, and friction stops the joint but never turns it round."""
    position, speed, angle, spin = state
    effort = (share - clip(share, model[DEAD_BAND])) / (1 - model[DEAD_BAND])
    sin, cos = math.sin(angle + spin * dt / 2), math.cos(angle + spin * dt / 2)
    coupling = model[COUPLING]
    lever = coupling / (coupling * coupling + 1e-6)
    pull = model[RECOIL] * lever
    swirl = pull * lever * model[SWIRL]
    mobility = dt / (1 + swirl * sin * sin - model[RECOIL] * cos * cos + model[DRAG] * dt / 2)
    pole_mobility = 1 / (1 + model[PIVOT_DRAG] * dt / 2)
    new_speed, new_spin = speed, spin
    for _ in range(2):
        mean_speed, mean_spin = (speed + new_speed) / 2, (spin + new_spin) / 2
        on_pole = (model[GRAVITY] + model[SWIRL] * cos * mean_speed * mean_speed) * sin
        on_pole += model[TORQUE] * effort - model[PIVOT_DRAG] * spin
        on_joint = model[GAIN] * effort - model[DRAG] * speed - pull * cos * on_pole
        on_joint += (pull * mean_spin - 2 * swirl * cos * mean_speed) * sin * mean_spin
        new_speed = speed + mobility * on_joint
        new_speed = clip(new_speed - clip(new_speed, mobility * model[FRICTION]), model[TOP_SPEED])
        new_spin = spin + pole_mobility * (dt * on_pole - coupling * cos * (new_speed - speed))
    new_spin = clip(new_spin, model[TOP_SPIN])
    return position + dt * (speed + new_speed) / 2, new_speed, angle + dt * (spin + new_spin) / 2, new_spin


@kernel(VECTOR, FLOAT, FLOAT, FLOAT, FLOAT, FLOAT, FLOAT)
def imagine(
    model: Floats, position: float, speed: float, angle: float, spin: float, share: float, seconds: float
) -> State:
    """Where a command leads if it is held for a fraction of a swing."""
    state = step(model, (position, speed, angle, spin), share, seconds / 2)
    return step(model, state, share, seconds / 2)


@subkernel
def remember(commands: Floats, share: float) -> None:
    for age in range(len(commands) - 1, 0, -1):
        commands[age] = commands[age - 1]
    commands[0] = share


@subkernel
def follow(model: Floats, state: State, commands: Floats, period: float, age: float, until: float) -> State:
    """Plays the commands that were sent from `age` seconds ago until `until` seconds ago."""
    while age > until + 1e-9:
        index = int((age - 1e-9) / period)
        span = age - max(index * period, until)
        dt = span / math.ceil(span / LONGEST_STEP)
        state = step(model, state, commands[index], dt)
        age -= dt
    return state


@subkernel
def errors(model: Floats, state: State, position: float, angle: float) -> tuple[float, float]:
    """How far off a prediction was: the joint's error, and what that leaves of the pole's."""
    joint_error = position - state[0]
    return joint_error, wrap(angle - state[2]) + model[COUPLING] * math.cos(angle) * joint_error


@subkernel
def correct(model: Floats, state: State, joint_error: float, pole_error: float, trust: Trust) -> State:
    """Takes the joint's error for an unknown force on it, which must have moved the pole as well."""
    position, speed, angle, spin = state
    carried = model[COUPLING] * math.cos(angle) * joint_error
    return (
        position + trust[0] * joint_error,
        speed + trust[1] * joint_error,
        wrap(angle + trust[2] * pole_error - trust[0] * carried),
        spin + trust[3] * pole_error - trust[1] * carried,
    )
