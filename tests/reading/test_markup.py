"""How a review was saved, formatted or copied does not change what it says."""

# One case a line reads best.
# ruff: noqa: E501

import re
import textwrap

import pytest

from tests.reading.support import counts, read, row
from tests.reading.test_reports import report

REVIEW = """\
# Review of the parcel service

I read the label printer and the depot sync, and the tests of both. Neither of them has any \
critical issues left from the spring, which is a relief.

## Findings

- [HIGH] `depot/sync.py:41` — A parcel that is scanned at two depots within one sync interval is \
billed by `charge_leg` for both of them
- [LOW] `labels/print.py:9` — The font size is a magic number

| Severity | Location | Finding |
|---|---|---|
| Major | `labels/zone.py:17` | Postcodes of islands get the mainland zone |
| Minor | `labels/zone.py:30` | The zone table is parsed for each label |

## Resolved

- [CRITICAL] `depot/auth.py:5` — Any driver can read the route of any other
"""
FOUND = {
    ("P1", "active", "depot/sync.py", 41): "A parcel that is scanned at two depots within one sync "
    "interval is billed by `charge_leg` for both of them",
    ("P2", "active", "labels/print.py", 9): "The font size is a magic number",
    ("P1", "active", "labels/zone.py", 17): "Postcodes of islands get the mainland zone",
    ("P2", "active", "labels/zone.py", 30): "The zone table is parsed for each label",
    ("P0", "resolved", "depot/auth.py", 5): "Any driver can read the route of any other",
}


def wrapped(text, width):
    return "\n".join(
        line
        if line.startswith("|")
        else textwrap.fill(line, width, subsequent_indent="  " * line.startswith("-"))
        for line in text.split("\n")
    )


def underlined(text):
    rule = {"#": "=", "##": "-"}
    return re.sub(r"(?m)^(#+) (.*)", lambda m: f"{m[2]}\n{rule[m[1]] * len(m[2])}", text)


def drawn(text, bar, top, middle):
    text = text.replace("|---|---|---|\n", "").replace("| Severity", f"{top}\n| Severity")
    return text.replace(" |\n", f" |\n{middle}\n").replace("|", bar)


