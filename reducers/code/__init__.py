"""Findings held against the code: where a citation points, and what became of those lines."""
