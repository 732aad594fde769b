"""The audit entries that come from reading a review.

An entry is critical only where the run's own record contradicts it. Where the reader may have
missed something, it says that it cannot confirm, as a warning.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain

from msgspec.structs import replace

from loopledger.reducers.deeploop.rows import LogRow
from loopledger.reducers.deeploop.wording import counted, first_sources
from loopledger.reducers.doubts import Doubt
from loopledger.reducers.findings import SEVERITIES, Counts, Finding, FindingsView, counts_text
from loopledger.reducers.review.reading.claims import LENIENT_FIRST, Claim
from loopledger.reducers.review.reading.counts import counts_blockers
from loopledger.reducers.review.reading.folding import Folded
from loopledger.reducers.review.reading.objects import About, objects_in
from loopledger.reducers.review.reading.places import TEXT_MAX
from loopledger.reducers.review.reading.statements import speaks_of_fixes
from loopledger.reducers.review.reading.steps import numbered_rows
from loopledger.reducers.review.reading.structured import RESOLVED_KEY, UNRATED
from loopledger.reducers.review.reading.terms import has, is_label, past, terms_of
from loopledger.reducers.review.reading.vocabulary import (
    ANY_ID,
    id_key,
    is_logged,
    is_named,
    title_key,
    words_of,
)
from loopledger.reducers.sources import Source, SourceFile
from loopledger.reducers.view import Flag, Level

UNTITLED = "A finding in output that could not be read"
_CITED_MAX = 8
# Of what follows an id: a line's first clause, or the last cell of its row.
_PUT_OFF = re.compile(
    r"(?i)(?:^[^\w.]*(?:P\d[^\w.]+)?|\| )"
    r"(?:fix (?:is )?(?:planned|deferred)|deferred|will be fixed)\b[^|]*\|?\s*$"
)
_FLAGGED_APART = ("refused_blocker", "lost_rating")


def verdict_flags(claim: Claim | None, view: FindingsView) -> tuple[Flag, ...]:
    """Call this with the finished view, whose verdict knows of gates."""
    if claim is None or claim.verdict is None or claim.verdict == view.verdict:
        return ()
    lenient = LENIENT_FIRST.index(claim.verdict) < LENIENT_FIRST.index(view.verdict)
    if view.verdict == "UNKNOWN" and not lenient:
        return ()
    grounds = [f"active findings are {counts_text(view.active)}"]
    grounds += [f"{counts_text(view.unitemised)} are unitemised"] * any(view.unitemised.values())
    grounds += [f"the terminal gate {gate} failed" for gate in view.failed_gates]
    grounds += ["there is search debt"] * bool(view.search_debt)
    grounds += ["the record is not complete"] * (not view.complete)
    level: Level = "warning" if lenient or view.verdict == "PASS" else "note"
    found = f"but it is {view.verdict}"
    if lenient and _is_contradicted(claim, view):
        level = "critical"
    elif lenient:
        found = f"which the ledger cannot confirm; it reads {view.verdict}"
    message = f"the run says {claim.verdict}, {found}: {'; '.join(grounds)}"
    worst = view.worst
    cited = (f.sources[0] for f in view.findings if f.status == "active" and f.severity == worst)
    sources = first_sources((claim.source, *cited))[:_CITED_MAX]
    return (Flag("verdict_contradicts_findings", level, message, sources),)


def with_verdict_flags(flags: Iterable[Flag], claim: Claim, view: FindingsView) -> tuple[Flag, ...]:
    """A registry's PASS hides a blocker no more surely than the run's does."""
    own = verdict_flags(claim, view)
    if not any(flag.level == "critical" for flag in own):
        hides = ("registry_disagrees", "critical")
        flags = (replace(f, level="warning") if (f.code, f.level) == hides else f for f in flags)
    return (*flags, *own)


def _is_contradicted(claim: Claim, view: FindingsView) -> bool:
    """By a gate, by the run's own last count, or by a blocker that it dropped or put off."""
    if view.failed_gates or (view.search_debt and claim.verdict == "PASS"):
        return True
    if view.verdict == "UNKNOWN":
        return False
    barred = claim.barred
    if claim.counts and any(claim.counts[severity] for severity in barred):
        return True
    if not claim.excused and any(view.unitemised[severity] for severity in barred):
        return True
    blockers = [f for f in view.findings if f.status == "active" and f.severity in barred]
    if claim.excused:
        put_off = _put_off_at_end(claim)
        blockers = [f for f in blockers if put_off.intersection(map(id_key, f.aliases))]
    if claim.iteration:
        blockers = [f for f in blockers if f.transitions[0].iteration == claim.iteration]
    if not blockers:
        return False
    is_counted = not claim.log or any(map(counts_blockers, claim.log.rows))
    rated = (f for f in blockers if not _is_guessed(f, is_counted))
    talk, last = _lines_by_id(claim), _last_objects(claim)
    # It is a guess too that a fix under the very same title was of another finding.
    fixed = {title_key(f.title) for f in view.findings if f.status == "resolved"}
    unfixed = (f for f in rated if title_key(f.title) not in fixed)
    return not all(_was_reconsidered(f, talk) or _was_ruled_on(f, last) for f in unfixed)


