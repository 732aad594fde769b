"""One item of a narrative: its lead and the fields below it, as a mention."""

import re
from collections.abc import Iterator
from itertools import islice

from loopledger.reducers.findings import Severity
from loopledger.reducers.review.reading import outcomes
from loopledger.reducers.review.reading import vocabulary as parts
from loopledger.reducers.review.reading.blocks import Block, is_labelled
from loopledger.reducers.review.reading.bodies import body_of_item
from loopledger.reducers.review.reading.lead import Lead, read_lead
from loopledger.reducers.review.reading.mention import Mention, Outcome
from loopledger.reducers.review.reading.outcomes import outcome_of
from loopledger.reducers.review.reading.places import TEXT_MAX, named_place, place_in
from loopledger.reducers.review.reading.terms import (
    END,
    Term,
    has,
    label_rating,
    rating_in,
    size_of,
    terms_of,
    words_in,
)
from loopledger.reducers.sources import Source

_BODY_BLOCKS_MAX, _PARAGRAPHS_MAX = 60, 6
_VALUE = re.compile(r"[\w* ]{1,30}:[* ]{1,4}\d[\d./%*]{0,9}")
_FORMERLY = re.compile(rf"\((?:was|formerly|(?:down|up)graded from) `?({parts.ID})")
_REMARK = re.compile(
    r" (?:—|–|--?) | (?:→|->) (?=[A-Z][A-Za-z])|(?<![a-z(])\(|[\[（：]|: |(?=✅)"
    r"|\. (?=(?:FIXED|RESOLVED)\.?$)"
)
_CHANGE = re.compile(r"(?i)(?:commit )?`?(?:[0-9a-f]{7,40}|(?:#|PR #?|iteration )\d+)`?\.?")
_LAST_WORD = re.compile(r"\A(\*\*(?:Fixed|Resolved)\.\*\*.*)|(?:\A|:\*\* )(Fix verified)\.?\Z")
_STRUCK = re.compile(r"~~[^~]+~~")
# With no name, it is a status only as the last word on a finding.
_TICKED = re.compile(
    r"✅ (?:Fixed|Resolved)\.?|(?:✅ )?(?:Fixed|Resolved) in (?:commit )?`?[0-9a-f]{7,40}`?\.?"
)
# `Fixed in 2.31.0` is what an advisory says of a release that is not installed, and
# `fixed at 42` or `done with MD5` is said of the code.
_NO_FIX = re.compile(
    r"(?i:\bin\W{1,5}v?\d+\.\d|\bat \d{1,6}\b)"
    r"|\A(?:done|applied) (?!.*(?:\d\w{5}|\b\d|commit))[a-z]"
)
# It leaves the new severity to the item's tag or section.
_DOWNGRADED = re.compile(r"(?:^|[.(\[—–-] ?)(downgraded(?: from P\d|\W*$|[)\]]))", re.IGNORECASE)


def read_item(block: Block, lead: Lead, source: Source, under: Term | None = None) -> Mention:
    """The mention is weak until its section, which may be `under` a rating, says otherwise."""
    fields, prose = _fields(block, lead, is_listed=bool(under and lead.number))
    alias = lead.alias or read_lead(fields.get("id", "")).alias
    outcome = outcomes.strongest((*_in_fields(fields, prose), *_in_lead(lead)))
    impact = fields.get("impact", "") if block.depth > 2 or lead.number else ""
    written = fields.get("severity", "")
    written = written if outcome and outcome.closes else _STRUCK.sub("", written)
    given = rating_in(terms_of(written[:24])) or lead.rating
    rating = given or _by_impact(impact, (under or END).severity or parts.severity_of_id(alias))
    rerated = outcome.severity if outcome else None
    severity = rating.severity or parts.severity_of_id(alias) or rerated
    # An id that holds a severity changes with it: `P2-004 (was P1-001)`.
    former = (m for m in _FORMERLY.findall(block.text) if parts.severity_of_id(m) != severity)
    refines = next(filter(parts.severity_of_id, former), None)
    cited = (lead.detail, lead.title, fields.get("evidence", ""), fields.get("claim", ""), *prose)
    named = named_place(fields.get("place", ""), fields.get("lines", ""))
    title = _title(block, lead, fields, prose, bool(outcome and outcome.closes))
    told = [fields.get("claim"), lead.detail, fields.get("evidence"), *prose, fields.get("impact")]
    description, recommendation = body_of_item(block, lead, title)
    return Mention(
        source=source,
        number=lead.number or block.number,
        alias=alias,
        severity=severity,
        rated=bool(rating.severity or refines),
        refines=refines,
        off_scale=rating.off_scale or None,
        title=_unmarked(title) if outcome and outcome.closes else title,
        place=lead.place or named or place_in(*cited),
        gist=" ".join(filter(None, told)).replace("**", "")[:TEXT_MAX],
        description=description,
        recommendation=recommendation,
        dimension=fields.get("dimension", "").strip("*` ").lower()[:40] or None,
        adjudicated="counter" in fields,
        outcome=outcome,
    )


