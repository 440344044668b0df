"""How dyna-actor-critic gets the pole up again after a knock, and after the pole is made 50% longer."""

import math
from concurrent.futures import ProcessPoolExecutor

import msgspec
import numpy as np

from bench_rig import make_loop, train
from common import spread, table
from plants import plant
from robotrl.control.trainer import Budget
from robotrl.learners.dyna.learner import DynaActorCritic
from robotrl.tasks.pendulum.rewards import UPRIGHT

PLANTS = ["hobby", "short-rail", "slick", "random", "furuta", "stepper"]
SEEDS = range(1000, 1020)
KNOCKS = 5
STANDING = 2.0  # s upright
PATIENCE = 15.0


class Done(Exception):
    pass


def recoveries(name, seed, disturb, count):
    """Disturbs the standing pole in mid-learning. Gives the seconds until it stood again, each time."""
    rig, sim = plant(name, seed)
    loop = make_loop("swingup", rig, sim, seed)
    loop.task.episode_seconds = 1e4  # one long episode: no reset may help
    rng, times = np.random.default_rng(seed), []
    up_since = disturbed = None

    def watch(tick):
        nonlocal up_since, disturbed
        now = tick.sample.time
        up_since = (up_since or now) if abs(tick.state[2]) < UPRIGHT else None
        if disturbed and now - disturbed > PATIENCE:
            raise Done
        if up_since and now - up_since > STANDING and now - (disturbed or 0) > STANDING + 2:
            if disturbed:
                times.append(max(up_since - disturbed, 0.0))
            if len(times) == count:
                raise Done
            disturb(loop.rig.plant, rng)
            disturbed = now

    loop.listener.on_tick = watch
    try:
        train(loop, DynaActorCritic, Budget(seconds=30 + count * PATIENCE), seed)
    except Done:
        return times + [math.inf] * (count - len(times)), loop.tally.limit_hits
    return [math.inf] * count, loop.tally.limit_hits


def knock(plant, rng):
    frequency = math.sqrt(plant.body["weight"] / plant.body["pole_inertia"])
    plant.push(rng.choice([-1, 1]) * rng.uniform(0.8, 1.5) * frequency)  # too hard to catch


def lengthen(plant, rng):
    plant.configure(msgspec.structs.replace(plant.settings, pole_length=1.5 * plant.settings.pole_length))


def rows(pool):
    for name in PLANTS:
        cells = [name]
        for disturb, count, within in ((knock, KNOCKS, PATIENCE), (lengthen, 1, 6.0)):
            runs = [
                job.result()
                for job in [pool.submit(recoveries, name, seed, disturb, count) for seed in SEEDS]
            ]
            times = [time for run, _ in runs for time in run]
            cells += [
                f"{sum(time <= within for time in times)}/{len(times)}",
                spread(times),
                sum(hits for _, hits in runs),
            ]
        yield cells


if __name__ == "__main__":
    header = [
        "Plant",
        "Up after a knock",
        "Seconds",
        "End stops hit",
        "Longer pole up in 6 s",
        "Seconds",
        "End stops hit",
    ]
    with ProcessPoolExecutor() as pool:
        table(header, rows(pool))