SPELLINGS = {
    "as written": REVIEW,
    "underlined headings": underlined(REVIEW),
    "escaped brackets": re.sub(r"[\[\]]", r"\\\g<0>", REVIEW),
    "indented": textwrap.indent(REVIEW, "  "),
    "linked places": re.sub(r"`(\S+):(\d+)` —", r"[\1:\2](\1#L\2) —", REVIEW),
    "lines only in the links": re.sub(r"`(\w+/(\S+):\d+)` —", r"[\2](\1) —", REVIEW),
    "boxed table": drawn(REVIEW, "│", "┌──┬──┬──┐", "├──┼──┼──┤"),
    "grid table": drawn(REVIEW, "|", "+--+--+--+", "+--+--+--+"),
    **{f"wrapped at {width}": wrapped(REVIEW, width) for width in range(60, 101, 4)},
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_findings(spelling):
    view = report(SPELLINGS[spelling])
    assert {(f.severity, f.status, f.file, f.line): f.title for f in view.findings} == FOUND
    assert not view.doubts


@pytest.mark.parametrize("width", range(56, 80, 2))
@pytest.mark.parametrize(
    ("ending", "verdict"),
    [
        ("so please do not merge it before the depots agree.", "UNKNOWN"),
        ("and they are not blockers for the depots at all.", "PASS"),
    ],
)
def test_the_alarm_reads_a_sentence_wherever_it_is_wrapped(ending, verdict, width):
    said = f"The zone names differ from those that the billing team uses, {ending}"
    assert report(wrapped(f"{said}\n\n- [LOW] The font size is magic", width)).verdict == verdict


@pytest.mark.parametrize(
    "text",
    [
        "no problems that i could find in the label printer or in the zone table\n"
        "critical bug in the depot sync",
        "I found no problems in the label printer, nor in the table of the postal\n"
        "zones. There is nothing wrong with the way in which it loads the fonts\n"
        "CRITICAL: the depot sync bills twice",
        "No problem was found in the label printer, nor in the table of the postal\n"
        "zones.\n\n```\nno warnings were printed by the first of the two scanners that ran\n"
        "critical bug in the depot sync\n```",
        *(
            "I found no problems in the label printer, nor in the table of the postal\nzones.\n\n"
            f"P2 print.py:9 - The font size is a magic number that nobody has named yet\n{line}"
            for line in (
                "P0 sync.py:41 - Parcels are billed twice",
                "sync.py:41: critical: Bills twice",
            )
        ),
    ],
)
def test_a_statement_of_its_own_is_not_joined_to_a_denial(text):
    assert report(f"{text}\n\n- [LOW] The font size is magic").verdict != "PASS"


@pytest.mark.parametrize(
    "text",
    [
        "---\nresolved\n---\n\n- [HIGH] Parcels are billed twice",
        "- [LOW] The font size is magic\nResolved\n---\n- [HIGH] Parcels are billed twice",
        "### [LOW] The font size is magic\n\n**Status:** Fixed\n---\n\n### [HIGH] Parcels are billed twice",
        "### [LOW] The font size is magic\n\nFixed\n---\n\n### [HIGH] Parcels are billed twice",
        "## High\n\n- Parcels are billed twice\n---",
        "Fixed\n-----\n- [LOW] The font size is magic\nOpen\n-----\n- [HIGH] Parcels are billed twice",
        "---\ntopic: depots\n---\n# Fix verification\n\n## Findings\n- [HIGH] Parcels are billed twice",
        "### Parcels are billed twice\n\nSeverity: High\n----------------------------------------",
    ],
)
def test_no_rule_or_title_hides_the_finding_below_it(text):
    assert report(text).active["P1"] == 1


@pytest.mark.parametrize(
    "text",
    [
        "╭──────────────╮\n│ DO NOT MERGE │\n╰──────────────╯",
        "┌───┬───┐\n│ Verdict │ FAIL │\n├───┼───┤\n│ Files │ 3 │\n└───┴───┘",
        "┌───┬───┐\n│ P0 │ Parcels are billed twice │\n├───┼───┤\n│ P2 │ A typo │\n└───┴───┘",
        "┌─┬─┬─┐\n│ Verdict │ FAIL │ see below │\n├─┼─┼─┤\n│ Tests │ ok │ all green │\n└─┴─┴─┘",
        "## Critical\n┌─┬─┐\n│ Issue │ File │\n├─┼─┤\n│ Parcels are billed twice │ sync.py:41 │\n└─┴─┘",
        "┌─┬─┬─┐\n│ Severity │ Issue │ Status │\n├─┼─┼─┤\n│ P0 │ Parcels are billed twice │ Fixed │\n│ │ │ only in part │\n└─┴─┴─┘",
        "File | Severity | Issue\n--- | --- | ---\nprint.py | Low | The label of a parcel has a typo in its last line\nsync.py | High | Parcels are billed twice.",
        "CRITICAL\n========\n\nParcels are billed twice (sync.py:41)\n" + "-" * 40,
        "# Fix verification\n## Depots\n- [P1] Parcels are billed twice",
        "## Fix verification\n### Issues\n- [P1] Parcels are billed twice (`sync.py:41`)",
        "The search has a critical SQL injection. It is next to the definition of find.",
        "- [P1] F1: Parcels are billed twice\n\nPropose F1 -> P2.",
        "```python\n# Fixed version\nbill(once)\n```\nThere is a critical SQL injection in search.",
        "# Findings\n- [HIGH] Parcels are billed twice\n# Exit criteria\n- All high findings resolved",
    ],
)
def test_what_stands_around_a_blocker_earns_no_pass(text):
    assert report(f"# Review\n\n- [LOW] The font size is magic\n\n{text}").verdict != "PASS"


def test_no_later_row_of_a_box_is_taken_for_its_header():
    text = "┌─┬─┐\n│ P2 │ A typo │\n├─┼─┤\n│ High │ Parcels are billed twice │\n├─┼─┤\n│ Low │ A pun │\n└─┴─┘"
    assert [doubt.source.line for doubt in report(f"## Findings\n{text}").doubts] == [5]


def test_a_drawn_cell_may_run_over_several_lines():
    text = "┌─┬─┐\n│ Severity │ Issue │\n├─┼─┤\n│ High │ Parcels are │\n│ │ billed twice │\n└─┴─┘"
    assert [finding.title for finding in report(text).findings] == ["Parcels are billed twice"]


def test_a_description_keeps_its_line_breaks():
    told = "The second depot sends its scan before the first has synced, and\nboth are billed."
    [finding] = report(f"### [HIGH] Parcels are billed twice\n\n{told}").findings
    assert finding.description == told


def test_an_indented_item_below_a_table_is_no_part_of_its_row():
    text = "| File | Change |\n|---|---|\n| a.py | New |\n\n  - [HIGH] Parcels are billed twice"
    assert report(text).active["P1"] == 1


@pytest.mark.parametrize(
    "line",
    [
        "Potential issue | 🟠 Major",
        "Approved on condition that the depots agree",
    ],
)
def test_what_is_no_finding_in_a_final_report_raises_the_alarm(line):
    reading = read(
        "No findings.", rows=[row(1, findingsNew=counts())], **{"review-report.md": line}
    )
    assert [doubt.sort for doubt in reading.doubts] == ["passage"]


def test_a_fixed_blocker_does_not_account_for_another_that_opens_with_its_severity():
    text = "- [P1] Routes are public (fixed)\n\nRemaining\n\n- P1 Parcels are billed twice"
    assert report(text).verdict != "PASS"
