"""Rewards for one tick. They are kernels, so that a learner can apply them to imagined states.

`offset` is the driven joint's distance from the centre, and `effort` the action, each as a share of its limit.
"""

import math

from robotrl.kernels import FLOAT, kernel

UPRIGHT = math.radians(12)


@kernel(FLOAT, FLOAT, FLOAT)
def balance_reward(offset: float, angle: float, effort: float) -> float:
    """1 when upright, centred and idle; 0 with all three at their limits."""
    return 1 - 0.45 * (angle / UPRIGHT) ** 2 - 0.45 * offset**2 - 0.1 * effort**2


@kernel(FLOAT, FLOAT, FLOAT)
def swingup_reward(offset: float, angle: float, effort: float) -> float:
    """1 when upright, centred and idle; 0 when hanging there."""
    return (1 + math.cos(angle)) / 2 - 0.2 * offset**2 - 0.01 * effort**2
