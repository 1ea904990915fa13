import shutil

import pytest

from tests.installation import Installation

# A test that ran across the default 03:00 would get a nightly run that it did not start.
POSTPONE_NIGHTLY_SCRIPT = """
from django.utils import timezone
from django_celery_beat.models import CrontabSchedule
CrontabSchedule.objects.update(hour=(timezone.localtime().hour + 12) % 24)
"""


@pytest.fixture(scope="session")
def migrated_data(tmp_path_factory):
    first = Installation(tmp_path_factory.mktemp("first") / "data")
    key = first.run_command("create_api_key", "--owner", "ada", "--manage")
    first.run_shell(POSTPONE_NIGHTLY_SCRIPT)
    return first.data_dir, key


@pytest.fixture
def empty_installation(tmp_path):
    """Never started."""
    installation = Installation(tmp_path / "data")
    yield installation
    installation.close()


@pytest.fixture
def installation(migrated_data, tmp_path):
    """A copy of a data directory with one owner and a key. Its path contains a space, as on macOS."""
    data_dir, key = migrated_data
    installation = Installation(shutil.copytree(data_dir, tmp_path / "my data"))
    installation.key = key
    yield installation
    installation.close()
