"""C2SP checkpoints, and the two kinds of proof that end in one. Nothing here needs a store.

    checkpoint  = signed note of: key name "/" ledger id, size, base64(root)
    inclusion   = "c2sp.org/tlog-proof@v1", "index " N, a hash a line, an empty line, checkpoint
    consistency = "old " N, a hash a line, an empty line, checkpoint

A leaf is an event's 32-byte hash, and its index is its `seq` less one.
"""

import re
from collections.abc import Sequence
from typing import Self

import msgspec

from loopledger.ledger.errors import BadInput, CheckFailed
from loopledger.ledger.proofs import merkle
from loopledger.ledger.proofs.notes import Signer, Verifier, from_base64, open_note, to_base64

TEXT_BYTES_MAX = 1 << 20
PROOF_MAGIC = "c2sp.org/tlog-proof@v1"
_NUMBER = re.compile("0|[1-9][0-9]{0,18}")


class Checkpoint(msgspec.Struct, frozen=True):
    """Made only by signing or by checking a signature. `note` is its signed text."""

    origin: str
    size: int
    root: bytes
    signers: tuple[Verifier, ...]
    note: str

    @classmethod
    def sign(cls, ledger_id: str, tree: merkle.Tree, signer: Signer) -> Self:
        origin, root = f"{signer.verifier.name}/{ledger_id}", tree.root()
        note = signer.sign(f"{origin}\n{tree.size}\n{to_base64(root)}\n")
        return cls(origin, tree.size, root, (signer.verifier,), note)

    @classmethod
    def open(cls, note: str, verifiers: Sequence[Verifier]) -> Self:
        opened = open_note(note, verifiers)
        return cls(*parse_body(opened.text), opened.signers, opened.note)

    @property
    def ledger_id(self) -> str:
        """What stays the same when the key is replaced by one of another name."""
        return self.origin.rpartition("/")[2]

    def describe(self) -> dict[str, object]:
        return {
            "ledger": self.ledger_id,
            "size": self.size,
            "root": to_base64(self.root),
            "signers": [str(signer) for signer in self.signers],
        }


def parse_body(text: str) -> tuple[str, int, bytes]:
    """The origin, size and root in a checkpoint's text. Lines after them are ignored."""
    lines = text.removesuffix("\n").split("\n")
    if len(lines) < 3 or not all(lines) or not _NUMBER.fullmatch(lines[1]):
        raise BadInput("not a checkpoint: its lines are not an origin, a size and a root")
    return lines[0], int(lines[1]), parse_hash(lines[2])


def parse_hash(text: str) -> bytes:
    hash = from_base64(text)
    if hash is None or len(hash) != merkle.HASH_BYTES:
        raise BadInput(f"{text[:50]!a} is not a SHA-256 hash in base64")
    return hash


def inclusion_text(index: int, path: Sequence[bytes], checkpoint: Checkpoint) -> str:
    return "\n".join((PROOF_MAGIC, f"index {index}", *map(to_base64, path), "", checkpoint.note))


def consistency_text(old_size: int, path: Sequence[bytes], checkpoint: Checkpoint) -> str:
    return "\n".join((f"old {old_size}", *map(to_base64, path), "", checkpoint.note))


def note_in(text: str) -> str:
    """The checkpoint that a proof ends in. Any other text is taken for a checkpoint itself."""
    return text.partition("\n\n")[2] if text.startswith((f"{PROOF_MAGIC}\n", "old ")) else text


def open_inclusion(
    proof: str, leaf: bytes, verifiers: Sequence[Verifier]
) -> tuple[int, Checkpoint]:
    """The index at which a `.tlog-proof` shows the leaf, and the checkpoint that it is under."""
    magic, _, rest = proof.partition("\n")
    if magic != PROOF_MAGIC:
        raise BadInput(f"not an inclusion proof: its first line is not {PROOF_MAGIC}")
    if rest.startswith("extra "):  # Others may put data here. Nothing signs it.
        rest = rest.partition("\n")[2]
    index, path, checkpoint = _open_proof(rest, "index", verifiers)
    if not merkle.check_inclusion(leaf, index, checkpoint.size, checkpoint.root, path):
        raise CheckFailed(f"the proof does not show this hash as event {index + 1}")
    return index, checkpoint


def open_consistency(proof: str, old: Checkpoint, verifiers: Sequence[Verifier]) -> Checkpoint:
    """The later checkpoint, which the proof shows to hold all that `old` does."""
    old_size, path, new = _open_proof(proof, "old", verifiers)
    if new.ledger_id != old.ledger_id:
        raise CheckFailed(f"the proof is of ledger {new.ledger_id}, not of {old.ledger_id}")
    if old_size != old.size:
        raise CheckFailed(f"the proof starts from {old_size} events, not from {old.size}")
    if not merkle.check_consistency(old.size, old.root, new.size, new.root, path):
        raise CheckFailed(f"the proof does not show that the first {old.size} events are unchanged")
    return new


def _open_proof(
    text: str, word: str, verifiers: Sequence[Verifier]
) -> tuple[int, list[bytes], Checkpoint]:
    opening, _, note = text.partition("\n\n")
    first, *hashes = opening.split("\n")
    found, _, number = first.partition(" ")
    if found != word or not _NUMBER.fullmatch(number):
        raise BadInput(f"not a proof of this kind: expected `{word} N`, found {first[:50]!a}")
    return int(number), list(map(parse_hash, hashes)), Checkpoint.open(note, verifiers)
