from hashlib import sha256

import pytest

from loopledger.ledger.proofs.merkle import Tree, check_consistency, check_inclusion

# The test vectors of transparency-dev/merkle.
LEAVES = [
    bytes.fromhex(leaf)
    for leaf in (
        *("", "00", "10", "2021", "3031", "40414243"),
        *("5051525354555657", "606162636465666768696a6b6c6d6e6f"),
    )
]
ROOTS = [
    "6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d",
    "fac54203e7cc696cf0dfcb42c92a1d9dbaf70ad9e621f4bd8d98662f00e3c125",
    "aeb6bcfe274b70a14fb067a5e5578264db0fa9b51af5e0ba159158f329e06e77",
    "d37ee418976dd95753c1c73862b9398fa2a2cf9b4ff0fdfe8b30cd95209614b7",
    "4e3bbb1f7b478dcfe71fb631631519a3bca12c9aefca1612bfce4c13a86264d4",
    "76e67dadbcdf1e10e1b74ddc608abd2f98dfb16fbce75277b5232a127f2087ef",
    "ddb89be403809e325750d3d263cd78929c2942b7942a34b77e122c9594a74c8c",
    "5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328",
]
MANY = [b"leaf %d" % n for n in range(70)]


def flipped(hash):
    return bytes([hash[0] ^ 1]) + hash[1:]


def damaged(path):
    for index, hash in enumerate(path):
        yield [*path[:index], flipped(hash), *path[index + 1 :]]
        yield [*path[:index], *path[index + 1 :]]
    yield [*path, bytes(32)]
    yield [bytes(32), *path]


def test_known_roots():
    assert Tree().root() == sha256(b"").digest()
    assert [Tree(LEAVES[:n]).root().hex() for n in range(1, 9)] == ROOTS
    assert [Tree(LEAVES).root(n).hex() for n in range(1, 9)] == ROOTS


def test_known_proofs():
    path = [Tree(LEAVES[a:b]).root() for a, b in ((3, 4), (0, 2), (4, 7))]
    assert Tree(LEAVES[:7]).prove_inclusion(2) == path
    assert Tree(LEAVES[:7]).prove_consistency(3) == [Tree(LEAVES[2:3]).root(), *path]


def test_every_leaf_of_every_small_tree_is_proved_and_no_damaged_proof_passes():
    tree = Tree()
    for size, newest in enumerate(MANY, 1):
        tree.append(newest)
        root = tree.root()
        for index, leaf in enumerate(MANY[:size]):
            path = tree.prove_inclusion(index)
            assert check_inclusion(leaf, index, size, root, path)
            assert not check_inclusion(leaf + b"!", index, size, root, path)
            assert not check_inclusion(leaf, index, size, flipped(root), path)
            for other in (index - 1, index + 1, size):
                assert not check_inclusion(leaf, other, size, root, path)
            assert not any(check_inclusion(leaf, index, size, root, p) for p in damaged(path))


def test_every_beginning_of_every_small_tree_is_proved_and_no_damaged_proof_passes():
    roots = [Tree(MANY[:size]).root() for size in range(len(MANY) + 1)]
    for size in range(1, len(MANY) + 1):
        tree, root = Tree(MANY[:size]), roots[size]
        for old in range(1, size + 1):
            path, old_root = tree.prove_consistency(old), roots[old]
            assert check_consistency(old, old_root, size, root, path)
            assert not check_consistency(old, flipped(old_root), size, root, path)
            assert not check_consistency(old, old_root, size, flipped(root), path)
            for other in (0, old - 1, old + 1, size + 1):
                assert not check_consistency(other, old_root, size, root, path)
            assert not any(check_consistency(old, old_root, size, root, p) for p in damaged(path))


def test_a_node_cannot_pass_for_a_leaf():
    left, right = Tree(MANY[:1]).root(), Tree(MANY[1:2]).root()
    assert not check_inclusion(left + right, 0, 1, Tree(MANY[:2]).root(), [])


@pytest.mark.parametrize(
    ("method", "argument"),
    [("root", 4), ("prove_inclusion", 3), ("prove_inclusion", -1), ("prove_consistency", 0)],
)
def test_what_is_outside_the_tree_is_not_proved(method, argument):
    with pytest.raises(ValueError, match="a tree of 3 leaves"):
        getattr(Tree(MANY[:3]), method)(argument)
