"""What a finding's source says of it, as Markdown: its description and its recommendation.

A text is kept as it was written, unless another field of the finding has it.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from textwrap import dedent
from typing import Any

from loopledger.reducers.review.reading.blocks import Block, is_labelled, role_of
from loopledger.reducers.review.reading.lead import Lead, read_lead
from loopledger.reducers.review.reading.outcomes import is_remedy
from loopledger.reducers.review.reading.terms import RATING, size_of
from loopledger.reducers.review.reading.vocabulary import TITLE_MAX, shortened, spaced

BODY_MAX = 20_000
_INLINE_FIX = re.compile(r" ?\b(?:(?:Suggested|Recommended) fix|Fix|Recommendation|Remediation): ")
_LABEL = re.compile(r"\A[\w ]{1,30}:\s")
_TELLING = ("claim", "evidence", "impact")
_SHORT = 4  # A field of no more words than this only holds a value.
_NESTING_MAX = 3


def body_of_item(item: Block, lead: Lead, title: str) -> tuple[str, str]:
    """The first field of each loses its label."""
    detail, *fix = _INLINE_FIX.split(lead.detail + item.overflow, maxsplit=1)
    told, ranges, opened = [detail], list[str](), None
    for block in (*([item] if item.role and not lead.title else []), *_below(item)):
        if _is_fix(block):
            opened = block
            fix.append(block.written if fix else block.value + block.overflow)
        elif opened := opened if opened and _goes_on(block, opened, any(fix)) else None:
            fix.append(block.written)
        elif block.role in _TELLING and not any(told):
            told = [block.value + block.overflow] if block.value != title else told
        elif _adds_to_value(block):
            (ranges if block.role == "lines" else told).append(block.written)
    return _in_lines(told + ranges), _in_lines(fix)


def _is_fix(block: Block) -> bool:
    role = role_of(block.text) if block.kind == "heading" else block.role
    return role in ("fix", "applied") or (role == "resolution" and is_remedy(block.value))


def _goes_on(block: Block, fix: Block, has_begun: bool) -> bool:
    """A fix takes what is deeper, and what follows up to the next field. `After:` is none."""
    if block.role or block.kind == "heading":
        return False
    is_field = has_begun and is_labelled(block) and not block.text.rstrip("*").endswith(":")
    return block.depth > fix.depth or not (is_field or fix.kind == "bullet")


def _below(block: Block) -> Iterator[Block]:
    """All that stands under a block, but for other items."""
    for child in block.children:
        is_plain = (
            child.role or child.kind in ("code", "row") or not RATING.passes(child.text[:120])
        )
        lead = Lead() if is_plain else read_lead(child.text)
        if not (lead.rating and (lead.alias or child.kind == "heading") and not lead.refers):
            yield child
            yield from _below(child) if child.kind != "row" else ()


def _adds_to_value(block: Block) -> bool:
    """`File: a.py:3` does not, but a list of files does, as does a severity with its reason."""
    most = 1 if block.role in ("place", "lines", "note") else _SHORT
    is_value = block.role == "title" or size_of(block.value) <= most
    return block.role in (None, *_TELLING) or not is_value


def body_of_row(fields: Mapping[str, Any], claim: str, taken: Iterable[str]) -> tuple[str, str]:
    """The claim, then every other key that tells something, but for the values that are `taken`."""
    told, fix, known = [claim], [], {claim, *taken}
    for key, value in fields.items():
        name = spaced(key)
        role, texts = role_of(name), [text for text in _strings(value, 0) if text not in known]
        text = "\n".join(f"- {text}" for text in texts) if texts[1:] else "".join(texts)
        if role == "fix":
            fix.append(text)
        elif text and (role in _TELLING or size_of(text) > _SHORT):
            told.append(name.capitalize() + (":\n" if texts[1:] else ": ") + text)
    return _in_paragraphs(told), _in_paragraphs(fix)


def _strings(value: object, depth: int) -> Iterator[str]:
    if isinstance(value, str) and value.strip():
        yield value.strip()
    elif isinstance(value, list) and depth < _NESTING_MAX:
        yield from (text for item in value for text in _strings(item, depth + 1))
    elif isinstance(value, dict) and depth < _NESTING_MAX:
        parts = ((key, str(v) if type(v) is int else v) for key, v in value.items())
        said = ", ".join(f"{key}: {text}" for key, v in parts for text in _strings(v, depth + 1))
        yield from filter(None, [said])


def joined(first: str, second: str) -> str:
    """Two accounts of one finding, less the paragraphs of the first that the second repeats."""
    if second in first or len(first) > BODY_MAX - TITLE_MAX:
        return first
    known = _letters(second)
    if known in _letters(first):
        return first
    parts = ((part, _letters(_LABEL.sub("", part))) for part in first.split("\n\n"))
    return _in_paragraphs([*(part for part, said in parts if said not in known), second])


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


def _in_lines(parts: list[str]) -> str:
    """All but the first stand as they did in the source, however deep that was."""
    return shortened("\n".join([*parts[:1], dedent("\n".join(parts[1:]))]).strip(), BODY_MAX)


def _in_paragraphs(parts: Iterable[str]) -> str:
    return shortened("\n\n".join(filter(None, parts)), BODY_MAX)
