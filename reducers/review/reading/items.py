"""One item of a narrative: its lead and the fields below it, as a mention."""

import re

from loopledger.reducers.findings import Severity
from loopledger.reducers.jsonlines import parse_objects
from loopledger.reducers.review.reading.blocks import Block
from loopledger.reducers.review.reading.lead import Lead, read_lead
from loopledger.reducers.review.reading.mention import Mention, Outcome, Place, Strength
from loopledger.reducers.review.reading.outcomes import (
    duplicate_in,
    duplicate_of,
    final_severity,
    is_remedy,
    outcome_of,
    rerating_in,
)
from loopledger.reducers.review.reading.structured import mention_of, strongest
from loopledger.reducers.review.reading.vocabulary import (
    ID,
    TEXT_MAX,
    TITLE_MAX,
    is_finding_id,
    named_place,
    place_in,
    severity_in,
    severity_of_id,
)
from loopledger.reducers.sources import Source

_BODY_BLOCKS_MAX = 60
_RERATED = re.compile(r"graded|demoted|re-?rated|reclassified", re.IGNORECASE)
_FIXED = re.compile(r"(?:Fixed|Resolved|Remediated|Addressed) (?:by|in|via) ")
_FORMERLY = re.compile(rf"\((?:was|formerly|(?:down|up)graded from) `?({ID})")
_ONLY_SEVERITY = re.compile(r"\**(P\d)\**(?:$|[.,](?! ?P\d)| \()")
_REMARK = re.compile(r" (?:—|–|--?) |[(\[]|: ")


def read_item(block: Block, lead: Lead, source: Source) -> Mention:
    """The mention is weak until its section says otherwise."""
    body = _body(block, lead)
    fields = _fields([block, *body])
    alias = lead.alias or read_lead(fields.get("id", "")).alias
    adjudication = _adjudication(body, alias, source)
    outcome = strongest(_outcomes(lead, fields, adjudication))
    rating = severity_in(fields.get("severity", "")[:24])
    if not rating and lead.severity:
        rating = lead.severity, lead.off_scale
    severity = rating[0] if rating else severity_of_id(alias)
    if not rating and outcome and outcome.severity and not lead.refers:
        rating, severity = (outcome.severity, None), severity or outcome.severity
    former = _former_id(block, severity)
    prose = [b.text for b in body if not b.role and b.kind != "json"]
    parts = [fields.get("claim"), lead.detail, fields.get("evidence"), *prose[:2]]
    parts += [fields.get("impact")] if block.kind != "row" else []
    description = " ".join(filter(None, parts)).replace("**", "")
    return Mention(
        source=source,
        strength=Strength.WEAK,
        narrated=True,
        alias=alias or (adjudication.alias if adjudication else None),
        severity=severity,
        rated=rating is not None or former is not None,
        refines=former,
        off_scale=rating[1] if rating else None,
        title=_title(block, lead, fields, outcome),
        place=_place(lead, fields, prose) or (adjudication.place if adjudication else None),
        description=description[:TEXT_MAX] or (adjudication.description if adjudication else ""),
        recommendation=fields.get("fix", ""),
        dimension=fields.get("dimension", "").strip("*` ").lower()[:40] or None,
        adjudicated="counter" in fields or bool(adjudication and adjudication.adjudicated),
        outcome=outcome,
    )


def _former_id(block: Block, severity: Severity | None) -> str | None:
    """An id that holds a severity changes with it: `P2-004 (was P1-001)`."""
    match = _FORMERLY.search(block.text)
    return match[1] if match and severity_of_id(match[1]) not in (None, severity) else None


def _title(block: Block, lead: Lead, fields: dict[str, str], outcome: Outcome | None) -> str:
    """A `Title` field, else the lead's own unless it only gives a ruling, else the claim's."""
    if "title" in fields:
        return read_lead(fields["title"], whole=True).rest[:TITLE_MAX]
    ruling = outcome_of(lead.title) if outcome and outcome.closes else None
    in_cell = block.kind == "row" and ("claim" in fields or len(lead.title.split()) < 3)
    untitled = lead.refers or (ruling and ruling.closes) or in_cell or block.role == "severity"
    return ("" if untitled else lead.title) or read_lead(fields.get("claim", "")).title


