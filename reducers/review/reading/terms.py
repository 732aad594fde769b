"""Text as a series of terms, each with the meanings that the table of words gives it."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import dropwhile, takewhile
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
_HIGH_SCORE = re.compile(r"(?:[789]|10)(?:\.\d+)?")
_RANKS = {"level": 0, "demand": 2, "mark": 3, "vague": 4}
_ENDING_MAX = 3
_INVISIBLE = re.compile("[\u00ad\u200b\u200c\u200d\u2060\ufeff]")
_SPACES = bytes(code if chr(code).isalnum() else 32 for code in range(256))
_OF_LABEL = ("severity", "noun", "scale", "filler", "number", "symbol", "FAIL")


class Term(msgspec.Struct, frozen=True, gc=False):
    """`rank` is how surely it rates, and the lowest is the surest."""

    text: str
    meanings: frozenset[str]
    severity: Severity | None = None
    rank: int = 1
    number: int | None = None

    def means(self, *meanings: str) -> bool:
        return not self.meanings.isdisjoint(meanings)

    @property
    def off_scale(self) -> str | None:
        return None if self.text.upper().rstrip("S") in SEVERITIES else self.text


Terms = Sequence[Term]
END = Term("", frozenset({"symbol", "stop"}))
_LISTED = [(key.split(), p.strip()) for key, text in MEANINGS.items() for p in text.split(",")]
_ENDED = re.compile(r"(\w+)\*")
_STEMS = {stem for _, phrase in _LISTED for stem in _ENDED.findall(phrase)}
_IN_FULL = {phrase for _, phrase in _LISTED if not phrase.isascii()}


@lru_cache(maxsize=1 << 15)
def _stem(token: str) -> str:
    word = token.casefold()
    stems = (word[: len(word) - cut] for cut in range(_ENDING_MAX + 1) if word not in _IN_FULL)
    is_plural = len(word) > 3 and word[-1] == "s" and word[-2] != "s"
    return next(filter(_STEMS.__contains__, stems), word[:-1] if is_plural else word)


def _tokens(text: str) -> list[str]:
    shown = text if text.isascii() else _INVISIBLE.sub("", normalize("NFKC", text))
    return _TOKEN.findall(shown.replace("n't", " not").replace("n’t", " not"))


def _phrases() -> dict[tuple[str, ...], frozenset[str]]:
    found: dict[tuple[str, ...], frozenset[str]] = {}
    for meanings, phrase in (*_LISTED, *((["number"], word) for word in NUMBERS)):
        key = tuple(map(_stem, _tokens(_ENDED.sub(r"\1", phrase))))
        implied = ["severity"] * (meanings[0] in SEVERITIES)
        implied += ["symbol"] * (not any(map(str.isalnum, phrase)) or phrase == "[x]")
        found[key] = found.get(key, frozenset()).union(meanings, implied)
    return found


_PHRASES = _phrases()
_LONGEST = {key[:2]: len(key) for key in sorted(_PHRASES, key=len)}


@lru_cache(maxsize=4096)
def terms_of(text: str) -> Terms:
    tokens = _tokens(text)
    stems, terms, at = tuple(map(_stem, tokens)), list[Term](), 0
    while at < len(tokens):
        size = _LONGEST.get(stems[at : at + 2], 1)
        while size > 1 and (at + size > len(stems) or stems[at : at + size] not in _PHRASES):
            size -= 1
        written = (" " * (tokens[at] < "\u0900")).join(tokens[at : at + size])
        term = _term(written, stems[at : at + size])
        # A CVSS score of 7 or more is a severity.
        if written[0] in "1789" and _HIGH_SCORE.fullmatch(written) and has(terms[-5:], "cvss"):
            severity: Severity = "P0" if written[0] in "19" else "P1"
            term = Term(written, frozenset({severity, "severity", "mark", "demand"}), severity, 3)
        terms.append(term)
        at += size
    return tuple(terms)


@lru_cache(maxsize=1 << 15)
def _term(text: str, stems: tuple[str, ...]) -> Term:
    if text.replace(".", "", 1).isdecimal():
        number = int(text[:7]) if text.isdecimal() else None
        return Term(
            text, frozenset({"number", "zero"} if number == 0 else {"number"}), number=number
        )
    meanings = _PHRASES.get(stems, frozenset({"unknown" if text[0].isalnum() else "symbol"}))
    severity = next((severity for severity in SEVERITIES if severity in meanings), None)
    rank = next((rank for meaning, rank in _RANKS.items() if meaning in meanings), 1)
    number = NUMBERS.index(stems[0]) if "number" in meanings else None
    return Term(text, meanings, severity, rank, number)


class Sieve:
    """Tells quickly, without making terms, whether a text could hold one of some meanings."""

    def __init__(self, *meanings: str, but: str = "") -> None:
        self._phrases: dict[str, list[frozenset[str]]] = {}
        for key, found in _PHRASES.items():
            if not found.isdisjoint(meanings) and (but not in found or "strong" in found):
                words = [stem for stem in key if stem.isalnum()] or key
                self._phrases.setdefault(max(words, key=len), []).append(frozenset(words))
        self._keys = frozenset(self._phrases)

    def passes(self, text: str) -> bool:
        met = self._keys & (stems := _stems_in(text))
        return bool(met) and any(words <= stems for stem in met for words in self._phrases[stem])


@lru_cache(maxsize=1 << 13)  # A line meets several sieves, and iterations repeat their lines.
def _stems_in(text: str) -> frozenset[str]:
    text = text.replace("—", " ").replace("n't", " not")
    tokens = text.encode().translate(_SPACES).decode().split() if text.isascii() else _tokens(text)
    return frozenset(map(_stem, tokens))


RATING = Sieve("severity", "cvss")


def has(terms: Iterable[Term], *meanings: str) -> bool:
    for term in terms:  # noqa: SIM110 - a generator doubles the cost of the reader's commonest call
        if not term.meanings.isdisjoint(meanings):
            return True
    return False


def until(terms: Iterable[Term], *meanings: str) -> list[Term]:
    return list(takewhile(lambda term: term.meanings.isdisjoint(meanings), terms))


def past(terms: Iterable[Term], *meanings: str) -> list[Term]:
    return list(dropwhile(lambda term: term.means(*meanings), terms))


def words_in(terms: Iterable[Term]) -> list[Term]:
    return [term for term in terms if "symbol" not in term.meanings]


def size_of(text: str) -> int:
    """In words, taking two characters of a script without spaces for one."""
    unspaced = 0 if text.isascii() else sum("\u3040" <= char <= "\u9fff" for char in text)
    return len(text.split()) + unspaced // 2


def rating_in(terms: Terms) -> Term | None:
    """The surest severity. Of neighbours, as in `Medium-High` or `Critical / High`, the worse."""
    if not (rated := [(term.rank, at) for at, term in enumerate(terms) if term.severity]):
        return None
    rank, first = min(rated)
    joined = takewhile(lambda term: term.means("severity", "and", "becomes"), terms[first:])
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
