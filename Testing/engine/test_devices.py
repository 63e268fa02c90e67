"""What would break on a GPU, caught without one, and the GPU itself where there is one."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
import torch
from point_sets import JOBS, guides_for
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from anatreg import alignment
from anatreg.clouds import groups, neighbours
from anatreg.clouds.neighbours import PointSearch
from anatreg.devices import CPU, choose_device
from anatreg.errors import CancelledError
from anatreg.network.training import TrainingPlan, train
from anatreg.options import Options
from anatreg.solver.em import EM
from anatreg.transform import lattice

GPU = choose_device("auto")
# Reading a value, a shape that depends on values, a checked factorisation, or data from the host.
WAITS = "_local_scalar_dense", "item", "nonzero", "unique", "masked_select", "_linalg_check_errors", "lift_fresh"
VARIANTS = {
    "default": {},
    "rigid": {"stop_at": "rigid"},
    "stiff and guided": {"stiffness": 2.0},
    "cpd": {"method": "cpd", "mode": "mixture"},
}
every_job, every_variant = pytest.mark.parametrize("job", JOBS), pytest.mark.parametrize("variant", VARIANTS)
needs_gpu = pytest.mark.skipif(GPU == CPU, reason="there is no GPU")


class Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.steps = []

    def run(self, function, *arguments):
        with self:
            return function(*arguments)

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        # Under a tape, torch 2.2 detaches each new tensor, and then refuses the copy if it is an inference tensor.
        if operation is torch.ops.aten.detach.default and arguments[0].is_inference():
            with torch.inference_mode(False):
                return arguments[0].clone()
        result = operation(*arguments, **(options or {}))
        self.steps.append((operation, tree_leaves(result)))
        return result


def landmarks(job, variant="default", device=CPU, **more):
    moving, fixed, truth = JOBS[job]()
    guides = guides_for(truth) if "guided" in variant else None
    return alignment.align(moving, fixed, Options(**VARIANTS[variant]), device, guides, **more).to_moving(truth.fixed)


on_cpu = cache(landmarks)


def gap(first, second):
    return np.linalg.norm(first - second, axis=1).mean()


@pytest.fixture
def gpu_ways(monkeypatch):
    """The searches and sums that a GPU uses."""
    for job in JOBS.values():
        job()
    for module in (groups, lattice, neighbours):
        monkeypatch.setattr(module, "on_host", lambda tensor: False)


@every_job
@every_variant
def test_no_iteration_waits_for_the_host(job, variant, gpu_ways, monkeypatch):
    tape, to_list = Tape(), torch.Tensor.tolist

    def recorded(step):
        return lambda em: tape.run(step, em)

    def refuse(tensor):
        assert not torch._C._len_torch_dispatch_stack(), "an iteration read a tensor on the host"
        return to_list(tensor)

    monkeypatch.setattr(torch.Tensor, "tolist", refuse)
    for step in (EM.expect, EM.maximise):
        monkeypatch.setattr(EM, step.__name__, recorded(step))
    landmarks(job, variant)
    operations = {str(step[0]) for step in tape.steps}
    assert any("topk" in operation for operation in operations)
    assert not [operation for operation in operations if any(wait in operation for wait in WAITS)]


@every_job
@pytest.mark.parametrize("stop_at", ["rigid", "deformable"])
def test_every_tensor_of_the_engine_names_its_device(job, stop_at, gpu_ways):
    moving, fixed, truth = JOBS[job]()
    with torch.device("meta"):  # a tensor made without a device now holds no data, and cannot mix with the others
        options = Options(stop_at=stop_at, stiffness=2, mode="mixture")
        warp = alignment.align(moving, fixed, options, CPU, guides_for(truth))
    assert gap(warp.to_moving(truth.fixed), truth.moving) < 0.7 * gap(truth.fixed, truth.moving)


@every_job
def test_nothing_computes_in_float64_which_mps_lacks(job, gpu_ways):
    with Tape() as tape:
        landmarks(job, "stiff and guided")
    results = [leaf for step in tape.steps if "lift_fresh" not in str(step[0]) for leaf in step[1]]  # less NumPy's own
    types = {leaf.dtype for leaf in results if isinstance(leaf, torch.Tensor) and leaf.ndim}
    assert torch.float32 in types and torch.float64 not in types


def test_these_jobs_reach_the_adaptive_kernel():
    moving, fixed, truth = JOBS["surfaces"]()
    fixed_kernel = alignment.align(moving, fixed, Options(method="hdmm"), CPU).to_moving(truth.fixed)
    assert gap(on_cpu("surfaces"), truth.moving) < 0.9 * gap(fixed_kernel, truth.moving)


@every_job
def test_the_ways_of_a_gpu_give_the_same_registration(job, request):
    expected = on_cpu(job)
    request.getfixturevalue("gpu_ways")
    assert gap(landmarks(job), expected) < 0.05


@pytest.mark.parametrize("at_once", [1 << 26, 1 << 20], ids=["all pairs", "boxes"])
def test_the_search_for_gpus_finds_the_neighbours_that_the_tree_does(at_once, request, monkeypatch):
    points, queries = torch.rand(2, 3, 5001, generator=torch.Generator().manual_seed(0))
    by_tree = PointSearch(points).nearest(queries, 10)
    request.getfixturevalue("gpu_ways")
    monkeypatch.setattr(neighbours, "DISTANCES_AT_ONCE", at_once)
    assert (PointSearch(points).nearest(queries, 10)[:, None] == by_tree).any(0).float().mean() > 0.995


@needs_gpu
@every_job
@every_variant
def test_a_gpu_agrees_with_the_cpu_and_repeats_exactly(job, variant):
    on_gpu = landmarks(job, variant, GPU)
    assert gap(on_gpu, on_cpu(job, variant)) < 0.05
    np.testing.assert_array_equal(landmarks(job, variant, GPU), on_gpu)


@needs_gpu
def test_jobs_in_several_threads_share_a_gpu_even_if_one_is_cancelled():
    def cancel(stage, done):
        if done > 0.5:
            raise CancelledError

    with ThreadPoolExecutor(3) as threads:
        cancelled = threads.submit(landmarks, "surfaces", device=GPU, progress=cancel)
        found = {job: threads.submit(landmarks, job, device=GPU) for job in JOBS}
    assert isinstance(cancelled.exception(), CancelledError)
    for job, future in found.items():
        assert gap(future.result(), on_cpu(job)) < 0.05


@needs_gpu
@pytest.mark.parametrize(("architecture", "steps", "figure"), [("paper", 150, "chamfer"), ("matching", 40, "error")])
def test_a_network_learns_on_a_gpu(tmp_path, architecture, steps, figure):
    shapes = [("wedge", JOBS["surfaces"]()[0])]
    barely, longer = (
        train(shapes, TrainingPlan(architecture, count, (0.4,)), tmp_path, device=GPU).record["curve"][-1]
        for count in (1, steps)
    )
    assert longer[figure] < barely[figure]
