"""The product as a person runs it: real processes on a data directory of their own."""

import http.client
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg

from iris_truths.database.embedded import DATABASE, USER, get_socket_dir

MANAGE = Path(__file__).parents[1] / "manage.py"
HOLD_CONNECTION_SCRIPT = (
    "from django.db import connection; connection.ensure_connection(); print('held', flush=True); input()"
)


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.1)
    return result


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def send_request(port, path, body=None, key=None, **headers):
    """The status, the body (parsed if it is JSON) and the headers."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    if key:
        headers |= {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    client = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        content = json.dumps(body) if isinstance(body, dict) else body
        client.request("GET" if body is None else "POST", path, content, headers)
        reply = client.getresponse()
        is_json = "json" in reply.getheader("Content-Type", "")
        return reply.status, json.load(reply) if is_json else reply.read().decode(), reply.headers
    finally:
        client.close()


def get_health(port):
    with suppress(ConnectionError):
        return send_request(port, "/healthz")[1]
    return {}


class Installation:
    def __init__(self, data_dir):
        self.data_dir = data_dir
        self.cluster = data_dir / "postgres18"
        self.log = data_dir.with_suffix(".log")
        self.env = {**os.environ, "IRIS_DATA_DIR": str(data_dir), "PYTHONDONTWRITEBYTECODE": ""}
        self.started = []

    def run(self, *arguments, **env):
        command = [sys.executable, MANAGE, *arguments]
        return subprocess.run(command, env=self.env | env, capture_output=True, text=True, timeout=120)

    def run_command(self, *arguments, **env):
        result = self.run(*arguments, **env)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def run_shell(self, code, **env):
        return self.run_command("shell", "--no-imports", "-c", code, **env)

    def start(self, *arguments):
        with self.log.open("a") as log:
            process = subprocess.Popen(
                [sys.executable, MANAGE, *arguments],
                env=self.env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.started.append(process)
        return process

    def open_connection(self):
        """A process that uses the database until it is given a line."""
        process = self.start("shell", "--no-imports", "-c", HOLD_CONNECTION_SCRIPT)
        assert process.stdout.readline() == "held\n", self.log.read_text()
        return process

    def serve(self, *flags):
        port = find_free_port()
        process = self.start("serve", "--port", str(port), "--processes", "1", *flags)
        wait_until(lambda: process.poll() is not None or get_health(port))
        assert process.poll() is None, self.log.read_text()
        return process, port

    def execute_sql(self, query, *parameters):
        address = {"host": str(get_socket_dir(self.data_dir)), "port": 5432, "user": USER, "dbname": DATABASE}
        with psycopg.connect(**address, autocommit=True) as connection:
            cursor = connection.execute(query, parameters or None)
            return cursor.fetchall() if cursor.description else None

    def get_postmaster(self):
        return psutil.Process(int((self.cluster / "postmaster.pid").read_text().split()[0]))

    def close(self):
        for process in self.started:
            process.kill()
            process.communicate()
        wait_until(lambda: not (self.cluster / "postmaster.pid").exists())


def filter_alive(processes):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if is_alive(process)]
