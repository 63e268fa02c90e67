"""The two sides of a registration, as matching named parts."""

from collections.abc import Mapping
from typing import NamedTuple

import SimpleITK as sitk

from anatreg.errors import InputError
from anatreg.files.inputs import Side, files_in, load_named_structures, load_structure
from anatreg.files.names import loose_name
from anatreg.files.segments import SegmentChoice
from anatreg.geometry.anatomy import Parts
from anatreg.progress import Progress, part_of, silent

ROLES = "moving", "fixed"
Choices = tuple[SegmentChoice, SegmentChoice]


class Sides(NamedTuple):
    moving: Parts
    fixed: Parts
    notes: list[str]  # on what was left out
    unpaired: dict[str, list[str]]  # the names without a partner, under "moving" and "fixed"


def load_sides(moving: Side, fixed: Side, segments: Choices, pair_by_name: bool, space: str) -> Sides:
    """For a fit of one kind. Without pairing, each side is one part."""
    if pair_by_name or _is_collection(moving) or _is_collection(fixed):
        named, notes = _named((moving, fixed), segments, space, silent)
        for role, given, parts in zip(ROLES, (moving, fixed), named, strict=True):
            if not _is_collection(given) and not all(isinstance(one.data, sitk.Image) for one in parts.values()):
                raise InputError(f"The {role} input is not a label map, so it has no segments to pair by name.")
        return _paired(named[0], named[1], notes)
    first = {"": load_structure(moving, role="moving", segment=segments[0], space=space)}
    second = {"": load_structure(fixed, role="fixed", segment=segments[1], space=space)}
    models = [side for side, parts in enumerate((first, second)) if not isinstance(parts[""].data, sitk.Image)]
    for side in models:
        # One choice for both sides has done its job if the other side is a label map.
        if segments[side] is not None and (len(models) == 2 or segments[0] != segments[1]):
            raise InputError(f"{(first, second)[side][''].name} is not a label map, so no segment can be chosen.")
    return _paired(first, second, [])


def load_whole_sides(moving: Side, fixed: Side, segments: Choices, space: str, progress: Progress) -> Sides:
    """Every structure that both sides have. They pair by name, or by label if a side has no names."""
    named, notes = _named((moving, fixed), segments, space, progress)
    has_names = [
        _is_collection(given) or any(part.label and part.label != name for name, part in parts.items())
        for given, parts in zip((moving, fixed), named, strict=True)
    ]
    giver = int(has_names[1] and not has_names[0])  # the side whose names the result keeps
    ours, theirs = named[giver], named[1 - giver]
    labels = {part.label: name for name, part in ours.items()}
    if len(ours) == len(theirs) == 1 and (not all(has_names) or None not in segments):
        named[1 - giver] = dict(zip(ours, theirs.values(), strict=True))
    elif sum(has_names) == 1 and len(labels) == len(ours) and labels.keys() & theirs.keys():
        named[1 - giver] = {labels.get(label, label): part for label, part in theirs.items()}
        notes.append(f"The {ROLES[1 - giver]} side has no names, so the structures were paired by their labels.")
    return _paired(named[0], named[1], notes)


def _is_collection(side: Side) -> bool:
    return isinstance(side, Mapping) or bool(files_in(side))


def _named(
    sides: tuple[Side, Side], segments: Choices, space: str, progress: Progress
) -> tuple[list[Parts], list[str]]:
    loaded = [
        load_named_structures(
            side,
            role=ROLES[index],
            segment=segments[index],
            space=space,
            progress=part_of(progress, index / 2, (index + 1) / 2),
        )
        for index, side in enumerate(sides)
    ]
    return [parts for parts, _ in loaded], [note for _, notes in loaded for note in notes]


def _paired(moving: Parts, fixed: Parts, notes: list[str]) -> Sides:
    """Those that have a namesake, under the moving side's names and in one order."""
    partners = {loose_name(name): part for name, part in fixed.items()}
    shared = sorted((name for name in moving if loose_name(name) in partners), key=loose_name)
    if not shared:
        raise InputError(f"No moving segment ({', '.join(moving)}) has the name of a fixed one ({', '.join(fixed)}).")
    paired = set(map(loose_name, shared))
    unpaired = {
        role: [name for name in side if loose_name(name) not in paired]
        for role, side in zip(ROLES, (moving, fixed), strict=True)
    }
    first, second = {name: moving[name] for name in shared}, {name: partners[loose_name(name)] for name in shared}
    notes = [note for side in (first, second) for part in side.values() for note in part.notes] + notes
    notes += [
        f"These {role} segments have no partner, and were left out: {', '.join(alone)}."
        for role, alone in unpaired.items()
        if alone
    ]
    return Sides(first, second, notes, unpaired)
