"""The Merkle tree of RFC 6962 §2.1, with its inclusion and consistency proofs.

    root([])  = SHA-256("")
    root([d]) = SHA-256(0x00 d)
    root(D)   = SHA-256(0x01 root(D[:k]) root(D[k:]))   k: the largest power of two below len(D)

The checkers take only hashes and sizes, so they need no store. Indices count from 0.
"""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256

HASH_BYTES = 32


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\0" + leaf).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


class Tree:
    """Keeps the hash of every complete subtree: 64 bytes a leaf, and O(log n) for a proof."""

    def __init__(self, leaves: Iterable[bytes] = ()) -> None:
        self.size = 0
        self._levels: list[bytearray] = []
        self._ragged: dict[tuple[int, int], bytes] = {}
        for leaf in leaves:
            self.append(leaf)

    def append(self, leaf: bytes) -> None:
        self.size += 1
        hash = leaf_hash(leaf)
        for level in self._levels:
            level += hash
            if len(level) % (2 * HASH_BYTES):
                return
            hash = node_hash(bytes(level[-2 * HASH_BYTES : -HASH_BYTES]), hash)
        self._levels.append(bytearray(hash))

    def root(self, size: int | None = None) -> bytes:
        """Of the whole tree, or of its first `size` leaves."""
        size = self.size if size is None else size
        if not 0 <= size <= self.size:
            raise ValueError(f"a tree of {self.size} leaves never had {size}")
        return self._subtree(0, size) if size else sha256().digest()

    def prove_inclusion(self, index: int) -> list[bytes]:
        if not 0 <= index < self.size:
            raise ValueError(f"a tree of {self.size} leaves has no index {index}")
        return [self._subtree(*beside) for beside in _siblings(index, self.size)][::-1]

    def prove_consistency(self, old_size: int) -> list[bytes]:
        if not 0 < old_size <= self.size:
            raise ValueError(f"a tree of {self.size} leaves cannot have grown from {old_size}")
        start, siblings = _seam(old_size, self.size)
        ranges = [(start, old_size), *siblings] if start else siblings
        return [self._subtree(*beside) for beside in ranges]

    def _subtree(self, start: int, end: int) -> bytes:
        width = end - start
        if width.bit_count() == 1:
            offset = start // width * HASH_BYTES
            return bytes(self._levels[width.bit_length() - 1][offset : offset + HASH_BYTES])
        if (start, end) not in self._ragged:
            middle = _middle(start, end)
            halves = self._subtree(start, middle), self._subtree(middle, end)
            self._ragged[start, end] = node_hash(*halves)
        return self._ragged[start, end]


def check_inclusion(leaf: bytes, index: int, size: int, root: bytes, path: Sequence[bytes]) -> bool:
    """Whether `leaf` stands at `index` in the tree of this size and root (RFC 6962 §2.1.1)."""
    if not 0 <= index < size:
        return False
    siblings = list(_siblings(index, size))[::-1]
    if not _fits(path, len(siblings)):
        return False
    hash = leaf_hash(leaf)
    for (start, _), beside in zip(siblings, path, strict=True):
        hash = node_hash(hash, beside) if start > index else node_hash(beside, hash)
    return hash == root


def check_consistency(
    old_size: int, old_root: bytes, size: int, root: bytes, path: Sequence[bytes]
) -> bool:
    """Whether the old tree is the beginning of the new one (RFC 6962 §2.1.2)."""
    if not 0 < old_size <= size:
        return False
    shared_start, siblings = _seam(old_size, size)
    hashes = list(path) if shared_start else [old_root, *path]
    if not _fits(hashes, len(siblings) + 1):
        return False
    old = new = hashes[0]
    for (start, _), beside in zip(siblings, hashes[1:], strict=True):
        if start >= old_size:
            new = node_hash(new, beside)
        else:
            old, new = node_hash(beside, old), node_hash(beside, new)
    return (old, new) == (old_root, root)


def _fits(path: Sequence[bytes], length: int) -> bool:
    return len(path) == length and all(len(hash) == HASH_BYTES for hash in path)


def _middle(start: int, end: int) -> int:
    return start + (1 << (end - start - 1).bit_length() - 1)


def _siblings(index: int, size: int) -> Iterator[tuple[int, int]]:
    """The ranges of leaves beside the way from the root down to a leaf."""
    start, end = 0, size
    while end - start > 1:
        middle = _middle(start, end)
        if index < middle:
            yield middle, end
            end = middle
        else:
            yield start, middle
            start = middle


def _seam(old_size: int, size: int) -> tuple[int, list[tuple[int, int]]]:
    """Where the largest subtree that ends with the old tree starts, and its siblings upward."""
    start, end, siblings = 0, size, []
    for beside in _siblings(old_size - 1, size):
        if end == old_size:
            break
        siblings.append(beside)
        start, end = (start, beside[0]) if beside[0] >= old_size else (beside[1], end)
    return start, siblings[::-1]
