"""A temporary database for one benchmark. Import this before any model.

With IRIS_BENCHMARK_DIR set, the data is in that directory, and is kept for the next run. With
IRIS_BENCHMARK_DATABASE set, it is in the database at that URL, which must be disposable.
"""

import atexit
import os
import shutil
import tempfile

import django
from django.core.management import call_command

if not (DATA_DIRECTORY := os.getenv("IRIS_BENCHMARK_DIR", "")):
    DATA_DIRECTORY = tempfile.mkdtemp(prefix="iris-benchmark-")
    atexit.register(shutil.rmtree, DATA_DIRECTORY, ignore_errors=True)
os.environ |= {
    "DATABASE_URL": os.getenv("IRIS_BENCHMARK_DATABASE", ""),
    "DJANGO_SETTINGS_MODULE": "iris_truths.settings",
    "IRIS_DATA_DIR": DATA_DIRECTORY,
    "IRIS_ENV_FILE": os.devnull,
}
django.setup()
call_command("migrate", verbosity=0)
