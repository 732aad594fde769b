import pytest

import loopledger
from tests.packets.support import research_of, row

CONFIG = "deep-research-config.json"
NARRATIVE = "iterations/iteration-001.md"
ROUNDED, ADDRESS = "Tax is rounded twice", "The rate follows the address"


def answers(reading):
    return [(q.text, q.answered, q.resolved_at) for q in reading.questions]


@pytest.mark.parametrize(
    "text",
    [
        f"## Findings\n1. {ROUNDED} [SOURCE: a.py:3]\n2. {ADDRESS}\n",
        f"## 3. Key Findings\n- **{ROUNDED}**\n\nSee a.py:3.\n\n- {ADDRESS}\n",
        f"## Findings\n### 1. {ROUNDED}\n1. step, a.py:3\n### Finding 2: {ADDRESS}\n",
        f"## Findings\n### P1\n- {ROUNDED} [SOURCE: `a.py:3`]\n### P2\n- {ADDRESS}\n### P0\nNone.",
        f"## Finding 1: {ROUNDED}\nAt a.py:3\n## Finding 2: {ADDRESS}\n",
        f"## Findings\n{ROUNDED} [SOURCE: a.py:3]\n\n{ADDRESS}\n```\n## Findings\n- code\n```\n",
        f"```sh\nnever closed\n## Findings\n- {ROUNDED} [SOURCE: a.py:3]\n- {ADDRESS}\n",
        f"```markdown\n## Findings\n- {ROUNDED} [SOURCE: a.py:3]\n- {ADDRESS}\n```\n",
        f"## Findings\\n- {ROUNDED} [SOURCE: a.py:3]\\n- {ADDRESS}",
        f"## Insights\r\n|Claim|\r\n|-|\r\n| {ROUNDED} [SOURCE: a.py:3] |\r\n| {ADDRESS} |\r\n",
        f"## Findings\n- {ROUNDED} [SOURCE: a.py:3]\n- {ADDRESS}\n## Prior findings\n- Old news\n",
    ],
)
def test_shapes_of_key_findings(text):
    found = research_of([row(1)], {NARRATIVE: text}).key_findings
    assert [(f.text, f.citations) for f in found] == [(ROUNDED, ("a.py:3",)), (ADDRESS, ())]
    assert all(f.text in text.split("\n")[f.source.line - 1] for f in found)


def test_a_narrative_without_findings_gives_its_conclusion():
    text = "## Evidence\n- https://example.org/tax.\n"
    text += f"## Conclusion\nconfidence: high\nfinding: {ROUNDED}"
    (found,) = research_of([row(1)], {NARRATIVE: text}).key_findings
    assert (found.text, found.citations) == (ROUNDED, ("https://example.org/tax",))


@pytest.mark.parametrize(("claimed", "text"), [(1, "Rounding"), (2, ROUNDED), (None, ROUNDED)])
def test_of_two_accounts_the_one_that_fits_the_count_is_taken(claimed, text):
    files = {
        NARRATIVE: f"## Findings\n- {ROUNDED}\n- {ADDRESS}\n",
        "deltas/iter-001.jsonl": [{"type": "finding", "label": "Rounding"}],
    }
    found = research_of([row(1, findingsCount=claimed)], files).key_findings
    assert (len(found), found[0].text) == (claimed or 2, text)


def test_a_finding_that_is_said_again_gains_its_sources():
    rows = [row(n, keyFindings=[{"text": ROUNDED, "sources": [f"{n}.py"]}]) for n in (1, 2)]
    (found,) = research_of(rows).key_findings
    assert (found.iteration, found.citations) == (1, ("1.py", "2.py"))


def test_ruled_out_directions():
    rows = [row(1), row(2, ruledOut=[{"approach": "Caching", "reason": "it is stale"}])]
    narrative = "## Findings\n### Ruled out\n- Floats: both use Decimal\n## Dead Ends\nNone.\n"
    reading = research_of(rows, {NARRATIVE: narrative})
    assert [(r.direction, r.reason, r.iteration) for r in reading.ruled_out] == [
        ("Floats", "both use Decimal", 1),
        ("Caching", "it is stale", 2),
    ]
    assert reading.key_findings == ()


@pytest.mark.parametrize(
    ("fields", "answered"),
    [
        ({"answeredQuestions": ["are partial refunds taxed"]}, True),
        ({"answeredQuestions": ["RQ-02"]}, True),
        ({"questionsAnswered": [2]}, True),
        ({"answeredQuestions": ["Q2: yes, at the old rate"]}, True),
        ({"focus": "Are partial refunds taxed?"}, True),
        ({"answeredQuestions": ["Q2 (partial)"]}, False),
        ({"answeredQuestions": ["Q2"], "status": "error"}, False),
        ({"answeredQuestions": ["Q2"], "status": "thought"}, False),
        ({"answeredQuestions": ["Q7", "Something else?"]}, False),
    ],
)
def test_what_answers_a_question(fields, answered):
    config = {"keyQuestions": ["Where is tax rounded?", "Are partial refunds taxed?"]}
    assert answers(research_of([row(1, **fields)], {CONFIG: config})) == [
        ("Where is tax rounded?", False, None),
        ("Are partial refunds taxed?", answered, 1 if answered else None),
    ]


