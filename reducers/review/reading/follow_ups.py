"""What a later pass says of one open finding, in words that are no ruling by themselves.

They count only where the run's last word agrees.
"""

import re
from collections.abc import Iterator, Sequence

from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.findings import SEVERITIES
from loopledger.reducers.review.reading.index import FindingIndex
from loopledger.reducers.review.reading.outcomes import is_unsettled
from loopledger.reducers.review.reading.places import TEXT_MAX
from loopledger.reducers.review.reading.terms import has, terms_of
from loopledger.reducers.review.reading.tracked import Tracked
from loopledger.reducers.review.reading.vocabulary import ANY_ID, ID, id_key, words_of

_FOLLOWED_MAX = 50
_CALLED_FIXED = re.compile(
    r"(?:\d{1,3}\. |[-#]+ |)(?!\[ )(?P<subject>(?:(?!\. ).){6,200}?)"
    r"(?: (?:is|was|has been)(?: now)?|:| [—–-]+)[ ✅]+"
    r"(?i:(?:verified )?fixed|resolved|gone|no longer reproduces)"
    r"(?: too| as well| in [0-9a-f]{7,40})?(?:\. |\.?$)"
)
# Each gives an id or, for `the P1`, a severity.
_RESOLVES = re.compile(
    rf"(?:, which|\. Th(?:is|at)) (?:resolves|fixes|closes) (?:the )?({ID}|P[01])\."
)
_THE_ONLY = re.compile(r"(?:^|\. )The (P[01])(?: from [\w ]{1,24}?)? is (?:fixed|resolved)\.")
_CHANGED = re.compile(r"\b(?:now|no longer|(?:is|was|been) (?:fixed|resolved|gone))\b")
_GENERAL = words_of("problem issue bug defect finding iteration pass round first earlier")


def told_fixed(text: str, entries: Sequence[Tracked], index: FindingIndex) -> Iterator[Tracked]:
    """Those of the open `entries` that a line calls fixed."""
    if not 0 < len(entries) <= _FOLLOWED_MAX:
        return
    names = _THE_ONLY.findall(text := text[:TEXT_MAX])
    if (resolved := _RESOLVES.findall(text)) and _tells_of_change(text):
        names += resolved
    groups = (_by_title(text, entries), *(_bearers(name, index) for name in names))
    meant = [group[0] for group in groups if len(group) == 1 and group[0] in entries]
    yield from meant if meant and not (is_unsettled(text) or has(terms_of(text), "but")) else ()


def _tells_of_change(text: str) -> bool:
    """Of one that was made, as `The query is bound now` does and advice does not."""
    is_advice = has(terms_of(text.partition(". ")[0]), "if", "modal", "put_off", "hedge")
    return bool(_CHANGED.search(text.replace("or now", ""))) and not is_advice


def _bearers(name: str, index: FindingIndex) -> list[Tracked]:
    if name not in SEVERITIES:
        return index.holders(name)
    return [entry for entry in index.distinct() if name in entry.severities]


def _by_title(text: str, entries: Sequence[Tracked]) -> list[Tracked]:
    """Those that `The export leak is fixed.` may mean: all its words are in their titles."""
    match = _CALLED_FIXED.match(re.sub("[*`]", "", text[:400]))
    said = words_of(match["subject"]) - _GENERAL if match else frozenset()
    said = frozenset(word for word in said if not word.isdecimal())
    return [entry for entry in entries if len(said) > 1 and said <= words_of(entry.titles[0])]


def passed_over(
    omitted: Sequence[Tracked], index: FindingIndex, log: Log, number: int, is_sure: bool
) -> set[Tracked]:
    """The blockers that iteration `number` does not close by leaving them off a list.

    Unless that `is_sure` to be of all that remains, each needs a word of its own fix. Else it is
    enough that none was last called unfixed, or is forgotten while others are taken up.
    """
    blockers, last = [entry for entry in omitted if entry.severity != "P2"], dict[Tracked, str]()
    for entry in blockers[:_FOLLOWED_MAX]:
        since = range((entry.transitions[0].iteration or 0) + 1, number + 1)
        told = (file for at, files in log.narratives.items() if at in since for file in files)
        lines = (line[:TEXT_MAX] for file in told for line in file.lines)
        last.update((entry, line) for line in lines if _speaks_of(line, entry))
    fixed = (e for e in index.distinct() if e.status == "resolved" and e.severity != "P2")
    if is_sure and not (last or any(fixed)):
        return set()
    settled = {entry: line for entry, line in last.items() if not is_unsettled(line)}
    return {
        e for e in blockers if e not in settled or not (is_sure or _tells_of_change(settled[e]))
    }


def _speaks_of(text: str, entry: Tracked) -> bool:
    """By its id, or by most of its title in one sentence."""
    title, ids = words_of(entry.titles[0]), set(map(id_key, ANY_ID.findall(text)))
    shared = max(len(title & words_of(sentence)) for sentence in text.split(". "))
    is_titled = shared >= max(2, len(title) * 2 / 3)
    return is_titled or not ids.isdisjoint(map(id_key, entry.aliases))
