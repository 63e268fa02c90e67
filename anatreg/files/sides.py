"""The two sides of a registration, as matching named parts."""

from collections.abc import Mapping

from anatreg.errors import InputError
from anatreg.files.inputs import Source, load_segments, load_structure
from anatreg.files.segments import SegmentChoice, loose_name
from anatreg.geometry.anatomy import Parts
from anatreg.geometry.structure import Structure

Side = Source | Mapping[str, Source]


def load_sides(
    moving: Side, fixed: Side, segments: tuple[SegmentChoice, SegmentChoice], pair_by_name: bool, space: str
) -> tuple[Parts, Parts]:
    """Without pairing, each side is one part. With it, parts whose name the other side lacks are left out."""
    if not (pair_by_name or isinstance(moving, Mapping) or isinstance(fixed, Mapping)):
        return (
            {"": load_structure(moving, role="moving", segment=segments[0], space=space)},
            {"": load_structure(fixed, role="fixed", segment=segments[1], space=space)},
        )
    moving_parts, fixed_parts = _named(moving, "moving", segments[0], space), _named(fixed, "fixed", segments[1], space)
    partners = {loose_name(name): part for name, part in fixed_parts.items()}
    shared = sorted((name for name in moving_parts if loose_name(name) in partners), key=loose_name)
    if not shared:
        raise InputError(
            f"No moving segment ({', '.join(moving_parts)}) has the name of a fixed one ({', '.join(fixed_parts)})."
        )
    return {name: moving_parts[name] for name in shared}, {name: partners[loose_name(name)] for name in shared}


def _named(side: Side, role: str, segment: SegmentChoice, space: str) -> dict[str, Structure]:
    if isinstance(side, Mapping):
        parts = [(str(name), load_structure(one, role=f"{role} {name}", space=space)) for name, one in side.items()]
    else:
        parts = load_segments(side, role=role, segment=segment)
    names = [loose_name(name) for name, _ in parts]
    for name, part in parts:
        if names.count(loose_name(name)) > 1:
            raise InputError(f"{part.name} has several segments named {name!r}, so they cannot be paired by name.")
    return dict(parts)
