"""The methods that the vessel paper compares, which `benchmarks/vessel_paper.py` runs."""
