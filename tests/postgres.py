"""A throwaway Postgres cluster on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

PASSWORD = "cluster-secret-1"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def find_binaries():
    """The folder that holds `initdb`, or None."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = shutil.which("initdb") or (debian and debian[-1])
    return Path(initdb).resolve().parent if initdb else None


class Cluster:
    def __init__(self):
        self.binaries, self.port = find_binaries(), free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="lunecut-postgres-"))
        self.user = "postgres" if os.geteuid() == 0 else None  # Postgres refuses to run as root
        (self.folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(self.folder, self.user)
        self.run("initdb", "-D", "data", "-U", "lunecut", "-A", "password", "--pwfile=password", "-E", "UTF8", "-N")

    def run(self, program, *arguments, check=True):
        command = [self.binaries / program, *arguments]
        return subprocess.run(command, cwd=self.folder, user=self.user, check=check, capture_output=True)

    def start(self):
        # Only Postgres is ever made to crash, never the machine, so nothing has to wait for the disk.
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c max_connections=200 -c fsync=off"
        self.run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options)

    def stop(self):
        """Without a checkpoint, as in a crash."""
        self.run("pg_ctl", "stop", "-w", "-D", "data", "-m", "immediate", check=False)

    def url(self, database, scheme="postgresql+psycopg"):
        return f"{scheme}://lunecut:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The SQLAlchemy URL of a new, empty database."""
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres", "postgresql"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)
