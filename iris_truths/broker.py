"""A Celery transport that uses pgmq in Django's database."""

from contextlib import suppress
from typing import Any

from django.db import OperationalError, connection
from kombu.transport import pgmq
from pgmq import PGMQueue
from psycopg_pool import ConnectionPool

from owners.connections import get_connection_parameters


class Transport(pgmq.Transport):
    def _create_pgmq_client(self) -> PGMQueue:
        """The stock client rebuilds the address, dropping `sslmode` and breaking on a space in a path."""
        # Connecting starts the embedded server. The pool reports a failure, as one that Celery retries.
        with suppress(OperationalError), connection.temporary_connection():
            pass
        pool: ConnectionPool[Any] = ConnectionPool(
            kwargs={**get_connection_parameters(), "autocommit": True},
            min_size=1,
            max_size=2,
            timeout=5,
            open=True,
        )
        client = PGMQueue(pool=pool, conn_string=None, init_extension=False)
        client._own_pool = True  # closed with the client
        return client

    def drain_events(self, connection: Any, timeout: float | None = None) -> None:  # type: ignore[override]
        """Shorten the default 2-second `timeout`, because worker shutdown waits for two of these calls."""
        super().drain_events(connection, timeout=0.25)  # type: ignore[no-untyped-call]
