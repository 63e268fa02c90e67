"""What the user says of single structures: their kind, or that they are rigid or only to be measured."""

import re
from collections.abc import Iterable, Mapping

from anatreg.errors import InputError
from anatreg.files.names import loose_name
from anatreg.options import TREATMENTS

Treatments = Mapping[str, str] | Mapping[int, str]


def parse_treatments(entries: Iterable[str]) -> dict[str, str]:
    """From text of the form NAME=TREATMENT."""
    parted = [entry.rpartition("=") for entry in entries]
    for name, _, treatment in parted:
        if not name.strip():
            raise InputError(f"A treatment is written as NAME=HOW, such as tumour=measure, not {treatment!r}.")
    return checked_treatments({name.strip(): treatment.strip().casefold() for name, _, treatment in parted})


def checked_treatments(treat: Treatments) -> dict[str, str]:
    if not isinstance(treat, Mapping):
        raise InputError(f"The option treat must be a dict such as {{'tumour': 'measure'}}, not {treat!r}.")
    for name, treatment in treat.items():
        if treatment not in TREATMENTS:
            raise InputError(f"{name!r} can be treated as {', '.join(TREATMENTS)}, not as {treatment!r}.")
    return {str(name): treatment for name, treatment in treat.items()}


def treatments_of(names: list[str], treat: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """By name, and notes on patterns that fit none. A * stands for any text, and a full name beats a pattern."""
    found: dict[str, str] = {}
    notes = []
    for wanted in sorted(treat, key=lambda text: "*" not in text):
        pattern = ".*".join(map(re.escape, loose_name(wanted).split("*")))
        fitting = [name for name in names if re.fullmatch(pattern, loose_name(name))]
        if not fitting and "*" not in wanted:
            raise InputError(f"There is no structure {wanted!r} to treat as {treat[wanted]}, only {', '.join(names)}.")
        notes += [] if fitting else [f"No structure has a name like {wanted!r}."]
        found |= dict.fromkeys(fitting, treat[wanted])
    return found, notes
