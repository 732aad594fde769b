"""Puts a judge's questions to the person at the terminal. It all goes to standard error."""

import sys
import threading
from collections.abc import Mapping
from typing import Any

from loopledger.reading.display import one_line, printable

_LINES_AROUND = 4


def ask(question: Mapping[str, Any], stop: threading.Event) -> dict[str, Any] | None:
    """None skips the question. `q`, or the end of the input, sets `stop`."""
    try:
        reply = (_pair if question["type"] == "pair" else _passage)(question)
        return reply and reply | {"reason": _input("Why? (optional)") or "answered at a terminal"}
    except EOFError:
        stop.set()
        return None


def _pair(question: Mapping[str, Any]) -> dict[str, Any] | None:
    for name in "ab":
        side = question[name]
        _show(f"\n{name.upper()}: {one_line(side['title'])}")
        _quote("   ", _place(side["file"], side["line"]), side["description"], side.get("code", ""))
    choice = _choice("Are they one defect?")
    return None if choice is None else {"same": choice}


def _passage(question: Mapping[str, Any]) -> dict[str, Any] | None:
    _show(f"\n{one_line(question['doubt'])}\n")
    _quote("  ", *question["before"].splitlines()[-_LINES_AROUND:])
    _quote("> ", question["text"])
    _quote("  ", *question["after"].splitlines()[:_LINES_AROUND])
    for known in question["known"]:
        _show(one_line(f"Known: {known['severity']} ({known['status']}) {known['title']}"))
    choice = _choice("Does the marked text report an open finding that is not known?")
    findings = []
    while choice and (line := _input("Severity and title, as in `P1 No limit` (Enter ends):")):
        severity, _, title = line.partition(" ")
        if severity.upper() in ("P0", "P1", "P2") and title.strip():
            file = _input("File and line (optional):")
            findings.append({"severity": severity.upper(), "title": title, "file": file})
        else:
            _show("Start with P0, P1 or P2, then a space and the title.")
    # "Yes" with nothing listed must not lift the doubt.
    return {"findings": findings} if findings or choice is False else None


def _choice(prompt: str) -> bool | None:
    while True:
        match _input(f"{prompt} [y]es, [n]o, [s]kip, [q]uit:").lower():
            case "y" | "yes":
                return True
            case "n" | "no":
                return False
            case "s" | "skip":
                return None
            case "q" | "quit":
                raise EOFError


def _place(file: str | None, line: int | None) -> str:
    return ":".join(str(part) for part in (file, line) if part)


def _quote(margin: str, *texts: str) -> None:
    """The margin keeps recorded text from passing for a prompt."""
    for line in (line for text in texts for line in text.splitlines()):
        _show(margin + line)


def _show(text: str) -> None:
    sys.stderr.write(printable(text) + "\n")


def _input(prompt: str) -> str:
    sys.stderr.write(f"{prompt} ")
    sys.stderr.flush()
    if not (line := sys.stdin.readline()):
        raise EOFError
    return line.strip()
