"""The /mcp endpoint: MCP over Streamable HTTP, stateless, for the owner that the bearer key names."""

from urllib.parse import urlsplit

from asgiref.sync import async_to_sync
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port, validate_host
from django.views.decorators.csrf import csrf_exempt
from ninja.errors import HttpError

from api.auth import authenticate_request
from api.rest import render_error

# The names under which a container, such as Open WebUI's, reaches its host. No public DNS zone has them.
CONTAINER_HOST_NAMES = ["host.docker.internal", "host.containers.internal"]
MAX_BODY_BYTES = 2_000_000


@csrf_exempt
def handle_mcp_request(request: HttpRequest) -> HttpResponse:
    try:
        check_host_and_origin(request)
        caller = authenticate_request(request.META)
        caller.get_owner()  # raises if a key for all owners names none
        if request.method != "POST":  # GET and DELETE apply to sessions
            response = render_error(request, HttpError(405, "This route takes POST."))
            response["Allow"] = "POST"
            return response
        if (size := len(request.body)) > MAX_BODY_BYTES:
            raise HttpError(413, f"The body has {size:,} bytes; the limit is {MAX_BODY_BYTES:,}.")

        from api.mcp import dispatch_http_request  # only a process that serves MCP loads the SDK

        headers = {
            name: value
            for name, value in request.headers.items()
            if name.lower().startswith("mcp-") and value.isascii()
        }
        result = async_to_sync(dispatch_http_request)(caller, headers, request.body)
    except Exception as error:
        return render_error(request, error)
    return HttpResponse(result.content, status=result.status_code, content_type="application/json")


def check_host_and_origin(request: HttpRequest) -> None:
    """The MCP specification requires these checks, against DNS rebinding."""
    host, _ = split_domain_port(request.headers.get("Host", ""))
    if not validate_host(host, [*settings.ALLOWED_HOSTS, *CONTAINER_HOST_NAMES]):
        raise HttpError(403, "The Host header is not allowed. Set IRIS_PUBLIC_URL to this server's address.")
    if (origin := request.headers.get("Origin")) and not is_allowed_origin(origin):
        raise HttpError(403, "The Origin header is not allowed. It must be localhost or IRIS_PUBLIC_URL.")


def is_allowed_origin(origin: str) -> bool:
    try:
        host, _ = split_domain_port(urlsplit(origin).netloc)
    except ValueError:
        return False
    return validate_host(host, settings.ALLOWED_HOSTS)
