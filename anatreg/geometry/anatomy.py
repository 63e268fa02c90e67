"""One side of a registration, ready for it: its structures, and the oriented points taken from each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from anatreg.errors import InputError
from anatreg.geometry.centerlines import extract_centerlines
from anatreg.geometry.kinds import is_vessel_tree
from anatreg.geometry.rims import rim_of
from anatreg.geometry.structure import Structure
from anatreg.geometry.surfaces import sample_surfaces, surface_of
from anatreg.geometry.triangles import Surface, vertices_of
from anatreg.options import MEASURE, ORGAN, RIGID, VESSELS
from anatreg.points import Orientation, OrientedPoints, Structures, joined, main_points, parts_of
from anatreg.progress import Progress, part_of

SURFACE_SAMPLES = 12_000  # shared among the parts
FEWEST_SAMPLES, FEWEST_FOR_FEW_VOXELS = 2_000, 500  # of one part

Parts = Mapping[str, Structure]
"""Both sides have the same keys in the same order."""


@dataclass(frozen=True)
class Member:
    """One structure of one side."""

    source: Structure
    points: OrientedPoints  # on its surface or its centerlines
    ends: OrientedPoints | None = None  # its rims or cut faces, if the other side has some too
    surface: Surface | None = None  # None for vessels in a fit of vessels alone
    treatment: str = ""  # what the user asked for, if anything

    @property
    def kind(self) -> str:
        return VESSELS if self.points.orientation is Orientation.TANGENT else ORGAN

    @property
    def is_fitted(self) -> bool:
        return self.treatment != MEASURE


@dataclass(frozen=True)
class Anatomy:
    members: Mapping[str, Member]  # part k of the points comes from the k-th

    @property
    def name(self) -> str:
        return ", ".join(dict.fromkeys(part.name for part in self.parts.values()))

    @property
    def taken_as(self) -> dict[str, str]:
        """The treatments that take other inputs of the same names in the same way."""
        return {name: member.treatment or member.kind for name, member in self.members.items()}

    def treated(self, treatments: Mapping[str, str]) -> "Anatomy":
        return Anatomy({name: replace(one, treatment=treatments.get(name, "")) for name, one in self.members.items()})

    @property
    def parts(self) -> Parts:
        return {name: member.source for name, member in self.members.items()}

    @cached_property
    def fitted(self) -> Structures:
        """What the fit sees: all organs as one cloud, then all vessels."""
        return tuple(_joined(members) for kind in (ORGAN, VESSELS) if (members := self.fitted_members(kind)))

    @property
    def points(self) -> OrientedPoints:
        """For a fit of one kind."""
        return self.fitted[0]

    @property
    def surfaces(self) -> tuple[Surface, ...]:
        """One for each organ in the fit."""
        return tuple(one.surface for one in self.fitted_members(ORGAN).values() if one.surface is not None)

    @property
    def rigid_parts(self) -> list[int]:
        return [part for part, member in enumerate(self.members.values()) if member.treatment == RIGID]

    def fitted_members(self, kind: str) -> dict[int, Member]:
        """By the number of their part."""
        return {part: one for part, one in enumerate(self.members.values()) if one.is_fitted and one.kind == kind}


def vessel_anatomies(moving: Parts, fixed: Parts, progress: Progress) -> tuple[Anatomy, Anatomy]:
    return _sampled(moving, fixed, dict.fromkeys(moving, VESSELS), {}, {}, progress)


def shape_anatomies(moving: Parts, fixed: Parts, progress: Progress) -> tuple[Anatomy, Anatomy]:
    surfaces = _surfaces(moving, fixed, part_of(progress, 0.0, 0.7))
    return _sampled(moving, fixed, dict.fromkeys(moving, ORGAN), surfaces, {}, part_of(progress, 0.7, 1.0))


def mixed_anatomies(
    moving: Parts, fixed: Parts, progress: Progress, treatments: Mapping[str, str] | None = None
) -> tuple[Anatomy, Anatomy]:
    """Each pair is an organ or a vessel tree by its shape, unless its treatment says which."""
    treatments, kinds = treatments or {}, {}
    surfaces = _surfaces(moving, fixed, part_of(progress, 0.0, 0.5))
    for number, name in enumerate(moving):
        progress("Telling organs from vessels", 0.5 + 0.1 * number / len(moving))
        if (treatment := treatments.get(name, MEASURE)) == MEASURE:
            treatment = VESSELS if is_vessel_tree((moving[name], fixed[name]), surfaces[name]) else ORGAN
        kinds[name] = VESSELS if treatment == VESSELS else ORGAN
    return _sampled(moving, fixed, kinds, surfaces, treatments, part_of(progress, 0.6, 1.0))


def _surfaces(moving: Parts, fixed: Parts, progress: Progress) -> dict[str, list[Surface]]:
    surfaces: dict[str, list[Surface]] = {name: [] for name in moving}
    for number, name in enumerate(moving):
        for side, parts in enumerate((moving, fixed)):
            progress("Finding the surfaces", (number + side / 2) / len(moving))
            surfaces[name].append(surface_of(parts[name]))
    return surfaces


def _sampled(
    moving: Parts,
    fixed: Parts,
    kinds: Mapping[str, str],
    surfaces: Mapping[str, list[Surface]],
    treatments: Mapping[str, str],
    progress: Progress,
) -> tuple[Anatomy, Anatomy]:
    """Leaves out vessels that have no centerline on one side, as long as something remains to fit."""
    counts = _sample_counts({name: surfaces[name] for name in moving if kinds[name] == ORGAN}, treatments)
    pairs, refusals = {}, []
    for number, name in enumerate(moving):
        sources, own = (moving[name], fixed[name]), part_of(progress, number / len(moving), (number + 1) / len(moving))
        if kinds[name] == ORGAN:
            own("Finding the surfaces", 0.0)
            pairs[name] = _organs(sources, surfaces[name], counts[name])
            continue
        try:
            pairs[name] = _vessels(sources, surfaces.get(name), own)
        except InputError as refusal:
            refusals.append(refusal)
    pairs = {name: [replace(one, treatment=treatments.get(name, "")) for one in pair] for name, pair in pairs.items()}
    if not any(pair[0].is_fitted for pair in pairs.values()):
        raise (
            refusals[-1] if refusals else InputError("Every structure is only to be measured, so none is left to fit.")
        )
    # The engine compares all the surfaces of a side in one way.
    signs = {pair[0].points.orientation for pair in pairs.values() if pair[0].is_fitted}
    if Orientation.UNSIGNED_NORMAL in signs:
        pairs = {name: list(map(_unsigned, pair)) for name, pair in pairs.items()}
    first, second = (Anatomy({name: pair[side] for name, pair in pairs.items()}) for side in (0, 1))
    return first, second


def _sample_counts(organs: Mapping[str, list[Surface]], treatments: Mapping[str, str]) -> dict[str, int]:
    """By area, so that adding a tumour does not thin out the liver. What is only measured takes none from the fit."""
    areas = {name: max(map(_rough_area, pair)) for name, pair in organs.items()}
    fitted = sum(area for name, area in areas.items() if treatments.get(name) != MEASURE)
    shares = {name: area / fitted if area < fitted else 1 for name, area in areas.items()}
    return {name: max(_fewest_samples(organs[name]), round(SURFACE_SAMPLES * share)) for name, share in shares.items()}


def _fewest_samples(pair: list[Surface]) -> int:
    """Samples closer together than a mask's voxels add nothing, and set the fit's resolution finer than its data."""
    if not all(surface.slice_thickness for surface in pair):
        return FEWEST_SAMPLES
    voxels = min(surface.GetNumberOfPoints() for surface in pair) // 2
    return int(np.clip(voxels, FEWEST_FOR_FEW_VOXELS, FEWEST_SAMPLES))


def _rough_area(surface: Surface) -> float:
    """Up to a factor. Bare points have one too."""
    bounds = np.reshape(surface.GetBounds(), (3, 2))
    sides = bounds[:, 1] - bounds[:, 0]
    return float(sides @ np.roll(sides, 1))


def _vessels(sources: tuple[Structure, Structure], surfaces: list[Surface] | None, progress: Progress) -> list[Member]:
    return [
        Member(
            source,
            extract_centerlines(source, part_of(progress, side / 2, (side + 1) / 2)),
            surface=surfaces[side] if surfaces else None,
        )
        for side, source in enumerate(sources)
    ]


def _organs(sources: tuple[Structure, Structure], surfaces: list[Surface], count: int) -> list[Member]:
    for source, surface in zip(sources, surfaces, strict=True):
        _, middle, longest = np.linalg.eigvalsh(np.cov(vertices_of(surface).T))
        if middle <= 1e-10 * longest:
            raise InputError(f"{source.name} lies on a line, so it is not a surface.")
    pair = sample_surfaces(surfaces[0], surfaces[1], count)
    ends = [rim_of(surfaces[side], pair[side]) or pair[side].only(parts_of(pair[side]) < 0) for side in (0, 1)]
    if all(ends):
        return [Member(sources[side], main_points(pair[side]), ends[side], surfaces[side]) for side in (0, 1)]
    return [Member(sources[side], replace(pair[side], parts=None), None, surfaces[side]) for side in (0, 1)]


def _unsigned(member: Member) -> Member:
    if member.kind == VESSELS or not member.is_fitted:
        return member
    return replace(member, points=member.points.unsigned())


def _joined(members: Mapping[int, Member]) -> OrientedPoints:
    clouds: dict[int, OrientedPoints] = {}
    for part, member in members.items():
        clouds |= {part: member.points} | ({~part: member.ends} if member.ends else {})
    return joined(clouds)