def _body(block: Block, lead: Lead) -> list[Block]:
    """What stands under a block, short of any item there. A bare heading owns only its fields."""
    marked = bool(lead.severity or lead.alias) or block.kind != "heading"
    body: list[Block] = []
    waiting = [
        c for c in block.children[:_BODY_BLOCKS_MAX] if marked or c.role or c.kind != "heading"
    ]
    waiting.reverse()
    while waiting and len(body) < _BODY_BLOCKS_MAX:
        child = waiting.pop()
        if child.kind == "row" or (child.role == "id" and _opens(child, block)):
            continue
        is_plain = not child.role and child.kind != "json"
        if is_plain and child.children and _opens(child, block):
            continue
        body.append(child)
        if marked or child.role:
            waiting += reversed(child.children[:_BODY_BLOCKS_MAX])
    return body


def _opens(child: Block, parent: Block) -> bool:
    """Whether a block with fields of its own is another item, and no part of `parent`."""
    if child.role == "id":
        return sum(sibling.role == "id" for sibling in parent.children[:_BODY_BLOCKS_MAX]) > 1
    lead = read_lead(child.text)
    rated = any(inner.role == "severity" for inner in child.children[:_BODY_BLOCKS_MAX])
    return bool(lead.severity or is_finding_id(lead.alias or "") or (rated and lead.bold))


def _fields(blocks: list[Block]) -> dict[str, str]:
    """The first value of each field, but the last status. An empty one takes the block below."""
    fields: dict[str, str] = {}
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        value = block.value.strip()
        if not value and following and not following.role and following.kind != "json":
            value = following.text
        role = block.role
        if role == "resolution":
            role = "fix" if is_remedy(value) else "status"
        if role and value and (role == "status" or role not in fields):
            fields[role] = value
    return fields


def _adjudication(body: list[Block], alias: str | None, source: Source) -> Mention | None:
    """The adjudication packet under an item, unless it is about another finding."""
    texts = (block.text for block in body if block.kind == "json" and "everity" in block.text)
    rows = (row.fields or {} for text in texts for row in parse_objects(text))
    found = [p for fields in rows if (p := mention_of(fields, source, Strength.WEAK)).rated]
    if alias:
        return next((one for one in found if one.alias in (None, alias)), None)
    return found[0] if len(found) == 1 else None


def _outcomes(lead: Lead, fields: dict[str, str], adjudication: Mention | None) -> list[Outcome]:
    status = fields.get("status", "")
    named = _ONLY_SEVERITY.match(status)
    rerates = named and named[1] != (lead.severity or severity_of_id(lead.alias))
    said = [
        final_severity(fields.get("final", "")),
        adjudication.outcome if adjudication else None,
        final_severity(status) if rerates else outcome_of(status),
        rerating_in(fields.get("severity", "")),
        duplicate_of(fields.get("duplicate", "")),
        duplicate_in(fields.get("final", "")),
        outcome_of(lead.tags),
    ]
    if lead.alias:
        said += _remarks(lead)
    return [outcome for outcome in said if outcome]


def _remarks(lead: Lead) -> list[Outcome | None]:
    """What the lead itself says: `F2 is fixed`, `F2: Title - RESOLVED`, `F2 (downgraded to P2)`."""
    if lead.refers:
        return [outcome_of(lead.rest)]
    parts = _REMARK.split(lead.rest[:400])
    # A title may begin with any word, so a remark must be short or in capitals.
    said = [outcome_of(part) for part in parts if _is_remark(part)]
    if _RERATED.search(lead.rest):
        said.append(rerating_in(lead.rest) or _rerated_here(lead.rest))
    return [*said, duplicate_in(lead.rest[:400])]


def _rerated_here(text: str) -> Outcome | None:
    """`Downgraded from P1` leaves the new severity to the item's tag or section."""
    match = re.search(r"(?:^|[.(\[—–-] ?)downgraded(?: from P\d|\W*$|[)\]])", text, re.IGNORECASE)
    return Outcome("rerated", match[0].strip(".([—–- ")) if match else None


def _is_remark(part: str) -> bool:
    words = part.partition(". ")[0].split()
    if not words:
        return False
    return len(words) <= 4 or (words[0].isupper() and len(words[0]) > 4) or bool(_FIXED.match(part))


def _place(lead: Lead, fields: dict[str, str], prose: list[str]) -> Place | None:
    named = named_place(fields["place"], fields.get("lines", "")) if "place" in fields else None
    if named and named.line is None:
        cited = place_in(fields.get("lines", ""), fields.get("evidence", ""))
        if cited and not re.search(r"[./]", named.file):
            return cited
        if cited and cited.line and named.file.endswith(cited.file.rpartition("/")[2]):
            return Place(named.file, cited.line, cited.end_line)
    texts = (lead.detail, lead.title, fields.get("evidence", ""), fields.get("claim", ""))
    return lead.place or named or place_in(*texts, *prose[:6])
