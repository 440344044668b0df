"""The tasks by name."""

from collections.abc import Callable

from robotrl.core.rig import RigSpec
from robotrl.core.task import Task
from robotrl.tasks.pendulum.balance import Balance
from robotrl.tasks.pendulum.swingup import SwingUp

TASKS: dict[str, Callable[[RigSpec], Task]] = {Balance.name: Balance, SwingUp.name: SwingUp}
DEFAULT_TASK = SwingUp.name
