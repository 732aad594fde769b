"""What a finding says, reduced to the parts that can be compared."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import chain
from math import hypot, log, sqrt
from typing import NamedTuple, Protocol

import msgspec

from loopledger.reducers.findings import Finding
from loopledger.reducers.identity.places import Place, path_of, place_of
from loopledger.reducers.markdown import code_blocks

# A text opens with its defect. What follows is context, which other defects of that code share.
_TEXT_CHARS_MAX = 400
# Rarity is taken as if the merge had this many more findings, so that a small one has weights.
_UNSEEN_FINDINGS = 100
# Every text counts as this many words longer: two short ones agree by chance more easily.
_PADDING_WORDS = 6
# Descriptions of two defects in one piece of code share much, so their agreement counts for less.
_DESCRIPTION_WORTH = 0.64
_DESCRIPTION_WORDS_MIN = 10

_TOKEN = re.compile(r"`\w+`|[\w./\\:-]+")
_PATH = re.compile(r"(.*\.[A-Za-z]\w{0,5})(?::\d{1,9}(?:[-:]\d{1,9})?)?")
_NAME = re.compile(r"\w+(?:-\d+)?")
_CODE_LIKE = re.compile(r"[a-z][A-Z]|[^\W_]_[^\W_]|\d")
_WORD = re.compile(r"[A-Z]{2,}\d*(?![a-z])|[A-Z]?[^\W_A-Z]+|[A-Z]")
_CONTRACTED_NOT = re.compile(r"\b(?:ca|wo)n['\u2019]t\b|n['\u2019]t\b", re.IGNORECASE)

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

Weights = Mapping[str, float]


class Features(msgspec.Struct, frozen=True, gc=False):
    """A term is a word's stem or a whole identifier. `title` and `text` weigh their terms.

    `phrase` has the title's stems in order, `words` all its terms, `names` its identifiers and
    files, and `code` those with their stems. `body` has the terms of the description and
    recommendation, and `cited` every file named.
    """

    written: str
    wording: str
    phrase: tuple[str, ...]
    words: frozenset[str]
    names: frozenset[str]
    code: frozenset[str]
    body: frozenset[str]
    cited: frozenset[str]
    place: Place
    rule: str | None
    title: Weights = {}
    text: Weights = {}

    @property
    def is_negative(self) -> bool:
        return _stem("not") in self.words


class _Token(NamedTuple):
    stems: tuple[str, ...]
    terms: tuple[str, ...]
    names: tuple[str, ...]
    file: str = ""


class _Said(NamedTuple):
    """All that counts of a finding. Lineages often say the same, which is then read once."""

    title: str
    described: str
    place: Place
    rule: str | None


def features_of(findings: Sequence[Finding]) -> list[Features]:
    """Weights are TF-IDF over all these findings, with the title counted twice."""
    said = [*map(_said, findings)]
    read = {one: _read(one) for one in dict.fromkeys(said)}
    uses = Counter(chain.from_iterable(read[one][0].words | read[one][0].body for one in said))
    rarity = {term: log((len(findings) + _UNSEEN_FINDINGS) / n) for term, n in uses.items()}
    weighed = {}
    for key, (one, title, body) in read.items():
        in_title = _weigh(title, rarity, len(one.words) / (len(one.words) + _PADDING_WORDS))
        in_text = _weigh([*title, *title, *body], rarity, _DESCRIPTION_WORTH) if body else in_title
        weighed[key] = msgspec.structs.replace(one, title=in_title, text=in_text)
    return [weighed[one] for one in said]


def shared_words(a: Features, b: Features) -> list[str]:
    """The words of one title, as written, that the other finding has too. Most telling first."""
    words = {_token(word).terms: word.strip("`.:-") for word in _split(a.written)}
    words.pop((_stem("not"),), None)  # One says "never" and the other "without": that is no reason.
    shared = [terms for terms in words if terms and all(map(b.text.__contains__, terms))]
    shared.sort(key=lambda terms: -sum(a.title.get(term, 0) for term in terms))
    return [words[terms] for terms in shared]


def have_one_title(a: Features, b: Features) -> bool:
    return bool(a.wording) and a.wording == b.wording


def are_described(a: Features, b: Features) -> bool:
    return len(a.body) >= _DESCRIPTION_WORDS_MIN and len(b.body) >= _DESCRIPTION_WORDS_MIN


def wording_of(title: str) -> str:
    """A title without the case, spacing, code marks and full stop that vary between writers."""
    return " ".join(title.replace("`", "").casefold().split()).rstrip(".")


def _weigh(terms: Sequence[str], rarity: Weights, worth: float) -> Weights:
    """Scaled so that the text's product with itself is `worth`."""
    weights = {term: rarity[term] for term in terms}
    if len(weights) < len(terms):
        weights = {term: (1 + log(n)) * rarity[term] for term, n in Counter(terms).items()}
    scale = sqrt(worth) / (hypot(*weights.values()) or 1)
    return {term: weight * scale for term, weight in weights.items()}


