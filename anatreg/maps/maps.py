"""The maps of one transform, on one grid."""

import errno
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk
from vtkmodules.vtkCommonDataModel import vtkPolyData

from anatreg.errors import InputError
from anatreg.files.carrying.models import write_model
from anatreg.files.error_grid import ErrorGrid, ExpectedError
from anatreg.files.grid import Grid
from anatreg.files.images import as_volume, read_image
from anatreg.files.inputs import Source, load_structure
from anatreg.files.limits import check_voxel_count
from anatreg.files.models import add_array
from anatreg.files.segments import SegmentChoice
from anatreg.files.streamed_nrrd import VOXEL_TYPE, begin_nrrd
from anatreg.files.whole import check_file, whole_files
from anatreg.geometry.surfaces import surface_of
from anatreg.geometry.triangles import Surface, arrays_of
from anatreg.maps.names import DISPLACEMENT, EXPECTED_ERROR, IMAGES, OTHER_SIDE, SIGNED_CHANGE, checked_names
from anatreg.maps.slices import slices_of
from anatreg.maps.surface import signed_change
from anatreg.maps.values import Deformation
from anatreg.progress import Progress, silent
from anatreg.record import Record
from anatreg.space import to_lps
from anatreg.transform.warp import Warp

Reference: TypeAlias = str | PathLike[str] | sitk.Image | Grid
SURFACE_FILE, STAGE = "surface.vtp", "Making the maps"


