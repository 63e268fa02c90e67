"""What the E-step asks of the transform."""

from dataclasses import dataclass, fields
from functools import cached_property

import torch
from torch import Tensor

from anatreg.mixture.cloud import dots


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
        gap.addcmul_(dots(gap, self.axes), self.axes, value=-1)
        return Springs(self.targets.addcdiv(gap, across, value=stiffness), self.axes, self.along, across)

    def forces(self, stretch: Tensor) -> Tensor:
        return (self.across * stretch).addcmul_(dots(stretch, self.axes), self._extra_along)

    def matrices(self) -> Tensor:
        """(9, M)."""
        matrices = (self._extra_along[:, None] * self.axes).flatten(0, 1)
        matrices[::4] += self.across
        return matrices

    @cached_property
    def _extra_along(self) -> Tensor:
        return (self.along - self.across) * self.axes
