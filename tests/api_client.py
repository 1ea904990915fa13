"""An in-process API client that calls the same WSGI application as the server."""

import json
from unittest.mock import patch

from django.db import connections
from django.http import HttpResponse
from django.test import RequestFactory

from iris_truths.wsgi import application
from owners.keys import create_key


def keep_connection_open():
    """Stop the end of a request from closing the connection, and with it the test's transaction."""
    return patch.object(connections["default"], "close_if_unusable_or_obsolete")


class ApiClient:
    def __init__(self, owner, scope="manage", named=None):
        self.key, self.token = create_key(owner, scope)
        self.headers = {"Authorization": f"Bearer {self.token}"} | ({"X-Iris-Owner": named} if named else {})

    def send(self, method, path, body=None, prefix="/api/v1", headers=None):
        content = b"" if body is None else body if isinstance(body, bytes) else json.dumps(body)
        request = RequestFactory(headers=self.headers | (headers or {})).generic(
            method, prefix + path, content
        )
        response = HttpResponse()

        def start_response(status, headers):
            response.status_code, response.headers = int(status[:3]), dict(headers)

        with keep_connection_open():
            response.content = application(request.environ, start_response)
        response.json = lambda: json.loads(response.content)
        return response

    def __call__(self, method, path, body=None, status=200):
        response = self.send(method, path, body)
        assert response.status_code == status, response.content
        if status >= 400:
            assert list(response.json()) == ["error", "detail"]
            return response.json()["detail"]
        return response.json()

    def get(self, path, status=200):
        return self("GET", path, status=status)

    def call_tool(self, name, status=200, **arguments):
        return self("POST", f"/tools/{name}", arguments, status)

    def get_context(self, message, status=200, **arguments):
        return self("POST", "/context", {"message": message, **arguments}, status)


def get_contents(items):
    return [item["content"] for item in items]
