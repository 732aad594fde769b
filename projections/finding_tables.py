"""Findings laid out for people: lists, one finding in full, and changes between runs."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from posixpath import commonprefix
from shlex import quote
from typing import Any

from loopledger.projections.document import (
    Block,
    Bullets,
    Cell,
    Document,
    Facts,
    Section,
    Table,
    Verbatim,
    left_out,
)
from loopledger.projections.text import cite, location
from loopledger.reducers.deeploop.wording import counted
from loopledger.reducers.doubts import Doubt
from loopledger.reducers.findings import (
    Finding,
    FindingsView,
    Ruled,
    Transition,
    active_findings,
    counts_text,
)
from loopledger.reducers.identity.defects import Defect, report_name

SUMMARY_ROWS_MAX = 25


def verdict(view: FindingsView, *more: tuple[str, Cell]) -> list[Block]:
    """The verdict and its grounds, then the doubts about it."""
    return [Facts.nonempty(*verdict_facts(view, "Its own report says"), *more), *doubts(view)]


def verdict_facts(view: FindingsView, claim_label: str) -> list[tuple[str, Cell]]:
    """The run's own verdict is given, under `claim_label`, only where its record differs."""
    unitemised = view.unitemised
    return [
        ("Verdict", view.verdict if view.fanned_out else view.headline()),
        (claim_label, view.disputed_claim),
        ("Rests on", ", ".join(set_aside(view))),
        ("Active", counts_text(view.active)),
        ("Counted, not listed", counts_text(unitemised) if any(unitemised.values()) else None),
        ("Failed gates", ", ".join(view.failed_gates)),
        ("Search debt", ", ".join(view.search_debt)),
    ]


def set_aside(view: FindingsView) -> Iterator[str]:
    """By a person, a judge or the run itself. A fix sets nothing aside."""
    worse = {"FAIL": (), "CONDITIONAL": ("P0",)}.get(view.verdict, ("P0", "P1"))
    acts: Counter[str] = Counter()
    for finding in (*view.findings, *view.refused):
        if (was := finding.worst_ever) not in worse or finding.status == "resolved":
            continue
        steps = {step.change for step in finding.transitions}
        if finding.status == "dismissed":
            acts[f"dismissed {was}"] += 1
        elif was < finding.severity and steps & {"rerated", "dismissed"}:
            acts[f"lowered {was}"] += 1
    yield from (f"{count} {act}" for act, count in sorted(acts.items()))
    if view.verdict == "PASS" and (lifted := len(view.dismissed_doubts)):
        yield counted(lifted, "lifted doubt")


def doubts(view: FindingsView) -> list[Block]:
    """Those that stand, then those that were lifted, and by whom."""
    blocks = _doubt_list(view.doubts)
    if first := next((doubt for doubt in view.doubts if doubt.source), None):
        blocks.append(
            "Read each place. If no blocker is there, lift the doubt: "
            f"`loopledger dismiss {quote(view.run)} {first.id} --reason TEXT`."
        )
    if any(doubt.unread for doubt in view.doubts):
        blocks.append(
            f"Or have an agent read the text: `loopledger judge {quote(view.run)} --executor CMD`."
        )
    both = (
        ("A blocker could be hidden", blocks),
        ("Lifted doubts", _doubt_list(view.dismissed_doubts)),
    )
    return [Section(title, listed) for title, listed in both if listed]


def _doubt_list(found: Sequence[Doubt]) -> list[Block]:
    rest = left_out(len(found), SUMMARY_ROWS_MAX, "`status --json` lists all")
    return [Bullets([str(doubt) for doubt in found[:SUMMARY_ROWS_MAX]]), *rest] if found else []


def active(view: FindingsView) -> Section:
    found = table(active_findings(view.findings))
    return shortened("Active findings", found, "`loopledger findings` lists all")


def shortened(title: str, whole: Table, advice: str) -> Section:
    rest = left_out(len(whole.rows), SUMMARY_ROWS_MAX, advice)
    return Section(title, [Table(whole.headers, whole.rows[:SUMMARY_ROWS_MAX]), *rest])


def listing(by_run: Mapping[str, Sequence[Finding]], headed: bool, details: bool) -> Document:
    blocks: list[Block] = []
    for run, found in by_run.items():
        if found:
            shown: list[Block] = [*map(in_full, found)] if details else [table(found)]
            blocks += [Section(run, shown)] if headed else shown
    return Document("", blocks or ["No findings."])


def table(findings: Sequence[Finding], empty: str = "None.") -> Table:
    """Status, rule, code, lineages and rulings get a column only where they tell rows apart."""
    short = short_labels(label for finding in findings for label in finding.lineages)
    columns: dict[str, list[Cell]] = {
        "Id": [f.id for f in findings],
        "Severity": [f.severity for f in findings],
        "Status": [f.status for f in findings],
        "Rule": [f.rule for f in findings],
        "Finding": [f.title for f in findings],
        "Where": [location(f.file, f.line) for f in findings],
        "Code": [_code(f) for f in findings],
        "Found by": [
            found_by(
                (short[label] for label in f.lineages), f.joined_by if isinstance(f, Defect) else ()
            )
            for f in findings
        ],
        "Ruling": [_last_ruling(f) for f in findings],
    }
    if not any(columns["Ruling"]):
        del columns["Ruling"]
    if all(f.status == "active" for f in findings):
        del columns["Status"]
    if not any(f.code for f in findings):
        del columns["Code"]
    if not any(f.rule for f in findings):
        del columns["Rule"]
    if not any(isinstance(f, Defect) for f in findings):
        del columns["Found by"]
    return Table(tuple(columns), list(zip(*columns.values(), strict=True)), empty)


