"""Where one more landmark would cut the error most.

With S the posterior's covariance, a landmark at c takes trace(S_tc (S_cc + click^2 I)^-1 S_ct) from the variance at a
target t. The advice is the candidate for which the sum of that over the targets is highest.
"""

import numpy as np

from anatreg.clouds.cloud import every_nth
from anatreg.quality.body_error import BodyError
from anatreg.quality.posterior import CLICK
from anatreg.quality.uncertainty import Errors

DRAWS, MOST_TARGETS = 300, 1000


def best_landmark(errors: Errors, targets: np.ndarray, candidates: np.ndarray) -> int:
    """The number of one of (C, 3) `candidates`, for (T, 3) `targets`. Both lie on the fixed side."""
    targets = targets[every_nth(len(targets), MOST_TARGETS)]
    gains, owners, target_owners = np.zeros(len(candidates)), errors.owners(candidates), errors.owners(targets)
    for owner in np.intersect1d(owners, target_owners):
        own = owners == owner
        gains[own] = _gains(errors.bodies[owner], targets[target_owners == owner], candidates[own])
    return int(gains.argmax())


def _gains(body: BodyError, targets: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    prediction = body.posterior.sampler(DRAWS).at(body.frame.entered(np.vstack([targets, candidates])))
    draws = np.concatenate([prediction.draws, prediction.unseen], axis=-1).astype(float)
    at_targets, at_candidates = draws[: len(targets)].reshape(3 * len(targets), -1), draws[len(targets) :]
    own = at_candidates @ at_candidates.swapaxes(1, 2) + CLICK**2 * np.eye(3)
    shared = at_candidates @ (at_targets.T @ at_targets) @ at_candidates.swapaxes(1, 2)
    return body.frame.radius**2 * np.einsum("cii->c", np.linalg.solve(own, shared))
