"""What is done to a batch before the writers' lock is taken: its limits, and its masks."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from loopledger.ledger import limits
from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import Entry
from loopledger.ledger.masking import mask, may_hold_credential


class Admitted(msgspec.Struct, frozen=True):
    """A batch as `admit` will have it stored, and the number of credentials masked."""

    entries: Sequence[Entry]
    masked: int


class BadEntry(BadInput):
    """`index` says which entry of the batch, so that a caller can name the file and line."""

    index = 0


def admit(entries: Sequence[Entry], keep_secrets: bool) -> Admitted:
    """Check limits, and mask. A caller that takes the lock itself can do this before."""
    if not entries:
        raise BadInput("there is nothing to append")
    admitted, masked = [], 0
    # One search of all the records is quicker than one of each.
    suspect = not keep_secrets and may_hold_credential(b"".join([e.data for e in entries]))
    for index, entry in enumerate(entries):
        try:
            limits.check_entry(entry)
        except BadInput as error:
            raise blame(index, error) from None
        if suspect or (entry.body and not keep_secrets):
            data, in_data = mask(entry.data)
            body, in_body = mask(entry.body) if entry.body else (b"", 0)
            if in_data or in_body:
                entry, masked = replace(entry, data=data, body=body), masked + in_data + in_body
        admitted.append(entry)
    return Admitted(admitted, masked)


def blame(index: int, cause: BadInput) -> BadEntry:
    error = BadEntry(str(cause))
    error.index = index
    return error
