"""The comparison with other software, which `benchmarks/compare.py` runs."""
