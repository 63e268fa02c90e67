"""A colour for each structure of a result: full on the moving side, and pale on the fixed one."""

from collections.abc import Sequence

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkPolyData

from anatreg import colours
from anatreg.scene import arrays
from anatreg.scene.nodes import Node
from anatreg.scene.scales import colour_table
from anatreg.scene.store import Store

PALENESS = 0.6  # the share of white
SEE_THROUGH = 0.3  # the opacity of an organ that would hide other structures
MOSTLY = 0.8
DARKEST = 120  # the brightest channel of any colour


def colour_of(number: int) -> tuple[int, ...]:
    """As in the command line's picture, but bright enough for the dark views."""
    colour = colours.of_structure(number)
    return tuple(channel + max(0, DARKEST - max(colour)) for channel in colour)


def holders(moving: vtkPolyData, kinds: Sequence[str]) -> list[bool]:
    """For each structure, whether it is an organ whose box holds most of another one."""
    points, numbers = arrays.points_of(moving), arrays.get(moving, arrays.STRUCTURE).astype(int)
    sizes, found = np.bincount(numbers), []
    for number, kind in enumerate(kinds):
        own = points[numbers == number]
        is_inside = ((points > own.min(axis=0)) & (points < own.max(axis=0))).all(axis=1) & (numbers != number)
        found.append(kind == "organ" and bool((np.bincount(numbers, is_inside) > MOSTLY * sizes).any()))
    return found


def structure_table(store: Store, see_through: Sequence[bool]) -> Node:
    """The entries have numbers for names, as a user's name may not survive in the table's file."""
    entries = []
    for number, is_clear in enumerate(see_through):
        full, opacity = np.array(colour_of(number)), 255 * (SEE_THROUGH if is_clear else 1)
        entries.append((f"moving {number + 1}", (*full, opacity)))
        entries.append((f"fixed {number + 1}", (*(full + PALENESS * (255 - full)), opacity)))
    return colour_table(store, "structure colours", entries)


def structure_bands(mesh: vtkPolyData, is_fixed: bool) -> np.ndarray:
    return 2 * arrays.get(mesh, arrays.STRUCTURE) + is_fixed + 0.5
