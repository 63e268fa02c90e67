"""The M-step of the transform: a weighted least-squares fit under the kernel's prior."""

from dataclasses import dataclass, fields

import torch
from torch import Tensor

from anatreg.mixture.cloud import Clusters
from anatreg.mixture.field import AFFINE_TERMS, Field, affine_terms

LONG_WAVES = 700  # how many the preconditioner treats exactly


@dataclass(frozen=True)
class Springs:
    """Each centre is pulled to its target with stiffness D_j = across I + (along - across) m_j m_j^T."""

    targets: Tensor  # (3, M), as displacements
    axes: Tensor  # (3, M)
    along: Tensor  # (M,)
    across: Tensor  # (M,)

    @classmethod
    def tying(cls, targets: Tensor, stiffness: float) -> "Springs":
        """Springs that pull alike in every direction."""
        stiffnesses = torch.full_like(targets[0], stiffness)
        return cls(targets, torch.zeros_like(targets), stiffnesses, stiffnesses)

    def joined(self, others: "Springs | None") -> "Springs":
        if others is None or not len(others.along):
            return self
        return Springs(*(torch.cat([getattr(self, f.name), getattr(others, f.name)], dim=-1) for f in fields(self)))

    def held_across(self, rest: Tensor, stiffness: float) -> "Springs":
        """With a second spring for each centre, toward `rest`, that acts only across its axis."""
        if not stiffness:
            return self
        gap, across = rest - self.targets, self.across + stiffness
        gap -= (gap * self.axes).sum(0) * self.axes
        return Springs(self.targets + gap * (stiffness / across), self.axes, self.along, across)

    def forces(self, stretch: Tensor) -> Tensor:
        return torch.addcmul(
            self.across * stretch, (self.along - self.across) * (stretch * self.axes).sum(0), self.axes
        )

    def matrices(self) -> Tensor:
        """(3, 3, M)."""
        identity = torch.eye(3, device=self.axes.device)[..., None]
        return self.across * identity + (self.along - self.across) * self.axes[:, None] * self.axes


class Solver:
    """Minimises sum_j |u(mu_j) - target_j|^2_Dj + |parameters / deviations|^2 by conjugate gradients.

    The long waves are pinned by thousands of points and the short ones by few, so plain CG would crawl. The
    preconditioner is the exact inverse for a small stand-in problem, with the springs of each cluster of centres
    lumped at its middle.
    """

    def __init__(self, field: Field, deviations: Tensor, clusters: Clusters) -> None:
        self.field, self.deviations, self.clusters = field, deviations, clusters
        waves = field.waves
        share = (LONG_WAVES / len(waves.wavenumbers)) ** (1 / 3)
        counts = [min(count, round(count * share)) for count in waves.counts]
        numbers = torch.arange(len(waves.wavenumbers), device=waves.device).view(waves.counts)
        long_waves = numbers[: counts[0], : counts[1], : counts[2]].flatten()
        self._long = torch.cat([torch.arange(AFFINE_TERMS, device=waves.device), AFFINE_TERMS + long_waves])
        features = torch.cat([affine_terms(clusters.positions).T, waves.at(clusters.positions, counts)], dim=1)
        # On the host, as MPS has no QR; it runs once per kernel.
        basis, factor = torch.linalg.qr((features * deviations[self._long]).T.cpu())
        self._basis, self._factor = basis.to(waves.device), factor.to(waves.device)

    def precondition_for(self, springs: Springs) -> None:
        """Follows the springs' stiffness; a stale preconditioner slows the solver but does not change its answer."""
        rank, lumped = len(self._factor), self.clusters.sums(springs.matrices().flatten(0, 1))
        blocks = (self._factor * lumped[:, None]).flatten(0, 1) @ self._factor.T
        system = blocks.view(3, 3, rank, rank).transpose(1, 2).reshape(3 * rank, 3 * rank)
        system.diagonal().mul_(1 + 1e-4).add_(1)  # the first term keeps float32 from failing the factorisation
        self._cholesky = torch.linalg.cholesky_ex(system)[0]
        # The other waves get the system's diagonal, as if the springs filled a third of the box evenly.
        density = (springs.along + 2 * springs.across).sum() / float(self.field.waves.box.size.prod())
        self._damping = 1 / (1 + density * self.deviations.square())

    def solve(self, springs: Springs, parameters: Tensor, displacements: Tensor, steps: int) -> tuple[Tensor, Tensor]:
        """Better parameters, and their displacements, from a warm start. Every step lowers the objective."""
        field, deviations = self.field, self.deviations
        whitened = parameters / deviations
        residual = deviations * field.transposed(springs.forces(springs.targets - displacements)) - whitened
        direction, previous = torch.zeros_like(residual), residual.new_ones(())
        for step in range(1, steps + 1):
            guess = self._precondition(residual)
            progress = _dot(guess, residual)
            direction = torch.addcmul(guess, direction, progress / previous)
            motion = field.displacements(deviations * direction)
            forces = springs.forces(motion)
            length = _dot(residual, direction) / (_dot(direction, direction) + _dot(motion, forces)).clamp_min(1e-30)
            whitened.addcmul_(direction, length)
            if step < steps:
                residual.addcmul_(torch.addcmul(direction, deviations, field.transposed(forces)), -length)
            displacements = torch.addcmul(displacements, motion, length)
            previous = progress.clamp_min(1e-30)
        return whitened * deviations, displacements

    def _precondition(self, residual: Tensor) -> Tensor:
        inside = residual[:, self._long] @ self._basis
        rest = residual.index_add(1, self._long, inside @ self._basis.T, alpha=-1) * self._damping
        half = torch.linalg.solve_triangular(self._cholesky, inside.view(-1, 1), upper=False)
        solved = torch.linalg.solve_triangular(self._cholesky.T, half, upper=True).view(3, -1)
        return rest.index_add_(1, self._long, (solved - rest[:, self._long] @ self._basis) @ self._basis.T)


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return first.flatten() @ second.flatten()
