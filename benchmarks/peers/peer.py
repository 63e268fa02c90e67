"""What the comparison needs to know about another program."""

import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

Setting = dict[str, Any]

MILLIMETRES_PER_UNIT = 100  # mixture peers assume coordinates of about 1
# Direction and initial alignment. `registering.py` applies them, so that no peer's own code needs to.
PLACEMENTS = {"start": ("centred", "as given", "ICP", "affine"), "moves": ("fixed", "moving")}


@dataclass(frozen=True, kw_only=True)
class Peer:
    name: str
    module: str
    run: Callable[..., Any]
    first: Setting  # where its search starts
    choices: Mapping[str, Sequence[Any]]  # what the search may try, key by key; numbers in order
    seeds: Sequence[Setting] = ()  # other starts, in valleys that changing one key at a time would not reach
    again: tuple[str, ...] = ()  # keys to search once more, as their best values depend on the later ones
    learns: tuple[str, Sequence[str]] = ("", ())  # a peer with like equations, and which of its best values to start at
    takes: str = "points"  # or "faces", or "masks"
    warm_up: Callable[[], None] = lambda: None  # work that only a first call would do
    python: str | None = None  # for a peer that runs in an interpreter of its own

    def why_missing(self) -> str | None:
        try:
            if self.python:
                subprocess.run([self.python, "-c", f"import {self.module}"], capture_output=True, check=True)
            else:
                import_module(self.module)
        except (ImportError, OSError) as error:
            return f"{self.module} cannot be imported ({error})"
        except subprocess.CalledProcessError:
            return f"{self.module} cannot be imported by the interpreter given for it"
        return None
