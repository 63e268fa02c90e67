"""One side, carried onto the other. The measures and the evidence both start from it."""

from collections.abc import Callable

import numpy as np

from anatreg.points import OrientedPoints, parts_of
from anatreg.quality.distances import Target

MOST_SAMPLES = 20_000  # of a side; more would not change the figures


class Comparison:
    def __init__(self, own: OrientedPoints, other: OrientedPoints, carry: Callable[[np.ndarray], np.ndarray]) -> None:
        self.rng = np.random.default_rng(0)  # for all that is drawn for this side, so that its figures repeat
        ranks = self.rng.permutation(len(own))
        self.samples = own if len(own) <= MOST_SAMPLES else own.only(ranks < MOST_SAMPLES)
        self.ranks = ranks[ranks < MOST_SAMPLES]  # those below any number pick that many samples at random
        self.target, self.carried = Target(other), carry(self.samples.positions)
        self.before = self.target.nearest(self.samples.positions, parts_of(self.samples))
        self.after = self.target.nearest(self.carried, parts_of(self.samples))
