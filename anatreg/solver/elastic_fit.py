"""The coarse fit of an organ: robust ICP of an elastic body, with one dense solve an iteration.

It minimises sum_k mean_i w_i (n_i . r_i)^2 / (FIRMNESS sigma_k^2) + E(u) + anchoring(u) over the displacements of the
body's nodes. k is the surface or the vessels, r_i the gap of a match, w_i its Student-t weight, and E the elastic
energy. sigma_k follows the gaps, as it does in EM, so the body moves as a whole first and softens as they close. The
fit runs on the host, in the larger side's frame, so every device starts alike.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from anatreg.points import OrientedPoints, main_points
from anatreg.pose.hypotheses import Hypothesis
from anatreg.priors.elastic import ElasticBody
from anatreg.priors.interior import interior_of
from anatreg.solver.closest_points import LEAST_SIGMA, SurfaceMatcher, VesselMatcher, is_closed

# Lengths are in radii of the organ.
MOST_ITERATIONS = 25
SETTLED, SETTLED_IN_SIGMAS = 0.003, 0.2  # moved in an iteration
LONGEST_STEP = 0.5  # a thin body hardly resists a turn about itself, and would overshoot
FIRMNESS = 30.0
MOST_SIGMA = 0.03  # under a larger one, the body would be too firm ever to close the gaps
ANCHORING = 3.0, 1.0  # of a part, and of a whole organ
LOOSE, FREE = 0.15, 0.003  # the same for a loose pose, and for one that was searched for
TORN_LOOSE = 0.05  # the stretch past which an anchoring spring yields
SLIDING = 0.0015  # how much a gap along the wall counts
GUIDE_WEIGHT = 0.1
FOLLOWING_FIRMNESS = 1e-3
LEAST_STRAIN, STRAIN_PER_GAP = 0.05, 3.0
STALLED = 0.97  # of the last iteration's distortion
IDENTITY = np.eye(3, dtype=np.float32)


@dataclass(frozen=True)
class ElasticFit:
    nodes: np.ndarray  # (3, B)
    displacements: np.ndarray  # (3, B)
    energy: float  # elastic, and of the anchoring of a part
    gap: float  # the root mean square that is left
    seen: float  # the share of the smaller side that has a counterpart
    stiffness: np.ndarray  # (3 B, 3 B): half the energy's Hessian
    gradient: np.ndarray  # (3, B): half its gradient


def distortion_of(energy: float, gap: float) -> float:
    """D: the strain that a fit needed and the gaps that it left, both squared."""
    return LEAST_STRAIN**2 + energy + (STRAIN_PER_GAP * gap) ** 2


class Organ:
    """The larger side: its surface, the body inside it, and any vessels in that."""

    def __init__(self, surface: OrientedPoints, vessels: OrientedPoints | None = None) -> None:
        self.surface, self.vessels, self.is_closed = surface, vessels, is_closed(surface)
        self.body = ElasticBody(interior_of(main_points(surface)))
        self.values, self.slopes = self.body.shape_functions(surface.positions)

    def following(self, pairs: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """The displacements that take (N, 3) points of the organ near their partners."""
        values = self.body.shape_functions(pairs[0])[0]
        system = np.kron(np.eye(3), values @ values.T / len(pairs[0])) + FOLLOWING_FIRMNESS * self.body.stiffness(True)
        pulls = (pairs[1] - pairs[0]).T @ values.T / len(pairs[0])
        return np.linalg.solve(system + 1e-9 * np.eye(len(system)), pulls.ravel()).reshape(3, -1).astype(np.float32)


def fit_elastic(
    organ: Organ,
    seen: list[OrientedPoints],
    pose: Hypothesis,
    start: np.ndarray | None = None,
    guides: tuple[np.ndarray, np.ndarray] | None = None,
    hopeless: float = np.inf,
) -> ElasticFit:
    """`seen` is the other side's surface and any vessels, posed. `guides` are (N, 3) points of both sides.

    A fit whose distortion stalls above `hopeless` is given up.
    """
    body, count, is_whole = organ.body, len(organ.body.nodes), pose.is_whole
    nodes = np.zeros((3, count), np.float32) if start is None else start
    surface = SurfaceMatcher(organ.surface, organ.values, organ.slopes, seen[0], is_whole)
    vessels = [VesselMatcher(organ.vessels, body, seen[1])] if organ.vessels else []
    guide_values = body.shape_functions(guides[0])[0] if guides else np.empty((count, 0), np.float32)
    guide_shifts = (guides[1] - guides[0]).T if guides else np.empty((3, 0))
    anchoring = FREE if not pose.is_anchored else LOOSE if pose.is_loose else ANCHORING[is_whole]
    distortion = np.inf
    for iteration in range(MOST_ITERATIONS):
        matches = [surface.match(nodes), *(tree.match(nodes) for tree in vessels)]
        most_sigma = max(MOST_SIGMA, 0.3 * 0.6**iteration)
        firmnesses = [FIRMNESS * min(max(own.sigma, LEAST_SIGMA), most_sigma) ** 2 for own in matches]
        energy, gradient, turning = body.energy(nodes, keeps_volume=not is_whole)
        held_energy, held_gradient, held = _anchored(body, nodes, anchoring, is_whole)
        stiffness = body.stiffness(keeps_volume=not is_whole) + np.kron(IDENTITY, held)
        # Vessels often lack branches, so only their robust sigma tells how well they fit.
        gap = float(np.linalg.norm([matches[0].gap, *(own.sigma for own in matches[1:])]))
        before, distortion = distortion, distortion_of(energy + held_energy * (not is_whole), gap)
        is_soft = max(own.sigma for own in matches) < MOST_SIGMA or most_sigma == MOST_SIGMA
        if is_soft and distortion > max(hopeless, STALLED * before):
            break
        # The stiffness is that at rest. Where the body has turned it is too low, and steps would overshoot.
        alike = turning / 2 * body.laplacian + GUIDE_WEIGHT / firmnesses[0] * guide_values @ guide_values.T
        pulls = GUIDE_WEIGHT / firmnesses[0] * (guide_shifts - nodes @ guide_values) @ guide_values.T
        system, pulls = stiffness.copy(), pulls - gradient - held_gradient
        for own, firmness in zip(matches, firmnesses, strict=True):
            weights = own.weights / np.float32(firmness)
            rows = ((own.across.T * np.sqrt(weights))[:, None] * own.values).reshape(3 * count, -1)
            system += rows @ rows.T
            alike = alike + SLIDING * (own.values * weights) @ own.values.T
            pulls += ((own.across.T * own.heights + SLIDING * own.gaps.T) * weights) @ own.values.T
        system = system + np.kron(IDENTITY, alike)
        system.flat[:: len(system) + 1] *= 1 + 1e-5  # keeps float32 from failing the factorisation
        step = cho_solve(cho_factor(system, check_finite=False), pulls.ravel(), check_finite=False).reshape(3, -1)
        sigma = min(own.sigma for own in matches)
        if is_soft and np.square(step).sum(axis=0).mean() < max(SETTLED, SETTLED_IN_SIGMAS * sigma) ** 2:
            break
        nodes = nodes + (step / max(1, np.abs(step).max() / LONGEST_STEP)).astype(np.float32)
    if is_whole:
        return ElasticFit(body.nodes.T, nodes, energy, gap, surface.seen, body.stiffness(False), gradient)
    return ElasticFit(body.nodes.T, nodes, energy + held_energy, gap, surface.seen, stiffness, gradient + held_gradient)


def _anchored(
    body: ElasticBody, nodes: np.ndarray, anchoring: float, is_whole: bool
) -> tuple[float, np.ndarray, np.ndarray]:
    """Springs to where the tissue lay, which yield: 2 a t^2 mean(sqrt(1 + |u|^2 / t^2) - 1).

    Gives that energy, half its (3, B) gradient, and the (B, B) stiffness. A whole organ is free to shift.
    """
    values = body.values - (body.values @ body.shares[:, None] if is_whole else 0)
    shifts = nodes @ values
    yielding = np.sqrt(1 + np.square(shifts).sum(axis=0) / TORN_LOOSE**2)
    springs = values * (anchoring * body.shares / yielding)
    return 2 * anchoring * TORN_LOOSE**2 * float((yielding - 1) @ body.shares), shifts @ springs.T, values @ springs.T
