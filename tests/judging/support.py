"""A real judge program that answers by a Python expression, and runs for it to judge."""

import json
import re
import shlex
import sys

import loopledger
from tests.merging.builders import QUERY, item, review
from tests.reading.support import counts, files_of, row
from tests.support import write_tree

TALK = "Found one P0 in the refund path.\n"
REFUND = {"severity": "P0", "title": "Refunds are paid twice", "file": "shop/refund.py:8"}
PROGRAM = """\
import json, re, sys
brief = sys.stdin.read()
print(json.dumps(brief), file=open(sys.argv[0] + ".briefs", "a"))
for q in json.loads(re.search(r"^```json\\n(.*?)^```", brief, re.S | re.M)[1])["questions"]:
    for said in eval(sys.argv[1]):
        answer = {"type": "answer", "id": q["id"], "reason": "so it reads"}
        print(said if isinstance(said, str) else json.dumps(answer | said))
"""


class Judge:
    def __init__(self, folder):
        self._program = folder / "judge.py"
        self._program.write_text(PROGRAM)

    def saying(self, *replies):
        return self.evaluating(repr(replies))

    def evaluating(self, expression):
        return shlex.join([sys.executable, "-S", str(self._program), expression])

    @property
    def briefs(self):
        lines = self._program.with_suffix(".py.briefs").read_text().splitlines()
        return list(map(json.loads, lines))

    @property
    def asked(self):
        blocks = (re.search(r"^```json\n(.*?)^```", one, re.S | re.M)[1] for one in self.briefs)
        return [question for block in blocks for question in json.loads(block)["questions"]]


def doubted(ledger, folder, text=TALK, name="r"):
    write_tree(folder / name, files_of(text, rows=[row(1, findingsSummary=counts())]))
    loopledger.import_paths(ledger, folder / name, name=name)
    return name


def pairs(ledger, count=1):
    for run, title in (("a", QUERY), ("b", "Anyone can read every order")):
        review(ledger, run, *(item(title, file=f"db{n}.py:9", alias=f"F{n}") for n in range(count)))
    loopledger.merge(ledger, "a", "b", into="m")
