"""Writes a result's folder, whole or not at all."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anatreg.errors import InputError
from anatreg.files.reading import read_text
from anatreg.files.report import report_of
from anatreg.files.whole import check_file, check_folder, whole_files

if TYPE_CHECKING:
    from anatreg.record import Record

# The report is last, so a folder that has one has the rest.
TRANSFORM, ERROR_GRID, OVERLAY, REPORT = FILES = "transform.h5", "error_grid.nrrd", "overlay.png", "report.json"


def check_output(folder: Path, overwrite: bool) -> None:
    """Refuses a folder that cannot take a result. It leaves nothing, so it can run before the work does."""
    check_folder(folder)
    if not overwrite and any((folder / name).exists() for name in FILES):
        raise InputError(f"{folder} already holds a result: choose another folder, or ask to overwrite it.")
    for name in FILES:
        check_file(folder / name, overwrite)


def write_result(result: "Record", folder: Path, overwrite: bool, more: Mapping[str, Any] | None = None) -> None:
    """`more` is added to the report."""
    # Imported late, so that a folder can be refused without waiting for torch to load.
    from anatreg.files.error_grid import ErrorGrid
    from anatreg.files.overlay import draw_overlay
    from anatreg.files.transforms import write_transform

    report, picture, errors = {**report_of(result), **(more or {})}, draw_overlay(result), ErrorGrid.of(result)
    check_output(folder, overwrite)
    with whole_files(folder, FILES, overwrite) as staging:
        picture.save(staging / OVERLAY, compress_type=zlib.Z_RLE)  # the quickest, and about as small
        write_report(report, staging / REPORT)
        errors.write(staging / ERROR_GRID)
        write_transform(result.warp, staging / TRANSFORM)


def write_report(report: Mapping[str, Any], path: Path) -> None:
    path.write_text(json.dumps(report, indent=2, ensure_ascii=False), "utf-8", errors="replace")


def transform_in(result: Path) -> Path:
    """A result is named by its folder or by its transform."""
    return result / TRANSFORM if result.is_dir() else result


def report_beside(transform: Path) -> dict[str, Any] | None:
    """None unless the transform is that of a result's folder."""
    return read_report(transform.parent) if transform.name == TRANSFORM else None


def read_report(folder: Path) -> dict[str, Any] | None:
    """None if the folder has no report."""
    if not (folder / REPORT).is_file():
        return None
    try:
        return dict(json.loads(read_text(folder / REPORT)))
    except (ValueError, TypeError) as error:
        raise InputError(f"{folder / REPORT} cannot be read as a report: {error}.") from error
