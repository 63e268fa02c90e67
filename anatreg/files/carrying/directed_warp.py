"""A transform, taken in one direction."""

from dataclasses import dataclass, replace

import numpy as np

from anatreg.errors import InputError
from anatreg.files.itk_warp import ItkWarp
from anatreg.geometry.arrays import lengths_of
from anatreg.space import to_lps
from anatreg.transform.warp import Warp


@dataclass(frozen=True)
class DirectedWarp:
    """Points are (N, 3), in `space`. Those that are NaN stay so."""

    warp: Warp | ItkWarp
    destination: str  # "fixed" or "moving"
    space: str = "LPS"

    def forth(self, points: np.ndarray, strict: bool = True) -> np.ndarray:
        """Unless `strict`, a point that another program's transform takes nowhere becomes NaN."""
        finite, ends = np.isfinite(points).all(axis=1), np.full(points.shape, np.nan)
        move = self.warp.to_fixed if self.destination == "fixed" else self.warp.to_moving
        ends[finite] = to_lps(move(to_lps(points[finite], self.space)), self.space)
        if strict and (lost := np.isnan(ends[finite, 0])).any():
            raise InputError(f"The transform has no inverse at {lost.sum()} of the points: it folds or ends there.")
        return ends

    def back(self, points: np.ndarray) -> np.ndarray:
        return replace(self, destination="moving" if self.destination == "fixed" else "fixed").forth(points, False)

    def jacobians(self, starts: np.ndarray) -> np.ndarray:
        """(N, 3, 3): the derivative of `forth`."""
        starts, signs = np.nan_to_num(starts, posinf=0, neginf=0), to_lps(np.ones(3), self.space)
        is_inverse = self.destination == "fixed"
        jacobians = self.warp.jacobians(signs * (self.forth(starts) if is_inverse else starts))
        return np.outer(signs, signs) * (np.linalg.inv(jacobians) if is_inverse else jacobians)

    def mirrors(self, starts: np.ndarray) -> bool:
        return bool(np.median(np.linalg.det(self.jacobians(starts[:: 1 + len(starts) // 100]))) < 0)


def turned_vectors(vectors: np.ndarray, jacobians: np.ndarray, are_normals: bool) -> np.ndarray:
    """Vectors stretch with the tissue. Normals turn with the inverse transpose, and keep their length."""
    if not are_normals:
        return np.einsum("nij,nj->ni", jacobians, vectors)
    normals = np.einsum("nij,ni->nj", np.linalg.inv(jacobians), vectors)
    return normals * (lengths_of(vectors) / lengths_of(normals).clip(np.finfo(float).tiny))[:, None]
