"""Prints the path of the newest CPython on the PATH or under pyenv."""

import os
import re
import subprocess
import sys
from pathlib import Path


def minor_version(program: Path) -> int:
    """0 for what does not run, such as a shim of a version that is not selected."""
    done = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
    found = re.fullmatch(r"Python 3\.(\d+)\.\d+\s*", done.stdout)
    return int(found[1]) if found else 0


def main() -> None:
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    folders = [*map(Path, os.get_exec_path()), *pyenv.glob("versions/*/bin")]
    named = (path for folder in folders for path in folder.glob("python3.[1-9][0-9]"))
    programs = [path for path in named if os.access(path, os.X_OK)]
    print(max([Path(sys.executable), *programs], key=minor_version))


if __name__ == "__main__":
    main()
