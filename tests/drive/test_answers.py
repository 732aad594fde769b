"""What models wrap around their JSON."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopledger.driving.answers import read_answer
from loopledger.driving.salvaging import refusals_of_answer
from loopledger.ledger.limits import check_entry

ROW = '{"type": "iteration", "focus": "a } b"}'
TYPES = {"iteration"}


@pytest.mark.parametrize(
    ("printed", "narrative"),
    [
        (ROW, ""),
        (f"\ufeff{ROW}\r\n", ""),
        (f"[{ROW}]", ""),
        (f"Done.\n```json\n{ROW}\n```\n", "Done.\n"),
        (f"Done.\r\n```\r\n[\r\n  {ROW}\r\n]\r\n```", "Done.\n"),
        (f"Here it is: {ROW}", "Here it is:\n"),
        (f"Nothing would block it: {ROW}", "Nothing would block it:\n"),
        (f'It takes {{"type": "object"}}.\n{ROW}', 'It takes {"type": "object"}.\n'),
        (f'{{"type": "module"}}\n{ROW}', '{"type": "module"}\n'),
        (f"```py\nx = {{'a': b}}\n```\n{ROW}", "```py\nx = {'a': b}\n```\n"),
    ],
)
def test_a_record_is_found_in_any_wrapping(printed, narrative):
    answer = read_answer(printed.encode(), TYPES)
    assert ([r.data.decode() for r in answer.records], answer.problem) == ([ROW], None)
    assert answer.narrative == narrative


@pytest.mark.parametrize(
    ("printed", "problem"),
    [
        (b"", "no record"),
        (ROW[:-1].encode(), "not valid JSON"),
        (f"{ROW}\n{ROW[:-1]},}}".encode(), "not valid JSON"),
        (ROW.encode("utf-16"), "not UTF-8"),
        (b'{"a":' * 100_000, "are broken"),
    ],
    ids=range(5),
)
def test_a_problem_is_named(printed, problem):
    assert problem in read_answer(printed, TYPES).problem


PIECES = [ROW, '{"type":', '"severity":"P0"', '"title":"\\ud800"', "NaN", "[" * 70, *'{}[]",:\n\\']


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join))
def test_any_output_can_be_kept(text):
    for entry in refusals_of_answer(read_answer(text.encode(), TYPES), "why"):
        check_entry(entry)


def test_a_flood_of_records_is_kept_in_few_events():
    flood = "".join(f'{{"type":"iteration","iteration":{n}}}\n' for n in range(20_000))
    kept = refusals_of_answer(read_answer(flood.encode(), TYPES), "why")
    assert len(kept) < 5
    assert sum(len(entry.fields()["offered"]) for entry in kept) == 20_000


@pytest.mark.parametrize(
    "printed",
    [
        f"I would answer {ROW} but read nothing.",
        f"I would answer {ROW}.",
        f"Like this: `{ROW}`, I think",
        f"{ROW}, {ROW} are examples",
        f"I read nothing. A clean pass looks like this: `{ROW}`.",
        f"I read nothing. A clean pass would be: {ROW}",
        f"For example, a clean record is: {ROW}",
        f"If it were clean I would print the following: {ROW}",
        f"> {ROW}",
        f"I read nothing.\nExample: {ROW}",
        f"I read nothing. An example record:\n```json\n{ROW}\n```",
        f"```json\n{ROW}\n``` is what I would send.",
        f"{ROW}\n{ROW} // the second",
    ],
)
def test_a_quoted_record_is_not_taken(printed):
    assert "line of its own" in read_answer(printed.encode(), TYPES).problem


def test_an_example_beside_a_record_is_prose_unless_it_holds_a_finding():
    answer = read_answer(f"The form is {ROW} as asked.\n{ROW}".encode(), TYPES)
    assert (len(answer.records), answer.problem) == (1, None)
    blocker = '{"type":"iteration","findingDetails":[{"severity":"P0","title":"Open bucket"}]}'
    answer = read_answer(f"I saw {blocker} too.\n{ROW}".encode(), TYPES)
    assert b"Open bucket" in refusals_of_answer(answer, answer.problem)[0].data


@pytest.mark.parametrize("other", ['{"type": "iteraton"}', '{"type": "bug", "file": "a.py"}'])
def test_a_misspelt_or_unknown_type_is_a_record(other):
    assert len(read_answer(f"{other}\n{ROW}".encode(), TYPES).records) == 2


@pytest.mark.parametrize("encoded", [json.dumps, dict])
def test_a_blocker_in_an_agents_wrapper_is_kept(encoded):
    record = {"type": "iteration", "findingDetails": [{"severity": "P0", "title": "Open bucket"}]}
    printed = json.dumps({"type": "result", "result": encoded(record)})
    [kept] = refusals_of_answer(read_answer(printed.encode(), TYPES), "why")
    assert kept.fields()["offered"][-1]["data"] == record


def test_a_file_named_example_announces_none():
    assert (
        read_answer(f"Here is my record for .env.example:\n{ROW}".encode(), TYPES).problem is None
    )
