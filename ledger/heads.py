"""Where each run ends, by the chain's rows. It is kept between commands, and catches up."""

from collections.abc import Iterable

import msgspec
from blake3 import blake3

from loopledger.ledger import codec
from loopledger.ledger.chain import Chain
from loopledger.ledger.errors import Damaged
from loopledger.ledger.events import REDACTION


class Head(msgspec.Struct, array_like=True, gc=False):
    """A run's first and last `seq`, its version, and a digest of all its events' hashes."""

    first: int
    last: int = 0
    version: int = 0
    digest: bytes = b""


class Heads(msgspec.Struct):
    """As of the event with this `seq` and `hash`, which stands for all before it."""

    seq: int = 0
    hash: str = codec.NO_HASH
    runs: dict[str, Head] = {}

    def catch_up(self, chain: Chain) -> bool:
        """Take in later events, and say whether a redaction was among them.

        Raises Damaged if the chain does not go on from here. These heads are then of no use.
        """
        end, start = chain.end(), self.seq
        if start and codec.read_pointer(next(chain.pointers(start - 1, start)))[0] != self.hash:
            raise Damaged(f"the chain has another event {start}")
        moved: dict[str, int] = {}
        for seq, pointer in enumerate(chain.pointers(start, end.seq), start + 1):
            hash, version, run = codec.read_pointer(pointer)
            head = self.runs.get(run) or self.runs.setdefault(run, Head(seq))
            if version != head.version + 1:
                raise Damaged(f"event {seq} does not follow its run's last")
            moved.setdefault(run, head.version)
            head.last, head.version, head.digest = seq, version, digest_of([hash], head.digest)
            self.seq, self.hash = seq, hash
        if not start or end.format < codec.FORMAT_NEWEST:
            return False
        later = (event for run, after in moved.items() for event in chain.run_events(run, after))
        return any(event.type == REDACTION for event in later)


def digest_of(hashes: Iterable[str], digest: bytes = b"") -> bytes:
    for hash in hashes:
        digest = blake3(digest + hash.encode()).digest(16)
    return digest
