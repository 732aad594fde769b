"""What review and research runs share: their packets, logs and audit rules.

The formats are those of MichelKerkmeester/skilled-agent-harness_spec-driven-loops.
"""
