"""How well the data back the pose that was chosen."""

from dataclasses import dataclass, replace

import numpy as np

CLOSE_ODDS = 0.1


@dataclass(frozen=True)
class Rival:
    """A pose that was not chosen."""

    affine: np.ndarray  # (4, 4), from fixed to moving
    odds: float  # against the chosen one, up to 1
    distance: float  # the mean over the anatomy, between where the two put it


@dataclass(frozen=True)
class PoseSupport:
    log_odds: float = np.inf  # against a chance fit, with the prior; infinite if nothing called the pose into question
    rivals: tuple[Rival, ...] = ()  # the most probable first
    is_scale_given: bool = False  # by guiding landmarks or a starting transform

    @property
    def close_rivals(self) -> list[Rival]:
        return [rival for rival in self.rivals if rival.odds > CLOSE_ODDS]

    def after(self, start: np.ndarray) -> "PoseSupport":
        """For a fit that began from this (4, 4) transform."""
        rivals = tuple(replace(rival, affine=start @ rival.affine) for rival in self.rivals)
        is_scaled = not np.isclose(abs(np.linalg.det(start)), 1)
        return PoseSupport(self.log_odds, rivals, self.is_scale_given or is_scaled)
