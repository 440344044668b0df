"""Reads the stream, as any viewer does."""

from collections.abc import Iterable
from typing import Any, Self

import msgpack
import zmq

from robotrl.core.errors import ConfigError
from robotrl.telemetry.topics import DEFAULT_ENDPOINT, MAX_MESSAGE_BYTES


class Subscriber:
    """Connects in the background, and again whenever a run ends and another begins."""

    def __init__(self, endpoint: str = DEFAULT_ENDPOINT, topics: Iterable[str] = ("",)) -> None:
        self.malformed = 0
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.SUB)
        self._socket.setsockopt(zmq.LINGER, 0)
        self._socket.setsockopt(zmq.MAXMSGSIZE, MAX_MESSAGE_BYTES)
        self._socket.setsockopt(zmq.RECONNECT_IVL, 20)
        for topic in topics:
            self._socket.subscribe(topic)
        try:
            self._socket.connect(endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise ConfigError(
                f"Cannot connect to {endpoint}: {error.strerror}. An endpoint looks like {DEFAULT_ENDPOINT}."
            ) from None

    def receive(self, timeout: float | None = None) -> tuple[str, dict[str, Any]] | None:
        """The next topic and message, or None after `timeout` seconds of silence."""
        while self._socket.poll(None if timeout is None else round(timeout * 1000)):
            try:
                topic, payload = self._socket.recv_multipart()
                message = msgpack.unpackb(payload)
                if isinstance(message, dict) and isinstance(message.get("timestamp"), int | float):
                    return topic.decode(), message
            except (ValueError, msgpack.UnpackException):
                pass
            self.malformed += 1
        return None

    def close(self) -> None:
        self._context.destroy()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
