import re
import sys
from pathlib import Path

import pytest
from django.core.exceptions import ImproperlyConfigured

from iris_truths import environment
from iris_truths.environment import Environment, find_env_file, open_data_dir, read_environment


@pytest.fixture
def dotenv(tmp_path, monkeypatch):
    path = tmp_path / ".env"
    monkeypatch.setenv("IRIS_ENV_FILE", str(path))
    monkeypatch.delenv("IRIS_DATA_DIR")
    return path


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("IRIS_MIN_SCORE", "101"),
        ("IRIS_MIN_RELEVANCE", "0,15"),
        ("IRIS_MIN_RELEVANCE", "nan"),
        ("IRIS_MIN_ACCESSES", "-1"),
        ("IRIS_JUDGE", "gpt"),
        ("IRIS_JUDGE", "claude"),
        ("IRIS_JUDGE", "openai"),
        ("IRIS_OPENAI_BASE_URL", "localhost:11434"),
        ("IRIS_OPENAI_CONTEXT_TOKENS", "2048"),
        ("IRIS_TIME_ZONE", "Mars/Olympus"),
        ("IRIS_SECRET_KEY", "hunter2"),
        ("IRIS_PUBLIC_URL", "https://example.com/iris"),
        ("IRIS_ENV_FILE", "/no/such/file"),
        ("DATABASE_URL", "sqlite:///hunter2"),
        ("DATABASE_URL", "postgres://iris:hunter2/#@db/iris"),
        ("CELERY_BROKER_URL", "hunter2"),
    ],
)
def test_invalid_value_error_names_the_setting_and_omits_the_value(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ImproperlyConfigured, match=name) as error_info:
        read_environment()
    assert "\n" not in str(error_info.value)
    assert "hunter2" not in str(error_info.value)


def test_api_key_alone_does_not_select_claude(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    assert read_environment().IRIS_JUDGE == "local"


def test_env_file_accepts_bom_crlf_quotes_and_comments(dotenv, monkeypatch):
    lines = [
        "\ufeffIRIS_MIN_SCORE = 60  # stricter",
        "",
        "export iris_judge='Claude'",
        'ANTHROPIC_API_KEY="dummy"',
        "IRIS_DAILY_TOKEN_LIMIT=1,000,000",
        "IRIS_MIN_ACCESSES=9",
        "DATABASE_URL=",
        "IRIS_DATA_DIR=data",
        "SOMETHING_ELSE=1",
    ]
    dotenv.write_bytes("\r\n".join(lines).encode())
    monkeypatch.setenv("IRIS_MIN_ACCESSES", "3")

    parsed = read_environment()

    assert (parsed.IRIS_MIN_SCORE, parsed.IRIS_JUDGE, parsed.ANTHROPIC_API_KEY) == (60, "claude", "dummy")
    assert (parsed.IRIS_DAILY_TOKEN_LIMIT, parsed.IRIS_MIN_ACCESSES, parsed.DATABASE_URL) == (
        1_000_000,
        3,
        None,
    )
    assert dotenv.with_name("data") == parsed.IRIS_DATA_DIR


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("IRIS_MIN_SCORE=60".encode("utf-16"), "UTF-8"),
        (b"IRIS_MIN_SCOER=60", "IRIS_MIN_SCOER.*IRIS_MIN_SCORE"),
        (b"# mine\nIRIS_MIN_SCORE: 60", "line 2"),
    ],
)
def test_malformed_env_file_is_rejected(dotenv, content, message):
    dotenv.write_bytes(content)
    with pytest.raises(ImproperlyConfigured, match=message):
        read_environment()


def test_mcp_ignores_the_env_file_in_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.delenv("IRIS_ENV_FILE")
    monkeypatch.setattr(environment, "get_config_dir", lambda: tmp_path / "home")
    monkeypatch.chdir(tmp_path)
    assert find_env_file() == tmp_path / ".env"
    monkeypatch.setattr(sys, "argv", ["iris-truths", "mcp"])
    assert find_env_file() == tmp_path / "home" / ".env"


def test_shared_data_directory_is_rejected_and_unchanged(tmp_path):
    tmp_path.chmod(0o1777)
    with pytest.raises(ImproperlyConfigured, match="shared directory"):
        open_data_dir(tmp_path)
    assert tmp_path.stat().st_mode & 0o7777 == 0o1777


def test_the_manual_lists_every_setting():
    manual = Path(__file__).parents[2].joinpath("docs/settings.md").read_text()
    listed = set(re.findall(r"^\| `([A-Z_]+)`", manual, re.MULTILINE))
    assert listed == {*Environment.model_fields, "IRIS_ENV_FILE"}
