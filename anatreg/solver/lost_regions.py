"""Finds where a few vessels were pushed so far that EM cannot draw them back. Lengths are in kernel widths.

In a dense tree such vessels lie beside wrong partners, which pull every way. So the shift is searched for instead.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import cKDTree

NEIGHBOURS = 24
LOST_SHARE = 0.45  # of a place's neighbours
TRIES = 3
SHIFTS = np.indices((9, 9, 9)).reshape(3, -1).T / 4 - 1
SHIFTS = SHIFTS[np.linalg.norm(SHIFTS, axis=1) < 1.1]
SPREAD, TOLERANCE = 1.3, 0.2  # of a push, and of a match
FOUND, GAIN = 0.45, 0.19  # the mean fit after a shift, and how much better it is than with none


def pushes(centres: np.ndarray, data: np.ndarray, noise: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The centres at the heart of each push, and its shift. Rows hold a position and a tangent.

    A centre is lost if it lies further from any vessel than its `noise`.
    """
    tree = cKDTree(data[:, :3])

    def squared_gaps(places: np.ndarray, tangents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Across the nearest vessel, and the squared cosine to it."""
        partners = data[tree.query(places)[1]]
        offsets = partners[..., :3] - places
        squares = np.square(offsets).sum(-1) - 0.9 * np.square((offsets * partners[..., 3:]).sum(-1))
        return squares, np.square((partners[..., 3:] * tangents).sum(-1))

    squares = squared_gaps(centres[:, :3], centres[:, 3:])[0]
    is_lost = (squares > np.maximum(noise, TOLERANCE / 1.4) ** 2) & (
        squares < 1
    )  # further out, the other side has no vessels
    near = cKDTree(centres[:, :3]).query(centres[is_lost, :3], min(NEIGHBOURS, len(centres)))[1]
    shares = is_lost[near].mean(axis=-1)
    for _ in range(TRIES):
        if not shares.size or shares.max() < LOST_SHARE:
            return
        members = near[shares.argmax()]
        places, tangents = centres[members, :3], centres[members, 3:]
        middle = places[is_lost[members]].mean(axis=0)
        falloff = np.exp(-np.square(places - middle).sum(axis=1) / (2 * SPREAD**2))
        squares, agreement = squared_gaps(places + SHIFTS[:, None] * falloff[:, None], tangents)
        fits = (agreement * np.exp(-squares / (2 * TOLERANCE**2))).mean(axis=1)
        if fits.max() > max(FOUND, fits[len(SHIFTS) // 2] + GAIN):
            yield members[is_lost[members]], SHIFTS[fits.argmax()]
        shares[np.linalg.norm(centres[is_lost, :3] - middle, axis=1) < 2] = 0
