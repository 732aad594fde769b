"""Mentions in a narrative: which blocks are items, and how strongly each raises a finding."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import takewhile

from msgspec.structs import replace

from loopledger.reducers.jsonlines import parse_objects
from loopledger.reducers.review.reading.blocks import Block, is_ruled_off, outline
from loopledger.reducers.review.reading.bodies import body_of_item
from loopledger.reducers.review.reading.items import read_item
from loopledger.reducers.review.reading.lead import Lead, read_lead
from loopledger.reducers.review.reading.mention import Mention, Section, Strength
from loopledger.reducers.review.reading.outcomes import rulings_in
from loopledger.reducers.review.reading.places import file_of_heading, place_in, within
from loopledger.reducers.review.reading.sections import (
    ends_with_list,
    enter,
    is_tally,
    opens_section,
)
from loopledger.reducers.review.reading.statements import may_say_nothing, says_nothing
from loopledger.reducers.review.reading.structured import mentions_in
from loopledger.reducers.review.reading.terms import Sieve, has, size_of, terms_of, words_in
from loopledger.reducers.review.reading.vocabulary import ANY_ID, is_finding_id
from loopledger.reducers.sources import SourceFile

_OPENS_WITH_ID = re.compile(r"\W{0,8}+(?:[A-Za-z]+\W{1,5}){0,3}?(?:[A-Z][A-Z-]{0,16}|iter)\d")
_CHECKLIST = re.compile(r"\W{0,6}(?:x\] )?(?:\[?P\d\W{1,4})?(?:CHK|REQ)-\d")
_NOT_DONE = re.compile(
    r"(?i)[:(—–-] ?(?:no change|unchanged|not yet)\)?\.?$|\bbut only (?:for|on)\b"
)
_RATES, _NAMES = Sieve("severity", "cvss", but="vague"), Sieve("noun")
_THREE_STEPS = {"", "critical", "blocker", "warning", "info"}
_RATING_ROLES = {"severity", "final", "impact", "status"}


def read_narrative(file: SourceFile) -> list[Mention]:
    mentions = list(_read(file, outline(file.lines), Section())) if file.is_text else []
    # Between `critical` and `info`, with no other word on the scale, a warning is a P1.
    words = [(mention.off_scale or "").lower().rstrip("s") for mention in mentions]
    text = file.text.lower() if "warning" in words and {*words} <= _THREE_STEPS else ""
    for mention, word in zip(mentions, words, strict=True):
        if word == "warning" and "info" in text and "critical" in text:
            mention.severity = "P1"
    return mentions


def _read(file: SourceFile, blocks: Sequence[Block], outer: Section) -> Iterator[Mention]:
    """`section` is `outer`, as a caption or a "None." among these blocks has changed it."""
    section = numbered = outer  # The items of an empty heading may stand at its own depth.
    is_postscript = False
    for index, block in enumerate(blocks):
        if block.kind == "code":
            yield from _json(file, block, section, None)
            continue
        if not _may_matter(block, section):
            yield from _read(file, block.children, section) if block.kind != "row" else ()
            continue
        lead = _lead(block, section)
        if block.kind == "heading":
            section = numbered if lead.number or lead.alias else outer
        is_postscript |= index > 0 and is_ruled_off(file.lines, block.line)
        is_postscript &= block.kind == "line" and not (lead.alias or lead.rating or lead.number)
        if block.kind != "row" and not lead.alias and (says_nothing(lead.rest) or is_tally(block)):
            if index == 0 and block.kind != "heading" and not (lead.rating or is_tally(block)):
                section = replace(section, emptied=True)
            below = (*_after_none(block), *block.children)
            yield from _read(file, below, replace(section, emptied=True))
        elif opens_section(block, lead, section):
            inner = enter(section if section.zone == outer.zone else outer, block, lead)
            is_of_code = block.kind == "line" and [c.kind for c in block.children[:1]] == ["code"]
            inner = section if is_of_code and inner.zone == "recheck" else inner  # As `Fixed:` is.
            yield from _read(file, block.children, inner)
            changes = lead.rating or inner.zone != section.zone or section.outcome
            if block.kind == "line" and changes and not ends_with_list(block):
                section = replace(inner, emptied=bool(block.children))
            numbered = inner if inner.rating and not block.children else outer
        elif not _may_be_none(block, lead, section, is_alone=len(blocks) == 1):
            is_opener = block.kind == "line" and lead.tagged and not section.rating
            rest = (blocks[at] for at in range(index + 1, len(blocks)))
            sequel = takewhile(partial(_goes_on, file), rest) if is_opener else ()
            # Plain text below a rule is none of the fixes above it.
            own = (
                replace(section, outcome=None) if is_postscript and not block.children else section
            )
            yield from _item(file, block, lead, own, [*sequel])
            if is_opener:
                section = replace(section, emptied=True)  # What follows goes on with this item.


def _may_be_none(block: Block, lead: Lead, section: Section, is_alone: bool) -> bool:
    """`Critical: I saw nothing that worries me` is left to the alarm, which doubts it."""
    rating = lead.rating if block.kind == "line" else section.rating if is_alone else None
    is_bare = block.kind != "heading" and not (block.children or lead.alias or lead.number)
    is_bare = is_bare and not (lead.bold or "`" in block.text or place_in(block.text))
    return bool(rating and rating.severity != "P2" and is_bare) and may_say_nothing(lead.rest)


def _goes_on(file: SourceFile, block: Block) -> bool:
    """Whether it may tell more of the `High: Title` above it."""
    lead = Lead() if block.kind == "code" else read_lead(block.text)
    is_line = block.kind == "line" and not block.role
    is_caption = is_line and opens_section(Block("line", 0, 0, block.text), lead, Section())
    opens = is_caption or lead.rating or lead.alias or lead.named
    return block.kind not in ("heading", "row") and not (
        opens or is_ruled_off(file.lines, block.line)
    )


def _after_none(block: Block) -> list[Block]:
    """`None. F1 is fixed.` says what two lines would, if it goes on to nothing else."""
    _, *said = block.text.split(". ")
    text = said[0] if len(said) == 1 and not block.children else ""
    is_ruling = read_lead(text).refers and not _RATES.passes(ANY_ID.sub("", text))
    return [Block(block.kind, block.line, block.depth, text)] if is_ruling else []


def _may_matter(block: Block, section: Section) -> bool:
    """Outside the findings, most lines show no sign of one, and need no closer look."""
    text = block.text
    return bool(
        section.zone == "findings"
        or section.rating
        or section.outcome
        or block.kind == "heading"
        or (block.children and block.roles & {"id", *_RATING_ROLES})
        or (len(text) < 48 and (text.startswith("**") or _NAMES.passes(text)))
        or text[-1:] == ":"
        or _OPENS_WITH_ID.match(text)
        or _RATES.passes(text if len(text) < 180 else f"{text[:120]} {text[-60:]}")
        or any(sign in text for sign in ("->", "→", "graded "))
    )


def _lead(block: Block, section: Section) -> Lead:
    is_suggestion = block.role == "fix" and section.zone == "findings" and block.value
    if block.role not in (None, "id", "severity", "claim", "title") and not is_suggestion:
        return Lead(rest=block.text)
    text = block.value if block.role and not is_suggestion else block.text
    lead = read_lead(text, whole=block.kind == "heading")
    is_raised = section.rating and section.zone != "recheck"
    if lead.refers and is_raised and not is_finding_id(lead.alias or ""):
        # "R4 still drops the hints" is a title that happens to begin like an id.
        return replace(lead, alias=None, refers=False, title=f"{lead.alias} {lead.title}")
    is_vague = lead.title and lead.rating and lead.rating.means("vague")
    yields = is_vague and (section.rating or section.zone != "findings")
    # `Medium risk customers skip the check` is a title, and lowers nothing.
    if lead.rating and section.rating and lead.title.startswith(f"{lead.rating.text} "):
        yields = (lead.severity or "P2") > (section.rating.severity or "P2") or yields
    if lead.rating and section.rating and text.count(lead.rating.text) == 1:
        yields = f"(was {lead.rating.text})" in text or yields
    return replace(lead, rating=None, tagged=False) if yields else lead


def _item(
    file: SourceFile, block: Block, lead: Lead, section: Section, sequel: list[Block]
) -> Iterator[Mention]:
    """The `sequel` describes the item, but decides nothing of it and is read on its own too."""
    source, item = file.source(block.line), None
    said = [
        Mention(source=source, alias=alias, outcome=outcome, form=block.kind, section=section)
        for alias, outcome in rulings_in(block.text, lead.alias)
    ]
    listed = lead.alias or lead.rating or lead.named or section.zone == "findings" or section.rating
    rated = block.depth > 1 and (section.outcome or block.roles & _RATING_ROLES)
    if (listed or rated) and (section.zone == "findings" or not _CHECKLIST.match(block.text)):
        item = _in_section(read_item(block, lead, source, section.rating), block, lead, section)
    if item and sequel:
        whole = dataclasses.replace(block, children=[*block.children, *sequel])
        item.description, item.recommendation = body_of_item(whole, lead, item.title)
    planned = ("plan" in section.topics and "[x]" not in lead.tags) or block.text.startswith("[ ]")
    planned |= block.role == "counter"  # A skeptic only proposes.
    for one in (*said, *filter(None, [item])):
        yield (
            one.withdrawing_nothing() if planned and (one.closes or one.fate == "rerated") else one
        )
    if block.kind == "heading":
        inner = enter(section, block, Lead() if lead.alias else lead)
        inner = replace(inner, emptied=bool(item and item.marked))
    else:
        is_part = block.kind != "line" or block.role
        inner = replace(section, rating=None, emptied=True) if is_part else section
        if block.role == "place":
            inner = replace(inner, file=file_of_heading(block.value))
    if item and (item.severity or (item.marked and item.alias)):
        yield from _body(file, block, item, section)
    elif block.kind != "row":
        yield from _read(file, block.children, inner)


def _in_section(item: Mention, block: Block, lead: Lead, section: Section) -> Mention | None:
    """Add what an item inherits from its section, and its strength. None for mere prose."""
    is_verdict = item.wording.lower().startswith("review verdict:") and size_of(block.text) < 4
    if not item.alias and (not item.wording or is_verdict or says_nothing(item.wording)):
        return None
    if has(terms_of(f"{lead.tags} {lead.title.partition(':')[0][:16]}"), "carried"):
        section = replace(section, topics=section.topics | {"carried"})
    item.form, item.end, item.section = block.kind, block.end, section
    if (section.zone == "findings" or lead.tagged) and _takes_verdict(item, block, section):
        item.outcome = None
    own, fate = item.severity is not None, item.fate
    plain = not (item.alias or lead.number or block.kind == "heading")
    inherits = not (item.rated or (section.emptied and plain))
    if (given := section.rating) and inherits and (not lead.refers or fate == "recurs"):
        item.severity, item.off_scale, item.rated = given.severity, given.off_scale, not lead.refers
    is_apart = has(terms_of(block.text[:8]), "new") or (section.emptied and lead.refers)
    is_prose = block.kind == "line" and not (item.alias or own)
    is_apart |= is_prose and has(terms_of(block.text), "recurs", "backfires")
    is_covered = section.outcome and fate in (None, "passed") and not is_apart
    if is_covered and not _is_not_done(block.text, is_named=bool(item.alias or own)):
        item.outcome = section.outcome
    if item.severity:
        # `**Important:** run the migration` is a note, unless it cites code.
        is_note = block.kind == "line" and (item.off_scale or "").lower() == "important"
        is_told = size_of(lead.title) > 2 or has(terms_of(lead.title), "attack")
        marked = lead.tagged and is_told and section.zone != "recheck" and not fate
        item.marked = marked and not (is_note and not (item.place or lead.named))
        item.strength = _strength(item, block, lead, section, own)
    else:
        item.marked = fate == "recurs" or _is_unrated(item, block, lead, section)
    # A list of fixes is grouped by the files that they changed.
    if section.file and not (item.place or section.outcome):
        lines = (f"line {one.value}" for one in block.children[:30] if one.role == "lines")
        item.place = within(section.file, next(lines, block.text))
    return item


def _is_not_done(text: str, is_named: bool) -> bool:
    """`Title — pending`, or `no change` after an id or a severity, under a heading of fixes."""
    ending = terms_of(text[-24:])[-2:]
    is_put_off = has(ending[:1], "gap") and has(ending[1:], "put_off", "undone", "plan")
    return is_put_off or (is_named and _NOT_DONE.search(text) is not None)


def _takes_verdict(item: Mention, block: Block, section: Section) -> bool:
    """A review's own `Verdict: PASS` may follow its last finding, and is no status of that."""
    said = item.outcome.reason if item.outcome and item.fate == "passed" else ""
    if said in block.text or block.kind == "row" or section.zone == "recheck":
        return False
    names = (one.text.partition(":")[0].lower() for one in block.children[:30] if one.role)
    is_own = "retest" in block.roles or any("status" in name for name in names)
    return not is_own and has(words_in(terms_of(said))[:1], "PASS")


