"""Finds runs on disk and records their files."""
