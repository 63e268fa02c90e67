"""The error to expect of one body's transform: the posterior's own, and what its model leaves out."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from anatreg.clouds.frame import Spread
from anatreg.geometry.arrays import lengths_of
from anatreg.points import Orientation, PointPairs
from anatreg.pose.prior import NEAR
from anatreg.pose.support import PoseSupport
from anatreg.quality.evidence import Evidence
from anatreg.quality.lost_places import LostPlaces
from anatreg.quality.matching import Matching
from anatreg.quality.observations import Observations, observe
from anatreg.quality.posterior import Posterior
from anatreg.quality.symmetry import unseen_motions
from anatreg.transform.warp import Warp

# How much of each source becomes error: for a surface, for vessels, and for both together.
WEIGHTS = {
    "posterior": (0.36, 0.35, 0.35),  # near the data, the fit has many more observations than the posterior
    "extrapolation": (1.2, 0.8, 0.5),  # the posterior once more, far from the data
    "unseen_motion": (1.5, 1.4, 0.3),  # along a tube, or around an axis of symmetry
    "detail": (1.75, 0.15, 0.15),  # the fit's short waves, which may follow a resection instead of tissue
    "outline_bias": (1.2, 0.0, 0.5),
    "roughness": (0.0, 0.9, 0.9),  # waves that are shorter than the vessels are apart
    "lost_places": (0.9, 0.9, 0.9),
    "out_of_view": (0.36, 0.36, 0.36),  # per distance from the data, times the share that lacks a counterpart
}
USUAL_DETAIL = 0.013, 0.0, 0.0  # in radii: less than this is mostly tissue's
WRONG_POSE = 0.55
ROUGH = 0.012  # the amplitude, in radii, of a deformation's waves that are 0.4 radii wide
LEFT_OUT = "detail", "outline_bias", "roughness", "lost_places", "out_of_view"
FAR, HELD_BY_A_LANDMARK = 0.3, 0.2  # in radii
A_PART, UPRIGHT = 0.75, 45.0  # the share of the larger side that is matched, and a turn in degrees
MOTION_HERE, MOTION_OVERALL, LEAST_MOTION = 0.72, 0.12, 0.006
MOST_GUIDES = 200
POINTS_AT_ONCE = 20_000


class BodyError:
    def __init__(
        self,
        matchings: Sequence[Matching],
        evidence: Evidence,
        warp: Warp,
        guides: PointPairs | None,
        pose: PoseSupport,
    ) -> None:
        first, self.warp = matchings[0], warp
        carried = first.sides[0].carried
        radius = max(Spread.of(first.sides[1].samples).radius, float(np.linalg.norm(carried.std(axis=0))))
        self.frame, self._anatomy = observe(matchings, warp, radius, pose.is_scale_given)
        has_vessels = matchings[-1].sides[0].samples.orientation is Orientation.TANGENT
        self._column, self._long_lengths = has_vessels * len(matchings), 2 + has_vessels
        self._guides = guides and guides.only(np.arange(0, len(guides.fixed), -(-len(guides.fixed) // MOST_GUIDES)))
        self.posterior = self.posterior_with(self._guides)
        self.lost = LostPlaces.of(matchings, radius)
        self.outline = np.vstack(
            [self.frame.centre + radius * self._anatomy.positions, carried[:: 1 + len(carried) // 400]]
        )
        self._unmatched = 1 - max(first.matched)
        # A chance fit is about a radius off, and a rival by its distance.
        rivals = sum(one.odds * (one.distance / radius) ** 2 for one in pose.rivals)
        self._wrong_pose = float(np.sqrt(1 / (1 + np.exp(min(pose.log_odds, 50))) + rivals))
        motions = lengths_of(carried - first.sides[0].samples.positions) / radius
        lies_in_place = evidence.turn < UPRIGHT and motions.mean() < 4 * NEAR
        is_part = first.sides[0].samples.orientation is not Orientation.TANGENT and min(first.matched) < A_PART
        self._motion = float(np.sqrt(np.mean(motions**2))) if lies_in_place and is_part and self.is_rough else np.inf

    @property
    def is_rough(self) -> bool:
        return bool(self.posterior.amplitudes[2] > ROUGH)

    def posterior_with(self, guides: PointPairs | None) -> Posterior:
        landmarks = Observations.of_landmarks(guides, self.frame) if guides else None
        return Posterior(self._anatomy, landmarks, unseen_motions(self._anatomy, self.frame), self._long_lengths)

    def covariances(self, points: np.ndarray) -> np.ndarray:
        """(N, 3, 3) for (N, 3) points of the fixed side."""
        if len(points) > POINTS_AT_ONCE:
            return np.concatenate([self.covariances(half) for half in np.array_split(points, 2)])
        sources, motions = self.sources(points)
        weighted = {name: WEIGHTS[name][self._column] * source for name, source in sources.items()}
        detail = np.linalg.norm(sources["detail"], axis=1, keepdims=True)
        weighted["detail"] *= detail / np.hypot(detail, USUAL_DETAIL[self._column] + 1e-9)
        directed = np.concatenate([one for one in weighted.values() if one.ndim == 3], axis=-1)
        undirected = sum(one**2 for one in weighted.values() if one.ndim == 1)
        covariances = directed @ directed.swapaxes(1, 2) + np.multiply.outer(undirected, np.eye(3) / 3)
        # A tool's push on a patch makes all of the organ look soft. But like the fit, this takes a part that lies in
        # place to have moved no further unseen than it is seen to have.
        limits = (MOTION_HERE * motions) ** 2 + (MOTION_OVERALL * self._motion) ** 2 + LEAST_MOTION**2
        covariances /= ((1 + (np.einsum("nii->n", covariances) / limits) ** 4) ** 0.25)[:, None, None]
        return self.frame.radius**2 * (covariances + (WRONG_POSE * self._wrong_pose) ** 2 / 3 * np.eye(3))

    def sources(self, points: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """In radii: each source as (N,) lengths or (N, 3, K) vectors, and how far the transform moves each point."""
        frame, posterior, ones = self.frame, self.posterior, np.ones(len(points))
        moving, prediction = self.warp.to_moving(points), posterior.at(frame.entered(points))
        sources = {
            "posterior": prediction.draws,
            "extrapolation": prediction.draws / (1 + (FAR / prediction.distances.clip(1e-6)[:, None, None]) ** 2),
            "unseen_motion": prediction.unseen,
            "detail": (prediction.smooth - frame.deformation(points, moving))[..., None],
            "outline_bias": abs(posterior.outline_bias) * ones,
            "roughness": posterior.amplitudes[3] * ones,
            "lost_places": self.lost.gaps_at(points) / frame.radius,
            "out_of_view": self._unmatched * prediction.distances,
        }
        if self._guides:
            nearest = cdist(points, self._guides.fixed).min(axis=1) / frame.radius
            freedom = nearest / np.hypot(nearest, HELD_BY_A_LANDMARK)
            sources |= {name: (sources[name].T * freedom).T for name in LEFT_OUT}
        return sources, lengths_of(points - moving) / frame.radius
