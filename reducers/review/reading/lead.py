"""The lead of a line: the markers that open it, in any order, and the title after them.

    lead    = { number | id | severity | location | tag | mark } title [ separator detail ]

so `- **F7**: Title`, `### 2. 🔴 High: Title` and `id P1-7, dimension D3, title` are all one shape.
"""

import re
from functools import lru_cache

import msgspec

from loopledger.reducers.findings import Severity
from loopledger.reducers.review.reading import vocabulary as parts
from loopledger.reducers.review.reading.outcomes import is_unsettled, outcome_of
from loopledger.reducers.review.reading.places import Place, place_in
from loopledger.reducers.review.reading.terms import (
    END,
    RATING,
    Term,
    has,
    is_label,
    label_rating,
    rating_in,
    terms_of,
)
from loopledger.reducers.review.reading.vocabulary import ID
from loopledger.reducers.review.reading.words import INITIALS

_BOLD = "\x01"
_STARS = re.compile(r"(`[^`]*`)|\*\*")  # In code they are a glob or a power.
_LINK = re.compile(r"\[(`?[^\s\[\]`]{1,200}`?)\]\(([^\s()]{1,400})\)")
_GAP = " \t\x01:,|·—–-"
# Each keeps its length, so that the title can be cut from the text as it was written.
_TO_ASCII = str.maketrans("：（）【】［］，｜―。．\u3000", ":()[][],|—.. ")
_LOOSE = " .:—–-(（："
_OPENING = re.compile(rf"\A(?:(?!\.[a-z])[{re.escape(_LOOSE)}])+")  # `.env` keeps its dot.
_MARKERS_MAX = 12
_SET_OFF = r"(?=[\x01`\])]|\s*[:,|·—–(\[]|\.(?:[\s\x01]|$)|\s+-|\s/\sP\d|\s*$)"
_PATH = r"(?:`?[^\s`\x01]{1,400}:\d[\d,–-]{0,40}+`?|`[^\s`]{1,400}\.\w{1,5}`(?:,?\ lines?\ \d+)?)"
_NUMBER = re.compile(
    r"(?P<noun>[^\W\d_]{2,14}(?: [^\W\d_]{2,14})?)(?: ?#| |(?<![A-Za-z]))(\d{1,3})\b"
    r"(?![-.]\w|(?<=s \d) and \d+ [a-z])"
    r"|[#cmn]?(\d{1,3}(?:\.\d{1,2})?)(?:[.):](?!\d)|、|(?= [—–-])|(?<=\.\d)(?= )|(?<=#\d)\b|$)"
)
_MARKER = re.compile(
    rf"""(?P<label>(?i:(?:new\ )?finding(?:\ id)?|issue|id|severity)\b(?=[\x01:=\s\#]+[`\[]?[A-Z\d])
         =? | (?:NEW|New)\b(?=[:\x01]|\ [—–P-]))
    | (?![\[(]P\d[,;]\ )[`\[(]?(?P<level>[Pp]\d)(?![\w/=+']|-\w|\ ?(?:->|→))(?:[`\])]|\.(?=\s))?
    | [`\[(]?(?P<id>{ID})(?P<set_off>{_SET_OFF})?[`\]).]?(?:\ /(?=\ P\d))?
    | (?P<old>(?i:existing|carried|prior|previous|known)[\w\ -]{{0,16}}(?=[:\x01][\s\x01`]*{ID}))
    | (?P<tag>(?i:dimension)\ \w+(?=,) | (?:(?i:lines?)\ |`)\d[\d–`-]{{0,12}}+(?=\ ?[\x01:(\[—–])
      | \[[^\]\n]{{1,400}}\](?!\() | \([^()\n]{{1,40}}\))
    | (?P<mark>[^\x00-\x7f\w“‘「«¿]{{1,3}})
    | (?:`\w{{1,20}}`\ )?(?P<place>{_PATH})(?:,?\ (?:with\ |and\ )?{_PATH}){{0,8}}+
      (?:(?=[\s\x01]*[:—–-])|\.(?=\ [A-Z]))
    | (?P<words>[^\x01:|·—–(\[\]]{{1,48}}?)(?=\ ?[\x01:|·—–(\[]|\ -(?!>\ ?P\d)|$)
    """,
    re.VERBOSE,
)
_TITLE_END = re.compile(r" (?:—|–|--?|\|) |\.(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?: |$)")
_TRAILING = re.compile(
    rf"[\[(](?P<group>[^\[\]()]{{1,60}}|P\d, {_PATH})[\])]"
    r"(?=\.?\x01|(?<=\d\d\)|\d`\)|:\d\))\. |[\s.]*(?:$|[:—–(\[-]|[^\x00-\x7f\w]))"
    r"|(?:[—–|:]| --?) ?\x01?(?P<tail>[^\x01—–|:(\[]{1,30}?)(?=\x01|\.?$| [(—–|-])"
    r"|\b[Ss]everity[\x01`]*[:=][\s\x01`]*(?P<field>\w+)"
    r"|(?P<mark>[🔴🟠🟡🟢🔵⚪](?:[\w ]{1,24}(?=\x01?$))?)"
)
# An id that is the subject of a sentence refers to a finding, and does not open one.
_PREDICATE = re.compile(
    r"(?:remain(?:s|ed)?|is|was|are|were|has|still|stays?|stands|and|also|now|upheld|survives"
    r"|(?:re-?)?(?:confirmed|verified)|(?:up|down)graded|resolved|fixed|closed|continues|carried"
    r"|unchanged|covers|from)\b|[/+&] |[→>]"
)


