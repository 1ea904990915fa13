"""The configurable settings, read from environment variables or `.env` and validated."""

import difflib
import errno
import os
import re
import secrets
import stat
import sys
import tempfile
import zoneinfo
from contextlib import suppress
from io import StringIO
from pathlib import Path
from typing import Literal, Self

import dj_database_url
import platformdirs
from django.core.exceptions import ImproperlyConfigured
from dotenv.parser import parse_stream
from pydantic import Field, HttpUrl, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


class Environment(BaseSettings):
    model_config = SettingsConfigDict(
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        str_strip_whitespace=True,
        allow_inf_nan=False,
    )

    IRIS_DATA_DIR: Path = platformdirs.user_data_path("iris-truths")
    DATABASE_URL: str | None = Field(None, pattern=r"^(postgres|postgresql|pgsql)://")
    CELERY_BROKER_URL: str | None = Field(None, pattern=r"^(rediss?|amqps?)://")
    IRIS_SECRET_KEY: str | None = Field(None, min_length=50)
    IRIS_PUBLIC_URL: HttpUrl | None = None
    IRIS_TIME_ZONE: zoneinfo.ZoneInfo = zoneinfo.ZoneInfo("UTC")

    IRIS_EMBEDDING_MODEL: str = "Xenova/all-MiniLM-L6-v2"
    IRIS_JUDGE: Literal["local", "claude", "openai"] = "local"
    IRIS_CLAUDE_MODEL: str = "claude-sonnet-5-5"
    ANTHROPIC_API_KEY: str = ""
    ANTHROPIC_BASE_URL: str | None = None
    ANTHROPIC_WORKSPACE_ID: str = Field("", pattern=r"^[A-Za-z0-9_-]*$")
    IRIS_OPENAI_BASE_URL: str = Field("", pattern=r"^(https?://[^\s/]\S*)?$")
    IRIS_OPENAI_MODEL: str = ""
    IRIS_OPENAI_API_KEY: str = ""
    IRIS_OPENAI_CONTEXT_TOKENS: int = Field(4096, ge=4000)  # Ollama's smallest default
    IRIS_DAILY_TOKEN_LIMIT: int = Field(5_000_000, ge=0)

    IRIS_MIN_TOTAL_MEMORIES: int = Field(20, ge=0)
    IRIS_MIN_ACCESSES: int = Field(5, ge=0)
    IRIS_MIN_SCORE: float = Field(50, ge=0, le=100)
    IRIS_TOP_PERCENT: float = Field(10, gt=0, le=100)
    IRIS_MIN_STATEMENTS: int = Field(2, ge=1)
    IRIS_MAX_GENERATION: int = Field(5, ge=0, le=1000)
    IRIS_AUTO_RESOLVE_STRENGTH: float = Field(0.7, ge=0, le=1)
    IRIS_STALE_DAYS: int = Field(90, ge=1, le=36_500)

    IRIS_MESSAGE_RETENTION_DAYS: int | None = Field(None, ge=0, le=36_500)
    IRIS_MAX_DYNAMIC_TRUTHS: int = Field(7, ge=0)
    IRIS_MIN_RELEVANCE: float = Field(0.15, ge=0, le=1)
    IRIS_INDEX_CACHE_MB: int = Field(64, ge=1)
    IRIS_REQUESTS_PER_MINUTE: int = Field(600_000, ge=1)

    @field_validator("IRIS_DATA_DIR")
    @classmethod
    def resolve_data_dir(cls, path: Path) -> Path:
        """Resolve a relative `path` from `.env` against that file, not the working directory."""
        base_directory = Path() if os.getenv("IRIS_DATA_DIR") else find_env_file().parent
        return (base_directory / path.expanduser()).resolve()

    @field_validator("IRIS_PUBLIC_URL")
    @classmethod
    def validate_public_url(cls, url: HttpUrl | None) -> HttpUrl | None:
        if url and url.path != "/":
            raise ValueError("Give the site's address with no path, as in https://iris.example.com")
        return url

    @field_validator("DATABASE_URL")
    @classmethod
    def validate_database_url(cls, url: str | None) -> str | None:
        try:
            dj_database_url.parse(url or "postgres://")
        except ValueError:
            raise ValueError("It is not a valid URL. Percent-encode any / # ? or @ in the password") from None
        return url

    @field_validator(
        "IRIS_DAILY_TOKEN_LIMIT", "IRIS_OPENAI_CONTEXT_TOKENS", "IRIS_REQUESTS_PER_MINUTE", mode="before"
    )
    @classmethod
    def strip_thousands_separators(cls, number: int | str) -> str:
        return re.sub(r"[, ](?=\d{3}\b)", "", str(number))

    @field_validator("IRIS_JUDGE", mode="before")
    @classmethod
    def normalize_judge_name(cls, name: str) -> str:
        return name.strip().lower()

    @model_validator(mode="after")
    def require_judge_settings(self) -> Self:
        if self.IRIS_JUDGE == "claude" and not self.ANTHROPIC_API_KEY:
            raise ValueError("IRIS_JUDGE=claude needs ANTHROPIC_API_KEY")
        if self.IRIS_JUDGE == "openai" and not (self.IRIS_OPENAI_BASE_URL and self.IRIS_OPENAI_MODEL):
            raise ValueError("IRIS_JUDGE=openai needs IRIS_OPENAI_BASE_URL and IRIS_OPENAI_MODEL")
        return self


