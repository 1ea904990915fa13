"""The lower bound for recall on the same web server: embed the message and run one SQL statement."""

import json
import os
from typing import Any

import psycopg

from inference.embedder import load_embedder

embed = load_embedder()
database = psycopg.connect(os.environ["PEER_DATABASE"], autocommit=True)


def application(environ: dict[str, Any], start_response: Any) -> list[bytes]:
    embed([json.loads(environ["wsgi.input"].read())["message"]])
    database.execute("SELECT 1").fetchone()
    start_response("200 OK", [("Content-Type", "application/json")])
    return [b'{"memories": []}']
