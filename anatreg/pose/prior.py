"""How probable a pose is before any shape is compared.

Three stories explain two inputs. They lie about right, as in one scan's frame or after the user has aligned them. They
share axes but no origin, as two scans of a patient do. Or their frames are unrelated, as a tracker's and a scan's are.
"""

import numpy as np

STORIES = {"auto": (0.45, 0.45, 0.1), "keep": (1.0, 0.0, 0.0), "search": (0.0, 0.0, 1.0), "upright": (0.5, 0.5, 0.0)}
TURN = 0.17  # radians about each axis, if the axes are shared
NEAR, ANYWHERE = 0.2, 3.0  # radii along each axis
GROWTH = 0.15  # the logarithm of a usual change of size
SHARED_AXES_COST = 8.0  # a pose that lies about right costs less than 0, and a turned one over 12


def pose_cost(turn: float, shift: float, scale: float, stories: str) -> float:
    """-log p of a turn in radians, a shift in radii and a scale, up to a constant."""
    upright, any_turn = _log_gaussian(turn, TURN), -np.log(8 * np.pi**2)
    near, anywhere = _log_gaussian(shift, NEAR), _log_gaussian(0, ANYWHERE)
    densities = [upright + near, upright + anywhere, any_turn + anywhere]
    return float(np.log1p((np.log(scale) / GROWTH) ** 2) - np.log(np.exp(densities) @ STORIES[stories] + 1e-300))


def _log_gaussian(length: float, deviation: float) -> float:
    return -((length / deviation) ** 2) / 2 - 1.5 * np.log(2 * np.pi * deviation**2)
