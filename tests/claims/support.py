"""Builders for research runs."""

import loopledger
from loopledger.reading.replay import Replay
from tests.support import write_tree

TEXT = "Ferry\nIt runs all\nyear, “weather permitting”.\n"
HEADER = (
    "| id | claim | source-url | raw-pointer | self-tag | verdict | confidence |\n"
    "|---|---|---|---|---|---|---|\n"
)


def source(name="a-1", **more):
    fields = {"url": f"https://{name}.example/", "text": f"{TEXT}Page {name}\n"}
    return {"type": "source", "name": f"raw/{name}.md"} | fields | more


def claim(id="f1", **more):
    return {"type": "claim", "id": id, "claim": f"Claim {id}", "pointer": "raw/a-1.md#L1-2"} | more


def verdict(id="f1", word="Supported", **more):
    return {"type": "verdict", "claim": id, "verdict": word, "pointer": "raw/a-1.md#L2-3"} | more


def end(number):
    return {"type": "round", "round": number}


def row(id="f1", text="It runs", pointer="raw/a-1.md#L1-2", tag="primary", word=""):
    return f"| {id} | {text} | <https://a.example/> | {pointer} | {tag} | {word} | |\n"


def view_of(ledger, run):
    return Replay(ledger).read(run).view


def codes(view):
    return [flag.code for flag in view.flags]


def imported(ledger, folder, table, files=()):
    write_tree(folder, {"findings-ledger.md": table, "raw/a-1.md": TEXT} | dict(files))
    (run,) = loopledger.import_paths(ledger, folder)["runs"]
    return view_of(ledger, run["run"])


class Research:
    """A live run that has stored `raw/a-1.md`."""

    def __init__(self, ledger, name="r", **settings):
        self.ledger, self.name = ledger, name
        loopledger.start(ledger, "claims", name, {"question": "Does it run?"} | settings)
        self.add(source())

    def add(self, *records, **options):
        return loopledger.append(self.ledger, self.name, *records, **options)

    @property
    def view(self):
        return view_of(self.ledger, self.name)

    @property
    def step(self):
        step = self.view.next
        return step.action, step.reason

    def claim(self, id):
        return next(one for one in self.view.claims if one.id == id)
