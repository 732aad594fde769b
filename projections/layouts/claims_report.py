"""The cited report. It draws on claims, sources and the topic map, and never on notes."""

from collections import defaultdict

from loopledger.projections.document import Block, Bullets, Document, Link, Section
from loopledger.reducers.claims import model

# A source is stale when it is more than this many calendar years older than the research.
_FRESH_YEARS = {"day": 1, "week": 1, "month": 2, "year": 5}


def report(view: model.ClaimsView) -> Document:
    writer = _Report(view)
    dateline = (
        f"Research date: {view.date or 'not stated'} · Temporal precision: "
        f"{view.precision or 'not stated'} · Stop reason: {_stop_reason(view)}"
    )
    sections = [
        Section("Executive summary", writer.summary()),
        Section("Findings by theme", writer.themes()),
        Section("Open debates and unresolved conflicts", writer.debates()),
        Section("Gaps and limitations", [Bullets(writer.gaps())]),
        Section("Sources", [Bullets([*map(_reference, writer.cited)], numbered=True)]),
    ]
    return Document(view.question, [dateline, *sections])


def verdicts_text(view: model.ClaimsView) -> str:
    return ", ".join(f"{n} {verdict.lower()}" for verdict, n in view.verdicts.items() if n)


def _stop_reason(view: model.ClaimsView) -> str:
    if view.stop_reason == "loop_cap":
        return f"loop cap {view.loop_cap}"
    return view.stop_reason or ("closed early" if view.state == "closed" else "not finished")


def _reference(source: model.RawSource) -> Link:
    about = f"{source.published or 'undated'}, {source.kind or 'primary or secondary not stated'}"
    title = f"{source.title}, " if source.title else ""
    return Link(f"{title}{source.name} ({about})", source.url)


def _cited_names(claim: model.Claim) -> list[str]:
    citations = (*claim.citations, *(review.citation for review in claim.reviews[-1:]))
    return list(dict.fromkeys(one.name for one in citations if one.name and not one.problem))


def _is_reportable(claim: model.Claim) -> bool:
    return claim.verdict != "Unsupported" and not claim.citations[0].problem


class _Report:
    def __init__(self, view: model.ClaimsView) -> None:
        self._view = view
        self._claims = {claim.id: claim for claim in view.claims}
        names = {name for claim in view.claims for name in _cited_names(claim)}
        cited = (source for source in view.sources if source.name in names)
        self.cited = sorted(cited, key=lambda source: source.kind != "primary")
        self._numbers = {source.name: number for number, source in enumerate(self.cited, 1)}

    def summary(self) -> list[Block]:
        claims = self._view.claims
        counts = verdicts_text(self._view)
        blocks: list[Block] = [f"Claims: {counts or 'none'}. Sources cited: {len(self.cited)}."]
        main = [claim for claim in claims if claim.load_bearing] or claims
        stands = [c for c in main if c.verdict in model.UPHELD and c.grade != "active debate"]
        stands.sort(key=lambda c: (c.grade != "established", c.verdict != model.VERDICTS[0]))
        blocks.append(Bullets([*map(self._line, stands)], empty="Review upholds no answer."))
        standing = {claim.id for claim in stands}
        if weak := [c.id for c in claims if c.load_bearing and c.id not in standing]:
            blocks.append(f"The answer also rests on claims that do not stand: {', '.join(weak)}.")
        return blocks

    def themes(self) -> list[Block]:
        themes: dict[str, list[Link]] = {one.name: [] for one in self._view.dimensions}
        settled: dict[str, list[Block]] = defaultdict(list)
        for claim in filter(_is_reportable, self._view.claims):
            themes.setdefault(claim.dimension, []).append(self._line(claim))
        for conflict in self._view.conflicts:
            if not conflict.open:
                theme = self._claims[conflict.stronger or conflict.claims[0]].dimension
                settled[theme].append(self._conflict(conflict))
        sections: list[Block] = [
            Section(name or "Other", [Bullets(lines), *settled[name]])
            for name, lines in themes.items()
            if lines
        ]
        return sections or ["None."]

    def debates(self) -> list[Block]:
        conflicts = [conflict for conflict in self._view.conflicts if conflict.open]
        shown = {id for conflict in conflicts for id in conflict.claims}
        others = [self._line(c) for c in self._view.claims if c.in_dispute and c.id not in shown]
        listed = [Bullets(others)] if others or not conflicts else []
        return [*listed, *map(self._conflict, conflicts)]

    def gaps(self) -> list[str]:
        view = self._view
        gaps = [
            f"{gap}: {claim.text} ({claim.id})" for claim in view.claims if (gap := _gap(claim))
        ]
        gaps += [f"Open conflict {c.id}: {', '.join(c.claims)}" for c in view.conflicts if c.open]
        uncovered = {"new": "Not explored", "dead-end": "Dead end"}
        gaps += [f"{uncovered[d.state]}: {d.name}" for d in view.dimensions if d.state in uncovered]
        gaps += [f"Open question: {question}" for question in view.open_questions]
        gaps += [
            f"Possibly stale: {s.name}, of {s.published}" for s in filter(self._stale, self.cited)
        ]
        if not view.complete:
            gaps.append("Part of the findings ledger could not be read, so claims may be missing.")
        if view.stop_reason == "loop_cap":
            gaps.append(f"The loop cap of {view.loop_cap} ended the run before saturation.")
        return gaps

    def _stale(self, source: model.RawSource) -> bool:
        now, then = (self._view.date or "")[:4], source.published[:4]
        fresh_years = _FRESH_YEARS.get(self._view.precision or "")
        known = all(len(year) == 4 and year.isdecimal() for year in (now, then))
        return known and fresh_years is not None and int(now) - int(then) > fresh_years

    def _line(self, claim: model.Claim) -> Link:
        numbers = sorted(self._numbers[name] for name in _cited_names(claim))
        review = claim.reviews[-1] if claim.reviews else None
        notes = [
            claim.verdict or "unreviewed",
            f"confidence {claim.confidence or 'not stated'}",
            claim.grade,
            claim.kind,
            review.basis if review else None,
            claim.corroboration if claim.corroboration != "unstated" else None,
        ]
        noted = ", ".join(filter(None, notes))
        text = f"{claim.text} {numbers or '[no source]'} ({claim.id}: {noted})"
        if review and review.reason and claim.verdict != "Supported":
            text += f" Review: {review.reason}"
        return Link(text, claim.url)

    def _conflict(self, conflict: model.Conflict) -> Section:
        blocks: list[Block] = [Bullets([self._line(self._claims[id]) for id in conflict.claims])]
        differ = f"They differ by {conflict.difference}." if conflict.difference else ""
        blocks.append(f"{differ} {conflict.reason}".strip() or "Why they differ is not known.")
        if not conflict.open:
            outcome = f"{conflict.stronger} is stronger" if conflict.stronger else "All sides hold"
            blocks.append(f"{outcome}: {conflict.resolution}")
        return Section(f"Conflict {conflict.id}: {'open' if conflict.open else 'resolved'}", blocks)


def _gap(claim: model.Claim) -> str | None:
    if claim.citations[0].problem:
        return "No stored evidence"
    if claim.queued:
        return "Awaiting review"
    if claim.verdict in ("Unsupported", "Uncertain"):
        return claim.verdict
    return "Single origin" if claim.corroboration == "single-origin" else None
