"""The cited code, in the viewer and over MCP."""

import loopledger
from loopledger.cli.mcp_server import build
from tests.code.support import finding
from tests.mcp_server.test_server import call, talk
from tests.site.support import Page, page_of


def test_the_page_shows_cited_lines_as_text_and_marks_a_false_citation(repo):
    repo.commit({"shop/page.py": "A = 1\nB = '<img src=x>'\n"})
    repo.review(finding("F1", "page.py:2"), finding("F2", "shop/page.py:99"))
    loopledger.report(repo.ledger, out=repo.folder / "report")
    page = Page((repo.folder / "report" / page_of("r")).read_bytes())
    assert "B = '<img src=x>'" in page.text
    assert page.values("start") == ["2"]
    assert "false citation shop/page.py ends at line 2" in page.text


def test_an_agent_can_check_and_audit(repo):
    repo.review(finding("F1", "cart.py:2"), finding("F2", "shop/none.py:1"))
    repo.write({"shop/cart.py": "pass\n"})

    async def conversation(client):
        return await call(client, "check", run="r"), await call(client, "audit", limit=1)

    checked, audited = talk(build(repo.ledger), conversation)
    assert (checked["states"]["changed"], checked["states"]["file_missing"]) == (1, 1)
    assert [flag["code"] for flag in audited["flags"]] == ["citation_false"]
