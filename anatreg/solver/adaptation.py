"""The local kernel's part in EM: its weights are estimated along with sigma, and it grows where matches ask for it."""

import torch

from anatreg.priors.local import NARROWEST
from anatreg.solver.em import EM
from anatreg.terms.landmarks import Landmarks
from anatreg.terms.mixture import Mixture

SEARCHES = 2  # in one level
CELLS_PER_WIDTH = 1.5
NEEDLESS = 0.02  # a weight, in widths
ANNEALING = 0.3  # what is left of the widening after each estimate


class Adaptation:
    def __init__(self, em: EM, cell: float) -> None:
        self._em, self._width, self._searches = em, max(NARROWEST, CELLS_PER_WIDTH * cell), SEARCHES
        self._widening = 0.0

    def reweight(self) -> None:
        em = self._em
        if em.local:
            em.kernel = em.local.kernel = em.local.reweighted(em.coefficients)
            self._widen(ANNEALING * self._widening)

    def narrow(self) -> bool:
        """Whether the kernel has narrowed anywhere new."""
        em, self._searches = self._em, self._searches - 1
        if self._searches < 0:
            return False
        pulls, sigmas = [], []
        for term, span in zip(em.terms, em.spans, strict=True):
            gaps, held = em.springs.targets[:, span] - em.displacements[:, span], em.springs.along[span]
            if isinstance(term, Mixture):
                gaps, held = term.across_the_anatomy(gaps)
                sigmas.append(term.components.variances.amin().sqrt())
            if isinstance(term, Mixture | Landmarks):
                pulls.append(torch.cat([term.positions, gaps * held, held[None]]))
        is_needed = em.kernel.weights > NEEDLESS * em.kernel.widths
        kept, coefficients = em.kernel.only(is_needed), em.coefficients[:, is_needed]
        grown = kept.grown(torch.cat(pulls, dim=1), self._width, float(min(sigmas)))
        if len(grown) > len(kept) or len(kept) < len(is_needed):
            em.use_local_kernel(grown, torch.nn.functional.pad(coefficients, (0, len(grown) - len(kept))))
        if len(grown) > len(kept):
            self._widen(1.0)
        return len(grown) > len(kept)

    def _widen(self, share: float) -> None:
        """Where the field is in doubt, so are the partners: sigma^2 grows by a share of the kernel's variance."""
        em, self._widening = self._em, share
        assert em.local
        variances = em.local.variances() * share
        for term, span in zip(em.terms, em.spans, strict=True):
            if isinstance(term, Mixture):
                term.widening = variances[span]
