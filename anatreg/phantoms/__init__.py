"""Generated anatomy with a known deformation, for the demo and the tests."""
