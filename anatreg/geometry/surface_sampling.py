"""Even samples of one surface, with normals and areas."""

import numpy as np
from scipy.spatial import KDTree

from anatreg.geometry.arrays import lengths_of, unit
from anatreg.geometry.triangles import Surface, area_vectors, arrays_of
from anatreg.points import Orientation, OrientedPoints

CANDIDATES = 6  # drawn for each sample that is kept
NEIGHBOURS = 12  # span the tangent plane of a point in a cloud
LOW_DISCREPANCY_STEP = np.array([0.7548776662466927, 0.5698402909980532])  # 1 / p and 1 / p^2, for p^3 = p + 1


def sample_surface(surface: Surface, count: int) -> OrientedPoints:
    """About `count` samples on the faces, or at most that many of a bare cloud's own points."""
    vertices, faces = arrays_of(surface)
    if not len(faces):
        return _sample_cloud(vertices, count)
    splits = _splits(count)
    positions, normals, area = _scatter(vertices, faces, CANDIDATES * int(np.prod(splits)))
    patches = _patches(positions, splits)
    chosen = _middles(positions, patches)
    # Weighting by the cosine keeps the far wall of a thin part, or the far side of a crease, from cancelling out.
    around = normals.take(patches, axis=0)
    directions = np.einsum("pk,pki->pi", np.einsum("pki,pi->pk", around, normals[chosen]), around)
    return OrientedPoints(
        positions[chosen],
        unit(directions),
        np.full(len(chosen), area / len(chosen)),
        Orientation.NORMAL if surface.outward else Orientation.UNSIGNED_NORMAL,
    )


def _scatter(vertices: np.ndarray, faces: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Points at equal steps of accumulated area, their faces' normals, and the whole area."""
    vectors = area_vectors(vertices, faces)
    areas = lengths_of(vectors)
    steps = np.arange(count) + 0.5
    accumulated = np.cumsum(areas)
    owners = np.searchsorted(accumulated, steps * accumulated[-1] / count)
    along = np.outer(LOW_DISCREPANCY_STEP, steps)
    along -= np.floor(along)
    along = np.where(along.sum(axis=0) > 1, 1 - along, along)
    corners = vertices.take(faces.take(owners, axis=0), axis=0)
    positions = np.einsum("nc,nci->ni", np.column_stack([*along, 1 - along.sum(axis=0)]), corners)
    return positions, unit(vectors.take(owners, axis=0)), float(accumulated[-1])


def _splits(count: int) -> list[int]:
    """Twos and threes whose product comes closest to `count` from below."""
    options = [
        [3] * threes + [2] * ((count // 3**threes).bit_length() - 1) for threes in range(6) if 3**threes <= count
    ]
    return max(options, key=np.prod)


def _patches(positions: np.ndarray, splits: list[int]) -> np.ndarray:
    """(P, N / P) indices of compact groups of equal size, made by cutting each group across its longest side."""
    coordinates = np.ascontiguousarray(positions.T)
    groups = np.arange(len(positions))[None]
    for parts in splits:
        members = coordinates.take(groups, axis=1)
        along = members[members.var(axis=2).argmax(axis=0), np.arange(len(groups))]
        groups = np.take_along_axis(groups, along.argsort(axis=1), axis=1).reshape(len(groups) * parts, -1)
    return groups


def _middles(positions: np.ndarray, patches: np.ndarray) -> np.ndarray:
    """(P,): the index of the point nearest to each patch's centre."""
    members = positions.take(patches, axis=0)
    offsets = members - members.mean(axis=1, keepdims=True)
    return patches[np.arange(len(patches)), np.einsum("pki,pki->pk", offsets, offsets).argmin(axis=1)]


def _sample_cloud(points: np.ndarray, count: int) -> OrientedPoints:
    """Normals are the direction in which a point's neighbours spread least."""
    kept = points
    if len(points) > count:
        splits = _splits(count)
        patch_count = int(np.prod(splits))
        drawn = np.random.default_rng(0).permutation(len(points))
        pool = points[drawn[: patch_count * min(CANDIDATES, len(points) // patch_count)]]
        kept = pool[_middles(pool, _patches(pool, splits))]
    neighbours = min(NEIGHBOURS, len(kept))
    distances, nearest = KDTree(kept).query(kept, range(1, neighbours + 1))
    offsets = kept[nearest] - kept[nearest].mean(axis=1, keepdims=True)
    normals = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets).eigenvectors[:, :, 0]
    areas = np.pi * distances[:, -1] ** 2 / neighbours
    # A stray point is far from its neighbours, but does not stand for the space between.
    return OrientedPoints(kept, normals, areas.clip(max=4 * np.median(areas)), Orientation.UNSIGNED_NORMAL)
