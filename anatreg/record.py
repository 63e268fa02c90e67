"""What is known of a finished registration: all that its report, picture and transform file are made from."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from anatreg.alignment import Alignment, Fits, align_structures, support_with_axes_flipped
from anatreg.devices import CPU
from anatreg.geometry.anatomy import Anatomy
from anatreg.options import Options
from anatreg.points import PointPairs
from anatreg.pose.bodies import Body
from anatreg.pose.support import PoseSupport
from anatreg.progress import Progress, silent
from anatreg.quality.bodies import STAGE
from anatreg.quality.measures import Quality, measure
from anatreg.transform.warp import Warp


@dataclass(frozen=True, eq=False)
class Record:
    kind: str  # "vessels", "shape", or "register" for any mix
    moving: Anatomy = field(repr=False)  # these three are in LPS whatever `space` is
    fixed: Anatomy = field(repr=False)
    warp: Warp = field(repr=False)
    options: Options
    device: str
    seconds: dict[str, float]  # by stage
    landmarks: PointPairs | None = field(default=None, repr=False)
    notes: tuple[str, ...] = ()  # what the user should be told about the run
    space: str = "LPS"
    initial_affine: np.ndarray | None = field(default=None, repr=False)  # from fixed to moving points, in LPS
    pose: PoseSupport = field(default=PoseSupport(), repr=False)
    unpaired: dict[str, list[str]] = field(default_factory=dict)  # names without a partner, by side
    fits: Fits | None = field(default=None, repr=False)  # what a later registration can go on from
    is_resumed: bool = False  # it went on from an earlier one

    @property
    def alignment(self) -> Alignment:
        return Alignment(self.warp, self.pose, self.fits, self.is_resumed)

    @cached_property
    def quality(self) -> Quality:
        """Measured on first use, through the same transform that is saved."""
        return self.measure()

    def measure(self, progress: Progress = silent) -> Quality:
        """`quality`, with progress and cancelling, since a hundred structures take seconds."""
        if "quality" not in vars(self):
            start = time.perf_counter()
            vars(self)["quality"] = measure(self, progress)
            self.seconds["quality"] = time.perf_counter() - start
        progress(STAGE, 1.0)
        return self.quality

    def deformable_warp(self, progress: Progress) -> Warp:
        """What the fit would have given without its stop at rigid or affine."""
        sides, options = (self.moving.fitted, self.fixed.fitted), replace(self.options, stop_at="deformable")
        guides = self.landmarks if options.landmark_use == "guide" else None
        rigid_parts = self.moving.rigid_parts
        return align_structures(*sides, options, CPU, guides, progress, self.initial_affine, rigid_parts).warp

    def log_odds_if_flipped(self, signs: Sequence[int], progress: Progress) -> float:
        """The `log_odds` of the pose, had the moving side's axes these `signs`."""
        anatomy = Body(self.moving.fitted, self.fixed.fitted)
        return support_with_axes_flipped(anatomy, self.options, self.initial_affine, signs, progress).log_odds
