"""Repeats work as CUDA graphs. Starting a small kernel from Python takes several times longer than running it."""

import gc
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import torch

_turn = threading.RLock()
_latest: dict[tuple[int, str], torch.cuda.CUDAGraph] = {}  # by GPU and stage; each hands its memory on to the next


def can_replay(device: torch.device) -> bool:
    return device.type == "cuda" and torch.version.cuda is not None


@contextmanager
def replaying(device: torch.device) -> Iterator[None]:
    """The setting for all work that a `Replayer` is part of. Jobs share its memory, so they take turns."""
    if not can_replay(device):
        yield
        return
    with _turn:
        stream, outer = _stream(torch.cuda.current_device()), torch.cuda.current_stream()
        stream.wait_stream(outer)
        try:
            with torch.cuda.stream(stream):
                _start_libraries(device)
                yield
        finally:
            outer.wait_stream(stream)


class Replayer:
    """Records each stage when it first runs, and replays it from then on. On other devices it only calls the stage.

    A replay repeats the kernels and none of the Python. So a stage must not wait for the host, and what it reads must
    be changed in place, or be an attribute that another stage set.
    """

    def __init__(self, device: torch.device) -> None:
        self._is_on = can_replay(device)
        self._graphs: dict[str, torch.cuda.CUDAGraph] = {}

    def run(self, stage: Callable[[], None]) -> None:
        if not self._is_on:
            stage()
            return
        if (name := stage.__qualname__) not in self._graphs:
            self._graphs[name] = record(stage)
        self._graphs[name].replay()


def record(stage: Callable[[], None]) -> torch.cuda.CUDAGraph:
    key, graph, collects = (torch.cuda.current_device(), stage.__qualname__), torch.cuda.CUDAGraph(), gc.isenabled()
    # `torch.cuda.graph` would empty the allocator's cache each time, which takes longer than a level of EM.
    graph.capture_begin(_latest[key].pool() if key in _latest else None, capture_error_mode="thread_local")
    gc.disable()  # freeing an old graph now would spoil this one
    try:
        stage()
    finally:
        graph.capture_end()
        if collects:
            gc.enable()
    _latest[key] = graph
    return graph


@cache
def _stream(gpu: int) -> torch.cuda.Stream:
    """The default stream cannot be recorded."""
    return torch.cuda.Stream(gpu)


def _start_libraries(device: torch.device) -> None:
    """cuBLAS and cuSOLVER allocate on their first use in a thread, which a recording forbids."""
    matrix = torch.eye(4, device=device)
    torch.linalg.cholesky_ex(torch.addmm(matrix[0], matrix, matrix).mm(matrix))
