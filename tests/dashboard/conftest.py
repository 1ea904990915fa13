import pytest
from django.contrib.auth.models import User

from tests.dashboard_helpers import create_curator, create_logged_in_client, create_sample_data


@pytest.fixture
def superuser_client(db):
    return create_logged_in_client(User.objects.create_superuser("root", password="correct horse"))


@pytest.fixture
def curator_client(ada):
    """A client for a staff user with access to ada."""
    return create_logged_in_client(create_curator(ada))


@pytest.fixture
def sample_data(ada):
    return create_sample_data(ada, "bees")