class Lead(msgspec.Struct):
    """`rest` is all that follows the markers. `refers` is true when that is a predicate.

    A lead is `named` if it calls itself a finding, as `Bug 2` does, and `tagged` if its severity
    is set off from its title. `tags` holds brackets and marks.
    """

    alias: str | None = None
    number: str | None = None
    rating: Term | None = None
    place: Place | None = None
    tags: str = ""
    title: str = ""
    detail: str = ""
    rest: str = ""
    bold: bool = False
    struck: bool = False
    named: bool = False
    tagged: bool = False
    refers: bool = False

    @property
    def severity(self) -> Severity | None:
        return self.rating.severity if self.rating else None

    def rate(self, rating: Term | None) -> bool:
        if rating and (self.rating is None or rating.rank < self.rating.rank):
            self.rating = rating
        return rating is not None


@lru_cache(maxsize=1024)  # Headings repeat, and a block is looked at more than once.
def read_lead(written: str, whole: bool = False) -> Lead:
    """With `whole`, as in a heading, the title runs to the end of the line."""
    written = _LINK.sub(_unlinked, written)
    written, is_paired = written.replace(_BOLD, " "), written.count("`") % 2 == 0
    written = (
        _STARS.sub(lambda match: match[1] or _BOLD, written)
        if is_paired
        else written.replace("**", _BOLD)
    )
    before, struck, beyond, *_ = (*written.split("~~", 2), "", "")
    written = written.replace("~~", "")
    text = written if written.isascii() else written.translate(_TO_ASCII)
    lead, markers_end = Lead(), 0
    for _ in range(_MARKERS_MAX):
        if not (end := _take(lead, text, _after_gap(text, markers_end))):
            break
        markers_end = end
    start = _after_gap(text, markers_end)
    rest, shown = text[start:], written[start:]
    lead.rest = shown.replace(_BOLD, "")
    if lead.alias and _PREDICATE.match(rest):
        # After a colon or dash, `F1: closed sockets leak` is a title and `F1: closed` is not.
        adjoins = not text[markers_end:start].strip(_BOLD + " ") or rest[0] in ">→"
        lead.refers |= adjoins or outcome_of(rest) is not None
    lead.bold = text.count(_BOLD, 0, start) % 2 == 1
    end, after = _rate_by_title(lead, rest, _title_end(rest, lead.bold, whole), whole)
    lead.title = parts.shortened(_OPENING.sub("", shown[:end].replace(_BOLD, "")).rstrip(_LOOSE))
    if struck and not is_unsettled(beyond):
        lead.struck = len(before) <= start and 2 * len(struck) >= len(lead.title)
    # What a title has no room for must not be lost.
    after = 0 if lead.title.endswith("…") else after
    lead.detail = shown[_after_gap(rest, after) :].replace(_BOLD, "").lstrip(". ")
    return lead


def _unlinked(link: re.Match[str]) -> str:
    """A link whose text is a path, as that path. Its line may stand only in the address."""
    shown, target = place_in(link[1]), place_in(link[2])
    if shown and not shown.line and target and target.line:
        return f"`{target.file}:{target.line}`"
    return f"`{link[1].strip('`')}`" if shown else link[0]


