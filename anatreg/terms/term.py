"""What the solver asks of any kind of evidence."""

from collections.abc import Callable
from typing import Protocol

from torch import Tensor

from anatreg.terms.springs import Springs


class Term(Protocol):
    """A summand of -log p(u | data) that depends on the displacement u at a few points."""

    positions: Tensor  # (3, N), those points

    def springs(self, displacements: Tensor, jacobians: Callable[[], Tensor], iteration: int) -> Springs:
        """The weighted least-squares problem that stands for the term near these (3, N) displacements."""
