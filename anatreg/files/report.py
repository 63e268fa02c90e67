"""The contents of report.json."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from anatreg import __version__

if TYPE_CHECKING:
    from anatreg.record import Record

FORMAT_VERSION = 1


def report_of(result: "Record") -> dict[str, Any]:
    figures, options = result.quality.figures(), result.options
    return {
        "format_version": FORMAT_VERSION,
        "anatreg_version": __version__,
        "kind": result.kind,
        "moving": result.moving.name,
        "fixed": result.fixed.name,
        "paired_segments": [name for name in result.moving.parts if name],
        "unpaired": {side: list(result.unpaired.get(side, ())) for side in ("moving", "fixed")},
        **figures,
        "rivals": [
            {"odds": one.odds, "distance": one.distance, "transform": one.affine.tolist()}
            for one in result.pose.close_rivals
        ],
        "notes": list(result.notes),
        "device": result.device,
        "settings": asdict(options) | {"weights": options.weights and str(options.weights)},
        "initial_transform": None if result.initial_affine is None else result.initial_affine.tolist(),
        "seconds": dict(result.seconds),
    }
