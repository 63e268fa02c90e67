"""Oriented points on the device: their frame, coarser versions, and neighbours."""
