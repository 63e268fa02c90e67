"""Writes a result's folder, whole or not at all."""

import json
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import SimpleITK as sitk

from anatreg.errors import InputError
from anatreg.files.overlay import draw_overlay
from anatreg.files.report import report_of
from anatreg.files.transforms import to_itk

if TYPE_CHECKING:
    from anatreg.result import Result

TRANSFORM, OVERLAY, REPORT = FILES = "transform.h5", "overlay.png", "report.json"


def check_output(folder: Path, overwrite: bool) -> None:
    """Refuses a folder that cannot take a result. It writes nothing, so it can run before the work does."""
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise InputError(f"{folder} cannot be a folder, as {nearest} is a file.")
    if not overwrite and any((folder / name).exists() for name in FILES):
        raise InputError(f"{folder} already holds a result: choose another folder, or ask to overwrite it.")


def write_result(result: "Result", folder: Path, overwrite: bool) -> None:
    check_output(folder, overwrite)
    report, picture = report_of(result), draw_overlay(result)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
        staging = Path(scratch)
        sitk.WriteTransform(to_itk(result.warp), str(staging / TRANSFORM))
        picture.save(staging / OVERLAY, compress_level=3)
        (staging / REPORT).write_text(json.dumps(report, indent=2, ensure_ascii=False), encoding="utf-8")
        for name in FILES:
            (staging / name).replace(folder / name)
