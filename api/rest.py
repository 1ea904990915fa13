"""The REST API, at /api/v1/."""

from collections.abc import Callable
from typing import Any, Literal

from django.http import Http404, HttpRequest, HttpResponse
from django.urls import URLPattern, re_path
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI, Query, Router, Swagger
from ninja.errors import HttpError, ValidationError
from ninja.operation import Operation
from pydantic_core import to_json

from api import conversations, hooks
from api.arguments import Arguments
from api.auth import ManageKey, Request, ToolKey, get_retry_after_seconds
from api.errors import Problem, build_problem
from api.manage import conflicts, memories, owner, status, truths
from api.serialization import BodyParser, Renderer, reject_unknown_input
from api.tool import Definition, OpenAIDefinition, Tool
from api.tools import TOOLS, GetContext

ROUTES: dict[str, type[Tool]] = {"/context": GetContext, **{f"/tools/{tool.name}": tool for tool in TOOLS}}
OWNER_HEADER = {
    "in": "header",
    "name": "X-Iris-Owner",
    "description": "The owner's name. Only for an all-owners key.",
    "schema": {"type": "string"},
}
ERROR_RESPONSE_SCHEMA = {
    "description": "An error",
    "content": {"application/json": {"schema": Problem.model_json_schema()}},
}


class Api(NinjaAPI):
    def get_openapi_operation_id(self, operation: Operation) -> str:
        return operation.view_func.__name__

    def get_openapi_schema(self, **kwargs: Any) -> Any:
        schema = super().get_openapi_schema(**kwargs)
        for methods in schema["paths"].values():
            for operation in methods.values():
                operation["parameters"].append(OWNER_HEADER)
                operation["responses"]["default"] = ERROR_RESPONSE_SCHEMA
        return schema


def render_error(request: HttpRequest | None, error: Any) -> HttpResponse:
    status_code, problem = build_problem(error)
    response = HttpResponse(problem.model_dump_json(), status=status_code, content_type="application/json")
    if status_code == 401:
        response["WWW-Authenticate"] = "Bearer"
    if status_code == 429:
        response["Retry-After"] = get_retry_after_seconds()
    return response


def add_tool(router: Router, path: str, tool: type[Tool]) -> None:
    def view(request: Request, body: Tool) -> HttpResponse:
        return HttpResponse(body.run(request.auth).model_dump_json(), content_type="application/json")

    view.__name__, view.__doc__ = tool.name, tool.__doc__
    view.__annotations__["body"] = tool
    router.post(path, response=tool.run.__annotations__["return"])(view)


assistant_router = Router(tags=["assistant"])
for path, tool in ROUTES.items():
    add_tool(assistant_router, path, tool)


class ToolListOptions(Arguments):
    format: Literal["anthropic", "openai"] = "anthropic"


@assistant_router.get("/tools", response=list[Definition] | list[OpenAIDefinition])
def list_tools(request: Request, query: Query[ToolListOptions]) -> HttpResponse:
    """The tools, as the Anthropic SDK or the OpenAI SDK's Chat Completions takes them in `tools=`."""
    definitions = [tool.get_definition() for tool in TOOLS]
    body = (
        definitions if query.format == "anthropic" else [*map(OpenAIDefinition.from_definition, definitions)]
    )
    return HttpResponse(to_json(body), content_type="application/json")


api = Api(
    title="Iris Truths",
    version="1",
    description="A memory for AI assistants. Press Authorize and paste a key from `create_api_key`.",
    docs=Swagger({"validatorUrl": None}),  # prevents a request from the page to swagger.io
    auth=ManageKey(),
    parser=BodyParser(),
    renderer=Renderer(),
)
for exception_class in (Exception, Http404, HttpError, ValidationError):
    api.add_exception_handler(exception_class, render_error)
api.add_decorator(reject_unknown_input)
for router in (assistant_router, conversations.router, hooks.router):
    api.add_router("", router, auth=ToolKey())
for module in (truths, memories, conflicts, owner, status):
    api.add_router("", module.router)


def wrap_method_errors(view: Callable[..., Any]) -> Callable[..., Any]:
    """Convert ninja's plain-text 405 response, which bypasses its exception handlers, to a `Problem`."""

    @csrf_exempt
    def handle_request(request: HttpRequest, **kwargs: Any) -> Any:
        response = view(request, **kwargs)
        if response.status_code == 405:
            allowed_methods = response["Allow"]
            response = render_error(
                request, HttpError(405, f"Method not allowed. This route accepts {allowed_methods}.")
            )
            response["Allow"] = allowed_methods
        return response

    return handle_request


@csrf_exempt
def handle_unknown_route(request: HttpRequest) -> HttpResponse:
    names = ", ".join(tool.name for tool in TOOLS)
    hint = f"The tools are {names}." if "/tools/" in request.path else "See /api/v1/docs for the routes."
    return render_error(request, HttpError(404, f"Unknown route. {hint}"))


patterns, app_name, namespace = api.urls
for pattern in patterns:
    assert isinstance(pattern, URLPattern)
    pattern.callback = (
        handle_unknown_route if pattern.name == "api-root" else wrap_method_errors(pattern.callback)
    )
urls = ([*patterns, re_path("", handle_unknown_route)], app_name, namespace)
