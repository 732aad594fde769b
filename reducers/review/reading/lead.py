"""The lead of a line: the markers that open it, in any order, and the title after them.

    lead    = { label | id | severity | location | tag } title [ separator detail ]

so `- **F7**: Title`, `### [P1] Title`, `P1 `F7` - Title` and `id P1-7, dimension D3, title` are all
one shape.
"""

import re
from functools import lru_cache

import msgspec

from loopledger.reducers.findings import Severity
from loopledger.reducers.review.reading.mention import Place
from loopledger.reducers.review.reading.outcomes import outcome_of
from loopledger.reducers.review.reading.vocabulary import (
    ID,
    SEVERITY_WORD,
    TITLE_MAX,
    is_finding_id,
    place_in,
    severity_in,
)

_BOLD = "\x01"
_GAP = r"[\s\x01:,|·—–-]*"
_SET_OFF = r"(?=[\x01`\])]|\s*[:,|·—–(\[]|\.(?:\s|$)|\s+-|\s*$)"
_MARKER = re.compile(
    rf"""{_GAP}(?:
      (?P<label>(?i:finding|issue)\ \#?\d{{1,3}}\b(?![-.]\w)
         | (?i:(?:new\ )?finding(?:\ id)?|issue|id|severity)\b(?=[\x01:=\s\#]+[`\[]?[A-Z\d])=?
         | \#?\d{{1,3}}(?:[.):]|\ [—–-])(?=[\s\x01]) | \[(?i:new)\]
         | (?:NEW|New)\b(?=[:\x01]|\ [—–P-])
         | [^\x00-\x7f\w“‘]{{1,2}}(?=\s))
    | (?![\[(]P\d[,;]\ )[`\[(]?(?P<severity>[Pp]\d)(?![\w/=+']|-\w|\ ?(?:->|→))(?:[`\])]|\.(?=\s))?
    | [\[(](?P<word>{SEVERITY_WORD})s?[\])]
    | (?P<bare>{SEVERITY_WORD})s?(?=\x01|:|\ [—–-]|$)
    | [`\[(]?(?P<id>{ID})(?P<set_off>{_SET_OFF})?[`\]).]?
    | (?P<old>(?i:existing|carried|prior|previous|known)[\w\ -]{{0,16}}(?=[:\x01][\s\x01`]*{ID}))
    | (?P<tag>(?i:dimension)\ \w+(?=,) | \[[^\]\n]{{1,400}}\](?!\() | \([^()\n]{{1,40}}\))
    )""",
    re.VERBOSE,
)
_ITALIC_SEVERITY = re.compile(r"\A(\x01?)[_*]{1,2}(P\d)[_*]{1,2}")
_LEADING_GAP = re.compile(_GAP)
_LEADING_PLACE = re.compile(r"`?([^\s`\x01]{1,400}:\d[\d,–-]{0,40})`?(?=[\s\x01]*[:—–-])")
_TITLE_END = re.compile(r" (?:—|–|--?|\|) |(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)\.(?: |$)")
_TRAILING_SEVERITY = re.compile(
    rf"[\[(](P\d|{SEVERITY_WORD})(?:,? [^\])P]{{0,30}})?[\])][\s\x01.]*(?:$|[:—–-])"
    r"|[—–|-] \x01?(?:NEW(?: FINDING)? )?(P\d)(?:\x01|$| [(—–|-])"
    rf"|\b[Ss]everity[\x01`]*[:=][\s\x01`]*(P\d|{SEVERITY_WORD})\b"
)
# An id that is the subject of a sentence refers to a finding, and does not open one.
_PREDICATE = re.compile(
    r"(?:remain(?:s|ed)?|is|was|are|were|has|still|stays?|stands|and|also|now|upheld|survives"
    r"|(?:re-?)?(?:confirmed|verified)|(?:up|down)graded|resolved|fixed|closed|continues|carried"
    r"|unchanged|covers|from)\b|[/+&] |[→>]"
)