def _put_off_at_end(claim: Claim) -> set[str]:
    """Whatever else was fixed, the ids whose fix the run's last text puts off."""
    last: dict[str, str] = {}
    for file in claim.ending[-1:] if claim.log and claim.log.iterations else ():
        for line in (line[:TEXT_MAX] for line in file.lines):
            ids = [*map(id_key, ANY_ID.findall(line))]
            last.update(zip(ids, ANY_ID.split(line)[1:], strict=True))
            if last and not ids and speaks_of_fixes([line]):
                last.clear()
    unsaid = ("resolved", "dismissed", "excuse", "P2", "denial")
    return {
        key
        for key, said in last.items()
        if _PUT_OFF.search(said) and not has(terms_of(said), *unsaid)
    }


def _is_guessed(finding: Finding, is_counted: bool) -> bool:
    """A P1 whose row gives no severity, or a bare title that only a word of prose rates."""
    is_prose = all(str(source.path).endswith(".md") for source in finding.sources)
    is_bare = not (finding.aliases or finding.description or finding.recommendation)
    is_loose = is_prose and is_bare and bool(finding.original_severity)
    is_unrated = (finding.severity, finding.original_severity) == ("P1", UNRATED)
    return is_unrated or (is_loose and not is_counted)


def _last_objects(claim: Claim) -> dict[str, tuple[int, LogRow, About]]:
    rows = numbered_rows(claim.log) if claim.log else ()
    said = ((number, row, about) for number, row in rows for about in objects_in(row))
    return {
        id_key(alias): (number, row, about)
        for number, row, about in said
        for alias in (() if is_named(about.name, "bare ids") and not about.fields else about.ids)
    }


def _was_ruled_on(finding: Finding, last: Mapping[str, tuple[int, LogRow, About]]) -> bool:
    """Whether the last row to name it may withdraw it for all we know. Its own must say so."""
    raised = finding.transitions[0].iteration or 0
    return any(
        RESOLVED_KEY.fullmatch(about.name)
        if row.source in finding.sources
        else (number > raised or row.role != "iteration") and not _is_upheld_by(about, finding)
        for number, row, about in filter(None, map(last.get, map(id_key, finding.aliases)))
    )


def _is_upheld_by(about: About, finding: Finding) -> bool:
    if about.passes is False:
        return True
    said = about.states
    levels = {term.severity for term in said if term.means("level")}
    is_closed = has(said, "resolved", "dismissed") or about.fields.get("open") is False
    if is_closed or levels - {finding.severity}:
        return False
    is_open = levels or has(said, "upheld", "remain", "put_off") or is_label(said)
    return bool(is_open) and not about.name.startswith("fix")


def _lines_by_id(claim: Claim) -> dict[str, list[tuple[str, str]]]:
    """Those of the run's ending or, failing any, the last before it, if that speaks of a P2."""
    found = defaultdict(list)
    for key, path, line in _naming_lines(claim.ending):
        found[key].append((path, line))
    narratives = chain(*claim.log.narratives.values()) if claim.log else ()
    earlier = (file for file in narratives if file not in claim.ending)
    last = {key: (path, line) for key, path, line in _naming_lines(earlier)}
    return {key: [said] for key, said in last.items() if "P2" in ANY_ID.sub("", said[1])} | found


def _naming_lines(files: Iterable[SourceFile]) -> Iterator[tuple[str, str, str]]:
    for path, line in ((file.path, line[:TEXT_MAX]) for file in files for line in file.lines):
        yield from ((id_key(alias), path, line) for alias in ANY_ID.findall(line))


def _was_reconsidered(finding: Finding, talk: Mapping[str, list[tuple[str, str]]]) -> bool:
    """Whether another file names it, in words that may withdraw it for all the reader knows."""
    own = {source.path for source in finding.sources}
    named = (one for alias in finding.aliases for one in talk.get(id_key(alias), ()))
    lines = [ANY_ID.sub("", line) for path, line in named if path not in own]
    # What was said of it before a fix is history.
    since = max((at for at, line in enumerate(lines) if has(terms_of(line), "fixing")), default=0)
    return bool(lines) and not any(_upholds(line, finding) for line in lines[since:])


