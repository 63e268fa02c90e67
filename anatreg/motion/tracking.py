"""`anatreg.register_sequence`: from the frames that the user gives to a `Series`."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from anatreg.devices import check_device, choose_device, run_on
from anatreg.errors import InputError
from anatreg.files.segments import SegmentChoice
from anatreg.files.treatments import Treatments, checked_treatments, treatments_of
from anatreg.geometry.anatomy import Anatomy, mixed_anatomies
from anatreg.motion.following import follow_body
from anatreg.motion.frames import Frame, Frames, load_frames
from anatreg.motion.series import Series
from anatreg.options import MEASURE, Options
from anatreg.points import Structures, parts_of
from anatreg.pose.bodies import Body, bodies_of, has_several_bodies
from anatreg.progress import Progress, part_of, silent
from anatreg.registration import anatomies_beside, seconds_by_stage
from anatreg.solver.resuming import have_same_parts


def register_sequence(
    frames: Frames,
    *,
    cyclic: bool = False,
    segment: SegmentChoice = None,
    treat: Treatments | None = None,
    space: str = "LPS",
    progress: Progress = silent,
    **options: Any,
) -> Series:
    """Follows the motion through frames that are evenly spaced in time. `series[k]` is a `Result` from frame 0 to k.

    `frames` is a list of whatever `register` takes as a side, a folder of those, or one 4D label map or its file.
    With `cyclic`, the first frame follows the last. The other options are those of `register`, less the landmarks and
    the starting pose. Bad input raises `InputError`.
    """
    settings, clock = Options(**options), [time.perf_counter()]
    if settings.mirror:
        raise InputError("The frames of a sequence cannot be mirrored.")
    check_device(settings.device)
    wishes = {} if treat is None else checked_treatments(treat)
    loaded = load_frames(frames, segment, space, part_of(progress, 0.0, 0.1))
    treatments, notes = treatments_of(list(loaded[0].parts), wishes)
    clock.append(time.perf_counter())
    pairs = _extracted(loaded, treatments, part_of(progress, 0.1, 0.45))
    clock.append(time.perf_counter())

    names, groups = list(loaded[0].parts), _groups(*pairs[1], settings)
    notes += [note for frame in loaded for note in frame.notes]
    device = choose_device(settings.device, sum(map(len, pairs[0][0].fitted)))
    motions, spoilt = [], dict[int, list[str]]()
    for number, group in enumerate(groups):
        bodies = [Body(_only(frame, group), _only(first, group)) for first, frame in pairs]
        own = part_of(progress, *(0.45 + 0.5 * done / len(groups) for done in (number, number + 1)))
        job = partial(follow_body, bodies, cyclic, settings, rigid_parts=pairs[0][0].rigid_parts, progress=own)
        motion, device, note = run_on(device, settings.device, job)
        motions.append(motion)
        notes += [note] if note else []
        for frame in np.flatnonzero(~motion.is_good).tolist():
            spoilt.setdefault(frame, []).extend(names[part] for part in group)
    notes += [
        f"In {loaded[frame].name}, the outline of {', '.join(own)} does not fit between the frames around it, "
        "so its motion was taken from those."
        for frame, own in sorted(spoilt.items())
    ]
    clock.append(time.perf_counter())
    seconds = seconds_by_stage(clock)
    progress("Done", 1.0)
    frame_names = tuple(frame.name for frame in loaded)
    return Series(
        frame_names,
        cyclic,
        dict(sorted(spoilt.items())),
        tuple(notes),
        settings,
        device.type,
        space,
        seconds,
        pairs,
        motions,
    )


def _extracted(
    frames: Sequence[Frame], treatments: dict[str, str], progress: Progress
) -> list[tuple[Anatomy, Anatomy]]:
    """The first frame beside each frame, itself included.

    Extraction works on pairs. So that each frame is extracted once, neighbours are paired, and a frame is paired with
    the first only if that has left it with other rims or cut faces.
    """
    pairs: list[tuple[Anatomy, Anatomy]] = []
    for start in range(0, len(frames), 2):
        two, own = frames[start : start + 2], part_of(progress, start / len(frames), min((start + 2) / len(frames), 1))
        kinds = pairs[0][0].taken_as if pairs else treatments
        found = mixed_anatomies(two[0].parts, two[-1].parts, own, kinds)
        if lost := [name for name in two[0].parts if name not in found[0].members]:
            place = " or ".join(frame.name for frame in two)
            raise InputError(f"In {place}, {lost[0]!r} holds nothing long enough to be a vessel.")
        first = pairs[0][0] if pairs else found[0]
        for frame, anatomy in zip(two, found, strict=False):
            anatomy = anatomy.treated(treatments)
            is_alike = all(map(have_same_parts, first.fitted, anatomy.fitted))
            pairs.append(
                (first, anatomy) if is_alike else anatomies_beside("register", first, frame.parts, part_of(own, 1, 1))
            )
    return pairs


def _groups(first: Anatomy, second: Anatomy, options: Options) -> list[list[int]]:
    """The numbers of the structures that move as one."""
    anatomy = Body(second.fitted, first.fitted)
    is_split = options.stop_at == "deformable" and has_several_bodies(anatomy)
    numbers = [
        np.concatenate([parts_of(kind) for kind in body.fixed])
        for body in (bodies_of(anatomy) if is_split else [anatomy])
    ]
    # The distant pieces of one structure stay together, and are told apart in each fit.
    return [list(group) for group in dict.fromkeys(tuple(np.unique(own[own >= 0]).tolist()) for own in numbers)]


def _only(anatomy: Anatomy, group: list[int]) -> Structures:
    members = enumerate(anatomy.members.items())
    return Anatomy(
        {name: one if part in group else replace(one, treatment=MEASURE) for part, (name, one) in members}
    ).fitted
