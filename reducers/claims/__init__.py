"""Claim-based research: stored sources, claims that point into them, and their review."""
