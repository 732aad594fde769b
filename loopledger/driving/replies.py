"""Turns what a judge or a person replies into events. A faulty reply settles nothing."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from loopledger.driving.answers import read_answer
from loopledger.ledger import events
from loopledger.ledger.events import Entry
from loopledger.recording.live import entry_of
from loopledger.reducers.deeploop.fields import as_count, as_dict, as_list, text_of
from loopledger.reducers.doubts import Lifting
from loopledger.reducers.identity.answers import Question
from loopledger.reducers.passages import Passage, Stated
from loopledger.reducers.review.reading.terms import has, terms_of
from loopledger.reducers.review.reading.vocabulary import severity_in
from loopledger.reducers.rulings import Ruling

Reply = Mapping[str, Any]

_TYPES = ("answer",)
_QUESTION_ID = re.compile(r"Q-[0-9a-f]+")
_STRAY_FINDINGS = re.compile(r'"(Q-[0-9a-f]+)"[^{}]{0,1200}"findings"\s*:\s*\[\s*\{')
_TEXT_CHARS_MAX = 1000
# So that an event stays under the limit of a record, whatever its characters.
_FINDINGS_PER_EVENT = 40
_PLACE = re.compile(r"(.+?):([0-9]{1,9})(?:[-:][0-9]{1,9})?")


def replies_in(printed: bytes) -> tuple[dict[str, list[Reply]], set[str]]:
    """By question, and the questions whose replies may be only quoted, or not all there."""
    answer = read_answer(printed, _TYPES)
    records, unsure = answer.of_type("answer"), set[str]()
    # Where some of it is broken, an answer counts only if it fills a line.
    for line in answer.text.split("\n") if answer.problem else ():
        if ids := _QUESTION_ID.findall(line):
            alone = read_answer(line.encode(), _TYPES)
            records += alone.of_type("answer")
            unsure.update(ids if alone.problem or alone.narrative else ())
    others = (record.data.decode() for record in answer.records if record.type != "answer")
    unsure.update(_STRAY_FINDINGS.findall("\n".join((answer.narrative, *others))))
    replies: dict[str, list[Reply]] = defaultdict(list)
    for record in records:
        replies[text_of(record.fields, "id")].append(record.fields)
    return replies, unsure


def entries_for(
    question: Question | Passage, replies: Sequence[Reply], judge: str | None, trusted: bool = True
) -> tuple[list[Entry], bool]:
    """What to record, and whether that settles the question. With no `judge`, a person replied."""
    if not replies:
        return [], False
    reason = _text(replies[0], "reason") or "no reason given"
    if isinstance(question, Passage):
        said = Lifting("judge" if judge else "person", judge or "", reason)
        return _on_passage(question, replies, said, trusted)
    same = replies[0].get("same")
    if not (trusted and isinstance(same, bool) and all(r.get("same") is same for r in replies)):
        return [], False
    if judge:
        return [entry_of(events.PAIR_ANSWER, question.answer(judge, same, reason))], True
    ruling = Ruling("link" if same else "unlink", reason, tuple((one,) for one in question.cited))
    return [entry_of(events.RULING, ruling)], True


def _on_passage(
    passage: Passage, replies: Sequence[Reply], said: Lifting, trusted: bool
) -> tuple[list[Entry], bool]:
    """Every finding that can be read is kept, even from a reply that settles nothing."""
    given = [reply.get("findings") for reply in replies]
    read = [[_stated(as_dict(one)) for one in as_list(listed)] for listed in given]
    found = list(dict.fromkeys(one for listed in read for one in listed if one))
    is_whole = all(isinstance(listed, list) for listed in given) and all(map(all, read))
    settles = trusted and is_whole and all(set(listed) == set(found) for listed in read)
    if settles and not found and said.by == "person" and passage.text == passage.doubt.text:
        ruling = Ruling("dismiss", said.reason, (), doubts=(passage.cited,))
        return [entry_of(events.RULING, ruling)], True
    answers = (passage.answer(said, some, settles) for some in _in_groups(found, settles))
    return [
        entry_of(events.PASSAGE_ANSWER, one).needing_format_2(bool(one.findings)) for one in answers
    ], settles


def _in_groups(found: Sequence[Stated], at_least_one: bool) -> Iterator[Sequence[Stated]]:
    for start in range(0, len(found) or at_least_one, _FINDINGS_PER_EVENT):
        yield found[start : start + _FINDINGS_PER_EVENT]


def _stated(fields: Reply) -> Stated | None:
    rating, title = text_of(fields, "severity")[:80], _text(fields, "title")
    severity = severity_in(rating)
    is_unclear = severity == "P2" and has(terms_of(rating), "P0", "P1")  # `Low to critical`.
    if is_unclear or not (severity and title):
        return None
    file, line = _text(fields, "file"), as_count(fields.get("line"))
    if place := _PLACE.fullmatch(file):
        file, line = place[1], int(place[2])
    line = line if file and line and line < 10**9 else None
    return Stated(severity, title, file or None, line, _text(fields, "description"))


def _text(fields: Reply, key: str) -> str:
    """JSON can spell half a surrogate pair, which cannot be stored."""
    return text_of(fields, key)[:_TEXT_CHARS_MAX].encode(errors="replace").decode()
