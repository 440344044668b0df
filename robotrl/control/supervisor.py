"""The state machine that says who may drive, and when the drive may be on. No I/O."""

from robotrl.core.records import Phase

_WORKING = frozenset(
    {Phase.RESETTING, Phase.WAITING, Phase.THINKING, Phase.LEARNING, Phase.CHECKING, Phase.PLAYING}
)
_ENDS = frozenset({Phase.STOPPED, Phase.FAULT})

# Nothing drives before the hardware is tested, and nothing follows a stop or a fault.
TRANSITIONS: dict[Phase, frozenset[Phase]] = {
    Phase.DISARMED: _ENDS | {Phase.TESTING, Phase.WAITING},
    Phase.TESTING: _ENDS | _WORKING,
    **dict.fromkeys(_WORKING, _ENDS | _WORKING),
    Phase.WAITING: _ENDS | _WORKING | {Phase.TESTING},
    Phase.STOPPED: frozenset(),
    Phase.FAULT: frozenset(),
}
ARMED = (_WORKING | {Phase.TESTING}) - {Phase.WAITING}


class Stopped(Exception):
    """The user asked the run to stop."""


class Supervisor:
    def __init__(self) -> None:
        self.phase = Phase.DISARMED
        self.stop_requested = False  # may be set from a signal handler

    @property
    def armed(self) -> bool:
        return self.phase in ARMED

    @property
    def ended(self) -> bool:
        return self.phase in _ENDS

    def enter(self, phase: Phase) -> None:
        if self.stop_requested and phase in ARMED:
            raise Stopped
        if phase not in TRANSITIONS[self.phase]:
            raise RuntimeError(f"{self.phase} cannot be followed by {phase}")
        self.phase = phase

    def end(self, phase: Phase) -> None:
        """The first end stands."""
        if not self.ended:
            self.enter(phase)
