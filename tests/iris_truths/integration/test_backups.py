import stat

STORE_SCRIPT = (
    "from owners.changes import ensure_owner; from tests.factories import create_memory; "
    "create_memory(ensure_owner('ada'), {!r})"
)


def test_restore_loads_a_valid_backup_and_rejects_an_invalid_one(installation, tmp_path):
    valid, truncated, broken = (tmp_path / name for name in ("valid.sql", "truncated.sql", "broken.sql"))
    client_process = installation.open_connection()
    installation.run_shell(STORE_SCRIPT.format("I keep bees 🐝"))
    installation.run_command("backup", valid)
    installation.execute_sql("UPDATE memories_memory SET content = 'I keep goats'")
    truncated.write_bytes(valid.read_bytes()[:-2000])
    broken.write_bytes(valid.read_bytes().replace(b"COPY public.truths_truth ", b"COPY public.nothing "))

    assert stat.S_IMODE(valid.stat().st_mode) == 0o600
    assert "--replace" in installation.run("restore", valid).stderr
    assert "in use" in installation.run("restore", valid, "--replace").stderr
    assert "not a complete backup" in installation.run("restore", truncated, "--replace").stderr
    client_process.communicate("\n")
    assert "could not be loaded" in installation.run("restore", broken, "--replace").stderr
    contents = "from memories.models import Memory; print(Memory.objects.get().content)"
    assert installation.run_shell(contents) == "I keep goats"

    installation.run_command("restore", valid, "--replace")
    assert installation.run_shell(contents) == "I keep bees 🐝"
