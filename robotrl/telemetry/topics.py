"""What is published, and where. docs/telemetry.md gives every field."""

from enum import StrEnum
from typing import Any

DEFAULT_ENDPOINT = "tcp://127.0.0.1:9872"
VERSION = 1
MAX_MESSAGE_BYTES = 1 << 20


class Topic(StrEnum):
    TICK = "tick"
    EPISODE = "episode"
    HEALTH = "health"
    EVENT = "event"
    META = "meta"


def tick_message(meta: dict[str, Any], row: list[Any]) -> dict[str, Any]:
    """Names the numbers of a tick, which the loop hands over bare to save its time."""
    (
        timestamp,
        seq,
        time,
        phase,
        armed,
        sensors,
        state,
        action,
        applied,
        reward,
        latency,
        lateness,
        signals,
    ) = row

    def named(group: str, values: list[float]) -> dict[str, float]:
        return {channel["name"]: value for channel, value in zip(meta[group], values, strict=False)}

    return {
        "timestamp": timestamp,
        "seq": seq,
        "time": time,
        "phase": phase,
        "armed": armed,
        "sensors": named("sensors", sensors),
        "state": named("state", state),
        "action": named("actuators", action),
        "applied": named("actuators", applied),
        "reward": reward,
        "latency_us": latency * 1e6,
        "lateness_us": lateness * 1e6,
        "learner": signals,
    }
