"""What a line of a research run says about a question.

Entries of rows, lines of prose and rows of tables share one grammar, in which each part is
optional: labels, the question, a status, the answer. `Q2: Is it taxed? Answered. At the old rate.`
"""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from loopledger.reducers.markdown import Line, split_row
from loopledger.reducers.research.reading.narrative import outline, plain
from loopledger.reducers.sources import Source, SourceFile

Stance = Literal["answered", "open", "named"]

_RANGE_MAX = 50
_STATUS_WORDS = 4
_ONE = r"(?:[A-Z]?Q|question)[-_ ]?(\d{1,4}(?:\.\d{1,3}|[a-z])?)\b"
LABEL = re.compile(rf"\b{_ONE}", re.I | re.A)
# In lowercase text, what every label holds. A pattern that opens with a letter is found far sooner.
_LABEL_END = re.compile(r"q(?:uestion)?[-_ ]?\d")
_LABELS = re.compile(
    rf"\W{{0,4}}{_ONE}(?:(?:[`, /+&–-]|and|through){{1,8}}{_ONE}){{0,{_RANGE_MAX}}}`?", re.I | re.A
)
_RANGE = re.compile(r"(\d{1,4})`? ?(?:[-–]|through) ?`?[A-Z]?Q[-_ ]?(\d{1,4})", re.I | re.A)
_NEXT_STATEMENT = re.compile(r'(?:(?<=[.;])|(?<=\)),) (?=`?[A-Z]?Q[-_ ]?\d)|(?<=\)), (?=")')
_NEXT_QUESTION = re.compile(r"(?<=\?)[;,]? ")
_PUNCTUATION = " :.,;-—–"
_ASKED = re.compile(r"((?:[^?.]|\.(?! )){1,500}\?)(?!\w)")
_CLAUSE = re.compile(r"[.:;] | --? | [—–] ")
_ASIDE = re.compile(r"\(([^()]{1,500})\)")
_DONE = re.compile(
    r"(?:(?:questions|is|are|was|were|has|have|been|now|all|both|fully|therefore) )*"
    r"(?:answered|resolved)\b|fully(?= -|$)",
    re.I,
)
_HEDGE = re.compile(
    r"partial|partly|mostly|largely|substantially|groundwork|preliminary|in (?:progress|part)\b"
    r"|un(?:answered|resolved)"
    r"|\bnot (?:\w+ )?(?:answ|resolv|yet)|\b(?:still|remains?|is|are) open\b"
    r"|^(?:open|pending|deferred|blocked|unknown|tbd)(?! \w)",
    re.I,
)
_ALL_DONE = re.compile(
    r"\ball (?:\w+ ){0,2}(?:questions|rqs) (?:are |were )?(?:answered|resolved)"
    r"|\b(?:no|zero) (?:remaining|open|unanswered) questions",
    re.I,
)
_UNREAL = re.compile(r"\b(?:not|if|until|when|before|without|except|but|almost|nearly)\b", re.I)
_CONDITION = re.compile(r" (?:only )?(?:if|once|when|unless)\b", re.I)
_EVERY = re.compile(r"(?:^|[.:;] )[Aa]ll (?:of )?(?=[A-Z]?Q[-_ ]?\d)")
_WE_ANSWERED = re.compile(r"(?:this \w+ |we |I )?(?:fully )?answered:? ", re.I)
_ANSWERS = re.compile(r"\b(?:questions answered|answered questions)\b", re.I)
_REMAINING = re.compile(r"\b(?:questions remaining|remaining questions)\b", re.I)
_ANSWER_TO = re.compile(r"answers? (?:to|for) ", re.I)
_PLANS = re.compile(r"\b(?:next|remaining|open|criteria|plan|goals?)\b", re.I)
_ITERATION = re.compile(r"iterations? \d+\W+", re.I)


class Mention(msgspec.Struct, frozen=True):
    """`rest` is all that follows the label: `asked` and `answer` are the parts found in it."""

    label: str
    rest: str
    asked: str
    stance: Stance
    answer: str
    source: Source

    @property
    def key(self) -> str:
        """`Q3` and `RQ-03` are one label."""
        return label_key(self.label)


