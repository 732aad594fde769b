"""Mentions in a narrative: which blocks are items, and how strongly each raises a finding."""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from loopledger.reducers.jsonlines import parse_objects
from loopledger.reducers.review.reading.blocks import Block, outline
from loopledger.reducers.review.reading.items import read_item
from loopledger.reducers.review.reading.lead import Lead, read_lead
from loopledger.reducers.review.reading.mention import Mention, Outcome, Strength
from loopledger.reducers.review.reading.outcomes import duplicate_of, outcome_of, rerating_in
from loopledger.reducers.review.reading.sections import (
    CARRIED,
    Section,
    enter,
    is_label,
    says_nothing,
)
from loopledger.reducers.review.reading.structured import mentions_in
from loopledger.reducers.review.reading.vocabulary import (
    ID,
    SEVERITY_WORD,
    is_finding_id,
    place_in,
    severity_of_id,
)
from loopledger.reducers.sources import SourceFile

_OPENING = re.compile(
    rf"\W{{0,8}}+(?:[A-Za-z]+\W{{1,5}}){{0,3}}?[A-Z][A-Z-]{{0,16}}\d|\W{{0,8}}+(?:iter\d|{SEVERITY_WORD})"
    r"|\*\*[^*]{1,40}\*\*:?$|Findings"
)
_ANYWHERE = re.compile(r"P\d")
_MERGE = re.compile(rf"\W{{0,3}}Merged?\W{{1,4}}({ID})\W{{1,3}}into\W{{1,3}}({ID})")
_TAGGED = re.compile(r"[*\[]{0,3}P\d(?:[*\]:]| [—–-])")
_CHECKBOX = re.compile(r"\[[ xX]\]|\W{0,3}(?:\[?P\d\W{1,4})?(?:CHK|REQ)-\d")
_STATUS_FIRST = re.compile(rf"\W{{0,3}}([A-Za-z][A-Za-z ]{{2,30}}?)\W{{1,6}}(?=({ID}))")
_IDS = re.compile(rf"[*`]{{0,3}}{ID}(?:[*`]{{0,3}}(?:,? and |, ?| [/&] )[*`]{{0,3}}{ID}){{1,20}}")
_ONE_ID = re.compile(rf"(?<![\w-]){ID}")
_BECOMES = r"(?:->|→|(?:(?:is|was) (?:down|up)graded|drops) (?:from P\d )?to)"
_ARROW = re.compile(rf"(?<![\w-])({ID})[\s*`]*{_BECOMES}[\s*`]*(P\d)\b(?!-)")


def read_narrative(file: SourceFile) -> list[Mention]:
    return list(_read(file, outline(file.lines), Section())) if file.is_text else []


def _read(file: SourceFile, blocks: Iterable[Block], section: Section) -> Iterator[Mention]:
    for index, block in enumerate(blocks):
        if block.kind == "json":
            yield from _json(file, block, section)
            continue
        if section.zone != "findings" and not _may_matter(block):
            if block.children:
                yield from _read(file, block.children, replace(section, severity=None))
            continue
        lead = _lead(block, section)
        counts_some = block.kind == "heading" and lead.rest[:1] in tuple("123456789")
        if block.kind != "row" and not (lead.alias or counts_some) and says_nothing(lead.rest):
            if index == 0 and block.kind != "heading" and not lead.severity:
                section = replace(section, emptied=True)
            yield from _read(file, block.children, replace(section, emptied=True))
        elif is_label(block, lead):
            inner = enter(section, block, lead)
            yield from _read(file, block.children, inner)
            if block.kind == "line" and lead.severity:
                section = replace(inner, zone=section.zone)
        else:
            yield from _item(file, block, lead, section)


def _may_matter(block: Block) -> bool:
    """Outside the findings, most lines show no sign of one, and need no closer look."""
    if block.kind in ("heading", "row") or _has_fields(block):
        return True
    text = block.text
    return bool(_OPENING.match(text) or _ANYWHERE.search(text))


