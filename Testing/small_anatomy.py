"""Generated inputs and transforms that are small enough to run through the command line many times."""

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from anatreg.files.carrying.models import write_model
from anatreg.geometry.polylines import polyline_model
from anatreg.phantoms.vessels import vessel_tree
from anatreg.transform.warp import Spline, Warp, affine_from

TREE = vessel_tree(0, tips=12)
OBLIQUE = Rotation.from_rotvec([0.3, -0.2, 0.5]).as_matrix()


def bend(points):
    return points + 3 * np.sin(np.roll(points, 1, axis=1) / 40) + [4, -3, 2]


def write_trees(folder):
    """moving.vtp, and fixed.vtp where `bend` takes it."""
    paths = folder / "moving.vtp", folder / "fixed.vtp"
    for path, positions in zip(paths, (TREE.positions, bend(TREE.positions)), strict=True):
        write_model(polyline_model(positions, TREE.edges, TREE.radii), path, "LPS")
    return paths


def strong_warp():
    """Bends by several millimetres within 50 mm of the origin, on an oblique lattice."""
    coefficients = np.zeros((13, 14, 15, 3))
    coefficients[3:-3, 3:-3, 3:-3] = np.random.default_rng(0).uniform(-0.38, 0.38, (7, 8, 9, 3))
    spacing = np.array([15.0, 14.0, 13.0])
    spline = Spline(coefficients, OBLIQUE @ (-spacing * [6, 6.5, 7]), spacing, OBLIQUE)
    return Warp(affine_from(1.1 * Rotation.from_rotvec([0.1, 0.2, -0.1]).as_matrix(), np.array([5.0, -8, 3])), spline)


def oblique_image(values_at, size=(40, 36, 20), spacing=(1.5, 1.6, 3.0)):
    """Centred on the origin. `values_at` takes positions (K, J, I, 3)."""
    origin = OBLIQUE @ (-np.array(size) * spacing / 2)
    indices = np.indices(size).T
    voxels = values_at(origin + indices * spacing @ OBLIQUE.T)
    image = sitk.GetImageFromArray(voxels, isVector=voxels.ndim == 4)
    image.SetOrigin(origin.tolist())
    image.SetSpacing(spacing)
    image.SetDirection(OBLIQUE.ravel().tolist())
    return image


def voxel_positions(image):
    steps = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    return image.GetOrigin() + np.indices(image.GetSize()).T @ steps.T


def ball(points, centre, radius):
    return np.linalg.norm(points - centre, axis=-1) < radius


def layered_segmentation():
    """A liver and a vein in one layer, and in another a tumour that overlaps the liver."""

    def layers(points):
        first = ball(points, [-8, 0, 0], 14) + 7 * ball(points, [17, 0, 0], 8)
        return np.stack([first, ball(points, [-8, 6, 0], 8)], axis=-1).astype(np.uint8)

    image = oblique_image(layers)
    for number, (name, label, layer) in enumerate([("Foie é", 1, 0), ("vein", 7, 0), ("tumour", 1, 1)]):
        fields = {"ID": f"S{number}", "Name": name, "LabelValue": label, "Layer": layer, "Extent": "0 39 0 35 0 19"}
        for key, value in (fields | {"Color": "0.5 0.25 1"}).items():
            image.SetMetaData(f"Segment{number}_{key}", str(value))
    return image


def listing(folder):
    """Every file's bytes and every folder, hidden ones too."""
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}
