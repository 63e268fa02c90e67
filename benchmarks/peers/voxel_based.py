"""ANTs' label registration, and elastix on distance maps. Each times itself, from its images in memory."""

import json
import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from cases import Case

from anatreg.files.grid import Grid
from anatreg.files.itk_warp import ItkWarp
from peers.label_images import distance_maps, label_map
from peers.peer import Peer, Setting

# For each level of ANTs: its iterations, smoothing and shrink factor. On the abdomen this beats ANTs' own schedule.
ANTS_LEVELS = [200, 100, 20, 0], [2, 1, 0, 0], [6, 4, 2, 1]
ELASTIX_LEVELS, ELASTIX_SAMPLES = 3, 2000


@dataclass(frozen=True)
class VoxelFit:
    transform: sitk.Transform  # from fixed to moving
    seconds: float

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return ItkWarp(self.transform).to_moving(points)


def _ants(python: str, case: Case, start: sitk.Transform, setting: Setting) -> VoxelFit:
    with tempfile.TemporaryDirectory() as folder:
        for side, parts in zip(("moving", "fixed"), case.inputs, strict=True):
            sitk.WriteImage(label_map(parts, setting["voxels"]), f"{folder}/{side}.nrrd")
        sitk.WriteTransform(start, initial := f"{folder}/start.mat")
        options = {
            "initial_transforms": "similarity" if setting["from label centres"] else initial,
            "stage": [setting["model"], setting["step"], "CC", 2, *ANTS_LEVELS],  # CC is for scans
        }
        worker = Path(__file__).with_name("ants_worker.py")
        done = subprocess.run([python, worker, folder, json.dumps(options)], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr.strip().rpartition("\n")[2])
        seconds, (field, linear) = json.loads(done.stdout.splitlines()[-1])
        bend = sitk.DisplacementFieldTransform(sitk.ReadImage(field, sitk.sitkVectorFloat64))
        return VoxelFit(sitk.CompositeTransform([sitk.ReadTransform(linear), bend]), seconds)


def ants_peer(python: str) -> Peer:
    return Peer(
        name="ANTs",
        module="ants",
        python=python,
        run=partial(_ants, python),
        takes="masks",
        first={"start": "affine", "from label centres": False, "voxels": 100} | {"model": "SyN", "step": 0.5},
        choices={"start": ("centred",), "model": ("BSplineSyN",), "voxels": (100, 160)},
        seeds=({"from label centres": True},),  # which ANTs refuses with fewer than three labels
    )


def _elastix(case: Case, start: sitk.Transform, setting: Setting) -> VoxelFit:
    """Mean squares between each structure's two maps, plus a weighted bending energy, over a cubic B-spline."""
    import itk

    moving, fixed = (distance_maps(case, side, setting["voxels"]) for side in (0, 1))
    grid = Grid.of(fixed[0])
    width = float((grid.size * grid.spacing).max())
    band = setting["band"] * width
    moving = [
        sitk.Resample(one, fixed[0], start, sitk.sitkLinear, band, useNearestNeighborExtrapolator=True)
        for one in moving
    ]

    def in_itk(distances: sitk.Image) -> "itk.Image":
        """In the grid's own axes."""
        image = itk.image_from_array(sitk.GetArrayFromImage(distances).clip(-band, band).astype(np.float32))
        image.SetSpacing(grid.spacing.tolist())
        return image

    method = itk.ElastixRegistrationMethod.New(in_itk(fixed[0]), in_itk(moving[0]))
    for index in [*range(1, len(fixed)), 0]:  # every metric needs its images, the bending energy too
        method.AddFixedImage(in_itk(fixed[index]))
        method.AddMovingImage(in_itk(moving[index]))
    parameters = itk.ParameterObject.New()
    parameters.AddParameterMap(_elastix_parameters(len(fixed), width, setting))
    method.SetParameterObject(parameters)
    began = time.process_time()
    method.Update()
    seconds, found = time.process_time() - began, method.GetTransformParameterObject().GetParameterMap(0)

    size, origin, spacing = (np.array(found[f"Grid{key}"], float) for key in ("Size", "Origin", "Spacing"))
    axes, bend = grid.steps / grid.spacing, sitk.BSplineTransform(3)
    bend.SetFixedParameters([*size, *(grid.origin + axes @ origin), *spacing, *axes.ravel()])
    bend.SetParameters((axes @ np.array(found["TransformParameters"], float).reshape(3, -1)).ravel().tolist())
    return VoxelFit(sitk.CompositeTransform([start, bend]), seconds)


def _elastix_parameters(structures: int, width: float, setting: Setting) -> dict[str, list[str]]:
    for_each_metric = {
        "FixedImagePyramid": "FixedRecursiveImagePyramid",
        "MovingImagePyramid": "MovingRecursiveImagePyramid",
        "Interpolator": "LinearInterpolator",
        "ImageSampler": "Random",
    }
    single = {
        "Registration": "MultiMetricMultiResolutionRegistration",
        "Transform": "RecursiveBSplineTransform",
        "Optimizer": "AdaptiveStochasticGradientDescent",
        f"Metric{structures}Weight": setting["bending"] * (width / 100) ** 4,  # which frees it of the anatomy's size
        "FinalGridSpacingInPhysicalUnits": width / setting["cells"],
        "NumberOfResolutions": ELASTIX_LEVELS,
        "MaximumNumberOfIterations": setting["iterations"],
        "NumberOfSpatialSamples": ELASTIX_SAMPLES,
        "NewSamplesEveryIteration": "true",
        "ASGDParameterEstimationMethod": "DisplacementDistribution",
        "WriteResultImage": "false",
        "ResampleInterpolator": "FinalLinearInterpolator",
    } | {f"Metric{number}Weight": 1 for number in range(structures)}
    return (
        {"Metric": ["AdvancedMeanSquares"] * structures + ["TransformBendingEnergyPenalty"]}
        | {key: [value] * (structures + 1) for key, value in for_each_metric.items()}
        | {key: [str(value)] for key, value in single.items()}
    )


ELASTIX = Peer(
    name="elastix",
    module="itk.Configuration.ElastixConfig",
    run=_elastix,
    takes="masks",
    first={"start": "affine", "voxels": 160, "band": 0.1, "cells": 12, "bending": 100, "iterations": 150},
    choices={"start": ("centred",), "bending": (1, 100, 10_000), "cells": (6, 12, 24), "band": (0.02, 0.1)},
)
