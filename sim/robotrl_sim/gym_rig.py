"""`gym:ID`: a Gymnasium environment with named channels, as a turn-based rig."""

import math
from typing import Annotated, Any

import msgspec
import numpy as np

from robotrl.control.episodes import WORLD_REWARD
from robotrl.core.arrays import Floats
from robotrl.core.errors import ConfigError, RigFault
from robotrl.core.rig import DEFAULT_PERIOD, Channel, Cue, Ending, Rig, RigPlugin, RigRequest, RigSpec, Sample
from robotrl.core.tables import unknown_name

UNITS = {
    "cart.position": "m",
    "cart.velocity": "m/s",
    "arm.angle": "rad",
    "arm.velocity": "rad/s",
    "pole.angle": "rad",
    "pole.cos": "1",
    "pole.sin": "1",
    "pole.velocity": "rad/s",
}
_UNBOUNDED = 1e30  # environments write infinity as the largest float32 too


class GymSettings(msgspec.Struct, frozen=True):
    observation: tuple[str, ...] = ()  # a channel's name for each entry; "" for one to ignore
    period: Annotated[float, msgspec.Meta(gt=0, le=1)] | None = (
        None  # s a step; the environment's `dt` if it has one
    )


class GymRig(Rig):
    """The world takes a step on a read that follows an armed write, and starts anew on a cue."""

    def __init__(self, request: RigRequest[GymSettings]) -> None:
        self._env = env = _make(request.address)
        try:
            self._period = _period(env, request)
            sensors = _sensors(env.observation_space, request.config.observation)
            self._actuators = _actuators(env.action_space)
        except ConfigError:
            env.close()
            raise
        self._used = [number for number, name in enumerate(request.config.observation) if name]
        sensors += (Channel(WORLD_REWARD, "1"),)
        self.spec = RigSpec(f"gym:{request.address}", sensors, self._actuators, self._period, turn_based=True)
        self._low, self._high = np.array([(each.low, each.high) for each in self._actuators]).T
        self._clock = request.clock
        self._seed: int | None = request.seed
        self._sample = Sample(np.zeros(len(sensors)), seq=-1)
        self._action: Any = None
        self._armed, self._restart = False, True

    def read(self) -> Sample:
        sample = self._sample
        try:
            if self._restart:
                self._show(self._env.reset(seed=self._seed)[0], 0.0, Ending.NONE)
                self._restart, self._seed = False, None
            elif self._action is not None and not sample.ending:
                self._clock.sleep_until(self._clock.now() + self._period)
                observation, reward, terminated, truncated, _ = self._env.step(self._action)
                ending = Ending.TERMINATED if terminated else Ending.TRUNCATED if truncated else Ending.NONE
                self._show(observation, reward, ending)
        except Exception as error:
            raise RigFault(
                f"{self.spec.identity} failed with {error!r}. Check the environment's code."
            ) from error
        self._action = None
        sample.seq += 1
        sample.time, sample.arrived, sample.armed = sample.seq * self._period, self._clock.now(), self._armed
        return sample

    def write(self, command: Floats) -> Floats:
        if not np.isfinite(command).all():
            self.disarm()
            raise RigFault(f"The command was {command}, so the rig was stopped.")
        sent: Floats = np.minimum(np.maximum(command, self._low), self._high)
        space, step = self._env.action_space, self._actuators[0].resolution
        if step:
            level = round((sent[0] + 1) / step)
            sent[0], action = level * step - 1, int(space.start) + level
        else:
            action = sent.astype(space.dtype).reshape(space.shape)
        self._action = action if self._armed else None
        return sent

    def arm(self) -> None:
        self._armed = True

    def disarm(self) -> None:
        self._armed, self._action = False, None

    def cue(self, cue: Cue) -> None:
        self._restart = self._restart or cue != Cue.NONE

    def close(self) -> None:
        self.disarm()
        self._env.close()

    def _show(self, observation: Any, reward: float, ending: Ending) -> None:
        self._sample.values[:-1] = np.ravel(observation)[self._used]
        self._sample.values[-1], self._sample.ending = reward, ending


def _make(name: str) -> Any:
    try:
        import gymnasium
    except ImportError:
        raise ConfigError(
            'gym: rigs need Gymnasium. In the robotrl checkout, run: pip install ".[gym]"'
        ) from None
    try:
        return gymnasium.make(name, disable_env_checker=True)
    except (gymnasium.error.Error, ImportError, ValueError) as error:
        raise ConfigError(f"Gymnasium cannot make {name!r}: {error}") from None


def _period(env: Any, request: RigRequest[GymSettings]) -> float:
    period = float(request.config.period or getattr(env.unwrapped, "dt", request.period or DEFAULT_PERIOD))
    if request.period and not math.isclose(request.period, period, rel_tol=1e-3):
        raise ConfigError(
            f"gym:{request.address} steps at {1 / period:g} Hz, not {1 / request.period:g}. "
            "Leave the rate out, or correct [gym] period."
        )
    return period


def _sensors(space: Any, names: tuple[str, ...]) -> tuple[Channel, ...]:
    if not hasattr(space, "low"):
        raise ConfigError(f"The observation space is {space}, not a Box. Choose another environment.")
    if len(names) != space.low.size:
        raise ConfigError(
            f"The environment has {space.low.size} observations, and [gym] observation names {len(names)}. "
            f'Name each, in order, from: {", ".join(UNITS)}, or "" to ignore it.'
        )
    sensors = []
    for name, low, high in zip(names, space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True):
        if not name:
            continue
        if name not in UNITS:
            raise unknown_name("[gym] observation", name, UNITS)
        if names.count(name) > 1:
            raise ConfigError(f"[gym] observation names {name} twice. Name it once.")
        sensors.append(
            Channel(
                name,
                UNITS[name],
                low if low > -_UNBOUNDED else -math.inf,
                high if high < _UNBOUNDED else math.inf,
            )
        )
    return tuple(sensors)


def _actuators(space: Any) -> tuple[Channel, ...]:
    if getattr(space, "n", None) is not None and space.shape == () and space.n > 1:
        # Discrete actions are taken as evenly spaced pushes, from full one way to full the other.
        return (Channel("motor.drive", "1", -1.0, 1.0, 2 / (int(space.n) - 1)),)
    if not hasattr(space, "low") or not space.is_bounded():
        raise ConfigError(
            f"The action space is {space}, not Discrete or a bounded Box. Choose another environment."
        )
    bounds = list(zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True))
    return tuple(
        Channel("motor.drive" if len(bounds) == 1 else f"motor{number}.drive", "1", low, high)
        for number, (low, high) in enumerate(bounds)
    )


GYM = RigPlugin(GymSettings, GymRig, physical=False)
