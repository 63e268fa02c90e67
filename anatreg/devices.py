"""Where torch runs."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch

from anatreg.errors import AnatregError, InputError

CPU = torch.device("cpu")
FIRST_TORCH_FOR_MPS = "2.10"  # earlier ones lack `embedding_bag` there

Value = TypeVar("Value")


def choose_device(name: str) -> torch.device:
    """The named device, or for "auto" the fastest one present."""
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available() and torch.__version__ >= FIRST_TORCH_FOR_MPS,
        "cpu": True,
    }
    if name != "auto" and not present[name]:
        raise InputError(f"The device {name} was asked for, but torch cannot use one here.")
    return torch.device(next(kind for kind in present if present[kind]) if name == "auto" else name)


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


def _is_out_of_gpu_memory(error: Exception) -> bool:
    """Only CUDA's allocator has an error type of its own; its driver, its libraries and MPS say so in words."""
    return any(words in str(error) for words in ("out of memory", "ALLOC_FAILED"))
