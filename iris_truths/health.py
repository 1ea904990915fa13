from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from distillation.background import WORKER_ROLES, get_running_roles
from owners.models import Owner


@never_cache
@require_safe
def check_health(request: HttpRequest) -> JsonResponse:
    """Return 503 if the database is down. A missing worker gives 200 with the status "degraded"."""
    try:
        Owner.objects.exists()  # fails too on a database that was never migrated
        running = get_running_roles()
    except (DatabaseError, InterfaceError):
        return JsonResponse({"status": "down", "database": False}, status=503)
    background = {role: role in running for role in sorted(WORKER_ROLES)}
    status = "ok" if all(background.values()) else "degraded"
    return JsonResponse({"status": status, "database": True, "background": background})
