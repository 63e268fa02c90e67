"""Flat faces where a scan or a crop ends. They are not anatomy, unless both shapes have them."""

from dataclasses import dataclass, replace

import numpy as np

from anatreg.points import OrientedPoints

# Lengths are in units of the shape's root-mean-square radius.
FLATNESS = 0.01
RIM_DEPTH = 0.05
PARALLEL = np.cos(np.radians(12))
SMALLEST_FACE = 0.007  # of the area
SMALLEST_CUT = 0.02
STEEP_RIM = 0.55  # a cut's area over that of the section just below it; a smooth pole stays under 1/2
SIMILAR_AREA = 1.6  # the largest ratio between the shares of two faces that are one cap, on the thinnest slices
SIMILAR_PROFILE = 0.08
SMALLEST_REMAINDER = 1 / 3  # a shape that is nearly all flat faces is a box, not a cut organ
PROBES, SEEDS = 3000, 400


@dataclass(frozen=True)
class FlatFace:
    """A plane that bounds a shape and holds part of its surface."""

    members: np.ndarray  # (N,), true on the face and on its rounded rim
    share: float  # of the shape's area
    is_cut: bool  # too large and too sharp-edged to be the last slice of a round end
    profile: np.ndarray  # quantiles of the shape's depth below the face and distance from its axis, in any pose
    rim: float  # the depth within which the face's position is unknown

    def resembles(self, other: "FlatFace") -> bool:
        """Whether the two could be one cap. On thick slices, a slice more or less changes a cap a lot."""
        rim = max(self.rim, other.rim)
        similar_area = abs(np.log(self.share / other.share)) < np.log(SIMILAR_AREA + 8 * rim)
        return bool(similar_area and np.abs(self.profile - other.profile).mean() < SIMILAR_PROFILE + 0.8 * rim)


def without_own_cuts(points: OrientedPoints, faces: list[FlatFace], other_faces: list[FlatFace]) -> OrientedPoints:
    """Drop the cuts among `faces` that have no counterpart on the other shape. The others become part ~0."""
    is_own, is_shared = np.zeros((2, len(points)), bool)
    for face in faces:
        if face.is_cut:
            (is_shared if any(face.resembles(other) for other in other_faces) else is_own)[face.members] = True
    if (~is_own & ~is_shared).mean() < SMALLEST_REMAINDER:
        return points
    return replace(points, parts=-is_shared.astype(int)).only(~is_own)


def flat_faces(points: OrientedPoints, slice_thickness: float) -> list[FlatFace]:
    """The flat faces of a shape, largest first."""
    centred = points.positions - np.average(points.positions, axis=0, weights=points.weights)
    radius = np.sqrt(np.average((centred**2).sum(axis=1), weights=points.weights))
    positions, normals, shares = centred / radius, points.directions, points.weights / points.weights.sum()
    rim = max(RIM_DEPTH, slice_thickness / radius)

    faces: list[FlatFace] = []
    taken = np.zeros(len(points), bool)
    for seed in _seeds(positions, normals):
        if taken[seed]:
            continue
        centre, axis = positions[seed], normals[seed]
        for _ in range(2):  # one sample's normal is too noisy to carry across a wide face
            flat = (np.abs((positions - centre) @ axis) < FLATNESS) & (np.abs(normals @ axis) > PARALLEL)
            flat[seed] = True
            centre = positions[flat].mean(axis=0)
            axis = np.linalg.eigh((positions[flat] - centre).T @ (positions[flat] - centre)).eigenvectors[:, 0]
        taken |= flat
        depths = (centre - positions) @ axis * np.sign(centre @ axis)
        share, near = shares[flat].sum(), depths < rim
        if share < SMALLEST_FACE or shares[depths < -rim].sum() > SMALLEST_FACE:
            continue
        section = shares[near] @ np.abs(normals[near] @ axis)
        off_axis = np.linalg.norm(np.cross(positions - centre, axis), axis=1)
        profile = np.quantile([depths, off_axis], [0.25, 0.5, 0.75, 0.98], axis=1)
        faces.append(FlatFace(near, share, bool(share > max(SMALLEST_CUT, STEEP_RIM * section)), profile, rim))
        taken |= near
    return faces


def _seeds(positions: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Samples whose tangent plane holds many others and has the shape on one side, the fullest plane first."""
    probes = np.random.default_rng(0).permutation(len(positions))[:PROBES]
    seeds = probes[:SEEDS]
    heights = normals[seeds] @ positions[probes].T - (normals[seeds] * positions[seeds]).sum(axis=1, keepdims=True)
    support = ((np.abs(heights) < FLATNESS) & (np.abs(normals[seeds] @ normals[probes].T) > PARALLEL)).mean(axis=1)
    bounding = np.minimum(heights.max(axis=1), -heights.min(axis=1)) < 3 * RIM_DEPTH
    order = np.argsort(-support, kind="stable")
    return seeds[order[(bounding & (support > SMALLEST_FACE))[order]]]
