"""A module for each command, which it offers as `command`."""
