"""What the rest of the package may do with a ledger.

The store itself stays in here, so that nothing but the gateway can write to it.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from loopledger.kinds.registry import rules_of, version_of
from loopledger.ledger.chain import Chain
from loopledger.ledger.codec import RUN_PREFIX, Header
from loopledger.ledger.gateway import Gateway
from loopledger.ledger.limits import check_run_name
from loopledger.ledger.stores.base import Store
from loopledger.projections.snapshots import States
from loopledger.reducers.run import RunRules, RunState

if TYPE_CHECKING:  # An append has no use for it, so it is loaded where it is called.
    from loopledger.ledger.verification import Redactions, Spread, Verification


class Backend:
    """Read through `chain`, and write through `gateway`. `label` names the ledger in messages."""

    def __init__(self, store: Store, actor: str, workers: int) -> None:
        self._store, self.label, self.workers = store, store.label, workers
        self.chain, self.actor = Chain(store), actor
        self._states = States(self.chain, store.cache_folder, rules_of, version_of)
        self.gateway = Gateway(store, RunRules(rules_of), self._states, actor)

    @property
    def root(self) -> Path:
        """The folder that the names of imported runs are relative to."""
        return self._store.root

    @property
    def cache_folder(self) -> Path:
        return self._store.cache_folder

    def drop_caches(self) -> None:
        self._states.drop_files()

    def exists(self) -> bool:
        return self._store.exists()

    def state(self, run: str, head: str | None = None) -> RunState:
        """What the rules remember of a run. Read it at once, and under the gateway's lock.

        The chain's `head`, where the caller knows it, can spare a query.
        """
        return self._states.peek(run, head)

    def tied_kind(self, run: str) -> str | None:
        """The kind of a live run that is tied. Ask under the gateway's lock; it seldom queries."""
        check_run_name(run)
        life = self._states.as_started(run)
        return life.kind if life.tied else None

    def sealed_events(self, run: str, upto: int) -> Iterator[bytes]:
        """The stored bytes of a run's events, unchecked."""
        return (row[3] for row in self._store.stream(RUN_PREFIX + run, upto=upto))

    def verify(
        self, progress: Callable[[int], None] | None = None, spread: "Spread | None" = None
    ) -> "Verification":
        from loopledger.ledger.verification import verify

        return verify(self._store, progress, spread)

    def redactions(self) -> "Redactions":
        """Given to `sound_events`, it remembers those that were met."""
        from loopledger.ledger.verification import Redactions

        return Redactions(self._store)

    def sound_events(self, met: "Redactions | None" = None) -> Iterator[tuple[Header, str, bytes]]:
        """Each event's header, hash and stored bytes. Raises Damaged at the first that is bad."""
        from loopledger.ledger.verification import sound_events

        return sound_events(self._store, met)

    def structural_fault(self) -> str | None:
        """What is wrong with the database beneath its rows."""
        return self._store.structural_fault()

    def close(self) -> None:
        self._store.close()
