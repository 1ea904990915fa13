"""Django's settings. The configurable ones are in `environment`, and described in docs/settings.md."""

import os
from datetime import timedelta
from typing import Any

import dj_database_url
from kombu import Exchange, Queue

from dashboard import theme
from iris_truths.database.embedded import DATABASE, USER, get_socket_dir
from iris_truths.environment import (
    Environment,
    find_env_file,
    get_config_dir,
    open_data_dir,
    read_environment,
)

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # requests and tasks are the unit of parallelism

env = read_environment()

CONFIG_DIR = get_config_dir()
ENVIRONMENT_VARIABLES = list(Environment.model_fields)
IRIS_ENV_FILE = find_env_file()
IRIS_DATA_DIR = env.IRIS_DATA_DIR
IRIS_EMBEDDING_MODEL = env.IRIS_EMBEDDING_MODEL
IRIS_JUDGE = env.IRIS_JUDGE
IRIS_CLAUDE_MODEL = env.IRIS_CLAUDE_MODEL
ANTHROPIC_API_KEY = env.ANTHROPIC_API_KEY
ANTHROPIC_BASE_URL = env.ANTHROPIC_BASE_URL
ANTHROPIC_WORKSPACE_ID = env.ANTHROPIC_WORKSPACE_ID
IRIS_OPENAI_BASE_URL = env.IRIS_OPENAI_BASE_URL
IRIS_OPENAI_MODEL = env.IRIS_OPENAI_MODEL
IRIS_OPENAI_API_KEY = env.IRIS_OPENAI_API_KEY
IRIS_OPENAI_CONTEXT_TOKENS = env.IRIS_OPENAI_CONTEXT_TOKENS
IRIS_DAILY_TOKEN_LIMIT = env.IRIS_DAILY_TOKEN_LIMIT
IRIS_MIN_TOTAL_MEMORIES = env.IRIS_MIN_TOTAL_MEMORIES
IRIS_MIN_ACCESSES = env.IRIS_MIN_ACCESSES
IRIS_MIN_SCORE = env.IRIS_MIN_SCORE
IRIS_TOP_PERCENT = env.IRIS_TOP_PERCENT
IRIS_MIN_STATEMENTS = env.IRIS_MIN_STATEMENTS
IRIS_MAX_GENERATION = env.IRIS_MAX_GENERATION
IRIS_AUTO_RESOLVE_STRENGTH = env.IRIS_AUTO_RESOLVE_STRENGTH
IRIS_STALE_DAYS = env.IRIS_STALE_DAYS
IRIS_MAX_DYNAMIC_TRUTHS = env.IRIS_MAX_DYNAMIC_TRUTHS
IRIS_MESSAGE_RETENTION_DAYS = env.IRIS_MESSAGE_RETENTION_DAYS
IRIS_MIN_RELEVANCE = env.IRIS_MIN_RELEVANCE
IRIS_INDEX_CACHE_MB = env.IRIS_INDEX_CACHE_MB
IRIS_REQUESTS_PER_MINUTE = env.IRIS_REQUESTS_PER_MINUTE
IRIS_PUBLIC_URL = env.IRIS_PUBLIC_URL

DEBUG = False
stored_secret_key = "" if env.DATABASE_URL and env.IRIS_SECRET_KEY else open_data_dir(IRIS_DATA_DIR)
SECRET_KEY = env.IRIS_SECRET_KEY or stored_secret_key
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
USE_TZ = True
TIME_ZONE = env.IRIS_TIME_ZONE.key
USE_I18N = False
DATA_UPLOAD_MAX_MEMORY_SIZE = 8_000_000  # fits a long transcript with a few images

if IRIS_PUBLIC_URL:
    ALLOWED_HOSTS.append(str(IRIS_PUBLIC_URL.host))
    CSRF_TRUSTED_ORIGINS = [str(IRIS_PUBLIC_URL).rstrip("/")]
if IRIS_PUBLIC_URL and IRIS_PUBLIC_URL.scheme == "https":  # behind a proxy that terminates TLS
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_REDIRECT_EXEMPT = ["^api/", "^mcp", "^healthz"]  # local clients and health checks bypass the proxy
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

# Browsers share cookies between ports, so Django's usual names would clash with other local projects.
SESSION_COOKIE_NAME = "iris_session"

INSTALLED_APPS = [
    "iris_truths",
    "dashboard",  # before unfold, one of whose templates it overrides
    "unfold",
    "django.contrib.admin.apps.SimpleAdminConfig",  # dashboard registers all that it shows
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_celery_beat",
    "ninja",
    "api",
    "importexport",
    "distillation",
    "curation",
    "retrieval",
    "conflicts",
    "truths",
    "memories",
    "owners",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "iris_truths.middleware.BrowserCommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]

ROOT_URLCONF = "iris_truths.urls"
WSGI_APPLICATION = "iris_truths.wsgi.application"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # served from where they are installed, so there is nothing to collect

FILE_UPLOAD_HANDLERS = ["dashboard.uploads.BoundedUploadHandler"]

UNFOLD = theme.UNFOLD
LOGIN_REDIRECT_URL = "admin:index"
CSRF_FAILURE_VIEW = "dashboard.view_helpers.show_csrf_failure"

AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=5)
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]  # behind a proxy all addresses are the same
AXES_LOCKOUT_TEMPLATE = "iris/locked_out.html"
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_DISABLE_ACCESS_LOG = True

AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]

database: dict[str, Any]
if env.DATABASE_URL:
    database = dict(dj_database_url.parse(env.DATABASE_URL))
else:
    database = {
        "ENGINE": "iris_truths.database",
        "NAME": DATABASE,
        "USER": USER,
        "HOST": str(get_socket_dir(IRIS_DATA_DIR)),
        "PORT": 5432,
    }
database["CONN_MAX_AGE"] = None
database["OPTIONS"] = {"connect_timeout": 5, "prepare_threshold": 5, **database.get("OPTIONS", {})}
DATABASES = {"default": database}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

CELERY_BROKER_URL = env.CELERY_BROKER_URL or "pgmq://database"
if not env.CELERY_BROKER_URL:
    CELERY_BROKER_TRANSPORT = "iris_truths.broker:Transport"
    # pgmq's long poll would wait on one queue while the other has work.
    CELERY_BROKER_TRANSPORT_OPTIONS = {"wait_time_seconds": 0, "polling_interval": 0.25}
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_HEARTBEAT = 0  # a worker that is busy with a task sends none
CELERY_TASK_QUEUES = [Queue(name, Exchange(name), routing_key=name) for name in ("fresh", "bulk")]
CELERY_TASK_ROUTES = {
    "distillation.weigh_owner": {"queue": "fresh"},
    "distillation.sweep": {"queue": "fresh"},
}
CELERY_TASK_DEFAULT_QUEUE = "bulk"
CELERY_TASK_ACKS_LATE = True
CELERY_TASK_IGNORE_RESULT = True
CELERY_RESULT_EXPIRES = None  # or beat adds a task to clean up results
CELERY_WORKER_POOL = "solo"  # one process holds one copy of the models; run more workers for more speed
CELERY_WORKER_CONCURRENCY = 1
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_BEAT_SCHEDULER = "django_celery_beat.schedulers:DatabaseScheduler"
CELERY_BEAT_SYNC_EVERY = 1
CELERY_TIMEZONE = TIME_ZONE

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "private": {
            "()": "iris_truths.logs.Formatter",
            "fmt": "%(asctime)s %(levelname)s %(name)s: %(message)s",
        }
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "private"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},  # its warnings are 4xx replies, with their paths
        "psycopg.pool": {"level": "ERROR"},
    },
}
