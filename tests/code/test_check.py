"""`check` places any run's findings, and follows them."""

import json

import loopledger
from loopledger.git.repository import Repository
from tests.code.support import CART, finding


def test_findings_are_followed_through_edits_and_renames(repo):
    lines = {"same": "4", "edited": "20", "split": "31-32", "moved": "1-2"}
    found = [finding(alias, f"shop/cart.py:{at}") for alias, at in lines.items()]
    repo.review(*found, finding("removed", "api/util.py:1"), finding("false", "shop/later.py:1"))
    first, before = repo.git("rev-parse", "HEAD"), repo.places()
    head, rest = CART[: CART.index("def rule_1(")], CART[CART.index("def rule_1(") :]
    rest = rest.replace("* 9\n", "* 90\n").replace("rule_15(cart):\n", "rule_15(cart):\n    pass\n")
    repo.git("rm", "shop/cart.py", "shop/api/util.py")
    repo.write({"shop/a basket.py": "import os\n" + rest + head, "shop/later.py": "L = 1\n"})
    assert repo.check() == {
        "same": ("found", "shop/a basket.py", 3),
        "edited": ("changed", "shop/a basket.py", 19),
        "split": ("changed", "shop/a basket.py", 30),
        "moved": ("found", "shop/a basket.py", 61),
        "removed": ("changed", "shop/api/util.py", None),
        "false": ("file_missing", None, None),
    }
    standing = loopledger.findings(repo.ledger, "r", code="found", file="a basket.py")
    assert [one["aliases"] for one in standing] == [["same"], ["moved"]]
    assert repo.status()["active"]["P1"] == 6
    assert repo.check(commit=first) == before


def test_other_line_endings_are_no_edit(repo):
    repo.review(finding("F1", "cart.py:4"))
    repo.write({"shop/cart.py": ("import os\n" + CART).replace("\n", "\r\n")})
    assert repo.check() == {"F1": ("found", "shop/cart.py", 5)}


def test_uncommitted_lines_are_followed_after_git_has_dropped_them(repo):
    repo.write({"shop/cart.py": CART + "X = 1\n", "shop/draft.py": "D = 1\n"})
    places = ("cart.py:4", "cart.py:61", "draft.py:1")
    repo.review(*(finding(f"F{n}", place) for n, place in enumerate(places)))
    (repo.folder / "shop/draft.py").unlink()
    repo.git("rm", "-f", "shop/cart.py")
    repo.commit({"shop/basket.py": "import os\n" + CART})
    repo.git("gc", "--prune=now")
    after = repo.check()
    assert after["F0"] == ("found", "shop/basket.py", 5)
    assert after["F1"][0] == "changed"
    assert after["F2"][0] == "unchecked"
    assert "lacks" in repo.code()["F2"]["reason"]


def test_a_scan_and_its_merge_are_checked(repo):
    def result(rule, uri):
        place = {"artifactLocation": {"uri": uri}, "region": {"startLine": 4}}
        return {
            "ruleId": rule,
            "message": {"text": rule},
            "locations": [{"physicalLocation": place}],
        }

    results = [result("S1", "file:///ci/shop/cart.py"), result("S2", "shop/later.py")]
    scan = {
        "version": "2.1.0",
        "runs": [{"tool": {"driver": {"name": "lint"}}, "results": results}],
    }
    repo.write({"dist/scan.sarif": json.dumps(scan)})
    (run,) = (one["run"] for one in loopledger.import_paths(repo.ledger, "dist/scan.sarif")["runs"])
    assert repo.code(run) == {"S1": None, "S2": None}
    assert repo.status(run)["code"] is None
    assert repo.check(run)["S1"] == ("found", "shop/cart.py", 4)
    assert repo.flags("citation_false", run) == ["warning"]
    assert "not tied" in repo.differs(run)

    repo.review(finding("F1", "cart.py:30"))
    loopledger.merge(repo.ledger, "r", run, into="m")
    repo.write({"shop/cart.py": "import os\n" + CART, "shop/later.py": CART})
    assert {alias: line for alias, (_, _, line) in repo.check("m").items()} == {
        "S1": 5,
        "S2": 4,
        "F1": 31,
    }
    assert repo.places()["F1"][2] == 30
    assert not repo.status("m")["moved_on"]


def test_a_check_starts_as_many_processes_for_two_thousand_findings_as_for_two(repo, monkeypatch):
    repo.commit({f"shop/m{n}.py": f"M = {n}\n" * 20 for n in range(200)})
    many = [finding(f"F{n}", f"m{n % 200}.py:{n // 200 + 1}") for n in range(2000)]
    repo.review(*many, run="many")
    repo.review(*many[:2], run="few")
    repo.git("mv", "shop/m0.py", "shop/renamed.py")
    repo.write({f"shop/m{n}.py": "import os\n" + f"M = {n}\n" * 20 for n in range(1, 200)})
    git, calls = Repository.running, []
    monkeypatch.setattr(Repository, "running", lambda *a, **k: calls.append(a) or git(*a, **k))
    assert loopledger.check(repo.ledger, "few")["states"]["found"] == 2
    for_few = len(calls)
    assert loopledger.check(repo.ledger, "many")["states"]["found"] == 2000
    assert len(calls) == 2 * for_few
