"""An image's values between its voxels, by ITK's rules.

`voxels` are (K, J, I, components), and `places` (A, B, C, 3) are continuous indices (i, j, k).
"""

import numpy as np
import torch
from torch.nn.functional import grid_sample

from anatreg.threads import one_thread

TIE = 1e-6  # whatever the rounding, a place midway between two voxels goes to the later one


def are_inside(voxels: np.ndarray, places: np.ndarray) -> np.ndarray:
    """An image reaches half a voxel past its outermost centres. Elsewhere the values below mean nothing."""
    axes = zip(np.moveaxis(places, -1, 0), voxels.shape[2::-1], strict=True)
    return np.logical_and.reduce([(along >= -0.5 - TIE) & (along < count - 0.5 - TIE) for along, count in axes])


def nearest_values(voxels: np.ndarray, places: np.ndarray) -> np.ndarray:
    i, j, k = np.moveaxis((places + (0.5 + TIE)).astype(np.int64), -1, 0)
    rows = (k * voxels.shape[1] + j) * voxels.shape[2] + i
    return voxels.reshape(-1, voxels.shape[3]).take(rows, axis=0, mode="clip")


@one_thread()
def linear_values(voxels: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Integers are rounded. Only the box of voxels that `places` reach is turned into real numbers."""
    reach = np.array([(np.floor(along.min()), np.ceil(along.max())) for along in np.moveaxis(places, -1, 0)])
    low, high = reach.T.clip(0, np.array(voxels.shape[2::-1]) - 1).astype(int)
    box, scales = voxels[tuple(map(slice, low[::-1], high[::-1] + 1))], 2 / np.maximum(high - low, 1)
    within = torch.addcmul(*map(torch.from_numpy, (-1 - low * scales, places[None], scales)))  # -1 to 1 across the box
    values = np.empty((*places.shape[:3], voxels.shape[3]), voxels.dtype)
    for layer in range(voxels.shape[3]):
        real = torch.from_numpy(box[None, None, ..., layer].astype(float))
        found = grid_sample(real, within, padding_mode="border", align_corners=True)[0, 0]
        values[..., layer] = (found if voxels.dtype.kind == "f" else found.round_()).numpy()
    return values
