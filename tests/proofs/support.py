import shutil
import sqlite3
from contextlib import closing

from blake3 import blake3

import loopledger
from loopledger.ledger import codec
from loopledger.ledger.events import Pin
from loopledger.ledger.proofs import bundles
from loopledger.ledger.proofs.checkpoints import Checkpoint
from loopledger.ledger.proofs.merkle import Tree
from loopledger.sharing.bundles import export
from loopledger.sharing.proofs import checkpoint, keygen


def note(text):
    return {"type": "note", "text": text}


def finding(severity, title, file="auth.py:9"):
    return {"id": "F1", "severity": severity, "title": title, "file": file}


def iteration(number, *findings):
    return {
        "type": "iteration",
        "iteration": number,
        "status": "complete",
        "dimensions": ["security"],
        "findingDetails": list(findings),
    }


class Site:
    def __init__(self, folder, copy_of=None):
        self.folder, self.key = folder, folder / "key"
        if copy_of:
            copy_of.ledger.close()
            shutil.copytree(copy_of.folder, folder)
        folder.mkdir(exist_ok=True)
        name = f"example.org/{folder.name}"
        self.verifier = copy_of.verifier if copy_of else keygen(name, out=self.key)
        self.ledger = loopledger.Ledger(folder / ".loopledger", actor=folder.name)

    def review(self, run, *findings):
        loopledger.start(self.ledger, "review", run, {"target": "shop"})
        self.append(run, iteration(1, *findings))

    def append(self, run, *records, **options):
        return loopledger.append(self.ledger, run, *records, **options)

    def save(self, name, content):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def checkpoint(self, name="checkpoint"):
        return self.save(name, checkpoint(self.ledger, key=self.key))

    def export(self, *runs, name="out.bundle"):
        export(self.ledger, *runs, key=self.key, out=self.folder / name)
        return self.folder / name

    def take(self, sender, *runs, **options):
        """Import a fresh bundle of another site's runs."""
        path = sender.export(*runs)
        result = loopledger.import_paths(self.ledger, path, verifiers=sender.verifier, **options)
        assert result["errors"] == []
        return result

    def status(self, run):
        return loopledger.read(self.ledger, run).status()

    def log(self, run=None):
        return list(loopledger.log(self.ledger, run))

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.folder / ".loopledger/ledger.db")) as database, database:
            database.execute(statement, values)


def handmade(signer, *events, heads=None, keep=None):
    """A correctly signed bundle of `(run, type, payload)` that no gateway has looked at."""
    tree, stored, last = Tree(), [], {}
    for seq, (run, type, payload) in enumerate(events, 1):
        version = last[run].version + 1 if run in last else 1
        digest, when = blake3(payload).hexdigest(), "2026-01-01T00:00:00.000000Z"
        header = codec.Header(1, seq, codec.NO_HASH, run, version, type, when, "other", digest)
        hash, sealed = codec.seal(header, payload)
        tree.append(bytes.fromhex(hash))
        stored.append(sealed)
        last[run] = Pin(run, version, hash)
    signed = Checkpoint.sign("ab" * 16, tree, signer)
    proved = [(stored[i], tree.prove_inclusion(i)) for i in keep or range(len(stored))]
    return b"".join(bundles.encode(signed, heads or list(last.values()), signer, proved))
