"""RLtools' SAC on Pendulum-v1, with its defaults, until its mean return is above -200.

Only its own steps are timed: not compiling, and not the evaluations.
"""

import json
import sys
import time
from ctypes.util import find_library

import gymnasium
import numpy as np
from gymnasium.wrappers import RescaleAction
from rltools import SAC

CHECK_EVERY = 400
WARM_UP = 100  # it does not learn in its first steps

if not find_library("openblas"):
    sys.exit("RLtools is 8 times slower without OpenBLAS. Install libopenblas-dev.")


def make():
    return RescaleAction(
        gymnasium.make("Pendulum-v1", disable_env_checker=True), np.float32(-1), np.float32(1)
    )


def mean_return(state):
    env, total = make(), 0.0
    for episode in range(20):
        observation, _ = env.reset(seed=1000 + episode)
        for _ in range(200):
            observation, reward, *_ = env.step(np.array(state.action(observation), dtype=np.float32))
            total += reward
    return total / 20


sac = SAC(make, enable_evaluation=False, STEP_LIMIT=20_000)
runs, durations = [], []
for seed in range(int(sys.argv[1])):
    state, steps, cpu = sac.State(seed), 0, 0.0
    while steps < 19_000 and (steps == 0 or mean_return(state) <= -200):
        start = time.process_time()
        for _ in range(CHECK_EVERY):
            before = time.perf_counter()
            state.step()
            steps += 1
            if steps > WARM_UP:
                durations.append(time.perf_counter() - before)
        cpu += time.process_time() - start
    runs.append({"steps": steps, "cpu_seconds": cpu})
p50, p99 = np.percentile(durations, [50, 99]) * 1e6
print(json.dumps({"runs": runs, "step_us": {"p50": p50, "p99": p99}}))
