"""Pendulum-v1 beside RLtools' SAC, and the other Gymnasium examples."""

import os
import tempfile

import numpy as np

import robotrl
from common import ROOT, run_peer, spread, table

SEEDS = range(1000, 1020)
EXAMPLES = ROOT / "examples" / "gym"


def trial(example, seed, episodes, **budget):
    """The CPU time covers all of learn(), its service process included."""
    with tempfile.TemporaryDirectory() as run:
        before = sum(os.times()[:4])
        robotrl.learn(EXAMPLES / example, out=run, seed=seed, **budget)
        return sum(os.times()[:4]) - before, robotrl.play(run, episodes=episodes)


def main():
    trial("pendulum.toml", 0, 1, steps=400)  # loads the kernels
    cpu, played = zip(*(trial("pendulum.toml", seed, 100, steps=400) for seed in SEEDS), strict=True)
    returns = [result.mean_return for result in played]
    peer = run_peer("rltools_sac", 10)["runs"]
    peer_cpu = [run["cpu_seconds"] for run in peer]
    table(
        ["Pendulum-v1", "Steps", "CPU seconds", "Mean return"],
        [
            ["robotrl", 400, spread(cpu, 2), f"{np.median(returns):.0f}, worst seed {min(returns):.0f}"],
            ["RLtools", spread([run["steps"] for run in peer], 0), spread(peer_cpu, 2), "above −200"],
        ],
    )
    print(f"\nRLtools takes {np.median(peer_cpu) / np.median(cpu):.1f} times the CPU time.")
    table(
        ["Example", f"Solved of {len(SEEDS)} with --budget 1.5", "With --budget 4"],
        (
            [
                name,
                *(
                    sum(trial(name, seed, 10, budget=budget)[1].successes >= 9 for seed in SEEDS)
                    for budget in (1.5, 4)
                ),
            ]
            for name in ("cartpole.toml", "inverted-pendulum.toml")
        ),
    )


if __name__ == "__main__":
    main()
