import pytest

import loopledger


def test_a_whole_name_is_no_run_before_it_began(ledger):
    before = loopledger.start(ledger, "research", "old/r", {"topic": "t"})["seq"]
    loopledger.start(ledger, "research", "r", {"topic": "t"})
    assert loopledger.read(ledger, "r").name == "r"
    assert loopledger.read(ledger, "r", at=before).name == "old/r"
    for name in ("", "\0", "\ud800"):
        with pytest.raises(loopledger.BadInput, match="no run"):
            loopledger.read(ledger, name)
