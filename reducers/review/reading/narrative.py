"""Mentions in a narrative: which blocks are items, and how strongly each raises a finding."""

import re
from collections.abc import Container, Iterator, Sequence

from msgspec.structs import replace

from loopledger.reducers.jsonlines import parse_objects
from loopledger.reducers.review.reading.blocks import Block, outline
from loopledger.reducers.review.reading.items import read_item
from loopledger.reducers.review.reading.lead import Lead, read_lead
from loopledger.reducers.review.reading.mention import Mention, Outcome, Setting, Strength
from loopledger.reducers.review.reading.outcomes import rulings_in
from loopledger.reducers.review.reading.sections import Section, enter, is_tally, opens_section
from loopledger.reducers.review.reading.statements import says_nothing
from loopledger.reducers.review.reading.structured import mentions_in
from loopledger.reducers.review.reading.terms import Sieve, has, size_of, terms_of
from loopledger.reducers.review.reading.vocabulary import is_finding_id, place_in, severity_of_id
from loopledger.reducers.sources import SourceFile

_OPENS_WITH_ID = re.compile(r"\W{0,8}+(?:[A-Za-z]+\W{1,5}){0,3}?(?:[A-Z][A-Z-]{0,16}|iter)\d")
_CHECKLIST = re.compile(r"\W{0,6}(?:x\] )?(?:\[?P\d\W{1,4})?(?:CHK|REQ)-\d")
_RATES, _NAMES = Sieve("severity", "cvss", but="vague"), Sieve("noun")


def read_narrative(file: SourceFile) -> list[Mention]:
    mentions = list(_read(file, outline(file.lines), Section())) if file.is_text else []
    if not any(map(_is_warning, mentions)):
        return mentions
    # Between `critical` and `info`, with no other word on the scale, a warning is a P1.
    words = {(mention.off_scale or "").lower().rstrip("s") for mention in mentions}
    text = file.text.lower()
    is_middle = "info" in text and ("critical" in text or "blocker" in text)
    is_middle = is_middle and words <= {"", "critical", "blocker", "warning", "info"}
    return [replace(m, severity="P1") if is_middle and _is_warning(m) else m for m in mentions]


def _is_warning(mention: Mention) -> bool:
    return (mention.off_scale or "").lower().startswith("warning")


def _read(file: SourceFile, blocks: Sequence[Block], outer: Section) -> Iterator[Mention]:
    """`section` is `outer`, as a caption or a "None." among these blocks has changed it."""
    section, bare = outer, None
    for index, block in enumerate(blocks):
        if block.is_code:
            yield from _json(file, block, section)
            continue
        if block.kind == "heading":
            section = replace(outer, emptied=section.emptied)
        if not (
            section.zone == "findings" or section.rating or section.outcome or _may_matter(block)
        ):
            if block.children and block.kind != "row":
                yield from _read(file, block.children, section)
            continue
        lead = _lead(block, section)
        if block.kind != "row" and not lead.alias and (says_nothing(lead.rest) or is_tally(block)):
            if index == 0 and block.kind != "heading" and not (lead.rating or is_tally(block)):
                section = replace(section, emptied=True)
            yield from _read(file, block.children, replace(section, emptied=True))
        elif opens_section(block, lead, bare if bare and lead.number else section):
            inner = enter(section if section.zone == outer.zone else outer, block, lead)
            yield from _read(file, block.children, inner)
            if block.kind == "line" and (lead.rating or inner.zone != section.zone):
                section = replace(inner, emptied=bool(block.children))
            # The items of a heading may stand beside it, at its own depth.
            bare = (
                inner if block.kind == "heading" and inner.rating and not block.children else None
            )
        else:
            yield from _item(
                file, block, lead, bare if bare and (lead.number or lead.alias) else section
            )
            if block.kind == "line" and lead.tagged and not section.rating:
                section = replace(section, emptied=True)  # What follows goes on with this item.


def _may_matter(block: Block) -> bool:
    """Outside the findings, most lines show no sign of one, and need no closer look."""
    if block.kind == "heading" or _has_fields(
        block, ("severity", "final", "status", "impact", "id")
    ):
        return True
    text = block.text
    if len(text) < 48 and (text.startswith("**") or _NAMES.passes(text)):
        return True
    return (
        bool(_OPENS_WITH_ID.match(text))
        or _RATES.passes(f"{text[:120]} {text[120:][-60:]}")
        or "->" in text
        or "→" in text
        or "graded " in text
    )


def _has_fields(block: Block, roles: Container[str] | None = None) -> bool:
    given = (child.role for child in block.children if child.role)
    return bool(block.children) and any(roles is None or role in roles for role in given)


