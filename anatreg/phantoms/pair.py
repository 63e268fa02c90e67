"""What every phantom gives."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk


@dataclass(frozen=True)
class PhantomPair:
    """The same generated anatomy imaged before and after a known deformation, in LPS and millimetres."""

    moving: sitk.Image  # a uint8 mask of 0 and 1
    fixed: sitk.Image
    moving_landmarks: np.ndarray  # (N, 3)
    fixed_landmarks: np.ndarray  # (N, 3), where each moving landmark truly went


@dataclass(frozen=True)
class AnatomyPair:
    """The same for several structures, with a mask for each name."""

    moving: dict[str, sitk.Image]
    fixed: dict[str, sitk.Image]
    moving_landmarks: np.ndarray
    fixed_landmarks: np.ndarray
