import os
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

from iris_truths.database.embedded import get_socket_dir
from tests.installation import Installation, filter_alive, wait_until

ADD_OWNER = "from owners.changes import ensure_owner; ensure_owner({!r})"


def test_two_first_starts_share_one_database_and_one_key(empty_installation):
    code = "from django.conf import settings; print(settings.SECRET_KEY);"
    processes = [
        empty_installation.start("shell", "--no-imports", "-c", code + ADD_OWNER.format(name))
        for name in "ab"
    ]
    keys = {process.communicate()[0].strip() for process in processes}

    assert [process.returncode for process in processes] == [0, 0], empty_installation.log.read_text()
    assert keys == {(empty_installation.data_dir / "secret_key").read_text().strip()}
    assert not (empty_installation.cluster / "postmaster.pid").exists()
    assert stat.S_IMODE(empty_installation.data_dir.stat().st_mode) == 0o700
    assert stat.S_IMODE((empty_installation.data_dir / "secret_key").stat().st_mode) == 0o600
    empty_installation.open_connection()
    assert empty_installation.execute_sql("SELECT name FROM owners_owner ORDER BY 1") == [("a",), ("b",)]
    assert empty_installation.execute_sql("SELECT count(*) FROM django_celery_beat_periodictask") == [(2,)]
    assert empty_installation.execute_sql("SELECT upper('õé'), current_setting('listen_addresses')") == [
        ("ÕÉ", "")
    ]


def test_server_stops_when_its_last_client_exits_or_is_killed(installation):
    first, second = installation.open_connection(), installation.open_connection()
    postmaster = installation.get_postmaster()
    processes = [postmaster, postmaster.parent(), *postmaster.children()]

    first.communicate("\n")
    assert installation.execute_sql("SELECT 1") == [(1,)]
    second.kill()
    wait_until(lambda: not filter_alive(processes))


def test_killed_server_recovers_every_write(installation):
    installation.open_connection()
    installation.run_shell(ADD_OWNER.format("bob"))
    postmaster = installation.get_postmaster()
    for process in [postmaster, *postmaster.children()]:
        process.kill()

    assert installation.run_shell("from owners.models import Owner; print(Owner.objects.count())") == "2"


def test_stale_pid_file_does_not_prevent_startup(installation):
    (installation.cluster / "postmaster.pid").write_text(f"{os.getpid()}\n{installation.cluster}\n")
    installation.open_connection()
    assert installation.get_postmaster().pid != os.getpid()


def test_errors_leave_no_text_in_the_servers_log(installation):
    installation.open_connection()
    with pytest.raises(Exception, match="I keep bees"):
        installation.execute_sql("SELECT 'I keep bees'::int")
    assert "bees" not in (installation.data_dir / "postgres.log").read_text()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
@pytest.mark.parametrize("directory_name", ["data", "long" * 30])
def test_another_local_user_cannot_connect(migrated_data, directory_name):
    with tempfile.TemporaryDirectory() as shared:
        Path(shared).chmod(0o755)
        subprocess.run(["cp", "-r", migrated_data[0], Path(shared, directory_name)], check=True)
        Path(shared, directory_name).chmod(0o755)
        installation = Installation(Path(shared, directory_name))
        client_process = installation.open_connection()
        socket = get_socket_dir(installation.data_dir) / ".s.PGSQL.5432"

        def can_connect(user):  # connecting to a socket takes the right to write to it
            return subprocess.run(["test", "-w", socket], user=user, cwd="/").returncode == 0

        assert [can_connect(user) for user in ("root", "daemon", "nobody")] == [True, False, False]
        client_process.communicate("\n")


def test_parent_directory_mode_is_unchanged(installation):
    installation.data_dir.parent.chmod(0o700)
    installation.open_connection()
    assert stat.S_IMODE(installation.data_dir.parent.stat().st_mode) == 0o700
