"""What a finding says, reduced to the parts that can be compared."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from math import isqrt
from typing import NamedTuple

import msgspec

from loopledger.reducers.findings import Finding

# Identity is settled by how a text opens, and a text may be very long.
_TITLE_CHARS_MAX = 400
_BODY_CHARS_MAX = 2000
_SPANS_MAX = 16
_FULL_WEIGHT = 10_000

_TOKEN = re.compile(r"[\w./\\:-]+")
_PATH = re.compile(r"(.*\.[A-Za-z]\w{0,5})(?::(\d{1,9})(?:-(\d{1,9})|:\d+)?)?")
_QUOTED = re.compile(r"`([^`]{1,60})`|(?<!\w)['\"]([^'\"\s]{1,60})['\"](?!\w)")
_NAME = re.compile(r"\w+(?:-\d+)?")
_CODE_LIKE = re.compile(r"[a-z][A-Z]|[^\W_]_[^\W_]|\d")
_WORD = re.compile(r"[A-Z]{2,}\d*(?![a-z])|[A-Z]?[^\W_A-Z]+|[A-Z]")
_CONTRACTED_NOT = re.compile(r"\b(?:ca|wo)n['\u2019]t\b|n['\u2019]t\b", re.IGNORECASE)
_SUFFIXES = ("ations", "ation", "ating", "ated", "ates", "ate", "ions", "ion", "ing", "ed", "ly")
_STEM_CHARS_MIN = 3

_FILLER = frozenset(
    """a about actually after again all already also an and any are as at be because been before
    being both but by can consider could detected did do does due each either even every evidence
    for found from had has have how identified if impact in instead into is issue it its just may
    might of on only or other over own per possible possibly potential potentially probable rather
    remediation s same should so some still such than that the their them then there these they
    this those though through to too under up use used uses using via was were what when where
    whether which while who will with would yet""".split()  # noqa: SIM905
)
# Words that reviewers use for one another. The first of each row stands for the rest.
_SYNONYMS = (
    "missing absent cannot lack lacking lacks never no none not omit omits omitted without",
    "limit bound bounded bounds cap capped ceiling limited limits max maximum",
    "check validate validated validates validating validation verified verifies verify",
    "expose exposed exposes exposure leak leaked leaking leaks",
    "wrong incorrect incorrectly invalid",
    "stale obsolete outdated",
    "weak insecure unsafe",
    "build builds building built construct constructed construction constructs",
    "doc docs documentation documents",
    "parameter arg args argument arguments param parameters params",
)
_CANONICAL = {word: row.split()[0] for row in _SYNONYMS for word in row.split()}


class Span(NamedTuple):
    """Lines of a file, which is known by its last name alone."""

    file: str
    first: int
    last: int


class Features(msgspec.Struct, frozen=True, gc=False):
    """`wording` is the title, `phrase` its word stems in order, and `names` the code it names.

    `body` has the stems of the description and recommendation, which `vocabulary` and `all_names`
    take in too. `cited` and `spans` are the files and lines that the finding points at.
    """

    wording: str
    phrase: tuple[str, ...]
    words: frozenset[str]
    names: frozenset[str]
    body: frozenset[str]
    vocabulary: frozenset[str]
    all_names: frozenset[str]
    cited: frozenset[str]
    spans: tuple[Span, ...]
    path: tuple[str, ...]
    line: int | None
    end_line: int | None
    rule: str | None
    weights: dict[str, int]

    @property
    def is_negative(self) -> bool:
        return _stem("not") in self.words

    def share(self, words: frozenset[str], within: frozenset[str]) -> float:
        """How much of some words of this finding, by weight, is among other words."""
        weigh = self.weights.__getitem__
        return sum(map(weigh, words & within)) / (sum(map(weigh, words)) or 1)


def features_of(findings: Sequence[Finding], owners: Sequence[str]) -> list[Features]:
    """A word weighs less, the more findings of its own lineage use it: it is the topic.

    No other lineage counts, so adding one to a merge leaves the judgement of a pair as it was.
    """
    weights: dict[str, dict[str, int]] = {owner: {} for owner in owners}
    features = [_features(one, weights[owner]) for one, owner in zip(findings, owners, strict=True)]
    uses = Counter(
        (o, word) for one, o in zip(features, owners, strict=True) for word in one.vocabulary
    )
    for (owner, word), count in uses.items():
        # Whole numbers, whose sum is the same in any order.
        weights[owner][word] = isqrt(_FULL_WEIGHT**2 // count)
    return features


def _features(finding: Finding, weights: dict[str, int]) -> Features:
    # A run's own id may stand in for a title, and says nothing: other runs use it too.
    whole = "" if finding.title in finding.aliases and not finding.rule else finding.title
    title, in_title = _without_paths(whole[:_TITLE_CHARS_MAX])
    texts = finding.description[:_BODY_CHARS_MAX], finding.recommendation[:_TITLE_CHARS_MAX]
    body, in_body = _without_paths(" ".join(texts).strip())
    phrase, path = _stems(title), path_of(finding.file)
    names = _names(title) | {span.file for span in in_title if (span.file,) != path[-1:]}
    words, body_words = frozenset(phrase), frozenset(_stems(body))
    end_line = finding.line and max(finding.line, finding.end_line or 0)
    own = [Span(file, finding.line or 0, end_line or 0) for file in path[-1:]]
    spans = list(dict.fromkeys((*own, *in_title, *in_body)))[:_SPANS_MAX]
    return Features(
        wording=wording_of(whole),
        phrase=phrase,
        words=words,
        names=names,
        body=body_words,
        vocabulary=words | body_words if body else words,
        all_names=names | _names(body) if body else names,
        cited=frozenset(span.file for span in spans),
        spans=tuple(span for span in spans if span.first),
        path=path,
        line=finding.line,
        end_line=end_line,
        rule=finding.rule,
        weights=weights,
    )


def wording_of(title: str) -> str:
    """A title without the case, spacing, code marks and full stop that vary between writers."""
    return " ".join(title.replace("`", "").casefold().split()).rstrip(".")


def path_of(file: str | None) -> tuple[str, ...]:
    return tuple(s for s in (file or "").replace("\\", "/").split("/") if s not in ("", "."))


def _without_paths(text: str) -> tuple[str, list[Span]]:
    """The text without its paths, whose folders would pass for agreement, and what they cite."""
    spans: list[Span] = []

    def take_out(match: re.Match[str]) -> str:
        token = match[0].rstrip(".:")
        path = _PATH.fullmatch(token) if "." in token and ("/" in token or ":" in token) else None
        if path is None:
            return match[0]
        spans.append(Span(path_of(path[1])[-1], int(path[2] or 0), int(path[3] or path[2] or 0)))
        return ""

    return _TOKEN.sub(take_out, text), spans


def _names(text: str) -> frozenset[str]:
    quoted = " ".join(ticked or plain for ticked, plain in _QUOTED.findall(text))
    bare = (name for name in _NAME.findall(text) if _CODE_LIKE.search(name))
    return frozenset(name.casefold().replace("_", "") for name in (*_NAME.findall(quoted), *bare))


def _stems(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(_stem, _WORD.findall(_CONTRACTED_NOT.sub(" not", text)))))


@lru_cache(maxsize=1 << 16)
def _stem(word: str) -> str:
    word = word.casefold()
    if word in _FILLER:
        return ""
    word = _CANONICAL.get(word, word)
    if word.endswith(("ies", "ied")):
        word = word[:-3] + "y"
    for suffix in (*_SUFFIXES, *(() if word.endswith("ss") else ("es", "s")), "e"):
        if word.endswith(suffix) and len(word) - len(suffix) >= _STEM_CHARS_MIN:
            word = word.removesuffix(suffix)
            break
    doubled = len(word) > _STEM_CHARS_MIN and word[-1] == word[-2] and word[-1].isalpha()
    return word[:-1] if doubled else word
