import secrets
import shlex
import subprocess

from django.core.management import call_command

from tests.installation import MANAGE, find_free_port

HEAVY_MODULES = {"anthropic", "huggingface_hub", "lemminflect", "mcp", "onnxruntime", "tokenizers", "torch"}


def get_error_line(result):
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    return line


def test_startup_imports_no_heavy_module_and_starts_no_database(empty_installation):
    code = "import sys, iris_truths.urls, iris_truths.wsgi, distillation.tasks; print(*sys.modules)"
    assert not HEAVY_MODULES & set(empty_installation.run_shell(code).split())
    assert not empty_installation.cluster.exists()


def test_invalid_setting_prints_one_line(empty_installation):
    assert get_error_line(empty_installation.run("distill_truths", IRIS_MIN_SCORE="high")).startswith(
        "Bad setting. IRIS_MIN_SCORE"
    )


def test_unreachable_database_prints_one_line_without_the_password(empty_installation, tmp_path):
    line = get_error_line(
        empty_installation.run(
            "distill_truths", DATABASE_URL=f"postgres://iris:hunter2@/iris?host={tmp_path}"
        )
    )
    assert line.startswith("The database is not available")
    assert "hunter2" not in line


def test_unavailable_model_prints_one_line(installation, tmp_path):
    result = installation.run("serve", "--port", str(find_free_port()), IRIS_EMBEDDING_MODEL=str(tmp_path))
    assert get_error_line(result).startswith(f"The model directory {tmp_path} has no")


def test_invalid_request_prints_one_line(installation):
    assert "zed" in get_error_line(installation.run("erase_owner", "zed", "--yes"))


def test_broken_pipe_prints_no_traceback(empty_installation):
    process = empty_installation.start("shell", "--no-imports", "-c", "input(); print('more')")
    process.stdout.close()
    process.stdin.write("\n")
    process.stdin.flush()
    assert (process.wait(60), empty_installation.log.read_text()) == (141, "")


def test_formatted_command_line_runs_in_a_shell(empty_installation):
    suggested = empty_installation.run_shell(
        "from owners.command_line import format_command_line; "
        "print(format_command_line('help', 'erase_owner'))"
    )
    assert shlex.split(suggested)[1] == str(MANAGE)
    assert "--yes" in subprocess.check_output(suggested, shell=True, env=empty_installation.env, text=True)


def test_the_production_set_up_passes_the_deployment_checks(empty_installation, tmp_path):
    production = {
        "DATABASE_URL": f"postgres://iris@/iris?host={tmp_path}",
        "IRIS_PUBLIC_URL": "https://iris.example.com",
        "IRIS_SECRET_KEY": secrets.token_urlsafe(48),
    }
    assert "no issues" in empty_installation.run_command(
        "check", "--deploy", "--fail-level", "WARNING", **production
    )
    assert not empty_installation.data_dir.exists()


def test_no_migration_is_missing(db):
    call_command("makemigrations", "--check", "--dry-run")
