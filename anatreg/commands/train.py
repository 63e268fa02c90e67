"""Train a shape network on your own shapes, on generated ones, or on both.

Writes weights.pt, checkpoint.pt and validation.csv to the output folder as it goes.
"""

import argparse
from pathlib import Path

from anatreg.errors import InputError
from anatreg.files.inputs import load_structure
from anatreg.files.whole import check_folder
from anatreg.geometry.surface_sampling import sample_surface
from anatreg.geometry.surfaces import surface_of
from anatreg.options import CHOICES
from anatreg.points import OrientedPoints
from anatreg.progress import Progress

SAMPLES = 8192  # of each shape; every pair draws its two sides from these
HIGHEST_LEVEL = 2.0
SHIPPED = "shipped"  # stands for the weight file inside the package


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("shapes", nargs="*", type=Path, metavar="SHAPE", help="a mask, mesh or point cloud to learn from")
    add("--output", type=Path, required=True, metavar="DIR", help="where to write")
    add("--segment", action="append", metavar="NAME_OR_LABEL", help="what to take from each SHAPE; repeat to join")
    add(
        "--segments-of",
        nargs="+",
        action="append",
        default=[],
        metavar=("FILE", "NAME_OR_LABEL"),
        help="a label map, and segments in it that are each a shape to learn from",
    )
    add("--generated", type=float, default=0.0, metavar="SHARE", help="share of pairs from generated shapes, 0 to 1")
    add(
        "--architecture",
        choices=["matching", "paper"],
        help="matching (the default) carries over to new shapes; paper learns the shapes it is shown",
    )
    add(
        "--start-from",
        metavar="FILE",
        help=f"fine-tune these weights, in their own architecture; '{SHIPPED}' names the ones that come with anatreg",
    )
    add("--steps", type=int, help="length of the run; the default depends on the architecture")
    add("--learning-rate", type=float, metavar="RATE", help="at its peak; lower it to stay near the starting weights")
    add("--levels", type=float, nargs="+", help="how strongly to bend the shapes; by default 0.1 to 1.2")
    add("--validate-every", type=int, default=500, metavar="STEPS", help="also how often a checkpoint is written")
    add("--seed", type=int, default=0)
    add("--device", choices=CHOICES["device"], default="auto", help="auto takes a GPU if there is one")
    add("--full-precision", action="store_true", help="no bfloat16; quicker on hardware that lacks it")
    add("--resume", action="store_true", help="continue the run in DIR; give the same shapes and options")


def run(arguments: argparse.Namespace, progress: Progress) -> int:
    from anatreg.devices import choose_device
    from anatreg.network.predict import GENERAL_WEIGHTS
    from anatreg.network.recipes import RECIPES
    from anatreg.network.training import CHECKPOINT, WEIGHTS, TrainingPlan, train
    from anatreg.network.weights import read_weights

    _check_options(arguments)
    if (arguments.output / CHECKPOINT).exists() and not arguments.resume:
        raise InputError(f"{arguments.output} already holds a run: add --resume, or choose another folder.")
    start_from, architecture = None, arguments.architecture or "matching"
    if arguments.start_from is not None:
        start_from = GENERAL_WEIGHTS if arguments.start_from == SHIPPED else Path(arguments.start_from)
        architecture = arguments.architecture or read_weights(start_from).network.name
    device, recipe = choose_device(arguments.device), RECIPES[architecture]
    plan = TrainingPlan(
        architecture=architecture,
        steps=arguments.steps or recipe.steps,
        levels=tuple(arguments.levels or recipe.levels),
        generated_share=arguments.generated,
        seed=arguments.seed,
        mixed_precision=not arguments.full_precision,
        validate_every=arguments.validate_every,
        learning_rate=arguments.learning_rate,
    )
    sources = [(path, arguments.segment) for path in arguments.shapes]
    sources += [(Path(file), [segment]) for file, *segments in arguments.segments_of for segment in segments]
    shapes = [_read_shape(path, segments) for path, segments in sources]
    trained = train(
        shapes, plan, arguments.output, device=device, start_from=start_from, resume=arguments.resume, progress=progress
    )
    last = trained.record["curve"][-1]
    print(f"Validation error {last['error_before']:.4f} before, {last['error']:.4f} after, in radii of the shape.")
    print(f"Wrote {arguments.output / WEIGHTS}")
    return 0


def _check_options(arguments: argparse.Namespace) -> None:
    if not 0 <= arguments.generated <= 1:
        raise InputError(f"--generated must be from 0 to 1, not {arguments.generated}.")
    if not (arguments.shapes or arguments.segments_of or arguments.generated == 1):
        raise InputError("There is nothing to learn from: name some shapes, or use --generated 1.")
    if any(len(words) < 2 for words in arguments.segments_of):
        raise InputError("--segments-of needs a file and at least one segment.")
    for option, least in (("steps", 1), ("validate_every", 1), ("seed", 0)):
        if (value := getattr(arguments, option)) is not None and value < least:
            raise InputError(f"--{option.replace('_', '-')} must be at least {least}, not {value}.")
    if arguments.learning_rate is not None and not 0 < arguments.learning_rate < 1:
        raise InputError(f"--learning-rate must be above 0 and below 1, not {arguments.learning_rate}.")
    if not all(0 < level <= HIGHEST_LEVEL for level in arguments.levels or []):
        raise InputError(f"--levels must be above 0 and at most {HIGHEST_LEVEL}.")
    check_folder(arguments.output)


def _read_shape(path: Path, segments: list[str] | None) -> tuple[str, OrientedPoints]:
    """The samples, under a name that omits the folder, since weight files get shared."""
    structure = load_structure(path, role="training", segment=segments)
    return " ".join([path.name, *(segments or [])]), sample_surface(surface_of(structure), SAMPLES)
