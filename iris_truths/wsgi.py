"""The WSGI application. It normalizes the request headers, then calls Django's handler."""

import os
import re
from collections.abc import Iterable
from io import BytesIO
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse

from iris_truths.middleware import API_PATH_PREFIXES
from owners.connections import drop_dead_connection

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "iris_truths.settings")

# Bodies are always decoded as UTF-8, because Django raises on some charset parameters.
NON_BOUNDARY_PARAMETER = re.compile(r";(?!\s*boundary=)[^;]*", re.IGNORECASE)


django_application = get_wsgi_application()


def application(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
    drop_dead_connection()
    if environ["PATH_INFO"].startswith(API_PATH_PREFIXES):
        environ.pop("CONTENT_TYPE", None)  # every body is JSON
        measure_chunked_body(environ)
    else:
        environ["CONTENT_TYPE"] = NON_BOUNDARY_PARAMETER.sub("", environ.get("CONTENT_TYPE", ""))
    response = django_application(environ, start_response)
    if not isinstance(response, HttpResponse):
        return response
    response.close()
    return [response.content]  # granian sends a list unchunked, with Content-Length


def measure_chunked_body(environ: dict[str, Any]) -> None:
    """Set CONTENT_LENGTH, without which Django reads no body. The extra byte triggers the size limit."""
    if "HTTP_TRANSFER_ENCODING" in environ and not environ.get("CONTENT_LENGTH"):
        body = environ["wsgi.input"].read(settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1)
        environ.update({"wsgi.input": BytesIO(body), "CONTENT_LENGTH": str(len(body))})
