"""The base class of tools. A tool's docstring and fields form its definition; `run` implements it."""

from functools import cache
from typing import Any, ClassVar, Literal, Self

from pydantic.json_schema import GenerateJsonSchema

from api.arguments import Arguments
from api.caller import Caller
from api.responses import ResponseModel


class Definition(ResponseModel):
    name: str
    description: str
    input_schema: dict[str, Any]


class OpenAIFunction(ResponseModel):
    name: str
    description: str
    parameters: dict[str, Any]


class OpenAIDefinition(ResponseModel):
    type: Literal["function"] = "function"
    function: OpenAIFunction

    @classmethod
    def from_definition(cls, definition: Definition) -> Self:
        name, description, parameters = definition.name, definition.description, definition.input_schema
        return cls(function=OpenAIFunction(name=name, description=description, parameters=parameters))


class CompactJsonSchema(GenerateJsonSchema):
    """Omits titles and nulls, which add tokens to every LLM request and no information."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> dict[str, Any]:
        return {name: value for name, value in super().default_schema(schema).items() if value is not None}


class Tool(Arguments):
    name: ClassVar[str]
    # The tool makes no user-visible change, so a client may call it without confirmation.
    read_only: ClassVar[bool] = False
    # The tool modifies or removes existing data.
    destructive: ClassVar[bool] = False

    def run(self, caller: Caller) -> ResponseModel:
        raise NotImplementedError

    @classmethod
    @cache
    def get_definition(cls) -> Definition:
        schema = cls.model_json_schema(schema_generator=CompactJsonSchema)
        del schema["title"]
        return Definition(
            name=cls.name, description=" ".join(schema.pop("description").split()), input_schema=schema
        )
