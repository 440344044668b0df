"""The service process: ZeroMQ, the disk and the terminal, any of which may block without harm to the loop."""

import os
import queue
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from robotrl.core.errors import ConfigError
from robotrl.monitor.progress import Progress
from robotrl.runtime import realtime
from robotrl.runtime.pipe import Pipe, to_parent
from robotrl.storage import run_folder
from robotrl.telemetry.publisher import Publisher
from robotrl.telemetry.topics import DEFAULT_ENDPOINT, Topic, tick_message

OFF = "off"
_META_SECONDS = 0.8  # so that a late joiner has it within a second
_FAREWELL_SECONDS = 0.4


class _Errands:
    """A thread for work that may block. When it falls too far behind, new work is dropped and counted."""

    def __init__(self) -> None:
        self.lost = 0
        self._queue: queue.Queue[Callable[[], object] | None] = queue.Queue(maxsize=1000)
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def add(self, errand: Callable[[], object] | None) -> None:
        try:
            self._queue.put_nowait(errand)
        except queue.Full:
            self.lost += 1

    def finish(self) -> None:
        self.add(None)
        self._thread.join(_FAREWELL_SECONDS)

    def _work(self) -> None:
        while errand := self._queue.get():
            try:
                errand()
            except OSError:
                self.lost += 1


class Service:
    def __init__(self, pipe: Pipe, endpoint: str | None, folder: str | None, show_progress: bool) -> None:
        self._pipe = pipe
        self._folder = Path(folder or "")
        self._keeps_episodes = folder is not None
        self._publisher = _bind(endpoint)
        self._progress = Progress(show_progress)
        self._disk, self._terminal = _Errands(), _Errands()
        self._checkpoints: list[bytes] = []  # the newest one, until it is written
        self._meta: dict[str, Any] = {}
        self._meta_due = 0.0
        self._told_of_disk = False
        self.endpoint = self._publisher.endpoint if self._publisher else None

    def run(self) -> None:
        while self._pipe.open:
            for kind, content in self._pipe.receive(timeout=0.1):
                self._handle(kind, content)
            if self._meta and time.monotonic() >= self._meta_due:
                self._publish_meta()
        self._terminal.add(self._progress.close)
        self._disk.finish()
        self._terminal.finish()
        if self._publisher:
            self._publisher.close()

    def _handle(self, kind: str, content: Any) -> None:
        if kind == Topic.TICK:
            self._publish(Topic.TICK, tick_message(self._meta, content))
        elif kind == "checkpoint":
            self._checkpoints[:] = [content]
            self._disk.add(self._write_checkpoint)
        elif kind == Topic.META:
            self._meta = content
            self._publish_meta()
            self._terminal.add(lambda: self._progress.show(kind, content))
            if content["realtime"]:
                realtime.step_aside(niceness=0)
        else:
            if kind == Topic.HEALTH:
                content |= {"lost_writes": self._disk.lost, "lost_lines": self._terminal.lost}
                self._tell_of_disk()
            elif kind == Topic.EPISODE and self._keeps_episodes:
                self._disk.add(lambda: self._append_episode(content))
            self._publish(Topic(kind), content)
            self._terminal.add(lambda: self._progress.show(kind, content))

    def _publish(self, topic: Topic, message: dict[str, Any]) -> None:
        if self._publisher:
            self._publisher.publish(topic, message)

    def _publish_meta(self) -> None:
        self._publish(Topic.META, self._meta | {"timestamp": time.time()})
        self._meta_due = time.monotonic() + _META_SECONDS

    def _tell_of_disk(self) -> None:
        if self._disk.lost and not self._told_of_disk:
            self._told_of_disk = True
            text = f"Cannot write to {self._folder}, so progress is not being saved. Free some space."
            self._handle(Topic.EVENT, {"timestamp": time.time(), "kind": "disk", "text": text})

    def _write_checkpoint(self) -> None:
        if self._checkpoints:
            run_folder.write_atomically(self._folder / run_folder.CHECKPOINT, self._checkpoints.pop())

    def _append_episode(self, episode: dict[str, Any]) -> None:
        with (self._folder / run_folder.EPISODES).open("ab") as file:
            file.write(msgspec.json.encode(episode) + b"\n")


def _bind(endpoint: str | None) -> Publisher | None:
    if endpoint is not None:
        return None if endpoint == OFF else Publisher(endpoint)
    try:
        return Publisher(DEFAULT_ENDPOINT)
    except ConfigError:  # another run has it, which is no reason to stop this one
        return Publisher("tcp://127.0.0.1:*")


def serve() -> None:
    pipe = to_parent()
    while pipe.open:
        for orders in pipe.receive(timeout=1.0):
            try:
                service = Service(pipe, *orders)
            except ConfigError as error:
                pipe.put(None, str(error))
                pipe.drain(1.0)
                return
            pipe.put(service.endpoint, None)
            pipe.drain(1.0)
            service.run()


if __name__ == "__main__":
    serve()
    os._exit(0)  # a thread stuck on the disk or the terminal must not hold up the exit
