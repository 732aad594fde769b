"""All that is read from, or done to, a git repository."""
