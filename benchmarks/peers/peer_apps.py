"""Each peer with its default configuration, behind a minimal FastAPI app. Runs in the peers' virtualenv."""

import os
from typing import Any

from fastapi import FastAPI
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from inference.embedder import load_embedder

DATABASE_URL = os.environ["PEER_DATABASE"]
embed = load_embedder()


class SearchRequest(BaseModel):
    owner: str
    message: str


class AddRequest(BaseModel):
    owner: str
    texts: list[str]


def create_mem0_app() -> FastAPI:
    from mem0 import Memory

    class SharedEmbedder:
        def embed(self, text: str, memory_action: str | None = None) -> Any:
            return embed([text])[0].tolist()

    placeholder_provider = {
        "provider": "openai",
        "config": {"api_key": "unused", "openai_base_url": "http://127.0.0.1"},
    }
    store_config = {"connection_string": DATABASE_URL, "embedding_model_dims": embed.size}
    memory = Memory.from_config(
        {
            "vector_store": {"provider": "pgvector", "config": store_config},
            "llm": placeholder_provider,
            "embedder": placeholder_provider,
        }
    )
    memory.embedding_model = SharedEmbedder()
    app = FastAPI()

    @app.post("/search")
    def search(body: SearchRequest) -> JSONResponse:
        results = memory.search(body.message, filters={"user_id": body.owner}, top_k=10)["results"]
        return JSONResponse({"memories": [{"content": result["memory"]} for result in results]})

    @app.post("/add")
    def add(body: AddRequest) -> JSONResponse:
        messages = [{"role": "user", "content": text} for text in body.texts]
        return JSONResponse(memory.add(messages, user_id=body.owner, infer=False))

    return app


def create_langgraph_app() -> FastAPI:
    from langgraph.store.postgres import PostgresStore

    index = {"dims": embed.size, "embed": lambda texts: embed(texts).tolist(), "fields": ["content"]}
    app = FastAPI()
    app.state.store_context = PostgresStore.from_conn_string(
        DATABASE_URL, index=index, pool_config={"max_size": 5}
    )
    store = app.state.store_context.__enter__()
    store.setup()

    @app.post("/search")
    def search(body: SearchRequest) -> JSONResponse:
        results = store.search((body.owner,), query=body.message, limit=10)
        return JSONResponse({"memories": [result.value for result in results]})

    return app
