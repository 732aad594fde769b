"""A research run: its summary, and a folder that `import` reads back."""

import re

from loopledger.projections import markdown
from loopledger.projections.document import (
    Block,
    Bullets,
    Document,
    Facts,
    Section,
    Table,
    Verbatim,
)
from loopledger.projections.layouts.claims_report import report, verdicts_text
from loopledger.projections.text import cite
from loopledger.reducers.claims import model
from loopledger.reducers.claims.recognise import LEDGER
from loopledger.reducers.claims.table import COLUMNS

_QUEUE_ROWS_SHOWN = 20
_AUTOLINK = re.compile(r"https?://[\w%/:?#@!$&()*+,;=.~-]+")


def summary(view: model.ClaimsView) -> Document:
    return Document(view.run, _overview(view, _QUEUE_ROWS_SHOWN))


def files(view: model.ClaimsView) -> dict[str, str]:
    notes = [_what_changed(view, one) for one in view.rounds] or ["No round is on record."]
    documents = {
        "dashboard.md": Document(view.run, _overview(view, len(view.claims))),
        "topic-map.md": _topic_map(view),
        "what-changed.md": Document("What changed", notes),
        "evidence.md": Document("Evidence", [*map(_evidence, view.claims)] or ["No claims."]),
        "report.md": report(view),
    }
    return (
        {name: markdown.render(document) for name, document in documents.items()}
        | {LEDGER: _findings_ledger(view)}
        | {source.name: source.text for source in view.sources if source.text}
    )


def _overview(view: model.ClaimsView, rows_max: int) -> list[Block]:
    verdicts = verdicts_text(view)
    facts = [
        ("Question", view.question),
        ("State", view.state),
        ("Rounds", _loop(view.iterations, view.loop_cap)),
        ("Sources", str(len(view.sources))),
        ("Claims", f"{len(view.claims)}: {verdicts}" if verdicts else "0"),
        ("Next", f"{view.next.action} ({view.next.reason})"),
    ]
    if view.flags:
        facts.append(("Audit", f"{len(view.flags)} to look at with `loopledger audit`"))
    blocks: list[Block] = [Facts(facts), view.next.advice]
    if queue := view.queue:
        rows = [(c.id, c.text, c.citations[0].pointer, ", ".join(c.review_for)) for c in queue]
        table = Table(("Id", "Claim", "Pointer", "Why"), rows[:rows_max])
        more = [f"And {len(rows) - rows_max} more, in --json."] * (len(rows) > rows_max)
        blocks.append(Section("Review queue", [table, *more]))
    if conflicts := [(c.id, ", ".join(c.claims), c.difference) for c in view.conflicts if c.open]:
        blocks.append(Section("Open conflicts", [Table(("Id", "Claims", "Differ by"), conflicts)]))
    if dimensions := [(one.name, one.state, one.claims) for one in view.dimensions]:
        blocks.append(Section("Topic map", [Table(("Dimension", "State", "Claims"), dimensions)]))
    return blocks + [_what_changed(view, one) for one in view.rounds[-1:]]


def _loop(rounds: int, loop_cap: int | None) -> str:
    cap = "not stated" if loop_cap is None else loop_cap
    if not rounds:
        return f"none on record (loop cap {cap})"
    return f"{rounds} (follow-up {rounds - 1}, loop cap {cap})"


def _what_changed(view: model.ClaimsView, round: model.Round) -> Block:
    lists = {
        "New dimensions": round.new_dimensions,
        "New load-bearing claims": round.new_load_bearing,
        "Verdicts": [f"{id} {verdict}" for id, verdict in round.verdicts.items()],
        "Newly resolved": round.resolved,
        "Still contested": round.contested,
    }
    facts = [
        ("Loop", f"{round.number - 1} of {view.loop_cap}"),
        ("New sources", str(round.new_sources)),
        ("New claims", str(len(round.new_claims))),
        *((label, ", ".join(items) or "none") for label, items in lists.items()),
    ]
    return Section(f"What changed in round {round.number}", [Facts(facts)])


def _topic_map(view: model.ClaimsView) -> Document:
    settings = {
        "date": view.date,
        "temporal precision": view.precision,
        "loop cap": view.loop_cap,
        "rounds": view.iterations or None,
    }
    line = " · ".join(f"{name}: {value}" for name, value in settings.items() if value is not None)
    sections = [
        Section("Dimensions", [Bullets([f"[{one.state}] {one.name}" for one in view.dimensions])]),
        Section("Open questions", [Bullets(view.open_questions)]),
    ]
    return Document(view.question, [line, *sections] if line else sections)


def _findings_ledger(view: model.ClaimsView) -> str:
    """Not a `Table`, whose cells cannot hold the format's `<url>` links."""
    rows = [COLUMNS, ["---"] * len(COLUMNS), *map(_ledger_row, view.claims)]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _ledger_row(claim: model.Claim) -> list[str]:
    escape = markdown.escape
    # The table has no other place for these doubts, and they must survive an import.
    alone = claim.corroboration in ("single-source", "single-origin")
    tags = dict.fromkeys(
        [*claim.tags, *[model.SINGLE_SOURCE] * alone, *[model.CONTESTED] * claim.in_dispute]
    )
    return [
        escape(claim.id),
        escape(claim.text),
        f"<{claim.url}>" if _AUTOLINK.fullmatch(claim.url) else escape(claim.url),
        escape(", ".join(citation.pointer for citation in claim.citations)),
        escape(", ".join(tags)),
        (claim.verdict or "") if claim.reviews else "",
        escape(claim.confidence),
    ]


def _evidence(claim: model.Claim) -> Block:
    facts = [("Verdict", claim.verdict or "unreviewed"), ("Recorded", cite(claim.source))]
    blocks: list[Block] = [claim.text, Facts(facts)]
    shown = {citation.pointer for citation in claim.citations}
    for citation in claim.citations:
        blocks += _passage(citation)
    for review in claim.reviews:
        given = f"Judged {review.verdict} from {review.citation.pointer}, {cite(review.source)}."
        blocks.append(f"{given} {review.reason}")
        if review.citation.pointer not in shown:
            blocks += _passage(review.citation)
    return Section(claim.id, blocks)


def _passage(citation: model.Citation) -> list[Block]:
    if citation.problem:
        return [f"No evidence: {citation.problem}."]
    lines = (f"{n:>4}  {line}" for n, line in enumerate(citation.lines, citation.first or 1))
    label = f"{citation.pointer}{', cut short' * citation.truncated}:"
    return [label, Verbatim("\n".join(lines))]
