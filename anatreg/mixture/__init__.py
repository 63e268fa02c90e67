"""The EM engine. It needs only torch, NumPy and SciPy."""
