"""The words that withdraw, re-rate or uphold a finding.

They count only as a statement of their own, at the start of a clause. `not fixed`, `fixed if`,
`partially resolved` and `fails closed` withdraw nothing.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import get_args

from loopledger.reducers.review.reading.mention import Fate, Outcome
from loopledger.reducers.review.reading.terms import END, has, terms_of, words_in
from loopledger.reducers.review.reading.vocabulary import ANY_ID, ID, is_finding_id, severity_in

_STATES: tuple[Fate, ...] = ("recurs", "resolved", "dismissed", "merged", "upheld", "passed")
_STATUS_FIRST = re.compile(rf"\W{{0,3}}([A-Za-z][A-Za-z ]{{2,30}}?)\W{{1,6}}(?=({ID}))")
_IDS = re.compile(rf"[*`]{{0,3}}{ID}(?:[*`]{{0,3}}(?:,? and |, ?| [/&] )[*`]{{0,3}}{ID}){{0,20}}")
_CONFIRMED = re.compile(
    r"(?i)(?:(?:I|we) (?:can |have )?|(?=\w+ed))(?:confirm(?:ed)?|verified) (?:that )?"
)
_BECOMES = r"(?:->|→|(?:is|was) (?:down|up)graded (?:from P\d )?to)"
_ARROW = re.compile(rf"(?<![\w-])({ID})[\s*`]*{_BECOMES}[\s*`]*(P\d)\b(?!-)")
# What follows a withdrawal may take it back, or show that it is only advice or of a part.
_DENIAL = re.compile(
    r"\[ \]|(?i:(?:fixed|resolved)\W{1,3}(?:no|false|[❌✗])\W*$|[❌✗] ?(?:fixed|resolved))"
    r"|\b(?:still|remains?) (?:active|present|unresolved|reproduc\w+)\b"
    r"|(?:\bnot|n't) (?:\w+ ){0,2}(?:fix(?:ed)?|resolved|applied|merged|landed)\b"
    r"|\b(?i:fixed|resolved|\Aclosed) (?:in one of|for (?!all|both|every|good|this))"
    r"|\b(?i:fixed|resolved|addressed)(?: [\w ]{0,40}then lost|\. Only (?:for|on|when)"
    r"| (?:in (?:part(?![ ]\w)|principle|theory)|on paper|(?:with|by) a (?:TODO|ticket)))\b"
    r"|\b(?:is|are) (?:resolved|fixed|closed|addressed) by [a-z]+ing\b"
    r"|\b[Aa]ddressed (?:in|by) (?:\w+ ){0,2}(?i:plan|recommendations|WS|workstreams?|section)\b"
    r"|\b(?:I|[Ww]e) (?:could not|cannot) (?:confirm|verify)\b(?! any)"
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
_BEFORE_STATUS = re.compile(r"(?i)\A\W{0,3}open(?:~~| ?(?:->|→))|\A(?:this|it)(?= is now \w+\.?$)")
_NONE = re.compile(r"(?i)(?:none|negative)(?: ?[^\w\s?][^?]*)?")
_NEXT_ID = re.compile(r"(?<![\w-])(?:F-?|P\d-)\d")
_OF_ANOTHER = re.compile(rf"(?:, |\band |\(){ID} (?:is |was )?$")
_SENTENCE_END = re.compile(r"\.\s|;|\bbecause\b|\bsince\b")
_LEVEL = r"(?:P\d|critical|blocker|high|major|medium|moderate|minor|low|info(?:rmational)?)\b"
_RERATING = re.compile(
    r"\b(?:(?:down|up)graded?|demoted?|escalated|re-?rated|reclassified|lowered|raised)\b"
    rf"[^.;]{{0,40}}?(?:\bto|\bas|->|→) ?({_LEVEL})(?!-)"
    rf"|\b{_LEVEL}(?:-[\w-]{{1,20}})? ?(?:->|→|=>) ?({_LEVEL})(?!-)",
    re.IGNORECASE,
)
_DUPLICATE = re.compile(
    r"\b(?i:duplicate of|merged (?:into|with)|folded into|subsumed by|refinement of(?: existing)?)"
    rf"\W{{1,4}}(?:(?i:iter(?:ation)?)[ -]?(\d{{1,4}})\W{{1,3}})?({ID})"
)


def outcome_of(clause: str) -> Outcome | None:
    """What a status, or the predicate after an id, says."""
    if not (clause := _BEFORE_STATUS.sub("", _plain(clause[:400]))):
        return None
    sentence = _SENTENCE_END.split(clause, maxsplit=1)[0]
    if rerated := rerating_in(sentence):
        return rerated
    # The word that states stands past `is now` or `✅ confirmed`, or is the last of those.
    # A tick counts only where no word does.
    terms = terms_of(sentence[:160])
    opening = len(list(takewhile(lambda term: term.means("aside", "symbol"), terms))) + 1
    stated = (terms[at:] for at, term in enumerate(terms[:opening]) if term.means(*_STATES))
    said, *after = max([*stated][::-1], key=lambda one: not one[0].means("symbol"), default=[END])
    kind = next((state for state in _STATES if state in said.meanings), None)
    if kind == "merged":
        return duplicate_in(sentence)
    goes_on = (t.text.isascii() and not t.means("symbol", "scope") for t in after[:1])
    if kind is None or any(goes_on) or has(after[:1], "attributive"):
        return None
    outcome = Outcome(kind, clause[:200].strip())
    if outcome.closes and (merged := duplicate_of_finding(sentence)):
        return merged
    hedged = outcome.closes and (
        _hedges(re.split(r"[:—–]| - ", sentence.partition(said.text)[2], maxsplit=1)[0])
        or (is_unsettled(clause) if kind == "resolved" else has(after, "recurs", "put_off"))
        or has(terms_of(_NEXT_ID.split(clause)[0]), "stands")
    )
    # A tracker also closes what it hands on.
    is_handed_on = said.text.lower() == "closed" and has(words_in(after)[:1], "elsewhere")
    return None if hedged or (is_handed_on and not has(after, "resolved")) else outcome


def is_unsettled(text: str) -> bool:
    """Whether it says, before it turns to another finding, that a fix is not in place."""
    own = _NEXT_ID.split(text, maxsplit=1)[0]
    is_open = has(terms_of(_SENTENCE_END.split(own, maxsplit=1)[0]), "recurs", "put_off")
    return is_open or has(terms_of(own), "disputed") or bool(_DENIAL.search(own))


def strongest(said: Iterable[Outcome | None]) -> Outcome | None:
    """Of several things said at once: a withdrawal if nothing denies it, a merge, a re-rating."""
    outcomes = list(filter(None, said))
    if any(outcome.kind == "recurs" for outcome in outcomes):
        outcomes = [outcome for outcome in outcomes if not outcome.closes]
    return min(outcomes, key=lambda outcome: get_args(Fate).index(outcome.kind), default=None)


def rulings_in(text: str, alias: str | None) -> Iterator[tuple[str, Outcome]]:
    """Rulings that are not items: `FIXED - F3`, `F4 -> P2`, `Verified that F5 and F6 are fixed`."""
    said: list[tuple[str, Outcome | None]] = []
    confirmed = _CONFIRMED.match(text)
    if (alias or confirmed) and (match := _IDS.match(text, confirmed.end() if confirmed else 0)):
        aliases = ANY_ID.findall(match[0])
        rest = text[match.end() :]
        # More words may qualify it, as `with a local patch` does, or say that the check failed.
        is_plain = len(rest.partition(". ")[0].split()) <= 4 and not has(
            terms_of(rest[:80]), "undone", "FAIL"
        )
        outcome = outcome_of(rest) if (is_plain if confirmed else aliases[1:]) else None
        said += [(one, outcome) for one in aliases]
    elif not alias and (match := _STATUS_FIRST.match(text)):
        # Both in `Resolved: F1, F2`, but only F1 in `Fixed F1, F2 is open`.
        outcome, named = outcome_of(match[1]), text[match.end() :].rstrip(".*` ")
        aliases = ANY_ID.findall(named) if _IDS.fullmatch(named) else [match[2]]
        said += [(one, outcome) for one in aliases if outcome and outcome.closes]
        said += [(match[2], rerating_in(text))] if match[1].endswith("grade") else []
    for arrow in _ARROW.finditer(text) if any(s in text for s in ("->", "→", "graded")) else ():
        before = _ARROW.sub("", text[max(0, arrow.start() - 200) : arrow.start()])
        after = text[arrow.start(2) : arrow.end() + 20]
        said.append((arrow[1], rerating_in(f"{before} P0 -> {after}")))
    return ((one, outcome) for one, outcome in said if outcome)


def is_remedy(resolution: str) -> bool:
    """As a `Resolution`, `Fixed by a bounds check` may say how to fix it, not that someone did."""
    return _REMEDY.match(_plain(resolution[:200])) is not None


def rerating_in(text: str) -> Outcome | None:
    """`downgraded to P2` or `P1 -> P2`, unless it is said of what might happen."""
    if not (match := _RERATING.search(text := _plain(text))):
        return None
    before = text[: match.start()].rpartition(". ")[2].replace("but ", "")
    hedged, level = _hedges(before) or _REJECTED.match(text, match.end()), match[1] or match[2]
    # `Downgraded to info` may be said of the code, and `…, F2 downgraded` of another finding.
    is_unsure = (match[1] and level.isalpha()) or _OF_ANOTHER.search(before)
    kind: Fate = "worsened" if is_unsure else "rerated"
    return None if hedged else Outcome(kind, match[0], severity_in(level))


def duplicate_in(text: str) -> Outcome | None:
    match = _DUPLICATE.search(_plain(text[:400]))
    if not match or _hedges(match.string[max(0, match.start() - 12) : match.start()]):
        return None
    return Outcome("merged", match[0], same_as=match[2], same_as_in=int(match[1] or 0) or None)


def duplicate_of_finding(why: str) -> Outcome | None:
    """One that is closed for this reason may have the very title of the finding that stays open."""
    merged = duplicate_in(why)
    return merged if merged and is_finding_id(merged.same_as or "") else None


def final_severity(value: str) -> Outcome | None:
    """The value of a field such as `finalSeverity`, where `none` dismisses."""
    if _NONE.fullmatch(value := _plain(value[:200]).strip()):
        return Outcome("dismissed", f"final severity {value}")
    if value and not rerating_in(value) and (severity := severity_in(value[:16])):
        kind: Fate = "worsened" if has(terms_of(value[:16]), "if") else "rerated"
        return Outcome(kind, f"final severity {severity}", severity)
    return rerating_in(value) or outcome_of(value)


def _hedges(text: str) -> bool:
    return has(terms_of(text), "hedge", "if", "but", "denial")


def _plain(text: str) -> str:
    return text.replace("*", "").replace("`", "")
