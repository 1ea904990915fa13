"""Helpers for the default database connection."""

import select
from typing import Any

from django.db import connection


def get_connection_parameters() -> dict[str, Any]:
    """Return the `psycopg.connect` arguments for Django's default database."""
    parameters: dict[str, Any] = connection.get_connection_params()
    del parameters["context"], parameters["cursor_factory"]  # Django's own adapters
    return parameters


def drop_dead_connection() -> None:
    """An idle socket is readable only if the server closed it, so polling needs no round trip."""
    if (raw_connection := connection.connection) is not None and not raw_connection.closed:
        poll = select.poll()
        poll.register(raw_connection, select.POLLIN)
        if poll.poll(0):
            connection.close()
