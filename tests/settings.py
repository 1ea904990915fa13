"""The product's default settings, in a temporary data directory."""

import atexit
import os
import shutil
import tempfile

for name in list(os.environ):
    if name.upper().startswith(("ANTHROPIC_", "OPENAI_", "IRIS_", "CELERY_", "DATABASE_URL")):
        del os.environ[name]
os.environ["IRIS_ENV_FILE"] = os.devnull
os.environ["IRIS_DATA_DIR"] = tempfile.mkdtemp(prefix="iris-tests-")
atexit.register(shutil.rmtree, os.environ["IRIS_DATA_DIR"], ignore_errors=True)

from iris_truths.settings import *  # noqa: E402, F403

DATABASES["default"]["OPTIONS"]["options"] = "-c synchronous_commit=off"  # noqa: F405
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
CELERY_BROKER_URL, CELERY_BROKER_TRANSPORT = "memory://", "memory"
