"""What starts an item, what only looks like one, and what withdraws one."""

# One case a line reads best.
# ruff: noqa: E501

import pytest

from tests.reading.support import active, counts, read, row, unitemised

T = "Refund skips the currency check"
AT = "shop/refund.py:88"

SHAPES = [
    ("F007", f"## Findings\n### P1 - Required\n- **F007**: {T} - `{AT}` - It pays twice."),
    (None, f"## Findings\n1. [P1] {T} — see {AT}"),
    (None, f"## Findings\n### P1\n1. **{T}** -- {AT} -- It pays twice."),
    (None, f"## Findings\n### P1\n- {T}. See `{AT}`."),
    (None, f"## Findings\n### P1\n{T}. See `{AT}`."),
    (None, f"## Findings\n**P1**\n- {T} — `{AT}`"),
    (None, f"## Findings\n- P1:\n  - {T} — `{AT}`"),
    (None, f"## Findings — P1 (Required)\n### 1. {T}\n- **File:** `{AT}`"),
    (None, f"## P1 Findings\n### {T}\nIn `{AT}` it pays twice."),
    (None, f"## Findings\n### P1 — Correctness\n1. **{T}** at `{AT}`"),
    (None, f"## Findings\n### Required\n- **{T}**: `{AT}`"),
    (None, f"### [P1] {T}\n- **File**: `shop/refund.py`\n- **Line**: `88-90`"),
    (None, f"## Findings\n### P0\nNone.\n### [P1] {T}\n`{AT}`"),
    (None, f"## Findings\n### P1: {T}\nEvidence: {AT}"),
    (None, f"## Findings\n### P1 {T}\n{AT}"),
    (None, f"## Findings\n### {T} (P1)\n{AT}"),
    (None, f"## Findings\n### Finding 1: {T}\n**Severity:** P1\n**Location:** {AT}"),
    (None, f"## Findings\n### 🟠 P1 — {T}\n{AT}"),
    (None, f"## Findings\n- [P1] [{AT}] {T}. It pays twice."),
    (None, f"## Findings\n- **P1** `{AT}` — {T}"),
    (None, f"## Findings\n- **[P1] {T}**\n  `{AT}`"),
    (None, f"## Findings\n- P1: {T} — {AT}"),
    (None, f"## Findings\n1. **{T}** (P1) — {AT}"),
    (None, f"## Findings\n1. **{T}**\n   - Severity: P1\n   - File: {AT}"),
    (None, f"## Findings\n- Severity: P1\n- Title: {T}\n- File: {AT}"),
    (None, f"## Findings\n- Title: {T}\n  Severity: P1\n  File: {AT}"),
    (None, f"## Findings\n| Severity | Location | Issue |\n|--|--|--|\n| P1 | {AT} | {T} |"),
    (None, f"## Findings\n### P1\n| # | Finding | File |\n|--|--|--|\n| 1 | {T} | {AT} |"),
    (None, f"```markdown\n## Findings\n- [P1] {T} - {AT}\n```"),
    (None, f"```sh\nnever closed\n## Findings\n- [P1] {T} - {AT}"),
    ("P1-001", f"## Findings\n### P1-001: {T}\n- Evidence: [SOURCE: {AT}]"),
    ("P1-001", f"## Findings\n- P1-001: {T} — {AT}"),
    ("P1-001", f"## Findings\n### P1-001 [P1] {T}\n{AT}"),
    ("P1-001", f"## Security\n### Finding P1-001 — {T}\n{AT}"),
    ("R1-P1-001", f"## Findings\n**R1-P1-001: {T}**\n\n- File: {AT}"),
    ("R1-P1-001", f"## Findings\n1. **R1-P1-001 - {T}.**\n   - Evidence: `{AT}`"),
    ("P1-001-01", f"## Findings\n[P1-001-01] [D1] {T}\n- **Evidence**: `{AT}`"),
    ("P1-003-01", f"## Findings\nid P1-003-01, dimension D3, {T}. Evidence: {AT} pays."),
    ("F-001", f"## Findings\n- **F-001 [P1] {T}**\n  - Evidence: `{AT}`"),
    ("F-001", f"## Findings\n### [F-001] [P1] {T}\n- **File**: {AT}"),
    ("F-001", f"## Findings\n### F-001 (P1, security): {T}\n{AT}"),
    ("F-001", f"## Findings\n### F-001 — {T} [P1]\n{AT}"),
    ("F-001", f"## Findings\n- P1 `F-001`: {T} ({AT})"),
    ("F-001", f"## Findings\n### F-001\n- **Severity**: P1\n- **Title**: {T}\n- **File**: {AT}"),
    ("F-001", f"## Findings\n### F-001: {T}\n**Severity**: P1 | **File**: {AT}"),
    ("F-001", f"## Findings\n### F-001: {T}\n| Field | Value |\n|-|-|\n| Severity | P1 |\n| File | {AT} |"),
    ("F-001", f"**F-001**\n**Severity:** P1\n**Area:** shop\n**File:** `{AT}`\n**Title:** {T}"),
    ("F-001", f"## Findings\n- ID: F-001\n- Severity: P1\n- Title: {T}\n- File: {AT}"),
    ("F-001", f"## Findings\n### P1\n- ID: `F-001`\n  - Title: {T}\n  - File: {AT}"),
    ("F-001", f"## Findings\n| ID | Severity | Title | File |\n|-|-|-|-|\n| F-001 | P1 | {T} | {AT} |"),
    ("F-001", f'## Findings\n### F-001: {T}\n```json\n{{"finalSeverity":"P1","evidenceRefs":["{AT}"]}}\n```'),
    ("F-001", f'## Findings\n```json\n{{"findingId":"F-001","severity":"P1","title":"{T}","file":"{AT}"}}\n```'),
    ("DR-004", f"## Findings\n- **P1** `DR-004` {T}. Evidence: {AT}"),
    ("DR-004", f"## Findings\n- P1 `DR-004` — {T}. Evidence: {AT}"),
    ("DR-004", f"## Findings\n### P1\n#### DR-004 {T}\n{AT}"),
    ("SEC-P1-2", f"## Findings\n1. `SEC-P1-2` {T}. See {AT}"),
    ("C1", f"## Findings\n### C1 — **P1** — {T}\n{AT}"),
]  # fmt: skip


