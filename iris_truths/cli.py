"""`manage.py`, which is installed as `iris-truths`."""

import os
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import DatabaseError, OperationalError
from psycopg.errors import UndefinedColumn, UndefinedTable

from inference.hub import ModelUnavailable
from inference.judge import JudgeMisconfigured
from iris_truths.database import NOT_MIGRATED_MESSAGE
from owners.errors import InvalidRequestError


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "iris_truths.settings"
    try:
        import iris_truths.settings  # noqa: F401 (Django would hide a bad setting behind "Unknown command")

        execute_from_command_line()
        sys.stdout.flush()  # inside the try block, to catch BrokenPipeError
    except (ImproperlyConfigured, JudgeMisconfigured, ModelUnavailable, InvalidRequestError) as error:
        sys.exit(str(error))
    except OperationalError as error:
        sys.exit(f"The database is not available: {str(error).splitlines()[0]}")
    except DatabaseError as error:
        if isinstance(error.__cause__, UndefinedTable | UndefinedColumn):
            sys.exit(NOT_MIGRATED_MESSAGE)
        if 'extension "vector"' in str(error):
            sys.exit(
                "The database needs pgvector. Install it, then run CREATE EXTENSION vector as a superuser."
            )
        raise
    except BrokenPipeError:  # the reading process, such as `head`, closed the pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more at exit
        sys.exit(141)
    except KeyboardInterrupt:
        sys.exit(130)
