"""The whole command on virtual time beside Stable-Baselines3's A2C; its memory; and its start-up."""

import hashlib
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from common import ROBOTRL, memory_mb, result_of, run_peer, spread, start, table
from robotrl.telemetry.subscriber import Subscriber

STEPS = 1_000_000


def long_run(folder, learner, steps=STEPS):
    run = Path(tempfile.mkdtemp(dir=folder))
    began = time.perf_counter()
    process, memory = start("learn", "--learner", learner, "--steps", steps, "--out", run, "--json"), []
    while True:
        try:
            process.wait(0.5)
            break
        except subprocess.TimeoutExpired:
            memory.append(memory_mb(process))
    rate = result_of(process)["steps"] / (time.perf_counter() - began)
    return (
        rate,
        memory[len(memory) // 4 : -1],
        hashlib.sha256((run / "checkpoint.msgpack").read_bytes()).digest(),
    )


def long_runs(folder, learner, peer):
    rates, memory, digests = zip(*(long_run(folder, learner) for _ in range(3)), strict=True)
    return [
        *(learner, f"{min(rates):,.0f} to {max(rates):,.0f}", f"{np.median(rates) / peer:.0f}×"),
        *(f"{memory[0][0]:.0f} → {memory[0][-1]:.0f}", "yes" if len(set(digests)) == 1 else "NO"),
    ]


def until_first_tick(folder, **environment):
    run = tempfile.mkdtemp(dir=folder)
    with Subscriber(endpoint := f"ipc://{run}.telemetry", ["tick"]) as subscriber:
        began = time.perf_counter()
        process = start(
            "learn", "--realtime", "--out", run, "--telemetry", endpoint, env=os.environ | environment
        )
        assert subscriber.receive(120)
        seconds = time.perf_counter() - began
    process.terminate()
    process.communicate()
    return seconds


def timed(*arguments, **environment):
    began = time.perf_counter()
    subprocess.run([*ROBOTRL, *arguments], check=True, capture_output=True, env=os.environ | environment)
    return time.perf_counter() - began


def main():
    with tempfile.TemporaryDirectory() as folder:

        def fresh():
            return tempfile.mkdtemp(dir=folder)

        learners = ("dyna-actor-critic", "actor-critic", "hill-climb")
        for learner in learners:
            timed("learn", "--learner", learner, "--steps", "1", "--out", fresh())
        peer = np.median([run_peer("sb3_a2c")["steps_per_second"] for _ in range(3)])
        print(f"Stable-Baselines3 A2C: {peer:,.0f} steps a second")
        header = [
            "Learner",
            "Steps a second",
            "Against A2C",
            "MB, at a quarter → at the end",
            "Same checkpoint",
        ]
        table(header, (long_runs(folder, learner, peer) for learner in learners))
        starts = {
            "`robotrl --help`": [timed("--help") for _ in range(20)],
            "To the first tick, warm": [until_first_tick(folder) for _ in range(10)],
            "`robotrl learn`, whole, warm": [timed("learn", "--out", fresh()) for _ in range(10)],
            "`robotrl learn`, whole, first start": [
                timed("learn", "--out", fresh(), XDG_CACHE_HOME=fresh()) for _ in range(3)
            ],
        }
        table(["Start-up", "Seconds"], ((name, spread(times, 2)) for name, times in starts.items()))


if __name__ == "__main__":
    main()
