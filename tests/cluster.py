"""A throwaway PostgreSQL cluster from the installed binaries, and a pooler in front of it."""

import itertools
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

PASSWORD = "sesame-9f27c1"


def find_binaries():
    on_path = [Path(found).resolve().parent for found in [shutil.which("initdb")] if found]
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return next((folder for folder in on_path + debian if (folder / "initdb").exists()), None)


class Cluster:
    def __init__(self, binaries):
        self._binaries = binaries
        self._names = itertools.count()
        # Not under pytest's folder: a socket's path must be short, and open to the server's user.
        self.folder = Path(tempfile.mkdtemp(prefix="pg-", dir="/tmp"))
        self._as = {}
        (self.folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self._as = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
        options = "-U owner -A scram-sha-256 -E UTF8 --no-locale --no-sync --pwfile password"
        self._run("initdb", "-D", "data", *options.split())
        self.control("start")

    def control(self, *action, before=None):
        """`pg_ctl` with `start`, `stop` or `restart`, and its options. `before` can limit it."""
        server = f"-c listen_addresses='' -k {self.folder}"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-w", "-o", server, *action, before=before)

    def address(self, database, user="owner", password=PASSWORD):
        return f"postgresql://{user}:{password}@/{database}?host={self.folder}"

    def new_database(self):
        name = f"ledger{next(self._names)}"
        with psycopg.connect(self.address("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return name

    @contextmanager
    def pooler(self, program, mode, size):
        """PgBouncer on loopback, with `size` connections: its address and its process."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        (self.folder / "users").write_text(f'"owner" "{PASSWORD}"\n')
        (self.folder / "pooler.ini").write_text(
            f"[databases]\n* = host={self.folder}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\n"
            f"auth_file = users\npool_mode = {mode}\ndefault_pool_size = {size}\n"
            "log_connections = 0\nlog_disconnections = 0\n"
        )
        options = {"cwd": self.folder, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([program, "pooler.ini"], **options, **self._as) as process:
            try:
                assert any("process up" in line for line in process.stderr)
                yield f"postgresql://owner:{PASSWORD}@127.0.0.1:{port}", process
            finally:
                process.kill()

    def destroy(self):
        self.control("stop", "-m", "immediate")
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments, before=None):
        done = subprocess.run(
            [self._binaries / program, *arguments],
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=120,
            preexec_fn=before,
            **self._as,
        )
        assert done.returncode == 0, done.stdout + done.stderr
