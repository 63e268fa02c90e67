"""A small vessel tree and its bent copy, as nodes."""

from dataclasses import replace

import numpy as np
import slicer
from scipy.spatial.transform import Rotation
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkImageData, vtkPolyData
from vtkmodules.vtkCommonTransforms import vtkTransform
from vtkmodules.vtkFiltersSources import vtkSphereSource

from anatreg.geometry.polylines import polyline_model
from anatreg.phantoms.vessels import vessel_tree
from anatreg.scene import arrays
from anatreg.scene.label_images import ijk_to_ras, voxels_of
from anatreg.scene.nodes import matrix_of, nodes_of, remove
from anatreg.scene.transforms import to_world
from anatreg.scene.workspace import Workspace
from anatreg.transform.warp import affine_from

TREE = vessel_tree(0, tips=24)
TURN_AND_SHIFT = affine_from(Rotation.from_rotvec([0.2, -0.3, 0.5]).as_matrix(), np.array([30.0, -20, 10]))
IN_PLACE, SWAY = np.eye(4), (0, 0.25, 0.5, 0.75)
AWKWARD_NAME = '<b>Foie</b> "é" 100% ;'  # no ampersand, or the user's own node would spoil a saved scene


def bend(points):
    return points + 4 * np.sin(np.roll(points, 1, axis=1) / 30) + [9, -6, 4]


def new_scene():
    """With the logics that register node classes and conversion rules, as in the application."""
    scene, application = slicer.vtkMRMLScene(), slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(scene)
    scene.logics = [application]  # they live as long as the scene
    for name in ("MarkupsLogic", "ColorLogic", "TransformLogic", "SegmentationsModuleLogic", "SequencesLogic"):
        scene.logics.append(logic := getattr(slicer, f"vtkSlicer{name}")())
        logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(scene)
    return scene


def add_model(scene, name, mesh):
    node = scene.AddNewNodeByClass("vtkMRMLModelNode", name)
    node.SetAndObserveMesh(mesh)
    node.CreateDefaultDisplayNodes()
    return node


def add_scan(scene, name, middle, spacing=2.0, size=24):
    """A bright ball in the middle of a dark cube."""
    steps = (np.arange(size) - size / 2) * spacing
    is_bright = steps[:, None, None] ** 2 + steps[:, None] ** 2 + steps**2 < 7**2
    image = vtkImageData(dimensions=[size] * 3)
    image.GetPointData().SetScalars(numpy_to_vtk(np.int16(500) * is_bright.ravel(), deep=True))
    node = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", name)
    node.SetAndObserveImageData(image)
    node.SetSpacing([spacing] * 3)
    node.SetOrigin(middle + steps[0])
    node.CreateDefaultDisplayNodes()
    return node


def brightest(scan):
    """The middle of its ball, in the world."""
    index = np.argwhere(voxels_of(scan.GetImageData()) > 250)[:, ::-1].mean(axis=0)
    return through(to_world(scan), (ijk_to_ras(scan) @ [*index, 1])[None, :3])[0]


def put_under(node, transform):
    """`transform` is a 4 x 4 array or a VTK transform."""
    if isinstance(transform, np.ndarray):
        matrix, transform = transform, vtkTransform()
        transform.SetMatrix(matrix_of(matrix))
    parent = node.GetScene().AddNewNodeByClass("vtkMRMLTransformNode")
    parent.SetAndObserveTransformToParent(transform)
    node.SetAndObserveTransformNodeID(parent.GetID())
    return parent


def through(transform, points):
    return np.array([transform.TransformDoublePoint(point) for point in points.tolist()])


def farthest(first, second):
    return np.linalg.norm(first - second, axis=1).max()


def node_ids(scene):
    return [node.GetID() for node in nodes_of(scene, "vtkMRMLNode")]


def save_and_reopen(scene, folder):
    assert scene.WriteToMRB(str(folder / "scene.mrb"))
    reopened = new_scene()
    cache, manager = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
    cache.SetRemoteCacheDirectory(str(folder))
    manager.SetCacheManager(cache)
    reopened.SetDataIOManager(manager)
    assert reopened.ReadFromMRB(str(folder / "scene.mrb"))
    return reopened


def add_sequence(scene, name, frames):
    """Of these nodes, which leave the scene. Returns the browser and the proxy node."""
    sequence, browser = (scene.AddNewNodeByClass(f"vtkMRMLSequence{kind}Node", name) for kind in ("", "Browser"))
    for number, frame in enumerate(frames):
        sequence.SetDataNodeAtValue(frame, str(number))
        remove(frame)
    browser.SetAndObserveMasterSequenceNodeID(sequence.GetID())
    return browser, browser.GetProxyNode(sequence)


def swayed(points, frame):
    """Where points of the tree lie in that frame of its sequence."""
    return points + SWAY[frame] * (bend(points) - points)


def add_swaying_tree(scene):
    trees = (polyline_model(swayed(TREE.positions, k), TREE.edges, TREE.radii) for k in range(len(SWAY)))
    return add_sequence(scene, "sway", [add_model(scene, "frame", tree) for tree in trees])


def add_egg(scene, name, radii=(60.0, 40, 25), turn=IN_PLACE):
    """An ellipsoid, which fits itself in four poses."""
    ball = vtkSphereSource(radius=1, theta_resolution=40, phi_resolution=40).update().output
    arrays.set_points(ball, arrays.points_of(ball) * radii @ turn[:3, :3].T + turn[:3, 3])
    ball.GetPointData().Initialize()
    return add_model(scene, name, ball)


class Study:
    """The fixed tree lacks its last branches."""

    def __init__(self, scene):
        self.scene, self.workspace = scene, Workspace(scene, "vessels")
        seen = TREE.keep(np.arange(len(TREE)) < 0.93 * len(TREE))
        self.moving = add_model(scene, AWKWARD_NAME, polyline_model(TREE.positions, TREE.edges, TREE.radii))
        self.fixed = add_model(scene, "today", polyline_model(bend(seen.positions), seen.edges, seen.radii))

    def publish(self, outcome):
        meshes = vtkPolyData(), vtkPolyData()
        meshes[0].DeepCopy(outcome.moving_mesh)
        meshes[1].DeepCopy(outcome.fixed_mesh)
        own = replace(outcome, moving_mesh=meshes[0], fixed_mesh=meshes[1])
        self.result = self.workspace.publish(self.workspace.prepare(self.moving, self.fixed), own)
        return self.result


def with_shift(outcome, shift, verdict="good"):
    """As if another run had ended `shift` (LPS) away, with that verdict."""
    warp = outcome.result.warp
    result = replace(outcome.result, warp=replace(warp, affine=affine_from(np.eye(3), np.array(shift)) @ warp.affine))
    return replace(outcome, result=result, report=outcome.report | {"verdict": verdict})
