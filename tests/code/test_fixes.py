"""An agent's resolution counts only once the code has changed."""

import shutil

import pytest

import loopledger
from loopledger.access.handle import backend
from loopledger.driving.advising import advice
from tests.code.support import CART, finding

CODE = "resolved_without_change"


@pytest.fixture
def raised(repo):
    repo.review(finding("F1", "cart.py:4", "P0"))
    return repo


@pytest.mark.parametrize("given", ["F1", "f-1"])
def test_a_claim_does_not_count_and_the_real_fix_does(raised, given):
    raised.commit()
    assert "does not count" in raised.append(2, resolvedFindings=[given])["warnings"][0]
    assert "does not count" in raised.append(3, resolvedFindings=[given])["warnings"][0]
    assert (raised.status()["verdict"], set(raised.flags(CODE))) == ("FAIL", {"critical"})
    assert len(advice(loopledger.read(raised.ledger, "r"))["facts"]["fixes_not_counted"]) == 1
    raised.write({"shop/cart.py": CART.replace("* 1\n", "\n")})
    assert "warnings" not in raised.append(4, resolvedFindings=[given])
    assert (raised.status()["verdict"], set(raised.flags(CODE))) == ("PASS", {"warning"})


def test_a_change_to_other_files_counts_with_a_warning(raised):
    raised.write({"tools/build.py": "FIXED = 1\n"})
    assert "only files other than" in raised.append(2, resolvedFindings=["F1"])["warnings"][0]
    assert (raised.status()["verdict"], raised.flags(CODE)) == ("PASS", ["warning"])


def test_no_other_way_of_saying_so_counts(raised):
    raised.append(2, finding("F1", "cart.py:4", "P0", status="fixed"))
    assert raised.status()["verdict"] == "FAIL"


def test_a_finding_that_is_back_needs_another_change(raised):
    raised.write({"shop/cart.py": CART + "# Tried\n"})
    raised.append(2, resolvedFindings=["F1"])
    raised.append(3, finding("F1", "cart.py:4", "P0"))
    raised.append(4, resolvedFindings=["F1"])
    assert raised.status()["verdict"] == "FAIL"


def test_the_packet_is_no_change(repo):
    repo.review(finding("F1", "cart.py:4", "P0"), target=".", spec_folder="specs")
    repo.commit()
    repo.append(2, resolvedFindings=["F1"])
    assert repo.status()["verdict"] == "FAIL"


def test_a_fix_that_cannot_be_seen_is_left_to_a_person(raised):
    shutil.rmtree(raised.folder / ".git")
    raised.append(2, resolvedFindings=["F1"])
    assert (raised.status()["verdict"], raised.flags(CODE)) == ("FAIL", ["warning"])
    loopledger.resolve(raised.ledger, "r", "F1", reason="I saw the fix")
    assert raised.status()["verdict"] == "PASS"


def test_a_fix_that_was_undone_does_not_count(repo):
    repo.review(finding("F1", "shop/cart.py:10", "P0"))
    repo.write({"shop/cart.py": "FIXED = 1\n"})
    repo.append(2, resolvedFindings=["F1"])
    assert repo.status()["verdict"] == "PASS"
    repo.git("restore", ".")
    repo.append(3)
    assert repo.status()["verdict"] == "FAIL"
    assert repo.flags("resolved_without_change") == ["warning"]


@pytest.mark.parametrize("how", ["fixed", "unchanged", "undone"])
def test_only_a_resolution_that_does_not_count_locks_an_older_release_out(repo, how):
    repo.review(finding("F1", "shop/cart.py:10", "P0"))
    repo.append(2)
    if how != "unchanged":
        repo.write({"shop/cart.py": "FIXED = 1\n"})
    repo.append(3, resolvedFindings=["F1"])
    if how == "undone":
        repo.git("restore", ".")
    repo.append(4)
    stored = backend(repo.ledger).chain.end().format
    assert (repo.status()["verdict"], stored) == (("PASS", 1) if how == "fixed" else ("FAIL", 2))


def test_a_fix_that_was_undone_beside_another_change_gets_a_warning(repo):
    repo.review(finding("F1", "shop/cart.py:10", "P0"))
    repo.write({"shop/cart.py": "FIXED = 1\n"})
    repo.append(2, resolvedFindings=["F1"])
    assert repo.flags(CODE) == []
    repo.git("restore", ".")
    repo.commit({"README.md": "A shop\n"})
    repo.append(3)
    assert repo.flags(CODE) == ["warning"]


def test_a_stuck_pass_saw_no_newer_code(repo):
    repo.review()
    repo.commit({"shop/cart.py": "BROKEN = 1\n"})
    repo.append(2, status="stuck")
    assert repo.differs()
    repo.append(3)
    assert not repo.differs()


def test_a_fix_in_a_stuck_pass_passes_neither_commit(raised):
    raised.write({"shop/cart.py": "FIXED = 1\n"})
    raised.append(2, status="stuck", resolvedFindings=["F1"])
    assert raised.differs()
    raised.commit({"shop/cart.py": "FIXED = 1\n"})
    assert raised.differs()
    raised.append(3)
    assert not raised.differs()


def test_a_fix_that_does_not_count_is_open_in_the_rebuilt_packet_too(raised, tmp_path):
    raised.append(2, resolvedFindings=["F1"])
    loopledger.rebuild(raised.ledger, "r", out=tmp_path / "out")
    loopledger.import_paths(raised.ledger, tmp_path / "out" / "r", name="copy")
    assert len(loopledger.findings(raised.ledger, "copy")) == 1
