"""One pydantic-ai client per model. A provider's SDK is imported only when it is used."""

import os
from functools import lru_cache

from django.conf import settings
from django.utils.translation import gettext as _
from pydantic_ai import ModelSettings
from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model

from agent.models import ChatModel
from catalog.errors import Unavailable

Provider = ChatModel.Provider
OLLAMA_URL = "http://localhost:11434"
OLLAMA_CONTEXT = 4096  # Ollama's default on most machines; past it, it drops messages without an error
UNKNOWN_CONTEXT = 16_384
PATIENCE = 5  # times STEWARD_MODEL_TIMEOUT
SDK_TIMEOUT = 600


def client_for(model: ChatModel) -> Model:
    if model.provider not in Provider.values or not model.name:
        message = _("STEWARD_MODEL must be anthropic:NAME, openai:NAME, google:NAME or ollama:NAME.")
        raise Unavailable(message, code="model_misconfigured")
    # The environment's key is for the environment's address, not for one that was typed into admin.
    key = model.api_key or ("none" if model.pk and model.base_url else None)
    try:
        return _client(model.provider, model.name, model.base_url or None, key)
    except UserError as error:
        message = _("The model has no API key. Enter one in admin, or set the provider's key variable.")
        raise Unavailable(message, code="model_misconfigured") from error


def context_size(model: ChatModel) -> int:
    if model.context_tokens:
        return model.context_tokens
    if model.provider == Provider.OLLAMA:
        return OLLAMA_CONTEXT
    return client_for(model).context_window or UNKNOWN_CONTEXT


def patience() -> float:
    """The seconds for which a model may send nothing while it loads, reads the prompt or thinks."""
    return float(settings.STEWARD_MODEL_TIMEOUT * PATIENCE)


def settings_for(model: ChatModel) -> ModelSettings:
    options = ModelSettings(timeout=patience() + 1) if patience() >= SDK_TIMEOUT else ModelSettings()
    if model.provider == Provider.OLLAMA:
        # Left to itself, its OpenAI route samples at temperature 1, and writes on past the end of the context.
        options |= {"temperature": 0, "max_tokens": context_size(model) // 2}
    return options


@lru_cache(maxsize=8)
def _client(provider: str, name: str, url: str | None, key: str | None) -> Model:
    if provider == Provider.ANTHROPIC:
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel(name, provider=AnthropicProvider(api_key=key, base_url=url))

    if provider == Provider.GOOGLE:
        from google.genai.types import HttpRetryOptions
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        retries = HttpRetryOptions(attempts=3, initial_delay=0.5)  # as the other providers' SDKs do by default
        return GoogleModel(name, provider=GoogleProvider(api_key=key, base_url=url, retry_options=retries))

    if provider == Provider.OLLAMA:
        from pydantic_ai.models.ollama import OllamaModel
        from pydantic_ai.providers.ollama import OllamaProvider

        root = (url or os.environ.get("OLLAMA_BASE_URL") or OLLAMA_URL).rstrip("/").removesuffix("/v1")
        return OllamaModel(name, provider=OllamaProvider(base_url=f"{root}/v1", api_key=key))

    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    endpoint = OpenAIProvider(base_url=url, api_key=key)
    if url:
        profile = OpenAIModelProfile(
            openai_chat_streaming_requires_finish_reason=True,  # or a stream that breaks off passes for an answer
            json_schema_transformer=None,  # our schemas are flat, and rewriting them is a quarter of a call's CPU
        )
        return OpenAIChatModel(name, provider=endpoint, profile=profile)
    return OpenAIResponsesModel(name, provider=endpoint, settings={"extra_body": {"store": False}})
