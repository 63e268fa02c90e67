"""What the engine models, and how closely it follows the plain equations."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Settings:
    stop_at: str = "deformable"  # or "affine" or "rigid"
    stiffness: float = 1.0  # relative to what the data suggest

    # The model. Without all three it is coherent point drift.
    heavy_tails: bool = True  # Student's t rather than Gaussian positions
    directions: bool = True  # Watson or von Mises-Fisher directions
    adaptive_kernel: bool = True  # narrow where directions agree but positions do not

    # Departures from the plain equations.
    sliding: bool = True  # a covariance that is wide along the vessel or surface
    pulls_along: bool = True  # on a single vessel such a pull comes only from its ends, which are not anatomy
    neighbours: int = 10  # data points that a centre can explain
    refresh_every: int = 3  # iterations between new neighbours, directions, nu and kappa
    balancing_rounds: int = 4  # of making each centre explain its own share of the data
    centre_slack: float = 0.05  # how easily a point stays unmatched
    data_slack: float = 0.05
    shrinkage: float = 20.0  # how many points' worth of its neighbours' evidence each nu_j and kappa_j gets
    momentum: float = 0.85
    solver_steps: int = 2


METHODS = {
    "hdmmad": Settings(),
    "hdmm": Settings(adaptive_kernel=False),
    "cpd": Settings(adaptive_kernel=False, heavy_tails=False, directions=False, sliding=False),
}
