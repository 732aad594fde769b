"""A bundle: whole runs that verify without their ledger. It is written and read as a stream.

    "loopledger/bundle@v1\\n"
    "checkpoint " length "\\n" signed checkpoint "\\n"
    "heads " length "\\n" signed heads "\\n"
    "event " length (" " base64 path hash)* "\\n" stored bytes "\\n"      for each event

    heads = "loopledger/heads@v1\\n" "checkpoint " origin " " size " " base64(root) "\\n"
            (version " " hash " " run "\\n")+

Events come run by run, in the order of the heads, from version 1 to the head. A path shows that
an event is in the ledger; the heads show that none of a run's is left out. The second line of
the heads is no number, so they cannot be taken for a checkpoint.

A bundle that holds an event of format 2 opens with `@v2`, and is otherwise the same. A redacted
event is vouched for by a redaction later in its run.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

import msgspec
from blake3 import blake3

from loopledger.ledger import codec, events, limits
from loopledger.ledger.codec import Header
from loopledger.ledger.errors import BadInput, CheckFailed, LedgerError
from loopledger.ledger.events import Entry, Event, Pin, Redaction
from loopledger.ledger.proofs import BUNDLE_FAMILY, checkpoints, foreign, merkle, opens_bundle
from loopledger.ledger.proofs.checkpoints import Checkpoint
from loopledger.ledger.proofs.notes import Signer, Verifier, open_note, to_base64

MAGIC = BUNDLE_FAMILY + b"v1\n"
_MAGICS = {codec.FORMAT: MAGIC, codec.FORMAT_NEWEST: BUNDLE_FAMILY + b"v2\n"}
HEADS_BYTES_MAX = 16 << 20
_BYTES_MAX = {
    "checkpoint": checkpoints.TEXT_BYTES_MAX,
    "heads": HEADS_BYTES_MAX,
    "event": limits.FOREIGN_BYTES_MAX,
}
_LINE_BYTES_MAX = 4096
_FRAME = re.compile(rb"([a-z]+) ([1-9][0-9]{0,18})((?: [A-Za-z0-9+/=]{44})*)\n")
_HEAD = re.compile(r"([1-9][0-9]{0,18}) ([0-9a-f]{64}) ([^\n]+)")
_LEDGER_ID = re.compile("[0-9a-f]{32}")


class Proved(msgspec.Struct, frozen=True):
    """An event as its own ledger has it, and its way up to the checkpoint."""

    event: Event
    stored: bytes
    path: list[bytes]
    ends_batch: bool


def encode(
    checkpoint: Checkpoint,
    heads: Sequence[Pin],
    signer: Signer,
    proved: Iterable[tuple[bytes, Sequence[bytes]]],
    format: int = codec.FORMAT,
) -> Iterator[bytes]:
    """The bundle in pieces. `proved` gives the stored bytes and the path of each event."""
    lines = "".join(f"{head.version} {head.hash} {head.run}\n" for head in heads)
    yield _MAGICS[format]
    yield from _frame("checkpoint", checkpoint.note.encode())
    yield from _frame("heads", signer.sign(_heads_opening(checkpoint) + lines).encode())
    for stored, path in proved:
        yield from _frame("event", stored, path)


def _frame(kind: str, content: bytes, path: Sequence[bytes] = ()) -> tuple[bytes, ...]:
    _check_length(kind, len(content))
    line = " ".join((kind, str(len(content)), *map(to_base64, path)))
    return f"{line}\n".encode(), content, b"\n"


def _check_length(kind: str, length: int) -> None:
    if length > _BYTES_MAX[kind]:
        raise BadInput(f"a bundle's {kind} section is at most {_BYTES_MAX[kind] >> 20} MiB")


def _heads_opening(checkpoint: Checkpoint) -> str:
    root = to_base64(checkpoint.root)
    return f"loopledger/heads@v1\ncheckpoint {checkpoint.origin} {checkpoint.size} {root}\n"


class Reader:
    """Holds one event at a time, and checks each before it yields it; a redacted payload only
    by the end of its run.

    Raises BadInput for what is no bundle or is past a limit, and CheckFailed for damage.
    """

    def __init__(self, file: BinaryIO, verifiers: Sequence[Verifier]) -> None:
        self._file, self.verifiers = file, verifiers
        _check_magic(file.readline(_LINE_BYTES_MAX))
        checkpoint, heads = self._section("checkpoint")[0], self._section("heads")[0]
        try:
            signed = Checkpoint.open(checkpoint.decode(), verifiers)
            listed = open_note(heads.decode(), verifiers)
        except (BadInput, UnicodeDecodeError) as error:
            raise CheckFailed(f"its checkpoint or its list of runs is damaged: {error}") from None
        # Or one trusted key could drop another's last events, and leave that one's name on it.
        signers = [signer for signer in signed.signers if signer in listed.signers]
        if not signers:
            raise CheckFailed("its checkpoint and its list of runs are signed by different keys")
        self.checkpoint = Checkpoint.open(signed.note, signers)
        self.heads = _parse_heads(listed.text, self.checkpoint)
        self._offsets: dict[str, int] = {}
        self._redacted_digests: dict[str, str] = {}

    def events(self) -> Iterator[Proved]:
        """Every event. Only when this ends is the bundle known to be whole."""
        for run, head in self.heads.items():
            if self._file.seekable():
                self._offsets[run] = self._file.tell()
            yield from self._vouched_for(self._run(head, self._note_redacted))
        if self._file.read(1):
            raise CheckFailed("it goes on after its last event")

    def run_events(self, run: str) -> Iterator[Proved]:
        """One run again, after `events`. It is checked again, as the file could have changed."""
        self._file.seek(self._offsets[run])
        for proved in self._run(self.heads[run], self._require_as_before):
            offset = self._file.tell()
            yield proved
            self._file.seek(offset)  # Another run may have been read meanwhile.

    def _vouched_for(self, run: Iterator[Proved]) -> Iterator[Proved]:
        waiting: dict[str, Pin] = {}
        for proved in run:
            event = proved.event
            if event.hash in self._redacted_digests:
                waiting[event.hash] = Pin(event.run, event.version, event.hash)
            for change in Redaction.of(event).changes if event.type == events.REDACTION else ():
                if self._redacted_digests.get(change.hash) == change.digest:
                    waiting.pop(change.hash, None)
            yield proved
        if first := min(waiting.values(), default=None):
            raise CheckFailed(
                f"version {first.version} of run {first.run!r}: its payload is not the one that a "
                "redaction left"
            )

    def _note_redacted(self, _: Header, hash: str, payload: bytes) -> None:
        self._redacted_digests[hash] = blake3(payload).hexdigest()

    def _require_as_before(self, _: Header, hash: str, payload: bytes) -> None:
        if self._redacted_digests.get(hash) != blake3(payload).hexdigest():
            raise CheckFailed("it changed while it was read")

    def _run(self, head: Pin, vouch: codec.Vouch) -> Iterator[Proved]:
        seq = 0
        for version in range(1, head.version + 1):
            try:
                proved = self._event(vouch)
                event = proved.event
                if (event.run, event.version) != (head.run, version) or event.seq <= seq:
                    raise CheckFailed("it is missing: another event stands in its place")
                if version == head.version and event.hash != head.hash:
                    raise CheckFailed("it is not the head that was signed")
                _check_limits(event)
            except LedgerError as error:
                kind = BadInput if isinstance(error, BadInput) else CheckFailed
                raise kind(f"version {version} of run {head.run!r}: {error}") from None
            seq = event.seq
            yield proved

    def _event(self, vouch: codec.Vouch) -> Proved:
        stored, path = self._section("event")
        try:
            header, hash, payload = codec.unseal(stored, vouch)
        except codec.NewerFormat:  # A later format would come in a later kind of bundle.
            raise CheckFailed("its header cannot be read") from None
        size, root = self.checkpoint.size, self.checkpoint.root
        if not merkle.check_inclusion(bytes.fromhex(hash), header.seq - 1, size, root, path):
            raise CheckFailed("its proof does not lead to the checkpoint")
        return Proved(codec.event_of(header, hash, payload), stored, path, not header.rest)

    def _section(self, kind: str) -> tuple[bytes, list[bytes]]:
        line = self._file.readline(_LINE_BYTES_MAX)
        frame = _FRAME.fullmatch(line)
        if not frame or frame[1] != kind.encode() or (frame[3] and kind != "event"):
            ended = len(line) < _LINE_BYTES_MAX and not line.endswith(b"\n")
            raise CheckFailed("the bundle is cut short" if ended else f"expected the {kind} line")
        length = int(frame[2])
        _check_length(kind, length)
        content, end = self._file.read(length), self._file.read(1)
        if end != b"\n":
            raise CheckFailed(
                f"the {kind} is not of its length" if end else "the bundle is cut short"
            )
        try:
            return content, list(map(checkpoints.parse_hash, frame[3].decode().split()))
        except BadInput as error:
            raise CheckFailed(str(error)) from None


def _check_magic(line: bytes) -> None:
    if line in _MAGICS.values():
        return
    if not opens_bundle(line):
        raise BadInput("not a bundle, as `loopledger export` writes")
    if line.startswith(BUNDLE_FAMILY) and not line.startswith(
        tuple(magic[:-1] + end for magic in _MAGICS.values() for end in (b"\r", b" "))
    ):
        if not line.endswith(b"\n"):
            raise CheckFailed("the bundle is cut short")
        raise BadInput("the bundle is of a format that this release does not know. Upgrade it")
    raise BadInput(
        "the bundle was saved as text, with a byte order mark or other line ends, which changes "
        "what was signed. Copy it again, as a binary file"
    )


def _parse_heads(text: str, checkpoint: Checkpoint) -> dict[str, Pin]:
    opening = _heads_opening(checkpoint)
    if not text.startswith(opening):
        raise CheckFailed("its list of runs was signed for another checkpoint")
    if not _LEDGER_ID.fullmatch(checkpoint.ledger_id):
        raise CheckFailed("its checkpoint's origin does not end in a ledger's id")
    heads: dict[str, Pin] = {}
    for line in text[len(opening) : -1].split("\n"):
        match = _HEAD.fullmatch(line)
        if not match or match[3] in heads:
            raise CheckFailed("its list of runs is malformed")
        limits.check_run_name(match[3])
        heads[match[3]] = Pin(match[3], int(match[1]), match[2])
    return heads


def _check_limits(event: Event) -> None:
    """A signature does not lift the limits that the gateway would have applied."""
    for layer in foreign.layers(event):
        if layer.type == events.REDACTION:
            Redaction.of(layer)
        if layer.type != events.REFUSAL:
            limits.check_entry(layer)
            continue
        try:  # It holds a whole batch, so the limits are those of each thing offered.
            offered = msgspec.json.decode(layer.data, type=events.Refusal).entries()
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise CheckFailed("the refusal cannot be read") from None
        for entry in (Entry(layer.type, b"{}", layer.body), *offered):
            limits.check_entry(entry)
