"""Mentions in JSON: finding rows, lists nested in other rows, and rulings on either."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from loopledger.reducers.deeploop.fields import as_dict, as_list, lower_keys, pick, snake, text_of
from loopledger.reducers.findings import Severity
from loopledger.reducers.review.reading import outcomes
from loopledger.reducers.review.reading.blocks import Block
from loopledger.reducers.review.reading.bodies import body_of_row
from loopledger.reducers.review.reading.items import read_item
from loopledger.reducers.review.reading.lead import read_lead
from loopledger.reducers.review.reading.mention import Mention, Outcome, Section, Strength
from loopledger.reducers.review.reading.places import TEXT_MAX, Place, named_place, place_in
from loopledger.reducers.review.reading.terms import has, size_of, terms_of
from loopledger.reducers.review.reading.vocabulary import (
    ANY_ID,
    is_named,
    severity_in,
    severity_of_id,
)
from loopledger.reducers.review.reading.words import KEYS, NAMES
from loopledger.reducers.security_scores import score_of
from loopledger.reducers.sources import Source

_FINDING_ROW = re.compile(r"(?:(?:new|review|p\d)_)?(?:finding|issue|defect)(?:_[a-z]+)?|")
_PRIOR = re.compile(r"(?:prior|previous)_findings?(?:_status)?$")
RESOLVED_KEY = re.compile(
    r"(?:findings_)?(?:resolved|fixed|closed|remediated|verified_fixed)(?:_findings?)?"
    r"(?:_ids|_refs)?|fixes_(?:applied|verified)"
)
_DONE = "|".join(NAMES["done"].split())
_FIXING = re.compile(
    rf"(?:^|_)(?:remediat[a-z]+|closure|fix|fixes)(?:(?:_[a-z0-9]+)?_(?:{_DONE})[a-z]*)?$"
)
_OPEN = re.compile(r"(?:reopened|regressed|unresolved|open|active)(?:_findings?)?(?:_ids)?")
_REMAINING = re.compile(r"(?:remaining|still_open|residual)(?:_findings?)?(?:_ids)?")
_LISTS = re.compile(r"finding|^issues$|^new$|^(?:new_)?p\d$")
_SHAPE = {"severity", "title"}
_REMAINS, _PAST = Section(topics=frozenset({"remain"})), Section(topics=frozenset({"past"}))
_UNSETTLED = ("recurs", "undone", "put_off", "FAIL")
_NESTING_MAX = 3
UNRATED = "no severity"


def mentions_in(fields: dict[str, Any], name: str, source: Source) -> Iterator[Mention]:
    """`name` is the row's type or event, in snake_case."""
    is_finding = _FINDING_ROW.fullmatch(name) is not None
    wraps = isinstance(fields.get("finding"), dict)
    if (is_finding and not wraps) or is_named(name, "ruling") or "severity" in fields:
        typed = is_finding and bool(name or pick(fields, "severity", "finalSeverity"))
        mention = mention_of(fields, source, Strength.STRONG if typed else Strength.WEAK)
        mention.outcome = mention.outcome or outcomes.outcome_of(name.removeprefix("finding_"))
        if mention.fate == "rerated" and is_named(name, "unmade"):
            mention = mention.withdrawing_nothing()
        if "adjudic" in name:
            mention.adjudicated = fields.get("passed") is not False
        is_rated = mention.rated and not (mention.closes and mention.off_scale == UNRATED)
        if mention.alias or mention.wording or (typed and is_rated):
            yield mention
    if records_fixes(name, fields):
        fields = {"fixed": pick(fields, "fixes", "findingIds", "findingId")} | fields
    yield from _nested(fields, source, None, 0)


def records_fixes(name: str, fields: Mapping[str, Any]) -> bool:
    """As `remediation_complete` does, and `fix_proposed` does not."""
    if not _FIXING.search(name) or is_named(name, "unmade") or _says(fields, *_UNSETTLED):
        return False
    return not has(terms_of(text_of(fields, "status")), "recurs", "undone", "if", "open")


def _says(fields: Mapping[str, Any], *meanings: str) -> bool:
    """Whether a flag of it is false, or a status means one of these. A longer text describes."""
    said = (text_of(fields, key) for key in ("status", "result", "resolution"))
    is_denied = any(pick(fields, key) is False for key in ("passed", "verified", "accepted"))
    return is_denied or any(has(terms_of(t), *meanings) for t in said if size_of(t) <= 2)


