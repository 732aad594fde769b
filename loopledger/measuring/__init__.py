"""Runs an experiment's evaluator, and keeps or undoes the change."""
