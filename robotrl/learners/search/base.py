"""The ask-and-tell interface."""

import math
from abc import ABC, abstractmethod

from robotrl.core.arrays import Arrays, Floats


class Search(ABC):
    """Looks for the point with the highest mean of a noisy score. Each coordinate runs from -1 to 1."""

    @abstractmethod
    def ask(self) -> Floats: ...

    @abstractmethod
    def tell(self, point: Floats, score: float, failed: bool) -> None:
        """Hears of the point last asked for. A trial that says nothing of its point is not told."""

    @abstractmethod
    def best(self) -> Floats: ...

    @abstractmethod
    def snapshot(self) -> Arrays: ...

    @abstractmethod
    def restore(self, snapshot: Arrays) -> None: ...

    def bar(self) -> float:
        """A score below which the point last asked for is of no interest, so its trial may end early."""
        return -math.inf