@pytest.mark.parametrize(("alias", "text"), SHAPES)
def test_each_shape_gives_the_same_finding(alias, text):
    (found,) = read("# Iteration 1\n\n" * (not text.startswith("```m")) + text).findings
    assert (found.severity, found.file, found.line) == ("P1", "shop/refund.py", 88)
    assert found.title.startswith(T)
    assert found.aliases == ((alias,) if alias else ())


@pytest.mark.parametrize(("alias", "text"), [s for s in SHAPES if s[1].startswith("## Findings\n")])
def test_each_shape_can_follow_itself(alias, text):
    other = text.removeprefix("## Findings\n").replace(T, "Stock goes below zero")
    other = other.replace("refund", "stock").replace(alias or "\0", f"{alias}9")
    assert active(read(f"{text}\n\n{other}")) == (0, 2, 0)


@pytest.mark.parametrize(
    "text",
    [
        "## Findings\n### P0\nNone.\n### P1\n- None.\n### P2\n[None]",
        "## Findings\n### P0\n_None identified._\n### P1\n- No new P1 findings in `a.py:3`.",
        "## Findings\n### P1\n- No P1 issues were found.\n- No security findings.",
        "## Findings\n### P0\n- N/A\n### P1\n- (none)\n### P2\n- **None this iteration**",
        "## Findings\n1. No active findings in this dimension.",
        "## Findings\n- P0: None.\n- P1: 0\n- P2: 0 findings",
        "## Findings\n- P0: 0 (none)\n- **P1**: none found\n\n**P0=0 P1=0 P2=0**",
        '## Findings by Severity (P0/P1/P2 — say "None." if empty)\nNone.',
        "## Findings\n| Severity | Count |\n|--|--|\n| P0 | 0 |\n| P1 | 0 |",
        "## Findings\n### P1\nNone.\n\n**CONFIDENCE**: High.\n- Read `a.py:3` twice.",
        "## Checklist\n- [x] [P0] Secrets are kept out of logs, see log.py:3",
        "## Evidence\n- CHK-001 [P0] Requirements documented in spec.md:10",
        "## Regression Check\n- PASS - R1-P1-001 (precedence): holds at `a.py:3`.",
        "## Closed Gates\n- **R1-P1-001 (precedence over env): PASS.** See `a.py:3`.",
        "## Findings\n### Re-verified\n- **DR-P1-001 remains closed.** See `a.py:3`.",
        "## Findings\n### P1\n- DR-P1-001 remains closed: see `a.py:3`.",
        "## Ruled Out\n- **P0 auth bypass**: the guard at `a.py:3` holds.",
        "## P0 escalation summary\nNothing rose to P0.",
        "## P1 Adversarial Re-Verification\nThere was nothing to verify.",
        "## Notes\n```\n### P0\n- **F001**: Title - file.py:1 - text\n```",
        "## Prior findings\n### P1-001: Token is logged\n- Status: FIXED\n- File: a.py:3",
        "## Fix Validation\n### P1-001: Token is logged — VERIFIED FIXED\n- Evidence: a.py:3",
    ],
)
def test_what_only_looks_like_a_finding(text):
    assert active(read("# Iteration 1\n\n" + text)) == (0, 0, 0)


