"""Metric loops: measure a baseline, then change one thing, measure, and keep or undo."""
