"""`sim:cartpole` and `sim:furuta`: a plant behind the Rig interface, on any clock."""

import math

import numpy as np

from robotrl.core.arrays import Floats
from robotrl.core.errors import RigFault
from robotrl.core.rig import DEFAULT_PERIOD, Cue, Rig, RigPlugin, RigRequest, RigSpec, Sample
from robotrl_sim.plant import Plant
from robotrl_sim.settings import CartPoleSettings, FurutaSettings


class SimulatedRig(Rig):
    def __init__(self, request: RigRequest[CartPoleSettings] | RigRequest[FurutaSettings]) -> None:
        self.plant = Plant(request.config, request.seed)
        self._period = request.period or DEFAULT_PERIOD
        self.spec = RigSpec(
            f"sim:{request.address}", self.plant.sensors, (self.plant.actuator,), self._period
        )
        self._clock = request.clock
        self._start = math.nan  # the plant's time begins with the first read
        self._sample = Sample(self.plant.readings, seq=-1)
        self._full_drive = self.plant.actuator.high
        self._sent = np.zeros(1)
        self._armed = False

    def read(self) -> Sample:
        sample, clock, period = self._sample, self._clock, self._period
        if sample.seq < 0:
            self._start = clock.now()
        seq = sample.seq + 1
        due = self._start + seq * period
        clock.sleep_until(due)
        sample.arrived = clock.now()
        sample.lateness = sample.arrived - due
        if sample.lateness >= period:
            seq += int(sample.lateness / period)
        sample.seq, sample.time, sample.armed = seq, seq * period, self._armed
        sample.limit_hit = self.plant.advance(sample.time)
        return sample

    def write(self, command: Floats) -> Floats:
        value, most = command.item(), self._full_drive
        if not -most <= value <= most:
            if not math.isfinite(value):
                self.disarm()
                raise RigFault(f"The command was {value}, so the rig was stopped.")
            value = math.copysign(most, value)
        if self._armed:
            self.plant.drive(value / most, self._sample.time)
        self._sent[0] = value
        return self._sent

    def arm(self) -> None:
        if not self._armed:
            self._armed = True
            self.plant.brake(False)

    def disarm(self) -> None:
        if self._armed:
            self._armed = False
            self.plant.brake(True)

    def cue(self, cue: Cue) -> None:
        self.plant.cue(cue, self._sample.time)

    def close(self) -> None:
        self.disarm()


CARTPOLE = RigPlugin(CartPoleSettings, SimulatedRig, physical=False)
FURUTA = RigPlugin(FurutaSettings, SimulatedRig, physical=False)