def _by_impact(impact: str, severity: Severity | None) -> Term:
    """Impact is only one part of a severity, so it lowers none that a section or an id gives."""
    rating = label_rating(impact[:24]) or END
    return END if severity and severity < (rating.severity or "P2") else rating


def _title(block: Block, lead: Lead, fields: dict[str, str], prose: list[str], closed: bool) -> str:
    """A `Title` field, else the lead's own unless it only gives a ruling, else the claim's."""
    if "title" in fields:
        return parts.shortened(read_lead(fields["title"], whole=True).rest)
    claimed = read_lead(fields.get("claim", "")).title
    ruling = outcome_of(lead.title) if lead.alias and closed else None
    in_cell = block.kind == "row" and ("claim" in fields or size_of(lead.title) < 3)
    if lead.refers or (ruling and ruling.closes) or in_cell or block.role == "severity":
        return claimed
    if all(word == "and" or place_in(word) for word in lead.title.partition(" (")[0].split()):
        # `Verification: …` tells of a check, and not of the finding.
        is_told = prose and not ("status" in fields and prose[0].startswith("Verification:"))
        return claimed or (read_lead(prose[0]).title if is_told else "") or lead.title
    return lead.title


def _unmarked(title: str) -> str:
    """Without its `(FIXED)`, so that it is still the title of the finding as it was raised."""
    said = ((m.start(), outcome_of(title[m.end() :])) for m in _REMARK.finditer(title, 1))
    return title[: next((at for at, one in said if one and one.closes), None)].rstrip()


def _body(block: Block, whole: bool, is_listed: bool, depth: int = 0) -> Iterator[Block]:
    """What stands under a block, short of any item there. Unless `whole`, only its fields.

    In one that `is_listed` under a severity, they may follow a paragraph.
    """
    for child in block.children if depth < _PARAGRAPHS_MAX else ():
        opens = child.children and not child.role and read_lead(child.text).severity
        if child.kind != "row" and not opens and (whole or child.kind != "heading"):
            yield child
            goes_on = whole or is_labelled(child) or (is_listed and child.kind == "line")
            below = _body(child, whole, is_listed, depth + 1) if goes_on else ()
            # A status below an entry of a list may be that entry's, so it withdraws nothing.
            is_entry = child.kind == "bullet" and not is_labelled(child) and size_of(child.text) > 1
            is_entry |= child.text[:2] == child.text[-2:] == "**" and size_of(child.text) > 2
            yield from (one for one in below if not (is_entry and _withdraws(one)))


def _withdraws(block: Block) -> bool:
    said = outcome_of(block.value) if block.role == "status" else None
    return bool(said and (said.closes or said.severity == "P2"))


def _fields(item: Block, lead: Lead, is_listed: bool) -> tuple[dict[str, str], list[str]]:
    """The first value of each field, but the last status, and the prose that is in no field.

    A field that is empty takes the blocks below it.
    """
    named: list[tuple[str, list[str]]] = []
    below = prose = list[str]()
    whole = bool(lead.severity or lead.alias) or item.kind != "heading"
    for block in (item, *islice(_body(item, whole, is_listed), _BODY_BLOCKS_MAX)):
        if block.role:
            named.append((block.role, [block.value.strip()]))
            below = prose if block.value.strip() else named[-1][1]
        elif block is not item and (
            block.kind != "code" or (below is not prose and not _may_close(named[-1][0], block))
        ):
            below.append(block.text)
    *_, before, last = item, item, *item.children[-2:]
    is_ticked = _TICKED.fullmatch(last.text.replace("**", "")) and not last.children
    is_other = before.text.endswith(":") or ">" in last.written or last.kind == "heading"
    fields = {"status": last.text} if is_ticked and not (last.role or is_other) else {}
    for role, texts in named:
        value = parts.shortened(" ".join(texts[: _PARAGRAPHS_MAX + 1]).strip(), TEXT_MAX)
        if role == "resolution":
            role = "fix" if outcomes.is_remedy(value) else "status"
        if value and (role == "status" or role not in fields):
            fields[role] = value
    # `Confidence: 90` is a field too, though it has no role.
    return fields, [text for text in prose if not _VALUE.fullmatch(text)][:_PARAGRAPHS_MAX]


