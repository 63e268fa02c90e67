"""The M-step of a rigid transform."""

import torch
from torch import Tensor

from anatreg.priors.field import Field
from anatreg.priors.waves import AFFINE_TERMS
from anatreg.terms.springs import Springs


def rigid_step(field: Field, springs: Springs, parameters: Tensor, displacements: Tensor) -> tuple[Tensor, Tensor]:
    """One Gauss-Newton step on three angles and a shift. The step is applied as a true rotation, so nothing scales."""
    identity = torch.eye(3, device=parameters.device)
    generators = torch.linalg.cross(identity[:, None], identity[None]).mT  # (3, 3, 3): v -> e_k x v
    placed = field.positions + displacements
    motions = torch.cat([generators @ placed, identity[..., None].expand(3, 3, placed.shape[1])])
    responses = torch.stack([springs.forces(motion) for motion in motions]).flatten(1)
    system = responses @ motions.flatten(1).T
    # A straight vessel or a sphere leaves a turn free; the ridge keeps it where it is.
    system.diagonal().add_(1e-6 * system.diagonal().sum() + 1e-12)
    step = torch.linalg.solve_ex(system, responses @ (springs.targets - displacements).flatten())[0]
    skew = (step[:3, None, None] * generators).sum(0) / 2
    turn = torch.linalg.solve_ex(identity - skew, identity + skew)[0]  # Cayley's formula
    parameters = turn @ parameters
    parameters[:, 0] += step[3:]
    parameters[:, 1:AFFINE_TERMS] += turn - identity
    return parameters, field.displacements(parameters)
