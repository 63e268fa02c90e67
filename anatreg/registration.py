"""The three jobs, from whatever the user gives to a `Result`."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from os import PathLike
from typing import Any, TypeAlias

from anatreg.alignment import Alignment, align_structures
from anatreg.devices import check_device, choose_device, run_on
from anatreg.errors import InputError
from anatreg.files.earlier import is_same_input, load_earlier_warp
from anatreg.files.initial_transform import TransformSource, load_initial_transform
from anatreg.files.inputs import Side
from anatreg.files.landmarks import LandmarkSource, load_landmark_pairs
from anatreg.files.segments import SegmentChoice
from anatreg.files.sides import Sides, load_sides, load_whole_sides
from anatreg.files.treatments import Treatments, checked_treatments, treatments_of
from anatreg.geometry.anatomy import Anatomy, Member, Parts, mixed_anatomies, shape_anatomies, vessel_anatomies
from anatreg.geometry.polylines import polyline_model
from anatreg.geometry.structure import Structure
from anatreg.options import MEASURE, VESSELS, Options
from anatreg.progress import Progress, part_of, silent
from anatreg.result import Result
from anatreg.transform.warp import Warp

Earlier: TypeAlias = Result | Alignment | Warp | str | PathLike[str]

EXTRACTORS = {"vessels": vessel_anatomies, "shape": shape_anatomies}


def register_anatomy(moving: Side, fixed: Side, **options: Any) -> Result:
    """`anatreg.register`: aligns any mix of organs and vessel trees with one transform.

    A side is a file or image with several segments, a folder with a file for each structure, or a dict of inputs by
    name. Structures pair by name, or by label where there are none, and each is an organ or a vessel tree by its shape.
    `treat={"tumour": "measure", "rib*": "rigid", "aorta": "vessels"}` overrules that. See `register` for the rest.
    """
    return register("register", moving, fixed, **options)


def register_vessels(moving: Side, fixed: Side, **options: Any) -> Result:
    """Aligns two vessel trees: masks, closed surfaces, centerlines or bare points. See `register` for the options."""
    return register("vessels", moving, fixed, **options)


def register_shapes(moving: Side, fixed: Side, **options: Any) -> Result:
    """Aligns two organ surfaces: masks, open or closed meshes, or bare points. See `register` for the options."""
    return register("shape", moving, fixed, **options)


def register(
    kind: str,
    moving: Side,
    fixed: Side,
    *,
    segment: SegmentChoice = None,
    moving_segment: SegmentChoice = None,
    fixed_segment: SegmentChoice = None,
    pair_by_name: bool = False,
    treat: Treatments | None = None,
    moving_landmarks: LandmarkSource | None = None,
    fixed_landmarks: LandmarkSource | None = None,
    initial_transform: TransformSource | None = None,
    start_from: Earlier | None = None,
    space: str = "LPS",
    progress: Progress = silent,
    **options: Any,
) -> Result:
    """Each side is a path, an (N, 3) array, a SimpleITK image or a `vtkPolyData`, or a dict of those by part name.

    `segment` picks from label maps by name or label, unless a side has its own choice. Several are joined, or with
    `pair_by_name` matched one to one. `space` is that of bare arrays and `vtkPolyData`, and of the points that the
    result takes and gives. `initial_transform` is a linear one to start from: a 4 x 4 array that takes moving points
    to fixed ones, or an ITK transform or its file. `start_from` is an earlier result or its folder, from which the
    fit goes on if little has changed. A `Result` also lends its options. These are the fields of `Options`.
    Bad input raises `InputError`.
    """
    before = start_from if isinstance(start_from, Result) else None
    settings, clock = replace(before.options if before else Options(), **options), [time.perf_counter()]
    check_device(settings.device)
    wishes = {} if treat is None else checked_treatments(treat)
    if wishes and kind in EXTRACTORS:
        raise InputError(f"The option treat is for the kind register, not {kind}.")
    progress("Reading", 0.0)
    landmarks = load_landmark_pairs(moving_landmarks, fixed_landmarks, space)
    lent = before.initial_affine if before else None
    initial = lent if initial_transform is None else load_initial_transform(initial_transform, space)
    earlier = None if start_from is None else _alignment_in(start_from)
    segments = (
        segment if moving_segment is None else moving_segment,
        segment if fixed_segment is None else fixed_segment,
    )
    treatments: Mapping[str, str] = {}
    if kind in EXTRACTORS:
        loaded = load_sides(moving, fixed, segments, pair_by_name, space)
    else:
        loaded = load_whole_sides(moving, fixed, segments, space, part_of(progress, 0.0, 0.05))
        treatments, unmet = treatments_of([*loaded.moving, *chain(*loaded.unpaired.values())], wishes)
        loaded.notes.extend(unmet)
    clock.append(time.perf_counter())
    sides = _anatomies(kind, loaded, treatments, before, part_of(progress, 0.05, 0.45))
    clock.append(time.perf_counter())

    lost = [name for name in loaded.moving if name not in sides[0].members]
    notes = loaded.notes + [f"The segment {name!r} has no centerline, and was left out." for name in lost]
    guides = landmarks if settings.landmark_use == "guide" else None
    job, aligning = (sides[0].fitted, sides[1].fitted, settings), part_of(progress, 0.45, 1.0)
    found, device, note = run_on(
        choose_device(settings.device, max(sum(map(len, side.fitted)) for side in sides)),
        settings.device,
        lambda place: align_structures(*job, place, guides, aligning, initial, sides[0].rigid_parts, earlier),
    )
    notes += [note] if note else []
    clock.append(time.perf_counter())
    progress("Done", 1.0)
    seconds = seconds_by_stage(clock)
    return Result(
        kind,
        *sides,
        found.warp,
        settings,
        device.type,
        seconds,
        landmarks,
        tuple(notes),
        space,
        initial,
        found.pose,
        loaded.unpaired,
        found.fits,
        found.is_resumed,
    )


def seconds_by_stage(clock: Sequence[float]) -> dict[str, float]:
    """From the time at the start, and after each stage."""
    return {stage: clock[i + 1] - clock[i] for i, stage in enumerate(("reading", "extraction", "registration"))}


def anatomies_beside(kind: str, known: Anatomy, fixed: Parts, progress: Progress) -> tuple[Anatomy, Anatomy]:
    """Pairs a new fixed side with a moving one whose surfaces and centerlines are known."""
    members = known.members
    moving, fixed = {name: _stand_in(one) for name, one in members.items()}, {name: fixed[name] for name in members}
    first, second = _extracted(kind, moving, fixed, known.taken_as, progress)
    first_members = {
        name: members[name] if one.kind == VESSELS else replace(one, source=members[name].source)
        for name, one in first.members.items()
    }
    asked = {name: one.treatment for name, one in members.items()}
    return Anatomy(first_members).treated(asked), second.treated(asked)


def _anatomies(
    kind: str, loaded: Sides, treatments: Mapping[str, str], before: Result | None, progress: Progress
) -> tuple[Anatomy, Anatomy]:
    """What the earlier result took from the same input is not extracted again."""
    if before and before.kind == kind and _is_from(before.moving, loaded.moving, treatments):
        if _is_from(before.fixed, loaded.fixed, treatments):
            return before.moving, before.fixed
        return anatomies_beside(kind, before.moving, loaded.fixed, progress)
    return _extracted(kind, loaded.moving, loaded.fixed, treatments, progress)


def _extracted(
    kind: str, moving: Parts, fixed: Parts, treatments: Mapping[str, str], progress: Progress
) -> tuple[Anatomy, Anatomy]:
    if kind in EXTRACTORS:
        return EXTRACTORS[kind](moving, fixed, progress)
    return mixed_anatomies(moving, fixed, progress, treatments)


def _is_from(anatomy: Anatomy, parts: Parts, treatments: Mapping[str, str]) -> bool:
    return list(parts) == list(anatomy.members) and all(
        one.treatment == treatments.get(name, "") and is_same_input(one.source, parts[name])
        for name, one in anatomy.members.items()
    )


def _stand_in(member: Member) -> Structure:
    """An input that gives the same member with little work."""
    points = member.points
    if member.treatment == MEASURE:  # its kind is told from the input itself
        return member.source
    if member.kind == VESSELS:
        return (
            member.source
            if points.edges is None
            else replace(member.source, data=polyline_model(points.positions, points.edges))
        )
    return replace(member.source, data=member.surface)


def _alignment_in(earlier: Earlier) -> Alignment | Warp | None:
    if isinstance(earlier, Result):
        return earlier.alignment
    return earlier if isinstance(earlier, Alignment | Warp) else load_earlier_warp(earlier)
