"""What each kind of view plots."""
