"""The review loop: findings by severity, and a verdict."""
