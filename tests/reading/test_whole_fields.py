"""A finding keeps all that its source says of it: evidence, code, fix and place."""

from textwrap import dedent, indent

import pytest

from loopledger.reducers.review.reading.bodies import BODY_MAX
from tests.reading.support import read, row
from tests.reading.test_reports import A, B, report

CODE = "```html\n<div>{{ __owner__ }}</div>\n```"
FIX = "```python\nif order.owner != user:\n    raise Forbidden\n```"


def only(text):
    [finding] = report(f"# Review\n\n## Findings\n\n{text}\n").findings
    return finding


def of_row(*narratives, **fields):
    detail = {"id": "F1", "severity": "P1", "title": A, "file": "refund.py:88", **fields}
    [finding] = read(*narratives, rows=[row(1, findingDetails=[detail])]).findings
    return finding


def test_code_and_steps_stay_with_the_evidence_or_the_fix():
    finding = only(
        f"### [P1] {A}\n**File:** `refund.py:88`\n\nThe page shows:\n\n{CODE}\n\n"
        f"**Fix:** Do both:\n1. Check the owner.\n2. Add a test.\n\n{FIX}\n\n**Why:** It is theft."
    )
    assert finding.description == f"The page shows:\n{CODE}\n\n**Why:** It is theft."
    assert finding.recommendation == f"Do both:\n1. Check the owner.\n2. Add a test.\n{FIX}"


def test_a_long_line_keeps_its_end_and_its_fix():
    evidence = "The handler goes on without a check. " * 60
    finding = only(f"- **[P1] {A}**: {evidence}It ends here. Fix: check the owner.")
    assert finding.description == f"{evidence}It ends here."
    assert finding.recommendation == "check the owner."


def test_every_paragraph_and_repeated_field_is_kept():
    lines = [f"- Evidence: call {number} is not checked" for number in range(80)]
    finding = only("\n".join([f"### [P1] {A}", "- Files: `a.py:1`, `b.py:2`", *lines]))
    assert finding.description.splitlines() == ["- Files: `a.py:1`, `b.py:2`", *lines]


def test_past_the_limit_a_text_is_cut_between_words_and_says_so():
    description = only(f"### [P1] {A}\n" + "Still unchecked.\n" * 2000).description
    assert BODY_MAX - 20 < len(description) <= BODY_MAX
    assert description.endswith("Still…")


def test_a_body_follows_a_field_that_has_no_role():
    opening = f"### High\n#### 1. {A}\n**Confidence: 95/100**\n**File:** `refund.py:88`"
    finding = only(f"{opening}\n\nAnyone can call `refund.py:88`.\n\n**Fix:** Check the owner.")
    assert finding.description.endswith("Anyone can call `refund.py:88`.")
    assert (finding.line, finding.recommendation) == (88, "Check the owner.")


def test_a_field_may_be_a_heading_that_follows_other_headings():
    finding = only(
        f"## [H-01] {A}\n### Proof of Concept\nCall it twice.\n"
        "### Recommended Mitigation Steps\nCheck the owner."
    )
    assert finding.description == "**Proof of Concept**\n\nCall it twice."
    assert finding.recommendation == "Check the owner."


def test_a_text_stops_at_the_next_finding():
    text = f"## Findings\n- F1 [P1] {A}\n  - Anyone can.\n  - F2 [P1] {B}\n    - Twice."
    assert [f.description for f in report(text).findings] == ["- Anyone can.", "- Twice."]


def test_a_row_of_a_table_keeps_its_other_cells():
    finding = only(
        "| Issue | Severity | Detail | Notes |\n|-|-|-|-|\n"
        f"| {A} | High | Anyone can call it | Seen in production |"
    )
    assert finding.description == "Anyone can call it\n\nNotes: Seen in production"


@pytest.mark.parametrize(
    "text",
    [
        f"### 1. {A}\n| Severity | High |\n|-|-|\n| Difficulty | Low |",
        f"`88-92`: _⚠️ Potential issue_ | _🟠 Major_\n\n**{A}**\n\nAnyone can.",
    ],
)
def test_the_title_is_not_a_field_beside_it(text):
    assert (only(text).severity, only(text).title) == ("P1", A)


def test_an_item_with_only_values_is_named_by_its_id():
    fields = "- **Severity:** Minor\n- **Confidence:** 90\n- **File:** a.py:3\n- **Status:** Fixed"
    assert only(f"### FINDING-9\n{fields}").title == "FINDING-9"


@pytest.mark.parametrize("title", [".env is committed", "The glob `**/*.py` misses stubs"])
def test_a_title_keeps_its_signs(title):
    assert only(f"### [P1] {title}\nText.").title == title


