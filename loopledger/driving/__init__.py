"""Runs a whole loop: a fresh process for each step, and every result through the gateway."""
