"""Masks well-known credential shapes before hashing, so that they are never stored.

A mask holds no quote, backslash or newline and removes no quote or newline, so JSON stays valid
and line numbers stay true.
"""

import re
from functools import cache

from loopledger.ledger.credentials import SHAPES

MASK = b"[masked]"

_KEY_WORDS = b"PRIVATE KEY"
_BASE64 = rb"(?:[A-Za-z0-9+/=]|\\{1,3}/)"
# Between two lines of a key: a break, escaped any number of times, and the marks of a diff, a
# quotation, a comment, a numbered listing or a string in source code.
_GAP = (
    rb"(?:[\s>\"',#*|]|\\{1,8}[nrt\"]|-(?!----[BE])|(?:[0-9]{1,6}+:?|\+|//)(?![\w+/=])"
    rb"|[0-9]{1,6}:){0,200}+"
)
_HEADERS = rb"(?:%b(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\\"]{0,120})*+" % _GAP
_ANY_GAP = rb"(?:(?!-----[BE]|%b{60})(?s:.)){0,400}+" % _BASE64
# With its END line, anything may stand before each line of a key. Without, the key ends where
# its base64 does, so that it cannot swallow what follows.
_KEY_BLOCK = (
    rb"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----%(headers)b)"
    rb"((?:%(any)b%(base64)b{60,}+)++%(any)b(?=-----END)"
    rb"|(?:%(gap)b%(base64)b{32,}+(?![._]\w))++"
    rb"(?:(?:%(gap)b%(base64)b++){1,2}%(gap)b(?=-----END))?)"
) % {b"headers": _HEADERS, b"any": _ANY_GAP, b"gap": _GAP, b"base64": _BASE64}
_RUN_OR_ESCAPE = rb"((?:[A-Za-z0-9+/=]|\\++/)++)|\\++(?:u[0-9a-fA-F]{4}|[^\\])?"
_LINE_END = rb"(?:[ \"',+]|\\+\")*+(?:[\r\n]|\\+[nr])|%b\Z" % _GAP
_JSON_SCALAR = rb"true|false|null|[0-9eE+]+"
_KEY_LINE_BYTES_MIN = 32


@cache
def _hints() -> list[tuple[int, re.Pattern[bytes]]]:
    """Patterns that between them find every hint, several times faster than a search for each.

    A pattern is quick if it opens with one fixed byte, so hints that hold the same rare byte
    share one, and look behind for what comes before it. Each comes with that byte, whose absence
    is quicker still to see.
    """
    endings: dict[bytes, list[bytes]] = {}
    for hint in dict.fromkeys(hint for shape in SHAPES for hint in shape.hints.split()):
        rare = next((bytes([byte]) for byte in b"_-AET=." if byte in hint), hint[:1])
        before, _, after = hint.partition(rare)
        behind = b"(?<=%b)" % re.escape(hint) if before else b""
        endings.setdefault(rare, []).append(re.escape(after) + behind)
    return [
        (rare[0], re.compile(b"%b(?:%b)" % (re.escape(rare), b"|".join(ends))))
        for rare, ends in endings.items()
    ]


def may_hold_credential(data: bytes) -> bool:
    return any(hint.search(data) for rare, hint in _hints() if rare in data)


def mask(data: bytes) -> tuple[bytes, int]:
    """The masked bytes, and how many credentials were masked."""
    if not may_hold_credential(data):
        return data, 0
    total = 0
    if _KEY_WORDS in data:
        data, total = re.subn(_KEY_BLOCK, _mask_block, data)
    for shape in SHAPES:
        if any(hint in data for hint in shape.hints.split()):
            data, count = re.subn(shape.pattern, _mask_token, data)
            total += count
    return data, total


def _mask_token(match: re.Match[bytes]) -> bytes:
    if match.lastindex:
        return match[1] + MASK
    # The first letter may belong to an escape, as in "\npm_…" or "\rk_live_…".
    escaped = match.string[max(match.start() - 1, 0) : match.start()] == b"\\"
    return (match[0][:1] if escaped else b"") + MASK


def _mask_block(block: re.Match[bytes]) -> bytes:
    """Masks each long run of base64, and after the last of them each short one that ends a line."""
    body = block[2]
    runs = (run for run in re.finditer(_RUN_OR_ESCAPE, body) if run[1])
    tail = max((run.end() for run in runs if len(run[1]) >= _KEY_LINE_BYTES_MIN), default=0)

    def masked(run: re.Match[bytes]) -> bytes:
        if not run[1] or re.fullmatch(_JSON_SCALAR, run[1]):
            return run[0]
        is_last = run.start() > tail and re.compile(_LINE_END).match(body, run.end())
        return MASK if is_last or len(run[1]) >= _KEY_LINE_BYTES_MIN else run[0]

    return block[1] + re.sub(_RUN_OR_ESCAPE, masked, body)