def get_config_dir() -> Path:
    checkout = Path(__file__).parents[1]
    return checkout if (checkout / "manage.py").exists() else platformdirs.user_config_path("iris-truths")


def find_env_file() -> Path:
    if env_file := os.getenv("IRIS_ENV_FILE"):
        if not Path(env_file).exists():
            raise ImproperlyConfigured(f"Bad setting. IRIS_ENV_FILE: {env_file} does not exist.")
        return Path(env_file).absolute()
    default_path = get_config_dir() / ".env"
    # An MCP client's working directory is an untrusted project, whose `.env` could redirect memories.
    under_mcp_client = sys.argv[1:2] == ["mcp"] and "--print-config" not in sys.argv
    return default_path if default_path.exists() or under_mcp_client else Path(".env").absolute()


def validate_env_file(path: Path) -> None:
    """Reject the lines that dotenv would silently skip, and unknown IRIS_ names."""
    try:
        text = path.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise ImproperlyConfigured(f"Cannot read {path} as UTF-8 text ({type(error).__name__}).") from None
    for line in parse_stream(StringIO(text)):
        name = (line.key or "").upper()
        if line.error or (name and line.value is None):
            raise ImproperlyConfigured(f"{path}, line {line.original.line}: write it as NAME=value.")
        if name.startswith("IRIS_") and name not in Environment.model_fields:
            [nearest] = difflib.get_close_matches(name, Environment.model_fields, n=1, cutoff=0)
            raise ImproperlyConfigured(f"{path}: {name} is not a setting. Did you mean {nearest}?")


def read_environment() -> Environment:
    if (path := find_env_file()).is_file():
        validate_env_file(path)
    try:
        return Environment(_env_file=path)
    except ValidationError as error:  # the values stay out of the message: some are secrets
        messages = (
            ": ".join([*map(str, detail["loc"]), detail["msg"].removeprefix("Value error, ")])
            for detail in error.errors()
        )
        raise ImproperlyConfigured(f"Bad setting. {'; '.join(messages)}.") from None


def open_data_dir(data_dir: Path) -> str:
    """Create `data_dir` with mode 0700, and return the secret key that is stored in it."""
    path = data_dir / "secret_key"
    try:
        data_dir.mkdir(parents=True, exist_ok=True)
        if data_dir.stat().st_mode & stat.S_ISVTX:
            raise PermissionError(errno.EPERM, "It is a shared directory (sticky bit); use a subdirectory")
        data_dir.chmod(0o700)
        if not path.exists():
            with tempfile.NamedTemporaryFile("w", dir=data_dir) as temporary_file, suppress(FileExistsError):
                print(secrets.token_urlsafe(48), file=temporary_file, flush=True)
                os.fsync(temporary_file.fileno())
                os.link(temporary_file.name, path)  # atomic: concurrent first starts read one key
        return path.read_text().strip()
    except OSError as error:
        raise ImproperlyConfigured(f"Cannot use IRIS_DATA_DIR ({data_dir}). {error.strerror}.") from None
