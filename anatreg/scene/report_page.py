"""The report of a result in a scene: one page that can be filed, printed and signed."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from anatreg.files.exports import number, structure_rows, table_rows
from anatreg.files.pages import element, facts, figure, table, write_page
from anatreg.scene.result_tables import Rows, histogram_rows, landmark_rows, target_rows
from anatreg.scene.saved_result import SavedResult
from anatreg.scene.target_errors import PointError, SegmentError
from anatreg.scene.translation import tr as _
from anatreg.scene.verdicts import reason

PRINT_STYLE = """
.signature { margin-top: 3.5rem; padding-top: .2rem; border-top: 1px solid; break-inside: avoid; }
@page { margin: 18mm; }
@media print {
  body { font-size: 10pt; margin: 0; padding: 0; print-color-adjust: exact; }
  h2 { margin-top: 1.2rem; break-after: avoid; }
  th, td { padding-top: .15rem; padding-bottom: .15rem; }
  tr, dl { break-inside: avoid; }
  img { max-height: 105mm; }
}
"""


def write_report(path: Path, result: SavedResult, targets: Sequence[PointError], pictures: Mapping[str, bytes]) -> None:
    """`pictures` holds PNG files by caption."""
    report = result.report
    verdicts = {"good": _("Verdict: good."), "check": _("Verdict: check."), "failed": _("Verdict: failed.")}
    write_page(
        path,
        {"vessels": _("Vessel registration"), "shape": _("Shape registration")}[result.kind],
        element("style", PRINT_STYLE),
        facts(_about(result)),
        element(
            "p",
            element("strong", f"{verdicts[result.verdict]} "),
            reason(report, targets),
            class_=f"banner {result.verdict}",
        ),
        *(element("p", note, class_="banner") for note in report["notes"]),
        *_section(
            _("Carried targets"),
            _with_volumes(target_rows(targets), targets),
            _(
                "Error is how far off the target is expected to be. Nine times out of ten it lies within the margin. "
                "For a segment or a model they are the mean and the largest over its surface. Both are estimates."
            ),
        ),
        *_section(_("Before and after"), table_rows(report)),
        *_section(_("Distances between the two sides"), histogram_rows(result.histogram)),
        *_section(_("Each structure"), structure_rows(report)),
        *_section(
            _("Landmarks"),
            landmark_rows(result.landmarks),
            _(
                "Only a landmark that measures tells the true error. The others pulled the fit towards them, "
                "so each is also judged by how far apart it would be in a fit without it."
            ),
        ),
        element("h2", _("Pictures")),
        *(figure(caption, png) for caption, png in pictures.items()),
        element("h2", _("Settings")),
        facts(_settings(report)),
        element("p", _("Checked by (name, date and signature)"), class_="signature"),
    )


def _about(result: SavedResult) -> list[tuple[str, str]]:
    report, values = result.report, result.store.values()
    moving_scan, fixed_scan = (scan and scan.GetName() for scan in result.scans)
    left_out = values.get("left_out") or {}
    lines = {
        _("Result"): result.name,
        _("Moving"): report["moving"],
        _("Moving scan"): moving_scan,
        _("Left out of moving"): left_out.get("side") == "moving" and left_out["name"],
        _("Fixed"): report["fixed"],
        _("Fixed scan"): fixed_scan,
        _("Left out of fixed"): left_out.get("side") == "fixed" and left_out["name"],
        _("Structures"): ", ".join(report["paired_segments"]),
        _("Mirrored"): result.overlay.is_mirrored and _("Left and right are exchanged."),
        _("Registered"): "date" in values and _date(datetime.fromisoformat(values["date"])),
        _("Report written"): _date(datetime.now().astimezone()),
        _("Version"): f"anatreg {report['anatreg_version']}",
    }
    return [(name, value) for name, value in lines.items() if value]


def _date(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%d %H:%M (UTC%z)")


def _with_volumes(rows: Rows, targets: Sequence[PointError]) -> Rows:
    """The page has room for the volumes themselves."""
    if not any(isinstance(one, SegmentError) for one in targets):
        return rows
    volumes = [
        [number(one.moving_volume), number(one.fixed_volume)] if isinstance(one, SegmentError) else ["", ""]
        for one in targets
    ]
    return [row + more for row, more in zip(rows, [[_("Moving (mL)"), _("Fixed (mL)")], *volumes], strict=True)]


def _section(title: str, rows: Rows, *notes: str) -> list[Any]:
    """Nothing for a table that has only its header."""
    return [element("h2", title), table(rows), *(element("p", note) for note in notes)] if rows[1:] else []


def _settings(report: Mapping[str, Any]) -> list[tuple[str, str]]:
    chosen = [(name.replace("_", " ").capitalize(), str(value)) for name, value in report["settings"].items() if value]
    return [*chosen, (_("Ran on"), report["device"]), (_("Seconds"), number(sum(report["seconds"].values())))]
