"""Writers that are killed at random moments, and the check of what they leave.

Each writer appends keyed batches to one run and notes every receipt. Its successor sends the
unacknowledged batch again. Writers are forked, so that kills fall in appends and not in start-up.
"""

import json
import multiprocessing
import random
import signal
import time
from collections import Counter

import loopledger
from loopledger.access.handle import backend
from tests.faults.support import until

WRITERS, BATCH = 16, 3
_NOBODY = -1
_FORK = multiprocessing.get_context("fork")


class Storm:
    def __init__(self, location, folder, seed=0):
        self.location, self._folder, self._random = location, folder, random.Random(seed)
        self._holder = _FORK.RawValue("i", _NOBODY)
        self._stopping = _FORK.RawValue("b", False)
        self._progress = _FORK.RawValue("b", False)
        self._reads = _FORK.RawValue("i", 0)
        self.figures = Counter()
        with loopledger.Ledger(location) as ledger:
            loopledger.start(ledger, "research", "r", {"topic": "caching"})

    def __enter__(self):
        self._writers = [self._spawn(self._write, lane) for lane in range(WRITERS)]
        self._reader = self._spawn(self._read)
        return self

    def __exit__(self, *_):
        self._stopping.value = True
        for process in (*self._writers, self._reader):
            process.join(60)
            process.kill()
            process.join()

    def kill_one(self):
        """Half the kills go to the writer that holds the lock, since the others only wait."""
        if self.figures["kills"] % 2:  # On a busy machine, kills could outrun every append.
            self._progress.value = False
            until(lambda: self._progress.value)
        time.sleep(self._random.uniform(0, 0.03))
        holder = self._holder.value
        aimed = holder != _NOBODY and self._random.random() < 0.5
        lane = holder if aimed else self._random.randrange(WRITERS)
        self._writers[lane].kill()
        self._writers[lane].join()
        assert self._writers[lane].exitcode == -signal.SIGKILL
        self.figures["kills"] += 1
        if self._holder.value == lane:
            self.figures["kills under the lock"] += 1
            self._holder.value = _NOBODY
        self._writers[lane] = self._spawn(self._write, lane)

    def wait_for_receipts(self, more):
        def count():
            return sum(len(self._receipts(lane)) for lane in range(WRITERS))

        wanted = count() + more
        until(lambda: count() >= wanted)

    def check(self):
        """Each acknowledged batch is there once, as its receipt says, and nothing else is."""
        assert {process.exitcode for process in (*self._writers, self._reader)} == {0}
        with loopledger.Ledger(self.location) as ledger:
            assert loopledger.verify(ledger)["ok"]
            events = list(loopledger.log(ledger, "r"))[1:]
        stored = {event["seq"]: event for event in events}
        for lane in range(WRITERS):
            for number, receipt in enumerate(self._receipts(lane)):
                assert stored[receipt["seq"]]["hash"] == receipt["hash"]
                places = range(receipt["seq"] - BATCH + 1, receipt["seq"] + 1)
                assert [stored.pop(seq)["payload"] for seq in places] == _batch(lane, number)
                self.figures["batches acknowledged"] += 1
                self.figures["of them by a retry, as already recorded"] += receipt["replayed"]
        assert not stored
        self.figures["reads meanwhile"] = self._reads.value
        return self.figures

    def _spawn(self, work, *arguments):
        process = _FORK.Process(target=work, args=arguments, daemon=True)
        process.start()
        return process

    def _receipts(self, lane):
        path = self._folder / f"receipts-{lane}"
        lines = path.read_text().splitlines() if path.exists() else []
        return [json.loads(line) for line in lines if line.rstrip().endswith("}")]

    def _write(self, lane):
        number = len(self._receipts(lane))
        ledger = loopledger.Ledger(self.location, wait=60)
        with ledger, (self._folder / f"receipts-{lane}").open("ab", buffering=0) as receipts:
            while True:
                try:
                    with backend(ledger).gateway.locked():
                        self._holder.value = lane
                        batch, key = _batch(lane, number), f"{lane}.{number}"
                        receipt = loopledger.append(ledger, "r", *batch, key=key)
                        self._holder.value = _NOBODY
                except loopledger.Unavailable as error:
                    _wait_for_server(error)
                    continue
                # One aligned write, which a kill cannot tear at a page's end.
                receipts.write(json.dumps(receipt).ljust(255).encode() + b"\n")
                number, self._progress.value = number + 1, True
                if self._stopping.value:
                    return

    def _read(self):
        with loopledger.Ledger(self.location) as ledger:
            while not self._stopping.value:
                try:
                    assert (loopledger.read(ledger, "r").status()["version"] - 1) % BATCH == 0
                    assert (sum(1 for _ in loopledger.log(ledger)) - 2) % BATCH == 0
                except loopledger.Unavailable as error:
                    _wait_for_server(error)
                    continue
                self._reads.value += 1
                time.sleep(0.05)


def _wait_for_server(error):
    """Only a server may be away. Damage, or any failure of SQLite, ends the process."""
    if not str(error).startswith("cannot use the ledger at postgresql://"):
        raise error
    time.sleep(0.1)


def _batch(lane, number):
    return [{"type": "note", "text": f"{lane}.{number}.{part}"} for part in range(BATCH)]
