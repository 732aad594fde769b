import json

import pytest

import loopledger
from tests.packets.support import RESEARCH_LOG, codes, imported, research_of, row
from tests.support import jsonl, write_tree

CONFIG, NARRATIVE = "deep-research-config.json", "iterations/iteration-001.md"
QUESTIONS = ["RQ1: Ferry capacity", "RQ2: When do winter sailings stop?"]
ASKED = {CONFIG: json.dumps({"researchQuestions": QUESTIONS}, indent=1)}
END = {"type": "event", "event": "synthesis_complete"}


def report_of(ledger, run, out):
    written = loopledger.rebuild(ledger, run, out=out)
    return next(path for path in written if path.name == "research.md").read_text()


def answered(rows, files=ASKED):
    return [question.answered for question in research_of(rows, files).questions]


def status_of(ledger, folder, *rows):
    return imported(ledger, write_tree(folder, {RESEARCH_LOG: jsonl(*rows)} | ASKED))


@pytest.mark.parametrize(
    "fields",
    [{"answered": ["RQ1"]}, {"focus": "Ferry capacity"}, {"answeredQuestions": ["ferry capacity"]}],
)
def test_a_short_wording_answers_as_well_as_a_label(fields):
    assert answered([row(1, **fields)]) == [True, False]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Time to stop. RQ1 and RQ2 are answered.", [True, True]),
        ("This iteration answered RQ2 from the timetable.", [False, True]),
        ("We are done: all RQ1-RQ2 questions are answered.", [True, True]),
        ("RQ1 is answered. RQ2 is not answered.", [True, False]),
        ("- Questions answered:\n  - RQ1: 40 cars\n- Left:\n  - RQ2: dates", [True, False]),
        ("| RQ1 | ANSWERED |\n| RQ2 | NEARLY ANSWERED |", [True, False]),
        ("RQ1 is answered only partially.", [False, False]),
        ("This iteration answered RQ1 in part.", [False, False]),
        ("Stop when: all RQ1-RQ2 are answered.", [False, False]),
        ("If RQ1 is answered, go on.", [False, False]),
        ("RQ1 is answered if the operator replies.", [False, False]),
        ("RQ1 is answered?", [False, False]),
        ("RQ1: 40 cars, it seems.", [False, False]),
        ("## Unanswered questions\n- RQ1: how many cars", [False, False]),
        ("## Success criteria\n- RQ1 is answered.", [False, False]),
        ("```\nRQ1 is answered.\n```", [False, False]),
    ],
)
def test_prose_answers_only_what_it_says_is_answered(text, expected):
    assert answered([row(1)], ASKED | {NARRATIVE: text}) == expected


@pytest.mark.parametrize(
    ("closing", "count", "level"),
    [
        ({"answeredCount": 2, "totalQuestions": 2}, 2, "note"),
        ({"stopReason": "all_questions_answered"}, 2, "note"),
        ({"answeredCount": 1, "totalQuestions": 2}, 0, "warning"),
        ({"answeredCount": 2, "totalQuestions": 3}, 0, "warning"),
        ({"stopReason": "not all questions answered"}, 0, None),
    ],
)
def test_a_closing_count_answers_only_where_it_covers_every_question(closing, count, level):
    reading = research_of([row(1, answeredQuestions=[]), END | closing], ASKED)
    assert sum(question.answered for question in reading.questions) == count
    assert [flag.level for flag in reading.flags] == [level] * bool(level)


def test_a_closing_count_does_not_answer_later_questions():
    closing = END | {"answeredCount": 2, "totalQuestions": 2}
    assert answered([row(1), closing, row(2, keyQuestions=["RQ3"])]) == [True, True, False]


def test_rows_may_outgrow_a_list_of_labels():
    assert answered([row(1, answeredQuestions=["RQ3"])]) == [False, False, True]


def test_a_run_that_tracks_no_answers_is_not_said_to_have_none(ledger, tmp_path):
    silent = status_of(ledger, tmp_path / "a", row(1, answeredQuestions=[]), END)
    going = status_of(ledger, tmp_path / "b", row(1, answeredQuestions=[]))
    assert (silent["answers_tracked"], going["answers_tracked"]) == (False, True)
    results = [report_of(ledger, one["run"], tmp_path / "out") for one in (silent, going)]
    assert "answers not tracked" in results[0]
    assert "0 of 2" not in results[0]
    assert "0 of 2 answered" in results[1]