def test_questions_come_from_the_strategy_and_from_rows():
    strategy = "## Key Questions\n- [x] Q1: Where?\n- [ ] Q2: Why?\n## Tasks\n- [ ] Tidy up\n"
    rows = [row(1, keyQuestions=["Q2", "Q3"]), row(2, answeredQuestions=["Q3"])]
    reading = research_of(rows, {"deep-research-strategy.md": strategy})
    assert answers(reading) == [
        ("Q1: Where?", True, None),
        ("Q2: Why?", False, None),
        ("Q3", True, 2),
    ]


def test_a_stale_registry_is_flagged_and_a_true_one_is_not():
    rows = [row(1, answeredQuestions=["Where?"], keyFindings=[ROUNDED])]
    stale = {"openQuestions": ["Where?"], "keyFindings": [], "metrics": {"iterationsCompleted": 0}}
    (flag,) = research_of(rows, {"findings-registry.json": stale}).flags
    assert flag.code == "registry_disagrees"
    assert all(said in flag.message for said in ("0 iterations", "no key finding", "1 question"))
    true = {"resolvedQuestions": ["Where?"], "keyFindings": [ROUNDED]}
    assert research_of(rows, {"findings-registry.json": true}).flags == ()


def test_a_failed_live_attempt_answers_nothing(ledger):
    loopledger.start(ledger, "research", "r", {"topic": "Tax", "questions": ["Where?"]})
    failed = row(1, status="error", answeredQuestions=["Where?"])
    loopledger.append(ledger, "r", failed, narrative=f"## Findings\n- {ROUNDED}")
    loopledger.append(ledger, "r", row(1, newInfoRatio=1))
    status = loopledger.read(ledger, "r").status()
    assert (status["questions"]["open"], status["key_findings"]) == (["Where?"], 0)


@pytest.mark.parametrize(
    ("line", "fields", "answered"),
    [
        ("- Q1: Once, at the till.", {}, True),
        ("Q1 is **fully answered**.", {}, True),
        ("- Q1 is partially answered: at the till.", {}, False),
        ("- Q1 advanced: at the till.", {}, False),
        ("- Q1: Once, at the till.", {"answeredQuestions": []}, False),
        ("- Q1: still open.", {}, False),
        ("- Q1: Open tills round once.", {}, True),
        ("- Q1 (partially -- one till), Q2 (fully -- all tills)", {}, False),
        ("- When is tax rounded? At the till.", {}, True),
        ("| Q1 | Mostly answered | It is rounded at the till |", {}, False),
    ],
)
def test_a_narrative_answers_questions_where_its_row_is_silent(line, fields, answered):
    files = {
        CONFIG: {"questions": ["When is tax rounded?"]},
        NARRATIVE: f"## Questions Answered\n{line}\n## Questions Remaining\n- Q1: When?\n",
    }
    (question,) = research_of([row(1, **fields)], files).questions
    assert question.answered is answered


@pytest.mark.parametrize(
    "junk",
    [
        "## New findings ratio\nMost of it was new.",
        "## Findings\nI put `newInfoRatio` = 0.4 on this.",
        "## Findings\n- [Finding, with its source]\n- TAX-001\n- F3\n- TBD",
        "## Ruled Out\n- None: every approach paid off\n- <direction>",
    ],
)
def test_template_lines_and_bare_ids_are_no_results(junk):
    reading = research_of([row(1)], {NARRATIVE: junk})
    assert (reading.key_findings, reading.ruled_out) == ((), ())


def test_a_narrative_with_no_conclusion_gives_its_observations():
    text = f"## Finding-to-fix table\n| a | b |\n## First observations\n{ROUNDED}\n"
    assert [f.text for f in research_of([row(1)], {NARRATIVE: text}).key_findings] == [ROUNDED]


def test_references_in_rows_stand_for_what_the_delta_says():
    reference = f"legacy-jsonl:{'5e' * 32}:ruled-out:1"
    delta = [
        row(1, ruledOut=["Floats", "SHA-256"]),
        {"type": "ruled_out", "direction": "Floats", "reason": "they drift"},
        {"type": "finding", "id": "TAX-001", "summary": ROUNDED},
    ]
    rows = [row(1, ruledOut=[reference], findings=["TAX-001"])]
    reading = research_of(rows, {"deltas/iter-001.jsonl": delta})
    assert [f.text for f in reading.key_findings] == [ROUNDED]
    assert [(r.direction, r.reason) for r in reading.ruled_out] == [
        ("SHA-256", ""),
        ("Floats", "they drift"),
    ]