@pytest.mark.parametrize(
    ("cited", "file", "line"),
    [
        ("`app/(shop)/[slug]/page.tsx:14`", "app/(shop)/[slug]/page.tsx", 14),
        ("(routes/[id].ts:3)", "routes/[id].ts", 3),
        ("routes/$id.tsx:3", "routes/$id.tsx", 3),
        ("`net.py` (line 88)", "net.py", 88),
        ("Node.js code in `server.js`, lines 30-34", "server.js", 30),
        ("https://example.com/acme/shop/blob/3fa81c2/src/pay.go#L12-L14", "src/pay.go", 12),
        ("[pay.go:12](src/pay.go)", "pay.go", 12),
        ("`run.py`, where `os.system` on line 40 and `res.json` on line 9 are", "run.py", None),
        ("`src/dialogs/*.rs`", None, None),
    ],
)
def test_a_place_is_whole(cited, file, line):
    finding = only(f"### [P1] {A}\nSee {cited} for it.")
    assert (finding.file, finding.line) == (file, line)


@pytest.mark.parametrize("path", ["app/(admin)/page.tsx", "(admin)/[id].tsx"])
def test_a_declared_path_may_hold_brackets(path):
    assert of_row(file=f"{path}:3").file == path


def test_a_row_keeps_what_it_tells_under_any_key_and_in_any_type():
    finding = of_row(
        summary="It is short.",
        description="Anyone can call it.",
        evidence=["refund.py:88", {"file": "api.py", "line": 3}],
        reproduce="Log in as another user and post.",
        findingClass="authorisation",
        recommendedAction=["Check the owner.", "Add a test."],
    )
    assert finding.description.split("\n\n") == [
        "Anyone can call it.",
        "Summary: It is short.",
        "Evidence:\n- refund.py:88\n- file: api.py, line: 3",
        "Reproduce: Log in as another user and post.",
    ]
    assert finding.recommendation == "- Check the owner.\n- Add a test."


def test_a_row_and_its_narrative_tell_a_finding_together():
    narrative = f"## Findings\n### F1 [P1] {A}\nAnyone can call it.\n\nFix: check the owner."
    finding = of_row(narrative, description="No owner check.")
    assert finding.description == "No owner check.\n\nAnyone can call it."
    assert finding.recommendation == "check the owner."
    assert of_row(narrative, description="Anyone can call it.").description == "Anyone can call it."


def test_a_snippet_keeps_its_indent():
    assert of_row(snippet="    a()\n    b()").snippet == "    a()\n    b()"


def test_nested_lists_and_tables_keep_their_shape():
    table = "| Input | Result |\n|-|-|\n| 0 | crash |"
    nested = "    - It takes any id.\n      - Even 0.\n    - It logs nothing."
    assert only(f"1. **[P1] {A}**\n{nested}").description == dedent(nested)
    assert only(f"### [P1] {A}\nTried:\n\n{table}").description == f"Tried:\n\n{table}"


def test_a_fix_runs_on_past_a_caption_but_not_past_its_entry_in_a_list():
    finding = only(f"### [P1] {A}\n**Fix:** Check the owner.\n\nAlternatively:\n{FIX}")
    assert finding.recommendation == f"Check the owner.\n\nAlternatively:\n{FIX}"
    finding = only(f"### [P1] {A}\n- Fix: check the owner.\n- It was seen twice.")
    assert (finding.description, finding.recommendation) == (
        "- It was seen twice.",
        "check the owner.",
    )


def test_what_a_row_and_its_narrative_both_say_stands_once():
    told = "Anyone can call it.\n\n**Impact:** Money is `lost`."
    said = {"claim": "Anyone can call it.", "evidence": "See the log.", "impact": "Money is lost."}
    finding = of_row(f"## Findings\n### F1 [P1] {A}\n{told}", **said)
    assert finding.description == f"Evidence: See the log.\n\n{told}"


def test_the_status_of_an_entry_below_a_finding_is_not_its_own():
    text = f"### [P1] {A}\nIt needs an order such as:\n- A paid order\n  - Status: closed"
    assert only(text).status == "active"
    text = f"### [P1] {A}\n**Status:** Fixed\n- Second look by QA\n  - Status: Open"
    assert only(text).status == "active"


def test_a_column_may_be_named_for_a_severity():
    assert only(f"| Severity | Blocking issue |\n|-|-|\n| High | {A} |").title == A


