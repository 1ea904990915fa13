"""Starts and stops the servers under test, each with one process per core."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import psutil

from benchmarks.peers.stores import get_database_url
from benchmarks.temporary_database import DATA_DIRECTORY

PROJECT_ROOT = Path(__file__).parents[2]
PEERS_VIRTUALENV = Path(DATA_DIRECTORY, "peers")
PROCESS_COUNT = str(min(os.cpu_count() or 1, 4))
NO_TELEMETRY = {"MEM0_TELEMETRY": "False", "LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}


@dataclass(frozen=True)
class Server:
    port: int
    process: psutil.Process

    def get_max_rss_megabytes(self) -> float:
        """Return the resident set size of its largest process."""
        processes = [self.process, *self.process.children(recursive=True)]
        return float(max(process.memory_info().rss for process in processes) / 1e6)


def install_peers() -> None:
    """Pins the embedder's dependencies to the installed versions, so that it is as fast for the peers."""
    if not (marker_file := PEERS_VIRTUALENV / "installed").exists():
        print("Installing the peers", flush=True)
        pins = [f"{name}=={version(name)}" for name in ("numpy", "onnxruntime", "tokenizers")]
        requirements = Path(__file__).with_name("requirements.txt")
        subprocess.run([sys.executable, "-m", "venv", PEERS_VIRTUALENV], check=True)
        subprocess.run(
            [PEERS_VIRTUALENV / "bin" / "pip", "install", "--quiet", "-r", requirements, *pins], check=True
        )
        marker_file.touch()


@contextmanager
def run_server(command: list[str | Path], **env: str) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # API keys in the environment are not passed to the server.
    inherited = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
    with Path(DATA_DIRECTORY, "servers.log").open("a") as log:
        process = subprocess.Popen(
            [*command, "--port", str(port)], cwd=PROJECT_ROOT, env=inherited | env, stdout=log, stderr=log
        )
    try:
        while not is_listening(port):
            if process.poll() is not None:
                raise SystemExit(Path(log.name).read_text()[-3000:])
            time.sleep(0.02)
        yield Server(port, psutil.Process(process.pid))
    finally:
        process.terminate()
        process.wait()


def is_listening(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextmanager
def run_iris(database: str = "", with_workers: bool = False) -> Iterator[Server]:
    env = {"DATABASE_URL": get_database_url(database)} if database else {}
    flags = [] if with_workers else ["--web-only"]
    with run_server([sys.executable, "manage.py", "serve", *flags], **env) as server:
        yield server


@contextmanager
def run_peer(name: str, process_count: str = PROCESS_COUNT, **env: str) -> Iterator[Server]:
    app = [
        "--factory",
        f"benchmarks.peers.peer_apps:create_{name}_app",
        "--no-access-log",
        "--workers",
        process_count,
    ]
    command: list[str | Path] = [PEERS_VIRTUALENV / "bin" / "python", "-m", "uvicorn", *app]
    env |= {"PEER_DATABASE": get_database_url(), "MEM0_DIR": f"{DATA_DIRECTORY}/mem0", **NO_TELEMETRY}
    with run_server(command, **env) as server:
        yield server


@contextmanager
def run_baseline() -> Iterator[Server]:
    app = ["--interface=wsgi", "--blocking-threads=1", "benchmarks.peers.baseline:application"]
    with run_server([sys.executable, "-m", "granian", *app], PEER_DATABASE=get_database_url()) as server:
        yield server