def test_the_registry_gives_wording_answer_and_line():
    resolved = {"id": "Q1", "label": "Größe", "summary": "It takes 40 cars.", "iteration": 1}
    registry = json.dumps({"resolvedQuestions": [resolved]}, indent=1)
    rows = [row(1, answeredQuestions=["Q1"])]
    (question,) = research_of(rows, {"findings-registry.json": registry}).questions
    assert (question.text, question.answer.text) == ("Q1: Größe", "It takes 40 cars.")
    assert "40 cars" in registry.split("\n")[question.answer.source.line - 1]


def test_a_narrative_words_the_answer_and_a_finding_stands_in_for_none():
    text = "## Findings\n- Dogs go free\n- Sailings end in October\n"
    text += "## Questions Answered\n- RQ1: Answered. It takes\n  40 cars.\n"
    rows = [row(1, answeredQuestions=["RQ1", "RQ2"])]
    questions = research_of(rows, ASKED | {NARRATIVE: text}).questions
    assert [(q.answer.text, q.answer.source.line, q.answer.is_finding) for q in questions] == [
        ("It takes 40 cars.", 5, False),
        ("Sailings end in October", 3, True),
    ]
    assert [question.source.line for question in questions] == [3, 4]


def test_a_bare_label_takes_its_wording_from_a_title():
    files = {NARRATIVE: "# Iteration 1: Q1 Ferry capacity\n"}
    (question,) = research_of([row(1, answeredQuestions=["Q1"])], files).questions
    assert question.text == "Q1: Ferry capacity"


@pytest.mark.parametrize(("reopening", "expected"), [({}, set()), ({"extend": 1}, {"over_budget"})])
def test_a_follow_up_is_held_only_to_a_budget_of_its_own(ledger, tmp_path, reopening, expected):
    rows = [{"type": "config", "maxIterations": 1}, row(1), END]
    rows += [{"event": "followup_resumed"} | reopening, row(2), row(3)]
    run = status_of(ledger, tmp_path / "a", *rows, {"event": "followup_completed"})["run"]
    assert codes(ledger, run) & {"over_budget", "never_closed", "after_close"} == expected


def answering(ledger, run, text):
    loopledger.start(ledger, "research", run, {"topic": "Ferry", "questions": QUESTIONS})
    answer = {"answeredQuestions": ["RQ1"], "answerTexts": {"RQ1": text}}
    loopledger.append(ledger, run, row(1, newInfoRatio=1, **answer))


def test_live_answers_are_shown_for_runs_and_merges(ledger, sh, tmp_path):
    answering(ledger, "a", "It takes 40 cars")
    answering(ledger, "b", "It takes 200 people")
    loopledger.merge(ledger, "a", "b", into="m")
    answers = loopledger.read(ledger, "m").status()["answers"]
    assert [(one["question"], one["lineage"], one["answer"]["text"]) for one in answers] == [
        (QUESTIONS[0], "a", "It takes 40 cars"),
        (QUESTIONS[0], "b", "It takes 200 people"),
    ]
    assert "It takes 40 cars" in report_of(ledger, "a", tmp_path / "out")
    for run in "am":
        for command in ("status", "findings"):
            assert "It takes 40 cars" in sh.run(command, run).stdout


def test_a_live_answer_needs_its_question_answered(ledger):
    answering(ledger, "a", "It takes 40 cars")
    with pytest.raises(loopledger.BadInput, match="'RQ2', which is not in `answeredQuestions`"):
        loopledger.append(ledger, "a", row(2, newInfoRatio=1, answerTexts={"RQ2": "In October"}))


def test_a_label_may_mean_a_place_in_the_first_row():
    rows = [row(1, keyQuestions=["How big?", "How fast?"])]
    assert answered(rows, {NARRATIVE: "Q2 (speed): answered -- 12 knots"}) == [False, True]


def answers_of(rows, text):
    questions = research_of(rows, ASKED | {NARRATIVE: text}).questions
    return [question.answer and question.answer.text for question in questions]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("- RQ2: Which harbour sells tickets? The north one.", [None, None]),
        ("- RQ2: When do sailings stop? In October.", [None, "In October."]),
        ("- RQ1-RQ2 (2/2)", ["", ""]),
        ("### RQ1 cause\nThe deck is short.\n### RQ1 fix\nDo this:", ["The deck is short.", None]),
        ("### RQ1 (partial)\nThe deck is short.", [None, None]),
    ],
)
def test_a_list_of_answers_gives_only_words_that_answer_the_question(text, expected):
    assert answers_of([row(1)], f"## Questions Answered\n{text}\n") == expected


def test_a_finding_that_shares_only_a_question_word_is_no_guess():
    rows = [row(1, keyQuestions=["Which pier is used?"], answeredQuestions=["Which pier is used?"])]
    assert answers_of(rows, "## Findings\n- Dogs, which go free, stay on deck\n")[2] == ""


