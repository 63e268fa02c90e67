"""Weight files: tensors, a format version and a record of how they were made. Reading one never runs code."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from anatreg.errors import InputError
from anatreg.network.archive import read_archive
from anatreg.network.base import ShapeNetwork
from anatreg.network.matching import MatchingNetwork
from anatreg.network.paper import PaperNetwork

FORMAT = "anatreg shape network"
VERSION = 1
ARCHITECTURES: dict[str, type[ShapeNetwork]] = {kind.name: kind for kind in (MatchingNetwork, PaperNetwork)}


@dataclass(frozen=True)
class Weights:
    network: ShapeNetwork
    record: dict[str, Any]  # plain numbers, strings, lists and dicts
    optimiser: dict[str, Any] | None = None  # only in a checkpoint


def write_weights(path: Path, weights: Weights) -> None:
    """Replace `path` in one move, so that an interrupted run leaves the old file whole."""
    content = {
        "format": FORMAT,
        "version": VERSION,
        "architecture": weights.network.name,
        "parameters": {name: values.cpu() for name, values in weights.network.state_dict().items()},
        "record": weights.record,
        "optimiser": weights.optimiser,
    }
    unfinished = path.with_name(path.name + ".part")
    with unfinished.open("wb") as file:
        torch.save(content, file)
    unfinished.replace(path)


def read_weights(path: Path) -> Weights:
    """The network on the CPU, ready to predict."""
    content = _read_archive(path)
    if not isinstance(content, dict) or content.get("format") != FORMAT or not isinstance(content.get("record"), dict):
        raise InputError(f"{path} does not hold weights made by `anatreg train`.")
    if content.get("version") != VERSION:
        raise InputError(f"{path} has weight format {content.get('version')}, but this anatreg reads format {VERSION}.")
    architecture = str(content.get("architecture"))
    if architecture not in ARCHITECTURES:
        raise InputError(f"{path} is for an unknown architecture, {architecture!r}.")
    network = ARCHITECTURES[architecture]()
    try:
        network.load_state_dict(content["parameters"])
    except (KeyError, RuntimeError, TypeError) as error:
        raise InputError(f"{path} holds weights that do not fit the {architecture} architecture.") from error
    if not all(values.isfinite().all() for values in network.state_dict().values()):
        raise InputError(f"{path} holds weights that are not finite.")
    return Weights(network.eval(), content["record"], content.get("optimiser"))


def _read_archive(path: Path) -> object:
    if not path.is_file():
        raise InputError(f"The weight file {path} does not exist.")
    try:
        return read_archive(path)
    except Exception as error:  # a damaged archive or pickle can raise nearly anything
        raise InputError(f"{path} is damaged, or is not a weight file: {str(error).rstrip('.')}.") from error
