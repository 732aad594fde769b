"""Whatever the readers are given, they return what was signed or raise a designed error."""

import io
from contextlib import suppress

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given, settings
from hypothesis import strategies as st

from loopledger.ledger.errors import BadInput, CheckFailed
from loopledger.ledger.proofs import bundles, checkpoints
from loopledger.ledger.proofs.checkpoints import Checkpoint
from loopledger.ledger.proofs.merkle import Tree
from loopledger.ledger.proofs.notes import Signer, Verifier, open_note
from tests.proofs.support import handmade

SIGNER = Signer("example.org/fuzz", Ed25519PrivateKey.from_private_bytes(bytes(32)))
KEYS = [SIGNER.verifier]
LEAVES = [bytes([n]) * 32 for n in range(7)]
TREE = Tree(LEAVES)
OLD, NEW = (Checkpoint.sign("ab" * 16, Tree(LEAVES[:size]), SIGNER) for size in (3, 7))
BUNDLE = handmade(
    SIGNER, ("r", "start", b"{}"), ("r", "record", b"{}\0body"), ("s", "start", b"{}")
)
TOKENS = [b"\n", b"\n\n", b" ", b"+", b"\0", b"\xff", b"=", b"9" * 30, "— ".encode(), b"event 1\n"]
thorough = settings(max_examples=300)


@st.composite
def mutations(draw, seed):
    """The seed with a few stretches cut, replaced or copied from elsewhere in it."""
    places = st.integers(0, len(seed))
    copied = st.builds(lambda at, length: seed[at : at + length], places, st.integers(1, 500))
    pieces = st.sampled_from(TOKENS) | st.binary(max_size=8) | copied
    content = seed
    for at, cut, piece in draw(
        st.lists(st.tuples(places, st.integers(0, 50), pieces), min_size=1, max_size=3)
    ):
        content = content[:at] + piece + content[at + cut :]
    return content


def texts(seed):
    changed = mutations(seed.encode()).map(lambda data: data.decode(errors="surrogateescape"))
    return changed | st.text()


def read(content):
    return list(bundles.Reader(io.BytesIO(content), KEYS).events())


@thorough
@given(mutations(BUNDLE))
def test_a_changed_bundle(content):
    with suppress(BadInput, CheckFailed):
        assert read(content) == read(BUNDLE)


@thorough
@given(
    st.sampled_from(["record", "refusal", "foreign", "merge"]),
    mutations(
        b'{"rule":"r","message":"m","offered":[{"type":"record","data":{}}]}\0{"format":2}\n'
    ),
)
def test_a_signed_bundle_of_nonsense(type, payload):
    with suppress(BadInput, CheckFailed):
        [proved] = read(handmade(SIGNER, ("r", type, payload)))
        assert isinstance(proved.event.fields(), dict)


@thorough
@given(texts(NEW.note))
def test_a_changed_note(note):
    with suppress(BadInput, CheckFailed):
        assert open_note(note, KEYS).note == NEW.note


@thorough
@given(texts(checkpoints.inclusion_text(2, TREE.prove_inclusion(2), NEW)))
def test_a_changed_inclusion_proof(proof):
    with suppress(BadInput, CheckFailed):
        assert checkpoints.open_inclusion(proof, LEAVES[2], KEYS) == (2, NEW)


@thorough
@given(texts(checkpoints.consistency_text(3, TREE.prove_consistency(3), NEW)))
def test_a_changed_consistency_proof(proof):
    with suppress(BadInput, CheckFailed):
        assert checkpoints.open_consistency(proof, OLD, KEYS) == NEW


@thorough
@given(texts(str(SIGNER.verifier)), texts(SIGNER.secret()))
def test_a_changed_key(verifier, secret):
    with suppress(BadInput):
        assert Verifier.parse(verifier) == SIGNER.verifier
    with suppress(BadInput):
        assert Signer.parse(secret).verifier == SIGNER.verifier
