"""What learning and playing share: an open rig, its task, the loop, and a safe end whatever happens."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from robotrl.control.loop import Loop
from robotrl.control.supervisor import Stopped
from robotrl.control.tally import Tally
from robotrl.control.trainer import NotLearned
from robotrl.core.clock import Clock, VirtualClock
from robotrl.core.errors import ConfigError, RigFault, RobotrlError
from robotrl.core.packing import unpack
from robotrl.core.records import Phase
from robotrl.core.rig import RigRequest, RigSpec
from robotrl.core.tables import parse_table, unknown_name
from robotrl.core.task import Policy, Problem
from robotrl.runtime import plugins, realtime
from robotrl.runtime.config import Config
from robotrl.runtime.reporter import Reporter, channels, plain
from robotrl.runtime.wall_clock import WallClock
from robotrl.storage import checkpoint, run_folder
from robotrl.storage.checkpoint import Checkpoint
from robotrl.tasks.catalogue import DEFAULT_LEARNERS, TASK_TABLES, TASKS, tasks_for
from robotrl.tasks.pendulum.balance import Balance
from robotrl.tasks.walk.settings import WALK


class Outcome(StrEnum):
    DONE = "done"
    STOPPED = "stopped"  # by SIGTERM or SIGHUP
    INTERRUPTED = "interrupted"  # by Ctrl-C
    FAULT = "fault"
    FAILED = "failed"


class Session:
    def __init__(
        self,
        config: Config,
        reporter: Reporter,
        tally: Tally,
        seed: np.random.SeedSequence,
        undo: contextlib.ExitStack,
    ) -> None:
        """Opens the rig, disarmed. `undo` gets what must be closed."""
        settings = config.settings
        _check_pair(settings.task, settings.learner)  # before any hardware is opened
        scheme, _, address = settings.rig.partition(":")
        plugin, attachments = plugins.load_rig(settings.rig), plugins.load_attachments(config.tables)
        kinds = {scheme: plugin.config, **{name: each.config for name, each in attachments.items()}}
        tables = {
            name: parse_table(kind, config.tables.get(name, {}), name)
            for name, kind in (kinds | TASK_TABLES).items()
        }
        self.realtime = settings.realtime or plugin.physical or bool(attachments)
        self.clock: Clock = WallClock() if self.realtime else VirtualClock()
        period = 1 / settings.hz if settings.hz else None
        rig = undo.enter_context(
            plugin.open(
                RigRequest(address, tables[scheme], period, int(seed.generate_state(1)[0]), self.clock)
            )
        )
        for name, attachment in attachments.items():
            rig = undo.enter_context(attachment.wrap(rig, tables[name], self.clock))

        task = settings.task or _default_task(rig.spec, settings.learner)
        self.learner = settings.learner or DEFAULT_LEARNERS[task]
        self.kind = plugins.load_learner(self.learner)
        own = [tables[task]] if task in TASK_TABLES else []
        self.loop = Loop(rig, TASKS[task](rig.spec, *own), self.clock, reporter, tally)
        self.problem = self.loop.task.problem
        resolved = {name: msgspec.to_builtins(tables[name]) for name in (*kinds, task) if name in tables}
        if rig.spec.legs and task == WALK:
            resolved[task]["rig_legs"] = msgspec.to_builtins(rig.spec.legs)
        self.config = Config(
            msgspec.structs.replace(
                settings, task=task, learner=self.learner, hz=round(1 / rig.spec.period, 6)
            ),
            config.tables | resolved,
        )
        self.outcome, self.error = Outcome.DONE, ""
        self._reporter = reporter
        if settings.restart_with:
            self._restart_with(Path(settings.restart_with))

    def run(self, job: Callable[[], None]) -> None:
        """Does the job, and leaves the rig closed in its safe state. Sets `outcome` and `error`."""
        loop, reporter = self.loop, self._reporter
        with (
            self._stop_on_signals(),
            realtime.punctual(self.realtime and self.config.settings.priority) as refused,
        ):
            if refused:
                reporter.event(
                    "realtime",
                    f"Running without {' or '.join(refused)}, so ticks may be late on a busy machine. "
                    "Grant it in /etc/security/limits.conf.",
                )
            try:
                self._park_after(job)
            except RobotrlError as error:
                self.outcome = Outcome.FAULT if isinstance(error, RigFault) else Outcome.FAILED
                self.error = str(error)
            finally:
                loop.update_tally()
                loop.rig.close()
                loop.supervisor.end(Phase.FAULT if self.outcome == Outcome.FAULT else Phase.STOPPED)
        reporter.event(self.outcome, self.error)

    def status(self) -> dict[str, Any]:
        loop, reporter = self.loop, self._reporter
        if not loop.supervisor.ended:
            loop.update_tally()
        status = msgspec.structs.asdict(loop.tally)
        status["rig_seconds"] = round(status.pop("periods") * self.problem.period, 9)
        status |= {"phase": loop.supervisor.phase, "dropped_messages": reporter.dropped}
        status["link"] = plain(loop.rig.health())
        if self.realtime:
            status |= {"latency_us": reporter.latency.summary(), "lateness_us": reporter.lateness.summary()}
        return status

    def announce(self, run: Path) -> None:
        """Starts telemetry. Raises ConfigError if its endpoint cannot be had."""
        settings, spec = self.config.settings, self.loop.rig.spec
        meta = {
            **{
                key: getattr(settings, key) for key in ("rig", "task", "learner", "budget", "steps", "trials")
            },
            "run": str(run),
            "identity": spec.identity,
            "period": spec.period,
            "realtime": self.realtime,
            "sensors": channels(spec.sensors),
            "actuators": channels(spec.actuators),
            "state": channels(self.problem.state),
        }
        self._reporter.begin(meta, self.status)

    def _park_after(self, job: Callable[[], None]) -> None:
        """After a fault nothing more is commanded: the rig's own safe state takes over."""
        try:
            with contextlib.suppress(Stopped):
                job()
        except NotLearned:
            self.loop.stop()
            raise
        self.loop.stop()

    def _restart_with(self, run: Path) -> None:
        task, stored = self.loop.task, load_checkpoint(run)
        if not isinstance(task, Balance) or stored.problem.task != "swingup":
            raise ConfigError(
                f"restart_with restarts balance episodes with a swingup run's policy. This task is "
                f"{self.problem.task}, and {run} learned {stored.problem.task}. Change one of them."
            )
        task.restart_policy = frozen_policy(stored, run, self.problem)

    @contextlib.contextmanager
    def _stop_on_signals(self) -> Iterator[None]:
        def stop(number: int, frame: object) -> None:
            self.loop.supervisor.stop_requested = True
            self.outcome = Outcome.INTERRUPTED if number == signal.SIGINT else Outcome.STOPPED

        with contextlib.ExitStack() as undo:
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                    # Under nohup, a hang-up stays ignored.
                    if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                        undo.callback(signal.signal, number, signal.signal(number, stop))
            yield


