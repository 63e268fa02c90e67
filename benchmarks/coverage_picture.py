"""Claimed against real coverage of the error bound, for each family of generated pairs."""

from collections.abc import Mapping
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from scipy.stats import gamma

from anatreg.quality.uncertainty import BOUND_90

SHAPE = 2.75  # of the gamma distribution whose 90th percentile is BOUND_90 times its mean


def draw_coverage(shares: Mapping[str, np.ndarray], path: Path) -> None:
    """`shares` are true errors over their 90% bounds. Other levels are claimed by scaling that bound."""
    claimed = np.linspace(0.02, 0.98, 49)
    limits = gamma.ppf(claimed, SHAPE, scale=1 / SHAPE) / BOUND_90
    figure = Figure(figsize=(7.5, 4.8), layout="constrained")
    axes = figure.subplots()
    for (family, own), colour in zip(shares.items(), cycle(colormaps["tab20"].colors), strict=False):
        axes.plot(100 * claimed, 100 * (own[:, None] < limits).mean(axis=0), color=colour, label=family)
    axes.plot([0, 100], [0, 100], "k--", label="as claimed")
    axes.plot([90, 90], [80, 97], "k", linewidth=5, alpha=0.25, label="goal at 90%")
    axes.set(xlabel="Claimed coverage, %", ylabel="Real coverage, %", xlim=(0, 100), ylim=(0, 100))
    axes.grid(alpha=0.25)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=100)
