"""One pydantic-ai client per model. A provider's SDK is imported only when it is used."""

import json
import os
import re
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.utils.translation import gettext as _
from pydantic_ai import ModelSettings
from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model

from agent import event_loop
from agent.models import ChatModel
from catalog.errors import Unavailable

Provider = ChatModel.Provider
OLLAMA_URL = "http://localhost:11434"
OLLAMA_CONTEXT = 4096  # Ollama's default on most machines; past it, it drops messages without an error
# For a model that is newer than pydantic-ai's list, or is served by the operator.
FAMILY_CONTEXT = {"claude": 200_000, "gemini": 1_000_000}
HOSTED_CONTEXT, UNKNOWN_CONTEXT = 128_000, 16_384
PATIENCE = 5  # times STEWARD_MODEL_TIMEOUT
SDK_TIMEOUT = 600
# These open a stream before the model thinks. Gemini does not, and a gateway may hide any server.
PROMPT_HOSTS = ("api.openai.com", "api.anthropic.com")
PROBE_SECONDS = 5


def client_for(model: ChatModel) -> Model:
    if model.provider not in Provider.values or not model.name:
        message = _("STEWARD_MODEL must be PROVIDER:NAME, with one of these providers: %(providers)s.")
        raise _misconfigured(message % {"providers": ", ".join(Provider.values)})
    # The environment's key is for the environment's address, not for one that was typed into admin.
    key = model.api_key or ("none" if model.pk and model.base_url else None)
    try:
        return _client(model.provider, model.name, model.base_url or None, key)
    except UserError as error:
        message = _("The model has no API key. Enter one in admin, or set the provider's key variable.")
        raise _misconfigured(message) from error


def context_size(model: ChatModel) -> int:
    if model.context_tokens:
        return model.context_tokens
    if model.provider == Provider.OLLAMA:
        return OLLAMA_CONTEXT
    hosted = not model.base_url and model.provider != Provider.BEDROCK  # which also serves small open models
    by_family = (size for family, size in FAMILY_CONTEXT.items() if family in model.name.lower())
    return client_for(model).context_window or next(by_family, HOSTED_CONTEXT if hosted else UNKNOWN_CONTEXT)


def served_context_size(model: ChatModel) -> int | None:
    """Ask the server. vLLM lists it with each model, and Ollama with each that is loaded."""
    if model.provider != Provider.OLLAMA and not (model.base_url and model.provider.startswith("openai")):
        return None
    from openai import AsyncOpenAI, OpenAIError

    client: Any = client_for(model)
    sdk: AsyncOpenAI = client.client.with_options(timeout=PROBE_SECONDS, max_retries=0)
    path, listing, name, size = "/models", "data", "id", "max_model_len"
    if model.provider == Provider.OLLAMA:
        path, listing, name, size = str(sdk.base_url.join("../api/ps")), "models", "name", "context_length"
    try:
        reply: Any = event_loop.submit(sdk.get(path, cast_to=object)).result()
        sizes = {each[name].removesuffix(":latest").lower(): each.get(size) for each in reply[listing]}
        return int(sizes[model.name.removesuffix(":latest").lower()])
    except (OpenAIError, LookupError, TypeError, ValueError, AttributeError):
        return None  # most servers do not say


def acknowledges_at_once(client: Model) -> bool:
    return urlsplit(client.base_url or "").hostname in PROMPT_HOSTS


def patience() -> float:
    """The seconds for which a model may send nothing while it loads, reads the prompt or thinks."""
    return float(settings.STEWARD_MODEL_TIMEOUT * PATIENCE)


