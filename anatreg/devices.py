"""Where torch runs."""

import numpy as np
import torch

from anatreg.errors import InputError

CPU = torch.device("cpu")
FIRST_TORCH_FOR_MPS = "2.9"  # earlier ones lack `embedding_bag` there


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


def on_device(values: np.ndarray, device: torch.device) -> torch.Tensor:
    """As float32, the widest type that every device has."""
    return torch.as_tensor(np.ascontiguousarray(values, dtype=np.float32), device=device)


def on_host(tensor: torch.Tensor) -> bool:
    """Searching, sorting and summing by group are the jobs that a CPU and a GPU do in different ways."""
    return tensor.is_cpu


def is_out_of_gpu_memory(error: RuntimeError) -> bool:
    """Only CUDA's allocator has an error type of its own; its driver, its libraries and MPS say so in words."""
    return any(words in str(error) for words in ("out of memory", "ALLOC_FAILED"))
