import pytest

from loopledger.ledger.errors import BadInput, CheckFailed
from loopledger.ledger.proofs.checkpoints import parse_body
from loopledger.ledger.proofs.notes import Signer, Verifier, open_note

# The example of C2SP's signed-note specification.
EXAMPLE_KEY = "example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k"
EXAMPLE_NOTE = (
    "This is an example message.\n\n— example.com/foo Uw2QOkn8srV1yJGh2VYRlL1Tnagv1YEq6TfXppzi2ONn"
    "cAlTgK7Ztg1ERYNZXsYjOBH3mFXmRKuwHjG1Yu72IneyaQM=\n"
)
ROOT = "A" * 43 + "="


def signature(signer, text):
    return signer.sign(text).rpartition("\n\n")[2]


def test_the_published_example_opens():
    verifier = Verifier.parse(EXAMPLE_KEY)
    assert str(verifier) == EXAMPLE_KEY
    assert open_note(EXAMPLE_NOTE, [verifier]).text == "This is an example message.\n"
    with pytest.raises(CheckFailed, match="does not match the text"):
        open_note(EXAMPLE_NOTE.replace("message", "massage"), [verifier])


def test_keys_survive_their_text_form_even_with_plus_signs_in_the_base64():
    signers = [Signer.generate("équipe/1") for _ in range(60)]
    assert any(str(signer.verifier).count("+") > 2 for signer in signers)
    for signer in signers:
        verifier = Verifier.parse(str(signer.verifier))
        assert (
            open_note(Signer.parse(signer.secret()).sign("a\n\nb\n"), [verifier]).text == "a\n\nb\n"
        )


def test_unknown_signatures_are_skipped_and_dropped():
    *strangers, ours = (Signer.generate("team") for _ in range(20))
    note = "text\n\n" + "".join(signature(one, "text\n") for one in (*strangers, ours))
    opened = open_note(note, [Signer.generate("team").verifier, ours.verifier])
    assert (opened.signers, opened.note) == ((ours.verifier,), ours.sign("text\n"))
    with pytest.raises(CheckFailed, match="none of the verifier keys"):
        open_note(note, [Signer.generate("team").verifier])


def test_one_known_signature_that_fails_spoils_the_note():
    good, bad = Signer.generate("a"), Signer.generate("b")
    with pytest.raises(CheckFailed, match=bad.verifier.id.hex()):
        open_note(good.sign("x\n") + signature(bad, "y\n"), [good.verifier, bad.verifier])


@pytest.mark.parametrize(
    "note",
    [
        "",
        EXAMPLE_NOTE[:-1],
        EXAMPLE_NOTE + "\n",
        EXAMPLE_NOTE.replace("\n\n", "\n"),
        EXAMPLE_NOTE.replace("—", "-"),
        EXAMPLE_NOTE.replace("is an", "is\tan"),
        EXAMPLE_NOTE.replace("aQM=", "aQN="),
        EXAMPLE_NOTE + "— other AAAA\n",
        EXAMPLE_NOTE + "— other AAAAAAAA\n" * 100,
    ],
)
def test_malformed_notes(note):
    with pytest.raises(BadInput, match="signed note"):
        open_note(note, [Verifier.parse(EXAMPLE_KEY)])


@pytest.mark.parametrize(
    "name", ["", "a b", "a+b", "a\u00a0b", "a\x1b", "a\x9b", "\udc80", "n" * 256]
)
def test_bad_key_names(name):
    with pytest.raises(BadInput, match="a key's name"):
        Signer.generate(name)


@pytest.mark.parametrize(
    "key", ["", "key.pub", EXAMPLE_KEY[:-4], EXAMPLE_KEY.replace("530d", "530e"), "x" + EXAMPLE_KEY]
)
def test_bad_verifier_keys(key):
    with pytest.raises(BadInput, match="verifier key"):
        Verifier.parse(key)


def test_a_secret_given_as_a_verifier_is_not_repeated():
    secret = Signer.generate("team").secret()
    with pytest.raises(BadInput, match="that is a signing key") as raised:
        Verifier.parse(secret)
    assert secret[-20:] not in str(raised.value)


def test_a_checkpoint_may_have_more_lines():
    assert parse_body(f"log\n12\n{ROOT}\nmore\n") == ("log", 12, bytes(32))


@pytest.mark.parametrize(
    "text",
    [
        *(f"log\n{size}\n{ROOT}\n" for size in ("012", "-1", "+1", "١", "1 ", "9" * 5000)),
        *("log\n1\n", "log\n1\nAAAA\n", f"\n1\n{ROOT}\n", f"log\n1\n{ROOT}\n\nmore\n"),
    ],
    ids=range(10),
)
def test_malformed_checkpoints(text):
    with pytest.raises(BadInput):
        parse_body(text)
