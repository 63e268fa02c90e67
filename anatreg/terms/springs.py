"""What the E-step asks of the transform."""

import torch
from torch import Tensor

from anatreg.clouds.cloud import dots


class Springs:
    """Each centre is pulled to its target with stiffness D_j = across I + (along - across) m_j m_j^T."""

    def __init__(self, targets: Tensor, axes: Tensor, along: Tensor, across: Tensor) -> None:
        """`targets`, as displacements, and `axes` are (3, M)."""
        self.targets, self.axes, self.along, self.across = targets, axes, along, across
        self._extra_along = (along - across) * axes

    @classmethod
    def tying(cls, targets: Tensor, stiffness: float) -> "Springs":
        """Springs that pull alike in every direction."""
        stiffnesses = torch.full_like(targets[0], stiffness)
        return cls(targets, torch.zeros_like(targets), stiffnesses, stiffnesses)

    def joined(self, others: "Springs | None") -> "Springs":
        if others is None or not len(others.along):
            return self
        parts = ((springs.targets, springs.axes, springs.along, springs.across) for springs in (self, others))
        return Springs(*(torch.cat(pair, dim=-1) for pair in zip(*parts, strict=True)))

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
