"""Sixteen writers, killed with SIGKILL at random moments, on each store.

    python -m benchmarks.kills [KILLS]

Run it from the top of the repository. It fails if an acknowledged batch is lost or doubled, a
reader sees half a batch, or `verify` finds damage. PostgreSQL runs as a throwaway cluster.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from tests.cluster import Cluster, find_binaries
from tests.faults.storm import Storm


def weather(name: str, location: str, folder: Path, kills: int) -> None:
    folder.mkdir()
    began = time.monotonic()
    with Storm(location, folder) as storm:
        for _ in range(kills):
            storm.kill_one()
    figures = storm.check()
    print(f"{name}: nothing lost, doubled or torn, in {time.monotonic() - began:.0f} s")
    for label, figure in figures.items():
        print(f"{figure:>8,}  {label}")


def main() -> None:
    kills = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    binaries = find_binaries() or sys.exit("PostgreSQL's initdb is not installed")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = f"{scratch}/cache"
        weather("SQLite", f"{scratch}/ledger", Path(scratch, "sqlite"), kills)
        cluster = Cluster(binaries)
        try:
            address = cluster.address(cluster.new_database())
            weather("PostgreSQL", address, Path(scratch, "postgres"), kills)
        finally:
            cluster.destroy()


if __name__ == "__main__":
    main()