class Lead(msgspec.Struct):
    """`rest` is all that follows the markers. `refers` is true when that is a predicate."""

    alias: str | None = None
    severity: Severity | None = None
    off_scale: str | None = None
    place: Place | None = None
    tags: str = ""
    title: str = ""
    detail: str = ""
    rest: str = ""
    bold: bool = False
    refers: bool = False


@lru_cache(maxsize=1024)  # Headings repeat, and a block is looked at more than once.
def read_lead(text: str, whole: bool = False) -> Lead:
    """With `whole`, as in a heading, the title runs to the end of the line."""
    text = _ITALIC_SEVERITY.sub(r"\1\2", text.replace(_BOLD, " ").replace("**", _BOLD))
    text = text.replace("~~", "")
    lead, position = Lead(), 0
    while (match := _MARKER.match(text, position)) and _take(lead, match, text):
        position = match.end()
    markers_end, position = position, _after_gap(text, position)
    if match := _LEADING_PLACE.match(text, position):
        lead.place = lead.place or place_in(match[1])
        position = _after_gap(text, match.end())
    rest = text[position:]
    lead.rest = rest.replace(_BOLD, "")
    lead.refers = bool(lead.alias) and (lead.refers or _is_predicate(text, markers_end, rest))
    lead.bold = text.count(_BOLD, 0, position) % 2 == 1
    end = _title_end(rest, lead.bold, whole)
    trailing = _TRAILING_SEVERITY.search(rest)
    if trailing and not lead.severity and (trailing[3] or trailing.start() <= end + 3):
        _rate(lead, trailing[1] or trailing[2] or trailing[3])
        end = min(end, trailing.start()) if trailing.start() else end
    lead.title = rest[:end].replace(_BOLD, "").strip(" .:—–-(")[:TITLE_MAX]
    lead.detail = rest[_after_gap(rest, end) :].replace(_BOLD, "").removeprefix(". ")
    return lead


def _is_predicate(text: str, markers_end: int, rest: str) -> bool:
    """After a colon or dash, `F1: closed sockets leak` is a title and `F1: closed` is not."""
    if not _PREDICATE.match(rest):
        return False
    gap = text[markers_end : _after_gap(text, markers_end)]
    return not gap.strip(_BOLD + " ") or rest[0] in ">→" or outcome_of(rest) is not None


def _take(lead: Lead, match: re.Match[str], text: str) -> bool:
    """Add a marker to the lead, or say that it is where the title begins."""
    if written := match["severity"] or match["word"] or match["bare"]:
        _rate(lead, written)
    elif alias := match["id"]:
        following = text[_after_gap(text, match.end()) :]
        if lead.alias:
            return match[0].endswith(("]", ")"))
        spoken_of = _PREDICATE.match(following) and not text.startswith(_BOLD)
        tagged = re.match(r"P\d\b|[A-Z][a-z]" if "-" in alias else r"P\d\b", following)
        quoted = match[0].endswith("`") and text[match.end() : match.end() + 2].islower()
        set_off = match["set_off"] is not None and not quoted
        if not (set_off or is_finding_id(alias) or spoken_of or tagged):
            return False
        lead.alias = alias
    elif match["old"]:
        lead.refers = True
    elif tag := match["tag"]:
        lead.place = lead.place or place_in(tag)
        lead.tags += tag + " "
        if graded := re.match(r"\W(P\d)[,;] ", tag):
            _rate(lead, graded[1])
    return True


def _rate(lead: Lead, written: str) -> None:
    if not lead.severity and (rating := severity_in(written)):
        lead.severity, lead.off_scale = rating


def _after_gap(text: str, position: int) -> int:
    gap = _LEADING_GAP.match(text, position)
    return gap.end() if gap else position


def _title_end(rest: str, bold: bool, whole: bool) -> int:
    if bold and _BOLD in rest:
        return rest.index(_BOLD)
    if whole:
        remark = re.search(r" [—–-] \x01", rest)
        return remark.start() if remark else len(rest)
    for end in _TITLE_END.finditer(rest):
        if rest.count("`", 0, end.start()) % 2 == 0:
            return end.start()
    return len(rest)
