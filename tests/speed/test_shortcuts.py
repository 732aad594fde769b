"""Each shortcut gives what the long way gives."""

import pytest

import loopledger
from loopledger.ledger import masking
from loopledger.projections.text import printable

NOTE = {"type": "note", "text": "hello"}


def test_the_hints_find_every_prefix_of_a_credential():
    prefixes = [b"PRIVATE KEY", *(one for several, _ in masking._TOKENS for one in several)]
    for prefix in prefixes:
        for text in (prefix, b"_-A" + prefix + b"_-A"):
            assert any(hint.search(text) for hint in masking._hints()), text
    assert not any(hint.search(b"A well-known snake_case post") for hint in masking._hints())


def test_no_control_passes_for_printable():
    for code in (*range(9), *range(11, 32), *range(0x7F, 0xA0), 0x202E, 0x2066, 0xD800):
        assert printable(f"a\n{chr(code)}") == f"a\n{ascii(chr(code))[1:-1]}"
    assert printable("a\tb\u00a0c\n") == "a\tb\u00a0c\n"


def test_a_kept_state_catches_up_with_another_writer(ledger, tmp_path):
    loopledger.start(ledger, "research", "r", {"topic": "t"})
    loopledger.append(ledger, "r", NOTE, key="once")
    with loopledger.Ledger(tmp_path / ".loopledger") as other:
        loopledger.resume(other, "r")
        assert loopledger.append(ledger, "r", NOTE, key="once")["fence"] == 2
        loopledger.append(ledger, "r", NOTE)
        loopledger.pause(other, "r")
    with pytest.raises(loopledger.Refused, match="paused"):
        loopledger.append(ledger, "r", NOTE)


def test_a_whole_name_is_no_run_before_it_began(ledger):
    before = loopledger.start(ledger, "research", "old/r", {"topic": "t"})["seq"]
    loopledger.start(ledger, "research", "r", {"topic": "t"})
    assert loopledger.read(ledger, "r").name == "r"
    assert loopledger.read(ledger, "r", at=before).name == "old/r"
    for name in ("", "\0", "\ud800"):
        with pytest.raises(loopledger.BadInput, match="no run"):
            loopledger.read(ledger, name)


def test_an_append_loads_no_reader(sh):
    sh.run("start", "review", "r", "--target", "shop")
    timed = {"PYTHONPROFILEIMPORTTIME": "1"}
    done = sh.run("append", "r", stdin='{"type":"note","text":"x"}', env=timed)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "loopledger.ledger.gateway" in loaded
    slow = {
        "rich",
        "multiprocessing",
        "yaml",
        "loopledger.reducers.history",
        "loopledger.projections.document",
    }
    assert not loaded & slow
