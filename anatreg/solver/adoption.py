"""Goes on from a bare transform, such as a saved one. Lengths are in radii of the anatomy.

Nothing is known of its priors, so the transform itself becomes the prior's mean: what no data show stays as it was.
"""

from dataclasses import replace

import numpy as np
import torch

from anatreg.clouds.framed import Framed
from anatreg.clouds.overlap import unseen_shares
from anatreg.devices import on_device
from anatreg.options import Options
from anatreg.points import in_order
from anatreg.pose.bodies import Body
from anatreg.pose.hypotheses import Hypothesis
from anatreg.progress import Progress, part_of
from anatreg.solver.correction import NearestGaps
from anatreg.solver.export import from_warp
from anatreg.solver.fit import fit
from anatreg.solver.refinement import is_a_part, is_smaller, settings_for
from anatreg.solver.resuming import corrected, gap_growth, marks_of
from anatreg.solver.schedule import LastLevel, Schedule
from anatreg.solver.settled import FittedBody, Matched, Origin, Settled
from anatreg.solver.state import Problem
from anatreg.solver.workspace import Workspace
from anatreg.terms.components import TRUSTED_KAPPA, Components
from anatreg.transform.inversion import inverted
from anatreg.transform.warp import Warp

UNSEEN_OF_A_WHOLE, MOST_UNSEEN = 0.02, 0.3  # of an organ; past that, its elastic prior would be missed
CHANCE_SHIFT, CLEARLY_CLOSER = 0.15, 1.75  # a fit's gaps must grow by that factor when it is shifted so far


def adopted(warp: Warp, body: Body, options: Options, device: torch.device, progress: Progress) -> FittedBody | None:
    """The body must be posed. None if the `warp` is not close to right, or leaves much unseen."""
    progress("Correcting", 0.0)
    sides = Framed.with_vessels(body.fixed, device), Framed.with_vessels(body.moving, device)
    fixed_is_smaller = is_smaller(*sides)
    small, large = in_order(*sides, fixed_is_smaller)
    hypothesis = Hypothesis(np.eye(4), is_whole=False)
    is_backward = not fixed_is_smaller and is_a_part(small, large, hypothesis)
    posed = Workspace.of(small, large, hypothesis, small_gives_centres=True).pairs[0]
    unseen = max(unseen_shares(posed.centres, posed.data))
    if unseen > MOST_UNSEEN and small.cloud.is_surface:
        return None
    warp, hypothesis = inverted(warp) if is_backward else warp, replace(hypothesis, is_whole=unseen < UNSEEN_OF_A_WHOLE)
    assert warp.spline
    space = Workspace.of(small, large, hypothesis, fixed_is_smaller or is_backward).turned_to(warp.spline.direction)
    problem, step = Problem(space, settings_for(options)), replace(Schedule(space).last(), keeps_waves=True)
    matched = []
    for pair, level in zip(space.pairs, step.levels, strict=True):
        kappa = TRUSTED_KAPPA * (pair.are_curves or pair.centres.is_surface)
        components = Components.initial(len(level.centres), level.cells, signed=False, kappa=kappa)
        matched.append(Matched(level.centres, level.data, level.cells.cpu().numpy(), components))
    state = from_warp(warp, problem)
    start = Settled(problem, replace(state, mean=state.parameters), tuple(matched))
    if (found := corrected(start, marks_of(start, body.guides, is_backward), None)) is None:
        return None
    problem, state = found[0].problem, found[0].state
    settled = Settled.of(problem, fit(problem, state, LastLevel(step), part_of(progress, 0.3, 0.95)))
    if not beats_chance(settled):
        return None
    return FittedBody.first(Origin(body, settled, is_backward), part_of(progress, 0.95, 1.0))


def beats_chance(settled: Settled) -> bool:
    """A dense tree is close to another wherever it lies."""
    gaps = NearestGaps(settled.matched[-1], settled.state)
    shift = on_device(np.full((3, 1), CHANCE_SHIFT / 3**0.5), gaps.positions.device)
    return gap_growth([gaps.squared_gaps(shift)], [gaps.squared_gaps()]) > CLEARLY_CLOSER
