"""Headers as the real server hands them over, which Django's test client does not show."""

from contextlib import closing
from http.client import HTTPConnection


def test_malformed_headers_neither_crash_nor_select_another_owner(installation):
    _, port = installation.serve("--web-only")

    def get_status(method, path, body=None, **headers):
        client = HTTPConnection("127.0.0.1", port, timeout=30)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        client.request(method, path, body, {"Authorization": f"Bearer {installation.key}", **headers})
        with closing(client):
            return client.getresponse().status

    for parameter in (
        "a*=bogus''%41",
        "charset=hex",
        "charset*=utf-8''%00",
        "charset=undefined",
        "charset=utf-16",
    ):
        assert (
            get_status("GET", "/api/v1/truths?limit=1", Content_Type=f"application/json; {parameter}") == 200
        )
        assert get_status("GET", "/admin/login/?next=/admin/", Content_Type=f"text/plain; {parameter}") == 200
    assert get_status("GET", "/api/v1/truths", Authorization="Bearer é") == 401
    assert (
        get_status("POST", "/api/v1/tools/store_memory", '{"content": "Hi"}', X_Iris_Owner="José".encode())
        == 422
    )
    assert installation.execute_sql("SELECT 1 FROM memories_memory") == []
