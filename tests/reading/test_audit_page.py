"""docs/audit.md lists exactly the codes that reviews, research runs, merges and scans raise."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
# These loops list their codes on their own pages.
ELSEWHERE = {"claims", "experiment", "task"}


def raised():
    files = [*(ROOT / "reducers").rglob("*.py"), *(ROOT / "loopledger").rglob("*.py")]
    texts = (file.read_text() for file in files if file.parent.name not in ELSEWHERE)
    call = re.compile(r"(?<!class )\bFlag\(\s*([^,]+),")
    return {code.strip('"') for text in texts for code in call.findall(text)}


def test_the_page_has_a_row_for_each_code_and_no_other():
    page = (ROOT / "docs/audit.md").read_text()
    rows = set(re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE))
    assert rows - {"critical", "warning", "note"} == raised()
