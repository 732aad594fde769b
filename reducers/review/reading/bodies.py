"""What a finding's source says of it, as Markdown: its description and its recommendation.

Nothing here decides a verdict, so a text is kept as it was written unless another field has it.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from loopledger.reducers.deeploop.fields import snake
from loopledger.reducers.review.reading.blocks import Block, is_labelled, role_of
from loopledger.reducers.review.reading.lead import Lead, read_lead
from loopledger.reducers.review.reading.outcomes import is_remedy
from loopledger.reducers.review.reading.terms import RATING, size_of
from loopledger.reducers.review.reading.vocabulary import shortened

BODY_MAX = 20_000
_INLINE_FIX = re.compile(r"\s*\b(?:(?:Suggested|Recommended) fix|Fix|Recommendation|Remediation): ")
_TELLING = ("claim", "evidence", "impact")
_SHORT = 4  # A field of no more words than this only holds a value.
_NESTING_MAX = 3


def body_of_item(item: Block, lead: Lead, title: str) -> tuple[str, str]:
    """A fix runs on to the next label that is no deeper."""
    detail, *fix = _INLINE_FIX.split(lead.detail + item.overflow, maxsplit=1)
    told, opened = [detail], None
    for block in (*([item] if item.role and not lead.title else []), *_below(item)):
        is_fix = block.role in ("fix", "applied") or (
            block.role == "resolution" and is_remedy(block.value)
        )
        if not (opened and block.depth > opened.depth and not block.role) and is_labelled(block):
            opened = block if is_fix else None
        if opened:
            fix.append(block.value + block.overflow if is_fix and not fix else block.written)
        elif block.role in _TELLING and not any(told):
            told = [block.value + block.overflow] if block.value != title else told
        elif _adds_to_value(block) if title else _could_be_title(block):
            told.append(block.written)
    return _whole(told, "\n"), _whole(fix, "\n")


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
    most = 1 if block.role in ("place", "note") else _SHORT
    is_value = block.role == "title" or size_of(block.value) <= most
    return block.role in (None, *_TELLING) or not is_value


def _could_be_title(block: Block) -> bool:
    """A finding with no title is named by how its description begins."""
    is_value = is_labelled(block) and size_of(block.text) <= _SHORT
    return block.role in _TELLING or not (block.role or is_value)


def body_of_row(fields: Mapping[str, Any], claim: str, taken: Iterable[str]) -> tuple[str, str]:
    """The claim, then every other key that tells something, but for the values that are `taken`."""
    told, fix, known = [claim], [], {claim, *taken}
    for key, value in fields.items():
        name = snake(key[:80]).replace("_", " ")
        role, texts = role_of(name), [text for text in _strings(value, 0) if text not in known]
        text = "\n".join(f"- {text}" for text in texts) if texts[1:] else "".join(texts)
        if role == "fix":
            fix.append(text)
        elif text and (role in _TELLING or size_of(text) > _SHORT):
            told.append(f"{name.capitalize()}:{chr(10) if texts[1:] else ' '}{text}")
    return _whole(told, "\n\n"), _whole(fix, "\n\n")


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
    """Two accounts of one finding, unless one holds the other."""
    return second if first in second else _whole([first, second * (second not in first)], "\n\n")


def _whole(parts: Iterable[str], between: str) -> str:
    return shortened(between.join(filter(None, parts)).strip(), BODY_MAX)
