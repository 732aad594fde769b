"""The words that withdraw, re-rate or uphold a finding.

They count only as a statement of their own, at the start of a clause. `not fixed`, `fixed if`,
`partially resolved` and `fails closed` withdraw nothing.
"""

import re

from loopledger.reducers.review.reading.mention import Outcome
from loopledger.reducers.review.reading.vocabulary import ID, severity_in

_FILLER = (
    r"(?:(?:is|was|are|were|has|have|been|now|already|fully|as|a|an|therefore|marked|confirmed"
    r"|verified|upheld|but|and|finding|status|verdict|severity)[\s:_-]+){0,5}"
)
_END = r"(?=\s*(?:$|[^\w\s-]|-\s|-$)|\s+(?:by|in|at|as|via|with|after|and|since|because|on|per)\b)"
_STATEMENT = re.compile(
    rf"""[\W_]{{0,8}}{_FILLER}(?:
      (?P<resolved>resolved|fixed|closed|remediated|addressed|no\ longer\ (?:applies|reproduces))
      {_END}
    | (?P<dismissed>false[\s_-]positive|refuted|disproved|disproven|withdrawn|retracted|dismissed
        |ruled[\s_-]out|invalid(?:ated)?|not\ a\ (?:finding|defect|bug)){_END}
    | (?P<merged>duplicate|merged|dedupe?d|deduplicated|subsumed|folded)
    | (?P<recurs>(?:still|remains?)[\s_-](?:open|active|valid|present|unresolved)|unresolved
        |not[\s_-](?:fixed|resolved)|regress(?:ed|ion)|reopened){_END}
    | (?P<upheld>open|confirmed|upheld|active){_END}
    | (?P<passed>pass(?:ed)?){_END}
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_HEDGE = re.compile(
    r"\b(?:if|unless|until|once|would|could|should|may|might|not|no|never|cannot|partial(?:ly)?"
    r"|partly|only|but|however|except|still|trigger|whether)\b|\?|n't",
    re.IGNORECASE,
)
# What follows a withdrawal may take it back, or show that it is only advice.
_DENIAL = re.compile(
    r"\b(?:still|remains?) (?:open|active|present|unresolved|reproduc\w+|vulnerable)\b"
    r"|(?:\bnot|n't) (?:\w+ ){0,2}(?:fix(?:ed)?|resolved|applied|merged|landed)\b"
    r"|\b(?:is|are) (?:resolved|fixed|closed|addressed) by [a-z]+ing\b"
)
_REJECTED = re.compile(
    r",? ?(?:only )?(?:if|when|once|unless)\b|\?|\W{1,3}no[.,;]"
    r"|\W{1,3}(?:(?:is|was|considered|and|but)\W+){0,3}"
    r"(?:rejected|declined|ruled out|not \w+ed\W*$)",
    re.IGNORECASE,
)
_REMEDY = re.compile(
    r"\W*(?:fixed|resolved|closed|addressed|remediated)\W+(?:by|via|with|after)\b"
    r"(?! (?:commit|PR\b|pull request|iteration|#\d|[0-9a-f]{7}))",
    re.IGNORECASE,
)
_NEXT_ID = re.compile(r"(?<![\w-])(?:F-?|P\d-)\d")
_SENTENCE_END = re.compile(r"\.\s|;|\bbecause\b|\bsince\b")
_RERATING = re.compile(
    r"\b(?:(?:down|up)graded?|demoted?|escalated|re-?rated|reclassified|lowered|raised)\b"
    r"[^.;]{0,40}?(?:\bto|\bas|->|→) ?(P\d)\b(?!-)"
    r"|\bP\d(?:-[\w-]{1,20})? ?(?:->|→|=>) ?(P\d)\b(?!-)",
    re.IGNORECASE,
)
_DUPLICATE = re.compile(
    r"\b(?i:duplicate of|merged (?:into|with)|folded into|subsumed by"
    r"|refinement of(?: existing)?)\W{1,4}"
)
_REFERENCE = re.compile(rf"(?:(?i:iter(?:ation)?)[ -]?(\d{{1,4}})\W{{1,3}})?({ID})")


def outcome_of(clause: str) -> Outcome | None:
    """What a status, or the predicate after an id, says."""
    if not clause:
        return None
    clause = _plain(clause[:400])
    sentence = _SENTENCE_END.split(clause, maxsplit=1)[0]
    if rerated := rerating_in(sentence):
        return rerated
    match = _STATEMENT.match(sentence)
    if not match:
        return None
    reason = clause[:200].strip()
    for kind in ("recurs", "upheld", "passed"):
        if match[kind]:
            return Outcome(kind, reason)
    if match["merged"]:
        return duplicate_in(sentence)
    if _HEDGE.search(re.split(r"[:—–]| - ", sentence[match.end() :], maxsplit=1)[0]):
        return None
    if match["resolved"] and _DENIAL.search(_NEXT_ID.split(clause, maxsplit=1)[0]):
        return None
    return Outcome("resolved" if match["resolved"] else "dismissed", reason)


def is_remedy(resolution: str) -> bool:
    """As a `Resolution`, `Fixed by a bounds check` may say how to fix it, not that someone did."""
    return _REMEDY.match(_plain(resolution[:200])) is not None


def rerating_in(text: str) -> Outcome | None:
    """`downgraded to P2` or `P1 -> P2`, unless it is said of what might happen."""
    text = _plain(text)
    match = _RERATING.search(text)
    if not match:
        return None
    before = text[: match.start()].rpartition(". ")[2].replace("but ", "")
    if _HEDGE.search(before) or _REJECTED.match(text, match.end()):
        return None
    rating = severity_in(match[1] or match[2])
    return Outcome("rerated", match[0], rating[0]) if rating else None


def duplicate_in(text: str) -> Outcome | None:
    match = _DUPLICATE.search(text)
    if not match or _HEDGE.search(text[max(0, match.start() - 12) : match.start()]):
        return None
    return duplicate_of(text[match.end() :])


def duplicate_of(reference: str) -> Outcome | None:
    """`F-003`, or `iter-002 F-003` where ids restart."""
    match = _REFERENCE.match(_plain(reference[:200]).lstrip("[( "))
    if not match:
        return None
    number = int(match[1]) if match[1] else None
    return Outcome("merged", f"duplicate of {match[0]}", same_as=match[2], same_as_in=number)


def final_severity(value: str) -> Outcome | None:
    """The value of a field such as `finalSeverity`, where `none` dismisses."""
    if not (value := _plain(value[:200]).strip()):
        return None
    if re.fullmatch(r"(?i)(?:none|negative)\b[^?]*", value):
        return Outcome("dismissed", f"final severity {value}")
    if rerated := rerating_in(value):
        return rerated
    if rating := severity_in(value[:16]):
        return Outcome("rerated", f"final severity {rating[0]}", rating[0])
    return outcome_of(value)


def _plain(text: str) -> str:
    return text.replace("*", "").replace("`", "")
