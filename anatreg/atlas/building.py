"""`anatreg.build_atlas`."""

import shutil
import tempfile
import weakref
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from anatreg import __version__
from anatreg.atlas import folder as layout
from anatreg.atlas.atlas import Atlas
from anatreg.atlas.entries import LEFT_OUT, Entry, entries_of
from anatreg.atlas.rounds import check_enough, final_fits, first_template, mean_template
from anatreg.atlas.steps import Steps
from anatreg.atlas.subjects import Subject, Subjects, named_subjects
from anatreg.atlas.writing import write_atlas
from anatreg.cohort.resuming import fingerprint_of
from anatreg.devices import check_device
from anatreg.errors import InputError
from anatreg.files.segments import SegmentChoice
from anatreg.files.treatments import Treatments, checked_treatments
from anatreg.options import Options
from anatreg.progress import Progress, part_of, silent
from anatreg.space import to_lps


def build_atlas(
    subjects: Subjects,
    output: str | PathLike[str] | None = None,
    *,
    segment: SegmentChoice = None,
    treat: Treatments | None = None,
    ignore_size: bool = False,
    pose: str = "auto",
    stiffness: float = 1.0,
    device: str = "auto",
    space: str = "LPS",
    workers: int | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Atlas:
    """The mean shape of three or more subjects, a transform from it to each, and the modes in which they vary.

    `subjects` is a list, or a dict by name, of what `anatreg.register` takes as a side. One that cannot be used is left
    out, with its reason in `atlas.left_out`. With an `output` folder, the same call resumes a stopped run or reopens a
    finished one. `workers` is a number of other processes to work in. `ignore_size` keeps size out of the modes.
    """
    # Checked here, since a wrong option would otherwise look like a fault of every subject.
    if workers is not None and workers < 1:
        raise InputError(f"The number of workers must be at least 1, not {workers}.")
    check_device(Options(pose=pose, stiffness=stiffness, device=device).device)
    to_lps(np.zeros(3), space)
    options = {"pose": pose, "stiffness": float(stiffness), "device": device, "treat": checked_treatments(treat or {})}
    job = _Job(named_subjects(subjects, segment, space), options, bool(ignore_size))
    if output is not None:
        return job.run(Path(output).expanduser(), workers, overwrite, progress)
    scratch = tempfile.mkdtemp(prefix="anatreg-atlas-")
    try:
        atlas = job.run(Path(scratch), workers, overwrite, progress)
    except BaseException:
        shutil.rmtree(scratch, ignore_errors=True)
        raise
    weakref.finalize(atlas, shutil.rmtree, scratch, ignore_errors=True)
    return atlas


class _Job:
    def __init__(self, subjects: list[Subject], options: Mapping[str, Any], ignore_size: bool) -> None:
        self._subjects, self._options, self._ignore_size = subjects, options, ignore_size
        self._unreadable, digests = dict[str, str](), {}
        for one in subjects:
            try:
                digests[one.name] = fingerprint_of([one.source, one.segment, one.space])
            except (InputError, OSError) as error:
                self._unreadable[one.name] = str(error)
        # By their contents, so that the order given changes nothing.
        readable = (one for one in subjects if one.name in digests)
        self._in_order = sorted(readable, key=lambda one: (digests[one.name], one.name))
        # The device does not count, so that a run can be resumed on another machine.
        self._fingerprint = fingerprint_of([digests, sorted(self._unreadable), {**options, "device": ""}, ignore_size])

    def run(self, folder: Path, workers: int | None, overwrite: bool, progress: Progress) -> Atlas:
        earlier = layout.read_index(folder)
        is_same = earlier.get("fingerprint") == self._fingerprint
        if not is_same or (overwrite and (earlier["anatreg_version"] != __version__ or earlier["had_errors"])):
            check_enough(len(self._in_order), self._unreadable)
            inputs = [path for one in self._subjects for path in one.paths]
            with layout.new_atlas(folder, self._fingerprint, overwrite, inputs) as staged:
                self._build(staged, Steps(staged / __version__, workers), progress)
        progress("Done", 1.0)
        return Atlas(folder, self._subjects, self._options)

    def _build(self, staged: Path, steps: Steps, progress: Progress) -> None:
        unusable = dict(self._unreadable)
        subjects, template = first_template(self._in_order, steps, unusable, part_of(progress, 0.0, 0.1))
        averaging = part_of(progress, 0.1, 0.6)
        template = mean_template(template, subjects, self._options, self._ignore_size, steps, averaging)
        results, last = staged / layout.RESULTS, part_of(progress, 0.6, 0.95)
        fits = final_fits(template, subjects, self._options, steps, results, last)
        by_name = {name: Entry(name, LEFT_OUT, reason) for name, reason in (unusable | steps.errors).items()}
        by_name |= entries_of(fits, self._ignore_size)
        entries = [by_name[one.name] for one in self._subjects]
        shapes = {one.name: fits[one.name]["vertices"] for one in entries if one.status != LEFT_OUT}
        check_enough(len(shapes), {one.name: one.reason for one in entries if one.status == LEFT_OUT})
        progress("Writing the atlas", 0.95)
        index = {
            "anatreg_version": __version__,
            "fingerprint": self._fingerprint,
            "had_errors": bool(steps.errors),  # such as a worker out of memory, which another try may not meet
            "settings": dict(self._options),
            "ignore_size": self._ignore_size,
        }
        write_atlas(staged, template, entries, shapes, index)
