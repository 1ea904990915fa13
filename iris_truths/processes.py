"""Supervising the child processes of `serve`, which all exit with it."""

import logging
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

PARENT_PID_VARIABLE = "IRIS_SERVE_PID"
GRACE_SECONDS = 4  # interrupted work stays pending, and resumes after the next start
RESTART_SECONDS = 3
NICENESS = 5  # gives web requests CPU priority over background work

logger = logging.getLogger(__name__)


def terminate_with_parent() -> None:
    """If `serve` started this process, kill it when `serve` exits."""

    def wait_for_parent_exit(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGKILL)

    if PARENT_PID_VARIABLE in os.environ:
        threading.Thread(
            target=wait_for_parent_exit, args=[int(os.environ[PARENT_PID_VARIABLE])], daemon=True
        ).start()


def load_application() -> Any:
    """Initialize Django and the models in a new web process, before its first request."""
    terminate_with_parent()
    application = import_module("iris_truths.wsgi").application
    import_module("iris_truths.urls")
    import_module("retrieval.recall").warm_up()
    return application


def spawn_command(command: str) -> subprocess.Popen[bytes]:
    python_path = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.getenv("PYTHONPATH")]))
    # With the web processes' malloc thresholds, each tensor of a model would be mapped and unmapped.
    environment = {
        name: value for name, value in os.environ.items() if not re.match("MALLOC_.*THRESHOLD", name)
    }
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "iris_truths", *command.split()],
        env={**environment, "PYTHONPATH": python_path},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,  # only Celery's shutdown banners; the log goes to stderr
        process_group=0,  # Ctrl-C signals only `serve`, which then terminates each child once
    )


def supervise_command(command: str, stop_event: threading.Event) -> None:
    delay = 0
    while not stop_event.wait(delay):
        process = spawn_command(command)
        os.setpriority(os.PRIO_PROCESS, process.pid, max(os.nice(0), NICENESS))
        while process.poll() is None and not stop_event.wait(0.5):
            pass
        if stop_event.is_set():
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_SECONDS)
            process.kill()
            process.wait()
        else:
            logger.error("`%s` ended with status %s. Starting it again.", command, process.returncode)
            delay = RESTART_SECONDS


@contextmanager
def run_supervised(commands: list[str]) -> Iterator[None]:
    """Run `commands` during the block, restarting any that exits."""
    os.environ[PARENT_PID_VARIABLE] = str(os.getpid())
    stop_event = threading.Event()
    threads = [threading.Thread(target=supervise_command, args=[command, stop_event]) for command in commands]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop_event.set()
        for thread in threads:
            thread.join()
        # Otherwise multiprocessing's resource tracker would briefly outlive this process.
        resource_tracker._resource_tracker._stop()  # type: ignore[attr-defined]
