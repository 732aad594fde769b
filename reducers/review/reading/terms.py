"""Text as a series of terms, each with the meanings that the table of words gives it."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import takewhile
from operator import attrgetter
from unicodedata import normalize

import msgspec

from loopledger.reducers.findings import SEVERITIES, Severity
from loopledger.reducers.review.reading.words import MEANINGS, NUMBERS

# Chinese, Japanese and Korean have no spaces to go by, so each character is a token.
CJK = "\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TOKEN = re.compile(
    rf"[^\W_{CJK}]+(?:\.[A-Za-z0-9]+)*|[{CJK}]|[-=]>|(?<!\S)--?(?!\S)|\*{{1,3}}"
    r"|[^\s\w\ufe0f`'\"“”‘’#>~-]"
)
_RANKS = {"level": 0, "demand": 2, "mark": 3, "vague": 4}
_ENDING_MAX = 3
_OF_LABEL = ("severity", "noun", "scale", "filler", "number", "symbol", "FAIL")


class Term(msgspec.Struct, frozen=True, gc=False):
    text: str
    meanings: frozenset[str]

    def means(self, *meanings: str) -> bool:
        return not self.meanings.isdisjoint(meanings)

    @property
    def severity(self) -> Severity | None:
        return next((severity for severity in SEVERITIES if severity in self.meanings), None)

    @property
    def off_scale(self) -> str | None:
        return None if self.text.upper().rstrip("S") in SEVERITIES else self.text

    @property
    def rank(self) -> int:
        """How surely it rates. The lowest is the surest."""
        return next((rank for meaning, rank in _RANKS.items() if meaning in self.meanings), 1)

    @property
    def number(self) -> int | None:
        word = self.text.lower()
        if word.isdecimal() and len(word) < 7:
            return int(word)
        return NUMBERS.index(word) if word in NUMBERS else None


Terms = Sequence[Term]
END = Term("", frozenset({"symbol", "stop"}))
_LISTED = [(key.split(), p.strip()) for key, text in MEANINGS.items() for p in text.split(",")]
_ENDED = re.compile(r"(\w+)\*")
_STEMS = {stem for _, phrase in _LISTED for stem in _ENDED.findall(phrase)}


@lru_cache(maxsize=1 << 15)
def _stem(token: str) -> str:
    word = token.casefold()
    if word in _UNSTEMMED:
        return word
    for cut in range(min(_ENDING_MAX + 1, len(word))):
        if word[: len(word) - cut] in _STEMS:
            return word[: len(word) - cut]
    return word[:-1] if len(word) > 3 and word[-1] == "s" and word[-2] != "s" else word


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(normalize("NFKC", text).replace("n't", " not").replace("n’t", " not"))


def _phrases() -> dict[tuple[str, ...], frozenset[str]]:
    found: dict[tuple[str, ...], frozenset[str]] = {}
    for meanings, phrase in (*_LISTED, *((["number"], word) for word in NUMBERS)):
        key = tuple(map(_stem, _tokens(_ENDED.sub(r"\1", phrase))))
        implied = ["severity"] * (meanings[0] in SEVERITIES)
        implied += ["symbol"] * (not any(map(str.isalnum, phrase)) or phrase == "[x]")
        found[key] = found.get(key, frozenset()).union(meanings, implied)
    return found


# The ending of another word must not swallow one that is listed in full.
_UNSTEMMED = {"критичность", "серьезность", "серьёзность", "важность"}
_PHRASES = _phrases()
_LONGEST = {key[:2]: len(key) for key in sorted(_PHRASES, key=len)}
_NUMBER, _SYMBOL, _UNKNOWN = frozenset({"number"}), frozenset({"symbol"}), frozenset({"unknown"})


@lru_cache(maxsize=4096)
def terms_of(text: str) -> Terms:
    tokens = _tokens(text)
    stems, terms, at = tuple(map(_stem, tokens)), list[Term](), 0
    while at < len(tokens):
        size = min(_LONGEST.get(stems[at : at + 2], 1), len(tokens) - at)
        while size > 1 and stems[at : at + size] not in _PHRASES:
            size -= 1
        if size > 1:
            joint = " " if tokens[at] < "\u3040" else ""
            terms.append(Term(joint.join(tokens[at : at + size]), _PHRASES[stems[at : at + size]]))
        else:
            term = _term(tokens[at])
            terms.append(_scored(term, terms[-5:]) if term.meanings is _NUMBER else term)
        at += size
    return tuple(terms)


@lru_cache(maxsize=1 << 15)
def _term(token: str) -> Term:
    if token.replace(".", "", 1).isdecimal():
        return Term(token, _NUMBER)
    return Term(token, _PHRASES.get((_stem(token),), _UNKNOWN if token[0].isalnum() else _SYMBOL))


def _scored(number: Term, before: Terms) -> Term:
    """A CVSS score of 7 or more is a severity."""
    if not (has(before, "cvss") and 7 <= (score := float(number.text[:4])) <= 10):
        return number
    return Term(number.text, frozenset({"P0" if score >= 9 else "P1", "severity", "mark"}))


class Sieve:
    """Tells quickly, without making terms, whether a text could hold one of some meanings."""

    def __init__(self, *meanings: str, but: str = "") -> None:
        self._phrases: dict[str, list[frozenset[str]]] = {}
        for key, found in _PHRASES.items():
            if not found.isdisjoint(meanings) and (but not in found or "strong" in found):
                words = [stem for stem in key if stem.isalnum()] or key
                self._phrases.setdefault(max(words, key=len), []).append(frozenset(words))

    def passes(self, text: str) -> bool:
        text = text.replace("—", " ").replace("n't", " not")
        tokens = text.encode().translate(_SPACES).decode().split() if text.isascii() else None
        stems = set(map(_stem, tokens or _tokens(text)))
        met = self._phrases.keys() & stems
        return any(phrase <= stems for stem in met for phrase in self._phrases[stem])


RATING = Sieve("severity", "cvss")
_MEANINGS_OF = attrgetter("meanings")
_SPACES = bytes(code if chr(code).isalnum() else 32 for code in range(256))


def has(terms: Iterable[Term], *meanings: str) -> bool:
    return not all(map(frozenset(meanings).isdisjoint, map(_MEANINGS_OF, terms)))


def until(terms: Iterable[Term], *meanings: str) -> list[Term]:
    return list(takewhile(lambda term: term.meanings.isdisjoint(meanings), terms))


def words_in(terms: Iterable[Term]) -> list[Term]:
    return [term for term in terms if "symbol" not in term.meanings]


def size_of(text: str) -> int:
    """In words, taking two characters of a script without spaces for one."""
    unspaced = 0 if text.isascii() else sum("\u3040" <= char <= "\u9fff" for char in text)
    return len(text.split()) + unspaced // 2


def rating_in(terms: Terms) -> Term | None:
    """The surest severity. Of neighbours, as in `Medium-High` or `Critical / High`, the worse."""
    rated = [(term.rank, at) for at, term in enumerate(terms) if "severity" in term.meanings]
    if not rated:
        return None
    rank, first = min(rated)
    joined = takewhile(lambda term: term.means("severity", "and"), terms[first:])
    alike = (term for term in joined if term.severity and term.rank == rank)
    return min(alike, key=lambda term: term.severity or "P2")


def label_at_start(terms: Terms) -> Terms:
    """The opening terms that could belong to a label, such as `2 high-severity issues`."""
    allowed = (*_OF_LABEL, "aspect") if has(terms, "noun") else _OF_LABEL
    return list(takewhile(lambda term: term.means(*allowed), terms))


def is_label(terms: Terms) -> bool:
    """Whether the terms only name a severity or a list of findings, and state no defect."""
    return len(label_at_start(terms)) == len(terms) and has(terms, "severity", "noun")


def label_rating(text: str) -> Term | None:
    """The severity of a text that is a label, or whose first such part is: `LOW / old code`."""
    for part in (text, *re.split(r"[,;/|(]| [-—–] ", text)[:4]) if RATING.passes(text) else ():
        terms = terms_of(part[:80])
        if len({term.severity for term in terms} - {None}) == len(SEVERITIES):
            return None  # It names the scale.
        if is_label(terms) and (rating := rating_in(terms)):
            return rating
    return None
