"""The questions of a research run, and the answers that it gives to them.

A question is known by its wording, by its label (`Q3`, `RQ-03`), or by its place in the list.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import takewhile
from typing import Any

import msgspec
from msgspec.structs import replace

from loopledger.reducers.deeploop.fields import as_count, as_dict, as_list, pick, text_of
from loopledger.reducers.deeploop.iterations import Iteration, has_failed
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.deeploop.rows import LogRow
from loopledger.reducers.deeploop.upstream_steering import inbox
from loopledger.reducers.markdown import unescape
from loopledger.reducers.research.reading.documents import Document
from loopledger.reducers.research.reading.mentions import (
    LABEL,
    Mention,
    label_key,
    mentions_in,
    read_mentions,
    says_all_answered,
    title_mentions,
)
from loopledger.reducers.research.reading.model import Answer, Question, Tally, slug, terms, wording
from loopledger.reducers.research.reading.narrative import outline, plain
from loopledger.reducers.research.reading.results import Results
from loopledger.reducers.sources import Source, SourceFile

_DECLARED_KEYS = ("questions", "keyQuestions", "researchQuestions", "originalKeyQuestions")
_ASKED_KEYS = (*_DECLARED_KEYS, "questionsAddressed", "questionsRemaining", "openQuestions")
_RESOLVED_KEYS = ("resolvedQuestionsList", "resolvedQuestions")
_ANSWERED_KEYS = (
    *("answeredQuestions", "questionsAnswered", "questionsAnsweredThisIter", "answered"),
    *("researchQuestionsAnswered", *_RESOLVED_KEYS),
)
_SLACK = re.compile(r"\bthe | (?!\d)")


class _Asked(msgspec.Struct):
    """`claims` say that it is answered. `said` may give the answer's words, the last the best."""

    text: str
    added_at: int
    source: Source
    claims: list[Answer] = []
    said: list[Answer] = []
    focused_in: int | None = None


