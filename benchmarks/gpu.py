"""Warm times on a GPU, and how closely its landmarks agree with the CPU's. It needs only torch, NumPy and SciPy.

PYTHONPATH=. python benchmarks/gpu.py [--points FILE.npz] [--device cuda]
python benchmarks/gpu.py --operations DATA

`compare.py --export FILE.npz` writes the points of lung-copd1 and of a liver. Without them, generated ones stand in.
--operations needs no GPU, but the whole package. It counts the operations and host waits of the GPU's code path.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from generated_jobs import shape_job, vessel_job
from markdown_tables import print_header, print_row
from operations import print_operations
from point_files import Job, load_job

from anatreg.alignment import align, align_structures
from anatreg.devices import CPU, choose_device
from anatreg.errors import InputError
from anatreg.geometry.vessel_clouds import oriented_cloud
from anatreg.network.base import ShapeNetwork
from anatreg.network.clouds import Clouds, UnitFrame
from anatreg.network.paper import PaperNetwork
from anatreg.network.predict import load_network, run_network
from anatreg.options import Options
from anatreg.transform.warp import Warp

NETWORK_POINTS, NETWORK_REPEATS = 1000, 20
AGREEMENT = 0.05  # mm
COUNTED = "cases/lung-copd1", "cases/liver-bent-1", "field/surgery-1", "field/abdomen-1"


def warm_seconds(call: Callable[[], object], device: torch.device, repeats: int) -> float:
    """The median after one run that is not counted, each until the device has finished."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        call()
        getattr(torch, device.type).synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def register(job: Job, device: torch.device) -> Warp:
    return align(job.moving, job.fixed, Options(), device)


def register_bare(job: Job, device: torch.device) -> Warp:
    return register(Job(oriented_cloud(job.moving.positions), oriented_cloud(job.fixed.positions), job.truth), device)


@torch.no_grad()
def network_seconds(network: ShapeNetwork, job: Job, device: torch.device) -> float:
    """One pass, on points that are already on the device."""
    clouds = []
    for side in map(UnitFrame.of(job.moving).enter, (job.moving, job.fixed)):
        chosen = np.random.default_rng(0).permutation(len(side))[None, :NETWORK_POINTS]
        positions, normals = (torch.tensor(values[chosen]).float() for values in (side.positions, side.directions))
        clouds.append(Clouds(positions, normals, torch.tensor([True])).to(device))
    return warm_seconds(partial(run_network, network.to(device).eval(), *clouds), device, NETWORK_REPEATS)


def print_times(vessels: Job, shape: Job, device: torch.device, repeats: int) -> None:
    print_header("Warm time", "Measured", "Goal on an H100")
    for work, call, goal in (
        (f"Vessels, {len(vessels.moving):,} bare points a side", partial(register_bare, vessels, device), "0.2 s"),
        ("The same, with their tangents already found", partial(register, vessels, device), ""),
        (f"Accurate shape mode, {len(shape.moving):,} points a side", partial(register, shape, device), "0.1 s"),
    ):
        print_row(work, f"{warm_seconds(call, device, repeats):.3f} s", goal)
    # The time of a pass does not depend on the weights, so the paper's network needs no training here.
    for name, network in (("paper's", PaperNetwork()), ("shipped", load_network(None, device))):
        seconds = network_seconds(network, shape, device)
        print_row(f"The {name} network on {NETWORK_POINTS:,} points", f"{1000 * seconds:.2f} ms", "1 ms")


def print_agreement(jobs: dict[str, Job], device: torch.device) -> None:
    print_header("Landmarks, mm", "Error on the CPU", f"Error on {device.type}", "Mean gap between the two", "Goal")
    for name, job in jobs.items():
        on_cpu, on_device = (register(job, one).to_moving(job.truth.fixed) for one in (torch.device("cpu"), device))
        gaps = on_cpu - job.truth.moving, on_device - job.truth.moving, on_cpu - on_device
        print_row(name, *(f"{np.linalg.norm(gap, axis=1).mean():.3f}" for gap in gaps), AGREEMENT)


def count_operations(data: Path) -> None:
    from cases import Case  # which needs VTK and SimpleITK

    load_network(None, CPU)  # once, and not counted
    cases = [Case.read(data / folder) for folder in COUNTED]
    sides = {case.name: [side.fitted for side in case.anatomies] for case in cases}
    print_operations({name: partial(align_structures, *pair, Options(), CPU) for name, pair in sides.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--points", type=Path, metavar="FILE.npz")
    parser.add_argument("--device", choices=["cuda", "mps", "cpu"], default="cuda")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--operations", type=Path, metavar="DATA", help="the folder that holds cases/ and field/")
    options = parser.parse_args()
    if options.operations:
        count_operations(options.operations)
        return
    try:
        device = choose_device(options.device)
    except InputError as error:
        parser.error(str(error))
    makers = {"vessels": vessel_job, "shape": shape_job}
    jobs = {kind: load_job(options.points, kind) if options.points else make() for kind, make in makers.items()}
    hardware = torch.cuda.get_device_name() if device.type == "cuda" else device.type.upper()
    print(f"{hardware}, torch {torch.__version__}, {'real' if options.points else 'generated'} points")
    if device.type == "cpu":
        print("No GPU is in use: these are CPU figures, and the goals do not apply to them.")
    print_times(jobs["vessels"], jobs["shape"], device, options.repeats)
    print_agreement(jobs, device)


if __name__ == "__main__":
    main()