@pytest.mark.parametrize(
    "title",
    [
        "No timeout on the payment socket",
        "None of the handlers checks the token",
        "None values crash the parser",
        "No tests cover this issue",
        "3 handlers skip the check",
        "17/20 checklist items lack evidence",
        "closed sockets are reused",
        "/memory:save drops the title",
        "Fixed seed makes tokens guessable",
        "Closed sockets are reused",
        "Invalid input crashes the parser",
        "Duplicate charges on retry",
        "Resolved paths escape the root",
        "R4 still drops the hints",
        "Guard fails open - closed only on Linux",
        "Rating of P1 -> P2 is lost by the reducer",
    ],
)
@pytest.mark.parametrize("shape", ["- **F1**: {} - a.py:3", "1. **{}** at a.py:3", "#### F1: {}"])
def test_words_in_a_title_withdraw_nothing(shape, title):
    assert active(read("## Findings\n### P0\n" + shape.format(title))) == (1, 0, 0)


RAISED = f"## Findings\n### P1\n- **F001**: {T} - `{AT}` - It pays twice."


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ("- F001 is now fixed.", ("resolved", "P1")),
        ("- **F001**: RESOLVED by the new guard.", ("resolved", "P1")),
        ("- F001 (currency check): closed", ("resolved", "P1")),
        ("- FIXED - F001", ("resolved", "P1")),
        (f"### F001: {T} — **RESOLVED**", ("resolved", "P1")),
        (f"### F001: {T}\n- **Status**: already-fixed", ("resolved", "P1")),
        ("## Resolved Findings\n- F001", ("resolved", "P1")),
        ("| ID | Status |\n|-|-|\n| F001 | Fixed |", ("resolved", "P1")),
        ("### F001\n- **Referee:** **FALSE POSITIVE**, confidence 0.9", ("dismissed", "P1")),
        ('```json\n{"findingId":"F001","finalSeverity":"none"}\n```', ("dismissed", "P1")),
        ("- F001 downgraded to P2: only a test uses it.", ("active", "P2")),
        ("- Downgraded this iteration: **F001 -> P2**", ("active", "P2")),
        ("### Downgrade: F001 to P2", ("active", "P2")),
        ("### F001\n**Referee**\n- **Downgrade to P2.**", ("active", "P2")),
        ("### F001\n- Final severity: P2", ("active", "P2")),
        ("| ID | Final severity |\n|-|-|\n| F001 | P2 |", ("active", "P2")),
        (f"## Findings\n### P2\n- **F001**: {T} - `{AT}` - Downgraded from P1.", ("active", "P2")),
        (f"## Findings\n### P2\n- **F001**: {T} - `{AT}`", ("active", "P1")),
        (f"## Findings\n### P0\n- **F001**: {T} - `{AT}`", ("active", "P0")),
        ("- F001 is not fixed.", ("active", "P1")),
        ("- F001 is partially resolved.", ("active", "P1")),
        ("- F001 is fixed on Linux only.", ("active", "P1")),
        ("- F001: fixed? Unclear.", ("active", "P1")),
        ("- F001 is resolved if the patch lands.", ("active", "P1")),
        ("- F001 was closed, but the defect is back.", ("active", "P1")),
        ("- NOT FIXED - F001", ("active", "P1")),
        ("- F001 could be downgraded to P2.", ("active", "P1")),
        ("- If a guard exists, F001 -> P2.", ("active", "P1")),
        ("### F001\n- Downgrade trigger: downgrade to P2 if a guard exists", ("active", "P1")),
        ("### F001\n- Skeptic: this is a false positive", ("active", "P1")),
        ("## Ruled Out\n- F001 as a P0: it needs a login.", ("active", "P1")),
        ("### F001: Session cookie lacks secure flag — FIXED", ("active", "P1")),
        ("## Findings\nNone.", ("active", "P1")),
    ],
)
def test_what_later_iterations_say(later, expected):
    first = read(RAISED, "# Iteration 2\n\n" + later).findings[0]
    assert (first.status, first.severity) == expected


