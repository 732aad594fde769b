"""Reading for a gate that trusts only some keys."""

from collections.abc import Callable, Iterable
from functools import cache

from msgspec.structs import replace

from loopledger.access.handle import Ledger, backend
from loopledger.ledger.proofs import acts
from loopledger.reading.replay import Replay
from loopledger.reducers import trust
from loopledger.reducers.findings import FindingsView
from loopledger.reducers.history import History
from loopledger.reducers.view import View
from loopledger.sharing.proofs import parse_verifiers


class SignedReplay(Replay):
    """Of the acts that soften a result, counts those that one of `verifiers` signed."""

    def __init__(self, ledger: Ledger, at: int | None, verifiers: str | Iterable[str]) -> None:
        self._keys = set(map(str, parse_verifiers(verifiers)))
        super().__init__(ledger, at)
        self._acts = cache(self._read_acts)

    def counted(self, view: View, history: History, draw: Callable[[History], View]) -> View:
        if not isinstance(view, FindingsView):
            return view
        signed, doubts = self._acts(history.run)
        return trust.under_signatures(view, history, signed, draw).in_doubt(doubts)

    def as_baseline(self) -> Replay:
        return _SignedOnly(self._ledger, self.at, self._keys)

    def merges_written_after(self, seq: int) -> list[History]:
        merges = super().merges_written_after(seq)
        return [trust.signed_only(merge, self._acts(merge.run)[0]) for merge in merges]

    def _read_acts(self, run: str) -> tuple[set[str], tuple[str, ...]]:
        """The hashes of the run's signed events, and a doubt for each unsigned redaction.

        From the whole run, since a redaction after a pin or `at` changes what came before.
        """
        recorded = list(backend(self._ledger).chain.run_events(run))
        keys = acts.signers(recorded, self._keys)
        signed = {hash for hash, key in keys.items() if key in self._keys}
        return signed, tuple(
            f"the redaction at event {event.seq} is signed by none of the verifier keys; "
            "`loopledger redact --approve` signs it"
            for event in acts.unsigned_redactions(recorded, self._keys)
        )


class _SignedOnly(SignedReplay):
    def counted(self, view: View, history: History, draw: Callable[[History], View]) -> View:
        signed, doubts = self._acts(history.run)
        view = draw(trust.signed_only(history, signed)).in_doubt(doubts)
        if not isinstance(view, FindingsView):
            return view
        # An unsigned redaction could have put any finding there.
        return replace(view, findings=() if doubts else view.known())
