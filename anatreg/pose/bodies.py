"""Which structures move as one. An organ takes along what lies in it, and slides past its neighbours."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from anatreg.clouds.cloud import every_nth
from anatreg.clouds.frame import turned
from anatreg.points import OrientedPoints, PointPairs, Structures, main_points, parts_of
from anatreg.transform.blending import distances_outside
from anatreg.transform.warp import Warp

SOLID = 0.3  # the longest mean normal of a surface that encloses an organ, cut or not
HELD = 0.4  # the share of a structure that lies in the organ that holds it
APART = 1.3  # radii of empty space between two pieces
SMALLEST_PIECE = 0.1  # of the probes
PROBES = 200
WAYS = Rotation.create_group("T").apply([0, 0.526, 0.851]).astype(np.float32)  # the corners of an icosahedron
LOOSE = -1  # stands for an organ as the holder of vessels and sheets that lie in none


@dataclass(frozen=True)
class Body:
    moving: Structures
    fixed: Structures
    guides: PointPairs | None = None

    def region(self, warp: Warp) -> list[OrientedPoints]:
        """Where the body lies on the fixed side, with what only the moving side shows of it."""
        carried = []
        for kind in self.moving:
            some = kind.only(every_nth(len(kind), 10 * PROBES))
            positions = warp.to_fixed(some.positions)
            directions = turned(some, np.linalg.inv(warp.jacobians(positions)))
            carried.append(replace(some, positions=positions, directions=directions))
        return [*self.fixed, *carried]


def has_several_bodies(anatomy: Body) -> bool:
    """As far as can be told before the pose is known."""
    return len(set(holders_of(anatomy).values())) > 1 or len(_pieces(anatomy.moving)) == len(_pieces(anatomy.fixed)) > 1


def bodies_of(anatomy: Body) -> list[Body]:
    """The two sides must be posed. Each guiding landmark goes with the body that is nearest to it."""
    holders, bodies = holders_of(anatomy), []
    for holder in dict.fromkeys(holders.values()):
        parts = [number for part, own in holders.items() if own == holder for number in (part, ~part)]
        sides = (
            _only(side, [np.isin(parts_of(kind), parts) for kind in side]) for side in (anatomy.moving, anatomy.fixed)
        )
        bodies += _in_pieces(*sides)
    if not (guides := anatomy.guides):
        return bodies
    owners = owners_of(bodies, guides)
    owned = [np.flatnonzero(owners == number) for number in range(len(bodies))]
    return [
        replace(body, guides=guides.only(own) if len(own) else None) for body, own in zip(bodies, owned, strict=True)
    ]


def owners_of(bodies: list[Body], guides: PointPairs) -> np.ndarray:
    """For each pair, the number of the body that is nearest to it."""
    gaps = [
        np.minimum(distances_outside(body.moving, guides.moving), distances_outside(body.fixed, guides.fixed))
        for body in bodies
    ]
    return np.argmin(gaps, axis=0)


def holders_of(anatomy: Body) -> dict[int, int]:
    """For each part, the largest organ that holds it on either side, which may be itself."""
    numbers = np.unique(np.concatenate([parts_of(kind) for kind in anatomy.fixed]))
    holders = dict.fromkeys(numbers[numbers >= 0].tolist(), LOOSE)
    if len(holders) == 1:
        return holders
    sides = [
        {part: kind.only(parts_of(kind) == part) for kind in side for part in np.unique(parts_of(main_points(kind)))}
        for side in (anatomy.moving, anatomy.fixed)
    ]
    organs = [
        (own.weights.sum(), part, index)
        for index, side in enumerate(sides)
        for part, own in side.items()
        if _is_solid(own)
    ]
    for _, organ, index in sorted(organs, reverse=True):
        holder = holders[organ] = organ if holders[organ] == LOOSE else holders[organ]
        surface = sides[index][organ]
        low, high = surface.positions.min(axis=0), surface.positions.max(axis=0)
        for part in [part for part, own in holders.items() if own == LOOSE]:
            probes = (positions := sides[index][part].positions)[every_nth(len(positions), PROBES)]
            if ((probes >= low) & (probes <= high)).all(axis=1).mean() > HELD and _share_within(surface, probes) > HELD:
                holders[part] = holder
    return holders


def _share_within(organ: OrientedPoints, probes: np.ndarray) -> float:
    """A label map cuts an organ's vessels and tumours out of it. They are within it if it lies all around them."""
    offsets = (organ.positions[every_nth(len(organ), 4 * PROBES)] - probes[:, None]).astype(np.float32)
    ways = (offsets @ WAYS.T).argmax(axis=-1)
    is_surrounded = np.array([len(np.unique(own)) for own in ways]) == len(WAYS)
    return float(np.mean(is_surrounded | (distances_outside([organ], probes) == 0)))


def _is_solid(points: OrientedPoints) -> bool:
    return bool(points.has_outside and points.opening < SOLID)


def _in_pieces(moving: Structures, fixed: Structures) -> list[Body]:
    """Split where both sides have the same distant pieces, such as two kidneys in one segment."""
    pieces = _pieces(moving), _pieces(fixed)
    partners = cdist(*([piece.mean(axis=0) for piece in side] for side in pieces)).argmin(axis=1)
    if len(partners) == 1 or sorted(partners) != list(range(len(pieces[1]))):
        return [Body(moving, fixed)]
    owners = [
        [np.argmin([cKDTree(piece).query(kind.positions)[0] for piece in own], axis=0) for kind in side]
        for side, own in zip((moving, fixed), pieces, strict=True)
    ]
    bodies = [
        Body(_only(moving, [kind == one for kind in owners[0]]), _only(fixed, [kind == other for kind in owners[1]]))
        for one, other in enumerate(partners)
    ]
    are_alike = all(_part_numbers(body.moving) == _part_numbers(body.fixed) for body in bodies)
    return bodies if are_alike else [Body(moving, fixed)]


def _pieces(side: Structures) -> list[np.ndarray]:
    """Some (N, 3) points of each."""
    probes = np.vstack([kind.positions[every_nth(len(kind), PROBES)] for kind in side])
    labels = connected_components(cdist(probes, probes) <= APART * np.linalg.norm(probes.std(axis=0)))[1]
    large = np.flatnonzero(np.bincount(labels) > SMALLEST_PIECE * PROBES)
    return [probes[labels == label] for label in large] or [probes]


def _part_numbers(side: Structures) -> list[set[int]]:
    return [set(np.unique(parts_of(kind))) for kind in side]


def _only(side: Structures, kept: list[np.ndarray]) -> Structures:
    return tuple(kind.keeping(own) for kind, own in zip(side, kept, strict=True) if own.any())