def _has_fields(block: Block) -> bool:
    return bool(block.children) and any(child.role for child in block.children)


def _lead(block: Block, section: Section) -> Lead:
    if block.role and block.role not in ("id", "severity", "claim", "title"):
        return Lead(rest=block.text)
    lead = read_lead(block.value if block.role else block.text, whole=block.kind == "heading")
    if lead.refers and section.severity and not is_finding_id(lead.alias or ""):
        # "R4 still drops the hints" is a title that happens to begin like an id.
        return replace(lead, alias=None, refers=False, title=f"{lead.alias} {lead.title}")
    return lead


def _item(file: SourceFile, block: Block, lead: Lead, section: Section) -> Iterator[Mention]:
    planned = section.planned or block.text.startswith("[ ]")
    yield from (said for said in _rulings(file, block, lead) if not (planned and said.closes))
    mention = None
    if _may_be_item(block, lead, section):
        mention = read_item(block, lead, file.source(block.line))
        mention = _in_section(mention, block, lead, section)
    if mention:
        yield mention.withdrawing_nothing() if planned and mention.closes else mention
    if mention and mention.severity:
        # What stands under an item is its body, unless it is plainly another item.
        yield from _body(file, block, mention, section)
    elif block.kind == "heading":
        yield from _read(
            file, block.children, enter(section, block, Lead() if lead.alias else lead)
        )
    elif block.kind != "row":
        inherits = block.kind == "line" and not block.role
        yield from _read(
            file, block.children, section if inherits else replace(section, severity=None)
        )


def _may_be_item(block: Block, lead: Lead, section: Section) -> bool:
    if section.zone != "findings" and _CHECKBOX.match(block.text):
        return False
    if lead.alias or lead.severity or section.zone == "findings":
        return True
    return block.depth > 1 and any(child.role in ("severity", "final") for child in block.children)


def _in_section(mention: Mention, block: Block, lead: Lead, section: Section) -> Mention | None:
    """Add what a mention inherits from its section, and its strength. None for mere prose."""
    own = mention.severity is not None
    inherits = section.severity and (mention.alias or not section.emptied)
    if inherits and not mention.rated and not lead.refers:
        inherited = {"severity": section.severity, "off_scale": section.off_scale, "rated": True}
        mention = replace(mention, **inherited)
    if mention.alias and section.outcome and not mention.outcome:
        mention = replace(mention, outcome=section.outcome)
    if not (mention.alias or (mention.wording and (mention.severity or lead.bold))):
        return None
    if not mention.alias and says_nothing(mention.wording):
        return None
    strength = _strength(mention, block, lead, section, own)
    worse_id = (severity_of_id(mention.alias) or "P2") < (mention.severity or "P0")
    if worse_id and strength is not Strength.WEAK and not mention.outcome:
        # The severity in an id is the first one, so this states a change.
        mention = replace(mention, outcome=Outcome("rerated", "listed lower", mention.severity))
    tagged = lead.severity and _TAGGED.match(block.text) and len(lead.title.split()) > 2
    marked = bool(tagged) and section.zone != "recheck"
    if not mention.severity and section.zone == "findings":
        marked = bool(mention.title) and is_finding_id(mention.alias or "")
    opening = f"{lead.tags} {lead.title.partition(':')[0][:16]}"
    carried = section.carried or bool(CARRIED.search(opening))
    return replace(mention, strength=strength, marked=marked, carried=carried)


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
        tagged = f"[{mention.severity}]" in block.text[:40]
        if is_structured and mention.rated:
            return Strength.STRONG
        if is_structured or tagged or (cites_line and (mention.alias or _TAGGED.match(block.text))):
            return Strength.LIKELY
        return Strength.POSSIBLE if cites_line else Strength.WEAK
    if own or mention.alias or is_structured:
        return Strength.STRONG
    if len(lead.title.split()) <= 2 and lead.detail and (block.kind == "line" or not mention.place):
        return Strength.WEAK  # A remark, such as `**Confidence**: high`.
    if lead.bold:
        return Strength.STRONG if block.kind == "bullet" else Strength.LIKELY
    return Strength.LIKELY if block.kind == "bullet" or cites_line else Strength.WEAK


