"""Blockers that the run dismissed or downgraded, on nothing but its own word."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from loopledger.reducers.findings import Finding, Transition
from loopledger.reducers.view import Flag


def withdrawn(steps: Sequence[Transition]) -> Transition | None:
    """The last such step, with the severity at which the finding would be active without them.

    What is ruled out in the very line that brings it up was never held to be a blocker.
    """
    severity, ignored, dismissal, is_active = None, None, None, True
    for step in steps:
        lowers = severity is not None and step.change == "rerated" and step.severity > severity
        is_own = not step.ruled and step.source != steps[0].source
        if (lowers or step.change == "dismissed") and severity in ("P0", "P1") and is_own:
            ignored = step
        elif step.change in ("resolved", "dismissed", "reopened"):
            is_active = step.change == "reopened"
            dismissal = step if step.change == "dismissed" and not step.ruled else None
            severity = min(severity or step.severity, step.severity)
        elif severity is None or lowers or step.severity < severity:
            severity = step.severity
            if dismissal and step.ruled and severity != "P2":  # Rulings follow the run's own steps.
                ignored, is_active = dismissal, True
    return replace(ignored, severity=severity) if ignored and severity and is_active else None


def upheld(finding: Finding) -> Finding:
    """The finding without its run's withdrawals. Itself, if that makes it no worse."""
    step = withdrawn(finding.transitions)
    if step is None or (finding.status == "active" and finding.severity <= step.severity):
        return finding
    step = replace(step, change="reopened", reason="the run's own word is no signed ruling")
    steps = (*finding.transitions, step)
    return replace(finding, severity=step.severity, status="active", transitions=steps)


def withdrawal_flags(findings: Sequence[Finding]) -> Iterator[Flag]:
    for finding in findings:
        if (kept := upheld(finding)) is not finding:
            act = "dismissed" if finding.status == "dismissed" else f"rated {finding.severity}"
            message = (
                f"the run's own record {act} its {kept.severity} {finding.title!r}, and nobody has "
                f"ruled on {finding.id} in this ledger. A gate with --verifier does not count that"
            )
            yield Flag("blocker_withdrawn", "warning", message, (kept.transitions[-1].source,))
