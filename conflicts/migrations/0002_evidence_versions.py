from django.db import migrations

# A memory is not recalled while its conflict is open, so these changes count as writes to the memory.
# Its own trigger replaces the value that is assigned here.
CREATE_TRIGGERS_SQL = """
CREATE FUNCTION touch_evidence_memory() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    UPDATE memories_memory SET owner_version = 0 WHERE id IN (OLD.memory_id, NEW.memory_id);
    RETURN NULL;
END $$;
CREATE TRIGGER touch_memory AFTER INSERT OR UPDATE OR DELETE ON conflicts_conflict_evidence
    FOR EACH ROW EXECUTE FUNCTION touch_evidence_memory();

CREATE FUNCTION touch_conflict_memories() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    UPDATE memories_memory SET owner_version = 0
    WHERE id IN (SELECT memory_id FROM conflicts_conflict_evidence WHERE conflict_id = NEW.id);
    RETURN NULL;
END $$;
CREATE TRIGGER touch_memories AFTER UPDATE ON conflicts_conflict
    FOR EACH ROW WHEN (OLD.status <> NEW.status) EXECUTE FUNCTION touch_conflict_memories();
"""


class Migration(migrations.Migration):
    dependencies = [("conflicts", "0001_initial"), ("memories", "0008_owner_versions")]

    operations = [
        migrations.RunSQL(
            [CREATE_TRIGGERS_SQL], "DROP FUNCTION touch_evidence_memory, touch_conflict_memories CASCADE"
        )
    ]