def _upholds(line: str, finding: Finding) -> bool:
    """By calling it open, or by listing it again with no word of a fix that holds."""
    terms = terms_of(line.replace(finding.title, ""))
    levels = {term.severity for term in terms if term.means("level")}
    ending = past(terms[::-1], "gap", "stop")[:1]
    is_mended = has(terms, "resolved", "dismissed") or has(ending, "passed", "gone")
    if levels - {finding.severity} or (is_mended and not has(terms, "recurs", "undone", "upheld")):
        return False
    is_listed = levels or words_of(finding.title) <= words_of(line)
    return bool(is_listed) or has(terms, "recurs", "upheld") or bool(_PUT_OFF.search(line))


def registry_flags(claim: Claim | None, active: Counts, unitemised: Counts) -> tuple[Flag, ...]:
    if claim is None or claim.counts is None:
        return ()
    found = {severity: active[severity] + unitemised[severity] for severity in SEVERITIES}
    if claim.counts == found:
        return ()
    has = f"has {counts_text(claim.counts)} open"
    hides = any(active[s] and not claim.counts[s] for s in SEVERITIES[:2])
    level: Level = "warning"
    if not (any(claim.counts.values()) or claim.excused or claim.verdict):
        has, level = "was never filled in", "note"
    elif claim.verdict == "PASS" and not claim.excused and hides:
        level = "critical"
    message = f"the registry {has}, but the record holds {counts_text(found)}"
    return (Flag("registry_disagrees", level, message, (claim.source,)),)


def vanished_flags(sources: Sequence[Source], level: Level = "critical") -> tuple[Flag, ...]:
    """A rewritten log has an entry of its own. Other files may be edited, if nothing is lost."""
    message = (
        f"a later import no longer had {counted(len(sources), 'finding')}, or not at the same "
        "severity. Both versions are kept, and an edit withdraws nothing"
    )
    flag = Flag("source_rewritten", level, message, tuple(sources[:_CITED_MAX]))
    return (flag,) if sources else ()


def reading_flags(
    run: str,
    folded: Folded,
    findings: Sequence[Finding],
    doubts: Sequence[Doubt],
    refused: Sequence[Finding],
) -> Iterator[Flag]:
    if any(folded.missing.values()):
        message = (
            f"the run counts {counts_text(folded.missing)} more than its rows and narratives list; "
            "they count toward the verdict"
        )
        level: Level = "warning" if folded.missing["P0"] or folded.missing["P1"] else "note"
        yield Flag("findings_unitemised", level, message, tuple(folded.counted_at[:_CITED_MAX]))
    yield from doubt_flags(run, doubts, {*_surely_dropped(refused, findings)})
    for alias, entries in folded.index.shared_aliases():
        shown = entries[:_CITED_MAX]
        message = (
            f"the id {alias} is given to {len(entries)} different findings, which stay apart as "
            + ", ".join(entry.id for entry in shown)
            + ". Use these ids to resolve one"
        )
        yield Flag("id_reused", "note", message, tuple(entry.first.source for entry in shown))
    for finding in findings:
        if finding.original_severity:
            message = (
                f"{finding.title!r} is rated {finding.original_severity!r}, which is not P0, P1 or "
                f"P2; it counts as {finding.severity}"
            )
            yield Flag("severity_off_scale", "note", message, finding.sources[:1])


def _surely_dropped(refused: Iterable[Finding], accepted: Iterable[Finding]) -> Iterator[str]:
    """Not quoted data or a line of a log, nor one that may have been sent again in other words."""
    rated = ((f, s) for f in accepted if f.line for s in SEVERITIES if f.worst_ever <= s)
    raised_at = {(f.file, f.line, severity): f.sources[0].seq for f, severity in rated}
    for one in refused:
        is_data = one.title == UNTITLED or (is_logged(one.original_severity or "") and not one.file)
        is_resent = raised_at.get((one.file, one.line, one.severity), 0) > one.sources[0].seq
        if not (is_data or is_resent):
            yield one.id


def doubt_flags(run: str, doubts: Sequence[Doubt], dropped: Collection[str] = ()) -> Iterator[Flag]:
    others = [doubt for doubt in doubts if doubt.sort not in _FLAGGED_APART][:_CITED_MAX]
    for doubt in (*(doubt for doubt in doubts if doubt.sort == "refused_blocker"), *others):
        sources, dismiss = (
            first_sources([doubt.source]),
            f"`loopledger dismiss {run} {doubt.id} --reason TEXT`",
        )
        message = (
            f"cannot confirm the result: {doubt.message}. If no blocker is there, run {dismiss}"
        )
        if doubt.sort == "refused_blocker":
            message = f"{doubt.message}. Record it, or run {dismiss}"
            is_sure = doubt.id in dropped
            yield Flag("blocker_refused", "critical" if is_sure else "warning", message, sources)
        elif doubt.sort == "passage":
            yield Flag("blocker_unplaced", "warning", message, sources)
        elif doubt.sort in ("unrated", "absurd_count"):
            yield Flag("findings_unitemised", "warning", message, sources)
        else:
            yield Flag("result_unread", "warning", message, sources)
