"""The linear transform that a user gives a registration to start from."""

from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from anatreg.errors import InputError
from anatreg.files.arrays import numbers_in
from anatreg.files.transforms import from_itk, read_transform
from anatreg.space import to_lps
from anatreg.transform.warp import Warp, affine_from

TransformSource: TypeAlias = str | PathLike[str] | sitk.Transform | ArrayLike


def load_initial_transform(source: TransformSource, space: str) -> np.ndarray:
    """(4, 4), in LPS, from fixed to moving points.

    An ITK transform or its file already runs that way. An array takes moving points to fixed ones, in `space`.
    """
    if not isinstance(source, sitk.Transform | str | PathLike):
        signs = affine_from(to_lps(np.eye(3), space), np.zeros(3))
        return np.linalg.inv(signs @ _checked_matrix(source) @ signs)
    name = "The initial transform" if isinstance(source, sitk.Transform) else str(source)
    warp = from_itk(source, name) if isinstance(source, sitk.Transform) else read_transform(Path(source))
    if not isinstance(warp, Warp) or warp.spline is not None:
        raise InputError(f"{name} bends space, but a registration can only start from a linear transform.")
    return warp.affine


def _checked_matrix(source: ArrayLike) -> np.ndarray:
    matrix = numbers_in("The initial transform", source)
    if matrix.shape != (4, 4) or not np.isfinite(matrix).all():
        raise InputError("The initial transform must be a 4 x 4 array of finite numbers, an ITK transform or its file.")
    if not np.allclose(matrix[3], [0, 0, 0, 1]):
        raise InputError("The last row of the initial transform must be 0, 0, 0, 1: is it transposed?")
    if np.linalg.matrix_rank(matrix[:3, :3]) < 3:
        raise InputError("The initial transform flattens space, so it has no inverse.")
    return matrix
