"""A few dozen neighbourhoods, the same at every level."""

from dataclasses import replace

from torch import Tensor

from anatreg.clouds.cloud import Cloud, every_nth
from anatreg.clouds.groups import Groups
from anatreg.clouds.neighbours import nearest_of_few
from anatreg.clouds.pooling import pool_to_count
from anatreg.points import Orientation


def cluster_middles(cloud: Cloud, count: int) -> Tensor:
    """(3, C), by position alone."""
    return pool_to_count(
        replace(cloud.only(every_nth(len(cloud), 40 * count)), orientation=Orientation.TANGENT, parts=None), count
    ).positions


class Clusters(Groups):
    def __init__(self, middles: Tensor, members: Tensor) -> None:
        super().__init__(members, middles.shape[1])
        self.middles = middles

    @classmethod
    def around(cls, middles: Tensor, positions: Tensor) -> "Clusters":
        """Each of `positions` (3, N) joins the nearest of `middles` (3, C)."""
        return cls(middles, nearest_of_few(positions, middles))

    def only(self, span: slice) -> "Clusters":
        """The same clusters, of some of the points."""
        return self if span == slice(0, len(self.members)) else Clusters(self.middles, self.members[span])
