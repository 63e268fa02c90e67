"""The choices that a user can make, declared once for the API, the command line and the panel."""

from dataclasses import dataclass
from os import PathLike

from anatreg.errors import InputError

CHOICES = {
    "stop_at": ("deformable", "affine", "rigid"),
    "method": ("hdmmad", "hdmm", "cpd"),
    "mode": ("accurate", "instant", "mixture"),
    "device": ("auto", "cpu", "cuda", "mps"),
    "landmark_use": ("check", "guide"),
    "pose": ("auto", "keep", "search"),
}
STIFFNESS_RANGE = 0.01, 100.0
ORGAN, VESSELS, RIGID, MEASURE = TREATMENTS = "organ", "vessels", "rigid", "measure"  # of a single structure


@dataclass(frozen=True, kw_only=True)
class Options:
    """None of these needs setting."""

    stop_at: str = "deformable"
    method: str = "hdmmad"  # the mixture model
    mode: str = "accurate"  # for shapes: network then mixture, network alone, or mixture alone
    weights: str | PathLike[str] | None = None  # for shapes: a file from `anatreg train`
    stiffness: float = 1.0  # relative to the stiffness estimated from the data
    device: str = "auto"
    landmark_use: str = "check"  # landmarks either measure the error or pull the fit
    pose: str = "auto"  # how the inputs lie: trusted unless the data say otherwise, kept as the start, or ignored
    mirror: bool = False  # a left structure against a right one

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"The option {name} must be one of {', '.join(choices)}, not {value!r}.")
        if self.mirror not in (True, False):
            raise InputError(f"The option mirror must be True or False, not {self.mirror!r}.")
        softest, stiffest = STIFFNESS_RANGE
        if not softest <= self.stiffness <= stiffest:
            raise InputError(f"The stiffness must be from {softest:g} to {stiffest:g}, not {self.stiffness}.")
