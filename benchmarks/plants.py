"""The plants that learning is measured on, as `[sim]` tables."""

from pathlib import Path

import numpy as np

from robotrl.runtime.config_file import read_config

RIGS = Path(__file__).parent.parent / "examples" / "rigs"
# The flaws of rough.toml, at the scale of the Furuta's arm.
ROUGH_FURUTA = {
    "backlash": 0.006,
    "motor_lag": 0.015,
    "stiction": 0.001,
    "sensor_noise": 1.0,
    "jitter": 0.004,
}


def random_table(seed):
    """Every parameter within ×/÷1.5 of the hobby rig's, and up to 20 ms of delay."""
    rng = np.random.default_rng([seed, 1])
    hobby = read_config(RIGS / "hobby.toml")["sim"]
    table = {key: type(value)(value * 1.5 ** rng.uniform(-1, 1)) for key, value in hobby.items()}
    return table | {"delay": rng.uniform(0, 0.02)}


def plant(name, seed):
    """The rig's name and its table. `name` is a file in examples/rigs, "random" or "furuta", or rough-NAME."""
    if name == "rough-furuta":
        return "sim:furuta", ROUGH_FURUTA
    if name.startswith("rough-"):
        return "sim:cartpole", plant(name.removeprefix("rough-"), seed)[1] | plant("rough", seed)[1]
    if name == "furuta":
        return "sim:furuta", {}
    if name == "random":
        return "sim:cartpole", random_table(seed)
    return "sim:cartpole", read_config(RIGS / f"{name}.toml")["sim"]