def _may_close(role: str, code: Block) -> bool:
    """A `# FIXED` in the code that a `Resolution` proposes is no statement."""
    return role in ("status", "resolution") and has(terms_of(code.text[:80]), "resolved")


def _in_fields(fields: dict[str, str], prose: list[str]) -> Iterator[Outcome | None]:
    """A field such as `Fix applied` counts unless the status is open; a last word, with none."""
    retest = fields.get("retest", "")
    if fields:
        yield outcomes.final_severity(fields.get("final", ""))
        yield outcomes.rerating_in(fields.get("severity", ""))
        said = f"{fields.get('final', '')} duplicate of {fields.get('duplicate')}"
        yield outcomes.duplicate_in(said)
        yield Outcome("recurs", retest) if has(terms_of(retest[:80]), "recurs", "undone") else None
    if status := outcome_of(fields.get("status", retest)):
        yield None if "installed" in fields and status.kind == "resolved" else status
        if has(terms_of(status.reason), "open", "recurs", "put_off"):
            return
    if fix := fields.get("fixed") or fields.get("applied"):
        is_fixed = _affirms(fix, by_describing="fixed" not in fields)
        yield Outcome("resolved" if is_fixed else "upheld", parts.shortened(fix))
    elif prose and not status and (last := _LAST_WORD.search(prose[-1])):
        yield outcome_of(last[1] or last[2])


def _in_lead(lead: Lead) -> Iterator[Outcome | None]:
    """`F2 is fixed`, `F2: Title - RESOLVED` or `~~Title~~`."""
    if lead.struck:
        yield Outcome("resolved", "struck through")
    yield from map(outcome_of, lead.tags.replace(" / ", "\n").split("\n"))
    label, _, state = lead.tags.strip("([\n])").partition(", ")  # `(blocking, now resolved)`
    if size_of(state) <= 2 and label_rating(label) and (said := outcome_of(state)) and said.closes:
        yield said
    if lead.refers:
        yield outcome_of(lead.rest)
        return
    # A title may begin with any word, so a remark must be short or open in capitals.
    remarks = _REMARK.split(lead.rest[:400])
    if lead.alias:
        yield outcomes.duplicate_in(lead.rest)
        if "graded" in lead.rest.lower() or "demoted" in lead.rest:
            yield outcomes.rerating_in(lead.rest)
            yield from (Outcome("rerated", said) for said in _DOWNGRADED.findall(lead.rest))
    else:
        # With no id to speak of, it must be in capitals or at the very end.
        last = (r for r in remarks[1:][-2:] if not has(words_in(terms_of(r[:40])), "loose"))
        remarks = [*(r for r in last if not outcomes.is_remedy(r)), *filter(str.isupper, remarks)]
    for remark in remarks:
        words = remark.partition(". ")[0].split()
        is_set_off = len(words) <= 4 or (words[0].isupper() and len(words[0]) > 4)
        if is_set_off and (said := outcome_of(remark)):
            is_denied = outcomes.is_unsettled(lead.rest[lead.rest.rfind(remark) :][:400])
            yield None if said.closes and (is_denied or _NO_FIX.search(remark)) else said


def _affirms(value: str, by_describing: bool) -> bool:
    """Whether a field of the fix says yes, or is no more than the name of a change."""
    terms = terms_of(value[:80].strip("*"))
    is_yes = has(terms[:1], "yes", "passed", "resolved") or _CHANGE.fullmatch(value)
    describes = by_describing and sum(term.text.isalpha() for term in terms) > 1
    describes = describes and not value.lower().startswith(("needs ", "requires "))
    return bool(is_yes or describes) and not has(terms[:5], "denial", "recurs", "if", "put_off")