def _is_unrated(mention: Mention, block: Block, lead: Lead, section: Section) -> bool:
    """Whether an item without a severity is a finding all the same."""
    if not mention.title or section.zone in ("recap", "recheck") or block.role:
        return False
    listed = mention.alias or lead.number
    if section.zone == "neutral":
        has_fields = block.roles >= {"severity", "claim"} or (block.kind == "heading" and listed)
        return bool((has_fields and block.roles) or (lead.named and listed))
    if block.kind == "heading":
        return bool(listed or mention.place)
    plain = not section.emptied and (block.kind != "line" or lead.number or mention.place)
    return bool(plain) or is_finding_id(mention.alias or "")


def _strength(mention: Mention, block: Block, lead: Lead, section: Section, own: bool) -> Strength:
    """By its section, its form, and whether it has a severity of its `own`."""
    if lead.refers or not mention.wording:
        return Strength.WEAK
    cites_line = bool(mention.place and mention.place.line)
    is_structured = block.kind == "heading" or (block.kind != "row" and bool(block.roles))
    if section.zone in ("recap", "recheck"):
        is_open = section.zone == "recap" or mention.fate in ("upheld", "recurs")
        is_open |= "carried" in section.topics and mention.fate is None
        return Strength.LIKELY if own and is_structured and is_open else Strength.WEAK
    # Tasks and requirements have priorities too.
    foreign = section.zone == "neutral" and mention.alias and not is_finding_id(mention.alias)
    if mention.fate == "passed" or (block.kind == "row" and foreign):
        return Strength.POSSIBLE
    if section.zone == "neutral" and not (is_structured and mention.rated):
        is_named = mention.alias and not lead.tags
        tagged = lead.tagged and (cites_line or is_named or "[" in block.text[:12])
        is_item = tagged or is_structured or block.kind == "row" or (cites_line and mention.alias)
        return Strength.LIKELY if is_item else Strength.WEAK
    if block.kind != "row" and (own or mention.alias or is_structured or lead.number):
        return Strength.STRONG
    if block.kind == "line":
        # `**Confidence**: high` is only a remark.
        is_remark = size_of(lead.title) <= 3 and lead.detail
        return Strength.LIKELY if (lead.bold or cites_line) and not is_remark else Strength.WEAK
    is_titled = block.kind == "bullet" and lead.bold and size_of(lead.title) > 2
    return Strength.STRONG if is_titled else Strength.LIKELY


