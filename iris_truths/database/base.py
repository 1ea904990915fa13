"""Django's PostgreSQL backend, which here starts and migrates the embedded server on first use."""

from functools import cache
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db.backends.postgresql import base

from iris_truths.database.embedded import DATABASE, Server


@cache
def get_server() -> Server:
    return Server(settings.IRIS_DATA_DIR)


@cache
def migrate() -> None:
    """Skip Django's slow migration loader if the migration file names match the recorded ones."""
    names = "\n".join(
        f"{app.label}.{path.stem}"
        for app in apps.get_app_configs()
        for path in sorted(Path(app.path).glob("migrations/0*.py"))
    )
    record_path = get_server().migration_record_path
    with get_server().acquire_lock("migrate"):
        if not record_path.exists() or record_path.read_text() != names:
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
            record_path.write_text(names)


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        get_server().start()
        return super().get_new_connection(conn_params)

    def connect(self) -> None:
        super().connect()
        if self.settings_dict["NAME"] == DATABASE:
            migrate()
