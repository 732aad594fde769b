"""The questions of a research run, and which of them it answered.

A question is known by its label (`Q3`, `RQ-03`), by its wording, or by its place in the list.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import takewhile
from typing import Any

import msgspec

from loopledger.reducers.deeploop.fields import as_count, as_dict, as_list, pick, text_of
from loopledger.reducers.deeploop.iterations import Iteration
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.deeploop.upstream_steering import inbox
from loopledger.reducers.markdown import unescape
from loopledger.reducers.research.reading.model import Question, slug, wording
from loopledger.reducers.research.reading.narrative import outline, plain
from loopledger.reducers.sources import Source, SourceFile

_LABEL = re.compile(
    r"\W{0,4}(?:[A-Z]?Q|question)[-_ ]?(\d{1,4}(?:\.\d{1,3}|[a-z])?)\b", re.I | re.A
)
_HEDGE = re.compile(
    r"partial|partly|mostly|groundwork|in progress|unanswered|not (?:yet )?answ", re.I
)
_HEDGE_WORDS_MAX = 3
_ANSWERS = re.compile(r"questions answered|answered questions", re.I)
_ANSWER = re.compile(r"\**:|\W*(?:is )?\W*(?:fully )?(?:answered|resolved)\b", re.I)
_DECLARED_KEYS = ("questions", "keyQuestions", "researchQuestions", "originalKeyQuestions")
_ASKED_KEYS = ("keyQuestions", "questionsAddressed", "questionsRemaining", "openQuestions")
_ANSWERED_KEYS = ("answeredQuestions", "questionsAnswered", "questionsAnsweredThisIter")
RESOLVED_KEYS = ("resolvedQuestionsList", "resolvedQuestions")


class _TrackedQuestion(msgspec.Struct):
    text: str
    added_at: int
    source: Source | None
    ticked: bool = False
    claimed_at: int | None = None
    answered_in: list[int] = []


class Questions:
    def __init__(self, log: Log, registry: dict[str, Any]) -> None:
        self._entries: list[_TrackedQuestion] = []
        self._known: dict[str, _TrackedQuestion] = {}
        self.unmatched_answers: dict[str, None] = {}
        self._is_live = log.live
        self._declare(log, registry)
        self._is_declared = bool(self._entries)
        for place, entry in enumerate(takewhile(lambda e: not _label(e.text), self._entries), 1):
            self._known.setdefault(f"#{place}", entry)
        for iteration in log.iterations:
            for text in self._texts_in(iteration, _ASKED_KEYS):
                self._add(text, iteration.number, iteration.source)
        for iteration in log.iterations:
            if iteration.completed and iteration.status not in ("stuck", "thought"):
                self._answer(iteration)

    def answered_by_log(self, text: str) -> bool:
        entry = self._find(text)
        return bool(entry and entry.answered_in)

    def all(self, cited: Callable[[int], Iterable[str]]) -> Iterator[Question]:
        @cache  # Questions that are answered together share one tuple.
        def citations(*numbers: int) -> tuple[str, ...]:
            return tuple(dict.fromkeys(citation for n in numbers for citation in cited(n)))

        for place, entry in enumerate(self._entries, 1):
            numbers = entry.answered_in or ([entry.claimed_at] if entry.claimed_at else [])
            yield Question(
                f"question-{place}-{slug(entry.text)}",
                entry.text,
                min([entry.added_at, *numbers]),
                min(numbers, default=None),
                entry.ticked or bool(numbers),
                citations(*dict.fromkeys(numbers)),
                entry.source,
            )

    def _declare(self, log: Log, registry: dict[str, Any]) -> None:
        for text in texts(pick(log.config, *_DECLARED_KEYS)):
            self._add(text, 0, log.config_source)
        for text, ticked, line in _checkboxes(log.strategy) if log.strategy else ():
            self._add(text, 0, line).ticked |= ticked
        for asked in inbox(log):
            self._add(plain(asked.text), asked.iteration, asked.source)
        source = log.registry.source() if log.registry else None
        for key in ("keyQuestions", "openQuestions", *RESOLVED_KEYS):
            for item in listed(registry, key):
                for text in texts([item]):
                    added = as_count(pick(as_dict(item), "addedAtIteration"))
                    entry = self._add(text, added or 0, source)
                    if key in RESOLVED_KEYS:
                        entry.ticked = True
                        entry.claimed_at = as_count(pick(as_dict(item), "resolvedAtIteration"))

    def _find(self, text: str) -> _TrackedQuestion | None:
        return next((self._known[key] for key in _keys(text) if key in self._known), None)

    def _add(self, text: str, number: int, source: Source | None) -> _TrackedQuestion:
        entry = self._find(text)
        if entry is None:
            entry = _TrackedQuestion(text, number, source)
            self._entries.append(entry)
        elif not _beyond_label(entry.text) and text.endswith("?"):
            entry.text = text
        for key in _keys(text):
            self._known.setdefault(key, entry)
        return entry

    def _answer(self, iteration: Iteration) -> None:
        if focused := self._known.get(wording(_beyond_label(iteration.focus))):
            focused.answered_in.append(iteration.number)
        for text in self._texts_in(iteration, _ANSWERED_KEYS):
            entry = self._find(text)
            # Where rows list only what is still open, an answered label was a question too.
            if entry is None and self._entries and not self._is_declared and _label(text):
                entry = self._add(text, iteration.number, iteration.source)
            if entry is None:
                self.unmatched_answers[text] = None
            elif not _is_hedged(text, entry):
                entry.answered_in.append(iteration.number)
        if self._entries and not self._is_live and pick(iteration.fields, *_ANSWERED_KEYS) is None:
            for label in (label for file in iteration.narratives for label in _answers(file)):
                if entry := self._known.get(label):
                    entry.answered_in.append(iteration.number)

    def _texts_in(self, iteration: Iteration, keys: tuple[str, ...]) -> Iterator[str]:
        """A packet may use one number twice. In a live run the earlier rows are failed attempts."""
        copies = [row for row in iteration.deltas if row.role == "iteration"]
        for row in iteration.rows[-1:] if self._is_live else (*iteration.rows, *copies):
            for key in keys:
                yield from texts(listed(row.fields, key))


def listed(registry: dict[str, Any], key: str) -> list[Any]:
    """Some registries hold a count under the name of a list."""
    return value if isinstance(value := pick(registry, key), list) else []


def texts(value: object) -> Iterator[str]:
    for item in as_list(value):
        if isinstance(item, dict):
            label, text = text_of(item, "id"), text_of(item, "text", "question", "title")
            is_label = _LABEL.fullmatch(label) and not _label(text)
            item = f"{label}: {text}".rstrip(": ") if is_label else text
        elif isinstance(value, list) and (number := as_count(item)) is not None:
            item = f"Q{number}"
        if isinstance(item, str) and (text := plain(item)):
            yield text


def _label(text: str) -> str | None:
    match = _LABEL.match(text)
    return f"#{match[1].lower().lstrip('0')}" if match else None


def _beyond_label(text: str) -> str:
    match = _LABEL.match(text)
    return text[match.end() :].strip(" :.)-—–") if match else text


def _keys(text: str) -> list[str]:
    """A remark such as `Q1 (partial)` is too short to be a question's wording."""
    label, words = _label(text), wording(_beyond_label(text))
    is_wording = not label or words.count(" ") >= _HEDGE_WORDS_MAX or text.endswith("?")
    return [key for key in (words if is_wording else None, label) if key]


def _is_hedged(text: str, entry: _TrackedQuestion) -> bool:
    """`Q2 (partial)` is no answer, though a question may well be about partial refunds."""
    remark = " ".join(_beyond_label(text).split()[:_HEDGE_WORDS_MAX])
    is_question = len(_keys(text)) == 2 and wording(text) == wording(entry.text)
    return bool(_label(text) and _HEDGE.search(remark)) and not is_question


def _answers(narrative: SourceFile) -> Iterator[str]:
    """The labels in `Q2: …` and `Q2 is answered` under a heading for answered questions."""
    pending = [outline(narrative)] if _ANSWERS.search(narrative.text) else []
    while pending:
        part = pending.pop()
        pending += part.children
        for line in part.body if _ANSWERS.search(part.title) else ():
            match, label = _LABEL.match(line.raw), _label(line.raw)
            said = line.raw[match.end() :][:80] if match else ""
            if label and _ANSWER.match(said) and not _HEDGE.search(said):
                yield label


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
