"""Time is passed in, so that the same code runs on the wall clock and on a virtual one."""

from typing import Protocol


class Clock(Protocol):
    def now(self) -> float:
        """Seconds from an arbitrary start. Never goes back."""

    def sleep_until(self, moment: float) -> None:
        """Returns at `moment`, or at once if that has passed."""


class VirtualClock:
    """Moves only when something sleeps, so a run goes as fast as it can and repeats exactly."""

    def __init__(self) -> None:
        self._now = 0.0

    def now(self) -> float:
        return self._now

    def sleep_until(self, moment: float) -> None:
        if moment > self._now:
            self._now = moment
