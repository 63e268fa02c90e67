"""A few dozen neighbourhoods, the same at every level."""

from dataclasses import replace

from torch import Tensor

from anatreg.clouds.cloud import Cloud, every_nth
from anatreg.clouds.groups import Groups
from anatreg.clouds.neighbours import nearest_of_few
from anatreg.clouds.pooling import pool_to_count
from anatreg.points import Orientation

CLUSTERS = 80


def cluster_middles(cloud: Cloud) -> Tensor:
    """(3, C), by position alone."""
    return pool_to_count(
        replace(cloud.only(every_nth(len(cloud), 40 * CLUSTERS)), orientation=Orientation.TANGENT, parts=None), CLUSTERS
    ).positions


class Clusters(Groups):
    def __init__(self, middles: Tensor, members: Tensor) -> None:
        super().__init__(members, middles.shape[1])
        self.middles = middles

    @classmethod
    def around(cls, middles: Tensor, positions: Tensor) -> "Clusters":
        """Each of `positions` (3, N) joins the nearest of `middles` (3, C)."""
        return cls(middles, nearest_of_few(positions, middles))

    def first(self, count: int) -> "Clusters":
        """The same clusters, of the first `count` points only."""
        return self if count == len(self.members) else Clusters(self.middles, self.members[:count])
