"""From a pendulum rig's samples to positions and velocities."""

import math

import numpy as np
from numpy.typing import NDArray

from robotrl.core.arrays import Floats
from robotrl.core.errors import ConfigError
from robotrl.core.rig import Channel, RigSpec, Sample
from robotrl.kernels import FLOAT, INTS, VECTOR, kernel

# Differences of encoder counts are too coarse at high rates. At 50 Hz and below this changes little.
SMOOTHING_SECONDS = 0.008
_ABSENT = -1


class Estimator:
    """Keeps `state`: the driven joint's position and velocity, if the rig has one, then the pole's.

    The pole's angle is 0 upright and within ±π. Positions are as measured, never filtered.
    """

    def __init__(self, spec: RigSpec) -> None:
        index = {channel.name: number for number, channel in enumerate(spec.sensors)}
        circular = "pole.cos" in index and "pole.sin" in index
        if not ("pole.angle" in index or circular) or len(spec.actuators) != 1:
            raise ConfigError(
                "This task needs one actuator, and a sensor named pole.angle (or pole.cos and pole.sin). "
                f"The rig has {len(spec.actuators)} actuators and the sensors {', '.join(index)}. "
                "Choose another rig, or name its channels in the config."
            )
        channels, sources = [], []

        def add_joint(part: str, position: Channel, source: int, sine: int) -> None:
            speed = index.get(f"{part}.velocity", _ABSENT)
            derived = Channel(f"{part}.velocity", f"{position.unit}/s")
            channels.extend([position, derived if speed == _ABSENT else spec.sensors[speed]])
            sources.extend([source, sine, speed])

        self.joint: Channel | None = None
        for name in ("cart.position", "arm.angle"):
            if name in index and self.joint is None:
                self.joint = spec.sensors[index[name]]
                add_joint(name.partition(".")[0], self.joint, index[name], _ABSENT)
        if circular:
            add_joint("pole", Channel("pole.angle", "rad"), index["pole.cos"], index["pole.sin"])
        else:
            add_joint("pole", spec.sensors[index["pole.angle"]], index["pole.angle"], _ABSENT)
        self.channels = tuple(channels)
        self.derived = tuple(channel.name for channel in channels[1::2] if channel.name not in index)
        self.state = np.zeros(len(channels))
        self._sources = np.array(sources, dtype=np.int64)
        self._time = -math.inf

    def forget(self) -> None:
        """The next sample does not follow from the last."""
        self._time = -math.inf

    def update(self, sample: Sample) -> bool:
        usable = _estimate(sample.values, self._sources, sample.time - self._time, self.state)
        if usable:
            self._time = sample.time
        return usable


@kernel(VECTOR, INTS, FLOAT, VECTOR)
def _estimate(values: Floats, sources: NDArray[np.int64], dt: float, state: Floats) -> bool:
    for value in values:
        if not math.isfinite(value):
            return False
    joints = len(state) // 2
    for joint in range(joints):
        source, sine, speed = sources[3 * joint], sources[3 * joint + 1], sources[3 * joint + 2]
        position = values[source] if sine == _ABSENT else math.atan2(values[sine], values[source])
        moved = position - state[2 * joint]
        if joint == joints - 1:
            position -= math.tau * np.rint(position / math.tau)
            moved -= math.tau * np.rint(moved / math.tau)
        state[2 * joint] = position
        if speed != _ABSENT:
            state[2 * joint + 1] = values[speed]
        elif dt > 0:
            state[2 * joint + 1] -= math.expm1(-dt / SMOOTHING_SECONDS) * (moved / dt - state[2 * joint + 1])
    return True
