"""The mean shape of a cohort, and how its subjects vary around it."""
