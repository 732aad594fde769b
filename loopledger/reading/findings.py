"""Findings of one run or of the whole ledger."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, Literal, get_args

import msgspec

from loopledger.access.handle import Ledger, backend
from loopledger.ledger import events
from loopledger.ledger.errors import BadInput
from loopledger.projections import finding_tables
from loopledger.projections.document import Document, Section
from loopledger.projections.layouts.research_answers import answer_section
from loopledger.projections.text import json_text
from loopledger.reading.read_model import Listing, ReadModel
from loopledger.reading.replay import Progress, Reading, Replay
from loopledger.reading.runs import plain
from loopledger.reducers.code.model import STATES as STATES
from loopledger.reducers.code.model import RunCode
from loopledger.reducers.findings import (
    SEVERITIES,
    Finding,
    FindingsView,
    Standing,
    active_findings,
    worst_first,
)
from loopledger.reducers.history import History
from loopledger.reducers.passages import judged_findings
from loopledger.reducers.research.merge import KeyFinding, ResearchMerge, key_findings_of
from loopledger.reducers.research.view import Answered, ResearchView
from loopledger.reducers.review.merge import ReviewMerge
from loopledger.reducers.view import View

STATUSES: tuple[Standing, ...] = get_args(Standing)
_RULINGS = (events.RULING, events.PASSAGE_ANSWER)


class Filter(msgspec.Struct, frozen=True):
    """An empty field lets every finding through."""

    status: Collection[str] = ("active",)
    severity: Collection[str] = ()
    file: str | None = None
    text: str | None = None
    code: Collection[str] = ()

    def __post_init__(self) -> None:
        for given, known in (
            (self.status, STATUSES),
            (self.severity, SEVERITIES),
            (self.code, STATES),
        ):
            if unknown := [word for word in given if word not in known]:
                raise BadInput(f"{unknown[0]!r} is not one of {', '.join(known)}")

    def admits(self, finding: Finding) -> bool:
        reports = (finding, *getattr(finding, "reports", ()))
        return (
            (not self.status or finding.status in self.status)
            and (not self.severity or finding.severity in self.severity)
            and (
                not self.file
                or any(
                    _is_in(path, self.file)
                    for one in reports
                    for path in (one.file, one.code.path if one.code else None)
                )
            )
            and (
                not self.code or (finding.code.state if finding.code else "unchecked") in self.code
            )
            and (not self.text or any(_says(report, self.text) for report in reports))
        )


class _Listed(msgspec.Struct, frozen=True, array_like=True):
    run: str
    findings: tuple[Finding, ...]
    caveat: str


class Selection:
    """The findings that a filter admits, by run, and what those runs do not list.

    One that is `for_export` is replayed without the read model, and can be `formatted`.
    """

    def __init__(
        self,
        ledger: Ledger,
        run: str | None,
        wanted: Filter,
        at: int | None,
        progress: Progress | None = None,
        for_export: bool = False,
    ) -> None:
        self._root, self._run, self._wanted = str(backend(ledger).root), run, wanted
        self._unfiltered: dict[str, Sequence[Finding]] = {}
        self._named: FindingsView | None = None
        self._research: dict[str, list[KeyFinding]] = {}
        self._answers: list[Answered] = []
        self.by_run: dict[str, list[Finding]] = {}
        self.caveats: dict[str, str] = {}
        self.warnings: list[str] = []
        self._for_export = for_export
        with ReadModel(ledger, at) as model:
            replay = Replay(ledger, at) if for_export else model.replay
            if run is not None:
                self._add_run(replay.read_named(run).view)
            elif for_export:
                self._add(_REVIEWS.replayed(replay, progress))
            else:
                self._add(model.rows(_REVIEWS, progress))

    def _add_run(self, view: View) -> None:
        if isinstance(view, ResearchView | ResearchMerge):
            self._research[view.run] = _key_findings(view, self._wanted)
            self._answers = _answers(view, self._wanted)
        else:
            self._named = _as_review(view)
            self._add([_listed(self._named)])

    def _add(self, runs: Iterable[_Listed]) -> None:
        for one in runs:
            if self._for_export:
                self._unfiltered[one.run] = one.findings
            self.by_run[one.run] = worst_first(filter(self._wanted.admits, one.findings))
            if one.caveat:
                self.caveats[one.run] = one.caveat

    def entries(self) -> list[dict[str, Any]]:
        by_run: Mapping[str, Sequence[Finding | KeyFinding]] = self._research or self.by_run
        return [entry_of(run, one) for run, found in by_run.items() for one in found]

    def document(self, details: bool) -> Document:
        if self._research:
            listing = finding_tables.key_findings(self.entries())
            if not self._answers:
                return listing
            found = Section("Key findings", listing.blocks)
            return Document("", [*answer_section(self._answers), found])
        return finding_tables.listing(self.by_run, self._run is None, details)

    def formatted(self, format: str) -> str:
        if self._research:
            raise BadInput(f"{self._run!r} is research, whose findings are not rated; use --json")
        if format == "sarif":
            from loopledger.projections.sarif import limits_passed, sarif_log

            caveats = [
                f"{run} may hold more than it lists ({c})" for run, c in self.caveats.items()
            ]
            log = sarif_log(self._unfiltered, self._root, self._wanted.admits, caveats)
            text = json_text(log)
            self.warnings += limits_passed(log, text)
            return text
        if format == "csv":
            from loopledger.projections.spreadsheet import findings_csv

            return findings_csv(self.by_run)
        if format == "markdown":
            from loopledger.git.forges import line_links
            from loopledger.projections import comments

            entries, named = self.entries(), self._named
            lines = filter(None, map(comments.line_of, entries))
            links = line_links(named.code if named else RunCode(), lines)
            return comments.findings(entries, named, self.caveats, links)
        raise BadInput(f"the formats are sarif, csv and markdown, not {format!r}")


def findings(
    ledger: Ledger,
    run: str | None = None,
    *,
    status: str | Collection[str] = "active",
    severity: str | Collection[str] = (),
    file: str | None = None,
    text: str | None = None,
    code: str | Collection[str] = (),
    at: int | None = None,
) -> list[dict[str, Any]]:
    """The findings of a run, or else of every review. `status=()` is any.

    `file` is a file, a folder or a glob; `text` is words that a finding's texts must all hold.
    `code` is a state of the cited code, such as `found`.
    A research run gives its key findings, whose `severity` is None.
    """
    wanted = Filter(_several(status), _several(severity), file, text, _several(code))
    return Selection(ledger, run, wanted, at).entries()


def export_findings(
    ledger: Ledger,
    run: str | None = None,
    *,
    format: Literal["sarif", "csv", "markdown"],
    status: str | Collection[str] = "active",
    severity: str | Collection[str] = (),
    file: str | None = None,
    text: str | None = None,
    code: str | Collection[str] = (),
    at: int | None = None,
) -> str:
    """What `findings` returns, as a SARIF log, as CSV, or as a comment in Markdown."""
    wanted = Filter(_several(status), _several(severity), file, text, _several(code))
    return Selection(ledger, run, wanted, at, for_export=True).formatted(format)


def review_of(replay: Replay, run: str) -> FindingsView:
    return _as_review(replay.read_named(run).view)


def _as_review(view: View) -> FindingsView:
    if not isinstance(view, FindingsView):
        raise BadInput(
            f"{view.run!r} is not a review or a merge of reviews, so it has no rated findings; "
            "`loopledger status` shows what it holds"
        )
    return view


def _key_findings(view: ResearchView | ResearchMerge, wanted: Filter) -> list[KeyFinding]:
    if wanted.severity or wanted.file or wanted.code:
        raise BadInput(f"{view.run!r} is research, whose findings have no severity or file")
    found = key_findings_of(view) if not wanted.status or "active" in wanted.status else []
    return [one for one in found if _holds((one.id, one.title, *one.citations), wanted.text or "")]


def _answers(view: ResearchView | ResearchMerge, wanted: Filter) -> list[Answered]:
    given = view.answers if not wanted.status or "active" in wanted.status else ()
    return [one for one in given if _holds((one.question, one.answer.text), wanted.text or "")]


def _listed(view: FindingsView) -> _Listed:
    return _Listed(view.run, view.findings, caveat_of(view))


def _review_in(reading: Reading) -> _Listed | None:
    view = reading.view
    if not isinstance(view, FindingsView) or (view.fanned_out and not view.doubts):
        return None
    return (
        _beyond_lineages(view, reading.history) if isinstance(view, ReviewMerge) else _listed(view)
    )


def _beyond_lineages(view: ReviewMerge, history: History) -> _Listed | None:
    """What only the merge holds: a judge's finding, a worse rating, a fan-out's own doubt."""
    judged = {finding.id for finding in judged_findings(history)}
    own = tuple(
        one
        for one in view.findings
        if one.status == "active"
        and all(r.severity > one.severity or r.id in judged for r in active_findings(one.reports))
    )
    reasons = [doubt.message for doubt in view.doubts if doubt.lineage in (None, *view.missing)]
    reasons += [f"it failed the terminal gate {gate}" for gate in view.own_gates]
    return _Listed(view.run, own, "; ".join(reasons)) if own or reasons else None


def _adds_nothing(history: History) -> bool:
    is_plain = history.merge and not (history.packet or history.merge.missing)
    is_plain = is_plain and not any(event.type in _RULINGS for event in history.events)
    return history.life.retracted or bool(is_plain)


_REVIEWS = Listing("findings", _Listed, _review_in, _adds_nothing)


def caveat_of(view: FindingsView) -> str:
    status = view.status()
    reasons = list(status["doubts"])
    reasons += [f"{label} got worse after the merge" for label in status.get("worsened", ())]
    reasons += [f"it failed the terminal gate {gate}" for gate in view.failed_gates]
    reasons += [f"it did not finish the search for {name}" for name in view.search_debt]
    if unlisted := ", ".join(f"{n} {severity}" for severity, n in view.unitemised.items() if n):
        reasons.append(f"counted but not listed: {unlisted}")
    return "; ".join(reasons)


def entry_of(run: str, finding: Finding | KeyFinding) -> dict[str, Any]:
    return plain({"run": run} | msgspec.structs.asdict(finding))


def _several(given: str | Collection[str]) -> Sequence[str]:
    return (given,) if isinstance(given, str) else tuple(given)


def _is_in(file: str | None, pattern: str) -> bool:
    """Whole segments of the path must match, wherever in it they stand."""
    path, wanted = f"/{file or ''}/", pattern.removeprefix("./").strip("/")
    return bool(file) and (f"/{wanted}/" in path or fnmatchcase(path, f"*/{wanted}/*"))


def _says(finding: Finding, words: str) -> bool:
    parts = (finding.id, *finding.aliases, finding.rule or "", finding.title, finding.description)
    return _holds((*parts, finding.recommendation), words)


def _holds(texts: Sequence[str], words: str) -> bool:
    text = " ".join(texts).casefold()
    return all(word in text for word in words.casefold().split())
