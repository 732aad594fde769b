"""What a later pass says of one open finding, in words that are no ruling by themselves.

They count only where the run's last word agrees.
"""

import re
from collections.abc import Iterator, Sequence

from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.findings import SEVERITIES
from loopledger.reducers.review.reading.index import FindingIndex
from loopledger.reducers.review.reading.lead import read_lead
from loopledger.reducers.review.reading.mention import Mention
from loopledger.reducers.review.reading.outcomes import is_unsettled
from loopledger.reducers.review.reading.places import TEXT_MAX
from loopledger.reducers.review.reading.terms import has, terms_of
from loopledger.reducers.review.reading.tracked import CERTAIN, Tracked
from loopledger.reducers.review.reading.vocabulary import ANY_ID, ID, id_key, words_of

_FOLLOWED_MAX = 50
_CALLED_FIXED = re.compile(
    r"(?:\d{1,3}\. |[-#]+ |)(?!\[ )(?P<subject>(?:(?!\. ).){6,200}?)"
    r"(?: (?:is|was|has been)(?: now)?|:| [—–-]+)[ ✅]+"
    r"(?i:fixed|resolved|gone|no longer reproduces)"
    r"(?: too| as well| in [0-9a-f]{7,40})?(?:\. |\.?$)"
)
# Each gives an id or, for `the P1`, a severity.
_NAME = rf"(?:[Tt]he (?=P[01]\b))?({ID}|P[01])"
_RESOLVES = re.compile(rf"(?:, which|(?:^|\. )(?:This|That)) (?:resolves|fixes|closes) {_NAME}\.")
_IS_FIXED = re.compile(
    rf"(?:^|\. (?=The P)){_NAME}(?: from [\w ]{{1,24}}?)?(?: is| is now|)"
    r" (?:fixed|resolved)(?: and verified)?(?:[.;]|$)"
)
_GENERAL = words_of("problem issue bug defect finding iteration pass round first earlier")


def told_fixed(
    text: str, item: Mention | None, entries: Sequence[Tracked], index: FindingIndex
) -> Iterator[Tracked]:
    """Those of the open `entries` that a line, which may be an `item`, calls fixed."""
    if not 0 < len(entries) <= _FOLLOWED_MAX or (item and "plan" in item.section.topics):
        return
    text = text[:TEXT_MAX]
    names = _RESOLVES.findall(text)
    names = [] if names and has(terms_of(text), "if", "modal", "put_off", "hedge") else names
    names += _IS_FIXED.findall(text)
    groups = [_by_title(text, entries)]
    if item and _is_retest(item):
        names += ANY_ID.findall(item.alias or item.title.partition(" ")[0])
    if text.startswith("- [x] "):
        title = read_lead(text[2:]).title
        groups.append([entry for entry in entries if entry.likeness(title) >= CERTAIN])
    groups += (_bearers(name, index) for name in names)
    meant = [group[0] for group in groups if len(group) == 1 and group[0] in entries]
    yield from meant if meant and not is_unsettled(text) else ()


def _bearers(name: str, index: FindingIndex) -> list[Tracked]:
    if name not in SEVERITIES:
        return index.holders(name)
    return [entry for entry in index.distinct() if name in entry.severities]


def _is_retest(item: Mention) -> bool:
    """A tick or a `PASS`. What is `verified` may be the bug."""
    is_proof = "verified" in str(item.outcome and item.outcome.reason).lower()
    return item.fate == "passed" and not is_proof


def _by_title(text: str, entries: Sequence[Tracked]) -> list[Tracked]:
    """Those that best fit the subject of `The export leak is fixed.`"""
    match = _CALLED_FIXED.match(re.sub("[*`]", "", text[:400]))
    if not match or ANY_ID.search(subject := match["subject"]):
        return []
    said = {word for word in words_of(subject) - _GENERAL if not word.isdecimal()}
    shared = {entry: len(said & words_of(entry.titles[0])) for entry in entries}
    best = [entry for entry in entries if 0 < shared[entry] == max(shared.values())]
    title, gist = (best[0].titles[0], best[0].told.gist) if best else ("", "")
    own = (term for term in terms_of(subject) if not words_of(term.text) <= words_of(title))
    is_other = has(own, "if", "modal", "hedge", "denial", "part", "but", "of", "aspect")
    return [] if is_other or 2 * len(said & words_of(f"{title} {gist}")) < len(said) else best


def passed_over(
    omitted: Sequence[Tracked], index: FindingIndex, log: Log, until: int
) -> set[Tracked]:
    """The blockers that were last called unfixed, or are not taken up again while others are."""
    blockers, last = [entry for entry in omitted if entry.severity != "P2"], dict[Tracked, str]()
    for entry in blockers[:_FOLLOWED_MAX]:
        since = range((entry.transitions[0].iteration or 0) + 1, until + 1)
        told = (
            file for number, files in log.narratives.items() if number in since for file in files
        )
        lines = (line[:TEXT_MAX] for file in told for line in file.lines)
        last.update((entry, line) for line in lines if _speaks_of(line, entry))
    fixed = (e for e in index.distinct() if e.status == "resolved" and e.severity != "P2")
    is_one_by_one = bool(last) or any((e.transitions[-1].iteration or 0) <= until for e in fixed)
    return {e for e in blockers if (is_unsettled(last[e]) if e in last else is_one_by_one)}


def _speaks_of(text: str, entry: Tracked) -> bool:
    """By its id if it has one, and else by most of its title."""
    if entry.aliases:
        return not {*map(id_key, ANY_ID.findall(text))}.isdisjoint(map(id_key, entry.aliases))
    title = words_of(entry.titles[0])
    return len(title & words_of(text)) >= max(2, len(title) * 2 / 3)
