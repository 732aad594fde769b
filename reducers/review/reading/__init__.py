"""Reads the findings of a review out of its rows and narratives. See docs/reading-reviews.md."""
