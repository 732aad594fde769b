"""Replays runs from the chain, and lists, filters and writes out what they hold."""
