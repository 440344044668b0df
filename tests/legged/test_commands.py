"""`learn` and `play` on the quadruped, as a user runs them."""

import json
import shutil
import signal
import subprocess
import sys
import tomllib

import pytest

import robotrl
from commands import result, run, started, until
from legged_bench import EXAMPLES
from robotrl.core.errors import ConfigError
from robotrl.telemetry.subscriber import Subscriber

QUADRUPED = {"rig": "sim:quadruped", "telemetry": "off"}


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("walk") / "run"
    return folder, result("learn", "--rig", "sim:quadruped", "--out", folder, "--telemetry", "off")


def test_the_rig_alone_means_a_hundred_trials_of_walk_and_three_checks(learned):
    folder, report = learned
    assert (report["task"], report["learner"], report["outcome"]) == ("walk", "surrogate-climb", "done")
    assert report["episodes"] == 103 and report["limit_hits"] == 0
    assert result("play", folder, "--episodes", 3)["mean_speed"] > 0.7
    assert len(tomllib.loads((folder / "config.toml").read_text())["walk"]["rig_legs"]) == 4


def test_another_body_starts_fast_from_that_run(learned, tmp_path):
    robotrl.learn(out=tmp_path, start_from=learned[0], trials=10, sim={"leg_scale": 1.2}, **QUADRUPED)
    assert robotrl.play(tmp_path, episodes=2).mean_speed > 0.65


def test_a_seed_repeats_and_a_resumed_run_counts_on(tmp_path):
    for name in "ab":
        robotrl.learn(out=tmp_path / name, trials=8, **QUADRUPED)
    assert len({(tmp_path / name / "checkpoint.msgpack").read_bytes() for name in "ab"}) == 1
    assert robotrl.learn(out=tmp_path / "a", resume=True, trials=11).episodes == 11
    lines = (tmp_path / "a" / "episodes.jsonl").read_text().splitlines()
    assert [json.loads(line)["speed"] >= 0 for line in lines] == [True] * 11


@pytest.mark.parametrize("example", ["two-servo", "damaged", "measured-legs"])
def test_the_examples_run_from_any_folder(example, tmp_path):
    config = shutil.copytree(EXAMPLES, tmp_path / "examples") / f"{example}.toml"
    assert robotrl.learn(config, out=tmp_path / "run", trials=2, telemetry="off").successes >= 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"learner": "dyna-actor-critic"}, "cannot learn walk"),
        ({"walk": {"second": 2}}, "Did you mean 'seconds'"),
        (
            {"walk": {"legs": [{"joints": ["a"], "pivots": [], "axes": [], "foot": [0, 0, 0]}]}},
            "2 or 3 joints",
        ),
        ({"rig": "sim:cartpole", "task": "walk"}, "four legs"),
    ],
)
def test_wrong_settings_are_explained(settings, words, tmp_path):
    with pytest.raises(ConfigError, match=words):
        robotrl.learn(out=tmp_path, **QUADRUPED | settings)


def test_pendulums_need_no_mujoco_and_the_quadruped_says_that_it_does(tmp_path):
    script = (
        "import sys; sys.modules['mujoco'] = sys.modules['cmaes'] = None; import robotrl;"
        "robotrl.learn(learner='hill-climb', trials=1, telemetry='off');"
        "assert 'robotrl.tasks.walk.gait' not in sys.modules;"
        "from robotrl.cli.main import main; sys.argv[1:] = ['learn', '--rig', 'sim:quadruped']; main()"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and ".[mujoco]" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.realtime
def test_sigterm_in_mid_trot_lies_the_robot_down(tmp_path):
    endpoint = f"ipc://{tmp_path}/telemetry"
    flags = ("--rig", "sim:quadruped", "--realtime", "--telemetry", endpoint, "--out", tmp_path / "run")
    with Subscriber(endpoint) as subscriber, started("learn", *flags) as process:
        until(subscriber, "tick", lambda tick: tick["phase"] == "learning")
        process.send_signal(signal.SIGTERM)
        until(subscriber, "tick", lambda tick: tick["phase"] == "resetting")
        assert process.wait(30) == 0
    run("play", tmp_path / "run", "--episodes", 1, "--no-realtime")
