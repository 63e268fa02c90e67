"""The local kernel's part in EM: its weights are estimated along with sigma, and it grows where matches ask for it."""

import numpy as np
import torch
from torch import Tensor

from anatreg.clouds.cloud import columns
from anatreg.priors.local import NARROWEST, LocalKernel
from anatreg.solver.em import EM
from anatreg.solver.lost_regions import SPREAD, pushes
from anatreg.terms.landmarks import Landmarks
from anatreg.terms.mixture import Mixture

AROUND = np.vstack([np.eye(3), -np.eye(3)])  # narrower Gaussians that give a push its shape, in widths
SEARCHES = 2  # in one level
CELLS_PER_WIDTH = 1.5
NEEDLESS = 0.02  # a weight, in widths
AFTER_A_SEARCH = 0.05  # of the usual widening
FINE = 0.5  # a cell, in widths, that is fine enough for a search
ANNEALING = 0.1  # what is left of the widening after each estimate


class Adaptation:
    def __init__(self, em: EM, cell: float) -> None:
        self._em, self._width, self._searches = em, max(NARROWEST, CELLS_PER_WIDTH * cell), SEARCHES
        self._widening, self._may_search = 0.0, cell < FINE * self._width

    def reweight(self) -> None:
        em = self._em
        if em.local:
            em.kernel = em.local.kernel = em.local.reweighted(em.coefficients)
            self._widen(ANNEALING * self._widening)

    def narrow(self) -> bool:
        """Whether the kernel has narrowed anywhere new."""
        em, self._searches = self._em, self._searches - 1
        is_needed = em.kernel.weights > NEEDLESS * em.kernel.widths
        kept, coefficients = em.kernel.only(is_needed), em.coefficients[:, is_needed]
        grown = self._with_pulls(kept) if self._searches >= 0 else kept
        shifts = coefficients[:, :0]
        if len(grown) == len(kept):
            grown, shifts = self._with_pushes(kept)
            coefficients = torch.cat([coefficients, shifts], dim=1)
        if len(grown) > len(kept) or len(kept) < len(is_needed):
            em.use_local_kernel(grown, torch.nn.functional.pad(coefficients, (0, len(grown) - coefficients.shape[1])))
        if len(grown) > len(kept):
            self._widen(AFTER_A_SEARCH if shifts.numel() else 1.0)
        return len(grown) > len(kept)

    def _with_pulls(self, kernel: LocalKernel) -> LocalKernel:
        """With Gaussians where matches pull one way together. Each kind of structure is judged by its own noise."""
        em, marks, kinds = self._em, [], []
        for term, span in zip(em.terms, em.spans, strict=True):
            gaps, held = em.springs.targets[:, span] - em.displacements[:, span], em.springs.along[span]
            if isinstance(term, Mixture):
                kinds.append((term, _pulls(term.positions, *term.across_the_anatomy(gaps))))
            elif isinstance(term, Landmarks):
                marks.append(_pulls(term.positions, gaps, held, torch.ones_like(held)))
        for term, pulls in kinds:
            sigma = float(term.components.variances.amin()) ** 0.5
            kernel = kernel.grown(torch.cat([pulls, *marks], dim=1), self._width, sigma, term.centres.is_surface)
        return kernel

    def _with_pushes(self, kernel: LocalKernel) -> tuple[LocalKernel, Tensor]:
        """With a Gaussian for each push that a search finds, and their (3, B) coefficients."""
        em, width, found = self._em, self._width, [np.empty((0, 6))]
        for term, span in zip(em.terms, em.spans, strict=True):
            if self._may_search and isinstance(term, Mixture) and not term.centres.is_surface:
                found += _pushes_in(term, em.displacements[:, span], width)
        self._may_search, device = False, em.displacements.device
        middles, shifts = np.hsplit(np.vstack(found), 2)
        around = (middles[:, None] + width * AROUND).reshape(-1, 3)
        kernel = kernel.with_more(columns(middles, device), SPREAD * width).with_more(columns(around, device), width)
        return kernel, columns(shifts, device)

    def _widen(self, share: float) -> None:
        """Where the field is in doubt, so are the partners: sigma^2 grows by a share of the kernel's variance."""
        em, self._widening = self._em, share
        assert em.local
        variances = em.local.variances() * share
        for term, span in zip(em.terms, em.spans, strict=True):
            if isinstance(term, Mixture):
                term.widening = variances[span]


def _pulls(positions: Tensor, gaps: Tensor, stiffness: Tensor, is_sure: Tensor) -> Tensor:
    return torch.cat([positions, gaps * stiffness, stiffness[None], is_sure[None]])


def _pushes_in(tree: Mixture, displacements: Tensor, width: float) -> list[np.ndarray]:
    """(6,) each: where it lies at rest, and its shift."""
    if tree.components.trust < 1:
        return []
    data = tree.level.data
    sides = (tree.positions + displacements, tree.matched.axes), (data.positions, data.directions)
    centres, partners = (torch.cat([places / width, axes]).T.cpu().numpy() for places, axes in sides)
    noise = (tree.centres.radii / 2).maximum(3 * tree.components.variances.amin().sqrt()).cpu().numpy() / width
    at_rest = tree.positions.T.cpu().numpy()
    return [np.r_[at_rest[members].mean(axis=0), width * shift] for members, shift in pushes(centres, partners, noise)]