def _check_pair(task: str | None, learner: str | None) -> None:
    able = plugins.load_learner(learner).tasks if learner else ()
    if task and task not in TASKS:
        raise unknown_name("task", task, TASKS)
    if task and able and task not in able:
        raise ConfigError(f"{learner} cannot learn {task}. Use --task {able[0]}, or leave --learner out.")


def _default_task(spec: RigSpec, learner: str | None) -> str:
    suited = tasks_for(spec)
    able = plugins.load_learner(learner).tasks if learner else ()
    for task in able or suited:
        if task in suited:
            return task
    raise ConfigError(f"{learner} cannot learn {suited[0]}, which is this rig's task. Leave --learner out.")


def load_checkpoint(run: Path) -> Checkpoint:
    return checkpoint.load(run_folder.require_run(run) / run_folder.CHECKPOINT)


def frozen_policy(stored: Checkpoint, run: Path, problem: Problem | None = None) -> Policy:
    """A run's best policy, checked against the problem that it is to face."""
    if problem:
        checkpoint.require_match(stored.problem, problem, run)
    # A gait is in shares of the legs' size, so it is made for the legs at hand.
    learned = msgspec.structs.replace(stored.problem, legs=(problem or stored.problem).legs)
    learner = plugins.load_learner(stored.learner)(learned, np.random.default_rng(0))
    return learner.frozen(unpack(stored.policy))
