"""What the headings above a block say of it: where findings are raised, and at what severity."""

from functools import lru_cache
from itertools import dropwhile

import msgspec

from loopledger.reducers.review.reading.blocks import Block
from loopledger.reducers.review.reading.lead import Lead, read_lead
from loopledger.reducers.review.reading.mention import Outcome, Zone
from loopledger.reducers.review.reading.outcomes import rerating_in
from loopledger.reducers.review.reading.statements import says_nothing
from loopledger.reducers.review.reading.terms import (
    END,
    Term,
    Terms,
    has,
    is_label,
    label_at_start,
    rating_in,
    size_of,
    terms_of,
    until,
    words_in,
)
from loopledger.reducers.review.reading.vocabulary import is_finding_id, is_only_place

_HEADING_MAX, _LABEL_MAX = 160, 80


class Section(msgspec.Struct, frozen=True):
    """`outcome` is what a heading such as `Resolved findings` says of each item below it.

    A section is `emptied` by "None.", and then only plainly marked items inherit its severity.
    `topics` are what its headings speak of: a `plan`, which closes nothing, the `past`, what was
    `carried` over, what may `remain`, or something `quiet`. `line` tells one list from another.
    """

    zone: Zone = "neutral"
    rating: Term | None = None
    outcome: Outcome | None = None
    emptied: bool = False
    topics: frozenset[str] = frozenset()
    line: int = 0


@lru_cache(maxsize=512)  # Every narrative of a run has much the same headings.
def name_of(heading: str) -> Terms:
    """A heading without its number, and without what follows in brackets or after a dash."""
    terms = terms_of(heading[:_HEADING_MAX])
    opened = dropwhile(lambda t: t.means("number", "symbol") and not t.severity, terms)
    return until((term for term in opened if term.text[0] not in "*:"), "gap")


def _is_only_label(text: str) -> bool:
    name = text[:_HEADING_MAX].replace("（", "(").partition("(")[0]
    return len(name) < _LABEL_MAX and is_label(terms_of(name))


def is_tally(block: Block) -> bool:
    """`Issues found: 1 critical` or `P1: 3`, and not a caption such as `2 blockers:`."""
    text = block.text.partition("(")[0]
    if block.kind == "heading" or text.rstrip("* ").endswith(":") or not _is_only_label(text):
        return False
    return has(terms_of(text[:_HEADING_MAX]), "number") and not read_lead(text).number


def opens_section(block: Block, lead: Lead, section: Section) -> bool:
    """Whether a block only names what stands below it, like `### P1 (Required)` or `P1:`."""
    if lead.alias or block.kind == "row" or block.role or (lead.named and lead.number):
        return False
    roles = {child.role for child in block.children[:30]} - {None}
    only_label = _is_only_label(block.text) and not lead.place
    size = size_of(lead.title.partition("(")[0])
    if block.kind != "heading":
        caption = block.kind == "line" and size <= 3 and not (lead.number or lead.rating)
        caption = caption and (lead.bold or block.text.endswith(":"))
        remark = block.text.partition(")")[2].strip("*: ")
        return not roles and ((only_label and not remark) or (caption and not lead.detail))
    name = name_of(block.text)
    opening = label_at_start(name)
    plural = any(term.means("noun") and term.text.lower().endswith("s") for term in opening)
    known = has(name, "recap", "recheck") and len(words_in(name)) <= 2 and not lead.tagged
    if (only_label and plural) or (known and not (section.rating and (roles or lead.number))):
        return True
    if roles & {"title", "claim", "place", "severity", "evidence"}:
        return False
    if only_label or (plural and has(opening, "severity") and not lead.tagged):
        return True
    if _holds_items(block, lead):
        return True
    if lead.tagged and lead.rating and lead.rating.rank < 2:
        is_topic = size <= 1 or has(terms_of(lead.title)[-1:], "aspect", "noun", "filler")
        return size <= 2 and is_topic and _is_list(block)
    if section.rating or (lead.number and section.zone == "findings"):
        return (is_only_place(lead.title) or (size <= 2 and not lead.number)) and _is_list(block)
    return size <= (3 if lead.rating else 2) or is_only_place(lead.title)


