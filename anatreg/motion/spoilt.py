"""Finds the frames whose outlines do not fit between their neighbours'."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import cKDTree

from anatreg.clouds.cloud import every_nth
from anatreg.motion.smoothing import FEWEST_TO_SMOOTH, spline_matrix

PROBES = 600
WORST = 0.02  # the share of a frame by which it is judged
TIMES_THE_USUAL, LEAST_MISS = 1.6, 0.05  # the second is in radii of the anatomy
USUAL = 2 / 3  # a quantile of the frames, past those of a pause
AT_AN_END = 2.0  # an open sequence's first and last frames are foreseen that much worse
MOST_SPOILT = 0.25  # of the frames
FORESIGHT = 0.01  # the weight of the spline's smoothness


def good_frames(clouds: Sequence[np.ndarray], tracks: np.ndarray, cyclic: bool) -> np.ndarray:
    """(K,), from each frame's (M, 3) points and the fitted (K, N, 3) tracks. The worst frame goes first."""
    is_good, outlines = np.ones(len(clouds), bool), _Outlines(clouds, tracks, cyclic)
    least = LEAST_MISS * np.linalg.norm(clouds[0].std(axis=0))
    while is_good.sum() >= FEWEST_TO_SMOOTH and (~is_good).sum() + 1 <= max(1, MOST_SPOILT * len(clouds)):
        frames = np.flatnonzero(is_good)
        misses = np.array([outlines.miss(frame, is_good) for frame in frames.tolist()])
        apart = np.roll(misses, 1 - int(misses.argmax()))[3:]  # a spoilt frame misleads the two beside it
        if misses.max() < max(TIMES_THE_USUAL * np.quantile(apart, USUAL), least):
            break
        is_good[frames[misses.argmax()]] = False
    return is_good


class _Outlines:
    def __init__(self, clouds: Sequence[np.ndarray], tracks: np.ndarray, cyclic: bool) -> None:
        self._tracks, self._cyclic = tracks, cyclic
        self._trees = [cKDTree(cloud, balanced_tree=False) for cloud in clouds]
        self._probes = [cloud[every_nth(len(cloud), PROBES)] for cloud in clouds]
        self._track_trees = [cKDTree(places) for places in tracks]

    def miss(self, frame: int, is_good: np.ndarray) -> float:
        """How far it lies from the closer of its two neighbours, once the others' motion has brought them to it."""
        count = len(is_good)
        are_others = is_good & (np.arange(count) != frame)
        others, foresight = np.flatnonzero(are_others), spline_matrix(are_others, self._cyclic, FORESIGHT)[frame]
        foreseen, steps = np.tensordot(foresight, self._tracks, 1), np.abs(others - frame)
        tree, misses = cKDTree(foreseen), []
        for other in others[np.argsort(np.minimum(steps, count - steps) if self._cyclic else steps)[:2]]:
            ways, theirs, ours = foreseen - self._tracks[other], self._probes[other], self._probes[frame]
            forth = self._trees[frame].query(theirs + ways[self._track_trees[other].query(theirs)[1]])[0]
            back = self._trees[other].query(ours - ways[tree.query(ours)[1]])[0]
            misses.append(max(np.sort(gaps)[-int(np.ceil(WORST * len(gaps))) :].mean() for gaps in (forth, back)))
        is_an_end = not self._cyclic and not others[0] < frame < others[-1]
        return min(misses) / (AT_AN_END if is_an_end else 1)
