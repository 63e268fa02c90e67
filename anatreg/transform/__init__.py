"""The transform that a registration gives. It needs only torch, NumPy and SciPy."""
