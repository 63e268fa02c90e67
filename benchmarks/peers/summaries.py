"""From rows to the few figures that the goals are about."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from peers.measuring import PRODUCT, Row
from peers.parts import FIELD

AROUND, WORK = ("reading", "quality", "writing"), ("extraction", "registration")
TIE = 1.02  # of two errors


@dataclass(frozen=True)
class Goal:
    work: str
    figure: float | None  # None where a side of the comparison is missing
    least: float | None = None
    most: float | None = None

    @property
    def is_met(self) -> bool:
        return self.figure >= self.least if self.most is None else self.figure <= self.most


def by_method(rows: Sequence[Row]) -> dict[str, dict[str, Row]]:
    """The measured rows, by method and then by subject."""
    methods: dict[str, dict[str, Row]] = {}
    for row in rows:
        if "skipped" not in row:
            methods.setdefault(row["method"], {})[row["subject"]] = row
    return methods


def means(rows: Sequence[Row], figure: str) -> dict[str, float]:
    """Each method's geometric mean, if it has that figure for every subject."""
    subjects = {row["subject"] for row in rows}
    return {
        method: geometric_mean(row[figure] for row in own.values())
        for method, own in by_method(rows).items()
        if set(own) == subjects and all(figure in row for row in own.values())
    }


def goals(parts: Mapping[str, Sequence[Row]]) -> Iterator[Goal]:
    if rows := parts.get("lung"):
        yield from _against_most_accurate("lung-copd1", rows, times_faster=60, error_share=0.6)
        yield Goal("lung-copd1: peak memory, GB", rows[0]["gigabytes"], most=2)
    for part, title in (("vessels", "Other vessel cases"), ("shapes", "Shape cases")):
        if rows := parts.get(part):
            yield from _against_most_accurate(title, rows, times_faster=2, error_share=1)
    for group in FIELD:
        if rows := parts.get(group):
            yield from _against_most_accurate(group, rows, *((20, 0.5) if group == "abdomen" else (2, 1)))
    if rows := parts.get("same-points"):
        yield Goal("Shapes on the same 3,000 points: times faster than rustcpd", _speedup(rows, "rustcpd"), least=2)
    if rows := [row for row in parts.get("centerlines", ()) if not row["is_drawn"]]:
        speedups = {method: _speedup(rows, method) for method in by_method(rows) if method != PRODUCT}
        peer = min(speedups, key=speedups.get, default="the fastest peer")
        yield Goal(f"Centerlines: times faster than {peer}", speedups.get(peer), least=2)
    if rows := parts.get("more-points"):
        usual, larger = rows
        yield Goal(f"{larger['points']:,} points: times as long", larger["seconds"] / usual["seconds"], most=12)
        yield Goal(f"{larger['points']:,} points: peak memory, GB", larger["gigabytes"], most=4)
    for row in parts.get("large-mesh", ()):
        yield Goal(f"Meshes of {row['points']:,} vertices: peak memory, GB", row["gigabytes"], most=3)
    if rows := parts.get("stages"):
        work = "Reading, quality and writing over extraction and registration"
        yield Goal(f"{work}: geometric mean", geometric_mean(map(overhead, rows)), most=1)
        yield Goal(f"{work}: worst case", max(map(overhead, rows)), most=1)


def seconds_against(ours: Row, theirs: Row) -> float:
    """The product's time from the same inputs as the peer's."""
    return ours["mask_seconds" if theirs.get("from_masks") else "seconds"]


def overhead(row: Row) -> float:
    return sum(row[stage] for stage in AROUND) / sum(row[stage] for stage in WORK)


def _against_most_accurate(title: str, rows: Sequence[Row], times_faster: float, error_share: float) -> Iterator[Goal]:
    errors, seconds = means(rows, "error"), means(rows, "seconds")
    peers = [method for method in seconds if method != PRODUCT]
    # Two implementations of one method can tie, and then the faster is the one to beat.
    tied = [method for method in peers if errors[method] <= TIE * min(errors[other] for other in peers)]
    peer = min(tied, key=seconds.get, default="the most accurate peer")
    yield Goal(f"{title}: times faster than {peer}", _speedup(rows, peer), least=times_faster)
    yield Goal(
        f"{title}: error over that of {peer}", errors[PRODUCT] / errors[peer] if tied else None, most=error_share
    )


def _speedup(rows: Sequence[Row], peer: str) -> float | None:
    """The geometric mean over the subjects that the peer finished."""
    methods = by_method(rows)
    ratios = [
        row["seconds"] / seconds_against(methods[PRODUCT][subject], row)
        for subject, row in methods.get(peer, {}).items()
    ]
    return geometric_mean(ratios) if ratios else None
