"""Builders, and a reader of pages that needs no browser."""

import json
import sqlite3
import threading
from contextlib import closing, contextmanager
from html.parser import HTMLParser

import loopledger
from loopledger.cli.server import Server
from loopledger.projections.site.page_index import run_folder


def finding(alias, severity, title, **more):
    return {"id": alias, "severity": severity, "title": title, "file": f"shop/{alias}.py:7"} | more


def iterate(ledger, run, number, *findings, narrative=None, **more):
    row = {"type": "iteration", "iteration": number, "status": "complete"} | more
    return loopledger.append(ledger, run, row | {"findingDetails": findings}, narrative=narrative)


def review(ledger, run, *findings, **options):
    loopledger.start(ledger, "review", run, {"target": "shop"})
    return iterate(ledger, run, 1, *findings, **options)


def experiment(ledger, run, *kept, **settings):
    settings = {"metric": "loss", "direction": "minimize"} | settings
    loopledger.start(ledger, "experiment", run, settings)
    for value in kept:
        trial = {"metric": value, "status": "keep", "description": f"try {value}"}
        loopledger.append(ledger, run, {"type": "experiment"} | trial)


def page_of(run, name="index.html"):
    return f"{run_folder(run)}/{name}"


def sql(folder, statement, *values):
    with closing(sqlite3.connect(folder / "ledger.db")) as db, db:
        db.execute("PRAGMA writable_schema = ON")
        return db.execute(statement, values).fetchall()


def tamper(folder, old, new):
    for rowid, state in sql(folder, "SELECT rowid, state FROM stored_events"):
        if old in state:
            changed = state.replace(old, new)
            sql(folder, "UPDATE stored_events SET state=? WHERE rowid=?", changed, rowid)


def scripted(script):
    """The markup that a part of a comparison brings."""
    part = json.loads(script[script.index("(") + 1 : script.rindex(")")])
    return Page(part if isinstance(part, str) else part["html"])


@contextmanager
def serving(location, *names):
    with loopledger.Ledger(location) as ledger, Server(ledger, "127.0.0.1", 0, names) as server:
        thread = threading.Thread(target=server.run)
        thread.start()
        try:
            yield server.url
        finally:
            server.stop()
            thread.join()


class Page(HTMLParser):
    def __init__(self, content):
        super().__init__()
        self.tags, self._texts = [], []
        self.feed(content if isinstance(content, str) else content.decode())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self._texts.append(data)

    @property
    def text(self):
        return " ".join("".join(self._texts).split())

    def values(self, *names):
        return [attrs[name] for _, attrs in self.tags for name in names if name in attrs]
