import re

from tests.support import ROOT


def test_every_threat_names_a_test_that_exists():
    table = (ROOT / "docs/security.md").read_text("utf-8").rpartition("|---|\n")[2]
    rows = [line for line in table.splitlines() if line.startswith("|")]
    assert {row[2] for row in rows} == set("STRIDE")
    for row in rows:
        named = re.findall(r"`(\S+\.py)::(\w+)`", row)
        assert named, row
        for file, test in named:
            assert f"\ndef {test}(" in (ROOT / "tests" / file).read_text("utf-8"), f"{file}::{test}"
