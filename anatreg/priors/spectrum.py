"""The kernel as a spectrum, and its estimation from the data. This is what stands in for a stiffness to tune.

The field has a typical amplitude in each octave of wavelength. MacKay's update of the marginal likelihood scales each
amplitude until the energy that the fit puts into that octave equals the number of its waves that the data determine.
It is a few numbers, updated between iterations, so it lives on the host.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from anatreg.clouds.cloud import every_nth
from anatreg.priors.field import Field
from anatreg.priors.waves import AFFINE_TERMS, Waves
from anatreg.terms.springs import Springs

OCTAVES = 8
LOG_WAVENUMBERS = math.log(2) * np.arange(OCTAVES)
LONGEST = 2.0  # the wavenumber, in radians per radius of the anatomy, below which the spectrum is flat
STRAIN = 0.15  # the prior's deviation for each entry of the affine matrix
MOST_STRAIN = 0.17  # amplitude times wavenumber; under a softer kernel a beating heart slides
VAGUE, SHARP = 0.65, 0.85  # the share of a match's variance that its partners agree on
NEGLIGIBLE = 1e-3  # amplitude, in radii
SPARE_OCTAVES = 0.6
PRIOR_WAVES = 3.0  # an octave with fewer determined waves than this keeps about the amplitude it has
SAMPLES = 1100  # springs that stand for all of them
PACE = 0.9  # MacKay's own, 0.5, would need twice the updates
STEEPEST_FALL = 4.0  # in log amplitude per octave: from further down, an octave would not come back


@dataclass(frozen=True)
class Spectrum:
    log_amplitudes: np.ndarray  # (OCTAVES,), at wavenumbers 1, 2, 4, ...

    @classmethod
    def supple(cls) -> "Spectrum":
        """Soft enough to find a full breath, as the search for correspondence needs."""
        return cls(math.log(0.3) - 1.3 * LOG_WAVENUMBERS)

    def times(self, factor: float) -> "Spectrum":
        return Spectrum(self.log_amplitudes + math.log(factor))

    def deviations(self, waves: Waves) -> np.ndarray:
        """(4 + waves,): the prior's deviation of each parameter."""
        return np.concatenate([[1, STRAIN, STRAIN, STRAIN], self._of_waves(*_octaves(waves))], dtype=np.float32)

    def shortest_wave(self) -> float:
        """The wavelength past which the field has nothing worth a finer lattice."""
        fades_at = np.interp(-math.log(NEGLIGIBLE), -self.log_amplitudes[2:], np.arange(2, OCTAVES))
        return 2 * math.pi / 2 ** (fades_at + SPARE_OCTAVES)

    def fitted_to(self, field: Field, parameters: Tensor, information: Springs, sharpness: float) -> "Spectrum":
        """One update, for `parameters` that were solved under this spectrum."""
        # While matches are vague the fit lags behind the true deformation, and would suggest too stiff a kernel.
        confidence = min(max((sharpness - VAGUE) / (SHARP - VAGUE), 0), 1)
        ratios = self._excess(field, parameters, information) if confidence else 1
        updated = self.log_amplitudes + confidence * PACE * np.log(ratios)
        # Strain must not grow toward short waves, or they would chase noise.
        updated = np.minimum(updated, math.log(MOST_STRAIN) - LOG_WAVENUMBERS)
        falls = STEEPEST_FALL * np.arange(OCTAVES)
        updated = np.maximum.accumulate(updated + falls) - falls
        updated[1:] = np.minimum.accumulate((updated + LOG_WAVENUMBERS)[1:]) - LOG_WAVENUMBERS[1:]
        return Spectrum(updated.clip(-16))

    def _excess(self, field: Field, parameters: Tensor, information: Springs) -> np.ndarray:
        """Each octave's energy over the number of its waves that the data determine."""
        octave, fraction = _octaves(field.waves)
        variances = self._of_waves(octave, fraction) ** 2
        energies, powers, counts = (
            np.bincount(octave, values * (1 - fraction), OCTAVES) + np.bincount(octave + 1, values * fraction, OCTAVES)
            for values in (parameters[:, AFFINE_TERMS:].square().sum(0).cpu().numpy() / variances, variances, 1)
        )
        some = every_nth(len(information.along), SAMPLES)
        samples = torch.cat([field.positions[:, some], information.matrices()[:, some]]).cpu().numpy()
        volume, present, determined = field.waves.box.size.prod(), counts > 0, np.zeros(OCTAVES)
        cells, signals = (volume / counts[present].clip(1)) ** (1 / 3), some.step * powers[present] / volume
        determined[present] = _determined(samples[:3], samples[3:], cells, signals)
        return (energies + PRIOR_WAVES) / (determined + PRIOR_WAVES)

    def _of_waves(self, octave: np.ndarray, fraction: np.ndarray) -> np.ndarray:
        # The power of an octave is shared among its waves, whose number grows with the cube of the wavenumber.
        logs = (self.log_amplitudes + math.log(2 * math.pi**2) / 2 - 1.5 * LOG_WAVENUMBERS).astype(np.float32)
        return np.exp(logs[octave] + np.diff(logs)[octave] * fraction)


def _octaves(waves: Waves) -> tuple[np.ndarray, np.ndarray]:
    """The octave below each wave, and how far it is to the next."""
    place = np.minimum(np.log2(waves.wavenumbers**2 + LONGEST**2) / 2, OCTAVES - 1.001)
    return place.astype(np.intp), place - np.floor(place)


def _determined(positions: np.ndarray, matrices: np.ndarray, cells: np.ndarray, signals: np.ndarray) -> np.ndarray:
    """How many of each octave's waves the data determine, counted as if each wave lived in one cube of its `cells`.

    A cube whose springs, times the octave's signal, sum to Q determines 3 - trace (I + Q)^-1 of its three components.
    """
    index = ((positions - positions.min(axis=1, keepdims=True))[:, None] / cells[:, None]).astype(np.intp)
    side = int(index.max()) + 1
    keys = ((np.arange(len(cells))[:, None] * side + index[0]) * side + index[1]) * side + index[2]
    keys, cubes = np.unique(keys.ravel(), return_inverse=True)
    a, b, c, d, e, f = (np.bincount(cubes, np.outer(signals, matrices[row]).ravel()) for row in (0, 1, 2, 4, 5, 8))
    a, d, f = a + 1, d + 1, f + 1
    minors = d * f - e * e, a * f - c * c, a * d - b * b
    determinant = a * minors[0] + b * (c * e - b * f) + c * (b * e - c * d)
    undetermined = ((minors[0] + minors[1] + minors[2]) / determinant.clip(1)).clip(0, 3)
    return 0.8 * np.bincount(keys // side**3, 3 - undetermined)  # the longer waves have already taken about a fifth
