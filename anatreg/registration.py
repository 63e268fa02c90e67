"""The three jobs, from whatever the user gives to a `Result`."""

import time
from functools import partial
from itertools import chain
from typing import Any

from anatreg.alignment import align_structures
from anatreg.devices import check_device, choose_device, run_on
from anatreg.errors import InputError
from anatreg.files.initial_transform import TransformSource, load_initial_transform
from anatreg.files.inputs import Side
from anatreg.files.landmarks import LandmarkSource, load_landmark_pairs
from anatreg.files.segments import SegmentChoice
from anatreg.files.sides import load_sides, load_whole_sides
from anatreg.files.treatments import Treatments, checked_treatments, treatments_of
from anatreg.geometry.anatomy import mixed_anatomies, shape_anatomies, vessel_anatomies
from anatreg.options import Options
from anatreg.progress import Progress, part_of, silent
from anatreg.result import Result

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
    space: str = "LPS",
    progress: Progress = silent,
    **options: Any,
) -> Result:
    """Each side is a path, an (N, 3) array, a SimpleITK image or a `vtkPolyData`, or a dict of those by part name.

    `segment` picks from label maps by name or label, unless a side has its own choice. Several are joined, or with
    `pair_by_name` matched one to one. `space` is that of bare arrays and `vtkPolyData`, and of the points that the
    result takes and gives. `initial_transform` is a linear one to start from: a 4 x 4 array that takes moving points
    to fixed ones, or an ITK transform or its file. The other options are the fields of `Options`.
    Bad input raises `InputError`.
    """
    settings, clock = Options(**options), [time.perf_counter()]
    check_device(settings.device)
    wishes = {} if treat is None else checked_treatments(treat)
    if wishes and kind in EXTRACTORS:
        raise InputError(f"The option treat is for the kind register, not {kind}.")
    progress("Reading", 0.0)
    landmarks = load_landmark_pairs(moving_landmarks, fixed_landmarks, space)
    initial = None if initial_transform is None else load_initial_transform(initial_transform, space)
    segments = (
        segment if moving_segment is None else moving_segment,
        segment if fixed_segment is None else fixed_segment,
    )
    if kind in EXTRACTORS:
        loaded, extract = load_sides(moving, fixed, segments, pair_by_name, space), EXTRACTORS[kind]
    else:
        loaded = load_whole_sides(moving, fixed, segments, space, part_of(progress, 0.0, 0.05))
        treatments, unmet = treatments_of([*loaded.moving, *chain(*loaded.unpaired.values())], wishes)
        loaded.notes.extend(unmet)
        extract = partial(mixed_anatomies, treatments=treatments)
    clock.append(time.perf_counter())
    sides = extract(loaded.moving, loaded.fixed, part_of(progress, 0.05, 0.45))
    clock.append(time.perf_counter())

    lost = [name for name in loaded.moving if name not in sides[0].members]
    notes = loaded.notes + [f"The segment {name!r} has no centerline, and was left out." for name in lost]
    guides = landmarks if settings.landmark_use == "guide" else None
    job, aligning = (sides[0].fitted, sides[1].fitted, settings), part_of(progress, 0.45, 1.0)
    found, device, note = run_on(
        choose_device(settings.device, max(sum(map(len, side.fitted)) for side in sides)),
        settings.device,
        lambda place: align_structures(*job, place, guides, aligning, initial, sides[0].rigid_parts),
    )
    notes += [note] if note else []
    clock.append(time.perf_counter())
    progress("Done", 1.0)
    seconds = {stage: clock[i + 1] - clock[i] for i, stage in enumerate(("reading", "extraction", "registration"))}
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
    )
