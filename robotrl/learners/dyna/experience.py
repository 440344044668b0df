"""The ticks that the learner keeps, in bounded room."""

import numba
import numpy as np
from numpy.typing import NDArray

from robotrl.core.arrays import Floats
from robotrl.kernels import BOOL, FLOAT, INT, VECTOR, kernel
from robotrl.learners.dyna.setting import Setting

# The columns of a row: a tick's state, the share of full drive then sent, and whether it follows the last.
POSITION, SPEED, ANGLE, SPIN, SHARE, FOLLOWS = range(6)

_KEPT_SECONDS, _MOST_KEPT = 8.0, 4000
_RECENT_SECONDS, _MOST_RECENT = 3.0, 2000

Rows = NDArray[np.float32]


class Experience:
    """`kept` is what the model was fitted to. The latest ticks wait in a ring until a job takes them."""

    def __init__(self, setting: Setting) -> None:
        self._full_drive = setting.full_drive
        self.room = min(setting.ticks(_KEPT_SECONDS), _MOST_KEPT)
        self.kept: Rows = np.zeros((0, FOLLOWS + 1), np.float32)
        self._ring: Rows = np.zeros(
            (min(setting.ticks(_RECENT_SECONDS), _MOST_RECENT), FOLLOWS + 1), np.float32
        )
        self.waiting = 0  # ticks since the last job; the ring may have lost the oldest

    def add(self, state: Floats, applied: Floats, follows: bool) -> None:
        _write(self._ring, self.waiting, state, applied, self._full_drive, follows)
        self.waiting += 1

    def recent(self) -> Rows:
        """A copy of the waiting rows, the oldest first."""
        if self.waiting <= len(self._ring):
            return self._ring[: self.waiting].copy()
        oldest = self.waiting % len(self._ring)
        rows = np.concatenate((self._ring[oldest:], self._ring[:oldest]))
        rows[0, FOLLOWS] = 0
        return rows

    def gather(self) -> Rows:
        """Moves the waiting rows to the kept ones, and returns those."""
        self.kept, self.waiting = np.concatenate((self.kept[-self.room :], self.recent())), 0
        return self.kept

    def restore(self, kept: Rows, recent: Rows) -> None:
        self.kept = np.array(kept, dtype=np.float32)
        self.waiting = min(len(recent), len(self._ring))
        self._ring[: self.waiting] = recent[len(recent) - self.waiting :]


@kernel(numba.float32[:, ::1], INT, VECTOR, VECTOR, FLOAT, BOOL)
def _write(ring: Rows, count: int, state: Floats, applied: Floats, full_drive: float, follows: bool) -> None:
    row = count % len(ring)
    for each in range(len(state)):
        ring[row, SHARE - len(state) + each] = state[each]
    ring[row, SHARE], ring[row, FOLLOWS] = applied[0] / full_drive, follows
