"""`hill-climb`: try a random step from the incumbent, and move there if it scores better.

A step that helped is tried again, and one that did not is tried backwards. An incumbent that keeps
winning is scored again, in case it was lucky. A climb that is stuck on a failing policy starts over.
"""

import math
from dataclasses import dataclass

import numpy as np

from robotrl.core.arrays import Arrays, Floats
from robotrl.learners.search.base import Search
from robotrl.learners.search.learner import SearchLearner

_WIDE_STEP = 0.9  # while the incumbent fails: near it, other policies fail too
_FINE_STEP = 0.4
_MISSES_A_SCORING = 4
_MISSES_WHEN_STUCK = 14
_DOUBT = 0.5  # about the noise in one score


@dataclass(slots=True)
class _Tried:
    point: Floats
    score: float = 0.0  # the mean
    trials: int = 0
    failures: int = 0

    def add(self, score: float, failed: bool) -> None:
        self.trials += 1
        self.failures += failed
        self.score += (score - self.score) / self.trials

    @property
    def sure_score(self) -> float:
        return self.score - _DOUBT / math.sqrt(self.trials) if self.trials else -math.inf

    @property
    def failing(self) -> bool:
        return 2 * self.failures > self.trials


class HillClimbing(Search):
    def __init__(self, start: Floats, rng: np.random.Generator) -> None:
        self._start, self._rng = start, rng
        self._incumbent = _Tried(start)
        self._reserve = _Tried(start)  # the best of the earlier incumbents
        self._misses = 0
        self._step: Floats | None = None
        self._may_reverse = False

    def ask(self) -> Floats:
        if self._rescoring():
            return self._incumbent.point
        if self._step is None:
            size = (_WIDE_STEP if self._incumbent.failing else _FINE_STEP) * math.exp(
                0.5 * self._rng.standard_normal()
            )
            self._step, self._may_reverse = size * self._rng.standard_normal(len(self._incumbent.point)), True
        return np.clip(self._incumbent.point + self._step, -1.0, 1.0)

    def tell(self, point: Floats, score: float, failed: bool) -> None:
        if self._rescoring():
            self._incumbent.add(score, failed)
            if not self._reserve.failing and self._reserve.sure_score > self._incumbent.score:
                self._move_to(self._reserve)
        elif score > self._incumbent.score:
            self._move_to(_Tried(point, score, 1, failed))
        else:
            self._misses += 1
            self._step = -self._step if self._step is not None and self._may_reverse else None
            self._may_reverse = False
            if self._incumbent.failing and self._misses >= _MISSES_WHEN_STUCK:
                self._move_to(_Tried(self._start))

    def bar(self) -> float:
        return -math.inf if self._rescoring() else self._incumbent.score

    def best(self) -> Floats:
        return max(self._incumbent, self._reserve, key=lambda tried: tried.sure_score).point

    def snapshot(self) -> Arrays:
        both = (self._incumbent, self._reserve)
        return {
            "points": np.array([tried.point for tried in both]),
            "scores": np.array([tried.score for tried in both]),
            "counts": np.array([(tried.trials, tried.failures) for tried in both]),
        }

    def restore(self, snapshot: Arrays) -> None:
        rows = zip(
            snapshot["points"].copy(), snapshot["scores"].tolist(), snapshot["counts"].tolist(), strict=True
        )
        self._incumbent, self._reserve = (_Tried(point, score, *counts) for point, score, counts in rows)
        self._misses, self._step = 0, None

    def _rescoring(self) -> bool:
        return self._misses >= _MISSES_A_SCORING * self._incumbent.trials

    def _move_to(self, tried: _Tried) -> None:
        if tried is self._reserve or self._incumbent.sure_score > self._reserve.sure_score:
            self._reserve = self._incumbent
        self._incumbent, self._misses, self._may_reverse = tried, 0, False


class HillClimb(SearchLearner):
    def make_search(self, start: Floats) -> Search:
        return HillClimbing(start, self.rng)
