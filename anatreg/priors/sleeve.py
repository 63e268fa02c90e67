"""The tissue around vessels that do not fill a volume. Lengths are in radii of the anatomy.

A single vessel, or a flat tree, shows nothing of the strain across it. Left free, the fit would squash that tissue to
flatten the centerline's noise. So spokes e across the vessels keep their length, with the energy

    mean ((u(x + w e) - u(x - w e)) . e / (2 w))^2 / (2 USUAL_STRAIN^2).
"""

import numpy as np
from scipy.linalg import block_diag, null_space

from anatreg.clouds.cloud import Cloud, columns, every_nth
from anatreg.devices import on_device
from anatreg.priors.elastic import ElasticPrior

FLAT = 0.12  # the least spread of a tree that shows the strain in all directions
WIDTH, STATIONS = 0.15, 8
USUAL_STRAIN = 0.02
SPOKES = np.array([[np.cos(angle), np.sin(angle)] for angle in np.arange(3) * np.pi / 3])


def sleeve_around(centres: Cloud) -> ElasticPrior | None:
    """None for a surface, and for a tree that needs none."""
    if centres.is_surface:
        return None
    some, device = every_nth(len(centres), 10 * STATIONS), centres.positions.device
    points, tangents = (values[:, some].T.cpu().numpy() for values in (centres.positions, centres.directions))
    if np.linalg.eigvalsh(np.cov(points.T))[0] > FLAT**2:
        return None
    stations = every_nth(len(points), STATIONS)
    spokes = np.vstack([SPOKES @ null_space(tangent[None]).T for tangent in tangents[stations]])
    ends = np.stack([spokes, -spokes], axis=1)
    nodes = columns((points[stations].repeat(len(SPOKES), axis=0)[:, None] + WIDTH * ends).reshape(-1, 3), device)
    strains = np.hstack([block_diag(*ends[..., axis]) for axis in range(3)]) / (2 * WIDTH * USUAL_STRAIN)
    return ElasticPrior(nodes, 0 * nodes, on_device(strains.T @ strains / len(spokes), device))
