"""The rigid motions that the anatomy cannot show: along a tube, or around an axis of symmetry.

A motion v moves a wall by n . v. Noise in the normals n seems to pin every motion, so a motion counts as seen only as
far as the two sides agree on it. The stationary values of

    rho(v) = 2 sum (n_fixed . v)(n_moving . v) / sum ((n_fixed . v)^2 + (n_moving . v)^2)

are near 1 for a motion that the shape pins, and near 0 for one that only noise does.
"""

import numpy as np
from scipy.linalg import eigh

from anatreg.geometry.arrays import lengths_of, unit
from anatreg.pose.prior import TURN
from anatreg.quality.observations import BodyFrame, Observations

USUAL_MOTION = np.repeat([0.06, TURN], 3)  # a shift in radii, and a turn in radians
OWN_SHARE, MOST_MOTION = 0.35, 3.0  # of the fit's own motion; the second in usual ones
UNSEEN_TO_SEEN = 0.3, 0.75  # in rho


def rigid_motions(positions: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """(..., 6): how far each of three shifts and three turns moves (..., 3) points in their directions."""
    turns = np.cross(positions, directions)
    return np.concatenate([np.broadcast_to(directions, turns.shape), turns], axis=-1)


def unseen_motions(seen: Observations, frame: BodyFrame) -> np.ndarray:
    """(6, 6): each column is a motion, at the size to which it may have happened unseen.

    That is the usual size, and more if the fit itself moved that way with nothing to show for it.
    """
    ours, theirs = (rigid_motions(seen.positions, way) for way in (seen.fixed_directions, seen.moving_directions))
    shared, total = ours.T @ theirs, ours.T @ ours + theirs.T @ theirs
    agreements, motions = eigh(shared + shared.T, total + 2e-6 * len(seen) * np.eye(6))
    ways = unit(motions.T / USUAL_MOTION).reshape(6, 2, 3)
    made = OWN_SHARE * (frame.rigid_motion / USUAL_MOTION).reshape(2, 3)
    made /= np.maximum(1, lengths_of(made) / MOST_MOTION)[:, None]
    sizes = np.hypot(1, np.einsum("mki,ki,mk->m", ways, made, np.square(ways).sum(axis=-1)))
    return (ways.reshape(6, 6) * USUAL_MOTION).T * sizes * np.sqrt(np.interp(agreements, UNSEEN_TO_SEEN, (1, 0)))
