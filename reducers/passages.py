"""Answers on the passages behind doubts: what is asked, what is stored, and what it changes.

An answer lifts a doubt only for the very text that was shown, with its surroundings. Its findings
stay whatever becomes of that text, since an edit withdraws nothing.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import asdict, replace

from loopledger.ledger import events
from loopledger.ledger.events import Event
from loopledger.reducers.doubts import Doubt, DoubtCitation, Lifting, Span
from loopledger.reducers.findings import JUDGED, Finding, Severity, Transition, digest
from loopledger.reducers.history import History
from loopledger.reducers.sources import Source, SourceFile, split_lines

PART_CHARS_MAX = 8000
_AROUND_CHARS, _AROUND_LINES = 1500, 30
_ID_CHARS = 10


class Stated(msgspec.Struct, frozen=True, omit_defaults=True):
    """A finding that a passage states."""

    severity: Severity
    title: str
    file: str | None = None
    line: int | None = None
    description: str = ""


class PassageAnswer(msgspec.Struct, frozen=True, kw_only=True):
    """Data of a PASSAGE_ANSWER event. `doubt.line` is where the `span` of its text begins.

    `shown` is a hash of the text with its surroundings. An answer that `settles` nothing was
    faulty, and is kept for its findings.
    """

    said: Lifting
    doubt: DoubtCitation
    shown: str
    span: Span
    findings: tuple[Stated, ...]
    settles: bool


class Passage(msgspec.Struct, frozen=True):
    """What findings does this part of a doubt's text state? `shown` is as in the answer."""

    doubt: Doubt
    cited: DoubtCitation
    shown: str
    span: Span

    @property
    def id(self) -> str:
        return "Q-" + digest(self.doubt.id, self.shown, self.span)[:_ID_CHARS]

    @property
    def text(self) -> str:
        return self.doubt.text[slice(*self.span)]

    @property
    def around(self) -> tuple[str, str]:
        (before, after), (start, end), text = self.doubt.around, self.span, self.doubt.text
        before += text[max(start - _AROUND_CHARS, 0) : start]
        return before[-_AROUND_CHARS:], (text[end : end + _AROUND_CHARS] + after)[:_AROUND_CHARS]

    def answer(self, said: Lifting, findings: Iterable[Stated], settles: bool) -> PassageAnswer:
        return PassageAnswer(
            said=said,
            doubt=self.cited,
            shown=self.shown,
            span=self.span,
            findings=tuple(findings),
            settles=settles,
        )


def open_passages(doubts: Iterable[Doubt]) -> Iterator[Passage]:
    for doubt in (doubt for doubt in doubts if doubt.unread):
        cited, shown, text, passed = DoubtCitation.of(doubt), _shown(doubt), doubt.text, 0
        for span in (part for unread in doubt.unread for part in _parts(text, *unread)):
            if cited.line:
                cited = replace(cited, line=cited.line + text.count("\n", passed, span[0]))
            passed = span[0]
            yield Passage(doubt, cited, shown, span)


def _parts(text: str, start: int, end: int) -> Iterator[Span]:
    """Cut after a paragraph where one ends late enough, else after a line or a word."""
    while end - start > PART_CHARS_MAX:
        late = start + PART_CHARS_MAX // 2, start + PART_CHARS_MAX
        cuts = (at + len(gap) for gap in ("\n\n", "\n", " ") if (at := text.rfind(gap, *late)) > 0)
        cut = next(cuts, late[1])
        yield start, cut
        start = cut
    yield start, end


def passage_answers(history: History) -> dict[PassageAnswer, Event]:
    """Each once, in order. One that cannot be read changes nothing. A person's names its actor."""
    found: dict[PassageAnswer, Event] = {}
    for event in (event for event in history.current if event.type == events.PASSAGE_ANSWER):
        with suppress(msgspec.ValidationError):
            answer = msgspec.json.decode(event.data, type=PassageAnswer)
            said = replace(answer.said, name=answer.said.name or event.actor)
            found.setdefault(replace(answer, said=said), event)
    return found


