"""The viewer: the same pages, written as files by `report` and drawn on request by `serve`."""
