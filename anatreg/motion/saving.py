"""Writes the folder of a sequence, whole or not at all."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from anatreg import __version__
from anatreg.errors import InputError
from anatreg.files.exports import as_text, write_csv
from anatreg.files.outputs import write_report
from anatreg.files.whole import check_folder, whole_files

if TYPE_CHECKING:
    import SimpleITK as sitk

    from anatreg.files.landmarks import LandmarkList
    from anatreg.motion.curves import Curves
    from anatreg.result import Result

TABLE, PLOT, TRACKS, ENVELOPE, REPORT = FILES = (
    "curves.csv",
    "curves.png",
    "tracks.csv",
    "envelope.nrrd",
    "sequence.json",
)
TRANSFORM = re.compile(r"transform_\d{3}\.h5")
FORMAT_VERSION = 1


def check_series_folder(folder: Path, overwrite: bool) -> list[Path]:
    """Refuses a folder that cannot take a sequence, and gives the files of an earlier one. It leaves nothing."""
    check_folder(folder)
    earlier = [path for path in folder.glob("*") if path.name in FILES or TRANSFORM.fullmatch(path.name)]
    if earlier and not overwrite:
        raise InputError(f"{folder} already holds a result: choose another folder, or ask to overwrite it.")
    if folders := [path for path in earlier if path.is_dir()]:
        raise InputError(f"{folders[0]} is a folder, so no file can be written there.")
    return earlier


def write_series(
    folder: Path,
    overwrite: bool,
    results: Sequence["Result"],
    names: Sequence[str],
    spoilt: Mapping[int, list[str]],
    about: Mapping[str, Any],
    curves: Mapping[str, "Curves"],
    points: "LandmarkList | None",
    envelope: "sitk.Image | None",
) -> None:
    """`about` is added to the report."""
    # Imported late, so that a folder can be refused without waiting for torch to load.
    from anatreg.files.images import write_image
    from anatreg.files.transforms import write_transform
    from anatreg.motion.plot import draw_curves

    transforms = [f"transform_{frame:03}.h5" for frame in range(len(results))]
    frames = [
        {"name": name, "transform": file, "spoilt": spoilt.get(frame, [])} | (_figures(result) if frame else {})
        for frame, (name, file, result) in enumerate(zip(names, transforms, results, strict=True))
    ]
    report = {"format_version": FORMAT_VERSION, "anatreg_version": __version__, **about, "frames": frames}
    optional = [name for name, given in ((TRACKS, points), (ENVELOPE, envelope)) if given is not None]
    files, earlier = [*transforms, TABLE, PLOT, *optional, REPORT], check_series_folder(folder, overwrite)
    with whole_files(folder, files, overwrite) as staging:
        for file, result in zip(transforms, results, strict=True):
            write_transform(result.warp, staging / file)
        write_csv(staging / TABLE, _curve_rows(curves))
        draw_curves(curves, spoilt).save(staging / PLOT)
        if points is not None:
            write_csv(staging / TRACKS, _track_rows(points, results))
        if envelope is not None:
            write_image(envelope, staging / ENVELOPE)
        write_report(report, staging / REPORT)
    for path in earlier:
        if path.name not in files:  # it would pass for a part of this result
            path.unlink()


def _figures(result: "Result") -> dict[str, Any]:
    quality = result.quality
    distances = {when: getattr(quality, when).mean_surface_distance for when in ("before", "after")}
    return {"verdict": quality.verdict, "reason": quality.reason, "mean_surface_distance": distances}


def _curve_rows(curves: Mapping[str, "Curves"]) -> list[list[str]]:
    rows = [["Structure", "Frame", "Volume (mL)", "Segmented volume (mL)", "Strain along (%)", "Strain around (%)"]]
    for name, own in curves.items():
        columns = own.volume, own.segmented_volume, 100 * own.strain_along, 100 * own.strain_around
        rows += [[as_text(name), str(frame), *map(_cell, row)] for frame, row in enumerate(zip(*columns, strict=True))]
    return rows


def _track_rows(points: "LandmarkList", results: Sequence["Result"]) -> list[list[str]]:
    """A point that is listed but not placed has no track."""
    placed = np.flatnonzero(np.isfinite(points.positions).all(axis=1))
    tracks = np.stack([result.warp.to_fixed(points.positions[placed]) for result in results], axis=1)
    return [["Point", "Frame", "L", "P", "S"]] + [
        [as_text(points.labels[index]) or str(index + 1), str(frame), *map(_cell, place)]
        for index, track in zip(placed, tracks, strict=True)
        for frame, place in enumerate(track)
    ]


def _cell(value: float) -> str:
    return "" if math.isnan(value) else f"{round(value, 4) + 0.0:.6g}"
