"""Speed and memory, as ratios to peers measured in the same run. See `docs/performance.md`."""
