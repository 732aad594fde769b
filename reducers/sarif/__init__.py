"""A scanner's SARIF 2.1.0 log, read as a review of one iteration."""
