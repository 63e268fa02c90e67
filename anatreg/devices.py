"""Where torch runs."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch

from anatreg.errors import AnatregError, InputError

CPU = torch.device("cpu")
FIRST_TORCH_FOR_MPS = "2.10"  # earlier ones lack `embedding_bag` there
# Estimates, from an earlier engine on an H200: it lost to two CPU cores at 11,000 points a side, and saved a third of
# their time at 60,000. A third repays a second of start-up when the CPU needs three, at about a million points.
POINTS_FOR_A_STARTED_GPU, POINTS_TO_START_A_GPU = 50_000, 1_000_000

Value = TypeVar("Value")


def check_device(name: str) -> None:
    if name != "auto" and not _is_present(name):
        raise InputError(f"The device {name} was asked for, but torch cannot use one here.")


def choose_device(name: str, points: float = math.inf) -> torch.device:
    """The named device, or for "auto" the one expected to finish first with so many `points` on the larger side.

    Even asking whether there is a GPU starts its driver, so the size is looked at first.
    """
    check_device(name)
    if name != "auto":
        return torch.device(name)
    if points < (POINTS_FOR_A_STARTED_GPU if torch.cuda.is_initialized() else POINTS_TO_START_A_GPU):
        return CPU
    return torch.device(next(filter(_is_present, ("cuda", "mps", "cpu"))))


def run_on(device: torch.device, name: str, work: Callable[[torch.device], Value]) -> tuple[Value, torch.device, str]:
    """What `work` gives, where it ran, and a note if that was not on the device chosen for `name`.

    A GPU can be present and still unusable, as when torch has no kernels for its generation. Under "auto" any failure
    moves the work to the CPU. A GPU that was asked for by name is left only when its memory runs out.
    """
    try:
        return work(device), device, ""
    except Exception as error:
        if device.type == "cpu" or isinstance(error, AnatregError):
            raise
        cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
        if _is_out_of_gpu_memory(error):
            note = "The GPU ran out of memory, so the job was finished on the CPU."
        elif name == "auto":
            note = f"The GPU failed ({cause}), so the job was finished on the CPU."
        else:
            raise InputError(f"The device {name} failed ({cause}): choose the device auto or cpu.") from error
    return work(CPU), CPU, note  # outside the handler, whose traceback holds the GPU's tensors


def on_device(values: np.ndarray, device: torch.device) -> torch.Tensor:
    """As float32, the widest type that every device has."""
    return torch.as_tensor(np.ascontiguousarray(values, dtype=np.float32), device=device)


def on_host(tensor: torch.Tensor) -> bool:
    """Searching, sorting and summing by group are the jobs that a CPU and a GPU do in different ways."""
    return tensor.is_cpu


def _is_present(kind: str) -> bool:
    if kind == "mps":
        return torch.backends.mps.is_available() and torch.__version__ >= FIRST_TORCH_FOR_MPS
    return kind == "cpu" or torch.cuda.is_available()


def _is_out_of_gpu_memory(error: Exception) -> bool:
    """Only CUDA's allocator has an error type of its own; its driver, its libraries and MPS say so in words."""
    return any(words in str(error) for words in ("out of memory", "ALLOC_FAILED"))
