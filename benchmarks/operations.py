"""Counts what a registration asks of torch. On a GPU most of its time would go to starting these operations.

The GPU's code path runs here on the CPU. The counts include the few torch operations that stay on the host even then.
"""

import sys
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from markdown_tables import print_header, print_row
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

import anatreg
from anatreg import devices

PACKAGE = Path(anatreg.__file__).parent
# Reading a value, a shape that depends on values, or a checked factorisation.
WAITING_OPERATIONS = "item", "_local_scalar_dense", "is_nonzero", "nonzero", "unique", "_unique2", "masked_select"
WAITING_OPERATIONS += "linalg_solve", "linalg_cholesky", "linalg_inv", "linalg_eigh", "linalg_svd", "equal"
WAITING_METHODS = torch.Tensor.tolist, torch.Tensor.cpu
PLACES_SHOWN = 8


class Tally(TorchDispatchMode):
    """By the innermost function of the package that asked."""

    def __init__(self) -> None:
        super().__init__()
        self.operations, self.launches, self.waits = Counter[str](), Counter[str](), Counter[str]()

    def __torch_dispatch__(self, operation: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        place, name = _caller(), operation.overloadpacket.__name__
        is_masked = name == "index" and any(getattr(one, "dtype", None) is torch.bool for one in arguments[1])
        self.operations[place] += 1
        self.launches[place] += not operation.is_view
        self.waits[place] += name in WAITING_OPERATIONS or is_masked
        return operation(*arguments, **(options or {}))


class HostReads(TorchFunctionMode):
    """On a CPU these dispatch nothing."""

    def __init__(self, waits: Counter[str]) -> None:
        super().__init__()
        self._waits = waits

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if function in WAITING_METHODS:
            self._waits[_caller()] += 1
        return function(*arguments, **(options or {}))


def _caller() -> str:
    frame, prefix = sys._getframe(), str(PACKAGE)
    while frame and not (frame.f_code.co_filename.startswith(prefix) and frame.f_code.co_name[0] != "<"):
        frame = frame.f_back
    return f"{frame.f_code.co_filename[len(prefix) + 1 : -3]}.{frame.f_code.co_name}" if frame else "elsewhere"


def tally(register: Callable[[], object], as_on_a_gpu: bool) -> Tally:
    with ExitStack() as stack:
        for module in list(sys.modules.values()) if as_on_a_gpu else ():
            if module is not devices and getattr(module, "__dict__", {}).get("on_host") is devices.on_host:
                stack.enter_context(patch.object(module, "on_host", lambda tensor: False))
        counts = stack.enter_context(Tally())
        stack.enter_context(HostReads(counts.waits))
        register()
    return counts


def print_operations(jobs: dict[str, Callable[[], object]]) -> None:
    on_gpu = {}
    print_header("Case", "Operations, CPU's path", "GPU's path", "Of those, not views", "Waits for the host")
    for name, register in jobs.items():
        on_cpu, on_gpu[name] = tally(register, False), tally(register, True)
        counts = on_cpu.operations, on_gpu[name].operations, on_gpu[name].launches, on_gpu[name].waits
        print_row(name, *(f"{one.total():,}" for one in counts))
    print_header("Case", "Most operations that are not views, by file", "By function", "Most waits")
    for name, counts in on_gpu.items():
        by_file = sum((Counter({place.partition(".")[0]: n}) for place, n in counts.launches.items()), Counter())
        tops = ((+one).most_common(PLACES_SHOWN) for one in (by_file, counts.launches, counts.waits))
        print_row(name, *(", ".join(f"{place} {count:,}" for place, count in top) for top in tops))