class Questions:
    """`tally` is the run's last count of its answers. `tracked`: it says which it answered."""

    def __init__(self, log: Log, registry: Document) -> None:
        self._entries: list[_Asked] = []
        self._known: dict[str, _Asked] = {}
        self._wordings: dict[str, list[Mention]] = {}
        self._live = log.live
        self.unmatched_answers: dict[str, str] = {}
        self.tally: Tally | None = None
        self.tracked = log.live or not any(one.completed for one in log.iterations)
        resolved = self._declare(log, registry)
        self._declared = [entry.text for entry in self._entries]
        opening = [row for first in log.iterations[:1] for row in self._rows(first)]
        self._number_places(opening)
        for iteration in log.iterations:
            for row in self._rows(iteration):
                self._ask(row, iteration.number)
            if not (self._declared or log.live) and iteration is log.iterations[0]:
                self._number_places(opening)
        if log.live:
            self._number_places(opening)
        rows_track = False
        for iteration in log.iterations:
            if iteration.completed and iteration.status not in ("stuck", "thought"):
                rows_track |= self._read_iteration(iteration)
        for entry, answer in resolved:
            entry.claims.append(answer)
            entry.said.append(answer)
        if log.report and not rows_track:
            self._read_prose(log.report, None, decides=True)
        if not log.live:
            self._read_events(log)
        for entry in self._entries:
            if LABEL.fullmatch(entry.text) and (found := self._wordings.get(label_key(entry.text))):
                self._word(entry, max(found, key=lambda one: one.asked.endswith("?")))
        # Lists that stay empty to the very end were never kept.
        self.tracked |= bool(rows_track and not log.closing) or any(e.claims for e in self._entries)

    def answered_by_log(self, text: str, source: Source) -> bool:
        entry = self._find(next(read_mentions(text, source)))
        return bool(entry and any(one.basis in ("row", "focus", "prose") for one in entry.claims))

    def all(self, results: Results) -> Iterator[Question]:
        @cache  # Questions that are answered together share one tuple.
        def citations(*numbers: int) -> tuple[str, ...]:
            return tuple(dict.fromkeys(cited for n in numbers for cited in results.cited(n)))

        for place, entry in enumerate(self._entries, 1):
            numbers = [*dict.fromkeys(one.iteration for one in entry.claims if one.iteration)]
            yield Question(
                f"question-{place}-{slug(entry.text)}",
                entry.text,
                min([entry.added_at, *numbers]),
                min(numbers, default=None),
                citations(*numbers),
                entry.source,
                _answer(entry, results),
            )

    def _declare(self, log: Log, registry: Document) -> list[tuple[_Asked, Answer]]:
        """Returns what the strategy and the registry hold to be answered."""
        config = Document(log.config_file)
        rows = [row for row in log.rows if row.role == "config"]
        for item in as_list(pick(log.config, *_DECLARED_KEYS)):
            is_in_row = rows and not pick(config.fields, *_DECLARED_KEYS)
            source = rows[-1].source if is_in_row else config.source(item) or log.config_source
            if source and (text := next(texts([item]), "")):
                self._add(text, 0, source, is_declared=True)
        resolved = []
        for text, ticked, line in _checkboxes(log.strategy) if log.strategy else ():
            entry = self._add(text, 0, line)
            resolved += [(entry, Answer("", line, None, "strategy"))] if ticked else []
        for asked in inbox(log):
            self._add(plain(asked.text), asked.iteration, asked.source)
        for key in ("keyQuestions", "openQuestions", *_RESOLVED_KEYS):
            for item, source in registry.entries(key):
                fields = as_dict(item)
                for text in texts([item]):
                    entry = self._add(text, as_count(pick(fields, "addedAtIteration")) or 0, source)
                    if key in _RESOLVED_KEYS:
                        at = pick(fields, "resolvedAtIteration", "resolvedInIteration", "iteration")
                        said = plain(text_of(fields, "answer", "resolution", "summary"))
                        resolved.append((entry, Answer(said, source, as_count(at), "registry")))
        return resolved

    def _number_places(self, opening: Iterable[LogRow]) -> None:
        """`Q2` may mean the second question, unless the run opens with later labels only."""
        listed = takewhile(lambda entry: not label_key(entry.text), self._entries)
        places = {f"#{place}": entry for place, entry in enumerate(listed, 1)}
        used = {label_key(text) for row in opening for text in texts(_lists(row, _ASKED_KEYS))}
        if self._live or used <= {""} or not used.isdisjoint(places):
            self._known = places | self._known

    def _find(self, one: Mention) -> _Asked | None:
        keys = (_key(one.rest), _key(one.asked), one.key)
        return next((self._known[key] for key in keys if key in self._known), None)

    def _add(self, text: str, number: int, source: Source, is_declared: bool = False) -> _Asked:
        one = next(read_mentions(text, source))
        # Two that are declared are two, even if both open with `Q1`.
        is_new = is_declared and one.rest and _key(one.rest) not in self._known
        if is_new or (entry := self._find(one)) is None:
            self._entries.append(entry := _Asked(text, number, source))
            # A remark such as `Q1 (partial)` is not the question's wording.
            one = replace(one, asked=one.asked if one.rest.startswith("(") else one.rest)
        elif one.label and not one.rest.startswith("("):
            self._word(entry, replace(one, asked=one.rest))
        for key in filter(None, (_key(one.asked), one.key)):
            self._known.setdefault(key, entry)
        return entry

    def _word(self, entry: _Asked, one: Mention) -> None:
        """A bare label takes a wording that the run gives it."""
        if one.asked and LABEL.fullmatch(entry.text):
            entry.text, entry.source = f"{entry.text}: {one.asked}", one.source
            self._known.setdefault(_key(one.asked), entry)

    def _rows(self, iteration: Iteration) -> Iterable[LogRow]:
        """A packet may use one number twice. In a live run the earlier rows are failed attempts."""
        copies = [row for row in iteration.deltas if row.role == "iteration"]
        return iteration.rows[-1:] if self._live else (*iteration.rows, *copies)

    def _ask(self, row: LogRow, number: int) -> None:
        for text in texts(_lists(row, _ASKED_KEYS)):
            self._add(text, number, row.source)

    def _read_iteration(self, iteration: Iteration) -> bool:
        """Whether its rows list its answers. If they do, its prose only gives their words."""
        number, rows = iteration.number, [r for r in self._rows(iteration) if not has_failed(r)]
        for one in read_mentions(plain(iteration.focus), iteration.source):
            if entry := self._known.get(_key(one.rest)):
                entry.claims.append(Answer("", one.source, number, "focus"))
        for one in title_mentions(plain(iteration.focus), iteration.source):
            self._take(one, Answer("", one.source, number, "focus"), decides=False)
            if entry := self._known.get(one.key):
                entry.focused_in = number
        is_listed = any(isinstance(pick(iteration.fields, key), list) for key in _ANSWERED_KEYS)
        for row in rows:
            self._read_answers(row, number)
        own = [f for f in iteration.narratives if f.source().seq == iteration.source.seq]
        for file in own if self._live else iteration.narratives:
            self._read_prose(file, number, decides=not (is_listed or self._live))
        for row in rows:
            given = as_dict(pick(row.fields, "answerTexts")).items()
            for asked, text in ((plain(q), plain(a)) for q, a in given if isinstance(a, str)):
                for entry in filter(None, map(self._find, read_mentions(asked, row.source))):
                    entry.said.append(Answer(text, row.source, number, "row"))
                if asked in self.unmatched_answers:
                    self.unmatched_answers[asked] = f"{asked} — {text}"
        return is_listed

    def _read_answers(self, row: LogRow, number: int | None) -> None:
        for text in texts(_lists(row, _ANSWERED_KEYS)):
            for one in read_mentions(text, row.source, listed=True):
                if not self._take(one, Answer(one.answer, one.source, number, "row"), decides=True):
                    self.unmatched_answers.setdefault(text, text)

    def _read_prose(self, file: SourceFile, number: int | None, decides: bool) -> None:
        for one in mentions_in(file):
            self._take(one, Answer(one.answer, one.source, number, "prose"), decides)

    def _take(self, one: Mention, answer: Answer, decides: bool) -> bool:
        """Whether it is about a question of the run."""
        entry, decides = self._find(one), decides and one.stance != "named"
        if entry is None and decides and one.label and self._may_add(answer):
            entry = self._add(one.label, answer.iteration or 0, one.source)
        if one.label and one.asked:
            self._wordings.setdefault(one.key, []).append(one)
        is_guess = answer.basis == "prose" or (self._live and entry and entry.added_at)
        if entry is None or (is_guess and _asks_another(one, entry)):
            return False
        if self._live and not one.rest and entry.added_at > (answer.iteration or 0):
            return False  # No question had that place yet.
        self.tracked |= decides and answer.basis == "row"
        # A question that is only quoted gives no answer's words, and may be about partial refunds.
        is_quoted = self._known.get(_key(one.rest)) is entry
        if one.stance == "answered" or (is_quoted and answer.basis == "row"):
            entry.said += [] if is_quoted else [answer]
            entry.claims += [replace(answer, text="")] if decides else []
        return True

    def _may_add(self, answer: Answer) -> bool:
        """Whether an unknown label is a question. An imported list of labels may be out of date."""
        if self._live:
            return bool(self._entries) and not self._declared
        return not self._declared or (answer.basis == "row" and bool(label_key(self._declared[0])))

    def _read_events(self, log: Log) -> None:
        """A count of N out of N answers the questions only where it is plain which N are meant."""
        reached, last = 0, None
        for row in log.rows:
            if row.role == "iteration":
                reached = max(reached, row.number or 0)
            elif row.role != "config":
                self._ask(row, reached + 1)
                self._read_answers(row, reached or None)
            if (row.role == "closing" or row is log.rows[-1]) and (tally := _tally(row)):
                last = tally, reached
        if last is None:
            return
        tally, counted_at = last
        asked = [entry for entry in self._entries if entry.added_at <= counted_at]
        for meant in asked, [entry for entry in asked if not entry.added_at]:
            if {tally.answered, tally.total} <= {len(meant), None}:
                for entry in meant:
                    entry.claims = entry.claims or [Answer("", tally.source, None, "closing")]
                break
        self.tally = tally if counted_at == reached else None
        self.tracked |= tally.answered == 0


