"""The tissue around vessels that do not fill a volume. Lengths are in radii of the anatomy.

A single vessel, or a flat tree, shows nothing of the strain across it. Left free, the fit would squash that tissue to
flatten the centerline's noise. So a sleeve of tissue around the vessels resists, as an organ's body does.
"""

import numpy as np

from anatreg.clouds.cloud import Cloud, columns, every_nth
from anatreg.devices import on_device
from anatreg.priors.elastic import ElasticBody, ElasticPrior
from anatreg.priors.interior import Interior

FLAT = 0.12  # the least spread of a tree that shows the strain in all directions
WIDTH = 0.15
USUAL_STRAIN = 0.03
AROUND = np.vstack([np.eye(3), -np.eye(3)])


def sleeve_around(centres: Cloud) -> ElasticPrior | None:
    """None for a surface, and for a tree that needs none."""
    if centres.is_surface:
        return None
    points = centres.positions[:, every_nth(len(centres), 80)].T.cpu().numpy()
    if np.linalg.eigvalsh(np.cov(points.T))[0] > FLAT**2:
        return None
    cells = (points[:, None] + WIDTH * AROUND).reshape(-1, 3).astype(np.float32)
    body, device = ElasticBody(Interior(cells, np.ones(len(cells), np.float32))), centres.positions.device
    nodes = columns(body.nodes, device)
    return ElasticPrior(nodes, 0 * nodes, on_device(body.stiffness(keeps_volume=True) / USUAL_STRAIN**2, device))
