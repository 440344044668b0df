"""Where a foot is for given joint angles, and the angles for a given foot, for any chain of hinges."""

import math

import numpy as np

from robotrl.core.arrays import Floats
from robotrl.core.legs import Leg
from robotrl.kernels import INT, MATRIX, VECTOR, kernel, subkernel

# A chain has a row a joint, then one whose pivot is the foot.
PIVOT, AXIS, LOW, HIGH, COLUMNS = 0, 3, 6, 7, 8
_CLOSE_ENOUGH = 1e-5  # m
_LONGEST_TURN = 0.5  # rad in one iteration, so that a knee does not flip
_DAMPING = 1e-4  # of the Jacobian's size; keeps a straight leg solvable

Vector = tuple[float, float, float]


def chain_of(leg: Leg, limits: list[tuple[float, float]]) -> Floats:
    chain = np.zeros((len(leg.joints) + 1, COLUMNS))
    chain[:, PIVOT:AXIS] = (*leg.pivots, leg.foot)
    chain[:-1, AXIS:LOW] = leg.axes / np.linalg.norm(leg.axes, axis=1, keepdims=True)
    chain[:-1, LOW:] = limits
    return chain


@subkernel
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@subkernel
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@subkernel
def _turned(v: Vector, axis: Vector, cos: float, sin: float) -> Vector:
    across, along = _cross(axis, v), _dot(axis, v) * (1 - cos)
    return (
        v[0] * cos + across[0] * sin + axis[0] * along,
        v[1] * cos + across[1] * sin + axis[1] * along,
        v[2] * cos + across[2] * sin + axis[2] * along,
    )


@subkernel
def _forward(chain: Floats, angles: Floats) -> tuple[Vector, Vector, Vector, Vector]:
    """The foot, and its velocity for a unit speed of each joint."""
    foot = (chain[-1, 0], chain[-1, 1], chain[-1, 2])
    first = second = third = (0.0, 0.0, 0.0)
    for joint in range(len(chain) - 2, -1, -1):
        x, y, z = chain[joint, 0], chain[joint, 1], chain[joint, 2]
        axis = (chain[joint, AXIS], chain[joint, AXIS + 1], chain[joint, AXIS + 2])
        cos, sin = math.cos(angles[joint]), math.sin(angles[joint])
        arm = _turned((foot[0] - x, foot[1] - y, foot[2] - z), axis, cos, sin)
        foot = (x + arm[0], y + arm[1], z + arm[2])
        first, second, third = (
            _cross(axis, arm),
            _turned(first, axis, cos, sin),
            _turned(second, axis, cos, sin),
        )
    return foot, first, second, third


@kernel(MATRIX, VECTOR)
def foot_at(chain: Floats, angles: Floats) -> Vector:
    return _forward(chain, angles)[0]


@subkernel
def move_foot(chain: Floats, angles: Floats, goal: Vector, iterations: int) -> float:
    """Moves `angles` towards the goal, within their limits, and returns the distance still left.

    Two joints cannot also choose how far out the foot is, so they heed only x and z.
    """
    sideways = 1.0 if len(chain) == 4 else 0.0
    for iteration in range(iterations + 1):
        foot, a, b, c = _forward(chain, angles)
        error = (goal[0] - foot[0], (goal[1] - foot[1]) * sideways, goal[2] - foot[2])
        miss = math.sqrt(_dot(error, error))
        if miss < _CLOSE_ENOUGH or iteration == iterations:
            break
        a, b = (a[0], a[1] * sideways, a[2]), (b[0], b[1] * sideways, b[2])
        # Damped least squares, solved by Cramer's rule.
        damping = _DAMPING * (_dot(a, a) + _dot(b, b)) + miss * miss + 1e-12
        u = (_dot(a, a) + damping, _dot(a, b), _dot(a, c))
        v = (u[1], _dot(b, b) + damping, _dot(b, c))
        w = (u[2], v[2], _dot(c, c) + damping)
        pull = (_dot(a, error), _dot(b, error), _dot(c, error))
        turns = (_dot(pull, _cross(v, w)), _dot(pull, _cross(w, u)), _dot(pull, _cross(u, v)))
        scale = 1 / max(_dot(u, _cross(v, w)), math.sqrt(_dot(turns, turns)) / _LONGEST_TURN)
        for joint in range(len(chain) - 1):
            angles[joint] = min(
                max(angles[joint] + turns[joint] * scale, chain[joint, LOW]), chain[joint, HIGH]
            )
    return miss


@kernel(MATRIX, VECTOR, VECTOR, INT)
def solve(chain: Floats, angles: Floats, goal: Floats, iterations: int) -> float:
    """`move_foot`, for callers that are not kernels."""
    return move_foot(chain, angles, (goal[0], goal[1], goal[2]), iterations)