@pytest.mark.parametrize("again", [RAISED, "- F001 has regressed.", "- F001: still open"])
def test_a_resolved_finding_reopens(again):
    (found,) = read(RAISED, "- F001 is fixed.", again).findings
    assert [(t.change, t.iteration) for t in found.transitions] == [
        ("raised", 1),
        ("resolved", 2),
        ("reopened", 3),
    ]


def test_ids_that_restart_stay_apart_unless_called_duplicates():
    second = (
        "## Findings\n### F001 [P2] Stock goes below zero\n- File: shop/stock.py:4\n"
        "### F002 [P0] Wrong money is paid back\n- **Duplicate of:** iter-001 F001"
    )
    reading = read(RAISED, second)
    assert [(f.title, f.severity) for f in reading.findings] == [
        (T, "P0"),
        ("Stock goes below zero", "P2"),
    ]
    assert [flag.code for flag in reading.flags] == ["id_reused"]


def test_like_titles_are_not_one_finding():
    first, second = (f"## Findings\n### P1\n- Missing null check in {f}" for f in ("parse", "draw"))
    assert active(read(first, second)) == (0, 2, 0)


def test_a_table_and_its_details_are_one_finding():
    table = "## Findings\n| ID | Severity | Title |\n|-|-|-|\n| F001 | P1 | No currency guard |\n"
    assert active(read(table + RAISED)) == (0, 1, 0)


def test_a_closing_list_restates():
    closing = "## Punch list\n### P1\n1. Add the check.\n## Summary\n- [P1] Refunds are unsafe"
    reading = read(RAISED, closing, rows=[row(1, p1=1), row(2, p1=0)])
    assert (active(reading), unitemised(reading)) == ((0, 1, 0), (0, 0, 0))


def test_a_row_that_counts_nothing_hides_nothing():
    text = "## Findings\n### P0\n- Anyone can refund any order"
    assert active(read(text, rows=[row(1, findingsNew=counts())])) == (1, 0, 0)