def _is_list(heading: Block) -> bool:
    return all(child.kind in ("bullet", "row", "heading") for child in heading.children[:1])


def _holds_items(heading: Block, own: Lead) -> bool:
    for child in heading.children[:3]:
        lead = Lead() if child.is_code or child.role else read_lead(child.text)
        numbered = child.kind == "heading" and (lead.number or lead.alias)
        rated = (
            size_of(lead.title) > 2
            and lead.rating
            and not lead.rating.means("vague")
            and (lead.tagged or lead.alias)
        )
        if not lead.refers and (rated or numbered or is_finding_id(lead.alias or "")):
            return True
    first, worded = heading.children[:1], label_at_start(terms_of(heading.text[:40]))
    labelled = own.rating and own.rating.means("level") and len(words_in(worded)) > 1
    return any(says_nothing(c.text) or (labelled and c.kind == "bullet") for c in first)


def enter(section: Section, block: Block, lead: Lead) -> Section:
    """The section that a heading, or a line that serves as one, opens."""
    terms, name = terms_of(block.text[:_HEADING_MAX]), name_of(block.text)
    if block.depth == 1 and not _is_only_label(block.text):
        return Section()
    listing = has(name, "noun") and not has(name[:1], "denial")
    rating = rating_in(terms) if listing or _is_only_label(block.text) else lead.rating
    if rating and _names_scale(terms, rating):
        rating = None
    if rating and rating.means("vague") and not (listing or section.zone == "findings"):
        rating = None
    zone, own = section.zone, _zone_of(name)
    is_open = has(name, "new", "recurs", "remain") and (listing or has(name, "recurs"))
    if (is_open and own != "recap") or [term.text.lower() for term in name] == ["findings"]:
        zone, section = "findings", Section(rating=section.rating)
    elif own:
        zone = "recheck" if zone == "recheck" else own
    elif zone == "neutral" and (listing or rating):
        zone = "findings"
    topics = {t for t in ("plan", "past", "quiet") if zone != "findings" and has(name, t)}
    topics |= {t for t in ("carried", "remain") if has(terms, t) and not has(terms, "new")}
    return Section(
        zone,
        rating or (section.rating if zone == section.zone or zone == "findings" else None),
        _outcome_of_section(block.text) or section.outcome,
        topics=section.topics | topics,
        line=section.line if rating and section.zone != "neutral" else block.line,
    )


def _names_scale(terms: Terms, rating: Term) -> bool:
    """`Findings (P0/P1/P2)` and `Issues (2 high, 1 low)` rate nothing."""
    alike = {term.severity for term in terms if term.severity and term.rank == rating.rank}
    counts = sum(term.means("number") for term in terms)
    return len(alike) > (1 if rating.means("level") or counts > 1 else 2)


def _zone_of(name: Terms) -> Zone | None:
    words = [term.text.lower() for term in name]
    if words[:1] == ["findings"] and words[1:2] not in (["reviewed"], ["summary"], ["from"]):
        return "recheck" if has(name, "carried", "quiet") else None
    if words[:2] == ["verified", "findings"]:
        return None
    if has(name, "recheck") or (has(name[:1], "denial") and has(name, "noun")):
        return "recheck"
    return "recap" if has(name, "recap") else None


@lru_cache(maxsize=512)
def _outcome_of_section(heading: str) -> Outcome | None:
    """Not `Ruled out`, which lists hypotheses about findings, nor `Closed-finding checks`."""
    if heading.lower().startswith("downgraded to"):
        return rerating_in(heading)
    terms = words_in(dropwhile(lambda t: t.means("number"), terms_of(heading[:_HEADING_MAX])))
    subject = until(terms, "resolved", "dismissed")
    said, *after = terms[len(subject) :] or [END]
    if said is END or said.text.lower() == "ruled out" or has(subject, "number"):
        return None
    others = (*subject, *until(after, "scope"))
    fits = all(t.means("noun", "severity", "filler", "past", "all", "number") for t in others)
    if not fits or has(terms, "upheld", "recurs", "if", "and", "demand"):
        return None
    return Outcome("resolved" if said.means("resolved") else "dismissed", heading[:200])
