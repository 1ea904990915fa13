"""The Celery app. Its settings are the CELERY_ ones in `iris_truths.settings`."""

import os
import sys
from typing import Any

from celery import Celery, signals

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "iris_truths.settings")

# Celery puts the working directory first on sys.path, where a file could shadow a library.
original_path = sys.path.copy()
app = Celery("iris_truths")
sys.path[:] = original_path

app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks(["distillation"])
app.set_default()


@signals.setup_logging.connect
def skip_celery_logging_setup(**kwargs: Any) -> None:
    """Any receiver stops Celery from replacing the formatter that redacts user text."""