class Maps:
    """What happens to tissue on the way from `side`, where the maps lie, to the other side.

    maps = Maps(warp, "exhale.nii.gz")  # the fixed side
    maps.image("jacobian")              # 1.2 where the moving side has a fifth more volume
    """

    def __init__(
        self,
        warp: Warp,
        reference: Reference | None = None,
        expected_error: ExpectedError | None = None,
        *,
        side: str = "fixed",
        spacing: float | None = None,
        space: str = "LPS",
    ) -> None:
        """Nothing is computed yet. Only images need a `reference`; `spacing` fills its box with cubes of that side.

        `expected_error` is asked at millions of points, so it should be a look-up such as `ErrorGrid`'s. `space` is
        that of its points, and of surfaces in memory. The warp, the reference and all images are in LPS.
        """
        if side not in OTHER_SIDE:
            raise InputError(f"The side must be fixed or moving, not {side!r}.")
        in_lps = expected_error and (lambda points: expected_error(to_lps(points, space)))
        self._deformation, self.space = Deformation(warp, side, in_lps), space
        self.grid = None if reference is None else _grid_of(reference, spacing)
        self.names = tuple(name for name in IMAGES if name != EXPECTED_ERROR or expected_error)

    @classmethod
    def of(cls, result: Record, reference: Reference | None, side: str, spacing: float | None) -> "Maps":
        errors = cache(lambda: ErrorGrid.of(result))

        def expected_error(points: np.ndarray) -> np.ndarray:
            return errors().expected_error(to_lps(points, result.space))

        return cls(result.warp, reference, expected_error, side=side, spacing=spacing, space=result.space)

    def image(self, name: str, progress: Progress = silent) -> sitk.Image:
        """One of `names`, in float32. The displacement has a vector in each voxel."""
        return self._checked_grid().image(self.arrays([name], progress)[name])

    def arrays(self, names: Iterable[str] | None = None, progress: Progress = silent) -> dict[str, np.ndarray]:
        """The voxels (K, J, I) of several maps at once, by default all. The displacement is (K, J, I, 3)."""
        names, shape = self._chosen(names), tuple(self._checked_grid().size[::-1])
        volumes = {name: np.empty((*shape, 3) if name == DISPLACEMENT else shape, np.float32) for name in names}
        for k, maps in enumerate(self._slices(names, progress)):
            for name, one in maps.items():
                volumes[name][k] = one
        return volumes

    def on_surface(self, source: Source, segment: SegmentChoice = None) -> vtkPolyData:
        """The triangles of a mesh or a mask, with the signed change and every other map as point arrays."""
        structure = load_structure(source, role=self._deformation.side, segment=segment, space=self.space)
        surface = surface_of(structure)
        if not surface.outward:
            raise InputError(f"{structure.name} has no clear outside, so a change of it has no sign.")
        vertices, faces = arrays_of(surface)
        values = self._deformation.values(vertices, self.names)
        values[DISPLACEMENT] = to_lps(values[DISPLACEMENT], self.space)
        model = vtkPolyData()
        model.ShallowCopy(Surface.from_arrays(to_lps(vertices, self.space), faces))
        for name, one in {SIGNED_CHANGE: signed_change(self._deformation, vertices, faces), **values}.items():
            add_array(model, name, one.astype(np.float32))
        model.GetPointData().SetActiveScalars(SIGNED_CHANGE)
        model.GetPointData().SetActiveVectors(DISPLACEMENT)
        return model

    def save(
        self,
        folder: str | PathLike[str],
        names: Iterable[str] | None = None,
        *,
        surface: Source | None = None,
        segment: SegmentChoice = None,
        overwrite: bool = False,
        progress: Progress = silent,
    ) -> list[Path]:
        """Writes NAME.nrrd for each map, and surface.vtp for a `surface`: all or none. No image is held in memory."""
        folder = Path(folder)
        names = [] if self.grid is None and surface is not None and names is None else self._chosen(names)
        files = file_names(names, surface is not None)
        for file in files:
            check_file(folder / file, overwrite, [Path(surface)] if isinstance(surface, str | PathLike) else [])
        with whole_files(folder, files, overwrite) as staging:
            if surface is not None:
                write_model(self.on_surface(surface, segment), staging / SURFACE_FILE, self.space)
            if names:
                self._write({name: staging / file for name, file in zip(names, files, strict=False)}, progress)
        return [folder / file for file in files]

    def _write(self, paths: Mapping[str, Path], progress: Progress) -> None:
        grid, components = self._checked_grid(), {name: 3 if name == DISPLACEMENT else 1 for name in paths}
        needed = int(grid.size.prod()) * sum(components.values()) * VOXEL_TYPE.itemsize
        if shutil.disk_usage(next(iter(paths.values())).parent).free < needed:
            raise OSError(errno.ENOSPC, f"the maps need {needed / 1e9:.3g} GB, so choose fewer or a wider spacing")
        with ExitStack() as stack:
            files = {name: stack.enter_context(begin_nrrd(paths[name], grid, components[name])) for name in paths}
            for maps in self._slices(list(paths), progress):
                for name, one in maps.items():
                    files[name].write(np.ascontiguousarray(one, VOXEL_TYPE).data)

    def _slices(self, names: Sequence[str], progress: Progress) -> Iterator[dict[str, np.ndarray]]:
        grid = self._checked_grid()
        for k, maps in enumerate(slices_of(self._deformation, grid, names)):
            progress(STAGE, k / grid.size[2])
            yield maps
        progress(STAGE, 1.0)

    def _chosen(self, names: Iterable[str] | None) -> list[str]:
        chosen = checked_names(self.names if names is None else names)
        if not set(chosen) <= set(self.names):
            raise InputError("This result does not hold its expected error: register again to get it.")
        return chosen

    def _checked_grid(self) -> Grid:
        if self.grid is None:
            raise InputError("Maps as images need a reference image, whose grid they take.")
        return self.grid


def file_names(names: Iterable[str], has_surface: bool) -> list[str]:
    return [*(f"{name}.nrrd" for name in names), *[SURFACE_FILE] * has_surface]


def _grid_of(reference: Reference, spacing: float | None) -> Grid:
    if spacing is not None and not 0 < spacing < np.inf:
        raise InputError(f"The spacing must be a length above 0, not {spacing}.")
    if isinstance(reference, str | PathLike):
        reference = read_image(Path(reference).expanduser())
    if not isinstance(reference, sitk.Image | Grid):
        raise InputError(f"The reference must be an image or its file, not {type(reference).__name__}.")
    grid = reference if isinstance(reference, Grid) else Grid.of(as_volume("The reference image", reference))
    if spacing is None:
        return grid
    scales = spacing / grid.spacing
    size = [max(1, round(count)) for count in grid.size / scales]
    check_voxel_count(f"The reference, at a spacing of {spacing:g},", size)
    return Grid(np.array(size), grid.points((grid.size - 1 - (np.array(size) - 1) * scales) / 2), grid.steps * scales)