def label_key(text: str) -> str:
    match = LABEL.match(text)
    return f"#{match[1].lower().lstrip('0')}" if match else ""


def read_mentions(text: str, source: Source, *, listed: bool = False) -> Iterator[Mention]:
    """One for each label that opens the text. What is `listed` as answered need not say so."""
    opening = _LABELS.match(text)
    rest = text[opening.end() if opening else 0 :].lstrip(_PUNCTUATION + ")").rstrip()
    question = _ASKED.match(rest)
    asked = question[1] if question else "" if opening else rest
    said = rest[len(asked) :].lstrip(_PUNCTUATION + '"' * bool(asked))
    remarks = [aside[1] for aside in _ASIDE.finditer(said) if aside.end() == len(said)]
    if aside := _ASIDE.match(said):
        remarks.append(aside[1])
        said = said[aside.end() :].lstrip(_PUNCTUATION) or aside[1]
    done = _DONE.match(said)
    after = said[done.end() if done else 0 :]
    stance: Stance = "answered" if done or listed else "named"
    is_doubted = done and _CONDITION.match(after)
    if is_doubted or any(map(_is_hedged, (after, *remarks))):
        stance = "open"
    answer = "".join(_CLAUSE.split(after, maxsplit=1)[1:]) if done else after
    answer = answer.lstrip(_PUNCTUATION + ">")
    # The rest of a registry's id, or a remark such as `(5/5)`.
    if " " not in answer and (answer.count("-") > 1 or answer in remarks):
        answer = ""
    for label in _labels_in(opening[0]) if opening else [""]:
        yield Mention(label, rest, asked, stance, answer, source)


def says_all_answered(text: str) -> bool:
    """For a stop reason, be it `all_questions_answered` or a sentence."""
    words = text[:500].replace("_", " ")
    return bool(_ALL_DONE.search(words)) and not _UNREAL.search(words)


def mentions_in(file: SourceFile) -> Iterator[Mention]:
    """A section about what comes next names questions, but answers none."""
    lower = file.text.lower()
    if not (_LABEL_END.search(lower) or ("answered" in lower and _ANSWERS.search(lower))):
        return
    pending = [(outline(file), False)]
    while pending:
        part, is_among_answers = pending.pop()
        title = plain(part.title)
        yield from title_mentions(_after(_ITERATION, title) or title, file.source(part.line))
        is_plan = part.level > 1 and _PLANS.search(title) and not LABEL.search(title)
        lists_answers = bool(_ANSWERS.search(title)) and not _HEDGE.search(title)
        pending += [(child, lists_answers) for child in reversed(part.children)]
        is_answer = is_among_answers and not _HEDGE.search(title)
        lists_remaining = _REMAINING.search(title)
        subject = _LABELS.match(_after(_ANSWER_TO, title) or (title if is_answer else ""))
        for line, text, is_below_lead in _passages(part.body):
            if subject:
                text = f"{subject[0]}: {text}"
            source = file.source(line.number)
            if line.kind == "row":
                yield from title_mentions(plain("".join(split_row(line.text)[:1])), source)
            if lists_remaining:
                yield from _remaining(line, text, source)
            elif is_plan:
                yield from title_mentions(text, source) if text.endswith("?") else ()
            else:
                yield from _statements(
                    text, source, bool(lists_answers or is_below_lead or subject)
                )
            subject = None


def title_mentions(title: str, source: Source) -> Iterator[Mention]:
    """A title that opens with one label says what that question is about."""
    found = list(read_mentions(title, source)) if _LABELS.match(title) else []
    for one in found:
        is_wording = len(found) == 1 and one.stance == "named" and one.rest[:1].isalnum()
        is_wording &= not LABEL.search(one.rest)
        asked = one.asked or (_CLAUSE.split(one.rest)[0] if is_wording else "")
        yield Mention(one.label, one.rest, asked, "named", "", source)


