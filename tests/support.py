"""What the tests share: the installed command, and small builders."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "fixtures"
BIN = Path(sys.executable).parent


class Shell:
    """Runs the real command in a folder, against that folder's ledger."""

    def __init__(self, folder, location=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.location = location or folder / ".loopledger"

    @property
    def env(self):
        path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
        return os.environ | {"LOOPLEDGER": str(self.location), "PATH": path}

    def run(self, *args, stdin="", code=0, env=None):
        done = subprocess.run(
            [BIN / "loopledger", *map(str, args)],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            cwd=self.folder,
            env=self.env | (env or {}),
            timeout=300,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert code is None or done.returncode == code, done.stdout + done.stderr
        return done

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def write_tree(folder, files):
    """Write `{relative path: text or bytes}` under a folder, and return the folder."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def read_tree(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
