"""A simulated quadruped in the loop, for the tests beside this file."""

from pathlib import Path

from bench_rig import make_loop
from robotrl.tasks.walk.gait import START, Gait
from robotrl.tasks.walk.stance import Stance

EXAMPLES = Path(__file__).parent.parent / "examples" / "quadruped"


def walker(seed=0, hz=None, walk=None, **sim):
    return make_loop("walk", "sim:quadruped", sim, seed, hz, walk)


def stance_of(loop):
    return Stance(loop.task.problem.legs, loop.rig.spec.actuators)


def gait_for(loop, point=START):
    return Gait(stance_of(loop), point, loop.rig.spec.period)