def _prose(text: str) -> str:
    """Without its blocks of code, since reports of different defects quote the same lines."""
    lines = text.split("\n")
    for first, last in reversed(code_blocks(lines).items()):
        del lines[first : last + 1]
    return "\n".join(lines)


def _said(finding: Finding) -> _Said:
    # A run's own id may stand in for a title, and says nothing: other runs use it too.
    title = "" if finding.title in finding.aliases and not finding.rule else finding.title
    texts = (
        _prose(text)[:_TEXT_CHARS_MAX] for text in (finding.description, finding.recommendation)
    )
    # A scanner describes its rule, and not this defect.
    return _Said(title, "" if finding.rule else " ".join(texts), place_of(finding), finding.rule)


def _read(said: _Said) -> tuple[Features, list[str], list[str]]:
    """Also the terms of its title and of its body, with repeats."""
    written, place = said.title[:_TEXT_CHARS_MAX], said.place
    title, body = ([*map(_token, _split(text))] for text in (written, said.described))
    cited = frozenset(token.file for token in (*title, *body) if token.file)
    if cited and place.path:  # Its own file is its place, and would count twice as a word.
        title, body = ([t for t in some if t.file != place.path[-1]] for some in (title, body))
    in_title, in_body = ([term for t in some for term in t.terms] for some in (title, body))
    features = Features(
        written=written,
        wording=wording_of(said.title),
        phrase=tuple([stem for token in title for stem in token.stems]),
        words=frozenset(in_title),
        names=frozenset([name for token in title for name in token.names]),
        code=frozenset([term for token in title if token.names for term in token.terms]),
        body=frozenset(in_body),
        cited=cited,
        place=place,
        rule=said.rule,
    )
    return features, in_title, in_body


def _split(text: str) -> list[str]:
    if "C#" in text or "C++" in text:
        text = text.replace("C#", "csharp").replace("C++", "cpp")
    has_apostrophe = "'" in text or "\u2019" in text
    return _TOKEN.findall(_CONTRACTED_NOT.sub(" not", text) if has_apostrophe else text)


@lru_cache(maxsize=1 << 16)
def _token(text: str) -> _Token:
    text = text.rstrip(".:")
    if "." in text and ("/" in text or ":" in text) and (path := _PATH.fullmatch(text)):
        file = path_of(path[1])[-1]  # Folders would pass for agreement.
        return _Token((file,), (file,), (file,), file)
    stems = tuple(filter(None, map(_stem, _WORD.findall(text))))
    names = tuple(_identifiers(text))
    if text.startswith("`") and not names:
        stems = stems or (text.strip("`"),)
        return _Token(stems, stems, stems)
    return _Token(stems, (*stems, *(name for name in names if name not in stems)), names)


def _identifiers(text: str) -> Iterator[str]:
    """`find_order` and `findOrder` are one."""
    for name in filter(_CODE_LIKE.search, _NAME.findall(text)):
        yield name.casefold().replace("_", "")


@lru_cache(maxsize=1 << 16)
def _stem(word: str) -> str:
    word = word.casefold()
    return "" if word in _FILLER else _stemmer().stemWord(_CANONICAL.get(word, word))


class _Stemmer(Protocol):
    def stemWord(self, word: str) -> str: ...


@cache
def _stemmer() -> _Stemmer:
    """Loaded late, since most commands import this module and stem nothing."""
    from Stemmer import Stemmer

    stemmer: _Stemmer = Stemmer("english", 0)
    return stemmer
