"""What the E-step asks of the transform."""

from collections.abc import Sequence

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

    @classmethod
    def joined(cls, parts: Sequence["Springs"], count: int) -> "Springs":
        """One after another, and slack ones up to `count`."""
        slack = count - sum(len(part.along) for part in parts)
        if len(parts) == 1 and not slack:
            return parts[0]
        values = zip(*((part.targets, part.axes, part.along, part.across) for part in parts), strict=True)
        return cls(*(torch.cat([*own, own[0].new_zeros(*own[0].shape[:-1], slack)], dim=-1) for own in values))

    def forces(self, stretch: Tensor) -> Tensor:
        return (self.across * stretch).addcmul_(dots(stretch, self.axes), self._extra_along)

    def matrices(self) -> Tensor:
        """(9, M)."""
        matrices = (self._extra_along[:, None] * self.axes).flatten(0, 1)
        matrices[::4] += self.across
        return matrices
