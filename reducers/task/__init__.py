"""Task trees: a request becomes verifiable nodes, worked under fixed brakes."""
