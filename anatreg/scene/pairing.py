"""What is registered with what: the user's selections as two sides of named structures."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

from anatreg.files.names import loose_name
from anatreg.files.treatments import Treatments, checked_treatments, treatments_of
from anatreg.geometry.structure import Structure
from anatreg.scene.further_pairs import FurtherPair, check_used_once, structure_name, unused_name
from anatreg.scene.selection import Selection
from anatreg.scene.solid_organs import is_solid, without_solid_organs
from anatreg.scene.structures import paired_parts, structure_of
from anatreg.scene.translation import tr as _

Side = Structure | dict[str, Structure]


@dataclass(frozen=True)
class Pairing:
    kind: str  # for `register`: the module's own for one plain pair, and otherwise "register"
    sides: tuple[Side, Side]
    by_name: bool = False
    treatments: dict[str, str] = field(default_factory=dict)  # what the user asked for, by structure
    unpaired: dict[str, list[str]] = field(default_factory=dict)  # by side
    notes: tuple[str, ...] = ()
    further_names: tuple[str, ...] = ()  # the structure that each further pair became


def pairing_of(
    kind: str, first: Selection, second: Selection, further: Sequence[FurtherPair], by_name: bool, treat: Treatments
) -> Pairing:
    wishes = checked_treatments(treat)
    is_misplaced = kind == "vessels" and (is_solid(first) or is_solid(second))
    if not (by_name or further or wishes or is_misplaced):
        return _one_pair(kind, first, second)
    shared = shared_names(first, second) if by_name else set()
    unpaired = {}
    for role, main in (("moving", first), ("fixed", second)):
        others = [getattr(pair, role) for pair in further]
        used = tuple(one for one in main.segments if not by_name or loose_name(one.name) in shared)
        check_used_once([Selection(main.node, used), *others])
        paired = {*used, *(one for other in others if other.node is main.node for one in other.segments)}
        unpaired[role] = [one.name for one in main.segments if one not in paired]
    if by_name:
        moving, fixed = paired_parts(first, second)
    else:
        name = unused_name(structure_name(first), ())
        moving, fixed = {name: structure_of(first)}, {name: structure_of(second)}
    own: dict[str, str] = {}
    first_count = len(moving)
    for pair in further:
        name = unused_name(structure_name(pair.moving), moving)
        moving[name], fixed[name] = structure_of(pair.moving), structure_of(pair.fixed)
        own |= {name: pair.treatment} if pair.treatment else {}
    treatments, notes = treatments_of([*moving, *chain(*unpaired.values())], wishes)
    sentences = {
        "moving": _("These moving segments have no partner, and were left out: {names}."),
        "fixed": _("These fixed segments have no partner, and were left out: {names}."),
    }
    notes += [sentences[role].format(names=", ".join(names)) for role, names in unpaired.items() if names]
    treatments = {name: treatment for name, treatment in treatments.items() if name in moving} | own
    return Pairing(
        "register", (moving, fixed), by_name, treatments, unpaired, tuple(notes), tuple(moving)[first_count:]
    )


def shared_names(first: Selection, second: Selection) -> set[str]:
    """In their loose spelling."""
    return {loose_name(one.name) for one in first.segments} & {loose_name(one.name) for one in second.segments}


def _one_pair(kind: str, first: Selection, second: Selection) -> Pairing:
    """Joined to its vessels, an organ would swallow them, and its centerline means nothing."""
    sides, notes = [], []
    for selection in (first, second):
        kept = without_solid_organs(selection) if kind == "vessels" else selection
        if organs := [one.name for one in selection.segments if one not in kept.segments]:
            note = _("These segments of {node} are solid organs, and were left out of its vessels: {names}.")
            notes.append(note.format(node=selection.node.GetName(), names=", ".join(organs)))
        sides.append(structure_of(kept))
    return Pairing(kind, (sides[0], sides[1]), notes=tuple(notes))