def _nested(
    fields: dict[str, Any], source: Source, severity: Severity | None, depth: int
) -> Iterator[Mention]:
    for key, value in fields.items():
        name = snake(key[:80])
        value = [value] if key == "fixed" and isinstance(value, str) else value
        if not isinstance(value, list | dict) or is_named(name, "no list"):
            continue
        if (said := _said_of(key, name, value, source)) is not None:
            yield from said
        elif isinstance(value, dict) and _FIXING.search(name) and depth < _NESTING_MAX:
            is_made = records_fixes(name, value)
            for mention in _nested(value, source, severity, depth + 1):
                yield mention if is_made else mention.withdrawing_nothing()
        elif _LISTS.search(name):
            implied = severity_in(name.replace("_", " ")) or severity
            if isinstance(value, list) or pick(value, "title", "id", "findingId"):
                yield from _listed(as_list(value), source, implied)
            elif depth < _NESTING_MAX:
                yield from _nested(value, source, implied, depth + 1)
        elif isinstance(value, list):
            # Under any other name, such as `blockers`, only what has the very shape of a finding.
            shaped = [v for v in value if isinstance(v, dict) and lower_keys(v).keys() >= _SHAPE]
            for mention in _listed(shaped, source, None):
                passed = mention.fate == "passed"
                yield replace(mention, strength=Strength.WEAK if passed else Strength.LIKELY)


def _said_of(key: str, name: str, value: object, source: Source) -> Iterator[Mention] | None:
    """What a key says of findings that were raised before, if it is about such."""
    if is_named(name, "past"):
        said = _rulings(value if _PRIOR.search(name) else [], source, False)
        return (replace(m, section=_PAST) for m in said if m.closes or m.fate == "recurs")
    if RESOLVED_KEY.fullmatch(name):
        return _resolved(key, value if isinstance(value, list) else [], source)
    remain = _REMAINING.fullmatch(name)
    regressed = name == "regressions" and all(ANY_ID.fullmatch(str(v)) for v in as_list(value))
    if remain or ((regressed or _OPEN.fullmatch(name)) and isinstance(value, list)):
        again, section = Outcome("recurs", f"listed in {key}"), _REMAINS if remain else Section()
        listed = _listed(as_list(value), source, None)
        return (replace(m, section=section, outcome=m.outcome or again) for m in listed)
    if not is_named(name, "rulings"):
        return None
    return _rulings([] if is_named(name, "unmade") else value, source, "adjudicat" in name)


def _resolved(key: str, items: list[Any], source: Source) -> Iterator[Mention]:
    said = Outcome("resolved", f"listed in {key}")
    for mention in _listed([item for item in items if _is_settled(item)], source, None):
        if mention.fate != "recurs":
            # The words of a fix are not those of its finding.
            title = "" if mention.alias else mention.title
            yield replace(mention, strength=Strength.WEAK, outcome=said, title=title)


def _is_settled(item: object) -> bool:
    """Not `F1 (partially)`, nor `F1: only for euros`. A title may begin with such a word."""
    remark = item.partition(" ")[2] if type(item) is str else text_of(as_dict(item), "resolution")
    remark = remark[:60].lstrip("(-— ")
    is_partial = remark[:1].islower() and has(terms_of(remark)[:3], "partly", "disputed")
    return not (is_partial or _says(as_dict(item), *_UNSETTLED))


def _listed(items: list[Any], source: Source, severity: Severity | None) -> Iterator[Mention]:
    for item in items:
        if isinstance(item, dict):
            stated = {"severity": severity} | item if severity else item
            mention = mention_of(stated, source, Strength.STRONG)
            if mention.alias or mention.wording or mention.place:
                yield mention
        elif type(item) in (str, int) and (text := str(item).strip()):
            yield _string(text[:TEXT_MAX], source, severity)


def _string(text: str, source: Source, implied: Severity | None) -> Mention:
    """A bare id, or a line such as `F-003 [P1] Title`."""
    if " " not in text:
        severity = implied or severity_of_id(text)
        return Mention(source=source, alias=text, severity=severity, marked=severity is not None)
    item = read_item(Block("line", 0, 0, text), lead := read_lead(text), source)
    if implied and not item.rated:
        item.severity, item.rated = implied, True
    states = item.severity and item.title and not lead.refers
    return replace(item, strength=Strength.STRONG) if states else replace(item, title="")


