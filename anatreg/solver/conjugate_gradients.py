"""The M-step of the transform: a weighted least-squares fit under the kernel's prior."""

import numpy as np
import torch
from torch import Tensor

from anatreg.clouds.clusters import Clusters
from anatreg.devices import on_device
from anatreg.priors.elastic import ElasticPrior
from anatreg.priors.field import Field
from anatreg.priors.waves import AFFINE_TERMS
from anatreg.terms.springs import Springs

LONG_WAVES = 200  # how many the preconditioner treats exactly


class Solver:
    """Minimises sum_j |u(mu_j) - target_j|^2_Dj + |parameters / deviations|^2 + elastic energy, by conjugate gradients.

    With a kernel G for the deviations, that is coherent point drift's (D G + I) W = D target, for u = G W. The elastic
    body's nodes are the last of the field's points.

    The long waves are pinned by thousands of points and the short ones by few, so plain CG would crawl. The
    preconditioner is the exact inverse for a small stand-in problem, with the springs of each cluster of centres
    lumped at its middle.
    """

    def __init__(
        self, field: Field, deviations: np.ndarray, clusters: Clusters, elastic: ElasticPrior | None = None
    ) -> None:
        self.field, self.clusters, self._elastic = field, clusters, elastic
        device, waves = field.positions.device, field.waves
        middles = torch.cat([clusters.middles, *([elastic.nodes] if elastic else [])], dim=1).cpu().numpy()
        self._nodes = slice(-elastic.nodes.shape[1] if elastic else None, None)
        share = min(1, LONG_WAVES / max(1, len(waves.wavenumbers))) ** (1 / 3)
        counts = [round(count * share) for count in waves.counts]
        long_waves = np.arange(len(waves.wavenumbers)).reshape(waves.counts)[: counts[0], : counts[1], : counts[2]]
        long = np.concatenate([np.arange(AFFINE_TERMS), AFFINE_TERMS + long_waves.ravel()])
        self._long = torch.as_tensor(long, device=device).expand(3, -1)
        self._features = on_device(np.vstack([np.ones_like(middles[0]), middles, waves.at(middles, counts)]), device)
        self.use_kernel(deviations)

    def use_kernel(self, deviations: np.ndarray) -> None:
        """`precondition_for` must follow."""
        self.deviations = on_device(deviations, device := self._features.device)
        features = self._features * self.deviations[self._long[0], None]
        basis, factor = torch.linalg.qr(features.cpu() if features.is_mps else features)  # MPS has no QR
        self._basis, self._factor = basis.to(device), factor[:, : self.clusters.count].contiguous().to(device)
        if self._elastic:
            at_nodes = factor[:, self._nodes].to(device)
            half = (self._elastic.stiffness.view(-1, at_nodes.shape[1]) @ at_nodes.T).view(3, at_nodes.shape[1], -1)
            self._elastic_system = (at_nodes @ half).flatten(0, 1)

    def precondition_for(self, springs: Springs) -> None:
        """Follows the springs' stiffness; a stale preconditioner slows the solver but does not change its answer."""
        lumped, size = self.clusters.sums(springs.matrices()), 3 * len(self._factor)
        system = (lumped.view(3, 1, 3, -1) * self._factor[:, None]).flatten(0, 2).mm(self._factor.T).view(size, size)
        if self._elastic:
            system += self._elastic_system
        system.diagonal().mul_(1 + 1e-4).add_(1)  # the first term keeps float32 from failing the factorisation
        self._cholesky = torch.linalg.cholesky_ex(system)[0]
        # The other waves get the system's diagonal, as if the springs filled a third of the box evenly.
        density = lumped[::4].sum() / float(self.field.waves.box.size.prod())
        self._damping = (self.deviations.square() * density).add_(1).reciprocal_()
        self._long_damping = self._damping[self._long[0]]

    def solve(self, springs: Springs, parameters: Tensor, displacements: Tensor, steps: int) -> tuple[Tensor, Tensor]:
        """Better parameters, and their displacements, from a warm start. Every step lowers the objective."""
        field, deviations, elastic, nodes = self.field, self.deviations, self._elastic, self._nodes
        forces = springs.forces(springs.targets - displacements)
        if elastic:
            forces[:, nodes] = elastic.forces(elastic.rest - displacements[:, nodes])
        residual = field.transposed(forces)
        residual.mul_(deviations).addcdiv_(parameters, deviations, value=-1)
        direction = self._precondition(residual)
        progress = _dot(direction, residual)
        for step in range(1, steps + 1):
            change = deviations * direction
            motion = field.displacements(change)
            forces = springs.forces(motion)
            if elastic:
                forces[:, nodes] = elastic.forces(motion[:, nodes])
            length = _dot(residual, direction) / _dot(direction, direction).add_(_dot(motion, forces)).clamp_min_(1e-30)
            parameters, displacements = parameters.addcmul(change, length), displacements.addcmul(motion, length)
            if step < steps:
                residual.addcmul_(direction.addcmul(deviations, field.transposed(forces)), length, value=-1)
                guess, previous = self._precondition(residual), progress.clamp_min_(1e-30)
                progress = _dot(guess, residual)
                direction = guess.addcmul_(direction, progress / previous)
        return parameters, displacements

    def _precondition(self, residual: Tensor) -> Tensor:
        long, basis, transposed = residual.gather(1, self._long), self._basis, self._basis.T
        inside = long.mm(basis)
        rest = long.addmm_(inside, transposed, alpha=-1).mul_(self._long_damping)
        half = torch.linalg.solve_triangular(self._cholesky, inside.view(-1, 1), upper=False)
        solved = torch.linalg.solve_triangular(self._cholesky.T, half, upper=True).view(3, -1)
        rest.addmm_(solved.addmm_(rest, basis, alpha=-1), transposed)
        return (residual * self._damping).scatter_(1, self._long, rest)


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return first.flatten().dot(second.flatten())