def _key(question: str) -> str:
    """`the data set` is `dataset`. Any other change of words may well make another question."""
    return _SLACK.sub("", wording(question))


def _asks_another(one: Mention, entry: _Asked) -> bool:
    """A narrative may number questions of its own, so that its `Q2: …?` is not the run's."""
    if not (one.label and one.asked and "?" in entry.text):
        return False
    own, other = terms(LABEL.sub("", entry.text)), terms(one.asked)
    return 2 * len(own & other) < min(len(own), len(other))


def texts(value: object) -> Iterator[str]:
    for item in as_list(value):
        if isinstance(item, dict):
            label, text = text_of(item, "id"), text_of(item, "text", "question", "title", "label")
            is_label = LABEL.fullmatch(label) and not label_key(text)
            item = f"{label}: {text}".rstrip(": ") if is_label else text
        elif isinstance(value, list) and (number := as_count(item)) is not None:
            item = f"Q{number}"
        if isinstance(item, str) and (text := plain(item)):
            yield text


def _lists(row: LogRow, keys: tuple[str, ...]) -> list[Any]:
    """Some rows hold a count under the name of a list."""
    values = (pick(row.fields, key) for key in keys)
    return [item for value in values if isinstance(value, list) for item in value]


def _tally(row: LogRow) -> Tally | None:
    """Both numbers are None where a row says only that all are answered."""
    counts = (as_count(pick(row.fields, key)) for key in ("answeredCount", *_ANSWERED_KEYS))
    answered = next((count for count in counts if count is not None), None)
    total = as_count(pick(row.fields, "totalQuestions", "questionsTotal"))
    if answered is not None and row.role == "closing":
        return Tally(answered, total, row.source)
    is_all = says_all_answered(text_of(row.fields, "stopReason", "reason", "note"))
    return Tally(None, None, row.source) if is_all else None


def _answer(entry: _Asked, results: Results) -> Answer | None:
    if not entry.claims:
        return None
    claim = entry.claims[0]
    if stated := [one for one in reversed(entry.said) if one.text]:
        # One that ends in a colon only leads into a list.
        return replace(min(stated, key=lambda one: one.text.endswith(":")), basis=claim.basis)
    number = claim.iteration or entry.focused_in
    is_focus = claim.basis == "focus" or number == entry.focused_in
    if number and (found := results.closest(entry.text, number, is_focus=is_focus)):
        return Answer(found.text, found.source, number, claim.basis, is_finding=True)
    return claim


def _checkboxes(strategy: SourceFile) -> Iterator[tuple[str, bool, Source]]:
    pending = [(outline(strategy), False)]
    while pending:
        part, inside = pending.pop()
        title = part.title.lower()
        inside = (inside or "question" in title) and "carried" not in title
        for line in part.body if inside else ():
            box = line.checkbox if line.indent <= 3 else None
            if box and (text := plain(unescape(box[1]))):
                yield text, box[0], strategy.source(line.number)
        pending += [(child, inside and part.level > 1) for child in reversed(part.children)]
