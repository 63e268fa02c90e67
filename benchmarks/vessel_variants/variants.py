"""Each method as a choice of terms."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Variant:
    heavy_tails: bool = False
    directions: bool = False
    sliding: bool = False  # the engine's own addition, which the paper's equations ignore
    adaptive_kernel: bool = False
    embedding: str | None = None  # whose neighbours are "nearest" in space, or "geodesic"


HDMM = Variant(heavy_tails=True, directions=True, sliding=True)
VARIANTS = {
    "CPD": Variant(),
    "GLTC": Variant(embedding="nearest"),
    "GLTCgeo": Variant(embedding="geodesic"),
    "HdMM": HDMM,
    "HdMMgl": replace(HDMM, embedding="nearest"),
    "HdMMgeo": replace(HDMM, embedding="geodesic"),
    "HdMMad": replace(HDMM, adaptive_kernel=True),
}
# From CPD to HdMMad, one term at a time.
LADDER = {
    "Student's t": Variant(heavy_tails=True),
    "Watson directions": replace(HDMM, sliding=False),
    "Sliding along the vessel": HDMM,
    "Adaptive kernel": VARIANTS["HdMMad"],
}
