"""Where a surface grew or shrank."""

import numpy as np

from anatreg.files.carrying.directed_warp import turned_vectors
from anatreg.geometry.arrays import unit
from anatreg.geometry.vertex_normals import vertex_normals_and_areas
from anatreg.maps.values import Deformation
from anatreg.procrustes import robust_rigid_fit
from anatreg.transform.warp import apply_affine

POINTS_FOR_THE_POSE = 20_000


def signed_change(deformation: Deformation, vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(V,): how far the other side lies outside the surface, once the rigid motion M between them is taken out.

    change = (M T(x) - x) . n, where n is the mean of the outward normals before and after. With either normal alone,
    sliding along a curved wall would count as change.
    """
    normals, areas = vertex_normals_and_areas(vertices, faces)
    ends, few = deformation.moved(vertices), slice(None, None, 1 + len(vertices) // POINTS_FOR_THE_POSE)
    back = robust_rigid_fit(ends[few], vertices[few], areas[few], deformation.mirrors)
    later_normals = turned_vectors(normals, back[:3, :3] @ deformation.gradients(vertices, ends), are_normals=True)
    return np.einsum("ni,ni->n", apply_affine(back, ends) - vertices, unit(normals + later_normals))
