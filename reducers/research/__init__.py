"""The research loop: questions, key findings and ruled-out directions."""
