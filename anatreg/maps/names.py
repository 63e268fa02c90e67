"""The maps, under the names of their files and of their arrays on a surface."""

from collections.abc import Iterable

from anatreg.errors import InputError

DISPLACEMENT, JACOBIAN, EXPECTED_ERROR, SIGNED_CHANGE = "displacement", "jacobian", "expected_error", "signed_change"
STRAINS = "strain_min", "strain_mid", "strain_max"
IMAGES = DISPLACEMENT, JACOBIAN, *STRAINS, EXPECTED_ERROR
OTHER_SIDE = {"fixed": "moving", "moving": "fixed"}


def checked_names(names: Iterable[str]) -> list[str]:
    """Without repeats."""
    chosen = list(dict.fromkeys([names] if isinstance(names, str) else names))
    if unknown := [name for name in chosen if name not in IMAGES]:
        raise InputError(f"There is no map named {unknown[0]!r}, only {', '.join(IMAGES)}.")
    return chosen
