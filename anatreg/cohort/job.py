"""One pair of a cohort, registered or found done."""

from pathlib import Path
from typing import Any

from anatreg import __version__
from anatreg.cohort.pairs import Pair
from anatreg.cohort.resuming import fingerprint_of
from anatreg.errors import InputError
from anatreg.files.outputs import check_output, read_report, write_result

FINGERPRINT_FORMAT = "0.1.0"  # stored results hold it, so it does not follow the package's version


def run_pair(pair: Pair, output: Path, overwrite: bool) -> dict[str, Any]:
    """Returns the pair's report. A result from the same files and options is kept, which is how a run resumes."""
    if pair.problem:
        raise InputError(pair.problem)
    folder, fingerprint = output / pair.folder_name, _fingerprint(pair)
    try:
        earlier = read_report(folder)
    except InputError:
        earlier = {}
    if earlier and earlier.get("fingerprint") == fingerprint:
        if (version := earlier["anatreg_version"]) == __version__:
            return earlier
        if not overwrite:
            return earlier | {"notes": [*earlier["notes"], f"Kept from anatreg {version}: --overwrite renews it."]}
    if earlier is not None and not overwrite:
        raise InputError(f"{folder} holds a result from other files or options: add --overwrite to replace it.")
    check_output(folder, overwrite)

    from anatreg.registration import register

    write_result(register(pair.kind, **pair.arguments), folder, overwrite, {"fingerprint": fingerprint})
    return read_report(folder) or {}


def _fingerprint(pair: Pair) -> str:
    return fingerprint_of([FINGERPRINT_FORMAT, pair.kind, pair.arguments])
