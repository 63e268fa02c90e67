"""Where one side lies in the other: hypotheses, ICP and the pose prior."""
