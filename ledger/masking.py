"""Masks well-known credential shapes before hashing, since nothing can be removed afterwards.

A mask holds no quote, backslash or newline and removes none, so JSON stays valid and line
numbers stay true.
"""

import re
from functools import cache

MASK = b"[masked]"

# Each shape has literal prefixes, since a substring search is far faster than a pattern.
_TOKENS: tuple[tuple[tuple[bytes, ...], bytes], ...] = (
    ((b"AKIA", b"ASIA"), rb"A[KS]IA[A-Z2-7]{16}"),
    ((b"AIza",), rb"AIza[\w-]{35}"),
    ((b"ya29.",), rb"ya29\.[\w-]{30,}"),
    ((b"ghp_", b"gho_", b"ghu_", b"ghs_", b"ghr_"), rb"gh[pousr]_[A-Za-z0-9]{36,}"),
    ((b"github_pat_",), rb"github_pat_\w{40,}"),
    ((b"glpat-",), rb"glpat-[\w-]{20,}"),
    ((b"xox",), rb"xox[abeprs]-[0-9]+-[A-Za-z0-9-]{10,}"),
    ((b"k_live_",), rb"[sr]k_live_[A-Za-z0-9]{20,}"),
    ((b"sk-ant-", b"sk-proj-"), rb"sk-(?:ant-[a-z]+[0-9]{2}|proj)-[\w-]{32,}"),
    ((b"npm_",), rb"npm_[A-Za-z0-9]{36,}"),
    ((b"pypi-AgE",), rb"pypi-AgE[\w-]{50,}"),
    ((b"hf_",), rb"hf_[A-Za-z]{34}"),
    ((b"PRIVATE+KEY+",), rb"(?<=PRIVATE\+KEY\+)[^\s+\"\\]{1,255}\+[0-9a-f]{8}\+[A-Za-z0-9+/]{44}"),
    (
        (b"secret_access_key", b"SECRET_ACCESS_KEY", b"SecretAccessKey"),
        rb"((?i:secret_?access_?key)[\\\"' ]{0,4}[:=][\\\"' ]{0,4}(?<!\\))[A-Za-z0-9+/]{40}",
    ),
    ((b"AccountKey=",), rb"(AccountKey=)[A-Za-z0-9+/]{86}=="),
    (
        (b"postgres",),
        rb"(postgres(?:ql)?://[^\s:/@\"\\]{0,128}:)(?!\[masked\])[^\s/@\"\\]{1,256}(?=@)",
    ),
)

_KEY_WORDS = b"PRIVATE KEY"
# A block ends where its base64 does, so that a missing END line cannot swallow what follows.
_GAP = rb"(?:[\s>]|\\[nr])"
_KEY_HEADERS = rb"(?:" + _GAP + rb"++(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\\"]{0,120})*+"
_BASE64 = rb"(?:[A-Za-z0-9+/=]|\\/)"
_KEY_BLOCK = (
    rb"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----" + _KEY_HEADERS + rb")"
    rb"((?:" + _GAP + rb"*+" + _BASE64 + rb"{32,}+)++"
    rb"(?:(?:" + _GAP + rb"++" + _BASE64 + rb"++){1,2}(?=" + _GAP + rb"*+-----END))?)"
)


@cache
def _hints() -> list[re.Pattern[bytes]]:
    """Patterns that between them find every prefix, several times faster than a search for each.

    A pattern is quick if it opens with one fixed byte, so prefixes that hold the same rare byte
    share one, and look behind for what comes before it.
    """
    endings: dict[bytes, list[bytes]] = {}
    for prefix in (_KEY_WORDS, *(prefix for prefixes, _ in _TOKENS for prefix in prefixes)):
        rare = next((byte for byte in (b"_", b"-", b"A") if byte in prefix), prefix[:1])
        before, _, after = prefix.partition(rare)
        behind = b"(?<=%b)" % re.escape(prefix) if before else b""
        endings.setdefault(rare, []).append(re.escape(after) + behind)
    return [re.compile(b"%b(?:%b)" % (rare, b"|".join(ends))) for rare, ends in endings.items()]


def may_hold_credential(data: bytes) -> bool:
    return any(hint.search(data) for hint in _hints())


def mask(data: bytes) -> tuple[bytes, int]:
    """The masked bytes, and how many credentials were masked."""
    if not may_hold_credential(data):
        return data, 0
    total = 0
    if _KEY_WORDS in data:
        data, total = re.subn(_KEY_BLOCK, _mask_block, data)
    for prefixes, pattern in _TOKENS:
        for prefix in prefixes:
            if prefix in data:
                data, count = re.subn(pattern, _mask_token, data)
                total += count
                break
    return data, total


def _mask_token(match: re.Match[bytes]) -> bytes:
    if match.lastindex:
        return match[1] + MASK
    # The first letter may belong to an escape, as in "\npm_…" or "\rk_live_…".
    escaped = match.string[max(match.start() - 1, 0) : match.start()] == b"\\"
    return (match[0][:1] if escaped else b"") + MASK


def _mask_block(match: re.Match[bytes]) -> bytes:
    pattern = rb"(\\[nr])|" + _BASE64 + rb"+"
    return match[1] + re.sub(pattern, lambda part: part[1] or MASK, match[2])
