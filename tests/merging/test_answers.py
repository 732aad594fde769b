import pytest

import loopledger
from loopledger.ledger.events import PAIR_ANSWER
from loopledger.reading.findings import findings
from loopledger.reading.runs import reading_of
from loopledger.recording.live import entry_of, write
from loopledger.recording.merges import merge
from loopledger.recording.rulings import link, resolve, unlink
from loopledger.reducers.identity.answers import Answer, open_questions
from tests.merging.builders import COOKIE, QUERY, events, item, only, review, status
from tests.merging.test_research import COST, research
from tests.support import read_tree

UNLIKE = (QUERY, "Anyone can read every order", "User input reaches the database unescaped")
LOGGED = ("Password is written to the debug log", "Debug log exposes the user's password")


def asked(ledger, run="m"):
    return open_questions(reading_of(loopledger.read(ledger, run)).view)


def answer(ledger, question, same, run="m"):
    write(ledger, run, [entry_of(PAIR_ANSWER, question.answer("oracle", same, "so it seems"))])


def merged(ledger, *titles):
    runs = [review(ledger, run, item(title)) for run, title in zip("abc", titles, strict=False)]
    merge(ledger, *runs, into="m")
    return asked(ledger)


def credits(ledger, run="m"):
    return sorted("".join(finding["lineages"]) for finding in findings(ledger, run))


def test_an_answer_joins_says_who_gave_it_and_is_not_asked_for_again(ledger, tmp_path):
    (question,) = merged(ledger, *UNLIKE[:2])
    assert "loopledger judge m" in str(loopledger.read(ledger, "m"))
    answer(ledger, question, True)
    (join,) = only(ledger, "m")["joined"]
    assert (join["by"], join["why"], asked(ledger)) == ("judge", "oracle: so it seems", [])
    assert "a, b (joined by judge)" in str(loopledger.read(ledger, "m"))
    loopledger.rebuild(ledger, "m", out=tmp_path / "out")
    assert b"by a judge: oracle" in read_tree(tmp_path / "out")["m/findings.md"]


def test_copies_and_strangers_are_not_asked(ledger):
    review(ledger, "a", item(QUERY), item(COOKIE, file="web.py:4", alias="F2"))
    review(ledger, "b", item(QUERY), item(UNLIKE[1], file="api.py:9", alias="F2"))
    merge(ledger, "a", "b", into="m")
    assert asked(ledger) == []


def test_an_unsure_join_is_asked_first_and_can_be_parted(ledger):
    first, _ = merged(ledger, *LOGGED, QUERY)
    assert ((first.a.title, first.b.title), credits(ledger)) == (LOGGED, ["ab", "c"])
    answer(ledger, first, False)
    assert credits(ledger) == ["a", "b", "c"]


@pytest.mark.parametrize(("same", "expected"), [(True, ["abc"]), (False, ["ab", "c"])])
def test_what_earlier_answers_imply_is_not_asked(ledger, same, expected):
    ab, ac, _ = merged(ledger, *UNLIKE)
    answer(ledger, ab, True)
    answer(ledger, ac, same)
    assert (credits(ledger), asked(ledger)) == (expected, [])


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (0, 2, 1)])
def test_contradictory_answers_leave_their_questions_open(ledger, order):
    questions = merged(ledger, *UNLIKE)
    for index in order:
        answer(ledger, questions[index], index != 2)
    assert (credits(ledger), asked(ledger)) == (["a", "b", "c"], questions)
    answer(ledger, questions[0], True)
    assert credits(ledger) == ["ab", "c"]


def test_an_answer_that_cannot_be_read_changes_nothing(ledger):
    questions = merged(ledger, *UNLIKE[:2])
    write(ledger, "m", [entry_of(PAIR_ANSWER, {"same": "perhaps"})])
    assert asked(ledger) == questions


@pytest.mark.parametrize(("rule", "same", "left"), [(link, False, 1), (unlink, True, 2)])
def test_a_person_outranks_even_a_later_answer(ledger, rule, same, left):
    (question,) = merged(ledger, *UNLIKE[:2])
    rule(ledger, "m", "a:F1", "b:F1", reason="I looked")
    assert asked(ledger) == []
    answer(ledger, question, same)
    assert len(findings(ledger, "m")) == left


def test_a_judge_does_not_fold_two_findings_of_one_lineage_into_one(ledger):
    review(ledger, "a", item(UNLIKE[0]), item(UNLIKE[1], alias="F2"))
    merge(ledger, "a", review(ledger, "b", item(UNLIKE[2])), into="m")
    for question in asked(ledger):
        answer(ledger, question, True)
    assert (credits(ledger), asked(ledger)) == (["a", "ab"], [])
    assert "one lineage reports them as two" in findings(ledger, "m")[0]["related"][0]["why"]


def test_a_judge_does_not_lower_a_finding_by_parting_it(ledger):
    resolve(ledger, review(ledger, "a", item(LOGGED[0], "P0")), "F1", reason="fixed")
    merge(ledger, "a", review(ledger, "b", item(LOGGED[1], "P2")), into="m")
    answer(ledger, asked(ledger)[0], False)
    assert (status(ledger, "m")["verdict"], asked(ledger)) == ("FAIL", [])


def test_a_merge_of_merges_keeps_the_answers(ledger):
    (question,) = merged(ledger, *UNLIKE[:2])
    answer(ledger, question, True)
    merge(ledger, "m", review(ledger, "clean"), into="outer")
    merge(ledger, "outer", "m", into="outermost")
    before = events(ledger)
    merge(ledger, "m", "outer", into="outermost")
    assert (credits(ledger, "outermost"), events(ledger)) == (["ab"], before)
    carried = [
        e["payload"] for e in loopledger.log(ledger, "outermost") if e["type"] == PAIR_ANSWER
    ]
    assert [(set(one), one["origin"]["run"]) for one in carried] == [
        (set(Answer.__struct_fields__), "m")
    ]


def test_research_is_judged_too_and_keeps_its_conflicts(ledger):
    research(ledger, "a", [COST], [], ["The proxy caches product images"])
    research(ledger, "b", [COST], [], ["The proxy does not cache product images"])
    merge(ledger, "a", "b", into="m")
    (question,) = asked(ledger)
    answer(ledger, question, True)
    assert [join["by"] for join in only(ledger, "m")["joined"]] == ["judge"]
    assert len(status(ledger, "m")["conflicts"]) == 1


def test_a_judges_match_carries_no_dismissal_through_a_diff(ledger):
    (question,) = merged(ledger, *UNLIKE[:2])
    answer(ledger, question, True)
    loopledger.dismiss(ledger, "a", "F1", reason="test data only")
    assert loopledger.diff(ledger, "a", "b", fail_on="P2")["failures"][0].startswith("new findings")
    link(ledger, "m", "a:F1", "b:F1", reason="one query")
    assert len(loopledger.diff(ledger, "a", "b")["dismissed"]) == 1


def test_a_diff_takes_the_answers_given_in_a_merge(ledger):
    (question,) = merged(ledger, *UNLIKE[:2])
    assert len(loopledger.diff(ledger, "a", "b")["new"]) == 1
    answer(ledger, question, True)
    assert "(matched by a judge)" in loopledger.export_diff(ledger, "a", "b")
    (kept,) = loopledger.diff(ledger, "a", "b")["persisting"]
    assert (kept["was"]["title"], kept["matched_by"]) == (QUERY, "judge")
    unlink(ledger, "m", "a:F1", reason="two queries")
    assert len(loopledger.diff(ledger, "a", "b")["new"]) == 1
