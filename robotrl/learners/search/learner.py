"""Runs any ask-and-tell search on a rig: a point is a policy, and an episode scores it."""

import math
from abc import abstractmethod

import numpy as np

from robotrl.core.arrays import Arrays, Floats
from robotrl.core.learner import Learner
from robotrl.core.records import Episode, Tick
from robotrl.core.rig import Ending
from robotrl.core.task import Policy, Problem
from robotrl.learners.linear_policy import PAST_COMMANDS, LinearPolicy
from robotrl.learners.search.base import Search

_TRIAL_SECONDS = 10.0
# A trial fails well before the pole falls. That saves rig time, and what passes has a margin.
_LEAST_REWARD = 0.8
# The largest gain on each part of the state, of either sign: the joint's position and velocity, then the pole's.
_MOST_GAINS = np.array([1.8, 4.5, 4.5, 3.0])


class SearchLearner(Learner):
    """A trial's score is minus the log of the reward it fell short by. All the time after a failure counts."""

    tasks = ("balance",)
    patience = 900.0

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        super().__init__(problem, rng)
        self._point = np.zeros(len(problem.state))
        self._search = self.make_search(self._point)
        self._seconds = self._shortfall = self._most_shortfall = 0.0
        self._failed = False

    @abstractmethod
    def make_search(self, start: Floats) -> Search: ...

    def begin_episode(self) -> Policy:
        self._point = self._search.ask()
        self._seconds = self._shortfall = 0.0
        self._most_shortfall = math.exp(-max(self._search.bar(), -math.log(_TRIAL_SECONDS)))
        return self.frozen(self._policy(self._point))

    def observe(self, tick: Tick) -> bool:
        self._seconds += self.problem.period
        self._shortfall += (1 - tick.reward) * self.problem.period
        self._failed = tick.reward < _LEAST_REWARD or tick.ending == Ending.TERMINATED
        return not self._failed and self._shortfall <= self._most_shortfall

    def end_episode(self, episode: Episode) -> None:
        # A trial that the budget cut short says nothing of its policy.
        if self._failed or episode.success or self._shortfall > self._most_shortfall:
            lost = max(_TRIAL_SECONDS - self._seconds, 0.0) if self._failed else 0.0
            self._search.tell(self._point, -math.log(self._shortfall + lost + 1e-9), self._failed)
        self.confident = episode.success and np.array_equal(self._point, self._search.best())

    def best(self) -> Arrays:
        return self._policy(self._search.best())

    def frozen(self, policy: Arrays) -> Policy:
        return LinearPolicy(self.problem, policy["gains"])

    def snapshot(self) -> Arrays:
        return self._search.snapshot()

    def restore(self, snapshot: Arrays) -> None:
        self._search.restore(snapshot)

    def _policy(self, point: Floats) -> Arrays:
        """Past commands get no gain: each dimension more costs trials."""
        return {"gains": np.concatenate((point * _MOST_GAINS[-len(point) :], np.zeros(PAST_COMMANDS)))}