def _body(file: SourceFile, item: Block, mention: Mention, section: Section) -> Iterator[Mention]:
    for block in item.children if item.kind != "row" else ():
        if block.kind == "json":
            others = [m for m in _json(file, block, section) if m.alias != mention.alias]
            for other in others:
                yield (
                    other
                    if mention.alias or other.title
                    else replace(other, strength=Strength.WEAK)
                )
            continue
        plain = block.role or not _may_matter(block)
        lead = Lead() if plain else read_lead(block.text, whole=block.kind == "heading")
        marked = lead.severity or (block.kind == "heading" and is_finding_id(lead.alias or ""))
        worse = (lead.severity or "P2") < (mention.severity or "P0")
        worse = worse and bool(_TAGGED.match(block.text) and place_in(block.text))
        if marked and not lead.refers and (lead.alias or block.kind == "heading" or worse):
            yield from _read(file, [block], section)
        else:
            yield from _body(file, block, mention, section)


def _rulings(file: SourceFile, block: Block, lead: Lead) -> Iterator[Mention]:
    """Rulings that are not items: `FIXED - F3`, `F4 -> P2`, `F5 and F6 are fixed`."""
    said: list[tuple[str, Outcome | None]] = []
    if not lead.alias and (match := _STATUS_FIRST.match(block.text)):
        said += _status_first(block.text, match)
    elif lead.alias and (match := _IDS.match(block.text)):
        outcome = outcome_of(block.text[match.end() :])
        said += [(alias, outcome) for alias in _ONE_ID.findall(match[0])]
    if match := _MERGE.match(block.text):
        said.append((match[1], duplicate_of(match[2])))
    if any(sign in block.text for sign in ("->", "→", "graded ", " drops ")):
        for arrow in _ARROW.finditer(block.text):
            before = block.text[max(0, arrow.start() - 200) : arrow.start()]
            after = block.text[arrow.start(2) : arrow.end() + 20]
            clause = _ARROW.sub("", before) + f" P0 -> {after}"
            said.append((arrow[1], rerating_in(clause)))
    for alias, outcome in said:
        if outcome:
            source = file.source(block.line)
            yield Mention(
                source=source, strength=Strength.WEAK, narrated=True, alias=alias, outcome=outcome
            )


def _status_first(text: str, match: re.Match[str]) -> list[tuple[str, Outcome | None]]:
    """`Downgrade: F2 to P2` or `Resolved: F1, F2`, but only F1 in `Fixed F1, F2 is open`."""
    status = match[1].lower()
    if status.startswith(("downgrade", "upgrade")) and "trigger" not in status:
        return [(match[2], rerating_in(text))]
    outcome, named = outcome_of(status), text[match.end() :].rstrip(".*` ")
    aliases = _ONE_ID.findall(named) if _IDS.fullmatch(named) else [match[2]]
    return [(alias, outcome) for alias in aliases] if outcome and outcome.closes else []


def _json(file: SourceFile, block: Block, section: Section) -> Iterator[Mention]:
    if "everity" not in block.text:
        return
    for row in parse_objects(block.text, block.line):
        for mention in mentions_in(
            row.fields or {}, "", file.source(min(row.line, len(file.lines)))
        ):
            # With only a claim, it is the adjudication packet of an item that stands elsewhere.
            least = Strength.LIKELY if mention.title else Strength.WEAK
            if section.zone == "findings" and (mention.title or mention.alias):
                least = Strength.STRONG
            yield replace(
                mention, narrated=True, marked=True, strength=max(least, mention.strength)
            )