def _lead(block: Block, section: Section) -> Lead:
    is_suggestion = block.role == "fix" and section.zone == "findings" and block.value
    if block.role not in (None, "id", "severity", "claim", "title") and not is_suggestion:
        return Lead(rest=block.text)
    text = block.value if block.role and not is_suggestion else block.text
    lead = read_lead(text, whole=block.kind == "heading")
    if lead.refers and section.rating and not is_finding_id(lead.alias or ""):
        # "R4 still drops the hints" is a title that happens to begin like an id.
        return replace(lead, alias=None, refers=False, title=f"{lead.alias} {lead.title}")
    if not (own := lead.rating) or not lead.title:
        return lead
    # A mark yields to the word above it, unless that would hide a blocker.
    given = section.rating
    yields = given and own.means("mark") and (given.severity != "P2" or own.severity == "P2")
    if yields or (own.means("vague") and (given or section.zone != "findings")):
        return replace(lead, rating=None, tagged=False)
    return lead


def _item(file: SourceFile, block: Block, lead: Lead, section: Section) -> Iterator[Mention]:
    planned = "plan" in section.topics or block.text.startswith("[ ]")
    source = file.source(block.line)
    setting = Setting(block.kind, section.zone, section.topics, section.line, block.end)
    for alias, outcome in rulings_in(block.text, lead.alias):
        if not (planned and outcome.closes):
            said = Mention(source=source, strength=Strength.WEAK, alias=alias, outcome=outcome)
            yield replace(said, setting=replace(setting, end=block.line))
    mention = None
    if _may_be_item(block, lead, section):
        mention = replace(read_item(block, lead, source), setting=setting)
        mention = _in_section(mention, block, lead, section)
    if mention:
        yield mention.withdrawing_nothing() if planned and mention.closes else mention
    if mention and mention.severity:
        # What stands under an item is its body, unless it is plainly another item.
        yield from _body(file, block, mention, section)
    elif block.kind == "heading":
        inner = enter(section, block, Lead() if lead.alias else lead)
        yield from _read(
            file, block.children, replace(inner, emptied=bool(mention and mention.marked))
        )
    elif block.kind != "row":
        if block.kind != "line" or block.role:
            section = replace(section, rating=None, emptied=True)
        yield from _read(file, block.children, section)


def _may_be_item(block: Block, lead: Lead, section: Section) -> bool:
    if section.zone != "findings" and _CHECKLIST.match(block.text):
        return False
    if lead.alias or lead.rating or lead.named or section.zone == "findings" or section.rating:
        return True
    roles = {child.role for child in block.children[:30]}
    rated = roles & {"severity", "final"} or roles >= {"claim", "status"} or "impact" in roles
    return block.depth > 1 and bool(rated or section.outcome or (lead.number and "place" in roles))


def _in_section(mention: Mention, block: Block, lead: Lead, section: Section) -> Mention | None:
    """Add what a mention inherits from its section, and its strength. None for mere prose."""
    own, said = mention.severity is not None, mention.outcome and mention.outcome.kind
    plain = not (mention.alias or lead.number or block.kind == "heading")
    inherits = not (mention.rated or (section.emptied and plain))
    if section.rating and inherits and (not lead.refers or said == "recurs"):
        given = section.rating
        mention = replace(mention, severity=given.severity, off_scale=given.off_scale)
        mention = replace(mention, rated=not lead.refers)
    if section.outcome and said in (None, "passed"):
        mention = replace(mention, outcome=section.outcome)
    if not mention.alias and (not mention.wording or says_nothing(mention.wording)):
        return None
    strength = _strength(mention, block, lead, section, own)
    worse_id = (severity_of_id(mention.alias) or "P2") < (mention.severity or "P0")
    if worse_id and strength is not Strength.WEAK and not mention.outcome:
        # The severity in an id is the first one, so this states a change.
        mention = replace(mention, outcome=Outcome("rerated", "listed lower", mention.severity))
    if mention.severity:
        marked = lead.tagged and size_of(lead.title) > 2 and section.zone != "recheck" and not said
        # `**Important:** run the migration` is a note, unless it cites code.
        is_note = block.kind == "line" and (mention.off_scale or "").lower() == "important"
        marked = marked and not (is_note and not mention.place)
    else:
        marked = _is_unrated(mention, block, lead, section)
        if not (marked or mention.alias or lead.bold or mention.outcome or mention.number):
            return None
    opening = terms_of(f"{lead.tags} {lead.title.partition(':')[0][:16]}")
    remains = "remain" in section.topics and not mention.closes
    carried = "carried" in section.topics or has(opening, "carried")
    return replace(mention, strength=strength, marked=marked, carried=carried, remains=remains)


