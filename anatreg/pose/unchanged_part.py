"""The rigid pose of the part that did not change. Lengths are in radii of the larger side."""

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from anatreg.clouds.cloud import every_nth
from anatreg.points import Orientation, OrientedPoints
from anatreg.transform.warp import affine_from, apply_affine

PROBES, STEPS = 600, 15
LEAST_GAP = 1e-3
CLEARLY_CLOSER = 0.6  # than the pose of the whole, in the median gap


def pose_of_unchanged_part(small: OrientedPoints, large: OrientedPoints) -> np.ndarray | None:
    """(4, 4), for two sides that are already about aligned. None if no part fits clearly better than the whole does.

    A robust fit of everything stays in a compromise between the parts. So each half is fitted alone first.
    """
    target, points = _Target(large), small.positions[every_nth(len(small), PROBES)]
    centred = points - points.mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1]
    halves = np.hstack([along <= 0, along >= 0]).T
    starts = [np.eye(4), *(target.attract(points[half], np.eye(4)) for half in halves)]
    poses = [target.attract(points, start) for start in starts]
    gaps = [np.median(np.linalg.norm(target.gaps(apply_affine(pose, points))[0], axis=1)) for pose in poses]
    return (
        poses[np.argmin(gaps)]
        if min(gaps) < CLEARLY_CLOSER * np.median(np.linalg.norm(target.gaps(points)[0], axis=1))
        else None
    )


class _Target:
    def __init__(self, points: OrientedPoints) -> None:
        self._points, self._tree = points, cKDTree(points.positions)

    def gaps(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(N, 3) to the nearest wall or vessel, and the (N, 3, 3) projections onto what lies across it."""
        nearest = self._tree.query(places)[1]
        directions = self._points.directions[nearest]
        across = directions[:, :, None] * directions[:, None]
        across = np.eye(3) - across if self._points.orientation is Orientation.TANGENT else across
        return np.einsum("nij,nj->ni", across, self._points.positions[nearest] - places), across

    def attract(self, points: np.ndarray, pose: np.ndarray) -> np.ndarray:
        """Gauss-Newton steps under Geman and McClure's loss, whose scale follows the median gap."""
        for _ in range(STEPS):
            gaps, across = self.gaps(places := apply_affine(pose, points))
            squares = np.square(gaps).sum(axis=1)
            weights = 1 / (1 + squares / (4 * np.median(squares) + LEAST_GAP**2)) ** 2
            motions = np.concatenate([np.cross(np.eye(3), places[:, None]), np.tile(np.eye(3), (len(places), 1, 1))], 1)
            system = np.einsum("n,naj,nbj->ab", weights, motions @ across, motions)
            pulls = np.einsum("n,nai,ni->a", weights, motions, gaps)
            step = np.linalg.solve(system + 1e-5 * weights.sum() * np.eye(6), pulls)
            pose = affine_from(Rotation.from_rotvec(step[:3]).as_matrix(), step[3:]) @ pose
        return pose