def test_two_defects_that_quote_the_same_code_are_two(sh):
    quoted = (
        "```python\n"
        + "\n".join(f"order.total_{n} = gateway.refund(order)" for n in range(9))
        + "\n```"
    )
    for name, title in (("a", "Negative amount accepted"), ("b", "Possible null dereference")):
        text = f"## Findings\n### [P1] {title}\nFile: `refund.py:88`\n{quoted}\n"
        sh.run("import", "-", "--name", name, stdin=text)
    sh.run("diff", "a", "b", "--fail-on", "P1", code=1)
    assert indent(quoted, "    ") in sh.run("findings", "a", "--details").stdout


def test_a_title_is_not_a_list_of_places():
    text = "## High\n1. `session.py:10`, `token.py:22`\n   Sessions never expire after logout.\n"
    assert report(text).findings[0].title == "Sessions never expire after logout"


def test_a_row_that_restates_a_finding_adds_its_evidence():
    told = ("Suspected.", "A request with no token gets 200.", "A request with no token gets 200.")
    found = ({"severity": "P0", "title": "Token check is skipped", "description": t} for t in told)
    reading = read(rows=[row(n, findingDetails=[one]) for n, one in enumerate(found, 1)])
    assert reading.findings[0].description == "\n\n".join(told[:2])


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (f"### `refund.py`\n- **High** (line 88): {A}", ("refund.py", 88)),
        (f"### refund.py:88\n**High**: {A}", ("refund.py", None)),
        (f"### File: shop/refund.py\n#### High\n##### {A}\n**Line:** 88", ("shop/refund.py", 88)),
        (
            f"### 1. shop/refund.py (1)\n| Line | Risk | Issue |\n|-|-|-|\n| 88 | High | {A} |",
            ("shop/refund.py", 88),
        ),
        (f"**File: refund.py**\n- [High] {A}", ("refund.py", None)),
        (f"### refund.py\n- [High] {A} — `stock.py:4`", ("stock.py", 4)),
        (f"### refund.py\nClean.\n### General\n- [High] {A}", (None, None)),
        (f"### refund.py\n**Dockerfile**\n- [High] {A}", (None, None)),
        (f"### Findings (see docs/scale.md)\n- [High] {A}", (None, None)),
        (f"### Express.js routes\n- [High] {A}", (None, None)),
    ],
)
def test_an_item_that_cites_no_file_is_in_that_of_its_heading(text, place):
    assert (only(text).file, only(text).line) == place


def test_paragraphs_below_a_plain_line_describe_it_and_decide_nothing():
    told = (
        "Anyone can call it.\n\nAn older bug was like it.\nStatus: Fixed\n\nFix: Check the owner."
    )
    listed = report(f"High: {A}\n\n{told}\n\nLow: {B}\n\nIt is rare.\n").findings
    first, second = (finding for finding in listed if finding.title in (A, B))
    assert (first.status, first.recommendation) == ("active", "Check the owner.")
    assert first.description.startswith("Anyone can call it.\n\nAn older bug")
    assert second.description == "It is rare."


@pytest.mark.parametrize(
    "end", ["---", "**What looks good**\n\nRecommendation: merge", "Next steps:"]
)
def test_a_footer_is_no_part_of_the_last_finding(end):
    [finding] = report(f"High: {A}\n\nIt is easy.\n\n{end}\n\nThe tests are thorough.\n").findings
    assert finding.description == "It is easy."


@pytest.mark.parametrize("again", [f"F1 [P1] {A}", f"F2 [P1] {B}\n- Duplicate of: F1"])
def test_a_second_account_adds_its_evidence_and_fix(again):
    [finding] = read(
        f"## Findings\n### F1 [P1] {A}\n- File: a.py:3\n- Evidence: In euros.\n- Fix: Check it.",
        f"## Findings\n### {again}\n- File: a.py:9\n- Evidence: In yen too.\n- Fix: Test it.",
    ).findings
    assert finding.description.startswith("In euros.")
    assert "In yen too." in finding.description
    assert (f"{B} (`a.py:9`)" in finding.description) == (B in again)
    assert finding.recommendation == "Check it.\n\nTest it."


def test_a_list_of_lines_is_kept_and_may_name_the_file():
    finding = only(f"### [P1] {A}\n- File: several\n- Lines: `a.py:4`, `b.py:9`\n- Issue: Theft.")
    assert (finding.file, finding.line) == ("a.py", 4)
    assert finding.description == "Theft.\n- Lines: `a.py:4`, `b.py:9`"


def test_a_fix_may_open_like_a_field():
    finding = only(f"### [P1] {A}\n**Fix:**\nAdd a guard: refuse others.\n**Effort:** Small")
    assert finding.recommendation == "Add a guard: refuse others."
