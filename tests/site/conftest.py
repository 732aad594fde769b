import shutil

import pytest

import loopledger
from loopledger.recording.merges import merge
from loopledger.viewer.site import report
from tests.site.support import finding, review
from tests.support import FIXTURES


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The report of the fixtures, with live runs and a merge of each kind."""
    folder = tmp_path_factory.mktemp("site")
    shutil.copytree(FIXTURES, folder / "fixtures")
    with loopledger.Ledger(folder / ".loopledger") as ledger:
        loopledger.import_paths(ledger, folder / "fixtures")
        title = "Refund skips the currency check"
        narrative = f"# Iteration 1\n\n## Findings\n\n### P0\n- **F1**: {title} — `shop/F1.py:7`\n"
        review(ledger, "strict", finding("F1", "P0", title), narrative=narrative)
        review(ledger, "lenient", finding("F1", "P2", title))
        merge(ledger, "strict", "lenient", into="both")
        merge(ledger, "image-cache/research", "sales-tax/research", into="studies")
        for run in ("tune", "tune-more"):
            loopledger.start(ledger, "experiment", run, {"metric": "loss", "direction": "minimize"})
            for value, status in ((9, "keep"), (7, "keep"), (8, "discard"), (None, "crash")):
                trial = {"metric": value, "status": status, "description": f"try {value}"}
                loopledger.append(ledger, run, {"type": "experiment"} | trial)
            loopledger.append(ledger, run, {"type": "pivot", "strategy": "Prune", "reason": "flat"})
        merge(ledger, "tune", "tune-more", into="tunes")
        loopledger.start(ledger, "claims", "ferry", {"question": "Does it sail?"})
        source = {"name": "raw/a-1.md", "url": "https://example.org/a", "text": "No.\nIt sails.\n"}
        claim = {"id": "f1", "claim": "The ferry sails", "pointer": "raw/a-1.md#L2-2"}
        loopledger.append(ledger, "ferry", {"type": "source"} | source, {"type": "claim"} | claim)
        loopledger.start(ledger, "task", "new-task", {"requirement": "Export orders"})
        loopledger.start(ledger, "research", "new-research", {"topic": "Caching"})
        loopledger.start(ledger, "review", "new-review", {"target": "shop"})
        loopledger.start(ledger, "experiment", "new", {"metric": "loss", "direction": "minimize"})
        report(ledger, out=folder / "report")
    return folder / "report"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("there is no `chromium` on the PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        launched = playwright.chromium.launch(executable_path=chromium, args=flags)
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    """Fails the test on a script's error, a breach of the policy or a request to elsewhere."""
    faults = []
    opened = browser.new_page(viewport={"width": 1280, "height": 720})
    opened.on("pageerror", lambda error: faults.append(error))
    opened.on(
        "console", lambda shown: "Security Policy" in shown.text and faults.append(shown.text)
    )
    ours = ("file://", "http://127.0.0.1:")
    opened.on("request", lambda request: request.url.startswith(ours) or faults.append(request))
    opened.faults = faults
    yield opened
    opened.close()
    assert faults == []