def _rulings(value: object, source: Source, adjudicated: bool) -> Iterator[Mention]:
    """A list of rulings, or a map from id to ruling such as `{"F1": "DOWNGRADED P1->P2"}`."""
    items = as_list(value)
    if isinstance(value, dict) and not pick(value, *KEYS["id"]):
        items = [{"id": k} | (as_dict(v) or {"finalSeverity": v}) for k, v in value.items()]
    mentions = (mention_of(as_dict(item), source, Strength.WEAK) for item in items)
    return (replace(mention, adjudicated=adjudicated) for mention in mentions if mention.alias)


def mention_of(fields: dict[str, Any], source: Source, strength: Strength) -> Mention:
    fields = lower_keys(fields)
    alias = str(given).strip() if isinstance(given := pick(fields, *KEYS["id"]), str | int) else ""
    title = text_of(fields, "title")
    claim = (title and text_of(fields, "description")) or text_of(fields, *KEYS["claim"])
    (rating, off_scale), place = _severity(fields), _place(fields)
    severity = rating or severity_in(text_of(fields, *KEYS["before"])) or severity_of_id(alias)
    is_bare = bool(alias) and not (title or claim or (place and rating))
    marked = is_bare and strength is Strength.STRONG and severity is not None
    strength = Strength.WEAK if is_bare else strength
    if severity is None and strength is Strength.STRONG:
        # Doubt never passes: a finding whose weight cannot be read still stands in the way.
        severity, off_scale = "P1", off_scale or UNRATED
    told = (claim, text_of(fields, "evidence"), text_of(fields, "impact"))
    snippet = text_of(fields, "snippet")
    description, recommendation = body_of_row(fields, claim, (title, snippet))
    adjudication = as_dict(pick(fields, "claimAdjudication", "adjudication")) or fields
    return Mention(
        source=source,
        strength=strength,
        alias=alias or None,
        severity=severity,
        rated=bool(rating or off_scale),
        marked=marked,
        off_scale=off_scale,
        title=" ".join(title.split()),
        place=place,
        gist=" ".join(filter(None, told if title or not claim else [claim])),
        description=description,
        recommendation=recommendation,
        dimension=text_of(fields, "dimension", "category").lower() or None,
        rule=text_of(fields, "rule") or None,
        score=score_of(pick(fields, "securitySeverity")),
        snippet=fields["snippet"] if snippet else None,
        refines=text_of(fields, "refines", "refinementOf") or None,
        adjudicated=bool(pick(adjudication, "counterevidenceSought")),
        outcome=_outcome(fields) or _outcome(adjudication),
    )


def _severity(fields: dict[str, Any]) -> tuple[Severity | None, str | None]:
    written = pick(fields, "severity", "sev", "priority", "finalSeverity")
    text = "" if written is None else str(written).strip()[:80]
    if re.fullmatch("[Pp][012]|[0-3]", text):
        return severity_in("P" + text[-1]), None
    return "P2" if text.lower() in ("none", "n/a") else severity_in(text), text or None


def _outcome(fields: dict[str, Any]) -> Outcome | None:
    if same_as := text_of(fields, "keptId", "duplicateOf", "mergedInto"):
        return Outcome("merged", text_of(fields, "reason")[:200], same_as=same_as)
    said = [text_of(fields, key) for key in (*KEYS["status"], "resolution")]
    said = said[:-1] if outcomes.is_remedy(said[-1]) else said
    final = outcomes.final_severity(text_of(fields, *KEYS["final"]))
    if (final and final.severity) or "active" in said:
        # Then it is the ruling that is done, and not the fix.
        said = [text for text in said if text.lower() not in ("done", "applied")]
    said += [key for key in ("fixed", "resolved") if fields.get(key) is True]
    outcome = outcomes.strongest((final, *map(outcomes.outcome_of, said)))
    if outcome and outcome.kind == "rerated" and _says(fields, "unmade"):
        return replace(outcome, kind="worsened")
    if outcome and outcome.closes:
        outcome = outcomes.duplicate_of_finding(text_of(fields, "reason")) or outcome
    is_resolved = outcome and outcome.kind == "resolved"
    return None if is_resolved and _says(fields, *_UNSETTLED) else outcome


def _place(fields: dict[str, Any]) -> Place | None:
    lines = pick(fields, "line", "lines", "lineRange", "startLine")
    if file := text_of(fields, *KEYS["file"]):
        return named_place(file, "" if lines is None else str(lines))
    cited = [item for key in KEYS["citations"] for item in as_list(pick(fields, key))[:5]]
    located = next((item for item in cited if text_of(as_dict(item), *KEYS["file"])), None)
    return _place(located) if located else place_in(*(c for c in cited if isinstance(c, str)))
