"""What review and research runs share: their packets, logs and audit rules. Not a loop."""
