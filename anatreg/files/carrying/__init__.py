"""Carries scans, segmentations, models and markups across a transform, from file to file."""
