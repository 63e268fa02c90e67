"""Where the voxels of an image lie. The axes need not be at right angles, as under a tilted gantry."""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

TIME_STEP = "TimeStep"  # the header key of an image whose components were a fourth axis


@dataclass(frozen=True)
class Grid:
    size: np.ndarray
    origin: np.ndarray
    steps: np.ndarray  # (3, 3); each column leads to the next voxel along one axis

    @classmethod
    def of(cls, image: sitk.Image) -> "Grid":
        steps = np.reshape(image.GetDirection(), (image.GetDimension(), -1)) * image.GetSpacing()
        return cls(np.array(image.GetSize()[:3]), np.array(image.GetOrigin()[:3]), steps[:3, :3])

    @property
    def spacing(self) -> np.ndarray:
        return np.linalg.norm(self.steps, axis=0)

    def points(self, indices: np.ndarray) -> np.ndarray:
        return self.origin + indices @ self.steps.T

    def indices(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) @ np.linalg.inv(self.steps).T

    def part(self, start: np.ndarray, size: np.ndarray) -> "Grid":
        return replace(self, origin=self.points(start), size=size)

    def image(self, voxels: np.ndarray, header: dict[str, str] | None = None) -> sitk.Image:
        """`voxels` is (K, J, I), or (K, J, I, components)."""
        voxels = voxels[..., 0] if voxels.shape[3:] == (1,) else voxels
        image = sitk.GetImageFromArray(voxels, isVector=voxels.ndim == 4)
        image.SetOrigin(self.origin.tolist())
        image.SetSpacing(self.spacing.tolist())
        image.SetDirection((self.steps / self.spacing).ravel().tolist())
        for key, value in (header or {}).items():
            image.SetMetaData(key, value)
        return image


def layers_of(volume: sitk.Image) -> np.ndarray:
    """A view (K, J, I, components), valid while `volume` lives."""
    return sitk.GetArrayViewFromImage(volume).reshape(*volume.GetSize()[::-1], -1)


def header_of(image: sitk.Image, *starts: str) -> dict[str, str]:
    return {key: image.GetMetaData(key) for key in image.GetMetaDataKeys() if key.startswith(starts)}