def judged_findings(history: History, doubts: Iterable[Doubt] = ()) -> list[Finding]:
    """A merge does not hold the events of its passages, and finds them through its `doubts`."""
    answers, found = passage_answers(history), dict[str, Finding]()
    sources = (*map(Source.of, history.events), *(d.source for d in doubts)) if answers else ()
    known = {source.event: source for source in sources if source}
    texts: dict[str, str] = {}
    for answer, event in answers.items():
        cited = answer.doubt
        at = known.get(cited.event) or Source(event.seq, None, None, cited.run, cited.event)
        source = replace(at, path=cited.path, line=cited.line)
        for one in answer.findings:
            said = one.severity, one.title, one.file, one.line
            # Within a file the id outlives an edit, so a second reading adds no second finding.
            id = JUDGED + digest(cited.path or cited.event, *said)[:_ID_CHARS]
            raised = Transition("raised", one.severity, source, reason=f"read by {answer.said}")
            finding = Finding(id=id, sources=(source,), transitions=(raised,), **asdict(one))
            key = f"{source.run} {id}"
            # Read in other text, it is raised anew, however old the passage's first line is.
            is_anew, texts[key] = texts.get(key) != cited.fingerprint, cited.fingerprint
            if earlier := found.get(key):
                again = (source, Source.of(event)) if is_anew else (source,)
                finding = replace(earlier, sources=tuple(dict.fromkeys((*earlier.sources, *again))))
            found[key] = finding
    return list(found.values())


def with_answers(doubts: Iterable[Doubt], history: History) -> list[Doubt]:
    """Each once, with its surroundings, and `lifted` once answers have covered all of its text."""
    given = {doubt.id: doubt for doubt in doubts}
    answered = [*_each_answered(given.values(), history)]
    judged = (one for one in answered if one.lifted and one.lifted.by == "judge")
    wider = {one.wider.id: one.wider for one in judged if one.wider and one.wider.id not in given}
    return [*answered, *_each_answered(wider.values(), history)] if wider else answered


def _each_answered(doubts: Collection[Doubt], history: History) -> Iterator[Doubt]:
    answers: dict[object, list[PassageAnswer]] = defaultdict(list)
    for answer in passage_answers(history):
        for place in answer.doubt.places() if answer.settles else ():
            answers[place, answer.shown].append(answer)
    files = _files(history) if any(doubt.unread for doubt in doubts) else {}
    for doubt in doubts:
        if doubt.unread and (at := doubt.source):
            if at.line and (file := files.get((at.event, at.path)) or files.get((at.event, None))):
                doubt = replace(doubt, around=_around(doubt.text, file.lines, at.line - 1))
            shown, places = _shown(doubt), DoubtCitation.of(doubt).places()
            doubt = _answered(doubt, [one for place in places for one in answers[place, shown]])
        yield doubt


def _answered(doubt: Doubt, answers: Sequence[PassageAnswer]) -> Doubt:
    unread = doubt.unread
    for first, last in dict.fromkeys(answer.span for answer in answers):
        rests = (((start, min(end, first)), (max(start, last), end)) for start, end in unread)
        unread = tuple((start, end) for both in rests for start, end in both if start < end)
    if unread:
        return replace(doubt, unread=unread)
    # It is a person's word only if no part rests on a judge's.
    said = min((answer.said for answer in answers), key=lambda said: said.by != "judge")
    return replace(doubt, unread=(), lifted=said)


def _shown(doubt: Doubt) -> str:
    return digest(doubt.fingerprint, ascii(doubt.around))[:32]


def _files(history: History) -> dict[tuple[str, str | None], SourceFile]:
    """By event and path. A live record's narrative goes by its event alone."""
    imported = dict.fromkeys(file for packet in history.packets for file in packet.files.values())
    narrated = (event for event in history.current if event.type == events.RECORD and event.body)
    files: dict[tuple[str, str | None], SourceFile] = {
        (event.hash, None): SourceFile("", event) for event in narrated
    }
    return files | {(event.hash, file.path): file for file in imported for event in file.events}


def _around(text: str, lines: Sequence[str], first: int) -> tuple[str, str]:
    """A text that was taken out of a row is followed by that row."""
    own = split_lines(text)
    end = first + len(own)
    head, found, tail = "\n".join(lines[first:end]).partition("\n".join(own))
    head, tail = (head, tail) if found else ("", f"\n{head}")
    before = "\n".join([*lines[max(first - _AROUND_LINES, 0) : first], head])
    after = "\n".join([tail, *lines[end : end + _AROUND_LINES]])
    return before[-_AROUND_CHARS:], after[:_AROUND_CHARS]
