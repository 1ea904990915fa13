from django.db import migrations, models

CREATE_FUNCTIONS_SQL = """
CREATE FUNCTION set_owner_version() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    NEW.owner_version := coalesce((SELECT version FROM owners_owner WHERE id = NEW.owner_id), 0);
    RETURN NEW;
END $$;
CREATE FUNCTION set_relisting_version() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    UPDATE owners_owner SET relisting_version = version WHERE id IN (SELECT owner_id FROM deleted_rows);
    RETURN NULL;
END $$;
"""
CREATE_TRIGGERS_SQL = """
CREATE TRIGGER set_owner_version BEFORE INSERT OR UPDATE ON {table}
    FOR EACH ROW EXECUTE FUNCTION set_owner_version();
CREATE TRIGGER set_relisting_version AFTER DELETE ON {table} REFERENCING OLD TABLE AS deleted_rows
    FOR EACH STATEMENT EXECUTE FUNCTION set_relisting_version();
"""


class Migration(migrations.Migration):
    dependencies = [
        ("memories", "0007_expiry_and_local_time"),
        ("owners", "0004_relisting_version"),
    ]

    operations = [
        migrations.AddField(
            model_name="memory",
            name="owner_version",
            field=models.BigIntegerField(db_default=0, default=0, editable=False),
        ),
        migrations.AddField(
            model_name="message",
            name="owner_version",
            field=models.BigIntegerField(db_default=0, default=0, editable=False),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(fields=["owner", "owner_version"], name="memory_by_version"),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(fields=["owner", "owner_version"], name="message_by_version"),
        ),
        migrations.RunSQL(
            [
                CREATE_FUNCTIONS_SQL,
                CREATE_TRIGGERS_SQL.format(table="memories_memory"),
                CREATE_TRIGGERS_SQL.format(table="memories_message"),
            ],
            "DROP FUNCTION set_owner_version, set_relisting_version CASCADE",
        ),
    ]
