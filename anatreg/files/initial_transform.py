"""The linear transform that a user gives a registration to start from."""

from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from anatreg.errors import InputError
from anatreg.files.transforms import from_itk, read_transform
from anatreg.space import to_lps
from anatreg.transform.warp import affine_from

TransformSource: TypeAlias = str | PathLike[str] | sitk.Transform | ArrayLike


def load_initial_transform(source: TransformSource, space: str) -> np.ndarray:
    """(4, 4), in LPS, from fixed to moving points.

    An ITK transform or its file already runs that way. An array takes moving points to fixed ones, in `space`.
    """
    if isinstance(source, sitk.Transform):
        name, warp = "The initial transform", from_itk(source, "The initial transform")
    elif isinstance(source, str | PathLike):
        name, warp = str(source), read_transform(Path(source))
    else:
        signs = affine_from(to_lps(np.eye(3), space), np.zeros(3))
        return np.linalg.inv(signs @ _checked_matrix(source) @ signs)
    if warp.spline is not None:
        raise InputError(f"{name} bends space, but a registration can only start from a linear transform.")
    return warp.affine


def _checked_matrix(source: ArrayLike) -> np.ndarray:
    matrix = np.asarray(source)
    if matrix.shape != (4, 4) or matrix.dtype.kind not in "iuf" or not np.isfinite(matrix).all():
        raise InputError("The initial transform must be a 4 x 4 array of finite numbers, an ITK transform or its file.")
    if not np.allclose(matrix[3], [0, 0, 0, 1]):
        raise InputError("The last row of the initial transform must be 0, 0, 0, 1: is it transposed?")
    if np.linalg.matrix_rank(matrix[:3, :3]) < 3:
        raise InputError("The initial transform flattens space, so it has no inverse.")
    return matrix
