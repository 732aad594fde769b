"""Task trees: a request becomes verifiable nodes, worked within set limits."""
