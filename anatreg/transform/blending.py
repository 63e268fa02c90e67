"""One spline that follows each body's own transform inside it, and shears in the space between them.

A flow f takes that space along without folding it. Near the bodies, what the flow has missed is added:

    s(x) = f(x) + sum_b w_b (T_b(x) - f(x)) / (1 + sum_b w_b) - x,  w_b = (1 - t_b)^2 / t_b,

where t_b is the distance from body b over the `SKIN`. Between two people, organs can be in each other's way, and no
transform follows them all. Such bodies give up their own pairs of points, and keep only their outlines.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial import cKDTree

from anatreg.points import OrientedPoints
from anatreg.progress import Progress
from anatreg.transform.flow import REACH, Flow, Pairing, Pairs
from anatreg.transform.folding import eased, unfold
from anatreg.transform.lattice import ZERO_LAYERS, interpolating
from anatreg.transform.warp import Spline, Warp

NODES = 300_000
WIDTH_PER_RADIUS = 0.3  # of the largest body: the least width of the flow's first steps
PROBES = 2000  # of a body
# These are in node spacings.
SKIN = 3.0
PRESSED = 0.3  # the mean by which the flow misses a body that others are in the way of
OUTLINE_WIDTH = 3.0


def blended(warps: Sequence[Warp], regions: Sequence[Sequence[OrientedPoints]], progress: Progress) -> Spline:
    """Each of `regions` holds the surfaces and vessels of one body, on the fixed side."""
    clouds = [np.vstack([_some(kind).positions for kind in region]) for region in regions]
    images = [warp.to_moving(cloud) for warp, cloud in zip(warps, clouds, strict=True)]
    points, targets = np.vstack(clouds), np.vstack(images)
    radius = max(np.linalg.norm(own.std(axis=0)) for own in clouds)
    width = max(WIDTH_PER_RADIUS * radius, np.linalg.norm(targets - points, axis=1).mean())
    low, size = points.min(axis=0) - REACH * width, np.ptp(points, axis=0) + 2 * REACH * width
    spacing = (size.prod() / NODES) ** (1 / 3)
    nodes = low + spacing * np.moveaxis(np.indices(np.ceil(size / spacing).astype(int) + 1), 0, -1)

    progress("Joining", 0.0)
    flow = Flow(points, nodes)
    flow.run(lambda now: (now, targets), max(width, spacing), spacing)
    misses = _each(np.linalg.norm(flow.points - targets, axis=1), images)
    are_pressed = np.array([own.mean() > PRESSED * spacing for own in misses])
    if are_pressed.any():
        progress("Joining", 0.2)
        flow, narrower = Flow(points, nodes), OUTLINE_WIDTH * spacing
        flow.run(_by(_centres, images, are_pressed), max(width, narrower), narrower)
        flow.run(_by(_outlines, images, are_pressed), narrower, spacing)

    missed, weights = np.zeros_like(nodes), np.ones(nodes.shape[:3])
    for number in np.flatnonzero(~are_pressed).tolist():
        progress("Joining", 0.4 + 0.2 * number / len(warps))
        ends = np.array([clouds[number].min(axis=0), clouds[number].max(axis=0)]) - low
        first, last = (ends / spacing + [[-SKIN], [SKIN + 1]]).astype(int).clip(0, np.array(weights.shape) - 1)
        box = np.indices(last - first + 1).reshape(3, -1) + first[:, None]
        ways = (distances_outside(regions[number], nodes[tuple(box)]) / (SKIN * spacing)).clip(1e-4)
        near, own = tuple(box[:, ways < 1]), ((1 - ways) ** 2 / ways)[ways < 1]
        missed[near] += own[:, None] * (warps[number].to_moving(nodes[near]) - flow.nodes[near])
        weights[near] += own
    progress("Joining", 0.6)
    coefficients = unfold(eased(interpolating((flow.nodes + missed / weights[..., None] - nodes) / spacing)))
    return Spline(coefficients.numpy(), low - ZERO_LAYERS * spacing, np.full(3, spacing), np.eye(3))


def distances_outside(region: Sequence[OrientedPoints], points: np.ndarray) -> np.ndarray:
    """How far (N, 3) points lie from these structures: 0 inside an organ."""
    distances = np.full(len(points), np.inf)
    for kind in map(_some, region):
        gaps, nearest = cKDTree(kind.positions).query(points, eps=0.2)
        if kind.has_outside:
            heights = ((points - kind.positions[nearest]) * kind.directions[nearest]).sum(axis=1)
            gaps[heights < -gaps / 2] = 0  # past the edge of an open surface, a point is not behind it
        distances = np.minimum(distances, gaps)
    return distances


def _by(rule: Callable[[np.ndarray, np.ndarray], Pairs], images: list[np.ndarray], are_pressed: np.ndarray) -> Pairing:
    """The pressed bodies are paired by the `rule`, and the others point by point."""

    def pairing(points: np.ndarray) -> Pairs:
        bodies = zip(_each(points, images), images, are_pressed, strict=True)
        starts, ends = zip(
            *(rule(own, image) if is_pressed else (own, image) for own, image, is_pressed in bodies), strict=True
        )
        return np.vstack(starts), np.vstack(ends)

    return pairing


def _centres(points: np.ndarray, image: np.ndarray) -> Pairs:
    return points, points + image.mean(axis=0) - points.mean(axis=0)


def _outlines(points: np.ndarray, image: np.ndarray) -> Pairs:
    """Closest points, both ways."""
    points, image = points[::2], image[::2]
    starts = np.vstack([points, points[cKDTree(points).query(image)[1]]])
    return starts, np.vstack([image[cKDTree(image).query(points)[1]], image])


def _each(values: np.ndarray, bodies: list[np.ndarray]) -> list[np.ndarray]:
    return np.split(values, np.cumsum([len(own) for own in bodies[:-1]]))


def _some(points: OrientedPoints) -> OrientedPoints:
    return points.only(slice(None, None, -(-len(points) // PROBES)))
