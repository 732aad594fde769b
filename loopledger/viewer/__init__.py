"""Hands the pages their data, for `report` and `serve`."""
