"""Repeats work as CUDA graphs. Starting a small kernel from Python takes several times longer than running it.

A graph holds the address of cuBLAS's workspace for the stream that it was recorded on, and torch frees that workspace
along with any graph of the stream (pytorch/pytorch#193402). So a job's graphs are all freed together, at its end.
Graphs that outlast a job are recorded on a stream that runs nothing, which puts the workspace in their own memory.
"""

import gc
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import torch

_turn = threading.RLock()
_latest: dict[tuple[int, str], torch.cuda.CUDAGraph] = {}  # by GPU and stage; each hands its memory on to the next
_superseded: list[torch.cuda.CUDAGraph] = []


def can_replay(device: torch.device) -> bool:
    return device.type == "cuda" and torch.version.cuda is not None


@contextmanager
def replaying(device: torch.device) -> Iterator[None]:
    """The setting for a job that uses a `Replayer`. Jobs share its memory, so they take turns."""
    if not can_replay(device):
        yield
        return
    with _turn:
        stream, outer = _stream(torch.cuda.current_device(), lasting=False), torch.cuda.current_stream()
        if stream == outer:
            yield
            return
        stream.wait_stream(outer)
        try:
            with torch.cuda.stream(stream):
                _start_libraries(device)
                yield
        finally:
            stream.synchronize()
            while _superseded:
                _superseded.pop().reset()


class Replayer:
    """Records each stage when it first runs, and replays it from then on. On other devices it only calls the stage.

    A replay repeats the kernels and none of the Python. So a stage must not wait for the host, and what it reads must
    be changed in place, or be an attribute that another stage set.
    """

    def __init__(self, device: torch.device, lasting: bool = False) -> None:
        """A `lasting` one serves many jobs. What its stage sets must be copied before any other lasting one runs."""
        self._is_on, self._lasting = can_replay(device), lasting
        self._graphs: dict[str, torch.cuda.CUDAGraph] = {}

    def run(self, stage: Callable[[], None]) -> None:
        if not self._is_on:
            stage()
            return
        if (name := stage.__qualname__) not in self._graphs:
            self._graphs[name] = record(stage, self._lasting)
        self._graphs[name].replay()


def record(stage: Callable[[], None], lasting: bool) -> torch.cuda.CUDAGraph:
    gpu, graph, collects = torch.cuda.current_device(), torch.cuda.CUDAGraph(), gc.isenabled()
    before = _latest.get((gpu, stage.__qualname__))
    # `torch.cuda.graph` would empty the allocator's cache each time, which takes longer than a level of EM.
    with torch.cuda.stream(_stream(gpu, lasting=lasting)):
        graph.capture_begin(before.pool() if before else None, capture_error_mode="thread_local")
        gc.disable()  # freeing a forgotten graph now would spoil this one
        try:
            stage()
        finally:
            if collects:
                gc.enable()
            graph.capture_end()
    _latest[gpu, stage.__qualname__] = graph
    if before and not lasting:
        _superseded.append(before)
    return graph


@cache
def _stream(gpu: int, *, lasting: bool) -> torch.cuda.Stream:
    """The default stream cannot be recorded."""
    return torch.cuda.Stream(gpu)


def _start_libraries(device: torch.device) -> None:
    """cuBLAS and cuSOLVER allocate on their first use in a thread, which a recording forbids."""
    matrix = torch.eye(4, device=device)
    torch.linalg.cholesky_ex(torch.addmm(matrix[0], matrix, matrix).mm(matrix))
