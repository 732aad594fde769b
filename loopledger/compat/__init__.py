"""Stand-ins for the scripts of the upstream deep loops, over imported runs."""