def _remaining(line: Line, text: str, source: Source) -> Iterator[Mention]:
    """A question or a bold title gives the wording. Other words only say what is left to do."""
    bold = line.content.split("**")[1] if line.content.startswith("**") else ""
    for one in title_mentions(text, source):
        is_wording = one.asked.endswith("?") or plain(bold).endswith(one.asked)
        yield replace(one, stance="open", asked=one.asked if is_wording else "")


def _passages(body: Sequence[Line]) -> Iterator[tuple[Line, str, bool]]:
    """Paragraphs, items and table rows, and whether `Questions answered:` leads into each."""
    passages: list[tuple[Line, list[str]]] = []
    for above, line in zip([None, *body], body, strict=False):
        is_wrapped = above and above.kind in ("text", "item") and line.kind == "text"
        if is_wrapped and not (_LABELS.match(line.content) or _ANSWERS.search(line.content[:30])):
            passages[-1][1].append(line.content)
        elif line.kind in ("text", "item", "row") and not line.is_header:
            passages.append((line, [_row_text(line) if line.kind == "row" else line.content]))
    lead: Line | None = None
    for line, lines in passages:
        text = plain(" ".join(lines))
        if lead and line.indent <= lead.indent and (lead.kind, line.kind) != ("text", "item"):
            lead = None
        if (opening := _ANSWERS.match(text)) and text[opening.end() :].startswith(":"):
            text = text[opening.end() :].strip(": []")
            lead = None if text else line
            yield line, text, True
        elif box := line.checkbox:
            yield line, plain(box[1]), box[0] and bool(lead)
        else:
            yield line, text, bool(lead)


def _row_text(line: Line) -> str:
    """A table's row in the order of a sentence: its labels, its status and its longest cell."""
    first, *cells = [plain(cell) for cell in split_row(line.text)] or [""]
    if not (opening := _LABELS.match(first)):
        return ""
    states = [
        c
        for c in cells
        if c and len(c.split()) <= _STATUS_WORDS and (_DONE.match(c) or _is_hedged(c))
    ]
    texts = [c for c in cells if len(c.split()) > _STATUS_WORDS and not _ITERATION.match(c)]
    said = max(texts, key=len, default="")
    return f"{opening[0]}: {'. '.join(filter(None, [*states[:1], said]))}"


def _statements(passage: str, source: Source, listed: bool) -> Iterator[Mention]:
    if not (listed or _LABEL_END.search(passage.lower())):
        return
    for text in (_NEXT_QUESTION if passage.endswith("?") else _NEXT_STATEMENT).split(passage):
        claimed = _after(_WE_ANSWERED, text)
        if (every := _EVERY.search(text)) and not _UNREAL.search(text[: every.start()]):
            yield from read_mentions(text[every.end() :], source)
        if _LABELS.match(claimed):
            for one in read_mentions(claimed, source, listed=True):
                yield replace(one, answer="")
        elif _LABELS.match(text):
            yield from read_mentions(text, source, listed=listed and _has_subject(text))
        elif listed and text:
            yield from read_mentions(text, source, listed=True)


def _has_subject(text: str) -> bool:
    """Whether its label is set off. Even in a list of answers, `Q1 advanced` gives none."""
    return bool(_LABELS.match(text)) and not _after(_LABELS, text).lstrip()[:1].isalnum()


def _after(opening: re.Pattern[str], text: str) -> str:
    match = opening.match(text)
    return text[match.end() :] if match else ""


def _is_hedged(said: str) -> bool:
    """Only the first words give a status. Later ones belong to the answer."""
    clause = _CLAUSE.split(said.lstrip(_PUNCTUATION), maxsplit=1)[0]
    return bool(_HEDGE.search(" ".join(clause.split()[:_STATUS_WORDS])))


def _labels_in(text: str) -> list[str]:
    labels = [match[0] for match in LABEL.finditer(text)]
    for first, last in _RANGE.findall(text):
        labels += [f"Q{number}" for number in range(int(first) + 1, int(last))[:_RANGE_MAX]]
    return labels
