"""Steps a second of Stable-Baselines3's A2C on CartPole-v1, with its defaults. Start-up is not counted."""

import json
import time

import torch
from stable_baselines3 import A2C

STEPS = 20_000

torch.set_num_threads(1)  # faster than more, for a network this small
model = A2C("MlpPolicy", "CartPole-v1", seed=0)
model.learn(500)
start = time.perf_counter()
model.learn(STEPS, reset_num_timesteps=False)
print(json.dumps({"steps_per_second": STEPS / (time.perf_counter() - start)}))
