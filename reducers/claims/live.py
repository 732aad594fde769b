"""Reads a live run: replays it through the rules, and keeps the words that they do not."""

import msgspec
from msgspec.structs import replace

from loopledger.ledger import events
from loopledger.ledger.events import Event, Refusal
from loopledger.reducers.claims import model, rules
from loopledger.reducers.claims import records as r
from loopledger.reducers.claims.facts import ClaimsFacts, in_dispute
from loopledger.reducers.history import History
from loopledger.reducers.records import record_of
from loopledger.reducers.sources import Source


class _Changes(msgspec.Struct):
    """Of the round in progress."""

    sources: int = 0
    claims: list[str] = []
    load_bearing: list[str] = []
    dimensions: list[str] = []
    verdicts: dict[str, r.Verdict] = {}


def read(history: History) -> ClaimsFacts:
    settings = history.life.settings
    facts = ClaimsFacts(settings["question"], imported=False)
    facts.date = history.current[0].recorded_at[:10]
    facts.precision = settings["precision"]
    facts.loop_cap = r.loop_cap(settings, history.life.extended)
    reader = _Reader(facts)
    for name in settings["dimensions"]:
        reader.dimension(name)
    for event in history.current:
        reader.take(event)
    reader.finish()
    _flag_refused(facts, history.current)
    return facts


class _Reader:
    """Each record is read against the state before it."""

    def __init__(self, facts: ClaimsFacts) -> None:
        self._facts, self._changes = facts, _Changes()
        self._tagged_contested: set[str] = set()

    def take(self, event: Event) -> None:
        record, where = record_of(event, r.DECODER), Source.of(event)
        match record:
            case r.SourceRecord():
                self._source(record, event)
            case r.ClaimRecord():
                self._claim(record, where)
            case r.MarkRecord():
                self._mark(record.claim, record, where)
            case r.VerdictRecord():
                self._verdict(record, where)
            case r.ConflictRecord():
                self._conflict(record, where)
            case r.ResolutionRecord():
                self._resolution(record, where)
            case r.DimensionRecord():
                self.dimension(record.name, record.dead_end)
            case r.RoundRecord():
                self._round(record, where)
        rules.evolve(self._facts.state, event)

    def finish(self) -> None:
        facts, changes = self._facts, self._changes
        if not facts.rounds or changes.sources or changes.claims or changes.dimensions:
            return
        last = facts.rounds[-1]
        added = last.new_dimensions or last.new_load_bearing or changes.load_bearing
        # All is new in the first pass, so only a follow-up can show that nothing more is coming.
        facts.progress = "adding" if added or last.number == 1 else "settled"

    def dimension(self, name: str, dead_end: bool = False) -> str:
        dimensions = self._facts.dimensions
        known = len(dimensions)
        name = self._facts.add_dimension(name)
        if dead_end:
            dimensions[name] = "dead-end"
        elif len(dimensions) > known:
            self._changes.dimensions.append(name)
        return name

    def _source(self, record: r.SourceRecord, event: Event) -> None:
        self._changes.sources += 1
        self._facts.sources[record.name] = model.RawSource(
            name=record.name,
            text=r.text_of(record, event),
            source=Source.of(event, record.name),
            url=record.url,
            title=record.title,
            published=record.published,
            kind=record.kind,
            origin=record.origin,
        )

    def _claim(self, record: r.ClaimRecord, where: Source) -> None:
        facts = self._facts
        citation = facts.cite(record.pointer, record.quote, f"claim {record.id}", where)
        dimension = self.dimension(record.dimension or facts.dimension_of(citation))
        facts.dimensions[dimension] = "open"
        stored = facts.sources.get(citation.name or "")
        facts.claims[record.id] = model.Claim(
            id=record.id,
            text=record.claim,
            citations=(citation,),
            source=where,
            url=stored.url if stored else "",
            dimension=dimension,
            round=facts.state.rounds + 1,
        )
        self._changes.claims.append(record.id)
        self._mark(record.id, record, where)

    def _mark(self, id: str, record: r.ClaimRecord | r.MarkRecord, where: Source) -> None:
        claim = self._facts.claims[id]
        marks = [model.LOAD_BEARING] * record.load_bearing + [model.SURPRISING] * record.surprising
        also = (self._facts.cite(one, None, f"claim {id}", where) for one in record.also)
        if model.LOAD_BEARING in (*record.tags, *marks) and not claim.load_bearing:
            self._changes.load_bearing.append(id)
        if model.CONTESTED in record.tags:
            self._tagged_contested.add(id)
        self._facts.claims[id] = replace(
            claim,
            tags=tuple(dict.fromkeys((*claim.tags, *record.tags, *marks))),
            citations=tuple(dict.fromkeys((*claim.citations, *also))),
        )

    def _verdict(self, record: r.VerdictRecord, where: Source) -> None:
        facts = self._facts
        claim = facts.claims[record.claim]
        review = model.Review(
            verdict="Partially supported" if record.verdict == "Partial" else record.verdict,
            citation=facts.cite(record.pointer, record.quote, f"verdict on {claim.id}", where),
            source=where,
            confidence=str(record.confidence),
            basis=record.basis,
            reason=record.reason,
        )
        facts.add_review(claim.id, review)
        self._changes.verdicts[claim.id] = review.verdict

    def _conflict(self, record: r.ConflictRecord, where: Source) -> None:
        self._facts.conflicts[record.id] = model.Conflict(
            id=record.id,
            claims=tuple(record.claims),
            source=where,
            difference=record.difference,
            reason=record.reason,
        )

    def _resolution(self, record: r.ResolutionRecord, where: Source) -> None:
        conflict = self._facts.conflicts[record.conflict]
        self._facts.conflicts[conflict.id] = replace(
            conflict,
            stronger=record.stronger,
            resolution=record.reason,
            resolved_at=where,
            difference=record.difference or conflict.difference,
        )

    def _round(self, record: r.RoundRecord, where: Source) -> None:
        facts, changes = self._facts, self._changes
        fed = {facts.claims[id].dimension for id in changes.claims}
        for name, state in facts.dimensions.items():
            if state == "open" and name not in fed:
                facts.dimensions[name] = "saturated"
        conflicting = facts.in_open_conflict()
        candidates = (facts.claims[id] for id in conflicting | self._tagged_contested)
        disputed = (claim for claim in candidates if in_dispute(claim, conflicting))
        contested = dict.fromkeys(c.id for c in sorted(disputed, key=lambda c: c.source.seq))
        before = facts.rounds[-1].contested if facts.rounds else ()
        facts.rounds.append(
            model.Round(
                number=record.round,
                source=where,
                new_sources=changes.sources,
                new_claims=tuple(changes.claims),
                new_load_bearing=tuple(changes.load_bearing),
                new_dimensions=tuple(changes.dimensions),
                verdicts=changes.verdicts,
                resolved=tuple(id for id in before if id not in contested),
                contested=tuple(contested),
            )
        )
        facts.open_questions = list(record.open_questions)
        self._changes = _Changes()


