"""The displacement at the mixture's centres."""

from copy import copy

import numpy as np
import torch
from torch import Tensor

from anatreg.devices import on_device
from anatreg.priors.waves import AFFINE_TERMS, BORDER, SplineMap, Waves
from anatreg.transform.lattice import SplineSampler

DEGREE = 2  # follows the waves about as closely as the cubic spline that is saved, with 27 nodes a point for 64


class Field:
    """The linear map from parameters (3, 4 + waves) to displacements (3, M) at `positions` (3, M)."""

    def __init__(self, waves: Waves, positions: Tensor) -> None:
        self.waves = waves
        if waves.bends:
            # The anatomy touches only the middle of the lattice.
            skipped = (BORDER + waves.box.margin / waves.spacing - 2).astype(int)
            used = tuple(slice(count, -count or None) for count in skipped.tolist())
            self._spline = SplineMap(waves, DEGREE, positions.device, used)
            last = np.array(self._spline.shape) - 2.0
            bounds = np.stack([waves.origin + skipped * waves.spacing, 1 / waves.spacing, last])
            self._first, self._per_length, self._last = on_device(bounds, positions.device)
        self._sample_at(positions)

    def at(self, positions: Tensor) -> "Field":
        """The same field at other points of the anatomy."""
        other = copy(self)
        other._sample_at(positions)
        return other

    def displacements(self, parameters: Tensor) -> Tensor:
        if not self.waves.bends:
            return parameters @ self._affine_terms
        bends = self._sampler.sample(self._spline.coefficients(parameters[:, AFFINE_TERMS:]))
        return torch.addmm(bends.T, parameters[:, :AFFINE_TERMS], self._affine_terms)

    def transposed(self, forces: Tensor) -> Tensor:
        affine = torch.nn.functional.linear(forces, self._affine_terms)
        if not self.waves.bends:
            return affine
        return torch.cat([affine, self._spline.transposed(self._sampler.splat(forces.T))], dim=1)

    def jacobians(self, parameters: Tensor) -> Tensor:
        """(3, 3, M or 1): d(x + u)_i / dx_j, by central differences, which is ample for turning directions."""
        linear = (parameters[:, 1:AFFINE_TERMS] + torch.eye(3, device=parameters.device))[..., None]
        if not self.waves.bends:
            return linear
        nodes = self._spline.coefficients(parameters[:, AFFINE_TERMS:])
        slopes = nodes.new_zeros(*nodes.shape[:3], 3, 3)
        for axis, count in enumerate(self._spline.shape):
            ahead, behind = nodes.narrow(axis, 2, count - 2), nodes.narrow(axis, 0, count - 2)
            slopes.select(3, axis).narrow(axis, 1, count - 2).copy_(ahead - behind)
        differences = self._sampler.sample(slopes.flatten(3)).T.contiguous().view(3, 3, -1).transpose(0, 1)
        return torch.addcmul(linear, differences, self._per_length[:, None], value=0.5)

    def _sample_at(self, positions: Tensor) -> None:
        self.positions, self._affine_terms = positions, torch.cat([torch.ones_like(positions[:1]), positions])
        if self.waves.bends:
            coordinates = ((positions.T - self._first) * self._per_length).clamp_min_(1).minimum(self._last)
            self._sampler = SplineSampler(coordinates, self._spline.shape, DEGREE)
