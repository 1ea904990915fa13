from datetime import timedelta

import time_machine
from django.test import RequestFactory
from django.utils import timezone

from dashboard.progress import publish_import_progress
from distillation.models import Run
from importexport.importing import Progress
from memories.models import Memory
from tests.dashboard_helpers import create_message, get_page, get_url
from tests.factories import create_memory


@time_machine.travel(timezone.now(), tick=False)
def test_time_left_follows_the_rate_of_the_current_step(curator_client, ada):
    now = timezone.now()
    run = Run.objects.create(owner=ada, due_at=now, started_at=now - timedelta(minutes=2))
    create_message(ada, "c1", "Hello", pending=0, read_at=now - timedelta(minutes=1))
    unread = [create_message(ada, "c1", "Hello") for _ in range(3)]
    page = get_page(curator_client, "progress")
    assert "25%" in page and "1 of 4" in page and "About 6 minutes left" in page

    for message in unread:
        message.delete()
    for text in ("I keep bees", "I swim", "I row"):
        create_memory(ada, text)
    Memory.objects.filter(content="I row").update(problem="The judge timed out.")
    Run.objects.filter(pk=run.pk).update(weighed=1)
    assert curator_client.get(get_url("progress")).context["progress"].remaining_seconds == 120


def test_import_progress_is_visible_only_to_the_importing_user(curator_client, superuser_client):
    request = RequestFactory().get("/")
    request.user = curator_client.user
    with publish_import_progress(request) as on_progress:
        on_progress(Progress("Embedding", 500, 2_000))
        assert "500 of 2,000" in get_page(curator_client, "import_progress")
        assert "2,000" not in get_page(superuser_client, "import_progress")
