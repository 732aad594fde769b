"""Verifies a ledger, and lets it travel: keys, proofs, bundles and copies."""
