import loopledger
from tests.code.support import CART, finding

TITLE = "The price is multiplied without rounding"


def merged(repo):
    loopledger.merge(repo.ledger, "a", "b", into="m")
    return [one["lineages"] for one in loopledger.findings(repo.ledger, "m")]


def test_a_merge_compares_resolved_paths(repo):
    repo.review(finding("F1", "shop/.../cart.py:8", title=TITLE), run="a")
    repo.review(finding("F1", "shop/cart.py:8", title=TITLE), run="b")
    assert merged(repo) == [["a", "b"]]


def test_a_resolved_path_is_not_the_end_of_another(repo):
    repo.commit({"tools/shop/cart.py": CART})
    repo.review(finding("F1", "tools/shop/cart.py:8", title=TITLE), run="a")
    repo.review(finding("F1", "shop/cart.py:8", title=TITLE), run="b")
    assert merged(repo) == [["b"], ["a"]]


def test_a_merge_follows_a_line_across_commits(repo):
    repo.review(finding("F1", "shop/cart.py:8", title=TITLE), run="a")
    repo.commit({"shop/cart.py": "# A header.\n" * 40 + CART})
    repo.review(finding("F1", "shop/cart.py:48", title=TITLE), run="b")
    assert merged(repo) == [["a", "b"]]
