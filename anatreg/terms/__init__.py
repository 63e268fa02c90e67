"""What the data say: the mixture of each structure, and landmarks."""
