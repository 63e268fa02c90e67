"""What would break on a GPU, caught without one."""

from functools import cache

import numpy as np
import pytest
import torch
from clouds import INSIDE_LUMP, TREE, bend, lump, tree
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import anatreg
from anatreg.mixture import neighbours
from anatreg.mixture.engine import Engine
from anatreg.mixture.level import Level
from anatreg.mixture.settings import Settings
from anatreg.points import PointPairs

CPU = torch.device("cpu")
JOBS = {
    "vessels": (anatreg.register_vessels, tree, TREE.positions),
    "shape": (anatreg.register_shapes, lump, INSIDE_LUMP),
}
# Reading a value, a shape that depends on values, a checked factorisation, or data from the host.
WAITS = "_local_scalar_dense", "nonzero", "unique", "masked_select", "_linalg_check_errors", "lift_fresh"


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations, self.types = set(), set()

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **(options or {}))
        self.operations.add(str(operation))
        self.types |= {leaf.dtype for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor) and leaf.ndim}
        return result


@cache
def sides(kind):
    register, make, _ = JOBS[kind]
    result = register(make(), make(bend), device="cpu")
    return result.fixed.points, result.moving.points


def run(kind, stop_at):
    pairs = PointPairs(moving=JOBS[kind][2][::50], fixed=bend(JOBS[kind][2][::50]))
    guess = pairs if stop_at == "deformable" else None
    engine = Engine(*sides(kind), np.eye(4), Settings(stop_at=stop_at, stiffness=2), CPU, pairs, guess)
    engine.run(engine.plan())
    return engine.warp()


@pytest.fixture
def gpu_search(monkeypatch):
    sides("vessels"), sides("shape")
    monkeypatch.setattr(neighbours, "cKDTree", lambda *arguments, **options: None)


@pytest.mark.parametrize("stop_at", ["rigid", "deformable"])
@pytest.mark.parametrize("kind", JOBS)
def test_every_tensor_names_its_device_and_no_iteration_waits_for_the_host(kind, stop_at, gpu_search, monkeypatch):
    recorder, iterate = Recorder(), Level.iterate

    def recorded(level, *floors):
        with recorder:
            iterate(level, *floors)

    def refuse(tensor):
        assert not torch._C._len_torch_dispatch_stack(), "an iteration read a tensor on the host"
        return to_list(tensor)

    to_list = torch.Tensor.tolist
    monkeypatch.setattr(torch.Tensor, "tolist", refuse)
    monkeypatch.setattr(Level, "iterate", recorded)
    with torch.device("meta"):  # a tensor made without a device now holds no data, and cannot mix with the others
        warp = run(kind, stop_at)
    assert np.isfinite(warp.affine).all()
    assert any("topk" in operation for operation in recorder.operations)
    assert not [operation for operation in recorder.operations if any(wait in operation for wait in WAITS)]


@pytest.mark.parametrize("kind", JOBS)
def test_nothing_computes_in_float64_which_mps_lacks(kind):
    sides(kind)
    with Recorder() as recorder:
        run(kind, "deformable")
    assert torch.float32 in recorder.types and torch.float64 not in recorder.types


@pytest.mark.parametrize("kind", JOBS)
def test_the_search_for_gpus_gives_the_same_registration(kind, request):
    by_tree, points = run(kind, "deformable"), JOBS[kind][2]
    request.getfixturevalue("gpu_search")
    assert np.linalg.norm(run(kind, "deformable").to_fixed(points) - by_tree.to_fixed(points), axis=1).mean() < 0.05


@pytest.mark.skipif(not (torch.cuda.is_available() or torch.backends.mps.is_available()), reason="there is no GPU")
@pytest.mark.parametrize("kind", JOBS)
def test_a_gpu_agrees_with_the_cpu(kind):
    register, make, points = JOBS[kind]
    on_cpu, on_gpu = (register(make(), make(bend), device=device) for device in ("cpu", "auto"))
    assert on_gpu.device != "cpu"
    assert np.linalg.norm(on_gpu.to_fixed(points) - on_cpu.to_fixed(points), axis=1).mean() < 0.05
