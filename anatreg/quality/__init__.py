"""How good a registration is, judged from its transform alone."""
