"""The words that withdraw, re-rate or uphold a finding.

They count only as a statement of their own, at the start of a clause. `not fixed`, `fixed if`,
`partially resolved` and `fails closed` withdraw nothing.
"""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Literal

from loopledger.reducers.review.reading.mention import Outcome
from loopledger.reducers.review.reading.terms import END, Term, Terms, has, terms_of
from loopledger.reducers.review.reading.vocabulary import ANY_ID, ID, severity_in

State = Literal["recurs", "resolved", "dismissed", "merged", "upheld", "passed"]
_STATES: tuple[State, ...] = ("recurs", "resolved", "dismissed", "merged", "upheld", "passed")
_MERGE = re.compile(rf"\W{{0,3}}Merged?\W{{1,4}}({ID})\W{{1,3}}into\W{{1,3}}({ID})")
_STATUS_FIRST = re.compile(rf"\W{{0,3}}([A-Za-z][A-Za-z ]{{2,30}}?)\W{{1,6}}(?=({ID}))")
_IDS = re.compile(rf"[*`]{{0,3}}{ID}(?:[*`]{{0,3}}(?:,? and |, ?| [/&] )[*`]{{0,3}}{ID}){{1,20}}")
_BECOMES = r"(?:->|→|(?:(?:is|was) (?:down|up)graded|drops) (?:from P\d )?to)"
_ARROW = re.compile(rf"(?<![\w-])({ID})[\s*`]*{_BECOMES}[\s*`]*(P\d)\b(?!-)")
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
    said, after = _statement(terms_of(sentence[:160]))
    kind = next((state for state in _STATES if state in said.meanings), None)
    if kind == "merged":
        return duplicate_in(sentence)
    if kind is None or (
        after and after[0].text.isascii() and not after[0].means("symbol", "scope")
    ):
        return None
    reason = clause[:200].strip()
    if kind not in ("resolved", "dismissed"):
        return Outcome(kind, reason)
    if _HEDGE.search(re.split(r"[:—–]| - ", sentence.partition(said.text)[2], maxsplit=1)[0]):
        return None
    if has(after, "recurs") and not _NEXT_ID.search(sentence):
        return None
    if kind == "resolved" and _DENIAL.search(_NEXT_ID.split(clause, maxsplit=1)[0]):
        return None
    return Outcome(kind, reason)


def _statement(terms: Terms) -> tuple[Term, Terms]:
    """The word that states, past `is now` or `✅ confirmed`, and what follows it."""
    opening = list(takewhile(lambda term: term.means("aside", "symbol"), terms))
    rest = terms[len(opening) :]
    if rest and rest[0].means(*_STATES):
        return rest[0], rest[1:]
    stated = [at for at, term in enumerate(opening) if term.means(*_STATES)]
    return (terms[stated[-1]], terms[stated[-1] + 1 :]) if stated else (END, ())


def rulings_in(text: str, alias: str | None) -> Iterator[tuple[str, Outcome]]:
    """Rulings that are not items: `FIXED - F3`, `F4 -> P2`, `F5 and F6 are fixed`."""
    said: list[tuple[str, Outcome | None]] = []
    if not alias and (match := _STATUS_FIRST.match(text)):
        said += _status_first(text, match)
    elif alias and (match := _IDS.match(text)):
        said += [(one, outcome_of(text[match.end() :])) for one in ANY_ID.findall(match[0])]
    if match := _MERGE.match(text):
        said.append((match[1], duplicate_of(match[2])))
    if any(sign in text for sign in ("->", "→", "graded ", " drops ")):
        for arrow in _ARROW.finditer(text):
            before = _ARROW.sub("", text[max(0, arrow.start() - 200) : arrow.start()])
            said.append(
                (arrow[1], rerating_in(f"{before} P0 -> {text[arrow.start(2) : arrow.end() + 20]}"))
            )
    return ((one, outcome) for one, outcome in said if outcome)


def _status_first(text: str, match: re.Match[str]) -> list[tuple[str, Outcome | None]]:
    """`Downgrade: F2 to P2` or `Resolved: F1, F2`, but only F1 in `Fixed F1, F2 is open`."""
    status = match[1].lower()
    if status.startswith(("downgrade", "upgrade")) and "trigger" not in status:
        return [(match[2], rerating_in(text))]
    outcome, named = outcome_of(status), text[match.end() :].rstrip(".*` ")
    aliases = ANY_ID.findall(named) if _IDS.fullmatch(named) else [match[2]]
    return [(alias, outcome) for alias in aliases] if outcome and outcome.closes else []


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