def _body(file: SourceFile, item: Block, mention: Mention, section: Section) -> Iterator[Mention]:
    """What stands under an item is about it, unless it is plainly another item."""
    for block in item.children if item.kind != "row" else ():
        if block.kind == "code":
            yield from _json(file, block, section, mention)
            continue
        is_plain = block.role or not _may_matter(block, Section())
        lead = Lead() if is_plain else _lead(block, Section())
        worse = lead.tagged and (lead.severity or "P2") < (mention.severity or "P2")
        is_item = lead.alias or block.kind == "heading" or (worse and place_in(block.text))
        if lead.rating and is_item and not lead.refers:
            yield from _read(file, [block], section)
        else:
            yield from _body(file, block, mention, section)


def _json(file: SourceFile, block: Block, at: Section, item: Mention | None) -> Iterator[Mention]:
    """With no title, it is the adjudication packet of an item, by default the one above it."""
    is_json = block.text.lstrip().startswith(("{", "["))
    is_rated = is_json and ("everity" in block.text or '"code_location"' in block.text)
    for row in parse_objects(block.text, block.line) if is_rated else ():
        for one in mentions_in(row.fields or {}, "", file.source(min(row.line, len(file.lines)))):
            one.form, one.end, one.section = "json", block.line + block.text.count("\n"), at
            one.alias = one.alias or (item.alias if item and not one.title else None)
            named = one.title or (one.alias and (not item or item.alias))
            if not (named and at.zone == "findings"):
                one.strength = max(one.strength, Strength.LIKELY if one.title else Strength.WEAK)
            one.marked = bool(one.severity)
            yield one
