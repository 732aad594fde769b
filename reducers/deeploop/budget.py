"""The iteration budget: the gateway refuses by this rule, and `audit` reports by it."""


def over_budget(iterations: int, budget: int | None) -> bool:
    """Whether this many distinct iterations are more than were granted, extensions included."""
    return budget is not None and iterations > budget
