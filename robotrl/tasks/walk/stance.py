"""How a body stands and lies, worked out from the shape of its legs and the limits of its joints."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from robotrl.core.arrays import Floats
from robotrl.core.errors import ConfigError
from robotrl.core.legs import Leg, target_channel
from robotrl.core.rig import Channel
from robotrl.core.tables import unknown_name
from robotrl.tasks.walk.kinematics import AXIS, HIGH, LOW, PIVOT, chain_of, foot_at, solve

REACHED = 0.01  # of a leg's length: a foot this near its goal is there
_FOLDED = 0.35  # of a leg's length: how near the hip a lying robot's foot comes
_CROUCH = 0.35  # of the feet's vertical travel, up from the lowest
_LEAST_TRAVEL = 0.15  # of a leg's length
_MOSTLY = 0.75  # an axis lies along x or z if it has this much of it
_ITERATIONS = 40


class Stance:
    """Legs are in the order front left, front right, rear left, rear right. Poses are whole commands."""

    def __init__(self, legs: tuple[Leg, ...], actuators: tuple[Channel, ...]) -> None:
        """Raises ConfigError if these legs cannot stand."""
        legs = _by_corner(legs)
        self.slots = _slots(legs, actuators)  # where each leg's joints are in a command
        limits = [[(actuators[slot].low, actuators[slot].high) for slot in slots] for slots in self.slots]
        self.chains = np.array([chain_of(*each) for each in zip(legs, limits, strict=True)])
        if any(abs(chain[-2, AXIS]) > _MOSTLY and not _sprawls(chain) for chain in self.chains):
            raise ConfigError(
                "The knees bend sideways, so the robot does not face along x. Check the legs' axes, "
                "or set [sim] forward to the way that the MJCF faces."
            )
        self.leg_length = float(np.mean([_length(chain) for chain in self.chains]))
        self.feet = np.array([_under_hip(chain) for chain in self.chains])  # where they are when it stands
        self._tolerance = REACHED * self.leg_length

        columns = [self._column(*each) for each in zip(legs, self.chains, self.feet, strict=True)]
        self.lowest = max(min(column) for column in columns)  # z of a foot with the leg stretched
        self.travel = min(max(column) for column in columns) - self.lowest
        if self.travel < _LEAST_TRAVEL * self.leg_length:
            raise ConfigError(
                f"The feet share only {max(self.travel, 0) * 1000:.0f} mm of vertical travel, too little to "
                "step. Check the legs' geometry and the joints' limits."
            )
        self.feet[:, 2] = self.lowest + _CROUCH * self.travel
        self.standing = np.array([min(max(0.0, each.low), each.high) for each in actuators])
        self.lying = self.standing.copy()
        for pose, height in ((self.standing, self.feet[0, 2]), (self.lying, self.lowest + self.travel)):
            for slots, chain, foot, column in zip(self.slots, self.chains, self.feet, columns, strict=True):
                pose[slots] = column[min(column, key=lambda z: abs(z - height))]
                angles = pose[slots]
                solve(chain, angles, np.array([foot[0], foot[1], height]), _ITERATIONS)
                pose[slots] = angles

    def _column(self, leg: Leg, chain: Floats, foot: Floats) -> dict[float, Floats]:
        """The angles for each height that the foot can pass through, straight below its hip."""
        length, hip = _length(chain), foot[2]
        top = hip - _FOLDED * length if not _sprawls(chain) else hip
        heights = np.linspace(top, top - 1.2 * length, 61)
        hint = np.array(leg.stand or np.zeros(len(leg.joints)))
        low, high = np.maximum(chain[:-1, LOW], hint - math.pi), np.minimum(chain[:-1, HIGH], hint + math.pi)
        found: list[tuple[float, dict[float, Floats]]] = []
        for shares in itertools.product((0.25, 0.75), repeat=len(hint)):
            column = self._trace(chain, low + (high - low) * shares, foot, heights)
            if column:
                angles = list(column.values())[len(column) // 2]
                # The longest travel wins, then the pose nearest the hint, then a knee that points back.
                knee = foot_at(chain[:-1], angles)
                cost = np.abs(angles - hint).sum() + 0.1 * knee[0] / length - 10 * len(column) / len(heights)
                found.append((cost, column))
        if not found:
            raise ConfigError(
                f"The foot of {', '.join(leg.joints)} cannot reach any point below its hip. Check that leg's "
                "geometry and limits, and that x is forward and z is up."
            )
        return min(found, key=lambda each: each[0])[1]

    def _trace(self, chain: Floats, start: Floats, foot: Floats, heights: Floats) -> dict[float, Floats]:
        column: dict[float, Floats] = {}
        angles = start.copy()
        for height in heights.tolist():
            if (
                solve(chain, angles, np.array([foot[0], foot[1], height]), _ITERATIONS)
                < 0.1 * self._tolerance
            ):
                column[height] = angles.copy()
            elif column:
                break
            else:
                angles = start.copy()
        return column


def _by_corner(legs: tuple[Leg, ...]) -> tuple[Leg, ...]:
    if len(legs) != 4 or len({len(leg.joints) for leg in legs}) != 1:
        counts = [len(leg.joints) for leg in legs]
        raise ConfigError(f"walk needs four legs, all with 2 joints or all with 3. These have {counts}.")
    ordered = sorted(legs, key=lambda leg: -leg.pivots[0][0])
    front, rear = (sorted(pair, key=lambda leg: -leg.pivots[-1][1]) for pair in (ordered[:2], ordered[2:]))
    apart = min(
        front[0].pivots[-1][1] - front[1].pivots[-1][1], rear[0].pivots[-1][1] - rear[1].pivots[-1][1]
    )
    if min(apart, ordered[1].pivots[0][0] - ordered[2].pivots[0][0]) <= 0:
        raise ConfigError("The legs are not at four corners. Check their pivots: x is forward and y is left.")
    return (*front, *rear)


def _slots(legs: tuple[Leg, ...], actuators: tuple[Channel, ...]) -> NDArray[np.int64]:
    names = [channel.name for channel in actuators]
    wanted = [target_channel(joint) for leg in legs for joint in leg.joints]
    for name in wanted:
        if name not in names:
            raise unknown_name("servo channel", name, names)
        if wanted.count(name) > 1:
            raise ConfigError(f"{name} is named in two places among the legs. Name each joint once.")
    return np.array([names.index(name) for name in wanted], dtype=np.int64).reshape(len(legs), -1)


def _sprawls(chain: Floats) -> bool:
    """Its first joint swings the leg about an upright axis, as a lizard's does."""
    return bool(abs(chain[0, AXIS + 2]) > _MOSTLY)


def _length(chain: Floats) -> float:
    return float(np.linalg.norm(np.diff(chain[-3:, PIVOT:AXIS], axis=0), axis=1).sum())


def _under_hip(chain: Floats) -> Floats:
    """The point, level with the hip, below which the foot belongs."""
    if _sprawls(chain):
        return np.array([chain[2, PIVOT], chain[2, PIVOT + 1], chain[-3, PIVOT + 2]])
    angles = np.zeros(len(chain) - 1)
    if len(angles) == 3 and abs(chain[0, AXIS]) > _MOSTLY:
        # Roll the leg until it swings in an upright plane, which need not be at zero.
        lean = -math.atan2(chain[1, AXIS + 2], chain[1, AXIS + 1]) * math.copysign(1, chain[0, AXIS])
        middle = (max(chain[0, LOW], -math.pi) + min(chain[0, HIGH], math.pi)) / 2
        angles[0] = middle + math.remainder(lean - middle, math.pi)
    hip = foot_at(chain[:-2], angles)
    return np.array([hip[0], foot_at(chain, angles)[1], hip[2]])
