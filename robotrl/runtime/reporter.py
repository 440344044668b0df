"""The loop's end of the service process: it hands things over, and never waits."""

import math
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from robotrl.core.errors import ConfigError, RobotrlError
from robotrl.core.records import Episode, Tick
from robotrl.runtime.pipe import Child
from robotrl.telemetry import topics
from robotrl.telemetry.topics import Topic

VIRTUAL_TICK_STRIDE = 50  # on virtual time, one tick in this many is published
_FLUSH_SECONDS = 0.005  # ticks closer together than this travel in one write
_HEALTH_SECONDS = 0.25
_CHECKPOINT_SECONDS = 0.5
_START_PATIENCE = 60.0
_END_PATIENCE = 1.2


class Durations:
    """A histogram in steps of 1%, so that memory stays flat however long the run."""

    _PER_E = 100

    def __init__(self) -> None:
        self._counts = np.zeros(20 * self._PER_E, dtype=np.int64)
        self._longest = 0.0

    def add(self, seconds: float) -> None:
        microseconds = max(seconds * 1e6, 0.0)
        self._counts[min(int(math.log1p(microseconds) * self._PER_E), len(self._counts) - 1)] += 1
        if microseconds > self._longest:
            self._longest = microseconds

    def summary(self) -> dict[str, float]:
        """In microseconds. Percentiles are their step's upper edge."""
        below = self._counts.cumsum()
        steps = below.searchsorted([0.5 * below[-1], 0.99 * below[-1]]).tolist()
        p50, p99 = (min(math.expm1((step + 1) / self._PER_E), self._longest) for step in steps)
        return {"p50": round(p50, 1), "p99": round(p99, 1), "max": round(self._longest, 1)}


class Reporter:
    def __init__(self, endpoint: str | None, folder: Path | None, show_progress: bool) -> None:
        """Starts the process, which gets ready while the caller does."""
        self._child = Child("robotrl.runtime.service_process")
        self._child.put(endpoint, folder and str(folder), show_progress)
        self._child.flush()
        self.latency, self.lateness = Durations(), Durations()
        self.signals: Callable[[], dict[str, float]] = dict
        self._status: Callable[[], dict[str, Any]] = dict
        self._checkpoint: Callable[[], bytes] | None = None
        self._stride = 1
        self._flush_due = self._health_due = self._checkpoint_due = 0.0

    def begin(self, meta: dict[str, Any], status: Callable[[], dict[str, Any]]) -> None:
        """Waits until telemetry is up. `status` gives the content of health messages."""
        deadline = time.monotonic() + _START_PATIENCE
        while not (answers := self._child.receive(timeout=1.0)):
            if not self._child.open or time.monotonic() > deadline:
                raise RobotrlError(
                    "The service process did not start. Check free memory, and reinstall robotrl."
                )
        endpoint, error = answers[0]
        if error:
            raise ConfigError(error)
        self._status = status
        self._stride = 1 if meta["realtime"] else VIRTUAL_TICK_STRIDE
        versions = {"robotrl": version("robotrl"), "telemetry": topics.VERSION}
        self._child.put(
            Topic.META, meta | {"endpoint": endpoint, "tick_stride": self._stride, "versions": versions}
        )
        self._child.flush()

    def tick(self, tick: Tick) -> None:
        if tick.seq % self._stride:
            return
        sample, now = tick.sample, time.monotonic()
        self.latency.add(tick.latency)
        self.lateness.add(sample.lateness)
        row = (
            *(time.time(), tick.seq, sample.time, tick.phase, sample.armed),
            *(sample.values.tolist(), tick.state.tolist(), tick.action.tolist(), tick.applied.tolist()),
            *(tick.reward, tick.latency, sample.lateness, plain(self.signals())),
        )
        self._child.put(Topic.TICK, row)
        if now >= self._flush_due:
            self._flush_due = now + _FLUSH_SECONDS
            if now >= self._health_due:
                self._health_due = now + _HEALTH_SECONDS
                self._health()
            elif self._checkpoint and now >= self._checkpoint_due:
                self._checkpoint_due = now + _CHECKPOINT_SECONDS
                if self._child.put("checkpoint", self._checkpoint()):
                    self._checkpoint = None
            self._child.flush()

    def episode(self, episode: Episode) -> None:
        self._stamped(
            Topic.EPISODE,
            {
                "episode": episode.number,
                "phase": episode.phase,
                "steps": episode.steps,
                "seconds": episode.seconds,
                "return": float(episode.total_reward),
                "ending": episode.ending.name.lower(),
                "success": bool(episode.success),
                **({} if episode.speed is None else {"speed": episode.speed}),
            },
        )

    def event(self, kind: str, text: str) -> None:
        self._stamped(Topic.EVENT, {"kind": kind, "text": text})

    def keep(self, checkpoint: Callable[[], bytes]) -> None:
        """Has a checkpoint made and written soon."""
        self._checkpoint = checkpoint

    @property
    def dropped(self) -> int:
        return self._child.dropped

    def close(self) -> None:
        if self._status is not dict:
            self._health()
        self._child.end(_END_PATIENCE)

    def _health(self) -> None:
        self._stamped(Topic.HEALTH, self._status())

    def _stamped(self, topic: Topic, message: dict[str, Any]) -> None:
        self._child.put(topic, {"timestamp": time.time()} | message)


def plain(numbers: dict[str, float]) -> dict[str, float]:
    """numpy's scalars have no msgpack form."""
    return {name: float(value) for name, value in numbers.items()}


def channels(described: Any) -> list[dict[str, Any]]:
    """Channels for `meta`, with no limit where there is none: JSON has no infinity."""
    return [
        {key: value for key, value in channel.items() if value not in (math.inf, -math.inf)}
        for channel in msgspec.to_builtins(described)
    ]
