"""The kernel as a spectrum, and its estimation from the data. This is what stands in for a stiffness to tune.

The field has a typical amplitude in each octave of wavelength. MacKay's update of the marginal likelihood scales each
amplitude until the energy that the fit puts into that octave equals the number of its waves that the data determine.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from anatreg.mixture.field import AFFINE_TERMS, Field, Waves
from anatreg.mixture.solver import Springs

OCTAVES = 8
LONGEST = 2.0  # the wavenumber, in radians per radius of the anatomy, below which the spectrum is flat
STRAIN = 0.15  # the prior's deviation for each entry of the affine matrix
MOST_STRAIN = 0.25  # amplitude times wavenumber
VAGUE, SHARP = 0.65, 0.85  # the share of a match's variance that its partners agree on
FIRST_OVERTONE, OVERTONE = 4, 2.0  # an octave, and a factor
NEGLIGIBLE = 1e-3  # amplitude, in radii
SPARE_OCTAVES = 1.5
PRIOR_WAVES = 3.0  # an octave with fewer determined waves than this keeps about the amplitude it has


@dataclass(frozen=True)
class Spectrum:
    log_amplitudes: Tensor  # (OCTAVES,), at wavenumbers 1, 2, 4, ...

    @classmethod
    def supple(cls, device: torch.device) -> "Spectrum":
        """Soft enough to find a full breath, as the search for correspondence needs."""
        return cls(math.log(0.3) - 1.3 * math.log(2) * torch.arange(OCTAVES, device=device))

    def deviations(self, waves: Waves) -> Tensor:
        """(4 + waves,): the prior's deviation of each parameter."""
        wavenumbers, octave, fraction = _octaves(waves)
        amplitudes = torch.lerp(self.log_amplitudes[octave], self.log_amplitudes[octave + 1], fraction).exp()
        bends = amplitudes * (2 * math.pi**2 / wavenumbers**3).sqrt() if waves.bends else 1e-9 * amplitudes
        return torch.cat([bends.new_tensor([1, STRAIN, STRAIN, STRAIN]), bends])

    def shortest_wave(self) -> float:
        """The wavelength past which the field has nothing worth a finer lattice."""
        significant = torch.nonzero(self.log_amplitudes > math.log(NEGLIGIBLE)).flatten().tolist()
        return 2 * math.pi / 2 ** (max([2, *significant]) + SPARE_OCTAVES)

    def fitted_to(self, field: Field, parameters: Tensor, information: Springs, sharpness: Tensor) -> "Spectrum":
        """One update, for `parameters` that were solved under this spectrum."""
        _, octave, fraction = _octaves(field.waves)
        variances = self.deviations(field.waves)[AFFINE_TERMS:].square()
        values = torch.stack(
            [parameters[:, AFFINE_TERMS:].square().sum(0) / variances, variances, torch.ones_like(variances)]
        )
        by_octave = values.new_zeros(3, OCTAVES).index_add_(1, octave, values * (1 - fraction))
        energies, powers, counts = by_octave.index_add_(1, octave + 1, values * fraction)
        volume, matrices = float(field.waves.box.size.prod()), information.matrices().flatten(0, 1)
        determined = [
            _determined(field.positions, matrices * power / volume, (volume / max(count, 1)) ** (1 / 3))
            if count
            else torch.zeros_like(power)
            for power, count in zip(powers, counts.tolist(), strict=True)
        ]
        # While matches are vague the fit lags behind the true deformation, and would suggest too stiff a kernel.
        confidence = ((sharpness - VAGUE) / (SHARP - VAGUE)).clamp(0, 1)
        ratios = (energies + PRIOR_WAVES) / (torch.stack(determined) + PRIOR_WAVES)
        updated = self.log_amplitudes + confidence * ratios.log() / 2
        # Strain must not grow toward short waves, or they would chase noise.
        slope = math.log(2) * torch.arange(OCTAVES, device=updated.device)
        updated = torch.minimum(updated, math.log(MOST_STRAIN) - slope)
        # A strong bend has overtones, of about its amplitude times its strain. Without them it overshoots and folds.
        for higher in range(FIRST_OVERTONE, OCTAVES):
            overtone = 2 * updated[higher - 1] + slope[higher - 1] + math.log(OVERTONE)
            updated[higher] = torch.maximum(updated[higher], overtone)
        updated[1:] = (updated + slope)[1:].cummin(0)[0] - slope[1:]
        return Spectrum(updated.clamp_min(-16))


def _octaves(waves: Waves) -> tuple[Tensor, Tensor, Tensor]:
    wavenumbers = (waves.wavenumbers.square() + LONGEST**2).sqrt()
    place = wavenumbers.log2().clamp(0, OCTAVES - 1.001)
    return wavenumbers, place.long(), place.frac()


def _determined(positions: Tensor, signal_to_noise: Tensor, cell: float) -> Tensor:
    """How many of an octave's waves the data determine, counted as if each wave lived in one cube of side `cell`.

    A cube whose springs sum to Q determines 3 - trace (I + Q)^-1 of its three components.
    """
    index = ((positions - positions.amin(1, keepdim=True)) / cell).long()
    _, rows, columns = shape = (index.amax(1) + 1).tolist()
    sums = signal_to_noise.new_zeros(9, math.prod(shape))
    a, b, c, _, d, e, _, _, f = sums.index_add_(1, (index[0] * rows + index[1]) * columns + index[2], signal_to_noise)
    a, d, f = a + 1, d + 1, f + 1
    minors = d * f - e * e, a * f - c * c, a * d - b * b
    determinant = a * minors[0] + b * (c * e - b * f) + c * (b * e - c * d)
    undetermined = ((minors[0] + minors[1] + minors[2]) / determinant.clamp_min(1)).clamp(0, 3)
    return 0.8 * (3 - undetermined).sum()  # the longer waves have already taken about a fifth