def _is_unrated(mention: Mention, block: Block, lead: Lead, section: Section) -> bool:
    """Whether an item without a severity is a finding all the same."""
    if mention.outcome and mention.outcome.kind == "recurs":
        return True
    if not mention.title or section.zone in ("recap", "recheck") or block.role:
        return False
    if section.zone == "neutral":
        labelled = block.kind == "heading" and (mention.alias or lead.number) and _has_fields(block)
        return bool(labelled or (lead.named and (lead.number or mention.place)))
    if block.kind == "heading":
        return bool(mention.alias or lead.number or mention.place)
    return is_finding_id(mention.alias or "") or (
        not section.emptied and (block.kind != "line" or bool(lead.number or mention.place))
    )


def _strength(mention: Mention, block: Block, lead: Lead, section: Section, own: bool) -> Strength:
    if lead.refers or not mention.severity or not mention.wording:
        return Strength.WEAK
    cites_line = bool(mention.place and mention.place.line)
    is_structured = block.kind == "heading" or (block.kind != "row" and _has_fields(block))
    said = mention.outcome.kind if mention.outcome else None
    if section.zone in ("recap", "recheck"):
        if own and is_structured and (section.zone == "recap" or said in ("upheld", "recurs")):
            return Strength.LIKELY
        located = own and is_structured and mention.rated and mention.place is not None
        return Strength.POSSIBLE if located else Strength.WEAK
    if said == "passed":
        return Strength.POSSIBLE
    if block.kind == "row":
        # Tasks and requirements have priorities too.
        foreign = section.zone == "neutral" and mention.alias and not is_finding_id(mention.alias)
        return Strength.POSSIBLE if foreign else Strength.LIKELY
    if section.zone == "neutral":
        if is_structured and mention.rated:
            return Strength.STRONG
        bracketed = lead.tagged and "[" in block.text[:12]
        if is_structured or bracketed or (cites_line and (mention.alias or lead.tagged)):
            return Strength.LIKELY
        return Strength.POSSIBLE if cites_line else Strength.WEAK
    if own or mention.alias or is_structured or lead.number:
        return Strength.STRONG
    if (
        size_of(lead.title) <= 2 + (block.kind == "line")
        and lead.detail
        and (block.kind == "line" or not mention.place)
    ):
        # A remark, such as `**Confidence**: high`, unless it goes on to say more.
        return (
            Strength.LIKELY if block.kind != "line" and size_of(lead.detail) > 3 else Strength.WEAK
        )
    if lead.bold:
        return Strength.STRONG if block.kind == "bullet" else Strength.LIKELY
    return Strength.LIKELY if block.kind == "bullet" or cites_line else Strength.WEAK


def _body(file: SourceFile, item: Block, mention: Mention, section: Section) -> Iterator[Mention]:
    for block in item.children if item.kind != "row" else ():
        if block.is_code:
            for other in _json(file, block, section):
                if other.alias != mention.alias:
                    apart = mention.alias or other.title
                    yield other if apart else replace(other, strength=Strength.WEAK)
            continue
        plain = block.role or not _may_matter(block)
        lead = Lead() if plain else _lead(block, Section())
        marked = lead.rating or (block.kind == "heading" and is_finding_id(lead.alias or ""))
        worse = (lead.severity or "P2") < (mention.severity or "P0")
        worse = worse and lead.tagged and place_in(block.text) is not None
        if marked and not lead.refers and (lead.alias or block.kind == "heading" or worse):
            yield from _read(file, [block], section)
        else:
            yield from _body(file, block, mention, section)


def _json(file: SourceFile, block: Block, section: Section) -> Iterator[Mention]:
    if block.kind != "json" or "everity" not in block.text:
        return
    setting = Setting("json", section.zone, section.topics, section.line, 0)
    for row in parse_objects(block.text, block.line):
        source = file.source(min(row.line, len(file.lines)))
        for mention in mentions_in(row.fields or {}, "", source):
            # With only a claim, it is the adjudication packet of an item that stands elsewhere.
            least = Strength.LIKELY if mention.title else Strength.WEAK
            if section.zone == "findings" and (mention.title or mention.alias):
                least = Strength.STRONG
            whole = replace(setting, end=block.line + block.text.count("\n"))
            strength = max(least, mention.strength)
            yield replace(mention, setting=whole, marked=bool(mention.severity), strength=strength)
