from tests.installation import wait_until

STORE_SCRIPT = """
from distillation import background
from owners.changes import ensure_owner
from tests.factories import create_memory
background.IDLE_SECONDS = 3600
background.start_fallback_worker()
input()
create_memory(ensure_owner("ada"), "I keep bees")
input()
"""


def test_fallback_worker_weighs_a_stored_memory_without_output(installation):
    installation.open_connection()
    process = installation.start("shell", "--no-imports", "-c", STORE_SCRIPT)
    wait_until(
        lambda: installation.execute_sql(
            "SELECT 1 FROM pg_stat_activity WHERE state = 'idle' AND query ~ 'memories_message'"
        )
    )
    print(file=process.stdin, flush=True)

    wait_until(lambda: installation.execute_sql("SELECT 1 FROM memories_memory WHERE pending = 0"))
    wait_until(lambda: not installation.execute_sql("SELECT 1 FROM pgmq.q_fresh"))
    assert process.communicate("\n")[0] == ""
    assert process.returncode == 0
    assert installation.log.read_text() == ""
