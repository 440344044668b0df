"""The PUB socket. It never waits for a subscriber, and holds little for one that has frozen."""

from typing import Any

import msgpack
import zmq

from robotrl.core.errors import ConfigError
from robotrl.telemetry.topics import Topic

_QUEUE_MESSAGES = 4000  # for each subscriber; beyond this its messages are dropped
_QUEUE_BYTES = 1 << 17  # in the kernel, which would otherwise hold megabytes of stale data
_LINGER_MS = 200


class Publisher:
    def __init__(self, endpoint: str) -> None:
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.PUB)
        self._socket.setsockopt(zmq.SNDHWM, _QUEUE_MESSAGES)
        self._socket.setsockopt(zmq.SNDBUF, _QUEUE_BYTES)
        self._socket.setsockopt(zmq.LINGER, _LINGER_MS)
        self._socket.setsockopt(zmq.MAXMSGSIZE, 1024)  # subscriptions are all that comes in
        self._pack = msgpack.Packer().pack
        try:
            self._socket.bind(endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise ConfigError(
                f"Cannot publish telemetry on {endpoint}: {error.strerror}. "
                "Give a free one, such as --telemetry tcp://127.0.0.1:9873, or --telemetry off."
            ) from None
        self.endpoint = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def publish(self, topic: Topic, message: dict[str, Any]) -> None:
        self._socket.send(topic.encode(), zmq.SNDMORE)
        self._socket.send(self._pack(message))

    def close(self) -> None:
        self._context.destroy()
