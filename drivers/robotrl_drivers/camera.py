"""`[camera]`: poses that a camera publishes over ZeroMQ, as three more sensors of any rig."""

import dataclasses
import math
from typing import Annotated

import msgspec
import numpy as np
import zmq
from msgspec import Meta

from robotrl.core import legs
from robotrl.core.arrays import Floats
from robotrl.core.clock import Clock
from robotrl.core.errors import ConfigError
from robotrl.core.rig import Attachment, Channel, Cue, Rig, Sample

_LONGEST_MESSAGE = 4096  # bytes
_MOST_A_TICK = 32  # messages, so that a flood cannot hold the loop up
_CLOCK_DRIFT = 1e-3  # how fast the camera's clock may fall behind ours
_RESTART_SECONDS = 5.0  # a timestamp further back than this is from a new clock


class CameraSettings(msgspec.Struct, frozen=True, kw_only=True):
    """The `[camera]` table."""

    endpoint: str
    topic: str = "pose"
    stale_after: Annotated[float, Meta(gt=0, le=1)] = 0.15


class Pose(msgspec.Struct):
    timestamp: float  # s on the camera's own clock, when the picture was taken
    x: float
    y: float
    yaw: float


class CameraRig(Rig):
    """The pose reads NaN when it is stale: too long since it came, or held up on its way."""

    def __init__(self, rig: Rig, settings: CameraSettings, clock: Clock) -> None:
        self._rig, self._clock, self._stale_after = rig, clock, settings.stale_after
        self._topic = settings.topic.encode()
        added = (Channel(name, unit) for name, unit in zip(legs.CAMERA, ("m", "m", "rad"), strict=True))
        self.spec = msgspec.structs.replace(rig.spec, sensors=(*rig.spec.sensors, *added))
        self._values = np.full(len(self.spec.sensors), math.nan)
        self._decoder = msgspec.msgpack.Decoder(Pose)
        self._pose = Pose(-math.inf, math.nan, math.nan, math.nan)
        self._lead = math.inf  # our clock less the camera's, by the quickest message yet
        self._heard_at = 0.0
        self._counts = {"camera_poses": 0.0, "camera_refused": 0.0}
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.SUB)
        self._socket.setsockopt(zmq.LINGER, 0)
        self._socket.setsockopt(zmq.MAXMSGSIZE, _LONGEST_MESSAGE)
        self._socket.subscribe(self._topic)
        try:
            self._socket.connect(settings.endpoint)
        except zmq.ZMQError as error:
            self._context.destroy()
            raise ConfigError(
                f"Cannot connect to the camera at {settings.endpoint}: {error.strerror}. "
                "[camera] endpoint looks like tcp://127.0.0.1:9880."
            ) from None

    def read(self) -> Sample:
        sample, now = self._rig.read(), self._clock.now()
        for _ in range(_MOST_A_TICK):
            try:
                self._take(self._socket.recv_multipart(zmq.NOBLOCK), now)
            except zmq.Again:
                break
        pose, own = self._pose, len(sample.values)
        fresh = now - (pose.timestamp + self._lead) <= self._stale_after
        self._values[:own] = sample.values
        self._values[own:] = (pose.x, pose.y, pose.yaw) if fresh else math.nan
        return dataclasses.replace(sample, values=self._values)

    def write(self, command: Floats) -> Floats:
        return self._rig.write(command)

    def arm(self) -> None:
        self._rig.arm()

    def disarm(self) -> None:
        self._rig.disarm()

    def cue(self, cue: Cue) -> None:
        self._rig.cue(cue)

    def close(self) -> None:
        self._rig.close()
        self._context.destroy()

    def health(self) -> dict[str, float]:
        return self._rig.health() | self._counts

    def _take(self, frames: list[bytes], now: float) -> None:
        if frames[0] != self._topic:  # ZeroMQ matches any topic that begins with ours
            return
        try:
            pose = self._decoder.decode(frames[1]) if len(frames) == 2 else None
        except (msgspec.DecodeError, RecursionError):
            pose = None
        if pose is None or not math.isfinite(pose.timestamp + pose.x + pose.y + pose.yaw):
            self._counts["camera_refused"] += 1
            return
        if pose.timestamp < self._pose.timestamp - _RESTART_SECONDS:
            self._lead = math.inf
        elif pose.timestamp <= self._pose.timestamp:
            self._counts["camera_refused"] += 1
            return
        self._lead = min(self._lead + _CLOCK_DRIFT * (now - self._heard_at), now - pose.timestamp)
        self._pose, self._heard_at = pose, now
        self._counts["camera_poses"] += 1


CAMERA = Attachment(CameraSettings, CameraRig)
