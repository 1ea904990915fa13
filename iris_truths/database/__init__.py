"""The embedded PostgreSQL, as a Django database backend."""

from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

NOT_MIGRATED_MESSAGE = "The database is behind this version. Run the `migrate` command first."


def is_embedded() -> bool:
    return bool(connection.settings_dict["ENGINE"] == __name__)


def require_database() -> None:
    """Raise at startup if the database is unreachable or has unapplied migrations."""
    connection.ensure_connection()
    if not is_embedded():
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            raise ImproperlyConfigured(NOT_MIGRATED_MESSAGE)
