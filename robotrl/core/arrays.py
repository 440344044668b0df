"""Plain arrays: the only form in which learned things are stored or sent."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Arrays = dict[str, NDArray[Any]]


def all_finite(arrays: Arrays) -> bool:
    return all(np.isfinite(array).all() for array in arrays.values())


class Noise:
    """Rows of standard normal noise, drawn in blocks: a Generator is too slow to call in every tick."""

    _ROWS = 256

    def __init__(self, rng: np.random.Generator, width: int) -> None:
        self._rng = rng
        self._block = np.empty((self._ROWS, width))
        self._rows = list(self._block)
        self._used = self._ROWS

    def next(self) -> Floats:
        if self._used == self._ROWS:
            self._rng.standard_normal(out=self._block)
            self._used = 0
        row: Floats = self._rows[self._used]
        self._used += 1
        return row
