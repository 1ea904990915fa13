from django.http import HttpRequest, HttpResponsePermanentRedirect
from django.middleware.common import CommonMiddleware

API_PATH_PREFIXES = ("/api/", "/mcp", "/healthz")


class BrowserCommonMiddleware(CommonMiddleware):
    """Skips the ALLOWED_HOSTS check for API paths, which use no cookies. /mcp has its own check."""

    def process_request(self, request: HttpRequest) -> HttpResponsePermanentRedirect | None:
        if request.path_info.startswith(API_PATH_PREFIXES):
            return None
        return super().process_request(request)
