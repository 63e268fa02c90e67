"""`anatreg.register_sequence`: from the frames that the user gives to a `Series`."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from anatreg.devices import choose_device, run_on
from anatreg.errors import InputError
from anatreg.files.segments import SegmentChoice
from anatreg.files.treatments import Treatments, checked_treatments, treatments_of
from anatreg.geometry.anatomy import Anatomy, mixed_anatomies
from anatreg.motion.following import followed
from anatreg.motion.frames import Frame, Frames, load_frames
from anatreg.motion.series import Series
from anatreg.options import MEASURE, Options
from anatreg.points import Structures, parts_of
from anatreg.pose.bodies import Body, bodies_of, has_several_bodies
from anatreg.progress import Progress, part_of, silent
from anatreg.registration import anatomies_beside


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
    device, wishes = choose_device(settings.device), {} if treat is None else checked_treatments(treat)
    loaded = load_frames(frames, segment, space, part_of(progress, 0.0, 0.1))
    treatments, notes = treatments_of(list(loaded[0].parts), wishes)
    clock.append(time.perf_counter())
    pairs = _extracted(loaded, treatments, part_of(progress, 0.1, 0.45))
    clock.append(time.perf_counter())

    names, groups = list(loaded[0].parts), _groups(*pairs[1], settings)
    notes += [note for frame in loaded for note in frame.notes]
    motions, spoilt = [], dict[int, list[str]]()
    for number, group in enumerate(groups):
        bodies = [Body(_only(frame, group), _only(first, group)) for first, frame in pairs]
        own = part_of(progress, *(0.45 + 0.5 * done / len(groups) for done in (number, number + 1)))
        job = partial(followed, bodies, cyclic, settings, rigid_parts=pairs[0][0].rigid_parts, progress=own)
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
    seconds = {stage: clock[i + 1] - clock[i] for i, stage in enumerate(("reading", "extraction", "registration"))}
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
    """The first frame beside each frame, itself included."""
    pairs: list[tuple[Anatomy, Anatomy]] = []
    for number, frame in enumerate(frames[1:]):
        own = part_of(progress, number / (len(frames) - 1), (number + 1) / (len(frames) - 1))
        if pairs:
            pairs.append(anatomies_beside("register", pairs[0][0], frame.parts, own))
        else:
            pairs.append(mixed_anatomies(frames[0].parts, frame.parts, own, treatments))
        if lost := [name for name in frame.parts if name not in pairs[-1][1].members]:
            place = frame.name if number else f"{frames[0].name} or {frame.name}"
            raise InputError(f"In {place}, {lost[0]!r} holds nothing long enough to be a vessel.")
    return [(pairs[0][0], pairs[0][0]), *pairs]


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