def _flag_refused(facts: ClaimsFacts, recorded: list[Event]) -> None:
    """A claim or verdict that was turned away and never sent again must not vanish unseen."""
    lost: dict[str, tuple[str, Event]] = {}
    texts = {claim.text for claim in facts.claims.values()}
    for event in recorded:
        if event.type != events.REFUSAL:
            continue
        refusal = msgspec.json.decode(event.data, type=Refusal)
        for record in (record_of(entry, r.DECODER) for entry in refusal.entries()):
            if what := _never_accepted(facts, texts, record, event.seq):
                lost[what] = refusal.rule, event
    for what, (rule, event) in lost.items():
        message = f"{what} was refused ({rule}) and never accepted"
        facts.flag("claim_refused", "warning", message, Source.of(event))


def _never_accepted(
    facts: ClaimsFacts, texts: set[str], record: r.AnyRecord | None, seq: int
) -> str | None:
    match record:
        case r.ClaimRecord() if record.claim not in texts:
            # A claim that had the id before the refusal is another claim, not a second try.
            if record.id not in facts.claims or facts.claims[record.id].source.seq < seq:
                return f"claim {record.id}, {record.claim!r},"
        case r.ConflictRecord() if record.id not in facts.conflicts:
            return f"conflict {record.id}"
        case r.VerdictRecord() if claim := facts.claims.get(record.claim):
            if not claim.reviews or claim.reviews[-1].source.seq < seq:
                return f"the verdict {record.verdict} on {claim.id}"
    return None
