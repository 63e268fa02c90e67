"""The training loop, with validation, checkpoints and resume."""

import csv
import hashlib
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from anatreg.errors import InputError
from anatreg.network.base import ShapeNetwork
from anatreg.network.pairs import TrainingPairs
from anatreg.network.paper import chamfer_distance
from anatreg.network.recipes import RECIPES, PairStream, in_unit_sphere
from anatreg.network.weights import ARCHITECTURES, Weights, read_weights, write_weights
from anatreg.points import OrientedPoints
from anatreg.progress import Progress, silent

WEIGHTS, CHECKPOINT, CURVE = "weights.pt", "checkpoint.pt", "validation.csv"
WARM_UP = 0.02  # of the run
FINE_TUNING = 0.6  # of the recipe's learning rate, for a run that starts from given weights


@dataclass(frozen=True)
class TrainingPlan:
    """All that decides the weights, the shapes and the starting weights apart."""

    architecture: str
    steps: int
    levels: tuple[float, ...]
    generated_share: float = 0.0
    seed: int = 0
    mixed_precision: bool = True
    validate_every: int = 500
    validation_pairs: int = 32
    learning_rate: float | None = None  # at its peak; by default the recipe's


def train(
    shapes: Sequence[tuple[str, OrientedPoints]],
    plan: TrainingPlan,
    folder: Path,
    *,
    device: torch.device,
    start_from: Path | None = None,
    resume: bool = False,
    progress: Progress = silent,
) -> Weights:
    """Train on named shapes, and write the weights, a checkpoint and the validation curve at every validation.

    The run starts from the weight file `start_from`, with a new optimiser and schedule, or else from random weights.
    """
    recipe = RECIPES[plan.architecture]
    start = _given(start_from, plan, folder) if start_from else _untrained(plan)
    made_from = {"plan": asdict(plan), "shapes": [name for name, _ in shapes]}
    start = Weights(start.network, start.record | made_from | {"torch": str(torch.__version__), "curve": []})
    if resume:
        start = _resumed(folder / CHECKPOINT, start.record)
    learning_rate = plan.learning_rate or recipe.learning_rate * (FINE_TUNING if start_from else 1)
    network, curve = start.network.to(device), start.record["curve"]
    optimiser = torch.optim.Adam(network.parameters())
    if start.optimiser:
        optimiser.load_state_dict(start.optimiser)
    stream = PairStream(recipe.make_pairs, [in_unit_sphere(s) for _, s in shapes], plan.generated_share, plan.levels)
    held_out = stream.batch(plan.validation_pairs, recipe.points[1], (plan.seed, 0)).to(device)

    folder.mkdir(parents=True, exist_ok=True)
    losses = []
    for step in range(curve[-1]["step"] + 1 if curve else 1, plan.steps + 1):
        done = (step - 1) / plan.steps
        progress(f"Training, validation error {curve[-1]['error']:.4f}" if curve else "Training", done)
        pairs = stream.batch(*recipe.sizes_at(done), (plan.seed, step)).to(device)
        warmth = min(1, step / (WARM_UP * plan.steps))
        optimiser.param_groups[0]["lr"] = learning_rate * warmth * (1 + math.cos(math.pi * done)) / 2
        network.train(done < recipe.settled)
        losses.append(_descend(network, optimiser, pairs, plan.mixed_precision))
        if step % plan.validate_every == 0 or step == plan.steps:
            curve.append({"step": step, "loss": torch.stack(losses).mean().item(), **_validate(network, held_out)})
            losses.clear()
            _save(folder, Weights(network, start.record, optimiser.state_dict()))
    progress("Training", 1.0)
    return Weights(network.eval(), start.record)


def _untrained(plan: TrainingPlan) -> Weights:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(plan.seed)
        return Weights(ARCHITECTURES[plan.architecture](), {})


def _given(path: Path, plan: TrainingPlan, folder: Path) -> Weights:
    """The file's network. Its own record is kept within the new one, which so credits all that it learned from."""
    given = read_weights(path)
    if given.network.name != plan.architecture:
        raise InputError(f"{path} holds a {given.network.name} network, which cannot start a {plan.architecture} one.")
    if any((folder / name).exists() and path.samefile(folder / name) for name in (WEIGHTS, CHECKPOINT)):
        raise InputError(f"The run would overwrite {path}, which it starts from: choose another folder.")
    origin = {"file": path.name, "sha256": hashlib.sha256(path.read_bytes()).hexdigest(), "record": given.record}
    return Weights(given.network, {"started_from": origin})


def _resumed(path: Path, record: dict[str, Any]) -> Weights:
    checkpoint = read_weights(path)
    plan = {"learning_rate": None} | checkpoint.record.get("plan", {})  # the checkpoints of 0.3.0 name no rate
    if checkpoint.optimiser is None or plan != record["plan"] or checkpoint.record.get("shapes") != record["shapes"]:
        raise InputError(f"{path} is not a checkpoint of a run with these shapes and options.")
    then, now = (each.get("started_from", {}) for each in (checkpoint.record, record))
    if then.get("sha256") != now.get("sha256"):
        origin = f"other weights, in a file named {then['file']}" if then else "random weights"
        raise InputError(f"{path} is of a run that started from {origin}: resume it with the same start.")
    return checkpoint


def _descend(
    network: ShapeNetwork, optimiser: torch.optim.Optimizer, pairs: TrainingPairs, mixed: bool
) -> torch.Tensor:
    optimiser.zero_grad()
    # bfloat16 has float32's range, so the loss needs no scaling.
    with torch.autocast(pairs.targets.device.type, torch.bfloat16, enabled=mixed):
        loss = network.loss(pairs)
    loss.backward()
    torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
    optimiser.step()
    return loss.detach()


@torch.no_grad()
def _validate(network: ShapeNetwork, pairs: TrainingPairs) -> dict[str, float]:
    """Mean true error and Chamfer distance in the unit sphere, with and without the network."""
    figures = {}
    for suffix, moved in (("", network.eval()(pairs.moving, pairs.fixed)[-1]), ("_before", pairs.moving.positions)):
        figures["error" + suffix] = (moved - pairs.targets).norm(dim=-1).mean().item()
        figures["chamfer" + suffix] = chamfer_distance(moved, pairs.fixed.positions).mean().item()
    return figures


def _save(folder: Path, checkpoint: Weights) -> None:
    write_weights(folder / CHECKPOINT, checkpoint)
    write_weights(folder / WEIGHTS, Weights(checkpoint.network, checkpoint.record))
    curve = checkpoint.record["curve"]
    with (folder / CURVE).open("w", newline="") as file:
        table = csv.DictWriter(file, list(curve[0]))
        table.writeheader()
        table.writerows(curve)
