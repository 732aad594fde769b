"""The file and lines that a text cites. An append to a tied review loads this, so it is light."""

import re
from typing import Literal

import msgspec

from loopledger.reducers.findings import is_far

# Only the start of a line is searched, so no pattern's cost depends on the size of a file.
TEXT_MAX = 1500

# Web frameworks name folders `(shop)`, `[slug]` or `$id`.
_ROUTE = r"(?<=/)(?:\([\w.-]{1,60}\)(?=/)|\[{1,2}[\w.-]{1,60}\]{1,2})"
_TOKEN = re.compile(rf"(?:[^\s`'\"()\[\]<>|*;,（）：，。、]+|{_ROUTE})++")
_PATH = re.compile(
    r"(?:https?://[^\s]{1,200}?/blob/[^/]{1,80}/|[\w-]{2,20}:)?"
    r"((?:[A-Za-z]:)?[\w.~@+/\\-][\w.~@+/\\$()\[\]-]{0,400})"
    r"(?:(?::|#)L?(\d{1,8})(?:[-–]L?(\d{1,8}))?)?(?![A-Za-z0-9_/])"
)
_EXTENSION = re.compile(r"[\w.\]-]{2}\.[A-Za-z][A-Za-z0-9]{0,6}$|\w\.[a-z]{2,4}$")
_COMMON_FILE = re.compile(
    r"(?<=.)(?<!\bNode)(?<!\bNext)(?<!\bVue)\.(?:md|[cm]?[jt]sx?|py|jsonl?|ya?ml|toml|sh|go|rs|rb"
    r"|java|c|h|cpp|sql|css|html|txt|kt|cs|php|swift|vue)$"
)
# `a.py`, line 3
_LINE_IN_WORDS = re.compile(
    r"[`*]{0,3},? (?:\(|at |on )?(?i:lines?) (\d{1,8})(?:[-–](\d{1,8}))?\b\)?"
)
_WHOLE = re.compile(
    r"((?:[^`:;,()]|(?:^|(?<=/))\([\w.-]+\)(?=/)){1,400}?)"
    r"(?:(?::L?|#L)(\d{1,8})(?:[-–:]L?(\d{1,8}))?)?"
)
_LINES = re.compile(r"(?<![\w.-])L?(\d{1,8})(?:\s?[-–]\s?L?(\d{1,8}))?\b")
# From far to near.
Nearness = Literal["other file", "other line", "unknown", "same file", "same line"]


class Place(msgspec.Struct, frozen=True):
    file: str
    line: int | None = None
    end_line: int | None = None


def place_in(*texts: str) -> Place | None:
    """The first `path:line` in any of the texts, else the first path."""
    bare = None
    for text in texts:
        for token in _TOKEN.finditer(text, 0, TEXT_MAX):
            match = _PATH.match(token[0]) if "." in token[0] or "/" in token[0] else None
            if not match:
                continue
            path = match[1].rstrip(".")
            if match[2] and (_EXTENSION.search(path) or "/" in path):
                return _place(path, match[2], match[3])
            if bare is None and _COMMON_FILE.search(path):
                lines = _LINE_IN_WORDS.match(text, token.end())
                bare = _place(path, lines[1], lines[2]) if lines else Place(path)
    return bare


def named_place(file: str, lines: str = "") -> Place | None:
    """The value of a field that is meant to hold a path, so `Makefile` or `my file.py` is one."""
    file = file[:TEXT_MAX].strip("` ")
    if (said := _LINE_IN_WORDS.search(file)) and said.end() == len(file):
        file, lines = file[: said.start()], said[0]
    whole = _WHOLE.fullmatch(file)
    is_spaced = file.count(" ") < 3 and " and " not in file
    if whole and (" " not in file or (is_spaced and _EXTENSION.search(whole[1]))):
        place: Place | None = _place(whole[1], whole[2], whole[3])
    else:
        place = place_in(file)
    if place and place.file.isalpha() and (cited := place_in(*lines[:200].split()[:1])):
        return cited  # As after `File: several`.
    if place and place.line is None and (match := _LINES.search(lines[:200])):
        return _place(place.file, match[1], match[2])
    return place


def file_of_heading(heading: str) -> str | None:
    """The file with which it opens. `Express.js routes` names none."""
    if (place := place_in(heading)) is None:
        return None
    before, _, after = heading.partition(place.file)
    opens = "".join(filter(str.isalpha, before)).lower() in ("", "file")
    return place.file if opens and ("/" in place.file or not after.startswith(" ")) else None


def within(file: str, text: str) -> Place:
    """At the `line 3` of a text that stands under a heading with this file."""
    lines = _LINE_IN_WORDS.search(" " + text[:200].replace("*", "").replace(":", ""))
    return _place(file, lines[1], lines[2]) if lines else Place(file)


def _place(file: str, line: str | None, end: str | None) -> Place:
    first = int(line or 0) or None
    return Place(file, first, int(end) if first and end and int(end) > first else None)


def nearness(a: Place | None, b: Place | None) -> Nearness:
    """One path may be absolute, or cut short."""
    if a is None or b is None:
        return "unknown"
    short, long = sorted(("/" + place.file.removeprefix("./") for place in (a, b)), key=len)
    if not long.endswith(short):
        return "other file"
    return ("same line" if a.line == b.line else "other line") if a.line and b.line else "same file"


def are_apart(a: Place | None, b: Place | None, in_full: bool) -> bool:
    """Whether they are too far for a line that moved. Paths given `in_full` are not cut short."""
    if a is None or b is None:
        return False
    files = {place.file.removeprefix("./") for place in (a, b)}
    is_other = in_full and len(files) > 1 and not any(file[:1] in "/~" for file in files)
    return is_other or is_far(a.line, b.line)
