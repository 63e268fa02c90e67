"""`anatreg.build_atlas`.

The template starts as the most typical subject's mesh. In each round it is registered to the subjects, and becomes the
mean of where its vertices went. Subjects are taken in the order of their contents, so the order given changes nothing.
"""

import shutil
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from anatreg import __version__
from anatreg.atlas import folder as layout
from anatreg.atlas.atlas import Atlas
from anatreg.atlas.entries import GOOD, LEFT_OUT, Entry, reason_to_leave_out
from anatreg.atlas.fitting import fit
from anatreg.atlas.statistics import mean_shape
from anatreg.atlas.steps import Outcome, Steps
from anatreg.atlas.subjects import (
    FEWEST_SUBJECTS,
    Subject,
    Subjects,
    common_structures,
    most_typical,
    named_subjects,
    picked,
    survey,
)
from anatreg.atlas.template import Template
from anatreg.atlas.writing import write_atlas
from anatreg.cohort.resuming import fingerprint_of, tidy_folder
from anatreg.devices import choose_device
from anatreg.errors import InputError
from anatreg.files.segments import SegmentChoice
from anatreg.files.treatments import Treatments, checked_treatments
from anatreg.geometry.surfaces import surface_of
from anatreg.options import Options
from anatreg.progress import Progress, part_of, silent
from anatreg.space import to_lps

ROUNDS = 3
SAMPLE = 24  # subjects in each round but the last; a rough mean is start enough for that one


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
    named, options = _checked(subjects, segment, treat, pose, stiffness, device, space, workers)
    if output is not None:
        return _Builder(named, options, ignore_size).build(Path(output).expanduser(), workers, overwrite, progress)
    scratch = tempfile.mkdtemp(prefix="anatreg-atlas-")
    try:
        atlas = _Builder(named, options, ignore_size).build(Path(scratch), workers, False, progress)
    except BaseException:
        shutil.rmtree(scratch, ignore_errors=True)
        raise
    weakref.finalize(atlas, shutil.rmtree, scratch, ignore_errors=True)
    return atlas


def _checked(
    subjects: Subjects,
    segment: SegmentChoice,
    treat: Treatments | None,
    pose: str,
    stiffness: float,
    device: str,
    space: str,
    workers: int | None,
) -> tuple[list[Subject], dict[str, Any]]:
    """A wrong option would otherwise look like a fault of every subject."""
    if workers is not None and workers < 1:
        raise InputError(f"The number of workers must be at least 1, not {workers}.")
    choose_device(Options(pose=pose, stiffness=stiffness, device=device).device)
    to_lps(np.zeros(3), space)
    options = {
        "pose": pose,
        "stiffness": float(stiffness),
        "device": device,
        "treat": treat and checked_treatments(treat),
    }
    return named_subjects(subjects, segment, space), options