@pytest.mark.parametrize(
    ("word", "severity"), [("Critical", "P0"), ("HIGH", "P1"), ("low", "P2"), ("P3", "P2")]
)
def test_other_severities_map_by_impact(word, severity):
    for text in (f"- [{word}] {T}", f"### {T}\n- Severity: {word}", f"### {word}\n- {T}"):
        reading = read("## Findings\n" + text)
        assert [(f.severity, f.original_severity) for f in reading.findings] == [(severity, word)]
        assert [flag.code for flag in reading.flags] == ["severity_off_scale"]


def test_bom_and_crlf_change_nothing():
    (found,) = read(b"\xef\xbb\xbf" + RAISED.replace("\n", "\r\n").encode()).findings
    assert (found.id, found.sources[0].line) == (read(RAISED).findings[0].id, 3)


def test_the_severity_in_a_new_id_counts_and_that_in_an_old_one_does_not():
    first, again = f"## Findings\n### R1-P1-001: {T}", f"## Findings\n### R2-P0-001: {T}"
    assert active(read(first, again)) == (1, 0, 0)
    assert active(read(first, "R1-P1-001 is downgraded to P2.", first)) == (0, 0, 1)


U = "Stock goes below zero at checkout"
PASSAGES = [
    ((0, 2, 0), f"## Findings\n### P1 Findings\n- P1 `R1-001`: {T} `a.py:3`\n- P1 `R1-002`: {U}"),
    ((0, 2, 0), f"## Findings\n**P1 — `DR-001`** {T}.\n\nEvidence: a.py:3\n\n**P1 — `DR-002`** {U}."),
    ((0, 1, 1), f"## Findings\n### P1 `F-001` {T}\ntext\n### P2 `F-002` {U}\ntext"),
    ((0, 1, 1), f"## Findings\n### 1. [P1] {T}\n- Evidence: a.py:3\n### 2. [P2] {U}"),
    ((0, 1, 1), f"## Findings\n### Finding 1 (P1): {T}\ntext\n### Finding 2 (P2): {U}"),
    ((0, 1, 1), f"## New Findings\n### NEW-P1-001: {T}\n### NEW-P2-001: {U}"),
    ((0, 1, 1), f"## Findings - New\n### P1 Findings\n1. **{T}** -- `a.py:1` -- x\n   - Finding class: x\n   - Scope proof: y\n### P2 Findings\n1. **{U}** -- `b.py:1` -- x"),
    ((0, 1, 1), f"## Test Coverage\n### P1-001: {T}\ntext a.py:3\n## Security Summary\n### P2-001: {U}\n- Evidence: b.py:3"),
    ((0, 1, 0), f"## Findings\n### P1 (Required)\n- **ID**: P1-001\n- **Dimension**: D1\n- **Description**: {T}\n- **Evidence**: a.py:3\n- **Impact**: bad\n- **Remediation**: fix\n### P2\nNone."),
    ((0, 1, 0), f"## Findings\n### P1\n- **P1-001** {T}\n- Evidence: a.py:3\n- Why it matters: money\n- Suggested remediation: add check"),
    ((0, 1, 0), f"## Findings\n### P1\n**P1-001: {T}**\n\n- Evidence: a.py:3\n- The caller never checks it either.\n- Hunter: real\n- Skeptic: no\n- Referee: P1 confirmed"),
    ((0, 1, 0), f"## Findings\n### P1\nP1-001: {T}\nEvidence: a.py:3\nThe caller at b.py:4 never checks it either.\n"),
    ((0, 1, 0), f"## Findings\n### P1-001: {T}\n#### Evidence\n- a.py:3 is wrong\n#### Impact\n- [P0] checklist item CHK-1 is affected\n#### Recommendation\nfix"),
    ((0, 1, 0), f"## Findings\n### P1\n#### F-001: {T}\n- File: a.py:3\n#### Claim adjudication\n```json\n{{\"claim\":\"Money is paid in another unit\",\"finalSeverity\":\"P1\"}}\n```"),
    ((0, 1, 0), f"## Findings\n### P1\n- **F001**: {T} - `a.py:3` - x\n\n```json\n{{\"type\":\"claim-adjudication\",\"claim\":\"Money is paid in another unit\",\"evidenceRefs\":[\"a.py:3\"],\"finalSeverity\":\"P1\"}}\n```"),
    ((0, 1, 0), f"## Findings\n### P1\n- **F001**: {T} - `a.py:3` - x\n## Claim Adjudication\n```json\n{{\"claim\":\"Money is paid in another unit\",\"evidenceRefs\":[\"a.py:3\"],\"finalSeverity\":\"P1\"}}\n```"),
    ((0, 1, 0), f"## Findings\n### P1\n1. **{T}** - `a.py:3`\n## Claim Adjudication\n```json\n{{\"findingId\":\"R1-P1-001\",\"claim\":\"Money is paid in another unit\",\"evidenceRefs\":[\"a.py:3\"],\"finalSeverity\":\"P1\"}}\n```"),
    ((0, 2, 0), f"## Findings\n### P1\n- **F001**: {T} - `a.py:3` - x\n\n```json\n{{\"findingId\":\"F001\",\"claim\":\"Money is paid in another unit\",\"finalSeverity\":\"P1\"}}\n```\n- **F002**: {U}"),
    ((0, 0, 0), "## Findings\n### P0\n- No blockers were identified in this pass.\n### P1\n- There are no new P1 findings.\n### P2\n- No new advisory items."),
    ((0, 0, 0), "## Findings\n### P1\n- No new P1 correctness or security findings in `a.py:3`.\n### P2\n- No additional maintainability concerns."),
    ((0, 0, 0), "## Findings\nNo P0/P1/P2 findings.\n- Verified `a.py:3` holds.\n- **Auth guard**: works at b.py:4"),
    ((0, 0, 0), "## Findings\n### P0 — None\n### P1 — None found\n### P2: 0"),
    ((0, 0, 0), "## Findings\n### No P0 findings\n### No new P1 issues were found\ntext"),
    ((0, 0, 0), "## Findings\n- **P0 (Blocker):** none\n- **P1 (Required):** 0\n- P2 findings: none"),
    ((1, 0, 0), f"## Findings\n### P0\nNone from the first pass.\n\n- **F001**: {T} - a.py:3"),
    ((1, 0, 0), f"Findings\n========\n\nP0\n--\n- {T} (a.py:3)"),
    ((1, 0, 0), f"P0: {T} in a.py:3"),
    ((1, 0, 0), f"# Iteration 1\n- **P0** {T}"),
    ((1, 0, 0), f"## Results\n| ID | Sev | Description |\n|-|-|-|\n| F1 | P0 | {T} |"),
    ((1, 0, 0), f"## Findings\nID | Severity | Title\n--|--|--\nF1 | P0 | {T}"),
    ((1, 0, 0), f"## Findings\n> **P0** — {T}"),
    ((1, 0, 0), f"## Findings\n- _P0_: {T}"),
    ((1, 0, 0), f"## Findings\n- [ ] **P0**: {T}"),
    ((1, 0, 0), f"## Summary of findings\n- [P0] {T} - a.py:3"),
    ((1, 0, 0), f"## Findings\n```yaml\n- id: F1\n  severity: P0\n  title: {T}\n```"),
    ((1, 0, 0), f"## Blockers\n1. {T}"),
    ((1, 0, 0), f"## Findings\n- {T} [P0]"),
    ((1, 0, 0), f"## Findings\n1. **P0 - {T}**\n2. Everything else looks fine."),
]  # fmt: skip


@pytest.mark.parametrize(("expected", "text"), PASSAGES)
def test_items_are_distinguished_from_the_text_around_them(expected, text):
    assert active(read(text)) == expected
