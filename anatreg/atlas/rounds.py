"""From the most typical subject to the mean shape.

In each round the template is registered to the subjects, and becomes the mean of where its vertices went.
"""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from anatreg.atlas.entries import GOOD, entries_of
from anatreg.atlas.fitting import fit
from anatreg.atlas.statistics import mean_shape
from anatreg.atlas.steps import Outcome, Steps
from anatreg.atlas.subjects import FEWEST_SUBJECTS, Subject, common_structures, most_typical, picked, survey
from anatreg.atlas.template import Template
from anatreg.atlas.voting import voted_surfaces
from anatreg.cohort.resuming import fingerprint_of
from anatreg.errors import InputError
from anatreg.files.treatments import treatments_of
from anatreg.geometry.surfaces import surface_of
from anatreg.progress import Progress, part_of

ROUNDS, VOTING_ROUND = 3, 2
SAMPLE = 24  # subjects in each round but the last; a rough mean is start enough for that one


def first_template(
    subjects: Sequence[Subject], steps: Steps, unusable: dict[str, str], progress: Progress
) -> tuple[list[Subject], Template]:
    """The subjects that have the atlas's structures, and the most typical one's mesh. The rest join `unusable`."""
    found = steps.run("survey", "Reading the subjects", survey, subjects, progress)
    unusable |= steps.errors
    check_enough(len(found), unusable)
    surveys, complete = {name: one["structures"] for name, one in found.items()}, {}
    if not (names := common_structures(list(surveys.values()))):
        held = "; ".join(f"{name} has {', '.join(one)}" for name, one in list(surveys.items())[:FEWEST_SUBJECTS])
        raise InputError(f"No structure has the same name in most of the subjects ({held}).")
    for name, one in surveys.items():
        try:
            complete[name] = picked(one, names)
        except InputError as error:
            unusable[name] = str(error)
    check_enough(len(complete), unusable)
    usable = {one.name: one for one in subjects if one.name in complete}
    first = usable[most_typical(complete)].structures(names)
    return list(usable.values()), Template.from_surfaces({name: surface_of(one) for name, one in first.items()})


def mean_template(
    template: Template,
    subjects: Sequence[Subject],
    options: Mapping[str, Any],
    ignore_size: bool,
    steps: Steps,
    progress: Progress,
) -> Template:
    treatments_of(list(template.names), options["treat"])  # refuses an unknown name once, and not for each subject
    groups = [*[subjects[:SAMPLE]] * (ROUNDS - 1), subjects]
    marks = np.cumsum([0, *map(len, groups)]) / sum(map(len, groups))
    for number, group in enumerate(groups, 1):
        work = partial(fit, template=template, options=options, votes=number == VOTING_ROUND)
        stage, share = f"Averaging, round {number} of {ROUNDS}", part_of(progress, marks[number - 1], marks[number])
        fits = steps.run(_key(template, stage), stage, work, group, share)
        if not (usable := [fits[name] for name, one in entries_of(fits, ignore_size).items() if one.status == GOOD]):
            continue
        voted = voted_surfaces(template, usable)
        shapes = np.array([one["vertices"] for one in usable], float)
        template = replace(template, vertices=mean_shape(shapes, template.vertices, template.areas))
        if voted:
            template = Template.from_surfaces(template.surfaces() | voted)
    return template


def final_fits(
    template: Template,
    subjects: Sequence[Subject],
    options: Mapping[str, Any],
    steps: Steps,
    results: Path,
    progress: Progress,
) -> dict[str, Outcome]:
    """Also saves each subject's result."""
    stage = "Registering each subject"
    if not (steps.folder / _key(template, stage)).exists():  # any there are of another template or release
        shutil.rmtree(results, ignore_errors=True)
    work = partial(fit, template=template, options=options, results=results)
    return steps.run(_key(template, stage), stage, work, subjects, progress)


def check_enough(count: int, left_out: Mapping[str, str]) -> None:
    if count < FEWEST_SUBJECTS:
        name, reason = next(iter(left_out.items()))
        raise InputError(f"Fewer than {FEWEST_SUBJECTS} subjects can be used, since {name} cannot: {reason}")


def _key(template: Template, stage: str) -> str:
    return fingerprint_of([template.vertices.tobytes(), stage])[:12]
