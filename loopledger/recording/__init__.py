"""Writes live runs, rulings and merges through the gateway."""