def _take(lead: Lead, text: str, at: int) -> int:
    """Add the marker at `at` to the lead, and return where it ends; 0 if the title begins there."""
    if (match := _NUMBER.match(text, at)) and not lead.number:
        noun = terms_of(match["noun"] or "")
        if not noun or (is_label(noun) and has(noun, "noun")):
            lead.rate(rating_in(noun))
            lead.number, lead.named = match[2] or match[3], bool(noun)
            return match.end()
    if not (match := _MARKER.match(text, at)):
        return 0
    if match["id"]:
        return match.end() if _take_id(lead, match, text) else 0
    if match["words"]:
        # `High priority:`, or the `issue` of `issue (blocking):`.
        terms = terms_of(match["words"])
        is_state = len(terms) == 1 and has(terms, "recurs", "resolved") and not lead.alias
        if is_state and _is_rating(text[match.end() : match.end() + 24]):
            lead.tags += f"{match[0]}\n"  # `STILL OPEN — High: Title`
            return match.end()
        if not is_label(terms) or has(terms, "number") or (lead.rating and not rating_in(terms)):
            return 0
        lead.tagged |= lead.rate(rating_in(terms))
        lead.named |= has(terms, "noun")
    if written := match["level"] or match["tag"] or match["mark"]:
        after = text[match.end() : match.end() + 2].strip()
        set_off = not match["level"] or match[0] != written or after[:1] in _GAP
        rating = None if parts.ANY_ID.search(written) else label_rating(written.strip("[]()"))
        lead.tagged |= lead.rate(rating) and set_off
        lead.tags += "" if match["level"] else f"{written}\n"
    lead.place = lead.place or place_in(match["place"] or match["tag"] or "")
    lead.refers |= bool(match["old"])
    return match.end()


def _is_rating(text: str) -> bool:
    """Whether it opens with a severity that is no part of an id."""
    label = text.lstrip(_GAP).partition(":")[0]
    return bool(label_rating(label)) and not parts.ANY_ID.search(label)


def _take_id(lead: Lead, match: re.Match[str], text: str) -> bool:
    alias, following = match["id"], text[_after_gap(text, match.end()) :]
    if lead.alias:
        return match[0].endswith(("]", ")"))
    if alias.isalnum() and (term := terms_of(alias)[0]).rank == 1 and term.severity:
        lead.tagged |= lead.rate(term)  # `SEV1` only looks like an id.
        return True
    if match[0] == f"[{alias}]" and (word := INITIALS.get(alias.rstrip("0123456789"))):
        lead.tagged |= lead.rate(terms_of(word)[0])
    spoken_of = _PREDICATE.match(following) and not text.startswith(_BOLD)
    titled = "-" in alias and not lead.number and following.lstrip("`")[:1].isalpha()
    tagged = following[:2] in ("P0", "P1", "P2") or (titled and not following[0].islower())
    quoted = match[0].endswith("`") and text[match.end() : match.end() + 2].islower()
    set_off = match["set_off"] is not None and not quoted
    lead.alias = alias if set_off or spoken_of or tagged or parts.is_finding_id(alias) else None
    return lead.alias is not None


def _rate_by_title(lead: Lead, rest: str, end: int, whole: bool) -> tuple[int, int]:
    """By a severity that opens or follows it. Returns where it ends and the detail begins."""
    is_rated = lead.rating and lead.rating.rank < 2
    if is_rated or not ("everity" in rest or RATING.passes(rest[: end + 64])):
        return end, end
    for match in (m for m in _TRAILING.finditer(rest) if m.start() <= end + 3 or m["field"]):
        written = match[match.lastgroup or 0]
        rating = label_rating(written) or (label_rating(written[0]) if match["mark"] else None)
        measured = has(terms_of(rest[: match.start()][-24:].strip(_GAP))[-1:], "measure")
        measured = measured and not has(terms_of(written), "scale")
        # The line in `F1: Title (P0, a.py:3)` is no count.
        cited = place_in(written) if rating and (lead.alias or lead.bold) else None
        is_count = has(terms_of(written.partition(",")[0] if cited else written), "number")
        if rating and not (rating.means("vague") or measured or is_count):
            lead.place = lead.place or cited
            lead.tagged = lead.rate(rating)
            return min(end, match.start()) or end, end if match["field"] else max(end, match.end())
    first, *others = terms_of(rest[:60])[:2] or [END]
    named = (whole or lead.bold) and has(others, "noun", "scale")
    shouted = first.text.isupper() and not rest[:40].isupper()
    if first.severity and first.rank == 1 and (named or shouted):
        lead.tagged = lead.rate(first)
    return end, end


def _after_gap(text: str, position: int) -> int:
    return len(text) - len(text[position:].lstrip(_GAP))


def _title_end(rest: str, bold: bool, whole: bool) -> int:
    if bold and _BOLD in rest:
        return rest.index(_BOLD)
    for end in _TITLE_END.finditer(rest):
        is_remark = rest.startswith(_BOLD, end.end())
        if rest.count("`", 0, end.start()) % 2 == 0 and (is_remark or not whole):
            return end.start()
    return len(rest)
