"""A file of prose as the alarm reads it: its lines under their headings, and its verdicts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import msgspec

from loopledger.reducers.findings import Verdict
from loopledger.reducers.markdown import Line, scan, split_row
from loopledger.reducers.review.reading.alarm import line_terms
from loopledger.reducers.review.reading.blocks import is_ruled_off
from loopledger.reducers.review.reading.mention import Mention
from loopledger.reducers.review.reading.places import place_in
from loopledger.reducers.review.reading.sections import name_of
from loopledger.reducers.review.reading.statements import (
    DENYING,
    VERDICTS,
    Said,
    denies,
    sentences,
    verdicts_in,
)
from loopledger.reducers.review.reading.terms import has, is_label, terms_of, until, words_in
from loopledger.reducers.review.reading.vocabulary import is_logged
from loopledger.reducers.review.reading.words import NAMES
from loopledger.reducers.sources import Source, SourceFile

_ALONE = re.compile(r"(?:(?:status|gate|outcome):)?[ .]*[^\W\d_]+[ .]*")
_GENERAL = {"top", "noun", "recap", "P1"}
_FINDING_COLUMNS = set(NAMES["finding"].split())
# A `#` heading may be the title of another review, so it excuses nothing.
_UNSETTLED = {"plan", "open", "remain", "recurs"}
_INHERITED = {"quiet", "legend", "plan", "recheck", "open", "past"}


class Context(msgspec.Struct, frozen=True):
    """`topics` are the meanings in the headings above. It is `announced` by one like `Verdict`."""

    line: Line
    text: str
    topics: frozenset[str]
    announced: bool


@dataclass
class Document:
    file: SourceFile
    mentions: Sequence[Mention] = ()

    @cached_property
    def lines(self) -> list[Context]:
        return list(_in_context(self.file)) if self.file.is_text else []

    @cached_property
    def verdicts(self) -> list[tuple[Context, Said]]:
        """A PASS by name overrules an UNKNOWN above it, or one that is only of a part."""
        found = [
            (at, said)
            for at in self.lines
            if "legend" not in at.topics and at.text[:3] != "[ ]" and VERDICTS.passes(at.text)
            for said in verdicts_in(line_terms(at.text), at.announced)
            if at.line.kind != "row" or (said.named and "quiet" not in at.topics)
        ]
        passes = (at.line.number for at, said in found if said.named and said.verdict == "PASS")
        passed = max(passes, default=0)
        return [
            (at, said)
            for at, said in found
            if said.verdict != "UNKNOWN"
            or not passed
            or (at.line.number > passed and _is_final(at))
        ]

    @property
    def claims(self) -> list[tuple[Verdict, Source]]:
        """The verdicts that it gives by that name. UNKNOWN claims nothing."""
        named = ((at, s) for at, s in self.verdicts if s.named and s.verdict != "UNKNOWN")
        return [(said.verdict, self.file.source(at.line.number)) for at, said in named]

    @cached_property
    def is_log(self) -> bool:
        """Whether all that it rates is lines like `Warning: …`, as a failed command prints them."""
        rated = [one for one in self.mentions if one.severity]
        return bool(rated) and all(
            one.section.zone == "neutral"
            and not (one.place and one.place.line)
            and is_logged(self.file.lines[(one.source.line or 1) - 1])
            for one in rated
        )

    @cached_property
    def is_clean(self) -> bool:
        """Whether it approves, or says that it found nothing, of the whole and not of a part."""
        for at, said in self.verdicts:
            alone = _ALONE.fullmatch(at.text.lower().replace("*", "").partition(". ")[0])
            plain = bool(alone) or not said.term.means("loose")
            general = plain and bool(at.topics & {"top", "recap", "last"})
            general = general and not has(line_terms(at.text), "but")
            if said.verdict == "PASS" and (said.named or general or said.term.means("top")):
                return True
        lines = (at for at in self.lines if at.topics & {*_GENERAL, "last", "status"})
        return any(_says_clean(at) for at in lines if "0" in at.text or DENYING.passes(at.text))


def _is_final(at: Context) -> bool:
    is_general = at.topics <= {"top", "last"} or bool(at.topics & {"recap", "verdict"})
    return is_general or "final" in at.text.lower()


def _says_clean(at: Context) -> bool:
    terms = line_terms(at.text[:400])
    for sentence in sentences(terms) if not has(terms, "but") else ():
        rest = sentence[len(label := until(sentence, "denial", "zero")) :]
        # As in `I read both handlers and found no defects` or `It did not turn up any issue`.
        sentence = rest if has((*label[-1:], *rest[1:2]), "finds") else sentence
        if denies(sentence) or (is_label(label) and rest and (denies(rest) or is_label(sentence))):
            named = {meaning for term in sentence for meaning in term.meanings}
            named |= set() if named & {"noun", "severity"} else at.topics
            # To deny only the worst, or only one aspect, leaves the rest unsaid.
            partial = named & {"P2", "aspect"} or ("P0" in named and "blocks" not in named)
            if "P1" in named or (named & {"noun", "P0"} and not partial and at.topics & _GENERAL):
                return True
    return False


def _in_context(file: SourceFile) -> Iterator[Context]:
    lines = [line for line in scan(file.lines, read_code=True, plain=True) if line.content]
    stack: list[tuple[int, frozenset[str]]] = []
    header: list[str] = []
    topics, announced = frozenset({"top"}), False
    for line, below in pairwise((*lines, *lines[-1:])):
        if line.is_header:
            header = split_row(line.content)
            if "listing" in topics and _FINDING_COLUMNS & {c.strip("* ").lower() for c in header}:
                topics -= {"quiet", "legend"}
            if header and has(terms_of(header[0][:40]), "verdict"):  # As in `Verdict | FAIL`.
                yield Context(line, "|".join(header[:2]), topics, announced)
            continue
        text = _with_header(header, split_row(line.content)) if line.kind == "row" else line.content
        if line.kind == "text" and is_ruled_off(file.lines, line.number):
            topics -= {"quiet"}
        is_caption = line.kind == "text" and len(text) < 48
        is_caption = is_caption and (text.rstrip("*")[-1:] == ":" or text[:2] == text[-2:] == "**")
        # `Fixed:` above a block of code is said of that alone.
        if is_caption and below.kind == "fence":
            is_caption = _topics(text) & {"quiet", "legend"} != {"quiet"}
        if depth := len(line.marker) if line.kind == "heading" else 7 * is_caption:
            own = frozenset() if line.is_title else _topics(text)
            own = own & _UNSETTLED if depth == 1 else own
            own |= {"top"} if depth == 1 or not stack else set()
            stack = [*(outer for outer in stack if outer[0] < depth), (depth, own)]
            reopens = own & {"new", "recurs", "remain", "upheld", "put_off"} or own == {"noun"}
            topics = own.union(*(outer & _INHERITED for _, outer in stack if not reopens))
        yield Context(line, text, topics | {"last"} if line is lines[-1] else topics, announced)
        announced = bool(depth) and "verdict" in topics


@lru_cache(maxsize=512)
def _topics(heading: str) -> frozenset[str]:
    name = name_of(heading)
    found = frozenset(meaning for term in name for meaning in term.meanings)
    if len(words_in(name)) > 6:
        return found - {"quiet", "legend", "recheck", "verdict"}
    # `To be fixed` and `Closed tickets` only hold a word of a harmless heading.
    is_other = has(name, "unknown") and bool(found & {"praise", "legend"})
    named = (b for a, b in pairwise(name) if a.means("quiet") and b.means("unknown"))
    is_other |= any(not term.means("of", "round", "listed") for term in named)
    is_other |= has(name, "denial", "undone", "recurs", "put_off", "modal")
    return found - {"quiet", "legend"} if is_other else found


def _with_header(header: Sequence[str], cells: Sequence[str]) -> str:
    """A row in which each cell that a severity heads, or that is headed as one, says so."""
    names = [terms_of(name[:60]) for name in header[: len(cells)]]
    if any(has(name, "legend") for name in names):
        return "|"
    # Where one column counts what is left, the other counts are history.
    left = any(has(name, "remain", "upheld") for name in names)
    shown = ["task" if names and has(names[0], "task") else "", *cells]
    for at, cell in enumerate(cells):
        name = names[at] if at < len(names) else ()
        is_history = left and cell.strip("* ").isdecimal() and not has(name, "remain", "upheld")
        if is_history or (has(name, "measure") and cell.strip().lower() == "high"):
            shown[at + 1] = ""
        elif has(name, "scale", "severity") or (has(name, "recheck") and len(cell) < 12):
            title = header[at].strip(" ?")
            shown[at + 1] = f"({title})" if cell.strip().lower() == "yes" else f"{title}: {cell}"
        elif 0 < len(cell) < 16 and not has(name, "measure"):
            is_rating = place_in(*cells[:4]) or (at and has(terms_of(cell), "P0"))
            shown[at + 1] = f"({cell})" if is_rating else cell
    return "|".join(shown)
