"""The loop at 1 kHz over the emulator's pty, learning and publishing, beside RLtools and a bare loop."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import memory_mb, result_of, run_peer, start, table
from emulation import emulator
from robotrl.runtime.realtime import PRIORITY
from robotrl.telemetry.subscriber import Subscriber

SECONDS = 60
PERIOD = 0.001


def bare_loop(priority):
    """Sleeps from tick to tick and does nothing else, until its input is closed. Misses count as ours do."""
    if priority:
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(PRIORITY))
    os.set_blocking(0, False)
    ticks, missed, due = 0, 0, time.monotonic()
    while ticks % 100 or sys.stdin.buffer.read() is None:
        due += PERIOD
        time.sleep(max(due - time.monotonic(), 0))
        late = int((time.monotonic() - due) / PERIOD)
        ticks, missed, due = ticks + 1, missed + late, due + late * PERIOD
    print(json.dumps({"ticks": ticks, "missed": missed}))


def measure(learner, priority, peer_p99):
    with tempfile.TemporaryDirectory() as name, emulator(Path(name) / "tty") as board:
        folder = Path(name)
        (folder / "config.toml").write_text(f"priority = {str(priority).lower()}")
        endpoint = f"ipc://{folder}/telemetry"
        with Subscriber(endpoint, ["tick"]) as subscriber:
            learning = start(
                *(
                    "learn",
                    folder / "config.toml",
                    "--rig",
                    board.rig,
                    "--learner",
                    learner,
                    "--hz",
                    1 / PERIOD,
                ),
                *("--budget", SECONDS, "--out", folder / "run", "--telemetry", endpoint, "--json"),
            )
            subscriber.receive(60)
            bare = subprocess.Popen(
                [sys.executable, __file__, str(int(priority))], stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
            heard, memory = 1, 0.0
            while received := subscriber.receive(0.5):
                heard, ticks = heard + 1, received[1]["seq"] + 1
                if heard == SECONDS / PERIOD / 2:
                    memory = f"{memory_mb(learning):.0f} + {memory_mb(board.process):.0f}"
        ours, beside = result_of(learning), result_of(bare)
    assert ours["outcome"] == "done", ours
    latency = ours["latency_us"]
    return [
        *(
            learner,
            "yes" if priority else "no",
            " / ".join(f"{latency[key]:.0f}" for key in ("p50", "p99", "max")),
        ),
        f"{peer_p99 / latency['p99']:.1f}×",
        *(
            f"{ours['missed_deadlines']} of {ticks}",
            f"{beside['missed']} of {beside['ticks']}",
            ticks - heard,
            memory,
        ),
    ]


def main():
    peer = run_peer("rltools_sac", 3)["step_us"]
    print(f"RLtools' step: {peer['p50']:.0f} µs median, {peer['p99']:.0f} µs at p99")
    header = ["Learner", "Real-time priority", "Latency p50 / p99 / max, µs", "p99 against RLtools'"]
    header += ["Missed deadlines", "Missed by the bare loop", "Ticks not heard", "MB, run + emulator"]
    learners = ("actor-critic", "dyna-actor-critic")
    table(
        header,
        (measure(learner, priority, peer["p99"]) for learner in learners for priority in (True, False)),
    )


if __name__ == "__main__":
    bare_loop(sys.argv[1] == "1") if sys.argv[1:] else main()
