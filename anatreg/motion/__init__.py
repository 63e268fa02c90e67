"""Motion through the frames of a sequence."""
