"""The vessel paper's comparison on cerebral and pulmonary cases, at its settings and at the product's.

python benchmarks/vessel_paper.py --data FOLDER

MSD is the mean of the two directions' mean distances between the whole centerlines, and MHD the larger of them. Vessels
that only one side has keep both above zero. The true error is the mean distance between true pairs. All are in mm.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from cases import Case, Map, read_cases
from markdown_tables import print_header, print_row
from scipy.spatial import KDTree
from vessel_variants.dense import ALPHA, register_dense
from vessel_variants.on_engine import register_on_engine
from vessel_variants.variants import LADDER, VARIANTS, Variant

from anatreg.points import OrientedPoints

GROUPS = {"Cerebral": ["brain"], "Pulmonary": ["lung-breathing", "lung-copd"]}
MEASURES = ("MSD", "MHD", "true error")

Method = Callable[[OrientedPoints, OrientedPoints, Variant], Map]


def measures(case: Case, to_moving: Map) -> list[float]:
    moving, mapped = case.anatomies[0].points.positions, to_moving(case.anatomies[1].points.positions)
    means = [KDTree(one).query(other)[0].mean() for one, other in ((moving, mapped), (mapped, moving))]
    return [np.mean(means), max(means), case.error(to_moving)]


def report(title: str, method: Method, has_sliding: bool, groups: dict[str, list[Case]]) -> None:
    @cache
    def figures(group: str, variant: Variant | None) -> np.ndarray:
        """(cases, measures). With no variant, before registration."""
        if variant and variant.sliding and not has_sliding:
            return figures(group, replace(variant, sliding=False))
        sides = [[side.points for side in case.anatomies] for case in groups[group]]
        maps = [method(*pair, variant) if variant else np.asarray for pair in sides]
        return np.array([measures(case, one) for case, one in zip(groups[group], maps, strict=True)])

    print_header(title, *(f"{group} {measure}" for group in groups for measure in MEASURES))
    for name, variant in {"Before": None, **VARIANTS}.items():
        columns = (values for group in groups for values in figures(group, variant).T)
        print_row(name, *(f"{values.mean():.2f} ± {values.std():.2f}" for values in columns))
    left = np.hstack([figures(group, VARIANTS["HdMMad"]).mean(0) / figures(group, None).mean(0) for group in groups])
    print_row("Removed by HdMMad", *(f"{1 - share:.0%}" for share in left))

    print_header(f"{title}: true error", *(case.name for cases in groups.values() for case in cases), "Change")
    previous = None
    for term, variant in {"CPD": VARIANTS["CPD"], **LADDER}.items():
        if has_sliding or not term.startswith("Sliding"):
            errors = np.hstack([figures(group, variant)[:, -1] for group in groups])
            change = "" if previous is None else f"{np.exp(np.log(errors / previous).mean()) - 1:+.0%}"
            print_row(term if previous is None else f"+ {term}", *(f"{error:.3f}" for error in errors), change)
            previous = errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="holds cases/")
    parser.add_argument("--settings", nargs="+", choices=["paper", "product"], default=["paper", "product"])
    parser.add_argument("--points", type=int, default=800, help="a side, at the paper's settings")
    parser.add_argument(
        "--alpha", type=float, default=ALPHA, help="of the embedding penalty, at the product's settings"
    )
    options = parser.parse_args()
    groups = {group: read_cases(options.data, words) for group, words in GROUPS.items()}
    if "paper" in options.settings:
        report(
            f"The paper's settings, {options.points} points",
            partial(register_dense, count=options.points),
            False,
            groups,
        )
    if "product" in options.settings:
        report("The product's settings", partial(register_on_engine, alpha=options.alpha), True, groups)


if __name__ == "__main__":
    main()
