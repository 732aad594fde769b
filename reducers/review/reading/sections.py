"""What the headings above a block say of it: where findings are raised, and at what severity."""

from functools import lru_cache
from itertools import dropwhile

from loopledger.reducers.review.reading.blocks import Block
from loopledger.reducers.review.reading.lead import Lead, read_lead
from loopledger.reducers.review.reading.mention import Outcome, Section
from loopledger.reducers.review.reading.places import file_of_heading
from loopledger.reducers.review.reading.statements import says_nothing
from loopledger.reducers.review.reading.terms import (
    END,
    Terms,
    has,
    is_label,
    rating_in,
    size_of,
    terms_of,
    until,
    words_in,
)
from loopledger.reducers.review.reading.vocabulary import is_finding_id

_HEADING_MAX, _LABEL_MAX, _LISTED_MAX = 160, 80, 200
_HEDGES = ("but", "hedge", "put_off", "new", "recurs", "undone")
_OF_SUBJECT = ("noun", "severity", "filler", "past", "all", "number")


@lru_cache(maxsize=512)  # Every narrative of a run has much the same headings.
def name_of(heading: str) -> Terms:
    """A heading without its number, and without what follows in brackets or after a dash."""
    terms = terms_of(heading[:_HEADING_MAX])
    opened = dropwhile(lambda t: t.means("number", "symbol") and not t.severity, terms)
    return until((term for term in opened if term.text[0] not in "*:"), "gap")


@lru_cache(maxsize=512)
def _is_only_label(text: str) -> bool:
    name = text[:_HEADING_MAX].replace("（", "(").partition("(")[0]
    return len(name) < _LABEL_MAX and is_label(terms_of(name))


def is_tally(block: Block) -> bool:
    """`Issues found: 1 critical` or `P1: 3`, and not a caption such as `2 blockers:`."""
    text = block.text.partition("(")[0]
    is_line = block.kind != "heading" and not text.rstrip("* ").endswith(":")
    counts = is_line and _is_only_label(text) and has(terms_of(text), "number")
    return counts and not (text.startswith("`") or read_lead(text).number)


def opens_section(block: Block, lead: Lead, section: Section) -> bool:
    """Whether a block only names what stands below it, like `### P1 (Required)` or `P1:`."""
    if lead.alias or block.kind == "row" or block.role or (lead.named and lead.number):
        return False
    only_label = _is_only_label(block.text) and not lead.place
    size = size_of(lead.title.partition("(")[0])
    is_plain = block.kind == "line" and not (lead.rating or lead.number or section.rating)
    if is_plain and (_sets_conditions(block.text) or _lists_fixes(block)):
        return True
    if block.kind != "heading":
        caption = block.kind == "line" and size <= 3 and not (lead.number or lead.rating)
        caption = caption and (lead.bold or block.text.rstrip("*")[-1:] == ":") and not lead.detail
        caption = caption and not (lead.place and size > 1)
        remark = block.text.partition(")")[2].strip("*: ")
        return not block.roles and ((only_label and not remark) or caption)
    name = name_of(block.text)
    plural = any(term.means("noun") and term.text.lower().endswith("s") for term in name[:4])
    known = has(name, "recap", "recheck") and len(words_in(name)) <= 2 and not lead.tagged
    is_rated = section.rating or (block.depth > 2 and "severity" in block.roles)
    if (only_label and plural) or (known and not (is_rated and lead.number)):
        return True
    if block.roles & {"title", "claim", "place", "severity", "evidence"}:
        return False
    if only_label or any(map(_is_item, block.children[:3])):
        return True
    # Otherwise it is a topic if it is short and, where a severity applies, heads a list.
    heads_list = all(c.kind != "line" or says_nothing(c.text) for c in block.children[:1])
    if lead.tagged and lead.rating and lead.rating.rank < 2:
        return size <= 1 and heads_list
    if section.rating or (lead.number and section.zone == "findings"):
        return size <= 2 and not lead.number and heads_list and bool(block.children)
    return size <= (3 if lead.rating else 2)


def ends_with_list(caption: Block) -> bool:
    """Most captions hold for what follows their list too."""
    is_praise = caption.children and has(name_of(caption.text), "praise")
    return bool(is_praise) or _lists_fixes(caption)


def _lists_fixes(block: Block) -> bool:
    """As `All previous findings have been addressed:` does, if the list takes nothing back."""
    text, listed = block.text.strip("*"), block.children[:_LISTED_MAX]
    if block.kind != "line" or text[-1:] != ":" or size_of(text) <= 3:
        return False
    *subject, said, _ = END, *terms_of(text[-_HEADING_MAX:])
    if not said.means("resolved") or has(subject[1:], "stop", "gap", "comma", "new"):
        return False
    told = (one.text for item in listed for one in (item, *item.children[:_LISTED_MAX]))
    is_hedged = any(has(terms_of(line), *_HEDGES) for line in told)
    is_one_list = len({(one.kind, bool(one.number)) for one in listed}) == 1
    return is_one_list and not is_hedged and bool(_outcome_of_section(text))


