"""The two sides of a registration, as matching named parts."""

from collections.abc import Mapping

import SimpleITK as sitk

from anatreg.errors import InputError
from anatreg.files.inputs import Side, load_named_structures, load_structure
from anatreg.files.segments import SegmentChoice, loose_name
from anatreg.geometry.anatomy import Parts


def load_sides(
    moving: Side, fixed: Side, segments: tuple[SegmentChoice, SegmentChoice], pair_by_name: bool, space: str
) -> tuple[Parts, Parts, list[str]]:
    """Both sides' parts, and notes on what was left out. Without pairing, each side is one part."""
    if pair_by_name or isinstance(moving, Mapping) or isinstance(fixed, Mapping):
        ours, our_notes = load_named_structures(moving, role="moving", segment=segments[0], space=space)
        theirs, their_notes = load_named_structures(fixed, role="fixed", segment=segments[1], space=space)
        for role, side, parts in (("moving", moving, ours), ("fixed", fixed, theirs)):
            if not isinstance(side, Mapping) and not all(isinstance(one.data, sitk.Image) for one in parts.values()):
                raise InputError(f"The {role} input is not a label map, so it has no segments to pair by name.")
        first, second, notes = pair_structures(ours, theirs)
        notes = our_notes + their_notes + notes
    else:
        first = {"": load_structure(moving, role="moving", segment=segments[0], space=space)}
        second, notes = {"": load_structure(fixed, role="fixed", segment=segments[1], space=space)}, []
        models = [side for side, parts in enumerate((first, second)) if not isinstance(parts[""].data, sitk.Image)]
        for side in models:
            # One choice for both sides has done its job if the other side is a label map.
            if segments[side] is not None and (len(models) == 2 or segments[0] != segments[1]):
                raise InputError(f"{(first, second)[side][''].name} is not a label map, so no segment can be chosen.")
    return first, second, [*(note for side in (first, second) for part in side.values() for note in part.notes), *notes]


def pair_structures(moving: Parts, fixed: Parts) -> tuple[Parts, Parts, list[str]]:
    """Those that have a namesake, under the moving side's names and in one order, and notes on the rest."""
    partners = {loose_name(name): part for name, part in fixed.items()}
    shared = sorted((name for name in moving if loose_name(name) in partners), key=loose_name)
    if not shared:
        raise InputError(f"No moving segment ({', '.join(moving)}) has the name of a fixed one ({', '.join(fixed)}).")
    paired = set(map(loose_name, shared))
    notes = [
        f"These {role} segments have no partner, and were left out: {', '.join(alone)}."
        for role, side in (("moving", moving), ("fixed", fixed))
        if (alone := [name for name in side if loose_name(name) not in paired])
    ]
    return {name: moving[name] for name in shared}, {name: partners[loose_name(name)] for name in shared}, notes
