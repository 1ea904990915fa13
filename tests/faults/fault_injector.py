"""manage.py, with a SIGKILL after a chosen number of SQL statements.

    fault_injector.py self|postgres STATEMENTS COMMAND...

With 0 statements nothing is killed. Either way, the count is written to `statements` in the data directory.
"""

import itertools
import os
import signal
import sys
from pathlib import Path

import psutil
from django.db.backends.signals import connection_created

from iris_truths.cli import main

DATA_DIR = Path(os.environ["IRIS_DATA_DIR"])
target, kill_at_statement = sys.argv.pop(1), int(sys.argv.pop(1))
main_pid, statement_counter = os.getpid(), itertools.count(1)


def kill_target():
    if target == "postgres":
        server = psutil.Process(int((DATA_DIR / "postgres18" / "postmaster.pid").read_text().split()[0]))
        for process in [server, *server.children()]:
            process.kill()
    else:
        for pid in (main_pid, os.getpid()):  # a worker may run its task in a child
            os.kill(pid, signal.SIGKILL)


def count_statement(execute, *statement):
    result = execute(*statement)
    number = next(statement_counter)
    (DATA_DIR / "statements").write_text(str(number))
    if number == kill_at_statement:
        kill_target()
    return result


def install_counter(connection, **kwargs):
    if count_statement not in connection.execute_wrappers:
        connection.execute_wrappers.append(count_statement)


connection_created.connect(install_counter)
main()
