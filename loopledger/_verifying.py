"""Checking a ledger's rows."""

from typing import Any

import msgspec

from ledger import verification
from loopledger._ledger import Ledger


def verify(ledger: Ledger) -> dict[str, Any]:
    """Check every row. Damage is a result, not an error: `ok` is false, and `first_bad` set."""
    return msgspec.structs.asdict(verification.verify(ledger._store))
