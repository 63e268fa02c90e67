"""What `anatreg apply` and `anatreg maps` share."""

from collections.abc import Iterable
from pathlib import Path

from anatreg.errors import InputError
from anatreg.files.outputs import REPORT, report_beside
from anatreg.files.reading import check_readable


def check_inputs(transform: Path, others: Iterable[Path | None], even_if_failed: bool) -> list[Path]:
    """Gives all that will be read. Refuses what cannot be, and a failed result; warns of a doubtful one."""
    inputs = [transform, *filter(None, others)]
    for path in inputs:
        check_readable(path, or_folder=True)
    report = report_beside(transform)
    if report and report.get("verdict") == "failed" and not even_if_failed:
        raise InputError(
            f"{transform.parent / REPORT} says that the alignment failed. {report['reason']} "
            "Add --even-if-failed to use it all the same."
        )
    if report and report.get("verdict") == "check":
        print(f"Check this result before you rely on it. {report['reason']}")
    return inputs