def _code(finding: Finding) -> str | None:
    """Its state, and its place where that is not as cited."""
    code = finding.code
    if code is None:
        return None
    moved = code.state == "found" and (code.path, code.line) != (finding.file, finding.line)
    return f"found at {location(code.path, code.line)}" if moved else code.state


def key_findings(entries: Sequence[Mapping[str, Any]]) -> Document:
    """From the list that `findings --json` prints for research."""
    columns: dict[str, list[Cell]] = {
        "Finding": [entry["title"] for entry in entries],
        "Evidence": [", ".join(entry["citations"]) or None for entry in entries],
    }
    if any(entry["lineages"] for entry in entries):
        columns["Found by"] = [
            found_by(entry["lineages"], (join["by"] for join in entry["joined"]))
            for entry in entries
        ]
    rows = list(zip(*columns.values(), strict=True))
    return Document("", [Table(tuple(columns), rows, "No findings.")])


def found_by(lineages: Iterable[str], deciders: Iterable[str]) -> str:
    """The lineages, and who took their reports for one."""
    by = ", ".join(sorted(set(deciders)))
    return ", ".join(lineages) + (f" (joined by {by})" if by else "")


def short_labels(labels: Iterable[str]) -> dict[str, str]:
    """Each lineage's label without the folders that all of them start with."""
    paths = {label: label.split("/") for label in labels}
    shared = len(commonprefix([path[:-1] for path in paths.values()]))
    return {label: "/".join(path[shared:]) for label, path in paths.items()}


def in_full(finding: Finding) -> Section:
    blocks: list[Block] = []
    if isinstance(finding, Defect):
        blocks += [Section(report_name(r), _facts(r, titled=True)) for r in finding.reports]
        notes = [f"In this merge: {_step(step)}" for step in finding.rulings]
        notes += map(str, finding.joined)
        notes += [f"Related to {related.id}: {related.why}" for related in finding.related]
        blocks += [Bullets(notes)] if notes else []
    else:
        blocks += _facts(finding, titled=False)
    return Section(f"{finding.id} {finding.severity} ({finding.status}): {finding.title}", blocks)


def _facts(finding: Finding, titled: bool) -> list[Block]:
    """A text of several lines follows the other facts, since it may hold code.

    It is indented, so that it cannot pass for another finding.
    """
    code = finding.code
    texts = {"Description": finding.description, "Recommendation": finding.recommendation}
    is_long = any("\n" in text for text in texts.values())
    long = {label: text for label, text in texts.items() if text and is_long}
    facts = Facts.nonempty(
        ("Finding", f"{finding.severity} ({finding.status}): {finding.title}" if titled else None),
        ("Where", location(finding.file, finding.line)),
        ("Code", ": ".join(filter(None, (_code(finding), code.reason if code else None)))),
        ("Cited lines", code.text if code else None),
        ("Called", ", ".join(finding.aliases)),
        ("Rule", finding.rule),
        *((label, text) for label, text in texts.items() if label not in long),
        ("History", "; ".join(map(_step, finding.transitions))),
    )
    return [facts, *(Section(label, [Verbatim(text, 4)]) for label, text in long.items())]


def _step(step: Transition) -> str:
    reason = f" ({step.reason})" if step.reason else ""
    return f"{step.change} {step.severity} at {cite(step.source)}{reason}" + (
        f", {ruled(step.ruled)}" if step.ruled else ""
    )


def ruled(by: Ruled) -> str:
    """Who, when, and under which key."""
    when = f" on {by.recorded_at[:10]} at {by.recorded_at[11:16]} UTC" if by.recorded_at else ""
    signed = f"signed by {'+'.join(by.signer.split('+')[:2])}" if by.signer else "unsigned"
    return f"by {by.actor}{when}, {signed}"


def _last_ruling(finding: Finding) -> str | None:
    last = next((step for step in reversed(finding.transitions) if step.ruled), None)
    return f"{last.change} {ruled(last.ruled)}" if last and last.ruled else None


def changes(diff: Mapping[str, Any]) -> Document:
    """From the document that `diff --json` prints."""
    blocks: list[Block] = []
    for key in ("new", "worse", "fixed", "unreported", "persisting", "dismissed"):
        rows = [_change(entry) for entry in diff[key]]
        if not rows and key not in ("new", "fixed", "persisting"):
            continue
        shown = Table(("Id", "Severity", "Finding", "Where"), rows)
        blocks.append(Section(f"{key.capitalize()}: {len(rows)}", [shown] if rows else []))
    return Document("", blocks)


def _change(entry: Mapping[str, Any]) -> Sequence[Cell]:
    was = entry.get("was", entry)
    severity, where = entry["severity"], location(entry["file"], entry["line"])
    if was["severity"] != severity:
        severity += f" (was {was['severity']})"
    if where and was["line"] and was["line"] != entry["line"] and was["file"] == entry["file"]:
        where += f" (was {was['line']})"
    return entry["id"], severity, entry["title"] + matched_by(entry), where


def matched_by(entry: Mapping[str, Any]) -> str:
    """A rule's match is the usual one, and goes without saying."""
    by = entry.get("matched_by", "rule")
    return "" if by == "rule" else f" (matched by a {by})"
