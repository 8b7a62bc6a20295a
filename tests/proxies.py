"""Real proxies on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.postgres import PASSWORD, free_port
from tests.service import eventually

PGBOUNCER = """
[databases]
* = host=127.0.0.1 port={upstream}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = plain
auth_file = users
pool_mode = transaction
server_round_robin = 1
"""
NGINX = """
daemon off; master_process off; pid pid; events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path f; uwsgi_temp_path u; scgi_temp_path s;
    server {{ listen 127.0.0.1:{port}; {locations} }}
}}
"""


@contextmanager
def _listening(program, arguments, port, files):
    if not (path := shutil.which(program) or shutil.which(program, path="/usr/sbin")):
        pytest.skip(f"{program} is not installed")
    user = "nobody" if os.geteuid() == 0 else None  # PgBouncer refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        if user:
            shutil.chown(folder, user)
        with subprocess.Popen([path, *arguments], cwd=folder, user=user) as process:

            def is_up():
                assert process.poll() is None
                with socket.socket() as probe:
                    return probe.connect_ex(("127.0.0.1", port)) == 0

            try:
                eventually(is_up)
                yield port
            finally:
                process.kill()


def pgbouncer(cluster, role):
    """In transaction mode. Yields its port."""
    port = free_port()
    files = {"ini": PGBOUNCER.format(upstream=cluster.port, port=port), "users": f'"{role}" "{PASSWORD}"\n'}
    return _listening("pgbouncer", ["-q", "ini"], port, files)


def nginx(locations, **files):
    """Yields its port. The files are put beside its configuration."""
    port = free_port()
    files |= {"conf": NGINX.format(port=port, locations=locations)}
    return _listening("nginx", ["-p", ".", "-c", "conf", "-e", "stderr"], port, files)


def tinyproxy(user, password):
    """A forward proxy. Yields its port."""
    port = free_port()
    files = {"conf": f"Port {port}\nListen 127.0.0.1\nLogLevel Critical\nBasicAuth {user} {password}\n"}
    return _listening("tinyproxy", ["-d", "-c", "conf"], port, files)


def microsocks(user, password):
    """A SOCKS 5 proxy. Yields its port."""
    port = free_port()
    return _listening("microsocks", ["-i", "127.0.0.1", "-p", str(port), "-u", user, "-P", password], port, {})
