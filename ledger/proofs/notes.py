"""C2SP signed notes with Ed25519, and their keys, in the forms of Go's `sumdb/note`.

    note      = text "\\n" signature+           the text ends in a newline, which is signed too
    signature = "— " name " " base64(key id, 64 bytes) "\\n"
    key id    = SHA-256(name "\\n" 0x01 public key)[:4]
    verifier  = name "+" hex(key id) "+" base64(0x01 public key)
    signer    = "PRIVATE+KEY+" name "+" hex(key id) "+" base64(0x01 seed)

What is malformed raises BadInput; what is well formed but not vouched for raises CheckFailed.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Sequence
from hashlib import sha256
from typing import Self

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from loopledger.ledger.errors import BadInput, CheckFailed

NAME_BYTES_MAX = 255
SIGNATURES_MAX = 100
SIGNER_PREFIX = "PRIVATE+KEY+"
_ED25519 = b"\1"
_KEY_BYTES = 32
_ID_BYTES = 4
_DASH = "—"
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\ud800-\udfff]")
_NOT_IN_NAME = re.compile("[\\s+\x00-\x1f\ud800-\udfff]")


def to_base64(data: bytes) -> str:
    return b64encode(data).decode()


def from_base64(text: str) -> bytes | None:
    """None unless it is the one standard, padded spelling of its bytes."""
    try:
        data = b64decode(text, validate=True)
    except ValueError:
        return None
    return data if to_base64(data) == text else None


class Verifier(msgspec.Struct, frozen=True):
    """A public key. `str` gives the verifier key."""

    name: str
    public: bytes

    @classmethod
    def parse(cls, text: str) -> Self:
        # The text is never quoted back: it could be a secret, pasted by mistake.
        if SIGNER_PREFIX in text:
            raise BadInput("that is a signing key; give the verifier key that `keygen` printed")
        name, key_id, public = _split_key(text, "a verifier key, NAME+ID+KEY, as `keygen` prints")
        verifier = cls(name, public)
        if key_id != verifier.id.hex():
            raise BadInput("the verifier key does not match its own id; copy it again")
        return verifier

    @property
    def id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + _ED25519 + self.public).digest()[:_ID_BYTES]

    @property
    def label(self) -> str:
        return f"{self.name}+{self.id.hex()}"

    def accepts(self, signature: bytes, text: str) -> bool:
        try:
            Ed25519PublicKey.from_public_bytes(self.public).verify(signature, text.encode())
        except InvalidSignature:
            return False
        return True

    def __str__(self) -> str:
        return f"{self.label}+{to_base64(_ED25519 + self.public)}"


class Signer:
    def __init__(self, name: str, key: Ed25519PrivateKey) -> None:
        self._key = key
        self.verifier = Verifier(name, key.public_key().public_bytes_raw())

    @classmethod
    def generate(cls, name: str) -> Self:
        if not _is_name(name) or not name.isprintable() or len(name.encode()) > NAME_BYTES_MAX:
            raise BadInput(
                f"a key's name is 1 to {NAME_BYTES_MAX} bytes of printable text without spaces "
                "or plus signs, such as example.org/team"
            )
        return cls(name, Ed25519PrivateKey.generate())

    @classmethod
    def parse(cls, text: str) -> Self:
        wanted = "a signing key, as `loopledger keygen --out` writes"
        if not text.lstrip().startswith(SIGNER_PREFIX):
            raise BadInput(f"expected {wanted}")
        name, key_id, seed = _split_key(text.lstrip().removeprefix(SIGNER_PREFIX), wanted)
        signer = cls(name, Ed25519PrivateKey.from_private_bytes(seed))
        if key_id != signer.verifier.id.hex():
            raise BadInput("the signing key does not match its own id, so it is damaged")
        return signer

    def secret(self) -> str:
        seed = to_base64(_ED25519 + self._key.private_bytes_raw())
        return f"{SIGNER_PREFIX}{self.verifier.label}+{seed}"

    def sign(self, text: str) -> str:
        if not text.endswith("\n") or _CONTROL.search(text):
            raise ValueError("a note's text ends in a newline and has no other control character")
        signature = self.verifier.id + self._key.sign(text.encode())
        return f"{text}\n{_DASH} {self.verifier.name} {to_base64(signature)}\n"


class Opened(msgspec.Struct, frozen=True):
    """`note` is the note again, with only the signatures that were checked."""

    text: str
    signers: tuple[Verifier, ...]
    note: str


def open_note(note: str, verifiers: Sequence[Verifier]) -> Opened:
    """Signatures by other keys are skipped. One by a known key must hold, and none may fail."""
    text, lines = _split_note(note)
    passed: dict[Verifier, str] = {}
    for line, (name, signature) in [(line, _split_signature(line)) for line in lines]:
        known = [v for v in verifiers if (v.name, v.id) == (name, signature[:_ID_BYTES])]
        good = [v for v in known if v.accepts(signature[_ID_BYTES:], text)]
        if known and not good:
            raise CheckFailed(f"the signature of {known[0].label} does not match the text")
        passed |= dict.fromkeys(good, line)
    if not passed:
        name, signature = _split_signature(lines[0])
        raise CheckFailed(
            f"it is signed by {name[:NAME_BYTES_MAX]}+{signature[:_ID_BYTES].hex()}, and by none "
            "of the verifier keys given"
        )
    return Opened(text, tuple(passed), "".join(f"{part}\n" for part in (text, *passed.values())))


def _split_note(note: str) -> tuple[str, list[str]]:
    if _CONTROL.search(note):
        raise BadInput("not a signed note: it holds a control character")
    text, gap, block = note.rpartition("\n\n")
    if not gap or not block.endswith("\n"):
        raise BadInput("not a signed note: it does not end in an empty line and signatures")
    if block.count("\n") > SIGNATURES_MAX:
        raise BadInput(f"a signed note has at most {SIGNATURES_MAX} signatures")
    return text + "\n", block[:-1].split("\n")


def _split_signature(line: str) -> tuple[str, bytes]:
    dash, _, rest = line.partition(" ")
    name, _, encoded = rest.partition(" ")
    signature = from_base64(encoded) or b""
    if dash != _DASH or not _is_name(name) or len(signature) <= _ID_BYTES:
        raise BadInput(f"not a signed note: a signature line is not `{_DASH} NAME BASE64`")
    return name, signature


def _split_key(text: str, wanted: str) -> tuple[str, str, bytes]:
    name, _, rest = text.strip().partition("+")
    key_id, _, encoded = rest.partition("+")
    key = from_base64(encoded) or b""
    if not _is_name(name) or len(key) != 1 + _KEY_BYTES or not key.startswith(_ED25519):
        raise BadInput(f"expected {wanted}")
    return name, key_id.lower(), key[1:]


def _is_name(name: str) -> bool:
    return bool(name) and not _NOT_IN_NAME.search(name)
