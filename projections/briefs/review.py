from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from loopledger.projections.briefs import Brief, latest
from loopledger.projections.briefs.deeploop import RECOVERY, progress
from loopledger.projections.text import location
from loopledger.reducers.findings import Finding, active_findings
from loopledger.reducers.review.view import ReviewView
from loopledger.reducers.view import Next

_WORK = (
    "Do one pass of a code review of `target`. Read the code, and change nothing. Begin with "
    "`next.advice` and what is `uncovered`. Do not report `open_findings` or `closed_findings` "
    "again, unless a closed one is back. Each of `refused_findings` was in an answer that was not "
    "taken: report it again under the same title and place. A blocker that is real stays open, "
    "even if that keeps the run from converging."
)
_ANSWER = (
    "Give one `iteration` record, with the `status` complete, your `focus`, and the `dimensions` "
    "that you examined. List new findings under `findingDetails`, each with an `id`, a `title`, a "
    "`file` as path:line, and a `severity`: P0 blocks a release, P1 must be fixed, P2 is advice. "
    "Say what goes wrong in its `description` and how to fix it in its `recommendation`, and quote "
    "the cited code exactly as its `snippet`. "
    "Give evidence for any other cell under `coverage`, and the result of each of `open_protocols` "
    "under `traceabilityChecks`. List the ids of findings that are now fixed under "
    "`resolvedFindings`. Try to disprove each "
    f"P0 and P1 that is not `adjudicated`, and give the result under `adjudications`. {RECOVERY}"
)
_RECHECK = "Check that each P0 in `open_findings` is real and still there. If so, it stays open."
_ABOUT_CODE = {
    "repository": (
        "Quote the code at each finding's place as its `snippet`. Both are checked against "
        "`repository`, and a finding counts as resolved only once that code has changed."
    ),
    "changed_files": (
        "Review what differs from the commit `merge_base`, in `changed_files`. A finding may still "
        "cite any file of the target."
    ),
    "dismissed_before": (
        "A person dismissed each of `dismissed_before` in an earlier review. Report one only if "
        "its `reason` no longer holds."
    ),
    "citations_to_correct": (
        "Give each of `citations_to_correct` again with the right `file` and `snippet`, and its id "
        "as `refines`. If its code does not exist, dismiss it in an adjudication."
    ),
    "fixes_not_counted": "`fixes_not_counted` stay open: no code changed before you resolved them.",
    "files_not_there": "Your `filesReviewed` named `files_not_there`, which covered nothing.",
}


def brief(view: ReviewView) -> Brief:
    closed = [finding for finding in view.findings if finding.status != "active"]
    facts = {
        "next": _next(view),
        "target": view.target,
        "scope": view.settings.get("scope_files", ()),
        **progress(view.log),
        "uncovered": [{"cell": c.id, "about": c.label} for c in view.uncovered],
        "open_protocols": [protocol.name for protocol in view.protocols if protocol.open],
        "open_findings": _active(view.findings),
        "refused_findings": _active(view.refused),
        "closed_findings": latest([f"{f.status}: {f.title}" for f in closed]),
    }
    code = _code_facts(view)
    work = " ".join((_WORK, *(said for key, said in _ABOUT_CODE.items() if key in code)))
    return Brief(work=work, answer=_ANSWER, facts=facts | code)


def _next(view: ReviewView) -> Next:
    """The rules' advice to fix a P0 is for whoever may edit the code, which a pass may not."""
    fix = next(gate.advice for gate in view.decision.gates if gate.name == "p0ResolutionGate")
    if not fix or view.unitemised["P0"]:
        return view.next
    return replace(view.next, advice=view.next.advice.replace(fix, _RECHECK))


def _code_facts(view: ReviewView) -> dict[str, Any]:
    tie = view.code.tie
    if tie is None:
        return {}
    facts = {
        "repository": tie.root,
        "merge_base": tie.merge_base,
        "changed_files": tie.changed,
        "changed_files_count": tie.changed_count,
        "dismissed_before": tie.dismissed,
        "citations_to_correct": [
            {"id": f.id, "file": location(f.file, f.line), "problem": f.code.reason}
            for f in active_findings(view.findings)
            if f.code and (f.code.is_false or f.code.state == "ambiguous")
        ],
        "fixes_not_counted": view.code.unfixed,
        "files_not_there": view.code.absent,
    }
    return {key: value for key, value in facts.items() if value}


def _active(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    return [
        {
            "id": finding.id,
            "aliases": finding.aliases,
            "severity": finding.severity,
            "title": finding.title,
            "file": location(finding.file, finding.line),
            "adjudicated": finding.adjudicated,
        }
        for finding in active_findings(findings)
    ]
