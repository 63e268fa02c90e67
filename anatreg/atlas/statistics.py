"""The mean and the principal modes of corresponding meshes. Each vertex counts by its area."""

from dataclasses import dataclass

import numpy as np

from anatreg.atlas.template import Template
from anatreg.procrustes import rigid_fit
from anatreg.transform.warp import apply_affine

PROCRUSTES_ROUNDS = 3
MOST_MODES = 50


@dataclass(frozen=True)
class Modes:
    """shape = mean + sum over m of score_m vectors_m, once its position and turn are taken out."""

    mean: np.ndarray  # (V, 3)
    vectors: np.ndarray  # (M, V, 3): the change for a score of 1, which is one standard deviation
    deviations: np.ndarray  # (M,): the root mean square length of each of those
    shares: np.ndarray  # (M,), of the cohort's whole variance
    scores: np.ndarray  # (subjects, M)


def size_of(shapes: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """The root mean square distance of (..., V, 3) vertices from their centre."""
    return rms(shapes - np.average(shapes, axis=-2, weights=areas, keepdims=True), areas)


def rms(vectors: np.ndarray, areas: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...vi,...vi,v->...", vectors, vectors, areas / areas.sum()))


def superimposed(shapes: np.ndarray, target: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """(S, V, 3) shapes, each turned and shifted onto the target."""
    return np.array([apply_affine(rigid_fit(shape, target, areas), shape) for shape in shapes])


def mean_shape(shapes: np.ndarray, start: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """By generalised Procrustes analysis, without scaling. It lies at the subjects' mean position and turn."""
    mean = start
    for _ in range(PROCRUSTES_ROUNDS):
        mean = superimposed(shapes, mean, areas).mean(axis=0)
    return apply_affine(rigid_fit(mean, shapes.mean(axis=0), areas), mean)


def principal_modes(aligned: np.ndarray, areas: np.ndarray) -> Modes:
    """From the eigenvectors of the subjects' Gram matrix, which is small however fine the mesh."""
    mean, count = aligned.mean(axis=0), len(aligned)
    offsets = (aligned - mean).reshape(count, -1)
    variances, scores = np.linalg.eigh(offsets * np.repeat(areas / areas.sum(), 3) @ offsets.T / (count - 1))
    kept = min(count - 1, MOST_MODES)
    variances, scores = variances[::-1].clip(0), scores[:, ::-1][:, :kept] * np.sqrt(count - 1)
    scores *= np.where((scores**3).sum(axis=0) < 0, -1, 1)  # the sign is free: the longer tail is the positive one
    vectors = (scores.T @ offsets / (count - 1)).reshape(kept, -1, 3)
    shares = variances[:kept] / max(variances.sum(), np.finfo(float).tiny)
    return Modes(mean, vectors, np.sqrt(variances[:kept]), shares, scores)


def aligned_shapes(shapes: np.ndarray, template: Template, ignore_size: bool) -> np.ndarray:
    """Each turned and shifted onto the template, and with `ignore_size` scaled to it."""
    if ignore_size:
        shapes = shapes * (size_of(template.vertices, template.areas) / size_of(shapes, template.areas))[:, None, None]
    return superimposed(shapes, template.vertices, template.areas)
