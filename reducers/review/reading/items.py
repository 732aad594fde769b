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
from loopledger.reducers.review.reading.statements import says_nothing
from loopledger.reducers.review.reading.structured import mention_of, strongest
from loopledger.reducers.review.reading.terms import has, label_rating, size_of, terms_of
from loopledger.reducers.review.reading.vocabulary import (
    ID,
    TEXT_MAX,
    is_finding_id,
    is_only_place,
    named_place,
    place_in,
    severity_in,
    severity_of_id,
    shortened,
)
from loopledger.reducers.sources import Source

_BODY_BLOCKS_MAX, _PARAGRAPHS_MAX = 60, 6
_INLINE_FIX = re.compile(r"\s*\b(?:(?:Suggested|Recommended) fix|Fix|Recommendation|Remediation): ")
_RERATED = re.compile(r"graded|demoted|re-?rated|reclassified", re.IGNORECASE)
_FIXED = re.compile(r"(?:Fixed|Resolved|Remediated|Addressed) (?:by|in|via) ")
_FORMERLY = re.compile(rf"\((?:was|formerly|(?:down|up)graded from) `?({ID})")
_ONLY_SEVERITY = re.compile(r"\**(P\d)\**(?:$|[.,](?! ?P\d)| \()")
_REMARK = re.compile(r" (?:—|–|--?) |[(\[（：]|: |(?=✅)")


def read_item(block: Block, lead: Lead, source: Source) -> Mention:
    """The mention is weak until its section says otherwise."""
    body = _body(block, lead)
    fields, prose = _fields(block, body)
    alias = lead.alias or read_lead(fields.get("id", "")).alias
    adjudication = _adjudication(body, alias, source)
    outcome = strongest(_outcomes(lead, fields, adjudication))
    rating = severity_in(fields.get("severity", "")[:24])
    given = (
        lead.rating or label_rating(fields.get("impact", "")[:24])
        if block.depth > 2 or lead.number
        else lead.rating
    )
    if not rating and given and given.severity:
        rating = given.severity, given.off_scale
    severity = rating[0] if rating else severity_of_id(alias)
    if not rating and outcome and outcome.severity and not lead.refers:
        rating, severity = (outcome.severity, None), severity or outcome.severity
    former = _former_id(block, severity)
    detail, *inline = _INLINE_FIX.split(lead.detail, maxsplit=1)
    parts = [fields.get("claim"), detail, fields.get("evidence"), *prose[:_PARAGRAPHS_MAX]]
    parts += [fields.get("impact")] if block.kind != "row" else []
    description = shortened(" ".join(filter(None, parts)).replace("**", ""), TEXT_MAX)
    return Mention(
        source=source,
        strength=Strength.WEAK,
        number=lead.number or block.number,
        alias=alias or (adjudication.alias if adjudication else None),
        severity=severity,
        rated=rating is not None or former is not None,
        refines=former,
        off_scale=rating[1] if rating else None,
        title=_title(block, lead, fields, prose, outcome),
        place=_place(lead, fields, prose) or (adjudication.place if adjudication else None),
        description=description or (adjudication.description if adjudication else ""),
        recommendation=fields.get("fix") or "".join(inline),
        dimension=fields.get("dimension", "").strip("*` ").lower()[:40] or None,
        adjudicated="counter" in fields or bool(adjudication and adjudication.adjudicated),
        outcome=outcome,
    )


def _former_id(block: Block, severity: Severity | None) -> str | None:
    """An id that holds a severity changes with it: `P2-004 (was P1-001)`."""
    match = _FORMERLY.search(block.text)
    return match[1] if match and severity_of_id(match[1]) not in (None, severity) else None


def _title(
    block: Block, lead: Lead, fields: dict[str, str], prose: list[str], outcome: Outcome | None
) -> str:
    """A `Title` field, else the lead's own unless it only gives a ruling, else the claim's."""
    if "title" in fields:
        return shortened(read_lead(fields["title"], whole=True).rest)
    ruling = outcome_of(lead.title) if lead.alias and outcome and outcome.closes else None
    in_cell = block.kind == "row" and ("claim" in fields or size_of(lead.title) < 3)
    in_cell = in_cell and fields.get("claim") != block.text
    untitled = lead.refers or (ruling and ruling.closes) or in_cell or block.role == "severity"
    own = "" if untitled else lead.title
    claimed = read_lead(fields.get("claim", ""))
    if is_only_place(own) or not (own or untitled):
        return claimed.title or (read_lead(prose[0]).title if prose else "") or own
    return own or claimed.title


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
        is_plain = not child.role and not child.is_code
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


def _fields(item: Block, body: list[Block]) -> tuple[dict[str, str], list[str]]:
    """The first value of each field, but the last status, and the prose that is in no field.

    A field that is empty takes the blocks below it.
    """
    named: list[tuple[str, list[str]]] = []
    prose: list[str] = []
    below = prose
    for block in (item, *body):
        if block.role:
            named.append((block.role, [block.value.strip()]))
            below = prose if block.value.strip() else named[-1][1]
        elif (
            block is not item and block.kind != "json" and (below is not prose or not block.is_code)
        ):
            below.append(block.text)
    fields: dict[str, str] = {}
    for role, texts in named:
        value = shortened(" ".join(texts[: _PARAGRAPHS_MAX + 1]).strip(), TEXT_MAX)
        if role == "resolution":
            role = "fix" if is_remedy(value) else "status"
        if value and (role == "status" or role not in fields):
            fields[role] = value
    return fields, prose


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
        *(outcome_of(tag) for tag in lead.tags.replace(" / ", "\n").split("\n")),
        *_remarks(lead),
    ]
    applied = fields.get("applied", "no")
    if lead.struck or not (
        says_nothing(applied) or has(terms_of(applied[:24]), "denial", "recurs", "if")
    ):
        said.append(Outcome("resolved", "struck through" if lead.struck else shortened(applied)))
    return [outcome for outcome in said if outcome]


def _remarks(lead: Lead) -> list[Outcome | None]:
    """What the lead itself says: `F2 is fixed`, `F2: Title - RESOLVED`, `F2 (downgraded to P2)`."""
    if lead.refers:
        return [outcome_of(lead.rest)]
    parts = _REMARK.split(lead.rest[:400])
    # A title may begin with any word, so a remark must be short or in capitals.
    said = [outcome_of(part) for part in parts if _is_remark(part) or lead.struck]
    if not lead.alias:
        # With no id to speak of, a word is a remark only in capitals or at the very end.
        plain = (
            p for p in parts[1:][-2:] if not is_remedy(p) and not has(terms_of(p[:40]), "loose")
        )
        return [outcome_of(p) for p in (*plain, *filter(str.isupper, parts)) if _is_remark(p)]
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
