"""Networks that predict how one shape bends onto another, their training and their weights."""
