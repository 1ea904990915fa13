"""A dry run executes the normal code on temporary copies of the owner's rows."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.apps import apps
from django.db import connection, transaction
from django.db.models import Model, QuerySet

from distillation.models import Run
from owners.models import ApiKey, Owner

COPIED_APPS = ("owners", "memories", "truths", "conflicts")


def get_owner_rows(model: type[Model], owner: Owner) -> QuerySet[Model]:
    relations = {field.name: field.related_model for field in model._meta.fields if field.is_relation}
    if model is Owner or "owner" in relations:
        return model._base_manager.filter(**{"pk" if model is Owner else "owner": owner.pk})
    parent = next(name for name, target in relations.items() if hasattr(target, "owner"))
    return model._base_manager.filter(**{f"{parent}__owner": owner.pk})


@contextmanager
def use_temporary_tables(owner: Owner) -> Iterator[None]:
    """Shadow the tables for this connection only. A rolled-back transaction would hold locks."""
    models: list[type[Model]] = [Run]
    for app in COPIED_APPS:
        models += apps.get_app_config(app).get_models(include_auto_created=True)
    copies = {
        model._meta.db_table: get_owner_rows(model, owner).order_by()
        for model in models
        if model is not ApiKey
    }
    with connection.cursor() as cursor:
        with transaction.atomic():
            for table, rows in copies.items():
                id_sql, parameters = rows.values("pk").query.sql_with_params()
                cursor.execute(f"CREATE TEMP TABLE copy_{table} (LIKE {table} INCLUDING ALL)")
                cursor.execute(
                    f"INSERT INTO copy_{table} SELECT * FROM {table} WHERE id IN ({id_sql})", parameters
                )
            for table, rows in copies.items():
                cursor.execute(f"ALTER TABLE copy_{table} RENAME TO {table}")
                if rows.model._meta.auto_field:
                    cursor.execute(
                        f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}"
                    )
                cursor.execute(f"ANALYZE {table}")
        cursor.execute("DISCARD PLANS")
        try:
            yield
        finally:
            cursor.execute("DISCARD TEMP")
