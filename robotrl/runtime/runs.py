"""A learning run and a playing run, from settings to result."""

import contextlib
import math
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

import msgspec
import numpy as np

from robotrl.control import episodes
from robotrl.control.tally import Tally
from robotrl.control.trainer import Budget, Trainer
from robotrl.control.workshop import ChargedWorkshop, Workshop
from robotrl.core.errors import ConfigError
from robotrl.core.learner import Learner, Thinker
from robotrl.core.packing import pack, unpack
from robotrl.core.records import Episode
from robotrl.runtime import plugins
from robotrl.runtime.config import BUDGETS, Settings, resolve
from robotrl.runtime.learner_process import ProcessWorkshop
from robotrl.runtime.reporter import Reporter, plain
from robotrl.runtime.results import LearnResult, PlayResult, Result
from robotrl.runtime.session import Session, frozen_policy, load_checkpoint
from robotrl.storage import checkpoint, run_folder
from robotrl.storage.checkpoint import Checkpoint
from robotrl.storage.run_folder import RunFolder

# Separate streams of one seed, so that play never meets the starts that learning saw.
_LEARNING, _PLAYING = range(2)

Kind = TypeVar("Kind", bound=Result)


def learn(
    file: Path | None, flags: Mapping[str, Any], out: Path | None, resume: bool, progress: bool
) -> LearnResult:
    if resume and out is None:
        raise ConfigError("--resume needs the run to go on with. Name its folder with --out.")
    config = resolve(_stored_config(out, flags) if resume and out else None, file, flags)
    settings = config.settings
    with RunFolder(out, resume) as folder:
        origin = folder.path if resume else Path(settings.start_from) if settings.start_from else None
        stored = load_checkpoint(origin) if origin else None
        tally = msgspec.convert(stored.progress, Tally) if stored and resume else Tally()
        rig_seed, learner_seed = np.random.SeedSequence([settings.seed, _LEARNING, tally.steps]).spawn(2)
        with contextlib.ExitStack() as undo:
            reporter = Reporter(settings.telemetry, folder.path, progress)
            undo.callback(reporter.close)
            session = Session(config, reporter, tally, rig_seed, undo)
            learner = session.kind(session.problem, np.random.default_rng(learner_seed))
            if stored and origin:
                _restore(learner, stored, origin, session, resume)
            workshop = _workshop(learner, session, reporter, undo)
            trainer = Trainer(session.loop, learner, workshop, lambda: reporter.keep(encode))

            def encode() -> bytes:
                progress = msgspec.structs.asdict(tally)
                state = Checkpoint(
                    session.learner, session.problem, pack(trainer.best), pack(trainer.snapshot), progress
                )
                return checkpoint.encode(state)

            reporter.signals = learner.signals
            session.announce(folder.path)
            folder.write(run_folder.CHECKPOINT, encode())
            folder.write(run_folder.CONFIG, session.config.to_toml())
            session.run(lambda: trainer.run(_budget(settings)))
            trainer.secure()
        # Written here, once the service process has gone, so that no older one can follow it.
        folder.write(run_folder.CHECKPOINT, encode())
    findings = {name: value for name, value in plain(learner.findings()).items() if math.isfinite(value)}
    return _result(LearnResult, session, folder.path, findings=findings)


def play(run: Path, file: Path | None, flags: Mapping[str, Any], count: int, progress: bool) -> PlayResult:
    if count < 1:
        raise ConfigError(f"Cannot play {count} episodes. Give 1 or more.")
    stored = load_checkpoint(run)
    fixed = {"learner": stored.learner, "trials": count}
    config = resolve(_stored_config(run, flags), file, flags, fixed)
    played: list[Episode] = []
    with contextlib.ExitStack() as undo:
        reporter = Reporter(config.settings.telemetry, None, progress)
        undo.callback(reporter.close)
        session = Session(
            config, reporter, Tally(), np.random.SeedSequence([config.settings.seed, _PLAYING]), undo
        )
        policy = frozen_policy(stored, run, session.problem)
        session.announce(run)
        session.run(lambda: episodes.play(session.loop, policy, count, played))
    mean_return = fmean(episode.total_reward for episode in played) if played else None
    speeds = [episode.speed for episode in played if episode.speed is not None]
    more = {"mean_speed": fmean(speeds) if speeds else None} if session.problem.legs else {}
    return _result(PlayResult, session, run, mean_return=mean_return, **more)


def _stored_config(run: Path, flags: Mapping[str, Any]) -> dict[str, Any]:
    """Less the rig's table, if the flags name another kind of rig that shares the table's name."""
    stored = resolve(run_folder.require_run(run) / run_folder.CONFIG)
    tables, rig = dict(stored.tables), resolve({"rig": flags.get("rig") or stored.settings.rig}).settings.rig
    scheme = rig.partition(":")[0]
    if stored.settings.rig.startswith(f"{scheme}:") and plugins.load_rig(rig) != plugins.load_rig(
        stored.settings.rig
    ):
        tables.pop(scheme, None)
    return msgspec.structs.asdict(stored.settings) | tables


def _budget(settings: Settings) -> Budget | None:
    limits = [getattr(settings, name) for name in BUDGETS]
    return Budget(*(limit or math.inf for limit in limits)) if any(limits) else None


def _restore(learner: Learner, stored: Checkpoint, origin: Path, session: Session, resume: bool) -> None:
    settings = session.config.settings
    if (stored.learner, stored.problem.task) != (settings.learner, settings.task):
        raise ConfigError(
            f"{origin} holds what {stored.learner} learned of {stored.problem.task}, which {settings.learner} "
            f"cannot go on with on {settings.task}. Use --learner {stored.learner} --task {stored.problem.task}."
        )
    # What was learned of gaits is in shares of the legs' size, so it is a fair guess for any legs.
    if resume or not stored.problem.legs:
        checkpoint.require_match(stored.problem, session.problem, origin)
    (learner.restore if resume else learner.start_from)(unpack(stored.snapshot))


def _workshop(
    learner: Learner, session: Session, reporter: Reporter, undo: contextlib.ExitStack
) -> Workshop | None:
    if not isinstance(learner, Thinker):
        return None
    settings = session.config.settings
    if not session.realtime:
        return ChargedWorkshop(learner, session.clock, settings.slowdown)
    workshop = ProcessWorkshop(session.learner, session.problem, reporter.event)
    undo.callback(workshop.close)
    return workshop


def _result(kind: type[Kind], session: Session, run: Path, **more: Any) -> Kind:
    ending = {"outcome": session.outcome.value, "error": session.error, "run": str(run)}
    settings = {key: getattr(session.config.settings, key) for key in ("rig", "task", "learner")}
    return msgspec.convert(session.status() | ending | settings | more, kind)
