"""Runs PostgreSQL for as long as any process holds a shared lock on a file: `watchdog.py FILE COMMAND...`.

The kernel drops a process's locks however it ends, so even SIGKILL leaves no server behind.
"""

import fcntl
import signal
import subprocess
import sys
import threading
from pathlib import Path


def main(lock_path: str, *command: str) -> int:
    with Path(lock_path).open() as lock_file, subprocess.Popen(command) as server:

        def stop_when_unused() -> None:
            fcntl.flock(lock_file, fcntl.LOCK_EX)  # held until exit, so a new client waits for the shutdown
            server.send_signal(signal.SIGINT)

        threading.Thread(target=stop_when_unused, daemon=True).start()
        return server.wait()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
