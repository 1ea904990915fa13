"""The set-up for more than one machine: an external database, Redis, and several of request process."""

import shutil
import subprocess
from collections import Counter
from urllib.parse import quote

import pytest

from iris_truths.database.embedded import get_socket_dir
from tests.fake_llm import KEY, FakeLLMServer
from tests.installation import Installation, find_free_port, send_request, wait_until

pytestmark = pytest.mark.skipif(not shutil.which("redis-server"), reason="needs redis-server")

SMALL_OWNERS = 6
CREATE_OWNERS_SCRIPT = f"""
from memories.models import Memory
from memories.storage import MemoryInput, build_memories, save_memories
from owners.changes import lock_owner, ensure_owner
from tests.factories import get_past_time
for name, count in [("large", 320), *((f"small{{n}}", 3) for n in range({SMALL_OWNERS}))]:
    owner = ensure_owner(name)
    inputs = [
        MemoryInput(f"Note {{n}} of {{name}}", stated_at=get_past_time(n + 1)).clean() for n in range(count)
    ]
    rows = build_memories(owner, inputs)
    with lock_owner(owner.pk):
        save_memories(owner, inputs, rows)
"""
SEND_NIGHTLY_TWICE_SCRIPT = (
    "from celery import current_app as app; [app.send_task('distillation.nightly') for _ in 'ab']"
)


@pytest.fixture
def judge():
    with FakeLLMServer() as server:
        yield server


@pytest.fixture
def cluster(installation, judge, tmp_path):
    """Its database is `site`'s server, reached by DATABASE_URL. Redis is down until `start_redis()`."""
    installation.open_connection()
    port = find_free_port()
    nodes = Installation(tmp_path / "nodes")
    nodes.env |= {
        "DATABASE_URL": f"postgres://postgres@/iris?host={quote(str(get_socket_dir(installation.data_dir)))}",
        "CELERY_BROKER_URL": f"redis://127.0.0.1:{port}/0",
        "IRIS_JUDGE": "claude",
        "ANTHROPIC_API_KEY": KEY,
        "ANTHROPIC_BASE_URL": judge.url,
    }
    redis = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    nodes.start_redis = lambda: nodes.started.append(subprocess.Popen(redis, stdout=subprocess.DEVNULL))
    yield nodes
    nodes.close()


def test_two_web_processes_and_two_workers(installation, cluster, judge):
    (first, one), (second, other) = cluster.serve("--web-only"), cluster.serve("--web-only")
    for port, reader, content in [(one, other, "I keep bees"), (other, one, "I keep goats")]:
        send_request(
            reader, "/api/v1/tools/search_memories", {"query": content}, installation.key
        )  # fills its cache
        assert (
            send_request(port, "/api/v1/tools/store_memory", {"content": content}, installation.key)[0] == 200
        )
        response = send_request(
            reader, "/api/v1/tools/search_memories", {"query": content}, installation.key
        )[1]
        assert response["results"][0]["content"] == content

    # The broker was down for those writes, and their tasks die unsent. The sweep finds the work.
    first.kill()
    second.kill()
    pending_sql = "SELECT 1 FROM memories_memory WHERE pending > 0"
    assert installation.execute_sql(pending_sql)
    cluster.start("worker")
    cluster.start("worker")
    cluster.start_redis()
    wait_until(lambda: not installation.execute_sql(pending_sql))

    cluster.run_shell(CREATE_OWNERS_SCRIPT + SEND_NIGHTLY_TWICE_SCRIPT)
    runs = """
        SELECT name FROM distillation_run JOIN owners_owner ON owners_owner.id = owner_id
        WHERE trigger = 'nightly' AND finished_at IS NOT NULL ORDER BY finished_at
    """
    wait_until(lambda: len(installation.execute_sql(runs)) >= SMALL_OWNERS + 2)
    finished = [name for (name,) in installation.execute_sql(runs)]
    assert sorted(finished) == ["ada", "large", *(f"small{n}" for n in range(SMALL_OWNERS))]
    assert "large" in finished[-2:]  # the other worker may still be loading models for a small owner
    assert not installation.execute_sql(pending_sql)
    assert set(Counter(request.text for request in judge.requests).values()) == {1}
    assert not cluster.cluster.exists()
