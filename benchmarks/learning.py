"""Rig time to learn, with default settings, on virtual time. Arguments choose among the parts."""

import argparse
import contextlib
import math
import tempfile
from concurrent.futures import ProcessPoolExecutor

import robotrl
from common import spread, table
from plants import plant

CART_POLES = ["hobby", "short-rail", "slick", "random"]
ALL = [*CART_POLES, "furuta", "stepper"]
ROUGH = ["rough", "rough-random", "rough-short-rail", "rough-slick", "rough-furuta"]
RATES = [25, 50, 200]
# learner, task, budget, plants, rates
PARTS = {
    "actor-critic": ("actor-critic", "balance", 20, [*ALL, "rough"], [50]),
    "hill-climb": ("hill-climb", "balance", 120, ALL, [50]),
    "swingup": ("dyna-actor-critic", "swingup", 4, ALL, RATES),
    "balance": ("dyna-actor-critic", "balance", 1.5, ALL, RATES),
    "rough": ("dyna-actor-critic", "swingup", 8, ROUGH, RATES),
    "unattended": ("dyna-actor-critic", "swingup", None, ALL, RATES),
}


def trial(learner, task, budget, name, hz, seed):
    """Whether it was solved, and the learning run's result. A run that gives up has none."""
    rig, sim = plant(name, seed)
    with tempfile.TemporaryDirectory() as run, contextlib.suppress(robotrl.RobotrlError):
        settings = {"rig": rig, "sim": sim, "task": task, "learner": learner, "hz": hz, "seed": seed}
        result = robotrl.learn(out=run, budget=budget, telemetry="off", **settings)
        return robotrl.play(run).successes >= 9, result
    return False, None


def rows(pool, seeds, learner, task, budget, names, rates):
    for name in names:
        jobs = [[pool.submit(trial, learner, task, budget, name, hz, seed) for seed in seeds] for hz in rates]
        by_rate = [[job.result() for job in row] for row in jobs]
        results = [result for row in by_rate for _, result in row]
        clean = sum(result is not None and result.limit_hits == 0 for result in results)
        cells = [name, *(sum(solved for solved, _ in row) for row in by_rate), f"{clean}/{len(results)}"]
        if budget is None:
            for key in ("standing_after", "rig_seconds", "elapsed_seconds"):
                cells.append(spread([getattr(result, key, None) or math.inf for result in results]))
        yield cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000, help="no setting was tuned on these")
    parser.add_argument("--processes", type=int)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    with ProcessPoolExecutor(arguments.processes) as pool:
        for part in arguments.parts:
            learner, task, budget, _, rates = PARTS[part]
            print(f"\n{learner}, {task}, budget {budget}: runs solved of {len(seeds)}")
            header = ["Plant", *(f"{hz} Hz" for hz in rates), "No end stop hit"]
            if budget is None:
                header += ["Standing after, s", "Rig seconds", "Elapsed seconds"]
            table(header, rows(pool, seeds, *PARTS[part]))


if __name__ == "__main__":
    main()
