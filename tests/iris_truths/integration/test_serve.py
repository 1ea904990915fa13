import re
import signal
from urllib.parse import urlencode

import psutil

from tests.installation import filter_alive, get_health, send_request, wait_until

CREATE_TRUTH_SCRIPT = """
from owners.changes import ensure_owner
from tests.factories import create_truth
create_truth(ensure_owner("ada"), "Lives in Texas")
"""
SCHEDULE_EVERY_MINUTE_SQL = """
UPDATE django_celery_beat_crontabschedule SET minute = '*', hour = '*';
UPDATE django_celery_beat_periodictask SET last_run_at = now() - interval '1 hour' WHERE crontab_id > 0;
UPDATE django_celery_beat_periodictasks SET last_update = now()
"""
FINISHED_NIGHTLY_RUN_SQL = """
SELECT 1 FROM distillation_run, django_celery_beat_periodictask
WHERE trigger = 'nightly' AND owner_id IS NOT NULL AND finished_at IS NOT NULL
    AND task = 'distillation.nightly' AND total_run_count > 0
"""
# Runs in `serve` and every process that it starts, and notes each attempt to reach a host.
BLOCK_NETWORK_SCRIPT = """
import sys
def block_network(event, arguments):
    address = arguments[1] if event == "socket.connect" else ""
    if event == "socket.getaddrinfo" or isinstance(address, tuple) and address[0] != "127.0.0.1":
        print("NETWORK", event, arguments, file=sys.stderr)
        raise OSError("no network")
sys.addaudithook(block_network)
"""


def get_recalled_truths(installation, port):
    body = {"message": "Which state do I live in?", "conversation_id": "c1"}
    return [
        truth["content"]
        for truth in send_request(port, "/api/v1/context", body, installation.key)[1]["truths"]
    ]


def log_in(port, password):
    _, page, headers = send_request(port, "/admin/login/")
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page)[1]
    form = urlencode({"username": "admin", "password": password, "csrfmiddlewaretoken": token})
    cookie = headers["Set-Cookie"].split(";")[0]
    return send_request(
        port, "/admin/login/", form, Cookie=cookie, Content_Type="application/x-www-form-urlencoded"
    )[0]


def test_serve_weighs_runs_the_schedule_and_shuts_down_without_network(installation, tmp_path):
    from inference.judge import Claim, JudgeContext, Pair
    from inference.local.judge import LocalJudge

    LocalJudge().compare(
        [Pair(Claim("Lives in Texas"), Claim("I live in Ohio"))], JudgeContext()
    )  # downloads
    installation.run_shell(CREATE_TRUTH_SCRIPT)
    (tmp_path / "sitecustomize.py").write_text(BLOCK_NETWORK_SCRIPT)
    installation.env["PYTHONPATH"] = str(tmp_path)
    serve, port = installation.serve()

    assert f"http://127.0.0.1:{port}/" in serve.stdout.readline()
    assert log_in(port, serve.stdout.readline().split()[-1]) == 302
    assert send_request(port, "/static/admin/css/base.css")[0] == 200
    assert get_recalled_truths(installation, port) == ["Lives in Texas"]

    send_request(
        port, "/api/v1/tools/store_memory", {"content": "I just moved to Colorado"}, installation.key
    )
    wait_until(lambda: get_recalled_truths(installation, port) == ["Lives in Colorado"])

    wait_until(lambda: get_health(port)["status"] == "ok")
    installation.execute_sql(SCHEDULE_EVERY_MINUTE_SQL)
    wait_until(lambda: installation.execute_sql(FINISHED_NIGHTLY_RUN_SQL))

    processes = psutil.Process(serve.pid).children(recursive=True)
    serve.send_signal(signal.SIGINT)
    assert serve.wait(30) == 0
    assert not filter_alive(processes)
    assert installation.log.read_text() == ""


def test_dead_worker_is_restarted_and_children_exit_with_serve(installation):
    serve, port = installation.serve()
    wait_until(lambda: get_health(port)["status"] == "ok")
    [worker] = [child for child in psutil.Process(serve.pid).children() if "fresh" in child.cmdline()]
    worker.kill()
    wait_until(lambda: get_health(port)["background"] == {"beat": True, "bulk": True, "fresh": False})
    wait_until(lambda: get_health(port)["status"] == "ok")

    processes = psutil.Process(serve.pid).children(recursive=True)
    serve.kill()
    wait_until(lambda: not filter_alive(processes))


def test_web_only_serves_requests_and_survives_a_database_restart(installation):
    serve, port = installation.serve("--web-only")
    assert get_health(port)["status"] == "degraded"

    second = installation.run("serve", "--port", str(port))
    assert second.returncode == 1
    assert "--port" in second.stderr

    chunks = iter([b'{"content": ', b'"I keep bees"}'])
    assert (
        send_request(port, "/api/v1/tools/store_memory", chunks, installation.key)[1]["content"]
        == "I keep bees"
    )

    postmaster = installation.get_postmaster()
    processes = [postmaster, *postmaster.children()]
    postmaster.kill()
    wait_until(lambda: not filter_alive(processes))
    status, body, _ = send_request(port, "/api/v1/tools/search_memories", {"query": "bees"}, installation.key)
    assert (status, [item["content"] for item in body["results"]]) == (200, ["I keep bees"])

    installation.execute_sql("ALTER TABLE owners_owner RENAME TO missing")
    assert send_request(port, "/healthz")[:2] == (503, {"status": "down", "database": False})
    serve.terminate()
    assert serve.wait(30) == 0
