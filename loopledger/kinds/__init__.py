"""What a kind of run is, the built-in kinds, and how installed ones are found."""
