"""Findings as a comment for a pull request.

A forge finds mentions, references and links in text even after Markdown's escapes, but not in
code. So of recorded text only plain words are left as they are, and the rest is set as code.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from loopledger.projections.finding_tables import matched_by, set_aside, short_labels
from loopledger.projections.text import location, one_line
from loopledger.reducers.code.model import FALSE_STATES
from loopledger.reducers.findings import SEVERITIES, FindingsView, counts_text

# GitHub takes 65,536 characters. Bytes are counted, which are never fewer.
BYTES_MAX = 64_000
_FRAME_BYTES = 200
_TEXT_CHARS_MAX = 240
_NOTES_MAX = 8
_FOLDED_MAX = 50
_PIECE = re.compile(r"(?<!\S)`([^`]+)`([.,;:?]?)(?!\S)|(\S+?)([.,;:?]?)(?!\S)")
_WORD = re.compile(r"""[("']?[^\W_]+(?:['\u2019/-][^\W_]+)*[)"'!]?|[-=\u2013\u2014\u2026]""")
# A commit's id, and GH-12 or a tracker's key.
_REFERENCE = re.compile(r"[0-9a-f]{7}|[a-z0-9]-[0-9]", re.IGNORECASE)

Entry = Mapping[str, Any]


class Line(NamedTuple):
    commit: str
    path: str
    blob: str
    number: int | None


Links = Mapping[Line, str]


class _Part(NamedTuple):
    title: str
    entries: Sequence[Entry]
    folded: bool


def line_of(entry: Entry) -> Line | None:
    """Where a finding's lines were last seen as it cites them."""
    code = entry["code"]
    if code and code["state"] != "found":
        code = code["first"]
    if not (code and code["commit"] and code["path"] and code["blob"]):
        return None
    return Line(code["commit"], code["path"], code["blob"], code["line"])


def changes(
    diff: Mapping[str, Any],
    earlier: FindingsView,
    later: FindingsView,
    fail_on: str | None,
    links: Links,
) -> str:
    """From the document that `diff --json` prints."""
    worse = {entry["id"] for entry in diff["worse"]}
    edited = [one for one in diff["fixed"] if one["now"] and one["now"]["state"] != "unchecked"]
    unsure = [one for one in diff["fixed"] if not one["now"] or one["now"]["state"] == "unchecked"]
    parts = [
        _Part("New", diff["new"], False),
        _Part("Rated worse", diff["worse"], False),
        _Part("Fixed", edited, False),
        _Part("No longer reported; the code was not compared", unsure, True),
        _Part("No longer reported, though the lines did not change", diff["unreported"], True),
        _Part("Already there", [one for one in diff["persisting"] if one["id"] not in worse], True),
        _Part("Dismissed", diff["dismissed"], True),
    ]
    counts = f"{len(diff['new'])} new, " + f"{len(worse)} worse, " * bool(worse)
    counts += f"{len(edited)} fixed" if edited or not unsure else f"{len(unsure)} gone"
    if fail_on is None:
        head = [f"## Review: {counts}"]
    elif failures := diff["failures"]:
        head = [f"## Review fails at {fail_on}: {counts}"]
        head += [f"**Cause:** {_text(failure)}" for failure in failures[:_NOTES_MAX]]
    else:
        head = [f"## Review passes at {fail_on}: {counts}"]
    head.append(
        f"{_named(later)} against {_named(earlier)}. With what was already there, the verdict is "
        f"{later.headline()}: {counts_text(later.outstanding)}."
    )
    return _comment([*head, *_rests_on(later), *_caveats(diff["caveats"])], parts, links)


def findings(
    entries: Sequence[Entry], view: FindingsView | None, caveats: Mapping[str, str], links: Links
) -> str:
    """From the list that `findings --json` prints: of one run's `view`, or else of all runs."""
    head = ["## Findings"]
    if view:
        head = [f"## Review: {view.headline()}"]
        head.append(f"{_named(view)} has {counts_text(view.outstanding)} open.")
        head += _rests_on(view)
        if view.failed_gates:
            head.append(f"**Failed gates:** {_text(', '.join(view.failed_gates))}")
    active = [entry for entry in entries if entry["status"] == "active"]
    has_blocker = any(entry["severity"] != "P2" for entry in active)
    parts = [
        _Part(s, [one for one in active if one["severity"] == s], s == "P2" and has_blocker)
        for s in SEVERITIES
    ]
    for status in ("resolved", "dismissed"):
        parts.append(_Part(status.title(), [e for e in entries if e["status"] == status], True))
    head += [*_caveats(caveats), *([] if entries else ["No findings."])]
    return _comment(head, parts, links, with_run=view is None)


def _named(view: FindingsView) -> str:
    seen = view.code.subject
    return _code(view.run) + (f" ({seen})" if seen else "")


def _rests_on(view: FindingsView) -> list[str]:
    acts = ", ".join(set_aside(view))
    return [f"**Rests on:** {acts}"] if acts else []


def _caveats(caveats: Mapping[str, str]) -> Iterator[str]:
    for run, caveat in list(caveats.items())[:_NOTES_MAX]:
        yield f"**Note:** {_code(run)} may hold more than it lists: {_text(caveat)}"
    if len(caveats) > _NOTES_MAX:
        yield f"**Note:** so may {len(caveats) - _NOTES_MAX} more runs."


def _comment(head: list[str], parts: Iterable[_Part], links: Links, with_run: bool = False) -> str:
    """Earlier parts get the room first, and each says how many it left out."""
    parts = [part for part in parts if part.entries]
    short = short_labels(label for p in parts for one in p.entries for label in one["lineages"])
    blocks = list(head)
    room = BYTES_MAX - len("\n\n".join(head).encode()) - _FRAME_BYTES * len(parts)
    for title, entries, folded in parts:
        items = []
        for entry in entries[: _FOLDED_MAX if folded else None]:
            item = _item(entry, links, short, with_run)
            if (size := len(item.encode()) + 1) > room:
                break
            items.append(item)
            room -= size
        if more := len(entries) - len(items):
            items.append(f"- {more:,} not shown; `--json` lists all")
        title, listing = f"{title} ({len(entries):,})", "\n".join(items)
        if folded:
            blocks.append(f"<details><summary>{title}</summary>\n\n{listing}\n\n</details>")
        else:
            blocks.append(f"### {title}\n\n{listing}")
    return "\n\n".join(blocks) + "\n"


def _item(entry: Entry, links: Links, labels: Mapping[str, str], with_run: bool) -> str:
    was, code, line = entry.get("was", entry), entry["code"], line_of(entry)
    rating = f"**{entry['severity']}**"
    if was["severity"] != entry["severity"]:
        rating += f" (was {was['severity']})"
    rating += matched_by(entry)
    where = location(line.path, line.number) if line else location(entry["file"], entry["line"])
    if where:
        where = f"[{_code(where)}]({links[line]})" if line and line in links else _code(where)
    finders = ", ".join(labels[label] for label in entry["lineages"]) if len(labels) > 1 else ""
    facts = (
        f"{rating} {_text(entry['title'])}",
        where,
        "**the cited code is not there**" if code and code["state"] in FALSE_STATES else "",
        _text(" ".join(filter(None, (finders, entry["rule"])))),
        _code(entry["run"]) if with_run else "",
    )
    return "- " + " · ".join(filter(None, facts))


def _text(recorded: str) -> str:
    """Never to begin a line, where even a plain word could open a list."""

    def inert(piece: re.Match[str]) -> str:
        word, stop = piece[1] or piece[3], piece[2] or piece[4] or ""
        is_plain = piece[3] and _WORD.fullmatch(word) and not _REFERENCE.search(word)
        return (word if is_plain else _code(word)) + stop

    return _PIECE.sub(inert, _clipped(recorded))


def _code(recorded: str) -> str:
    text = _clipped(recorded) or " "
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _clipped(recorded: str) -> str:
    text = one_line(recorded)
    return text if len(text) <= _TEXT_CHARS_MAX else f"{text[: _TEXT_CHARS_MAX - 1]}…"
