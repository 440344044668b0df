"""Starts emulated boards, each in a process of its own, for tests and benchmarks."""

import contextlib
import ctypes
import math
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from robotrl.core.rig import Channel
from robotrl_drivers.protocol import Description

SERVOS = [f"{leg}_{joint}" for leg in ("fl", "fr", "rl", "rr") for joint in ("hip", "thigh", "knee")]
SERVO_RANGE = (-1.0, 2.0)
_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Emulator:
    process: subprocess.Popen[bytes]
    link: Path
    log: Path

    @property
    def rig(self) -> str:
        return f"serial:{self.link}"

    def output(self) -> str:
        return self.log.read_text()

    def events(self) -> list[tuple[float, str]]:
        """The changes of state so far, each with its time on the board's clock."""
        lines = (line.partition(" s  ") for line in self.output().splitlines())
        return [(float(at), words) for at, _, words in lines if words and "held up" not in words]

    def wait_for(self, words: str, count: int = 1, seconds: float = 10.0) -> None:
        """Waits until the emulator has printed `words` this many times."""
        deadline = time.monotonic() + seconds
        while self.output().count(words) < count:
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise AssertionError(f"The emulator never said {words!r}:\n{self.output()}")
            time.sleep(0.005)


def emulator(
    link: Path, config: Path | None = None, *options: str
) -> contextlib.AbstractContextManager[Emulator]:
    """`robotrl emulate cartpole`, ready on `link`."""
    files = [str(config)] if config else []
    return _running(["-m", "robotrl", "emulate", "cartpole", *files, "--link", str(link), *options], link)


def many_actuator_board(link: Path) -> contextlib.AbstractContextManager[Emulator]:
    """The same C core with 12 position servos, whose angles are the first 12 of its 20 sensors."""
    return _running([__file__, str(link)], link)


@contextlib.contextmanager
def _running(arguments: list[str], link: Path) -> Iterator[Emulator]:
    prctl = ctypes.CDLL(None).prctl
    with tempfile.NamedTemporaryFile(prefix="emulator-") as log:
        process = subprocess.Popen(
            [sys.executable, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
        )
        try:
            running = Emulator(process, link, Path(log.name))
            running.wait_for("ready on", seconds=120)
            yield running
        finally:
            process.terminate()
            process.send_signal(signal.SIGCONT)
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _serve_servos(link: Path) -> None:
    from robotrl_sim.board_server import serve
    from robotrl_sim.emulated_board import EmulatedBoard
    from robotrl_sim.firmware import Firmware

    low, high = SERVO_RANGE
    step, middle, half = math.tau / 4096, (high + low) / 2, (high - low) / 2
    angles = [Description(Channel(f"{name}.angle", "rad", low, high, step), middle) for name in SERVOS]
    steady = {
        **{Channel(f"imu.spin_{axis}", "rad/s", -8, 8, 0.001): 0.0 for axis in "xyz"},
        **{Channel(f"imu.force_{axis}", "m/s^2", -20, 20, 0.01): 9.81 * (axis == "z") for axis in "xyz"},
        Channel("wall.range", "m", 0, 4, 0.001): 1.5,
        Channel("battery.voltage", "V", 0, 10, 0.01): 7.4,
    }

    class Servos(EmulatedBoard):
        angles = [0.0] * len(SERVOS)  # from the middle of their range
        then = 0

        def sense(self) -> None:
            self.pins.counts[: len(SERVOS) + len(steady)] = [round(angle / step) for angle in self.angles] + [
                round(value / channel.resolution) for channel, value in steady.items()
            ]

        def actuate(self) -> None:
            share = -math.expm1((self.then - self.micros) / 30_000)
            goals = self.pins.outputs[: len(SERVOS)]
            self.angles = [
                at + share * (half * goal - at) for at, goal in zip(self.angles, goals, strict=True)
            ]
            self.then = self.micros

    goals = [Description(Channel(f"{name}.goal", "rad", low, high)) for name in SERVOS]
    serve(Servos(Firmware("emulated-servos", angles + [Description(each) for each in steady], goals)), link)


if __name__ == "__main__":
    _serve_servos(Path(sys.argv[1]))
