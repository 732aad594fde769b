"""Mentions in a narrative: which blocks are items, and how firmly each raises a finding."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec
from msgspec.structs import replace

from reducers.findings import Severity
from reducers.jsonlines import parse_objects
from reducers.review.reading.blocks import Block, outline
from reducers.review.reading.items import read_item
from reducers.review.reading.lead import Lead, read_lead
from reducers.review.reading.mention import Mention, Outcome, Strength
from reducers.review.reading.outcomes import outcome_of, rerating_in
from reducers.review.reading.structured import mentions_in
from reducers.review.reading.vocabulary import ID, is_finding_id, severity_in, severity_of_id
from reducers.sources import SourceFile

Zone = Literal["findings", "aside", "neutral"]

_NEW = re.compile(r"(?<!no )\bnew\b(?!.*(?:ratio|info))")
_FINDINGS = re.compile(r"\b(?:findings?|issues|defects|problems|bugs)\b")
_ASIDE = re.compile(
    r"ruled.out|dead.end|\bno (?:new )?\w* ?finding|non-finding|verifi|re-?check|known|prior\b"
    r"|previous|earlier|carried|carry|existing|regression check|summary|tally|count|recommend"
    r"|next|punch|check(?:list|s)\b|cross-(?:ref|finding)|adjudicat|adversarial|verdict|metric"
    r"|ratio\b|reviewed|sources|coverage|\bplan\b|remediation|resolved|closed|fixed|clean|dedup"
    r"|false.pos|assessment|reflection|scorecard|convergence|status|retained|upheld|cumulative"
    r"|master|registry|withdrawn|rejected|dismissed|refuted|hypothes"
)
# A title made of these words only labels the findings below it.
_LABEL = re.compile(
    r"(?:(?:findings?|issues?|items?|new|open|active|blockers?|blocking|critical|required|major"
    r"|suggest\w+|advisor\w+|minor|high|medium|low|important|must|should|fix(?:es)?|nice|to|have"
    r"|optional|recommended|severity|priority|non|by|this|iteration|improvements?|\d+)\b\W*)*"
)
_NOTHING = re.compile(
    r"\W*(?:none\b(?! of\b)|n/a\b|nil\b|nothing\b(?: new| found| to |\W*$)|no\W*$|\d+\W*$"
    r"|(?:no|zero|\d+) (?:(?:new|net|active|open|additional|further|other|remaining|confirmed"
    r"|distinct|novel|or|p\d)\b\W{1,2}){0,5}"
    r"(?:(?:[\w-]+ ){0,3}(?:findings?|issues?|blockers?|suggestions?|advisor(?:y|ies))\b"
    r"(?=\W*$|[.,;:]| [(—–-]| (?:in|for|this|found|was|were|at|from|identified|on|beyond|here)\b)"
    r"|(?<=p\d )|p\ds?\b|(?:new|active|open|total)\W*(?:$|\())"
    r"|\d+ ?[(,|/;])"
)
_CHECKBOX = re.compile(r"\[[ xX]\]|\W{0,3}(?:\[?P\d\W{1,4})?(?:CHK|REQ)-\d")
_STATUS_FIRST = re.compile(rf"\W{{0,3}}([A-Za-z][A-Za-z ]{{2,30}}?)\W{{1,6}}(?=({ID}))")
_ARROW = re.compile(rf"(?<![\w-])({ID})[\s*`]*(?:->|→)[\s*`]*(P\d)\b(?!-)")


class Section(msgspec.Struct, frozen=True):
    """What the headings above a block say of it."""

    zone: Zone = "neutral"
    severity: Severity | None = None
    off_scale: str | None = None
    outcome: Outcome | None = None


def read_narrative(file: SourceFile) -> list[Mention]:
    return list(_read(file, outline(file.lines), Section())) if file.is_text else []


def _read(file: SourceFile, blocks: Iterable[Block], section: Section) -> Iterator[Mention]:
    for block in blocks:
        if block.kind == "json":
            yield from _json(file, block, section)
            continue
        lead = _lead(block, section)
        if block.kind != "row" and not lead.alias and _NOTHING.match(lead.rest.lower()):
            # After "None." a section lends no severity, though an item may bring its own.
            if not lead.severity or lead.severity == section.severity:
                section = replace(section, severity=None, off_scale=None)
            yield from _read(file, block.children, replace(section, severity=None))
        elif _is_label(block, lead):
            inner = _enter(section, block, lead)
            yield from _read(file, block.children, inner)
            if block.kind == "line" and lead.severity:
                section = inner
        else:
            yield from _item(file, block, lead, section)


def _lead(block: Block, section: Section) -> Lead:
    if block.role and block.role not in ("id", "severity", "claim", "title"):
        return Lead(rest=block.text)
    lead = read_lead(block.value if block.role else block.text, whole=block.kind == "heading")
    if lead.refers and section.severity and not is_finding_id(lead.alias or ""):
        # "R4 still drops the hints" is a title that happens to begin like an id.
        return replace(lead, alias=None, refers=False, title=f"{lead.alias} {lead.title}")
    return lead


def _is_label(block: Block, lead: Lead) -> bool:
    """Whether a block only names a section, like `### P1 (Required)` or `**Findings:**`."""
    if lead.alias or block.kind == "row" or block.role:
        return False
    if not _LABEL.fullmatch(lead.rest[:80].lower()):
        return False
    has_fields = any(child.role in ("title", "claim", "place") for child in block.children)
    numbered = block.kind != "heading" or "findings" not in block.text.lower()
    return not (has_fields and numbered) and (block.kind == "heading" or block.text[-1] in ":*")


def _enter(section: Section, block: Block, lead: Lead) -> Section:
    """The section that a heading, or a line that serves as one, opens."""
    text = block.text[:160].lower()
    named = set(re.findall(r"(?<![\w-])p\d(?![\w-])", text))
    rating = severity_in(text) if len(named) == 1 or (not named and lead.severity) else None
    if rating and named:
        rating = severity_in(named.pop().upper())
    zone = section.zone
    name = re.sub(r"\(.*| [—–-] .*", "", text)
    if block.depth == 1 and not _LABEL.fullmatch(lead.rest[:80].lower()):
        return Section()
    if _NEW.search(name) and _FINDINGS.search(name) and not name.startswith("no "):
        zone = "findings"
    elif _ASIDE.search(name) and not name.lstrip("0123456789. ").startswith("findings"):
        zone = "aside"
    elif zone != "aside" and (_FINDINGS.search(name) or (rating and lead.severity)):
        zone = "findings"
    if not (lead.severity or _FINDINGS.search(name)):
        rating = None
    said = outcome_of(re.sub(r"(?:s\b)?\s*(?:findings?|issues|this iteration|$).*", "", name))
    outcome = (
        said if said and said.closes and "closed-" not in name and "ruled" not in name else None
    )
    inherited = (section.severity, section.off_scale) if zone == "findings" else (None, None)
    return Section(zone, *(rating or inherited), outcome or section.outcome)


def _item(file: SourceFile, block: Block, lead: Lead, section: Section) -> Iterator[Mention]:
    yield from _asides(file, block, lead)
    mention = None
    if _may_be_item(block, lead, section):
        mention = read_item(block, lead, file.source(block.line))
        mention = _in_section(mention, block, lead, section)
    if mention:
        yield mention
    if mention and mention.severity and not _groups_items(block, lead):
        # What stands under an item is its body, unless it is plainly another item.
        yield from _body(file, block, mention, section)
    elif block.kind == "heading":
        yield from _read(file, block.children, _enter(section, block, lead))
    elif block.kind != "row":
        lends = block.kind == "line" and not block.role
        yield from _read(
            file, block.children, section if lends else replace(section, severity=None)
        )


def _may_be_item(block: Block, lead: Lead, section: Section) -> bool:
    if _CHECKBOX.match(block.text) and not (section.zone == "findings" and section.severity):
        return False
    if lead.alias or lead.severity or section.zone == "findings":
        return True
    return block.depth > 1 and any(child.role in ("severity", "final") for child in block.children)


def _groups_items(block: Block, lead: Lead) -> bool:
    """A heading such as `### P1 in the parser`, over items that have ids or tags of their own."""
    if block.kind != "heading" or lead.alias or any(child.role for child in block.children):
        return False
    leads = (read_lead(child.text) for child in block.children[:3] if child.kind != "json")
    return any(
        (inner.severity or is_finding_id(inner.alias or "")) and not inner.refers for inner in leads
    )


def _in_section(mention: Mention, block: Block, lead: Lead, section: Section) -> Mention | None:
    """Give a mention what its section lends, and its strength. None if it is mere prose."""
    own = mention.severity is not None
    if section.severity and not mention.rated and not lead.refers:
        lent = {"severity": section.severity, "off_scale": section.off_scale, "rated": True}
        mention = replace(mention, **lent)
    if mention.alias and section.outcome and not mention.outcome:
        mention = replace(mention, outcome=section.outcome)
    if not (mention.alias or (mention.wording and (mention.severity or lead.bold))):
        return None
    if not mention.alias and _NOTHING.match(mention.wording.lower()):
        return None
    strength = _strength(mention, block, lead, section, own)
    worse_id = (severity_of_id(mention.alias) or "P2") < (mention.severity or "P0")
    if worse_id and strength is not Strength.FAINT and not mention.outcome:
        # The severity in an id is the first one, so this states a change.
        mention = replace(mention, outcome=Outcome("rerated", "listed lower", mention.severity))
    return replace(mention, strength=strength)


def _strength(mention: Mention, block: Block, lead: Lead, section: Section, own: bool) -> Strength:
    if lead.refers or not mention.severity or not mention.wording:
        return Strength.FAINT
    has_fields = block.kind != "row" and any(child.role for child in block.children)
    set_out = block.kind == "heading" or has_fields
    if section.zone == "aside":
        upheld = mention.outcome is not None and mention.outcome.kind == "upheld"
        cited = mention.rated and mention.place is not None and not mention.closes
        return Strength.LIKELY if own and set_out and (upheld or cited) else Strength.FAINT
    if block.kind == "row":
        return Strength.LIKELY
    if section.zone == "neutral":
        tagged = f"[{mention.severity}]" in block.text[:40]
        if set_out and mention.rated:
            return Strength.FIRM
        return Strength.LIKELY if set_out or tagged or mention.place else Strength.FAINT
    if own or mention.alias or lead.bold or set_out:
        return Strength.FIRM
    return Strength.LIKELY if block.kind == "bullet" or mention.place else Strength.FAINT


def _body(file: SourceFile, item: Block, mention: Mention, section: Section) -> Iterator[Mention]:
    for block in item.children if item.kind != "row" else ():
        if block.kind == "json":
            others = (m for m in _json(file, block, section) if m.alias and mention.alias)
            yield from (other for other in others if other.alias != mention.alias)
            continue
        lead = Lead() if block.role else read_lead(block.text, whole=block.kind == "heading")
        marked = lead.severity or (block.kind == "heading" and is_finding_id(lead.alias or ""))
        if marked and not lead.refers and (lead.alias or block.kind == "heading"):
            yield from _read(file, [block], section)
        else:
            yield from _body(file, block, mention, section)


def _asides(file: SourceFile, block: Block, lead: Lead) -> Iterator[Mention]:
    """Rulings that do not open with their id: `Downgrade: F2 to P2`, `FIXED - F3`, `F4 -> P2`."""
    said: list[tuple[str, Outcome | None]] = []
    if not lead.alias and (match := _STATUS_FIRST.match(block.text)):
        outcome = outcome_of(match[1])
        said.append((match[2], outcome if outcome and outcome.closes else None))
        if (
            match[1].lower().startswith(("downgrade", "upgrade"))
            and "trigger" not in match[1].lower()
        ):
            said.append((match[2], rerating_in(block.text)))
    if "->" in block.text or "→" in block.text:
        for arrow in _ARROW.finditer(block.text):
            told = f"{block.text[: arrow.start()]} P0 -> {block.text[arrow.start(2) :]}"
            said.append((arrow[1], rerating_in(told[max(0, arrow.start() - 3) :])))
    for alias, outcome in said:
        if outcome:
            source = file.source(block.line)
            yield Mention(
                source=source, strength=Strength.FAINT, told=True, alias=alias, outcome=outcome
            )


def _json(file: SourceFile, block: Block, section: Section) -> Iterator[Mention]:
    if "everity" not in block.text:
        return
    least = Strength.FIRM if section.zone == "findings" else Strength.LIKELY
    for row in parse_objects(block.text, block.line):
        for mention in mentions_in(row.fields or {}, "", file.source(row.line)):
            yield replace(mention, told=True, strength=max(least, mention.strength))