class _Builder:
    def __init__(self, subjects: Sequence[Subject], options: Mapping[str, Any], ignore_size: bool) -> None:
        self._given, self._options, self._ignore_size = subjects, options, bool(ignore_size)
        self._unusable: dict[str, str] = {}  # why, by name
        digests = {}
        for one in subjects:
            try:
                digests[one.name] = fingerprint_of([one.source, one.segment, one.space])
            except (InputError, OSError) as error:
                self._unusable[one.name] = str(error)
        self._order = sorted(
            (one for one in subjects if one.name in digests), key=lambda one: (digests[one.name], one.name)
        )
        # The device is left out, so that a run can go on on another machine.
        job = [digests, sorted(self._unusable), {**options, "device": None}, self._ignore_size]
        self._fingerprint = fingerprint_of(job)

    def build(self, folder: Path, workers: int | None, overwrite: bool, progress: Progress) -> Atlas:
        earlier = layout.read_index(folder)
        is_stale = overwrite and earlier and (earlier["anatreg_version"] != __version__ or earlier["had_errors"])
        if earlier.get("fingerprint") != self._fingerprint or is_stale:
            self._check_enough(len(self._order), self._unusable)
            layout.check_atlas_folder(
                folder, self._fingerprint, overwrite, [p for one in self._given for p in one.paths]
            )
            with tidy_folder(folder):
                work = layout.work_folder(folder, self._fingerprint)
                try:
                    self._build_in(Steps(work / __version__, workers), work, progress)
                except InputError:  # nothing is left to resume
                    shutil.rmtree(work, ignore_errors=True)
                    if work.parent.exists() and not any(work.parent.iterdir()):
                        work.parent.rmdir()
                    raise
                layout.publish(work, folder)
        progress("Done", 1.0)
        return Atlas(folder, self._given, self._options)

    def _build_in(self, steps: Steps, work: Path, progress: Progress) -> None:
        subjects, template = self._start(steps, part_of(progress, 0.0, 0.1))
        groups = [*[subjects[:SAMPLE]] * (ROUNDS - 1), subjects]
        marks = 0.1 + 0.85 * np.cumsum([0, *map(len, groups), 2 * len(subjects)]) / sum(
            map(len, [*groups, subjects, subjects])
        )
        for number, group in enumerate(groups):
            stage, share = f"Averaging, round {number + 1} of {ROUNDS}", part_of(progress, *marks[number : number + 2])
            if usable := [
                one for one in self._fits(steps, stage, template, group, None, share).values() if not _fault(one)
            ]:
                template = _mean_of(usable, template)
        last = part_of(progress, *marks[-2:])
        fits = self._fits(steps, "Registering each subject", template, subjects, work / layout.RESULTS, last)
        entries = [_entry(one.name, fits.get(one.name), self._unusable | steps.errors) for one in self._given]
        left_out = {one.name: one.reason for one in entries if one.status == LEFT_OUT}
        self._check_enough(len(entries) - len(left_out), left_out)
        progress("Writing the atlas", marks[-1])
        index = {
            "anatreg_version": __version__,
            "fingerprint": self._fingerprint,
            "had_errors": bool(steps.errors),  # such as a worker out of memory, which another try may not meet
            "settings": dict(self._options),
            "ignore_size": self._ignore_size,
        }
        shapes = {one.name: fits[one.name]["vertices"] for one in entries if one.status != LEFT_OUT}
        write_atlas(work, template, entries, shapes, index)

    def _start(self, steps: Steps, progress: Progress) -> tuple[list[Subject], Template]:
        """The subjects that have the atlas's structures, and the first template."""
        found = steps.run("survey", "Reading the subjects", survey, self._order, progress)
        self._unusable |= steps.errors
        self._check_enough(len(found), self._unusable)
        surveys = {name: one["structures"] for name, one in found.items()}
        if not (names := common_structures(list(surveys.values()))):
            held = "; ".join(f"{name} has {', '.join(one)}" for name, one in list(surveys.items())[:FEWEST_SUBJECTS])
            raise InputError(f"No structure has the same name in most of the subjects ({held}).")
        complete = {}
        for name, one in surveys.items():
            try:
                complete[name] = picked(one, names)
            except InputError as error:
                self._unusable[name] = str(error)
        self._check_enough(len(complete), self._unusable)
        subjects = {one.name: one for one in self._order if one.name in complete}
        first = subjects[most_typical(complete)].structures(names)
        return list(subjects.values()), Template.from_surfaces({name: surface_of(one) for name, one in first.items()})

    def _fits(
        self,
        steps: Steps,
        stage: str,
        template: Template,
        subjects: Sequence[Subject],
        results: Path | None,
        progress: Progress,
    ) -> dict[str, Outcome]:
        key = fingerprint_of([template.vertices.tobytes(), bool(results)])[:12]
        if results and not (steps.folder / key).exists():  # those of another template, or another release
            shutil.rmtree(results, ignore_errors=True)
        work = partial(fit, template=template, options=self._options, results=results)
        return steps.run(key, stage, work, subjects, progress)

    @staticmethod
    def _check_enough(count: int, left_out: Mapping[str, str]) -> None:
        if count < FEWEST_SUBJECTS:
            name, reason = next(iter(left_out.items()))
            raise InputError(
                f"An atlas needs {FEWEST_SUBJECTS} usable subjects, not {count}; {name} is one that is not: {reason}"
            )


def _fault(fitted: Outcome) -> str:
    return reason_to_leave_out(fitted["verdict"], fitted["reason"], fitted["coverage"])


def _mean_of(fits: Sequence[Outcome], template: Template) -> Template:
    mean = mean_shape(np.array([one["vertices"] for one in fits], float), template.vertices, template.areas)
    return replace(template, vertices=mean).shared_by_most(np.mean([one["matched"] for one in fits], axis=0))


def _entry(name: str, fitted: Outcome | None, errors: Mapping[str, str]) -> Entry:
    if fitted is None:
        return Entry(name, LEFT_OUT, errors[name])
    figures = {key: fitted[key] for key in ("notes", "verdict", "fit_distance", "coverage")}
    return Entry(name, LEFT_OUT if _fault(fitted) else GOOD, _fault(fitted), **figures)