def settings_for(model: ChatModel) -> ModelSettings:
    options = ModelSettings(timeout=patience() + 1) if patience() >= SDK_TIMEOUT else ModelSettings()
    if model.provider == Provider.OLLAMA:
        # Left to itself, its OpenAI route samples at temperature 1, and writes on past the end of the context.
        options |= {"temperature": 0, "max_tokens": context_size(model) // 2}
    return options


def _misconfigured(message: str) -> Unavailable:
    return Unavailable(message, code="model_misconfigured")


@lru_cache(maxsize=8)
def _client(provider: str, name: str, url: str | None, key: str | None) -> Model:
    match provider:
        case Provider.ANTHROPIC:
            return _anthropic(name, api_key=key, base_url=url)
        case Provider.GOOGLE:
            from pydantic_ai.providers.google import GoogleProvider

            return _gemini(name, GoogleProvider, api_key=key, base_url=url)
        case Provider.VERTEX:
            return _vertex(name, url, key)
        case Provider.BEDROCK:
            return _bedrock(name, url, key)
        case Provider.OLLAMA:
            from pydantic_ai.models.ollama import OllamaModel
            from pydantic_ai.providers.ollama import OllamaProvider

            root = (url or os.environ.get("OLLAMA_BASE_URL") or OLLAMA_URL).rstrip("/").removesuffix("/v1")
            return OllamaModel(name, provider=OllamaProvider(base_url=f"{root}/v1", api_key=key))
    return _openai(name, url, key, responses=provider == Provider.RESPONSES or not url)


def _openai(name: str, url: str | None, key: str | None, *, responses: bool) -> Model:
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    endpoint = OpenAIProvider(base_url=url, api_key=key)
    profile = OpenAIModelProfile(
        openai_chat_streaming_requires_finish_reason=True,  # or a stream that breaks off passes for an answer
        json_schema_transformer=None,  # our schemas are flat, and rewriting them is a quarter of a call's CPU
    )
    if "deepseek" in f"{name} {url}".lower():
        # It rejects a replayed call that lacks the field, be it an earlier turn's or a standby's.
        profile |= OpenAIModelProfile(
            openai_chat_thinking_field="reasoning_content",
            openai_chat_send_back_thinking_parts="field",
            openai_chat_thinking_requires_field_on_tool_calls=True,
            thinking_enabled_by_default=True,
            openai_chat_supports_max_completion_tokens=False,
        )
    chat = OpenAIChatModel(name, provider=endpoint, profile=profile)
    refuses_tools = ("openai_chat_function_tools_require_reasoning_off", "thinking_enabled_by_default")
    if responses or all(map(chat.profile.get, refuses_tools)):
        return OpenAIResponsesModel(name, provider=endpoint, settings={"extra_body": {"store": False}})
    return chat


def _anthropic(name: str, **endpoint: Any) -> Model:
    from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
    from pydantic_ai.providers.anthropic import AnthropicProvider

    # Marks on blocks, because not every gateway takes the request's own `cache_control`.
    caching = AnthropicModelSettings(
        anthropic_cache_tool_definitions=True, anthropic_cache_instructions=True, anthropic_cache_messages=True
    )
    return AnthropicModel(name, provider=AnthropicProvider(**endpoint), settings=caching)


def _gemini(name: str, provider: Any, **endpoint: Any) -> Model:
    from google.genai.types import HttpRetryOptions
    from pydantic_ai.models.google import GoogleModel

    retries = HttpRetryOptions(attempts=3, initial_delay=0.5)  # as the other providers' SDKs do by default
    return GoogleModel(name, provider=provider(**endpoint, retry_options=retries))


def _vertex(name: str, url: str | None, key: str | None) -> Model:
    """`key` is a service account's JSON, or an API key. With none, Google's SDK finds the machine's credentials."""
    from google.auth.exceptions import GoogleAuthError
    from google.oauth2.service_account import Credentials

    in_url = re.match(r"https://([\w-]+)-aiplatform\.", url or "")
    location = in_url[1] if in_url else os.environ.get("GOOGLE_CLOUD_LOCATION", "global")
    project, account = os.environ.get("GOOGLE_CLOUD_PROJECT"), None
    try:
        if key and key.startswith("{"):
            scopes = ["https://www.googleapis.com/auth/cloud-platform"]
            account = Credentials.from_service_account_info(json.loads(key), scopes=scopes)
            project, key = account.project_id, None
        if name.startswith("claude"):
            from anthropic import AsyncAnthropicVertex

            if not project:
                raise _misconfigured(_("Claude on Vertex AI needs a project. Set GOOGLE_CLOUD_PROJECT."))
            base = url and f"{url.rstrip('/').removesuffix('/v1')}/v1"
            client = AsyncAnthropicVertex(
                region=location, credentials=account, access_token=key, base_url=base, project_id=project
            )
            return _anthropic(name, anthropic_client=client)

        from pydantic_ai.providers.google_cloud import GoogleCloudProvider

        identity = {"api_key": key} if key else {"credentials": account, "project": project, "location": location}
        return _gemini(name, GoogleCloudProvider, base_url=url, **identity)
    except (GoogleAuthError, ValueError) as error:
        message = _("Vertex AI needs a service account's JSON as its key, or Google Cloud credentials on the server.")
        raise _misconfigured(message) from error


def _bedrock(name: str, url: str | None, key: str | None) -> Model:
    """`key` is a Bedrock API key, or `ACCESS_KEY_ID:SECRET`. With none, boto3 finds the machine's credentials."""
    try:
        import boto3
        from botocore.config import Config
        from pydantic_ai.models.bedrock import BedrockConverseModel
        from pydantic_ai.providers.bedrock import BedrockProvider
    except ImportError as error:
        raise _misconfigured(_("Amazon Bedrock needs its SDK. Install Steward with the extra “bedrock”.")) from error

    in_url = re.search(r"bedrock-runtime(?:-fips)?\.([\w-]+)\.", url or "")
    region = in_url[1] if in_url else os.environ.get("AWS_REGION") or boto3.Session().region_name
    if not region:
        raise _misconfigured(_("Amazon Bedrock needs a region. Set AWS_REGION, or give the region's base URL."))
    if key and ":" not in key and url and not url.startswith("https:"):
        raise _misconfigured(_("Amazon Bedrock takes an API key only over HTTPS. Enter ACCESS_KEY_ID:SECRET instead."))
    if key and ":" in key:
        # The provider's own client would prefer an API key from the environment.
        config = Config(signature_version="v4", read_timeout=patience())
        session = boto3.Session(*key.split(":", 1), region_name=region)
        provider = BedrockProvider(bedrock_client=session.client("bedrock-runtime", endpoint_url=url, config=config))
    else:
        identity: dict[str, Any] = {"api_key": key}
        provider = BedrockProvider(**identity, base_url=url, region_name=region, aws_read_timeout=patience())
    return BedrockConverseModel(name, provider=provider, settings={"cache": True})
