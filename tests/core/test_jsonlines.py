import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopledger.projections.text import json_text
from loopledger.reducers.jsonlines import read_rows
from loopledger.reducers.sources import SourceFile


def rows(content):
    file = SourceFile.unrecorded("log", content.encode() if isinstance(content, str) else content)
    return [(row.line, row.fields, bool(row.problem)) for row in read_rows(file)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('\ufeff{"a":1}\r\n\r\n{"b":2}', [(1, {"a": 1}, False), (3, {"b": 2}, False)]),
        ('{"a":1}{"b":2}\n', [(1, {"a": 1}, False), (1, {"b": 2}, True)]),
        ('{"a":\n{"b":2}\n', [(1, None, True), (2, {"b": 2}, False)]),
        ('{\n "a": 1\n}\n{"b":2}\n', [(1, {"a": 1}, False), (4, {"b": 2}, False)]),
        ('[\n {"a":1},\n {"b":2}\n]\n', [(1, {"a": 1}, False), (1, {"b": 2}, False)]),
        ('{"a":NaN,"b":1e999}', [(1, {"a": None, "b": None}, False)]),
        ('{"a":[1],"a":[2]}', [(1, {"a": [1, 2]}, True)]),
        ('{"a":"\\ud800"}', [(1, {"a": "?"}, False)]),
        ("3\n", [(1, None, True)]),
        ("[" * 100_000, [(1, None, True)]),
        ('{"a":1}'.encode("utf-16"), [(1, None, True)]),
    ],
    ids=range(11),
)
def test_rows(content, expected):
    assert rows(content) == expected


@given(st.lists(st.sampled_from([*'{}[]",:\n\\ 1', '"a"', "\\ud800", "null"])).map("".join))
def test_any_text_reads_into_rows_that_can_be_printed(text):
    found = rows(text)
    assert all(fields is not None or problem for _, fields, problem in found)
    json_text(found)
