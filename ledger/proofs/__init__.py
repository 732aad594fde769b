"""Proof for outsiders: a Merkle tree, signed notes and bundles. `docs/proofs.md` specifies them."""

BUNDLE_FAMILY = b"loopledger/bundle@"
ACT_MAGIC = b"loopledger/act@v1\n"


def opens_bundle(beginning: bytes) -> bool:
    """Also true of one that an editor has marked, so that it is refused and not overlooked."""
    return beginning.removeprefix(b"\xef\xbb\xbf").startswith(BUNDLE_FAMILY)
