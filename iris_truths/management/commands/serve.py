import os
import secrets
import signal
import socket
import threading
import time
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management.base import BaseCommand, CommandError
from django.db import IntegrityError, connection
from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels

from inference.embedder import Embedder
from iris_truths.database import require_database
from iris_truths.processes import GRACE_SECONDS, load_application, run_supervised

# One worker per queue, so that new memories are not queued behind the nightly run.
BACKGROUND_COMMANDS = ["worker --queue fresh", "worker --queue bulk", "beat"]
THREADS = 4
# Without these, each thread has its own malloc arena, which evicted search indexes fragment.
MALLOC_ENVIRONMENT = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": "400000",
    "MALLOC_TRIM_THRESHOLD_": "4000000",
}


class Command(BaseCommand):
    help = "Runs the web server, the workers and beat until Ctrl-C."
    requires_system_checks = []  # they would load the whole site into a process that only supervises

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000, help="The default is 8000.")
        parser.add_argument("--host", default="127.0.0.1", help="The address to listen on.")
        parser.add_argument("--web-only", action="store_true", help="Leave out the workers and beat.")
        parser.add_argument(
            "--processes",
            type=int,
            default=min(os.cpu_count() or 1, 4),
            help="Web processes. The default is one to a core, up to 4.",
        )

    def handle(
        self, *args: Any, host: str, port: int, web_only: bool, processes: int, **options: Any
    ) -> None:
        check_address(host, port)
        require_database()
        Embedder(settings.IRIS_EMBEDDING_MODEL)  # download or fail once, before the processes start
        connection.close()
        threading.Thread(target=self.print_address_when_ready, args=[host, port], daemon=True).start()

        os.environ.update(MALLOC_ENVIRONMENT | os.environ)
        server = Granian(
            "iris_truths.wsgi:application",
            interface=Interfaces.WSGI,
            address=host,
            port=port,
            workers=processes,
            blocking_threads=THREADS,
            blocking_threads_idle_timeout=600,  # each thread keeps a database connection
            backpressure_timeout=10_000,
            respawn_failed_workers=True,
            workers_kill_timeout=GRACE_SECONDS,
            log_level=LogLevels.error,
        )
        on_hangup = signal.getsignal(signal.SIGHUP)  # granian would reload, and outlive its terminal
        server.on_startup(lambda: signal.signal(signal.SIGHUP, on_hangup))
        with run_supervised([] if web_only else BACKGROUND_COMMANDS):
            server.serve(target_loader=load_application, wrap_loader=False)

    def print_address_when_ready(self, host: str, port: int) -> None:
        """Wait until the server accepts connections, then print its URL."""
        while not is_listening(host, port):
            time.sleep(0.05)
        address = settings.IRIS_PUBLIC_URL or f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        self.stdout.write(f"Iris Truths is at {address}\n{prepare_login_instructions()}")
        self.stdout.flush()
        connection.close()


def is_listening(host: str, port: int) -> bool:
    with socket.socket(get_address_family(host)) as probe:
        return probe.connect_ex((host, port)) == 0


def get_address_family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def check_address(host: str, port: int) -> None:
    """Granian would share a port with another granian, and each would get some of the requests."""
    try:
        socket.create_server((host, port), family=get_address_family(host)).close()
    except (OSError, OverflowError) as error:
        cause = str(error).partition(" (while")[0]
        raise CommandError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another --port or --host."
        ) from None


def prepare_login_instructions() -> str:
    admin = User.objects.filter(is_superuser=True).order_by("pk").first()
    if admin is None:
        password = secrets.token_urlsafe(15)
        try:
            User.objects.create_superuser("admin", password=password)
        except IntegrityError:  # a concurrent `serve` created it, or a non-superuser has the name
            return "Sign in with a user of your own. The `createsuperuser` command makes one."
        return f"Sign in as admin with the password {password}\nIt is shown only this once."
    return f"Sign in as {admin.username}. The command `changepassword {admin.username}` sets a new password."
