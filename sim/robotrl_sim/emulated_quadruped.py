"""A calibrated quadruped's board: the firmware with the MuJoCo plant on its pins."""

import math

import numpy as np

from robotrl.core.arrays import Floats
from robotrl.core.errors import ConfigError
from robotrl.core.legs import target_channel
from robotrl.core.rig import Cue
from robotrl.tasks.walk.gait import swing_seconds
from robotrl.tasks.walk.kinematics import solve
from robotrl.tasks.walk.senses import LEVEL
from robotrl.tasks.walk.stance import Stance
from robotrl_drivers.protocol import FULL_SCALE, NO_READING, Description, points_of
from robotrl_sim.emulated_board import EmulatedBoard, Event
from robotrl_sim.firmware import Firmware, LegsConfig, Servo
from robotrl_sim.quadruped.plant import QuadrupedPlant
from robotrl_sim.quadruped.rig import HOLD_SECONDS, LIE_DOWN_SECONDS
from robotrl_sim.quadruped.settings import QuadrupedSettings

IDENTITY = "emulated-quadruped"
TOP_SPEED = 30.0  # rad/s: beyond any hobby servo, so it stops a wild command and spares a fast gait
GENTLE_SPEED = 3.0  # rad/s: enough to stand up in a second
WAKE_MS, GENTLE_MS = 50, 800
_RUN_SPEED = 1.3  # rad in the body's own time scale; the starting gait reaches 1
_CROUCH_BACK, _CROUCH_OUT = 0.15, 0.25  # leg lengths from where the feet rest
# In the order of rl_legs.h.
_STAGES = ("limp", "waking a leg at a time", "following", "crouching", "holding", "lying down")
_LONGEST_NAME = 200


class QuadrupedBoard(EmulatedBoard):
    def __init__(self, settings: QuadrupedSettings, seed: int) -> None:
        self.plant = plant = QuadrupedPlant(settings, seed)
        leg_of = {target_channel(joint): at for at, leg in enumerate(plant.legs) for joint in leg.joints}
        _check_names(plant)
        low, high = np.array([(each.low, each.high) for each in plant.actuators]).T
        self._middle, self._half = (high + low) / 2, (high - low) / 2
        self._leg = np.array([leg_of[each.name] for each in plant.actuators])
        self._scales = [sensor.resolution for sensor in plant.sensors]
        self._stance = Stance(plant.legs, plant.actuators)
        self._driven, self._legs_on, self._session = b"", 0, 0
        sensors, actuators = (
            [Description(each) for each in kind] for kind in (plant.sensors, plant.actuators)
        )
        points = points_of(plant.legs, plant.actuators)
        super().__init__(Firmware(IDENTITY, sensors, actuators, self._calibration(), points), plant)
        self._outputs = np.ctypeslib.as_array(self.pins.outputs)[: len(actuators)]

    def sense(self) -> None:
        self.pins.end_stop = self.plant.advance(self.micros * 1e-6)
        if self.micros >= self.next_sample:
            self.pins.counts[: len(self._scales)] = [
                round(value / scale) if math.isfinite(value) else NO_READING
                for value, scale in zip(self.plant.readings.tolist(), self._scales, strict=True)
            ]

    def actuate(self) -> None:
        plant, legs_on, outputs = self.plant, self.pins.legs_on, self._outputs.tobytes()
        if bool(legs_on) != bool(self._legs_on):
            plant.power(bool(legs_on))
        if legs_on and (outputs != self._driven or self._legs_on < len(plant.legs)):
            goals = self._middle + self._half * self._outputs
            # The plant has one switch for all servos, so a leg that is still off is sent to where it is.
            plant.drive(np.where(self._leg < legs_on, goals, plant.joint_angles()), self.micros * 1e-6)
        self._driven, self._legs_on = outputs, legs_on
        if self.pins.session != self._session:
            self._session = self.pins.session
            self._carry_back()

    def stage(self) -> str:
        stage: int = self.pins.stage
        return _STAGES[stage]

    def _carry_back(self) -> None:
        """As its owner would before a run. A robot that has fallen stays so until the host asks for a hand."""
        plant, now = self.plant, self.micros * 1e-6
        if math.hypot(*plant.pose[:2]) > self._stance.leg_length and math.hypot(*plant.readings[:2]) < LEVEL:
            plant.cue(Cue.LIFT, -math.inf)  # long ago, so that the hand is already there
            plant.advance(now)
            plant.cue(Cue.NONE, now)
            self.events.append(Event(self.micros, "carried back to its start for a new host"))

    def _calibration(self) -> LegsConfig:
        stance, per_rad = self._stance, FULL_SCALE / self._half
        poses = ((pose - self._middle) * per_rad for pose in (self.plant.rest_pose, _crouch(stance)))
        in_rad = (TOP_SPEED, GENTLE_SPEED, _RUN_SPEED / swing_seconds(stance))
        speeds = (np.clip(speed * per_rad / 1000, 1, 0xFFFF) for speed in in_rad)
        rows = np.column_stack((*poses, *speeds, self._leg)).round().astype(int).tolist()
        return LegsConfig(
            servos=(Servo * len(rows))(*(Servo(*row) for row in rows)),
            legs=len(self.plant.legs),
            wake_ms=WAKE_MS,
            gentle_ms=GENTLE_MS,
            hold_ms=round(HOLD_SECONDS * 1000),
            lie_down_ms=round(LIE_DOWN_SECONDS * 1000),
        )


def _crouch(stance: Stance) -> Floats:
    """As low as lying. With the feet back they drag and do not dig in, and with them out it cannot roll."""
    pose, length = stance.lying.copy(), stance.leg_length
    for slots, chain, (x, y, _) in zip(stance.slots, stance.chains, stance.feet, strict=True):
        out = math.copysign(_CROUCH_OUT, y - stance.feet[:, 1].mean())
        foot = np.array([x - _CROUCH_BACK * length, y + out * length, stance.lowest + stance.travel])
        angles = pose[slots]
        solve(chain, angles, foot, 40)
        pose[slots] = angles
    return pose


def _check_names(plant: QuadrupedPlant) -> None:
    for name in (joint for leg in plant.legs for joint in leg.joints):
        if not (name.isascii() and name.isprintable() and len(name) <= _LONGEST_NAME):
            raise ConfigError(
                f"A board cannot send the joint name {name!r}. Rename it in the MJCF, with at most "
                f"{_LONGEST_NAME} printable ASCII characters."
            )
