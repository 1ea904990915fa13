from django.urls import include, path, re_path
from django.views.generic import RedirectView

from api import rest
from api.mcp_http import handle_mcp_request
from iris_truths.health import check_health

urlpatterns = [
    path("api/v1/", rest.urls),
    re_path("^mcp/?$", handle_mcp_request),
    path("healthz", check_health),
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/", include("dashboard.urls")),
]

handler403 = "dashboard.view_helpers.show_permission_denied"
