"""`diff` as a gate, and the comment."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import loopledger
from loopledger.projections import comments
from tests.code.support import CART, finding

PRICE = finding("F1", "shop/cart.py:10", title="Rule 4 multiplies the price")
CONSTANT = finding("F2", "shop/api/util.py:1", title="Constant A is undocumented")
PARSER = MarkdownIt("gfm-like", {"linkify": False})


def changes(repo, fail_on="P1"):
    found = loopledger.diff(repo.ledger, "a", "b", fail_on=fail_on)
    lists = {key: value for key, value in found.items() if value and key != "caveats"}
    return {k: v if k == "failures" else [f["aliases"][0] for f in v] for k, v in lists.items()}


def test_only_what_is_new_or_worse_fails(repo):
    repo.review(PRICE, CONSTANT, run="a")
    repo.review(PRICE | {"severity": "P0"}, CONSTANT, finding("F3", "build.py:1", "P2"), run="b")
    assert changes(repo)["failures"] == ["rated worse: 1 P0"]
    assert changes(repo, "P2")["failures"] == ["new findings: 1 P2", "rated worse: 1 P0"]
    assert loopledger.diff(repo.ledger, "b", "a", fail_on="P2")["failures"] == []


def test_untouched_lines_are_not_fixed(repo):
    repo.review(PRICE, finding("F2", "cart.py:20"), finding("F3", "shop/none.py:1"), run="a")
    repo.commit({"shop/cart.py": "import os\n" + CART.replace("price * 9\n", "price\n")})
    repo.review(run="b")
    assert changes(repo) == {"fixed": ["F2"], "unreported": ["F1", "F3"]}
    (repo.folder / ".git").rename(repo.folder / "away")
    assert "the code was not compared (2)" in loopledger.export_diff(repo.ledger, "a", "b")


def test_a_fix_elsewhere_counts_once_it_is_resolved(repo):
    repo.review(PRICE, run="a")
    repo.review(PRICE, run="b")
    loopledger.resolve(repo.ledger, "b", "F1", reason="the caller checks")
    assert changes(repo) == {"fixed": ["F1"]}


def test_a_renamed_file_brings_nothing_new(repo):
    repo.review(PRICE, run="a")
    repo.git("mv", "shop/cart.py", "shop/basket.py")
    repo.review(PRICE | {"file": "basket.py:10"}, run="b")
    assert changes(repo) == {"persisting": ["F1"]}


def test_a_fix_does_not_hide_the_same_message_on_other_code(repo):
    rule = {"title": "Use of eval", "rule": "S307"}
    repo.commit({"shop/cart.py": "eval(rule)\n" + CART})
    repo.review(finding("F1", "shop/cart.py:1", **rule), run="a")
    repo.commit({"shop/cart.py": CART + "total = eval(request.body)\n"})
    repo.review(finding("F1", "shop/cart.py:61", **rule), run="b")
    assert changes(repo) == {"new": ["F1"], "fixed": ["F1"], "failures": ["new findings: 1 P1"]}


def test_a_dismissal_holds_until_the_finding_is_worse(repo):
    repo.review(PRICE, CONSTANT, run="a")
    loopledger.dismiss(repo.ledger, "a", "F1", "F2", reason="meant")
    repo.review(PRICE, CONSTANT | {"severity": "P0"}, run="b")
    found = changes(repo)
    assert (found["dismissed"], found["worse"], "new" in found) == (["F1"], ["F2"], False)


def test_a_run_that_could_hide_a_finding_fails(repo, sh):
    repo.review(PRICE, run="a")
    repo.start("b")
    assert "not complete" in sh.run("diff", "a", "b", "--fail-on", "P1", code=1).stderr
    repo.append(1, PRICE, run="b")
    loopledger.merge(repo.ledger, "b", into="m")
    assert loopledger.diff(repo.ledger, "a", "m", fail_on="P1")["failures"] == []
    repo.append(2, CONSTANT, run="b")
    assert "got worse" in loopledger.diff(repo.ledger, "a", "m", fail_on="P1")["failures"][0]
    loopledger.close(repo.ledger, "b")
    assert "terminal gates: coverage" in changes(repo, "P0")["failures"][0]


@pytest.mark.parametrize(
    ("remote", "link"),
    [
        ("https://bot:hunter2@github.com/a/b.git", "github.com/a/b/blob/{}/shop/cart.py#L10"),
        ("git@gitlab.com:a/b/c.git", "gitlab.com/a/b/c/-/blob/{}/shop/cart.py#L10"),
        ("ssh://git@bitbucket.org:22/a/b", "bitbucket.org/a/b/src/{}/shop/cart.py#lines-10"),
        ("https://github.com/a/b?token=hunter2", None),
        ("https://github.com:hunter2@example.org/a/b", None),
    ],
)
def test_committed_lines_are_linked_on_a_known_forge(repo, remote, link):
    repo.git("remote", "add", "origin", remote)
    repo.write({"shop/api/util.py": "A = 2\n"})
    repo.review(PRICE, CONSTANT)
    comment = loopledger.export_findings(repo.ledger, "r", format="markdown")
    expected = [link.format(repo.git("rev-parse", "HEAD"))] if link else []
    assert re.findall(r"\]\(https://(.*?)\)", comment) == expected
    assert "hunter2" not in comment + json.dumps(list(loopledger.log(repo.ledger)))


def entry(text):
    fields = {"severity": "P1", "status": "active", "line": 1, "code": None, "lineages": []}
    return fields | dict.fromkeys(("run", "title", "file", "rule"), text)


PIECES = ["@team", "#12", "GH-3", "a/b#4", "!5", "deadbeef1", "www.a.org", "https://a.org", ":x:"]
PIECES += [
    "![a](b)",
    "</details>",
    "<!--",
    "**",
    "_",
    "`",
    "``",
    "\\",
    "&#64;",
    "$",
    "\n",
    " ",
    "a",
]


@given(st.lists(st.lists(st.sampled_from(PIECES), min_size=1).map("".join), min_size=1, max_size=9))
def test_recorded_text_stays_text(texts):
    blocks = PARSER.parse(comments.findings([entry(text) for text in texts], None, {}, {}))
    assert sum(block.type == "list_item_open" for block in blocks) == len(texts)
    inline = [token for block in blocks for token in block.children or ()]
    assert {t.type for t in inline} <= {"text", "code_inline", "strong_open", "strong_close"}
    assert sum(token.type == "strong_open" for token in inline) == len(texts)
    prose = " ".join(token.content for token in inline if token.type == "text")
    assert not re.search(r"[@#$<`]|!5|GH-|deadbeef|www\.|://|:x:", prose)


def test_a_comment_is_bounded_and_says_what_it_left_out():
    long = "\U0001f600` " * 500
    caveats = {f"{n}{long}": long for n in range(100)}
    comment = comments.findings([entry(long)] * 3000, None, caveats, {})
    assert len(comment.encode()) <= comments.BYTES_MAX
    assert f"- {3000 - comment.count('- **P1**'):,} not shown" in comment
