"""Holds a model's reply to a JSON schema, in the way that its provider supports."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic_ai import ModelResponse, ModelSettings, ToolDefinition
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition

from agent.llm import tokens

THINKING_TOKENS = 4096  # providers count a model's thinking against the reply's limit
# A model whose profile has one of these rejects or ignores a temperature.
FIXED_SAMPLING = (
    "thinking_always_enabled",
    "thinking_enabled_by_default",
    "openai_reasoning_enabled_by_default",
    "anthropic_disallows_sampling_settings",
    "google_ignores_sampling_params",
)


@dataclass(frozen=True)
class JsonFormat:
    """With `plain`, the request is one that every server takes: a tool, and no settings."""

    name: str
    schema: dict[str, Any]
    max_tokens: int
    plain: bool = False

    def parameters(self, client: Model) -> ModelRequestParameters:
        if self.plain or not client.profile.get("supports_json_schema_output"):
            tool = ToolDefinition(name=self.name, parameters_json_schema=self.schema, strict=False, kind="output")
            return ModelRequestParameters(output_mode="tool", output_tools=[tool], allow_text_output=self.plain)
        output = OutputObjectDefinition(self.schema, name=self.name)
        return ModelRequestParameters(output_mode="native", output_object=output)

    def overrun_by(self, text: str) -> bool:
        """A grammar lets a model write white space for ever, and the server's limit has room for thinking."""
        return text.lstrip().startswith("{") and tokens.count(text) > 3 * self.max_tokens  # the count runs high

    def settings(self, client: Model) -> ModelSettings:
        if self.plain:
            return {}
        settings = ModelSettings(max_tokens=self.max_tokens + THINKING_TOKENS)
        if client.system == "ollama":  # on a CPU, thinking would take minutes
            return settings | {"extra_body": {"reasoning_effort": "none"}}
        return settings if any(map(client.profile.get, FIXED_SAMPLING)) else settings | {"temperature": 0}


def json_object(response: ModelResponse) -> dict[str, Any] | None:
    text = (response.text or "").strip().removeprefix("```json").strip("`")
    for given in [*(call.args_as_json_str() for call in response.tool_calls), text]:
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(given), dict):
                return value
    return None