def test_remaining_questions_count_where_the_run_declares_none():
    text = "## Questions Answered\nQ1 is answered.\n## Questions Remaining\n"
    text += "1. **Q2 Winter sailings** - ask the port\n2. Q3: needs one more pass\n"
    questions = research_of([row(1)], {NARRATIVE: text}).questions
    assert [(q.text, q.answered) for q in questions] == [
        ("Q1", True),
        ("Q2: Winter sailings", False),
        ("Q3", False),
    ]


def test_labels_beyond_a_list_do_not_number_it():
    files = {"findings-registry.json": json.dumps({"openQuestions": ["Is a second ferry due?"]})}
    rows = [
        row(1, keyQuestions=["RQ-3"]),
        row(2, answeredQuestions=["RQ-1"], keyQuestions=["RQ-1"]),
    ]
    assert answered(rows, files) == [False, False, True]


@pytest.mark.parametrize(
    ("reworded", "count"),
    [("Is time table 1.5 final", 1), ("Is the timetable 15 final?", 2), ("Is it not final?", 2)],
)
def test_only_spacing_and_the_article_leave_a_question_the_same(reworded, count):
    rows = [row(1, keyQuestions=["Is the timetable 1.5 final?", reworded])]
    assert len(research_of(rows).questions) == count


def test_an_answer_to_no_listed_question_is_shown_with_its_words(ledger, sh):
    loopledger.start(ledger, "research", "a", {"topic": "Ferry", "questions": QUESTIONS})
    answer = {"answeredQuestions": ["How big is it?"], "answerTexts": {"How big is it?": "40 cars"}}
    loopledger.append(ledger, "a", row(1, newInfoRatio=1, **answer))
    shown = sh.run("status", "a").stdout
    assert "0 of 2 answered" in shown
    assert "How big is it? — 40 cars" in shown
    sh.run("report", "--out", "site")
    assert any("— 40 cars" in p.read_text() for p in (sh.folder / "site").rglob("*.html"))


def test_a_run_with_no_questions_says_so(ledger, sh):
    loopledger.start(ledger, "research", "a", {"topic": "Ferry"})
    assert "no questions listed" in sh.run("runs").stdout


def test_a_sign_can_make_another_question():
    asked = ["Is C fast?", "Is C++ fast?", "Is C# fast?", "Is n < 2 safe?", "Is n > 2 safe?"]
    rows = [row(1, keyQuestions=asked, answeredQuestions=asked[:1])]
    assert answered(rows, {}) == [True, False, False, False, False]


def test_a_failed_attempt_answers_nothing_once_it_is_retried():
    rows = [row(1, status="error", answeredQuestions=["RQ1"]), row(1, answeredQuestions=["RQ2"])]
    assert answered(rows) == [False, True]


def test_declared_questions_may_open_with_one_label():
    asked = ["Q1 fares: why higher?", "Q1 delays: why longer?", "Ice at -5 C?", "Ice at 5 C?"]
    files = {CONFIG: json.dumps({"researchQuestions": asked})}
    assert answered([row(1, answeredQuestions=asked[1:3])], files) == [False, True, True, False]


def test_a_live_question_has_its_place_from_when_it_is_asked(ledger):
    loopledger.start(ledger, "research", "r", {"topic": "Ferry"})
    first = row(1, newInfoRatio=1, keyQuestions=["Who sails?"], answeredQuestions=["Q1", "Q2"])
    loopledger.append(ledger, "r", first, row(2, newInfoRatio=1, keyQuestions=["When?"]))
    questions = loopledger.read(ledger, "r").status()["questions"]
    assert questions == {"total": 2, "answered": 1, "open": ["When?"]}
    more = {
        "keyQuestions": ["Is the winter route safe?"],
        "answeredQuestions": ["Q3: Ticket prices?"],
    }
    loopledger.append(ledger, "r", row(3, newInfoRatio=1, **more))
    assert loopledger.read(ledger, "r").status()["questions"]["answered"] == 1


def test_stars_that_are_no_emphasis_stay_in_an_answer(ledger):
    answering(ledger, "r", "**About** 2**10 cars, see `logs/**`")
    assert "About 2**10 cars, see `logs/**`" in str(loopledger.read(ledger, "r").status())


def test_a_merge_keeps_questions_on_two_languages_apart(ledger):
    for run, name in (("a", "C++"), ("b", "C#")):
        settings = {"topic": "Speed", "questions": [f"Is {name} fast enough?"]}
        loopledger.start(ledger, "research", run, settings)
    assert loopledger.merge(ledger, "a", "b", into="m").status()["questions"]["total"] == 2
