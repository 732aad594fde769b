"""Replacements for the scripts of MichelKerkmeester/skilled-agent-harness_spec-driven-loops."""
