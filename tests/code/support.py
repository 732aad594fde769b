import subprocess

import loopledger
from tests.support import write_tree

CART = "".join(f"def rule_{n}(cart):\n    return cart.price * {n}\n" for n in range(30))
FILES = {
    "shop/cart.py": CART,
    "shop/api/util.py": "A = 1\n",
    "shop/web/util.py": "B = 2\nC = 3\nD = 4\n",
    "tools/build.py": "E = 5\n",
    ".gitignore": "dist/\n",
}


def finding(alias, file, severity="P1", **more):
    return {"id": alias, "severity": severity, "title": f"Defect {alias}", "file": file} | more


def iteration(number, *found, **more):
    row = {"type": "iteration", "iteration": number, "status": "complete"}
    return row | {"dimensions": ["correctness"], "findingDetails": list(found)} | more


class Project:
    def __init__(self, folder, ledger):
        self.folder, self.ledger = folder, ledger

    def git(self, *args):
        who = ("-c", "user.name=Tester", "-c", "user.email=tester@example.org")
        done = subprocess.run(
            ["git", *who, *args], cwd=self.folder, capture_output=True, check=True
        )
        return done.stdout.decode(errors="replace").strip()

    def write(self, files):
        write_tree(self.folder, files)

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "-m", "Change")
        return self.git("rev-parse", "HEAD")

    def start(self, run="r", **settings):
        return loopledger.start(self.ledger, "review", run, {"target": "shop"} | settings)

    def append(self, number, *found, run="r", **more):
        return loopledger.append(self.ledger, run, iteration(number, *found, **more))

    def review(self, *found, run="r", **settings):
        self.start(run, **settings)
        return self.append(1, *found, run=run)

    def code(self, run="r"):
        return {
            f["aliases"][0]: f["code"] for f in loopledger.findings(self.ledger, run, status=())
        }

    def places(self, run="r"):
        return {alias: (c["state"], c["path"], c["line"]) for alias, c in self.code(run).items()}

    def check(self, run="r", commit=None):
        loopledger.check(self.ledger, run, commit=commit)
        return self.places(run)

    def status(self, run="r"):
        return loopledger.read(self.ledger, run).status()

    def differs(self, run="r", commit="HEAD"):
        return " ".join(loopledger.read(self.ledger, run).differs_from(commit))

    def flags(self, code, run="r"):
        return [f["level"] for f in loopledger.audit(self.ledger, run) if f["code"] == code]