def _sets_conditions(text: str) -> bool:
    """As `The verdict becomes PASS once:` does."""
    return text.rstrip("*")[-1:] == ":" and has(words_in(terms_of(text[-40:]))[-1:], "if")


def _is_item(block: Block) -> bool:
    lead = Lead() if block.kind == "code" or block.role else read_lead(block.text)
    numbered = block.kind == "heading" and (lead.number or lead.alias)
    rated = lead.rating and not lead.rating.means("vague") and (lead.tagged or lead.alias)
    marked = numbered or (rated and size_of(lead.title) > 2) or is_finding_id(lead.alias or "")
    return bool(marked and not lead.refers)


def enter(section: Section, block: Block, lead: Lead) -> Section:
    """The section that a heading, or a line that serves as one, opens."""
    terms, name = terms_of(block.text[:_HEADING_MAX]), name_of(block.text)
    only_label = _is_only_label(block.text)
    if block.depth == 1 and not only_label:
        return Section(topics=frozenset(["plan"] * (has(name, "plan") and not block.is_title)))
    listing = has(name, "noun") and not has(name[:1], "denial")
    rating = rating_in(terms) if listing or only_label else lead.rating
    # `Findings (P0/P1/P2)` and `Issues (2 high, 1 low)` rate nothing.
    scale = {term.severity for term in terms if rating and term.rank == rating.rank} - {None}
    counts = has(terms, "level") or sum(term.means("number") for term in terms) > 1
    is_sure = listing or section.zone == "findings" or has(terms[:1], "symbol")
    is_sure |= only_label and has(terms[1:], "number")
    if rating and (len(scale) > 2 - counts or (rating.means("vague") and not is_sure)):
        rating = None
    file = file_of_heading(block.text[:_HEADING_MAX]) or (section.file if only_label else None)
    zone, words = section.zone, [term.text.lower() for term in name]
    is_new = listing and has(name, "new", "remain") and not has(name, "recap")
    # `Findings and checks` lists findings, and `Findings summary` goes over them.
    lists = words[:2] == ["verified", "findings"] or words[:1] == ["findings"]
    own = not lists or (words[0] == "findings" and has(name[1:2], "recheck", "recap"))
    if is_new or has(name, "recurs") or words == ["findings"]:
        zone, new = "findings", frozenset(["new"] * has(name, "new"))
        section = Section(rating=section.rating, topics=new)
    elif own and has(name, "recheck", "recap"):
        zone = "recheck" if zone == "recheck" or has(name, "recheck") else "recap"
    elif zone == "neutral" and (listing or rating):
        zone = "findings"
    topics = {t for t in ("plan", "past", "quiet") if zone != "findings" and has(name, t)}
    topics |= {t for t in ("carried", "remain") if has(terms, t) and not has(terms, "new")}
    topics |= {"plan"} if _sets_conditions(block.text) else set()
    is_open = has(terms, "new", "remain", "upheld", "recurs", "put_off", "undone", "carried")
    return Section(
        zone,
        rating or (section.rating if zone in (section.zone, "findings") else None),
        _outcome_of_section(block.text) or (None if is_open else section.outcome),
        topics=section.topics | topics,
        line=section.line if rating and section.zone != "neutral" else block.line,
        file=file,
    )


@lru_cache(maxsize=512)
def _outcome_of_section(heading: str) -> Outcome | None:
    """Not `Ruled out`, which lists hypotheses about findings, nor `Closed-finding checks`."""
    terms = words_in(dropwhile(lambda t: t.means("number"), terms_of(heading[:_HEADING_MAX])))
    if has(terms[:1], "disputed") and len(terms) <= 2:
        return Outcome("recurs", heading[:200])
    subject = until(terms, "resolved", "dismissed")
    said, *after = terms[len(subject) :] or [END]
    others = (*subject, *until(after, "scope"))
    allowed = (*_OF_SUBJECT, "scale") if has(subject, "noun") else _OF_SUBJECT
    fits = all(t.means(*allowed) for t in others)
    denied = has(terms, "upheld", "recurs", "undone", "if", "and", "demand")
    denied |= has(subject, "number") or "?" in heading
    if said is END or said.text.lower() == "ruled out" or denied or not fits:
        return None
    return Outcome("resolved" if said.means("resolved") else "dismissed", heading[:200])
